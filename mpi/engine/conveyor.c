#include "mpi/engine/conveyor.h"

/* A rank passes a message on only between two tiles, so the tree is flat. */
enum { BRANCHES = 16, MOST_PATCHES = 4 };

/* Its buffer is the parcel's. */
typedef struct {
    pt_job job;
    const pt_conveyor *conveyor;
    const pt_parcel *parcel;
    int64_t gone;
    pt_job_request io[MOST_PATCHES];
} keeper_job;

/* Between a rank and its parent: the bytes of the ranks that it stands for go up, and their start comes down. */
typedef struct {
    int rank, up_tag, down_tag;
    int64_t bytes, start, received;
} branch;

typedef struct pt_sum_job {
    pt_job job;
    pt_conveyor *conveyor;
    pt_parcel *parcel;
    struct pt_sum_job *later; /* on rank 0: the next round's, which waits for this one */
    int count;
    branch parent, children[];
} sum_job;

void pt_parcel_add(pt_parcel *parcel, pt_bytes piece) {
    memcpy(parcel->bytes + parcel->size, piece.bytes, (size_t)piece.size);
    parcel->size += piece.size;
    if (--parcel->missing == 0 && parcel->sum) pt_job_release(parcel->sum);
}

/* A rank stands for itself and those that follow it, up to the next multiple of this. */
static int64_t span_of(const pt_team *team, int rank) {
    int64_t span = 1;
    while (span < team->size && rank % (span * BRANCHES) == 0) span *= BRANCHES;
    return span;
}

/* In the order of ranks. `children` may be NULL. */
static int list_children(const pt_team *team, int rank, branch *children) {
    int count = 0;
    for (int64_t step = 1, span = span_of(team, rank); step < span; step *= BRANCHES)
        for (int64_t child = rank + step; child < pt_min(team->size, rank + step * BRANCHES); child += step, count++)
            if (children) children[count].rank = (int)child;
    return count;
}

static pt_job_size sum_size(const pt_team *team, int rank) {
    int count = list_children(team, rank, NULL);
    return (pt_job_size){PT_SIZEOF(sum_job) + count * PT_SIZEOF(branch), .messages = count + 2};
}

static pt_job_size keeper_size(int64_t capacity) {
    return (pt_job_size){sizeof(keeper_job), .buffer_size = capacity};
}

void pt_conveyor_needs(const pt_team *team, int64_t capacity, pt_flow_needs *needs) {
    pt_job_size sum = sum_size(team, 0);
    needs->jobs = pt_max(needs->jobs, pt_job_cost(sum)) + pt_job_cost(keeper_size(capacity));
    needs->messages = (int)pt_max(needs->messages, sum.messages);
    needs->read_ahead += capacity; /* bytes that leave are no backlog, since they take no more memory */
}

/* Writers of one file take turns at its lock, so a parcel leaves bit by bit, between the tiles of later rounds. */
static bool store_some(pt_job *job, pt_error *err) {
    (void)err;
    keeper_job *self = (keeper_job *)job;
    const pt_conveyor *c = self->conveyor;
    const pt_parcel *parcel = self->parcel;
    for (int i = 0; i < pt_min(c->patches, MOST_PATCHES) && self->gone < parcel->size; i++) {
        int64_t size = pt_min(parcel->size - self->gone, pt_round_up(c->patch_size, c->align));
        self->io[i].errand.request = (pt_request){PT_PATCH, c->key, .offset = parcel->start + self->gone, .size = size,
                                                  .data = parcel->bytes + self->gone};
        self->gone += size;
        pt_job_submit(job, &self->io[i], c->store);
    }
    if (self->gone < parcel->size) job->next = store_some;
    return true;
}

bool pt_conveyor_begin_round(pt_conveyor *c, pt_flow *flow, pt_parcel *parcel) {
    if (!parcel->missing) return true;
    keeper_job *self = pt_flow_admit(flow, keeper_size(c->capacity), store_some);
    if (!self) return false;
    self->conveyor = c;
    self->parcel = parcel;
    parcel->bytes = self->job.buffer;
    parcel->keeper = &self->job;
    pt_job_hold(&self->job, 1);
    return true;
}

static bool hand_down(pt_job *job, pt_error *err) {
    (void)err;
    sum_job *self = (sum_job *)job;
    pt_conveyor *c = self->conveyor;
    pt_parcel *parcel = self->parcel;
    parcel->start = self->parent.start;
    if (parcel->size) c->end = pt_max(c->end, parcel->start + parcel->size);
    if (parcel->keeper) pt_job_release(parcel->keeper);
    int64_t start = parcel->start + pt_round_up(parcel->size, c->align);
    for (branch *child = self->children; child < self->children + self->count; start += child++->bytes) {
        child->start = start;
        pt_job_send(job, child->rank, child->down_tag, &child->start, sizeof child->start);
    }
    return true;
}

static void receive_number(pt_job *job, branch *from, int tag, int64_t *number) {
    from->received = sizeof *number;
    pt_job_receive(job, from->rank, tag, number, &from->received);
}

static bool add_up(pt_job *job, pt_error *err) {
    sum_job *self = (sum_job *)job;
    pt_conveyor *c = self->conveyor;
    branch *parent = &self->parent;
    parent->bytes = pt_round_up(self->parcel->size, c->align);
    for (int i = 0; i < self->count; i++) parent->bytes += self->children[i].bytes;
    if (c->team->rank != 0) {
        receive_number(job, parent, parent->down_tag, &parent->start);
        pt_job_send(job, parent->rank, parent->up_tag, &parent->bytes, sizeof parent->bytes);
        job->next = hand_down;
        return true;
    }
    parent->start = pt_round_up(pt_max(c->taken, c->end), c->align);
    c->taken = parent->start + parent->bytes;
    if (self->later)
        pt_job_release(&self->later->job);
    else
        c->last_sum = NULL;
    return hand_down(job, err);
}

bool pt_conveyor_end_round(pt_conveyor *c, pt_flow *flow, pt_parcel *parcel) {
    int rank = c->team->rank;
    sum_job *self = pt_flow_admit(flow, sum_size(c->team, rank), add_up);
    if (!self) return false;
    pt_job *job = parcel->sum = &self->job;
    self->conveyor = c;
    self->parcel = parcel;
    pt_job_hold(job, (parcel->missing > 0) + (c->last_sum != NULL));
    self->count = list_children(c->team, rank, self->children);
    for (branch *child = self->children; child < self->children + self->count; child++) {
        child->up_tag = pt_job_tag(job, child->rank, false);
        child->down_tag = pt_job_tag(job, child->rank, true);
        receive_number(job, child, child->up_tag, &child->bytes);
    }
    if (rank == 0) {
        if (c->last_sum) c->last_sum->later = self;
        c->last_sum = self;
    } else {
        int parent = (int)(rank - rank % (span_of(c->team, rank) * BRANCHES));
        self->parent = (branch){parent, pt_job_tag(job, parent, true), .down_tag = pt_job_tag(job, parent, false)};
    }
    return true;
}
