/* Views: selections, conditions and reductions, which are worked out when they are read. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/json.h"
#include "mpi/api/conventions.h"
#include "mpi/api/where.h"
#include "mpi/engine/batches.h"

/* Starts a view as a copy of what `source` stands for now. */
static bool begin(const pantile_array *source, pantile_array *view, pt_array *array, pt_error *err) {
    *view = *source;
    view->is_view = true;
    view->condition = NULL;
    if (!pt_array_resolve_any(source, array, err)) return false;
    view->view = array->view;
    if (!source->condition) return true;
    view->condition = malloc(sizeof *view->condition);
    if (view->condition) *view->condition = *source->condition;
    return view->condition || pt_fail_memory(err);
}

static pantile_status finish(const pantile_array *view, bool ok, pantile_array **out, pt_error *err) {
    *out = ok ? malloc(sizeof **out) : NULL;
    if (!*out) free(view->condition);
    if (!*out) return pt_conclude(ok && pt_fail_memory(err), err);
    **out = *view;
    LIST_INSERT_HEAD(&view->dataset->arrays, *out, link);
    return PANTILE_OK;
}

void pantile_view_free(pantile_array **view) {
    if (!view || !*view) return;
    if ((*view)->is_view) pt_array_free(*view);
    *view = NULL;
}

pantile_status pantile_select(pantile_array *source, const char *selection, pantile_array **out) {
    if (!source || !out) return pt_missing(source ? "place for the view" : "array");
    pt_error err;
    pt_array array;
    pantile_array view;
    bool ok = begin(source, &view, &array, &err);
    /* The text speaks of a reduction's result, which lacks the reduced axes. */
    view.view.hidden |= view.reduced;
    ok = ok && (pt_view_select(&view.view, selection ? selection : "", &err) ||
                pt_store_blame(array.store, array.node->path, &err));
    view.view.hidden &= ~view.reduced;
    return finish(&view, ok, out, &err);
}

static int axis_named(const pt_node *node, const char *name, size_t length) {
    for (int d = 0; name && d < node->grid.ndim; d++) {
        const char *own = node->dimension_names[d];
        if (own && strlen(own) == length && !strncmp(own, name, length)) return d;
    }
    return -1;
}

static bool follow_model(pantile_array *view, const pt_node *node, const pt_array *model, pt_error *err) {
    for (int d = 0; d < node->grid.ndim; d++) {
        const char *name = node->dimension_names[d];
        int axis = axis_named(model->node, name, name ? strlen(name) : 0);
        if (axis < 0 || model->node->grid.shape[axis] != node->grid.shape[d]) continue;
        if (model->reduced >> axis & 1)
            return pt_fail(err, PT_E_NOT_FOUND, "'%s' runs along '%s', which the model reduces", node->path, name);
        view->view.start[d] = model->view.start[axis];
        view->view.step[d] = model->view.step[axis];
        view->view.length[d] = model->view.length[axis];
        view->view.hidden |= (unsigned)pt_view_hides(&model->view, axis) << d;
    }
    return true;
}

pantile_status pantile_select_like(pantile_array *source, pantile_array *model, pantile_array **out) {
    if (!source || !model || !out) return pt_missing(out ? "array or its model" : "place for the view");
    pt_error err;
    pt_array array, like;
    pantile_array view;
    bool ok = begin(source, &view, &array, &err) && pt_array_resolve_any(model, &like, &err) &&
              (!source->is_view || pt_fail(&err, PT_E_ARGUMENT, "only a whole array can be selected like another")) &&
              follow_model(&view, array.node, &like, &err);
    return finish(&view, ok, out, &err);
}

pantile_status pantile_where(pantile_array *source, const char *condition, const char *options, pantile_array **out) {
    if (!source || !condition || !out) return pt_missing(out ? "array or the condition" : "place for the view");
    pt_error err;
    pt_array array;
    pantile_array view = {0};
    bool ok = begin(source, &view, &array, &err) && (pt_array_field(&array) || pt_array_resolve(source, &array, &err));
    if (ok && !view.condition) ok = (view.condition = calloc(1, sizeof *view.condition)) || pt_fail_memory(&err);
    ok = ok &&
         (pt_condition_add(&view, condition, options, &err) || pt_store_blame(array.store, array.node->path, &err));
    return finish(&view, ok, out, &err);
}

