/* The table for upkeep, and a keeper's life. */
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"
#include "drivers/format/tiledb/upkeep/keeper.h"

static pt_keeper *open_keeper(pt_catalog *catalog, pt_source *source, pt_store *store, int64_t now) {
    pt_keeper *keeper = malloc(sizeof *keeper);
    if (keeper) *keeper = (pt_keeper){catalog, source, store, catalog->native, .now = now};
    return keeper;
}

static void forget_folder(pt_keeper *keeper) {
    pt_tdb_folder_free(&keeper->folder);
    free(keeper->entries.data);
}

static void free_keeper(pt_keeper *keeper) {
    forget_folder(keeper);
    free(keeper->plan.runs.bytes);
    free(keeper->plan.names.bytes);
    free(keeper);
}

static char *report_of(pt_keeper *keeper) {
    return keeper->report;
}

/* In this order, a fragment that is committed meanwhile is not taken for a stray. */
static bool look(pt_keeper *keeper, pt_error *err) {
    forget_folder(keeper);
    keeper->entries = (pt_request){PT_LIST, .key = "__fragments"};
    if (!keeper->source->run(keeper->source, &keeper->entries, 1, err) ||
        !pt_tdb_folder_read(&keeper->folder, keeper->source, NULL, NULL, err))
        return false;
    bool old = keeper->array->schema->version < PT_TDB_FOLDERS_VERSION;
    for (int64_t i = 0; i < keeper->folder.count; i++) old |= keeper->folder.objects[i].in_root;
    return !old || pt_fail(err, PT_E_UNSUPPORTED,
                           "%s is laid out as before TileDB's format 12, so it can only be read; copy it instead",
                           keeper->store->name);
}

const pt_keeping pt_tdb_keeping = {
    .open = open_keeper,
    .free = free_keeper,
    .say = pt_tdb_say,
    .report = report_of,
    .look = look,
    .consolidate = {[PT_MODE_FRAGMENT_META] = pt_tdb_consolidate_footers,
                    [PT_MODE_COMMITS] = pt_tdb_consolidate_commits,
                    [PT_MODE_ARRAY_META] = pt_tdb_consolidate_metadata},
    .vacuum = {[PT_MODE_FRAGMENT_META] = pt_tdb_vacuum_footers,
               [PT_MODE_COMMITS] = pt_tdb_vacuum_commits,
               [PT_MODE_ARRAY_META] = pt_tdb_vacuum_metadata},
    .retire = pt_tdb_retire_fragments,
    .oldest_open_write = pt_tdb_oldest_open_write,
    .recoding_stamp = pt_tdb_recoding_stamp,
    .recode = pt_tdb_recode,
    .plan_runs = pt_tdb_plan_runs,
    .show_only = pt_tdb_show_only,
    .is_disturbed = pt_tdb_is_disturbed,
    .commit_runs = pt_tdb_commit_runs,
    .report_runs = pt_tdb_report_runs,
};
