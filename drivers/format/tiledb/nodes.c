/* The catalog's nodes, from the latest schema. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/json.h"
#include "drivers/format/tiledb/internal.h"
#include "drivers/format/tiledb/tiledb.h"

static bool can_be_sliced(const pt_tdb_array *array, const pt_tdb_attribute *attribute) {
    for (int i = 0; i < array->count; i++) {
        const pt_tdb_fragment *fragment = array->fragments[i];
        int position = pt_tdb_position_in(fragment->schema, attribute);
        if (position >= 0 && !pt_tdb_has_slices(fragment) && !pt_tdb_plain_chunk(fragment, position)) return false;
    }
    return !attribute->nullable;
}

static void set_tiles(pt_grid *grid, const pt_tdb_array *array, const pt_tdb_attribute *attribute) {
    const pt_tdb_schema *schema = array->schema;
    int64_t slice[PT_MAX_DIMS];
    bool sliced = attribute->type && !array->whole_tiles && pt_tdb_slice_shape(schema, attribute->type, slice) &&
                  can_be_sliced(array, attribute);
    grid->ndim = schema->ndim;
    for (int d = 0; d < schema->ndim; d++) {
        grid->tile[d] = sliced ? slice[d] : schema->dimensions[d].extent;
        grid->group[d] = schema->dimensions[d].extent / grid->tile[d];
        grid->order[d] = schema->cells_by_column ? schema->ndim - 1 - d : d;
    }
}

static bool set_decoder(pt_node *node, const pt_tdb_array *array, const pt_tdb_attribute *attribute, pt_error *err) {
    pt_decoder *all = &node->decoder;
    for (const pt_tdb_schema *schema = array->schema; schema; schema = schema->earlier) {
        int position = pt_tdb_position_in(schema, attribute);
        if (position >= 0 && !(pt_tdb_pipeline_check(&schema->attributes[position].filters, false, err) &&
                               (!attribute->nullable || pt_tdb_pipeline_check(&schema->validity_filters, false, err))))
            return false;
        bool latest = schema == array->schema;
        pt_decoder one = pt_tdb_decoder_for(
            node, schema, latest && array->writable && pt_tdb_pipeline_check(&attribute->filters, true, err));
        if (latest) *all = one;
        all->bound = pt_max(all->bound, one.bound);
        all->needs.decode = pt_max(all->needs.decode, one.needs.decode);
        all->needs.decode_library = pt_max(all->needs.decode_library, one.needs.decode_library);
    }
    pt_text_append(all->name, sizeof all->name, "%s", pt_tdb_pipeline_describe(&attribute->filters).text);
    return true;
}

static bool refuse_type(pt_node *node, const pt_tdb_attribute *attribute, pt_error *err) {
    pt_phrase name = pt_tdb_datatype_name(attribute->datatype);
    if (attribute->values == UINT32_MAX) pt_text_append(name.text, sizeof name.text, " of variable size");
    if (attribute->values != UINT32_MAX && attribute->values != 1)
        pt_text_append(name.text, sizeof name.text, "[%u]", attribute->values);
    if (!node->foreign_type && !(node->foreign_type = strdup(name.text))) return pt_fail_memory(err);
    return pt_fail(err, PT_E_UNSUPPORTED, "its cells are %s, and Pantile reads cells of one number", name.text);
}

static pt_value null_of(const pt_tdb_attribute *attribute) {
    pt_value null = attribute->fill;
    pt_error never;
    bool is_bool = pt_tdb_type(attribute->datatype) == PT_BOOL;
    if (is_bool || !pt_type_is_whole(attribute->type))
        if (!pt_convert(null.bytes, attribute->type, &(double){is_bool ? -1 : NAN}, PT_F64, 1, &never))
            return attribute->fill;
    return null;
}

bool pt_tdb_describe(pt_catalog *catalog, pt_node *node, int attribute, pt_error *err) {
    pt_tdb_array *array = catalog->native;
    const pt_tdb_attribute *stored = &array->schema->attributes[attribute];
    pt_tdb_native *native = node->native ? node->native : calloc(1, sizeof *native);
    if (!native) return pt_fail_memory(err);
    *native = (pt_tdb_native){array, .attribute = attribute};
    node->native = native;
    node->free_native = free;
    for (int i = array->count - 1; i >= 0 && array->fragments[i]->head.is_draft; i--)
        array->fragments[i]->schema = array->schema;
    set_tiles(&node->grid, array, stored);
    if (!stored->type) return refuse_type(node, stored, err);
    node->type = stored->type;
    if (stored->nullable) native->null = null_of(stored);
    node->fill = stored->nullable && !stored->fill_is_valid ? native->null : stored->fill;
    return pt_grid_check(&node->grid, pt_type_size(node->type), err) && set_decoder(node, array, stored, err);
}

static bool set_dimensions(pt_node *node, const pt_tdb_array *array, pt_error *err) {
    node->grid.ndim = array->schema->ndim;
    for (int d = 0; d < array->schema->ndim; d++) {
        const pt_tdb_dimension *dimension = &array->schema->dimensions[d];
        int64_t *length = &node->grid.shape[d];
        *length = dimension->grows ? 0 : dimension->current ? dimension->current : dimension->length;
        for (int i = 0; dimension->grows && i < array->count; i++)
            *length = pt_max(*length, array->fragments[i]->head.cells.high[d]);
        node->unlimited |= (unsigned)dimension->grows << d;
        if (*dimension->name && !(node->dimension_names[d] = strdup(dimension->name))) return pt_fail_memory(err);
    }
    return true;
}

/* TileDB takes names that would be paths here. */
static pt_node *add_named(pt_catalog *catalog, const char *name, pt_error *err) {
    char path[PT_MAX_PATH + 2];
    snprintf(path, sizeof path, "%s", !*name || !strcmp(name, "__attr") ? "value" : name);
    if (!strcmp(path, ".") || !strcmp(path, "..")) *path = '_';
    for (char *slash = path; (slash = strchr(slash, '/'));) *slash = '_';
    return pt_catalog_add(catalog, path, true, err);
}

