/* Pantile: distributed, compressed array I/O on MPI. docs/c-interface.md is the guide to this header.
 *
 * A call marked "Collective" is made by all ranks of its context, in the same order and with the same arguments,
 * except for those marked "per rank". It returns the same status and message on all ranks. Other calls are local.
 * One thread at a time may use a context and what came from it; with MPI, that is a thread that may call MPI.
 *
 * `options` is NULL, or text such as "codec=zstd:3 tile=64,64,64"; see docs/options.md.
 * Text that a call hands out through a `const char **` is valid until the next such call on the same context. An
 * array's names are valid as long as it is.
 *
 * Later versions only add: calls, options, statuses, types, counters and members of JSON. No constant changes. */
#ifndef PANTILE_H
#define PANTILE_H

/* MPI 3 dropped its C++ bindings. Left in, they would need a library of their own. */
#if defined(__cplusplus) && !defined(OMPI_SKIP_MPICXX)
#define OMPI_SKIP_MPICXX 1
#endif
#if defined(__cplusplus) && !defined(MPICH_SKIP_MPICXX)
#define MPICH_SKIP_MPICXX 1
#endif

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pantile_context pantile_context;
typedef struct pantile_dataset pantile_dataset;
typedef struct pantile_array pantile_array;
typedef struct pantile_layout pantile_layout;
typedef struct pantile_tiles pantile_tiles;

enum { PANTILE_MAX_DIMS = 16 };

/* Of this header, and as "MAJOR.MINOR.PATCH" of the library that runs. */
#define PANTILE_VERSION_MAJOR 0
#define PANTILE_VERSION_MINOR 1
const char *pantile_version(void);

/* ---- Errors ---- */

typedef int32_t pantile_status;
enum {
    PANTILE_OK = 0,
    PANTILE_E_ARGUMENT = 1,    /* a wrong argument or option */
    PANTILE_E_NOT_FOUND = 2,   /* no such dataset, array or attribute */
    PANTILE_E_EXISTS = 3,      /* the target is taken */
    PANTILE_E_ACCESS = 4,      /* no permission, or opened for reading */
    PANTILE_E_IO = 5,          /* the store failed, as with a full disk */
    PANTILE_E_DAMAGED = 6,     /* a tile, index or document is not what it must be */
    PANTILE_E_UNSUPPORTED = 7, /* a codec, type or feature, which the message names */
    PANTILE_E_RANGE = 8,       /* a value does not fit its type */
    PANTILE_E_LIMIT = 9,       /* past one of the stated limits */
    PANTILE_E_MEMORY = 10,     /* the budget, or the system, has too little */
    PANTILE_E_MISMATCH = 11,   /* ranks passed different arguments to a collective call */
    PANTILE_E_CONFLICT = 12,   /* another writer holds the dataset, or changed it during a read */
    PANTILE_E_STATE = 13       /* not possible now, as a commit after a failed write */
};

/* The words for this thread's last failed call. */
const char *pantile_message(void);

/* ---- Types ---- */

typedef int32_t pantile_type;
enum {
    PANTILE_BOOL = 1, /* one byte */
    PANTILE_I8 = 2,
    PANTILE_I16 = 3,
    PANTILE_I32 = 4,
    PANTILE_I64 = 5,
    PANTILE_U8 = 6,
    PANTILE_U16 = 7,
    PANTILE_U32 = 8,
    PANTILE_U64 = 9,
    PANTILE_F16 = 10,
    PANTILE_F32 = 11,
    PANTILE_F64 = 12,
    PANTILE_C64 = 13, /* two floats */
    PANTILE_C128 = 14,
    PANTILE_TEXT = -1,  /* only from pantile_array_type: characters or strings, which are copied whole */
    PANTILE_RAGGED = -2 /* likewise: a column of strings, lists or structs, which is read as a table */
};

/* 0 and "unknown" for what is no type. Names are NumPy's, such as "float32". */
int32_t pantile_type_size(pantile_type type);
const char *pantile_type_name(pantile_type type);

/* ---- Contexts: ranks, threads and budgets ---- */

/* Collective. Budgets are per rank. With MPI_COMM_NULL there is one rank, and no MPI call is ever made. */
pantile_status pantile_init(MPI_Comm comm, const char *options, pantile_context **context);

/* Collective. Closes and frees whatever is left of the context. Like all calls that take a handle's address, it
 * clears the handle, and does nothing where that is NULL. A failure that still waits for a collective call, as that of
 * a stream, is returned on its own rank. */
pantile_status pantile_finalize(pantile_context **context);

