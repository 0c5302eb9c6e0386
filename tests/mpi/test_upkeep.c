/* Consolidating and vacuuming a TileDB array from a program that goes on using it. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/mpi/spy.h"
#include "tests/mpi/support.h"

static const int64_t field[] = {16, 32};

static void add_steps(pantile_context *io, pantile_dataset *dataset, int count) {
    pantile_array *u = find(dataset, "u");
    test_block own = slab_of(io, 2, field, 0);
    for (int step = 0; step < count; step++) {
        block_set(&own, field, pantile_array_length(u, 0) * field[0] * field[1]);
        MUST(pantile_append(u, own.layout, PANTILE_F64, own.cells));
        MUST(pantile_commit(dataset));
    }
    block_free(&own);
}

static void check_steps(pantile_context *io, pantile_dataset *dataset, int64_t steps) {
    int64_t shape[] = {steps, field[0], field[1]};
    test_block own = slab_of(io, 3, shape, 2);
    block_check(&own, find(dataset, "u"), shape, 0);
    block_free(&own);
}

static pantile_dataset *create(pantile_context *io) {
    pantile_dataset *dataset = open_dataset(io, "a.tiledb", PANTILE_CREATE);
    define(dataset, "u", PANTILE_F64, 3, (int64_t[]){0, field[0], field[1]}, "tile=2,8,32 codec=none");
    add_steps(io, dataset, 3);
    return dataset;
}

static void between_appends(void) {
    pantile_context *io = start("sync=off");
    pantile_dataset *dataset = create(io);
    const char *text;
    for (int turn = 1; turn <= 3; turn++) {
        MUST(pantile_consolidate(dataset, turn == 2 ? "codec=lz4" : NULL, &text));
        EXPECT(strstr(text, turn == 1 ? "merged 3 into 1" : "merged 4 into 1"));
        MUST(pantile_vacuum(dataset, NULL, NULL));
        check_steps(io, dataset, 3 * (int64_t)turn);
        add_steps(io, dataset, 3);
    }
    MUST(pantile_history(dataset, &text));
    EXPECT(strstr(text, "regions"));
    MUST(pantile_finalize(&io));
}

static void misuse(void) {
    pantile_context *io = start("sync=off");
    pantile_dataset *dataset = create(io), *other = open_dataset(io, "a.tiledb", PANTILE_UPDATE);
    FAILS(pantile_vacuum(open_dataset(io, "a.tiledb", PANTILE_READ), NULL, NULL), PANTILE_E_ACCESS, "reading");
    FAILS(pantile_consolidate(dataset, rank ? "mode=commits" : NULL, NULL), PANTILE_E_MISMATCH, "mode");
    FAILS(pantile_consolidate(dataset, "shuffle=bit", NULL), PANTILE_E_ARGUMENT, "beside a codec");
    pantile_tiles *tiles;
    MUST(pantile_tiles_open(find(dataset, "u"), PANTILE_F64, NULL, &tiles));
    FAILS(pantile_vacuum(dataset, NULL, NULL), PANTILE_E_STATE, "iterators");
    MUST(pantile_tiles_close(&tiles));
    static const double step[16 * 32];
    pantile_array *first;
    MUST(pantile_select(find(other, "u"), "0", &first));
    MUST(pantile_write(first, NULL, PANTILE_F64, step));
    FAILS(pantile_consolidate(other, NULL, NULL), PANTILE_E_STATE, "commit or roll back");
    FAILS(pantile_consolidate(dataset, "codec=zstd", NULL), PANTILE_E_CONFLICT, "is not committed");
    MUST(pantile_vacuum(dataset, "older_than=0", NULL));
    FAILS(pantile_commit(other), PANTILE_E_CONFLICT, "vacuum");
    MUST(pantile_rollback(other));
    /* TileDB could not read a fragment with the filters that this one knows. */
    MUST(pantile_consolidate(dataset, "codec=zstd", NULL));
    FAILS(pantile_write(first, NULL, PANTILE_F64, step), PANTILE_E_CONFLICT, "open it again");
    MUST(pantile_rollback(other));
    check_steps(io, dataset, 3);
    MUST(pantile_finalize(&io));
}

static long changes_left;

static int kill_at_the_last_change(spied what) {
    if ((what.call == SPY_RENAME || what.call == SPY_UNLINK) && !strstr(what.path, "pantile-") && !changes_left--)
        raise(SIGKILL);
    return 0;
}

static void killed(void) {
    const char *verb = getenv("TEST_VERB"), *changes = getenv("KILL_AFTER");
    EXPECT(verb && changes);
    if (!verb || !changes) return;
    pantile_context *io = start("sync=off io_threads=0");
    pantile_dataset *dataset = open_dataset(io, "killed.tiledb", PANTILE_UPDATE);
    changes_left = strtol(changes, NULL, 10);
    spy = kill_at_the_last_change;
    MUST((strcmp(verb, "vacuum") ? pantile_consolidate : pantile_vacuum)(dataset, getenv("TEST_OPTIONS"), NULL));
    spy = NULL;
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(between_appends), TEST(misuse), TEST(killed)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
