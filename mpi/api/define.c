/* Adding groups and arrays. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "drivers/format/dtype.h"
#include "drivers/format/json.h"
#include "mpi/api/conventions.h"
#include "mpi/api/drafts.h"
#include "mpi/api/spread.h"
#include "mpi/engine/batches.h"
#include "mpi/engine/operations.h"

typedef struct {
    pantile_dataset *dataset;
    const char *path;
    bool is_array;
    pt_type type;
    int64_t text_width;
    unsigned unlimited;
    int ndim;
    int64_t shape[PT_MAX_DIMS];
    const char *names[PT_MAX_DIMS];
    const pantile_array *model;
    const pt_value *fill;
    pt_options options;
    pt_tiling_hint hint;
    char letters[32]; /* the name of an axis of characters */
} definition;

static definition begin(pantile_dataset *dataset, const char *name, bool is_array) {
    if (is_array && dataset->format->needs_names && !(name && name[strspn(name, "/")])) name = "value";
    bool named = name && (dataset->format->has_groups || !is_array);
    return (definition){dataset, named ? name + strspn(name, "/") : "", is_array, .options = dataset->options,
                        .hint = {.ranks = dataset->context->engine.team.size,
                                 .write_once = dataset->packing && dataset->packing->stream}};
}

bool pt_parse_fill(const char *text, pt_type type, pt_value *fill, pt_error *err) {
    static const char *const spellings[][2] = {{"nan", "NaN"},           {"inf", "Infinity"},
                                               {"+inf", "Infinity"},     {"-inf", "-Infinity"},
                                               {"infinity", "Infinity"}, {"-infinity", "-Infinity"}};
    const char *spelled = text;
    for (int i = 0; i < PT_COUNT(spellings); i++)
        if (!strcasecmp(text, spellings[i][0])) spelled = spellings[i][1];
    json_object *number = NULL;
    bool ok =
        pt_json_parse(spelled, (int64_t)strlen(spelled), &number, err) && pt_json_to_value(number, type, fill, err);
    json_object_put(number);
    return ok || pt_fail(err, PT_E_ARGUMENT, "fill=%s is no value of the type %s", text, pt_type_name(type));
}

static bool inherit_attributes(const pantile_array *model, pt_node *node, pt_error *err) {
    json_object *attributes = pt_view_attributes(model);
    if (!attributes) return pt_fail_memory(err);
    json_object_put(node->attributes);
    node->attributes = attributes;
    node->attribute_types = pt_json_share_members(model->dataset->catalog.nodes[model->position]->attribute_types);
    return node->attribute_types || pt_fail_memory(err);
}

static bool describe_text(const definition *d, pt_node *node, pt_error *err) {
    const pt_format *format = d->dataset->format;
    node->text_width = d->text_width;
    if (!format->read_texts)
        return pt_fail(err, PT_E_UNSUPPORTED, "text cannot be stored in a %s file", format->suffix);
    if (!d->hint.string_size && pt_times(pt_product(d->ndim, d->shape), pt_max(1, d->text_width)) > PT_MAX_TEXT_BYTES)
        return pt_fail(err, PT_E_LIMIT, "the text is larger than the limit of %s",
                       pt_phrase_size(PT_MAX_TEXT_BYTES).text);
    return pt_node_refuse_numbers(node, err);
}

static bool describe_array(const definition *d, pt_node *node, pt_error *err) {
    node->type = d->type;
    pt_grid_init(&node->grid, d->ndim, d->shape);
    for (int axis = 0; axis < d->ndim; axis++)
        if (d->names[axis] && !(node->dimension_names[axis] = strdup(d->names[axis]))) return pt_fail_memory(err);
    node->unlimited = d->unlimited;
    if (d->model && !inherit_attributes(d->model, node, err)) return false;
    if (d->text_width) return describe_text(d, node, err);
    int64_t bits = d->options.keep_bits;
    if (bits != PT_AUTO && !d->dataset->format->has_groups)
        return pt_fail(err, PT_E_UNSUPPORTED, "a %s file cannot record keep_bits, and gains nothing by it",
                       d->dataset->format->suffix);
    return (bits == PT_AUTO || pt_conventions_keep_bits(node, bits, err)) &&
           pt_grid_check(&node->grid, pt_type_size(d->type), err);
}

