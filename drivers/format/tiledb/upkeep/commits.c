/* One .con in place of many commits. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/tiledb/upkeep/keeper.h"

/* The first .con that has every committed fragment and no other, as TileDB chooses it too; or NULL. */
static const pt_tdb_object *find_complete(const pt_tdb_folder *folder) {
    int64_t count;
    const pt_tdb_object *lists = pt_tdb_objects_of(folder, PT_TDB_COMMITS, &count);
    for (int64_t i = 0; i < count; i++) {
        const pt_tdb_object *list = &lists[i];
        bool same = list->count && list->count == folder->fragments.count;
        if (same) qsort(list->names, (size_t)list->count, sizeof *list->names, pt_tdb_name_compare);
        for (int64_t k = 0; same && k < list->count; k++)
            same = !pt_tdb_name_compare(&list->names[k], &folder->fragments.at[k]);
        if (same) return list;
    }
    return NULL;
}

static bool bundle(pt_keeper *keeper, pt_error *err) {
    pt_buffer names = {0};
    for (int64_t i = 0; i < keeper->folder.fragments.count; i++)
        pt_buffer_put(&names, &keeper->folder.fragments.at[i].name, sizeof(pt_tdb_name));
    bool ok = pt_tdb_store_list(keeper, PT_TDB_COMMITS, NULL, &names, err);
    free(names.bytes);
    return ok;
}

bool pt_tdb_consolidate_commits(pt_keeper *keeper, pt_error *err) {
    if (keeper->folder.fragments.count < 2 || find_complete(&keeper->folder)) return true;
    pt_tdb_say(keeper, "commits: listed %" PRId64 " in one file", keeper->folder.fragments.count);
    return bundle(keeper, err);
}

static int64_t count_committed(const pt_tdb_folder *folder, const pt_tdb_object *list) {
    int64_t committed = 0;
    for (int64_t k = 0; k < list->count; k++)
        committed += pt_tdb_commit_find(&folder->fragments, &list->names[k]) != NULL;
    return committed;
}

/* A .con that names a vacuumed fragment needs its .ign for ever, and one that repeats another's lines costs a request
 * at each open. A new one frees them all. */
static bool has_spare_lines(const pt_tdb_folder *folder) {
    int64_t count, lines = 0, bundled = 0;
    const pt_tdb_object *lists = pt_tdb_objects_of(folder, PT_TDB_COMMITS, &count);
    for (int64_t i = 0; i < count; i++) lines += count_committed(folder, &lists[i]) ? lists[i].count : 0;
    for (int64_t i = 0; i < folder->fragments.count; i++) bundled += folder->fragments.at[i].is_bundled;
    return lines > bundled;
}

static bool remove_counted(pt_keeper *keeper, pt_buffer *keys, int64_t *removed, pt_error *err) {
    for (const char *key = NULL; (key = pt_next_name(keys->bytes, keys->size, key));) ++*removed;
    return pt_remove_keys(keeper->source, keys, 0, 1, err);
}

/* Once no .con names a fragment that is not committed, no .ign is needed; and once those are gone, no marker. */
bool pt_tdb_vacuum_commits(pt_keeper *keeper, pt_error *err) {
    const pt_tdb_folder *folder = &keeper->folder;
    const pt_tdb_object *complete = find_complete(folder);
    bool renews = !complete && has_spare_lines(folder);
    if (renews && !bundle(keeper, err)) return false;
    pt_buffer keys = {0};
    int64_t count, removed = 0;
    const pt_tdb_object *lists = pt_tdb_objects_of(folder, PT_TDB_COMMITS, &count);
    for (int64_t i = 0; i < count; i++)
        if (&lists[i] != complete && (complete || renews || !count_committed(folder, &lists[i])))
            pt_tdb_doom_object(&keys, PT_TDB_COMMITS, &lists[i].name);
    if (!remove_counted(keeper, &keys, &removed, err)) return false;
    lists = pt_tdb_objects_of(folder, PT_TDB_IGNORED, &count);
    for (int64_t i = 0; i < count; i++) pt_tdb_doom_object(&keys, PT_TDB_IGNORED, &lists[i].name);
    if (!remove_counted(keeper, &keys, &removed, err)) return false;
    for (int64_t i = 0; i < folder->fragments.count; i++) {
        const pt_tdb_commit *commit = &folder->fragments.at[i];
        if (commit->has_marker && (commit->is_bundled || complete || renews))
            pt_tdb_doom_object(&keys, PT_TDB_MARKER, &commit->name);
    }
    if (!remove_counted(keeper, &keys, &removed, err)) return false;
    if (removed) pt_tdb_say(keeper, "commits: removed %" PRId64, removed);
    return true;
}
