/* Array metadata, as the attributes of the root and of the arrays. */
#include <stdlib.h>

#include "drivers/format/json.h"
#include "drivers/format/tiledb/internal.h"

bool pt_tdb_entry_parse(pt_tdb_cursor *cursor, pt_tdb_entry *entry, pt_error *err) {
    *entry = (pt_tdb_entry){.whole = {cursor->at, cursor->left}};
    entry->key.size = (int64_t)pt_tdb_field(cursor, 4);
    entry->key.bytes = pt_tdb_take(cursor, (uint64_t)entry->key.size);
    entry->deleted = pt_tdb_field(cursor, 1);
    if (!entry->deleted) {
        entry->datatype = (uint8_t)pt_tdb_field(cursor, 1);
        entry->value.size = (int64_t)pt_tdb_field(cursor, 4) * pt_tdb_datatype_size(entry->datatype);
        entry->value.bytes = pt_tdb_take(cursor, (uint64_t)entry->value.size);
    }
    entry->whole.size -= cursor->left;
    return (!cursor->overrun && pt_tdb_datatype_size(entry->datatype)) ||
           pt_fail(err, PT_E_DAMAGED, "an entry of its metadata is damaged or cut short");
}

typedef struct {
    json_object *entries; /* by key, the bytes of each */
    int64_t size, values;
} gathering;

static bool is_text(pt_bytes bytes) {
    return pt_is_utf8(bytes.bytes, bytes.size);
}

static bool apply(gathering *self, const pt_tdb_entry *entry, pt_error *err) {
    if (!is_text(entry->key) || memchr(entry->key.bytes, 0, (size_t)entry->key.size))
        return pt_fail(err, PT_E_DAMAGED, "a key of its metadata is not text");
    char *key = strndup((const char *)entry->key.bytes, (size_t)entry->key.size);
    if (!key) return pt_fail_memory(err);
    self->size -= json_object_get_string_len(pt_json_member(self->entries, key));
    self->size += entry->deleted ? 0 : entry->whole.size;
    if (entry->deleted) json_object_object_del(self->entries, key);
    bool ok = entry->deleted ||
              pt_json_put(self->entries, key,
                          json_object_new_string_len((const char *)entry->whole.bytes, (int)entry->whole.size)) ||
              pt_fail_memory(err);
    free(key);
    return ok &&
           ((self->size <= PT_MAX_DOCUMENT_BYTES && json_object_object_length(self->entries) <= PT_TDB_MOST_VALUES) ||
            pt_fail(err, PT_E_LIMIT, "the metadata are larger than the limit of %s",
                    pt_phrase_size(PT_MAX_DOCUMENT_BYTES).text));
}

static bool take_file(const pt_tdb_object *object, pt_bytes bytes, void *user, pt_error *err) {
    (void)object;
    pt_tdb_cursor file = pt_tdb_cursor_of(bytes);
    pt_buffer content = {0};
    bool ok = pt_tdb_generic_parse(&file, PT_MAX_DOCUMENT_BYTES, &content, err);
    pt_tdb_entry entry;
    for (pt_tdb_cursor cursor = {content.bytes, .left = content.size}; ok && cursor.left;)
        ok = pt_tdb_entry_parse(&cursor, &entry, err) && apply(user, &entry, err);
    free(content.bytes);
    return ok;
}

static bool strip(const char **key, const char *prefix) {
    bool has = !strncmp(*key, prefix, strlen(prefix));
    if (has) *key += strlen(prefix);
    return has;
}

/* The array whose name, the longest, stands between the prefix and the key; or the root. */
static pt_node *owner_of(const pt_catalog *catalog, const char **key) {
    const char *name = *key;
    char path[PT_MAX_PATH + 1] = "";
    pt_node *owner = catalog->nodes[0];
    if (!strip(&name, PT_TDB_ARRAY_KEY)) return owner;
    for (size_t length = 0; length < PT_MAX_PATH && name[length]; length++) {
        pt_node *node = length && name[length] == '.' ? pt_catalog_find(catalog, path) : NULL;
        if (node) owner = node, *key = name + length + 1;
        path[length] = name[length];
    }
    return owner;
}

