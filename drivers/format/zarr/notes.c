/* What netCDF tells of a node and Zarr has no place for: the types of attributes, unlimited dimensions, and the
 * attributes that xarray must not see. In version 3 xarray shows all attributes of an array, and hides those of
 * a group that start with "_nc". So all notes are one attribute of the root, which every commit stores anyway. */
#include "drivers/format/zarr/internal.h"

#define NOTES "_nc_pantile"

/* An attribute that has a type is no text, so there "NaN" is a number. */
static bool restore_numbers(pt_node *node) {
    json_object_iter type;
    json_object_object_foreachC(node->attribute_types, type) {
        json_object *value = pt_json_member(node->attributes, type.key);
        if (value && !pt_json_put(node->attributes, type.key, pt_zarr_as_numbers(value))) return false;
    }
    return true;
}

static bool read_note(pt_node *node, json_object *note, pt_error *err) {
    json_object *types = pt_json_member(note, "types"), *hidden = pt_json_member(note, "hidden");
    if (json_object_is_type(types, json_type_object) && !(node->attribute_types = pt_json_share_members(types)))
        return pt_fail_memory(err);
    if (node->attribute_types && !restore_numbers(node)) return pt_fail_memory(err);
    node->unlimited = (unsigned)json_object_get_int(pt_json_member(note, "unlimited")) & ((1U << node->grid.ndim) - 1);
    if (!json_object_is_type(hidden, json_type_object)) return true;
    if (pt_json_member(note, "as_missing_value")) json_object_object_del(node->attributes, "missing_value");
    json_object_iter member;
    json_object_object_foreachC(hidden, member) {
        if (member.val && pt_zarr_hides(node, member.key) &&
            !pt_json_put(node->attributes, member.key, json_object_get(member.val)))
            return pt_fail_memory(err);
    }
    return true;
}

bool pt_zarr_read_notes(pt_catalog *catalog, json_object *root, pt_error *err) {
    json_object *notes = pt_json_member(pt_json_member(root, "attributes"), NOTES);
    json_object_object_del(catalog->nodes[0]->attributes, NOTES);
    for (int i = 0; notes && i < catalog->count; i++)
        if (!read_note(catalog->nodes[i], pt_json_member(notes, catalog->nodes[i]->path), err)) return false;
    return true;
}

/* Makes it where it is absent. */
static json_object *part_of(json_object *object, const char *key) {
    if (!pt_json_member(object, key) && !pt_json_put(object, key, json_object_new_object())) return NULL;
    return pt_json_member(object, key);
}

/* Whether a reader would take the value for that type anyway. */
static bool goes_without_saying(const char *key, json_object *value, const char *name) {
    pt_type type = name ? pt_type_named(name) : PT_NO_TYPE;
    bool is_empty = json_object_is_type(value, json_type_array) && !json_object_array_length(value);
    if (!value || type == PT_NO_TYPE || !strcmp(key, "_FillValue")) return true;
    return !is_empty && (type == PT_BOOL || type == PT_I64 || (type == PT_F64 && pt_json_is_finite(value)));
}

static bool put_part(json_object *notes, const pt_node *node, const char *part, const char *key, json_object *value) {
    return !value || pt_json_put(part_of(part_of(notes, node->path), part), key, json_object_get(value));
}

static bool put_note(json_object *notes, const pt_node *node) {
    json_object_iter member;
    json_object_object_foreachC(node->attributes, member) {
        json_object *type = pt_json_member(node->attribute_types, member.key);
        bool hidden = pt_zarr_hides(node, member.key);
        if ((hidden && !put_part(notes, node, "hidden", member.key, member.val)) ||
            ((hidden || !goes_without_saying(member.key, member.val, pt_json_string(type))) &&
             !put_part(notes, node, "types", member.key, type)))
            return false;
    }
    return (!node->unlimited ||
            pt_json_put(part_of(notes, node->path), "unlimited", json_object_new_int64(node->unlimited))) &&
           (!pt_zarr_fills_as_missing(node) ||
            pt_json_put(part_of(notes, node->path), "as_missing_value", json_object_new_boolean(true)));
}

bool pt_zarr_write_notes(const pt_catalog *catalog, json_object *root, pt_error *err) {
    json_object *notes = json_object_new_object();
    bool ok = notes;
    for (int i = 0; ok && i < catalog->count; i++) ok = put_note(notes, catalog->nodes[i]);
    if (ok && json_object_object_length(notes))
        ok = pt_json_put(part_of(root, "attributes"), NOTES, json_object_get(notes));
    json_object_put(notes);
    return ok || pt_fail_memory(err);
}
