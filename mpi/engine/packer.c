#include "mpi/engine/packer.h"

#include "mpi/engine/conveyor.h"
#include "mpi/engine/outlet.h"
#include "mpi/engine/packing.h"

#define LONG_ROUND (64 * PT_MIB)  /* in a bucket, ranks wait for each other and for the parts once a round */
#define SHORT_ROUND (16 * PT_MIB) /* in a file they do not, and longer ones would only leave the caches */

enum { STRIPES_PER_ROUND = 64 }; /* each round pads its last one */

/* A place in the order of all ranks' tasks. */
enum { ITEM, BOX, ROUND, FACTS };

typedef struct {
    int64_t item, tile;
    pt_extent extent;
    pt_summary summary;
} note;

typedef struct {
    int64_t end; /* of its tasks */
    int64_t first_note, noted;
    pt_parcel parcel;
    pt_sink *early; /* in a file with a sequence: tiles that wait for those before them, in order */
} round_state;

struct pt_packer {
    pt_schedule *schedule;
    pt_packing *packing;
    pt_admit admit_task;
    int64_t largest, capacity;
    pt_list facts, notes, rounds;
    round_state *current; /* whose tasks are being admitted */
    int64_t end;          /* of the object, afterwards */

    pt_conveyor conveyor; /* to a file */
    bool begun;           /* the current round, on that */
    pt_outlet outlet;     /* to a bucket */
};

int64_t pt_pack_least(const pt_engine *engine, const pt_array *array) {
    const pt_packing *packing = array->packing;
    int64_t tile = pt_array_tile_bound(array),
            lists = (FACTS + 1) * PT_SIZEOF(int64_t) * (engine->team.size + 8) * 5 / 4;
    if (packing->stream) return lists + 2 * pt_pool_cost(tile) + pt_outlet_least(packing->stream, packing->end);
    pt_flow_needs without = {.collective = true}, with = without;
    pt_conveyor_needs(&engine->team, tile, &with);
    return lists + pt_flow_least(engine, &with) - pt_flow_least(engine, &without);
}

static int64_t useful_round(const pt_array *array, int64_t align, int64_t spare) {
    return pt_min(spare / 5,
                  array->store->part_size ? LONG_ROUND : pt_clamp(STRIPES_PER_ROUND * align, SHORT_ROUND, LONG_ROUND));
}

int64_t pt_pack_hand(const pt_array *array, int64_t spare) {
    return 1 + useful_round(array, 1, spare) / (pt_array_tile_bound(array) + PT_SIZEOF(note));
}

static const pt_task *task_at(const pt_packer *p, int64_t index) {
    return (const pt_task *)p->schedule->tasks.entries + index;
}

static const pt_task *task_of(const pt_sink *sink) {
    return ((const pt_tile_job *)sink->job)->task;
}

static round_state *first_round(const pt_packer *p) {
    return p->rounds.entries;
}

static round_state *last_round(const pt_packer *p) {
    return first_round(p) + p->rounds.count - 1;
}

static void pack(pt_packer *p, round_state *round, const pt_sink *sink) {
    const pt_task *task = task_of(sink);
    ((note *)p->notes.entries)[round->first_note + round->noted++] =
        (note){task->item, task->tile, {round->parcel.size, sink->bytes.size}, sink->summary};
    double start = pt_now();
    pt_parcel_add(&round->parcel, sink->bytes);
    pt_engine_trace(p->schedule->engine, "gather", start);
}

void pt_packer_take(pt_packer *p, pt_sink *sink) {
    round_state *round = p->current;
    while (round > first_round(p) && task_of(sink) < task_at(p, round[-1].end)) round--;
    pt_sink **link = &round->early;
    while (*link && task_of(*link)->place < task_of(sink)->place) link = &(*link)->next;
    sink->next = *link;
    *link = sink;
    pt_job_hold(sink->job, 1);
    for (; round->early && (!p->packing->filing || task_of(round->early)->place == round->noted);
         round->early = round->early->next) {
        pack(p, round, round->early);
        pt_job_release(round->early->job);
    }
}

/* The most that a task adds to this rank's parcel. */
static int64_t bound_of(const pt_packer *p, const pt_task *task) {
    return task->leader == p->schedule->engine->team.rank ? pt_array_tile_bound(&p->schedule->items[task->item].array)
                                                          : 0;
}

static bool is_before(int64_t item, int64_t box, int64_t round, const int64_t *facts) {
    return item != facts[ITEM] ? item < facts[ITEM] : box != facts[BOX] ? box < facts[BOX] : round < facts[ROUND];
}

/* Collective. A round ends at the earliest task for which any rank has no room. In a file with a sequence, it is one of
 * the deal. */
