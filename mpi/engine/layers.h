/* Finds the layers of versioned arrays' tiles, and lays them over each other. */
#ifndef PT_LAYERS_H
#define PT_LAYERS_H

#include "drivers/format/layering.h"
#include "mpi/engine/flow.h"
#include "mpi/engine/locate.h"

/* The size in the extent of a tile that no one layer makes. */
enum { PT_STACKED = -3 };

/* Collective. Completes the spots of those arrays. */
PT_MUST_USE bool pt_locate_layers(pt_engine *engine, const pt_item *items, int count, pt_list *spots, pt_error *err);

/* The buffer of a job that stacks a tile. It does not grow with the layers, which come a few at a time. */
int64_t pt_stack_size(const pt_array *array);

/* Starts on that. The step `laid` then finds the tile's plain cells at pt_stack_cells. */
PT_MUST_USE bool pt_stack_begin(pt_job *job, const pt_array *array, int64_t tile, pt_step laid, pt_error *err);
pt_bytes pt_stack_cells(const pt_job *job);

#endif
