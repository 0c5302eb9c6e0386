/* Takes finished columns to the boxes that want their cells, with one job for each pair. Where all ranks want
 * everything, each column spreads in a fan. */
#include "lib/plan/fan.h"
#include "mpi/engine/reducer.h"

typedef struct {
    pt_reducer *reducer, *end;
    int64_t column, part;
    pt_list found;
    pt_parts parts; /* of `column` */
    int holder;
    bool wants;
    pt_box wanted; /* the bounds of this rank's boxes, where it has any */
} courier;

typedef struct {
    pt_job job;
    const pt_array *array;
    pt_box box;
    pt_region target, source;
    int peer, tag;
    int64_t size;
    int onward; /* in a fan: the ranks that this one passes the column on to */
    int onward_ranks[PT_FAN_WIDTH], onward_tags[PT_FAN_WIDTH];
} parcel_job;

static bool copy_cells(pt_job *job, pt_coder *coder, pt_error *err) {
    parcel_job *self = (parcel_job *)job;
    return pt_region_copy(coder->kernels, &self->target, &self->source, &self->box, err) ||
           pt_store_blame(self->array->store, self->array->node->path, err);
}

static bool send_parcel(pt_job *job, pt_error *err) {
    (void)err;
    parcel_job *self = (parcel_job *)job;
    pt_job_send(job, self->peer, self->tag, job->buffer, self->size);
    return true;
}

static bool start_copy(pt_job *job, pt_error *err) {
    (void)err;
    pt_job_compute(job, copy_cells, PT_STAT_PACK_SECONDS);
    if (((parcel_job *)job)->target.cells.data == job->buffer) job->next = send_parcel;
    return true;
}

/* Moves on to the next column with cells that this rank may have a hand in. */
static bool find_column(courier *c) {
    const pt_reducer *reducer = c->reducer;
    const pt_tree_block *block = &reducer->block;
    const pt_box *wanted = c->wants ? &c->wanted : NULL;
    do {
        c->column = pt_block_next_column(block, &reducer->tree, reducer->engine->team.rank, wanted, c->column + 1);
        if (c->column == block->first_column + block->columns) return false;
    } while (!pt_tree_column_cells(&reducer->tree, c->column, &c->parts.cells));
    c->holder = pt_block_rank_of(block, (pt_tree_node){.column = c->column});
    return true;
}

/* Moves on to the next part in which this rank has a hand. */
static bool find_part(courier *c, pt_error *err) {
    int rank = c->reducer->engine->team.rank;
    if (c->reducer->item->layout->everywhere) { /* a column is one part */
        if (c->part < c->parts.count) return true;
        c->part = 0;
        return (c->parts.count = find_column(c));
    }
    for (;;) {
        for (; c->part < c->parts.count; c->part++)
            if (c->holder == rank || pt_part_rank(&c->parts, c->part) == rank) return true;
        c->part = c->parts.count = 0;
        if (!find_column(c) || !pt_box_set_find(c->parts.set, &c->parts.cells, &c->found, err)) return false;
        c->parts.indexes = c->found.entries;
        c->parts.count = c->found.count;
    }
}

static void held_region(const courier *c, const pt_box *box, pt_region *region) {
    const pt_reducer *reducer = c->reducer;
    uint8_t *cells = reducer->results + (c->column - reducer->first_held) * reducer->column_size;
    pt_region_packed(region, reducer->reduction->result_type, cells, &c->parts.cells);
    region->offset = pt_box_position(&c->parts.cells, box->low);
}

static bool pass_on(pt_job *job, pt_error *err) {
    parcel_job *self = (parcel_job *)job;
    for (int i = 0; i < self->onward; i++)
        pt_job_send(job, self->onward_ranks[i], self->onward_tags[i], self->source.cells.data, self->size);
    return start_copy(job, err);
}

