/* What operations cost: requests, messages, memory and threads. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/mpi/support.h"

/* These scenarios read in.zarr, which the Python test has made with the values of value_at. */
static pantile_array *open_input(pantile_context *io) {
    return find(open_dataset(io, "in.zarr", PANTILE_READ), NULL);
}

/* In a file of its name: on stdout, another rank's half of a line may come first. */
static void save_total(pantile_context *io, const char *statistic) {
    double value = total(io, statistic);
    if (rank != 0) return;
    FILE *file = fopen(statistic, "w");
    EXPECT(file && fprintf(file, "%.0f\n", value) > 0 && fclose(file) == 0);
}

static void overlapping_readers(void) {
    const int64_t shape[] = {64, 512, 512}, row = 128 * (int64_t)(rank / 2), column = 256 * (int64_t)(rank % 2);
    pt_box box = {3, {0, row - 3, column - 3}, {64, row + 131, column + 259}}, whole = {3, .high = {64, 512, 512}};
    pt_box_clip(&box, &whole);
    pantile_context *io = start(NULL);
    test_block own = block_of(io, &box);
    block_check(&own, open_input(io), shape, 0);
    save_total(io, "bytes_fetched");
    save_total(io, "tiles_sent");
    save_total(io, "pieces_sent");
    save_total(io, "tiles_decoded");
    block_free(&own);
    MUST(pantile_finalize(&io));
}

static bool ranks_are_nodes;

/* Stands in for MPI's own. */
int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *node) {
    return ranks_are_nodes ? MPI_Comm_split(comm, rank, key, node) : PMPI_Comm_split_type(comm, type, key, info, node);
}

/* Two ranks read halves of tiles of noise, of few bits and of one value, and then all but a sliver of the last. */
static void check_exchange(const char *uri, const bool goes_stored[4]) {
    const int64_t shape[] = {4, 4096};
    double *cells = allocate(shape[0] * shape[1], sizeof *cells);
    uint64_t state = 1;
    for (int64_t i = 0; i < 4 * shape[1]; i++)
        cells[i] = i < 2 * shape[1] ? (double)(test_random(&state) >> (i < shape[1] ? 11 : 56)) : 1;
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, uri, PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_F64, 2, shape, "tile=1,4096");
    MUST(pantile_write(array, NULL, PANTILE_F64, cells));
    MUST(pantile_commit(dataset));
    for (int64_t tile = 0; tile < 4; tile++) {
        int64_t split = tile == 3 ? 16 : 2048;
        test_block own = block_of(io, &(pt_box){2, {tile, rank ? split : 0}, {tile + 1, rank ? 4096 : split}});
        double stored = total(io, "tiles_sent"), pieces = total(io, "pieces_sent");
        MUST(pantile_read(array, own.layout, PANTILE_F64, own.cells));
        EXPECT(own.cells[0] == cells[tile * 4096 + own.box.low[1]]);
        EXPECT(total(io, "tiles_sent") - stored == goes_stored[tile]);
        EXPECT(total(io, "pieces_sent") - pieces == !goes_stored[tile]);
        block_free(&own);
    }
    free(cells);
    MUST(pantile_finalize(&io));
}

static void exchange_is_chosen_per_tile(void) {
    check_exchange("a.zarr", (bool[]){false, false, true, false});
    ranks_are_nodes = true;
    check_exchange("far.zarr", (bool[]){false, true, true, false});
    ranks_are_nodes = false;
}

static void small_fields_are_spread(void) {
    enum { FIELDS = 100 };
    const int64_t shape[] = {16, 16};
    pantile_context *io = start("sync=off");
    test_block own = slab_of(io, 2, shape, 0);
    block_set(&own, shape, 0);
    pantile_dataset *dataset = open_dataset(io, "fields.zarr", PANTILE_CREATE);
    pantile_array *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", i);
        fields[i] = define(dataset, name, PANTILE_F32, 2, shape, NULL);
    }
    MUST(pantile_batch_begin(io));
    for (int i = 0; i < FIELDS; i++) MUST(pantile_write(fields[i], own.layout, PANTILE_F64, own.cells));
    MUST(pantile_batch_end(io));
    EXPECT(fabs(pantile_counter(io, "objects_stored") - (double)FIELDS / ranks) <= 2);
    MUST(pantile_commit(dataset));
    block_free(&own);
    MUST(pantile_finalize(&io));
}

/* In KiB. The kernel's peak starts again from here. */
static int64_t start_measuring(void) {
    FILE *file = fopen("/proc/self/clear_refs", "w");
    EXPECT(file && fputs("5", file) >= 0 && fclose(file) == 0);
    return process_status("VmRSS");
}

