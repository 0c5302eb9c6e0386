/* Whatever fails, and wherever, all ranks get one error, and what was committed stays whole. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/mpi/spy.h"
#include "tests/mpi/support.h"

/* The calls that still succeed, or negative for all. */
static atomic_long writes_left = -1, renames_left = -1;

static bool is_allowed(atomic_long *left) {
    long before = *left;
    while (before > 0 && !atomic_compare_exchange_weak(left, &before, before - 1)) continue;
    return before != 0;
}

static int fill_the_disk(spied what) {
    bool allowed =
        (what.call != SPY_WRITE || is_allowed(&writes_left)) && (what.call != SPY_RENAME || is_allowed(&renames_left));
    return allowed ? 0 : ENOSPC;
}

static const int64_t field[] = {96, 200}, stepped[] = {0, 96, 200};
enum { FIELD_CELLS = 96 * 200 };

static pantile_status append_step(pantile_array *array, const test_block *own) {
    block_set(own, field, pantile_array_length(array, 0) * FIELD_CELLS);
    return pantile_append(array, own->layout, PANTILE_F64, own->cells);
}

static void full_disk(void) {
    pantile_context *io = start("compute_threads=2");
    test_block own = slab_of(io, 2, field, 0);
    pantile_dataset *dataset = open_dataset(io, "steps.zarr", PANTILE_CREATE);
    pantile_array *u = define(dataset, "u", PANTILE_F64, 3, stepped, "tile=1,10,50 shard=1,20,100");
    MUST(append_step(u, &own));
    MUST(pantile_commit(dataset));
    for (int failing = 2; failing >= 0; failing -= 2) {
        char words[64];
        snprintf(words, sizeof words, "rank %d: cannot write steps.zarr/u/c/", failing);
        writes_left = rank == failing ? 1 : -1;
        FAILS(append_step(u, &own), PANTILE_E_IO, words);
        EXPECT(strstr(pantile_message(), "No space left on device"));
        writes_left = -1;
        FAILS(pantile_commit(dataset), PANTILE_E_STATE, "before a rollback");
        MUST(pantile_rollback(dataset));
        MUST(append_step(u, &own));
        MUST(pantile_commit(dataset));
    }
    MUST(append_step(u, &own));
    writes_left = 1;
    FAILS(pantile_commit(dataset), PANTILE_E_IO, "zarr.json: No space left on device");
    EXPECT(strstr(pantile_message(), "rank 0: cannot write steps.zarr/"));
    writes_left = -1;
    EXPECT(pantile_array_length(find(open_dataset(io, "steps.zarr", PANTILE_READ), "u"), 0) == 3);
    MUST(pantile_rollback(dataset));
    MUST(append_step(u, &own));
    MUST(pantile_commit(dataset));
    block_free(&own);
    MUST(pantile_finalize(&io));
}

/* Fails each write of a step in turn, on each rank, with all the others in the middle of their exchanges. */
static void fail_every_write(pantile_context *io, const char *uri, const char *options) {
    test_block own = slab_of(io, 2, field, 1);
    pantile_dataset *dataset = open_dataset(io, uri, PANTILE_CREATE);
    pantile_array *u = define(dataset, "u", PANTILE_F64, 3, stepped, options);
    MUST(pantile_commit(dataset));
    int failures = 0;
    for (int failing = 0; failing < ranks; failing++) {
        for (long allowed = 0;; allowed++, failures++) {
            writes_left = rank == failing ? allowed : -1;
            pantile_status status = append_step(u, &own);
            if (!status) status = pantile_commit(dataset);
            writes_left = -1;
            if (!status) break;
            FAILS(status, PANTILE_E_IO, "No space left on device");
            MUST(pantile_rollback(dataset));
        }
    }
    EXPECT(failures > 0 && pantile_array_length(u, 0) == ranks);
    block_free(&own);
}

