/* From a document of version 3 to a node. */
#include "drivers/format/zarr/internal.h"

static bool has_text(json_object *object, const char *key, const char *text) {
    const char *member = pt_json_string(pt_json_member(object, key));
    return member && !strcmp(member, text);
}

bool pt_zarr_is_group(json_object *document) {
    return has_text(document, "node_type", "group");
}

json_object *pt_zarr_copies(json_object *document) {
    json_object *consolidated = pt_json_member(document, "consolidated_metadata");
    json_object *copies = pt_json_member(consolidated, "metadata");
    return has_text(consolidated, "kind", "inline") && json_object_is_type(copies, json_type_object) ? copies : NULL;
}

static bool is_known_field(const char *key, bool of_array) {
    static const char *const fields[] = {
        "zarr_format", "node_type",       "attributes",           "consolidated_metadata",
        "shape",       "data_type",       "chunk_grid",           "chunk_key_encoding",
        "fill_value",  "dimension_names", "storage_transformers", "codecs",
    };
    enum { GROUP_FIELDS = 4 };
    for (int i = 0; i < (of_array ? PT_COUNT(fields) : GROUP_FIELDS); i++)
        if (!strcmp(key, fields[i])) return true;
    return false;
}

static bool check_fields(json_object *document, bool of_array, pt_error *err) {
    json_object_iter field;
    json_object_object_foreachC(document, field) {
        json_object *must = pt_json_member(field.val, "must_understand");
        bool optional = json_object_is_type(must, json_type_boolean) && !json_object_get_boolean(must);
        if (!optional && !is_known_field(field.key, of_array))
            return pt_fail(err, PT_E_UNSUPPORTED, "the field '%.100s' must be understood, and is not supported",
                           field.key);
    }
    return true;
}

static bool check_transformers(json_object *document, pt_error *err) {
    json_object *list = pt_json_member(document, "storage_transformers");
    if (!list) return true;
    if (!json_object_is_type(list, json_type_array))
        return pt_zarr_malformed(document, "storage_transformers", "a list", err);
    if (json_object_array_length(list) == 0) return true;
    const char *name = pt_zarr_name(json_object_array_get_idx(list, 0));
    return pt_fail(err, PT_E_UNSUPPORTED, "the storage transformer '%.100s' is not supported", name ? name : "");
}

static bool read_grid(pt_node *array, json_object *document, pt_error *err) {
    json_object *grid = pt_json_member(document, "chunk_grid");
    const char *name = pt_zarr_name(grid);
    if (!name) return pt_zarr_malformed(document, "chunk_grid", "an object with a name", err);
    if (strcmp(name, "regular") != 0)
        return pt_fail(err, PT_E_UNSUPPORTED, "the chunk grid '%.100s' is not supported", name);
    return pt_zarr_read_chunks(array, pt_zarr_settings(grid), "chunk_shape", err);
}

static bool read_key_encoding(pt_node *array, json_object *document, pt_error *err) {
    pt_zarr_node *zarr = array->native;
    json_object *encoding = pt_json_member(document, "chunk_key_encoding");
    const char *name = pt_zarr_name(encoding);
    if (!name) return pt_zarr_malformed(document, "chunk_key_encoding", "an object with a name", err);
    zarr->prefixed = !strcmp(name, "default");
    if (!zarr->prefixed && strcmp(name, "v2") != 0)
        return pt_fail(err, PT_E_UNSUPPORTED, "the chunk key encoding '%.100s' is not supported", name);
    return pt_zarr_read_separator(array, pt_zarr_settings(encoding), "separator", err);
}

static pt_type take_text(pt_node *array, json_object *type, const char *name) {
    int64_t size = json_object_get_int64(pt_json_member(pt_zarr_settings(type), "length_bytes"));
    if (!strcmp(name, "null_terminated_bytes")) return pt_zarr_take_text(array, 'S', size);
    if (!strcmp(name, "fixed_length_utf32")) return pt_zarr_take_text(array, 'U', size);
    return strcmp(name, "string") != 0 ? PT_NO_TYPE : pt_zarr_take_text(array, 'O', 0);
}

/* What a listing shows comes first, so that it is known of an array that is then refused. */
static bool describe_array(pt_node *array, json_object *document, pt_error *err) {
    json_object *type = pt_json_member(document, "data_type");
    const char *type_name = pt_zarr_name(type);
    if (type_name) array->type = pt_type_named(type_name);
    if (!pt_zarr_read_attributes(array, pt_json_member(document, "attributes"), err)) return false;
    if (!has_text(document, "node_type", "array"))
        return pt_zarr_malformed(document, "node_type", "\"array\" or \"group\"", err);
    if (!type_name) return pt_zarr_malformed(document, "data_type", "a name", err);
    pt_type cells = array->type ? array->type : take_text(array, type, type_name);
    if (!pt_zarr_keep_foreign_type(array, type, err) || !pt_zarr_read_shape(array, document, err) ||
        !pt_zarr_read_names(array, document, "dimension_names", err))
        return false;
    if (array->foreign_type)
        return pt_fail(err, PT_E_UNSUPPORTED, "the data type '%.100s' is not supported", type_name);
    return check_fields(document, true, err) && check_transformers(document, err) && read_grid(array, document, err) &&
           read_key_encoding(array, document, err) && pt_zarr_read_codecs(array, document, cells, err) &&
           (array->text_width ? pt_zarr_finish_text(array, document, err)
                              : pt_zarr_read_fill(array, document, err) &&
                                    pt_grid_check(&array->grid, pt_type_size(array->type), err));
}

bool pt_zarr_describe(pt_node *node, json_object *document, pt_error *err) {
    if (!pt_zarr_attach(node, document, err) || !pt_zarr_check_version(document, 3, err)) return false;
    if (node->is_array) return describe_array(node, document, err);
    return pt_zarr_read_attributes(node, pt_json_member(document, "attributes"), err) &&
           check_fields(document, false, err);
}

bool pt_zarr_import_array(pt_catalog *catalog, const char *path, json_object *document, pt_error *err) {
    catalog->flavour = "zarr 3";
    if (*path && !(pt_catalog_add(catalog, "", false, err) && pt_zarr_add_parents(catalog, path, err))) return false;
    pt_node *array = pt_catalog_add(catalog, path, true, err);
    return array && pt_zarr_describe(array, document, err);
}
