/* Heat spreads through a cube from a hot spot. Each rank holds a block with a halo. Every few iterations the field
 * goes out in the background as one more step of a history, and now and then into a checkpoint. Run again, on any
 * number of ranks, it goes on from that.
 *
 *     mpirun -np 4 heat out.zarr [CELLS_A_SIDE [STEPS]] */
#include <math.h>
#include <pantile.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ITERATIONS_PER_STEP = 10, STEPS_PER_CHECKPOINT = 4 };

typedef struct {
    MPI_Comm grid;
    int64_t side, start[3], count[3], stride[3], cells;
    MPI_Datatype face[3];
    double *now, *next; /* with a halo of one cell */
} block;

static void quit(const char *why) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) fprintf(stderr, "heat: %s\n", why);
    MPI_Finalize();
    exit(EXIT_FAILURE);
}

/* Every rank gets the same status, so all can leave together. */
static void check(pantile_status status) {
    if (status != PANTILE_OK) quit(pantile_message());
}

static void divide_cube(block *b) {
    int ranks, parts[3] = {0}, periodic[3] = {1, 1, 1}, place[3], padded[3];
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 3, parts);
    MPI_Cart_create(MPI_COMM_WORLD, 3, parts, periodic, 0, &b->grid);
    MPI_Cart_get(b->grid, 3, parts, periodic, place);
    b->cells = 1;
    for (int d = 2; d >= 0; d--) {
        b->start[d] = b->side * place[d] / parts[d];
        b->count[d] = b->side * (place[d] + 1) / parts[d] - b->start[d];
        padded[d] = (int)b->count[d] + 2;
        b->stride[d] = b->cells;
        b->cells *= padded[d];
    }
    for (int d = 0; d < 3; d++) {
        int face[3] = {padded[0], padded[1], padded[2]}, corner[3] = {0};
        face[d] = 1;
        MPI_Type_create_subarray(3, padded, face, corner, MPI_ORDER_C, MPI_DOUBLE, &b->face[d]);
        MPI_Type_commit(&b->face[d]);
    }
}

static void heat_the_middle(const block *b) {
    for (int64_t at = 0; at < b->cells; at++) {
        double distance = 0;
        for (int d = 0; d < 3; d++) {
            int64_t cell = b->start[d] + at / b->stride[d] % (b->count[d] + 2) - 1;
            distance += pow(((double)cell + 0.5) / (double)b->side - 0.5, 2);
        }
        b->now[at] = 280 + 100 * exp(-distance / 0.01);
    }
}

static void exchange_halos(const block *b) {
    for (int d = 0; d < 3; d++) {
        int before, after;
        MPI_Cart_shift(b->grid, d, 1, &before, &after);
        double *first = b->now + b->stride[d], *last = b->now + b->count[d] * b->stride[d];
        MPI_Sendrecv(last, 1, b->face[d], after, 0, b->now, 1, b->face[d], before, 0, b->grid, MPI_STATUS_IGNORE);
        MPI_Sendrecv(first, 1, b->face[d], before, 0, last + b->stride[d], 1, b->face[d], after, 0, b->grid,
                     MPI_STATUS_IGNORE);
    }
}

static void iterate(block *b) {
    exchange_halos(b);
    int64_t plane = b->stride[0], row = b->stride[1];
    for (int64_t z = 1; z <= b->count[0]; z++) {
        for (int64_t y = 1; y <= b->count[1]; y++) {
            const double *u = b->now + z * plane + y * row;
            for (int64_t x = 1; x <= b->count[2]; x++)
                b->next[z * plane + y * row + x] =
                    0.25 * u[x] + 0.125 * (u[x - 1] + u[x + 1] + u[x - row] + u[x + row] + u[x - plane] + u[x + plane]);
        }
    }
    double *old = b->now;
    b->now = b->next;
    b->next = old;
}

static const char *const names[] = {"time", "z", "y", "x"};

/* A checkpoint has two slots, and an attribute tells which is whole. So a kill never tears it, on any store. */
static pantile_array *slot_of(pantile_dataset *checkpoint, int64_t step) {
    pantile_array *slot;
    check(pantile_find(checkpoint, step / STEPS_PER_CHECKPOINT % 2 ? "odd" : "even", &slot));
    return slot;
}

