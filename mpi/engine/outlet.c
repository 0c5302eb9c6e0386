#include "mpi/engine/outlet.h"

#define PATCH_SIZE PT_MIB

typedef struct {
    pt_job job;
    pt_job_request io;
} patch_job;

int64_t pt_outlet_least(const pt_stream *stream, int64_t end) {
    return PT_SIZEOF(patch_job) + (stream ? pt_stream_least(stream, end) : 0);
}

int64_t pt_outlet_place(pt_outlet *o, const int64_t *sizes, int stride, const uint8_t *bytes) {
    const pt_team *team = &o->engine->team;
    int64_t *starts = o->starts.entries;
    for (int64_t rank = 0; rank < team->size; rank++) {
        int64_t size = sizes[stride * rank];
        starts[rank] = size && !o->stream ? pt_round_up(o->end, o->align) : o->end;
        o->end = starts[rank] + size;
    }
    starts[team->size] = o->end;
    o->bytes = bytes;
    o->gone = 0;
    o->left = sizes[(int64_t)stride * team->rank];
    return starts[team->rank];
}

bool pt_outlet_send(pt_outlet *o, pt_flow_needs *needs, pt_error *err) {
    return !o->stream || pt_stream_send(o->stream, o->starts.entries, o->bytes, needs, err);
}

/* Writers of one file take turns at its lock, and all start a round together. So patches are spread among its tasks. */
static pt_admission admit_patch(pt_outlet *o, pt_flow *flow, int64_t done, int64_t total) {
    if (!o->left) return PT_NO_MORE;
    bool is_due = (pt_int128)o->gone * total <= (pt_int128)(o->gone + o->left) * done;
    patch_job *self = is_due ? pt_flow_admit(flow, (pt_job_size){.size = sizeof *self}, NULL) : NULL;
    if (!self) return PT_NOT_NOW;
    int64_t start = ((int64_t *)o->starts.entries)[o->engine->team.rank];
    int64_t size = pt_min(o->left, pt_round_up(PATCH_SIZE, o->align));
    self->io.errand.request =
        (pt_request){PT_PATCH, o->key, .offset = start + o->gone, .size = size, .data = (uint8_t *)o->bytes + o->gone};
    o->gone += size;
    o->left -= size;
    pt_job_submit(&self->job, &self->io, o->store);
    return PT_ADMITTED;
}

/* Parts have messages, so they come first on all ranks. Patches go whenever there is room for them. */
pt_admission pt_outlet_admit(pt_outlet *o, pt_flow *flow, pt_admit admit, void *operation, int64_t done,
                             int64_t total) {
    pt_admission leaving = o->stream ? pt_stream_admit(o->stream, flow) : admit_patch(o, flow, done, total);
    if (leaving == PT_ADMITTED || (leaving == PT_NOT_NOW && o->stream)) return leaving;
    pt_admission task = admit(flow, operation);
    return task == PT_NO_MORE ? leaving : task;
}
