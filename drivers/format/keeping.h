/* The table by which a format that keeps versions is consolidated and vacuumed. Every rank has a keeper, but only that
 * of the one that leads looks at the store. The caller holds the lease while commits change. */
#ifndef PT_KEEPING_H
#define PT_KEEPING_H

#include "drivers/format/drafting.h"

typedef struct pt_keeper pt_keeper;

enum { PT_REPORT_SIZE = 1024 };

/* The keys to remove of some fragments, in this order. They follow each other as in a listing. */
typedef struct {
    pt_buffer marks, files, folders, lists;
} pt_remains;

/* Neighbours in the stack of fragments, from `start` up to `end`, which may become one. */
typedef struct {
    int start, end;
    pt_box cells;            /* the least box around them */
    int64_t first, last;     /* of their stamps, and so of their copy's */
    pt_fragment_head *draft; /* of that copy; NULL until the caller begins it */
} pt_fragment_run;

typedef bool pt_chore(pt_keeper *keeper, pt_error *err);

struct pt_keeping {
    /* NULL when out of memory. Nothing that is stamped later than `now` is touched. */
    pt_keeper *(*open)(pt_catalog *catalog, pt_source *source, pt_store *store, int64_t now);
    void (*free)(pt_keeper *keeper);
    /* Adds a line to the report, which has PT_REPORT_SIZE bytes. */
    void (*say)(pt_keeper *keeper, const char *format, ...) PT_PRINTF(2, 3);
    char *(*report)(pt_keeper *keeper);

    /* On the rank that leads. The others of these go by what `look` has last read. */

    pt_chore *look;
    /* By mode, for those after PT_MODE_FRAGMENTS. */
    pt_chore *consolidate[PT_MODE_ARRAY_META + 1], *vacuum[PT_MODE_ARRAY_META + 1];
    /* Takes back the commits of replaced fragments. Gives their remains, and those of uncommitted ones that have not
     * changed for `older_than` milliseconds, which may be PT_AUTO. The caller frees them, after a failure too. */
    bool (*retire)(pt_keeper *keeper, int64_t older_than, pt_remains *remains, pt_error *err);
    /* The stamp of the oldest write that is not committed, or PT_HUGE. */
    bool (*oldest_open_write)(const pt_keeper *keeper, int64_t *stamp, pt_error *err);

    /* Merging fragments, once for a keeper and in this order. All ranks make these calls, but for `commit_runs`. */

    /* Where `codec`, `shuffle` and `checksum` ask for another coding, `recode` makes a new schema of that name. */
    int64_t (*recoding_stamp)(const pt_keeper *keeper);
    bool (*recode)(pt_catalog *catalog, const pt_options *options, const pt_stamped_name *name, pt_error *err);
    /* The runs to copy, all below the open write. They stay the keeper's. */
    bool (*plan_runs)(pt_keeper *keeper, int64_t open_write, pt_fragment_run **runs, int64_t *count, pt_error *err);
    /* Reads then see just this run and its draft; with NULL, all again. */
    void (*show_only)(const pt_keeper *keeper, const pt_fragment_run *run);
    /* After the catalog's later look: whether a planned fragment is gone, or something has come between or below. */
    bool (*is_disturbed)(const pt_keeper *keeper, int64_t open_write);
    /* Puts the complete drafts in their runs' places, once any new schema is stored. */
    bool (*commit_runs)(const pt_keeper *keeper, pt_error *err);
    void (*report_runs)(pt_keeper *keeper, const char *codec);
};

#endif
