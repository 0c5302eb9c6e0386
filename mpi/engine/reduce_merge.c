/* Merges partial results up their tree: within a rank as leaves end, and then between ranks. */
#include "mpi/engine/post.h"
#include "mpi/engine/reducer.h"

int64_t pt_node_result_size(const pt_reduction *reduction, int64_t cells) {
    return PT_SIZEOF(pt_node_result) + pt_partial_size(reduction, cells);
}

pt_partial pt_node_partial(pt_node_result *result) {
    return (pt_partial){(uint8_t *)(result + 1), result->cells};
}

static void drop(pt_reducer *reducer, pt_node_result **result) {
    if (*result) pt_pool_give(&reducer->engine->pool, *result, (*result)->size);
    *result = NULL;
}

static void discard(pt_job *job) {
    pt_node_job *self = (pt_node_job *)job;
    drop(self->reducer, &self->own);
    drop(self->reducer, &self->sibling);
}

static pt_node_job *admit_job(pt_flow *flow, pt_reducer *reducer, pt_job_size size, pt_step first) {
    size.messages = reducer->joining ? 2 : 0;
    pt_node_job *self = pt_flow_admit(flow, size, first);
    if (!self) return NULL;
    self->reducer = reducer;
    self->job.discard = discard;
    return self;
}

void *pt_node_admit(pt_flow *flow, pt_reducer *reducer, pt_tree_node node, int64_t size, pt_step first) {
    pt_box box;
    int64_t cells = pt_tree_column_cells(&reducer->tree, node.column, &box) ? pt_box_cells(&box) : 0;
    int64_t bytes = pt_node_result_size(reducer->reduction, cells);
    pt_node_job *self = admit_job(flow, reducer, (pt_job_size){size, .buffer_size = bytes}, first);
    if (!self) return NULL;
    self->own = (void *)pt_job_take_buffer(&self->job);
    *self->own = (pt_node_result){node, cells, bytes, NULL};
    return self;
}

static bool finish(pt_job *job, pt_coder *coder, pt_error *err) {
    (void)coder;
    pt_node_job *self = (pt_node_job *)job;
    const pt_reducer *reducer = self->reducer;
    const pt_array *array = &reducer->item->array;
    uint8_t *cells = reducer->results + (self->own->node.column - reducer->first_held) * reducer->column_size;
    return pt_partial_finish(reducer->reduction, pt_node_partial(self->own), cells, err) ||
           pt_store_blame(array->store, array->node->path, err);
}

static bool merge(pt_job *job, pt_coder *coder, pt_error *err) {
    (void)err;
    pt_node_job *self = (pt_node_job *)job;
    pt_partial_merge(coder->kernels, self->reducer->reduction, pt_node_partial(self->own),
                     pt_node_partial(self->sibling));
    self->own->node.index /= 2;
    self->own->node.level++;
    return true;
}

static pt_node_result *take_sibling(pt_reducer *reducer, pt_tree_node node) {
    for (pt_node_result **link = &reducer->parked; *link; link = &(*link)->next) {
        pt_node_result *other = *link;
        if (other->node.column != node.column || other->node.level != node.level) continue;
        if (other->node.index != (node.index ^ 1)) continue;
        *link = other->next;
        return other;
    }
    return NULL;
}

static int64_t partial_size(const pt_node_result *result) {
    return result->size - PT_SIZEOF(pt_node_result);
}

bool pt_node_climb(pt_job *job, pt_error *err) {
    (void)err;
    pt_node_job *self = (pt_node_job *)job;
    pt_reducer *reducer = self->reducer;
    pt_node_result *own = self->own;
    drop(reducer, &self->sibling);
    if (pt_tree_lift(&reducer->tree, &own->node)) {
        pt_job_compute(job, finish, PT_STAT_REDUCE_SECONDS);
        return true;
    }
    int parent_rank = pt_block_parent_rank(&reducer->block, own->node);
    pt_node_result *sibling = take_sibling(reducer, own->node);
    if (sibling) {
        self->own = own->node.index % 2 ? sibling : own;
        self->sibling = own->node.index % 2 ? own : sibling;
        pt_job_compute(job, merge, PT_STAT_REDUCE_SECONDS);
        job->next = pt_node_climb;
    } else if (reducer->joining && parent_rank != reducer->engine->team.rank) {
        /* Only one column passes between two ranks, so the level tells its nodes apart. */
        pt_job_send(job, parent_rank, reducer->first_tag + own->node.level, own + 1, partial_size(own));
    } else {
        own->next = reducer->parked;
        reducer->parked = own;
        self->own = NULL;
    }
    return true;
}

typedef struct {
    pt_reducer *reducer, *end;
    pt_node_result *waiting; /* parked before the join, and not looked at again yet */
    pt_tree_node incoming[PT_MOST_LEVELS];
    int incoming_count, next;
} joiner;

static void begin_reducer(joiner *j) {
    pt_reducer *reducer = j->reducer;
    j->waiting = reducer->parked;
    reducer->parked = NULL;
    j->incoming_count = pt_block_incoming(&reducer->block, reducer->engine->team.rank, j->incoming);
    j->next = 0;
}

static pt_admission admit(pt_flow *flow, void *operation) {
    joiner *j = operation;
    while (!j->waiting && j->next == j->incoming_count) {
        if (j->reducer + 1 == j->end) return PT_NO_MORE;
        j->reducer++;
        begin_reducer(j);
    }
    pt_node_job *self;
    if (j->waiting) {
        self = admit_job(flow, j->reducer, (pt_job_size){.size = sizeof *self}, pt_node_climb);
        if (!self) return PT_NOT_NOW;
        self->own = j->waiting;
        j->waiting = j->waiting->next;
        return PT_ADMITTED;
    }
    pt_tree_node node = j->incoming[j->next];
    self = pt_node_admit(flow, j->reducer, node, sizeof *self, pt_node_climb);
    if (!self) return PT_NOT_NOW;
    j->next++;
    self->received = partial_size(self->own);
    pt_job_receive(&self->job, pt_block_rank_of(&j->reducer->block, node), j->reducer->first_tag + node.level,
                   self->own + 1, &self->received);
    return PT_ADMITTED;
}

static void drop_all(pt_reducer *reducer, pt_node_result **list) {
    while (*list) {
        pt_node_result *first = *list;
        *list = first->next;
        drop(reducer, &first);
    }
}

void pt_reducer_drop_parked(pt_reducer *reducer) {
    drop_all(reducer, &reducer->parked);
}

static bool join_together(pt_reducer *first, int count, pt_error *err) {
    pt_flow_needs needs = {.collective = true};
    for (int i = 0; i < count; i++) {
        int64_t node = pt_node_result_size(first[i].reduction, first[i].tree.most_cells);
        needs.jobs = pt_max(needs.jobs, pt_job_cost((pt_job_size){sizeof(pt_node_job), .buffer_size = node}));
        first[i].joining = true;
        first[i].first_tag = i * PT_MOST_LEVELS;
    }
    joiner j = {first, .end = first + count};
    begin_reducer(&j);
    bool ok = pt_flow_run(first->engine, &needs, admit, &j, err);
    for (int i = 0; i < count; i++) first[i].joining = false;
    drop_all(j.reducer, &j.waiting);
    return ok;
}

bool pt_reducers_join(pt_reducer *reducers, int count, pt_error *err) {
    enum { AT_ONCE = PT_TAGS / PT_MOST_LEVELS };
    for (int done = 0; done < count; done += AT_ONCE)
        if (!join_together(reducers + done, (int)pt_min(AT_ONCE, count - done), err)) return false;
    return true;
}
