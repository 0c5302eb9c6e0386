/* Storing fragments, for commits and for consolidations alike. */
#include <stdlib.h>

#include "mpi/api/versions.h"
#include "mpi/engine/filing.h"
#include "mpi/engine/requests.h"
#include "mpi/engine/tape.h"

static pt_engine *engine_of(const pantile_dataset *dataset) {
    return &dataset->context->engine;
}

static bool leads(const pantile_dataset *dataset) {
    return engine_of(dataset)->team.rank == 0;
}

static bool look(void *owner, pt_source *source, pt_error *err) {
    pantile_dataset *dataset = owner;
    return pt_drafting_of(dataset)->look(&dataset->catalog, source, err);
}

bool pt_versions_look(pantile_dataset *dataset, pt_error *err) {
    return dataset->aside || (pt_brief_store(engine_of(dataset), dataset->store, err) &&
                              pt_read_on_all(engine_of(dataset), dataset->store, look, dataset, err));
}

bool pt_versions_claim(pantile_dataset *dataset, pt_error *err) {
    pt_engine *engine = engine_of(dataset);
    if (dataset->aside) return true;
    pt_refresh_store(engine, dataset->store);
    return pt_team_follow(&engine->team, !leads(dataset) || pt_dataset_await_lease(dataset, err), err);
}

void pt_versions_release(pantile_dataset *dataset) {
    pt_refresh_store(engine_of(dataset), dataset->store);
    if (!dataset->aside) dataset->store->ops->release(dataset->store);
}

static void mark_key(const pantile_dataset *dataset, const pt_fragment_head *fragment, char key[PT_MAX_KEY]) {
    pt_drafting_of(dataset)->key(fragment, NULL, key);
    pt_text_append(key, PT_MAX_KEY, PT_PARTIAL_MARK);
}

static bool put_mark(pantile_dataset *dataset, const pt_fragment_head *fragment, pt_error *err) {
    char key[PT_MAX_KEY];
    mark_key(dataset, fragment, key);
    pt_document mark = {key, .bytes = (uint8_t *)""};
    return pt_store_documents(engine_of(dataset), dataset->store, &(pt_documents){&mark, .count = 1}, err);
}

bool pt_fragment_has_mark(pantile_dataset *dataset, const pt_fragment_head *fragment, bool *marked, pt_error *err) {
    char key[PT_MAX_KEY];
    mark_key(dataset, fragment, key);
    pt_request probe = {PT_GET, key, .size = PT_KIB};
    bool ok = pt_run_requests(engine_of(dataset), dataset->store, &probe, 1, err);
    free(probe.data);
    *marked = probe.found;
    return ok;
}

bool pt_fragment_begin(pantile_dataset *dataset, int64_t first, int64_t last, const pt_box *cells,
                       pt_fragment_head **fragment, pt_error *err) {
    const pt_team *team = &engine_of(dataset)->team;
    const pt_drafting *drafting = pt_drafting_of(dataset);
    pt_stamped_name name = {0};
    bool ok = drafting->name_draft(&dataset->catalog, first, last, &name, err);
    pt_team_broadcast(team, &name, sizeof name);
    *fragment = ok ? drafting->add(&dataset->catalog, &name, cells, err) : NULL;
    ok = *fragment && (!leads(dataset) || dataset->aside || put_mark(dataset, *fragment, err));
    if (pt_team_agree(team, ok, err)) return true;
    if (*fragment) drafting->drop(&dataset->catalog, *fragment);
    *fragment = NULL;
    return false;
}

bool pt_fragment_store(pantile_dataset *dataset, pt_fragment_head *fragment, const pt_item *item,
                       const pt_array *source, pt_error *err) {
    pt_engine *engine = engine_of(dataset);
    const pt_node *node = dataset->catalog.nodes[item->array.position];
    pt_fragment_file *entry = pt_drafting_of(dataset)->file(fragment, node);
    if (!pt_team_agree(&engine->team, entry || pt_fail_memory(err), err) || !entry) return false;
    if (entry->count > PT_MOST_FILE_TILES)
        return pt_fail(err, PT_E_LIMIT, "%s: the box around a write has more tiles than a fragment's limit of 2^26",
                       dataset->store->name);
    char key[PT_MAX_KEY];
    pt_drafting_of(dataset)->key(fragment, node, key);
    pt_file file = {key, fragment->cells, .by_column = pt_versions_state(dataset).by_column};
    if (!(source ? pt_file_copy(engine, source, &item->array, &file, err) : pt_file_write(engine, item, &file, err)))
        return false;
    entry = pt_drafting_of(dataset)->file(fragment, node);
    entry->stored = true;
    entry->count = file.count;
    entry->offsets = file.offsets;
    entry->summaries = file.summaries;
    pt_drafting_of(dataset)->restack(&dataset->catalog);
    return true;
}

