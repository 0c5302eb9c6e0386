/* Repacks an array. The new shards are stored beside the old ones under other keys, a commit switches over, and only
 * then do the old ones go. So whichever document a reader finds, at any moment, all that it names is there. */
#include <stdlib.h>

#include "drivers/format/removal.h"
#include "mpi/api/handles.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/requests.h"

typedef struct {
    pantile_dataset *dataset;
    pt_engine *engine;
    int position;
    pt_node *node;
} repacking;

typedef struct {
    char text[PT_MAX_KEY];
} full_key;

static full_key key_of(const pt_node *array, const char *name) {
    full_key key = {""};
    pt_text_append(key.text, sizeof key.text, "%s%s%s", array->path, *array->path && *name ? "/" : "", name);
    return key;
}

static bool is_stale(const repacking *r, const char *name) {
    return r->dataset->format->is_stale_key(r->node, name);
}

static bool remove_stale_keys(const repacking *r, const pt_request *listing, pt_error *err) {
    pt_own_source own = pt_source_alone(r->engine, r->dataset->store);
    pt_buffer keys = {0};
    for (const char *name = NULL; (name = pt_next_name(listing->data, listing->moved, name));)
        if (is_stale(r, name)) pt_list_key(&keys, key_of(r->node, name).text);
    return pt_remove_keys(&own.source, &keys, 0, 1, err);
}

static bool leads_to_stale_keys(const repacking *r, full_key folder) {
    for (int d = 0; d < r->node->grid.ndim; d++) {
        pt_text_append(folder.text, sizeof folder.text, "/0");
        if (is_stale(r, folder.text)) return true;
    }
    return false;
}

/* A file system keeps the folders of removed keys. `folder` is relative to the array. */
static bool remove_stale_folders(const repacking *r, const char *folder, pt_error *err) {
    pt_store *store = r->dataset->store;
    full_key key = key_of(r->node, folder);
    pt_request listing = {PT_LIST, .key = key.text};
    bool ok = pt_run_requests(r->engine, store, &listing, 1, err);
    for (const char *name = NULL; ok && (name = pt_next_name(listing.data, listing.moved, name));) {
        int length = (int)strcspn(name, "/");
        full_key inner = {""};
        pt_text_append(inner.text, sizeof inner.text, "%s%s%.*s", folder, *folder ? "/" : "", length, name);
        if (name[length] && leads_to_stale_keys(r, inner)) ok = remove_stale_folders(r, inner.text, err);
    }
    free(listing.data);
    return ok && (!*folder || pt_run_requests(r->engine, store, &(pt_request){PT_REMOVE, .key = key.text}, 1, err));
}

/* An array that was converted in place still has the document of its former version, which names the same keys. */
static bool survey(const repacking *r, pt_request *listing, bool *any_stale, pt_error *err) {
    if (!pt_run_requests(r->engine, r->dataset->store, listing, 1, err)) return false;
    if (listing->through_link || listing->past_link) {
        pt_error_set(err, PT_E_UNSUPPORTED,
                     "it cannot be repacked through a link, whose tiles another dataset may name");
        return pt_store_blame(r->dataset->store, r->node->path, err);
    }
    for (const char *name = NULL; (name = pt_next_name(listing->data, listing->moved, name));) {
        *any_stale = *any_stale || is_stale(r, name);
        for (const char *const *other = r->dataset->format->document_names + 1; *other; other++) {
            if (strcmp(name, *other) != 0) continue;
            pt_error_set(err, PT_E_UNSUPPORTED, "it cannot be repacked, since readers of its %s would lose the tiles",
                         name);
            return pt_store_blame(r->dataset->store, r->node->path, err);
        }
    }
    return true;
}

static bool store_documents(const repacking *r, pt_error *err) {
    r->node->dirty = true;
    return pt_dataset_commit(r->dataset, err);
}

/* Removes the objects of other packings. Unless all documents are known to `agree` with the node, they are stored
 * first: after a kill, a group's copy may still name those objects. */
static bool clear_stale(const repacking *r, bool agree, pt_error *err) {
    const pt_team *team = &r->engine->team;
    pt_store *store = r->dataset->store;
    pt_request listing = {PT_LIST_ALL, .key = r->node->path};
    bool any_stale = false;
    bool ok = pt_brief_store(r->engine, store, err) &&
              pt_team_follow(team, team->rank != 0 || survey(r, &listing, &any_stale, err), err);
    pt_team_broadcast(team, &any_stale, sizeof any_stale);
    ok = ok && (agree || !any_stale || store_documents(r, err));
    ok = ok && pt_team_follow(team,
                              team->rank != 0 || (remove_stale_keys(r, &listing, err) &&
                                                  (store->part_size || remove_stale_folders(r, "", err))),
                              err);
    free(listing.data);
    return ok;
}

