#include <inttypes.h>
#include <stdlib.h>

#include "mpi/api/handles.h"
#include "mpi/engine/backstage.h"

static bool add_boxes(pantile_layout *handle, int64_t boxes, const int64_t *starts, const int64_t *counts,
                      const int64_t *halo, pt_error *err) {
    pt_box box = {.ndim = handle->layout.all.ndim};
    if (boxes < 0 || boxes > INT32_MAX)
        return pt_fail(err, PT_E_ARGUMENT, "a rank cannot have %" PRId64 " boxes", boxes);
    if (boxes && box.ndim && (!starts || !counts))
        return pt_fail(err, PT_E_ARGUMENT, "a box needs its start and its count");
    /* Taking every rank to have about as many, with their records, their tree and a copy for overlaps. */
    pt_engine *engine = &handle->context->engine;
    int64_t shared = (int64_t)engine->team.size * 8 * (box.ndim + 2) * PT_SIZEOF(int64_t);
    pt_backstage_await_room(engine, pt_times(boxes + 1, 2 * PT_SIZEOF(pt_held_box) + shared));
    for (int64_t i = 0; i < boxes; i++) {
        for (int d = 0; d < box.ndim; d++) {
            int64_t start = starts[i * box.ndim + d], count = counts[i * box.ndim + d];
            if (start < 0 || count < 0 || pt_plus(start, count) == PT_HUGE)
                return pt_fail(err, PT_E_ARGUMENT,
                               "a box cannot have the start %" PRId64 " and the count %" PRId64 " along axis %d", start,
                               count, d);
            box.low[d] = start;
            box.high[d] = start + count;
        }
        if (!pt_layout_add(&handle->layout, engine, &box, halo, err)) return false;
    }
    return true;
}

static bool start_layout(pantile_context *context, int32_t ndim, const pt_options *options, pantile_layout **out,
                         pt_error *err) {
    if (ndim < 0 || ndim > PT_MAX_DIMS)
        return pt_fail(err, PT_E_ARGUMENT, "a layout has 0 to %d dimensions, not %d", PT_MAX_DIMS, ndim);
    pantile_layout *handle = *out = calloc(1, sizeof *handle);
    if (!handle) return pt_fail_memory(err);
    handle->context = context;
    handle->serial = context->serials;
    pt_layout_init(&handle->layout, &context->engine, ndim, (int)options->overlap);
    LIST_INSERT_HEAD(&context->layouts, handle, link);
    return true;
}

pantile_status pantile_layout_boxes(pantile_context *context, int32_t ndim, int64_t boxes, const int64_t *starts,
                                    const int64_t *counts, const int64_t *halo, const char *text,
                                    pantile_layout **out) {
    if (!context) return pt_missing("context");
    PT_TRACE_CALL(context);
    pt_error err;
    pt_options options = context->options;
    if (out) *out = NULL;
    context->serials++;
    bool ok = pt_check_place(out, "layout", &err) && pt_options_parse(&options, text, PT_FOR_LAYOUT, &err) &&
              start_layout(context, ndim, &options, out, &err) && add_boxes(*out, boxes, starts, counts, halo, &err);
    ok = pt_settle(context, "layout", ok, &(pt_argument){"ndim", (uint64_t)ndim}, 1, &options, PT_FOR_LAYOUT, &err) &&
         ok && pt_layout_share(&(*out)->layout, &context->engine, true, &err);
    if (!ok) pantile_layout_free(out);
    return pt_conclude(ok, &err);
}

pantile_status pantile_layout_box(pantile_context *context, int32_t ndim, const int64_t *start, const int64_t *count,
                                  const int64_t *halo, pantile_layout **layout) {
    return pantile_layout_boxes(context, ndim, 1, start, count, halo, NULL, layout);
}

static bool describe_mesh(pt_mesh *mesh, const int64_t *shape, pt_error *err) {
    if (mesh->axes < 1 || mesh->first_axis < 0 || mesh->first_axis > mesh->ndim - mesh->axes)
        return pt_fail(err, PT_E_ARGUMENT, "indices cannot number %d axes from axis %d of %d dimensions", mesh->axes,
                       mesh->first_axis, mesh->ndim);
    if (!shape) return pt_fail(err, PT_E_ARGUMENT, "the shape is NULL");
    int64_t cells = 1;
    for (int d = 0; d < mesh->ndim; d++) {
        if (shape[d] < 0) return pt_fail(err, PT_E_ARGUMENT, "an axis cannot have the length %" PRId64, shape[d]);
        cells = pt_times(cells, pt_max(1, mesh->shape[d] = shape[d]));
    }
    return cells <= PT_MAX_ARRAY_BYTES || pt_fail(err, PT_E_LIMIT, "the shape has more cells than any array");
}

static bool check_indices(const pt_mesh *mesh, int64_t count, const int64_t *indices, pt_error *err) {
    if (count < 0 || count > INT32_MAX)
        return pt_fail(err, count < 0 ? PT_E_ARGUMENT : PT_E_LIMIT, "a rank has 0 to %d indices, not %" PRId64,
                       INT32_MAX, count);
    if (count && !indices) return pt_fail(err, PT_E_ARGUMENT, "the list of indices is NULL");
    if (pt_times(count, pt_mesh_index_cells(mesh)) > PT_MAX_ARRAY_BYTES / PT_MAX_CELL)
        return pt_fail(err, PT_E_LIMIT, "the indices stand for more cells than any memory holds");
    int64_t size = pt_mesh_size(mesh);
    for (int64_t i = 0; i < count; i++)
        if (indices[i] >= size)
            return pt_fail(err, PT_E_ARGUMENT,
                           "the index %" PRId64 ", at place %" PRId64
                           " of the list, is past the end of a mesh of %" PRId64,
                           indices[i], i, size);
    return true;
}

pantile_status pantile_layout_indices(pantile_context *context, int32_t ndim, const int64_t *shape, int32_t first_axis,
                                      int32_t axes, int64_t count, const int64_t *indices, const char *text,
                                      pantile_layout **out) {
    if (!context) return pt_missing("context");
    PT_TRACE_CALL(context);
    pt_error err;
    pt_options options = context->options;
    pt_mesh mesh = {ndim, first_axis, .axes = axes};
    if (out) *out = NULL;
    context->serials++;
    bool ok = pt_check_place(out, "layout", &err) && pt_options_parse(&options, text, PT_FOR_LAYOUT, &err) &&
              start_layout(context, ndim, &options, out, &err) && describe_mesh(&mesh, shape, &err) &&
              check_indices(&mesh, count, indices, &err);
    pt_argument arguments[] = {{"ndim", (uint64_t)ndim},
                               {"shape", pt_digest(0, mesh.shape, sizeof mesh.shape)},
                               {"first_axis", (uint64_t)first_axis},
                               {"axes", (uint64_t)axes}};
    ok = pt_settle(context, "layout_indices", ok, arguments, PT_COUNT(arguments), &options, PT_FOR_LAYOUT, &err) &&
         ok && pt_routing_new(&context->engine, &mesh, indices, count, &(*out)->layout.routing, &err);
    if (!ok) pantile_layout_free(out);
    return pt_conclude(ok, &err);
}

void pantile_layout_free(pantile_layout **handle) {
    if (!handle || !*handle) return;
    pt_batch_forget((*handle)->context, *handle);
    pt_layout_free(&(*handle)->layout);
    LIST_REMOVE(*handle, link);
    free(*handle);
    *handle = NULL;
}
