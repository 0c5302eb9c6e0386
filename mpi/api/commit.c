/* Commits and rollbacks. Data is stored as it is written; what makes it visible is the metadata stored here. */
#include <stdlib.h>

#include "drivers/format/json.h"
#include "mpi/api/tickets.h"
#include "mpi/api/versions.h"
#include "mpi/engine/grouper.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/requests.h"

bool pt_dataset_will_change(pantile_dataset *dataset, int position, pt_error *err) {
    pt_node *node = dataset->catalog.nodes[position];
    pt_node_state *state = &dataset->states[position];
    if (!state->changed && position < dataset->committed_nodes) {
        state->committed_attributes = pt_json_share_members(node->attributes);
        if (!state->committed_attributes) return pt_fail_memory(err);
        memcpy(state->committed_shape, node->grid.shape, sizeof state->committed_shape);
        state->changed = true;
        state->was_dirty = node->dirty;
    }
    node->dirty = true;
    return true;
}

/* Whether cells were stored that only a commit shows. */
static bool has_hidden_cells(const pantile_dataset *dataset) {
    return (dataset->packing && dataset->packing->changed) || pt_versions_have_drafts(dataset);
}

bool pt_dataset_has_changes(const pantile_dataset *dataset) {
    for (int i = 0; i < dataset->committed_nodes; i++)
        if (dataset->states[i].changed) return true;
    return dataset->catalog.count > dataset->committed_nodes || has_hidden_cells(dataset) || dataset->has_guests;
}

static bool is_dirty(const pantile_dataset *dataset) {
    for (int i = 0; i < dataset->catalog.count; i++)
        if (dataset->catalog.nodes[i]->dirty) return true;
    return dataset->aside || dataset->marked || has_hidden_cells(dataset);
}

bool pt_dataset_find_mark(pantile_dataset *dataset, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    uint8_t byte;
    pt_request probe = {PT_GET, PT_COMMIT_MARK, .size = 1, .data = &byte};
    if (!pt_team_follow(&engine->team, pt_run_requests(engine, dataset->store, &probe, engine->team.rank == 0, err),
                        err))
        return false;
    pt_team_broadcast(&engine->team, &probe.found, sizeof probe.found);
    dataset->marked = probe.found;
    return true;
}

static bool is_shortened(const pt_node *node, const pt_node_state *state) {
    for (int d = 0; state->changed && d < node->grid.ndim; d++)
        if (node->grid.shape[d] != state->committed_shape[d]) return node->grid.shape[d] < state->committed_shape[d];
    return false;
}

bool pt_dataset_draft(pantile_dataset *dataset, pt_publication *publication, pt_error *err) {
    *publication = (pt_publication){.patches = dataset->format->shared_size,
                                    .swaps = dataset->aside && dataset->store->ops->publish,
                                    .replaces = dataset->replaces,
                                    .outcome.marked = dataset->marked};
    for (int i = 0; i < dataset->catalog.count; i++)
        dataset->catalog.nodes[i]->shortened = is_shortened(dataset->catalog.nodes[i], &dataset->states[i]);
    return dataset->context->engine.team.rank != 0 || !is_dirty(dataset) ||
           dataset->format->documents(&dataset->catalog, &publication->documents, err) ||
           pt_store_blame(dataset->store, "", err);
}

static bool store_documents(pantile_dataset *dataset, pt_outcome *outcome, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_publication publication;
    bool ok = pt_dataset_draft(dataset, &publication, err) &&
              (engine->team.rank != 0 || pt_publish(engine, dataset->store, &publication, err));
    pt_documents_free(&publication.documents);
    *outcome = publication.outcome;
    return pt_team_agree(&engine->team, ok, err);
}

static bool add_to_object(pantile_dataset *dataset, pt_outcome *outcome, pt_error *err) {
    return pt_packing_commit(&dataset->context->engine, dataset->packing, dataset->format, &dataset->catalog,
                             dataset->aside, dataset->replaces, outcome, err);
}

