/* Opening an array as of some time, and looking at its folder again. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"
#include "drivers/format/tiledb/tiledb.h"

typedef struct {
    pt_catalog *catalog;
    pt_open_purpose purpose;
    int64_t at;
    bool *recognised;
} opening;

static void free_schemas(pt_tdb_schema **first) {
    for (pt_tdb_schema *schema; (schema = *first); pt_tdb_schema_free(schema)) *first = schema->earlier;
}

static void free_array(void *native) {
    pt_tdb_array *array = native;
    pt_tdb_stack_free(array);
    for (int i = 0; i < array->count; i++) pt_tdb_fragment_free(array->fragments[i]);
    free_schemas(&array->schema);
    free(array->fragments);
    free(array);
}

static bool add_array(pt_catalog *catalog, int64_t at, bool writable, pt_error *err) {
    pt_tdb_array *array = catalog->native = malloc(sizeof *array);
    if (!array) return pt_fail_memory(err);
    *array = (pt_tdb_array){.at = at, .writable = writable};
    catalog->free_native = free_array;
    catalog->flavour = "tiledb";
    return true;
}

bool pt_tdb_start(pt_catalog *catalog, pt_error *err) {
    pt_tdb_schema *schema = calloc(1, sizeof *schema);
    if (!schema || !add_array(catalog, PT_HUGE, true, err)) return free(schema), pt_fail_memory(err);
    schema->version = PT_TDB_WRITTEN_VERSION;
    pt_tdb_array *array = catalog->native;
    array->schema = schema;
    array->schema_is_new = true;
    return true;
}

/* All ranks go by the clock of the one that leads. */
static bool settle_time(pt_source *source, int64_t *at, pt_error *err) {
    if (*at != PT_AUTO) return true;
    pt_buffer time = {0};
    if (source->leads) pt_tdb_put_field(&time, (uint64_t)pt_epoch_ms(), sizeof *at);
    bool ok = (!time.failed || pt_fail_memory(err)) && source->share(source, &time.bytes, &time.size, err);
    if (ok) *at = (int64_t)pt_load64(time.bytes);
    free(time.bytes);
    return ok;
}

/* The array's fragments and the folder's are in the same order. `*next` goes through the array's. */
static pt_tdb_fragment *find_known(const pt_tdb_array *array, const pt_tdb_name *name, int *next) {
    for (; *next < array->count && !array->fragments[*next]->head.is_draft; ++*next) {
        int order = pt_tdb_name_compare(array->fragments[*next], name);
        if (order >= 0) return order ? NULL : array->fragments[*next];
    }
    return NULL;
}

static bool is_draft(const pt_tdb_array *array, const pt_tdb_name *name) {
    for (int i = array->count - 1; i >= 0 && array->fragments[i]->head.is_draft; i--)
        if (!pt_tdb_name_compare(array->fragments[i], name)) return true;
    return false;
}

/* Keeps the drafts, and frees the others that are not among `all`. */
static void replace_fragments(pt_tdb_array *array, pt_tdb_fragment **all, int count) {
    for (int i = 0, next = 0, committed = count; i < array->count; i++) {
        pt_tdb_fragment *fragment = array->fragments[i];
        while (next < committed && pt_tdb_name_compare(all[next], fragment) < 0) next++;
        if (fragment->head.is_draft)
            all[count++] = fragment;
        else if (next < committed && all[next] == fragment)
            next++;
        else
            pt_tdb_fragment_free(fragment);
    }
    free(array->fragments);
    array->fragments = all;
    array->count = count;
    array->looks++;
    pt_tdb_stack_free(array);
}

/* After a failure the array has the fragments that it had. */
static bool take_fragments(pt_tdb_array *array, pt_tdb_folder *folder, pt_source *source, int64_t at, pt_error *err) {
    size_t most = (size_t)(folder->fragments.count + array->count + 1);
    pt_tdb_fragment **all = calloc(most, sizeof(pt_tdb_fragment *)), **added = calloc(most, sizeof(pt_tdb_fragment *));
    bool ok = (all && added) || pt_fail_memory(err);
    int count = 0, new_count = 0, next = 0;
    for (int64_t i = 0; ok && i < folder->fragments.count; i++) {
        const pt_tdb_commit *commit = &folder->fragments.at[i];
        if (!pt_tdb_is_visible(commit, at) || is_draft(array, &commit->name)) continue;
        pt_tdb_fragment *fragment = find_known(array, &commit->name, &next);
        if (!fragment && (fragment = added[new_count++] = malloc(sizeof *fragment)))
            *fragment = (pt_tdb_fragment){.head = {commit->name, .look = array->looks + 1}};
        ok = (all[count++] = fragment) || pt_fail_memory(err);
    }
    ok = ok && pt_tdb_read_footers(array, folder, source, added, new_count, err);
    if (ok) replace_fragments(array, all, count);
    if (ok) array->latest = pt_max(array->latest, folder->latest);
    for (int i = 0; !ok && i < new_count; i++) pt_tdb_fragment_free(added[i]);
    if (!ok) free(all);
    free(added);
    return ok;
}

/* As in TileDB, the first one stands for the time before it too. */
static const pt_tdb_name *schema_at(const pt_tdb_folder *folder, int64_t at) {
    int64_t count;
    const pt_tdb_object *schemas = pt_tdb_objects_of(folder, PT_TDB_SCHEMA, &count);
    while (count > 1 && schemas[count - 1].name.last > at) count--;
    return count ? &schemas[count - 1].name : NULL;
}

