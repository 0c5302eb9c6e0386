/* Stores encoded tiles: each as an object, streamed into a group's object, or placed in one that ranks share. */
#ifndef PT_SINK_H
#define PT_SINK_H

#include "mpi/engine/schedule.h"
#include "mpi/engine/stripes.h"

typedef struct pt_sink pt_sink;

/* The job that keeps a group open until all its tiles are in. The struct of each kind starts with this. */
typedef struct pt_group_job {
    pt_job job;
    const pt_array *array;
    int64_t missing; /* tiles */
    /* Takes a tile, whose size may be PT_ABSENT, and keeps its job pending for as long as it needs the bytes. */
    bool (*take)(struct pt_group_job *group, pt_sink *sink, const int64_t *tile, pt_error *err);
    char key[PT_MAX_KEY];
} pt_group_job;

/* One tile's way to the store, inside its job. */
struct pt_sink {
    pt_group_job *group;       /* where the array's groups have leaders */
    pt_packer *packer;         /* where its tiles are packed */
    pt_stripe_piece pieces[2]; /* where its file has stripes */
    pt_summary summary;        /* where the array wants those */
    pt_job *job;
    pt_bytes bytes; /* that are left to store */
    pt_sink *next;
    pt_job_request io;
    char key[PT_MAX_KEY];
};

/* The least that a group's job takes. */
int64_t pt_group_cost(const pt_array *array);

/* For pt_admit. NULL where it has to wait. */
pt_group_job *pt_group_admit(pt_flow *flow, const pt_array *array, const int64_t *first_tile, int64_t tiles);

/* What a rank has reserved in the store's objects for the tiles to come. It starts zeroed. */
typedef struct {
    pt_group_job *group; /* the last that it began to lead */
    pt_stripe *stripe;
    pt_stripe_piece pieces[2]; /* of the next task */
} pt_sink_room;

/* The memory that has to be left beside one tile's job, and beside the whole flow. */
int64_t pt_sink_cost(const pt_array *array);
int64_t pt_sink_least(const pt_engine *engine, const pt_array *array);

/* Whether its tiles are copied into parts, so that their jobs end before they are stored. */
bool pt_sink_gathers(const pt_array *array);

/* Collective. In place of pt_schedule_run, for items that are not packed or are all of one packing. */
PT_MUST_USE bool pt_sink_run(pt_schedule *schedule, const pt_flow_needs *needs, pt_admit admit, pt_error *err);

/* For pt_admit: before each task, and after the last. It is all that a PT_TASK_GROUP needs. False where it has to wait.
 */
bool pt_sink_reserve(pt_sink_room *room, const pt_schedule *schedule, pt_flow *flow);

/* Once the task's job is admitted: gives its zeroed sink what was reserved. */
void pt_sink_open(pt_sink *sink, pt_sink_room *room, const pt_schedule *schedule, const pt_task *task);

/* On a tile's owner: stores what belongs in its own stripe, and gives the rest, which is the leader's. */
pt_bytes pt_sink_keep_head(const pt_sink *sink, pt_bytes stored);

/* On its leader: starts storing that, or with a size of 0 the tile's absence. */
PT_MUST_USE bool pt_sink_store(pt_sink *sink, pt_tile_job *job, pt_bytes stored, pt_error *err);

/* The step after that one. */
void pt_sink_stored(pt_sink *sink);

/* For the job's `discard`. */
void pt_sink_discard(pt_sink *sink, const pt_array *array);

/* The kinds of group, in shard.c and parted.c. */
pt_job_size pt_shard_job_size(const pt_array *array);
pt_group_job *pt_shard_admit(pt_flow *flow, const pt_array *array, const char *key);
pt_job_size pt_part_job_size(const pt_array *array);
pt_group_job *pt_part_admit(pt_flow *flow, const pt_array *array, const int64_t *first_tile);

#endif
