/* Writes that tests/test_summaries.py then looks into. */
#include <mpi.h>

#include "tests/mpi/support.h"

static void append_steps(pantile_array *array, test_block *block, const int64_t *step, int first, int end) {
    for (int i = first; i < end; i++) {
        block_set(block, step, i * step[0] * step[1]);
        MUST(pantile_append(array, block->layout, PANTILE_F64, block->cells));
    }
}

/* Tiles are split among ranks, and each append changes one that is partly filled. */
static void write_steps(const char *context_options, const char *dataset_options) {
    const int64_t step[] = {40, 50};
    pantile_context *io = start(context_options);
    pantile_dataset *dataset;
    MUST(pantile_open(io, "run.zarr", PANTILE_CREATE, dataset_options, &dataset));
    pantile_array *u = define(dataset, "u", PANTILE_F32, 3, (int64_t[]){0, 40, 50}, "tile=2,16,16 shard=4,32,32");
    test_block block = slab_of(io, 2, step, 1);
    for (int i = 0; i < 7; i++) {
        append_steps(u, &block, step, i, i + 1);
        MUST(pantile_commit(dataset));
    }
    double skipped = total(io, "tiles_skipped");
    EXPECT(reduced(u, "count", "") == 7 * 40 * 50);
    EXPECT(total(io, "tiles_skipped") - skipped == 4 * 3 * 4);
    block_free(&block);
    MUST(pantile_close(&dataset));
    MUST(pantile_finalize(&io));
}

static void blocking(void) {
    write_steps("", "sync=off");
}

static void background(void) {
    write_steps("", "sync=off background=on");
}

static void one_writer(void) {
    write_steps("writers_per_node=1", "sync=off");
}

static double value_of(pantile_context *io, pantile_array *view) {
    double value;
    test_block block = block_of(io, &(pt_box){.ndim = 0});
    MUST(pantile_read(view, block.layout, PANTILE_F64, &value));
    block_free(&block);
    return value;
}

/* In a.zarr, whose cells count from 0, and whose missing_value is 0. */
static void changes_under_a_view(void) {
    pantile_context *io = start("");
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_UPDATE);
    pantile_array *array = find(dataset, ""), *before;
    MUST(pantile_reduce(array, "min", "", &before));
    MUST(pantile_attribute_set_json(dataset, "", "missing_value", "[0, 1]"));
    test_block block = slab_of(io, 2, (int64_t[]){32, 32}, 0);
    MUST(pantile_read(array, block.layout, PANTILE_F64, block.cells));
    MUST(pantile_write(array, block.layout, PANTILE_F64, block.cells));
    EXPECT(value_of(io, before) == 1 && reduced(array, "min", "") == 2);

    MUST(pantile_resize(array, (int64_t[]){20, 32}));
    EXPECT(reduced(array, "max", "") == 20 * 32 - 1);
    MUST(pantile_commit(dataset));
    MUST(pantile_resize(array, (int64_t[]){32, 32}));
    EXPECT(reduced(array, "max", "") == 20 * 32 - 1 && reduced(array, "count", "") == 20 * 32 - 2);
    MUST(pantile_commit(dataset));
    block_free(&block);
    MUST(pantile_close(&dataset));
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(blocking), TEST(background), TEST(one_writer), TEST(changes_under_a_view)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, (int)(sizeof cases / sizeof *cases));
}
