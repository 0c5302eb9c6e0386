#include "mpi/engine/grouper.h"

#include <stdlib.h>

#include "mpi/engine/outlet.h"
#include "mpi/engine/requests.h"

#define LARGEST_GROUP (32 * PT_MIB) /* uncompressed */
#define FEW_BYTES (4 * PT_MIB)      /* make no group by themselves */
#define LEAST_ROUND PT_MIB
#define CHUNK_OVERHEAD PT_KIB /* at most, in a bound */

/* What the ranks tell each other. */
enum { BYTES, MORE, FACTS };

typedef struct {
    uint8_t *bytes; /* from the pool, or NULL */
    int64_t capacity;
} buffer;

/* A chunk of the round, and its room in the buffer. */
typedef struct {
    pt_row_run rows;
    int64_t leaf;
    pt_output room;
} task;

struct pt_grouper {
    pt_engine *engine;
    const pt_grouping *grouping;
    pt_group_plan *plan;
    int64_t leaves, most_rows;
    pt_flow_needs needs;
    pt_outlet outlet;
    bool stored; /* by this rank, since it last synced */

    pt_field wide;
    pt_builder held; /* between calls, only rank 0 has any */
    int64_t held_bytes;

    int64_t group_size, round_size;
    buffer filling, leaving;
    pt_list facts, tasks;
    int64_t next_task;

    pt_pool uncounted; /* this is metadata */
    pt_list notes;     /* this rank's in the call under way, the round's last */
    pt_list listed;    /* on rank 0: all those of earlier calls */
};

bool pt_grouper_new(pt_engine *engine, pt_store *store, const pt_grouping *grouping, const pt_table_design *design,
                    pt_grouper **out, pt_error *err) {
    pt_grouper *g = *out = malloc(sizeof *g);
    if (!g) return pt_fail_memory(err);
    const pt_option_list *tile = &design->options->tile;
    *g = (pt_grouper){engine,
                      grouping,
                      .most_rows = tile->count == 1 ? *tile->at : PT_HUGE,
                      .needs = {.read_ahead = store->write_behind, .collective = true},
                      .outlet = {engine, store, "", .align = 1, .starts = PT_LIST_OF(int64_t, &engine->pool)},
                      .facts = PT_LIST_OF(int64_t, &engine->pool),
                      .tasks = PT_LIST_OF(task, &engine->pool),
                      .uncounted.limit = PT_HUGE,
                      .notes = PT_LIST_OF(pt_chunk_note, &g->uncounted),
                      .listed = PT_LIST_OF(pt_chunk_note, &g->uncounted)};
    return grouping->plan(design, &g->plan, &g->leaves, &g->needs.coder, err) &&
           pt_field_widen(&g->wide, design->schema, err) && pt_builder_init(&g->held, &g->wide, err) &&
           pt_list_add(&g->facts, (int64_t)FACTS * engine->team.size, err) &&
           pt_list_add(&g->outlet.starts, engine->team.size + 1, err) &&
           (!store->part_size || (g->outlet.stream = pt_stream_new(engine, store, "")) || pt_fail_memory(err));
}

static void give_back(pt_grouper *g, buffer *old) {
    pt_pool_give(&g->engine->pool, old->bytes, old->capacity);
    *old = (buffer){0};
}

/* Its buffers grow by doubling. */
static void charge_held(pt_grouper *g, int64_t bytes) {
    pt_pool_charge(&g->engine->pool, 2 * (bytes - g->held_bytes));
    g->held_bytes = bytes;
}

void pt_grouper_free(pt_grouper **handle) {
    pt_grouper *g = *handle;
    if (!g) return;
    g->grouping->free(g->plan);
    pt_stream_free(g->outlet.stream);
    pt_field_release(&g->wide);
    pt_builder_free(&g->held);
    charge_held(g, 0);
    give_back(g, &g->filling);
    give_back(g, &g->leaving);
    pt_list *lists[] = {&g->outlet.starts, &g->facts, &g->tasks, &g->notes, &g->listed};
    for (int i = 0; i < PT_COUNT(lists); i++) pt_list_free(lists[i]);
    free(g);
    *handle = NULL;
}

/* ---- Rounds ---- */

typedef struct {
    pt_job job;
    int64_t index;
} chunk_job;

