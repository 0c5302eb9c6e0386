/* New schemas. One that follows a stored one has that one's format version, and repeats its bytes before and
 * after the attributes, so that what Pantile passes over there stays. */
#include "drivers/format/tiledb/write/write.h"

enum { FIELD = 4, WORD = 8, CAPACITY = 10000 /* TileDB's default, of no use in a dense array */ };

static void put_no_filters(pt_buffer *content) {
    pt_tdb_pipeline_put(content, &(pt_tdb_pipeline){.chunk_size = PT_TDB_CHUNK}, PT_TDB_WRITTEN_VERSION);
}

static void put_head(pt_buffer *content, const pt_tdb_schema *schema) {
    int size = pt_tdb_datatype_size(schema->datatype);
    pt_tdb_put_field(content, schema->version, FIELD);
    pt_buffer_put(content, (uint8_t[]){false, false, schema->tiles_by_column, schema->cells_by_column}, 4); /* dense */
    pt_tdb_put_field(content, CAPACITY, WORD);
    for (int i = 0; i < 3; i++) put_no_filters(content); /* for coordinates, offsets and validity */
    pt_tdb_put_field(content, (uint64_t)schema->ndim, FIELD);
    for (const pt_tdb_dimension *d = schema->dimensions; d < schema->dimensions + schema->ndim; d++) {
        pt_tdb_put_text(content, d->name, FIELD);
        pt_tdb_put_field(content, schema->datatype, 1);
        pt_tdb_put_field(content, 1, FIELD);
        put_no_filters(content);
        pt_tdb_put_field(content, 2 * (uint64_t)size, WORD);
        pt_tdb_put_field(content, d->low, size);
        pt_tdb_put_field(content, d->low + (uint64_t)d->length - 1, size);
        pt_tdb_put_field(content, false, 1); /* lacks an extent */
        pt_tdb_put_field(content, (uint64_t)d->extent, size);
    }
}

static void put_attribute(pt_buffer *content, const pt_tdb_attribute *attribute, uint32_t version) {
    pt_tdb_put_text(content, attribute->name, FIELD);
    pt_tdb_put_field(content, attribute->datatype, 1);
    pt_tdb_put_field(content, attribute->values, FIELD);
    pt_tdb_pipeline_put(content, &attribute->filters, version);
    pt_tdb_put_field(content, (uint64_t)pt_type_size(attribute->type), WORD);
    pt_buffer_put(content, attribute->fill.bytes, pt_type_size(attribute->type));
    /* Not nullable, no valid fill value for that, no order, and no enumeration. */
    pt_buffer_put(content, NULL, 2 + (version >= 17) + (version >= 20 ? FIELD : 0));
}

bool pt_tdb_schema_document(const pt_catalog *catalog, pt_documents *documents, pt_error *err) {
    const pt_tdb_schema *schema = ((const pt_tdb_array *)catalog->native)->schema;
    if (!schema->attribute_count) return pt_fail(err, PT_E_STATE, "a TileDB array needs an attribute; define an array");
    pt_buffer content = {0};
    schema->head.size ? pt_buffer_put(&content, schema->head.bytes, schema->head.size) : put_head(&content, schema);
    pt_tdb_put_field(&content, (uint64_t)schema->attribute_count, FIELD);
    for (int i = 0; i < schema->attribute_count; i++) put_attribute(&content, &schema->attributes[i], schema->version);
    if (schema->head.size) {
        pt_buffer_put(&content, schema->tail.bytes, schema->tail.size);
    } else {
        pt_buffer_put(&content, NULL, PT_SIZEOF(uint32_t[3])); /* labels, enumerations, the current domain's version */
        pt_tdb_put_field(&content, true, 1);                   /* that is empty */
    }
    char key[PT_MAX_KEY];
    pt_tdb_object_key(&(pt_tdb_object){schema->name, .kind = PT_TDB_SCHEMA}, key);
    bool ok = pt_tdb_add_tile(documents, key, &content, err);
    free(content.bytes);
    return ok;
}

static void move_drafts(pt_tdb_array *array) {
    for (int i = 0; i < array->count; i++)
        if (array->fragments[i]->head.is_draft) array->fragments[i]->schema = array->schema;
}

bool pt_tdb_renew_schema(pt_tdb_array *array, pt_error *err) {
    if (array->schema_is_new) return true;
    if (array->schema->foreign)
        return pt_fail(err, PT_E_UNSUPPORTED, "a schema with %s cannot be changed", array->schema->foreign);
    pt_tdb_schema *old = array->schema, *schema = malloc(sizeof *schema);
    pt_tdb_attribute *attributes = calloc((size_t)old->attribute_count + 1, sizeof *attributes);
    if (!schema || !attributes) return free(schema), free(attributes), pt_fail_memory(err);
    *schema = *old;
    schema->name = (pt_tdb_name){0};
    schema->content = NULL;
    schema->attributes = attributes;
    bool ok = true;
    for (int d = 0; d < old->ndim; d++) ok &= (schema->dimensions[d].name = strdup(old->dimensions[d].name)) != NULL;
    for (int i = 0; i < old->attribute_count; i++) {
        attributes[i] = old->attributes[i];
        ok &= (attributes[i].name = strdup(old->attributes[i].name)) != NULL;
    }
    if (!ok) return pt_tdb_schema_free(schema), pt_fail_memory(err);
    schema->earlier = old;
    array->schema = schema;
    array->schema_is_new = true;
    move_drafts(array);
    return true;
}

static bool describe_again(pt_catalog *catalog, pt_error *err) {
    for (int i = 0; i < ((const pt_tdb_array *)catalog->native)->schema->attribute_count; i++)
        if (!pt_tdb_describe(catalog, catalog->nodes[i + 1], i, err)) return false;
    pt_tdb_restack(catalog);
    return true;
}

static bool are_alike(const pt_tdb_pipeline *a, const pt_tdb_pipeline *b) {
    return !strcmp(pt_tdb_pipeline_describe(a).text, pt_tdb_pipeline_describe(b).text);
}

bool pt_tdb_recode(pt_catalog *catalog, const pt_options *options, const pt_tdb_name *name, pt_error *err) {
    pt_tdb_array *array = catalog->native;
    for (int i = 0; i < array->schema->attribute_count; i++) {
        pt_tdb_pipeline filters;
        pt_type type = array->schema->attributes[i].type;
        if (!pt_tdb_pipeline_choose(&filters, type ? type : PT_U8, options, err)) return false;
        if (are_alike(&filters, &array->schema->attributes[i].filters)) continue;
        if (!pt_tdb_renew_schema(array, err)) return false;
        array->schema->attributes[i].filters = filters;
        array->schema->name = *name;
    }
    return describe_again(catalog, err);
}

/* Drops the new schema altogether where it then has no more than the one before. */
void pt_tdb_roll_schema_back(pt_catalog *catalog) {
    pt_tdb_array *array = catalog->native;
    if (!array || !array->schema_is_new) return;
    pt_tdb_schema *schema = array->schema;
    while (schema->attribute_count > pt_max(0, catalog->count - 1))
        free(schema->attributes[--schema->attribute_count].name);
    while (!schema->attribute_count && schema->ndim) free(schema->dimensions[--schema->ndim].name);
    if (!schema->earlier || schema->attribute_count > schema->earlier->attribute_count) return;
    array->schema = schema->earlier;
    array->schema_is_new = false;
    move_drafts(array);
    pt_tdb_schema_free(schema);
    pt_error ignored; /* they were described so before */
    (void)describe_again(catalog, &ignored);
}
