#include "drivers/format/parquet/thrift.h"

enum { DEEPEST = 32 };

static int64_t fail(pt_thrift *thrift) {
    thrift->failed = true;
    thrift->at = thrift->end;
    return 0;
}

static int take_byte(pt_thrift *thrift) {
    return thrift->at < thrift->end ? *thrift->at++ : (int)fail(thrift);
}

static uint64_t take_varint(pt_thrift *thrift) {
    uint64_t value;
    return pt_pq_varint(&thrift->at, thrift->end, &value) ? value : (uint64_t)fail(thrift);
}

static int64_t take_zigzag(pt_thrift *thrift) {
    uint64_t value = take_varint(thrift);
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

/* A count of things that each take a byte or more. */
static int64_t checked_count(pt_thrift *thrift, uint64_t count) {
    return count <= (uint64_t)(thrift->end - thrift->at) ? (int64_t)count : fail(thrift);
}

bool pt_thrift_next(pt_thrift *thrift, pt_thrift_field *field) {
    int byte = take_byte(thrift);
    if (!byte) return false;
    int64_t id = byte >> 4 ? field->id + (byte >> 4) : take_zigzag(thrift);
    if (id < INT16_MIN || id > INT16_MAX) return fail(thrift);
    *field = (pt_thrift_field){(int)id, byte & 15};
    return !thrift->failed;
}

bool pt_thrift_bool(pt_thrift *thrift, int type) {
    if (type != PT_THRIFT_TRUE && type != PT_THRIFT_FALSE) fail(thrift);
    return type == PT_THRIFT_TRUE && !thrift->failed;
}

int64_t pt_thrift_integer(pt_thrift *thrift, int type) {
    if (type == PT_THRIFT_I8) return (take_byte(thrift) ^ 0x80) - 0x80;
    if (type < PT_THRIFT_I16 || type > PT_THRIFT_I64) return fail(thrift);
    int64_t value = take_zigzag(thrift);
    return type == PT_THRIFT_I64 || (value >= INT32_MIN && value <= INT32_MAX) ? value : fail(thrift);
}

pt_bytes pt_thrift_binary(pt_thrift *thrift, int type) {
    int64_t size = type == PT_THRIFT_BINARY ? checked_count(thrift, take_varint(thrift)) : fail(thrift);
    pt_bytes bytes = {thrift->at, size};
    thrift->at += size;
    return bytes;
}

int64_t pt_thrift_list(pt_thrift *thrift, int type, int *item_type) {
    *item_type = 0;
    if (type != PT_THRIFT_LIST && type != PT_THRIFT_SET) return fail(thrift);
    int byte = take_byte(thrift);
    *item_type = byte & 15;
    return checked_count(thrift, byte >> 4 == 15 ? take_varint(thrift) : (uint64_t)byte >> 4);
}

/* A boolean takes a byte only as an item of a list or map. */
static void skip(pt_thrift *thrift, int type, bool item, int depth) {
    int types = 0;
    if (depth > DEEPEST) type = 0;
    switch (type) {
    case PT_THRIFT_TRUE:
    case PT_THRIFT_FALSE:
        if (item) take_byte(thrift);
        break;
    case PT_THRIFT_I8: take_byte(thrift); break;
    case PT_THRIFT_I16:
    case PT_THRIFT_I32:
    case PT_THRIFT_I64: take_varint(thrift); break;
    case PT_THRIFT_DOUBLE:
    case PT_THRIFT_UUID: {
        int64_t size = checked_count(thrift, type == PT_THRIFT_UUID ? 16 : 8);
        thrift->at += size;
        break;
    }
    case PT_THRIFT_BINARY: pt_thrift_binary(thrift, type); break;
    case PT_THRIFT_LIST:
    case PT_THRIFT_SET:
        for (int64_t left = pt_thrift_list(thrift, type, &types); left > 0 && !thrift->failed; left--)
            skip(thrift, types, true, depth + 1);
        break;
    case PT_THRIFT_MAP: {
        int64_t left = checked_count(thrift, take_varint(thrift));
        if (left) types = take_byte(thrift);
        for (; left > 0 && !thrift->failed; left--) {
            skip(thrift, types >> 4, true, depth + 1);
            skip(thrift, types & 15, true, depth + 1);
        }
        break;
    }
    case PT_THRIFT_STRUCT:
        for (pt_thrift_field field = {0}; pt_thrift_next(thrift, &field);) skip(thrift, field.type, false, depth + 1);
        break;
    default: fail(thrift);
    }
}

void pt_thrift_skip(pt_thrift *thrift, int type) {
    skip(thrift, type, false, 0);
}
