/* Each timed run has a context of its own, so it starts cold, and the statistics are those of the best run alone. */
#include <stdlib.h>
#include <sys/mman.h>

#include "cli.h"

enum { HUGE_PAGE = 2 << 20, MOST_RUNS = 1000000 };

/* A rank's slab of an array. */
typedef struct {
    pantile_type type;
    int32_t ndim;
    int64_t shape[PANTILE_MAX_DIMS], start[PANTILE_MAX_DIMS], count[PANTILE_MAX_DIMS];
    double array_bytes;
    void *cells;
    double rows; /* of a table, for which the others are not set */
    batch_list batches;
} slab;

static void cut_slab(const invocation *call, pantile_array *array, bool along_middle, slab *own) {
    *own = (slab){pantile_array_type(array), .ndim = pantile_array_ndim(array)};
    own->array_bytes = pantile_type_size(own->type);
    for (int32_t d = 0; d < own->ndim; d++) {
        int64_t length = own->count[d] = own->shape[d] = pantile_array_length(array, d);
        own->array_bytes *= (double)length;
        if (d != (along_middle ? own->ndim / 2 : 0)) continue;
        int64_t share = length / call->ranks, extra = length % call->ranks;
        own->start[d] = share * call->rank + extra * call->rank / call->ranks;
        own->count[d] = share * (call->rank + 1) + extra * (call->rank + 1) / call->ranks - own->start[d];
    }
}

/* With huge pages, as NumPy allocates. */
static bool allocate(invocation *call, slab *own) {
    size_t size = (size_t)pantile_type_size(own->type);
    for (int32_t d = 0; d < own->ndim; d++) size *= (size_t)own->count[d];
    size += HUGE_PAGE - size % HUGE_PAGE;
    own->cells = aligned_alloc(HUGE_PAGE, size);
    if (own->cells) madvise(own->cells, size, MADV_HUGEPAGE);
    return all_ranks(call, own->cells) ||
           fail(call, "the array does not fit in memory; use more ranks, or --select a part");
}

static bool make_layout(invocation *call, const slab *own, pantile_layout **layout) {
    int64_t boxes = own->ndim > 0 || call->rank == 0;
    return check(call,
                 pantile_layout_boxes(call->context, own->ndim, boxes, own->start, own->count, NULL, NULL, layout));
}

static bool load_array(invocation *call, const opened *data, pantile_array *array, bool along_middle, slab *own) {
    pantile_layout *layout;
    double tiles;
    if (is_text(array) || is_column(data, array))
        return fail(call, "'%s' of %s holds %s, and no numbers", pantile_array_name(array), data->name,
                    is_text(array) ? "text" : "ragged cells");
    cut_slab(call, array, along_middle, own);
    if (flag_value(call, "discard")) return visit_tiles(call, array, NULL, &tiles);
    return allocate(call, own) && make_layout(call, own, &layout) &&
           check(call, pantile_read(array, layout, own->type, own->cells));
}

static bool load_field(invocation *call, slab *own) {
    opened data;
    pantile_array *array;
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &data) && find_selection(call, &data, &array) &&
              load_array(call, &data, array, true, own);
    return close_dataset(call, &data, false, ok);
}

static bool read_once(invocation *call, slab *own) {
    opened data;
    pantile_array *array = NULL;
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &data) &&
              (means_table(call, &data) || find_selection(call, &data, &array));
    if (ok && (!array || member_of(data.description, "table") || is_column(&data, array)))
        ok = visit_rows(call, &data, array, flag_value(call, "discard") ? NULL : &own->batches, &own->rows);
    else if (ok)
        ok = load_array(call, &data, array, false, own);
    ok = close_dataset(call, &data, false, ok);
    free_batches(&own->batches);
    free(own->cells);
    own->cells = NULL;
    return ok;
}

