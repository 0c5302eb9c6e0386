/* The table for writing, and its entries that only keep the list of fragments. */
#include "drivers/format/tiledb/write/write.h"

static pt_stack_state state_of(const pt_catalog *catalog) {
    const pt_tdb_array *array = catalog->native;
    return (pt_stack_state){array->looks, array->latest, array->schema_is_new ? &array->schema->name : NULL,
                            array->schema->tiles_by_column};
}

static pt_fragment_head *fragment_at(const pt_catalog *catalog, int index) {
    const pt_tdb_array *array = catalog->native;
    return index < array->count ? &array->fragments[index]->head : NULL;
}

static bool name_schema(int64_t stamp, pt_tdb_name *name, pt_error *err) {
    return pt_tdb_name_make(name, stamp, stamp, 0, false, err);
}

/* Whether every tile that is large enough for it is written in slices. */
static bool is_sliced(const pt_catalog *catalog) {
    for (int i = 1; i < catalog->count; i++) {
        const pt_grid *grid = &catalog->nodes[i]->grid;
        if (pt_product(grid->ndim, grid->tile) * pt_type_size(catalog->nodes[i]->type) > 16 * PT_MIB) return false;
    }
    return true;
}

/* A new fragment has its schema's version, so that the TileDB that made the array still reads it. */
static bool name_draft(const pt_catalog *catalog, int64_t first, int64_t last, pt_tdb_name *name, pt_error *err) {
    const pt_tdb_array *array = catalog->native;
    uint32_t version = (uint32_t)pt_min(array->schema->version, PT_TDB_WRITTEN_VERSION);
    return pt_tdb_name_make(name, first, last, version, is_sliced(catalog), err);
}

static pt_fragment_head *add(pt_catalog *catalog, const pt_tdb_name *name, const pt_box *cells, pt_error *err) {
    pt_tdb_array *array = catalog->native;
    pt_tdb_fragment **all = realloc(array->fragments, ((size_t)array->count + 1) * sizeof(pt_tdb_fragment *));
    pt_tdb_fragment *draft = all ? malloc(sizeof *draft) : NULL;
    if (all) array->fragments = all;
    if (!draft) {
        pt_error_set(err, PT_E_MEMORY, "out of memory");
        return NULL;
    }
    *draft = (pt_tdb_fragment){{*name, *cells, .is_draft = true, .look = array->looks}, array->schema, .is_own = true};
    pt_tdb_stack_free(array);
    all[array->count++] = draft;
    return &draft->head;
}

static void drop(pt_catalog *catalog, pt_fragment_head *fragment) {
    pt_tdb_array *array = catalog->native;
    int kept = 0;
    for (int i = 0; i < array->count; i++)
        if (&array->fragments[i]->head != fragment) array->fragments[kept++] = array->fragments[i];
    array->count = kept;
    pt_tdb_fragment_free((pt_tdb_fragment *)fragment);
    pt_tdb_stack_free(array);
}

static pt_fragment_file *file_of(pt_fragment_head *fragment, const pt_node *array) {
    return pt_tdb_file_of((pt_tdb_fragment *)fragment, array);
}

static void key_of(const pt_fragment_head *fragment, const pt_node *array, char *key) {
    int attribute = array ? pt_tdb_attribute_in((const pt_tdb_fragment *)fragment, array) : -1;
    pt_tdb_fragment_key(&fragment->name, attribute, array ? ".tdb" : "", key);
}

static void note_commit(pt_catalog *catalog, int64_t stamp) {
    pt_tdb_array *array = catalog->native;
    array->latest = pt_max(array->latest, stamp);
    array->schema_is_new = false;
}

const pt_drafting pt_tdb_drafting = {
    .state = state_of,
    .fragment = fragment_at,
    .look = pt_tdb_look,
    .name_schema = name_schema,
    .name_draft = name_draft,
    .add = add,
    .drop = drop,
    .restack = pt_tdb_restack,
    .file = file_of,
    .key = key_of,
    .metadata_name = PT_TDB_FRAGMENT_METADATA,
    .schema_document = pt_tdb_schema_document,
    .fragment_documents = pt_tdb_fragment_documents,
    .commit_document = pt_tdb_commit_document,
    .put_changes = pt_tdb_put_changes,
    .changes_document = pt_tdb_changes_document,
    .note_commit = note_commit,
    .rollback = pt_tdb_roll_schema_back,
};
