/* Hands each rank a run of the rows of some columns, as batches that are decoded ahead of the caller. */
#ifndef PT_BATCHES_H
#define PT_BATCHES_H

#include "drivers/format/columns.h"
#include "mpi/engine/item.h"

typedef struct pt_batches pt_batches;

typedef struct {
    int64_t rows; /* a PT_ROWS_ value */
    int64_t unit; /* 0, or only ranks that write get runs, and those start at multiples of this */
} pt_dealing;

/* The type in which its format gives an array as a column; NULL for plain numbers. */
static inline const pt_field *pt_array_field(const pt_array *array) {
    return array->format->columns ? array->format->columns->field(array->node) : NULL;
}

/* Collective. The columns have as many rows each, and a type that Arrow has. A row has to pass all their conditions. */
PT_MUST_USE bool pt_batches_open(pt_engine *engine, const pt_array *columns, int count, pt_dealing dealing,
                                 pt_batches **batches, pt_error *err);

/* A struct with a child for each column. The caller may move it out once it takes no more batches. */
pt_field *pt_batches_field(pt_batches *batches);

/* The first row of this rank's run. */
int64_t pt_batches_first_row(const pt_batches *batches);

/* The row that the last batch starts at, or was sifted from. */
int64_t pt_batches_position(const pt_batches *batches);

/* The next batch, which has rows and is the caller's; or a released one after the last. */
PT_MUST_USE bool pt_batches_next(pt_batches *batches, pt_column *batch, pt_error *err);

void pt_batches_close(pt_batches **batches);

/* Collective. From a column of strings into a whole array that its format can `encode`. */
PT_MUST_USE bool pt_copy_strings(pt_engine *engine, const pt_array *source, const pt_array *target, pt_error *err);

/* Collective. The same for the rows that such an array has just gained, which ranks bring in their order: each as
 * `count` columns of the type `field`. What was stored beyond them in the last group goes, even where they are none. */
PT_MUST_USE bool pt_append_strings(pt_engine *engine, const pt_array *target, const pt_field *field,
                                   const pt_column *pieces, int64_t count, pt_error *err);

#endif
