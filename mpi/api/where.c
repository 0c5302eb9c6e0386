#include "mpi/api/where.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "drivers/format/columns.h"
#include "drivers/format/json.h"
#include "mpi/api/conventions.h"

static bool is_single(const pt_array *array, const char *key) {
    const char *type = pt_json_string(pt_json_member(array->node->attribute_types, key));
    return type && pt_type_named(type) == PT_F32 && !array->format->json_numbers;
}

/* xarray's choice, except that 64-bit integers stay exact. */
static pt_type decoded_type(const pt_array *array, const pt_reduction *stored) {
    bool whole = pt_type_is_whole(stored->type);
    int size = pt_type_size(stored->type);
    if (!stored->packed) return whole && stored->markers && size <= 2 ? PT_F32 : stored->type;
    bool shifts = pt_json_member(array->node->attributes, "add_offset");
    if (shifts && (!is_single(array, "add_offset") || (whole && size == 4))) return PT_F64;
    return is_single(array, "scale_factor") ? PT_F32 : PT_F64;
}

static bool find_meaning(const pt_array *array, bool raw, pt_meaning *meaning, pt_error *err) {
    pt_reduction *stored = &meaning->stored;
    *meaning = (pt_meaning){.stored.type = array->node->type};
    if (pt_type_kind(stored->type) == 'c') return pt_fail(err, PT_E_ARGUMENT, "complex numbers cannot be compared");
    if (!raw && !pt_conventions_apply(array->node, stored, err)) return false;
    if (!isfinite(stored->scale) || !isfinite(stored->offset))
        return pt_fail(err, PT_E_ARGUMENT, "scale_factor and add_offset have to be finite; compare with raw");
    if (is_single(array, "scale_factor")) stored->scale = (float)stored->scale;
    if (is_single(array, "add_offset")) stored->offset = (float)stored->offset;
    meaning->decoded = decoded_type(array, stored);
    return true;
}

static bool has_names(const pt_node *node) {
    for (int d = 0; d < node->grid.ndim; d++)
        if (node->dimension_names[d]) return true;
    return false;
}

static bool align_by_position(const pt_node *node, pt_operand *operand, pt_error *err) {
    const pt_node *own = operand->array.node;
    const pt_grid *grid = &own->grid;
    for (int d = 0; d < grid->ndim; d++) operand->axis[d] = d;
    if (grid->ndim == node->grid.ndim && !memcmp(grid->shape, node->grid.shape, (size_t)grid->ndim * sizeof(int64_t)))
        return true;
    return pt_fail(err, PT_E_NOT_FOUND,
                   "without names for the dimensions of '%s' and '%s', their shapes %s and %s have "
                   "to be the same",
                   own->path, node->path, pt_phrase_shape(grid->ndim, grid->shape).text,
                   pt_phrase_shape(node->grid.ndim, node->grid.shape).text);
}

static bool align(const pt_node *node, pt_operand *operand, pt_error *err) {
    const pt_node *own = operand->array.node;
    if (own->grid.ndim && (!has_names(own) || !has_names(node))) return align_by_position(node, operand, err);
    unsigned taken = 0;
    for (int d = 0; d < own->grid.ndim; d++) {
        const char *name = own->dimension_names[d], *const *names = (const char *const *)node->dimension_names;
        if (!name) return pt_fail(err, PT_E_NOT_FOUND, "the axis %d of '%s' has no name", d, own->path);
        int axis = 0;
        while (axis < node->grid.ndim && (taken >> axis & 1 || !names[axis] || strcmp(names[axis], name) != 0)) axis++;
        if (axis == node->grid.ndim)
            return pt_fail(err, PT_E_NOT_FOUND, "'%s' runs along '%s', and '%s' does not", own->path, name, node->path);
        if (own->grid.shape[d] != node->grid.shape[axis])
            return pt_fail(err, PT_E_ARGUMENT, "along '%s', '%s' has %" PRId64 " cells and '%s' has %" PRId64, name,
                           own->path, own->grid.shape[d], node->path, node->grid.shape[axis]);
        taken |= 1U << axis;
        operand->axis[d] = axis;
    }
    return true;
}

static bool resolve_operand(const pantile_array *view, int number, pt_error *err) {
    pt_operand *operand = &view->condition->where.operands[number];
    if (!pt_array_resolve(view->condition->operands[number], &operand->array, err)) return false;
    operand->array.summaries = pt_dataset_summaries(view->dataset, operand->array.node);
    return align(view->dataset->catalog.nodes[view->position], operand, err);
}

