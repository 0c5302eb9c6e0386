/* Steps of many small arrays, and rows of particles, in the dataset that TEST_URI names. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/mpi/support.h"

enum { MOST_ARRAYS = 100, SIDE = 16, STEPS = 3 };

static pantile_dataset *open_uri(pantile_context *io, const char *suffix, pantile_mode mode) {
    char uri[1024];
    snprintf(uri, sizeof uri, "%s%s", getenv("TEST_URI"), suffix);
    return open_dataset(io, uri, mode);
}

static pantile_array *find_or_define(pantile_dataset *dataset, const char *name, pantile_type type, int ndim,
                                     const int64_t *shape, const char *options) {
    pantile_array *array;
    return pantile_find(dataset, name, &array) == PANTILE_OK ? array
                                                             : define(dataset, name, type, ndim, shape, options);
}

static double *values_from(int64_t position, int64_t count) {
    double *cells = allocate(count, sizeof *cells);
    for (int64_t i = 0; i < count; i++) cells[i] = value_at(position + i);
    return cells;
}

/* Arrays "v0", "v1" and so on take turns at these. A step of each has SIDE * SIDE cells. */
typedef enum { IN_SLABS, REPLICATED, IN_ROWS, ON_A_MESH, KINDS } kind;

typedef struct {
    pantile_context *io;
    pantile_dataset *dataset;
    test_block slab;
    pantile_layout *mesh;
    int count;
    pantile_array *arrays[MOST_ARRAYS];
} model;

static void open_model(model *m, const char *suffix, pantile_mode mode) {
    m->dataset = open_uri(m->io, suffix, mode);
    for (int i = 0; i < m->count; i++) {
        char name[16];
        snprintf(name, sizeof name, "v%d", i);
        m->arrays[i] = find_or_define(m->dataset, name, PANTILE_F32, 3 - (i % KINDS == IN_ROWS),
                                      (int64_t[]){0, SIDE, SIDE}, "steps_per_shard=1");
    }
}

/* Returns the collectives that the step took. */
static double add_step(const model *m, int64_t step) {
    double *whole = values_from(step * SIDE * SIDE, SIDE * SIDE), before = pantile_counter(m->io, "collectives");
    const pt_box *box = &m->slab.box;
    const double *own = whole + box->low[0] * SIDE;
    MUST(pantile_batch_begin(m->io));
    for (int i = 0; i < m->count; i++) {
        if (i % KINDS == IN_SLABS) MUST(pantile_append(m->arrays[i], m->slab.layout, PANTILE_F64, own));
        if (i % KINDS == REPLICATED) MUST(pantile_append(m->arrays[i], NULL, PANTILE_F64, whole));
        if (i % KINDS == ON_A_MESH) MUST(pantile_append(m->arrays[i], m->mesh, PANTILE_F64, whole));
        if (i % KINDS == IN_ROWS) MUST(pantile_append_rows(m->arrays[i], box->high[0] - box->low[0], PANTILE_F64, own));
    }
    MUST(pantile_batch_end(m->io));
    MUST(pantile_commit(m->dataset));
    free(whole);
    return pantile_counter(m->io, "collectives") - before;
}

static double read_all(const model *m) {
    enum { CELLS = STEPS * SIDE * SIDE };
    double *cells = allocate(m->count * CELLS, sizeof *cells), before = pantile_counter(m->io, "collectives");
    MUST(pantile_batch_begin(m->io));
    for (int i = 0; i < m->count; i++) MUST(pantile_read(m->arrays[i], NULL, PANTILE_F64, cells + i * CELLS));
    MUST(pantile_batch_end(m->io));
    for (int i = 0; i < m->count * CELLS; i++) EXPECT(cells[i] == value_at(i % CELLS));
    free(cells);
    return pantile_counter(m->io, "collectives") - before;
}

/* The collectives of each step, the last after a restart, and then of reading all. */
static void run_model(int count, const char *suffix, double collectives[STEPS + 1]) {
    model m = {start("sync=off"), .count = count};
    m.slab = slab_of(m.io, 2, (int64_t[]){SIDE, SIDE}, 0);
    int64_t indices[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) indices[i] = i % ranks == rank ? i : -1;
    MUST(pantile_layout_indices(m.io, 2, (int64_t[]){SIDE, SIDE}, 0, 2, SIDE * SIDE, indices, NULL, &m.mesh));
    for (int step = 0; step <= STEPS; step++) {
        if (step != 1) MUST(pantile_close(&m.dataset));
        if (step != 1) open_model(&m, suffix, step < STEPS ? PANTILE_UPDATE_OR_CREATE : PANTILE_READ);
        collectives[step] = step < STEPS ? add_step(&m, step) : read_all(&m);
    }
    block_free(&m.slab);
    MUST(pantile_finalize(&m.io));
}