static bool add_node(const definition *d, const char *path, bool is_array, pt_error *err) {
    pantile_dataset *dataset = d->dataset;
    const pt_node *taken = pt_catalog_find(&dataset->catalog, path);
    if (taken && (is_array || taken->is_array))
        return pt_fail(err, PT_E_EXISTS, "%s%s%s is already %s", *path ? "'" : "the dataset", path, *path ? "'" : "",
                       taken->is_array ? "an array" : "a group");
    if (taken) {
        if (taken->unwritable) *err = *taken->unwritable;
        return !taken->unwritable;
    }
    pt_node *node = pt_catalog_add(&dataset->catalog, path, is_array, err);
    if (!node || !pt_dataset_track_nodes(dataset, err) || (is_array && !describe_array(d, node, err))) return false;
    pt_value given;
    bool has_fill = is_array && !d->text_width && *d->options.fill;
    if (has_fill && !pt_parse_fill(d->options.fill, d->type, &given, err)) return false;
    return dataset->format->define(&dataset->catalog, node, has_fill ? &given : d->fill, &d->options, &d->hint, err);
}

static bool add_with_parents(const definition *d, pt_error *err) {
    if (!*d->path) return add_node(d, "", d->is_array, err);
    if (strlen(d->path) > PT_MAX_PATH)
        return pt_fail(err, PT_E_LIMIT, "the name is longer than the limit of %d bytes", PT_MAX_PATH);
    if (!pt_path_check(d->path, err) || !add_node(d, "", false, err)) return false;
    for (const char *slash = strchr(d->path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char parent[PT_MAX_PATH + 1];
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - d->path), d->path);
        if (!add_node(d, parent, false, err)) return false;
    }
    return add_node(d, d->path, d->is_array, err);
}

static bool settle(const definition *d, bool ok, pt_error *err) {
    uint64_t names = 0;
    for (int axis = 0; axis < d->ndim; axis++) names = pt_digest_text(names, d->names[axis]);
    pt_argument arguments[] = {{"dataset", (uint64_t)d->dataset->serial},
                               {"name", pt_digest_text(d->is_array, d->path)},
                               {"model", d->model ? pt_array_digest(d->model) : 0},
                               {"type", d->type},
                               {"shape", pt_digest((uint64_t)d->ndim, d->shape, sizeof d->shape)},
                               {"dimension_names", names}};
    ok = ok && pt_dataset_check_writable(d->dataset, -1, err);
    return pt_settle(d->dataset->context, "define", ok, arguments, PT_COUNT(arguments), &d->options, PT_FOR_DEFINE,
                     err);
}

/* A killed job may have left tiles under the same name. */
static bool clear_place(pantile_dataset *dataset, int position, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_array array = pt_dataset_array(dataset, position);
    if (dataset->format->shared_size && dataset->store->part_size)
        return pt_parted_begin(engine, dataset->store, dataset->format, &dataset->catalog, &dataset->parted, err);
    bool untouched = dataset->needs_room || (dataset->aside && !dataset->rolled_back);
    if (!untouched && !pt_sweep(engine, &array, 0, true, err)) return false;
    return !dataset->format->shared_size || pt_sweep(engine, &array, 0, false, err);
}

static pantile_status define(const definition *d, bool ok, pantile_array **out, pt_error *err) {
    pantile_dataset *dataset = d->dataset;
    const pt_team *team = &dataset->context->engine.team;
    int before = dataset->catalog.count;
    if (out) *out = NULL;
    ok = settle(d, ok, err);
    if (ok) ok = pt_team_agree(team, add_with_parents(d, err), err) || pt_store_blame(dataset->store, d->path, err);
    int position = dataset->catalog.count - 1;
    pantile_array *handle = NULL;
    if (ok && d->is_array) {
        ok = clear_place(dataset, position, err);
        handle = ok ? pt_array_handle(dataset, position) : NULL;
        ok = ok && pt_team_agree(team, handle || pt_fail_memory(err), err);
        pt_node_state fresh = {handle, .clean_axes = ~0U, .unrounded = d->model && d->options.keep_bits == PT_AUTO};
        if (handle) dataset->states[position] = ok ? fresh : (pt_node_state){0};
        if (handle && !ok) pt_array_free(handle);
    }
    if (!ok && dataset->catalog.count > before && before == 0) pt_parted_free(&dataset->parted);
    if (!ok) pt_catalog_truncate(&dataset->catalog, before);
    if (!ok && dataset->format->layering) pt_drafting_of(dataset)->rollback(&dataset->catalog);
    if (ok && out) *out = handle;
    return pt_conclude(ok, err);
}

pantile_status pantile_define_group(pantile_dataset *dataset, const char *name) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    definition d = begin(dataset, name, false);
    return define(&d, true, NULL, &err);
}

static bool take_shape(definition *d, int32_t ndim, const int64_t *shape, const char *const *names, pt_error *err) {
    if (ndim > PT_MAX_DIMS)
        return pt_fail(err, PT_E_LIMIT, "%d dimensions are past the limit of %d", ndim, PT_MAX_DIMS);
    if (ndim < 0 || (ndim && !shape))
        return pt_fail(err, PT_E_ARGUMENT, "an array needs a shape of 0 or more dimensions");
    for (; d->ndim < ndim; d->ndim++) {
        d->shape[d->ndim] = shape[d->ndim];
        d->names[d->ndim] = names ? names[d->ndim] : NULL;
    }
    return true;
}

