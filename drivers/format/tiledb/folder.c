/* Listing an array's folder while other jobs write to it, consolidate it and vacuum it. */
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"

enum { ATTEMPTS = 8, GETS_AT_ONCE = 256 };

/* The root comes first, and tells which of the others there are. */
static const char *const folders[] = {"", "__meta", "__commits", "__schema", "__fragment_meta"};

/* Which listings came in several. */
typedef struct {
    bool commits, others;
} pieces;

static int compare_objects(const void *a, const void *b) {
    const pt_tdb_object *x = a, *y = b;
    return x->kind != y->kind ? pt_compare(x->kind, y->kind) : pt_tdb_name_compare(x, y);
}

pt_tdb_object *pt_tdb_objects_of(const pt_tdb_folder *folder, pt_tdb_kind kind, int64_t *count) {
    int64_t first = 0;
    while (first < folder->count && folder->objects[first].kind < kind) first++;
    for (*count = 0; first + *count < folder->count && folder->objects[first + *count].kind == kind;) ++*count;
    return *count ? folder->objects + first : NULL;
}

pt_tdb_object *pt_tdb_object_find(const pt_tdb_folder *folder, pt_tdb_kind kind, const pt_tdb_name *name) {
    if (!folder->count) return NULL;
    return bsearch(&(pt_tdb_object){*name, .kind = kind}, folder->objects, (size_t)folder->count,
                   sizeof *folder->objects, compare_objects);
}

void pt_tdb_folder_free(pt_tdb_folder *folder) {
    for (int64_t i = 0; i < folder->count; i++) free(folder->objects[i].names);
    free(folder->objects);
    free(folder->fragments.at);
    free(folder->metadata.at);
    memset(folder, 0, sizeof *folder);
}

static bool is_old_fragment(const char *entry) {
    size_t length = strspn(entry, "_0123456789abcdef");
    pt_tdb_name name;
    return !strncmp(entry, "__", 2) && length > 32 && !strcmp(entry + length, "/") &&
           (!pt_tdb_name_parse(&name, entry, length) || name.version < PT_TDB_OLDEST_VERSION);
}

static const char *next_entry(const pt_request *list, const char *entry) {
    entry = entry ? entry + strlen(entry) + 1 : (const char *)list->data;
    return list->moved && entry < (const char *)list->data + list->moved ? entry : NULL;
}

/* Adds the requests for the folders that the root has. */
static int read_root(pt_tdb_folder *folder, pt_request *lists, const pt_request *known) {
    bool has[PT_COUNT(folders)] = {false}, old_schema = false, old_fragments = false, has_schemas = false;
    for (const char *entry = NULL; (entry = next_entry(lists, entry));) {
        for (int i = 1; i < PT_COUNT(folders); i++)
            has[i] |= !strncmp(entry, folders[i], strlen(folders[i])) && !strcmp(entry + strlen(folders[i]), "/");
        has_schemas |= !strcmp(entry, "__schema/");
        old_schema |= !strcmp(entry, "__array_schema.tdb");
        old_fragments |= is_old_fragment(entry);
        folder->is_group |= !strcmp(entry, "__tiledb_group.tdb") || !strcmp(entry, "__group/");
    }
    folder->is_old = old_schema && (old_fragments || !has_schemas);
    int count = 1;
    for (int i = 1; has_schemas && i < PT_COUNT(folders); i++)
        if (has[i] && !(known && !strcmp(known->key, folders[i])))
            lists[count++] = (pt_request){PT_LIST, .key = folders[i]};
    return count;
}

static bool add_objects(pt_tdb_folder *folder, const pt_request *list, pt_error *err) {
    int64_t entries = 0;
    for (const char *entry = NULL; (entry = next_entry(list, entry));) entries++;
    pt_tdb_object *objects = realloc(folder->objects, (size_t)(folder->count + entries + 1) * sizeof *objects);
    if (!objects) return pt_fail_memory(err);
    folder->objects = objects;
    for (const char *entry = NULL; (entry = next_entry(list, entry));)
        if (pt_tdb_object_parse(&objects[folder->count], list->key, entry))
            folder->latest = pt_max(folder->latest, objects[folder->count++].name.last);
    return true;
}

static bool list_folder(pt_tdb_folder *folder, pt_source *source, const pt_request *known, pieces *split,
                        pt_error *err) {
    pt_request lists[PT_COUNT(folders)] = {{PT_LIST, .key = ""}};
    bool ok = source->run(source, lists, 1, err);
    int count = ok ? read_root(folder, lists, known) : 1;
    ok = ok && (count == 1 || source->run(source, lists + 1, count - 1, err));
    ok = ok && (!known || add_objects(folder, known, err));
    for (int i = 0; i < count; i++) {
        ok = ok && ((count == 1 && !known) || add_objects(folder, &lists[i], err));
        if (!lists[i].version) *(strcmp(lists[i].key, "__commits") ? &split->others : &split->commits) = true;
        free(lists[i].data);
    }
    if (folder->count) qsort(folder->objects, (size_t)folder->count, sizeof *folder->objects, compare_objects);
    return ok;
}

