/* What a rank brings to every operation: its team, budgets, threads and counters. */
#ifndef PT_ENGINE_H
#define PT_ENGINE_H

#include "lib/base/options.h"
#include "lib/kernel/kernels.h"
#include "lib/plan/writers.h"
#include "lib/run/stats.h"
#include "mpi/engine/lanes.h"
#include "mpi/engine/team.h"

typedef struct pt_backstage pt_backstage;

typedef struct {
    pt_team team;
    pt_writers writers;
    pt_pool pool;
    int64_t least_memory; /* the smallest budget of any rank */
    const pt_kernels *kernels;
    int compute_threads, io_threads;
    pt_workers *compute;
    pt_lanes *lanes;
    pt_store_commons stores;
    pt_request_budget requests;
    pt_backstage *backstage; /* NULL until there is background output */
    bool is_worker;          /* this is the engine of one: its rank briefs its stores, and has checked its budget */
    bool has_background;     /* all ranks may have such a worker */
    pt_stats stats;
    pt_trace *trace; /* or NULL */
    unsigned flows;  /* collective ones so far */

    void (*on_progress)(void *user, double fraction);
    void *progress_user;
    double progress_start, progress_span; /* the part of the public call that the running operation makes up */
} pt_engine;

/* Collective, on an engine that has only its team. Stop it on failure too. */
PT_MUST_USE bool pt_engine_start(pt_engine *engine, const pt_options *options, pt_error *err);
void pt_engine_stop(pt_engine *engine);

static inline void pt_engine_count(pt_engine *engine, pt_stat stat, int64_t amount) {
    engine->stats.of[stat] += (double)amount;
}

/* These three show what the engine's own thread did until now in the trace. The last two also count the time. */
void pt_engine_trace(const pt_engine *engine, const char *name, double since);
void pt_engine_time(pt_engine *engine, pt_stat stage, double since);
void pt_engine_time_wait(pt_engine *engine, pt_event_kind kind, const char *name, double since);

/* The same for work that has ended, on any of its threads. */
void pt_engine_time_work(pt_engine *engine, pt_stat stage, const pt_work *work);
void pt_engine_time_request(pt_engine *engine, pt_stat stage, const pt_errand *errand);

/* Takes over what the remote stores have counted. */
void pt_engine_count_exchanges(pt_engine *engine);

void pt_engine_progress(const pt_engine *engine, int64_t done, int64_t total);

/* Collective. Fails unless each rank has room for its `need`, stating the least budget that works for all. `spare`,
 * which may be NULL, gets what the tightest rank has left over. A negative need always fits. It waits for background
 * output that holds the memory. */
PT_MUST_USE bool pt_engine_afford(pt_engine *engine, int64_t need, int64_t *spare, pt_error *err);

#endif
