/* The planner: which tiles a rank deals with, in what role and in what order. It is a pure function of all ranks'
 * boxes, so ranks agree without talking, and each works out only its own tiles. */
#ifndef PT_PLAN_H
#define PT_PLAN_H

#include "lib/geometry/view.h"
#include "lib/plan/box_set.h"
#include "lib/plan/sequence.h"
#include "lib/plan/writers.h"

/* Of a file that ranks share, cut into stripes that the writers take in turn. A tile is no longer than a stripe. Its
 * owner is the writer of the stripe in which it starts, and its leader that of the one in which it ends. Tiles lie
 * in the file in the grid's order of axes. */
typedef struct {
    int64_t size; /* or 0 for none */
    void (*locate)(const void *array, const int64_t *tile, int64_t *offset, int64_t *size);
    const void *array;
} pt_stripes;

/* One array of an operation. */
typedef struct {
    const pt_grid *grid;
    const pt_view *view;
    const pt_box_set *boxes;  /* for writing, no two overlap */
    const pt_box_set *copies; /* NULL, or overlapping boxes that hold the same values: any one may supply a tile */
    bool led;                 /* each group has a leader, which stores all of it */
    int64_t salt;             /* differs between arrays, so that ties go to different ranks */

    const pt_writers *writers; /* the only ranks that store, or fetch what a write keeps; NULL for reading */
    bool leaders_own;          /* nothing is gained by coding a tile before it goes to its leader */
    pt_stripes stripes;
    /* NULL, or the order of a file. Each tile of the deal then has a task, whether the boxes meet it or not, and the
     * writer of its hand leads it. The boxes lie in those tiles. */
    const pt_sequence *sequence;
    pt_deal deal;
} pt_plan_item;

typedef enum {
    PT_TASK_WHOLE,     /* the boxes cover the tile */
    PT_TASK_PARTIAL,   /* they leave some of its cells as they are */
    PT_TASK_UNTOUCHED, /* they miss it, but its group is written, so the leader carries it over */
    PT_TASK_GROUP,     /* not a tile: the leader starts on a group */
    PT_TASK_FANNED     /* a read marks a tile so where its ranks pass it on to each other; see fan.h */
} pt_task_kind;

/* The first five fields order the tasks of all ranks. Since every rank starts its own in that one order, the
 * earliest unfinished task always has all its ranks, however little memory each has. In a round each owner or leader
 * has one group, so that all are busy from the start. A writer takes the groups of its ranks in turn. */
typedef struct {
    int32_t item;
    int32_t box;   /* which of the owner's or leader's boxes */
    int64_t round; /* which of the groups in that box */
    int64_t place; /* which of the owner's tiles in that group */
    int64_t tile;  /* its number; of a group, that of its first tile */

    int32_t owner;  /* fetches the tile, or assembles and encodes it */
    int32_t leader; /* stores it */
    int32_t parts;  /* boxes that meet it; of a group, its tiles */
    pt_task_kind kind;
    int64_t own_cells, other_cells; /* in this rank's parts, and in those of all but the owner */
} pt_task;

/* Adds a rank's tasks for one item to `tasks`, in order. `found` is a list of int64_t for scratch, which is then long
 * enough for pt_plan_parts on any of them. */
PT_MUST_USE bool pt_plan(const pt_plan_item *item, int number, int rank, pt_list *found, pt_list *tasks, pt_error *err);

/* The boxes that take part in a tile. */
typedef struct {
    const pt_box_set *set;
    const int64_t *indexes; /* ascending, so each rank's are together */
    int64_t count;
    pt_box cells; /* the view's in the tile */
} pt_parts;

/* `found` is a list of int64_t, which `parts` then points into. */
PT_MUST_USE bool pt_plan_parts(const pt_plan_item *item, const int64_t *tile, pt_list *found, pt_parts *parts,
                               pt_error *err);

static inline int pt_part_rank(const pt_parts *parts, int64_t part) {
    return pt_box_set_rank(parts->set, parts->indexes[part]);
}

/* The cells of one part. */
void pt_part_cells(const pt_parts *parts, int64_t part, pt_box *cells);

/* All the parts of one rank. */
typedef struct {
    int rank;
    int64_t first, end, cells;
} pt_share;

/* for (pt_share share = {0}; pt_parts_next_share(parts, &share);) */
bool pt_parts_next_share(const pt_parts *parts, pt_share *share);

/* Empty where the rank has no part. */
pt_share pt_parts_share_of(const pt_parts *parts, int rank);

#endif
