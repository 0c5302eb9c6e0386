/* Consolidating and vacuuming all but cells. One rank does that, on the folder as it last read it, under the lease.
 * What takes an object's place is always stored before that object goes, so a kill between any two requests is safe. */
#ifndef PT_TILEDB_KEEPER_H
#define PT_TILEDB_KEEPER_H

#include "drivers/format/keeping.h"
#include "drivers/format/removal.h"
#include "drivers/format/tiledb/folder.h"

/* What merge.c has planned. */
typedef struct {
    pt_buffer runs;     /* of pt_fragment_run */
    pt_buffer names;    /* of the stack of fragments as the runs count it, since each look changes that */
    int64_t look;       /* the number of the one that they follow */
    int64_t reach;      /* a write up to this time would end up in the wrong place, or with the wrong filters */
    int64_t open_write; /* the stamp of the oldest, or PT_HUGE */
    int held_back;      /* fragments, by that */
} pt_tdb_plan;

struct pt_keeper {
    pt_catalog *catalog;
    pt_source *source;
    pt_store *store;
    const pt_tdb_array *array;
    int64_t now; /* nothing that is stamped later is touched */
    pt_tdb_folder folder;
    pt_request entries; /* of the folder of fragments, listed before the rest */
    pt_tdb_plan plan;
    char report[PT_REPORT_SIZE];
};

/* keeper.c */

void pt_tdb_say(pt_keeper *keeper, const char *format, ...) PT_PRINTF(2, 3);

PT_MUST_USE bool pt_tdb_store(const pt_keeper *keeper, const char *key, pt_bytes bytes, pt_error *err);
/* Frees `content`. */
PT_MUST_USE bool pt_tdb_store_object(const pt_keeper *keeper, pt_tdb_kind kind, const pt_tdb_name *name,
                                     pt_buffer *content, pt_error *err);
/* A .con, an .ign or a .vac of the pt_tdb_name in `names`. Without `own` it gets a new name that spans them. */
PT_MUST_USE bool pt_tdb_store_list(const pt_keeper *keeper, pt_tdb_kind kind, const pt_tdb_name *own,
                                   const pt_buffer *names, pt_error *err);

/* Keys to remove follow each other as in a listing. */
void pt_tdb_doom(pt_buffer *keys, const char *format, ...) PT_PRINTF(2, 3);
void pt_tdb_doom_object(pt_buffer *keys, pt_tdb_kind kind, const pt_tdb_name *name);

/* strays.c */

/* `names` has sorted pt_tdb_name. */
bool pt_tdb_is_among(const pt_buffer *names, const pt_tdb_name *name);

/* A fragment's folder without a commit. */
typedef struct {
    pt_tdb_name name;
    bool was_replaced; /* a .vac names it, so a vacuum has begun on it */
    bool is_foreign;   /* it holds something, but nothing that a fragment would */
    int64_t modified;  /* the latest of its stamp and, if asked for, its files' times */
} pt_tdb_stray;

/* Adds each pt_tdb_stray. */
PT_MUST_USE bool pt_tdb_find_strays(const pt_keeper *keeper, bool with_times, pt_buffer *strays, pt_error *err);
PT_MUST_USE bool pt_tdb_oldest_open_write(const pt_keeper *keeper, int64_t *stamp, pt_error *err);

/* For the sorted pt_tdb_name in `names`. It follows no link, and leaves what is no file of a fragment. */
PT_MUST_USE bool pt_tdb_find_remains(const pt_keeper *keeper, const pt_buffer *names, pt_remains *remains,
                                     pt_error *err);

/* vacuum.c */

PT_MUST_USE bool pt_tdb_retire_fragments(pt_keeper *keeper, int64_t older_than, pt_remains *remains, pt_error *err);
/* Adds each .vac of a kind that will have nothing left to name. */
void pt_tdb_doom_lists(const pt_keeper *keeper, pt_tdb_kind kind, pt_buffer *keys);

/* footers.c */

/* Fragments with their footers, apart from any that a dataset has, in the order of their names. */
typedef struct {
    pt_tdb_array schemas;
    pt_tdb_fragment **at;
    int64_t count;
} pt_tdb_footers;

/* Of those that show at a time, or with `and_replaced` of all up to then. Free them after a failure too. */
PT_MUST_USE bool pt_tdb_footers_read(pt_tdb_footers *footers, pt_tdb_folder *folder, pt_source *source, int64_t at,
                                     bool and_replaced, pt_error *err);
void pt_tdb_footers_free(pt_tdb_footers *footers);

/* merge.c */

int64_t pt_tdb_recoding_stamp(const pt_keeper *keeper);
PT_MUST_USE bool pt_tdb_plan_runs(pt_keeper *keeper, int64_t open_write, pt_fragment_run **runs, int64_t *count,
                                  pt_error *err);
void pt_tdb_show_only(const pt_keeper *keeper, const pt_fragment_run *run);
bool pt_tdb_is_disturbed(const pt_keeper *keeper, int64_t open_write);
PT_MUST_USE bool pt_tdb_commit_runs(const pt_keeper *keeper, pt_error *err);
void pt_tdb_report_runs(pt_keeper *keeper, const char *codec);

/* commits.c, footers.c and metadata.c */

PT_MUST_USE bool pt_tdb_consolidate_commits(pt_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_vacuum_commits(pt_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_consolidate_footers(pt_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_vacuum_footers(pt_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_consolidate_metadata(pt_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_vacuum_metadata(pt_keeper *keeper, pt_error *err);

#endif
