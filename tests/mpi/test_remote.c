/* Scenarios on the dataset in a bucket that TEST_URI names. The Python tests run its server, and inject the faults. */
#include <signal.h>
#include <stdlib.h>

#include "tests/mpi/support.h"

static const int64_t field[] = {32, 48};

static pantile_dataset *open_remote(pantile_context *io, pantile_mode mode) {
    return open_dataset(io, getenv("TEST_URI"), mode);
}

static void boxes_that_overlap(void) {
    const int64_t shape[] = {64, 512, 512}, y = rank / 2, x = rank % 2;
    pantile_context *io = start(NULL);
    test_block own = block_of(io, &(pt_box){3, {0, 126 * y, 252 * x}, {64, 126 * y + 134, 252 * x + 260}});
    block_check(&own, find(open_remote(io, PANTILE_READ), NULL), shape, 0);
    block_free(&own);
    MUST(pantile_finalize(&io));
}

/* A job that appends to "u", a shard a step, and may be a restart. */
typedef struct {
    pantile_context *io;
    pantile_dataset *dataset;
    pantile_array *u;
    test_block own;
} job;

static job begin_job(void) {
    job run = {.io = start(NULL)};
    run.own = slab_of(run.io, 2, field, 0);
    run.dataset = open_remote(run.io, PANTILE_UPDATE_OR_CREATE);
    if (pantile_find(run.dataset, "u", &run.u) != PANTILE_OK)
        run.u =
            define(run.dataset, "u", PANTILE_F64, 3, (int64_t[]){0, field[0], field[1]}, "tile=1,8,48 shard=1,32,48");
    return run;
}

static pantile_status add_step(const job *run) {
    block_set(&run->own, field, pantile_array_length(run->u, 0) * field[0] * field[1]);
    pantile_status status = pantile_append(run->u, run->own.layout, PANTILE_F64, run->own.cells);
    return status ? status : pantile_commit(run->dataset);
}

static pantile_status end_job(job *run) {
    block_free(&run->own);
    return pantile_finalize(&run->io);
}

static void four_steps(void) {
    job run = begin_job();
    for (int step = 0; step < 4; step++) MUST(add_step(&run));
    MUST(end_job(&run));
}

/* The server answers 503 to the second step's shard, until the dataset is opened for reading. */
static void outage_and_rollback(void) {
    job run = begin_job();
    MUST(add_step(&run));
    FAILS(add_step(&run), PANTILE_E_IO, "503");
    FAILS(pantile_commit(run.dataset), PANTILE_E_STATE, "before a rollback");
    MUST(pantile_rollback(run.dataset));
    pantile_dataset *reader = open_remote(run.io, PANTILE_READ);
    EXPECT(pantile_array_length(find(reader, "u"), 0) == 1);
    MUST(add_step(&run));
    MUST(end_job(&run));
}

/* Stands still after one step, until another writer has taken over. */
static void suspended_writer(void) {
    job run = begin_job();
    MUST(add_step(&run));
    raise(SIGSTOP);
    FAILS(add_step(&run), PANTILE_E_CONFLICT, "");
    end_job(&run);
}

static void source_opened_after_its_overwrite(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *target = open_remote(io, PANTILE_OVERWRITE);
    pantile_array *from = find(open_remote(io, PANTILE_READ), NULL), *to;
    MUST(pantile_define_like(target, "renamed", from, NULL, &to));
    FAILS(pantile_copy(from, to), PANTILE_E_ARGUMENT, "which is open");
    FAILS(pantile_close(&target), PANTILE_E_STATE, "it was not replaced");
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(boxes_that_overlap), TEST(four_steps), TEST(outage_and_rollback),
                               TEST(suspended_writer), TEST(source_opened_after_its_overwrite)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