/* One of this rank's counters or budgets, such as "bytes_fetched"; -1 for an unknown name. */
double pantile_counter(pantile_context *context, const char *name);

/* Collective. The counters of all ranks and their summary, in the `form` "json" or "table". The text is empty
 * on all ranks but 0. */
pantile_status pantile_statistics(pantile_context *context, const char *form, const char **text);

/* Has the calling thread tell `report`, often, how much of its part of a read, write or copy it has started on, from
 * 0 to 1. `report` must not call Pantile. NULL stops it. */
void pantile_on_progress(pantile_context *context, void (*report)(void *user, double fraction), void *user);

/* ---- Datasets ---- */

typedef int32_t pantile_mode;
enum {
    PANTILE_READ = 0,
    PANTILE_CREATE = 1,           /* refuses a target that exists */
    PANTILE_OVERWRITE = 2,        /* replaces a dataset, and nothing else, at the first commit */
    PANTILE_UPDATE = 3,           /* writes to one that exists */
    PANTILE_UPDATE_OR_CREATE = 4, /* for a job that may be a restart */
    PANTILE_GUEST = 5             /* `uri` is the text from pantile_ticket */
};

/* Collective. A new dataset appears at its first commit. */
pantile_status pantile_open(pantile_context *context, const char *uri, pantile_mode mode, const char *options,
                            pantile_dataset **dataset);

/* Collective. Makes new arrays, shapes and attributes visible together, and durable. Fails after a failed write, until
 * a rollback. With background=on it returns at once, and a later call publishes the commit once its cells are stored.
 */
pantile_status pantile_commit(pantile_dataset *dataset);

/* Collective. Moves background output on, and reports its errors. `*pending` gets the number of commits that are not
 * yet durable; they become so in order. With background=off it only renews a bucket's lease, where that is due. */
pantile_status pantile_test(pantile_dataset *dataset, int32_t *pending);

/* Collective. The same, and returns when all writes are stored and all commits durable. */
pantile_status pantile_wait(pantile_dataset *dataset);

/* Collective. Cuts the arrays in and below `group` (NULL is the root) to at most `steps` along `dimension`, in one
 * durable commit. Rows that such an array counts (CF's `sample_dimension`) are cut with it. Where `group` is one array,
 * a NULL `dimension` is its first axis. The dataset must have no uncommitted changes and no iterators. */
pantile_status pantile_rewind(pantile_dataset *dataset, const char *group, const char *dimension, int64_t steps);

/* Collective. Goes back to the arrays, shapes and attributes of the last commit. Cells that were written inside those
 * shapes keep their new values. Its iterators must be closed first. */
pantile_status pantile_rollback(pantile_dataset *dataset);

/* Collective. Frees the dataset with its arrays, views and iterators. What was not committed is discarded, with
 * PANTILE_E_STATE. Closing one that is only read involves no other rank. */
pantile_status pantile_close(pantile_dataset **dataset);

/* The format, groups, arrays and attributes as JSON. */
pantile_status pantile_describe(pantile_dataset *dataset, const char **json);

/* ---- Versions, which a TileDB array keeps; see docs/history.md. The option `at` opens one. ---- */

/* Collective. The commits as JSON, oldest first. */
pantile_status pantile_history(pantile_dataset *dataset, const char **json);

/* Collective. Merges what many commits have stored, in the `mode` given or in all, and with `codec` codes the cells
 * anew. The values at every time stay the same. The dataset must have no uncommitted changes. `report` is NULL, or
 * gets a line of text for each thing that was done. */
pantile_status pantile_consolidate(pantile_dataset *dataset, const char *options, const char **report);

/* Collective. Likewise removes what has been merged, and with `older_than` what was never committed. The times inside
 * a merged span can then no longer be read. */
pantile_status pantile_vacuum(pantile_dataset *dataset, const char *options, const char **report);

/* ---- Arrays ---- */

/* Collective. `name` may be a path such as "ocean/u", whose groups are made as needed. With NULL the dataset is this
 * one bare array. `dimension_names` and `array` may be NULL. A first axis of length 0 announces steps, which
 * pantile_append adds.
 */
pantile_status pantile_define(pantile_dataset *dataset, const char *name, pantile_type type, int32_t ndim,
                              const int64_t *shape, const char *const *dimension_names, const char *options,
                              pantile_array **array);

/* Collective. With the type, shape, dimension names, fill value and attributes of `model`, and tiles that suit a copy
 * of it. */
pantile_status pantile_define_like(pantile_dataset *dataset, const char *name, pantile_array *model,
                                   const char *options, pantile_array **array);

