/* Consolidating and vacuuming all but cells. One rank does that, on the folder as it last read it, under the lease.
 * What takes an object's place is always stored before that object goes, so a kill between any two requests is safe. */
#ifndef PT_TILEDB_KEEPER_H
#define PT_TILEDB_KEEPER_H

#include "drivers/format/tiledb/folder.h"

typedef struct {
    pt_source *source;
    pt_store *store;
    const pt_tdb_array *array;
    int64_t now; /* nothing that is stamped later is touched */
    pt_tdb_folder folder;
    pt_request entries; /* of the folder of fragments, listed before the rest */
    char report[1024];
} pt_tdb_keeper;

/* keeper.c */

/* Refuses the layout of the formats before 12. */
PT_MUST_USE bool pt_tdb_keeper_look(pt_tdb_keeper *keeper, pt_error *err);
void pt_tdb_keeper_free(pt_tdb_keeper *keeper);
/* Adds a line to the report. */
void pt_tdb_say(pt_tdb_keeper *keeper, const char *format, ...) PT_PRINTF(2, 3);

PT_MUST_USE bool pt_tdb_store(const pt_tdb_keeper *keeper, const char *key, pt_bytes bytes, pt_error *err);
/* Frees `content`. */
PT_MUST_USE bool pt_tdb_store_object(const pt_tdb_keeper *keeper, pt_tdb_kind kind, const pt_tdb_name *name,
                                     pt_buffer *content, pt_error *err);
/* A .con, an .ign or a .vac of the pt_tdb_name in `names`. Without `own` it gets a new name that spans them. */
PT_MUST_USE bool pt_tdb_store_list(const pt_tdb_keeper *keeper, pt_tdb_kind kind, const pt_tdb_name *own,
                                   const pt_buffer *names, pt_error *err);

/* Keys to remove follow each other as in a listing. */
void pt_tdb_doom(pt_buffer *keys, const char *format, ...) PT_PRINTF(2, 3);
void pt_tdb_doom_object(pt_buffer *keys, pt_tdb_kind kind, const pt_tdb_name *name);
/* Removes share `part` of `parts`, and empties `keys`. */
PT_MUST_USE bool pt_tdb_remove(const pt_tdb_keeper *keeper, pt_buffer *keys, int part, int parts, pt_error *err);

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
PT_MUST_USE bool pt_tdb_find_strays(const pt_tdb_keeper *keeper, bool with_times, pt_buffer *strays, pt_error *err);
/* The stamp of the oldest write that is not committed, or PT_HUGE. */
PT_MUST_USE bool pt_tdb_oldest_open_write(const pt_tdb_keeper *keeper, int64_t *stamp, pt_error *err);

/* What there is to remove of some fragments, in this order. */
typedef struct {
    pt_buffer marks, files, folders, lists;
} pt_tdb_remains;

/* For the sorted pt_tdb_name in `names`. It follows no link, and leaves what is no file of a fragment. */
PT_MUST_USE bool pt_tdb_find_remains(const pt_tdb_keeper *keeper, const pt_buffer *names, pt_tdb_remains *remains,
                                     pt_error *err);
void pt_tdb_remains_free(pt_tdb_remains *remains);

/* vacuum.c */

/* Takes back the commits of replaced fragments. Gives their remains, and those of strays that have not changed for
 * `older_than` milliseconds, which may be PT_AUTO. */
PT_MUST_USE bool pt_tdb_retire_fragments(pt_tdb_keeper *keeper, int64_t older_than, pt_tdb_remains *remains,
                                         pt_error *err);
/* Adds each .vac of a kind that will have nothing left to name. */
void pt_tdb_doom_lists(const pt_tdb_keeper *keeper, pt_tdb_kind kind, pt_buffer *keys);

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

/* commits.c, footers.c and metadata.c */

PT_MUST_USE bool pt_tdb_consolidate_commits(pt_tdb_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_vacuum_commits(pt_tdb_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_consolidate_footers(pt_tdb_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_vacuum_footers(pt_tdb_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_consolidate_metadata(pt_tdb_keeper *keeper, pt_error *err);
PT_MUST_USE bool pt_tdb_vacuum_metadata(pt_tdb_keeper *keeper, pt_error *err);

#endif
