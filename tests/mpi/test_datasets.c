/* The life of a dataset: commits, rollbacks, resizes, attributes, batches and killed writers. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/mpi/support.h"

static const int64_t square[] = {10, 10};

static void write_values(pantile_context *io, pantile_array *array, const int64_t *shape) {
    test_block own = slab_of(io, 2, shape, 1);
    block_set(&own, shape, 0);
    MUST(pantile_write(array, own.layout, PANTILE_F64, own.cells));
    block_free(&own);
}

static void shrink_then_grow(void) {
    static const char *const arrays[][2] = {{"sharded", "tile=2,2 shard=4,4 fill=-1"},
                                            {"plain", "tile=4,4 shard=none fill=-1"},
                                            {"left_small", "tile=2,2 shard=4,4 fill=-1"}};
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_CREATE);
    for (int i = 0; i < PT_COUNT(arrays); i++) {
        pantile_array *array = define(dataset, arrays[i][0], PANTILE_I32, 2, square, arrays[i][1]), *corner;
        write_values(io, array, square);
        MUST(pantile_commit(dataset));
        MUST(pantile_select(array, "9,9", &corner));
        MUST(pantile_resize(array, (int64_t[]){3, 5}));
        FAILS(pantile_resize(array, square), PANTILE_E_STATE, "commit its shrink");
        FAILS(pantile_read(corner, NULL, PANTILE_F64, (double[1]){0}), PANTILE_E_STATE, "has shrunk");
        MUST(pantile_rollback(dataset));
        EXPECT(reduced(corner, "sum", NULL) == value_at(99));

        MUST(pantile_resize(array, (int64_t[]){3, 5}));
        MUST(pantile_commit(dataset));
        if (i < 2) MUST(pantile_resize(array, square));
        MUST(pantile_commit(dataset));
    }
    MUST(pantile_finalize(&io));
}

static void appears_at_commit(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_CREATE), *other;
    write_values(io, define(dataset, "old", PANTILE_F64, 2, square, NULL), square);
    FAILS(pantile_open(io, "a.zarr", PANTILE_READ, NULL, &other), PANTILE_E_NOT_FOUND, "no dataset at a.zarr");
    FAILS(pantile_open(io, "a.zarr", PANTILE_CREATE, NULL, &other), PANTILE_E_CONFLICT, "a.zarr");
    MUST(pantile_commit(dataset));
    FAILS(pantile_open(io, "./a.zarr/", PANTILE_UPDATE, NULL, &other), PANTILE_E_CONFLICT, "a.zarr");
    FAILS(pantile_open(io, "a.zarr", PANTILE_OVERWRITE, NULL, &other), PANTILE_E_ARGUMENT, "overlaps");
    MUST(pantile_close(&dataset));
    FAILS(pantile_open(io, "a.zarr", PANTILE_CREATE, NULL, &other), PANTILE_E_EXISTS, "a.zarr already exists");

    dataset = open_dataset(io, "a.zarr", PANTILE_OVERWRITE);
    write_values(io, define(dataset, "new", PANTILE_F64, 2, square, NULL), square);
    FAILS(pantile_close(&dataset), PANTILE_E_STATE, "so it was not replaced");

    dataset = open_dataset(io, "a.zarr", PANTILE_UPDATE);
    pantile_array *undone = define(dataset, "undone", PANTILE_F64, 2, square, NULL);
    write_values(io, undone, square);
    MUST(pantile_attribute_set_text(dataset, "old", "note", "undone"));
    MUST(pantile_rollback(dataset));
    FAILS(pantile_read(undone, NULL, PANTILE_F64, (double[100]){0}), PANTILE_E_STATE, "a rollback undid");
    EXPECT(reduced(define(dataset, "undone", PANTILE_F64, 2, square, NULL), "count", NULL) == 0);
    MUST(pantile_resize(find(dataset, "old"), (int64_t[]){20, 10}));
    FAILS(pantile_close(&dataset), PANTILE_E_STATE, "what came after the last one was discarded");
    MUST(pantile_finalize(&io));
}

static void attributes(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_CREATE);
    MUST(pantile_attribute_set_text(dataset, NULL, "title", "Météo \"quoted\"\n"));
    define(dataset, "ocean/u", PANTILE_F32, 2, square, NULL);
    MUST(pantile_attribute_set_numbers(dataset, "ocean/u", "_FillValue", PANTILE_F32, 1, &(float){-999}));
    MUST(pantile_attribute_set_numbers(dataset, "ocean/u", "range", PANTILE_F64, 2, (double[]){0.1, 1e300}));
    MUST(pantile_attribute_set_numbers(dataset, "ocean", "seed", PANTILE_U64, 1, &(uint64_t){UINT64_MAX}));
    MUST(pantile_attribute_set_json(dataset, "ocean", NULL, "{\"grid\": {\"levels\": [1, null]}, \"gone\": 1}"));
    MUST(pantile_attribute_set_json(dataset, "ocean", "gone", NULL));
    FAILS(pantile_attribute_set_text(dataset, "ocean/u", "_FillValue", "none"), PANTILE_E_ARGUMENT, "_FillValue");
    FAILS(pantile_attribute_set_text(dataset, NULL, "title", "\xe9t\xe9"), PANTILE_E_ARGUMENT, "UTF-8");
    FAILS(pantile_attribute_set_json(dataset, NULL, "broken", "{"), PANTILE_E_ARGUMENT, "JSON");
    FAILS(pantile_attribute_set_text(dataset, "land", "title", ""), PANTILE_E_NOT_FOUND, "no group or array 'land'");
    MUST(pantile_commit(dataset));

    dataset = open_dataset(io, "a.zarr", PANTILE_READ);
    const char *text;
    double numbers[2] = {0, 0};
    int64_t count = 1;
    MUST(pantile_attribute_get_text(dataset, NULL, "title", &text));
    EXPECT(!strcmp(text, "Météo \"quoted\"\n"));
    MUST(pantile_attribute_get_numbers(dataset, "/ocean/u", "range", PANTILE_F64, &count, numbers));
    EXPECT(count == 2 && numbers[0] == 0.1 && numbers[1] == 0);
    FAILS(pantile_attribute_get_numbers(dataset, "ocean", "seed", PANTILE_I64, &count, numbers), PANTILE_E_RANGE,
          "seed");
    FAILS(pantile_attribute_get_json(dataset, "ocean", "gone", &text), PANTILE_E_NOT_FOUND, "no attribute 'gone'");
    MUST(pantile_finalize(&io));
}

/* Different grids, formats and directions in one call, which acts as if they ran in turn. */
static void batches(void) {
    pantile_context *io = start(NULL);
    test_block first = slab_of(io, 2, square, 0), second = slab_of(io, 2, square, 1);
    block_set(&first, square, 0);
    block_set(&second, square, 100);
    pantile_dataset *zarr = open_dataset(io, "a.zarr", PANTILE_CREATE),
                    *npy = open_dataset(io, "a.npy", PANTILE_CREATE);
    pantile_array *steps = define(zarr, "steps", PANTILE_F32, 3, (int64_t[]){0, 10, 10}, "tile=3,4,4"), *sum;
    pantile_array *plain = define(npy, "u", PANTILE_I64, 2, square, NULL);
    double back[200], result = 0, expected = 0;
    MUST(pantile_reduce(plain, "sum", NULL, &sum));
    MUST(pantile_batch_begin(io));
    MUST(pantile_append(steps, first.layout, PANTILE_F64, first.cells));
    MUST(pantile_write(plain, first.layout, PANTILE_F64, first.cells));
    MUST(pantile_append(steps, second.layout, PANTILE_F64, second.cells));
    MUST(pantile_read(sum, NULL, PANTILE_F64, &result));
    MUST(pantile_read(steps, NULL, PANTILE_F64, back));
    FAILS(pantile_commit(zarr), PANTILE_E_STATE, "a batch is open");
    MUST(pantile_batch_end(io));
    for (int i = 0; i < 200; i++) EXPECT(back[i] == value_at(i));
    for (int i = 0; i < 100; i++) expected += value_at(i);
    EXPECT(result == expected);
    MUST(pantile_commit(zarr));
    MUST(pantile_commit(npy));

    MUST(pantile_batch_begin(io));
    MUST(pantile_append(steps, first.layout, PANTILE_F64, first.cells));
    block_free(&first);
    FAILS(pantile_batch_end(io), PANTILE_E_STATE, "freed before its end");
    FAILS(pantile_commit(zarr), PANTILE_E_STATE, "a write has failed");
    MUST(pantile_batch_begin(io));
    MUST(pantile_write(plain, second.layout, PANTILE_F64, second.cells));
    FAILS(pantile_close(&npy), PANTILE_E_STATE, "the batch was dropped");
    block_free(&second);
    MUST(pantile_finalize(&io));
}

