/* pantile_repack, and readers that have an array open meanwhile. */
#include "tests/mpi/support.h"

static const int64_t field[] = {16, 32};

static void add_steps(pantile_context *io, pantile_dataset *dataset, pantile_array *u, int count) {
    test_block own = slab_of(io, 2, field, 0);
    for (int step = 0; step < count; step++) {
        block_set(&own, field, pantile_array_length(u, 0) * field[0] * field[1]);
        MUST(pantile_append(u, own.layout, PANTILE_F64, own.cells));
        MUST(pantile_commit(dataset));
    }
    block_free(&own);
}

static pantile_dataset *create(pantile_context *io, const char *uri, const char *options, const char *layout) {
    pantile_dataset *dataset;
    MUST(pantile_open(io, uri, PANTILE_CREATE, options, &dataset));
    add_steps(io, dataset, define(dataset, "u", PANTILE_F64, 3, (int64_t[]){0, field[0], field[1]}, layout), 6);
    return dataset;
}

static void between_appends(void) {
    pantile_context *io = start("sync=off");
    for (int background = 0; background < 2; background++) {
        pantile_dataset *dataset =
            create(io, background ? "behind.zarr" : "a.zarr", background ? "background=on" : NULL, "tile=1,8,32");
        pantile_array *u = find(dataset, "u");
        MUST(pantile_repack(u, "steps_per_shard=4"));
        add_steps(io, dataset, u, 3);
        MUST(pantile_repack(u, NULL));
        add_steps(io, dataset, u, 2);
        MUST(pantile_close(&dataset));
    }
    MUST(pantile_finalize(&io));
}

static void misuse(void) {
    pantile_context *io = start("sync=off");
    pantile_dataset *dataset = create(io, "a.zarr", NULL, NULL);
    pantile_array *u = find(dataset, "u"), *view;
    FAILS(pantile_repack(find(open_dataset(io, "a.zarr", PANTILE_READ), "u"), NULL), PANTILE_E_ACCESS, "reading");
    FAILS(pantile_repack(u, "codec=lz4"), PANTILE_E_ARGUMENT, "not to pantile_repack");
    FAILS(pantile_repack(u, rank ? "steps_per_shard=2" : NULL), PANTILE_E_MISMATCH, "steps_per_shard");
    MUST(pantile_select(u, "1:", &view));
    FAILS(pantile_repack(view, NULL), PANTILE_E_ARGUMENT, "a view");
    pantile_tiles *tiles;
    MUST(pantile_tiles_open(u, PANTILE_F64, NULL, &tiles));
    FAILS(pantile_repack(u, NULL), PANTILE_E_STATE, "iterators");
    MUST(pantile_tiles_close(&tiles));
    MUST(pantile_attribute_set_text(dataset, "u", "units", "K"));
    FAILS(pantile_repack(u, NULL), PANTILE_E_STATE, "commit or roll back");
    MUST(pantile_rollback(dataset));
    MUST(pantile_finalize(&io));
}

static pantile_status read_steps(pantile_array *array, const char *steps) {
    static double cells[6 * 16 * 32];
    pantile_array *view;
    MUST(pantile_select(array, steps, &view));
    return pantile_read(view, NULL, PANTILE_F64, cells);
}

/* Each way of reading has a dataset of its own, so that each has to find out for itself. */
static void repacked_under_readers(void) {
    pantile_context *io = start("sync=off");
    for (int sharded = 0; sharded < 2; sharded++) {
        const char *uri = sharded ? "a.zarr" : "plain.zarr";
        pantile_dataset *dataset = create(io, uri, NULL, sharded ? NULL : "shard=none");
        pantile_array *old[4], *result;
        for (int i = 0; i < PT_COUNT(old); i++) old[i] = find(open_dataset(io, uri, PANTILE_READ), "u");
        MUST(pantile_repack(find(dataset, "u"), NULL));

        FAILS(read_steps(old[0], "2"), PANTILE_E_CONFLICT, "repacked");
        MUST(pantile_reduce(old[1], "mean", NULL, &result));
        FAILS(pantile_read(result, NULL, PANTILE_F64, &(double){0}), PANTILE_E_CONFLICT, "repacked");
        MUST(pantile_define_like(dataset, "copy", old[2], NULL, &result));
        FAILS(pantile_copy(old[2], result), PANTILE_E_CONFLICT, "repacked");
        MUST(pantile_rollback(dataset));
        pantile_tiles *tiles;
        MUST(pantile_tiles_open(old[3], PANTILE_F64, "stored_only=on", &tiles));
        for (const void *cells; pantile_tiles_next(tiles, &cells, NULL, NULL) == PANTILE_OK && cells;) continue;
        FAILS(pantile_tiles_close(&tiles), PANTILE_E_CONFLICT, "repacked");
    }
    MUST(pantile_finalize(&io));
}

static void rewound_under_a_reader(void) {
    pantile_context *io = start("sync=off");
    for (int packed = 0; packed < 2; packed++) {
        const char *uri = packed ? "packed.zarr" : "a.zarr";
        pantile_dataset *dataset = create(io, uri, NULL, packed ? "steps_per_shard=6" : NULL);
        pantile_array *old = find(open_dataset(io, uri, PANTILE_READ), "u");
        MUST(pantile_rewind(dataset, NULL, "a", 4));
        FAILS(read_steps(old, "3:5"), PANTILE_E_CONFLICT, "cut to 4");
        MUST(read_steps(old, ":4"));
        add_steps(io, dataset, find(dataset, "u"), 2);
        FAILS(read_steps(old, "5"), PANTILE_E_CONFLICT, "cut to 4");
    }
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(between_appends), TEST(misuse), TEST(repacked_under_readers),
                               TEST(rewound_under_a_reader)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
