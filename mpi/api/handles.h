/* What the public handles hold. */
#ifndef PT_HANDLES_H
#define PT_HANDLES_H

#include <sys/queue.h>

#include "mpi/api/publish.h"
#include "mpi/engine/packing.h"
#include "mpi/engine/parted.h"
#include "mpi/engine/source.h"
#include "mpi/engine/tiles.h"
#include "mpi/include/pantile.h"

typedef enum { PT_DO_READ, PT_DO_WRITE, PT_DO_APPEND, PT_DO_APPEND_ROWS } pt_verb;

/* A call that moves cells. */
typedef struct {
    pt_verb verb;
    pantile_array *array;
    pantile_layout *layout;
    pantile_type type;
    void *data;
    void *const *box_data;
    int64_t rows; /* this rank's, for PT_DO_APPEND_ROWS */
} pt_transfer;

struct pantile_context {
    pt_engine engine;
    pt_options options;
    double started;
    struct pt_timeline *timeline; /* or NULL */
    struct pt_traced_call *call;  /* with a timeline: the innermost that is running, or NULL */
    char *text;                   /* the last that was handed out */
    int64_t serials;              /* number datasets and layouts alike on all ranks */
    LIST_HEAD(, pantile_dataset) datasets;
    LIST_HEAD(, pantile_layout) layouts;
    LIST_HEAD(, pantile_tiles) iterators;
    LIST_HEAD(, pt_table_stream) streams; /* that have not ended */

    int64_t strings_reserve; /* of the budget, from the first string kernel on */

    pt_error refusal; /* for the next collective call */

    bool in_step; /* at the last call that the ranks compared, they all made the same */
    bool in_batch;
    pt_list batch;        /* of pt_transfer */
    pt_error batch_error; /* the first from before its end */
};

/* Of an array's background writes that may not be stored yet. */
typedef struct {
    int64_t last;               /* the number of the last, from 1 */
    int64_t first_row, end_row; /* of the groups that they touch */
    uint64_t dealing;           /* of how they all deal groups to ranks, or 0 where they differ */
} pt_footprint;

/* What a dataset knows of a node beside the catalog. */
typedef struct {
    pantile_array *handle;
    bool changed; /* since the last commit; the next three then say what it was */
    bool was_dirty;
    int64_t committed_shape[PT_MAX_DIMS];
    json_object *committed_attributes;
    unsigned clean_axes; /* a bit for each axis along which nothing is stored beyond the shape */
    bool unrounded;      /* it only inherited its attribute of kept bits, which may be stale, so a copy is exact */
    bool targeted;       /* by a write, which may have stored its fill value */
    bool ticketed;       /* guests may be writing it */
    pt_footprint footprint;

    pt_sighting sighting;      /* this and the rest are a reader's */
    bool replaced, streamed;   /* the latter since the last pantile_table_check */
    int64_t lost[PT_MAX_DIMS]; /* cells that a writer has cut from the end of each axis */
} pt_node_state;

typedef struct pt_background pt_background;
typedef struct pt_versions pt_versions;

struct pantile_dataset {
    pantile_context *context;
    int64_t serial;
    pt_options options;
    pt_store *store;
    const pt_format *format;
    pt_catalog catalog;
    pt_node_state *states; /* for each node */
    int committed_nodes, state_capacity;
    bool writable;
    bool in_group;        /* found when it is claimed */
    bool aside, replaces; /* it is new, and not yet in its place, where another may be */
    bool replaces_object; /* that one is a single object */
    bool needs_room;      /* in a bucket: that place is not yet marked and cleared */
    bool marked;          /* it has the mark of a commit that is under way */
    bool undecided;       /* nobody knows whether its last commit stands */
    bool write_failed, rolled_back;
    bool is_guest, has_guests;
    char permit[PT_ID_SIZE]; /* of the guests that it has */
    pt_parted *parted;
    pt_packing *packing;
    struct pt_grouper *grouper;              /* NULL until a table has columns, and after its commit */
    uint64_t columns_digest, options_digest; /* of its first call */
    pt_versions *versions;                   /* NULL until a versioned array is written */
    pt_background *background;               /* NULL where writes block */
    uint64_t identity;                       /* of its root when it was opened, on rank 0 */
    double checked;                          /* when that was last found to be the same */
    json_object *phony_names;                /* NULL until a copy needs them */
    LIST_HEAD(, pantile_array) arrays;
    LIST_ENTRY(pantile_dataset) link;
    pt_overview *overview; /* NULL but while its format is being found out */
    pt_request *early;     /* NULL but while an overwrite is opened: rank 0's look at the old root */
};