static bool carry(pantile_dataset *dataset, pt_fragment_head *fragment, int position, pt_error *err) {
    pt_item item = {.array = pt_dataset_array(dataset, position)};
    /* Another job may have made the array longer than this one knows. */
    pt_node reaching = *item.array.node;
    for (int d = 0; d < reaching.grid.ndim; d++) {
        reaching.grid.shape[d] = pt_max(reaching.grid.shape[d], fragment->cells.high[d]);
        item.array.view.start[d] = fragment->cells.low[d];
        item.array.view.length[d] = fragment->cells.high[d] - fragment->cells.low[d];
    }
    item.array.node = &reaching;
    item.array.rounding.dropped = 0;
    return pt_fragment_store(dataset, fragment, &item, &item.array, err);
}

bool pt_fragment_complete(pantile_dataset *dataset, pt_fragment_head *fragment, pt_error *err) {
    const pt_team *team = &engine_of(dataset)->team;
    for (int i = 1; i < dataset->catalog.count; i++) {
        const pt_fragment_file *file = pt_drafting_of(dataset)->file(fragment, dataset->catalog.nodes[i]);
        if (!pt_team_agree(team, file || pt_fail_memory(err), err) || !file) return false;
        if (!file->stored && !carry(dataset, fragment, i, err)) return false;
    }
    pt_documents documents = {0};
    bool ok = !leads(dataset) || (pt_drafting_of(dataset)->fragment_documents(fragment, &documents, err) &&
                                  pt_store_documents(engine_of(dataset), dataset->store, &documents, err));
    pt_documents_free(&documents);
    return pt_team_follow(team, ok, err);
}

static bool is_listed(const pt_request *listing, const char *name) {
    for (const char *listed = NULL; (listed = pt_next_name(listing->data, listing->moved, listed));)
        if (!strcmp(listed, name)) return true;
    return false;
}

/* `folder` gets its key, without the final slash. */
static bool list_folder(pantile_dataset *dataset, const pt_fragment_head *fragment, char folder[PT_MAX_KEY],
                        pt_request *listing, pt_error *err) {
    pt_drafting_of(dataset)->key(fragment, NULL, folder);
    *strrchr(folder, '/') = '\0';
    *listing = (pt_request){PT_LIST, .key = folder};
    return pt_run_requests(engine_of(dataset), dataset->store, listing, 1, err);
}

static bool check_intact(pantile_dataset *dataset, const pt_fragment_head *fragment, pt_error *err) {
    char folder[PT_MAX_KEY], key[PT_MAX_KEY];
    pt_request listing;
    bool ok = list_folder(dataset, fragment, folder, &listing, err);
    bool intact =
        ok && is_listed(&listing, PT_PARTIAL_MARK) && is_listed(&listing, pt_drafting_of(dataset)->metadata_name);
    for (int i = 1; intact && i < dataset->catalog.count; i++) {
        pt_drafting_of(dataset)->key(fragment, dataset->catalog.nodes[i], key);
        intact = is_listed(&listing, strrchr(key, '/') + 1);
    }
    free(listing.data);
    if (!ok || intact) return ok;
    pt_error_set(err, PT_E_CONFLICT, "a vacuum has removed what this job wrote and had not committed yet");
    return pt_store_blame(dataset->store, folder, err);
}

bool pt_fragment_check_intact(pantile_dataset *dataset, const pt_fragment_head *fragment, pt_error *err) {
    return dataset->aside ||
           pt_team_follow(&engine_of(dataset)->team, !leads(dataset) || check_intact(dataset, fragment, err), err);
}

static bool remove_key(pantile_dataset *dataset, const char *key) {
    pt_error ignored;
    return pt_run_requests(engine_of(dataset), dataset->store, &(pt_request){PT_REMOVE, .key = key}, 1, &ignored);
}

void pt_fragment_settle(pantile_dataset *dataset, pt_fragment_head *fragment, bool carries) {
    char key[PT_MAX_KEY];
    mark_key(dataset, fragment, key);
    if (leads(dataset) && !carries && !dataset->aside) remove_key(dataset, key);
    fragment->is_draft = false;
    pt_drafting_of(dataset)->restack(&dataset->catalog);
}

static void remove_folder(pantile_dataset *dataset, const pt_fragment_head *fragment) {
    char folder[PT_MAX_KEY];
    pt_request listing;
    pt_error ignored;
    bool ok = list_folder(dataset, fragment, folder, &listing, &ignored);
    for (const char *file = NULL; ok && (file = pt_next_name(listing.data, listing.moved, file));) {
        char key[PT_MAX_KEY] = "";
        pt_text_append(key, sizeof key, "%s/%s", folder, file);
        ok = remove_key(dataset, key);
    }
    free(listing.data);
    if (ok && !dataset->store->part_size) remove_key(dataset, folder);
}

void pt_fragment_discard(pantile_dataset *dataset, pt_fragment_head *fragment) {
    pt_refresh_store(engine_of(dataset), dataset->store);
    if (leads(dataset) && !dataset->needs_room) remove_folder(dataset, fragment);
    pt_drafting_of(dataset)->drop(&dataset->catalog, fragment);
}