/* Collective. Does nothing where the group exists. */
pantile_status pantile_define_group(pantile_dataset *dataset, const char *name);

/* With NULL, the dataset's only array, not counting coordinates. The handle is the dataset's. */
pantile_status pantile_find(pantile_dataset *dataset, const char *name, pantile_array **array);

const char *pantile_array_name(const pantile_array *array);
pantile_type pantile_array_type(const pantile_array *array);
int32_t pantile_array_ndim(const pantile_array *array);
/* -1 and NULL where there is no such axis or name. */
int64_t pantile_array_length(const pantile_array *array, int32_t axis);
const char *pantile_array_dimension_name(const pantile_array *array, int32_t axis);

/* Collective. Cells that an array gains read as its fill value. A shrink takes effect at the commit, which must come
 * before the array is written or grown again. */
pantile_status pantile_resize(pantile_array *array, const int64_t *shape);

/* Collective. Repacks a Zarr array's many small steps into full shards, and commits that. Its values stay the same.
 * `options` may give `shard` or `steps_per_shard`. The dataset must have no uncommitted changes and no iterators. */
pantile_status pantile_repack(pantile_array *array, const char *options);

/* Collective. Text with which other processes open this Zarr array, as PANTILE_GUEST, and write whole shards of it
 * under this writer's lease. It is void from the next commit, rollback or close on. In a bucket, call pantile_test at
 * least four times in each `lease` until then. */
pantile_status pantile_ticket(pantile_array *array, const char **ticket);

/* Collective. A number that changes when the cells do that this array or view is read from, as for the key of a cache.
 * It takes a request for each of their objects, and is 0 where those are more than `most`. The dataset must be open for
 * reading. */
pantile_status pantile_fingerprint(pantile_array *array, int64_t most, uint64_t *fingerprint);

/* ---- Views: arrays that stand for part of another, or for a reduction of it. Making one does no I/O. ---- */

/* `selection` is such as "0:10,:,-1", with NumPy's rules and positive steps. The view can be read and written. */
pantile_status pantile_select(pantile_array *array, const char *selection, pantile_array **view);

/* Selects from `array` as `model` does, along the dimensions whose names and lengths they share, as for coordinates.
 * PANTILE_E_NOT_FOUND where `model` reduces one of those. */
pantile_status pantile_select_like(pantile_array *array, pantile_array *model, pantile_array **view);

/* `condition` is such as "value > 273.15 and land == 0"; see docs/conditions.md. Cells that fail it read as the fill
 * value, and a reduction leaves them out. The view cannot be written. PANTILE_E_NOT_FOUND where the condition names
 * an array that the dataset lacks, or one with a dimension that `array` lacks. */
pantile_status pantile_where(pantile_array *array, const char *condition, const char *options, pantile_array **view);

/* `statistic` is "sum", "mean", "min", "max", "count", "var" or "std". Reading or copying the view computes it, with
 * the same bits on any number of ranks and threads. */
pantile_status pantile_reduce(pantile_array *array, const char *statistic, const char *options, pantile_array **view);

/* Frees a view before its dataset is closed. */
void pantile_view_free(pantile_array **view);

/* ---- Attributes of the group or array `name`; NULL is the dataset's root ---- */

/* Collective. One number where `count` is 1, and otherwise a list. */
pantile_status pantile_attribute_set_numbers(pantile_dataset *dataset, const char *name, const char *key,
                                             pantile_type type, int64_t count, const void *values);
/* Collective. */
pantile_status pantile_attribute_set_text(pantile_dataset *dataset, const char *name, const char *key,
                                          const char *text);
/* Collective. Any value; NULL removes the attribute. With `key` NULL, sets each member of a JSON object. */
pantile_status pantile_attribute_set_json(pantile_dataset *dataset, const char *name, const char *key,
                                          const char *json);
/* Collective. Sets each attribute that a group or array of `source` has, with the type of its numbers. */
pantile_status pantile_attribute_copy(pantile_dataset *source, const char *source_name, pantile_dataset *target,
                                      const char *target_name);

/* `*count` is the room in `values`, and then the number that the attribute has, which may be more. */
pantile_status pantile_attribute_get_numbers(pantile_dataset *dataset, const char *name, const char *key,
                                             pantile_type type, int64_t *count, void *values);
pantile_status pantile_attribute_get_text(pantile_dataset *dataset, const char *name, const char *key,
                                          const char **text);
/* With `key` NULL, an object of all. */
pantile_status pantile_attribute_get_json(pantile_dataset *dataset, const char *name, const char *key,
                                          const char **json);

/* ---- Layouts: which cells each rank holds. One serves any number of arrays and calls. ---- */

