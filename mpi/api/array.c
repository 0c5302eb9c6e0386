/* Finding arrays, and what their handles tell. */
#include <stdlib.h>

#include "drivers/format/columns.h"
#include "drivers/format/dtype.h"
#include "drivers/format/json.h"
#include "mpi/api/where.h"
#include "mpi/engine/shortcut.h"

pantile_array *pt_array_handle(pantile_dataset *dataset, int position) {
    pantile_array **handle = &dataset->states[position].handle;
    if (*handle) return *handle;
    *handle = calloc(1, sizeof **handle);
    if (!*handle) return NULL;
    (*handle)->dataset = dataset;
    (*handle)->position = position;
    LIST_INSERT_HEAD(&dataset->arrays, *handle, link);
    return *handle;
}

bool pt_array_free(pantile_array *handle) {
    bool in_use = pt_batch_forget(handle->dataset->context, handle);
    LIST_REMOVE(handle, link);
    free(handle->condition);
    free(handle);
    return in_use;
}

/* False, with an array of no axes and no type, for a handle that stands for nothing. */
static bool look_at(const pantile_array *handle, pt_array *array) {
    static const pt_node nothing = {.path = ""};
    *array = (pt_array){.node = &nothing};
    if (!handle || handle->position < 0) return false;
    *array = pt_dataset_array(handle->dataset, handle->position);
    if (handle->is_view) array->view = handle->view;
    if (handle->reduces) array->reduction = &handle->reduction;
    array->reduced = handle->reduced;
    if (handle->reduces) array->summaries = pt_dataset_summaries(handle->dataset, array->node);
    if (handle->reduces && !pt_shortcut_may_apply(array)) array->summaries.wanted = false;
    return true;
}

bool pt_array_resolve_any(const pantile_array *handle, pt_array *array, pt_error *err) {
    if (!look_at(handle, array))
        return pt_fail(err, PT_E_STATE, "the array is gone, since a rollback undid its definition");
    if (handle->dataset->undecided) return pt_dataset_check_writable(handle->dataset, -1, err);
    bool ok = (pt_view_fits(&array->view, &array->node->grid) ||
               pt_fail(err, PT_E_STATE, "the view reaches past the array, which has shrunk")) &&
              (!handle->condition || pt_condition_resolve(handle, array, err));
    return ok || pt_store_blame(array->store, array->node->path, err);
}

static bool check_not_ragged(const pt_array *array, pt_error *err) {
    if (!pt_is_ragged(array->format, array->node)) return true;
    *err = *array->node->unreadable;
    return false;
}

bool pt_array_resolve(const pantile_array *handle, pt_array *array, pt_error *err) {
    if (!pt_array_resolve_any(handle, array, err)) return false;
    if (!check_not_ragged(array, err)) return false;
    if (!array->node->text_width) return true;
    pt_error_set(err, PT_E_UNSUPPORTED, "it holds text (%s), and no numbers", pt_cell_name(array->node).text);
    return pt_store_blame(array->store, array->node->path, err);
}

uint64_t pt_array_digest(const pantile_array *handle) {
    const pt_view *view = &handle->view;
    const pt_reduction *reduction = &handle->reduction;
    int64_t facts[] = {handle->dataset->serial, handle->position,     handle->is_view, view->hidden, handle->reduces,
                       handle->reduced,         reduction->statistic, reduction->ddof, handle->raw};
    uint64_t digest =
        pt_digest(pt_digest(handle->condition_digest, facts, sizeof facts), view->start, sizeof view->start);
    return pt_digest(pt_digest(digest, view->step, sizeof view->step), view->length, sizeof view->length);
}

static const char *base_name(const pt_node *node) {
    const char *slash = strrchr(node->path, '/');
    return slash ? slash + 1 : node->path;
}

static bool has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words && length ? strstr(words, word) : NULL; at; at = strstr(at + 1, word))
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
    return false;
}

/* By the CF conventions: it is named after its dimension, or another array names it as such. */
static bool is_coordinate(const pt_catalog *catalog, const pt_node *node) {
    static const char *const references[] = {"coordinates", "bounds", "climatology", "grid_mapping"};
    if (node->grid.ndim == 1 && node->dimension_names[0] && !strcmp(node->dimension_names[0], base_name(node)))
        return true;
    for (int i = 0; i < catalog->count; i++)
        for (int j = 0; j < PT_COUNT(references); j++)
            if (has_word(pt_json_string(pt_json_member(catalog->nodes[i]->attributes, references[j])), base_name(node)))
                return true;
    return false;
}

