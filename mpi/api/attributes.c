#include "drivers/format/json.h"
#include "mpi/api/handles.h"

static bool find_node(const pantile_dataset *dataset, const char *name, int *position, pt_error *err) {
    *position = pt_dataset_position(dataset, name);
    return *position >= 0 ||
           pt_fail(err, PT_E_NOT_FOUND, "%s has no group or array '%s'", dataset->store->name, name ? name : "");
}

/* Checked now, since a format that spells it in the array's type would otherwise fail only at the commit. */
static bool check_fill_value(const pt_node *node, json_object *changes, pt_error *err) {
    json_object *fill = pt_json_member(changes, "_FillValue");
    pt_value value;
    return !fill || !node->is_array || node->text_width || pt_json_to_value(fill, node->type, &value, err) ||
           pt_fail_in(err, "the attribute _FillValue");
}

static bool check_changes(pantile_dataset *dataset, const char *name, json_object *changes, int *position,
                          pt_error *err) {
    if (!dataset->format->has_groups)
        return pt_fail(err, PT_E_UNSUPPORTED, "%s: the format %s has no attributes", dataset->store->name,
                       dataset->format->name);
    const char *text = pt_json_text(changes, false);
    if (!text) return pt_fail_memory(err);
    if (!pt_is_utf8(text, (int64_t)strlen(text)))
        return pt_fail(err, PT_E_ARGUMENT, "an attribute's key and text must be UTF-8");
    return find_node(dataset, name, position, err) && pt_dataset_check_writable(dataset, *position, err) &&
           check_fill_value(dataset->catalog.nodes[*position], changes, err) &&
           (!dataset->format->check_attributes ||
            dataset->format->check_attributes(&dataset->catalog, dataset->catalog.nodes[*position], changes, err));
}

/* HDF5 has one fill value for an array's life, and netCDF expects it to be this attribute. */
static void follow_fill_value(pantile_dataset *dataset, int position, json_object *changes) {
    pt_node *node = dataset->catalog.nodes[position];
    json_object *marker = pt_json_member(changes, "_FillValue");
    pt_value fill;
    pt_error ignored;
    if (marker && node->type && dataset->format->add && position >= dataset->committed_nodes &&
        !dataset->states[position].targeted && pt_json_to_value(marker, node->type, &fill, &ignored))
        node->fill = fill;
}

static bool apply(pantile_dataset *dataset, int position, json_object *changes, json_object *types, const char *removed,
                  pt_error *err) {
    if (!pt_dataset_will_change(dataset, position, err)) return false;
    follow_fill_value(dataset, position, changes);
    pt_node *node = dataset->catalog.nodes[position];
    if (!node->attribute_types && !(node->attribute_types = json_object_new_object())) return pt_fail_memory(err);
    json_object *attributes = node->attributes;
    if (removed) json_object_object_del(attributes, removed);
    json_object_iter member;
    json_object_object_foreachC(changes, member) {
        if (json_object_object_add(attributes, member.key, json_object_get(member.val)) < 0) return pt_fail_memory(err);
        json_object *type = pt_json_member(types, member.key);
        json_object_object_del(node->attribute_types, member.key);
        if (type && !pt_json_put(node->attribute_types, member.key, json_object_get(type))) return pt_fail_memory(err);
    }
    return true;
}

/* Collective. Sets the members of `changes`, and takes away the attribute `removed`. It takes over `changes` and their
 * `types`, which may be NULL. */
static pantile_status change(pantile_dataset *dataset, const char *name, bool ok, json_object *changes,
                             json_object *types, const char *removed, pt_error *err) {
    pantile_status status = PANTILE_OK;
    bool has_root = dataset->catalog.count || !dataset->format->has_groups;
    if (!has_root) status = pantile_define_group(dataset, NULL);
    int position = -1;
    if (!status) {
        ok = ok && check_changes(dataset, name, changes, &position, err);
        pt_argument arguments[] = {
            {"dataset", (uint64_t)dataset->serial},
            {"name", (uint64_t)position},
            {"the attribute", ok ? pt_digest_text(pt_digest_text(0, removed), pt_json_text(changes, false)) : 0}};
        ok = pt_settle(dataset->context, "attribute", ok, arguments, PT_COUNT(arguments), NULL, 0, err) &&
             pt_team_agree(&dataset->context->engine.team, apply(dataset, position, changes, types, removed, err), err);
        status = pt_conclude(ok, err);
    }
    json_object_put(changes);
    json_object_put(types);
    return status;
}

/* Takes over `value`, which is NULL for JSON's null. */
static pantile_status set(pantile_dataset *dataset, const char *name, const char *key, bool ok, json_object *value,
                          pt_type type, pt_error *err) {
    json_object *changes = json_object_new_object(), *types = json_object_new_object();
    if (ok && !key) ok = pt_fail(err, PT_E_ARGUMENT, "the attribute's key is NULL");
    if (ok && type && !pt_json_put(types, key, json_object_new_string(pt_type_name(type)))) ok = pt_fail_memory(err);
    if (ok && (!changes || json_object_object_add(changes, key, value) < 0)) ok = pt_fail_memory(err);
    if (!ok) json_object_put(value);
    return change(dataset, name, ok, changes, types, NULL, err);
}

pantile_status pantile_attribute_set_text(pantile_dataset *dataset, const char *name, const char *key,
                                          const char *text) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    json_object *value = text ? json_object_new_string(text) : NULL;
    bool ok = value || (text ? pt_fail_memory(&err) : pt_fail(&err, PT_E_ARGUMENT, "the attribute's text is NULL"));
    return set(dataset, name, key, ok, value, PT_NO_TYPE, &err);
}