static pt_chunk_note *round_notes(const pt_grouper *g) {
    return (pt_chunk_note *)g->notes.entries + g->notes.count - g->tasks.count;
}

static bool encode(pt_job *job, pt_coder *coder, pt_error *err) {
    const pt_grouper *g = job->operation;
    int64_t index = ((chunk_job *)job)->index;
    const task *t = (const task *)g->tasks.entries + index;
    return g->grouping->encode(g->plan, t->leaf, t->rows, coder, t->room, round_notes(g) + index, err);
}

static pt_admission admit_chunk(pt_flow *flow, void *operation) {
    pt_grouper *g = operation;
    if (g->next_task == g->tasks.count) return PT_NO_MORE;
    chunk_job *self = pt_flow_admit(flow, (pt_job_size){.size = sizeof *self}, NULL);
    if (!self) return PT_NOT_NOW;
    self->index = g->next_task++;
    pt_job_compute(&self->job, encode, PT_STAT_ENCODE_SECONDS);
    return PT_ADMITTED;
}

static pt_admission admit(pt_flow *flow, void *operation) {
    pt_grouper *g = operation;
    return pt_outlet_admit(&g->outlet, flow, admit_chunk, g, g->next_task, g->tasks.count);
}

static int64_t least_beside_buffers(const pt_grouper *g) {
    return pt_flow_least(g->engine, &g->needs) + pt_outlet_least(g->outlet.stream, g->outlet.end) +
           2 * g->leaves * PT_SIZEOF(task) + 256 * PT_KIB;
}

static int64_t least_round(const pt_grouper *g) {
    return LEAST_ROUND + g->leaves * CHUNK_OVERHEAD;
}

/* What surely fits, with the quarter that a last group may have more. */
static int64_t group_for(const pt_grouper *g, int64_t room) {
    return pt_min(LARGEST_GROUP, (room - g->leaves * CHUNK_OVERHEAD) * 3 / 4);
}

/* Chunks that are small keep their room, and the large ones share the rest, in the hope that they compress. */
static void squeeze_rooms(task *tasks, int64_t count, int64_t room) {
    int64_t small = room / 2 / count, large = 0;
    for (int64_t i = 0; i < count; i++) {
        large += tasks[i].room.size > small ? tasks[i].room.size : 0;
        room -= tasks[i].room.size > small ? 0 : tasks[i].room.size;
    }
    for (int64_t i = 0; i < count; i++)
        if (tasks[i].room.size > small) tasks[i].room.size = (int64_t)((pt_int128)tasks[i].room.size * room / large);
}

/* Gives the group's bound. The last may be a little larger, so that no tiny one is left. */
static int64_t add_group(pt_grouper *g, pt_row_run *rows, int64_t size, pt_error *err) {
    int64_t end = rows->end;
    if (g->grouping->cut(g->plan, *rows, size * 5 / 4) < end) end = g->grouping->cut(g->plan, *rows, size);
    rows->end = rows->first + pt_min(end - rows->first, g->most_rows);
    task *tasks = pt_list_add(&g->tasks, g->leaves, err);
    int64_t bound = 0;
    for (int64_t leaf = 0; tasks && leaf < g->leaves; leaf++) {
        tasks[leaf] = (task){*rows, leaf, {.size = g->grouping->bound(g->plan, leaf, *rows)}};
        bound += tasks[leaf].room.size;
    }
    return tasks ? bound : -1;
}

/* Takes groups off the rows. One that passes a round has it alone, and waits until the last round's buffer is free
 * where it needs that memory. */
