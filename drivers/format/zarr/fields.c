/* The fields that the documents of both versions have, and what becomes of a node that cannot be used. */
#include <stdlib.h>

#include "drivers/format/zarr/internal.h"

static void free_native(void *native) {
    pt_zarr_node *zarr = native;
    json_object_put(zarr->document);
    free(zarr->text_fill);
    free(zarr);
}

bool pt_zarr_attach(pt_node *node, json_object *document, pt_error *err) {
    pt_zarr_node *zarr = malloc(sizeof *zarr);
    if (!zarr) return pt_fail_memory(err);
    *zarr = (pt_zarr_node){.document = json_object_get(document), .separator = '.'};
    node->native = zarr;
    node->free_native = free_native;
    return true;
}

bool pt_zarr_malformed(json_object *object, const char *key, const char *wanted, pt_error *err) {
    json_object *member = pt_json_member(object, key);
    if (!member) return pt_fail(err, PT_E_DAMAGED, "'%s' is missing", key);
    const char *text = pt_json_text(member, false);
    if (!text) return pt_fail_memory(err);
    return pt_fail(err, PT_E_DAMAGED, "'%s' must be %s, and is %.100s", key, wanted, text);
}

const char *pt_zarr_name(json_object *extension) {
    json_object *name = pt_json_member(extension, "name");
    return pt_json_string(name ? name : extension);
}

json_object *pt_zarr_settings(json_object *extension) {
    return pt_json_member(extension, "configuration");
}

static bool is_list_of(json_object *list, int count) {
    return json_object_is_type(list, json_type_array) && json_object_array_length(list) == (size_t)count;
}

bool pt_zarr_read_integers(json_object *object, const char *key, int count, int64_t *values, pt_error *err) {
    json_object *list = pt_json_member(object, key);
    if (!is_list_of(list, count)) return pt_zarr_malformed(object, key, "a list with a number for each axis", err);
    for (int i = 0; i < count; i++) {
        json_object *item = json_object_array_get_idx(list, (size_t)i);
        values[i] = json_object_get_int64(item);
        if (!json_object_is_type(item, json_type_int) || values[i] < 0)
            return pt_zarr_malformed(object, key, "a list of whole numbers, none negative", err);
    }
    return true;
}

bool pt_zarr_read_shape(pt_node *array, json_object *document, pt_error *err) {
    json_object *list = pt_json_member(document, "shape");
    size_t ndim = json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
    if (ndim > PT_MAX_DIMS)
        return pt_fail(err, PT_E_LIMIT, "%zu dimensions are past the limit of %d", ndim, PT_MAX_DIMS);
    int64_t shape[PT_MAX_DIMS];
    if (!pt_zarr_read_integers(document, "shape", (int)ndim, shape, err)) return false;
    pt_grid_init(&array->grid, (int)ndim, shape);
    return true;
}

bool pt_zarr_read_names(pt_node *array, json_object *object, const char *key, pt_error *err) {
    json_object *list = pt_json_member(object, key);
    if (!list) return true;
    if (!is_list_of(list, array->grid.ndim))
        return pt_zarr_malformed(object, key, "a list with a name for each axis", err);
    for (int d = 0; d < array->grid.ndim; d++) {
        json_object *name = json_object_array_get_idx(list, (size_t)d);
        if (!name) continue;
        if (!pt_json_string(name)) return pt_zarr_malformed(object, key, "a list of names", err);
        array->dimension_names[d] = strdup(pt_json_string(name));
        if (!array->dimension_names[d]) return pt_fail_memory(err);
    }
    return true;
}

bool pt_zarr_read_chunks(pt_node *array, json_object *object, const char *key, pt_error *err) {
    pt_grid *grid = &array->grid;
    if (!pt_zarr_read_integers(object, key, grid->ndim, grid->tile, err)) return false;
    for (int d = 0; d < grid->ndim; d++) {
        if (grid->tile[d]) continue;
        if (grid->shape[d]) return pt_zarr_malformed(object, key, "a list of positive numbers", err);
        /* zarr-python has given empty axes empty chunks. */
        grid->tile[d] = 1;
        if (!pt_zarr_read_only(array, "an array with chunks of no cells", err)) return false;
    }
    return true;
}