typedef struct pt_view_condition pt_view_condition;

struct pantile_array {
    pantile_dataset *dataset;
    int position; /* of its node, or -1 after a rollback took that away */
    bool is_view, reduces, raw;
    pt_view view; /* without one, the array is whole at any shape */
    pt_reduction reduction;
    unsigned reduced;
    pt_view_condition *condition; /* NULL, or from malloc */
    uint64_t condition_digest;
    LIST_ENTRY(pantile_array) link;
};

struct pantile_layout {
    pantile_context *context;
    int64_t serial;
    pt_layout layout;
    LIST_ENTRY(pantile_layout) link;
};

struct pantile_tiles {
    pantile_dataset *dataset;
    int position;
    pt_tiles *tiles;
    pt_where *where; /* NULL, or from malloc, since the view may be released first */
    LIST_ENTRY(pantile_tiles) link;
};

/* context.c */

typedef struct pt_traced_call {
    pantile_context *context; /* NULL where there is no trace */
    const char *name;
    double start;
    bool settled; /* so all ranks are in it */
    struct pt_traced_call *outer;
} pt_traced_call;

void pt_call_begin(pt_traced_call *call, pantile_context *context, const char *name);
void pt_call_end(pt_traced_call *call);

/* Shows the rest of the block in the trace, under the function's name or the one given. */
#define PT_TRACE_CALL(context) PT_TRACE_CALL_AS(context, __func__)
#define PT_TRACE_CALL_AS(context, name)                                                                                \
    __attribute__((cleanup(pt_call_end))) pt_traced_call traced_call;                                                  \
    pt_call_begin(&traced_call, context, name)

/* Ends a public call: keeps a failure's words for pantile_message. */
pantile_status pt_conclude(bool ok, const pt_error *err);
/* The same for a call that was given NULL for `what`. */
pantile_status pt_missing(const char *what);
/* For a collective call, whose ranks must all hear of it. */
#define pt_check_place(place, what, err) ((place) || pt_fail(err, PT_E_ARGUMENT, "the place for the " what " is NULL"))

PT_MUST_USE bool pt_check_type(pantile_type type, pt_error *err);
PT_MUST_USE bool pt_hand_out(pantile_context *context, const char *text, const char **out, pt_error *err);

/* Collective, and the first thing of each collective call. Agrees on the call and on `ok`, and then matches the
 * arguments and the options of a scope, which may be NULL. */
PT_MUST_USE bool pt_settle(pantile_context *context, const char *call, bool ok, const pt_argument *arguments, int count,
                           const pt_options *options, pt_option_scope scope, pt_error *err);

/* refusal.c: fails once after pantile_refuse. */
PT_MUST_USE bool pt_check_refusal(pantile_context *context, pt_error *err);

/* metadata.c: collective. Reads a catalog on rank 0, and gives it to all. `*format` is NULL where none fits. */
PT_MUST_USE bool pt_read_catalog(const pantile_dataset *dataset, pt_open_purpose purpose, const pt_format **format,
                                 pt_catalog *catalog, pt_error *err);

/* metadata.c: collective, after reading. Fails where the array is no longer the one that was opened. */
PT_MUST_USE bool pt_dataset_check_current(pantile_dataset *dataset, int position, pt_error *err);

/* dataset.c */

