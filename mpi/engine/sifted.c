#include "mpi/engine/sifted.h"

#include "mpi/engine/sieve.h"

enum { RANKING = 4 };

/* Its place in the order of all ranks' tasks. */
static void rank_task(const pt_schedule *schedule, int64_t index, int64_t ranking[RANKING]) {
    const pt_task *task = index < schedule->tasks.count ? (const pt_task *)schedule->tasks.entries + index : NULL;
    const pt_task last = {.box = INT32_MAX};
    if (!task) task = &last;
    memcpy(ranking, (int64_t[RANKING]){task->box, task->round, task->place, task->tile}, RANKING * sizeof *ranking);
}

static bool is_before(const int64_t *a, const int64_t *b) {
    int i = 0;
    while (i < RANKING - 1 && a[i] == b[i]) i++;
    return a[i] < b[i];
}

static bool fetches(const pt_schedule *schedule, int64_t index) {
    return pt_schedule_fetches(schedule, (const pt_task *)schedule->tasks.entries + index);
}

/* Collective. Ends the pass at the earliest task whose owner has a batch already. True where that leaves none out. */
static bool limit_pass(pt_schedule *schedule, int64_t batch, pt_list *reachable) {
    int64_t index = schedule->next, own[RANKING], limit[RANKING];
    while (index < schedule->tasks.count && (batch -= fetches(schedule, index)) >= 0) index++;
    rank_task(schedule, index, own);
    bool earliest = true;
    for (int i = 0; i < RANKING; i++) {
        limit[i] = pt_team_min(&schedule->engine->team, earliest ? own[i] : PT_HUGE);
        earliest = earliest && own[i] == limit[i];
    }
    for (schedule->end = schedule->next; schedule->end < index; schedule->end++) {
        rank_task(schedule, schedule->end, own);
        if (!is_before(own, limit)) break;
        reachable->count += fetches(schedule, schedule->end);
    }
    return *limit == INT32_MAX;
}

bool pt_run_sifted(pt_schedule *schedule, pt_array *array, const pt_flow_needs *needs, pt_admit admit, pt_error *err) {
    pt_engine *engine = schedule->engine;
    int64_t least = pt_flow_least(engine, needs) + pt_sieve_least(engine, array, 1), spare;
    pt_sieve *opened;
    if (!pt_schedule_locate(schedule, least, err) || !pt_engine_afford(engine, least, &spare, err) ||
        !pt_sieve_open(engine, array, 1, 0, spare / 2, &opened, err))
        return false;
    schedule->varies = false; /* only owners decode */
    pt_list reachable = {.entries = schedule->spots.entries};
    schedule->fetcher.spots = &reachable;
    int64_t batch = pt_sieve_batch(array->sieve, spare / 4);
    bool ok = true;
    for (bool last = false; ok && !last;) {
        int64_t first = reachable.count;
        last = limit_pass(schedule, batch, &reachable);
        ok = pt_sieve_sift(array->sieve, &reachable, first, reachable.count, err) &&
             pt_flow_run(engine, needs, admit, schedule, err);
    }
    schedule->fetcher.spots = &schedule->spots;
    pt_sieve_close(&opened);
    return ok;
}
