/* A footer's Thrift, taken apart. All bytes point into the footer. */
#ifndef PT_PARQUET_FOOTER_H
#define PT_PARQUET_FOOTER_H

#include "drivers/format/parquet/thrift.h"

typedef struct {
    int type; /* 0 where it is absent */
    int64_t number;
    pt_bytes bytes; /* a binary's own, or all that spells a struct or list */
} pt_pq_value;

/* A struct's fields by their numbers. Parquet's go no higher. */
typedef struct {
    pt_pq_value at[20];
    pt_bytes bytes;
} pt_pq_record;

/* A record from here has been checked at every depth, so the calls below cannot fail. */
PT_MUST_USE bool pt_pq_parse_footer(pt_bytes footer, pt_pq_record *record, pt_error *err);

/* As in Thrift, a field of another type counts as absent. Then a record, bytes and a list are empty. */
int64_t pt_pq_number(const pt_pq_record *record, int id, int64_t absent);
pt_bytes pt_pq_bytes(const pt_pq_record *record, int id);
void pt_pq_inner(const pt_pq_record *record, int id, pt_pq_record *inner);

/* The number of the field that a union has, or 0. */
int pt_pq_choice(const pt_pq_record *choices);

typedef struct {
    pt_thrift thrift;
    int64_t left;
} pt_pq_records;

pt_pq_records pt_pq_list(const pt_pq_record *record, int id);
/* After the last it gives false, and an empty record. */
bool pt_pq_next(pt_pq_records *list, pt_pq_record *record);

static inline bool pt_pq_spells(pt_bytes bytes, const char *text) {
    return bytes.size == (int64_t)strlen(text) && (!bytes.size || !memcmp(bytes.bytes, text, (size_t)bytes.size));
}

enum { PT_PQ_SCHEMA = 2, PT_PQ_ROW_GROUPS = 4, PT_PQ_KEY_VALUES, PT_PQ_COLUMN_ORDERS = 7, PT_PQ_ENCRYPTION };

#endif
