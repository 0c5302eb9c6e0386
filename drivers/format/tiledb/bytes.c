#include "drivers/format/tiledb/bytes.h"

#include <stdlib.h>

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

void pt_tdb_put(pt_tdb_builder *builder, const void *bytes, int64_t size) {
    if (builder->failed || !size) return;
    if (builder->size + size > builder->capacity) {
        int64_t capacity = pt_max(2 * builder->capacity, builder->size + size + 256);
        uint8_t *grown = realloc(builder->bytes, (size_t)capacity);
        builder->failed = !grown;
        if (!grown) return;
        builder->bytes = grown;
        builder->capacity = capacity;
    }
    uint8_t *end = builder->bytes + builder->size;
    bytes ? memcpy(end, bytes, (size_t)size) : memset(end, 0, (size_t)size);
    builder->size += size;
}

void pt_tdb_put_field(pt_tdb_builder *builder, uint64_t value, int size) {
    pt_tdb_put(builder, &value, size);
}
