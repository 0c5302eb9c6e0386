/* Stores strings in an array whose tiles have no fixed size. Each group is coded and stored by one rank. In a copy that
 * rank reads its rows. In an append it is the one with the group's first row, and the others send it theirs. */
#include <limits.h>
#include <stdlib.h>

#include "lib/table/intake.h"
#include "lib/table/rows.h"
#include "mpi/engine/batches.h"
#include "mpi/engine/sink.h"

enum { COPIES = 3 }; /* of a tile's strings: as a column, packed, and compressed */

static const pt_field large_strings = {.format = "U"};

/* A rank's run of rows: these three after each other. */
typedef struct {
    int64_t first_row;
    pt_batches *batches; /* or NULL */
    const pt_field *field;
    const pt_column *pieces;
    int64_t count, skipped; /* the pieces' first rows are another rank's to store */
    pt_list parcels;
} supply;

typedef struct {
    pt_engine *engine;
    pt_item to;
    pt_flow *flow;
    pt_group_job *group; /* NULL, or the one that still lacks tiles */
    int64_t tile, held;  /* the next to store; the bytes of those before it that are on their way */
    pt_builder rows;     /* of that tile */
    int64_t charge;
    bool is_full, is_done;
} storer;

typedef struct {
    pt_tile_job tile;
    pt_sink sink;
    pt_column rows;
    pt_texts stored;
    int64_t charge;
} store_job;

static bool encode(pt_job *job, pt_coder *coder, pt_error *err) {
    store_job *self = (store_job *)job;
    const pt_array *array = &self->tile.item->array;
    bool ok = array->format->columns->encode(array->node, &self->rows, coder, &self->stored, err);
    pt_column_release(&self->rows);
    return ok || pt_array_blame(array, self->tile.tile, err);
}

static bool end_tile(pt_job *job, pt_error *err) {
    (void)err;
    pt_sink_stored(&((store_job *)job)->sink);
    return true;
}

static bool store(pt_job *job, pt_error *err) {
    store_job *self = (store_job *)job;
    pt_engine_count(((storer *)job->operation)->engine, PT_STAT_TILES_ENCODED, 1);
    job->next = end_tile;
    return pt_sink_store(&self->sink, &self->tile, (pt_bytes){self->stored.bytes, self->stored.size}, err);
}

static bool start(pt_job *job, pt_error *err) {
    (void)err;
    pt_job_compute(job, encode, PT_STAT_ENCODE_SECONDS);
    job->next = store;
    return true;
}

static void discard(pt_job *job) {
    store_job *self = (store_job *)job;
    storer *s = job->operation;
    pt_sink_discard(&self->sink, &s->to.array);
    pt_column_release(&self->rows);
    free(self->stored.bytes);
    pt_pool_charge(&s->engine->pool, -self->charge);
    s->held -= self->charge;
}

static pt_admission admit(pt_flow *flow, void *operation) {
    storer *s = operation;
    const pt_array *array = &s->to.array;
    const pt_grid *grid = &array->node->grid;
    if (!s->is_full) return s->is_done ? PT_NO_MORE : PT_NOT_NOW;
    int64_t tiles = pt_min(*grid->group, pt_divide_up(*grid->shape, *grid->tile) - s->tile);
    if (pt_array_has_leaders(array) && !s->group && !(s->group = pt_group_admit(flow, array, &s->tile, tiles)))
        return PT_NOT_NOW;
    store_job *self = pt_flow_admit(flow, (pt_job_size){.size = sizeof *self}, start);
    if (!self) return PT_NOT_NOW;
    self->tile.job.discard = discard;
    self->tile.item = &s->to;
    *self->tile.tile = s->tile++;
    self->sink.group = s->group;
    s->held += self->charge = s->charge;
    s->charge = s->is_full = false;
    if (s->tile % *grid->group == 0) s->group = NULL;
    if (!pt_builder_finish(&s->rows, &self->rows, pt_flow_error(flow))) return PT_NOT_NOW;
    pt_engine_count(s->engine, PT_STAT_NULLS_EMPTIED, self->rows.null_count);
    pt_builder_free(&s->rows);
    return PT_ADMITTED;
}

static bool turn(storer *s, bool wait, pt_error *err) {
    if (pt_flow_turn(s->flow, wait)) return true;
    *err = *pt_flow_error(s->flow);
    return false;
}

