/* Reading a schema. */
#include <stdlib.h>

#include "drivers/format/json.h"
#include "drivers/format/tiledb/internal.h"

enum { WITH_ORDER = 17, WITH_LABELS = 18, WITH_ENUMERATIONS = 20, WITH_CURRENT_DOMAIN = 22 };
enum { LEAST_ATTRIBUTE = 27 /* bytes */, NEAR_THE_END = 65536 };

#define ENDLESS ((int64_t)1 << 48)

static bool damaged(const char *what, pt_error *err) {
    return pt_fail(err, PT_E_DAMAGED, "the schema is damaged: %s", what);
}

bool pt_tdb_check_version(uint32_t version, pt_error *err) {
    if (version >= PT_TDB_OLDEST_VERSION && version <= PT_TDB_NEWEST_VERSION) return true;
    return pt_fail(err, PT_E_UNSUPPORTED, "it is in TileDB's format %u, and Pantile reads %d to %d", version,
                   PT_TDB_OLDEST_VERSION, PT_TDB_NEWEST_VERSION);
}

static uint64_t skip_run(pt_tdb_cursor *cursor, int length_size) {
    uint64_t length = pt_tdb_field(cursor, length_size);
    pt_tdb_take(cursor, length);
    return length;
}

static bool take_name(pt_tdb_cursor *cursor, char **name, pt_error *err) {
    uint64_t length = pt_tdb_field(cursor, 4);
    const char *text = (const char *)pt_tdb_take(cursor, length);
    if (!text) return damaged("it is cut short", err);
    if (memchr(text, 0, length) || !pt_is_utf8(text, (int64_t)length)) return damaged("a name is not text", err);
    return (*name = strndup(text, length)) || pt_fail_memory(err);
}

static bool is_below(uint64_t a, uint64_t b, pt_type type) {
    return pt_type_kind(type) == 'i' ? (int64_t)a < (int64_t)b : a < b;
}

/* The cells from `low` to `high`, up to PT_HUGE. */
static int64_t length_of(uint64_t low, uint64_t high) {
    return high - low < (uint64_t)PT_HUGE ? (int64_t)(high - low) + 1 : PT_HUGE;
}

/* A domain that is to have no end is given the largest that its type and tile leave room for. */
static bool ends_near_a_maximum(uint64_t high, int64_t extent, pt_type type) {
    static const uint64_t maxima[] = {INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX};
    if (is_below(high, INT32_MAX / 2, type)) return false;
    for (int i = 0; i < PT_COUNT(maxima); i++)
        if (high <= maxima[i] && maxima[i] - high <= (uint64_t)pt_max(NEAR_THE_END, pt_times(2, extent))) return true;
    return false;
}

static bool take_dimension(pt_tdb_cursor *cursor, pt_tdb_schema *schema, int axis, pt_error *err) {
    pt_tdb_dimension *dimension = &schema->dimensions[axis];
    pt_tdb_pipeline unused;
    if (!take_name(cursor, &dimension->name, err)) return false;
    uint8_t datatype = (uint8_t)pt_tdb_field(cursor, 1);
    pt_type type = pt_tdb_type(datatype);
    if (!pt_type_is_whole(type) || pt_tdb_field(cursor, 4) != 1 || (axis && type != pt_tdb_type(schema->datatype)))
        return damaged("its dimensions do not have one integer type", err);
    if (!axis) schema->datatype = datatype;
    if (!pt_tdb_pipeline_parse(cursor, schema->version, &unused, err)) return false;
    bool sound = pt_tdb_field(cursor, 8) == 2 * (uint64_t)pt_type_size(type);
    dimension->low = pt_tdb_coordinate(cursor, datatype);
    uint64_t high = pt_tdb_coordinate(cursor, datatype);
    dimension->length = length_of(dimension->low, high);
    uint64_t extent = pt_tdb_field(cursor, 1) ? (uint64_t)dimension->length : pt_tdb_field(cursor, pt_type_size(type));
    dimension->extent = length_of(1, extent);
    if (!sound || !extent || is_below(high, dimension->low, type)) return damaged("a dimension has no cells", err);
    dimension->grows = dimension->length >= ENDLESS || (!pt_tdb_name_has_id(&schema->name, PT_TDB_OWN_ID) &&
                                                        ends_near_a_maximum(high, dimension->extent, type));
    return true;
}

static pt_type type_of(const pt_tdb_attribute *attribute) {
    pt_type type = pt_tdb_type(attribute->datatype);
    /* A bool has no value to spare for null. */
    if (attribute->values == 1) return type == PT_BOOL && attribute->nullable ? PT_I8 : type;
    return attribute->values != 2 ? PT_NO_TYPE : type == PT_F32 ? PT_C64 : type == PT_F64 ? PT_C128 : PT_NO_TYPE;
}

