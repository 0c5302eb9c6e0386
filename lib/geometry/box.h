/* Boxes of cells or tiles, and walks over them in row-major order. */
#ifndef PT_BOX_H
#define PT_BOX_H

#include <stdbool.h>

#include "lib/base/limits.h"
#include "lib/base/numbers.h"

/* From `low` up to, not including, `high`. With no dimensions it holds one cell. */
typedef struct {
    int ndim;
    int64_t low[PT_MAX_DIMS], high[PT_MAX_DIMS];
} pt_box;

void pt_box_whole(pt_box *box, int ndim, const int64_t *shape);
void pt_box_extent(const pt_box *box, int64_t *extent);
int64_t pt_box_cells(const pt_box *box);
bool pt_box_contains(const pt_box *outer, const pt_box *inner);
bool pt_box_meets(const pt_box *box, const pt_box *other);

/* Grows `box` to the least one around both. */
void pt_box_widen(pt_box *box, const pt_box *other);

/* Shrinks `box` to its part inside `other`; false where that is empty. */
bool pt_box_clip(pt_box *box, const pt_box *other);

/* Writes what is left of `box` without `hole` as up to 2 * ndim boxes, and returns their number. */
int pt_box_subtract(const pt_box *box, const pt_box *hole, pt_box *rest);

/* for (bool more = pt_box_first(&box, at); more; more = pt_box_next(&box, at)) */
bool pt_box_first(const pt_box *box, int64_t *at);
bool pt_box_next(const pt_box *box, int64_t *at);

/* Between a point and its position in that walk. */
int64_t pt_box_position(const pt_box *box, const int64_t *at);
void pt_box_point(const pt_box *box, int64_t position, int64_t *at);

/* The largest box that starts at position `first` of the walk and holds only positions before `end`. */
void pt_box_run(const pt_box *box, int64_t first, int64_t end, pt_box *run);

#endif
