/* A file's schema as Arrow fields, by the rules that pyarrow follows. */
#ifndef PT_PARQUET_SCHEMA_H
#define PT_PARQUET_SCHEMA_H

#include "drivers/format/parquet/hints.h"
#include "drivers/format/parquet/model.h"
#include "lib/base/text.h"

/* A column, and how the footer spells it: `element_count` structs SchemaElement, one after another. */
typedef struct {
    pt_pq_column column;
    pt_bytes elements;
    int element_count;
} pt_pq_spelled_column;

typedef struct pt_pq_schema {
    pt_pq_spelled_column *columns;
    pt_pq_leaf *leaves;
    int column_count, leaf_count;
    pt_bytes elements; /* its own copy of them all */
} pt_pq_schema;

/* Free it after a failure too. */
PT_MUST_USE bool pt_pq_schema_build(const pt_pq_record *footer, pt_pq_schema *schema, pt_error *err);
void pt_pq_schema_free(pt_pq_schema *schema);

/* Whether `a` can hold all that `b` can: they have one type, and `a` may be null wherever `b` may. Writers give the
 * null type to a column or to items of which a file has no value, and any type holds that. */
bool pt_pq_field_covers(const pt_field *a, const pt_field *b);

/* types.c */

/* The numbers of a SchemaElement's fields, and of the logical types. */
enum { PT_PQ_TYPE = 1, PT_PQ_WIDTH, PT_PQ_REPETITION, PT_PQ_NAME, PT_PQ_CHILD_COUNT };
enum { PT_PQ_IS_MAP = 2, PT_PQ_IS_LIST };

/* The number of an element's logical type, or of the one that its converted type stands for; or 0. */
int pt_pq_logical_kind(const pt_pq_record *element);

/* Arrow's format for a leaf. An annotation that is unknown, or does not fit the physical type, is ignored. */
pt_phrase pt_pq_leaf_format(const pt_pq_record *element, const pt_pq_leaf *leaf, pt_pq_hint hint);

/* For people, such as "list<timestamp[us, UTC]>". */
pt_phrase pt_pq_type_name(const pt_field *field);

#endif
