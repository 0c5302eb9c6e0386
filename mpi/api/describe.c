/* A dataset's description for programs; docs/command.md lists its members. */
#include "drivers/format/columns.h"
#include "drivers/format/dtype.h"
#include "drivers/format/json.h"
#include "mpi/api/handles.h"

static bool put_names(json_object *object, const pt_node *array) {
    json_object *names = json_object_new_array();
    bool ok = pt_json_put(object, "dimension_names", names);
    for (int d = 0; ok && d < array->grid.ndim; d++) {
        const char *name = array->dimension_names[d];
        ok = name ? pt_json_push(names, json_object_new_string(name)) : json_object_array_add(names, NULL) == 0;
    }
    return ok;
}

static bool put_unlimited(json_object *object, const pt_node *array) {
    json_object *axes = json_object_new_array();
    bool ok = pt_json_put(object, "unlimited", axes);
    for (int d = 0; ok && d < array->grid.ndim; d++)
        ok = pt_json_push(axes, json_object_new_boolean((array->unlimited >> d & 1) != 0));
    return ok;
}

static bool put_storage(json_object *object, const pt_node *array, bool in_parts) {
    const pt_grid *grid = &array->grid;
    int64_t tile[PT_MAX_DIMS], shard[PT_MAX_DIMS], order[PT_MAX_DIMS];
    for (int d = 0; d < grid->ndim; d++) {
        tile[d] = grid->clipped ? pt_clamp(grid->shape[d], 1, grid->tile[d]) : grid->tile[d];
        shard[d] = grid->tile[d] * grid->group[d];
        order[d] = grid->order[d];
    }
    return pt_json_put(object, "tile", pt_json_from_shape(grid->ndim, tile)) &&
           (array->index_size || in_parts ? pt_json_put(object, "shard", pt_json_from_shape(grid->ndim, shard))
                                          : pt_json_put_text(object, "shard", NULL)) &&
           pt_json_put(object, "order", pt_json_from_shape(grid->ndim, order)) &&
           pt_json_put_text(object, "codec",
                            *array->decoder.name ? array->decoder.name : pt_chain_describe(&array->chain).text) &&
           (!array->type || pt_json_put(object, "fill", pt_json_from_value(array->fill.bytes, array->type)));
}

static bool put_node(json_object *root, const pt_node *node, bool ragged, bool in_parts) {
    json_object *object = json_object_new_object();
    bool refused = node->unreadable && !ragged;
    if (!pt_json_put(pt_json_member(root, node->is_array ? "arrays" : "groups"), node->path, object)) return false;
    if (node->is_array && !(pt_json_put_text(object, "type", pt_cell_name(node).text) &&
                            pt_json_put(object, "shape", pt_json_from_shape(node->grid.ndim, node->grid.shape)) &&
                            put_names(object, node) && (refused || put_storage(object, node, in_parts))))
        return false;
    if (node->unlimited && !put_unlimited(object, node)) return false;
    if (node->attribute_types && json_object_object_length(node->attribute_types) &&
        !pt_json_put(object, "attribute_types", json_object_get(node->attribute_types)))
        return false;
    if (ragged && !pt_json_put(object, "ragged", json_object_new_boolean(true))) return false;
    return (!refused || node->text_width || pt_json_put_text(object, "unreadable", node->unreadable->text)) &&
           pt_json_put(object, "attributes", json_object_get(node->attributes));
}

pantile_status pantile_describe(pantile_dataset *dataset, const char **json) {
    if (!dataset || !json) return pt_missing(dataset ? "place for the text" : "dataset");
    const pt_catalog *catalog = &dataset->catalog;
    json_object *root = json_object_new_object(), *strict = NULL;
    bool ok = pt_json_put_text(root, "uri", dataset->store->name) &&
              pt_json_put_text(root, "format", catalog->flavour ? catalog->flavour : dataset->format->name) &&
              pt_json_put(root, "holds_groups", json_object_new_boolean(dataset->format->has_groups)) &&
              (!pt_format_is_table(dataset->format) || pt_json_put(root, "table", json_object_new_boolean(true))) &&
              pt_json_put(root, "groups", json_object_new_object()) &&
              pt_json_put(root, "arrays", json_object_new_object());
    for (int i = 0; ok && i < catalog->count; i++) {
        const pt_node *node = catalog->nodes[i];
        ok = put_node(root, node, pt_is_ragged(dataset->format, node), dataset->parted) &&
             (!dataset->format->describe || !node->is_array || node->unreadable ||
              dataset->format->describe(node, pt_json_member(pt_json_member(root, "arrays"), node->path)));
    }
    ok = ok && pt_json_strict_copy(root, &strict);
    pt_error err;
    ok = pt_hand_out(dataset->context, ok ? pt_json_text(strict, true) : NULL, json, &err);
    json_object_put(strict);
    json_object_put(root);
    return pt_conclude(ok, &err);
}
