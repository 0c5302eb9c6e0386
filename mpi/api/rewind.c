/* Takes a group back to an earlier step. */
#include <inttypes.h>
#include <stdio.h>

#include "drivers/format/columns.h"
#include "drivers/format/json.h"
#include "mpi/api/handles.h"

typedef struct {
    pantile_dataset *dataset;
    const char *group;
    bool of_rows; /* then it leaves out the groups below that count theirs themselves */
} rewinder;

static size_t parent_length(const pt_node *node) {
    const char *slash = strrchr(node->path, '/');
    return slash ? (size_t)(slash - node->path) : 0;
}

static const char *counted_by(const pt_node *node) {
    return node->is_array ? pt_json_string(pt_json_member(node->attributes, "sample_dimension")) : NULL;
}

static bool counts(const pt_node *node, const char *dimension) {
    return counted_by(node) && !strcmp(counted_by(node), dimension);
}

static bool is_member(const rewinder *r, const pt_node *node, const char *dimension) {
    const pt_catalog *catalog = &r->dataset->catalog;
    if (!node->is_array || !pt_path_is_inside(node->path, r->group, strlen(r->group))) return false;
    for (int i = 0; r->of_rows && i < catalog->count; i++) {
        const pt_node *counter = catalog->nodes[i];
        size_t length = parent_length(counter);
        if (length > strlen(r->group) && pt_path_is_inside(node->path, counter->path, length) &&
            counts(counter, dimension))
            return false;
    }
    return true;
}

/* The axis of that name, or -1. NULL is the first axis of an array that stands alone. */
static int axis_of(const rewinder *r, const pt_node *node, const char *dimension) {
    if (!is_member(r, node, dimension)) return -1;
    if (!dimension) return node->grid.ndim && !strcmp(node->path, r->group) ? 0 : -1;
    for (int d = 0; d < node->grid.ndim; d++)
        if (node->dimension_names[d] && !strcmp(node->dimension_names[d], dimension)) return d;
    return -1;
}

static bool check_length(const rewinder *r, const char *dimension, int64_t length, pt_error *err) {
    const pt_catalog *catalog = &r->dataset->catalog;
    int64_t longest = -1;
    for (int i = 0; i < catalog->count; i++) {
        int axis = axis_of(r, catalog->nodes[i], dimension);
        if (axis >= 0) longest = pt_max(longest, catalog->nodes[i]->grid.shape[axis]);
    }
    if (longest < 0 && !dimension) return pt_fail(err, PT_E_ARGUMENT, "name the dimension that counts its steps");
    if (longest < 0) return pt_fail(err, PT_E_NOT_FOUND, "it has no array with the dimension '%s'", dimension);
    return (length >= 0 && length <= longest) ||
           pt_fail(err, PT_E_ARGUMENT, "it cannot go back to a length of %" PRId64 " along '%s', since it has %" PRId64,
                   length, dimension ? dimension : "its first axis", longest);
}

static bool cut(const rewinder *r, const char *dimension, int64_t length, pt_error *err) {
    pantile_dataset *dataset = r->dataset;
    if (!check_length(r, dimension, length, err)) return pt_store_blame(dataset->store, r->group, err);
    for (int i = 0; i < dataset->catalog.count; i++) {
        const pt_node *node = dataset->catalog.nodes[i];
        int axis = axis_of(r, node, dimension);
        if (axis < 0 || node->grid.shape[axis] <= length) continue;
        bool refused =
            node->unreadable && !(node->text_width && dataset->format->add) && !pt_takes_strings(dataset->format, node);
        if (refused) *err = *node->unreadable;
        int64_t shape[PT_MAX_DIMS];
        memcpy(shape, node->grid.shape, sizeof shape);
        shape[axis] = length;
        if (refused || !pt_dataset_check_writable(dataset, i, err) || !pt_dataset_resize(dataset, i, shape, false, err))
            return false;
    }
    return true;
}

