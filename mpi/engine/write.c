/* Writing: ranks send their pieces of a split tile to its owner, which assembles and encodes it, and sends it on to
 * the leader of its group. One job plays all the parts that a rank has in a tile. */
#include "mpi/engine/operations.h"
#include "mpi/engine/sink.h"

typedef struct {
    pt_schedule schedule;
    pt_sink_room room;
} writer;

/* Its buffer holds the encoded tile, on an owner or leader, and then the pieces. */
typedef struct {
    pt_tile_job base;
    int owner_tag, leader_tag;
    pt_bytes encoded;
    uint8_t *pieces;
    const uint8_t *in_place; /* NULL, or a partner's piece in the caller's buffer */
    pt_sink sink;
} write_job;

static int64_t encoded_room(const pt_array *array, const pt_task *task, int rank) {
    bool holds = task->kind != PT_TASK_UNTOUCHED && (task->owner == rank || task->leader == rank);
    return holds ? pt_round_up(pt_array_tile_bound(array) + PT_SIZEOF(pt_summary), 64) : 0;
}

static int64_t buffer_size(const pt_array *array, const pt_task *task, int rank) {
    int64_t cells = task->owner == rank ? task->other_cells : task->own_cells;
    int64_t request = pt_array_has_leaders(array) ? 0 : array->store->request_memory;
    return encoded_room(array, task, rank) + cells * pt_type_size(array->node->type) + request;
}

static pt_engine *engine_of(const pt_job *job) {
    return ((writer *)job->operation)->schedule.engine;
}

static bool leads(const write_job *self) {
    return self->base.task->leader == engine_of(&self->base.job)->team.rank;
}

static bool leave_group(pt_job *job, pt_error *err) {
    (void)err;
    write_job *self = (write_job *)job;
    pt_claim_release(&self->base.claim);
    pt_sink_stored(&self->sink);
    return true;
}

static bool store(pt_job *job, pt_error *err) {
    write_job *self = (write_job *)job;
    bool untouched = self->base.task->kind == PT_TASK_UNTOUCHED;
    if (untouched && self->base.claim.spot) self->sink.summary = self->base.claim.spot->summary;
    job->next = leave_group;
    return pt_sink_store(&self->sink, &self->base, untouched ? self->base.claim.stored : self->encoded, err);
}

/* An encoded tile's summary travels behind it. */
static int64_t trailer_size(const write_job *self) {
    return self->base.item->array.summaries.wanted && self->encoded.size ? PT_SIZEOF(pt_summary) : 0;
}

static bool store_received(pt_job *job, pt_error *err) {
    write_job *self = (write_job *)job;
    int64_t trailer = trailer_size(self);
    self->encoded.size -= trailer;
    memcpy(&self->sink.summary, job->buffer + self->encoded.size, (size_t)trailer);
    return store(job, err);
}

/* Gives a tile the cells that this write leaves alone: what it had before, or the fill value. */
static bool keep_other_cells(const pt_tile_job *job, const pt_cells *cells, int64_t count, pt_coder *coder,
                             pt_error *err) {
    const pt_array *array = &job->item->array;
    if (job->task->kind == PT_TASK_PARTIAL && job->claim.stored.size != PT_ABSENT) {
        pt_region target = {*cells, .stride = {1}}, source = {.stride = {1}};
        return pt_array_decode(array, job->tile, job->claim.stored, job->claim.variant, coder, &source.cells, err) &&
               pt_region_copy(coder->kernels, &target, &source, &(pt_box){1, .high = {count}}, err);
    }
    if (job->own.cells + job->task->other_cells < count) pt_cells_fill(cells, count, &array->node->fill);
    return true;
}

static bool assemble_and_encode(pt_job *job, pt_coder *coder, pt_error *err) {
    write_job *self = (write_job *)job;
    const pt_tile_job *base = &self->base;
    const pt_array *array = &base->item->array;
    const pt_node *node = array->node;
    int64_t count = pt_grid_tile_layout(&node->grid, base->tile, NULL);
    pt_placing placing = pt_tile_job_placing(base, coder);
    pt_array_encode_begin(array, base->tile, coder, job->buffer, &placing.cells);
    if (!keep_other_cells(base, &placing.cells, count, coder, err)) return false;
    placing.cells.rounding = array->rounding.dropped ? &array->rounding : NULL;
    if (!pt_place_share(&placing, &base->own, NULL, PT_IN_TILE, PT_IN_MEMORY, err)) return false;
    for (const pt_partner *partner = base->partners; partner < base->partners + base->partner_count; partner++)
        if (!pt_place_share(&placing, &partner->share, partner->piece, PT_IN_TILE, PT_IN_PIECE, err)) return false;

    self->encoded.size = 0;
    if (pt_array_omits_fill(array) && pt_cells_all_equal(&placing.cells, count, &node->fill)) return true;
    if (array->summaries.wanted)
        self->sink.summary = pt_summarise_tile(coder->kernels, array, base->tile, &placing.cells);
    return pt_array_encode_finish(array, base->tile, coder, job->buffer, &self->encoded.size, err);
}

