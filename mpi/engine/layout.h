/* Which boxes or indices of an array each rank holds, and where this rank's lie in its memory. */
#ifndef PT_LAYOUT_H
#define PT_LAYOUT_H

#include "lib/plan/box_set.h"
#include "lib/plan/slices.h"
#include "mpi/engine/routing.h"

/* One of this rank's boxes. */
typedef struct {
    int64_t before;                                   /* cells of the earlier boxes, with their halos */
    int64_t corner[PT_MAX_DIMS], stride[PT_MAX_DIMS]; /* the corner is that of its halo */
} pt_held_box;

typedef struct {
    pt_routing *routing; /* NULL, or indices in place of boxes, which only pt_move_items takes */
    pt_box_set all;
    pt_list held;
    int64_t held_cells; /* in this rank's buffer */
    int overlap;        /* a PT_OVERLAP_ value */
    bool everywhere;    /* each rank has one box, and all the same */

    /* Found at the first write. */
    bool checked, overlaps;
    pt_box_set distinct; /* where boxes overlap: each cell in the first box that has it */
} pt_layout;

void pt_layout_init(pt_layout *layout, pt_engine *engine, int ndim, int overlap);
void pt_layout_free(pt_layout *layout);

/* Adds a box of this rank. `halo` is NULL, or the cells before and after it along each axis. */
PT_MUST_USE bool pt_layout_add(pt_layout *layout, const pt_engine *engine, const pt_box *box, const int64_t *halo,
                               pt_error *err);

/* Collective. Tells all ranks each other's boxes, unless adding them was not `ok` on one. */
PT_MUST_USE bool pt_layout_share(pt_layout *layout, pt_engine *engine, bool ok, pt_error *err);

/* These three need no communication, and give writable layouts. Free them on failure too. */

/* Every rank holds all of `box`. */
PT_MUST_USE bool pt_layout_replicate(pt_layout *layout, pt_engine *engine, const pt_box *box, pt_error *err);
/* The ranks in turn hold `rows[rank * stride]` along the first axis, and all of `box` along the others. */
PT_MUST_USE bool pt_layout_stack(pt_layout *layout, pt_engine *engine, const pt_box *box, const int64_t *rows,
                                 int64_t stride, pt_error *err);
/* The routers hold a slice, each as its box with the indices that it covers along the mesh. */
PT_MUST_USE bool pt_layout_of_slice(pt_layout *layout, pt_engine *engine, const pt_mesh *mesh, const pt_slice *slice,
                                    pt_error *err);

/* Collective the first time. Settles who writes cells that several boxes hold, or refuses them. */
PT_MUST_USE bool pt_layout_check_writable(pt_layout *layout, pt_engine *engine, pt_error *err);

/* After that check. */
static inline const pt_box_set *pt_layout_distinct(const pt_layout *layout) {
    return layout->overlaps ? &layout->distinct : &layout->all;
}

/* Those that a write stores. */
int64_t pt_layout_distinct_cells(const pt_layout *layout);

/* How far it reaches along its first axis. */
int64_t pt_layout_rows(const pt_layout *layout);

#endif
