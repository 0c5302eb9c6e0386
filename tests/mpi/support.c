#include "tests/mpi/support.h"

#include <stdio.h>
#include <stdlib.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

int rank, ranks;

int run_scenarios(int argc, char **argv, int thread_level, const test_case *cases, int count) {
    int level;
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable(); /* some modules leak and are unloaded at once, so no name can tell them */
    MPI_Init_thread(&argc, &argv, thread_level, &level);
    __lsan_enable();
#else
    MPI_Init_thread(&argc, &argv, thread_level, &level);
#endif
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int status = test_main(argc, argv, cases, count);
#ifdef __SANITIZE_ADDRESS__
    __lsan_do_leak_check(); /* now, while MPI's modules are loaded and their own leaks can be told by name */
#endif
    MPI_Finalize();
    return status;
}

void expect(bool holds, const char *what, const char *file, int line) {
    CU_assertImplementation(holds, (unsigned)line, what, file, "", CU_FALSE);
    if (holds) return;
    fprintf(stderr, "%s:%d: rank %d: %s\n  last message: %s\n", file, line, rank, what, pantile_message());
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    abort();
}

void expect_failure(pantile_status got, pantile_status wanted, const char *words, const char *file, int line) {
    char first[1024];
    snprintf(first, sizeof first, "%s", pantile_message());
    MPI_Bcast(first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
    expect(got == wanted, "the status is the one expected", file, line);
    expect(strstr(pantile_message(), words), words, file, line);
    expect(!strcmp(first, pantile_message()), "all ranks have one message", file, line);
}

double value_at(int64_t position) {
    return (double)((uint64_t)position * 48271U % 1000003U);
}

void *allocate(int64_t count, int64_t size) {
    void *memory = calloc((size_t)count + 1, (size_t)size);
    if (!memory) abort();
    return memory;
}

test_block block_of(pantile_context *io, const pt_box *box) {
    test_block block = {*box, NULL, pt_box_cells(box) ? allocate(pt_box_cells(box), sizeof(double)) : NULL};
    int64_t count[PT_MAX_DIMS];
    pt_box_extent(box, count);
    MUST(pantile_layout_box(io, box->ndim, box->low, count, NULL, &block.layout));
    return block;
}

test_block slab_of(pantile_context *io, int ndim, const int64_t *shape, int axis) {
    pt_box box;
    pt_box_whole(&box, ndim, shape);
    box.low[axis] = pt_share_start(shape[axis], rank, ranks);
    box.high[axis] = pt_share_start(shape[axis], rank + 1, ranks);
    return block_of(io, &box);
}

/* Sets the cells, or counts those that differ. */
static int64_t visit(const test_block *block, const int64_t *shape, int64_t offset, bool sets) {
    pt_box whole;
    pt_box_whole(&whole, block->box.ndim, shape);
    int64_t at[PT_MAX_DIMS], wrong = 0;
    double *cell = block->cells;
    for (bool more = cell && pt_box_first(&block->box, at); more; more = pt_box_next(&block->box, at), cell++) {
        double value = value_at(offset + pt_box_position(&whole, at));
        if (sets) *cell = value;
        wrong += *cell != value;
    }
    return wrong;
}

void block_set(const test_block *block, const int64_t *shape, int64_t offset) {
    visit(block, shape, offset, true);
}

void block_check(const test_block *block, pantile_array *array, const int64_t *shape, int64_t offset) {
    if (block->cells) memset(block->cells, 0xff, (size_t)pt_box_cells(&block->box) * sizeof(double));
    MUST(pantile_read(array, block->layout, PANTILE_F64, block->cells));
    EXPECT(visit(block, shape, offset, false) == 0);
}

void block_free(test_block *block) {
    pantile_layout_free(&block->layout);
    free(block->cells);
    block->cells = NULL;
}

pantile_context *start(const char *options) {
    pantile_context *io;
    MUST(pantile_init(MPI_COMM_WORLD, options, &io));
    return io;
}

pantile_dataset *open_dataset(pantile_context *io, const char *uri, pantile_mode mode) {
    pantile_dataset *dataset;
    MUST(pantile_open(io, uri, mode, NULL, &dataset));
    return dataset;
}

pantile_array *define(pantile_dataset *dataset, const char *name, pantile_type type, int ndim, const int64_t *shape,
                      const char *options) {
    static const char *const names[] = {"a", "b", "c", "d", "e"};
    pantile_array *array;
    MUST(pantile_define(dataset, name, type, ndim, shape, names, options, &array));
    return array;
}

pantile_array *find(pantile_dataset *dataset, const char *name) {
    pantile_array *array;
    MUST(pantile_find(dataset, name, &array));
    return array;
}

double reduced(pantile_array *array, const char *statistic, const char *options) {
    pantile_array *result;
    double value;
    MUST(pantile_reduce(array, statistic, options, &result));
    MUST(pantile_read(result, NULL, PANTILE_F64, &value));
    pantile_view_free(&result);
    return value;
}

double total(pantile_context *io, const char *statistic) {
    double value = pantile_counter(io, statistic);
    EXPECT(value >= 0);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

const char *least_budget(void) {
    static char option[64];
    const char *named = strstr(pantile_message(), "the least that works is memory=");
    EXPECT(named);
    snprintf(option, sizeof option, "%s", named ? strrchr(named, ' ') + 1 : "");
    return option;
}

int64_t process_status(const char *key) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    int64_t value = -1;
    while (status && fgets(line, sizeof line, status))
        if (!strncmp(line, key, strlen(key)) && line[strlen(key)] == ':')
            value = strtoll(line + strlen(key) + 1, NULL, 10);
    if (status) fclose(status);
    EXPECT(value >= 0);
    return value;
}
