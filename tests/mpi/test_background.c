/* Background output. The worker is held, or made to fail, at its system calls, so nothing here depends on time. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/mpi/model.h"
#include "tests/mpi/spy.h"

#define BEHIND "background=on"

static atomic_bool held;
static _Atomic(const char *) doomed; /* a part of the path that cannot be renamed to */
static atomic_long writes_left = -1;

static int watch(spied what) {
    while (held && what.call == SPY_WRITE) usleep(1000);
    const char *part = doomed;
    if (what.call == SPY_RENAME && part && strstr(what.path, part)) return EDQUOT;
    return what.call == SPY_WRITE && writes_left >= 0 && writes_left-- == 0 ? ENOSPC : 0;
}

static int64_t steps_seen(pantile_context *io, const char *uri) {
    pantile_dataset *reader = open_dataset(io, uri, PANTILE_READ);
    int64_t steps = pantile_array_length(find(reader, "time"), 0);
    MUST(pantile_close(&reader));
    return steps;
}

static int32_t pending(const model *m) {
    int32_t commits = -1;
    MUST(pantile_test(m->dataset, &commits));
    return commits;
}

static model begin_committed(const char *budgets) {
    model m = begin_model(start(budgets), "run.zarr", BEHIND);
    MUST(pantile_commit(m.dataset));
    MUST(pantile_wait(m.dataset));
    return m;
}

static void end_job(model *m) {
    MUST(end_model(m));
    MUST(pantile_finalize(&m->io));
}

static void calls_return_before_anything_is_stored(void) {
    model m = begin_committed("compute_threads=1 io_threads=0");
    held = true;
    for (int step = 0; step < 3; step++) MUST(commit_step(&m));
    EXPECT(pending(&m) == 3 && steps_seen(m.io, "run.zarr") == 0);
    held = rank == ranks - 1;
    for (int i = 0; i < 50; i++) EXPECT(pending(&m) == 3);
    held = false;
    while (pending(&m)) continue;
    EXPECT(steps_seen(m.io, "run.zarr") == 3 && total(m.io, "tiles_sent") == 0);
    EXPECT(total(m.io, "tiles_encoded") == 3 * FIELDS * 4 + 2); /* a time of 0 is the fill value */

    /* A read waits, and so does a close. */
    MUST(append_step(&m));
    pantile_array *last;
    MUST(pantile_select(m.field[0], "-1", &last));
    block_check(&m.own[0], last, (int64_t[]){ROWS, COLUMNS}, (int64_t)3 * ROWS * COLUMNS);
    MUST(pantile_commit(m.dataset));
    MUST(commit_step(&m));
    end_job(&m);
}

static void commit_of_cells_alone_is_pending_too(void) {
    model m = begin_committed(NULL);
    MUST(commit_step(&m));
    MUST(pantile_wait(m.dataset));
    held = true;
    MUST(pantile_write(m.time, NULL, PANTILE_I64, &(int64_t){7}));
    MUST(pantile_commit(m.dataset));
    EXPECT(pending(&m) == 1);
    held = false;
    end_job(&m);
}

static void overwrite_waits_for_pending_commits(void) {
    model m = begin_committed(NULL);
    MUST(commit_step(&m));
    MUST(pantile_wait(m.dataset));
    held = true;
    doomed = "run.zarr/zarr.json";
    MUST(commit_step(&m));
    held = false;
    FAILS(pantile_write(m.time, NULL, PANTILE_I64, (int64_t[]){7, 7}), PANTILE_E_IO, "zarr.json");
    doomed = NULL;
    MUST(pantile_rollback(m.dataset));
    end_job(&m);
}

/* A box for each column, and each in every tile. */
static void thousands_of_boxes(void) {
    const int64_t side = 48, levels = 50, shape[] = {0, side, side, levels}, own = side * side / ranks;
    pantile_context *io = start(NULL);
    pantile_dataset *dataset;
    pantile_layout *columns;
    int64_t(*starts)[3] = allocate(own, sizeof *starts), (*counts)[3] = allocate(own, sizeof *counts);
    double *cells = allocate(own * levels, sizeof *cells);
    for (int64_t i = 0, column = rank * own; i < own; i++, column++) {
        memcpy(starts[i], (int64_t[]){column / side, column % side, 0}, sizeof *starts);
        memcpy(counts[i], (int64_t[]){1, 1, levels}, sizeof *counts);
        for (int64_t level = 0; level < levels; level++) cells[i * levels + level] = value_at(column * levels + level);
    }
    MUST(pantile_layout_boxes(io, 3, own, *starts, *counts, NULL, NULL, &columns));
    MUST(pantile_open(io, "run.zarr", PANTILE_CREATE, BEHIND, &dataset));
    MUST(pantile_append(define(dataset, NULL, PANTILE_F64, 4, shape, "tile=1,48,48,1"), columns, PANTILE_F64, cells));
    MUST(pantile_commit(dataset));
    MUST(pantile_finalize(&io));
    free(starts);
    free(counts);
    free(cells);
}

