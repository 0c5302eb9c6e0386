/* Checks of UTF-8. */
#ifndef PT_UTF8_H
#define PT_UTF8_H

#include <stdbool.h>
#include <stdint.h>

/* Whether a byte is inside a character, and not its first. */
static inline bool pt_utf8_continues(int byte) {
    return (byte & 0xc0) == 0x80;
}

bool pt_is_utf8(const void *text, int64_t size);

/* Of strings that follow each other, with `count` + 1 offsets. */
bool pt_are_utf8(const uint8_t *bytes, const int64_t *offsets, int64_t count);

#endif