bool pt_zarr_read_separator(pt_node *array, json_object *object, const char *key, pt_error *err) {
    pt_zarr_node *zarr = array->native;
    json_object *member = pt_json_member(object, key);
    const char *text = member ? pt_json_string(member) : zarr->prefixed ? "/" : ".";
    if (!text || (strcmp(text, "/") != 0 && strcmp(text, ".") != 0))
        return pt_zarr_malformed(object, key, "\"/\" or \".\"", err);
    zarr->separator = *text;
    return true;
}

bool pt_zarr_check_version(json_object *document, int version, pt_error *err) {
    json_object *member = pt_json_member(document, "zarr_format");
    if (!json_object_is_type(member, json_type_int)) return pt_zarr_malformed(document, "zarr_format", "a number", err);
    if (json_object_get_int(member) == version) return true;
    return pt_fail(err, PT_E_UNSUPPORTED, "'zarr_format' %d is not supported in this document",
                   json_object_get_int(member));
}

bool pt_zarr_keep_foreign_type(pt_node *array, json_object *type, pt_error *err) {
    if (array->type != PT_NO_TYPE || array->text_width || !type) return true;
    const char *name = pt_zarr_name(type) ? pt_zarr_name(type) : pt_json_text(type, false);
    array->foreign_type = name ? strdup(name) : NULL;
    return array->foreign_type || pt_fail_memory(err);
}

pt_type pt_zarr_take_text(pt_node *array, char kind, int64_t size) {
    pt_zarr_node *zarr = array->native;
    if (kind != 'O' && (size < 1 || size > PT_MAX_TEXT_BYTES || (kind != 'S' && (kind != 'U' || size % 4))))
        return PT_NO_TYPE;
    zarr->text_size = kind == 'O' ? 0 : size;
    array->text_width = kind == 'S' ? size : PT_ANY_WIDTH;
    return kind == 'U' ? PT_U32 : PT_U8;
}

bool pt_zarr_finish_text(pt_node *array, json_object *document, pt_error *err) {
    pt_zarr_node *zarr = array->native;
    const char *fill = pt_json_string(pt_json_member(document, "fill_value"));
    if (fill && !(zarr->text_fill = strdup(fill))) return pt_fail_memory(err);
    pt_zarr_offer_column(array);
    return pt_grid_check(&array->grid, zarr->text_size ? (int)zarr->text_size : 4, err);
}

bool pt_zarr_read_only(pt_node *node, const char *what, pt_error *err) {
    pt_error reason;
    pt_error_set(&reason, PT_E_UNSUPPORTED,
                 "%s can be read but not written; `pantile copy` makes a writable Zarr 3 copy", what);
    return pt_node_refuse(&node->unwritable, &reason, err);
}

static void blame(const pt_store *store, const char *key, const char *holder, pt_error *err) {
    if (holder) pt_error_prefix(err, "its copy of %s", key);
    pt_store_blame(store, holder ? holder : key, err);
}

bool pt_zarr_settle(pt_node *node, bool ok, const pt_store *store, const char *key, const char *holder, pt_error *err) {
    if (ok) {
        if (node->unwritable) blame(store, key, holder, node->unwritable);
        if (!node->text_width) return true;
        if (!pt_node_refuse_numbers(node, err)) return false;
        pt_store_blame(store, node->path, node->unreadable);
        return true;
    }
    blame(store, key, holder, err);
    if (err->status == PT_E_MEMORY || (err->status == PT_E_DAMAGED && !*node->path)) return false;

    /* Nothing half read stays behind to mislead a listing. */
    pt_grid grid = node->grid;
    pt_grid_init(&node->grid, grid.ndim, grid.shape);
    node->chain = (pt_chain){0};
    node->index_size = 0;
    if (node->text_width && !(node->foreign_type = strdup(pt_cell_name(node).text))) return pt_fail_memory(err);
    node->text_width = 0;
    if (node->unwritable) *node->unwritable = *err;
    return pt_node_refuse(&node->unreadable, err, err) && pt_node_refuse(&node->unwritable, err, err);
}
