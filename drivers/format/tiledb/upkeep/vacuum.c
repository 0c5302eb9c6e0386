/* Removing fragments: first their commits, then their files, and last the .vac, from which a rerun learns of the rest.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/tiledb/upkeep/keeper.h"

static int64_t count_names(const pt_buffer *names) {
    return names->size / PT_SIZEOF(pt_tdb_name);
}

void pt_tdb_doom_lists(const pt_keeper *keeper, pt_tdb_kind kind, pt_buffer *keys) {
    const pt_tdb_commits *commits = kind == PT_TDB_REPLACED ? &keeper->folder.fragments : &keeper->folder.metadata;
    int64_t count;
    const pt_tdb_object *lists = pt_tdb_objects_of(&keeper->folder, kind, &count);
    for (int64_t i = 0; i < count; i++) {
        bool needed = !lists[i].count; /* TileDB is about to fill it */
        for (int64_t k = 0; k < lists[i].count; k++) {
            const pt_tdb_commit *part = pt_tdb_commit_find(commits, &lists[i].names[k]);
            needed |= part && part->replaced > keeper->now;
        }
        if (!needed) pt_tdb_doom_object(keys, kind, &lists[i].name);
    }
}

static bool add_strays(pt_keeper *keeper, int64_t older_than, pt_buffer *names, pt_error *err) {
    pt_buffer found = {0};
    bool ok = pt_tdb_find_strays(keeper, older_than > 0, &found, err);
    const pt_tdb_stray *strays = (const pt_tdb_stray *)found.bytes;
    int64_t old = 0, kept = 0;
    for (int64_t i = 0; ok && i < found.size / PT_SIZEOF(*strays); i++) {
        if (strays[i].is_foreign) continue;
        bool is_old = older_than == 0 || (older_than > 0 && keeper->now - strays[i].modified >= older_than);
        if (strays[i].was_replaced || is_old) pt_buffer_put(names, &strays[i].name, sizeof strays[i].name);
        if (!strays[i].was_replaced) ++*(is_old ? &old : &kept);
    }
    if (count_names(names) > old) pt_tdb_say(keeper, "fragments: removed %" PRId64, count_names(names) - old);
    if (old) pt_tdb_say(keeper, "fragments: removed %" PRId64 " uncommitted", old);
    if (kept)
        pt_tdb_say(keeper, "fragments: kept %" PRId64 " uncommitted, %s", kept,
                   older_than == PT_AUTO ? "which only older_than removes" : "not that old");
    free(found.bytes);
    return ok;
}

bool pt_tdb_retire_fragments(pt_keeper *keeper, int64_t older_than, pt_remains *remains, pt_error *err) {
    pt_buffer names = {0}, bundled = {0}, markers = {0};
    for (int64_t i = 0; i < keeper->folder.fragments.count; i++) {
        const pt_tdb_commit *commit = &keeper->folder.fragments.at[i];
        if (commit->replaced > keeper->now) continue;
        pt_buffer_put(&names, &commit->name, sizeof commit->name);
        if (commit->is_bundled) pt_buffer_put(&bundled, &commit->name, sizeof commit->name);
        if (commit->has_marker) pt_tdb_doom_object(&markers, PT_TDB_MARKER, &commit->name);
    }
    pt_tdb_doom_lists(keeper, PT_TDB_REPLACED, &remains->lists);
    bool ok = bundled.failed ? pt_fail_memory(err) : add_strays(keeper, older_than, &names, err);
    if (names.size) qsort(names.bytes, (size_t)count_names(&names), sizeof(pt_tdb_name), pt_tdb_name_compare);
    ok = ok && pt_tdb_find_remains(keeper, &names, remains, err) &&
         (!bundled.size || pt_tdb_store_list(keeper, PT_TDB_IGNORED, NULL, &bundled, err)) &&
         pt_remove_keys(keeper->source, &markers, 0, 1, err);
    free(names.bytes);
    free(bundled.bytes);
    free(markers.bytes);
    return ok;
}
