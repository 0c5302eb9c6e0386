/* Taking and joining rows. These take any form but PT_FORM_OTHER and PT_FORM_VIEWS, and give the same type. */
#ifndef PT_ROWS_H
#define PT_ROWS_H

#include "lib/table/column.h"

/* A column that grows. Free it after a failure too. */
typedef struct pt_builder {
    pt_column column;
    pt_form form;
    int64_t capacity[3];
    struct pt_builder *children;
} pt_builder;

PT_MUST_USE bool pt_builder_init(pt_builder *builder, const pt_field *field, pt_error *err);
PT_MUST_USE bool pt_builder_append(pt_builder *builder, const pt_column *from, int64_t first, int64_t end,
                                   pt_error *err);
/* For a builder of large strings or binary, from those of any form. */
PT_MUST_USE bool pt_builder_append_bytes(pt_builder *builder, pt_form form, const pt_column *from, int64_t first,
                                         int64_t end, pt_error *err);
/* Moves the column out. */
PT_MUST_USE bool pt_builder_finish(pt_builder *builder, pt_column *column, pt_error *err);
void pt_builder_free(pt_builder *builder);

typedef struct {
    int64_t first, step, count;
    const uint8_t *mask; /* NULL, or for each of those 1 to keep it and 0 to drop it */
} pt_rows;

PT_MUST_USE bool pt_column_take(const pt_field *field, const pt_column *from, pt_rows rows, pt_column *taken,
                                pt_error *err);

#endif