static bool write_once(invocation *call, slab *own) {
    char options[OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    opened target;
    pantile_array *array;
    pantile_layout *layout;
    bool ok =
        create_target(call, call->operands[1], &target) &&
        check(call, pantile_define(target.dataset, NULL, own->type, own->ndim, own->shape, NULL, options, &array)) &&
        make_layout(call, own, &layout) && check(call, pantile_write(array, layout, own->type, own->cells));
    return close_dataset(call, &target, true, ok);
}

static bool count_runs(invocation *call, long *runs) {
    const char *text = flag_value(call, "repeat");
    char *end = NULL;
    *runs = text ? strtol(text, &end, 10) : 3;
    return (*runs >= 1 && *runs <= MOST_RUNS && (!end || !*end)) ||
           wrong_call(call, "--repeat needs a whole number from 1 to %d", MOST_RUNS);
}

static bool time_runs(invocation *call, long runs, bool (*once)(invocation *, slab *), slab *own, const char *moved) {
    double best = 0;
    for (long run = 1; run <= runs; run++) {
        if (!all_ranks(call, start_context(call))) return false;
        double start = now();
        if (!once(call, own)) return false;
        double seconds = most_over_ranks(call, now() - start);
        double stored = sum_over_ranks(call, pantile_statistic(call->context, moved));
        if (call->rank == 0 && !own->type)
            printf("run %ld: %.3f s, %.0f MB/s stored (%.1f MB, %.0f rows)\n", run, seconds, stored / 1e6 / seconds,
                   stored / 1e6, own->rows);
        else if (call->rank == 0)
            printf("run %ld: %.3f s, %.0f MB/s stored, %.0f MB/s decoded (%.1f MB of %.1f MB)\n", run, seconds,
                   stored / 1e6 / seconds, own->array_bytes / 1e6 / seconds, stored / 1e6, own->array_bytes / 1e6);
        if (run > 1 && seconds >= best) continue;
        best = seconds;
        if (!keep_statistics(call, best)) return false;
    }
    if (call->rank == 0) printf("seconds %.6f\n", best);
    return true;
}

bool run_bench_read(invocation *call) {
    long runs;
    slab own = {0};
    return count_runs(call, &runs) && time_runs(call, runs, read_once, &own, "bytes_fetched");
}

/* The library can only refuse to overwrite the field while that is open. */
static bool check_target_apart(invocation *call) {
    opened field, target = {0};
    bool ok =
        open_dataset(call, call->operands[0], PANTILE_READ, &field) && create_target(call, call->operands[1], &target);
    close_dataset(call, &target, false, false);
    return close_dataset(call, &field, false, ok);
}

bool run_bench_checkpoint(invocation *call) {
    if (!flag_value(call, "overwrite")) call->flags[call->flag_count++] = (flag){"overwrite", ""};
    long runs;
    slab own = {0};
    bool ok = count_runs(call, &runs) && check_target_apart(call) && load_field(call, &own) &&
              time_runs(call, runs, write_once, &own, "bytes_stored");
    free(own.cells);
    return ok;
}

/* A rank's run of a column. */
typedef struct {
    slab timed;
    kernel kernel;
    struct ArrowSchema schema;
    struct ArrowArray rows;
    int64_t first_row;
} held_strings;

static bool load_strings(invocation *call, held_strings *held) {
    opened data;
    pantile_array *column;
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &data) && find_selection(call, &data, &column) &&
              check(call, pantile_table_read(1, &column, "rows=even", &held->schema, &held->rows)) &&
              (is_searched(call, *held->schema.children) ||
               fail(call, "'%s' of %s holds no strings", pantile_array_name(column), data.name));
    if (ok)
        held->timed.array_bytes =
            sum_over_ranks(call, (double)bytes_of_strings(*held->rows.children, 0, held->rows.length));
    if (ok) held->first_row = sum_before_rank(call, held->rows.length);
    return close_dataset(call, &data, false, ok);
}

static bool split_once(invocation *call, slab *own) {
    const held_strings *held = (const held_strings *)own;
    struct ArrowSchema type;
    struct ArrowArray pieces;
    pantile_status status =
        run_kernel(call, &held->kernel, *held->schema.children, *held->rows.children, held->first_row, &type, &pieces);
    if (status == PANTILE_OK) type.release(&type), pieces.release(&pieces);
    return check_each_rank(call, status);
}

bool run_bench_split(invocation *call) {
    long runs;
    held_strings held = {.timed.type = PANTILE_U8};
    bool ok = count_runs(call, &runs) && choose_kernel(call, &held.kernel) && load_strings(call, &held) &&
              time_runs(call, runs, split_once, &held.timed, "bytes_fetched");
    if (held.schema.release) held.schema.release(&held.schema);
    if (held.rows.release) held.rows.release(&held.rows);
    return ok;
}