static bool refuse_axis(const pt_array *array, const char *word, size_t length, pt_error *err) {
    pt_error_set(err, PT_E_ARGUMENT, "there is no axis '%.*s'; the axes are", (int)length, word);
    int visible = 0;
    for (int d = 0; d < array->view.ndim; d++) {
        if (pt_view_hides(&array->view, d)) continue;
        const char *name = array->node->dimension_names[d];
        pt_text_append(err->text, sizeof err->text, "%s %d%s%s", visible ? "," : "", visible, name ? " or " : "",
                       name ? name : "");
        visible++;
    }
    if (!visible) pt_text_append(err->text, sizeof err->text, " none");
    return false;
}

/* The array's own axis that a name, or a number among the visible ones, stands for; or -1. */
static int find_axis(const pt_array *array, const char *word, size_t length) {
    const pt_view *view = &array->view;
    const char *end = word;
    int64_t number;
    if (!pt_text_integer(&end, &number) || end < word + length) {
        int axis = axis_named(array->node, word, length);
        return axis >= 0 && pt_view_hides(view, axis) ? -1 : axis;
    }
    if (number < 0) number += view->ndim - __builtin_popcount(view->hidden);
    for (int d = 0; d < view->ndim && number >= 0; d++)
        if (!pt_view_hides(view, d) && number-- == 0) return d;
    return -1;
}

static bool parse_axes(const pt_array *array, const char *text, unsigned *axes, pt_error *err) {
    if (*text && !text[strspn(text, ", \t")]) return refuse_axis(array, text, strlen(text), err);
    *axes = *text ? 0 : ((1U << array->view.ndim) - 1) & ~array->view.hidden;
    while (*(text += strspn(text, ", \t"))) {
        size_t length = strcspn(text, ",");
        while (text[length - 1] == ' ' || text[length - 1] == '\t') length--;
        int axis = find_axis(array, text, length);
        if (axis < 0) return refuse_axis(array, text, length, err);
        if (*axes >> axis & 1) return pt_fail(err, PT_E_ARGUMENT, "the axis '%.*s' is named twice", (int)length, text);
        *axes |= 1U << axis;
        text += length;
    }
    return true;
}

static bool check_has_values(const pantile_array *view, pt_error *err) {
    const pt_reduction *reduction = &view->reduction;
    bool extreme = reduction->statistic == PT_MIN || reduction->statistic == PT_MAX;
    for (int d = 0; extreme && pt_type_is_whole(reduction->result_type) && d < view->view.ndim; d++)
        if (view->reduced >> d & 1 && view->view.length[d] == 0)
            return pt_fail(err, PT_E_ARGUMENT, "integers have no min or max over an empty axis");
    return true;
}

static bool set_reduction(pantile_array *view, const pt_array *array, const char *statistic, const char *text,
                          pt_error *err) {
    if (view->reduces)
        return pt_fail(err, PT_E_ARGUMENT, "a reduction cannot be reduced again; copy it to an array first");
    pt_options options = view->dataset->options;
    pt_reduction *reduction = &view->reduction;
    if (!pt_options_parse(&options, text, PT_FOR_REDUCE, err) ||
        !pt_statistic_named(statistic, &reduction->statistic, err) ||
        !parse_axes(array, options.axis, &view->reduced, err))
        return false;
    view->reduces = true;
    view->raw = options.raw;
    reduction->ddof = options.ddof;
    reduction->masked = view->condition;
    reduction->type = array->node->type;
    return (view->raw || pt_conventions_apply(array->node, reduction, err)) && pt_reduction_prepare(reduction, err) &&
           check_has_values(view, err);
}

pantile_status pantile_reduce(pantile_array *source, const char *statistic, const char *options, pantile_array **out) {
    if (!source || !statistic || !out) return pt_missing(out ? "array or the statistic" : "place for the view");
    pt_error err;
    pt_array array;
    pantile_array view = {0};
    bool ok =
        pt_array_resolve(source, &array, &err) && begin(source, &view, &array, &err) &&
        (set_reduction(&view, &array, statistic, options, &err) || pt_store_blame(array.store, array.node->path, &err));
    return finish(&view, ok, out, &err);
}

json_object *pt_view_attributes(const pantile_array *handle) {
    json_object *attributes = pt_json_share_members(handle->dataset->catalog.nodes[handle->position]->attributes);
    if (!attributes || !handle->reduces || pt_conventions_of_result(attributes, &handle->reduction, handle->raw))
        return attributes;
    json_object_put(attributes);
    return NULL;
}
