/* Gathers the tiles of a file that ranks share into whole stripes, each of which is written at once. */
#ifndef PT_STRIPES_H
#define PT_STRIPES_H

#include "mpi/engine/flow.h"
#include "mpi/engine/item.h"

/* Their size is 0 where the array is not written so. */
pt_stripes pt_stripes_of(const pt_array *array);

/* The most that the stripes of one tile take. */
int64_t pt_stripes_cost(const pt_array *array);

typedef struct pt_stripe pt_stripe;

/* A tile's bytes in one stripe: the first has its start, and the second the rest, which may be nothing. */
typedef struct {
    pt_extent extent;
    pt_stripe *stripe; /* where it is this rank's */
} pt_stripe_piece;

/* For pt_admit: finds the pieces of a task's tile, which start zeroed, and reserves room for this rank's. `*open` is
 * the stripe that the next may go on with. False where it has to wait; call it again with the same pieces. */
bool pt_stripes_admit(pt_flow *flow, pt_stripe **open, const pt_array *array, const pt_task *task, int rank,
                      pt_stripe_piece pieces[2]);
/* Before the tasks of another array, and after the last. */
void pt_stripes_close(pt_stripe **open);

/* Does nothing for another rank's piece. */
void pt_stripe_piece_put(const pt_stripe_piece *piece, const uint8_t *bytes);

#endif
