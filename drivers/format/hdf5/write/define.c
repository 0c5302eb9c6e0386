/* Lays out new nodes, and refuses now what a commit could not store. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "drivers/format/hdf5/write/write.h"
#include "drivers/format/json.h"

enum {
    LONGEST_NAME = 256, /* netCDF's */
    STEP_ROWS = 512     /* cells of a chunk that each step rewrites, which leaves the old one as a hole */
};

static bool is_netcdf(const pt_catalog *catalog) {
    return ((const pt_hdf5_file *)catalog->native)->netcdf;
}

static bool check_name(const char *name, bool netcdf, pt_error *err) {
    size_t length = strlen(name);
    if (!pt_is_utf8(name, (int64_t)length)) return pt_fail(err, PT_E_ARGUMENT, "names must be UTF-8");
    if (netcdf && length > LONGEST_NAME)
        return pt_fail(err, PT_E_LIMIT, "a name is longer than netCDF's limit of %d bytes", LONGEST_NAME);
    if (netcdf && (strchr(name, '/') || !strcmp(name, ".") || strstr(name, PT_NOT_A_COORDINATE) == name))
        return pt_fail(err, PT_E_ARGUMENT, "netCDF does not allow the name '%s'", name);
    return true;
}

static bool is_reserved(const char *key, const pt_node *node, bool netcdf) {
    static const char *const always[] = {"DIMENSION_LIST", "DIMENSION_LABELS",    "REFERENCE_LIST", "_NCProperties",
                                         "_Netcdf4Dimid",  "_Netcdf4Coordinates", "_nc3_strict"};
    for (int i = 0; i < PT_COUNT(always); i++)
        if (!strcmp(key, always[i])) return true;
    return netcdf && pt_netcdf4_is_coordinate(node) && (!strcmp(key, "CLASS") || !strcmp(key, "NAME"));
}

bool pt_hdf5_check_attributes(const pt_catalog *catalog, const pt_node *node, json_object *attributes, pt_error *err) {
    size_t longest = is_netcdf(catalog) ? LONGEST_NAME : 32 * PT_KIB;
    json_object_iter member;
    json_object_object_foreachC(attributes, member) {
        if (!*member.key || strlen(member.key) > longest)
            return pt_fail(err, PT_E_ARGUMENT, "an attribute's key must have 1 to %zu bytes", longest);
        if (is_reserved(member.key, node, is_netcdf(catalog)))
            return pt_fail(err, PT_E_ARGUMENT, "the format keeps the attribute '%s' for itself", member.key);
    }
    return true;
}

static size_t group_length(const pt_node *node) {
    return (size_t)(pt_hdf5_base_name(node) - node->path);
}

typedef struct {
    const pt_node *array; /* or NULL */
    int axis;
} use;

/* The latest use of a dimension in the group of `node`, which is last in the catalog, before its `axis`. */
static use last_use(const pt_catalog *catalog, const pt_node *node, int axis, const char *name) {
    size_t length = group_length(node);
    for (int i = catalog->count - 1; i >= 0; i--) {
        const pt_node *other = catalog->nodes[i];
        if (!other->is_array || strncmp(other->path, node->path, length) != 0 || group_length(other) != length)
            continue;
        for (int d = 0; d < (other == node ? axis : other->grid.ndim); d++)
            if (other->dimension_names[d] && !strcmp(other->dimension_names[d], name)) return (use){other, d};
    }
    return (use){0};
}

static const pt_node *neighbour(const pt_catalog *catalog, const pt_node *node, const char *name) {
    pt_hdf5_path path;
    snprintf(path.text, sizeof path.text, "%.*s%s", (int)group_length(node), node->path, name);
    return pt_catalog_find(catalog, path.text);
}

/* Fixed axes of one length share a name. One that grows has its own, since others may not grow with it. */
static bool invent_name(const pt_catalog *catalog, pt_node *array, int axis, pt_error *err) {
    char name[PT_MAX_KEY];
    int64_t length = array->grid.shape[axis];
    for (int tried = 0;; tried++) {
        *name = '\0';
        if (array->unlimited >> axis & 1)
            pt_text_append(name, sizeof name, "%.200s_dim%d", pt_hdf5_base_name(array), axis);
        else
            pt_text_append(name, sizeof name, "dim_%" PRId64, length);
        if (tried) pt_text_append(name, sizeof name, "_%d", tried);
        use before = last_use(catalog, array, axis, name);
        if (!neighbour(catalog, array, name) &&
            (!before.array || (before.array != array && before.array->grid.shape[before.axis] == length)))
            break;
    }
    free(array->dimension_names[axis]);
    return (array->dimension_names[axis] = strdup(name)) || pt_fail_memory(err);
}