static json_object *numbers_json(pt_type type, int64_t count, const uint8_t *values) {
    if (count == 1) return pt_json_from_value(values, type);
    json_object *list = json_object_new_array();
    for (int64_t i = 0; i < count; i++) {
        if (pt_json_push(list, pt_json_from_value(values + i * pt_type_size(type), type))) continue;
        json_object_put(list);
        return NULL;
    }
    return list;
}

pantile_status pantile_attribute_set_numbers(pantile_dataset *dataset, const char *name, const char *key,
                                             pantile_type type, int64_t count, const void *values) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    bool ok = pt_check_type(type, &err);
    if (ok && (count < 0 || (count && !values)))
        ok = pt_fail(&err, PT_E_ARGUMENT, "the attribute needs a count and its values");
    if (ok && count > PT_MAX_DOCUMENT_BYTES / 32)
        ok = pt_fail(&err, PT_E_LIMIT, "so many numbers belong in an array, not in an attribute");
    json_object *value = ok ? numbers_json((pt_type)type, count, values) : NULL;
    /* In Zarr a NaN with a type stays bare, which TensorStore refuses. */
    pt_type kept = pt_json_is_finite(value) ? (pt_type)type : PT_NO_TYPE;
    return set(dataset, name, key, ok && (value || pt_fail_memory(&err)), value, kept, &err);
}

pantile_status pantile_attribute_set_json(pantile_dataset *dataset, const char *name, const char *key,
                                          const char *json) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    json_object *value = NULL;
    if (key && !json) {
        value = json_object_new_object();
        return change(dataset, name, value || pt_fail_memory(&err), value, NULL, key, &err);
    }
    bool ok = !json || pt_json_parse(json, (int64_t)strlen(json), &value, &err);
    if (!ok && err.status == PT_E_DAMAGED) err.status = PT_E_ARGUMENT;
    if (key) return set(dataset, name, key, ok, value, PT_NO_TYPE, &err);
    if (ok && !json_object_is_type(value, json_type_object))
        ok = pt_fail(&err, PT_E_ARGUMENT, "without a key, the JSON must be an object");
    return change(dataset, name, ok, value, NULL, NULL, &err);
}

pantile_status pantile_attribute_copy(pantile_dataset *source, const char *source_name, pantile_dataset *target,
                                      const char *target_name) {
    if (!source || !target) return pt_missing("dataset");
    PT_TRACE_CALL(target->context);
    pt_error err;
    int position;
    if (!find_node(source, source_name, &position, &err))
        return change(target, target_name, false, NULL, NULL, NULL, &err);
    const pt_node *node = source->catalog.nodes[position];
    json_object *changes = pt_json_share_members(node->attributes),
                *types = pt_json_share_members(node->attribute_types);
    return change(target, target_name, (changes && types) || pt_fail_memory(&err), changes, types, NULL, &err);
}

static bool get(const pantile_dataset *dataset, const char *name, const char *key, json_object **value, pt_error *err) {
    int position;
    if (!find_node(dataset, name, &position, err)) return false;
    const pt_node *node = dataset->catalog.nodes[position];
    *value = node->attributes;
    if (!key || json_object_object_get_ex(node->attributes, key, value)) return true;
    pt_error_set(err, PT_E_NOT_FOUND, "there is no attribute '%s'", key);
    return pt_store_blame(dataset->store, node->path, err);
}

pantile_status pantile_attribute_get_json(pantile_dataset *dataset, const char *name, const char *key,
                                          const char **json) {
    if (!dataset || !json) return pt_missing(dataset ? "place for the text" : "dataset");
    pt_error err;
    json_object *value;
    return pt_conclude(get(dataset, name, key, &value, &err) &&
                           pt_hand_out(dataset->context, pt_json_text(value, false), json, &err),
                       &err);
}

pantile_status pantile_attribute_get_text(pantile_dataset *dataset, const char *name, const char *key,
                                          const char **text) {
    if (!dataset || !key || !text) return pt_missing(dataset ? "key or the place for the text" : "dataset");
    pt_error err;
    json_object *value;
    bool ok = get(dataset, name, key, &value, &err) &&
              (pt_json_string(value) || pt_fail(&err, PT_E_ARGUMENT, "the attribute '%s' is not text", key));
    return pt_conclude(ok && pt_hand_out(dataset->context, pt_json_string(value), text, &err), &err);
}

static bool read_numbers(json_object *value, pt_type type, int64_t *count, uint8_t *values, pt_error *err) {
    pt_value number;
    bool is_list = json_object_is_type(value, json_type_array) && !pt_json_to_value(value, type, &number, err);
    int64_t room = values ? *count : 0, width = pt_type_size(type);
    *count = is_list ? (int64_t)json_object_array_length(value) : 1;
    for (int64_t i = 0; i < *count; i++) {
        if (!pt_json_to_value(is_list ? json_object_array_get_idx(value, (size_t)i) : value, type, &number, err))
            return false;
        if (i < room) memcpy(values + i * width, number.bytes, (size_t)width);
    }
    return true;
}

pantile_status pantile_attribute_get_numbers(pantile_dataset *dataset, const char *name, const char *key,
                                             pantile_type type, int64_t *count, void *values) {
    if (!dataset || !key || !count) return pt_missing(dataset ? "key or the count" : "dataset");
    pt_error err;
    json_object *value;
    bool ok = pt_check_type(type, &err) && get(dataset, name, key, &value, &err) &&
              (read_numbers(value, (pt_type)type, count, values, &err) || pt_fail_in(&err, "the attribute '%s'", key));
    return pt_conclude(ok, &err);
}
