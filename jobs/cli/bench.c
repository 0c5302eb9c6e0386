/* Each timed run has a context of its own, so it starts cold, and the statistics are those of the best run alone. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bench.h"

enum { HUGE_PAGE = 2 << 20, MOST_RUNS = 1000000 };

/* What a step reads or writes. */
static const char *last_operand(const invocation *call) {
    return call->operands[call->operand_count - 1];
}

static void describe_array(pantile_array *array, slab *own) {
    *own = (slab){pantile_array_type(array), .ndim = pantile_array_ndim(array)};
    own->array_bytes = pantile_type_size(own->type);
    for (int32_t d = 0; d < own->ndim; d++) {
        own->shape[d] = pantile_array_length(array, d);
        own->array_bytes *= (double)own->shape[d];
    }
}

/* The rank's box, where each axis is cut into so many `pieces`. Those beyond `ndim` are empty and uncut. */
static void take_box(const invocation *call, const int64_t *pieces, slab *own) {
    int64_t rest = call->rank;
    for (int32_t d = PANTILE_MAX_DIMS - 1; d >= 0; rest /= pieces[d--]) {
        int64_t share = own->shape[d] / pieces[d], extra = own->shape[d] % pieces[d], piece = rest % pieces[d];
        own->start[d] = share * piece + extra * piece / pieces[d];
        own->count[d] = share * (piece + 1) + extra * (piece + 1) / pieces[d] - own->start[d];
    }
}

static void cut_slab(const invocation *call, int32_t axis, slab *own) {
    int64_t pieces[PANTILE_MAX_DIMS];
    for (int32_t d = 0; d < PANTILE_MAX_DIMS; d++) pieces[d] = d == axis ? call->ranks : 1;
    take_box(call, pieces, own);
}

static int largest_factor(int number) {
    for (int factor = 2; factor <= number / factor; factor++)
        while (number > factor && number % factor == 0) number /= factor;
    return number;
}

/* As near to cubes as the ranks allow: each of their prime factors cuts the blocks' longest axis. */
static void cut_block(const invocation *call, slab *own) {
    int64_t pieces[PANTILE_MAX_DIMS];
    for (int32_t d = 0; d < PANTILE_MAX_DIMS; d++) pieces[d] = 1;
    for (int rest = call->ranks; rest > 1; rest /= largest_factor(rest)) {
        int32_t longest = 0;
        for (int32_t d = 1; d < own->ndim; d++)
            if (own->shape[d] / pieces[d] > own->shape[longest] / pieces[longest]) longest = d;
        pieces[longest] *= largest_factor(rest);
    }
    take_box(call, pieces, own);
}

/* With huge pages, as NumPy allocates. */
static bool allocate(invocation *call, slab *own) {
    size_t size = (size_t)pantile_type_size(own->type);
    for (int32_t d = 0; d < own->ndim; d++) size *= (size_t)own->count[d];
    size += HUGE_PAGE - size % HUGE_PAGE;
    own->cells = aligned_alloc(HUGE_PAGE, size);
    if (own->cells) madvise(own->cells, size, MADV_HUGEPAGE);
    return all_ranks(call, own->cells) || fail(call, "the array does not fit in memory; use more ranks, or %s",
                                               flag_value(call, "shape") ? "a smaller --shape" : "--select a part");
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
    describe_array(array, own);
    if (flag_value(call, "blocks"))
        cut_block(call, own);
    else
        cut_slab(call, along_middle ? own->ndim / 2 : 0, own);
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

/* The result stays in memory, in slabs. */
static bool reduce_once(invocation *call, slab *own) {
    char options[OPTION_TEXT];
    collect_options(call, "reduce", NULL, options);
    opened data;
    pantile_array *array, *result;
    slab reduced = {0};
    bool ok = open_dataset(call, last_operand(call), PANTILE_READ, &data) && find_selection(call, &data, &array) &&
              check(call, pantile_reduce(array, call->operands[0], options, &result)) &&
              load_array(call, &data, result, false, &reduced);
    if (ok) describe_array(array, own);
    free(reduced.cells);
    return close_dataset(call, &data, false, ok);
}

static bool write_once(invocation *call, slab *own) {
    char options[OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    opened target;
    pantile_array *array;
    pantile_layout *layout;
    bool ok =
        create_target(call, last_operand(call), &target) &&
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

static void print_run(long run, double seconds, double stored, const slab *own) {
    printf("run %ld: %.3f s, %.0f MB/s stored", run, seconds, stored / 1e6 / seconds);
    if (own->type)
        printf(", %.0f MB/s decoded (%.1f MB of %.1f MB)\n", own->array_bytes / 1e6 / seconds, stored / 1e6,
               own->array_bytes / 1e6);
    else
        printf(" (%.1f MB, %.0f rows)\n", stored / 1e6, own->rows);
}

/* Adds what only a benchmark knows, where the statistics are JSON. */
static bool extend_statistics(invocation *call, json_object *times, const slab *own) {
    json_object *report = call->statistics ? json_tokener_parse(call->statistics) : NULL;
    if (!report) return true;
    json_object_object_add(report, "runs", json_object_get(times));
    if (own->type) json_object_object_add(report, "array_bytes", json_object_new_int64((int64_t)own->array_bytes));
    free(call->statistics);
    call->statistics =
        strdup(json_object_to_json_string_ext(report, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED));
    json_object_put(report);
    return call->statistics;
}

static bool time_runs(invocation *call, long runs, bool (*once)(invocation *, slab *), slab *own, const char *moved) {
    json_object *times = json_object_new_array();
    double best = 0;
    bool ok = all_ranks(call, times) || fail(call, "out of memory");
    for (long run = 1; ok && run <= runs; run++) {
        if (flag_value(call, "cold")) evict_source(call, last_operand(call));
        ok = all_ranks(call, start_context(call));
        double start = now();
        ok = ok && once(call, own);
        if (!ok) break;
        double seconds = most_over_ranks(call, now() - start);
        double stored = sum_over_ranks(call, pantile_counter(call->context, moved));
        if (call->rank == 0) print_run(run, seconds, stored, own);
        json_object_array_add(times, json_object_new_double(seconds));
        if (run > 1 && seconds >= best) continue;
        best = seconds;
        ok = keep_statistics(call, best);
    }
    ok = ok && (all_ranks(call, extend_statistics(call, times, own)) || fail(call, "out of memory"));
    if (ok && call->rank == 0) printf("seconds %.6f\n", best);
    json_object_put(times);
    return ok;
}

bool run_bench_read(invocation *call) {
    long runs;
    slab own = {0};
    return count_runs(call, &runs) && time_runs(call, runs, read_once, &own, "bytes_fetched");
}

bool run_bench_reduce(invocation *call) {
    long runs;
    slab own = {0};
    return count_runs(call, &runs) && time_runs(call, runs, reduce_once, &own, "bytes_fetched");
}

static void allow_overwriting(invocation *call) {
    if (!flag_value(call, "overwrite")) call->flags[call->flag_count++] = (flag){"overwrite", ""};
}

bool run_bench_write(invocation *call) {
    allow_overwriting(call);
    long runs;
    slab own;
    if (!count_runs(call, &runs) || !describe_field(call, &own)) return false;
    cut_block(call, &own);
    bool ok = allocate(call, &own);
    if (ok) generate_field(&own);
    ok = ok && time_runs(call, runs, write_once, &own, "bytes_stored");
    free(own.cells);
    return ok;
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
    allow_overwriting(call);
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
