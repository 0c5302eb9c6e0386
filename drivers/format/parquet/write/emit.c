#include "drivers/format/parquet/write/internal.h"

uint8_t *pt_pqw_varint(uint8_t *at, uint64_t value) {
    for (; value > 127; value >>= 7) *at++ = (uint8_t)(value | 128);
    *at = (uint8_t)value;
    return at + 1;
}

void pt_pqw_emit_raw(pt_pqw_emitter *e, const void *bytes, int64_t size) {
    if (e->bytes && size) memcpy(e->bytes + e->size, bytes, (size_t)size);
    e->size += size;
}

static void put_byte(pt_pqw_emitter *e, int64_t byte) {
    pt_pqw_emit_raw(e, &(uint8_t){(uint8_t)byte}, 1);
}

static void put_varint(pt_pqw_emitter *e, uint64_t value) {
    uint8_t bytes[10];
    pt_pqw_emit_raw(e, bytes, pt_pqw_varint(bytes, value) - bytes);
}

/* Ids rise, by at most 15. */
static void put_field(pt_pqw_emitter *e, int id, int type) {
    if (!id) return;
    put_byte(e, (id - e->last[e->depth]) << 4 | type);
    e->last[e->depth] = id;
}

void pt_pqw_emit_bool(pt_pqw_emitter *e, int id, bool value) {
    put_field(e, id, value ? PT_THRIFT_TRUE : PT_THRIFT_FALSE);
}

void pt_pqw_emit_integer(pt_pqw_emitter *e, int id, int type, int64_t value) {
    put_field(e, id, type);
    if (type == PT_THRIFT_I8)
        put_byte(e, value);
    else
        put_varint(e, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

void pt_pqw_emit_binary(pt_pqw_emitter *e, int id, const void *bytes, int64_t size) {
    put_field(e, id, PT_THRIFT_BINARY);
    put_varint(e, (uint64_t)size);
    pt_pqw_emit_raw(e, bytes, size);
}

void pt_pqw_emit_list(pt_pqw_emitter *e, int id, int type, int64_t count) {
    put_field(e, id, PT_THRIFT_LIST);
    put_byte(e, pt_min(count, 15) << 4 | type);
    if (count >= 15) put_varint(e, (uint64_t)count);
}

void pt_pqw_open(pt_pqw_emitter *e, int id) {
    put_field(e, id, PT_THRIFT_STRUCT);
    e->last[++e->depth] = 0;
}

void pt_pqw_close(pt_pqw_emitter *e) {
    put_byte(e, 0);
    e->depth--;
}
