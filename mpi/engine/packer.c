#include "mpi/engine/packer.h"

#include "mpi/engine/outlet.h"
#include "mpi/engine/packing.h"

#define USEFUL_ROUND (64 * PT_MIB) /* ranks wait for each other once a round, and in a bucket for its parts */
#define USEFUL_HAND (16 * PT_MIB)  /* hands are even, so longer ones would only leave the caches */

/* What the ranks tell each other after a round: its bytes, and the first task for which the next has no room. */
enum { BYTES, ITEM, BOX, ROUND, FACTS };

typedef struct {
    int64_t item, tile;
    pt_extent extent;
    pt_summary summary;
} note;

struct pt_packer {
    pt_schedule *schedule;
    pt_packing *packing;
    pt_admit admit_task;
    pt_outlet outlet;
    int64_t capacity;
    uint8_t *buffers[2]; /* the one that fills, and the one that leaves */
    int64_t filled;
    pt_list facts, notes;
    int64_t noted, settled; /* notes so far, and those whose offsets are the object's */
    pt_list reachable;      /* the schedule's spots up to the round's end */
    int64_t first_task;     /* of the round */

    /* In a file with a sequence, a round is one of its deal. */
    int64_t next_round;
    pt_sink *early; /* tiles that wait for those before them, in order */
};

static int64_t lists_size(const pt_engine *engine) {
    return (FACTS + 1) * PT_SIZEOF(int64_t) * (engine->team.size + 8) * 5 / 4;
}

int64_t pt_pack_least(const pt_engine *engine, const pt_array *array) {
    return 2 * pt_pool_cost(pt_array_tile_bound(array)) + lists_size(engine) +
           pt_outlet_least(array->packing->stream, array->packing->end);
}

int64_t pt_pack_hand(const pt_array *array, int64_t spare) {
    return 1 + pt_min(array->store->part_size ? USEFUL_ROUND : USEFUL_HAND, spare / 5) /
                   (pt_array_tile_bound(array) + PT_SIZEOF(note));
}

static const pt_task *task_of(const pt_sink *sink) {
    return ((const pt_tile_job *)sink->job)->task;
}

static void pack(pt_packer *p, const pt_sink *sink) {
    const pt_task *task = task_of(sink);
    ((note *)p->notes.entries)[p->noted++] =
        (note){task->item, task->tile, {p->filled, sink->bytes.size}, sink->summary};
    memcpy(p->buffers[0] + p->filled, sink->bytes.bytes, (size_t)sink->bytes.size);
    p->filled += sink->bytes.size;
}

void pt_packer_take(pt_packer *p, pt_sink *sink) {
    pt_sink **link = &p->early;
    while (*link && task_of(*link)->place < task_of(sink)->place) link = &(*link)->next;
    sink->next = *link;
    *link = sink;
    pt_job_hold(sink->job, 1);
    for (; p->early && (!p->packing->filing || task_of(p->early)->place == p->noted - p->settled);
         p->early = p->early->next) {
        pack(p, p->early);
        pt_job_release(p->early->job);
    }
}

static const pt_task *task_at(const pt_packer *p, int64_t index) {
    return (const pt_task *)p->schedule->tasks.entries + index;
}

/* The most that a task adds to this rank's buffer. */
static int64_t bound_of(const pt_packer *p, const pt_task *task) {
    return task->leader == p->schedule->engine->team.rank ? pt_array_tile_bound(&p->schedule->items[task->item].array)
                                                          : 0;
}

static bool is_before(int64_t item, int64_t box, int64_t round, const int64_t *facts) {
    return item != facts[ITEM] ? item < facts[ITEM] : box != facts[BOX] ? box < facts[BOX] : round < facts[ROUND];
}