static void every_write_fails(void) {
    pantile_context *io = start("sync=off");
    fail_every_write(io, "sharded.zarr", "tile=2,24,150 shard=4,48,150");
    fail_every_write(io, "plain.zarr", "tile=1,24,150 shard=none");
    fail_every_write(io, "shared.npy", NULL);
    MUST(pantile_finalize(&io));
}

static void failure_after_the_commit_point(void) {
    pantile_context *io = start(NULL);
    test_block own = slab_of(io, 2, field, 0);
    pantile_dataset *dataset = open_dataset(io, "steps.zarr", PANTILE_CREATE);
    pantile_array *u = define(dataset, "u", PANTILE_F64, 3, stepped, NULL);
    MUST(pantile_commit(dataset));
    MUST(append_step(u, &own));
    renames_left = 2; /* the mark and the root */
    FAILS(pantile_commit(dataset), PANTILE_E_IO, "the commit stands");
    renames_left = -1;
    MUST(pantile_rollback(dataset));
    EXPECT(pantile_array_length(u, 0) == 1);
    block_free(&own);
    MUST(pantile_finalize(&io));
}

/* As a kill would leave it: the root has the second step, and the array's own document does not. */
static void cut_commit(void) {
    pantile_context *io = start(NULL);
    test_block own = slab_of(io, 2, field, 0);
    pantile_dataset *dataset = open_dataset(io, "steps.zarr", PANTILE_CREATE);
    pantile_array *u = define(dataset, "u", PANTILE_F64, 3, stepped, NULL);
    MUST(append_step(u, &own));
    MUST(pantile_commit(dataset));
    MUST(append_step(u, &own));
    renames_left = 2;
    FAILS(pantile_commit(dataset), PANTILE_E_IO, "the commit stands");
    block_free(&own);
    FAILS(pantile_finalize(&io), PANTILE_E_IO, "No space left");
}

static void append_one_step(void) {
    pantile_context *io = start(NULL);
    test_block own = slab_of(io, 2, field, 0);
    pantile_dataset *dataset = open_dataset(io, "steps.zarr", PANTILE_UPDATE);
    MUST(append_step(find(dataset, "u"), &own));
    MUST(pantile_commit(dataset));
    block_free(&own);
    MUST(pantile_finalize(&io));
}