static bool finish_upload(pantile_dataset *dataset, pt_outcome *result, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_array array = pt_dataset_array(dataset, 0);
    result->stands = pt_parted_finish(engine, &array, err);
    if (result->stands) pt_parted_free(&dataset->parted);
    return result->stands && pt_team_agree(&engine->team, pt_dataset_freeze(dataset, err), err);
}

/* A bit for each axis along which `larger` is longer. */
static unsigned longer_axes(int ndim, const int64_t *larger, const int64_t *smaller) {
    unsigned axes = 0;
    for (int d = 0; d < ndim; d++) axes |= (unsigned)(larger[d] > smaller[d]) << d;
    return axes;
}

static bool sweep(pantile_dataset *dataset, int position, unsigned axes, bool everything, pt_error *err) {
    pt_array array = pt_dataset_array(dataset, position);
    if (!array.node->is_array || (!axes && !everything) || dataset->needs_room || dataset->parted) return true;
    dataset->states[position].clean_axes = 0;
    return pt_sweep(&dataset->context->engine, &array, axes, everything, err);
}

void pt_forget_change(pt_node_state *state) {
    json_object_put(state->committed_attributes);
    state->committed_attributes = NULL;
    state->changed = false;
}

bool pt_dataset_take_place(pantile_dataset *dataset, pt_error *err) {
    bool swapped = dataset->aside && dataset->store->ops->publish;
    pt_refresh_store(&dataset->context->engine, dataset->store);
    if (swapped) dataset->store->ops->set_aside(dataset->store, false);
    dataset->aside = dataset->store->unfinished = false;
    bool ok = !swapped || !dataset->replaces || pt_dataset_clear_aside(dataset, err);
    if (dataset->format->layering) pt_versions_release(dataset);
    return ok;
}

/* What follows the commit point: the dataset that was replaced goes, and so do the cells that a shrink dropped. */
static bool tidy_up(pantile_dataset *dataset, bool all_stored, pt_error *err) {
    bool ok = pt_dataset_take_place(dataset, err) && all_stored;
    dataset->committed_nodes = dataset->catalog.count;
    for (int i = 0; i < dataset->catalog.count; i++) {
        pt_node *node = dataset->catalog.nodes[i];
        pt_node_state *state = &dataset->states[i];
        node->dirty = node->dirty && !all_stored;
        if (ok && state->changed)
            ok = sweep(dataset, i, longer_axes(node->grid.ndim, state->committed_shape, node->grid.shape), false, err);
        pt_forget_change(state);
    }
    return ok || pt_fail_in(err, "the commit stands, but what follows it failed");
}

bool pt_dataset_commit(pantile_dataset *dataset, pt_error *err) {
    if (!is_dirty(dataset)) return true;
    if (!pt_background_drain(dataset, err)) return false;
    pt_engine *engine = &dataset->context->engine;
    double start = pt_now();
    if (!pt_brief_store(engine, dataset->store, err) || (dataset->catalog.count && !pt_dataset_make_room(dataset, err)))
        return false;
    pt_outcome result = {.marked = dataset->marked};
    bool ok = (dataset->format->layering         ? pt_versions_commit
               : pt_grouping_of(dataset->format) ? pt_table_commit
               : dataset->packing                ? add_to_object
               : dataset->parted                 ? finish_upload
                                                 : store_documents)(dataset, &result, err);
    result.undecided = result.undecided || dataset->store->in_doubt;
    pt_team_broadcast(&engine->team, &result, sizeof result);
    dataset->marked = result.marked;
    /* Tiles that were packed behind a journal would hide it. */
    dataset->undecided = result.undecided || (dataset->packing && result.stands && !ok);
    if (result.undecided) pt_error_prefix(err, "the commit may or may not stand");
    /* Documents that go before the commit point may be stored, and a rollback must not leave them so. */
    for (int i = 0; !result.stands && result.marked && i < dataset->catalog.count; i++)
        if (dataset->catalog.nodes[i]->shortened) dataset->states[i].was_dirty = true;
    ok = result.stands && tidy_up(dataset, ok, err);
    pt_engine_time(engine, PT_STAT_COMMIT_SECONDS, start);
    return ok;
}

