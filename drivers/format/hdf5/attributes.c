/* Attributes as JSON. A function that gives NULL has run out of memory, or libhdf5 has failed. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/hdf5/reader.h"

#define MOST_BYTES (PT_MAX_DOCUMENT_BYTES / 8)

/* The bytes of the character that `text` starts with, or 0 where that is not UTF-8. */
static size_t character_size(const char *text, size_t size) {
    for (size_t length = 1; length <= 4 && length <= size; length++)
        if (pt_is_utf8(text, (int64_t)length)) return length;
    return 0;
}

bool pt_hdf5_spell_name(const char *name, char *spelled, size_t capacity) {
    bool is_dots = !strcmp(name, "..");
    size_t used = 0, left = strlen(name);
    for (*spelled = '\0'; left;) {
        size_t size = is_dots ? 0 : character_size(name, left), taken = size ? size : 1;
        if (used + (size ? size : 3) >= capacity) return false;
        used += (size_t)(size ? snprintf(spelled + used, capacity - used, "%.*s", (int)size, name)
                              : snprintf(spelled + used, capacity - used, "%%%02X", (uint8_t)*name));
        name += taken;
        left -= taken;
    }
    return true;
}

/* As netCDF4-python does, this drops zero bytes and replaces what is not UTF-8. */
static json_object *from_text(const char *text, size_t size) {
    static const char replacement[3] = {'\xef', '\xbf', '\xbd'};
    char *clean = malloc(3 * size + 1), *end = clean;
    for (size_t at = 0; clean && at < size;) {
        size_t length = character_size(text + at, size - at);
        if (text[at]) end = length ? mempcpy(end, text + at, length) : mempcpy(end, replacement, sizeof replacement);
        at += length ? length : 1;
    }
    json_object *string = clean ? json_object_new_string_len(clean, (int)(end - clean)) : NULL;
    free(clean);
    return string;
}

static json_object *from_string(hid_t type, const uint8_t *bytes) {
    const char *text = (const char *)bytes;
    if (H5Tis_variable_str(type) > 0) {
        memcpy(&text, bytes, sizeof text);
        return from_text(text, text ? strlen(text) : 0);
    }
    size_t size = H5Tget_size(type);
    while (size && text[size - 1] == ' ' && H5Tget_strpad(type) == H5T_STR_SPACEPAD) size--;
    return from_text(text, H5Tget_strpad(type) == H5T_STR_NULLTERM ? strnlen(text, size) : size);
}

static json_object *from_cells(hid_t type, pt_hdf5_cell cell, int ndim, const hsize_t *shape, const uint8_t **cursor);

static json_object *from_compound(hid_t type, const uint8_t *bytes) {
    json_object *members = json_object_new_object();
    bool ok = true;
    for (int i = 0; ok && i < H5Tget_nmembers(type); i++) {
        char *name = H5Tget_member_name(type, (unsigned)i), spelled[PT_MAX_KEY];
        hid_t member = H5Tget_member_type(type, (unsigned)i);
        size_t offset = H5Tget_member_offset(type, (unsigned)i);
        const uint8_t *at = bytes + offset;
        pt_hdf5_spell_name(name ? name : "", spelled, sizeof spelled);
        ok = offset + H5Tget_size(member) <= H5Tget_size(type) &&
             pt_json_put(members, spelled, from_cells(member, pt_hdf5_classify(member), 0, NULL, &at));
        pt_hdf5_drop(member);
        H5free_memory(name);
    }
    if (!ok) json_object_put(members);
    return ok ? members : NULL;
}

static json_object *from_sequence(hid_t type, const uint8_t *bytes) {
    hsize_t shape[H5S_MAX_RANK];
    int ndim = 1;
    if (H5Tget_class(type) == H5T_VLEN) {
        hvl_t sequence;
        memcpy(&sequence, bytes, sizeof sequence);
        shape[0] = sequence.len;
        bytes = sequence.p;
    } else {
        ndim = H5Tget_array_dims2(type, shape);
    }
    hid_t base = H5Tget_super(type);
    json_object *list = ndim > 0 ? from_cells(base, pt_hdf5_classify(base), ndim, shape, &bytes) : NULL;
    pt_hdf5_drop(base);
    return list;
}

static json_object *from_long_double(const uint8_t *bytes) {
    long double real;
    memcpy(&real, bytes, sizeof real);
    return pt_json_from_value(&(double){(double)real}, PT_F64);
}

static json_object *from_cell(hid_t type, pt_hdf5_cell cell, const uint8_t *bytes, size_t size) {
    H5T_class_t class = H5Tget_class(type);
    if (cell.type && size <= PT_MAX_CELL) {
        pt_value value = {0};
        memcpy(value.bytes, bytes, size);
        pt_hdf5_settle(cell, type, value.bytes, 1);
        return pt_json_from_value(value.bytes, cell.type);
    }
    if (class == H5T_FLOAT && H5Tequal(type, H5T_NATIVE_LDOUBLE) > 0) return from_long_double(bytes);
    if (class == H5T_STRING) return from_string(type, bytes);
    if (class == H5T_COMPOUND) return from_compound(type, bytes);
    if (class == H5T_ARRAY || class == H5T_VLEN) return from_sequence(type, bytes);
    if (class == H5T_REFERENCE && size == sizeof(hobj_ref_t)) return json_object_new_uint64(pt_load64(bytes));
    json_object *list = json_object_new_array(); /* of its bytes */
    for (size_t i = 0; list && i < size; i++) {
        if (pt_json_push(list, json_object_new_int(bytes[i]))) continue;
        json_object_put(list);
        list = NULL;
    }
    return list;
}

