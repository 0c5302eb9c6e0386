/* What the parts of the command share. Every rank runs the same code, and rank 0 speaks for all. */
#ifndef CLI_H
#define CLI_H

#include <json-c/json.h>
#include <pantile.h>
#include <stdbool.h>
#include <stdio.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF(text, first) __attribute__((format(printf, text, first)))

enum { EXIT_FAILED = 1, EXIT_WRONG_CALL = 2 };
enum { MAX_OPERANDS = 3, MAX_FLAGS = 1024, OPTION_TEXT = 8192 };

typedef struct invocation invocation;

typedef struct {
    const char *name, *operands, *summary;
    const char *flags; /* its own, between blanks, beside those that all commands take */
    const char *details, *examples;
    bool (*run)(invocation *call);
} command;

typedef struct {
    const char *name, *value; /* the name without its dashes */
} flag;

struct invocation {
    const command *command;
    const char *operands[MAX_OPERANDS];
    flag flags[MAX_FLAGS];
    int operand_count, flag_count;
    char *sources; /* NULL, or from malloc: several operands as one, a line each */

    MPI_Comm comm;
    int rank, ranks;
    pantile_context *context;
    char *statistics; /* NULL, or from malloc: a report that takes the place of the context's */
    int exit_status;
};

/* commands.c: the table, in turn, then NULL. */
const command *command_at(int index);

/* arguments.c. False where there is nothing to run: after a wrong call, and after help. */
bool parse_arguments(invocation *call, int argc, char **argv);
/* A flag's value, "" for one that takes none, or NULL where it is absent. */
const char *flag_value(const invocation *call, const char *name);
/* Those of a flag that may be repeated in turn, then NULL. */
const char *flag_value_at(const invocation *call, const char *name, int index);
/* The flags for one of the library's calls, as its options, but for those named in `except`, which may be NULL. */
void collect_options(const invocation *call, const char *library_call, const char *except, char text[OPTION_TEXT]);
bool has_word(const char *words, const char *word);
bool parse_integer(const char *text, int64_t *number);

typedef struct {
    const char *values; /* NULL where it takes none */
    const char *help, *initial;
    const char *library_call; /* NULL for one of the command's own */
} flag_kind;

/* flags.c */
extern const char common_flags[];
bool find_flag(const char *name, flag_kind *kind);
/* The names in turn, then NULL. */
const char *flag_name_at(int index, char name[32]);

/* help.c */
void print_overview(FILE *out);
void print_help(const command *chosen);

/* output.c. These three set the exit status, print one line on rank 0 and return false; `check` only on failure. */
bool wrong_call(invocation *call, const char *format, ...) PRINTF(2, 3);
bool fail(invocation *call, const char *format, ...) PRINTF(2, 3);
bool check(invocation *call, pantile_status status);
void warn(invocation *call, const char *format, ...) PRINTF(2, 3);
/* Shows control characters as '?', since names come from other people's files. */
void print_text(FILE *out, const char *text);
void watch_progress(const invocation *call);
void clear_progress(void);
double now(void);

/* ranks.c: collective. */
bool all_ranks(const invocation *call, bool ok);
/* As `check`, for a local call: all get the failure of the lowest rank that has one. */
bool check_each_rank(invocation *call, pantile_status status);
double sum_over_ranks(const invocation *call, double value);
int64_t sum_before_rank(const invocation *call, int64_t value);
double most_over_ranks(const invocation *call, double value);

/* datasets.c. Close what these open on failure too. */
typedef struct {
    pantile_dataset *dataset;
    const char *name; /* without a URL's secrets */
    json_object *description, *arrays, *groups;
} opened;