static void ranks_disagree(void) {
    const int64_t shape[] = {64, 64};
    bool odd = rank == 3;
    pantile_context *io = start(NULL), *other;
    pantile_dataset *dataset;
    pantile_array *a, *b;
    FAILS(pantile_init(MPI_COMM_WORLD, odd ? "memroy=1G" : "", &other), PANTILE_E_ARGUMENT,
          "rank 3: unknown option 'memroy'; the nearest is 'memory'");
    FAILS(pantile_open(io, odd ? "b.zarr" : "a.zarr", PANTILE_CREATE, NULL, &dataset), PANTILE_E_MISMATCH, "'uri'");
    dataset = open_dataset(io, "a.zarr", PANTILE_CREATE);
    FAILS(pantile_define(dataset, "u", PANTILE_F32, 2, shape, NULL, odd ? "tile=8,16" : "tile=8,8", &a),
          PANTILE_E_MISMATCH, "'tile' is not the same on all ranks");
    FAILS(pantile_define(dataset, "u", odd ? PANTILE_F32 : PANTILE_F64, 2, shape, NULL, NULL, &a), PANTILE_E_MISMATCH,
          "'type'");
    FAILS(pantile_define(dataset, "u", PANTILE_F32, 2 - odd, shape, NULL, NULL, &a), PANTILE_E_MISMATCH, "'shape'");
    FAILS(pantile_find(dataset, "u", &a), PANTILE_E_NOT_FOUND, "no arrays");

    a = define(dataset, "a", PANTILE_F64, 2, shape, NULL);
    b = define(dataset, "b", PANTILE_F64, 2, shape, NULL);
    test_block own = slab_of(io, 2, shape, 0);
    FAILS(pantile_attribute_set_text(dataset, "a", "units", odd ? "K" : "m"), PANTILE_E_MISMATCH, "attribute");
    FAILS(pantile_write(odd ? a : b, own.layout, PANTILE_F64, own.cells), PANTILE_E_MISMATCH, "'array'");
    FAILS(pantile_read(a, own.layout, PANTILE_F64, odd ? NULL : own.cells), PANTILE_E_ARGUMENT,
          "rank 3: a.zarr/a: the buffer is NULL");
    pantile_dataset *unopened;
    pantile_layout *unmade;
    pantile_tiles *undealt;
    FAILS(pantile_open(io, "a.zarr", PANTILE_READ, NULL, rank == 3 ? NULL : &unopened), PANTILE_E_ARGUMENT,
          "rank 3: the place for the dataset is NULL");
    FAILS(pantile_layout_box(io, 0, NULL, NULL, NULL, rank == 3 ? NULL : &unmade), PANTILE_E_ARGUMENT,
          "rank 3: the place for the layout");
    FAILS(pantile_tiles_open(a, PANTILE_F64, NULL, rank == 3 ? NULL : &undealt), PANTILE_E_ARGUMENT,
          "rank 3: the place for the iterator");
    FAILS((odd ? pantile_commit : pantile_rollback)(dataset), PANTILE_E_MISMATCH, "the same collective call");
    FAILS(odd ? pantile_commit(dataset) : pantile_write(a, own.layout, PANTILE_F64, own.cells), PANTILE_E_MISMATCH,
          "the same collective call");
    block_free(&own);
    FAILS(pantile_finalize(&io), PANTILE_E_STATE, "a.zarr was closed before its first commit, so it was not created");
}

static void wrong_arguments(void) {
    const int64_t shape[] = {8, 8}, vast[] = {(int64_t)1 << 40, (int64_t)1 << 40};
    double cells[81] = {0};
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_CREATE);
    pantile_array *array = define(dataset, "u", PANTILE_F64, 2, shape, NULL), *other;
    MUST(pantile_commit(dataset));
    FAILS(pantile_define(dataset, "u", PANTILE_F64, 2, shape, NULL, NULL, &other), PANTILE_E_EXISTS,
          "'u' is already an array");
    FAILS(pantile_define(dataset, "u/v", PANTILE_F64, 2, shape, NULL, NULL, &other), PANTILE_E_EXISTS,
          "'u' is already an array");
    FAILS(pantile_define(dataset, "../v", PANTILE_F64, 2, shape, NULL, NULL, &other), PANTILE_E_ARGUMENT, "..");
    FAILS(pantile_define(dataset, "v", PANTILE_F64, 2, vast, NULL, NULL, &other), PANTILE_E_LIMIT, "overflows");
    FAILS(pantile_define(dataset, "v", PANTILE_F64, 17, shape, NULL, NULL, &other), PANTILE_E_LIMIT, "limit of 16");
    FAILS(pantile_define(dataset, "v", 99, 2, shape, NULL, NULL, &other), PANTILE_E_ARGUMENT, "99 is no pantile_type");
    FAILS(pantile_define(dataset, "v", PANTILE_U8, 2, shape, NULL, "fill=300", &other), PANTILE_E_ARGUMENT, "fill=300");
    FAILS(pantile_open(io, "a.zarr/u", PANTILE_UPDATE, NULL, &(pantile_dataset *){NULL}), PANTILE_E_ARGUMENT,
          "inside another dataset");
    FAILS(pantile_resize(array, vast), PANTILE_E_LIMIT, "overflows");
    FAILS(pantile_select(array, "1,2,3", &other), PANTILE_E_ARGUMENT, "only 2 dimensions");
    FAILS(pantile_reduce(array, "mean", "axis=time", &other), PANTILE_E_ARGUMENT,
          "no axis 'time'; the axes are 0 or a, 1 or b");

    pantile_layout *layout;
    FAILS(pantile_layout_box(io, 2, (int64_t[]){0, -1}, shape, NULL, &layout), PANTILE_E_ARGUMENT, "the start -1");
    MUST(pantile_layout_box(io, 2, (int64_t[]){0, rank}, shape, NULL, &layout));
    FAILS(pantile_read(array, layout, PANTILE_F64, cells), PANTILE_E_ARGUMENT, "along its axis 1, whose length is 8");
    MUST(pantile_layout_box(io, 1, (int64_t[]){0}, shape, NULL, &layout));
    FAILS(pantile_read(array, layout, PANTILE_F64, cells), PANTILE_E_ARGUMENT, "1 dimensions where 2 are needed");
    FAILS(pantile_write(find(open_dataset(io, "a.zarr", PANTILE_READ), "u"), NULL, PANTILE_F64, cells),
          PANTILE_E_ACCESS, "reading only");
    FAILS(pantile_copy(array, find(open_dataset(io, "a.zarr/u", PANTILE_READ), NULL)), PANTILE_E_ACCESS,
          "reading only");
    FAILS(pantile_copy(find(open_dataset(io, "a.zarr/u", PANTILE_READ), NULL), array), PANTILE_E_ARGUMENT,
          "into itself");
    MUST(pantile_finalize(&io));
}