/* Most of the budget stays with the reader. */
static bool make_room(storer *s, int64_t bytes, pt_error *err) {
    pt_pool *pool = &s->engine->pool;
    while (s->held && (bytes + pool->limit / 3 > pt_pool_room(pool) || s->held > pool->limit / 4))
        if (!turn(s, true, err)) return false;
    /* A tile that opens a group needs room for that too, which the last group gives back once it is stored. An open
     * group gives back that of its parts. */
    int64_t needed = bytes + (bytes && !s->group ? pt_group_cost(&s->to.array) : 0);
    while (needed > pt_pool_room(pool) && (s->group ? pt_flow_has_requests : pt_flow_has_jobs)(s->flow))
        if (!turn(s, true, err)) return false;
    if (needed > pt_max(0, pt_pool_room(pool))) {
        pt_error_set(err, PT_E_MEMORY, "its strings do not fit memory=%s; raise it, or choose a smaller tile",
                     pt_phrase_size(pool->limit).text);
        return pt_array_blame(&s->to.array, &s->tile, err);
    }
    pt_pool_charge(pool, bytes);
    s->charge += bytes;
    return true;
}

static bool add_rows(storer *s, const pt_field *field, const pt_column *column, int64_t first, pt_error *err) {
    const pt_grid *grid = &s->to.array.node->grid;
    for (int64_t end; first < column->length; first = end) {
        int64_t rows = pt_min(*grid->tile, *grid->shape - s->tile * *grid->tile);
        if (!s->rows.column.release && !pt_builder_init(&s->rows, &large_strings, err)) return false;
        end = pt_min(column->length, first + rows - s->rows.column.length);
        if (!make_room(s, COPIES * pt_column_bytes(field, column, first, end), err) ||
            !pt_builder_append_bytes(&s->rows, pt_field_form(field), column, first, end, err))
            return false;
        s->is_full = s->rows.column.length == rows;
        for (bool wait = false; s->is_full; wait = true)
            if (!turn(s, wait, err)) return false;
    }
    return make_room(s, 0, err);
}

static bool add_supply(storer *s, supply *from, pt_error *err) {
    pt_column batch;
    bool ok = true;
    while (ok && from->batches && (ok = pt_batches_next(from->batches, &batch, err)) && batch.release) {
        ok = add_rows(s, &large_strings, *batch.children, 0, err);
        pt_column_release(&batch);
    }
    pt_batches_close(&from->batches); /* its memory is of use to what follows */
    for (int64_t i = 0, skipped = from->skipped; ok && i < from->count; skipped -= from->pieces[i++].length)
        ok = add_rows(s, from->field, &from->pieces[i], pt_max(0, skipped), err);
    const int64_t *words = from->parcels.entries;
    for (const int64_t *at = words; ok && words && at < words + from->parcels.count;) {
        ok = pt_parcel_open(&at, &large_strings, &batch, err) && add_rows(s, &large_strings, &batch, 0, err);
        pt_column_release(&batch);
    }
    return ok;
}

static bool store_own(storer *s, supply *from, pt_error *err) {
    bool ok = add_supply(s, from, err);
    s->is_done = true;
    while (ok && pt_flow_turn(s->flow, true)) continue;
    pt_error later;
    return pt_flow_close(&s->flow, ok ? err : &later) && ok;
}

/* Collective. */
static bool store_supply(pt_engine *engine, const pt_array *target, supply *from, pt_error *err) {
    const pt_node *node = target->node;
    storer s = {engine, .to = {.array = *target}, .tile = from->first_row / *node->grid.tile};
    pt_flow_needs needs = {.jobs = pt_group_cost(target) + PT_SIZEOF(store_job),
                           .read_ahead = target->store->write_behind};
    pt_coder_need_encode(&needs.coder, &node->chain, PT_U8, PT_MIB);
    needs.coder.encode = 1; /* the format has buffers of its own */
    pt_list no_spots = PT_LIST_OF(pt_spot, &engine->pool);
    bool ok = pt_locate(engine, &s.to, 1, &no_spots, NULL, pt_flow_least(engine, &needs), err) &&
              pt_team_agree(&engine->team,
                            pt_flow_open(engine, &needs, admit, &s, &s.flow, err) && store_own(&s, from, err), err);
    pt_builder_free(&s.rows);
    pt_pool_charge(&engine->pool, -s.charge);
    return ok;
}

static int64_t group_rows(const pt_array *array) {
    return *array->node->grid.tile * *array->node->grid.group;
}

bool pt_copy_strings(pt_engine *engine, const pt_array *source, const pt_array *target, pt_error *err) {
    supply from = {0};
    if (!pt_batches_open(engine, source, 1, (pt_dealing){PT_ROWS_SPLIT, group_rows(target)}, &from.batches, err))
        return false;
    from.first_row = pt_batches_first_row(from.batches);
    bool ok = store_supply(engine, target, &from, err);
    pt_batches_close(&from.batches);
    return ok;
}