static void swap_nodes(pt_node *a, pt_node *b) {
    pt_node kept = *a;
    *a = *b;
    *b = kept;
}

/* `other` is left with the packing that is not in use. */
static bool switch_to(const repacking *r, pt_node *other, pt_error *err) {
    pantile_dataset *dataset = r->dataset;
    pt_array source = pt_dataset_array(dataset, r->position), target = source;
    target.node = other;
    source.summaries.wanted = false;
    target.summaries = pt_dataset_summaries(dataset, other);
    target.rounding = (pt_rounding){0}; /* other tools may have stored more bits than the attribute says */
    pt_error ignored;
    if (pt_copy(r->engine, &source, &target, err)) {
        swap_nodes(r->node, other);
        if (store_documents(r, err))
            return clear_stale(r, true, err) ||
                   pt_fail_in(err, "the array is repacked, but old objects remain until it is repacked again");
        /* Some documents may name each packing. A write would reach only one, so they have to agree first. */
        swap_nodes(r->node, other);
        dataset->undecided = dataset->undecided || !store_documents(r, &ignored);
    }
    if (!dataset->undecided) clear_stale(r, true, &ignored);
    return false;
}

static bool repack(const repacking *r, const pt_grid *grid, pt_error *err) {
    if (!pt_background_check(r->dataset, err) || !pt_background_drain(r->dataset, err) || !clear_stale(r, false, err))
        return false;
    if (!memcmp(grid->group, r->node->grid.group, (size_t)grid->ndim * sizeof *grid->group)) return true;
    pt_node other;
    bool made = r->dataset->format->repack(r->node, grid, &other, err);
    bool ok = pt_team_agree(&r->engine->team, made, err) && made && switch_to(r, &other, err);
    if (made) other.free_native(other.native);
    return ok;
}

static bool check_state(const pantile_array *handle, pt_error *err) {
    const pantile_dataset *dataset = handle->dataset;
    if (handle->is_view) return pt_fail(err, PT_E_ARGUMENT, "a view cannot be repacked");
    if (!dataset->format->repack)
        return pt_fail(err, PT_E_UNSUPPORTED, "a %s file has no shards, so it cannot be repacked",
                       dataset->format->suffix);
    if (pt_dataset_has_changes(dataset) || dataset->write_failed)
        return pt_fail(err, PT_E_STATE, "commit or roll back the dataset's changes before repacking");
    return !pt_dataset_has_iterators(dataset) ||
           pt_fail(err, PT_E_STATE, "close the dataset's iterators before repacking");
}

static bool choose_grid(const pantile_array *handle, const char *text, pt_options *options, pt_grid *grid,
                        pt_error *err) {
    pt_array array;
    if (!pt_options_parse(options, text, PT_FOR_REPACK, err) || !pt_array_resolve(handle, &array, err) ||
        !pt_dataset_check_writable(handle->dataset, handle->position, err))
        return false;
    const pt_node *node = array.node;
    *grid = node->grid;
    return (check_state(handle, err) && pt_chain_check_encodes(&node->chain, err) &&
            pt_tiling_regroup(grid, pt_type_size(node->type), node->index_size > 0, options, err)) ||
           pt_store_blame(array.store, node->path, err);
}

pantile_status pantile_repack(pantile_array *array, const char *text) {
    if (!array) return pt_missing("array");
    PT_TRACE_CALL(array->dataset->context);
    pantile_dataset *dataset = array->dataset;
    pt_engine *engine = &dataset->context->engine;
    pt_error err;
    pt_grid grid;
    pt_options options = dataset->options;
    options.steps_per_shard = PT_AUTO; /* the dataset's is what its steps were written with */
    bool ok = choose_grid(array, text, &options, &grid, &err);
    ok = pt_settle(dataset->context, "repack", ok, &(pt_argument){"array", pt_array_digest(array)}, 1, &options,
                   PT_FOR_REPACK, &err) &&
         ok &&
         repack(&(repacking){dataset, engine, array->position, dataset->catalog.nodes[array->position]}, &grid, &err);
    pt_pool_shrink_cache(&engine->pool, PT_IDLE_CACHE);
    return pt_conclude(ok, &err);
}
