/* Sweeping: what lies beyond an array's shape may be a killed job's or a shrunk array's, and must never show again. */
#include <stdlib.h>

#include "drivers/format/removal.h"
#include "mpi/engine/batches.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/requests.h"
#include "mpi/engine/source.h"

typedef struct {
    pt_engine *engine;
    const pt_array *array;
    bool everything;
    pt_node padded;    /* the array, grown along those axes to the end of its last groups */
    pt_box_set edges;  /* on rank 0: the parts of stored groups that reach past the shape */
    pt_buffer outside; /* on rank 0: the keys of the groups that are all beyond it */
} sweeper;

static bool sweep_group(sweeper *s, const int64_t *group, pt_error *err) {
    const pt_grid *grid = &s->array->node->grid;
    bool outside = s->everything;
    for (int d = 0; d < grid->ndim; d++)
        outside = outside || pt_times(group[d], grid->group[d] * grid->tile[d]) >= grid->shape[d];
    if (outside) {
        char key[PT_MAX_KEY];
        s->array->format->key(s->array->node, group, key);
        pt_list_key(&s->outside, key);
        return true;
    }

    pt_box tiles, cells, inside, beyond[2 * PT_MAX_DIMS + 1];
    pt_grid_group_tiles(&s->padded.grid, group, &tiles);
    pt_grid_cells(&s->padded.grid, &tiles, &cells);
    pt_box_whole(&inside, grid->ndim, grid->shape);
    int count = pt_box_subtract(&cells, &inside, beyond);
    /* Here a box's rank is the one that is to write it. */
    int rank = (int)(s->edges.records.count % s->engine->team.size);
    for (int i = 0; i < count; i++)
        if (!pt_box_set_add(&s->edges, rank, 0, &beyond[i], err)) return false;
    return true;
}

static bool check_only_tiles(const pt_array *array, const pt_request *listing, pt_error *err) {
    int64_t group[PT_MAX_DIMS];
    for (const char *key = NULL; (key = pt_next_name(listing->data, listing->moved, key));) {
        if (array->format->parse_key(array->node, key, group)) continue;
        pt_error_set(err, PT_E_EXISTS, "it already holds '%s', which is no tile of the new array", key);
        return pt_store_blame(array->store, array->node->path, err);
    }
    return true;
}

static bool refuse_link(const pt_array *array, pt_error *err) {
    pt_error_set(
        err, PT_E_UNSUPPORTED,
        "it has a linked folder, in which tiles beyond its shape cannot be removed; link the whole array or dataset");
    return pt_store_blame(array->store, array->node->path, err);
}

static bool sweep_listing(sweeper *s, pt_error *err) {
    const pt_array *array = s->array;
    pt_request listing = {PT_LIST_ALL, .key = array->node->path};
    bool ok = pt_run_requests(s->engine, array->store, &listing, 1, err);
    ok = ok && (!listing.past_link || refuse_link(array, err)) &&
         (!s->everything || check_only_tiles(array, &listing, err));
    for (const char *key = NULL; ok && (key = pt_next_name(listing.data, listing.moved, key));) {
        int64_t group[PT_MAX_DIMS];
        if (array->format->parse_key(array->node, key, group)) ok = sweep_group(s, group, err);
    }
    pt_own_source own = pt_source_alone(s->engine, array->store);
    ok = ok && pt_remove_keys(&own.source, &s->outside, 0, 1, err);
    free(listing.data);
    free(s->outside.bytes);
    return ok;
}

/* Cutting a shared object to its size drops all that lies beyond. */
static bool cut_shared(pt_engine *engine, const pt_array *array, bool everything, pt_error *err) {
    char key[PT_MAX_KEY];
    pt_array_key(array, (int64_t[PT_MAX_DIMS]){0}, key);
    pt_request request = {PT_RESIZE, key, .size = everything ? 0 : array->format->shared_size(array->node)};
    return pt_team_agree(&engine->team, pt_run_requests(engine, array->store, &request, engine->team.rank == 0, err),
                         err);
}

bool pt_sweep(pt_engine *engine, const pt_array *array, unsigned axes, bool everything, pt_error *err) {
    if (array->packing || array->format->layering) return true; /* a tile that no index names is nowhere */
    if (!pt_brief_store(engine, array->store, err) || !pt_array_prepare(array, err)) return false;
    if (array->format->shared_size) return cut_shared(engine, array, everything, err);
    sweeper s = {engine, array, everything, .padded = *array->node};
    pt_grid *grid = &s.padded.grid;
    for (int d = 0; d < grid->ndim; d++)
        if (axes >> d & 1) grid->shape[d] = pt_round_up(grid->shape[d], grid->group[d] * grid->tile[d]);
    pt_array padded = *array;
    padded.node = &s.padded;
    pt_box_set edges;
    pt_box_set_init(&s.edges, grid->ndim, &engine->pool);
    pt_box_set_init(&edges, grid->ndim, &engine->pool);
    bool ok = pt_team_agree(&engine->team, engine->team.rank != 0 || sweep_listing(&s, err), err);
    ok = ok && pt_team_gather(&engine->team, &s.edges.records, &edges.records, err) &&
         (array->node->type ? pt_write_fill(engine, &padded, &edges, err)
                            : !edges.records.count || pt_append_strings(engine, array, NULL, NULL, 0, err));
    pt_box_set_free(&s.edges);
    pt_box_set_free(&edges);
    return ok;
}