static void collectives_do_not_grow_with_arrays(void) {
    double few[STEPS + 1], many[STEPS + 1];
    run_model(KINDS, "few.zarr", few);
    run_model(MOST_ARRAYS, "many.zarr", many);
    for (int i = 0; i <= STEPS; i++) {
        if (rank == 0) printf("%.0f %.0f\n", few[i], many[i]);
        /* A read that ends ten seconds after the open looks at the metadata again, once for all arrays. */
        double slack = i < STEPS ? 0 : MOST_ARRAYS / 4.0;
        EXPECT(few[i] > 0 && many[i] >= few[i] - slack && many[i] <= few[i] + slack);
    }
}

/* tests/test_meshes.py has the same function. Some ranks have none, and every fourth step all. */
static int64_t particles_of(int64_t step, int64_t holder) {
    return step % 4 == 1 || (step + holder) % 3 == 0 ? 0 : (step * 37 + holder * 101) % 150;
}

static void add_particles(pantile_context *io, pantile_array *const arrays[4]) {
    int64_t step = pantile_array_length(arrays[0], 0), first = pantile_array_length(arrays[1], 0), all = 0;
    for (int holder = 0; holder < ranks; all += particles_of(step, holder++))
        if (holder == rank) first += all;
    int64_t own = particles_of(step, rank);
    double *mass = values_from(first, own), *position = values_from(3 * first, 3 * own);
    MUST(pantile_batch_begin(io));
    MUST(pantile_append(arrays[0], NULL, PANTILE_I64, &all));
    MUST(pantile_append_rows(arrays[1], own, PANTILE_F64, own ? mass : NULL));
    MUST(pantile_append_rows(arrays[2], own, PANTILE_F64, own ? position : NULL));
    /* Other counts in the same batch, and the same array twice. */
    for (int i = 0; i < 2; i++) MUST(pantile_append_rows(arrays[3], rank % 2 == i, PANTILE_I32, &rank));
    MUST(pantile_batch_end(io));
    free(mass);
    free(position);
}

/* Ten more steps, on any number of ranks. */
static void particles(void) {
    pantile_context *io = start("sync=off");
    pantile_dataset *dataset = open_uri(io, "", PANTILE_UPDATE_OR_CREATE);
    const int64_t shape[] = {0, 3};
    pantile_array *arrays[] = {find_or_define(dataset, "count", PANTILE_I64, 1, shape, NULL),
                               find_or_define(dataset, "mass", PANTILE_F32, 1, shape, NULL),
                               find_or_define(dataset, "position", PANTILE_F64, 2, shape, "tile=32,2 shard=128,4"),
                               find_or_define(dataset, "ranks", PANTILE_U8, 1, shape, NULL)};
    for (int step = 0; step < 10; step++) {
        add_particles(io, arrays);
        MUST(pantile_commit(dataset));
    }
    /* Rows that are never committed must not show up after a restart. */
    MUST(pantile_append_rows(arrays[1], 2, PANTILE_F64, (double[]){-1, -1}));
    FAILS(pantile_finalize(&io), PANTILE_E_STATE, "");
}

static void wrong_rows(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "rows.zarr", PANTILE_CREATE);
    pantile_array *rows = define(dataset, "rows", PANTILE_I16, 2, (int64_t[]){0, 2}, NULL), *view;
    pantile_array *scalar = define(dataset, "scalar", PANTILE_I16, 0, NULL, NULL);
    const int cells[] = {rank, -rank}, wide[] = {0, rank == 2 ? 40000 : 0};
    MUST(pantile_append_rows(rows, 1, PANTILE_I32, cells));
    MUST(pantile_commit(dataset));
    MUST(pantile_select(rows, ":", &view));
    FAILS(pantile_append_rows(rows, rank == 1 ? -4 : 1, PANTILE_I32, cells), PANTILE_E_ARGUMENT, "cannot add -4 rows");
    FAILS(pantile_append_rows(rows, 1, PANTILE_I32, rank ? cells : NULL), PANTILE_E_ARGUMENT, "the buffer is NULL");
    FAILS(pantile_append_rows(rows, INT64_MAX, PANTILE_I32, cells), PANTILE_E_LIMIT, "rows.zarr/rows");
    FAILS(pantile_append_rows(view, 1, PANTILE_I32, cells), PANTILE_E_ARGUMENT, "only a whole array");
    FAILS(pantile_append_rows(scalar, 1, PANTILE_I32, cells), PANTILE_E_ARGUMENT, "only a whole array");
    FAILS(rank ? pantile_append_rows(rows, 1, PANTILE_I32, cells) : pantile_append(rows, NULL, PANTILE_I32, cells),
          PANTILE_E_MISMATCH, "the list of calls");
    EXPECT(pantile_array_length(rows, 0) == ranks);
    FAILS(pantile_append_rows(rows, 1, PANTILE_I32, wide), PANTILE_E_RANGE, "40000");
    FAILS(pantile_commit(dataset), PANTILE_E_STATE, "before a rollback");
    MUST(pantile_rollback(dataset));
    MUST(pantile_append_rows(rows, 1, PANTILE_I32, cells));
    MUST(pantile_commit(dataset));
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(collectives_do_not_grow_with_arrays), TEST(particles), TEST(wrong_rows)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