static pt_admission admit_fanned(pt_flow *flow, courier *c) {
    const pt_team *team = &c->reducer->engine->team;
    const pt_box *box = &c->parts.cells;
    pt_type type = c->reducer->reduction->result_type;
    pt_fan fan = pt_fan_of(((int64_t)team->rank + team->size - c->holder) % team->size, team->size);
    bool holds = fan.source < 0;
    int64_t size = pt_box_cells(box) * pt_type_size(type);
    pt_job_size needed = {sizeof(parcel_job), holds ? 0 : size, (int)(fan.end - fan.first) + !holds};
    parcel_job *self = pt_flow_admit(flow, needed, pass_on);
    if (!self) return PT_NOT_NOW;
    self->array = &c->reducer->item->array;
    self->box = *box;
    self->size = size;
    pt_region_packed(&self->source, type, self->job.buffer, box);
    if (holds) held_region(c, box, &self->source);
    pt_item_region(c->reducer->item, c->parts.set, team->rank, box, &self->target);
    int source = (int)((c->holder + fan.source) % team->size);
    if (!holds)
        pt_job_receive(&self->job, source, pt_job_tag(&self->job, source, false), self->job.buffer, &self->size);
    for (int64_t member = fan.first; member < fan.end; member++) {
        int peer = self->onward_ranks[self->onward] = (int)((c->holder + member) % team->size);
        self->onward_tags[self->onward++] = pt_job_tag(&self->job, peer, true);
    }
    c->part++;
    return PT_ADMITTED;
}

static void begin_reducer(courier *c, pt_reducer *reducer) {
    *c = (courier){reducer, c->end, reducer->block.first_column - 1, .found = c->found,
                   .parts = {.set = &reducer->item->layout->all}};
    c->wants = pt_box_set_bounds_of(c->parts.set, reducer->engine->team.rank, &c->wanted);
}

static pt_admission admit(pt_flow *flow, void *operation) {
    courier *c = operation;
    while (!find_part(c, pt_flow_error(flow))) {
        if (pt_flow_error(flow)->status || c->reducer + 1 == c->end) return PT_NO_MORE;
        begin_reducer(c, c->reducer + 1);
    }
    const pt_item *item = c->reducer->item;
    if (item->layout->everywhere) return admit_fanned(flow, c);
    pt_type type = c->reducer->reduction->result_type;
    int rank = c->reducer->engine->team.rank, wanter = pt_part_rank(&c->parts, c->part);
    pt_box box;
    pt_part_cells(&c->parts, c->part, &box);
    int64_t size = wanter == c->holder ? 0 : pt_box_cells(&box) * pt_type_size(type);
    parcel_job *self = pt_flow_admit(flow, (pt_job_size){sizeof *self, size, size > 0}, start_copy);
    if (!self) return PT_NOT_NOW;
    self->array = &item->array;
    self->box = box;
    self->size = size;
    pt_region_packed(&self->source, type, self->job.buffer, &box);
    self->target = self->source;
    if (rank == c->holder) held_region(c, &box, &self->source);
    if (rank == wanter) pt_item_region(item, c->parts.set, c->parts.indexes[c->part], &box, &self->target);
    self->peer = rank == wanter ? c->holder : wanter;
    if (size) self->tag = pt_job_tag(&self->job, self->peer, rank == c->holder);
    if (rank != c->holder) pt_job_receive(&self->job, self->peer, self->tag, self->job.buffer, &self->size);
    c->part++;
    return PT_ADMITTED;
}

bool pt_reducers_deliver(pt_reducer *reducers, int count, pt_error *err) {
    courier c = {.end = reducers + count, .found = PT_LIST_OF(int64_t, &reducers->engine->pool)};
    begin_reducer(&c, reducers);
    pt_flow_needs needs = {.collective = true};
    for (int i = 0; i < count; i++)
        needs.jobs = pt_max(needs.jobs, pt_job_cost((pt_job_size){sizeof(parcel_job), reducers[i].column_size, 1}));
    bool ok = pt_flow_run(reducers->engine, &needs, admit, &c, err);
    pt_list_free(&c.found);
    return ok;
}