static void tell_others(pt_packer *p) {
    const pt_schedule *schedule = p->schedule;
    int64_t *own = (int64_t *)p->facts.entries + (int64_t)FACTS * schedule->engine->team.rank, room = p->capacity;
    own[BYTES] = p->filled;
    own[ITEM] = schedule->count;
    own[BOX] = own[ROUND] = 0;
    const pt_filing *filing = p->packing->filing;
    if (filing && ++p->next_round < filing->deal.rounds) {
        own[ITEM] = 0;
        own[ROUND] = p->next_round;
    }
    for (int64_t i = schedule->next; !filing && i < schedule->tasks.count && room >= 0; i++) {
        const pt_task *task = task_at(p, i);
        if ((room -= bound_of(p, task)) >= 0) continue;
        own[ITEM] = task->item;
        own[BOX] = task->box;
        own[ROUND] = task->round;
    }
    pt_team_share(&schedule->engine->team, p->facts.entries, FACTS);
}

/* Gives the round's bytes their places, and sends them on their way. */
static void settle_round(pt_packer *p) {
    int64_t start = pt_outlet_place(&p->outlet, (const int64_t *)p->facts.entries + BYTES, FACTS, p->buffers[0]);
    for (note *notes = p->notes.entries; p->settled < p->noted; p->settled++) notes[p->settled].extent.offset += start;
    uint8_t *full = p->buffers[0];
    p->buffers[0] = p->buffers[1];
    p->buffers[1] = full;
    p->filled = 0;
}

/* Ends the next round at the earliest task for which any rank has no room. True where that leaves none out. */
static bool limit_round(pt_packer *p) {
    pt_schedule *schedule = p->schedule;
    const int64_t *facts = p->facts.entries, *first = facts;
    for (const int64_t *other = facts; other < facts + p->facts.count; other += FACTS)
        if (is_before(other[ITEM], other[BOX], other[ROUND], first)) first = other;
    p->first_task = schedule->next;
    for (schedule->end = schedule->next; schedule->end < schedule->tasks.count; schedule->end++) {
        const pt_task *task = task_at(p, schedule->end);
        if (!is_before(task->item, task->box, task->round, first)) break;
        p->reachable.count += pt_schedule_fetches(schedule, task);
    }
    return first[ITEM] == schedule->count;
}

static pt_admission admit(pt_flow *flow, void *operation) {
    const pt_schedule *schedule = operation;
    pt_packer *p = schedule->packer;
    return pt_outlet_admit(&p->outlet, flow, p->admit_task, operation, schedule->next - p->first_task,
                           schedule->end - p->first_task);
}

static bool run_rounds(pt_packer *p, const pt_flow_needs *tiles_need, pt_error *err) {
    pt_engine *engine = p->schedule->engine;
    for (int left = 2; left > 0;) { /* the last flow only stores */
        tell_others(p);
        settle_round(p);
        left -= limit_round(p);
        pt_flow_needs needs = *tiles_need;
        /* Buffers that leave are no backlog, since they take no more memory. */
        needs.read_ahead += p->capacity;
        if (!pt_outlet_send(&p->outlet, &needs, err)) return false;
        if (!pt_flow_run(engine, &needs, admit, p->schedule, err)) return false;
    }
    return true;
}

static bool take_memory(pt_packer *p, int64_t spare, pt_error *err) {
    pt_engine *engine = p->schedule->engine;
    int64_t largest = 0, all = 0, tiles = 0;
    for (int64_t i = 0; i < p->schedule->tasks.count; i++) {
        int64_t bound = bound_of(p, task_at(p, i));
        largest = pt_max(largest, bound);
        all = pt_plus(all, bound);
        tiles += bound > 0;
    }
    const pt_filing *filing = p->packing->filing;
    p->capacity = filing ? largest * (pt_hand_start(&filing->deal, 1) - filing->deal.first)
                         : pt_clamp(pt_min(all, pt_min(USEFUL_ROUND, spare / 5)), largest, PT_HUGE);
    for (int i = 0; i < 2; i++)
        if (!(p->buffers[i] = pt_pool_take(&engine->pool, p->capacity))) return pt_fail_memory(err);
    return pt_list_add(&p->facts, (int64_t)FACTS * engine->team.size, err) &&
           pt_list_add(&p->outlet.starts, engine->team.size + 1, err) && pt_list_add(&p->notes, tiles, err);
}