static bool take_attribute(pt_tdb_cursor *cursor, pt_tdb_schema *schema, pt_tdb_attribute *attribute, pt_error *err) {
    if (!take_name(cursor, &attribute->name, err)) return false;
    attribute->datatype = (uint8_t)pt_tdb_field(cursor, 1);
    attribute->values = (uint32_t)pt_tdb_field(cursor, 4);
    if (!pt_tdb_pipeline_parse(cursor, schema->version, &attribute->filters, err)) return false;
    uint64_t fill_size = pt_tdb_field(cursor, 8);
    const uint8_t *fill = pt_tdb_take(cursor, fill_size);
    attribute->nullable = pt_tdb_field(cursor, 1);
    attribute->fill_is_valid = pt_tdb_field(cursor, 1);
    attribute->type = type_of(attribute);
    if (schema->version >= WITH_ORDER && pt_tdb_field(cursor, 1)) schema->foreign = "an ordered attribute";
    if (schema->version >= WITH_ENUMERATIONS && skip_run(cursor, 4)) schema->foreign = "an enumeration";
    if (attribute->nullable) schema->foreign = "a nullable attribute";
    if (!attribute->type) schema->foreign = "an attribute of variable size, of text, or of several values";
    if (!attribute->type) return true;
    if (!fill || fill_size != (uint64_t)pt_type_size(attribute->type))
        return damaged("a fill value has the wrong size", err);
    memcpy(attribute->fill.bytes, fill, fill_size);
    return true;
}

static bool take_attributes(pt_tdb_cursor *cursor, pt_tdb_schema *schema, pt_error *err) {
    int64_t count = (int64_t)pt_tdb_field(cursor, 4);
    if (count > pt_min(PT_MAX_NODES, cursor->left / LEAST_ATTRIBUTE)) return damaged("it has too many attributes", err);
    schema->attributes = calloc((size_t)count + 1, sizeof *schema->attributes);
    if (!schema->attributes) return pt_fail_memory(err);
    while (schema->attribute_count < count)
        if (!take_attribute(cursor, schema, &schema->attributes[schema->attribute_count++], err)) return false;
    return true;
}

static void skip_labels_and_enumerations(pt_tdb_cursor *cursor, pt_tdb_schema *schema) {
    for (uint64_t i = schema->version >= WITH_LABELS ? pt_tdb_field(cursor, 4) : 0; i && !cursor->overrun; i--) {
        schema->foreign = "a dimension label";
        pt_tdb_take(cursor, 4); /* its dimension */
        skip_run(cursor, 4);    /* name */
        pt_tdb_take(cursor, 1);
        skip_run(cursor, 8); /* URI */
        skip_run(cursor, 4); /* attribute */
        pt_tdb_take(cursor, 7);
    }
    for (uint64_t i = schema->version >= WITH_ENUMERATIONS ? 2 * pt_tdb_field(cursor, 4) : 0; i && !cursor->overrun;
         i--)
        skip_run(cursor, 4);
}

static bool take_current_domain(pt_tdb_cursor *cursor, pt_tdb_schema *schema, pt_error *err) {
    if (schema->version < WITH_CURRENT_DOMAIN) return true;
    pt_tdb_take(cursor, 4);
    if (pt_tdb_field(cursor, 1) || cursor->overrun) return true;
    schema->foreign = "a current domain";
    if (pt_tdb_field(cursor, 1)) return pt_fail(err, PT_E_UNSUPPORTED, "its current domain is not a box");
    for (pt_tdb_dimension *dimension = schema->dimensions; dimension < schema->dimensions + schema->ndim; dimension++) {
        pt_tdb_coordinate(cursor, schema->datatype);
        dimension->current = length_of(dimension->low, pt_tdb_coordinate(cursor, schema->datatype));
        if (dimension->current > dimension->length) return damaged("its current domain is outside the domain", err);
        dimension->grows = dimension->grows && dimension->current >= ENDLESS;
    }
    return true;
}

