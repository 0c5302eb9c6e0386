/* Tiles that ranks pack into the one file or object that TEST_URI names. */
#include <stdlib.h>

#include "tests/mpi/support.h"

#define PLAIN "tile=1,100,512 codec=none"

static const int64_t field[] = {700, 1024}, stepped[] = {0, 700, 1024};
enum { FIELD_CELLS = 700 * 1024 };

typedef struct {
    pantile_context *io;
    pantile_dataset *dataset;
    pantile_array *u;
    test_block own;
} job;

static job begin_job(const char *budgets, const char *options) {
    job run = {.io = start(budgets)};
    run.own = slab_of(run.io, 2, field, 0);
    run.dataset = open_dataset(run.io, getenv("TEST_URI"), PANTILE_CREATE);
    run.u = define(run.dataset, "u", PANTILE_F64, 3, stepped, options);
    return run;
}

static pantile_status append_step(const job *run) {
    block_set(&run->own, field, pantile_array_length(run->u, 0) * FIELD_CELLS);
    return pantile_append(run->u, run->own.layout, PANTILE_F64, run->own.cells);
}

static void commit_steps(const job *run, int steps) {
    for (int step = 0; step < steps; step++) {
        MUST(append_step(run));
        MUST(pantile_commit(run->dataset));
    }
}

static pantile_status end_job(job *run) {
    block_free(&run->own);
    return pantile_finalize(&run->io);
}

static void five_steps_and_one_that_is_dropped(void) {
    job run = begin_job(NULL, PLAIN);
    commit_steps(&run, 2);
    MUST(append_step(&run));
    MUST(pantile_rollback(run.dataset));
    commit_steps(&run, 3);
    MUST(append_step(&run));
    FAILS(end_job(&run), PANTILE_E_STATE, "closed without a commit");
}

/* The server refuses the third part once, which has the ends of two committed steps. */
static void failed_part_and_rollback(void) {
    job run = begin_job(NULL, PLAIN);
    commit_steps(&run, 4);
    FAILS(append_step(&run), PANTILE_E_ACCESS, "403");
    MUST(pantile_rollback(run.dataset));
    commit_steps(&run, 1);
    MUST(end_job(&run));
}

static void what_a_bucket_cannot_do(void) {
    job run = begin_job(NULL, "tile=2,100,512");
    commit_steps(&run, 1);
    FAILS(pantile_read(run.u, run.own.layout, PANTILE_F64, run.own.cells), PANTILE_E_STATE, "once it is closed");
    FAILS(append_step(&run), PANTILE_E_UNSUPPORTED, "use Zarr");
    MUST(pantile_rollback(run.dataset));
    FAILS(pantile_rewind(run.dataset, NULL, "a", 0), PANTILE_E_UNSUPPORTED, "cannot shrink");
    MUST(pantile_close(&run.dataset));
    FAILS(pantile_open(run.io, getenv("TEST_URI"), PANTILE_UPDATE, NULL, &run.dataset), PANTILE_E_UNSUPPORTED,
          "Zarr can");
    MUST(end_job(&run));
}

static void check_step(const job *run, int64_t step, const char *selection) {
    pantile_array *view;
    MUST(pantile_select(run->u, selection, &view));
    block_check(&run->own, view, field, step * FIELD_CELLS);
}

/* Chunks of three steps are read back and stored anew, in little memory and so in many rounds. */
static void chunks_that_are_not_committed(void) {
    job run = begin_job("memory=4600KiB", "tile=3,90,200");
    MUST(append_step(&run));
    MUST(append_step(&run));
    check_step(&run, 0, "0");
    MUST(pantile_commit(run.dataset));
    commit_steps(&run, 2);
    pantile_array *first;
    MUST(pantile_select(run.u, "0", &first));
    MUST(pantile_write(first, run.own.layout, PANTILE_F64, run.own.cells));
    check_step(&run, 3, "0");
    FAILS(pantile_resize(run.u, stepped), PANTILE_E_STATE, "commit what was written");
    MUST(pantile_rollback(run.dataset));
    check_step(&run, 0, "0");
    EXPECT(pantile_counter(run.io, "peak_memory") <= pantile_counter(run.io, "memory"));
    MUST(end_job(&run));
}

static void batch_of_several_formats(void) {
    static const char *const uris[] = {"a.h5", "a.zarr", "b.nc"}, *const names[] = {"u", "v"};
    pantile_context *io = start(NULL);
    test_block own = slab_of(io, 2, field, 1);
    pantile_dataset *datasets[3];
    pantile_array *arrays[6];
    for (int i = 0; i < 3; i++) datasets[i] = open_dataset(io, uris[i], PANTILE_CREATE);
    for (int i = 0; i < 6; i++) arrays[i] = define(datasets[i / 2], names[i % 2], PANTILE_F32, 3, stepped, NULL);
    block_set(&own, field, 0);
    MUST(pantile_batch_begin(io));
    for (int i = 0; i < 6; i++) MUST(pantile_append(arrays[i], own.layout, PANTILE_F64, own.cells));
    MUST(pantile_batch_end(io));
    for (int i = 0; i < 3; i++) MUST(pantile_commit(datasets[i]));
    block_free(&own);
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(five_steps_and_one_that_is_dropped), TEST(failed_part_and_rollback),
                               TEST(what_a_bucket_cannot_do), TEST(chunks_that_are_not_committed),
                               TEST(batch_of_several_formats)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