/* Sweeping frees the space, and hides the cells from other tools. It may fail, as growing an array sweeps again. */
void pt_dataset_rollback(pantile_dataset *dataset) {
    pt_error ignored;
    pt_background_forgive(dataset);
    for (int i = 0; i < dataset->committed_nodes; i++) {
        pt_node *node = dataset->catalog.nodes[i];
        pt_node_state *state = &dataset->states[i];
        if (!state->changed) continue;
        unsigned grown = longer_axes(node->grid.ndim, node->grid.shape, state->committed_shape);
        memcpy(node->grid.shape, state->committed_shape, sizeof state->committed_shape);
        json_object *discarded = node->attributes;
        node->attributes = state->committed_attributes;
        state->committed_attributes = discarded;
        pt_forget_change(state);
        node->dirty = state->was_dirty;
        sweep(dataset, i, grown, false, &ignored);
    }
    for (int i = dataset->committed_nodes; i < dataset->catalog.count; i++) {
        sweep(dataset, i, 0, true, &ignored);
        dataset->states[i] = (pt_node_state){0};
    }
    pantile_array *array;
    LIST_FOREACH(array, &dataset->arrays, link) {
        if (array->position >= dataset->committed_nodes) array->position = -1;
    }
    pt_parted_free(&dataset->parted);
    pt_grouper_free(&dataset->grouper);
    if (dataset->packing) pt_packing_rollback(dataset->packing, &dataset->catalog);
    pt_catalog_truncate(&dataset->catalog, dataset->committed_nodes);
    if (dataset->format->layering) pt_versions_rollback(dataset);
    dataset->write_failed = false;
    dataset->rolled_back = true;
}

static bool settle(pantile_dataset *dataset, const char *call, bool ok, pt_error *err) {
    ok = ok && pt_dataset_check_writable(dataset, -1, err);
    return pt_settle(dataset->context, call, ok, &(pt_argument){"dataset", (uint64_t)dataset->serial}, 1, NULL, 0, err);
}

/* The cells that a shrink drops are swept by all ranks, right after its commit. */
static bool has_shrink(const pantile_dataset *dataset) {
    pt_error ignored;
    for (int i = 0; i < dataset->committed_nodes; i++)
        if (!pt_check_not_shrunk(dataset, i, &ignored)) return true;
    return false;
}

pantile_status pantile_commit(pantile_dataset *dataset) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    if (dataset->aside && !dataset->catalog.count && dataset->format->has_groups && !dataset->write_failed) {
        pantile_status status = pantile_define_group(dataset, NULL);
        if (status) return status;
    }
    pt_error err;
    bool ok = settle(dataset, "commit", true, &err) && pt_background_check(dataset, &err);
    if (ok && dataset->write_failed)
        ok = pt_fail(&err, PT_E_STATE, "%s: a write has failed, so nothing can be committed before a rollback",
                     dataset->store->name);
    ok = ok && pt_guests_dismiss(dataset, false, &err);
    bool behind = dataset->background && dataset->catalog.count && !has_shrink(dataset);
    return pt_conclude(ok && (behind ? pt_background_commit : pt_dataset_commit)(dataset, &err), &err);
}

pantile_status pantile_rollback(pantile_dataset *dataset) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    bool ok = !pt_dataset_has_iterators(dataset) ||
              pt_fail(&err, PT_E_STATE, "close the dataset's iterators before a rollback");
    ok = settle(dataset, "rollback", ok, &err) && pt_guests_dismiss(dataset, true, &err);
    if (!ok) return pt_conclude(false, &err);
    ok = pt_background_drain(dataset, &err);
    if (!dataset->undecided) pt_dataset_rollback(dataset);
    return pt_conclude(ok, &err);
}
