#include "mpi/engine/packer.h"

#include "mpi/engine/packing.h"
#include "mpi/engine/stream.h"

#define USEFUL_ROUND (64 * PT_MIB) /* ranks wait for each other once a round, and in a bucket for its parts */
#define USEFUL_HAND (16 * PT_MIB)  /* hands are even, so longer ones would only leave the caches */
#define PATCH_SIZE PT_MIB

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
    int64_t capacity, end;
    uint8_t *buffers[2]; /* the one that fills, and the one that leaves */
    int64_t filled;
    pt_list facts, notes;
    int64_t noted, settled; /* notes so far, and those whose offsets are the object's */
    pt_list reachable;      /* the schedule's spots up to the round's end */
    pt_list starts;         /* of each rank's leaving bytes, and their end */
    int64_t first_task;     /* of the round */
    pt_extent leaving;      /* what is left of this rank's */

    /* In a file with a sequence, a round is one of its deal. */
    int64_t next_round;
    pt_sink *early; /* tiles that wait for those before them, in order */
};

typedef struct {
    pt_job job;
    pt_job_request io;
} patch_job;

static int64_t lists_size(const pt_engine *engine) {
    return (FACTS + 1) * PT_SIZEOF(int64_t) * (engine->team.size + 8) * 5 / 4;
}

int64_t pt_pack_least(const pt_engine *engine, const pt_array *array) {
    return 2 * pt_pool_cost(pt_array_tile_bound(array)) + lists_size(engine) + PT_SIZEOF(patch_job) +
           (array->packing->stream ? pt_stream_least(array->packing->stream, array->packing->end) : 0);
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
    const pt_team *team = &p->schedule->engine->team;
    const int64_t *facts = p->facts.entries;
    int64_t *starts = p->starts.entries,
            align = p->packing->stream || p->packing->filing ? 1 : p->schedule->items->array.align;
    for (int64_t rank = 0; rank < team->size; rank++) {
        int64_t bytes = facts[FACTS * rank + BYTES];
        starts[rank] = bytes ? pt_round_up(p->end, align) : p->end;
        p->end = starts[rank] + bytes;
    }
    starts[team->size] = p->end;
    for (note *notes = p->notes.entries; p->settled < p->noted; p->settled++)
        notes[p->settled].extent.offset += starts[team->rank];
    uint8_t *full = p->buffers[0];
    p->buffers[0] = p->buffers[1];
    p->buffers[1] = full;
    p->leaving = (pt_extent){starts[team->rank], p->filled};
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

/* Writers of one file take turns at its lock, and all start a round together. So patches are spread among its tasks. */
static bool is_due(const pt_packer *p, int64_t gone) {
    const pt_schedule *schedule = p->schedule;
    return (pt_int128)gone * (schedule->end - p->first_task) <=
           (pt_int128)(gone + p->leaving.size) * (schedule->next - p->first_task);
}

static pt_admission admit_patch(pt_packer *p, pt_flow *flow) {
    if (!p->leaving.size) return PT_NO_MORE;
    int64_t start = ((int64_t *)p->starts.entries)[p->schedule->engine->team.rank];
    patch_job *self =
        is_due(p, p->leaving.offset - start) ? pt_flow_admit(flow, (pt_job_size){.size = sizeof *self}, NULL) : NULL;
    if (!self) return PT_NOT_NOW;
    int64_t size = pt_min(p->leaving.size, pt_round_up(PATCH_SIZE, p->schedule->items->array.align));
    self->io.errand.request = (pt_request){PT_PATCH, p->packing->key, .offset = p->leaving.offset, .size = size,
                                           .data = p->buffers[1] + (p->leaving.offset - start)};
    p->leaving = (pt_extent){p->leaving.offset + size, p->leaving.size - size};
    pt_job_submit(&self->job, &self->io, p->packing->store);
    return PT_ADMITTED;
}

/* Parts have messages, so they come first on all ranks. Patches go whenever there is room for them. */
static pt_admission admit(pt_flow *flow, void *operation) {
    pt_packer *p = ((pt_schedule *)operation)->packer;
    pt_admission leaving = p->packing->stream ? pt_stream_admit(p->packing->stream, flow) : admit_patch(p, flow);
    if (leaving == PT_ADMITTED || (leaving == PT_NOT_NOW && p->packing->stream)) return leaving;
    pt_admission task = p->admit_task(flow, operation);
    return task == PT_NO_MORE ? leaving : task;
}

static bool run_rounds(pt_packer *p, const pt_flow_needs *tiles_need, pt_error *err) {
    pt_engine *engine = p->schedule->engine;
    pt_stream *stream = p->packing->stream;
    for (int left = 2; left > 0;) { /* the last flow only stores */
        tell_others(p);
        settle_round(p);
        left -= limit_round(p);
        pt_flow_needs needs = *tiles_need;
        /* Buffers that leave are no backlog, since they take no more memory. */
        needs.read_ahead += p->capacity;
        if (stream && !pt_stream_send(stream, p->starts.entries, p->buffers[1], &needs, err)) return false;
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
           pt_list_add(&p->starts, engine->team.size + 1, err) && pt_list_add(&p->notes, tiles, err);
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
    if (ok) packing->end = p->end;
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
                   .end = packing->end,
                   .facts = PT_LIST_OF(int64_t, pool),
                   .notes = PT_LIST_OF(note, pool),
                   .starts = PT_LIST_OF(int64_t, pool)};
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
    pt_list_free(&p.starts);
    return ok;
}