/* A dimension's first use decides whether it is unlimited. Only then may its variables differ in length. */
static bool join_dimension(const pt_catalog *catalog, pt_node *array, int axis, pt_error *err) {
    const char *name = array->dimension_names[axis];
    const pt_node *namesake = neighbour(catalog, array, name);
    if (namesake && !namesake->is_array)
        return pt_fail(err, PT_E_ARGUMENT, "in netCDF, '%s' cannot be both a group and a dimension", name);
    use before = last_use(catalog, array, axis, name);
    if (!before.array) return true;
    unsigned unlimited = before.array->unlimited >> before.axis & 1;
    int64_t length = before.array->grid.shape[before.axis];
    array->unlimited = (array->unlimited & ~(1U << axis)) | unlimited << axis;
    return unlimited || length == array->grid.shape[axis] ||
           pt_fail(err, PT_E_ARGUMENT,
                   "the dimension '%s' has the length %" PRId64 " in '%s', and netCDF cannot also give it %" PRId64,
                   name, length, before.array->path, array->grid.shape[axis]);
}

static bool settle_dimensions(const pt_catalog *catalog, pt_node *array, pt_error *err) {
    bool netcdf = is_netcdf(catalog);
    for (int d = 0; d < array->grid.ndim; d++) {
        const char *name = array->dimension_names[d];
        array->unlimited |= (unsigned)!array->grid.shape[d] << d;
        if (name && !check_name(name, netcdf, err)) return false;
        if (netcdf &&
            !(((name && *name) || invent_name(catalog, array, d, err)) && join_dimension(catalog, array, d, err)))
            return false;
    }
    return true;
}

/* Whether an array has a row for each step, as opposed to many, like particles. */
static bool counts_steps(const pt_catalog *catalog, const pt_node *array) {
    const char *name = array->dimension_names[0];
    if (!name) return false;
    use before = last_use(catalog, array, 0, name);
    return pt_netcdf4_is_coordinate(array) || !strcasecmp(name, "time") ||
           (before.array && before.array->grid.tile[before.axis] <= STEP_ROWS);
}

static bool choose_chunks(const pt_catalog *catalog, pt_node *array, const pt_options *given,
                          const pt_tiling_hint *hint, pt_error *err) {
    pt_grid *grid = &array->grid;
    if (given->shard.count >= 0 || given->order.count >= 0)
        return pt_fail(err, PT_E_UNSUPPORTED, "HDF5 and NetCDF-4 have no use for the option '%s'",
                       given->shard.count >= 0 ? "shard" : "order");
    pt_options options = *given;
    options.shard.count = PT_NONE;
    options.steps_per_shard = PT_AUTO;
    if (!pt_tiling_choose(grid, pt_type_size(array->type), &options, hint, err)) return false;
    if (grid->ndim && !grid->shape[0] && options.tile.count < 0) {
        int64_t rows = pt_max(1, STEP_ROWS / pt_product(grid->ndim - 1, grid->tile + 1));
        if (hint->write_once || counts_steps(catalog, array))
            grid->tile[0] = hint->write_once ? 1 : pt_min(grid->tile[0], rows);
    }
    for (int d = 0; d < grid->ndim; d++)
        if (!(array->unlimited >> d & 1)) grid->tile[d] = pt_min(grid->tile[d], grid->shape[d]);
    return pt_grid_check(grid, pt_type_size(array->type), err);
}

static bool choose_compressor(const pt_options *options, pt_chain *chosen, pt_error *err) {
    pt_options plain = *options;
    plain.shuffle = PT_SHUFFLE_NONE;
    plain.checksum = 0;
    plain.endian = PT_ENDIAN_LITTLE;
    if (!*plain.codec) strcpy(plain.codec, "gzip");
    if (!pt_chain_from_options(chosen, PT_U8, &plain, err)) return false;
    if (options->shuffle == PT_SHUFFLE_BIT || (chosen->count && chosen->steps[0].kind == PT_CODEC_BLOSC))
        return pt_fail(err, PT_E_UNSUPPORTED,
                       "HDF5 and NetCDF-4 are written with the codec gzip, zstd or none, and the shuffle byte or none; "
                       "not with %s",
                       options->shuffle == PT_SHUFFLE_BIT ? "shuffle=bit" : options->codec);
    if (chosen->count && chosen->steps[0].kind == PT_CODEC_GZIP) chosen->steps[0].kind = PT_CODEC_ZLIB;
    return true;
}

