/* The engine's collective operations. Their items have been checked, and are the same on all ranks. */
#ifndef PT_OPERATIONS_H
#define PT_OPERATIONS_H

#include "mpi/engine/item.h"

PT_MUST_USE bool pt_read(pt_engine *engine, const pt_item *items, int count, pt_error *err);

/* No two items have the same array, and their layouts are writable. */
PT_MUST_USE bool pt_write(pt_engine *engine, const pt_item *items, int count, pt_error *err);

/* Writes the fill value to boxes of the whole array, each from the rank that it names. They need no order or tree. */
PT_MUST_USE bool pt_write_fill(pt_engine *engine, const pt_array *array, const pt_box_set *boxes, pt_error *err);

/* Reads items whose arrays have reductions. Neighbours over the same rows of a table share one pass. */
PT_MUST_USE bool pt_reduce(pt_engine *engine, const pt_item *items, int count, pt_error *err);

/* Between arrays of one shape, in as many passes as the memory budget asks for. */
PT_MUST_USE bool pt_copy(pt_engine *engine, const pt_array *source, const pt_array *target, pt_error *err);

/* The most memory that each needs for one array, beside its plan, where no boxes overlap and at most `parts` of them
 * meet a tile. */
int64_t pt_read_least(const pt_engine *engine, const pt_array *array, int parts);
int64_t pt_write_least(const pt_engine *engine, const pt_array *array, int parts);
int64_t pt_reduce_least(const pt_engine *engine, const pt_array *array);

/* The fewest tiles that a reduction sifts at once. */
int64_t pt_reduce_batch(const pt_array *array);

/* Clears what is stored beyond an array's shape along the axes that have a bit in `axes`, so that it can grow there.
 * With `everything` it clears the inside too, for a new array, and refuses a place that holds anything but tiles. */
PT_MUST_USE bool pt_sweep(pt_engine *engine, const pt_array *array, unsigned axes, bool everything, pt_error *err);

#endif