static bool plan_round(pt_grouper *g, pt_row_run *rows, pt_error *err) {
    int64_t room = (pt_pool_room(&g->engine->pool) - least_beside_buffers(g)) / 8 * 7, used = 0;
    if (g->leaving.bytes && group_for(g, room) < g->group_size) return true;
    room = pt_max(room, least_round(g));
    while (rows->first < rows->end && used < g->round_size) {
        pt_row_run group = *rows;
        int64_t bound = add_group(g, &group, pt_min(g->group_size, group_for(g, room)), err);
        if (bound < 0) return false;
        if (used ? used + bound > pt_min(room, g->round_size) : bound > room && g->leaving.bytes) {
            g->tasks.count -= g->leaves;
            break;
        }
        if (bound > room) squeeze_rooms(g->tasks.entries, g->leaves, room);
        used += pt_min(bound, room) + g->leaves * PT_SIZEOF(task);
        rows->first = group.end;
    }
    if (!used) return true;
    int64_t capacity = 0;
    task *tasks = g->tasks.entries;
    for (int64_t i = 0; i < g->tasks.count; i++) capacity += tasks[i].room.size;
    capacity = pt_round_up(capacity, capacity > 8 * PT_MIB ? PT_MIB : 1); /* so that the pool's pages serve again */
    g->filling = (buffer){pt_pool_take(&g->engine->pool, capacity), capacity};
    if (!g->filling.bytes) return pt_fail_memory(err);
    for (int64_t i = 0, at = 0; i < g->tasks.count; at += tasks[i++].room.size)
        tasks[i].room.bytes = g->filling.bytes + at;
    return pt_list_add(&g->notes, g->tasks.count, err) != NULL;
}

/* Moves the chunks together, and gives their size. */
static int64_t close_gaps(pt_grouper *g) {
    int64_t size = 0;
    for (int64_t i = 0; i < g->tasks.count; i++) {
        pt_chunk_note *note = round_notes(g) + i;
        const uint8_t *bytes = ((const task *)g->tasks.entries)[i].room.bytes;
        if (i) memmove(g->filling.bytes + size, bytes, (size_t)note->extent.size);
        note->extent.offset = size;
        size += note->extent.size;
        pt_engine_count(g->engine, PT_STAT_BYTES_RAW, note->raw);
    }
    pt_engine_count(g->engine, PT_STAT_TILES_ENCODED, g->tasks.count);
    return size;
}

static const int64_t *tell_others(pt_grouper *g, int64_t bytes, bool more) {
    int64_t *facts = g->facts.entries, *own = facts + (int64_t)FACTS * g->engine->team.rank;
    own[BYTES] = bytes;
    own[MORE] = more;
    pt_team_share(&g->engine->team, facts, FACTS);
    return facts;
}

static int64_t sum_of(const pt_grouper *g, int fact) {
    int64_t sum = 0;
    for (int64_t i = fact; i < g->facts.count; i += FACTS) sum += ((const int64_t *)g->facts.entries)[i];
    return sum;
}

/* Codes the round's chunks, if any, while the last round's bytes leave. */
static bool run_flow(pt_grouper *g, pt_error *err) {
    pt_flow_needs needs = g->needs;
    if (!g->tasks.count) needs.coder = (pt_coder_needs){0};
    needs.read_ahead += g->outlet.left; /* bytes that leave take no more memory */
    g->next_task = 0;
    g->stored = g->stored || g->outlet.left;
    bool ok = pt_outlet_send(&g->outlet, &needs, err) && pt_flow_run(g->engine, &needs, admit, g, err);
    give_back(g, &g->leaving);
    return ok;
}

/* Sends these bytes of rank 0 on their way, once nothing else is. */
static void place_bytes(pt_grouper *g, pt_bytes bytes) {
    int64_t *facts = memset(g->facts.entries, 0, (size_t)g->facts.count * sizeof *facts);
    facts[BYTES] = bytes.size;
    pt_outlet_place(&g->outlet, facts + BYTES, FACTS, bytes.bytes);
}

/* A failure on one rank before it is everybody's. The last round's bytes are left to leave. */
static bool write_rows(pt_grouper *g, pt_row_run rows, bool ok, pt_error *err) {
    do {
        ok = pt_team_agree(&g->engine->team, ok && plan_round(g, &rows, err), err) && run_flow(g, err);
        if (!ok) return false;
        const int64_t *facts = tell_others(g, close_gaps(g), rows.first < rows.end);
        int64_t start = pt_outlet_place(&g->outlet, facts + BYTES, FACTS, g->filling.bytes);
        for (; g->tasks.count; g->tasks.count--) round_notes(g)->extent.offset += start;
        g->leaving = g->filling;
        g->filling = (buffer){0};
    } while (sum_of(g, MORE));
    return true;
}

/* ---- Calls ---- */

/* Two rounds' buffers, the rows that are held, and the threads' scratch share the memory. The first call asks for more
 * than the later ones, so that what it leaves behind does not fail the commit. */
