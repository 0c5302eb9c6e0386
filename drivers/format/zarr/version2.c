/* Reads Zarr 2, where a node is a .zarray or a .zgroup, with its attributes beside it. */
#include <stdlib.h>

#include "drivers/format/zarr/internal.h"

#define DIMENSIONS "_ARRAY_DIMENSIONS"

enum { ARRAY, GROUP, ATTRIBUTES, CONSOLIDATED };

static const char *const names[] = {".zarray", ".zgroup", ".zattrs", ".zmetadata"};

/* Only xarray means a missing value by fill_value; in other arrays it is a value like any other, often 0. */
static bool add_fill_attribute(pt_node *array, json_object *document, json_object *attributes, pt_error *err) {
    if (!pt_json_member(attributes, DIMENSIONS) || !pt_json_member(document, "fill_value")) return true;
    json_object *stored = pt_json_member(document, "fill_value");
    if (array->text_width && (array->text_width != PT_ANY_WIDTH || !pt_json_string(stored))) return true;
    return pt_json_put(array->attributes, "_FillValue",
                       array->text_width ? json_object_get(stored)
                                         : pt_json_from_value(array->fill.bytes, array->type)) ||
           pt_fail_memory(err);
}

/* An array of objects is text where its first filter says so. */
static pt_dtype take_text(pt_node *array, json_object *document, const char *code) {
    json_object *filters = pt_json_member(document, "filters");
    json_object *first = json_object_is_type(filters, json_type_array) ? json_object_array_get_idx(filters, 0) : NULL;
    const char *filter = pt_json_string(pt_json_member(first, "id"));
    if (!strcmp(code, "|O") && filter && !strcmp(filter, "vlen-utf8"))
        return (pt_dtype){.type = pt_zarr_take_text(array, 'O', 0)};
    const char *end = strlen(code) > 2 && strchr("<>|", *code) && code[1] != 'O' ? code + 2 : "";
    int64_t length;
    if (!pt_text_integer(&end, &length) || *end || length < 1) return (pt_dtype){0};
    return (pt_dtype){pt_zarr_take_text(array, code[1], pt_times(length, code[1] == 'U' ? 4 : 1)), *code == '>'};
}

/* Sets `culprit` to the document that a failure is due to. */
static bool describe(pt_node *node, json_object *const *documents, int *culprit, pt_error *err) {
    int own = node->is_array ? ARRAY : GROUP;
    json_object *document = documents[own], *attributes = documents[ATTRIBUTES];
    json_object *type = node->is_array ? pt_json_member(document, "dtype") : NULL;
    pt_dtype dtype = pt_dtype_parse(pt_json_string(type) ? pt_json_string(type) : "");
    node->type = dtype.type;
    if (!dtype.type && pt_json_string(type)) dtype = take_text(node, document, pt_json_string(type));

    *culprit = own;
    if (!pt_zarr_check_version(document, 2, err) || !pt_zarr_keep_foreign_type(node, type, err) ||
        (node->is_array && !pt_zarr_read_shape(node, document, err)))
        return false;
    *culprit = ATTRIBUTES;
    if (!pt_zarr_read_attributes(node, attributes, err) ||
        (node->is_array && !pt_zarr_read_names(node, attributes, DIMENSIONS, err)))
        return false;
    *culprit = own;
    if (!node->is_array) return true;

    json_object_object_del(node->attributes, DIMENSIONS);
    if (!type) return pt_zarr_malformed(document, "dtype", "present", err);
    if (node->foreign_type) return pt_dtype_refuse(node->foreign_type, err);
    return pt_zarr_read_chunks(node, document, "chunks", err) &&
           pt_zarr_read_separator(node, document, "dimension_separator", err) &&
           pt_zarr2_read_codecs(node, document, dtype, err) &&
           (node->text_width ? pt_zarr_finish_text(node, document, err)
                             : pt_zarr_read_fill(node, document, err) &&
                                   pt_grid_check(&node->grid, pt_type_size(node->type), err)) &&
           add_fill_attribute(node, document, attributes, err);
}

static pt_node *add_node(const pt_zarr_walk *walk, const char *path, bool is_array, pt_error *err) {
    pt_node *node = pt_catalog_add(walk->catalog, path, is_array, err);
    if (node && pt_zarr_attach(node, NULL, err) && pt_zarr_read_only(node, "Zarr 2", err)) return node;
    pt_store_blame(walk->source->store, "", err);
    return NULL;
}