static json_object *from_cells(hid_t type, pt_hdf5_cell cell, int ndim, const hsize_t *shape, const uint8_t **cursor) {
    if (!ndim) {
        size_t size = H5Tget_size(type);
        *cursor += size;
        return from_cell(type, cell, *cursor - size, size);
    }
    json_object *list = json_object_new_array();
    for (hsize_t i = 0; list && i < *shape; i++) {
        if (pt_json_push(list, from_cells(type, cell, ndim - 1, shape + 1, cursor))) continue;
        json_object_put(list);
        list = NULL;
    }
    return list;
}

/* With `as_shown`, one element is a scalar. */
static json_object *read_value(pt_hdf5_file *file, hid_t attribute, hid_t type, bool as_shown) {
    hid_t space = H5Aget_space(attribute);
    hsize_t shape[H5S_MAX_RANK];
    int ndim = H5Sget_simple_extent_dims(space, shape, NULL);
    int64_t count = H5Sget_simple_extent_npoints(space), size = pt_times(count, (int64_t)H5Tget_size(type));
    json_object *value = NULL;
    uint8_t *bytes = ndim >= 0 && size > 0 && size <= MOST_BYTES ? calloc((size_t)size, 1) : NULL;
    if (size > MOST_BYTES) {
        pt_error failure;
        pt_error_set(&failure, PT_E_LIMIT, "it is longer than the limit of %s", pt_phrase_size(MOST_BYTES).text);
        pt_hdf5_note(&failure);
    }
    if (!count) value = H5Tget_class(type) == H5T_STRING ? json_object_new_string("") : json_object_new_array();
    if (bytes && pt_hdf5_check_sequences(file, attribute, type, space, space) && H5Aread(attribute, type, bytes) >= 0) {
        const uint8_t *cursor = bytes;
        value = from_cells(type, pt_hdf5_classify(type), as_shown && count == 1 ? 0 : ndim, shape, &cursor);
        H5Treclaim(type, space, H5P_DEFAULT, bytes);
    }
    free(bytes);
    pt_hdf5_drop(space);
    return value;
}

static bool is_hidden(const char *name) {
    static const char *const names[] = {"DIMENSION_LIST", "DIMENSION_LABELS", "_Netcdf4Dimid", "_Netcdf4Coordinates",
                                        "_NCProperties",  "_nc3_strict",      "_IsNetcdf4",    "_SuperblockVersion"};
    for (int i = 0; i < PT_COUNT(names); i++)
        if (!strcmp(name, names[i])) return true;
    return false;
}

typedef struct {
    pt_hdf5_file *file;
    pt_node *node;
    json_object *hidden;
    pt_error *err;
    bool ok;
} visitor;

static bool keep(visitor *v, const char *name, hid_t attribute, hid_t type) {
    pt_node *node = v->node;
    if (is_hidden(name)) return pt_json_put(v->hidden, name, read_value(v->file, attribute, type, false));
    /* An address means nothing outside this file. */
    if (H5Tdetect_class(type, H5T_REFERENCE)) return true;
    pt_type numbers = pt_hdf5_classify(type).type;
    if (numbers && !node->attribute_types) node->attribute_types = json_object_new_object();
    return pt_json_put(node->attributes, name, read_value(v->file, attribute, type, true)) &&
           (!numbers || pt_json_put_text(node->attribute_types, name, pt_type_name(numbers)));
}

static herr_t visit(hid_t object, const char *name, const H5A_info_t *info, void *data) {
    (void)info;
    visitor *v = data;
    char spelled[PT_MAX_KEY];
    pt_hdf5_spell_name(name, spelled, sizeof spelled);
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), type = H5Aget_type(attribute);
    bool kept = type >= 0 && keep(v, spelled, attribute, type);
    pt_hdf5_drop(type);
    pt_hdf5_drop(attribute);
    v->ok = (pt_hdf5_check(v->err) && (kept || pt_fail_memory(v->err))) ||
            pt_fail_in(v->err, "attribute '%.200s'", spelled);
    return !v->ok;
}

static bool hide(pt_node *node, const char *name, json_object *hidden) {
    json_object *value = json_object_get(pt_json_member(node->attributes, name));
    json_object_object_del(node->attributes, name);
    return !value || pt_json_put(hidden, name, value);
}

bool pt_hdf5_read_attributes(pt_hdf5_file *file, pt_node *node, hid_t object, hid_t creation, json_object *hidden,
                             pt_error *err) {
    visitor v = {file, node, hidden, err, true};
    unsigned ordered = 0;
    H5Pget_attr_creation_order(creation, &ordered);
    H5Aiterate2(object, ordered ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, NULL, visit, &v);
    if (!v.ok || !pt_hdf5_check(err)) return false;
    const char *class = pt_json_string(pt_json_member(node->attributes, "CLASS"));
    if (!node->is_array || !class || strcmp(class, "DIMENSION_SCALE") != 0) return true;
    return (hide(node, "CLASS", hidden) && hide(node, "NAME", hidden)) || pt_fail_memory(err);
}
