#include "mpi/engine/layout.h"

#include <inttypes.h>

#include "lib/base/text.h"

#define OVERLAP_ADVICE                                                                                                 \
    "to write them, give the layout overlap=lowest_rank, or overlap=replicated where the values are the same"

void pt_layout_init(pt_layout *layout, pt_engine *engine, int ndim, int overlap) {
    *layout = (pt_layout){.held = PT_LIST_OF(pt_held_box, &engine->pool), .overlap = overlap};
    pt_box_set_init(&layout->all, ndim, &engine->pool);
    pt_box_set_init(&layout->distinct, ndim, &engine->pool);
}

void pt_layout_free(pt_layout *layout) {
    pt_routing_free(&layout->routing);
    pt_box_set_free(&layout->all);
    pt_box_set_free(&layout->distinct);
    pt_list_free(&layout->held);
}

bool pt_layout_add(pt_layout *layout, const pt_engine *engine, const pt_box *box, const int64_t *halo, pt_error *err) {
    pt_held_box *held = pt_list_add(&layout->held, 1, err);
    if (!held) return false;
    int64_t cells = 1;
    for (int64_t d = box->ndim - 1; d >= 0; d--) {
        int64_t before = halo ? halo[2 * d] : 0, after = halo ? halo[2 * d + 1] : 0;
        if (before < 0 || after < 0) return pt_fail(err, PT_E_ARGUMENT, "a halo cannot be negative");
        held->corner[d] = box->low[d] - before;
        held->stride[d] = cells;
        cells = pt_times(cells, pt_plus(box->high[d] - box->low[d], pt_plus(before, after)));
    }
    held->before = layout->held_cells;
    layout->held_cells = pt_plus(layout->held_cells, cells);
    if (layout->held_cells > PT_MAX_ARRAY_BYTES / PT_MAX_CELL)
        return pt_fail(err, PT_E_LIMIT, "the boxes hold more cells than any memory");
    return pt_box_set_add(&layout->all, engine->team.rank, layout->held.count - 1, box, err);
}

/* Replaces this rank's boxes by those of all. */
static bool share_boxes(pt_box_set *set, pt_engine *engine, bool ok, pt_error *err) {
    pt_list own = set->records;
    pt_box_set_init(set, set->ndim, &engine->pool);
    ok = pt_team_agree(&engine->team, ok, err) && pt_team_gather(&engine->team, &own, &set->records, err);
    pt_list_free(&own);
    return ok && pt_team_agree(&engine->team, pt_box_set_index(set, err), err);
}

bool pt_layout_share(pt_layout *layout, pt_engine *engine, bool ok, pt_error *err) {
    double start = pt_now();
    ok = share_boxes(&layout->all, engine, ok, err);
    pt_engine_time(engine, PT_STAT_PLAN_SECONDS, start);
    return ok;
}

static bool add_box_of(pt_layout *layout, const pt_engine *engine, int rank, const pt_box *box, pt_error *err) {
    return rank == engine->team.rank ? pt_layout_add(layout, engine, box, NULL, err)
                                     : pt_box_set_add(&layout->all, rank, 0, box, err);
}

bool pt_layout_replicate(pt_layout *layout, pt_engine *engine, const pt_box *box, pt_error *err) {
    pt_layout_init(layout, engine, box->ndim, PT_OVERLAP_REPLICATED);
    layout->checked = layout->everywhere = true;
    layout->overlaps = engine->team.size > 1;
    for (int rank = 0; rank < engine->team.size; rank++)
        if (!add_box_of(layout, engine, rank, box, err)) return false;
    return pt_box_set_index(&layout->all, err) &&
           (!layout->overlaps ||
            (pt_box_set_add(&layout->distinct, 0, 0, box, err) && pt_box_set_index(&layout->distinct, err)));
}

bool pt_layout_stack(pt_layout *layout, pt_engine *engine, const pt_box *box, const int64_t *rows, int64_t stride,
                     pt_error *err) {
    pt_layout_init(layout, engine, box->ndim, PT_OVERLAP_ERROR);
    layout->checked = true;
    pt_box own = *box;
    own.high[0] = 0;
    for (int rank = 0; rank < engine->team.size; rank++) {
        own.low[0] = own.high[0];
        own.high[0] = pt_plus(own.low[0], rows[rank * stride]);
        if (!add_box_of(layout, engine, rank, &own, err)) return false;
    }
    return pt_box_set_index(&layout->all, err);
}

