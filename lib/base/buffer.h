/* Bytes that grow at their end. A failure sticks, so a run of additions needs one check. */
#ifndef PT_BUFFER_H
#define PT_BUFFER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint8_t *bytes; /* from malloc */
    int64_t size, capacity;
    bool failed; /* out of memory */
} pt_buffer;

/* With `bytes` NULL, zeros. */
void pt_buffer_put(pt_buffer *buffer, const void *bytes, int64_t size);

/* Walks names that each end in a zero byte, as a listing has them:
 * for (const char *name = NULL; (name = pt_next_name(names, size, name));) */
const char *pt_next_name(const void *names, int64_t size, const char *name);

#endif
