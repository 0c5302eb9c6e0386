/* Finds where tiles are stored. Each index is read by one rank, which answers for all. */
#ifndef PT_LOCATE_H
#define PT_LOCATE_H

#include "mpi/engine/item.h"

typedef struct {
    int64_t item, tile; /* their numbers */
    pt_extent extent;
    int64_t slack;      /* bytes after it that no rank wants, where they are few enough to fetch */
    uint64_t version;   /* of the object whose index said so, or 0 */
    unsigned variant;   /* as in pt_found */
    pt_summary summary; /* of the tile's cells inside the shape, where the array wants those */
} pt_spot;

/* The memory that a spot takes while it is located, where indexes are spread evenly. */
enum { PT_SPOT_COST = 368 };

/* What locating needs beside that. */
int64_t pt_locate_least(const pt_engine *engine, const pt_array *array);

/* Refuses an extent that the array's tiles cannot have. */
PT_MUST_USE bool pt_check_spot(const pt_array *array, const pt_spot *spot, pt_error *err);

/* Of a tile's cells inside the shape, by the array's recipe. */
pt_summary pt_summarise_tile(const pt_kernels *kernels, const pt_array *array, const int64_t *tile,
                             const pt_cells *cells);

/* Where the array's summaries are `checked`, refuses one that is not true of its tile's cells. */
PT_MUST_USE bool pt_check_summary(const pt_kernels *kernels, const pt_array *array, const pt_spot *spot,
                                  const pt_cells *cells, pt_error *err);

/* Collective. Completes a list of spots that have their item and tile. It first checks that the budget is enough both
 * for this and for the `later` need of the operation, so that the least budget that it states holds for both.
 * `homes` are the ranks that may read indexes, or NULL for all. */
PT_MUST_USE bool pt_locate(pt_engine *engine, const pt_item *items, int count, pt_list *spots, const pt_writers *homes,
                           int64_t later, pt_error *err);

#endif
