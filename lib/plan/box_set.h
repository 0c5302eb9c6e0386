/* The boxes of all ranks, with a tree that finds those in a region without looking at the others. */
#ifndef PT_BOX_SET_H
#define PT_BOX_SET_H

#include "lib/geometry/box.h"
#include "lib/run/pool.h"

/* A record is words that ranks exchange as they are: these, then the low corner and then the high one. */
enum { PT_BOX_RANK, PT_BOX_ORIGIN /* which of its rank's boxes in memory holds the cells */, PT_BOX_CORNERS };

typedef struct {
    int ndim;
    pt_list records;       /* of non-empty boxes, sorted by rank */
    pt_list order, bounds; /* the tree */
    int64_t leaf_boxes;    /* the most in one of its leaves */
    int64_t cells;         /* of all boxes, once it is built */
} pt_box_set;

void pt_box_set_init(pt_box_set *set, int ndim, pt_pool *pool);
void pt_box_set_free(pt_box_set *set);

/* Leaves out an empty box. */
PT_MUST_USE bool pt_box_set_add(pt_box_set *set, int rank, int64_t origin, const pt_box *box, pt_error *err);

/* Builds the tree, once all boxes are in. */
PT_MUST_USE bool pt_box_set_index(pt_box_set *set, pt_error *err);

static inline const int64_t *pt_box_set_record(const pt_box_set *set, int64_t index) {
    return (const int64_t *)set->records.entries + index * (PT_BOX_CORNERS + 2 * set->ndim);
}

static inline int pt_box_set_rank(const pt_box_set *set, int64_t index) {
    return (int)pt_box_set_record(set, index)[PT_BOX_RANK];
}

void pt_box_set_get(const pt_box_set *set, int64_t index, pt_box *box);

/* The index of a rank's first box, or of the next rank's where it has none. */
int64_t pt_box_set_first_of(const pt_box_set *set, int rank);

/* The smallest box around all; false where there are none. */
bool pt_box_set_bounds(const pt_box_set *set, pt_box *bounds);

/* The same for one rank's boxes. */
bool pt_box_set_bounds_of(const pt_box_set *set, int rank, pt_box *bounds);

/* Fills `found`, a list of int64_t, with the indexes of the boxes that meet `region`, in ascending order. */
PT_MUST_USE bool pt_box_set_find(const pt_box_set *set, const pt_box *region, pt_list *found, pt_error *err);

/* Adds to `own` what is left of a rank's boxes without the cells of any earlier box. Where some are taken away,
 * `clash` gets two boxes that overlap; otherwise it stays as it was. */
PT_MUST_USE bool pt_box_set_own_cells(const pt_box_set *set, int rank, pt_box_set *own, int64_t clash[2],
                                      pt_error *err);

#endif
