/* Reads, writes and appends, alone or in a batch: checks them, and groups them into operations. */
#include <inttypes.h>

#include "lib/base/text.h"
#include "mpi/api/tickets.h"

static bool find_room(const pt_transfer *transfer, const pt_array *array, pt_box *room, pt_error *err) {
    if (transfer->verb >= PT_DO_APPEND && (transfer->array->is_view || !array->view.ndim))
        return pt_fail(err, PT_E_ARGUMENT, "only a whole array with a first axis can be appended to");
    if (transfer->verb >= PT_DO_APPEND && transfer->array->dataset->is_guest)
        return pt_guest_refuse(transfer->array->dataset, err);
    if (transfer->rows < 0) return pt_fail(err, PT_E_ARGUMENT, "a rank cannot add %" PRId64 " rows", transfer->rows);
    pt_transfer_room(transfer, array, room);
    if (transfer->verb == PT_DO_APPEND_ROWS) room->high[0] = transfer->rows;
    return true;
}

static bool check_mesh(const pt_mesh *mesh, pt_box room, pt_error *err) {
    if (room.high[0] == PT_HUGE) room.high[0] = mesh->shape[0];
    return !memcmp(mesh->shape, room.high, (size_t)room.ndim * sizeof *room.high) ||
           pt_fail(err, PT_E_ARGUMENT, "the layout is for the shape %s where %s is needed",
                   pt_phrase_shape(room.ndim, mesh->shape).text, pt_phrase_shape(room.ndim, room.high).text);
}

static bool check_layout(const pt_transfer *transfer, const pt_box *room, pt_error *err) {
    const pt_layout *layout = &transfer->layout->layout;
    if (transfer->layout->context != transfer->array->dataset->context)
        return pt_fail(err, PT_E_ARGUMENT, "the layout is of another context");
    if (layout->all.ndim != room->ndim)
        return pt_fail(err, PT_E_ARGUMENT, "the layout has %d dimensions where %d are needed", layout->all.ndim,
                       room->ndim);
    if (layout->routing) return check_mesh(&layout->routing->mesh, *room, err);
    pt_box bounds;
    for (int d = 0; d < room->ndim && pt_box_set_bounds(&layout->all, &bounds); d++)
        if (bounds.high[d] > room->high[d])
            return pt_fail(err, PT_E_ARGUMENT,
                           "a box of the layout reaches to %" PRId64 " along its axis %d, whose length is %" PRId64,
                           bounds.high[d], d, room->high[d]);
    return true;
}

static bool check_buffers(const pt_transfer *transfer, const pt_box *room, int rank, pt_error *err) {
    bool missing = !transfer->data && !transfer->box_data;
    const pt_routing *routing = transfer->layout ? transfer->layout->layout.routing : NULL;
    if (!transfer->layout || routing) {
        bool has_cells = routing ? routing->holder.count && pt_mesh_index_cells(&routing->mesh) : pt_box_cells(room);
        missing = has_cells && (missing || (transfer->box_data && !transfer->box_data[0]));
    } else {
        const pt_box_set *set = &transfer->layout->layout.all;
        int64_t first = pt_box_set_first_of(set, rank), end = pt_box_set_first_of(set, rank + 1);
        missing = missing && first < end;
        for (int64_t i = first; transfer->box_data && i < end; i++)
            missing = missing || !transfer->box_data[pt_box_set_record(set, i)[PT_BOX_ORIGIN]];
    }
    return !missing || pt_fail(err, PT_E_ARGUMENT, "the buffer is NULL, but this rank has cells");
}

bool pt_check_source(const pt_array *array, pt_error *err) {
    if (array->packing && array->packing->stream)
        return pt_fail(err, PT_E_STATE, "%s can be read once it is closed", array->store->name);
    return !array->parted || pt_fail(err, PT_E_STATE, "%s can be read once it is committed", array->store->name);
}

