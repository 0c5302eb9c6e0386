#include "mpi/api/drafts.h"

#include <stdlib.h>

void pt_versions_stamp(pantile_dataset *dataset) {
    pt_versions *versions = dataset->versions;
    pt_stack_state state = pt_versions_state(dataset);
    versions->stamp = pt_max(pt_epoch_ms(), pt_max(versions->stamp, state.latest) + 1);
    versions->look = state.looks;
    pt_team_broadcast(&dataset->context->engine.team, &versions->stamp, sizeof versions->stamp);
}

bool pt_versions_begin(pantile_dataset *dataset, pt_error *err) {
    if (pt_dataset_has_iterators(dataset))
        return pt_fail(err, PT_E_STATE, "%s: close its iterators before it is written", dataset->store->name);
    if (dataset->versions && dataset->versions->stamp > pt_versions_state(dataset).latest) return true;
    if (!dataset->versions && (dataset->versions = calloc(1, sizeof *dataset->versions))) {
        dataset->versions->uncounted.limit = PT_HUGE;
        dataset->versions->drafts = PT_LIST_OF(pt_draft, &dataset->versions->uncounted);
    }
    if (!pt_team_agree(&dataset->context->engine.team, dataset->versions || pt_fail_memory(err), err) ||
        !dataset->versions || !pt_versions_look(dataset, err))
        return false;
    pt_versions_stamp(dataset);
    return true;
}

/* The array's cells from the first to the last in a box of a view's. */
static pt_box span_of(const pt_view *view, const pt_box *box) {
    pt_box cells = {.ndim = view->ndim};
    for (int d = 0, visible = 0; d < view->ndim; d++) {
        bool hidden = pt_view_hides(view, d);
        cells.low[d] = view->start[d] + (hidden ? 0 : box->low[visible] * view->step[d]);
        cells.high[d] = view->start[d] + (hidden ? 0 : (box->high[visible++] - 1) * view->step[d]) + 1;
    }
    return cells;
}

/* A draft of just these cells that lacks the array's file, and that nothing written later to the array covers. */
static pt_draft *find_draft(const pantile_dataset *dataset, const pt_node *node, const pt_box *cells) {
    const pt_versions *versions = dataset->versions;
    for (int64_t i = versions->drafts.count - 1; i >= 0; i--) {
        pt_draft *draft = (pt_draft *)versions->drafts.entries + i;
        const pt_box *own = &draft->fragment->cells;
        const pt_fragment_file *file = pt_drafting_of(dataset)->file(draft->fragment, node);
        if (!file || (file->stored && pt_box_meets(own, cells))) return NULL;
        if (pt_box_contains(own, cells) && pt_box_contains(cells, own)) return draft;
    }
    return NULL;
}

static bool add_draft(pantile_dataset *dataset, const pt_box *cells, pt_draft **draft, pt_error *err) {
    pt_versions *versions = dataset->versions;
    *draft = pt_list_add(&versions->drafts, 1, err);
    bool ok = pt_team_agree(&dataset->context->engine.team, *draft != NULL, err) && *draft &&
              pt_fragment_begin(dataset, versions->stamp, versions->stamp, cells, &(*draft)->fragment, err);
    versions->drafts.count -= !ok && *draft;
    if (ok) (*draft)->look = pt_versions_state(dataset).looks;
    return ok;
}

/* `box` is around the `written` cells of the item's view. */
static bool store(pantile_dataset *dataset, const pt_item *item, const pt_array *source, const pt_box *box,
                  int64_t written, pt_error *err) {
    if (!written) return true;
    if (!pt_versions_begin(dataset, err)) return false;
    pt_box cells = span_of(&item->array.view, box);
    pt_draft *draft = find_draft(dataset, item->array.node, &cells);
    if (!draft && !add_draft(dataset, &cells, &draft, err)) return false;
    draft->has_holes = draft->has_holes || item->carries || written < pt_box_cells(&cells);
    return pt_fragment_store(dataset, draft->fragment, item, source, err);
}

bool pt_versions_write(pantile_dataset *dataset, const pt_item *item, pt_error *err) {
    pt_box box;
    return !pt_box_set_bounds(&item->layout->all, &box) ||
           store(dataset, item, NULL, &box, pt_layout_distinct_cells(item->layout), err);
}

bool pt_versions_copy(pantile_dataset *dataset, const pt_array *source, const pt_array *target, pt_error *err) {
    pt_box box;
    pt_view_box(&target->view, &box);
    return store(dataset, &(pt_item){.array = *target}, source, &box, pt_box_cells(&box), err);
}

bool pt_versions_have_drafts(const pantile_dataset *dataset) {
    return dataset->versions && dataset->versions->drafts.count;
}

pt_box pt_versions_reach(const pantile_dataset *dataset) {
    pt_box reach = {.ndim = dataset->catalog.nodes[1]->grid.ndim};
    const pt_fragment_head *fragment;
    for (int i = 0; (fragment = pt_drafting_of(dataset)->fragment(&dataset->catalog, i)); i++)
        pt_box_widen(&reach, &fragment->cells);
    return reach;
}

void pt_versions_take_shape(pantile_dataset *dataset, const int64_t *shape) {
    pt_box reach = pt_versions_reach(dataset);
    for (int d = 0; d < reach.ndim; d++) {
        int64_t length = pt_max(shape[d], reach.high[d]);
        for (int i = 1; i < dataset->catalog.count; i++) dataset->catalog.nodes[i]->grid.shape[d] = length;
    }
}

void pt_versions_rollback(pantile_dataset *dataset) {
    pt_versions *versions = dataset->versions;
    for (int64_t i = 0; versions && i < versions->drafts.count; i++)
        pt_fragment_discard(dataset, ((pt_draft *)versions->drafts.entries)[i].fragment);
    if (versions) versions->drafts.count = versions->stamp = 0;
    pt_drafting_of(dataset)->rollback(&dataset->catalog);
    if (dataset->catalog.count > 1) pt_versions_take_shape(dataset, dataset->catalog.nodes[1]->grid.shape);
}

void pt_versions_free(pantile_dataset *dataset) {
    if (!dataset->versions) return;
    pt_list_free(&dataset->versions->drafts);
    free(dataset->versions->owed.bytes);
    free(dataset->versions);
}