/* Collective. Per rank: `start`, `count` and `halo`. A rank without cells gives a count of 0.
 * Its buffer holds the box in row-major order. `halo` is NULL, or for each axis the number of cells in the buffer
 * before the box and then the number after it; those are neither read nor written. */
pantile_status pantile_layout_box(pantile_context *context, int32_t ndim, const int64_t *start, const int64_t *count,
                                  const int64_t *halo, pantile_layout **layout);

/* Collective. Per rank: all but `ndim` and `options`. `starts` and `counts` have `ndim` numbers for each box. The
 * buffer holds the boxes one after another, each with the halo. */
pantile_status pantile_layout_boxes(pantile_context *context, int32_t ndim, int64_t boxes, const int64_t *starts,
                                    const int64_t *counts, const int64_t *halo, const char *options,
                                    pantile_layout **layout);

/* Collective, for unstructured meshes. Per rank: `count` and `indices`. Of an array of `shape`, the `axes` axes from
 * `first_axis` on are numbered as one, in row-major order, and this rank holds those `indices` of them, in any order,
 * and all of the other axes. So its buffer has the array's axes, with one of length `count` in place of those.
 * A negative index marks a place in the buffer that is neither read nor written, such as a halo's. */
pantile_status pantile_layout_indices(pantile_context *context, int32_t ndim, const int64_t *shape, int32_t first_axis,
                                      int32_t axes, int64_t count, const int64_t *indices, const char *options,
                                      pantile_layout **layout);

void pantile_layout_free(pantile_layout **layout);

/* ---- Moving cells. All are collective, with `data` per rank; it may be NULL on a rank without cells. ----
 *
 * `type` is that of the buffer; cells are cast as NumPy does, and an integer out of range is an error.
 * A NULL layout means that every rank holds the whole array. */

pantile_status pantile_write(pantile_array *array, pantile_layout *layout, pantile_type type, const void *data);
pantile_status pantile_read(pantile_array *array, pantile_layout *layout, pantile_type type, void *data);

/* Grows the first axis and writes there. A layout without that axis adds one step. One with it adds as many as its
 * boxes reach, counted from the array's end. */
pantile_status pantile_append(pantile_array *array, pantile_layout *layout, pantile_type type, const void *data);

/* For particles. Per rank: `rows`, which are added to the first axis in the order of the ranks. */
pantile_status pantile_append_rows(pantile_array *array, int64_t rows, pantile_type type, const void *data);

/* As write, read and append, with a buffer for each of the rank's boxes. */
pantile_status pantile_write_boxes(pantile_array *array, pantile_layout *layout, pantile_type type,
                                   const void *const *data);
pantile_status pantile_read_boxes(pantile_array *array, pantile_layout *layout, pantile_type type, void *const *data);
pantile_status pantile_append_boxes(pantile_array *array, pantile_layout *layout, pantile_type type,
                                    const void *const *data);

/* Between these two, the calls above only take note. pantile_batch_end, which is collective, runs them as one operation
 * and reports their errors. Their buffers are in use until then. */
pantile_status pantile_batch_begin(pantile_context *context);
pantile_status pantile_batch_end(pantile_context *context);

/* Collective. Between arrays of one shape, within the memory budget. Text goes only into a whole array that
 * pantile_define_like has made since the last commit. */
pantile_status pantile_copy(pantile_array *source, pantile_array *target);

/* Collective. A line for each string of an array of text, in row-major order and in JSON's quotes. Single characters
 * make strings along the last axis. The text is empty on all ranks but 0. */
pantile_status pantile_read_text(pantile_array *array, const char **lines);

/* ---- Tiles, for reductions of your own ---- */

/* Collective. Deals the array's tiles to the ranks, which fetch and decode ahead of pantile_tiles_next. */
pantile_status pantile_tiles_open(pantile_array *array, pantile_type type, const char *options, pantile_tiles **tiles);

/* This rank's next tile, as stored values in row-major order, without padding. `*data` is valid until the next call,
 * and NULL after the last tile or a failure. `start` and `count`, which may be NULL, get its box. */
pantile_status pantile_tiles_next(pantile_tiles *tiles, const void **data, int64_t *start, int64_t *count);

/* Collective. Fails on all ranks where pantile_tiles_next did on one. */
pantile_status pantile_tiles_close(pantile_tiles **tiles);

/* ---- Tables: columns of any type, in Apache Arrow's C data interface; see docs/tables.md ---- */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

