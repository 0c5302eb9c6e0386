/* A table as arrays: each column is appended to the array of its name, which has one dimension. */
#ifndef PT_SPREAD_H
#define PT_SPREAD_H

#include "drivers/format/columns.h"
#include "lib/table/intake.h"
#include "mpi/api/handles.h"

static inline bool pt_format_spreads(const pt_format *format) {
    return format->columns && format->columns->encode;
}

/* Refuses columns of a checked schema that no array can hold, or that do not go with the arrays of their names. */
PT_MUST_USE bool pt_spread_check(const pantile_dataset *dataset, const pt_field *schema, pt_error *err);

/* Collective. Defines the arrays that are missing, with these options, and appends all ranks' batches in their order.
 */
PT_MUST_USE bool pt_spread(pantile_dataset *dataset, const pt_field *schema, const pt_options *options,
                           pt_batch_supplier next, void *from, pt_error *err);

typedef struct {
    const char *name, *dimension;
    pt_type type;         /* or PT_NO_TYPE for strings, */
    int64_t string_size;  /* of about so many bytes */
    const pt_value *fill; /* or NULL */
} pt_column_design;

/* define.c: collective. An array without rows. */
PT_MUST_USE bool pt_define_column(pantile_dataset *dataset, const pt_column_design *design, const pt_options *options,
                                  pt_error *err);

#endif