static void save(pantile_dataset *checkpoint, pantile_layout *mine, const block *b, int64_t step) {
    check(pantile_write(slot_of(checkpoint, step), mine, PANTILE_F64, b->now));
    check(pantile_attribute_set_numbers(checkpoint, NULL, "step", PANTILE_I64, 1, &step));
    check(pantile_commit(checkpoint));
}

/* Gives the step to go on from. */
static int64_t restore(pantile_dataset *checkpoint, pantile_layout *mine, const block *b, bool has_history) {
    const int64_t shape[] = {b->side, b->side, b->side};
    int64_t step = 0, one = 1;
    if (pantile_attribute_get_numbers(checkpoint, NULL, "step", PANTILE_I64, &one, &step) == PANTILE_OK) {
        check(pantile_read(slot_of(checkpoint, step), mine, PANTILE_F64, b->now));
        return step;
    }
    if (has_history) quit("the history has no checkpoint to go on from");
    check(pantile_define(checkpoint, "even", PANTILE_F64, 3, shape, names + 1, NULL, NULL));
    check(pantile_define(checkpoint, "odd", PANTILE_F64, 3, shape, names + 1, NULL, NULL));
    heat_the_middle(b);
    save(checkpoint, mine, b, 0);
    return 0;
}

static void simulate(block *b, const char *uri, long steps) {
    pantile_context *io;
    pantile_dataset *history, *checkpoint;
    pantile_array *u, *time;
    pantile_layout *mine;
    const int64_t shape[] = {0, b->side, b->side, b->side}, halo[] = {1, 1, 1, 1, 1, 1};
    char checkpoint_uri[4096];
    snprintf(checkpoint_uri, sizeof checkpoint_uri, "%.*s.restart", (int)strlen(uri) - (uri[strlen(uri) - 1] == '/'),
             uri);

    check(pantile_init(MPI_COMM_WORLD, "memory=256MiB", &io));
    check(pantile_layout_box(io, 3, b->start, b->count, halo, &mine));
    check(pantile_open(io, uri, PANTILE_UPDATE_OR_CREATE, "background=on", &history));
    if (pantile_find(history, "u", &u) != PANTILE_OK) {
        check(pantile_define(history, "u", PANTILE_F64, 4, shape, names, NULL, &u));
        check(pantile_define(history, "time", PANTILE_I64, 1, shape, names, NULL, NULL));
        check(pantile_attribute_set_text(history, "u", "units", "K"));
        check(pantile_commit(history));
    }
    check(pantile_find(history, "time", &time));
    if (pantile_array_length(u, 1) != b->side) quit("the history is of another size");
    check(pantile_open(io, checkpoint_uri, PANTILE_UPDATE_OR_CREATE, "format=zarr", &checkpoint));
    int64_t step = restore(checkpoint, mine, b, pantile_array_length(u, 0) > 0);
    if (pantile_array_length(u, 0) >= steps) steps = 0;            /* nothing is left to do */
    if (steps) check(pantile_rewind(history, NULL, "time", step)); /* it may have run ahead of the checkpoint */

    while (step < steps) {
        int64_t iteration = step * ITERATIONS_PER_STEP;
        check(pantile_batch_begin(io));
        check(pantile_append(u, mine, PANTILE_F64, b->now));
        check(pantile_append(time, NULL, PANTILE_I64, &iteration));
        check(pantile_batch_end(io));
        check(pantile_commit(history));
        for (int i = 0; i < ITERATIONS_PER_STEP; i++) iterate(b);
        if (++step % STEPS_PER_CHECKPOINT) continue;
        check(pantile_wait(history)); /* it must never be behind the checkpoint */
        save(checkpoint, mine, b, step);
    }
    check(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    int level, ranks, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    block b = {.side = argc > 2 ? strtol(argv[2], NULL, 10) : 64};
    long steps = argc > 3 ? strtol(argv[3], NULL, 10) : 8;
    if (argc < 2 || !*argv[1] || b.side < ranks || b.side > 100000 || steps < 1) {
        if (rank == 0)
            fputs("usage: heat OUT.zarr [CELLS_A_SIDE [STEPS]], with at least a cell a side for each rank\n", stderr);
        MPI_Finalize();
        return 2;
    }
    divide_cube(&b);
    double *fields = calloc(2 * (size_t)b.cells, sizeof *fields);
    if (!fields) return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    b.now = fields;
    b.next = fields + b.cells;
    simulate(&b, argv[1], steps);
    free(fields);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