/* Collective. `columns` are one-dimensional arrays or views of one dataset, with as many rows each. Only rows that pass
 * all their conditions are kept. Each rank gets a run of rows, in the order of ranks and balanced by bytes, unless the
 * option `rows` says otherwise. Batches are structs with a child for each column, and are fetched and decoded ahead.
 *
 * The stream's own calls are local, and count as using the context. It may be released early, or after its dataset is
 * closed, from when on get_next fails. Batches need no context. Where get_next fails on one rank, the context's next
 * collective call fails on all. */
pantile_status pantile_table_stream(int32_t count, pantile_array *const *columns, const char *options,
                                    struct ArrowArrayStream *stream);

/* Collective, after streams. Fails where one of them did on any rank, or where a writer changed what they read. */
pantile_status pantile_table_check(pantile_dataset *dataset);

/* Collective. The same rows as one struct array, which the caller releases with its schema. */
pantile_status pantile_table_read(int32_t count, pantile_array *const *columns, const char *options,
                                  struct ArrowSchema *schema, struct ArrowArray *rows);

/* Collective. Per rank: `rows`, a struct array with a child for each column, or NULL for none. They follow the rows of
 * earlier calls, in the order of ranks, and stay the caller's. In a new Parquet file the first call defines the
 * columns, and its options (`codec`, `checksum`, `tile`) hold for the file, which appears at its one commit. In Zarr
 * each column is appended to the array of its name, which the options define where it is missing. */
pantile_status pantile_table_append(pantile_dataset *dataset, const struct ArrowSchema *schema,
                                    const struct ArrowArray *rows, const char *options);

/* Collective. The same for all the batches of each rank's stream, which the caller then releases. All rows of a rank
 * come before those of the next. */
pantile_status pantile_table_append_stream(pantile_dataset *dataset, struct ArrowArrayStream *stream,
                                           const char *options);

/* Collective. The same for the rows that pantile_table_stream gives. From Parquet, it keeps the schema and metadata. */
pantile_status pantile_table_copy(int32_t count, pantile_array *const *columns, pantile_dataset *target,
                                  const char *options);

/* ---- Strings: Python's str.split, str.count, str.replace and re.sub; see docs/strings.md ----
 *
 * These are local, and run on all of the rank's compute threads. `strings` is a column of strings or binary, and nulls
 * stay null. A text's size is in bytes, or -1 where a NUL ends it. The caller releases the result and its schema. */

/* A list for each string. Its pieces are views of the same bytes, so a call that succeeds moves `strings` into them. */
pantile_status pantile_strings_split(pantile_context *context, const struct ArrowSchema *schema,
                                     struct ArrowArray *strings, const char *delimiter, int64_t size,
                                     const char *options, struct ArrowSchema *result_schema, struct ArrowArray *result);

/* An int64 for each string: its matches that do not overlap. */
pantile_status pantile_strings_count(pantile_context *context, const struct ArrowSchema *schema,
                                     const struct ArrowArray *strings, const char *pattern, int64_t size,
                                     const char *options, struct ArrowSchema *result_schema, struct ArrowArray *result);

/* The pattern is literal text, or with regex=on a regular expression. */
pantile_status pantile_strings_replace(pantile_context *context, const struct ArrowSchema *schema,
                                       const struct ArrowArray *strings, const char *pattern, int64_t size,
                                       const char *replacement, int64_t replacement_size, const char *options,
                                       struct ArrowSchema *result_schema, struct ArrowArray *result);

/* ---- For bindings and tools ---- */

/* For checks that C cannot make. Makes this rank's next collective call fail on all ranks with `status`
 * and `message`. With a NULL context it only sets pantile_message. Returns `status`. */
pantile_status pantile_refuse(pantile_context *context, pantile_status status, const char *message);

/* Collective. Does nothing, but fails where a rank has refused, makes another call, or names another
 * `point`. So once it succeeds, all ranks are at the same place. It may be called inside a batch. */
pantile_status pantile_agree(pantile_context *context, const char *point);

/* The options in turn, then NULL. `part` is "key", "values", "default", "help" or "calls"; the text of the last is
 * valid until this thread asks for another. */
const char *pantile_option(int32_t index, const char *part);

/* The row of its columns at which a stream's last batch starts; under a condition, that from which it was sifted.
 * -1 after its end, and for a stream that is not Pantile's. */
int64_t pantile_table_position(const struct ArrowArrayStream *stream);

/* A line of JSON for each of `count` rows from `first` on, of a batch or of one of its columns. */
pantile_status pantile_table_json(pantile_context *context, const struct ArrowSchema *schema,
                                  const struct ArrowArray *rows, int64_t first, int64_t count, const char **lines);

#ifdef __cplusplus
}
#endif

#endif