bool pt_check_target(const pantile_array *handle, const pt_array *array, pt_error *err) {
    if ((!handle->dataset->is_guest && !pt_dataset_check_writable(handle->dataset, handle->position, err)) ||
        !pt_check_not_shrunk(handle->dataset, handle->position, err))
        return false;
    handle->dataset->states[handle->position].targeted = true;
    const char *computed = array->reduction ? "a reduction" : array->where ? "a view with a condition" : NULL;
    if (computed) pt_error_set(err, PT_E_ARGUMENT, "%s cannot be written to", computed);
    return (!computed && pt_chain_check_encodes(&array->node->chain, err)) ||
           pt_store_blame(array->store, array->node->path, err);
}

static bool check_transfer(const pantile_context *context, const pt_transfer *transfer, pt_error *err) {
    pt_array array;
    bool reads = transfer->verb == PT_DO_READ;
    if (!pt_check_type(transfer->type, err) || !pt_array_resolve(transfer->array, &array, err) ||
        !(reads ? pt_check_source(&array, err) : pt_check_target(transfer->array, &array, err)))
        return false;
    pt_type own = pt_array_type(&array), given = (pt_type)transfer->type;
    pt_box room;
    return (pt_convert_check(reads ? given : own, reads ? own : given, err) &&
            find_room(transfer, &array, &room, err) && (!transfer->layout || check_layout(transfer, &room, err)) &&
            check_buffers(transfer, &room, context->engine.team.rank, err)) ||
           pt_store_blame(array.store, array.node->path, err);
}

static bool settle(pantile_context *context, const pt_transfer *transfers, int count, bool ok, pt_error *err) {
    pt_argument arguments[] = {{"the list of calls", (uint64_t)count}, {"array", 0}, {"layout", 0}};
    for (const pt_transfer *transfer = transfers; ok && transfer < transfers + count; transfer++) {
        ok = check_transfer(context, transfer, err);
        uint64_t facts[] = {transfer->verb, pt_array_digest(transfer->array),
                            transfer->layout ? (uint64_t)transfer->layout->serial : 0};
        for (int i = 0; i < PT_COUNT(arguments); i++)
            arguments[i].digest = pt_digest(arguments[i].digest, &facts[i], sizeof *facts);
    }
    return pt_settle(context, "transfer", ok, arguments, PT_COUNT(arguments), NULL, 0, err);
}

/* How many transfers from the first can be one operation, with the result of running them in turn. */
static int count_together(const pt_transfer *transfers, int count) {
    bool reads = transfers->verb == PT_DO_READ;
    for (int i = 1; i < count; i++) {
        const pantile_array *array = transfers[i].array;
        if (reads != (transfers[i].verb == PT_DO_READ) || array->reduces != transfers->array->reduces) return i;
        for (int earlier = 0; !reads && earlier < i; earlier++)
            if (transfers[earlier].array->dataset == array->dataset &&
                transfers[earlier].array->position == array->position)
                return i;
    }
    return count;
}

void pt_note_failed_writes(pantile_context *context, const pt_transfer *transfers, int count) {
    pantile_dataset *dataset;
    LIST_FOREACH(dataset, &context->datasets, link) {
        int64_t written = 0;
        for (int i = 0; i < count; i++)
            written = written ||
                      (transfers[i].verb != PT_DO_READ && transfers[i].array && transfers[i].array->dataset == dataset);
        if (context->in_step) pt_team_max(&context->engine.team, &written, 1);
        dataset->write_failed = dataset->write_failed || ((written || !context->in_step) && dataset->writable);
    }
}

static pantile_status run(pantile_context *context, const pt_transfer *transfers, int count, bool ok, pt_error *err) {
    ok = settle(context, transfers, count, ok, err);
    for (int first = 0, together; ok && first < count; first += together) {
        together = count_together(transfers + first, count - first);
        ok = pt_run_transfers(context, transfers + first, together, err);
    }
    pt_pool_shrink_cache(&context->engine.pool, PT_IDLE_CACHE);
    if (!ok) pt_note_failed_writes(context, transfers, count);
    return pt_conclude(ok, err);
}

