/* Nodes' attributes as array metadata. What no typed value would give back as it is, is stored as JSON. */
#include <math.h>
#include <stdio.h>

#include "drivers/format/json.h"
#include "drivers/format/tiledb/write/write.h"

enum { FIELD = 4, UTF8 = 12 };

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

/* Whether the key would be read back as another node's. */
static bool is_taken(const pt_catalog *catalog, const pt_node *node, const char *key) {
    if (!*node->path)
        return starts_with(key, PT_TDB_JSON_KEY) || starts_with(key, "__np_flat_") || starts_with(key, "__np_shape_") ||
               starts_with(key, PT_TDB_ARRAY_KEY);
    size_t length = strlen(node->path);
    for (int i = 1; i < catalog->count; i++) {
        const char *other = catalog->nodes[i]->path;
        if (starts_with(other, node->path) && other[length] == '.' && starts_with(key, other + length + 1) &&
            key[strlen(other) - length - 1] == '.')
            return true;
    }
    return false;
}

static size_t count_of(json_object *value) {
    return json_object_is_type(value, json_type_array) ? json_object_array_length(value) : 1;
}

typedef struct {
    int64_t values, bytes;
} weight;

static void weigh(weight *total, json_object *attributes, json_object *but) {
    json_object_iter member;
    json_object_object_foreachC(attributes, member) {
        if (json_object_object_get_ex(but, member.key, NULL)) continue;
        total->values += (int64_t)count_of(member.val);
        total->bytes += json_object_get_string_len(member.val) + (int64_t)count_of(member.val) * PT_SIZEOF(double);
    }
}

/* Or else the array could not be opened again. */
static bool check_weight(const pt_catalog *catalog, const pt_node *node, json_object *changes, pt_error *err) {
    weight total = {0};
    weigh(&total, changes, NULL);
    for (int i = 0; i < catalog->count; i++)
        weigh(&total, catalog->nodes[i]->attributes, catalog->nodes[i] == node ? changes : NULL);
    return (total.values <= PT_TDB_MOST_VALUES && total.bytes <= PT_MAX_DOCUMENT_BYTES / 2) ||
           pt_fail(err, PT_E_LIMIT, "the attributes of a TileDB array can have 2^20 values and %s together",
                   pt_phrase_size(PT_MAX_DOCUMENT_BYTES / 2).text);
}

bool pt_tdb_check_attributes(const pt_catalog *catalog, const pt_node *node, json_object *attributes, pt_error *err) {
    json_object_iter member;
    json_object_object_foreachC(attributes, member) {
        if (attributes != node->attributes && json_object_object_get_ex(node->attributes, member.key, NULL)) continue;
        if (!*member.key) return pt_fail(err, PT_E_ARGUMENT, "an attribute's key cannot be empty");
        if (is_taken(catalog, node, member.key))
            return pt_fail(err, PT_E_ARGUMENT, "in TileDB's metadata, the key '%s' stands for another", member.key);
    }
    return check_weight(catalog, node, attributes, err);
}

static void put_key(pt_buffer *entries, const char *prefix, const pt_node *node, const char *key, bool deleted) {
    const char *parts[] = {prefix, *node->path ? PT_TDB_ARRAY_KEY : "", node->path, *node->path ? "." : "", key};
    size_t length = 0;
    for (int i = 0; i < PT_COUNT(parts); i++) length += strlen(parts[i]);
    pt_tdb_put_field(entries, length, FIELD);
    for (int i = 0; i < PT_COUNT(parts); i++) pt_buffer_put(entries, parts[i], (int64_t)strlen(parts[i]));
    pt_tdb_put_field(entries, deleted, 1);
}

/* Under each spelling but `kept`. TileDB-Py stores a NumPy array under the last two. */
static void delete_key(pt_buffer *entries, const pt_node *node, const char *key, const char *kept) {
    static const char *const prefixes[] = {"", PT_TDB_JSON_KEY, "__np_flat_", "__np_shape_"};
    for (int i = 0; i < PT_COUNT(prefixes); i++)
        if (!kept || strcmp(prefixes[i], kept) != 0) put_key(entries, prefixes[i], node, key, true);
}