/* One flipped bit, which only one rank sees, while the others wait for that rank's tiles. */
static void damaged_tile(void) {
    pantile_context *io = start(NULL);
    test_block own = slab_of(io, 2, field, 1);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_F64, 2, field, "tile=2,200 shard=none"), *mean;
    block_set(&own, field, 0);
    MUST(pantile_write(array, own.layout, PANTILE_F64, own.cells));
    MUST(pantile_commit(dataset));
    FILE *file = rank == 0 ? fopen("a.zarr/c/20/0", "r+b") : NULL;
    EXPECT(rank || (file && fputc(0x55, file) == 0x55 && fclose(file) == 0));
    const char *words = "a.zarr/c/20/0: tile (20, 0): its crc32c checksum does not match";
    FAILS(pantile_read(array, own.layout, PANTILE_F64, own.cells), PANTILE_E_DAMAGED, words);
    MUST(pantile_reduce(array, "mean", NULL, &mean));
    FAILS(pantile_read(mean, NULL, PANTILE_F64, own.cells), PANTILE_E_DAMAGED, words);
    pantile_tiles *tiles;
    const void *cells;
    MUST(pantile_tiles_open(array, PANTILE_F64, NULL, &tiles));
    while (pantile_tiles_next(tiles, &cells, NULL, NULL) == PANTILE_OK && cells) continue;
    FAILS(pantile_tiles_close(&tiles), PANTILE_E_DAMAGED, words);

    MUST(pantile_write(array, own.layout, PANTILE_F64, (block_set(&own, field, 0), own.cells)));
    block_check(&own, array, field, 0);
    block_free(&own);
    MUST(pantile_finalize(&io));
}

static int refuse_to_grow(spied what) {
    return what.call == SPY_TRUNCATE ? EFBIG : 0;
}

static void file_cannot_grow(void) {
    const int64_t longer[] = {128, 64};
    pantile_context *io = start(NULL);
    pantile_dataset *file = open_dataset(io, "small.npy", PANTILE_UPDATE);
    spy = refuse_to_grow;
    for (int i = 0; i < 2; i++) FAILS(pantile_resize(find(file, NULL), longer), PANTILE_E_IO, "too large");
    spy = NULL;
    MUST(pantile_commit(file));
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(full_disk),       TEST(every_write_fails), TEST(failure_after_the_commit_point),
                               TEST(cut_commit),      TEST(append_one_step),   TEST(ranks_disagree),
                               TEST(wrong_arguments), TEST(damaged_tile),      TEST(file_cannot_grow)};
    spy = fill_the_disk;
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
