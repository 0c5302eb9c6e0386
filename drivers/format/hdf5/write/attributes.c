/* JSON values as attributes. What the format has no type for is stored as its JSON text. */
#include <math.h>
#include <stdlib.h>

#include "drivers/format/hdf5/reader.h"
#include "drivers/format/hdf5/write/write.h"
#include "drivers/format/json.h"

static bool has_form(hid_t attribute, hid_t type, hid_t space) {
    hid_t own_type = H5Aget_type(attribute), own_space = H5Aget_space(attribute);
    bool same = H5Tequal(own_type, type) > 0 && H5Sextent_equal(own_space, space) > 0;
    pt_hdf5_drop(own_space);
    pt_hdf5_drop(own_type);
    return same;
}

/* In place where it can be, since an object that tracks their order has only 65,535 attributes in all its life. */
void pt_hdf5_put(hid_t object, const char *key, hid_t type, int ndim, const hsize_t *shape, const void *values) {
    hid_t space = !shape ? H5Screate(H5S_NULL) : ndim ? H5Screate_simple(ndim, shape, NULL) : H5Screate(H5S_SCALAR);
    hid_t attribute = H5Aexists(object, key) > 0 ? H5Aopen(object, key, H5P_DEFAULT) : H5I_INVALID_HID;
    if (attribute >= 0 && !has_form(attribute, type, space)) {
        pt_hdf5_drop(attribute);
        attribute = H5I_INVALID_HID;
        H5Adelete(object, key);
    }
    if (attribute < 0) attribute = H5Acreate2(object, key, type, space, H5P_DEFAULT, H5P_DEFAULT);
    if (shape) H5Awrite(attribute, type, values);
    pt_hdf5_drop(attribute);
    pt_hdf5_drop(space);
}

static void put_bytes(hid_t object, const char *key, const char *text, int64_t size) {
    hid_t type = pt_hdf5_text_type(pt_max(1, size), H5T_STR_NULLTERM);
    pt_hdf5_put(object, key, type, 0, &(hsize_t){0}, text);
    pt_hdf5_drop(type);
}

void pt_hdf5_put_chars(hid_t object, const char *key, const char *text) {
    put_bytes(object, key, text, (int64_t)strlen(text) + 1);
}

/* A value as a block of like cells. */
typedef struct {
    int ndim;
    hsize_t shape[PT_MAX_DIMS];
    json_type kind; /* of the cells; json_type_double where some are whole; json_type_null where there are none */
    pt_list cells;
} block;

static json_object *cell_at(const block *b, int64_t index) {
    return ((json_object **)b->cells.entries)[index];
}

static bool is_number(json_type kind) {
    return kind == json_type_int || kind == json_type_double;
}

/* False where the value is no such block, and with `err` set when out of memory. */
static bool gather(block *b, json_object *value, int depth, pt_error *err) {
    json_type kind = json_object_get_type(value);
    if (depth < b->ndim) {
        bool ok = kind == json_type_array && json_object_array_length(value) == b->shape[depth];
        for (size_t i = 0; ok && i < b->shape[depth]; i++)
            ok = gather(b, json_object_array_get_idx(value, i), depth + 1, err);
        return ok;
    }
    if (!is_number(kind) && kind != json_type_boolean && !pt_json_string(value)) return false;
    if (b->cells.count && kind != b->kind && !(is_number(kind) && is_number(b->kind))) return false;
    if (b->kind != json_type_double) b->kind = kind;
    json_object **cell = pt_list_add(&b->cells, 1, err);
    if (cell) *cell = value;
    return cell != NULL;
}

static void measure(block *b, json_object *value, int most) {
    for (; b->ndim < most && json_object_is_type(value, json_type_array); value = json_object_array_get_idx(value, 0))
        b->shape[b->ndim++] = json_object_array_length(value);
}

/* Whether the type takes all cells as they are. */
static bool convert(const block *b, pt_type type, uint8_t *numbers) {
    pt_error ignored;
    for (int64_t i = 0; i < b->cells.count; i++) {
        pt_value value;
        double given = json_object_get_double(cell_at(b, i)), taken;
        if (!pt_json_to_value(cell_at(b, i), type, &value, &ignored)) return false;
        pt_widen_real(&taken, value.bytes, type, 0, 1);
        if (!pt_type_is_whole(type) && taken != given && !isnan(given)) return false;
        memcpy(numbers + i * pt_type_size(type), value.bytes, (size_t)pt_type_size(type));
    }
    return true;
}

static hid_t convert_numbers(const block *b, pt_type hint, bool netcdf, uint8_t *numbers) {
    pt_type type = netcdf && hint == PT_F16 ? PT_F32 : pt_type_part(hint);
    if (!type || !convert(b, type, numbers))
        type = b->kind == json_type_boolean ? PT_BOOL : b->kind == json_type_int ? PT_I64 : PT_F64;
    if (type == PT_I64 && !convert(b, type, numbers)) type = PT_U64;
    return convert(b, type, numbers) ? pt_hdf5_number_type(type, false, netcdf) : H5I_INVALID_HID;
}