static void writing_while_iterating(void) {
    const int64_t shape[] = {90, 70};
    pantile_context *io = start("compute_threads=3 io_threads=2");
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_CREATE);
    pantile_array *source = define(dataset, "source", PANTILE_F64, 2, shape, "tile=7,9"),
                  *other = define(dataset, "other", PANTILE_F64, 2, square, NULL);
    write_values(io, source, shape);
    pantile_tiles *tiles;
    MUST(pantile_tiles_open(source, PANTILE_I64, NULL, &tiles));
    const void *cells;
    int64_t first[2], count[2], seen = 0;
    for (MUST(pantile_tiles_next(tiles, &cells, first, count)); cells;
         MUST(pantile_tiles_next(tiles, &cells, first, count))) {
        if (++seen < 4) write_values(io, other, square);
        int64_t last = (first[0] + count[0] - 1) * 70 + first[1] + count[1] - 1;
        EXPECT((double)((const int64_t *)cells)[count[0] * count[1] - 1] == value_at(last));
    }
    EXPECT(llabs(seen * ranks - 104) < ranks);
    MUST(pantile_tiles_close(&tiles));
    MUST(pantile_tiles_open(source, PANTILE_I64, NULL, &tiles));
    MUST(pantile_tiles_next(tiles, &cells, NULL, NULL));
    FAILS(pantile_rollback(dataset), PANTILE_E_STATE, "iterators");
    MUST(pantile_commit(dataset));
    MUST(pantile_finalize(&io));
}