static bool visit(pt_zarr_walk *walk, const char *path, const pt_request *answers, pt_error *err) {
    if (!answers[ARRAY].found && !answers[GROUP].found) return true;
    pt_node *node = add_node(walk, path, answers[ARRAY].found, err);
    if (!node) return false;
    json_object *documents[CONSOLIDATED] = {0};
    int culprit = 0;
    while (culprit < CONSOLIDATED && pt_zarr_parse(&answers[culprit], &documents[culprit], err)) culprit++;
    bool ok = culprit == CONSOLIDATED && describe(node, documents, &culprit, err);
    for (int i = 0; i < CONSOLIDATED; i++) json_object_put(documents[i]);
    return pt_zarr_settle(node, ok, walk->source->store, answers[culprit].key, NULL, err);
}

/* Adds the node that has the document `key`, unless that tells of no new one. */
static bool add_copy(const pt_zarr_walk *walk, json_object *copies, const char *key, pt_error *err) {
    const pt_store *store = walk->source->store;
    const char *slash = strrchr(key, '/'), *name = slash ? slash + 1 : key;
    if (!slash || (strcmp(name, names[ARRAY]) != 0 && strcmp(name, names[GROUP]) != 0)) return true;
    pt_zarr_path path = pt_zarr_parent(key);
    if (!pt_zarr_add_parents(walk->catalog, path.text, err)) return pt_store_blame(store, names[CONSOLIDATED], err);
    if (pt_catalog_find(walk->catalog, path.text)) return true;

    pt_node *node = add_node(walk, path.text, !strcmp(name, names[ARRAY]), err);
    if (!node) return false;
    json_object *documents[CONSOLIDATED];
    for (int i = 0; i < CONSOLIDATED; i++)
        documents[i] = pt_json_member(copies, pt_zarr_join(path.text, names[i]).text);
    int culprit;
    bool ok = describe(node, documents, &culprit, err);
    return pt_zarr_settle(node, ok, store, pt_zarr_join(path.text, names[culprit]).text, names[CONSOLIDATED], err);
}

static bool parse_consolidated(const pt_request *answer, json_object **document, pt_error *err) {
    return pt_zarr_parse(answer, document, err) &&
           (json_object_is_type(pt_json_member(*document, "metadata"), json_type_object) ||
            pt_zarr_malformed(*document, "metadata", "an object", err));
}

static bool add_copies(const pt_zarr_walk *walk, const pt_request *answer, pt_error *err) {
    json_object *document;
    bool ok = parse_consolidated(answer, &document, err) || pt_store_blame(walk->source->store, answer->key, err);
    json_object *copies = pt_json_member(document, "metadata");
    const char **keys = ok ? pt_zarr_sorted_paths(copies) : NULL;
    ok = ok && (keys || pt_fail_memory(err));
    for (int i = 0; ok && keys[i]; i++) ok = add_copy(walk, copies, keys[i], err);
    free(keys);
    json_object_put(document);
    return ok;
}

static bool add_tree(pt_zarr_walk *walk, const pt_request *answers, pt_error *err) {
    walk->catalog->flavour = "zarr 2";
    if (!visit(walk, "", answers, err)) return false;
    if (answers[ARRAY].found) return true;
    return answers[CONSOLIDATED].found ? add_copies(walk, &answers[CONSOLIDATED], err) : pt_zarr_walk_groups(walk, err);
}

bool pt_zarr2_open(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err) {
    pt_zarr_walk walk = {catalog, source, names, CONSOLIDATED, visit};
    pt_request answers[PT_COUNT(names)];
    int count = purpose == PT_OPEN_TO_RECOGNISE ? ATTRIBUTES : PT_COUNT(names);
    for (int i = 0; i < PT_COUNT(names); i++) answers[i] = pt_zarr_get(names[i]);
    bool ok = pt_zarr_run(source, answers, count, err) &&
              pt_zarr_recognise(&answers[ARRAY], purpose, recognised, err) &&
              (*recognised || pt_zarr_recognise(&answers[GROUP], purpose, recognised, err));
    ok = ok && (!*recognised || purpose == PT_OPEN_TO_RECOGNISE || add_tree(&walk, answers, err));
    pt_zarr_release(answers, count);
    return ok;
}