static const int64_t *find_limit(pt_packer *p, int64_t first_task, int64_t number) {
    const pt_schedule *schedule = p->schedule;
    const pt_filing *filing = p->packing->filing;
    int64_t *facts = p->facts.entries, *own = facts + (int64_t)FACTS * schedule->engine->team.rank;
    own[ITEM] = filing && number + 1 < filing->deal.rounds ? 0 : schedule->count;
    own[BOX] = 0;
    own[ROUND] = number + 1;
    if (filing) return own;
    for (int64_t i = first_task, room = p->capacity; i < schedule->tasks.count && room >= 0; i++) {
        const pt_task *task = task_at(p, i);
        if ((room -= bound_of(p, task)) >= 0) continue;
        own[ITEM] = task->item;
        own[BOX] = task->box;
        own[ROUND] = task->round;
    }
    pt_team_share(&schedule->engine->team, facts, FACTS);
    const int64_t *first = facts;
    for (const int64_t *other = facts; other < facts + p->facts.count; other += FACTS)
        if (is_before(other[ITEM], other[BOX], other[ROUND], first)) first = other;
    return first;
}

/* Collective. Bounds decide, and not sizes, so all rounds are known before any tile is encoded. */
static bool plan_rounds(pt_packer *p, pt_error *err) {
    const pt_schedule *schedule = p->schedule;
    round_state next = {0};
    bool ok = true, is_last = false;
    for (int64_t number = 0; !is_last; number++) {
        const int64_t *limit = find_limit(p, next.end, number);
        is_last = limit[ITEM] == schedule->count;
        next = (round_state){next.end, .first_note = next.first_note + next.parcel.missing};
        for (; next.end < schedule->tasks.count; next.end++) {
            const pt_task *task = task_at(p, next.end);
            if (!is_before(task->item, task->box, task->round, limit)) break;
            next.parcel.missing += bound_of(p, task) > 0;
        }
        ok = ok && pt_list_add(&p->rounds, 1, err);
        if (ok) *last_round(p) = next;
    }
    p->current = first_round(p);
    return pt_team_agree(&schedule->engine->team, ok, err) && ok;
}

static pt_admission admit_to_file(pt_flow *flow, void *operation) {
    const pt_schedule *schedule = operation;
    pt_packer *p = schedule->packer;
    if (!p->begun) {
        p->begun = pt_conveyor_begin_round(&p->conveyor, flow, &p->current->parcel);
        return p->begun ? PT_ADMITTED : PT_NOT_NOW;
    }
    if (schedule->next < p->current->end) return p->admit_task(flow, operation);
    if (!pt_conveyor_end_round(&p->conveyor, flow, &p->current->parcel)) return PT_NOT_NOW;
    if (p->current == last_round(p)) return PT_NO_MORE;
    p->current++;
    p->begun = false;
    return PT_ADMITTED;
}

static bool pack_into_file(pt_packer *p, pt_flow_needs needs, int64_t align, pt_error *err) {
    pt_engine *engine = p->schedule->engine;
    const pt_packing *packing = p->packing;
    p->conveyor = (pt_conveyor){&engine->team,
                                packing->store,
                                packing->key,
                                align,
                                p->capacity,
                                .patch_size = pt_max(PT_MIB, p->largest),
                                .patches = engine->io_threads + 1,
                                packing->end};
    pt_conveyor_needs(&engine->team, p->capacity, &needs);
    if (!pt_flow_run(engine, &needs, admit_to_file, p->schedule, err)) return false;
    p->end = p->conveyor.end;
    pt_team_max(&engine->team, &p->end, 1);
    return true;
}

static pt_admission admit_to_bucket(pt_flow *flow, void *operation) {
    pt_packer *p = ((const pt_schedule *)operation)->packer;
    return pt_outlet_admit(&p->outlet, flow, p->admit_task, operation, 0, 0);
}

/* A flow for each round, in which the parts of the round before leave. The last flow only stores. */
static bool run_in_step(pt_packer *p, const pt_flow_needs *tiles_need, uint8_t *const *buffers, pt_error *err) {
    pt_schedule *schedule = p->schedule;
    pt_engine *engine = schedule->engine;
    pt_list reachable = schedule->spots; /* up to the round's end */
    reachable.count = schedule->end = 0;
    schedule->fetcher.spots = &reachable;
    bool ok = true;
    pt_parcel none = {.bytes = buffers[1]}, *leaving = &none;
    for (int64_t i = 0; ok && i <= p->rounds.count; i++) {
        ((int64_t *)p->facts.entries)[engine->team.rank] = leaving->size;
        pt_team_share(&engine->team, p->facts.entries, 1);
        leaving->start = pt_outlet_place(&p->outlet, p->facts.entries, 1, leaving->bytes);
        if (i < p->rounds.count) {
            p->current = first_round(p) + i;
            leaving = &p->current->parcel;
            leaving->bytes = buffers[i % 2];
        }
        while (schedule->end < p->current->end)
            reachable.count += pt_schedule_fetches(schedule, task_at(p, schedule->end++));
        pt_flow_needs needs = *tiles_need;
        needs.read_ahead += p->capacity; /* buffers that leave are no backlog, since they take no more memory */
        ok = pt_outlet_send(&p->outlet, &needs, err) && pt_flow_run(engine, &needs, admit_to_bucket, schedule, err);
    }
    schedule->fetcher.spots = &schedule->spots;
    return ok;
}