static bool take_content(pt_tdb_cursor *cursor, pt_tdb_schema *schema, pt_error *err) {
    schema->version = (uint32_t)pt_tdb_field(cursor, 4);
    if (!pt_tdb_check_version(schema->version, err)) return false;
    if (schema->version < PT_TDB_FOLDERS_VERSION) schema->foreign = "a format before 12";
    pt_tdb_take(cursor, 1); /* whether it allows duplicates */
    if (pt_tdb_field(cursor, 1))
        return pt_fail(err, PT_E_UNSUPPORTED, "it is a sparse TileDB array, and Pantile reads only dense ones");
    uint64_t tile_order = pt_tdb_field(cursor, 1), cell_order = pt_tdb_field(cursor, 1);
    if (tile_order > 1 || cell_order > 1) return damaged("an order is neither row- nor column-major", err);
    schema->tiles_by_column = tile_order;
    schema->cells_by_column = cell_order;
    pt_tdb_take(cursor, 8); /* the capacity */
    /* Those of coordinates and of offsets come first. */
    for (int i = 0; i < 3; i++)
        if (!pt_tdb_pipeline_parse(cursor, schema->version, &schema->validity_filters, err)) return false;
    uint64_t ndim = pt_tdb_field(cursor, 4);
    if (!ndim) return damaged("it has no dimensions", err);
    if (ndim > PT_MAX_DIMS) return pt_fail(err, PT_E_LIMIT, "it has more dimensions than the limit of %d", PT_MAX_DIMS);
    while (schema->ndim < (int)ndim)
        if (!take_dimension(cursor, schema, schema->ndim++, err)) return false;
    schema->head = (pt_bytes){schema->content, cursor->at - schema->content};
    if (!take_attributes(cursor, schema, err)) return false;
    schema->tail = (pt_bytes){cursor->at, cursor->left};
    skip_labels_and_enumerations(cursor, schema);
    return take_current_domain(cursor, schema, err) && (!cursor->overrun || damaged("it is cut short", err));
}

static bool take_schema(const pt_tdb_object *object, pt_bytes bytes, void *schema, pt_error *err) {
    (void)object;
    pt_tdb_cursor file = pt_tdb_cursor_of(bytes);
    pt_buffer content = {0};
    bool ok = pt_tdb_generic_parse(&file, PT_MAX_DOCUMENT_BYTES, &content, err);
    ((pt_tdb_schema *)schema)->content = content.bytes;
    return ok && take_content(&(pt_tdb_cursor){content.bytes, .left = content.size}, schema, err);
}

void pt_tdb_schema_free(pt_tdb_schema *schema) {
    if (!schema) return;
    for (int d = 0; d < schema->ndim; d++) free(schema->dimensions[d].name);
    for (int i = 0; i < schema->attribute_count; i++) free(schema->attributes[i].name);
    free(schema->attributes);
    free(schema->content);
    free(schema);
}

static bool has_same_tiles(const pt_tdb_schema *a, const pt_tdb_schema *b) {
    bool same =
        a->ndim == b->ndim && a->tiles_by_column == b->tiles_by_column && a->cells_by_column == b->cells_by_column;
    for (int d = 0; same && d < a->ndim; d++)
        same = a->dimensions[d].low == b->dimensions[d].low && a->dimensions[d].extent == b->dimensions[d].extent;
    return same;
}

const pt_tdb_schema *pt_tdb_schema_named(pt_tdb_array *array, pt_tdb_folder *folder, pt_source *source,
                                         const pt_tdb_name *name, pt_error *err) {
    pt_tdb_schema **place = &array->schema;
    for (; *place; place = &(*place)->earlier)
        if (!strcmp((*place)->name.text, name->text)) return *place;
    const pt_tdb_object wanted = {*name, .kind = PT_TDB_SCHEMA}, *object = &wanted;
    char key[PT_TDB_KEY_SIZE];
    pt_tdb_object_key(object, key);
    pt_tdb_schema *schema = calloc(1, sizeof *schema);
    if (schema) schema->name = *name;
    /* One that has come since the listing may be the latest. */
    bool ok = (schema || pt_fail_memory(err)) &&
              (pt_tdb_object_find(folder, PT_TDB_SCHEMA, name) || pt_tdb_gone(folder, source, key, err)) &&
              pt_tdb_folder_get(folder, source, &object, 1, take_schema, schema, err);
    if (ok && array->schema && !has_same_tiles(array->schema, schema)) {
        pt_error_set(err, array->looks ? PT_E_CONFLICT : PT_E_DAMAGED, "its tiles are not those of the other schemas");
        ok = pt_store_blame(source->store, key, err);
    }
    if (ok) return *place = schema;
    pt_tdb_schema_free(schema);
    return NULL;
}

int pt_tdb_position_in(const pt_tdb_schema *schema, const pt_tdb_attribute *attribute) {
    for (int i = 0; i < schema->attribute_count; i++) {
        const pt_tdb_attribute *other = &schema->attributes[i];
        if (other == attribute || (other->datatype == attribute->datatype && other->values == attribute->values &&
                                   other->nullable == attribute->nullable && !strcmp(other->name, attribute->name)))
            return i;
    }
    return -1;
}

bool pt_tdb_codes_alike(const pt_tdb_schema *a, const pt_tdb_schema *b) {
    for (int i = 0; a != b && i < a->attribute_count; i++) {
        int position = pt_tdb_position_in(b, &a->attributes[i]);
        if (position >= 0 && strcmp(pt_tdb_pipeline_describe(&a->attributes[i].filters).text,
                                    pt_tdb_pipeline_describe(&b->attributes[position].filters).text) != 0)
            return false;
    }
    return true;
}
