#include "mpi/engine/sink.h"

#include "mpi/engine/packer.h"
#include "mpi/engine/packing.h"
#include "mpi/engine/parted.h"
#include "mpi/engine/requests.h"

int64_t pt_group_cost(const pt_array *array) {
    if (!pt_array_has_leaders(array)) return 0;
    return pt_job_cost(array->parted ? pt_part_job_size(array) : pt_shard_job_size(array));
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

int64_t pt_sink_cost(const pt_array *array) {
    return pt_group_cost(array) + pt_stripes_cost(array);
}

bool pt_sink_gathers(const pt_array *array) {
    return array->store->part_size && pt_array_has_leaders(array) && !array->parted && !array->packing;
}

int64_t pt_sink_least(const pt_engine *engine, const pt_array *array) {
    return array->packing ? pt_pack_least(engine, array) : 0;
}

bool pt_sink_reserve(pt_sink_room *room, const pt_schedule *schedule, pt_flow *flow) {
    const pt_task *task = pt_schedule_peek(schedule);
    if (!task || (schedule->next && task->item != task[-1].item && !room->pieces->extent.size))
        pt_stripes_close(&room->stripe);
    if (!task) return true;
    const pt_array *array = &schedule->items[task->item].array;
    if (task->kind != PT_TASK_GROUP)
        return pt_stripes_admit(flow, &room->stripe, array, task, schedule->engine->team.rank, room->pieces);
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(&array->node->grid, task->tile, tile);
    room->group = pt_group_admit(flow, array, tile, task->parts);
    return room->group;
}

void pt_sink_open(pt_sink *sink, pt_sink_room *room, const pt_schedule *schedule, const pt_task *task) {
    bool leads = task->leader == schedule->engine->team.rank;
    if (leads && pt_array_has_leaders(&schedule->items[task->item].array)) sink->group = room->group;
    sink->packer = schedule->packer;
    memcpy(sink->pieces, room->pieces, sizeof room->pieces);
    memset(room->pieces, 0, sizeof room->pieces);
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

static bool stores_any(const pt_schedule *schedule, int item) {
    int rank = schedule->engine->team.rank;
    const pt_task *tasks = schedule->tasks.entries;
    for (int64_t i = 0; i < schedule->tasks.count; i++)
        if (schedule->items->array.packing
                ? tasks[i].leader == rank
                : tasks[i].item == item && (tasks[i].owner == rank || tasks[i].leader == rank))
            return true;
    return false;
}

/* Other nodes may read a shared object's tiles next. */
static bool sync_shared(const pt_schedule *schedule, pt_error *err) {
    bool ok = true, any = false;
    for (int i = 0; i < schedule->count; i++) {
        const pt_array *array = &schedule->items[i].array;
        if (array->parted) pt_parted_share(schedule->engine, array->parted);
        if (!(array->format->one_object || array->packing) || array->store->part_size || (array->packing && i > 0))
            continue;
        any = true;
        char key[PT_MAX_KEY];
        if (!array->packing) pt_array_key(array, (int64_t[PT_MAX_DIMS]){0}, key);
        pt_request request = {PT_SYNC, .key = array->packing ? array->packing->key : key};
        ok = ok && pt_run_requests(schedule->engine, array->store, &request, stores_any(schedule, i), err);
    }
    return !any || pt_team_agree(&schedule->engine->team, ok, err);
}

/* About what this rank's first parts take, for a store that makes a write wait before it can start. */
static int64_t first_bytes(const pt_schedule *schedule) {
    const pt_array *array = &schedule->items->array;
    if (!array->store->part_size) return 0;
    return pt_min(array->store->write_behind,
                  schedule->items->layout->held_cells * pt_type_size(array->node->type) / 2);
}

/* Collective. Only a write that reads nothing can start before its place is ready. */
static bool may_start_early(const pt_schedule *schedule) {
    const pt_array *array = &schedule->items->array;
    bool may = array->preparation.run && array->preparation.is_slow && !array->packing;
    for (int i = 1; i < schedule->count; i++) may = may && schedule->items[i].array.store == array->store;
    return may && pt_team_min(&schedule->engine->team, !schedule->spots.count);
}

static bool start_early(pt_schedule *schedule, const pt_flow_needs *needs, pt_admit admit, pt_error *err) {
    pt_engine *engine = schedule->engine;
    const pt_array *array = &schedule->items->array;
    return pt_brief_store(engine, array->store, err) &&
           pt_engine_afford(engine, pt_flow_least(engine, needs), NULL, err) &&
           pt_flow_run_after(array->preparation.run, array->preparation.owner, engine, needs, admit, schedule, err);
}

bool pt_sink_run(pt_schedule *schedule, const pt_flow_needs *needs, pt_admit admit, pt_error *err) {
    pt_pool_expect(&schedule->engine->pool, first_bytes(schedule));
    return (may_start_early(schedule)        ? start_early
            : schedule->items->array.packing ? pt_pack
                                             : pt_schedule_run)(schedule, needs, admit, err) &&
           sync_shared(schedule, err);
}