static bool begin(pt_grouper *g, pt_error *err) {
    int64_t spare, more = g->group_size ? -2 * g->held_bytes : 3 * least_round(g) + g->outlet.store->part_size;
    if (!pt_engine_afford(g->engine, least_beside_buffers(g) + least_round(g) + more, &spare, err)) return false;
    int64_t round = least_round(g) + spare / 6;
    g->group_size = group_for(g, round);
    g->round_size = pt_min(round, g->group_size * 33 / 32 * g->engine->compute_threads);
    return true;
}

static bool begin_storing(pt_grouper *g, pt_error *err) {
    place_bytes(g, g->outlet.end ? (pt_bytes){0} : g->grouping->head);
    return pt_brief_store(g->engine, g->outlet.store, err);
}

static bool write_held(pt_grouper *g, bool ok, pt_error *err) {
    pt_column rows = {0};
    bool due = g->held.column.length > 0;
    ok = ok && (!due || pt_builder_finish(&g->held, &rows, err));
    if (due) pt_builder_free(&g->held);
    ok = ok && (!due || pt_builder_init(&g->held, &g->wide, err));
    if (pt_team_min(&g->engine->team, ok && !due)) return true;
    ok = write_rows(g, (pt_row_run){&g->wide, &rows, 0, rows.length}, ok, err);
    pt_column_release(&rows);
    if (due) charge_held(g, 0);
    return ok;
}

/* Waits until all is stored, and tells rank 0 where. */
static bool end_storing(pt_grouper *g, pt_error *err) {
    const pt_team *team = &g->engine->team;
    pt_stream *stream = g->outlet.stream;
    pt_list all = PT_LIST_OF(pt_chunk_note, &g->uncounted);
    bool ok =
        run_flow(g, err) && (!stream || pt_stream_collect(stream, err)) && pt_team_collect(team, &g->notes, &all, err);
    if (stream) pt_stream_settle(stream, ok);
    pt_request sync = {PT_SYNC, .key = ""};
    void *room = ok ? pt_list_add(&g->listed, all.count, err) : NULL;
    if (room && all.count) memcpy(room, all.entries, (size_t)(all.count * all.entry_size));
    ok = ok && pt_team_agree(
                   team, room && pt_run_requests(g->engine, g->outlet.store, &sync, !stream && g->stored, err), err);
    pt_list_free(&all);
    g->notes.count = 0;
    g->stored = false;
    return ok;
}

static int64_t bytes_of(pt_row_run rows) {
    return rows.end ? pt_max(1, pt_column_bytes(rows.field, rows.column, 0, rows.end)) : 0;
}

static bool are_few(const pt_grouper *g, int64_t bytes) {
    return bytes < pt_min(FEW_BYTES, g->group_size / 4);
}

static bool holds_enough(const pt_grouper *g) {
    return g->held_bytes >= g->group_size / 2;
}

/* A rank's batches, on their way to being coded. */
typedef struct {
    const pt_field *schema;
    pt_batch_supplier next;
    void *from;
    pt_list parcels; /* of few rows, */
    int64_t bytes;
    pt_column batch; /* and released, or the one that follows those */
    bool ended;
} intake;

static pt_row_run rows_of(const intake *in) {
    return (pt_row_run){in->schema, &in->batch, 0, in->batch.release ? in->batch.length : 0};
}

/* A stream of this engine's reads ahead into whatever memory is free. */
static bool take_batch(pt_grouper *g, intake *in, pt_error *err) {
    int64_t kept = pt_clamp(pt_pool_room(&g->engine->pool), 0, least_beside_buffers(g) + 2 * least_round(g));
    pt_pool_charge(&g->engine->pool, kept);
    bool ok = in->next(in->from, &in->batch, err);
    pt_pool_charge(&g->engine->pool, -kept);
    in->ended = !in->batch.release;
    return ok;
}

/* Packs batches for as long as their rows are few together. */
static bool pack_few(pt_grouper *g, intake *in, pt_error *err) {
    while (!in->ended) {
        if (!in->batch.release && !take_batch(g, in, err)) return false;
        int64_t bytes = bytes_of(rows_of(in));
        if (!are_few(g, in->bytes + bytes)) break;
        if (bytes && !pt_parcel_pack(&in->parcels, in->schema, &in->batch, err)) return false;
        in->bytes += bytes;
        pt_column_release(&in->batch);
    }
    return true;
}

