#include "mpi/engine/engine.h"

#include <sched.h>
#include <stdlib.h>

#include "lib/base/text.h"
#include "mpi/engine/backstage.h"

enum { MOST_CORES = 8192, DEFAULT_IO_THREADS = 1 };
enum { LEAST_BUDGET = 32768 }; /* leaves room for the requests around an operation, such as those of a commit */

typedef struct {
    int allowed; /* cores in this rank's affinity mask */
    int share;   /* its part of them, where other ranks may use them too */
} core_count;

static bool count_cores(pt_team *team, core_count *cores, pt_error *err) {
    cpu_set_t mask[MOST_CORES / CPU_SETSIZE] = {0};
    sched_getaffinity(0, sizeof mask, mask);
    int ranks[MOST_CORES];
    for (size_t core = 0; core < MOST_CORES; core++) ranks[core] = CPU_ISSET_S(core, sizeof mask, mask);
    if (!pt_team_meet_neighbours(team, ranks, MOST_CORES, err)) return false;
    double share = 1e-6; /* so that thirds add up to one */
    for (size_t core = 0; core < MOST_CORES; core++)
        if (CPU_ISSET_S(core, sizeof mask, mask)) share += 1.0 / ranks[core];
    *cores = (core_count){(int)pt_max(1, CPU_COUNT_S(sizeof mask, mask)), (int)pt_max(1, (int)share)};
    return true;
}

static bool may_start_threads(const pt_team *team) {
    int level = MPI_THREAD_FUNNELED;
    if (team->comm != MPI_COMM_NULL) MPI_Query_thread(&level);
    return level >= MPI_THREAD_FUNNELED;
}

/* Names each rank's node by the lowest rank on it. */
static void find_nodes(const pt_team *team, int32_t *nodes) {
    nodes[team->rank] = team->neighbours[0];
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, nodes, 1, MPI_INT, team->comm);
}

static bool choose_writers(pt_engine *engine, int64_t per_node, pt_error *err) {
    const pt_team *team = &engine->team;
    engine->writers = pt_writers_all(team->size);
    int64_t range[] = {per_node, -per_node};
    pt_team_max(team, range, PT_COUNT(range));
    if (range[0] != -range[1]) return pt_fail(err, PT_E_MISMATCH, "'writers_per_node' is not the same on all ranks");
    if (per_node == PT_AUTO || team->size == 1) return true;
    int32_t *nodes = calloc((size_t)team->size, sizeof *nodes);
    bool ok = pt_team_agree(team, nodes || pt_fail_memory(err), err) && nodes;
    if (ok) find_nodes(team, nodes);
    ok = ok && (pt_writers_choose(&engine->writers, team->size, nodes, (int)per_node) || pt_fail_memory(err));
    free(nodes);
    return ok;
}

bool pt_engine_start(pt_engine *engine, const pt_options *options, pt_error *err) {
    engine->team.collectives = &engine->stats.of[PT_STAT_COLLECTIVES];
    core_count cores;
    if (!count_cores(&engine->team, &cores, err)) return false;
    int64_t compute = options->compute_threads == PT_AUTO ? cores.share : options->compute_threads;
    int64_t io = options->io_threads == PT_AUTO ? DEFAULT_IO_THREADS : options->io_threads;
    bool threaded = may_start_threads(&engine->team);
    engine->compute_threads = threaded ? (int)compute : 1;
    engine->io_threads = threaded ? (int)pt_min(io, options->requests) : 0;
    engine->pool.limit = options->memory;
    engine->least_memory = pt_team_min(&engine->team, options->memory);
    engine->kernels = options->simd ? pt_kernels_at(0) : &pt_portable_kernels;
    engine->progress_span = 1;
    engine->stores = (pt_store_commons){(int)pt_max(1, engine->io_threads), options->requests,
                                        .leads = engine->team.rank == 0, .budget = &engine->requests};
    engine->has_background = pt_team_min(&engine->team, threaded && options->background_threads > 0);

    pt_engine_count(engine, PT_STAT_MEMORY, options->memory);
    pt_engine_count(engine, PT_STAT_COMPUTE_THREADS, engine->compute_threads);
    pt_engine_count(engine, PT_STAT_IO_THREADS, engine->io_threads);
    pt_engine_count(engine, PT_STAT_REQUEST_BUDGET, options->requests);
    pt_engine_count(engine, PT_STAT_CORES, cores.allowed);
    bool ok = choose_writers(engine, options->writers_per_node, err) &&
              pt_workers_start(engine->compute_threads - 1, &engine->compute, err) &&
              pt_lanes_start(engine->io_threads, options->requests, &engine->lanes, err);
    return pt_team_agree(&engine->team, ok, err);
}

