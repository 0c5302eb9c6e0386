/* Takes finished columns to the boxes that want their cells, with one job for each pair. */
#include "mpi/engine/reducer.h"

typedef struct {
    pt_reducer *reducer, *end;
    int64_t column, part;
    pt_list found;
    pt_parts parts; /* of `column` */
    int holder;
} courier;

typedef struct {
    pt_job job;
    const pt_array *array;
    pt_box box;
    pt_region target, source;
    int peer, tag;
    int64_t size;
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

/* Moves on to the next part in which this rank has a hand. */
static bool find_part(courier *c, pt_error *err) {
    const pt_reducer *reducer = c->reducer;
    int rank = reducer->engine->team.rank;
    for (;;) {
        for (; c->part < c->parts.count; c->part++)
            if (c->holder == rank || pt_part_rank(&c->parts, c->part) == rank) return true;
        if (c->column + 1 == reducer->block.first_column + reducer->block.columns) return false;
        c->part = c->parts.count = 0;
        c->holder = pt_block_rank_of(&reducer->block, (pt_tree_node){.column = ++c->column});
        if (!pt_tree_column_cells(&reducer->tree, c->column, &c->parts.cells)) continue;
        if (!pt_box_set_find(c->parts.set, &c->parts.cells, &c->found, err)) return false;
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

static void begin_reducer(courier *c, pt_reducer *reducer) {
    *c = (courier){reducer, c->end, reducer->block.first_column - 1, .found = c->found,
                   .parts = {.set = &reducer->item->layout->all}};
}

static pt_admission admit(pt_flow *flow, void *operation) {
    courier *c = operation;
    while (!find_part(c, pt_flow_error(flow))) {
        if (pt_flow_error(flow)->status || c->reducer + 1 == c->end) return PT_NO_MORE;
        begin_reducer(c, c->reducer + 1);
    }
    const pt_item *item = c->reducer->item;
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
