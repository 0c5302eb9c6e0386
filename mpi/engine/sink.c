#include "mpi/engine/sink.h"

#include "mpi/engine/packer.h"

int64_t pt_group_cost(const pt_array *array) {
    if (!pt_array_has_leaders(array)) return 0;
    return pt_job_cost(array->parted ? pt_part_job_size(array) : pt_shard_job_size(array, 0));
}

pt_group_job *pt_group_admit(pt_flow *flow, const pt_array *array, const int64_t *first_tile, int64_t tiles) {
    char key[PT_MAX_KEY];
    pt_array_key(array, first_tile, key);
    pt_group_job *group = array->parted ? pt_part_admit(flow, array, first_tile) : pt_shard_admit(flow, array, key);
    if (!group) return NULL;
    group->array = array;
    group->missing = tiles;
    memcpy(group->key, key, sizeof key);
    pt_job_hold(&group->job, tiles);
    return group;
}

static bool store_alone(pt_sink *sink, const pt_array *array, const int64_t *tile, pt_error *err) {
    pt_bytes stored = sink->bytes;
    pt_array_key(array, tile, sink->key);
    pt_request *request = &sink->io.errand.request;
    *request = (pt_request){PT_FINISH, sink->key, .size = stored.size, .data = (uint8_t *)stored.bytes};
    if (array->format->shared_size) {
        pt_extent extent;
        if (!array->format->locate(array->node, tile, NULL, 0, &extent, err)) return pt_array_blame(array, tile, err);
        request->kind = PT_PATCH;
        request->offset = extent.offset;
    } else if (stored.size == PT_ABSENT) {
        *request = (pt_request){PT_REMOVE, .key = sink->key};
    } else {
        request->upload = array->store->ops->upload_new(array->store, sink->key);
        if (!request->upload) return pt_fail_memory(err);
    }
    pt_job_submit(sink->job, &sink->io, array->store);
    return true;
}

pt_bytes pt_sink_keep_head(const pt_sink *sink, pt_bytes stored) {
    int64_t head = sink->pieces->extent.size;
    pt_stripe_piece_put(sink->pieces, stored.bytes);
    return (pt_bytes){stored.bytes + head, stored.size - head};
}

bool pt_sink_store(pt_sink *sink, pt_tile_job *job, pt_bytes stored, pt_error *err) {
    sink->job = &job->job;
    sink->bytes = (pt_bytes){stored.bytes, stored.size ? stored.size : PT_ABSENT};
    if (sink->group) {
        sink->group->missing--;
        return sink->group->take(sink->group, sink, job->tile, err);
    }
    if (sink->packer)
        pt_packer_take(sink->packer, sink);
    else if (sink->pieces->extent.size)
        pt_stripe_piece_put(&sink->pieces[1], stored.bytes);
    else
        return store_alone(sink, &job->item->array, job->tile, err);
    return true;
}

void pt_sink_stored(pt_sink *sink) {
    if (sink->group) pt_job_release(&sink->group->job);
}

void pt_sink_discard(pt_sink *sink, const pt_array *array) {
    pt_upload *upload = sink->io.errand.request.upload;
    if (!sink->group && upload) array->store->ops->upload_free(upload);
}