static bool hold(pt_grouper *g, pt_list *parcels, int64_t bytes, pt_error *err) {
    charge_held(g, g->held_bytes + bytes);
    bool ok = pt_parcels_unpack(parcels, &g->wide, &g->held, err);
    pt_list_free(parcels);
    return ok;
}

/* Until it holds enough, or has a batch that makes groups by itself. */
static bool hold_own(pt_grouper *g, intake *in, pt_error *err) {
    for (;;) {
        if (!hold(g, &in->parcels, in->bytes, err)) return false;
        in->bytes = 0;
        if (in->ended || !are_few(g, bytes_of(rows_of(in))) || holds_enough(g)) return true;
        if (!pack_few(g, in, err)) return false;
    }
}

/* Rank 0 holds the rows of all. */
static bool hold_all(pt_grouper *g, const intake *in, pt_error *err) {
    const pt_team *team = &g->engine->team;
    pt_list all = PT_LIST_OF(int64_t, &g->engine->pool);
    bool ok = pt_team_collect(team, &in->parcels, &all, err) &&
              pt_team_follow(team, hold(g, &all, team->rank == 0 ? sum_of(g, BYTES) : 0, err), err);
    pt_list_free(&all);
    return ok && (pt_team_min(team, !holds_enough(g)) ||
                  (begin_storing(g, err) && write_held(g, true, err) && end_storing(g, err)));
}

static bool write_own(pt_grouper *g, intake *in, pt_error *err) {
    for (bool ok = begin_storing(g, err); ok; ok = pt_brief_store(g->engine, g->outlet.store, err)) {
        ok = hold_own(g, in, err);
        pt_row_run rows = rows_of(in);
        bool waits = !ok || are_few(g, bytes_of(rows));
        if (waits) rows.end = 0;
        if (!write_held(g, ok, err) || !write_rows(g, rows, true, err)) return false;
        if (!waits) pt_column_release(&in->batch);
        if (pt_team_min(&g->engine->team, in->ended)) return end_storing(g, err);
    }
    return false;
}

bool pt_grouper_append(pt_grouper *g, const pt_field *schema, pt_batch_supplier next, void *from, pt_error *err) {
    intake in = {schema, next, from, .parcels = PT_LIST_OF(int64_t, &g->engine->pool)};
    bool ok = begin(g, err) && pt_team_agree(&g->engine->team, pack_few(g, &in, err), err);
    if (ok) tell_others(g, in.bytes, !in.ended);
    ok = ok &&
         (!sum_of(g, MORE) && sum_of(g, BYTES) < g->group_size / 2 ? hold_all(g, &in, err) : write_own(g, &in, err));
    pt_column_release(&in.batch);
    pt_list_free(&in.parcels);
    return ok;
}

static bool put_in_place(pt_grouper *g, bool replaces, pt_error *err) {
    pt_store *store = g->outlet.store;
    if (g->outlet.stream)
        return pt_stream_finish(g->outlet.stream, NULL, NULL, &(pt_addition){.end = g->outlet.end}, err);
    /* What was rolled back may have been longer. */
    return pt_run_requests(g->engine, store, &(pt_request){PT_RESIZE, "", .size = g->outlet.end}, 1, err) &&
           pt_run_requests(g->engine, store, &(pt_request){PT_SYNC, .key = ""}, 1, err) &&
           store->ops->publish(store, replaces, err);
}

bool pt_grouper_finish(pt_grouper *g, json_object *attributes, bool replaces, pt_error *err) {
    const pt_team *team = &g->engine->team;
    pt_output footer = {0};
    bool ok = begin(g, err) && begin_storing(g, err) && write_held(g, true, err) && end_storing(g, err) &&
              pt_team_follow(team,
                             team->rank != 0 || g->grouping->footer(g->plan, g->listed.entries, g->listed.count,
                                                                    attributes, &footer, err),
                             err);
    if (ok) {
        pt_team_broadcast(team, &footer.size, sizeof footer.size);
        place_bytes(g, (pt_bytes){footer.bytes, footer.size});
    }
    ok = ok && end_storing(g, err) && pt_team_follow(team, team->rank != 0 || put_in_place(g, replaces, err), err);
    free(footer.bytes);
    return ok;
}
