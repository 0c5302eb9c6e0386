/* Finds a dataset's nodes: by listing its groups, a batch of requests at a time, or from consolidated paths. */
#include <stdlib.h>

#include "drivers/format/zarr/internal.h"
#include "lib/base/buffer.h"

enum { BATCH = 64 };

/* Folders whose documents are asked for together. */
typedef struct {
    int count;
    pt_zarr_path paths[BATCH], keys[BATCH * PT_ZARR_MOST_DOCUMENTS];
    pt_request gets[BATCH * PT_ZARR_MOST_DOCUMENTS], lists[BATCH];
} batch;

bool pt_zarr_run(pt_source *source, pt_request *requests, int count, pt_error *err) {
    if (count && !source->run(source, requests, count, err)) return false;
    for (int i = 0; i < count; i++)
        if (!pt_request_check(source->store, &requests[i], err)) return false;
    return true;
}

void pt_zarr_release(pt_request *requests, int count) {
    for (int i = 0; i < count; i++) free(requests[i].data);
}

bool pt_zarr_parse(const pt_request *answer, json_object **document, pt_error *err) {
    *document = NULL;
    if (!answer->found) return true;
    if (!pt_json_parse((const char *)answer->data, answer->moved, document, err)) return false;
    if (json_object_is_type(*document, json_type_object)) return true;
    json_object_put(*document);
    *document = NULL;
    return pt_fail(err, PT_E_DAMAGED, "the document is not a JSON object");
}

bool pt_zarr_recognise(const pt_request *answer, pt_open_purpose purpose, bool *recognised, pt_error *err) {
    *recognised = answer->found;
    if (purpose != PT_OPEN_TO_RECOGNISE) return true;
    json_object *document;
    bool parsed = pt_zarr_parse(answer, &document, err);
    *recognised = parsed && pt_json_member(document, "zarr_format");
    json_object_put(document);
    return parsed || err->status != PT_E_MEMORY;
}

static bool visit_batch(pt_zarr_walk *walk, batch *folders, pt_error *err) {
    int each = walk->name_count, count = folders->count * each;
    for (int i = 0; i < count; i++) {
        folders->keys[i] = pt_zarr_join(folders->paths[i / each].text, walk->names[i % each]);
        folders->gets[i] = pt_zarr_get(folders->keys[i].text);
    }
    bool ok = pt_zarr_run(walk->source, folders->gets, count, err);
    for (int i = 0; ok && i < count; i += each)
        ok = walk->visit(walk, folders->paths[i / each].text, &folders->gets[i], err);
    pt_zarr_release(folders->gets, count);
    folders->count = 0;
    return ok;
}

/* A name in a listing that is no folder directly in the group is no node. */
static bool child_path(const char *group, const char *name, pt_zarr_path *path) {
    size_t length = strcspn(name, "/");
    if (length == 0 || !name[length] || name[length + 1]) return false;
    *path = pt_zarr_join(group, name);
    path->text[strlen(path->text) - 1] = '\0';
    pt_error ignored;
    return pt_path_check(path->text, &ignored);
}

static bool visit_listing(pt_zarr_walk *walk, const pt_request *listing, batch *folders, pt_error *err) {
    for (const char *name = NULL; (name = pt_next_name(listing->data, listing->moved, name));) {
        folders->count += child_path(listing->key, name, &folders->paths[folders->count]);
        if (folders->count == BATCH && !visit_batch(walk, folders, err)) return false;
    }
    return true;
}

bool pt_zarr_walk_groups(pt_zarr_walk *walk, pt_error *err) {
    const pt_catalog *catalog = walk->catalog;
    batch *folders = calloc(1, sizeof *folders);
    bool ok = folders || pt_fail_memory(err);
    for (int next = 0; ok && next < catalog->count;) {
        int count = 0;
        for (; next < catalog->count && count < BATCH; next++)
            if (!catalog->nodes[next]->is_array)
                folders->lists[count++] = (pt_request){.kind = PT_LIST, .key = catalog->nodes[next]->path};
        ok = pt_zarr_run(walk->source, folders->lists, count, err);
        for (int i = 0; ok && i < count; i++) ok = visit_listing(walk, &folders->lists[i], folders, err);
        ok = ok && visit_batch(walk, folders, err);
        pt_zarr_release(folders->lists, count);
    }
    free(folders);
    return ok;
}

static int depth_of(const char *path) {
    int depth = 0;
    for (; *path; path++) depth += *path == '/';
    return depth;
}

static int compare_paths(const void *a, const void *b) {
    const char *left = *(const char *const *)a, *right = *(const char *const *)b;
    int deeper = pt_compare(depth_of(left), depth_of(right));
    return deeper ? deeper : strcmp(left, right);
}

const char **pt_zarr_sorted_paths(json_object *object) {
    const char **paths = calloc((size_t)json_object_object_length(object) + 1, sizeof *paths);
    if (!paths) return NULL;
    size_t count = 0;
    json_object_iter member;
    json_object_object_foreachC(object, member) {
        paths[count++] = member.key;
    }
    qsort(paths, count, sizeof *paths, compare_paths);
    return paths;
}

static bool add_implied_group(pt_catalog *catalog, const char *path, pt_error *err) {
    pt_node *group = pt_catalog_add(catalog, path, false, err);
    const pt_error *refusal = catalog->nodes[0]->unwritable;
    return group && pt_zarr_attach(group, NULL, err) && (!refusal || pt_node_refuse(&group->unwritable, refusal, err));
}

bool pt_zarr_add_parents(pt_catalog *catalog, const char *path, pt_error *err) {
    if (strlen(path) > PT_MAX_PATH)
        return pt_fail(err, PT_E_LIMIT, "the name '%.60s...' is longer than the limit of %d bytes", path, PT_MAX_PATH);
    if (!*path) return pt_fail(err, PT_E_DAMAGED, "a name is empty");
    if (!pt_path_check(path, err)) {
        err->status = PT_E_DAMAGED;
        return false;
    }
    pt_zarr_path parent = pt_zarr_join("", path);
    for (char *slash = strchr(parent.text, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        const pt_node *node = pt_catalog_find(catalog, parent.text);
        if (node && node->is_array && !node->unreadable)
            return pt_fail(err, PT_E_DAMAGED, "'%.300s' lies inside an array", path);
        if (!node && !add_implied_group(catalog, parent.text, err)) return false;
        *slash = '/';
    }
    return true;
}