void pt_engine_stop(pt_engine *engine) {
    pt_backstage_stop(engine);
    pt_workers_stop(&engine->compute);
    pt_lanes_stop(&engine->lanes);
    pt_pool_shrink_cache(&engine->pool, 0);
    pt_writers_free(&engine->writers);
    pt_team_leave(&engine->team);
}

static int own_thread(const pt_engine *engine) {
    return engine->is_worker ? PT_THREAD_BACKGROUND : PT_THREAD_CALLER;
}

void pt_engine_trace(const pt_engine *engine, const char *name, double since) {
    pt_trace_since(engine->trace, PT_EVENT_STAGE, own_thread(engine), name, since);
}

static void spend(pt_engine *engine, pt_stat stage, pt_event event) {
    engine->stats.of[stage] += event.end - event.start;
    event.thread += own_thread(engine);
    if (engine->trace) pt_trace_add(engine->trace, event, NULL, NULL);
}

void pt_engine_time(pt_engine *engine, pt_stat stage, double since) {
    pt_event_kind kind = stage == PT_STAT_WAIT_SECONDS ? PT_EVENT_WAIT : PT_EVENT_STAGE;
    spend(engine, stage, (pt_event){kind, 0, pt_stage_name(stage), since, .end = pt_now()});
}

void pt_engine_time_wait(pt_engine *engine, pt_event_kind kind, const char *name, double since) {
    spend(engine, PT_STAT_WAIT_SECONDS, (pt_event){kind, 0, name, since, .end = pt_now()});
}

void pt_engine_time_work(pt_engine *engine, pt_stat stage, const pt_work *work) {
    spend(engine, stage, (pt_event){PT_EVENT_STAGE, work->thread, pt_stage_name(stage), work->start, .end = work->end});
}

void pt_engine_time_request(pt_engine *engine, pt_stat stage, const pt_errand *errand) {
    const pt_work *work = &errand->work;
    const pt_request *request = &errand->request;
    engine->stats.of[stage] += work->end - work->start;
    if (!engine->trace) return;
    char object[1024] = "";
    const char *key = request->key ? request->key : "";
    pt_text_append(object, sizeof object, "%s%s%s%s", request->store->name, request->in_parent ? "/.." : "",
                   *key ? "/" : "", key);
    pt_event event = {request->store->ops->complete ? PT_EVENT_FLIGHT : PT_EVENT_REQUEST,
                      engine->io_threads ? PT_THREAD_IO + work->thread : own_thread(engine),
                      pt_request_name(request->kind),
                      work->start,
                      work->end,
                      request->moved};
    pt_trace_add(engine->trace, event, object, request->status == PT_OK ? NULL : request->cause);
}

void pt_engine_count_exchanges(pt_engine *engine) {
    pt_engine_count(engine, PT_STAT_REQUESTS, atomic_exchange(&engine->stores.exchanges, 0));
    pt_engine_count(engine, PT_STAT_RETRIES, atomic_exchange(&engine->stores.retries, 0));
}

void pt_engine_progress(const pt_engine *engine, int64_t done, int64_t total) {
    if (!engine->on_progress || total <= 0) return;
    engine->on_progress(engine->progress_user,
                        engine->progress_start + engine->progress_span * (double)done / (double)total);
}

bool pt_engine_afford(pt_engine *engine, int64_t need, int64_t *spare, pt_error *err) {
    while (need > pt_pool_room(&engine->pool) && pt_backstage_collect(engine, true)) continue;
    int64_t least = need < 0 ? 0 : pt_max(LEAST_BUDGET, pt_plus(engine->pool.used, need)),
            worst[2] = {least, least - engine->pool.limit};
    pt_team_max(&engine->team, worst, PT_COUNT(worst));
    if (spare) *spare = -worst[1];
    if (worst[1] <= 0) return true;
    return pt_fail(err, PT_E_MEMORY,
                   "the memory budget is too small for these tiles; the least that works is memory=%s",
                   pt_phrase_size(worst[0]).text);
}
