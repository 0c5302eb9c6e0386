#include "drivers/format/tiledb/bytes.h"

const uint8_t *pt_tdb_take(pt_tdb_cursor *cursor, uint64_t size) {
    cursor->overrun = cursor->overrun || size > (uint64_t)cursor->left;
    if (cursor->overrun) return NULL;
    cursor->left -= (int64_t)size;
    return (cursor->at += size) - size;
}

uint64_t pt_tdb_field(pt_tdb_cursor *cursor, int size) {
    const uint8_t *bytes = pt_tdb_take(cursor, (uint64_t)size);
    uint64_t value = 0;
    if (bytes) memcpy(&value, bytes, (size_t)size);
    return value;
}

void pt_tdb_put_field(pt_buffer *buffer, uint64_t value, int size) {
    pt_buffer_put(buffer, &value, size);
}