static void file_notes(const pt_filing *filing, const pt_list *notes) {
    for (int64_t i = 0; i < notes->count; i++) {
        const note *taken = (const note *)notes->entries + i;
        int64_t tile[PT_MAX_DIMS];
        pt_grid_numbered_tile(&filing->sequence.grid, taken->tile, tile);
        int64_t position = pt_sequence_position(&filing->sequence, tile);
        filing->offsets[position + 1] = taken->extent.offset + taken->extent.size;
        filing->summaries[position] = taken->summary;
    }
}

static bool enter_notes(const pt_packer *p, const pt_list *notes, pt_error *err) {
    if (p->packing->filing) {
        file_notes(p->packing->filing, notes);
        return true;
    }
    pt_placed *placed = pt_list_add(&p->packing->recent.tiles, notes->count, err);
    for (int64_t i = 0; placed && i < notes->count; i++) {
        const note *taken = (const note *)notes->entries + i;
        const pt_array *array = &p->schedule->items[taken->item].array;
        placed[i] = (pt_placed){array->position, .extent = taken->extent};
        pt_grid_numbered_tile(&array->node->grid, taken->tile, placed[i].tile);
    }
    return placed != NULL;
}

static bool conclude(pt_packer *p, pt_error *err) {
    const pt_team *team = &p->schedule->engine->team;
    pt_packing *packing = p->packing;
    pt_list notes = PT_LIST_OF(note, &packing->uncounted);
    bool ok = (!packing->stream || pt_stream_collect(packing->stream, err)) &&
              pt_team_collect(team, &p->notes, &notes, err) && pt_team_follow(team, enter_notes(p, &notes, err), err);
    pt_list_free(&notes);
    if (ok) packing->end = p->outlet.end;
    packing->changed = packing->changed || ok;
    return ok;
}

bool pt_pack(pt_schedule *schedule, const pt_flow_needs *needs, pt_admit admit_task, pt_error *err) {
    pt_engine *engine = schedule->engine;
    pt_pool *pool = &engine->pool;
    pt_packing *packing = schedule->items->array.packing;
    pt_packer p = {schedule,
                   packing,
                   admit_task,
                   {engine, packing->store, packing->key, packing->stream,
                    packing->filing ? 1 : schedule->items->array.align, packing->end,
                    .starts = PT_LIST_OF(int64_t, pool)},
                   .facts = PT_LIST_OF(int64_t, pool),
                   .notes = PT_LIST_OF(note, pool)};
    int64_t least = 0;
    for (int i = 0; i < schedule->count; i++) least = pt_max(least, pt_pack_least(engine, &schedule->items[i].array));
    least += pt_flow_least(engine, needs) + (schedule->tasks.count + 4) * PT_SIZEOF(note);
    if (!pt_schedule_locate(schedule, least, err)) return false;
    bool ok = take_memory(&p, pt_pool_room(pool) - least, err);
    ok = pt_team_agree(&engine->team, ok, err) && ok;
    p.reachable = schedule->spots;
    p.reachable.count = 0;
    schedule->fetcher.spots = &p.reachable;
    schedule->packer = &p;
    ok = ok && run_rounds(&p, needs, err) && conclude(&p, err);
    if (packing->stream) pt_stream_settle(packing->stream, ok);
    schedule->fetcher.spots = &schedule->spots;
    schedule->packer = NULL;
    for (int i = 0; i < 2; i++) pt_pool_give(pool, p.buffers[i], p.capacity);
    pt_list_free(&p.facts);
    pt_list_free(&p.notes);
    pt_list_free(&p.outlet.starts);
    return ok;
}