/* Adds a run of the mesh, which starts at `place` among the `places` of its router. */
static bool add_run(pt_layout *layout, const pt_engine *engine, const pt_mesh *mesh, const pt_slice *slice, int router,
                    const pt_box *run, pt_range places, int64_t place, pt_error *err) {
    int first = mesh->first_axis, end = first + mesh->axes;
    pt_box box = {.ndim = mesh->ndim};
    for (int d = 0; d < box.ndim; d++) {
        const pt_box *from = d >= first && d < end ? run : &slice->box;
        int axis = d < first ? d : d < end ? d - first : d - mesh->axes + 1;
        box.low[d] = from->low[axis];
        box.high[d] = from->high[axis];
    }
    if (!add_box_of(layout, engine, router, &box, err)) return false;
    if (router != engine->team.rank) return true;
    /* A run's cells are adjacent, but the rows before the mesh hold all the router's runs. */
    pt_held_box *held = (pt_held_box *)layout->held.entries + layout->held.count - 1;
    held->before = (place - places.low) * held->stride[end - 1];
    for (int d = 0; d < first; d++) held->stride[d] = held->stride[d] / pt_box_cells(run) * (places.high - places.low);
    return true;
}

bool pt_layout_of_slice(pt_layout *layout, pt_engine *engine, const pt_mesh *mesh, const pt_slice *slice,
                        pt_error *err) {
    pt_layout_init(layout, engine, mesh->ndim, PT_OVERLAP_ERROR);
    layout->checked = true;
    pt_box whole, run;
    pt_box_whole(&whole, mesh->axes, mesh->shape + mesh->first_axis);
    pt_range places = pt_slice_places(slice, mesh, engine->team.rank);
    for (int64_t i = 0; i < mesh->spans.count; i++) {
        const pt_span *span = (const pt_span *)mesh->spans.entries + i;
        int router = pt_mesh_router(mesh, span->range.low);
        pt_range range = pt_slice_range(slice, mesh, router);
        int64_t end = pt_min(range.high, span->range.high);
        for (int64_t index = pt_max(range.low, span->range.low); index < end; index += pt_box_cells(&run)) {
            pt_box_run(&whole, index, end, &run);
            if (!add_run(layout, engine, mesh, slice, router, &run, places, span->before + index - span->range.low,
                         err))
                return false;
        }
    }
    return pt_box_set_index(&layout->all, err);
}

static bool refuse_repeat(const pt_routing *routing, pt_error *err) {
    const int64_t *ranks = routing->clashing_ranks;
    if (ranks[0] == ranks[1])
        return pt_fail(err, PT_E_ARGUMENT, "two places of rank %" PRId64 " have the index %" PRId64 "; " OVERLAP_ADVICE,
                       ranks[0], routing->clash);
    return pt_fail(err, PT_E_ARGUMENT,
                   "places of ranks %" PRId64 " and %" PRId64 " have the index %" PRId64 "; " OVERLAP_ADVICE, ranks[0],
                   ranks[1], routing->clash);
}

static bool refuse_overlap(const pt_box_set *boxes, const int64_t clash[2], pt_error *err) {
    pt_box first, second;
    pt_box_set_get(boxes, clash[0], &first);
    pt_box_set_get(boxes, clash[1], &second);
    pt_box_clip(&first, &second);
    return pt_fail(err, PT_E_ARGUMENT, "boxes of ranks %d and %d overlap at cell %s; " OVERLAP_ADVICE,
                   pt_box_set_rank(boxes, clash[0]), pt_box_set_rank(boxes, clash[1]),
                   pt_phrase_shape(first.ndim, first.low).text);
}

bool pt_layout_check_writable(pt_layout *layout, pt_engine *engine, pt_error *err) {
    if (layout->checked) return true;
    if (layout->routing)
        return layout->routing->clash < 0 || layout->overlap != PT_OVERLAP_ERROR || refuse_repeat(layout->routing, err);
    int64_t clash[2] = {-1, -1};
    bool ok = pt_box_set_own_cells(&layout->all, engine->team.rank, &layout->distinct, clash, err);
    if (ok && clash[0] >= 0 && layout->overlap == PT_OVERLAP_ERROR) ok = refuse_overlap(&layout->all, clash, err);
    pt_team_max(&engine->team, clash, 1);
    layout->overlaps = clash[0] >= 0;
    ok = layout->overlaps ? share_boxes(&layout->distinct, engine, ok, err) : pt_team_agree(&engine->team, ok, err);
    if (!ok || !layout->overlaps) pt_box_set_free(&layout->distinct);
    return layout->checked = ok;
}

int64_t pt_layout_distinct_cells(const pt_layout *layout) {
    const pt_mesh *mesh = layout->routing ? &layout->routing->mesh : NULL;
    return mesh ? pt_times(pt_mesh_covered_before(mesh, PT_HUGE), pt_mesh_index_cells(mesh))
                : pt_layout_distinct(layout)->cells;
}

int64_t pt_layout_rows(const pt_layout *layout) {
    pt_box bounds;
    if (layout->routing) return layout->routing->mesh.shape[0];
    return pt_box_set_bounds(&layout->all, &bounds) ? bounds.high[0] : 0;
}