static bool pack_into_bucket(pt_packer *p, const pt_flow_needs *needs, pt_error *err) {
    pt_engine *engine = p->schedule->engine;
    pt_pool *pool = &engine->pool;
    const pt_packing *packing = p->packing;
    p->outlet = (pt_outlet){
        engine, packing->store, packing->key, packing->stream, 1, packing->end, .starts = PT_LIST_OF(int64_t, pool)};
    uint8_t *buffers[] = {pt_pool_take(pool, p->capacity), pt_pool_take(pool, p->capacity)};
    bool ok = (buffers[0] && buffers[1]) ? pt_list_add(&p->outlet.starts, engine->team.size + 1, err) != NULL
                                         : pt_fail_memory(err);
    ok = pt_team_agree(&engine->team, ok, err) && ok && run_in_step(p, needs, buffers, err) &&
         pt_stream_collect(packing->stream, err);
    p->end = p->outlet.end;
    for (int i = 0; i < PT_COUNT(buffers); i++) pt_pool_give(pool, buffers[i], p->capacity);
    pt_list_free(&p->outlet.starts);
    return ok;
}

static bool take_memory(pt_packer *p, int64_t useful, pt_error *err) {
    int64_t all = 0, tiles = 0;
    for (int64_t i = 0; i < p->schedule->tasks.count; i++) {
        int64_t bound = bound_of(p, task_at(p, i));
        p->largest = pt_max(p->largest, bound);
        all = pt_plus(all, bound);
        tiles += bound > 0;
    }
    const pt_filing *filing = p->packing->filing;
    p->capacity = filing ? p->largest * (pt_hand_start(&filing->deal, 1) - filing->deal.first)
                         : pt_max(pt_min(all, useful), p->largest);
    return pt_list_add(&p->facts, (int64_t)FACTS * p->schedule->engine->team.size, err) &&
           pt_list_add(&p->notes, tiles, err);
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
    for (const round_state *round = first_round(p); round <= last_round(p); round++)
        for (int64_t i = 0; i < round->noted; i++)
            ((note *)p->notes.entries)[round->first_note + i].extent.offset += round->parcel.start;
    pt_list notes = PT_LIST_OF(note, &packing->uncounted);
    bool ok = pt_team_collect(team, &p->notes, &notes, err) && pt_team_follow(team, enter_notes(p, &notes, err), err);
    pt_list_free(&notes);
    if (ok) packing->end = p->end;
    packing->changed = packing->changed || ok;
    return ok;
}

bool pt_pack(pt_schedule *schedule, const pt_flow_needs *needs, pt_admit admit_task, pt_error *err) {
    pt_engine *engine = schedule->engine;
    pt_pool *pool = &engine->pool;
    const pt_array *array = &schedule->items->array;
    pt_packing *packing = array->packing;
    pt_packer p = {schedule,
                   packing,
                   admit_task,
                   .facts = PT_LIST_OF(int64_t, pool),
                   .notes = PT_LIST_OF(note, pool),
                   .rounds = PT_LIST_OF(round_state, &packing->uncounted)};
    int64_t least = 0, align = packing->filing ? 1 : array->align;
    for (int i = 0; i < schedule->count; i++) least = pt_max(least, pt_pack_least(engine, &schedule->items[i].array));
    least += pt_flow_least(engine, needs) + (schedule->tasks.count + 4) * PT_SIZEOF(note);
    if (!pt_schedule_locate(schedule, least, err)) return false;
    bool ok = take_memory(&p, useful_round(array, align, pt_pool_room(pool) - least), err);
    schedule->packer = &p;
    ok = pt_team_agree(&engine->team, ok, err) && ok && plan_rounds(&p, err) &&
         (packing->stream ? pack_into_bucket(&p, needs, err) : pack_into_file(&p, *needs, align, err)) &&
         conclude(&p, err);
    if (packing->stream) pt_stream_settle(packing->stream, ok);
    schedule->packer = NULL;
    pt_list_free(&p.facts);
    pt_list_free(&p.notes);
    pt_list_free(&p.rounds);
    return ok;
}