static bool choose_chain(pt_node *array, const pt_options *options, pt_error *err) {
    pt_chain compressor, *chain = &array->chain;
    if (!choose_compressor(options, &compressor, err)) return false;
    pt_codec swap = {PT_CODEC_SWAP, .width = pt_type_size(pt_type_part(array->type))},
             shuffle = {PT_CODEC_SHUFFLE, .width = pt_type_size(array->type)};
    bool shuffles = options->shuffle == PT_AUTO ? compressor.count : options->shuffle;
    if (options->endian == PT_ENDIAN_BIG && swap.width > 1 && !pt_chain_add(chain, swap, err)) return false;
    if (!array->grid.ndim) return true; /* a scalar has no chunk, and so no filters */
    return (!shuffles || shuffle.width == 1 || pt_chain_add(chain, shuffle, err)) &&
           (!compressor.count || pt_chain_add(chain, compressor.steps[0], err)) &&
           (options->checksum <= 0 || pt_chain_add(chain, (pt_codec){.kind = PT_CODEC_FLETCHER32}, err));
}

static bool choose_fill(pt_node *array, const pt_value *fill, const pt_options *options, pt_error *err) {
    json_object *marker = *options->fill ? NULL : pt_json_member(array->attributes, "_FillValue");
    if (marker && pt_json_to_value(marker, array->type, &array->fill, err)) return true;
    array->fill = fill ? *fill : (pt_value){0};
    if (fill || pt_type_is_whole(array->type)) return true;
    const double nan[] = {NAN, NAN};
    return pt_convert(array->fill.bytes, array->type, nan, pt_type_kind(array->type) == 'c' ? PT_C128 : PT_F64, 1, err);
}

static bool define_array(pt_catalog *catalog, pt_node *array, const pt_value *fill, const pt_options *options,
                         const pt_tiling_hint *hint, pt_error *err) {
    if (is_netcdf(catalog) && !array->text_width && (array->type == PT_F16 || pt_type_kind(array->type) == 'c'))
        return pt_fail(err, PT_E_UNSUPPORTED, "netCDF has no type %s; a .h5 file or Zarr can hold it",
                       pt_type_name(array->type));
    pt_hdf5_array *native = pt_hdf5_array_new(array, catalog->native, array->path, err);
    if (!native || !settle_dimensions(catalog, array, err)) return false;
    for (int d = 0; d < array->grid.ndim; d++)
        native->most[d] = array->unlimited >> d & 1 ? PT_HUGE : array->grid.shape[d];
    array->searched = true;
    return array->text_width ||
           (choose_fill(array, fill, options, err) && choose_chunks(catalog, array, options, hint, err) &&
            choose_chain(array, options, err));
}

static bool begin_file(pt_catalog *catalog, bool netcdf, pt_error *err) {
    pt_hdf5_file *file = catalog->native ? catalog->native : pt_hdf5_file_new(catalog, err);
    if (file) file->netcdf = netcdf;
    catalog->flavour = netcdf ? "netcdf4" : "hdf5";
    return file != NULL;
}

static bool define(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                   const pt_tiling_hint *hint, pt_error *err) {
    const char *name = pt_hdf5_base_name(node);
    node->dirty = true;
    if (!check_name(name, is_netcdf(catalog), err)) return false;
    if (node->is_array)
        return define_array(catalog, node, fill, options, hint, err) &&
               pt_hdf5_check_attributes(catalog, node, node->attributes, err);
    return !is_netcdf(catalog) || !last_use(catalog, node, 0, name).array ||
           pt_fail(err, PT_E_ARGUMENT, "in netCDF, '%s' cannot be both a group and a dimension", name);
}

bool pt_hdf5_define(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                    const pt_tiling_hint *hint, pt_error *err) {
    return (*node->path || begin_file(catalog, false, err)) && define(catalog, node, fill, options, hint, err);
}

bool pt_netcdf4_define(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                       const pt_tiling_hint *hint, pt_error *err) {
    return (*node->path || begin_file(catalog, true, err)) && define(catalog, node, fill, options, hint, err);
}

bool pt_hdf5_check_shape(const pt_node *array, const int64_t *shape, pt_error *err) {
    const pt_hdf5_array *native = array->native;
    for (int d = 0; d < array->grid.ndim; d++) {
        const char *name = array->dimension_names[d];
        bool fixed = (native->file->netcdf || array->text_width) && !(array->unlimited >> d & 1);
        if (shape[d] == array->grid.shape[d] || (!fixed && shape[d] <= native->most[d])) continue;
        return pt_fail(err, PT_E_UNSUPPORTED,
                       "its axis %d%s%s%s is not unlimited, so its length cannot become %" PRId64
                       "; an axis is unlimited if it is defined with the length 0",
                       d, name ? " ('" : "", name ? name : "", name ? "')" : "", shape[d]);
    }
    return true;
}