static json_object *item_of(json_object *value, size_t i) {
    return json_object_is_type(value, json_type_array) ? json_object_array_get_idx(value, i) : value;
}

static bool convert(json_object *item, pt_type type, pt_value *value) {
    pt_error ignored;
    json_type kind = json_object_get_type(item);
    if ((kind != json_type_int && kind != json_type_double) || !pt_json_to_value(item, type, value, &ignored))
        return false;
    if (pt_type_is_whole(type)) return true;
    double given = json_object_get_double(item), taken;
    pt_widen_real(&taken, value->bytes, type, 0, 1);
    return isnan(given) || (taken == given && (kind == json_type_double || fabs(given) < 0x1p53));
}

static bool takes(pt_type type, json_object *value) {
    pt_value cell;
    bool ok = type > PT_BOOL && type != PT_F16 && pt_type_kind(type) != 'c';
    for (size_t i = 0; ok && i < count_of(value); i++) ok = convert(item_of(value, i), type, &cell);
    return ok;
}

/* One value is read back as a scalar, so a list needs two. TileDB-Py cannot read booleans here. */
static pt_type type_for(const pt_node *node, const char *key, json_object *value) {
    if (json_object_is_type(value, json_type_array) && count_of(value) < 2) return PT_NO_TYPE;
    const char *hint = pt_json_string(pt_json_member(node->attribute_types, key));
    bool whole = true;
    for (size_t i = 0; i < count_of(value); i++) whole &= json_object_is_type(item_of(value, i), json_type_int);
    const pt_type types[] = {!strcmp(key, "_FillValue") ? node->type : PT_NO_TYPE,
                             hint ? pt_type_named(hint) : PT_NO_TYPE, whole ? PT_I64 : PT_F64,
                             whole ? PT_U64 : PT_NO_TYPE};
    for (int i = 0; i < PT_COUNT(types); i++)
        if (takes(types[i], value)) return types[i];
    return PT_NO_TYPE;
}

static void put_value(pt_buffer *entries, const pt_node *node, const char *key, json_object *value, bool replaces) {
    pt_type type = type_for(node, key, value);
    const char *text = type ? NULL : pt_json_string(value);
    bool as_json = !type && !text;
    if (replaces) delete_key(entries, node, key, as_json ? PT_TDB_JSON_KEY : "");
    put_key(entries, as_json ? PT_TDB_JSON_KEY : "", node, key, false);
    pt_tdb_put_field(entries, type ? pt_tdb_datatype_of(type) : UTF8, 1);
    if (!type) {
        text = as_json ? pt_json_text(value, false) : text;
        entries->failed |= !text;
        pt_tdb_put_text(entries, text ? text : "", FIELD);
        return;
    }
    pt_tdb_put_field(entries, count_of(value), FIELD);
    pt_value cell;
    for (size_t i = 0; i < count_of(value) && convert(item_of(value, i), type, &cell); i++)
        pt_buffer_put(entries, cell.bytes, pt_type_size(type));
}

bool pt_tdb_put_changes(pt_buffer *entries, const pt_node *node, json_object *before, pt_error *err) {
    json_object_iter member;
    json_object_object_foreachC(node->attributes, member) {
        json_object *old;
        bool existed = json_object_object_get_ex(before, member.key, &old);
        if (!existed || !pt_json_same(old, member.val)) put_value(entries, node, member.key, member.val, existed);
    }
    if (!before) return !entries->failed || pt_fail_memory(err);
    json_object_object_foreachC(before, member) {
        if (!json_object_object_get_ex(node->attributes, member.key, NULL)) delete_key(entries, node, member.key, NULL);
    }
    return !entries->failed || pt_fail_memory(err);
}

bool pt_tdb_changes_document(const pt_buffer *entries, int64_t stamp, pt_documents *documents, pt_error *err) {
    char key[PT_MAX_KEY];
    pt_tdb_object object = {.kind = PT_TDB_METADATA};
    if (!pt_tdb_name_make(&object.name, stamp, stamp, 0, false, err)) return false;
    pt_tdb_object_key(&object, key);
    return pt_tdb_add_tile(documents, key, entries, err);
}