bool open_dataset(invocation *call, const char *uri, pantile_mode mode, opened *data);
/* With the flags for a dataset that may be new. */
bool open_target(invocation *call, const char *uri, pantile_mode mode, opened *target);
/* Fills in all but `dataset`. */
bool describe_dataset(invocation *call, opened *data);
/* Commits a dataset that is written, where the work was `ok`. */
bool close_dataset(invocation *call, opened *data, bool commits, bool ok);
/* Warns of arrays that the group's consolidated metadata is behind on. */
void check_consolidated(invocation *call, const char *uri, const opened *data);
bool is_text(const pantile_array *array);
bool is_bare(const opened *data);
bool holds_groups(const opened *data);
/* Whether the axis is unlimited, and not one of rows that another array counts. */
bool holds_records(const opened *data, const char *path, json_object *node, int32_t axis);
/* The name that an array gets as the only one of a new target: its own where that cannot be bare, and else NULL. */
const char *lone_name(const opened *target, const pantile_array *array);
/* `name` and `selection` may be NULL. */
bool find_array(invocation *call, const opened *data, const char *name, const char *selection, pantile_array **array);
/* Where --var is repeated, leaves only those in `arrays`, in that order. */
bool keep_named_arrays(invocation *call, opened *data);
/* The array that --var, --select and --where name. */
bool find_selection(invocation *call, const opened *data, pantile_array **array);
/* Opens DST as --overwrite and --format say. */
bool create_target(invocation *call, const char *uri, opened *target);
/* Defines an array like `source` under a name, with the flags that are not in `except`, and fills it. */
bool copy_array(invocation *call, pantile_array *source, const opened *target, const char *name, const char *except);
bool copy_attributes(invocation *call, const opened *source, const opened *target, const char *group);

/* roles.c. A node is a member of a description's `arrays` or `groups`. What is absent is NULL, or -1. */
json_object *member_of(json_object *object, const char *key);
json_object *node_of(const opened *data, const pantile_array *array);
json_object *attribute_of(json_object *node, const char *key);
int32_t ndim_of(json_object *node);
int64_t number_at(json_object *list, int32_t axis);
const char *dimension_at(json_object *node, int32_t axis);
int32_t axis_named(json_object *node, const char *dimension);
const char *base_name(const char *path);
bool are_neighbours(const char *a, const char *b);
bool lies_in(const char *path, const char *group);
/* It is named after one of its dimensions, or an attribute names it as a coordinate, bounds or a grid mapping. */
bool is_coordinate(const opened *data, const char *path);
/* Whether an array along `dimension` counts those along `rows`, as for particles. */
bool is_counted_along(const opened *data, const char *rows, const char *dimension);
/* The dimension of steps in and below a group, where only one can be meant. */
bool infer_dimension(invocation *call, const opened *data, const char *group, const char **dimension);

/* members.c */
enum { CHOOSY_FLAGS = 4 };
typedef struct {
    bool used[CHOOSY_FLAGS];
    char except[64];
} member_flags;

/* Whether a flag with a number for each axis is absent, or has that many. */
bool suits(const invocation *call, const char *name, int32_t ndim);
bool may_be_rounded(const opened *data, const pantile_array *array);
/* The flags that do not apply to an array, for `except`. Afterwards, a flag that applied to none is a wrong call. */
const char *unsuited_flags(const invocation *call, int32_t ndim, bool rounds, member_flags *flags);
bool check_flags_used(invocation *call, const member_flags *flags);

#define KEPT_BITS "_QuantizeBitRoundNumberOfSignificantBits"
/* Warns where an existing array rounds, and no flag has asked for that. */
void tell_of_rounding(invocation *call, const opened *target, const pantile_array *array);
/* Refuses a node that cannot be read, unless --skip-unsupported is given. */
bool leave_out(invocation *call, const char *path, json_object *node, bool warns);
/* --select, of the data variables with the most dimensions, which have to be alike. */
bool find_model(invocation *call, const opened *data, pantile_array **model);
/* An array, cut like `model`, which may be NULL. */
bool find_member(invocation *call, const opened *data, const char *path, pantile_array *model, pantile_array **array);

/* where.c: all do nothing without --where. */
bool apply_condition(invocation *call, pantile_array **array);
/* In a group it is for the data variables that have its dimensions, and there has to be one. */
bool check_group_condition(invocation *call, const opened *data);
bool apply_member_condition(invocation *call, const opened *data, bool warns, pantile_array **array);

