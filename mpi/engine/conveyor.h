/* The end of a file, to which ranks add a parcel of bytes each in every round, within one flow. A round's sizes are
 * summed by messages along a tree, so ranks go on with later rounds meanwhile, as far as their memory allows. */
#ifndef PT_CONVEYOR_H
#define PT_CONVEYOR_H

#include "mpi/engine/flow.h"

/* A rank's bytes in one round. They follow those of lower ranks, and all those of earlier rounds. */
typedef struct {
    uint8_t *bytes;
    int64_t size;
    int64_t missing; /* pieces that are yet to be added */
    int64_t start;   /* in the file, once that is known */
    pt_job *keeper, *sum;
} pt_parcel;

void pt_parcel_add(pt_parcel *parcel, pt_bytes piece);

typedef struct {
    const pt_team *team;
    pt_store *store;
    const char *key;
    int64_t align;      /* of a parcel */
    int64_t capacity;   /* of this rank's parcels */
    int64_t patch_size; /* the least that is worth a request */
    int patches;        /* of one parcel, that are worth having in flight */
    int64_t end;        /* of the file at first, and then of this rank's parcels */

    int64_t taken; /* on rank 0: the end of the rounds so far */
    struct pt_sum_job *last_sum;
} pt_conveyor;

/* Raises a flow's needs, for parcels of that capacity. */
void pt_conveyor_needs(const pt_team *team, int64_t capacity, pt_flow_needs *needs);

/* For pt_admit, on all ranks: before a round's jobs, and after them. False where that has to wait. */
bool pt_conveyor_begin_round(pt_conveyor *conveyor, pt_flow *flow, pt_parcel *parcel);
bool pt_conveyor_end_round(pt_conveyor *conveyor, pt_flow *flow, pt_parcel *parcel);

#endif
