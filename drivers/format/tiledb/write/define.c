/* Makes new arrays into attributes. The first gives the dimensions, which all share. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "drivers/format/json.h"
#include "drivers/format/tiledb/write/write.h"

#define GROWING_LENGTH ((int64_t)1 << 48)
#define CHOOSE "; choose arrays of one shape (--var), or write Zarr or NetCDF-4"

static bool check_kind(const pt_node *node, const pt_options *options, pt_error *err) {
    const char *lacked = !node->is_array        ? "groups"
                         : node->text_width     ? "text"
                         : !node->grid.ndim     ? "scalars"
                         : node->type == PT_F16 ? "type float16"
                                                : NULL;
    if (lacked)
        return pt_fail(err, PT_E_UNSUPPORTED, "a TileDB array has no %s; %s, or write Zarr", lacked,
                       node->is_array && node->type == PT_F16 ? "store float32" : "choose other arrays (--var)");
    if (options->shard.count >= 0 || options->endian == PT_ENDIAN_BIG)
        return pt_fail(err, PT_E_UNSUPPORTED, "TileDB has no use for the option '%s'",
                       options->shard.count >= 0 ? "shard" : "endian");
    if (!strncmp(node->path, "__", 2))
        return pt_fail(err, PT_E_ARGUMENT, "TileDB keeps names that start with '__' for itself");
    return pt_is_utf8(node->path, (int64_t)strlen(node->path)) || pt_fail(err, PT_E_ARGUMENT, "names must be UTF-8");
}

static int dimension_named(const pt_tdb_schema *schema, const char *name) {
    for (int d = 0; d < schema->ndim; d++)
        if (!strcmp(schema->dimensions[d].name, name)) return d;
    return -1;
}

static bool is_in_order(const pt_grid *grid, bool by_column) {
    for (int d = 0; d < grid->ndim; d++)
        if (grid->order[d] != (by_column ? grid->ndim - 1 - d : d)) return false;
    return true;
}

static bool add_dimension(pt_tdb_schema *schema, const pt_node *node, int64_t extent, pt_error *err) {
    int d = schema->ndim;
    char unnamed[32]; /* as TileDB-Py has them */
    snprintf(unnamed, sizeof unnamed, "__dim_%d", d);
    const char *name = node->dimension_names[d] && *node->dimension_names[d] ? node->dimension_names[d] : unnamed;
    if (dimension_named(schema, name) >= 0)
        return pt_fail(err, PT_E_UNSUPPORTED, "TileDB cannot give two dimensions the name '%s'", name);
    bool grows = !node->grid.shape[d] || node->unlimited >> d & 1 || node->grid.shape[d] >= GROWING_LENGTH;
    int64_t length = grows ? pt_max(GROWING_LENGTH, node->grid.shape[d]) : node->grid.shape[d];
    schema->dimensions[d] =
        (pt_tdb_dimension){strdup(name), .length = length, .extent = pt_min(extent, length), .grows = grows};
    if (!schema->dimensions[d].name) return pt_fail_memory(err);
    schema->ndim++;
    return true;
}

static bool choose_domain(pt_tdb_schema *schema, const pt_node *node, const pt_options *given,
                          const pt_tiling_hint *hint, pt_error *err) {
    pt_grid grid = node->grid;
    pt_options options = *given;
    options.shard.count = PT_NONE;
    options.steps_per_shard = PT_AUTO;
    if (!pt_tiling_choose(&grid, pt_type_size(node->type), &options, hint, err)) return false;
    schema->datatype = pt_tdb_datatype_of(PT_I64);
    schema->cells_by_column = !is_in_order(&grid, false);
    if (!is_in_order(&grid, schema->cells_by_column))
        return pt_fail(err, PT_E_UNSUPPORTED, "TileDB takes an order of the axes from first to last, or the reverse");
    for (int d = 0; d < grid.ndim; d++)
        if (!add_dimension(schema, node, grid.tile[d], err)) return false;
    return true;
}

static bool check_domain(const pt_tdb_schema *schema, const pt_node *first, const pt_node *node,
                         const pt_options *options, pt_error *err) {
    pt_grid grid = node->grid;
    int64_t extents[PT_MAX_DIMS];
    bool fits = grid.ndim == schema->ndim, tiled_alike = options->tile.count < 0 || options->tile.count == grid.ndim;
    for (int d = 0; fits && d < grid.ndim; d++) {
        const pt_tdb_dimension *dimension = &schema->dimensions[d];
        const char *name = node->dimension_names[d];
        fits = dimension->grows ? grid.shape[d] <= dimension->length : grid.shape[d] == dimension->length;
        if (fits && name && *name && strcmp(name, dimension->name) != 0)
            return pt_fail(err, PT_E_UNSUPPORTED,
                           "its axis %d is '%s' and that of '%s' is '%s', but a TileDB array has one domain" CHOOSE, d,
                           name, first->path, dimension->name);
        extents[d] = dimension->extent;
        tiled_alike &= options->tile.count < 0 || pt_min(options->tile.at[d], dimension->length) == extents[d];
    }
    if (!fits)
        return pt_fail(err, PT_E_UNSUPPORTED,
                       "its shape is %s and that of '%s' is %s, but a TileDB array has one domain" CHOOSE,
                       pt_phrase_shape(grid.ndim, grid.shape).text, first->path,
                       pt_phrase_shape(first->grid.ndim, first->grid.shape).text);
    if (!pt_tiling_order(&grid, options, err)) return false;
    if (tiled_alike && (options->order.count < 0 || is_in_order(&grid, schema->cells_by_column))) return true;
    return pt_fail(err, PT_E_UNSUPPORTED,
                   "a TileDB array has one tile, here %s in %s-major order; leave out the option '%s'",
                   pt_phrase_shape(grid.ndim, extents).text, schema->cells_by_column ? "column" : "row",
                   tiled_alike ? "order" : "tile");
}

