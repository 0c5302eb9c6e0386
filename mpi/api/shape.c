/* Resizing arrays. */
#include "mpi/api/handles.h"
#include "mpi/engine/operations.h"

bool pt_check_not_shrunk(const pantile_dataset *dataset, int position, pt_error *err) {
    const pt_node *node = dataset->catalog.nodes[position];
    const pt_node_state *state = &dataset->states[position];
    for (int d = 0; state->changed && d < node->grid.ndim; d++) {
        if (node->grid.shape[d] >= state->committed_shape[d]) continue;
        pt_error_set(err, PT_E_STATE,
                     "commit its shrink before writing or growing it, since a rollback needs the cells that it drops");
        return pt_store_blame(dataset->store, node->path, err);
    }
    return true;
}

typedef struct {
    pt_grid resized;
    unsigned growing, shrinking; /* a bit for each axis */
} change;

static change change_to(const pt_grid *grid, const int64_t *shape) {
    change c = {.resized = *grid};
    for (int d = 0; d < grid->ndim; d++) {
        c.resized.shape[d] = shape[d];
        c.growing |= (unsigned)(shape[d] > grid->shape[d]) << d;
        c.shrinking |= (unsigned)(shape[d] < grid->shape[d]) << d;
    }
    return c;
}

bool pt_dataset_allow_resize(pantile_dataset *dataset, int position, const int64_t *shape, pt_error *err) {
    const pt_node *node = dataset->catalog.nodes[position];
    const pt_format *format = dataset->format;
    change c = change_to(&node->grid, shape);
    if (!c.growing && !c.shrinking) return true;
    if (dataset->states[position].ticketed) {
        pt_error_set(err, PT_E_STATE, "its tickets have its shape, so commit before changing that");
        return pt_store_blame(dataset->store, node->path, err);
    }
    if (dataset->parted)
        return pt_fail(err, PT_E_UNSUPPORTED, "%s: in a bucket, a %s file cannot be resized or appended to; Zarr can",
                       dataset->store->name, format->suffix);
    const pt_packing *packing = dataset->packing;
    if (c.shrinking && packing && (packing->stream || packing->changed))
        return pt_fail(err, packing->stream ? PT_E_UNSUPPORTED : PT_E_STATE, "%s: %s", dataset->store->name,
                       packing->stream ? "in a bucket, an array of this format cannot shrink; Zarr's can"
                                       : "commit what was written before an array of this format shrinks");
    if (!pt_grid_check(&c.resized, pt_type_size(node->type), err) ||
        (format->check_shape && !format->check_shape(node, shape, err)))
        return pt_store_blame(dataset->store, node->path, err);
    return (!c.growing || pt_check_not_shrunk(dataset, position, err)) &&
           pt_dataset_will_change(dataset, position, err);
}

bool pt_dataset_apply_resize(pantile_dataset *dataset, int position, const int64_t *shape, bool rewritten,
                             pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_array array = pt_dataset_array(dataset, position);
    pt_grid *grid = &dataset->catalog.nodes[position]->grid;
    change c = change_to(grid, shape);
    unsigned growing = c.growing, shrinking = c.shrinking, *clean = &dataset->states[position].clean_axes;
    if (!growing && !shrinking) return true;

    bool sweeps = (growing & ~*clean) && !rewritten && !dataset->needs_room;
    if (sweeps && !pt_sweep(engine, &array, growing, false, err)) return false;
    /* Growth along one axis can move leftovers from a corner to the edge of another. */
    if (*clean != ~0U) *clean = __builtin_popcount(growing) == 1 && (sweeps || *clean == growing) ? growing : 0;
    if (shrinking) *clean = 0;
    pt_grid before = *grid;
    *grid = c.resized;
    /* A shared object has to be as long as its array. Nothing of an array that was never committed needs keeping. */
    bool settles_now = (growing && dataset->format->shared_size) || (shrinking && position >= dataset->committed_nodes);
    if (!settles_now || dataset->needs_room || pt_sweep(engine, &array, shrinking, false, err)) return true;
    /* A commit must not name cells that the object has no room for, or that are half swept. */
    *grid = before;
    *clean = 0;
    dataset->write_failed = dataset->write_failed || shrinking;
    return false;
}

bool pt_dataset_resize(pantile_dataset *dataset, int position, const int64_t *shape, bool rewritten, pt_error *err) {
    return pt_team_agree(&dataset->context->engine.team, pt_dataset_allow_resize(dataset, position, shape, err), err) &&
           pt_dataset_apply_resize(dataset, position, shape, rewritten, err);
}

pantile_status pantile_resize(pantile_array *handle, const int64_t *shape) {
    if (!handle) return pt_missing("array");
    PT_TRACE_CALL(handle->dataset->context);
    pantile_dataset *dataset = handle->dataset;
    pt_error err;
    pt_array array;
    bool ok = pt_array_resolve(handle, &array, &err) && pt_dataset_check_writable(dataset, handle->position, &err);
    if (ok && (handle->is_view || (!shape && array.view.ndim)))
        ok = pt_fail(&err, PT_E_ARGUMENT, "%s", shape ? "a view cannot be resized" : "the shape is NULL");
    pt_argument arguments[] = {{"array", pt_array_digest(handle)},
                               {"shape", ok ? pt_digest(0, shape, (size_t)array.view.ndim * sizeof *shape) : 0}};
    ok = pt_settle(dataset->context, "resize", ok, arguments, PT_COUNT(arguments), NULL, 0, &err) && ok &&
         (!shape || pt_dataset_resize(dataset, handle->position, shape, false, &err));
    return pt_conclude(ok, &err);
}
