/* Thrift's compact protocol. A failure sticks, so a struct needs one check. */
#ifndef PT_THRIFT_H
#define PT_THRIFT_H

#include "lib/codec/coder.h"

enum {
    PT_THRIFT_TRUE = 1,
    PT_THRIFT_FALSE,
    PT_THRIFT_I8,
    PT_THRIFT_I16,
    PT_THRIFT_I32,
    PT_THRIFT_I64,
    PT_THRIFT_DOUBLE,
    PT_THRIFT_BINARY,
    PT_THRIFT_LIST,
    PT_THRIFT_SET,
    PT_THRIFT_MAP,
    PT_THRIFT_STRUCT,
    PT_THRIFT_UUID
};

typedef struct {
    const uint8_t *at, *end;
    bool failed; /* from then on values are 0, and structs and lists end */
} pt_thrift;

typedef struct {
    int id, type;
} pt_thrift_field;

/* for (pt_thrift_field field = {0}; pt_thrift_next(thrift, &field);) takes or skips each field of a struct. */
bool pt_thrift_next(pt_thrift *thrift, pt_thrift_field *field);
/* In bounded depth and time. */
void pt_thrift_skip(pt_thrift *thrift, int type);

/* Each fails for another type. */
bool pt_thrift_bool(pt_thrift *thrift, int type);
int64_t pt_thrift_integer(pt_thrift *thrift, int type);
pt_bytes pt_thrift_binary(pt_thrift *thrift, int type);
/* Gives the count, which is at most the bytes that are left, and the type of the items. */
int64_t pt_thrift_list(pt_thrift *thrift, int type, int *item_type);

/* Pages use these too. */
static inline bool pt_pq_varint(const uint8_t **at, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return true;
    }
    return false;
}

#endif