/* False where no type takes the block, and with `err` set when out of memory. */
static bool put_block(hid_t object, const char *key, const block *b, pt_type hint, bool netcdf, pt_error *err) {
    void *values = calloc((size_t)b->cells.count + 1, sizeof(double));
    if (!values) return pt_fail_memory(err);
    bool strings = b->kind == json_type_string;
    for (int64_t i = 0; strings && i < b->cells.count; i++) ((const char **)values)[i] = pt_json_string(cell_at(b, i));
    hid_t type = strings ? pt_hdf5_text_type(PT_ANY_WIDTH, H5T_STR_NULLTERM) : convert_numbers(b, hint, netcdf, values);
    if (type >= 0) pt_hdf5_put(object, key, type, b->ndim, netcdf && !b->cells.count ? NULL : b->shape, values);
    pt_hdf5_drop(type);
    free(values);
    return type >= 0;
}

static bool put_fill_value(hid_t object, const pt_node *array, json_object *value, bool netcdf) {
    pt_value number;
    pt_error ignored;
    if (!array->is_array || array->text_width || !array->type ||
        !pt_json_to_value(value, array->type, &number, &ignored))
        return false;
    hid_t type = pt_hdf5_number_type(array->type, false, netcdf);
    pt_hdf5_put(object, "_FillValue", type, netcdf, &(hsize_t){1}, number.bytes);
    pt_hdf5_drop(type);
    return true;
}

static bool put_json(hid_t object, const pt_node *node, const char *key, json_object *value, bool netcdf,
                     pt_error *err) {
    bool is_fill = !strcmp(key, "_FillValue"), is_text = json_object_is_type(value, json_type_string);
    if (is_fill && put_fill_value(object, node, value, netcdf)) return true;
    bool as_chars = netcdf && is_text && !(is_fill && node->text_width && node->text_width != 1);
    const char *hint = pt_json_string(pt_json_member(node->attribute_types, key));
    pt_pool uncounted = {.limit = PT_HUGE};
    block b = {.cells = PT_LIST_OF(json_object *, &uncounted)};
    measure(&b, value, netcdf ? 1 : PT_MAX_DIMS);
    err->status = PT_OK;
    bool done = !as_chars && gather(&b, value, 0, err);
    if (netcdf && !b.ndim) b.shape[b.ndim++] = 1;
    done = done && put_block(object, key, &b, hint ? pt_type_named(hint) : PT_NO_TYPE, netcdf, err);
    pt_list_free(&b.cells);
    if (done || err->status) return done;
    const char *text = is_text ? json_object_get_string(value) : pt_json_text(value, false);
    if (!text) return pt_fail_memory(err);
    if (is_text || netcdf) {
        put_bytes(object, key, text, is_text ? json_object_get_string_len(value) : (int64_t)strlen(text));
    } else {
        hid_t type = pt_hdf5_text_type(PT_ANY_WIDTH, H5T_STR_NULLTERM);
        pt_hdf5_put(object, key, type, 0, b.shape, (const void *)&text);
        pt_hdf5_drop(type);
    }
    return true;
}

static bool is_unchanged(const pt_node *node, const pt_node *filed, const char *key, json_object *value) {
    json_object *old, *hint = pt_json_member(node->attribute_types, key),
                      *old_hint = pt_json_member(filed->attribute_types, key);
    return json_object_object_get_ex(filed->attributes, key, &old) && pt_json_same(old, value) &&
           (!hint || !old_hint || pt_json_same(hint, old_hint));
}

static bool read_filed(hid_t object, pt_node *filed, pt_error *err) {
    json_object *hidden = json_object_new_object();
    hid_t creation = filed->is_array ? H5Dget_create_plist(object) : H5Gget_create_plist(object);
    bool ok = pt_hdf5_read_attributes(NULL, filed, object, creation, hidden, err);
    pt_hdf5_drop(creation);
    json_object_put(hidden);
    return ok;
}

bool pt_hdf5_write_attributes(hid_t object, const pt_node *node, bool netcdf, bool is_new, pt_error *err) {
    pt_node filed = {.path = node->path, .is_array = node->is_array, .attributes = json_object_new_object()};
    bool ok = (filed.attributes || pt_fail_memory(err)) && (is_new || read_filed(object, &filed, err));
    /* xarray's mark for a type that netCDF lacks. */
    bool marked = netcdf && node->type == PT_BOOL;
    json_object_iter member;
    if (ok) json_object_object_foreachC(filed.attributes, member) {
            if (!json_object_object_get_ex(node->attributes, member.key, NULL) &&
                !(marked && !strcmp(member.key, "dtype")))
                H5Adelete(object, member.key);
        }
    json_object_object_foreachC(node->attributes, member) {
        if (!ok || is_unchanged(node, &filed, member.key, member.val)) continue;
        ok = (put_json(object, node, member.key, member.val, netcdf, err) && pt_hdf5_check(err)) ||
             pt_fail_in(err, "the attribute '%s'", member.key);
    }
    if (ok && marked && is_new) put_bytes(object, "dtype", "bool", 4);
    json_object_put(filed.attributes);
    json_object_put(filed.attribute_types);
    return ok;
}