static bool choose_fill(const pt_node *node, const pt_value *given, const pt_options *options, pt_value *fill,
                        pt_error *err) {
    json_object *marker = *options->fill ? NULL : pt_json_member(node->attributes, "_FillValue");
    if (marker && pt_json_to_value(marker, node->type, fill, err)) return true;
    *fill = given ? *given : (pt_value){0};
    if (given || pt_type_is_whole(node->type)) return true;
    const double nan[] = {NAN, NAN};
    return pt_convert(fill->bytes, node->type, nan, pt_type_kind(node->type) == 'c' ? PT_C128 : PT_F64, 1, err);
}

static bool add_attribute(pt_tdb_array *array, const pt_node *node, const pt_value *fill, const pt_options *options,
                          pt_error *err) {
    pt_tdb_attribute attribute = {.datatype = pt_tdb_datatype_of(pt_type_part(node->type)),
                                  .values = pt_type_kind(node->type) == 'c' ? 2 : 1,
                                  .type = node->type};
    if (dimension_named(array->schema, node->path) >= 0)
        return pt_fail(err, PT_E_UNSUPPORTED,
                       "in TileDB, '%s' cannot be both a dimension and an attribute; choose other arrays (--var), or "
                       "write Zarr or NetCDF-4",
                       node->path);
    if (!choose_fill(node, fill, options, &attribute.fill, err) ||
        !pt_tdb_pipeline_choose(&attribute.filters, node->type, options, err) || !pt_tdb_renew_schema(array, err))
        return false;
    pt_tdb_schema *schema = array->schema;
    pt_tdb_attribute *all = realloc(schema->attributes, ((size_t)schema->attribute_count + 1) * sizeof *all);
    if (all) schema->attributes = all;
    if (!all || !(attribute.name = strdup(node->path))) return pt_fail_memory(err);
    all[schema->attribute_count++] = attribute;
    return true;
}

static bool take_dimensions(pt_node *node, const pt_node *first, const pt_tdb_schema *schema, pt_error *err) {
    node->unlimited = 0;
    for (int d = 0; d < schema->ndim; d++) {
        node->unlimited |= (unsigned)schema->dimensions[d].grows << d;
        if (node->dimension_names[d] || !first->dimension_names[d]) continue;
        if (!(node->dimension_names[d] = strdup(first->dimension_names[d]))) return pt_fail_memory(err);
    }
    return true;
}

static bool define_array(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                         const pt_tiling_hint *hint, pt_error *err) {
    pt_tdb_array *array = catalog->native;
    const pt_node *first = catalog->nodes[1];
    for (int i = 1; i < catalog->count; i++)
        if (catalog->nodes[i]->unwritable) return *err = *catalog->nodes[i]->unwritable, false;
    return (node == first ? choose_domain(array->schema, node, options, hint, err)
                          : check_domain(array->schema, first, node, options, err)) &&
           pt_tdb_check_attributes(catalog, node, node->attributes, err) &&
           add_attribute(array, node, fill, options, err) && take_dimensions(node, first, array->schema, err) &&
           pt_tdb_describe(catalog, node, array->schema->attribute_count - 1, err);
}

bool pt_tdb_define(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                   const pt_tiling_hint *hint, pt_error *err) {
    node->dirty = true;
    if (!*node->path) return catalog->native || pt_tdb_start(catalog, err);
    return check_kind(node, options, err) && define_array(catalog, node, fill, options, hint, err);
}

bool pt_tdb_check_shape(const pt_node *array, const int64_t *shape, pt_error *err) {
    const pt_tdb_schema *schema = pt_tdb_array_of(array)->schema;
    for (int d = 0; d < schema->ndim; d++) {
        if (shape[d] < array->grid.shape[d])
            return pt_fail(err, PT_E_UNSUPPORTED, "a TileDB array cannot shrink; copy the part that is wanted");
        if (shape[d] > schema->dimensions[d].length)
            return pt_fail(err, PT_E_UNSUPPORTED,
                           "the domain of its axis %d has %" PRId64 " cells, so its length cannot become %" PRId64
                           "; an axis can grow if it is defined with the length 0",
                           d, schema->dimensions[d].length, shape[d]);
    }
    return true;
}
