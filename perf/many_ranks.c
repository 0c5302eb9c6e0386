/* Each rank writes a block of 16 x 24 x 20 cells, and all read and reduce them in several ways and check the results.
 * For each call it prints the most that any rank counts, as CSV.
 *
 *     mpirun -np 64 many_ranks TARGET...    # each with the suffix of its format */
#include <pantile.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t block[] = {16, 24, 20};
static const char *const counters[] = {"requests", "collectives", "messages", "bytes_sent"};
enum { COUNTERS = sizeof counters / sizeof *counters, PEAK = COUNTERS, RESIDENT, FIGURES };

static int rank, ranks;
static int64_t shape[3];
static pantile_context *io;

static void require(bool holds, const char *complaint) {
    if (holds) return;
    fprintf(stderr, "many_ranks: %s\n", complaint);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void check(pantile_status status) {
    require(status == PANTILE_OK, pantile_message());
}

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    require(memory, "out of memory");
    return memory;
}

/* getrusage would count what the launcher had before it became this program. */
static double most_resident(void) {
    char line[256] = "";
    FILE *status = fopen("/proc/self/status", "r");
    require(status, "there is no /proc/self/status");
    while (fgets(line, sizeof line, status) && strncmp(line, "VmHWM:", 6) != 0) continue;
    fclose(status);
    return 1024 * strtod(line + 6, NULL);
}

/* Counts are since the last report. Memory is the most so far. */
static void report(const char *target, const char *call) {
    static double before[COUNTERS];
    double figures[FIGURES];
    for (int i = 0; i < COUNTERS; i++) {
        figures[i] = pantile_counter(io, counters[i]) - before[i];
        before[i] += figures[i];
    }
    figures[PEAK] = pantile_counter(io, "peak_memory");
    figures[RESIDENT] = most_resident();
    MPI_Allreduce(MPI_IN_PLACE, figures, FIGURES, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank > 0) return;
    printf("%s,%s", target, call);
    for (int i = 0; i < FIGURES; i++) printf(",%.0f", figures[i]);
    puts("");
}

typedef struct {
    int64_t start[3], count[3], size;
    pantile_layout *layout;
    double *cells;
} part;

static double value_at(int64_t z, int64_t y, int64_t x) {
    return (double)(((z * shape[1] + y) * shape[2] + x) * 48271 % 1000003);
}

static double value_in(const part *own, int64_t i) {
    return value_at(own->start[0] + i / own->count[2] / own->count[1],
                    own->start[1] + i / own->count[2] % own->count[1], own->start[2] + i % own->count[2]);
}

/* The rank's block, and `halo` cells around it. */
static part make_part(const int *blocks, int64_t halo) {
    part own = {.size = 1};
    for (int d = 2, rest = rank; d >= 0; rest /= blocks[d--]) {
        int64_t low = rest % blocks[d] * block[d] - halo, high = low + block[d] + 2 * halo;
        own.start[d] = low < 0 ? 0 : low;
        own.size *= own.count[d] = (high > shape[d] ? shape[d] : high) - own.start[d];
    }
    own.cells = allocate(own.size, sizeof *own.cells);
    check(pantile_layout_box(io, 3, own.start, own.count, NULL, &own.layout));
    return own;
}

static void read_part(pantile_array *array, const part *own) {
    for (int64_t i = 0; i < own->size; i++) own->cells[i] = -1;
    check(pantile_read(array, own->layout, PANTILE_F64, own->cells));
    for (int64_t i = 0; i < own->size; i++) require(own->cells[i] == value_in(own, i), "a read gave a wrong cell");
}

