/* Dimension scales, as netCDF reads them. A dimension is a JSON object with a name, a length and an unlimited flag. */
#include <inttypes.h>
#include <stdio.h>

#include "drivers/format/hdf5/reader.h"

static const char not_a_variable[] = "This is a netCDF dimension but not a netCDF variable";

static json_object *item(json_object *list, size_t index) {
    return json_object_is_type(list, json_type_array) ? json_object_array_get_idx(list, index) : NULL;
}

static json_object *last_item(json_object *list) {
    return item(list, 0) ? item(list, json_object_array_length(list) - 1) : NULL;
}

static json_object *look_up(json_object *table, json_object *number) {
    return json_object_is_type(number, json_type_int) ? pt_json_member(table, json_object_get_string(number)) : NULL;
}

static int64_t number_in(json_object *dimension, const char *key) {
    return json_object_get_int64(pt_json_member(dimension, key));
}

bool pt_hdf5_note_scale(pt_hdf5_scales *scales, const pt_node *array, const char *name, hobj_ref_t address,
                        json_object *hidden, bool *only_dimension, pt_error *err) {
    const char *label = pt_json_string(pt_json_member(hidden, "NAME"));
    bool is_scale = pt_json_member(hidden, "CLASS") && array->grid.ndim;
    *only_dimension = is_scale && label && !strncmp(label, not_a_variable, sizeof not_a_variable - 1);
    if (!*only_dimension && !pt_json_put(scales->hidden, array->path, json_object_get(hidden)))
        return pt_fail_memory(err);
    if (!is_scale) return true;
    char key[24];
    snprintf(key, sizeof key, "%" PRIu64, (uint64_t)address);
    json_object *dimension = pt_json_member(scales->by_address, key), *id = pt_json_member(hidden, "_Netcdf4Dimid");
    if (!dimension) {
        bool unlimited = array->unlimited & 1;
        int64_t length = unlimited && *only_dimension ? 0 : array->grid.shape[0];
        int order = json_object_object_length(scales->by_address);
        dimension = json_object_new_object();
        if (!pt_json_put(scales->by_address, key, dimension)) return pt_fail_memory(err);
        snprintf(key, sizeof key, "%d", id ? json_object_get_int(item(id, 0) ? item(id, 0) : id) : order);
        if (!pt_json_put_text(dimension, "name", name) ||
            !pt_json_put(dimension, "length", json_object_new_int64(length)) ||
            !pt_json_put(dimension, "unlimited", json_object_new_int(unlimited)) ||
            !pt_json_put(scales->by_id, key, json_object_get(dimension)))
            return pt_fail_memory(err);
    }
    return pt_json_put(hidden, "own", json_object_get(dimension)) || pt_fail_memory(err);
}

static json_object *dimension_of(const pt_hdf5_scales *scales, json_object *hidden, int axis) {
    json_object *own = pt_json_member(hidden, "own");
    if (own && !axis) return own;
    json_object *attached = last_item(item(pt_json_member(hidden, "DIMENSION_LIST"), (size_t)axis));
    json_object *dimension = look_up(scales->by_address, attached);
    return dimension ? dimension
                     : look_up(scales->by_id, item(pt_json_member(hidden, "_Netcdf4Coordinates"), (size_t)axis));
}

static bool grows_with(const pt_catalog *catalog, const pt_node *array, int axis, json_object *dimension) {
    return ((const pt_hdf5_file *)catalog->native)->netcdf && array->unlimited >> axis & 1 &&
           number_in(dimension, "unlimited");
}

/* What netCDF gives for cells that a variable without a fill value lacks. */
static bool use_default_fill(pt_node *array, pt_error *err) {
    static const char *const defaults[PT_TYPE_END] = {[PT_I8] = "-127",
                                                      [PT_I16] = "-32767",
                                                      [PT_I32] = "-2147483647",
                                                      [PT_I64] = "-9223372036854775806",
                                                      [PT_U8] = "255",
                                                      [PT_U16] = "65535",
                                                      [PT_U32] = "4294967295",
                                                      [PT_U64] = "18446744073709551614",
                                                      [PT_F32] = "9.969209968386869e36",
                                                      [PT_F64] = "9.969209968386869e36"};
    const char *text = defaults[array->type];
    json_object *fill;
    if (!text) return true;
    if (!pt_json_parse(text, (int64_t)strlen(text), &fill, err)) return false;
    bool ok = pt_json_to_value(fill, array->type, &array->fill, err);
    json_object_put(fill);
    return ok;
}

static bool name_axes_of(const pt_hdf5_scales *scales, const pt_catalog *catalog, pt_node *array, pt_error *err) {
    json_object *hidden = pt_json_member(scales->hidden, array->path);
    pt_hdf5_array *native = array->native;
    pt_grid grown = array->grid;
    bool longer = false, cuts_chunk = false;
    for (int d = 0; d < grown.ndim; d++) {
        json_object *dimension = dimension_of(scales, hidden, d);
        const char *name = pt_json_string(item(pt_json_member(hidden, "DIMENSION_LABELS"), (size_t)d));
        if (grows_with(catalog, array, d, dimension)) grown.shape[d] = number_in(dimension, "length");
        if (dimension && grown.shape[d] == number_in(dimension, "length"))
            name = pt_json_string(pt_json_member(dimension, "name"));
        longer = longer || grown.shape[d] > native->extent[d];
        cuts_chunk = cuts_chunk || (grown.shape[d] > native->extent[d] && native->extent[d] % pt_max(1, grown.tile[d]));
        if (!name || !*name) continue;
        array->dimension_names[d] = strdup(name);
        if (!array->dimension_names[d]) return pt_fail_memory(err);
    }
    bool lacks_fill = native->blanks && longer;
    native->blanks = native->blanks && cuts_chunk;
    pt_error reason;
    if (longer && !array->unreadable && !pt_grid_check(&grown, pt_type_size(array->type), &reason)) {
        pt_error_prefix(&reason, "%s", array->path);
        return pt_node_refuse(&array->unreadable, &reason, err) && pt_node_refuse(&array->unwritable, &reason, err);
    }
    array->grid = grown;
    return !lacks_fill || use_default_fill(array, err);
}

bool pt_hdf5_name_axes(const pt_hdf5_scales *scales, pt_catalog *catalog, pt_error *err) {
    for (int i = 0; i < catalog->count; i++) {
        const pt_node *array = catalog->nodes[i];
        for (int d = 0; d < array->grid.ndim; d++) {
            json_object *dimension = dimension_of(scales, pt_json_member(scales->hidden, array->path), d);
            if (grows_with(catalog, array, d, dimension) && array->grid.shape[d] > number_in(dimension, "length"))
                json_object_set_int64(pt_json_member(dimension, "length"), array->grid.shape[d]);
        }
    }
    for (int i = 0; i < catalog->count; i++)
        if (catalog->nodes[i]->native && !name_axes_of(scales, catalog, catalog->nodes[i], err)) return false;
    return true;
}