static void first_commit_replaces_the_old_dataset_later(void) {
    pantile_context *io = start(NULL);
    test_block own = slab_of(io, 2, (int64_t[]){ROWS, COLUMNS}, 0);
    for (int round = 0; round < 2; round++) {
        pantile_dataset *dataset;
        MUST(pantile_open(io, "run.zarr", PANTILE_OVERWRITE, BEHIND, &dataset));
        pantile_array *u = define(dataset, "u", PANTILE_F64, 3, (int64_t[]){0, ROWS, COLUMNS}, NULL);
        for (int64_t step = 0; step <= round; step++) {
            held = step == 0;
            block_set(&own, (int64_t[]){ROWS, COLUMNS}, step * ROWS * COLUMNS);
            MUST(pantile_append(u, own.layout, PANTILE_F64, own.cells));
            MUST(pantile_commit(dataset));
            EXPECT(round || access("run.zarr", F_OK) != 0);
            MPI_Barrier(MPI_COMM_WORLD);
            held = false;
        }
        MUST(pantile_close(&dataset));
    }
    block_free(&own);
    MUST(pantile_finalize(&io));
}

static void failed_step_keeps_those_before_it(void) {
    model m = begin_committed(NULL);
    held = true;
    doomed = "/v/c/2/1/";
    for (int step = 0; step < 5; step++) {
        MUST(pantile_attribute_set_numbers(m.dataset, "u", "last", PANTILE_I32, 1, &step));
        if (step == 3) MUST(pantile_define_group(m.dataset, "late"));
        MUST(commit_step(&m));
    }
    held = false;
    FAILS(pantile_wait(m.dataset), PANTILE_E_IO, "cannot write run.zarr/v/c/2/1/0: Disk quota exceeded");
    EXPECT(steps_seen(m.io, "run.zarr") == 2);
    FAILS(pantile_test(m.dataset, NULL), PANTILE_E_IO, "in the background: rank ");
    FAILS(append_step(&m), PANTILE_E_IO, "quota");
    FAILS(pantile_commit(m.dataset), PANTILE_E_IO, "quota");
    doomed = NULL;
    MUST(pantile_rollback(m.dataset));
    EXPECT(pantile_array_length(m.field[2], 0) == 2);
    MUST(commit_step(&m));
    end_job(&m);
}

static void failed_commits(void) {
    model m = begin_committed(NULL);
    for (int stands = 0; stands < 2; stands++) {
        held = true;
        doomed = stands ? "/w/zarr.json" : "run.zarr/zarr.json";
        for (int step = 0; step < 3; step++) MUST(commit_step(&m));
        held = false;
        FAILS(pantile_wait(m.dataset), PANTILE_E_IO, stands ? "after a commit that stands" : "zarr.json");
        doomed = NULL;
        MUST(pantile_rollback(m.dataset));
        EXPECT(steps_seen(m.io, "run.zarr") == stands && pantile_array_length(m.time, 0) == stands);
    }
    /* Nobody asks, so the close tells. */
    held = true;
    doomed = "/u/c/1/";
    MUST(commit_step(&m));
    held = false;
    FAILS(end_model(&m), PANTILE_E_IO, "quota");
    MUST(pantile_finalize(&m.io));
}

static void every_write_may_fail(void) {
    model m = begin_committed(NULL);
    int64_t failures = 0;
    for (int turn = 0; turn < 12 * ranks; turn++) {
        writes_left = rank == turn % ranks ? turn / ranks * 3 : -1;
        pantile_status status = commit_step(&m);
        if (!status) status = commit_step(&m);
        if (!status) status = pantile_wait(m.dataset);
        writes_left = -1;
        failures += status != PANTILE_OK;
        if (status) FAILS(status, PANTILE_E_IO, "No space left");
        if (status) MUST(pantile_rollback(m.dataset));
        EXPECT(steps_seen(m.io, "run.zarr") == pantile_array_length(m.time, 0));
    }
    EXPECT(failures >= 2 * (int64_t)ranks);
    end_job(&m);
}