static bool pass_on(pt_job *job, pt_error *err) {
    write_job *self = (write_job *)job;
    const pt_task *task = self->base.task;
    pt_engine *engine = engine_of(job);
    pt_engine_count(engine, PT_STAT_TILES_DECODED, self->base.claim.stored.size > 0);
    pt_engine_count(engine, self->encoded.size ? PT_STAT_TILES_ENCODED : PT_STAT_TILES_SKIPPED, 1);
    pt_claim_release(&self->base.claim);
    self->encoded = pt_sink_keep_head(&self->sink, self->encoded);
    if (task->leader == task->owner) return store(job, err);
    pt_engine_count(engine, PT_STAT_TILES_SENT, self->encoded.size > 0);
    int64_t trailer = trailer_size(self);
    memcpy(job->buffer + self->encoded.size, &self->sink.summary, (size_t)trailer);
    pt_job_send(job, task->leader, self->leader_tag, self->encoded.bytes, self->encoded.size + trailer);
    return true;
}

static bool encode(pt_job *job, pt_error *err) {
    (void)err;
    pt_job_compute(job, assemble_and_encode, PT_STAT_ENCODE_SECONDS);
    job->next = pass_on;
    return true;
}

static void start_as_owner(write_job *self) {
    pt_tile_job *base = &self->base;
    uint8_t *piece = self->pieces;
    for (pt_partner *partner = base->partners; partner < base->partners + base->partner_count; partner++) {
        partner->piece = piece;
        piece += partner->size;
        pt_job_receive(&base->job, partner->share.rank, partner->tag, partner->piece, &partner->size);
    }
    if (base->task->leader != base->task->owner) self->leader_tag = pt_job_tag(&base->job, base->task->leader, true);
    base->job.next = base->task->kind == PT_TASK_UNTOUCHED ? store : encode;
}

static bool pack(pt_job *job, pt_coder *coder, pt_error *err) {
    write_job *self = (write_job *)job;
    pt_placing placing = pt_tile_job_placing(&self->base, coder);
    return pt_place_share(&placing, &self->base.own, self->pieces, PT_IN_PIECE, PT_IN_MEMORY, err);
}

static bool talk_to_owner(pt_job *job, pt_error *err) {
    (void)err;
    write_job *self = (write_job *)job;
    const pt_task *task = self->base.task;
    int64_t size = task->own_cells * pt_type_size(self->base.item->array.node->type);
    if (size) pt_job_send(job, task->owner, self->owner_tag, self->in_place ? self->in_place : self->pieces, size);
    pt_engine_count(engine_of(job), PT_STAT_PIECES_SENT, size > 0);
    if (!leads(self)) return true;
    pt_job_receive(job, task->owner, self->leader_tag, job->buffer, &self->encoded.size);
    job->next = store_received;
    return true;
}

static void start_as_partner(write_job *self) {
    pt_job *job = &self->base.job;
    const pt_task *task = self->base.task;
    if (leads(self)) self->leader_tag = pt_job_tag(job, task->owner, false);
    if (task->own_cells) {
        self->owner_tag = pt_job_tag(job, task->owner, true);
        self->in_place = pt_item_piece(self->base.item, &self->base.parts, &self->base.own);
        if (!self->in_place) pt_job_compute(job, pack, PT_STAT_PACK_SECONDS);
    }
    job->next = talk_to_owner;
}

static void discard(pt_job *job) {
    write_job *self = (write_job *)job;
    pt_sink_discard(&self->sink, &self->base.item->array);
}