/* All ranks read the same cells, as they would a mask, and then under a condition. */
static void read_by_all(pantile_array *array) {
    const part corner = {.count = {10, 14, 20}, .size = 2800};
    pantile_array *plain, *large;
    double *cells = allocate(2 * corner.size, sizeof *cells), *masked = cells + corner.size;
    check(pantile_select(array, ":10,:14,:20", &plain));
    check(pantile_where(plain, "value > 500000", "fill=0", &large));
    check(pantile_read(plain, NULL, PANTILE_F64, cells));
    check(pantile_read(large, NULL, PANTILE_F64, masked));
    for (int64_t i = 0; i < corner.size; i++)
        require(cells[i] == value_in(&corner, i) && masked[i] == (cells[i] > 500000 ? cells[i] : 0),
                "a read by all gave a wrong cell");
    pantile_view_free(&large);
    pantile_view_free(&plain);
    free(cells);
}

static void sum_for_all(pantile_array *array, double expected) {
    pantile_array *sum;
    double found;
    check(pantile_reduce(array, "sum", NULL, &sum));
    check(pantile_read(sum, NULL, PANTILE_F64, &found));
    require(found == expected, "the sum is wrong");
    pantile_view_free(&sum);
}

/* The ranks at the start of the first axis get their blocks' part of the sum along it. */
static void sum_along(pantile_array *array, const part *own, pantile_layout *surface) {
    pantile_array *sum;
    double *found = allocate(block[1] * block[2], sizeof *found);
    check(pantile_reduce(array, "sum", "axis=0", &sum));
    check(pantile_read(sum, surface, PANTILE_F64, found));
    for (int64_t i = 0; own->start[0] == 0 && i < block[1] * block[2]; i++) {
        for (int64_t z = 0; z < shape[0]; z++)
            found[i] -= value_at(z, own->start[1] + i / block[2], own->start[2] + i % block[2]);
        require(found[i] == 0, "a sum along an axis is wrong");
    }
    pantile_view_free(&sum);
    free(found);
}

static void write_to(const char *target, const part *own) {
    pantile_dataset *dataset;
    pantile_array *array;
    check(pantile_open(io, target, PANTILE_CREATE, NULL, &dataset));
    /* Tiles and shards cut across the blocks. */
    const char *options = strstr(target, ".zarr")  ? "tile=10,14,12 shard=20,28,24"
                          : strstr(target, ".npy") ? NULL
                                                   : "tile=10,14,12";
    check(pantile_define(dataset, NULL, PANTILE_F64, 3, shape, NULL, options, &array));
    report(target, "create");
    check(pantile_write(array, own->layout, PANTILE_F64, own->cells));
    report(target, "write");
    check(pantile_commit(dataset));
    check(pantile_close(&dataset));
    report(target, "commit");
}

static void read_from(const char *target, const part *own, const part *wider, pantile_layout *surface, double total) {
    pantile_dataset *dataset;
    pantile_array *array;
    check(pantile_open(io, target, PANTILE_READ, NULL, &dataset));
    check(pantile_find(dataset, NULL, &array));
    report(target, "open");
    read_part(array, wider);
    report(target, "read");
    read_by_all(array);
    report(target, "reads by all");
    sum_for_all(array, total);
    report(target, "sum for all");
    sum_along(array, own, surface);
    report(target, "sum along an axis");
    check(pantile_close(&dataset));
    report(target, "close");
}

int main(int argc, char **argv) {
    int level, blocks[3] = {0};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 3, blocks);
    for (int d = 0; d < 3; d++) shape[d] = blocks[d] * block[d];
    if (rank == 0) puts("target,call,requests,collectives,messages,bytes_sent,peak_memory,resident_memory");
    check(pantile_init(MPI_COMM_WORLD, NULL, &io));
    report("", "init");
    part own = make_part(blocks, 0);
    report("", "layout");
    part wider = make_part(blocks, 2);
    pantile_layout *surface;
    check(pantile_layout_boxes(io, 2, own.start[0] == 0, own.start + 1, own.count + 1, NULL, NULL, &surface));
    double total = 0;
    for (int64_t i = 0; i < own.size; i++) total += own.cells[i] = value_in(&own, i);
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    report("", "more layouts");
    for (int i = 1; i < argc; i++) {
        write_to(argv[i], &own);
        read_from(argv[i], &own, &wider, surface, total);
    }
    check(pantile_finalize(&io));
    free(own.cells);
    free(wider.cells);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
