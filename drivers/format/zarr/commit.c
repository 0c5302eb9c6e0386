/* The documents that a commit stores. */
#include <stdlib.h>

#include "drivers/format/zarr/internal.h"

#define CONSOLIDATED "consolidated_metadata"

enum { MOST_PRETTY_NODES = 200 }; /* indenting triples a root document, which every commit stores */

/* The node's document as it now stands, which the caller releases, on failure too. */
static bool current_document(const pt_node *node, bool is_copy, json_object **document, pt_error *err) {
    const pt_zarr_node *zarr = node->native;
    if (node->unreadable && !json_object_is_type(zarr->document, json_type_object)) {
        *err = *node->unreadable;
        return false;
    }
    *document = zarr->document ? pt_json_share_members(zarr->document) : pt_zarr_new_group();
    if (!*document) return pt_fail_memory(err);
    if (node->unreadable && !node->text_width) return true;
    if (node->is_array && !pt_json_put(*document, "shape", pt_json_from_shape(node->grid.ndim, node->grid.shape)))
        return pt_fail_memory(err);
    return pt_zarr_write_attributes(node, is_copy, *document, err) ||
           pt_fail_in(err, "%s", pt_zarr_join(node->path, PT_ZARR_DOCUMENT).text);
}

bool pt_zarr_export_array(const pt_node *array, json_object **document, pt_error *err) {
    return current_document(array, false, document, err);
}

/* The path of `node` from `group`, or NULL where it is not below it. */
static const char *path_below(const pt_node *group, const pt_node *node) {
    size_t length = strlen(group->path);
    if (length == 0) return node == group ? NULL : node->path;
    return !strncmp(node->path, group->path, length) && node->path[length] == '/' ? node->path + length + 1 : NULL;
}

/* Gives the document consolidated metadata that is still empty, and returns the place for the copies. */
static json_object *start_consolidated(json_object *document) {
    json_object *consolidated = json_object_new_object();
    bool ok = pt_json_put(document, CONSOLIDATED, consolidated) && pt_json_put_text(consolidated, "kind", "inline") &&
              pt_json_put(consolidated, "must_understand", json_object_new_boolean(false)) &&
              pt_json_put(consolidated, "metadata", json_object_new_object());
    return ok ? pt_zarr_copies(document) : NULL;
}

static bool add_copy(json_object *copies, const char *path, const pt_node *node, pt_error *err) {
    json_object *copy = NULL;
    /* The paths are flat, and zarr-python marks the groups among them with an empty map. */
    bool ok = current_document(node, true, &copy, err) &&
              (((node->is_array || start_consolidated(copy)) && pt_json_put(copies, path, json_object_get(copy))) ||
               pt_fail_memory(err));
    json_object_put(copy);
    return ok;
}

static bool consolidate(const pt_catalog *catalog, const pt_node *group, json_object *document, pt_error *err) {
    json_object *copies = start_consolidated(document);
    /* zarr-python loses nodes unless siblings stand together. */
    const char **paths = pt_zarr_sorted_paths(catalog->positions);
    bool ok = (copies && paths) || pt_fail_memory(err);
    for (int i = 0; ok && paths[i]; i++) {
        const pt_node *node = pt_catalog_find(catalog, paths[i]);
        const char *path = path_below(group, node);
        ok = !path || add_copy(copies, path, node, err);
    }
    free(paths);
    return ok;
}

static bool add_text(pt_documents *documents, const char *key, const char *text, pt_error *err) {
    if (!text) return pt_fail_memory(err);
    int64_t size = (int64_t)strlen(text);
    if (size > PT_MAX_DOCUMENT_BYTES)
        return pt_fail(err, PT_E_LIMIT, "%s would be longer than the limit of %s", key,
                       pt_phrase_size(PT_MAX_DOCUMENT_BYTES).text);
    if (!pt_is_utf8(text, size))
        return pt_fail(err, PT_E_ARGUMENT, "%s would have a name or an attribute that is not UTF-8", key);
    return pt_documents_add(documents, key, text, size, err);
}

/* Pantile consolidates the root. Where another tool did so further down, a stale copy would hide changes. */
static bool is_consolidated(const pt_node *node) {
    const pt_zarr_node *zarr = node->native;
    return !node->is_array && (!*node->path || pt_zarr_copies(zarr->document));
}

static bool add_document(const pt_catalog *catalog, const pt_node *node, pt_documents *documents, pt_error *err) {
    json_object *document = NULL;
    bool consolidated = is_consolidated(node), pretty = !consolidated || catalog->count <= MOST_PRETTY_NODES;
    bool ok = current_document(node, false, &document, err) &&
              (!consolidated || consolidate(catalog, node, document, err)) &&
              (!consolidated || *node->path || pt_zarr_write_notes(catalog, document, err)) &&
              add_text(documents, pt_zarr_join(node->path, PT_ZARR_DOCUMENT).text, pt_json_text(document, pretty), err);
    json_object_put(document);
    /* After a kill the longer shape wins, so a shorter one must be in both places when the root has it. */
    if (ok) documents->at[documents->count - 1].early = node->shortened;
    return ok && (!node->dirty || pt_zarr_add_texts(node, documents, err));
}

static bool holds_dirty(const pt_catalog *catalog, const pt_node *group) {
    for (int i = 0; i < catalog->count; i++)
        if (catalog->nodes[i]->dirty && path_below(group, catalog->nodes[i])) return true;
    return false;
}

bool pt_zarr_documents(const pt_catalog *catalog, pt_documents *documents, pt_error *err) {
    if (!catalog->count)
        return pt_fail(err, PT_E_STATE, "a Zarr dataset needs an array or a group, and none is defined");
    if (catalog->nodes[0]->unwritable) {
        *err = *catalog->nodes[0]->unwritable;
        return false;
    }
    for (int i = 0; i < catalog->count; i++) {
        const pt_node *node = catalog->nodes[i];
        bool needed = i == 0 || node->dirty || (is_consolidated(node) && holds_dirty(catalog, node));
        if (needed && !add_document(catalog, node, documents, err)) return false;
    }
    return true;
}