static pantile_status submit(pt_transfer transfer) {
    if (!transfer.array) return pt_missing("array");
    pantile_context *context = transfer.array->dataset->context;
    pt_error err;
    static const char *const names[] = {[PT_DO_READ] = "pantile_read",
                                        [PT_DO_WRITE] = "pantile_write",
                                        [PT_DO_APPEND] = "pantile_append",
                                        [PT_DO_APPEND_ROWS] = "pantile_append_rows"};
    PT_TRACE_CALL_AS(context, names[transfer.verb]);
    if (!context->in_batch) return run(context, &transfer, 1, true, &err);
    pt_transfer *entry = pt_list_add(&context->batch, 1, &context->batch_error);
    if (entry) *entry = transfer;
    return PANTILE_OK;
}

pantile_status pantile_write(pantile_array *array, pantile_layout *layout, pantile_type type, const void *data) {
    return submit((pt_transfer){PT_DO_WRITE, array, layout, type, .data = (void *)data});
}

pantile_status pantile_read(pantile_array *array, pantile_layout *layout, pantile_type type, void *data) {
    return submit((pt_transfer){PT_DO_READ, array, layout, type, .data = data});
}

pantile_status pantile_append(pantile_array *array, pantile_layout *layout, pantile_type type, const void *data) {
    return submit((pt_transfer){PT_DO_APPEND, array, layout, type, .data = (void *)data});
}

pantile_status pantile_append_rows(pantile_array *array, int64_t rows, pantile_type type, const void *data) {
    return submit((pt_transfer){PT_DO_APPEND_ROWS, array, .type = type, .data = (void *)data, .rows = rows});
}

pantile_status pantile_write_boxes(pantile_array *array, pantile_layout *layout, pantile_type type,
                                   const void *const *data) {
    return submit((pt_transfer){PT_DO_WRITE, array, layout, type, .box_data = (void *const *)data});
}

pantile_status pantile_read_boxes(pantile_array *array, pantile_layout *layout, pantile_type type, void *const *data) {
    return submit((pt_transfer){PT_DO_READ, array, layout, type, .box_data = data});
}

pantile_status pantile_append_boxes(pantile_array *array, pantile_layout *layout, pantile_type type,
                                    const void *const *data) {
    return submit((pt_transfer){PT_DO_APPEND, array, layout, type, .box_data = (void *const *)data});
}

pantile_status pantile_batch_begin(pantile_context *context) {
    if (!context) return pt_missing("context");
    pt_error err;
    if (context->in_batch) return pt_conclude(pt_fail(&err, PT_E_STATE, "a batch is already open"), &err);
    context->in_batch = true;
    context->batch_error.status = PT_OK;
    return PANTILE_OK;
}

pantile_status pantile_batch_end(pantile_context *context) {
    if (!context) return pt_missing("context");
    PT_TRACE_CALL(context);
    pt_error err = context->batch_error;
    if (!context->in_batch) pt_error_set(&err, PT_E_STATE, "no batch is open");
    context->in_batch = false;
    pantile_status status = run(context, context->batch.entries, (int)context->batch.count, err.status == PT_OK, &err);
    pt_list_free(&context->batch);
    return status;
}

bool pt_batch_forget(pantile_context *context, const void *handle) {
    bool found = false;
    for (int64_t i = 0; i < context->batch.count; i++) {
        pt_transfer *transfer = (pt_transfer *)context->batch.entries + i;
        if (transfer->array != handle && transfer->layout != handle) continue;
        if (transfer->array == handle) transfer->array = NULL;
        pt_error_set(&context->batch_error, PT_E_STATE, "an array or layout of the batch was freed before its end");
        found = true;
    }
    return found;
}
