/* A table's columns as arrays, with their meaning in CF's attributes. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/json.h"
#include "drivers/format/meaning.h"
#include "drivers/format/parquet/table.h"

static bool describe_decimal(pt_node *array, const char *format) {
    char factor[16];
    snprintf(factor, sizeof factor, "1e-%.2s", strchr(format, ',') + 1);
    return !strcmp(factor, "1e-0") ||
           pt_json_put(array->attributes, "scale_factor", json_object_new_double_s(strtod(factor, NULL), factor));
}

static bool describe_numbers(pt_node *array, const pt_field *field) {
    const char *format = field->format;
    pt_pq_choose_fill(array);
    bool as_stored = !format[1] && array->type == pt_pq_number_type(field);
    return (!((pt_pq_array *)array->native)->marks ||
            pt_json_put(array->attributes, "_FillValue", pt_json_from_value(array->fill.bytes, array->type))) &&
           (*format != 't' || pt_conventions_describe_time(array->attributes, format)) &&
           (*format != 'd' || describe_decimal(array, format)) &&
           (as_stored || pt_json_put_text(array->attributes, "parquet_type", pt_pq_type_name(field).text));
}

/* Any text can name a column, even that of another. A made-up name is never one that a column has itself. */
static void choose_path(const pt_catalog *catalog, const char *name, char path[PT_MAX_PATH]) {
    json_object *names = ((const pt_pq_table *)catalog->native)->positions;
    size_t length = strnlen(name, PT_MAX_PATH - 20);
    while (pt_utf8_continues(name[length])) length--;
    bool only_dots = length <= 2 && strspn(name, ".") == length;
    snprintf(path, PT_MAX_PATH, "%s%.*s", only_dots ? "_" : "", (int)length, name);
    for (char *slash = path; (slash = strchr(slash, '/'));) *slash = '_';
    char *end = strchr(path, '\0');
    for (int64_t number = catalog->count;
         pt_catalog_find(catalog, path) || (strcmp(path, name) != 0 && pt_json_member(names, path));
         number += PT_MAX_NODES)
        snprintf(end, (size_t)(path + PT_MAX_PATH - end), "_%" PRId64, number);
}

/* Its numbers, or all of it. */
static bool refuse(pt_node *array, const pt_store *store, pt_error *reason, pt_error *err) {
    pt_store_blame(store, array->path, reason);
    return pt_node_refuse(&array->unreadable, reason, err);
}

static bool add_array(pt_catalog *catalog, pt_pq_array *own, const pt_store *store, pt_error *err) {
    const pt_field *field = &own->origin->column.field;
    const pt_edges *edges = &own->table->edges;
    char path[PT_MAX_PATH];
    choose_path(catalog, field->name, path);
    pt_node *array = pt_catalog_add(catalog, path, true, err);
    if (!array) return false;
    array->native = own;
    pt_grid_init(&array->grid, 1, &edges->at[edges->tiles]);
    array->grid.clipped = true;
    if (edges->tiles) array->grid.edges = edges;
    for (int64_t i = 0; i < edges->tiles; i++)
        array->grid.tile[0] = pt_max(array->grid.tile[0], edges->at[i + 1] - edges->at[i]);
    array->dimension_names[0] = strdup("row");
    bool ok = pt_pq_number_type(field) ? describe_numbers(array, field)
                                       : (array->foreign_type = strdup(pt_pq_type_name(field).text)) != NULL;
    if (!ok || !array->dimension_names[0] ||
        (strcmp(path, field->name) != 0 && !pt_json_put_text(array->attributes, "long_name", field->name)))
        return pt_fail_memory(err);
    pt_error reason;
    own->refused = !pt_pq_set_decoder(array, &reason) ||
                   !pt_grid_check(&array->grid, array->type ? pt_type_size(array->type) : 8, &reason);
    if (!own->refused && array->type) return true;
    if (!own->refused)
        pt_error_set(&reason, PT_E_UNSUPPORTED, "it holds %s, and no plain numbers", array->foreign_type);
    return refuse(array, store, &reason, err);
}

/* Those that are text, but for Arrow's schema. */
static bool add_key_values(pt_node *root, pt_bytes spelled) {
    pt_pq_record holder = {.at[1] = {spelled.size ? PT_THRIFT_LIST : 0, .bytes = spelled}}, pair;
    bool ok = true;
    pt_pq_records pairs = pt_pq_list(&holder, 1);
    for (int i = 0; ok && i < PT_MAX_NODES && pt_pq_next(&pairs, &pair); i++) {
        pt_bytes key = pt_pq_bytes(&pair, 1), value = pt_pq_bytes(&pair, 2);
        if (!key.size || pt_pq_spells(key, "ARROW:schema") || !pt_is_utf8(key.bytes, key.size) ||
            !pt_is_utf8(value.bytes, value.size))
            continue;
        char *name = strndup((const char *)key.bytes, (size_t)key.size);
        ok = name && pt_json_put(root->attributes, name,
                                 json_object_new_string_len((const char *)value.bytes, (int)value.size));
        free(name);
    }
    return ok;
}

bool pt_pq_add_nodes(pt_catalog *catalog, const pt_store *store, pt_error *err) {
    pt_pq_table *table = catalog->native;
    snprintf(table->flavour, sizeof table->flavour, "parquet");
    if (table->file_count > 1) pt_text_append(table->flavour, sizeof table->flavour, ", %d files", table->file_count);
    catalog->flavour = table->flavour;
    pt_node *root = pt_catalog_add(catalog, "", false, err);
    bool ok =
        root && (add_key_values(root, table->key_values) || pt_fail_memory(err)) && pt_pq_add_partitions(table, err);
    for (int i = 0; ok && i < table->array_count + table->partition_count; i++)
        ok = add_array(catalog, &table->arrays[i], store, err);
    pt_error reason;
    pt_error_set(&reason, PT_E_UNSUPPORTED, "%s: a Parquet file cannot be changed once it is stored", store->name);
    return ok ? pt_node_refuse(&root->unwritable, &reason, err) : pt_store_blame(store, "", err);
}
