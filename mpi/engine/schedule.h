/* What reading and writing share: a rank's planned tasks, the tiles that it fetches, and jobs for one tile each. */
#ifndef PT_SCHEDULE_H
#define PT_SCHEDULE_H

#include "mpi/engine/fetch.h"

typedef enum { PT_TO_READ, PT_TO_WRITE, PT_TO_STAGE } pt_purpose;

typedef struct pt_packer pt_packer;

typedef struct {
    pt_engine *engine;
    const pt_item *items;
    int count;
    pt_purpose purpose;
    pt_list tasks, spots, found;
    pt_fetcher fetcher;
    int64_t next, end; /* tasks: the flow in hand runs those before `end` */
    pt_packer *packer; /* or NULL */
    bool varies;       /* some tile that is read has a variant, so each that may have one travels with it */
} pt_schedule;

/* The memory of a task and its spot. */
enum { PT_TASK_COST = PT_SPOT_COST + sizeof(pt_task) * 5 / 4 };

/* Collective. Free the schedule on failure too. */
PT_MUST_USE bool pt_schedule_plan(pt_schedule *schedule, pt_engine *engine, const pt_item *items, int count,
                                  pt_purpose purpose, pt_error *err);

/* Collective. Checks that the budget has room for `later`, and locates the tiles. */
PT_MUST_USE bool pt_schedule_locate(pt_schedule *schedule, int64_t later, pt_error *err);
/* Collective. The same, and runs the flow. The schedule starts the operation's struct. */
PT_MUST_USE bool pt_schedule_run(pt_schedule *schedule, const pt_flow_needs *needs, pt_admit admit, pt_error *err);
void pt_schedule_free(pt_schedule *schedule);

/* Whether this rank fetches the task's tile: to read it, or because a write keeps some of its cells. */
bool pt_schedule_fetches(const pt_schedule *schedule, const pt_task *task);

static inline bool pt_schedule_varies(const pt_schedule *schedule, const pt_task *task) {
    return schedule->varies && pt_array_varies(&schedule->items[task->item].array);
}

/* The task to admit next, or NULL after the last. */
const pt_task *pt_schedule_peek(const pt_schedule *schedule);

/* Another rank's share of a tile, on the tile's owner. */
typedef struct {
    pt_share share;
    int tag, variant_tag;
    uint8_t *piece; /* where its cells are packed, or NULL */
    int64_t size;
} pt_partner;

typedef struct {
    pt_job job;
    const pt_task *task;
    const pt_item *item;
    int64_t tile[PT_MAX_DIMS];
    pt_parts parts;
    pt_share own;
    pt_partner *partners; /* on the owner; of a fanned tile, those that this rank passes it on to */
    int partner_count;
    int source; /* the rank that a read tile comes from */
    pt_claim claim;
} pt_tile_job;

/* For a job whose struct, of `size` bytes, starts with a pt_tile_job. */
pt_job_size pt_tile_job_size(const pt_task *task, int rank, int64_t size, int64_t buffer_size);

/* Admits the next task's job, with its parts, its partners' tags and its claim; NULL where it has to wait. */
void *pt_schedule_admit(pt_schedule *schedule, pt_flow *flow, int64_t size, int64_t buffer_size, pt_step first);

static inline pt_placing pt_tile_job_placing(const pt_tile_job *job, const pt_coder *coder) {
    return (pt_placing){job->item, &job->parts, job->tile, .kernels = coder->kernels};
}

#endif