static json_object *numbers_of(pt_bytes value, pt_type type, bool as_list) {
    int width = pt_type_size(type);
    if (value.size == width && !as_list) return pt_json_from_value(value.bytes, type);
    json_object *list = json_object_new_array();
    for (int64_t at = 0; list && at < value.size; at += width)
        if (!pt_json_push(list, pt_json_from_value(value.bytes + at, type))) json_object_put(list), list = NULL;
    return list;
}

static bool put_json(pt_node *node, const char *key, pt_bytes text, pt_error *err) {
    json_object *value;
    if (!pt_json_parse((const char *)text.bytes, text.size, &value, err))
        return pt_fail_in(err, "the attribute %s", key);
    if (!json_object_object_add(node->attributes, key, value)) return true;
    json_object_put(value);
    return pt_fail_memory(err);
}

/* TileDB-Py stores a NumPy array as its cells and its shape. What is neither numbers nor UTF-8 is given as bytes. */
static bool give(gathering *self, pt_catalog *catalog, const char *key, const pt_tdb_entry *entry, pt_error *err) {
    if (strip(&key, "__np_shape_")) return true;
    bool is_json = strip(&key, PT_TDB_JSON_KEY), as_list = strip(&key, "__np_flat_");
    pt_node *node = owner_of(catalog, &key);
    pt_type type = pt_tdb_type(entry->datatype);
    pt_bytes value = entry->value;
    if (node->attribute_types) json_object_object_del(node->attribute_types, key);
    if (is_json) return put_json(node, key, value, err);
    if (!type && pt_tdb_datatype_size(entry->datatype) == 1 && is_text(value))
        return pt_json_put(node->attributes, key,
                           json_object_new_string_len((const char *)value.bytes, (int)value.size)) ||
               pt_fail_memory(err);
    type = type ? type : PT_U8;
    if ((self->values += value.size / pt_type_size(type)) > PT_TDB_MOST_VALUES)
        return pt_fail(err, PT_E_LIMIT, "the metadata have more numbers than the limit of %d", PT_TDB_MOST_VALUES);
    if (!node->attribute_types) node->attribute_types = json_object_new_object();
    return (pt_json_put(node->attributes, key, numbers_of(value, type, as_list)) &&
            (type == PT_BOOL || pt_json_put(node->attribute_types, key, json_object_new_string(pt_type_name(type))))) ||
           pt_fail_memory(err);
}

static bool give_all(gathering *self, pt_catalog *catalog, pt_error *err) {
    json_object_object_foreach(self->entries, key, bytes) {
        pt_tdb_cursor cursor = {(const uint8_t *)json_object_get_string(bytes),
                                .left = json_object_get_string_len(bytes)};
        pt_tdb_entry entry;
        if (!pt_tdb_entry_parse(&cursor, &entry, err) || !give(self, catalog, key, &entry, err)) return false;
    }
    return true;
}

bool pt_tdb_read_metadata(pt_catalog *catalog, pt_tdb_folder *folder, pt_source *source, int64_t at, pt_error *err) {
    gathering self = {.entries = json_object_new_object()};
    const pt_tdb_object **files = calloc((size_t)folder->metadata.count + 1, sizeof(pt_tdb_object *));
    bool ok = (files && self.entries) || pt_fail_memory(err);
    int64_t count = 0;
    for (int64_t i = 0; ok && i < folder->metadata.count; i++)
        if (pt_tdb_is_visible(&folder->metadata.at[i], at))
            files[count++] = pt_tdb_object_find(folder, PT_TDB_METADATA, &folder->metadata.at[i].name);
    ok = ok && pt_tdb_folder_get(folder, source, files, count, take_file, &self, err) &&
         (give_all(&self, catalog, err) || pt_store_blame(source->store, "__meta", err));
    json_object_put(self.entries);
    free(files);
    return ok;
}
