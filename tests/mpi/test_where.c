/* Views with conditions, in each way of reading them. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/mpi/support.h"

enum { STEPS = 24, ROWS = 120, COLUMNS = 100, PLANE = ROWS * COLUMNS, CELLS = STEPS * PLANE, BLANK = -7 };

static const int64_t shape[] = {STEPS, ROWS, COLUMNS};
static const char condition[] = "(value > other or time < 2) and land == 1 and time != 5";

static double other_at(int64_t step, int64_t row, int64_t column) {
    return value_at(step * 7 + row * 1009 + column * 31);
}

static bool land_at(int64_t row, int64_t column) {
    return row > 40 && (row > 90 || (row + column) % 3);
}

static double expected_at(int64_t cell) {
    int64_t step = cell / PLANE, row = cell % PLANE / COLUMNS, column = cell % COLUMNS;
    bool passes = (value_at(cell) > other_at(step, row, column) || step < 2) && land_at(row, column) && step != 5;
    return passes ? value_at(cell) : BLANK;
}

static pantile_array *add(pantile_dataset *dataset, const char *name, pantile_type type, int ndim,
                          const int64_t *lengths, const char *const *names, const char *options, const double *cells) {
    pantile_array *array;
    MUST(pantile_define(dataset, name, type, ndim, lengths, names, options, &array));
    MUST(pantile_write(array, NULL, PANTILE_F64, cells));
    return array;
}

/* The operands lie on other grids, and have their axes in another order. */
static void make_dataset(const char *uri) {
    pantile_context *io = start("sync=off");
    pantile_dataset *dataset = open_dataset(io, uri, PANTILE_OVERWRITE);
    double *cells = allocate(CELLS, sizeof *cells);
    for (int64_t i = 0; i < CELLS; i++) cells[i] = value_at(i);
    add(dataset, "field", PANTILE_I32, 3, shape, (const char *[]){"time", "y", "x"}, "tile=2,32,64 fill=-7", cells);
    for (int64_t i = 0; i < CELLS; i++) cells[i] = other_at(i / ROWS % STEPS, i % ROWS, i / ROWS / STEPS);
    add(dataset, "other", PANTILE_F64, 3, (int64_t[]){COLUMNS, STEPS, ROWS}, (const char *[]){"x", "time", "y"},
        "tile=40,3,50", cells);
    for (int64_t i = 0; i < PLANE; i++) cells[i] = land_at(i % ROWS, i / ROWS);
    add(dataset, "land", PANTILE_U8, 2, (int64_t[]){COLUMNS, ROWS}, (const char *[]){"x", "y"}, "tile=30,20", cells);
    for (int i = 0; i < STEPS; i++) cells[i] = i;
    add(dataset, "time", PANTILE_I64, 1, shape, (const char *[]){"time"}, NULL, cells);
    MUST(pantile_commit(dataset));
    free(cells);
    MUST(pantile_finalize(&io));
}

static pantile_array *open_view(pantile_context *io, const char *uri) {
    pantile_array *view;
    MUST(pantile_where(find(open_dataset(io, uri, PANTILE_READ), "field"), condition, "fill=-7", &view));
    return view;
}

static void check_box(const pt_box *box, const double *cells) {
    const pt_box whole = {3, .high = {STEPS, ROWS, COLUMNS}};
    int64_t at[PT_MAX_DIMS];
    for (bool more = pt_box_first(box, at); more; more = pt_box_next(box, at))
        EXPECT(*cells++ == expected_at(pt_box_position(&whole, at)));
}

static pantile_status read_block(pantile_context *io, pantile_array *view, const pt_box *box) {
    test_block own = block_of(io, box);
    pantile_status status = pantile_read(view, own.layout, PANTILE_F64, own.cells);
    if (status == PANTILE_OK && own.cells) check_box(box, own.cells);
    block_free(&own);
    return status;
}

static pantile_status read_slabs(pantile_context *io, pantile_array *view) {
    int64_t first = COLUMNS * rank / ranks, end = COLUMNS * (rank + 1) / ranks;
    return read_block(io, view, &(pt_box){3, {1, 0, pt_max(0, first - 2)}, {STEPS, ROWS, end}});
}

static pantile_status read_everywhere(pantile_context *io, pantile_array *view) {
    return read_block(io, view, &(pt_box){3, .high = {STEPS, ROWS, COLUMNS}});
}

static pantile_status read_on_the_last(pantile_context *io, pantile_array *view) {
    return read_block(io, view, &(pt_box){3, {3, 30, 0}, {rank == ranks - 1 ? 9 : 3, 100, 70}});
}

static pantile_status read_indices(pantile_context *io, pantile_array *view) {
    enum { OWN = 2000 };
    int64_t indices[OWN];
    for (int i = 0; i < OWN; i++) indices[i] = (i * 7 + rank * 1001) % PLANE;
    double *cells = allocate(STEPS * OWN, sizeof *cells);
    pantile_layout *layout;
    pantile_status status = pantile_layout_indices(io, 3, shape, 1, 2, OWN, indices, NULL, &layout);
    if (status == PANTILE_OK) status = pantile_read(view, layout, PANTILE_F64, cells);
    for (int i = 0; status == PANTILE_OK && i < STEPS * OWN; i++)
        EXPECT(cells[i] == expected_at(i / OWN * PLANE + indices[i % OWN]));
    free(cells);
    return status;
}