bool pt_tdb_gone(pt_tdb_folder *folder, const pt_source *source, const char *key, pt_error *err) {
    folder->stale = true;
    pt_error_set(err, PT_E_DAMAGED, "it is missing");
    return pt_store_blame(source->store, key, err);
}

bool pt_tdb_folder_get(pt_tdb_folder *folder, pt_source *source, const pt_tdb_object *const *objects, int64_t count,
                       pt_tdb_object_use *take, void *user, pt_error *err) {
    pt_tdb_gets gets;
    bool ok = pt_tdb_gets_init(&gets, pt_min(count, GETS_AT_ONCE), err);
    for (int64_t first = 0; ok && first < count; first += GETS_AT_ONCE) {
        int some = (int)pt_min(count - first, GETS_AT_ONCE);
        for (int i = 0; i < some; i++) {
            pt_tdb_object_key(objects[first + i], gets.keys[i]);
            gets.at[i] = (pt_request){PT_GET, gets.keys[i], .size = PT_MAX_DOCUMENT_BYTES};
        }
        ok = source->run(source, gets.at, some, err);
        for (int i = 0; ok && i < some; i++)
            ok = !gets.at[i].found
                     ? pt_tdb_gone(folder, source, gets.keys[i], err)
                     : take(objects[first + i], (pt_bytes){gets.at[i].data, gets.at[i].moved}, user, err) ||
                           pt_store_blame(source->store, gets.keys[i], err);
        pt_tdb_gets_clear(&gets);
    }
    pt_tdb_gets_free(&gets);
    return ok;
}

bool pt_tdb_gets_init(pt_tdb_gets *gets, int64_t count, pt_error *err) {
    *gets = (pt_tdb_gets){calloc((size_t)count + 1, sizeof *gets->at), calloc((size_t)count + 1, sizeof *gets->keys),
                          count};
    return (gets->at && gets->keys) || pt_fail_memory(err);
}

void pt_tdb_gets_clear(pt_tdb_gets *gets) {
    for (int64_t i = 0; gets->at && i < gets->capacity; i++) {
        free(gets->at[i].data);
        gets->at[i].data = NULL;
    }
}

void pt_tdb_gets_free(pt_tdb_gets *gets) {
    pt_tdb_gets_clear(gets);
    free(gets->at);
    free(gets->keys);
}

static bool is_upkeep(const pt_tdb_object *object) {
    return object->name.first < object->name.last || object->kind == PT_TDB_IGNORED ||
           object->kind == PT_TDB_REPLACED || object->kind == PT_TDB_METADATA_REPLACED;
}

/* A listing in several pieces can miss both a file that upkeep removes meanwhile and the one that takes its place.
 * The next listing then has that one. */
static bool check_settled(pt_tdb_folder *folder, pt_source *source, pt_error *err) {
    pt_tdb_folder again = {0};
    bool ok = list_folder(&again, source, NULL, &(pieces){0}, err);
    for (const pt_tdb_object *object = again.objects; ok && object && object < again.objects + again.count; object++)
        if (object->kind != PT_TDB_FOOTERS && is_upkeep(object) &&
            !pt_tdb_object_find(folder, object->kind, &object->name))
            folder->stale = true;
    pt_tdb_folder_free(&again);
    return ok && (!folder->stale || pt_fail(err, PT_E_CONFLICT, "it changed while it was listed"));
}

/* Markers that are all in a .con may go at any time. Upkeep that took later ones away would have removed that .con too,
 * which has been read since. */
static bool may_be_torn(const pt_tdb_folder *folder, pieces split) {
    int64_t bundled = 0;
    for (int64_t i = 0; i < folder->fragments.count; i++) bundled += folder->fragments.at[i].is_bundled;
    return split.others || (split.commits && (!bundled || bundled < folder->fragments.count));
}

static uint64_t digest_of(const pt_tdb_folder *folder) {
    uint64_t digest = 1;
    for (int64_t i = 0; i < folder->count; i++)
        digest = pt_digest_text(digest + folder->objects[i].kind, folder->objects[i].name.text);
    return digest;
}

bool pt_tdb_folder_read_knowing(pt_tdb_folder *folder, pt_source *source, const pt_request *known,
                                pt_tdb_folder_use *use, void *user, pt_error *err) {
    *folder = (pt_tdb_folder){0};
    uint64_t before = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        pt_tdb_folder_free(folder);
        pieces split = {0};
        if (list_folder(folder, source, attempt ? NULL : known, &split, err) &&
            pt_tdb_resolve_commits(folder, source, err) &&
            (!folder->count || !may_be_torn(folder, split) || check_settled(folder, source, err)) &&
            (!use || use(folder, source, user, err)))
            return true;
        /* What is missing from a folder that stays the same is lost. */
        uint64_t digest = digest_of(folder);
        if (!folder->stale || (digest == before && err->status != PT_E_CONFLICT)) return false;
        before = digest;
    }
    return pt_fail(err, PT_E_CONFLICT, "%s keeps changing, as another job consolidates or vacuums it; try again",
                   source->store->name);
}

bool pt_tdb_folder_read(pt_tdb_folder *folder, pt_source *source, pt_tdb_folder_use *use, void *user, pt_error *err) {
    return pt_tdb_folder_read_knowing(folder, source, NULL, use, user, err);
}
