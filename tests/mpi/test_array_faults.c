/* The jobs on arrays that tests/mpi/trial.h fails at every call. */
#include "tests/mpi/trial.h"

enum { ROWS = 6, COLUMNS = 40, STEP_CELLS = ROWS * COLUMNS, MOST_STEPS = 4, NEW_VALUES = 7 };

/* In the order in which jobs can pass through them. */
enum { TWO_STEPS = ABSENT + 1, ONE_STEP, THREE_STEPS, FOUR_STEPS, MIXED, REPLACED };

static double cells[MOST_STEPS * STEP_CELLS];

static bool is(const job *self, const char *suffix) {
    return strstr(self->uri, suffix);
}

static const char *tiles_of(const job *self) {
    return is(self, ".npy") ? NULL : is(self, ".zarr") ? "tile=1,4,40 shard=1,8,40" : "tile=1,4,40";
}

/* A share of the columns, so that all ranks have a part of every tile. */
static bool move(job *self, pantile_array *array, int64_t first_step, int64_t steps, int64_t offset, bool appends) {
    int64_t first = pt_share_start(COLUMNS, rank, ranks), count = pt_share_start(COLUMNS, rank + 1, ranks) - first;
    for (int64_t i = 0; i < steps * ROWS * count; i++)
        cells[i] = value_at(offset + first_step * STEP_CELLS + i / count * COLUMNS + first + i % count);
    pantile_layout *layout;
    return together(pantile_layout_box(self->io, 3, (int64_t[]){appends ? 0 : first_step, 0, first},
                                       (int64_t[]){steps, ROWS, count}, NULL, &layout)) &&
           together((appends ? pantile_append : pantile_write)(array, layout, PANTILE_F64, cells));
}

static bool open_array(job *self, pantile_mode mode, pantile_dataset **dataset, pantile_array **array) {
    return together(pantile_open(self->io, self->uri, mode, NULL, dataset)) &&
           alone(pantile_find(*dataset, NULL, array));
}

static bool append_step(job *self, pantile_dataset *dataset, pantile_array *array) {
    return move(self, array, pantile_array_length(array, 0), 1, 0, true) && together(pantile_commit(dataset));
}

static bool append_two(job *self, pantile_dataset *dataset, pantile_array *array) {
    bool ok = append_step(self, dataset, array);
    return ok && append_step(self, dataset, array);
}

/* With 0 steps the array grows, to two. */
static bool make(job *self, pantile_mode mode, int64_t steps, int64_t offset) {
    static const char *const names[] = {"time", "y", "x"};
    pantile_dataset *dataset;
    pantile_array *array;
    bool ok = together(pantile_open(self->io, self->uri, mode, NULL, &dataset)) &&
              together(pantile_define(dataset, "u", PANTILE_F64, 3, (int64_t[]){steps, ROWS, COLUMNS}, names,
                                      tiles_of(self), &array)) &&
              (is(self, ".npy") || together(pantile_attribute_set_text(dataset, "u", "units", "K")));
    if (steps) return ok && move(self, array, 0, steps, offset, false) && together(pantile_commit(dataset));
    return ok && append_two(self, dataset, array);
}

static bool make_two_steps(job *self) {
    return make(self, PANTILE_CREATE, 2, 0);
}

static bool append_two_steps(job *self) {
    return make(self, PANTILE_CREATE, 0, 0);
}

static int inspect(job *self) {
    static const int states[] = {-1, ONE_STEP, TWO_STEPS, THREE_STEPS, FOUR_STEPS};
    pantile_dataset *dataset;
    pantile_array *array;
    pantile_status status = pantile_open(self->io, self->uri, PANTILE_READ, NULL, &dataset);
    if (status) return state_without_dataset(status);
    if (pantile_find(dataset, NULL, &array)) return -1;
    int64_t steps = pantile_array_length(array, 0), old = 0, new = 0;
    if (steps > MOST_STEPS || pantile_read(array, NULL, PANTILE_F64, cells)) return -1;
    for (int64_t i = 0; i < steps * STEP_CELLS; i++) {
        old += cells[i] == value_at(i);
        new += cells[i] == value_at(NEW_VALUES + i);
    }
    if (old + new != steps * STEP_CELLS) return -1;
    return !new ? states[steps] : !old ? REPLACED : MIXED;
}

/* For a job that leaves nothing between its two states. */
static int inspect_atomic(job *self) {
    int state = inspect(self);
    return state == ABSENT || state == TWO_STEPS || state == REPLACED ? state : -1;
}

static void create(void) {
    try_every_fault(&(trial){__func__, NULL, make_two_steps, inspect, .before = ABSENT, TWO_STEPS});
}

static bool run_overwrite(job *self) {
    return make(self, PANTILE_OVERWRITE, 3, NEW_VALUES);
}

static void overwrite(void) {
    try_every_fault(
        &(trial){__func__, make_two_steps, run_overwrite, inspect_atomic, TWO_STEPS, REPLACED, .replaces = true});
}

static bool run_append(job *self) {
    pantile_dataset *dataset;
    pantile_array *array;
    return open_array(self, PANTILE_UPDATE, &dataset, &array) &&
           (is(self, ".npy") || together(pantile_attribute_set_text(dataset, "u", "units", "m"))) &&
           append_step(self, dataset, array);
}

static void append(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_append, inspect, .before = TWO_STEPS, THREE_STEPS});
}

static bool run_background(job *self) {
    pantile_dataset *dataset;
    pantile_array *array;
    return together(pantile_open(self->io, self->uri, PANTILE_UPDATE, "background=on", &dataset)) &&
           alone(pantile_find(dataset, NULL, &array)) && append_two(self, dataset, array) &&
           together(pantile_wait(dataset));
}