static void replaced_under_a_reader(void) {
    pantile_context *reader = start(NULL), *writer = start(NULL);
    pantile_array *old = NULL;
    for (int round = 0; round < 2; round++) {
        pantile_dataset *dataset = open_dataset(writer, "a.zarr", PANTILE_OVERWRITE);
        write_values(writer, define(dataset, NULL, round ? PANTILE_I64 : PANTILE_F64, 2, square, NULL), square);
        MUST(pantile_commit(dataset));
        MUST(pantile_close(&dataset));
        if (round == 0) old = find(open_dataset(reader, "a.zarr", PANTILE_READ), NULL);
    }
    FAILS(pantile_read(old, NULL, PANTILE_F64, (double[100]){0}), PANTILE_E_CONFLICT, "a.zarr was replaced");
    MUST(pantile_finalize(&writer));
    MUST(pantile_finalize(&reader));
}

/* Commits three rows, stores seven more and a new array, and dies. */
static void killed_writer(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_UPDATE_OR_CREATE);
    pantile_array *u = define(dataset, "u", PANTILE_I32, 2, (int64_t[]){3, 10}, "tile=2,5 shard=4,5 fill=-1");
    write_values(io, u, (int64_t[]){3, 10});
    MUST(pantile_commit(dataset));
    MUST(pantile_resize(u, square));
    write_values(io, u, square);
    write_values(io, define(dataset, "v", PANTILE_I32, 2, square, "fill=-1"), square);
    MPI_Barrier(MPI_COMM_WORLD);
    raise(SIGKILL);
}

static void restart_after_kill(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_UPDATE_OR_CREATE);
    EXPECT(pantile_array_length(find(dataset, "u"), 0) == 3);
    MUST(pantile_resize(find(dataset, "u"), square));
    define(dataset, "v", PANTILE_I32, 2, square, "fill=-1");
    MUST(pantile_commit(dataset));
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(shrink_then_grow), TEST(appears_at_commit),       TEST(attributes),
                               TEST(batches),          TEST(writing_while_iterating), TEST(replaced_under_a_reader),
                               TEST(killed_writer),    TEST(restart_after_kill)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