static pt_admission admit(pt_flow *flow, void *operation) {
    writer *w = operation;
    const pt_task *task = pt_schedule_peek(&w->schedule);
    if (!pt_sink_reserve(&w->room, &w->schedule, flow)) return PT_NOT_NOW;
    if (!task) return PT_NO_MORE;
    if (task->kind == PT_TASK_GROUP) {
        w->schedule.next++;
        return PT_ADMITTED;
    }
    const pt_array *array = &w->schedule.items[task->item].array;
    int rank = w->schedule.engine->team.rank;
    write_job *self = pt_schedule_admit(&w->schedule, flow, sizeof *self, buffer_size(array, task, rank), NULL);
    if (!self) return PT_NOT_NOW;
    pt_sink_open(&self->sink, &w->room, &w->schedule, task);
    pt_job *job = &self->base.job;
    job->discard = discard;
    self->encoded = (pt_bytes){job->buffer, encoded_room(array, task, rank)};
    self->pieces = job->buffer + self->encoded.size;
    (task->owner == rank ? start_as_owner : start_as_partner)(self);
    return PT_ADMITTED;
}

static void add_needs(pt_flow_needs *needs, const pt_array *array, const pt_task *task, int rank, bool fetches) {
    pt_job_size size = pt_tile_job_size(task, rank, sizeof(write_job), buffer_size(array, task, rank));
    int64_t beside = pt_sink_cost(array) + (fetches ? pt_fetch_needs(array, needs) : 0);
    needs->jobs = pt_max(needs->jobs, pt_job_cost(size) + beside);
    needs->messages = (int)pt_max(needs->messages, size.messages);
}

static void add_encoding(pt_flow_needs *needs, const pt_array *array) {
    pt_array_need_encode(array, &needs->coder);
    needs->read_ahead = pt_max(needs->read_ahead, array->store->write_behind);
}

int64_t pt_write_least(const pt_engine *engine, const pt_array *array, int parts) {
    pt_flow_needs needs = {.collective = true};
    int64_t cells = pt_array_tile_size(array) / pt_type_size(array->node->type);
    add_encoding(&needs, array);
    add_needs(&needs, array, &(pt_task){.leader = 1, .parts = parts, .other_cells = parts > 1 ? cells : 0}, 0, true);
    return pt_max(pt_flow_least(engine, &needs) + pt_sink_least(engine, array), pt_locate_least(engine, array));
}

static pt_flow_needs needs_of(const pt_schedule *schedule) {
    pt_flow_needs needs = {.gathers = true, .collective = true};
    for (int i = 0; i < schedule->count; i++)
        needs.gathers = needs.gathers && pt_sink_gathers(&schedule->items[i].array);
    const pt_task *tasks = schedule->tasks.entries;
    for (int64_t i = 0; i < schedule->tasks.count; i++) {
        const pt_array *array = &schedule->items[tasks[i].item].array;
        if (i == 0 || tasks[i].item != tasks[i - 1].item) add_encoding(&needs, array);
        if (tasks[i].kind != PT_TASK_GROUP)
            add_needs(&needs, array, &tasks[i], schedule->engine->team.rank, pt_schedule_fetches(schedule, &tasks[i]));
    }
    return needs;
}

static bool write_together(pt_engine *engine, const pt_item *items, int count, pt_error *err) {
    writer w = {.room.group = NULL};
    bool ok = pt_schedule_plan(&w.schedule, engine, items, count, PT_TO_WRITE, err);
    if (ok) {
        pt_flow_needs needs = needs_of(&w.schedule);
        ok = pt_sink_run(&w.schedule, &needs, admit, err);
    }
    pt_schedule_free(&w.schedule);
    return ok;
}

bool pt_write(pt_engine *engine, const pt_item *items, int count, pt_error *err) {
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end].array.packing == items[first].array.packing) end++;
        if (!write_together(engine, items + first, end - first, err)) return false;
    }
    return true;
}

bool pt_write_fill(pt_engine *engine, const pt_array *array, const pt_box_set *boxes, pt_error *err) {
    if (!boxes->records.count) return true;
    pt_layout layout;
    pt_layout_init(&layout, engine, boxes->ndim, PT_OVERLAP_ERROR);
    layout.checked = true;
    bool ok = true;
    for (int64_t i = 0; ok && i < boxes->records.count; i++) {
        pt_box box;
        pt_box_set_get(boxes, i, &box);
        if (pt_box_set_rank(boxes, i) == engine->team.rank) ok = pt_layout_add(&layout, engine, &box, NULL, err);
    }
    pt_item item = {*array, &layout, array->node->type, (void *)array->node->fill.bytes, .constant = true};
    pt_view_whole(&item.array.view, &array->node->grid);
    ok = pt_layout_share(&layout, engine, ok, err) && pt_write(engine, &item, 1, err);
    pt_layout_free(&layout);
    return ok;
}