/* The sum of an array that has been cut already. */
static bool count_rows(pantile_dataset *dataset, int position, int64_t *rows, pt_error *err) {
    pantile_array *counts, *sum = NULL;
    pantile_status status = pantile_find(dataset, dataset->catalog.nodes[position]->path, &counts);
    if (!status) status = pantile_reduce(counts, "sum", "raw=on", &sum);
    if (status) pt_error_set(err, (pt_status)status, "%s", pantile_message());
    bool ok = pt_team_agree(&dataset->context->engine.team, !status, err);
    status = ok ? pantile_read(sum, NULL, PANTILE_I64, rows) : PANTILE_OK;
    pantile_view_free(&sum);
    return ok && (!status || pt_fail(err, (pt_status)status, "%s", pantile_message()));
}

/* The rows are those of the counter's own group. */
static bool cut_rows(pantile_dataset *dataset, int position, pt_error *err) {
    const pt_node *counter = dataset->catalog.nodes[position];
    char group[PT_MAX_PATH + 1];
    snprintf(group, sizeof group, "%.*s", (int)parent_length(counter), counter->path);
    for (int i = 0; i < dataset->catalog.count; i++) {
        const pt_node *other = dataset->catalog.nodes[i];
        if (i != position && counts(other, counted_by(counter)) && parent_length(other) == strlen(group) &&
            pt_path_is_inside(other->path, group, strlen(group)))
            return pt_fail(err, PT_E_ARGUMENT, "'%s' counts the same rows, so there is no telling which to keep",
                           other->path);
    }
    int64_t rows = 0;
    return count_rows(dataset, position, &rows, err) &&
           cut(&(rewinder){dataset, group, true}, counted_by(counter), rows, err);
}

static bool cut_counted_rows(const rewinder *r, const char *dimension, pt_error *err) {
    const pt_catalog *catalog = &r->dataset->catalog;
    for (int i = 0; i < catalog->count; i++) {
        const pt_node *node = catalog->nodes[i];
        if (counted_by(node) && axis_of(r, node, dimension) >= 0 && !cut_rows(r->dataset, i, err))
            return pt_fail_in(err, "by the counts in '%s'", node->path);
    }
    return true;
}

static bool rewind_group(const rewinder *r, const char *dimension, int64_t steps, pt_error *err) {
    pantile_dataset *dataset = r->dataset;
    if (!pt_background_check(dataset, err) || !pt_background_drain(dataset, err)) return false;
    if (dataset->write_failed || pt_dataset_has_changes(dataset))
        return pt_fail(err, PT_E_STATE, "%s has changes that are not committed; commit them, or roll back, first",
                       dataset->store->name);
    if (cut(r, dimension, steps, err) && cut_counted_rows(r, dimension, err) && pt_dataset_commit(dataset, err))
        return true;
    if (!dataset->undecided) pt_dataset_rollback(dataset);
    return false;
}

pantile_status pantile_rewind(pantile_dataset *dataset, const char *group, const char *dimension, int64_t steps) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    int position = pt_dataset_position(dataset, group);
    bool ok = pt_dataset_check_writable(dataset, -1, &err) &&
              (position >= 0 ||
               pt_fail(&err, PT_E_NOT_FOUND, "%s has no group '%s'", dataset->store->name, group ? group : "")) &&
              (!pt_dataset_has_iterators(dataset) ||
               pt_fail(&err, PT_E_STATE, "close the dataset's iterators before a rewind"));
    pt_argument arguments[] = {{"dataset", (uint64_t)dataset->serial},
                               {"group", (uint64_t)position},
                               {"dimension", pt_digest_text(0, dimension)},
                               {"steps", (uint64_t)steps}};
    ok = pt_settle(dataset->context, "rewind", ok, arguments, PT_COUNT(arguments), NULL, 0, &err) && ok &&
         rewind_group(&(rewinder){dataset, dataset->catalog.nodes[position]->path, false}, dimension, steps, &err);
    return pt_conclude(ok, &err);
}