bool pt_condition_resolve(const pantile_array *view, pt_array *array, pt_error *err) {
    array->where = &view->condition->where;
    if (array->where->condition.formula.operands & 1)
        array->summaries = pt_dataset_summaries(view->dataset, array->node);
    for (int k = 1; k < array->where->count; k++)
        if (!resolve_operand(view, k, err)) return pt_fail_in(err, "the condition");
    return true;
}

/* As netCDF finds a dimension: in the array's own group, and then in those above it. -1 where there is none. */
static int find_nearest(const pantile_array *view, const char *name) {
    const char *own = view->dataset->catalog.nodes[view->position]->path;
    for (int length = *name == '/' ? 0 : (int)strlen(own); length >= 0; length--) {
        if (length > 0 && own[length - 1] != '/') continue;
        char path[PT_MAX_PATH + 2];
        snprintf(path, sizeof path, "%.*s%s", length, own, name + (*name == '/'));
        const pt_node *node = *path ? pt_catalog_find(&view->dataset->catalog, path) : NULL;
        if (node && node->is_array) return pt_dataset_position(view->dataset, path);
    }
    return -1;
}

static bool add_operand(const pantile_array *view, const pantile_array *handle, int *number, pt_error *err) {
    pt_view_condition *condition = view->condition;
    pt_where *where = &condition->where;
    for (*number = 0; *number < where->count; ++*number)
        if (condition->operands[*number] == handle) return true;
    if (where->count == PT_MAX_OPERANDS)
        return pt_fail(err, PT_E_LIMIT, "more other arrays than the limit of %d", PT_MAX_OPERANDS - 1);
    condition->operands[where->count++] = handle;
    return resolve_operand(view, *number, err);
}

static bool find_operand(void *user, const char *name, bool quoted, int *number, pt_error *err) {
    const pantile_array *view = user;
    pt_view_condition *condition = view->condition;
    /* Many tables have a column of that name. */
    bool is_own = !quoted && !strcmp(name, "value") && !pt_format_is_table(view->dataset->format);
    int position = is_own ? view->position : find_nearest(view, name);
    if (position < 0 && !quoted && !strcasecmp(name, "value")) position = view->position;
    if (position < 0) return pt_dataset_refuse_name(view->dataset, *name ? name : "\"\"", err);
    pantile_array *handle;
    pt_array array;
    if (!pt_array_at(view->dataset, position, &handle, err) || !add_operand(view, handle, number, err) ||
        !pt_array_resolve(handle, &array, err))
        return false;
    return condition->where.condition.meanings[*number].decoded ||
           find_meaning(&array, condition->raw, &condition->where.condition.meanings[*number], err);
}

/* A declared marker comes first, so that readers of a copy take the cells for missing. */
static bool find_blank(const pt_node *node, const char *given, pt_value *blank, pt_error *err) {
    if (*given) return pt_parse_fill(given, node->type, blank, err);
    json_object *declared = pt_json_member(node->attributes, "_FillValue");
    pt_reduction meaning = {0};
    pt_error ignored;
    if (declared && pt_json_to_value(declared, node->type, blank, &ignored)) return true;
    *blank = pt_conventions_apply(node, &meaning, &ignored) && meaning.markers ? *meaning.marker : node->fill;
    return true;
}

bool pt_condition_add(pantile_array *view, const char *text, const char *words, pt_error *err) {
    pt_view_condition *condition = view->condition;
    pt_where *where = &condition->where;
    pt_options options = view->dataset->options;
    if (view->reduces)
        return pt_fail(err, PT_E_ARGUMENT,
                       "a condition comes before a reduction; for one after, copy that to an array");
    if (!pt_options_parse(&options, words, PT_FOR_WHERE, err)) return false;
    if (where->count && condition->raw != options.raw)
        return pt_fail(err, PT_E_ARGUMENT, "either all of a view's conditions are raw, or none is");
    const pt_node *node = view->dataset->catalog.nodes[view->position];
    if (node->type && (!where->count || *options.fill) && !find_blank(node, options.fill, &where->blank, err))
        return false;
    condition->raw = options.raw;
    condition->operands[0] = view->dataset->states[view->position].handle;
    where->count = (int)pt_max(1, where->count);
    if (!pt_condition_parse(&where->condition, text, (pt_namer){find_operand, view}, err)) return false;
    pt_condition_bind(&where->condition);
    where->digest = view->condition_digest =
        pt_digest_text(pt_digest_text(view->condition_digest + condition->raw, text), options.fill);
    return true;
}

bool pt_condition_check_current(pantile_dataset *dataset, const pt_where *where, pt_error *err) {
    for (int k = 1; where && k < where->count; k++)
        if (!pt_dataset_check_current(dataset, where->operands[k].array.position, err)) return false;
    return true;
}