pantile_status pantile_define(pantile_dataset *dataset, const char *name, pantile_type type, int32_t ndim,
                              const int64_t *shape, const char *const *dimension_names, const char *options,
                              pantile_array **array) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    definition d = begin(dataset, name, true);
    d.type = (pt_type)type;
    bool ok = pt_check_type(type, &err) && take_shape(&d, ndim, shape, dimension_names, &err) &&
              pt_options_parse(&d.options, options, PT_FOR_DEFINE, &err);
    return define(&d, ok, array, &err);
}

bool pt_define_column(pantile_dataset *dataset, const pt_column_design *design, const pt_options *options,
                      pt_error *err) {
    definition d = begin(dataset, design->name, true);
    d.type = design->type;
    d.text_width = design->type ? 0 : PT_ANY_WIDTH;
    d.names[d.ndim++] = design->dimension;
    d.fill = design->fill;
    d.options = *options;
    d.hint.string_size = design->string_size;
    return define(&d, true, NULL, err) == PANTILE_OK;
}

/* NetCDF has no strings of fixed width. xarray spells them as characters along one more axis. */
static void spell_out(definition *d) {
    snprintf(d->letters, sizeof d->letters, "string%" PRId64, d->text_width);
    d->names[d->ndim] = d->letters;
    d->shape[d->ndim++] = d->text_width;
    d->text_width = 1;
}

/* Of the tile with the longest rows. Where the format cannot tell, its tiles are taken to be of a good size. */
static int64_t string_size(const pt_array *model) {
    const pt_grid *grid = &model->node->grid;
    int64_t most = 1;
    for (int64_t tile = 0, first = 0, end; first < *grid->shape; first = end, tile++) {
        int64_t size = model->format->columns->decoded_size(model->node, tile);
        if (size < 0) return pt_divide_up(PT_MIB, *grid->tile);
        end = pt_grid_tile_start(grid, 0, tile + 1);
        most = pt_max(most, size / pt_max(1, end - first));
    }
    return most;
}

static bool take_after(definition *d, const pt_array *model, int64_t *source_tile, pt_error *err) {
    bool leaves_hdf5 = model->format->needs_names && !d->dataset->format->needs_names && *d->path;
    pt_view view;
    pt_array_view(model, &view);
    d->type = pt_array_type(model);
    d->text_width = model->node->text_width;
    if (pt_texts_go_as_column(model, d->dataset->format)) {
        d->text_width = PT_ANY_WIDTH;
        d->hint.string_size = string_size(model);
    } else if (!d->type && !d->text_width) {
        return pt_texts_refuse_ragged(model, d->dataset->format, err);
    }
    for (int axis = 0; axis < view.ndim; axis++) {
        if (pt_view_hides(&view, axis)) continue;
        source_tile[d->ndim] = pt_divide_up(model->node->grid.tile[axis], view.step[axis]);
        d->names[d->ndim] = model->node->dimension_names[axis];
        if (leaves_hdf5 && !d->names[d->ndim] &&
            !pt_phony_name(d->model->dataset, model->node, axis, &d->names[d->ndim], err))
            return false;
        d->unlimited |= (model->node->unlimited >> axis & 1) << d->ndim;
        d->shape[d->ndim++] = view.length[axis];
    }
    bool enters_hdf5 = !model->format->needs_names && d->dataset->format->needs_names;
    if (enters_hdf5 && d->text_width > 1 && d->ndim < PT_MAX_DIMS) spell_out(d);
    /* A format without attributes has no fill value either. */
    if (!model->reduction && d->dataset->format->has_groups) d->fill = &model->node->fill;
    d->hint.source_tile = source_tile;
    d->hint.is_copy = true;
    return true;
}

pantile_status pantile_define_like(pantile_dataset *dataset, const char *name, pantile_array *model,
                                   const char *options, pantile_array **array) {
    if (!dataset || !model) return pt_missing(dataset ? "model" : "dataset");
    PT_TRACE_CALL(dataset->context);
    pt_engine *engine = &dataset->context->engine;
    pt_error err;
    pt_array source;
    int64_t source_tile[PT_MAX_DIMS];
    definition d = begin(dataset, name, true);
    d.model = model;
    d.hint.largest_shard = pt_times(engine->least_memory / 4 + 1, engine->team.size);
    bool ok = pt_array_resolve_any(model, &source, &err) &&
              pt_options_parse(&d.options, options, PT_FOR_DEFINE, &err) && take_after(&d, &source, source_tile, &err);
    return define(&d, ok, array, &err);
}
