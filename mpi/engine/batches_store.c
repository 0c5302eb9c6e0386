/* Copies a column of strings into an array whose tiles have no fixed size. Each writer reads the rows of whole groups
 * of the target, so nothing travels between ranks. */
#include <stdlib.h>

#include "lib/table/rows.h"
#include "mpi/engine/batches.h"
#include "mpi/engine/sink.h"

enum { COPIES = 3 }; /* of a tile's strings: as a column, packed, and compressed */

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
    if (bytes > pt_max(0, pt_pool_room(pool))) {
        pt_error_set(err, PT_E_MEMORY, "its strings do not fit memory=%s; raise it, or choose a smaller tile",
                     pt_phrase_size(pool->limit).text);
        return pt_array_blame(&s->to.array, &s->tile, err);
    }
    pt_pool_charge(pool, bytes);
    s->charge += bytes;
    return true;
}

static bool add_rows(storer *s, const pt_field *field, const pt_column *column, pt_error *err) {
    const pt_grid *grid = &s->to.array.node->grid;
    for (int64_t first = 0, end; first < column->length; first = end) {
        int64_t rows = pt_min(*grid->tile, *grid->shape - s->tile * *grid->tile);
        if (!s->rows.column.release && !pt_builder_init(&s->rows, field, err)) return false;
        end = pt_min(column->length, first + rows - s->rows.column.length);
        if (!make_room(s, COPIES * pt_column_bytes(field, column, first, end), err) ||
            !pt_builder_append(&s->rows, column, first, end, err))
            return false;
        s->is_full = s->rows.column.length == rows;
        for (bool wait = false; s->is_full; wait = true)
            if (!turn(s, wait, err)) return false;
    }
    return make_room(s, 0, err);
}

static bool store_batches(storer *s, pt_batches *batches, pt_error *err) {
    s->tile = pt_batches_first_row(batches) / *s->to.array.node->grid.tile;
    pt_column batch;
    bool ok;
    while ((ok = pt_batches_next(batches, &batch, err)) && batch.release) {
        ok = add_rows(s, *pt_batches_field(batches)->children, *batch.children, err);
        pt_column_release(&batch);
        if (!ok) break;
    }
    s->is_done = true;
    while (ok && pt_flow_turn(s->flow, true)) continue;
    pt_error later;
    return pt_flow_close(&s->flow, ok ? err : &later) && ok;
}

bool pt_copy_strings(pt_engine *engine, const pt_array *source, const pt_array *target, pt_error *err) {
    const pt_node *node = target->node;
    storer s = {engine, .to = {.array = *target}};
    pt_flow_needs needs = {.jobs = pt_group_cost(target) + PT_SIZEOF(store_job),
                           .read_ahead = target->store->write_behind};
    pt_coder_need_encode(&needs.coder, &node->chain, PT_U8, PT_MIB);
    needs.coder.encode = 1; /* the format has buffers of its own */
    pt_list no_spots = PT_LIST_OF(pt_spot, &engine->pool);
    pt_dealing by_groups = {PT_ROWS_SPLIT, *node->grid.tile * *node->grid.group};
    pt_batches *batches;
    if (!pt_batches_open(engine, source, 1, by_groups, &batches, err)) return false;
    bool ok =
        pt_locate(engine, &s.to, 1, &no_spots, NULL, pt_flow_least(engine, &needs), err) &&
        pt_team_agree(&engine->team,
                      pt_flow_open(engine, &needs, admit, &s, &s.flow, err) && store_batches(&s, batches, err), err);
    pt_batches_close(&batches);
    pt_builder_free(&s.rows);
    pt_pool_charge(&engine->pool, -s.charge);
    return ok;
}
