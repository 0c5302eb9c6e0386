#include "mpi/engine/stripes.h"

/* Its buffer is a run of the file's bytes, which is a whole stripe unless the write leaves some of it alone. */
struct pt_stripe {
    pt_job job;
    pt_job_request io;
    pt_store *store;
    char key[PT_MAX_KEY];
};

/* Without an index that cannot fail. */
static void locate(const void *owner, const int64_t *tile, int64_t *offset, int64_t *size) {
    const pt_array *array = owner;
    pt_extent extent = {0};
    pt_error never;
    array->format->locate(array->node, tile, NULL, 0, &extent, &never);
    *offset = extent.offset;
    *size = extent.size;
}

pt_stripes pt_stripes_of(const pt_array *array) {
    if (array->align <= 1 || !array->format->shared_size || array->parted) return (pt_stripes){0};
    /* By the full size of a tile, so that the stripes stay the same as the array grows. */
    const pt_grid *grid = &array->node->grid;
    int64_t tile = pt_product(grid->ndim, grid->tile) * pt_type_size(array->node->type);
    return (pt_stripes){pt_round_up(tile, array->align), locate, array};
}

static pt_job_size job_size(const pt_array *array) {
    return (pt_job_size){sizeof(pt_stripe), .buffer_size = pt_stripes_of(array).size};
}

int64_t pt_stripes_cost(const pt_array *array) {
    return pt_stripes_of(array).size ? 2 * pt_job_cost(job_size(array)) : 0;
}

static bool store(pt_job *job, pt_error *err) {
    (void)err;
    pt_stripe *self = (pt_stripe *)job;
    pt_job_submit(job, &self->io, self->store);
    return true;
}

void pt_stripes_close(pt_stripe **open) {
    if (*open) pt_job_release(&(*open)->job);
    *open = NULL;
}

static bool reserve(pt_flow *flow, pt_stripe **open, const pt_array *array, pt_stripe_piece *piece) {
    pt_extent extent = piece->extent;
    if (piece->stripe || !extent.size) return true;
    if (*open && (*open)->io.errand.request.offset + (*open)->io.errand.request.size != extent.offset)
        pt_stripes_close(open);
    pt_stripe *self = *open ? *open : pt_flow_admit(flow, job_size(array), store);
    if (!self) return false;
    if (!*open) {
        *open = self;
        pt_job_hold(&self->job, 1);
        pt_array_key(array, (int64_t[PT_MAX_DIMS]){0}, self->key);
        self->store = array->store;
        self->io.errand.request = (pt_request){PT_PATCH, self->key, .offset = extent.offset, .data = self->job.buffer};
    }
    piece->stripe = self;
    pt_job_hold(&self->job, 1);
    self->io.errand.request.size += extent.size;
    if ((extent.offset + extent.size) % pt_stripes_of(array).size == 0) pt_stripes_close(open);
    return true;
}

bool pt_stripes_admit(pt_flow *flow, pt_stripe **open, const pt_array *array, const pt_task *task, int rank,
                      pt_stripe_piece pieces[2]) {
    int64_t stripe = pt_stripes_of(array).size, tile[PT_MAX_DIMS], offset, size;
    if (!stripe) return true;
    pt_grid_numbered_tile(&array->node->grid, task->tile, tile);
    locate(array, tile, &offset, &size);
    int64_t head = pt_min(size, stripe - offset % stripe);
    pieces[0].extent = (pt_extent){offset, head};
    pieces[1].extent = (pt_extent){offset + head, size - head};
    return (task->owner != rank || reserve(flow, open, array, &pieces[0])) &&
           (task->leader != rank || reserve(flow, open, array, &pieces[1]));
}

void pt_stripe_piece_put(const pt_stripe_piece *piece, const uint8_t *bytes) {
    pt_stripe *self = piece->stripe;
    if (!self) return;
    int64_t at = piece->extent.offset - self->io.errand.request.offset;
    memcpy(self->job.buffer + at, bytes, (size_t)piece->extent.size);
    pt_job_release(&self->job);
}