/* Gives each of the catalog's nodes a state. */
PT_MUST_USE bool pt_dataset_track_nodes(pantile_dataset *dataset, pt_error *err);
/* The position of a group or array by the name that a user gave, or -1. */
int pt_dataset_position(const pantile_dataset *dataset, const char *name);
/* Refuses a dataset that is read-only or in a batch, and a node, unless -1, that its format cannot write. */
PT_MUST_USE bool pt_dataset_check_writable(const pantile_dataset *dataset, int position, pt_error *err);
/* Makes a shared object in a bucket unwritable. */
PT_MUST_USE bool pt_dataset_freeze(pantile_dataset *dataset, pt_error *err);
/* The whole array at a position. */
pt_array pt_dataset_array(pantile_dataset *dataset, int position);
/* For an operation that can use an array's summaries. They are not `wanted` where they are off, or it has none. */
pt_summary_recipe pt_dataset_summaries(const pantile_dataset *dataset, const pt_node *array);

/* background.c: all but the first three are collective, and all do nothing for a dataset whose writes block. */

/* Waits for this rank's worker. */
void pt_background_free(pantile_dataset *dataset);
/* Fails from a failure in the background until it is forgiven, by a rollback. */
PT_MUST_USE bool pt_background_check(const pantile_dataset *dataset, pt_error *err);
void pt_background_forgive(pantile_dataset *dataset);

PT_MUST_USE bool pt_background_open(pantile_dataset *dataset, const char *uri, pt_error *err);
/* As pt_write, but in the background for the datasets that ask for that. */
PT_MUST_USE bool pt_write_items(pantile_context *context, const pt_item *items, int count, pt_error *err);
PT_MUST_USE bool pt_background_commit(pantile_dataset *dataset, pt_error *err);
/* Returns when nothing is pending. Fails only for what was not reported before. */
PT_MUST_USE bool pt_background_drain(pantile_dataset *dataset, pt_error *err);

/* commit.c */

/* Notes what a node was, before its shape or attributes change. */
PT_MUST_USE bool pt_dataset_will_change(pantile_dataset *dataset, int position, pt_error *err);
bool pt_dataset_has_changes(const pantile_dataset *dataset);
/* Collective. Stores the documents of dirty nodes. */
PT_MUST_USE bool pt_dataset_commit(pantile_dataset *dataset, pt_error *err);
/* The parts of that which a commit in the background needs. Only rank 0 gets documents; free them on failure too. */
PT_MUST_USE bool pt_dataset_draft(pantile_dataset *dataset, pt_publication *publication, pt_error *err);
PT_MUST_USE bool pt_dataset_take_place(pantile_dataset *dataset, pt_error *err);
void pt_forget_change(pt_node_state *state);
void pt_dataset_rollback(pantile_dataset *dataset);
/* Collective. Sets `marked`. */
PT_MUST_USE bool pt_dataset_find_mark(pantile_dataset *dataset, pt_error *err);

/* place.c: all are collective. */

/* With `waits`, for as long as the option `deadline` says. */
PT_MUST_USE bool pt_dataset_claim(pantile_dataset *dataset, bool overwrites, bool waits, pt_error *err);
/* The waiting alone, on rank 0. */
PT_MUST_USE bool pt_dataset_await_lease(pantile_dataset *dataset, pt_error *err);
PT_MUST_USE bool pt_dataset_is_occupied(pantile_dataset *dataset, bool *occupied, pt_error *err);
/* Refuses a member of a group, opened by its own path. */
PT_MUST_USE bool pt_dataset_check_root(const pantile_dataset *dataset, pt_error *err);
PT_MUST_USE bool pt_dataset_clear_aside(pantile_dataset *dataset, pt_error *err);
PT_MUST_USE bool pt_dataset_make_room(pantile_dataset *dataset, pt_error *err);
/* Removes a dataset that was never committed, and fails with words that say so. */
bool pt_dataset_abandon(pantile_dataset *dataset, pt_error *err);

/* shape.c */

/* Refuses an array with a shrink that is not committed. */
PT_MUST_USE bool pt_check_not_shrunk(const pantile_dataset *dataset, int position, pt_error *err);
/* Collective. With `rewritten`, a write of all the gained cells follows. */
PT_MUST_USE bool pt_dataset_resize(pantile_dataset *dataset, int position, const int64_t *shape, bool rewritten,
                                   pt_error *err);
/* The same in two parts, so that many arrays can share the agreement between them. The first is local. The second
 * talks only where it has to sweep. */
