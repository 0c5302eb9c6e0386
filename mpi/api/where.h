/* A view's condition: its names, what their cells mean, and how they line up with the array. */
#ifndef PT_API_WHERE_H
#define PT_API_WHERE_H

#include "mpi/api/handles.h"
#include "mpi/engine/where.h"

struct pt_view_condition {
    pt_where where;
    const pantile_array *operands[PT_MAX_OPERANDS]; /* the dataset's own handles */
    bool raw;
};

/* Adds to the condition of a view that is being made, which starts zeroed. */
PT_MUST_USE bool pt_condition_add(pantile_array *view, const char *text, const char *options, pt_error *err);

/* Gives an array the condition of its view, with the operands as they are now. */
PT_MUST_USE bool pt_condition_resolve(const pantile_array *view, pt_array *array, pt_error *err);

/* Collective: pt_dataset_check_current for the operands of an array that was read. `where` may be NULL. */
PT_MUST_USE bool pt_condition_check_current(pantile_dataset *dataset, const pt_where *where, pt_error *err);

#endif