static bool add_array(pt_catalog *catalog, const pt_store *store, int attribute, pt_error *err) {
    const pt_tdb_array *array = catalog->native;
    const pt_tdb_attribute *stored = &array->schema->attributes[attribute];
    pt_node *node = add_named(catalog, stored->name, err);
    if (!node || !set_dimensions(node, array, err)) return pt_store_blame(store, "", err);
    bool readable = pt_tdb_describe(catalog, node, attribute, err);
    if (readable && pt_tdb_pipeline_check(&stored->filters, true, err)) return true;
    pt_store_blame(store, node->path, err);
    return err->status != PT_E_MEMORY && pt_node_refuse(readable ? &node->unwritable : &node->unreadable, err, err);
}

bool pt_tdb_add_nodes(pt_catalog *catalog, const pt_store *store, pt_error *err) {
    pt_tdb_array *array = catalog->native;
    const pt_tdb_schema *schema = array->schema;
    int64_t slice[PT_MAX_DIMS];
    /* A fragment's name says that all its large tiles are sliced. */
    for (int i = 0; array->writable && !schema->foreign && i < schema->attribute_count; i++)
        array->whole_tiles |= pt_tdb_slice_shape(schema, schema->attributes[i].type, slice) &&
                              !can_be_sliced(array, &schema->attributes[i]);
    bool ok = pt_catalog_add(catalog, "", false, err) != NULL;
    for (int i = 0; ok && i < schema->attribute_count; i++) ok = add_array(catalog, store, i, err);
    if (!ok || !schema->foreign) return ok;
    pt_error reason;
    pt_error_set(&reason, PT_E_UNSUPPORTED, "%s: a TileDB array with %s can be read but not written", store->name,
                 schema->foreign);
    for (int i = 0; ok && i < catalog->count; i++) ok = pt_node_refuse(&catalog->nodes[i]->unwritable, &reason, err);
    return ok;
}

/* Null integers read as the marker that the metadata give, or else announce their own. */
static bool announce_null(pt_node *node, const pt_tdb_attribute *attribute) {
    pt_tdb_native *native = node->native;
    json_object *given = pt_json_member(node->attributes, "_FillValue");
    pt_value marker;
    pt_error unsuited;
    if (given && pt_json_to_value(given, node->type, &marker, &unsuited)) native->null = marker;
    if (!attribute->fill_is_valid) node->fill = native->null;
    return pt_json_put(node->attributes, "_FillValue", pt_json_from_value(native->null.bytes, node->type));
}

bool pt_tdb_announce(pt_catalog *catalog, pt_error *err) {
    const pt_tdb_array *array = catalog->native;
    bool ok = true;
    for (int i = 1; ok && i < catalog->count; i++) {
        pt_node *node = catalog->nodes[i];
        const pt_tdb_attribute *attribute = &array->schema->attributes[i - 1];
        const char *unit = pt_tdb_time_unit(attribute->datatype);
        if (unit && !pt_json_member(node->attributes, "units"))
            ok = pt_json_put(node->attributes, "units", json_object_new_string(unit));
        if (attribute->nullable && pt_type_is_whole(attribute->type)) ok = ok && announce_null(node, attribute);
    }
    return ok || pt_fail_memory(err);
}

bool pt_tdb_describe_array(const pt_node *array, json_object *description) {
    const pt_tdb_array *all = pt_tdb_array_of(array);
    const pt_tdb_schema *schema = all->schema;
    pt_type coordinates = pt_type_kind(pt_tdb_type(schema->datatype)) == 'i' ? PT_I64 : PT_U64;
    json_object *origin = json_object_new_array();
    int64_t tile[PT_MAX_DIMS], committed = 0;
    bool ok = pt_json_put(description, "origin", origin);
    for (int d = 0; d < schema->ndim; d++) {
        tile[d] = schema->dimensions[d].extent;
        ok = ok && pt_json_push(origin, pt_json_from_value(&schema->dimensions[d].low, coordinates));
    }
    for (int i = 0; i < all->count; i++) committed += !all->fragments[i]->head.is_draft;
    return ok && pt_json_put(description, "tile", pt_json_from_shape(schema->ndim, tile)) &&
           (pt_tdb_slices(&array->grid) == 1 ||
            pt_json_put(description, "slice", pt_json_from_shape(schema->ndim, array->grid.tile))) &&
           pt_json_put(description, "fragments", json_object_new_int64(committed));
}