PT_MUST_USE bool pt_dataset_allow_resize(pantile_dataset *dataset, int position, const int64_t *shape, pt_error *err);
PT_MUST_USE bool pt_dataset_apply_resize(pantile_dataset *dataset, int position, const int64_t *shape, bool rewritten,
                                         pt_error *err);

/* iterator.c */
bool pt_dataset_has_iterators(const pantile_dataset *dataset);
void pt_dataset_drop_iterators(const pantile_dataset *dataset);

/* tables.c */
bool pt_dataset_has_streams(const pantile_dataset *dataset);
void pt_dataset_end_streams(const pantile_dataset *dataset);

/* table_write.c: collective. */
PT_MUST_USE bool pt_table_commit(pantile_dataset *dataset, pt_outcome *outcome, pt_error *err);

/* array.c */

/* The dataset's own handle for a node; NULL when out of memory. */
pantile_array *pt_array_handle(pantile_dataset *dataset, int position);
/* The same, but it refuses an array that cannot be read. The second always fails, for a name that the dataset lacks. */
PT_MUST_USE bool pt_array_at(pantile_dataset *dataset, int position, pantile_array **array, pt_error *err);
bool pt_dataset_refuse_name(const pantile_dataset *dataset, const char *name, pt_error *err);
/* What a handle stands for now. Refuses one that is gone, or that reaches past its array. */
PT_MUST_USE bool pt_array_resolve(const pantile_array *handle, pt_array *array, pt_error *err);
/* The same, but it takes an array of text too. */
PT_MUST_USE bool pt_array_resolve_any(const pantile_array *handle, pt_array *array, pt_error *err);
/* The same on all ranks for the same array and selection. */
uint64_t pt_array_digest(const pantile_array *handle);
/* True where an open batch still had it. */
bool pt_array_free(pantile_array *handle);

/* view.c: the attributes that describe a view's values; NULL when out of memory. */
json_object *pt_view_attributes(const pantile_array *handle);

/* define.c: the value of the option `fill`. */
PT_MUST_USE bool pt_parse_fill(const char *text, pt_type type, pt_value *fill, pt_error *err);

/* phony.c: the name that libnetcdf would give an axis without one, of an array in a group. */
PT_MUST_USE bool pt_phony_name(pantile_dataset *dataset, const pt_node *array, int axis, const char **name,
                               pt_error *err);

/* texts.c: a copy in which either side is text. The last is collective. */

/* Whether all ranks copy it into that format as a column of strings. The second always fails, for a ragged one. */
bool pt_texts_go_as_column(const pt_array *from, const pt_format *to);
bool pt_texts_refuse_ragged(const pt_array *from, const pt_format *to, pt_error *err);
/* Whether strings of fixed width become characters along one more axis. */
bool pt_texts_spell_out(const pt_array *from, const pt_array *to);
PT_MUST_USE bool pt_texts_check_copy(const pantile_array *source, const pantile_array *target, const pt_array *from,
                                     const pt_array *to, pt_error *err);
PT_MUST_USE bool pt_texts_copy(const pantile_array *source, const pantile_array *target, const pt_array *from,
                               const pt_array *to, pt_error *err);

/* items.c */

/* The cells that a transfer's layout may cover. Those of an append have no end along the first axis. */
void pt_transfer_room(const pt_transfer *transfer, const pt_array *array, pt_box *room);
/* Collective. Runs checked transfers as one operation: reads, one reduction, or writes to different arrays. */
PT_MUST_USE bool pt_run_transfers(pantile_context *context, const pt_transfer *transfers, int count, pt_error *err);

/* transfer.c */

/* These refuse an array that cannot be read, or written, now. */
PT_MUST_USE bool pt_check_source(const pt_array *array, pt_error *err);
PT_MUST_USE bool pt_check_target(const pantile_array *handle, const pt_array *array, pt_error *err);
/* Collective. Bars the datasets that any rank meant to write from committing. */
void pt_note_failed_writes(pantile_context *context, const pt_transfer *transfers, int count);
/* Fails an open batch that has a handle which is being freed, and tells whether there is one. */
bool pt_batch_forget(pantile_context *context, const void *handle);

#endif