/* From all ranks' numbers of rows, gives the rank that stores this one's first. The group that has old rows is rank
 * 0's. */
static int divide_rows(const pt_team *team, const pt_array *target, const int64_t *rows, supply *from, int64_t *old) {
    int64_t unit = group_rows(target), first = *target->node->grid.shape;
    for (int rank = team->size - 1; rank >= team->rank; rank--) first -= rows[rank];
    int owner = team->rank;
    int64_t start = first - first % unit;
    from->first_row = owner ? pt_round_up(first, unit) : start;
    from->skipped = pt_clamp(from->first_row - first, 0, rows[owner]);
    *old = first;
    for (int rank = team->rank - 1; rank >= 0; *old -= rows[rank--])
        if (*old > start) owner = rank;
    return owner;
}

static bool has_room_for(pt_engine *engine, const pt_array *target, int64_t bytes, pt_error *err) {
    if (bytes <= pt_min(INT_MAX, pt_pool_room(&engine->pool))) return true;
    pt_error_set(err, PT_E_MEMORY,
                 "the strings that ranks share of one shard do not fit memory=%s, or 2GiB; choose a smaller shard",
                 pt_phrase_size(engine->pool.limit).text);
    return pt_store_blame(target->store, target->node->path, err);
}

static bool pack_skipped(pt_engine *engine, const pt_array *target, const supply *from, pt_list *words, pt_error *err) {
    for (int64_t i = 0, left = from->skipped; left > 0; left -= from->pieces[i++].length) {
        pt_column head = pt_column_slice(&from->pieces[i], 0, pt_min(left, from->pieces[i].length));
        if (!has_room_for(engine, target, 8 * words->count + pt_column_bytes(from->field, &head, 0, head.length),
                          err) ||
            !pt_parcel_pack(words, from->field, &head, err))
            return false;
    }
    return true;
}

/* Collective. `numbers` has room for two routes. */
static bool send_skipped(pt_engine *engine, const pt_array *target, int owner, int *numbers, supply *from,
                         pt_error *err) {
    const pt_team *team = &engine->team;
    int64_t ranks = team->size;
    pt_route out = {numbers, numbers + ranks}, in = {numbers + 2 * ranks, numbers + 3 * ranks};
    pt_list words = PT_LIST_OF(int64_t, &engine->pool);
    bool ok = pt_team_agree(team, pack_skipped(engine, target, from, &words, err), err);
    out.count[owner] = (int)words.count;
    int64_t coming = ok ? pt_team_route(team, out, in) : 0;
    ok = ok &&
         pt_team_agree(team, has_room_for(engine, target, 8 * coming, err) && pt_list_add(&from->parcels, coming, err),
                       err);
    if (ok) pt_team_swap(team, words.entry_size, words.entries, out, from->parcels.entries, in);
    pt_list_free(&words);
    return ok;
}

/* Collective. A group is replaced whole, so its old rows are coded again. */
static bool open_old_rows(pt_engine *engine, const pt_array *target, int64_t old, supply *from, pt_error *err) {
    pt_array source = *target;
    *source.view.length = old % group_rows(target);
    *source.view.start = old - *source.view.length;
    return !*source.view.length ||
           pt_batches_open(engine, &source, 1, (pt_dealing){.rows = PT_ROWS_ROOT}, &from->batches, err);
}

bool pt_append_strings(pt_engine *engine, const pt_array *target, const pt_field *field, const pt_column *pieces,
                       int64_t count, pt_error *err) {
    const pt_team *team = &engine->team;
    supply from = {.field = field, .pieces = pieces, .count = count, .parcels = PT_LIST_OF(int64_t, &engine->pool)};
    int64_t *rows = calloc((size_t)team->size, sizeof *rows + 4 * sizeof(int)), old;
    bool ok = pt_team_agree(team, rows || pt_fail_memory(err), err) && rows;
    if (ok) {
        for (int64_t i = 0; i < count; i++) rows[team->rank] += pieces[i].length;
        pt_team_share(team, rows, 1);
        int owner = divide_rows(team, target, rows, &from, &old);
        ok = (team->size == 1 || send_skipped(engine, target, owner, (int *)(rows + team->size), &from, err)) &&
             open_old_rows(engine, target, old, &from, err) && store_supply(engine, target, &from, err);
    }
    pt_batches_close(&from.batches);
    pt_list_free(&from.parcels);
    free(rows);
    return ok;
}