/* Each write gives the one shard to another rank. */
static void shard_that_changes_hands(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset;
    MUST(pantile_open(io, "run.zarr", PANTILE_CREATE, BEHIND, &dataset));
    pantile_array *rows = define(dataset, NULL, PANTILE_F64, 1, (int64_t[]){0}, "tile=64 shard=4096");
    for (int64_t turn = 0; turn < 40; turn++) {
        test_block own = block_of(io, &(pt_box){1, .high = {rank == turn % ranks ? 10 : 0}});
        block_set(&own, (int64_t[]){10}, 10 * turn);
        MUST(pantile_append(rows, own.layout, PANTILE_F64, own.cells));
        block_free(&own);
    }
    MUST(pantile_commit(dataset));
    MUST(pantile_finalize(&io));
}

static void staging_keeps_to_the_budget(void) {
    const int64_t shape[] = {0, 1024, 2048};
    static const char *const budgets[] = {"memory=24MiB", "memory=8MiB"}; /* for a step or two, and for none */
    for (int i = 0; i < PT_COUNT(budgets); i++) {
        pantile_context *io = start(budgets[i]);
        pantile_dataset *dataset;
        MUST(pantile_open(io, i ? "tight.zarr" : "run.zarr", PANTILE_CREATE, BEHIND, &dataset));
        pantile_array *u = define(dataset, NULL, PANTILE_F64, 3, shape, "tile=1,32,2048 shard=1,512,2048");
        test_block own = slab_of(io, 2, shape + 1, 1);
        for (int64_t step = 0; step < 6; step++) {
            block_set(&own, shape + 1, step * shape[1] * shape[2]);
            MUST(pantile_append(u, own.layout, PANTILE_F64, own.cells));
            MUST(pantile_commit(dataset));
        }
        MUST(pantile_wait(dataset));
        EXPECT(pantile_counter(io, "peak_memory") <= pantile_counter(io, "memory"));
        EXPECT((total(io, "tiles_sent") > 0) == (i == 1)); /* only a blocking write sends them compressed */
        block_free(&own);
        MUST(pantile_finalize(&io));
    }
}

static void threads_keep_to_the_budget(void) {
    int level;
    MPI_Query_thread(&level);
    int64_t before = process_status("Threads");
    for (int threads = 2; threads >= 0; threads--) {
        char options[96];
        snprintf(options, sizeof options, "compute_threads=1 io_threads=0 background_threads=%d", threads);
        model m = begin_model(start(options), "run.zarr", BEHIND);
        MUST(commit_step(&m));
        bool blocks = threads == 0 || level < MPI_THREAD_FUNNELED;
        EXPECT(!blocks || steps_seen(m.io, "run.zarr") == 3 - threads);
        for (int tries = 0; tries < 1000 && process_status("Threads") > before + threads; tries++) usleep(1000);
        EXPECT(process_status("Threads") == before + (blocks ? 0 : threads));
        end_job(&m);
    }
}

static void misuse_harms_nothing(void) {
    model m = begin_committed(NULL);
    held = true;
    MUST(commit_step(&m));
    FAILS(rank ? pantile_test(m.dataset, NULL) : pantile_wait(m.dataset), PANTILE_E_MISMATCH, "same collective call");
    FAILS(pantile_append(m.time, NULL, PANTILE_F64, &(double){1e300}), PANTILE_E_RANGE, "time");
    FAILS(pantile_commit(m.dataset), PANTILE_E_STATE, "before a rollback");
    held = false;
    MUST(pantile_rollback(m.dataset));
    MUST(commit_step(&m));
    MUST(append_step(&m));
    FAILS(end_model(&m), PANTILE_E_STATE, "closed without a commit");
    MUST(pantile_finalize(&m.io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(calls_return_before_anything_is_stored),
                               TEST(commit_of_cells_alone_is_pending_too),
                               TEST(first_commit_replaces_the_old_dataset_later),
                               TEST(failed_step_keeps_those_before_it),
                               TEST(failed_commits),
                               TEST(overwrite_waits_for_pending_commits),
                               TEST(thousands_of_boxes),
                               TEST(every_write_may_fail),
                               TEST(shard_that_changes_hands),
                               TEST(staging_keeps_to_the_budget),
                               TEST(threads_keep_to_the_budget),
                               TEST(misuse_harms_nothing)};
    spy = watch;
    return run_scenarios(argc, argv, getenv("PLAIN_INIT") ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED, cases,
                         PT_COUNT(cases));
}