static pantile_status rechunk(pantile_context *io) {
    pantile_array *source = open_input(io), *copy;
    pantile_dataset *target = open_dataset(io, "out.zarr", PANTILE_OVERWRITE);
    MUST(pantile_define_like(target, NULL, source, "tile=1024,16,16", &copy));
    pantile_status status = pantile_copy(source, copy);
    return status ? status : pantile_commit(target);
}

static void rechunk_within_budget(void) {
    int64_t before = start_measuring();
    pantile_context *io = start("memory=32MiB");
    MUST(rechunk(io));
    EXPECT(pantile_counter(io, "peak_memory") <= 32 << 20 && pantile_counter(io, "passes") > 1);
    EXPECT(process_status("VmHWM") - before <= 40 << 10);
    MUST(pantile_finalize(&io));

    io = start("memory=1MiB");
    FAILS(rechunk(io), PANTILE_E_MEMORY, "the least that works is memory=");
    EXPECT(total(io, "tiles_decoded") == 0);
    if (rank == 0) puts(least_budget());
    pantile_finalize(&io);
}

static void ten_times_the_budget(void) {
    int64_t before = start_measuring();
    pantile_context *io = start("memory=24MiB compute_threads=4");
    pantile_array *source = open_input(io), *variance, *copy;
    pantile_dataset *target = open_dataset(io, "out.zarr", PANTILE_CREATE);
    MUST(pantile_define_like(target, "copy", source, NULL, &copy));
    MUST(pantile_copy(source, copy));
    EXPECT(reduced(copy, "sum", NULL) == reduced(source, "sum", NULL));
    MUST(pantile_reduce(source, "var", "axis=2", &variance));
    MUST(pantile_define_like(target, "variance", variance, NULL, &copy));
    MUST(pantile_copy(variance, copy));
    MUST(pantile_commit(target));
    EXPECT(pantile_counter(io, "peak_memory") <= 24 << 20);
    EXPECT(process_status("VmHWM") - before <= 30 << 10);
    MUST(pantile_finalize(&io));
}

static void count_threads(void *most, double fraction) {
    (void)fraction;
    *(int64_t *)most = pt_max(*(int64_t *)most, process_status("Threads"));
}

static int64_t extra_threads(const char *budget) {
    static const char *const targets[][2] = {{"a.zarr", ""},
                                             {"a.zarr", "codec=lz4"},
                                             {"a.zarr", "shuffle=bit"},
                                             {"a.zarr", "shuffle=none"},
                                             {"a.zarr", "codec=gzip"},
                                             {"a.tiledb", ""},
                                             {"a.tiledb", "codec=lz4 checksum=on"},
                                             {"a.npy", ""}};
    const int64_t shape[] = {1024, 1024};
    int64_t before = process_status("Threads"), most = 0;
    pantile_context *io = start(budget);
    pantile_on_progress(io, count_threads, &most);
    test_block own = slab_of(io, 2, shape, 1);
    for (int i = 0; i < PT_COUNT(targets); i++) {
        pantile_dataset *dataset = open_dataset(io, targets[i][0], PANTILE_OVERWRITE);
        pantile_array *array =
            define(dataset, strstr(targets[i][0], "tiledb") ? "v" : NULL, PANTILE_F32, 2, shape, targets[i][1]);
        block_set(&own, shape, 0);
        MUST(pantile_write(array, own.layout, PANTILE_F64, own.cells));
        MUST(pantile_commit(dataset));
        block_check(&own, array, shape, 0);
        EXPECT(reduced(array, "count", NULL) == 1 << 20);
        MUST(pantile_close(&dataset));
    }
    block_free(&own);
    MUST(pantile_finalize(&io));
    return most - before;
}

static void threads_within_budget(void) {
    EXPECT(extra_threads("io_threads=0 compute_threads=1") == 0);
    EXPECT(extra_threads("io_threads=1 compute_threads=1") == 1);
}

static void no_threads_after_plain_init(void) {
    EXPECT(extra_threads("io_threads=2 compute_threads=4") == 0);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(overlapping_readers),        TEST(exchange_is_chosen_per_tile),
                               TEST(small_fields_are_spread),    TEST(rechunk_within_budget),
                               TEST(ten_times_the_budget),       TEST(threads_within_budget),
                               TEST(no_threads_after_plain_init)};
    bool plain = argc > 1 && !strcmp(argv[1], "no_threads_after_plain_init");
    return run_scenarios(argc, argv, plain ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
