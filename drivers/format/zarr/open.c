/* Opens a hierarchy of version 3.
 *
 * The root's consolidated metadata has a copy of every other document. Readers go by the copies, since storing them
 * is the commit point. A writer compares: its own commit may have died before the nodes' documents followed, and
 * other tools change those documents without updating the copies. */
#include <stdlib.h>

#include "drivers/format/zarr/internal.h"

typedef struct {
    pt_zarr_walk walk;
    pt_open_purpose purpose;
    json_object *copies; /* or NULL */
} opening;

static bool add_node(const opening *open, const char *path, json_object *document, bool is_copy, pt_error *err) {
    const pt_store *store = open->walk.source->store;
    pt_zarr_path key = pt_zarr_join(path, PT_ZARR_DOCUMENT);
    pt_node *node = pt_catalog_add(open->walk.catalog, path, !pt_zarr_is_group(document), err);
    if (!node) return pt_store_blame(store, "", err);
    bool ok = pt_zarr_describe(node, document, err);
    return pt_zarr_settle(node, ok, store, key.text, is_copy ? PT_ZARR_DOCUMENT : NULL, err);
}

static bool has_same(json_object *a, json_object *b, const char *key) {
    return pt_json_same(pt_json_member(a, key), pt_json_member(b, key));
}

/* A commit changes only shapes and attributes. Any other difference means that another tool replaced the node. */
static bool is_same_node(json_object *own, json_object *copy) {
    static const char *const fixed[] = {"node_type",          "data_type",  "chunk_grid",     "codecs",
                                        "chunk_key_encoding", "fill_value", "dimension_names"};
    for (int i = 0; i < PT_COUNT(fixed); i++)
        if (!has_same(own, copy, fixed[i])) return false;
    return true;
}

static bool is_longer(json_object *document, json_object *other) {
    pt_node mine, theirs;
    pt_error ignored;
    if (!pt_zarr_read_shape(&mine, document, &ignored)) return false;
    if (!pt_zarr_read_shape(&theirs, other, &ignored) || mine.grid.ndim != theirs.grid.ndim) return true;
    for (int d = 0; d < mine.grid.ndim; d++)
        if (mine.grid.shape[d] != theirs.grid.shape[d]) return mine.grid.shape[d] > theirs.grid.shape[d];
    return false;
}

static bool add_newer(const opening *open, const char *path, json_object *own, json_object *copy, pt_error *err) {
    bool differs = !own;
    if (own && copy && open->purpose == PT_OPEN_AFTER_KILL)
        differs = is_same_node(own, copy) && !(has_same(own, copy, "shape") && has_same(own, copy, "attributes"));
    bool take_copy = differs && !(own && is_longer(own, copy));
    if (!add_node(open, path, take_copy ? copy : own, take_copy, err)) return false;
    pt_catalog_find(open->walk.catalog, path)->dirty = differs;
    return true;
}

/* A writer stops here, because it could not consolidate a node of which it knows nothing. */
static bool add_unparsed(const opening *open, const char *path, const char *key, pt_error *err) {
    const pt_store *store = open->walk.source->store;
    if (open->purpose != PT_OPEN_TO_READ) return pt_store_blame(store, key, err);
    pt_node *node = pt_catalog_add(open->walk.catalog, path, true, err);
    return node && pt_zarr_attach(node, NULL, err) && pt_zarr_settle(node, false, store, key, NULL, err);
}

static bool visit(pt_zarr_walk *walk, const char *path, const pt_request *answer, pt_error *err) {
    const opening *open = (const opening *)walk;
    json_object *own, *copy = pt_json_member(open->copies, path);
    if (!pt_zarr_parse(answer, &own, err)) return add_unparsed(open, path, answer->key, err);
    bool ok = (!own && !copy) || add_newer(open, path, own, copy, err);
    json_object_put(own);
    return ok;
}

/* Adds the nodes that only the copies tell of. */
static bool add_copies(const opening *open, pt_error *err) {
    pt_catalog *catalog = open->walk.catalog;
    const char **paths = pt_zarr_sorted_paths(open->copies);
    int first = catalog->count;
    bool ok = paths || pt_fail_memory(err);
    for (int i = 0; ok && paths[i]; i++) {
        if (!pt_zarr_add_parents(catalog, paths[i], err))
            ok = pt_store_blame(open->walk.source->store, PT_ZARR_DOCUMENT, err);
        else if (!pt_catalog_find(catalog, paths[i]))
            ok = add_node(open, paths[i], pt_json_member(open->copies, paths[i]), true, err);
    }
    for (int i = first; i < catalog->count; i++) catalog->nodes[i]->dirty = open->purpose != PT_OPEN_TO_READ;
    free(paths);
    return ok;
}

static bool add_tree(opening *open, json_object *root, pt_error *err) {
    if (!add_node(open, "", root, false, err)) return false;
    if (!pt_zarr_is_group(root)) return true;
    open->copies = pt_zarr_copies(root);
    if (open->copies && open->purpose == PT_OPEN_TO_READ) return add_copies(open, err);
    if (!pt_zarr_walk_groups(&open->walk, err)) return false;
    /* Unless a commit was cut short, a node without even a folder was removed by another tool. */
    return !open->copies || open->purpose != PT_OPEN_AFTER_KILL || add_copies(open, err);
}

bool pt_zarr3_open(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err) {
    static const char *const names[] = {PT_ZARR_DOCUMENT};
    pt_request answer = pt_zarr_get(PT_ZARR_DOCUMENT);
    json_object *root = NULL;
    bool ok = pt_zarr_run(source, &answer, 1, err) && pt_zarr_recognise(&answer, purpose, recognised, err);
    if (ok && *recognised && purpose != PT_OPEN_TO_RECOGNISE) {
        opening open = {{catalog, source, names, PT_COUNT(names), visit}, purpose, NULL};
        catalog->flavour = "zarr 3";
        ok = pt_zarr_parse(&answer, &root, err) ? add_tree(&open, root, err) && pt_zarr_read_notes(catalog, root, err)
                                                : pt_store_blame(source->store, answer.key, err);
    }
    if (ok && catalog->count && purpose == PT_OPEN_TO_READ && pt_zarr_is_group(root) && pt_zarr_copies(root))
        catalog->nodes[0]->version = answer.version; /* it tells of every node */
    json_object_put(root);
    pt_zarr_release(&answer, 1);
    return ok;
}