static void background(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_background, inspect, .before = TWO_STEPS, FOUR_STEPS});
}

/* Through two views that cut the tiles, so that old cells are merged in. */
static bool run_update(job *self) {
    pantile_dataset *dataset;
    pantile_array *array, *view;
    bool ok = open_array(self, PANTILE_UPDATE, &dataset, &array);
    for (int half = 0; ok && half < 2; half++) {
        for (int64_t i = 0; i < STEP_CELLS; i++)
            cells[i] = value_at(NEW_VALUES + i / (COLUMNS / 2) * COLUMNS + half * COLUMNS / 2 + i % (COLUMNS / 2));
        ok = alone(pantile_select(array, half ? ":,:,20:" : ":,:,:20", &view)) &&
             together(pantile_write(view, NULL, PANTILE_F64, cells));
    }
    return ok && together(pantile_commit(dataset));
}

static int inspect_update(job *self) {
    return is(self, ".zarr") || is(self, ".npy") ? inspect(self) : inspect_atomic(self);
}

static void update(void) {
    try_every_fault(&(trial){__func__, make_two_steps, run_update, inspect_update, .before = TWO_STEPS, REPLACED});
}

static bool run_shrink(job *self) {
    pantile_dataset *dataset;
    pantile_array *array;
    return open_array(self, PANTILE_UPDATE, &dataset, &array) &&
           together(pantile_resize(array, (int64_t[]){1, ROWS, COLUMNS})) && together(pantile_commit(dataset));
}

static void shrink(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_shrink, inspect, .before = TWO_STEPS, ONE_STEP});
}

static bool run_rewind(job *self) {
    pantile_dataset *dataset;
    return together(pantile_open(self->io, self->uri, PANTILE_UPDATE, NULL, &dataset)) &&
           together(pantile_rewind(dataset, NULL, is(self, ".npy") ? NULL : "time", 1));
}

static void rewind_steps(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_rewind, inspect, .before = TWO_STEPS, ONE_STEP});
}

static bool run_consolidate(job *self) {
    pantile_dataset *dataset;
    pantile_array *array;
    if (!open_array(self, PANTILE_UPDATE, &dataset, &array)) return false;
    if (is(self, ".zarr")) return together(pantile_repack(array, "steps_per_shard=2"));
    return together(pantile_consolidate(dataset, NULL, NULL)) && together(pantile_vacuum(dataset, NULL, NULL));
}

static void consolidate(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_consolidate, inspect, .before = TWO_STEPS, TWO_STEPS});
}

/* source.nc has three steps of the new values. */
static bool run_copy(job *self) {
    pantile_dataset *from, *to;
    pantile_array *source, *target;
    return open_array(&(job){self->io, "source.nc"}, PANTILE_READ, &from, &source) &&
           together(pantile_open(self->io, self->uri, PANTILE_OVERWRITE, NULL, &to)) &&
           together(pantile_define_like(to, "u", source, tiles_of(self), &target)) &&
           together(pantile_copy(source, target)) && together(pantile_commit(to));
}

static void copy(void) {
    try_every_fault(
        &(trial){__func__, make_two_steps, run_copy, inspect_atomic, TWO_STEPS, REPLACED, .replaces = true});
}

static bool read_all(pantile_array *array) {
    if (!together(pantile_read(array, NULL, PANTILE_F64, cells))) return false;
    for (int i = 0; i < 2 * STEP_CELLS; i++) EXPECT(cells[i] == value_at(i));
    return true;
}

static bool sum_large_cells(pantile_array *array) {
    pantile_array *view;
    if (!alone(pantile_where(array, "value > 500000", NULL, &view)) ||
        !alone(pantile_reduce(view, "sum", "axis=0", &view)) || !together(pantile_read(view, NULL, PANTILE_F64, cells)))
        return false;
    for (int i = 0; i < 2 * STEP_CELLS; i++) cells[i % STEP_CELLS] -= value_at(i) > 500000 ? value_at(i) : 0;
    for (int i = 0; i < STEP_CELLS; i++) EXPECT(cells[i] == 0);
    return true;
}

static bool iterate(pantile_array *array) {
    pantile_tiles *tiles;
    const void *tile;
    int64_t start[3], count[3];
    if (!together(pantile_tiles_open(array, PANTILE_F64, NULL, &tiles))) return false;
    while (pantile_tiles_next(tiles, &tile, start, count) == PANTILE_OK && tile)
        EXPECT(*(const double *)tile == value_at(start[0] * STEP_CELLS + start[1] * COLUMNS + start[2]));
    return together(pantile_tiles_close(&tiles));
}

static bool run_reads(job *self) {
    pantile_dataset *dataset;
    pantile_array *array;
    const char *text;
    uint64_t fingerprint;
    return open_array(self, PANTILE_READ, &dataset, &array) && alone(pantile_describe(dataset, &text)) &&
           read_all(array) && sum_large_cells(array) && iterate(array) &&
           together(pantile_fingerprint(array, 100, &fingerprint)) &&
           (!is(self, ".tiledb") || together(pantile_history(dataset, &text))) &&
           together(pantile_statistics(self->io, "json", &text));
}

static void reads(void) {
    try_every_fault(&(trial){__func__, make_two_steps, run_reads, inspect, TWO_STEPS, TWO_STEPS, .only_reads = true});
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(create), TEST(overwrite),    TEST(append),      TEST(background), TEST(update),
                               TEST(shrink), TEST(rewind_steps), TEST(consolidate), TEST(copy),       TEST(reads)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