/* The view goes before its tiles are taken. */
static pantile_status iterate(pantile_context *io, pantile_array *view) {
    pantile_tiles *tiles;
    pantile_status status = pantile_tiles_open(view, PANTILE_F64, NULL, &tiles);
    if (status != PANTILE_OK) return status;
    pantile_view_free(&view);
    int64_t seen = 0, count[3];
    const void *cells;
    for (pt_box box = {.ndim = 3}; pantile_tiles_next(tiles, &cells, box.low, count) == PANTILE_OK && cells;) {
        for (int d = 0; d < 3; d++) box.high[d] = box.low[d] + count[d];
        check_box(&box, cells);
        seen += pt_box_cells(&box);
    }
    MUST(pantile_tiles_close(&tiles));
    MPI_Allreduce(MPI_IN_PLACE, &seen, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(seen == CELLS && total(io, "tiles_skipped") >= 24);
    return status;
}

static pantile_status sum_up(pantile_context *io, pantile_array *view) {
    (void)io;
    double sum, expected = 0;
    for (int64_t i = 0; i < CELLS; i++) expected += fmax(0, expected_at(i));
    MUST(pantile_reduce(view, "sum", NULL, &view));
    pantile_status status = pantile_read(view, NULL, PANTILE_F64, &sum);
    EXPECT(status != PANTILE_OK || sum == expected);
    return status;
}

typedef pantile_status (*reading)(pantile_context *io, pantile_array *view);

static pantile_status run_with(reading read, const char *uri, const char *options, char least[64]) {
    pantile_context *io = start(options);
    pantile_status status = read(io, open_view(io, uri));
    if (status == PANTILE_E_MEMORY) snprintf(least, 64, "%s", least_budget());
    EXPECT(status != PANTILE_OK || pantile_counter(io, "peak_memory") <= pantile_counter(io, "memory"));
    MUST(pantile_finalize(&io));
    return status;
}

/* With the least budget a pass has one tile, and an iterator streams the large operand. */
static void in_every_layout(void) {
    const reading readings[] = {read_slabs, read_everywhere, read_on_the_last, read_indices, iterate, sum_up};
    const char *uri = getenv("TEST_URI");
    make_dataset(uri);
    for (int i = 0; i < PT_COUNT(readings); i++) {
        char least[64];
        MUST(run_with(readings[i], uri, "compute_threads=2", least));
        EXPECT(run_with(readings[i], uri, "memory=100KiB", least) == PANTILE_E_MEMORY);
        /* Making its layout has a least budget of its own. */
        if (readings[i] == read_indices && run_with(readings[i], uri, least, least) == PANTILE_OK) continue;
        MUST(run_with(readings[i], uri, least, least));
    }
}

static void views_compose(void) {
    make_dataset("a.zarr");
    pantile_context *io = start(NULL);
    pantile_array *field = find(open_dataset(io, "a.zarr", PANTILE_READ), "field"), *first, *cut, *second;
    MUST(pantile_where(field, "value > other or time < 2", NULL, &first));
    MUST(pantile_select(first, "1::2,95", &cut));
    MUST(pantile_where(cut, "land == 1 and time != 5", NULL, &second));
    FAILS(pantile_where(cut, "land == 1", "raw=on", &cut), PANTILE_E_ARGUMENT, "raw");
    pantile_view_free(&first);
    double masked[STEPS / 2][COLUMNS], *plain = allocate(CELLS, sizeof *plain);
    MUST(pantile_batch_begin(io));
    MUST(pantile_read(second, NULL, PANTILE_F64, masked));
    MUST(pantile_read(field, NULL, PANTILE_F64, plain));
    MUST(pantile_batch_end(io));
    for (int i = 0; i < STEPS / 2 * COLUMNS; i++) {
        int64_t cell = (1 + i / COLUMNS * 2) * PLANE + 95 * COLUMNS + i % COLUMNS;
        EXPECT(masked[i / COLUMNS][i % COLUMNS] == expected_at(cell) && plain[cell] == value_at(cell));
    }
    free(plain);
    MUST(pantile_finalize(&io));
}

static void misuse(void) {
    make_dataset("a.zarr");
    pantile_context *io = start("sync=off");
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_UPDATE);
    pantile_array *field = find(dataset, "field"), *time = find(dataset, "time"), *view, *late, *sum;
    double cells[STEPS] = {0};
    MUST(pantile_where(time, rank ? "value > 1" : "value > 2", NULL, &view));
    if (ranks > 1) FAILS(pantile_read(view, NULL, PANTILE_F64, cells), PANTILE_E_MISMATCH, "array");
    FAILS(pantile_where(time, "value > 1", "axis=0", &view), PANTILE_E_ARGUMENT, "not to pantile_where");
    MUST(pantile_reduce(field, "sum", "axis=time", &sum));
    FAILS(pantile_where(sum, "value > 1", NULL, &view), PANTILE_E_ARGUMENT, "before a reduction");

    late = add(dataset, "late", PANTILE_F32, 1, shape, (const char *[]){"time"}, NULL, cells);
    MUST(pantile_where(time, "late == 0", NULL, &view));
    EXPECT(reduced(view, "count", NULL) == STEPS);
    FAILS(pantile_write(view, NULL, PANTILE_F64, cells), PANTILE_E_ARGUMENT,
          "a view with a condition cannot be written");
    FAILS(pantile_copy(view, late), PANTILE_E_ARGUMENT, "which its condition reads");
    MUST(pantile_rollback(dataset));
    FAILS(pantile_read(view, NULL, PANTILE_F64, cells), PANTILE_E_STATE, "the condition: the array is gone");

    MUST(pantile_where(field, "time > 1", NULL, &view));
    MUST(pantile_resize(time, (int64_t[]){STEPS + 1}));
    FAILS(pantile_reduce(view, "sum", NULL, &sum), PANTILE_E_ARGUMENT,
          "along 'time', 'time' has 25 cells and 'field' has 24");
    MUST(pantile_rollback(dataset));
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(in_every_layout), TEST(views_compose), TEST(misuse)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
