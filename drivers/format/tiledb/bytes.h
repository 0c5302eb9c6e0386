/* TileDB's little-endian fields. A failure sticks, so a run of fields needs one check. */
#ifndef PT_TILEDB_BYTES_H
#define PT_TILEDB_BYTES_H

#include "lib/base/buffer.h"
#include "lib/codec/coder.h"

typedef struct {
    const uint8_t *at;
    int64_t left;
    bool overrun; /* from then on fields are 0, and runs NULL */
} pt_tdb_cursor;

static inline pt_tdb_cursor pt_tdb_cursor_of(pt_bytes bytes) {
    return (pt_tdb_cursor){bytes.bytes, .left = bytes.size};
}

const uint8_t *pt_tdb_take(pt_tdb_cursor *cursor, uint64_t size);
/* An unsigned field of 1 to 8 bytes. */
uint64_t pt_tdb_field(pt_tdb_cursor *cursor, int size);

void pt_tdb_put_field(pt_buffer *buffer, uint64_t value, int size);

#endif
