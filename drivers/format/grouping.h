/* The table of a format that stores rows in groups, each a chunk for every leaf of the schema, in one object whose
 * footer lists them. Groups may lie in another order than their rows'. */
#ifndef PT_GROUPING_H
#define PT_GROUPING_H

#include "drivers/format/columns.h"
#include "lib/codec/steps.h"

/* Of a checked struct array. Its field is the plan's, but for the widths of offsets and for views. */
typedef struct {
    const pt_field *field;
    const pt_column *column;
    int64_t first, end;
} pt_row_run;

/* What the footer is told of a chunk. */
typedef struct {
    pt_extent extent;
    int64_t rows;
    int64_t raw; /* bytes that were stored as they are, because they did not compress */
    _Alignas(8) uint8_t native[208];
} pt_chunk_note;

typedef struct {
    const pt_field *schema;
    const pt_options *options;
    /* NULL, or for each column the array of this format that it is a copy of, and whose spelling it keeps. */
    const pt_node *const *models;
} pt_table_design;

typedef struct pt_group_plan pt_group_plan;

struct pt_grouping {
    pt_bytes head;
    /* Refuses types and options that the format lacks. Free the plan after a failure too. */
    bool (*plan)(const pt_table_design *design, pt_group_plan **plan, int64_t *leaves, pt_coder_needs *needs,
                 pt_error *err);
    void (*free)(pt_group_plan *plan);
    /* The end of the first rows, one at least, that take at most so many bytes uncompressed. */
    int64_t (*cut)(const pt_group_plan *plan, pt_row_run rows, int64_t bytes);
    int64_t (*bound)(const pt_group_plan *plan, int64_t leaf, pt_row_run rows);
    /* On any thread. With less room than the bound it may fail with PT_E_MEMORY. The note's offset is left 0. */
    bool (*encode)(const pt_group_plan *plan, int64_t leaf, pt_row_run rows, pt_coder *coder, pt_output room,
                   pt_chunk_note *note, pt_error *err);
    /* In memory from malloc. The notes are in the order of rows and leaves, and the attributes the root's. */
    bool (*footer)(pt_group_plan *plan, const pt_chunk_note *notes, int64_t count, json_object *attributes,
                   pt_output *footer, pt_error *err);
};

static inline const pt_grouping *pt_grouping_of(const pt_format *format) {
    return format->columns ? format->columns->grouping : NULL;
}

#endif