static bool check_openable(const pt_tdb_folder *folder, int64_t at, pt_error *err) {
    if (folder->is_old)
        return pt_fail(err, PT_E_UNSUPPORTED,
                       "it is a TileDB array from before format %d, which is the oldest that Pantile reads",
                       PT_TDB_OLDEST_VERSION);
    if (!schema_at(folder, at))
        return pt_fail(err, PT_E_UNSUPPORTED, "it is a TileDB group; open one of the arrays in it");
    const pt_tdb_name *span = pt_tdb_vacuumed_span(folder, at);
    return !span || pt_fail(err, PT_E_NOT_FOUND,
                            "it cannot be read as of %" PRId64 ": the commits from %" PRId64 " to %" PRId64
                            " have been consolidated and vacuumed",
                            at, span->first, span->last);
}

static bool open_listed(pt_tdb_folder *folder, pt_source *source, void *user, pt_error *err) {
    const opening *self = user;
    pt_catalog *catalog = self->catalog;
    pt_catalog_free(catalog);
    *self->recognised = folder->is_old || folder->is_group || schema_at(folder, PT_HUGE);
    if (!*self->recognised || self->purpose == PT_OPEN_TO_RECOGNISE) return true;
    int64_t at = self->at;
    if (!settle_time(source, &at, err)) return false;
    if (!check_openable(folder, at, err)) return pt_store_blame(source->store, "", err);
    return add_array(catalog, self->at, self->purpose != PT_OPEN_TO_READ, err) &&
           pt_tdb_schema_named(catalog->native, folder, source, schema_at(folder, at), err) &&
           take_fragments(catalog->native, folder, source, at, err) && pt_tdb_add_nodes(catalog, source->store, err) &&
           pt_tdb_read_metadata(catalog, folder, source, at, err) && pt_tdb_announce(catalog, err);
}

static bool open_folder(pt_catalog *catalog, pt_source *source, const pt_request *schemas, pt_open_purpose purpose,
                        bool *recognised, pt_error *err) {
    opening self = {catalog, purpose, source->at == PT_AUTO && purpose != PT_OPEN_TO_READ ? PT_HUGE : source->at,
                    recognised};
    pt_tdb_folder folder;
    bool ok = pt_tdb_folder_read_knowing(&folder, source, schemas, open_listed, &self, err);
    *recognised = *recognised || (!ok && folder.count);
    pt_tdb_folder_free(&folder);
    return ok;
}

/* TileDB cannot read a fragment whose filters are not those of the latest schema. */
bool pt_tdb_open(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err) {
    *recognised = false;
    /* Only a store that can be written can be listed. */
    if (!source->store->ops->claim) {
        if (pt_format_for("", source->store->name, err) != &pt_tiledb_format) return true;
        *recognised = true;
        return pt_fail(err, PT_E_UNSUPPORTED,
                       "%s: a web server has no listings, without which a TileDB array cannot be read; use a bucket",
                       source->store->name);
    }
    return open_folder(catalog, source, NULL, purpose, recognised, err);
}

static bool has_bare_name(const pt_store *store) {
    return !store->is_top && !strchr(strrchr(store->name, '/'), '.') && !strcasestr(store->name, ".zarr/");
}

bool pt_tdb_open_bare(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised,
                      pt_error *err) {
    if (!source->store->part_size || !source->store->ops->claim || !has_bare_name(source->store)) return true;
    pt_request schemas = {PT_LIST, .key = "__schema"};
    /* Other formats can do without the right to list. */
    if (source->leads && !source->run_alone(source, &schemas, 1, err)) schemas.moved = 0;
    bool ok = source->share(source, &schemas.data, &schemas.moved, err) &&
              (!schemas.moved || open_folder(catalog, source, &schemas, purpose, recognised, err));
    free(schemas.data);
    return ok;
}

static bool has_same_attributes(const pt_tdb_schema *a, const pt_tdb_schema *b) {
    bool same = a->attribute_count == b->attribute_count && pt_tdb_codes_alike(a, b);
    for (int i = 0; same && i < a->attribute_count; i++) same = pt_tdb_position_in(b, &a->attributes[i]) >= 0;
    return same;
}

static bool look_listed(pt_tdb_folder *folder, pt_source *source, void *user, pt_error *err) {
    pt_tdb_array *array = user;
    int64_t at = array->at;
    if (!settle_time(source, &at, err)) return false;
    const pt_tdb_schema *known = array->schema_is_new ? array->schema->earlier : array->schema;
    const pt_tdb_name *name = schema_at(folder, at);
    if (known ? !pt_tdb_object_find(folder, PT_TDB_SCHEMA, &known->name) : name != NULL)
        return pt_fail(err, PT_E_CONFLICT, "%s was replaced or removed after it was opened", source->store->name);
    const pt_tdb_schema *latest = known ? pt_tdb_schema_named(array, folder, source, name, err) : NULL;
    if (known && !latest) return false;
    if (known && !has_same_attributes(known, latest))
        return pt_fail(err, PT_E_CONFLICT, "another job has changed the attributes of %s; open it again",
                       source->store->name);
    return take_fragments(array, folder, source, at, err);
}

bool pt_tdb_look(pt_catalog *catalog, pt_source *source, pt_error *err) {
    pt_tdb_folder folder;
    pt_tdb_array *array = catalog->native;
    pt_tdb_schema **end = &array->schema;
    while (*end) end = &(*end)->earlier;
    pt_tdb_restack(catalog);
    bool ok = pt_tdb_folder_read(&folder, source, look_listed, array, err);
    pt_tdb_folder_free(&folder);
    if (!ok) free_schemas(end); /* the other ranks have not seen them */
    return ok;
}