/* slabs.c. Slabs are whole along the last axes, and follow each other in row-major order. */
typedef struct {
    int32_t ndim;
    int64_t shape[PANTILE_MAX_DIMS], start[PANTILE_MAX_DIMS], count[PANTILE_MAX_DIMS];
    int64_t cells, room;
} slab_walk;

/* Of at most `room` cells. False where there is none. */
bool first_slab(slab_walk *part, const pantile_array *array, int64_t room);
bool next_slab(slab_walk *part);
/* The type of its kind that holds all its values. */
pantile_type widest_of(pantile_type type);

/* compare.c */
/* Refuses stored values that mean different things, unless --raw is given. Only a `strict` check looks at units and
 * calendars, and at markers that `from` lacks. */
bool check_meaning(invocation *call, const char *label, json_object *from, json_object *to, bool strict);
bool is_lossless(pantile_type from, pantile_type to);
/* Of arrays of one shape, in the type of `to`. */
bool compare_values(invocation *call, pantile_array *from, pantile_array *to, bool *same);

/* append.c: opens DST, and leaves the commit to the caller. */
bool append_steps(invocation *call, const opened *source, opened *target);

/* copy_table.c */
bool is_parquet(const opened *data);
/* Makes columns of the arrays that --var, --select and --where name. */
bool copy_table(invocation *call, const opened *source, const opened *target);

/* repack.c: what consolidating means for Zarr. */
bool repack_arrays(invocation *call, const opened *data);

/* info.c. `names` may be NULL. */
void print_shape(const char *before, json_object *lengths, json_object *names);

/* tables.c. Where `column` is NULL, these read the table that --var, --select and --where name. */
typedef struct {
    struct ArrowArray *at;
    size_t count;
} batch_list;

/* Whether it has no numbers, and can be read as batches. */
bool is_column(const opened *data, const pantile_array *array);
/* --var is repeated, or absent for a table. */
bool means_table(const invocation *call, const opened *data);
/* Of `column`, or with NULL of those that the flags choose. */
bool open_rows(invocation *call, opened *data, pantile_array *column, const char *options,
               struct ArrowArrayStream *stream);
bool print_rows(invocation *call, opened *data, pantile_array *column);
/* Decodes all batches, and counts the rows of all ranks. `kept` may be NULL; free it on failure too. */
bool visit_rows(invocation *call, opened *data, pantile_array *column, batch_list *kept, double *rows);
void free_batches(batch_list *kept);

/* dump.c */
bool print_array(invocation *call, pantile_array *array);
/* A cell of the widest type of its kind. */
void print_number(pantile_type stored, const void *cell);

/* verify.c: decodes each tile, and gives the number that all ranks saw. */
bool visit_tiles(invocation *call, pantile_array *array, const char *options, double *tiles);

/* strings.c */
typedef struct {
    const char *verb, *pattern, *replacement;
    char options[OPTION_TEXT];
} kernel;

bool choose_kernel(invocation *call, kernel *chosen);

/* rewriter.c. The result may point into `column`, which stays the caller's. */
pantile_status run_kernel(const invocation *call, const kernel *chosen, const struct ArrowSchema *schema,
                          const struct ArrowArray *column, int64_t first_row, struct ArrowSchema *type,
                          struct ArrowArray *result);
/* Strings are, and binary where --var names it. */
bool is_searched(const invocation *call, const struct ArrowSchema *column);
int64_t bytes_of_strings(const struct ArrowArray *column, int64_t first, int64_t end);

/* main.c: collective. Keeps the context's statistics as the run's, in the form that --stats asks for. */
bool keep_statistics(invocation *call, double seconds);
bool start_context(invocation *call);

bool run_info(invocation *call);
bool run_dump(invocation *call);
bool run_verify(invocation *call);
bool run_copy(invocation *call);
bool run_history(invocation *call);
bool run_consolidate(invocation *call);
bool run_vacuum(invocation *call);
bool run_rewind(invocation *call);
bool run_reduce(invocation *call);
bool run_bench_checkpoint(invocation *call);
bool run_bench_write(invocation *call);
bool run_bench_read(invocation *call);
bool run_bench_reduce(invocation *call);
bool run_bench_split(invocation *call);
bool run_strings(invocation *call);

#endif