/* Its position, or -1. */
static int only_array(const pt_catalog *catalog, bool with_coordinates) {
    int found = -1;
    for (int i = 0; i < catalog->count; i++) {
        const pt_node *node = catalog->nodes[i];
        if (!node->is_array || (!with_coordinates && is_coordinate(catalog, node))) continue;
        if (found >= 0) return -1;
        found = i;
    }
    return found;
}

bool pt_dataset_refuse_name(const pantile_dataset *dataset, const char *name, pt_error *err) {
    const pt_catalog *catalog = &dataset->catalog;
    const char *uri = dataset->store->name;
    char names[600] = "";
    for (int i = 0; i < catalog->count; i++) {
        if (!catalog->nodes[i]->is_array) continue;
        bool full = strlen(names) > sizeof names - 100;
        pt_text_append(names, sizeof names, "%s%.80s", *names ? ", " : "", full ? "..." : catalog->nodes[i]->path);
        if (full) break;
    }
    if (catalog->count && catalog->nodes[0]->is_array)
        return pt_fail(err, PT_E_NOT_FOUND, "%s is one bare array, and has no '%s'", uri, name);
    if (!*names) return pt_fail(err, PT_E_NOT_FOUND, "%s has no arrays", uri);
    if (*name) return pt_fail(err, PT_E_NOT_FOUND, "%s has no array '%s'; it has %s", uri, name, names);
    return pt_fail(err, PT_E_ARGUMENT, "%s has several arrays; name one of %s", uri, names);
}

bool pt_array_at(pantile_dataset *dataset, int position, pantile_array **array, pt_error *err) {
    const pt_node *node = dataset->catalog.nodes[position];
    if (node->unreadable && !node->text_width && !pt_is_ragged(dataset->format, node)) {
        *err = *node->unreadable;
        return false;
    }
    *array = pt_array_handle(dataset, position);
    return *array || pt_fail_memory(err);
}

static bool find(pantile_dataset *dataset, const char *name, pantile_array **array, pt_error *err) {
    const pt_catalog *catalog = &dataset->catalog;
    int position = *name ? pt_dataset_position(dataset, name) : only_array(catalog, true);
    if (!*name && position < 0) position = only_array(catalog, false);
    const pt_node *node = position >= 0 ? catalog->nodes[position] : NULL;
    if (!node || (!node->is_array && !node->unreadable)) return pt_dataset_refuse_name(dataset, name, err);
    return pt_array_at(dataset, position, array, err);
}

pantile_status pantile_find(pantile_dataset *dataset, const char *name, pantile_array **array) {
    if (!dataset || !array) return pt_missing(dataset ? "place for the array" : "dataset");
    pt_error err;
    *array = NULL;
    return pt_conclude(find(dataset, name ? name : "", array, &err), &err);
}

const char *pantile_array_name(const pantile_array *handle) {
    pt_array array;
    look_at(handle, &array);
    return array.node->path;
}

pantile_type pantile_array_type(const pantile_array *handle) {
    pt_array array;
    if (look_at(handle, &array) && pt_is_ragged(array.format, array.node)) return PANTILE_RAGGED;
    return array.node->text_width ? PANTILE_TEXT : (pantile_type)pt_array_type(&array);
}

/* The array's own axis behind a visible one, or -1. */
static int stored_axis(const pt_array *array, int32_t axis) {
    for (int d = 0; d < array->view.ndim; d++)
        if (!((array->view.hidden | array->reduced) >> d & 1) && axis-- == 0) return d;
    return -1;
}

int32_t pantile_array_ndim(const pantile_array *handle) {
    pt_array array;
    look_at(handle, &array);
    return array.view.ndim - __builtin_popcount(array.view.hidden | array.reduced);
}

int64_t pantile_array_length(const pantile_array *handle, int32_t axis) {
    pt_array array;
    look_at(handle, &array);
    int stored = stored_axis(&array, axis);
    return stored < 0 ? -1 : array.view.length[stored];
}

const char *pantile_array_dimension_name(const pantile_array *handle, int32_t axis) {
    pt_array array;
    look_at(handle, &array);
    int stored = stored_axis(&array, axis);
    return stored < 0 ? NULL : array.node->dimension_names[stored];
}
