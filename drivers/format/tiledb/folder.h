/* What an array's folder holds, and which of it counts at a given time. Keys are only ever made from names that have
 * been parsed, so nothing in a file can lead outside the array. */
#ifndef PT_TILEDB_FOLDER_H
#define PT_TILEDB_FOLDER_H

#include "drivers/format/tiledb/model.h"

typedef enum {
    PT_TDB_SCHEMA,           /* __schema/NAME */
    PT_TDB_MARKER,           /* __commits/NAME.wrt, or NAME.ok before format 12, when all of these lay in the root */
    PT_TDB_COMMITS,          /* __commits/NAME.con */
    PT_TDB_IGNORED,          /* __commits/NAME.ign */
    PT_TDB_REPLACED,         /* __commits/NAME.vac */
    PT_TDB_FOOTERS,          /* __fragment_meta/NAME.meta */
    PT_TDB_METADATA,         /* __meta/NAME */
    PT_TDB_METADATA_REPLACED /* __meta/NAME.vac */
} pt_tdb_kind;

typedef struct {
    pt_tdb_name name;
    pt_tdb_kind kind;
    bool in_root;
    pt_tdb_name *names; /* the lines of a .con, .ign or .vac */
    int64_t count;
} pt_tdb_object;

/* A committed fragment, or a file of array metadata. */
typedef struct {
    pt_tdb_name name;
    bool has_marker, is_bundled; /* a fragment has its own .wrt or .ok; it is in a .con, and in no .ign */
    int64_t replaced;            /* the time from which a consolidated one stands for it, or INT64_MAX */
} pt_tdb_commit;

typedef struct {
    pt_tdb_commit *at; /* in the order of pt_tdb_name_compare, which is from the lowest up */
    int64_t count;
} pt_tdb_commits;

typedef struct {
    pt_tdb_object *objects; /* by kind, and then by name. Anything of no known kind is left out. */
    int64_t count;
    pt_tdb_commits fragments, metadata;
    int64_t latest;        /* the last time in any name, or 0 */
    bool is_group, is_old; /* a TileDB group; an array with a schema or fragments from before format 10 */
    bool stale;            /* something that was listed has gone since */
} pt_tdb_folder;

/* False for anything but a whole name. */
bool pt_tdb_name_parse(pt_tdb_name *name, const char *text, size_t length);
/* By first time, last time and text. It takes anything that starts with a pt_tdb_name, so it serves qsort. */
int pt_tdb_name_compare(const void *a, const void *b);

void pt_tdb_object_key(const pt_tdb_object *object, char *key);
/* The key of a fragment's .wrt or .ok, which is also its line in a .con or .ign. */
void pt_tdb_marker_key(const pt_tdb_name *fragment, char *key);

/* Lists the folder through `source->run`, and hands it to `use`, which may be NULL. Where another job's upkeep gets in
 * the way, or `use` fails with `stale` set, that starts again a few times. Free the folder after a failure too. */
typedef bool pt_tdb_folder_use(pt_tdb_folder *folder, pt_source *source, void *user, pt_error *err);
PT_MUST_USE bool pt_tdb_folder_read(pt_tdb_folder *folder, pt_source *source, pt_tdb_folder_use *use, void *user,
                                    pt_error *err);
void pt_tdb_folder_free(pt_tdb_folder *folder);

/* For `use`: gets whole objects side by side, and hands them to `take` in order. One that has gone sets `stale`. */
typedef bool pt_tdb_object_use(const pt_tdb_object *object, pt_bytes bytes, void *user, pt_error *err);
PT_MUST_USE bool pt_tdb_folder_get(pt_tdb_folder *folder, pt_source *source, const pt_tdb_object *const *objects,
                                   int64_t count, pt_tdb_object_use *take, void *user, pt_error *err);

/* For `use`: reads the footers of committed fragments that have only their names, and are in the order of those. Their
 * schemas join the array's. */
PT_MUST_USE bool pt_tdb_read_footers(pt_tdb_array *array, pt_tdb_folder *folder, pt_source *source,
                                     pt_tdb_fragment *const *fragments, int64_t count, pt_error *err);

/* The first object of a kind, and how many there are. */
pt_tdb_object *pt_tdb_objects_of(const pt_tdb_folder *folder, pt_tdb_kind kind, int64_t *count);
/* Each gives NULL where there is none. */
pt_tdb_object *pt_tdb_object_find(const pt_tdb_folder *folder, pt_tdb_kind kind, const pt_tdb_name *name);
pt_tdb_commit *pt_tdb_commit_find(const pt_tdb_commits *commits, const pt_tdb_name *name);

/* PT_HUGE is later than all. */
static inline bool pt_tdb_is_visible(const pt_tdb_commit *commit, int64_t at) {
    return commit->name.last <= at && at < commit->replaced;
}

/* A consolidated fragment or file of metadata whose span has `at` inside, and whose parts up to then are not all there
 * any more; or NULL. */
const pt_tdb_name *pt_tdb_vacuumed_span(const pt_tdb_folder *folder, int64_t at);

#endif
