/* The jobs on arrays that tests/mpi/trial.h fails at every call. */
#include "tests/mpi/trial.h"

enum { ROWS = 6, COLUMNS = 40, STEP_CELLS = ROWS * COLUMNS, MOST_STEPS = 4, NEW_VALUES = 7 };

/* In the order in which jobs can pass through them. */
enum { TWO_STEPS = ABSENT + 1, ONE_STEP, THREE_STEPS, FOUR_STEPS, MIXED, REPLACED };

static double cells[MOST_STEPS * STEP_CELLS];

typedef struct {
    pantile_dataset *dataset;
    pantile_array *array;
} target;

/* What a job does once its dataset is open, and does again where it goes on after a failure. */
typedef bool task(job *self, target *opened);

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

static bool open_array(job *self, pantile_mode mode, const char *options, target *opened) {
    return together(pantile_open(self->io, self->uri, mode, options, &opened->dataset)) &&
           alone(pantile_find(opened->dataset, NULL, &opened->array));
}

static bool change(job *self, const char *options, task *run) {
    target opened;
    return open_array(self, PANTILE_UPDATE, options, &opened) &&
           (run(self, &opened) || (roll_back(opened.dataset) && run(self, &opened)));
}

static bool create_by(job *self, pantile_mode mode, task *run) {
    target made;
    return together(pantile_open(self->io, self->uri, mode, NULL, &made.dataset)) &&
           (run(self, &made) || (roll_back(made.dataset) && run(self, &made)));
}

static bool append_up_to(job *self, target *to, int64_t steps) {
    for (int64_t step = pantile_array_length(to->array, 0); step < steps; step++)
        if (!move(self, to->array, step, 1, 0, true) || !together(pantile_commit(to->dataset))) return false;
    return true;
}

static bool define_steps(job *self, pantile_dataset *dataset, const char *name, int64_t steps, pantile_array **array) {
    static const char *const names[] = {"time", "y", "x"};
    return together(
        pantile_define(dataset, name, PANTILE_F64, 3, (int64_t[]){steps, ROWS, COLUMNS}, names, tiles_of(self), array));
}

static bool set_units(job *self, pantile_dataset *dataset, const char *units) {
    return is(self, ".npy") || together(pantile_attribute_set_text(dataset, "u", "units", units));
}

static bool fill(job *self, target *made, int64_t steps, int64_t offset) {
    return define_steps(self, made->dataset, "u", steps, &made->array) && set_units(self, made->dataset, "K") &&
           move(self, made->array, 0, steps, offset, false) && together(pantile_commit(made->dataset));
}

static bool fill_two_steps(job *self, target *made) {
    return fill(self, made, 2, 0);
}

static bool make_two_steps(job *self) {
    return create_by(self, PANTILE_CREATE, fill_two_steps);
}

static bool grow_two_steps(job *self, target *made) {
    return define_steps(self, made->dataset, "u", 0, &made->array) && set_units(self, made->dataset, "K") &&
           append_up_to(self, made, 2);
}

static bool append_two_steps(job *self) {
    return create_by(self, PANTILE_CREATE, grow_two_steps);
}

static int inspect(job *self) {
    static const int states[] = {-1, ONE_STEP, TWO_STEPS, THREE_STEPS, FOUR_STEPS};
    pantile_dataset *dataset;
    pantile_array *array;
    pantile_status status = pantile_open(self->io, self->uri, PANTILE_READ, NULL, &dataset);
    if (status) return state_without_dataset(status);
    if (pantile_find(dataset, is(self, ".npy") ? NULL : "u", &array)) return -1;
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

static bool fill_anew(job *self, target *made) {
    return fill(self, made, 3, NEW_VALUES);
}

static bool run_overwrite(job *self) {
    return create_by(self, PANTILE_OVERWRITE, fill_anew);
}

static void overwrite(void) {
    try_every_fault(
        &(trial){__func__, make_two_steps, run_overwrite, inspect_atomic, TWO_STEPS, REPLACED, .replaces = true});
}

static bool append_third(job *self, target *to) {
    return set_units(self, to->dataset, "m") && append_up_to(self, to, 3);
}

static bool run_append(job *self) {
    return change(self, NULL, append_third);
}

static void append(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_append, inspect, .before = TWO_STEPS, THREE_STEPS});
}

/* It goes on with no rollback, but after a write: without the second array, or else by repeating the call. */
static bool run_add_array(job *self) {
    target to;
    return open_array(self, PANTILE_UPDATE, NULL, &to) &&
           (define_steps(self, to.dataset, "v", 2, NULL) || may_go_on()) &&
           (set_units(self, to.dataset, "m") || (may_go_on() && set_units(self, to.dataset, "m"))) &&
           (move(self, to.array, 2, 1, 0, true) || (roll_back(to.dataset) && move(self, to.array, 2, 1, 0, true))) &&
           (together(pantile_commit(to.dataset)) || (may_go_on() && together(pantile_commit(to.dataset))));
}

static void add_array(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_add_array, inspect, .before = TWO_STEPS, THREE_STEPS});
}

static bool append_and_wait(job *self, target *to) {
    return append_up_to(self, to, 4) && together(pantile_wait(to->dataset));
}

static bool run_background(job *self) {
    return change(self, "background=on", append_and_wait);
}

static void background(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_background, inspect, .before = TWO_STEPS, FOUR_STEPS});
}

/* Through two views that cut the tiles, so that old cells are merged in. */
static bool write_halves(job *self, target *to) {
    (void)self;
    pantile_array *view;
    bool ok = true;
    for (int half = 0; ok && half < 2; half++) {
        for (int64_t i = 0; i < STEP_CELLS; i++)
            cells[i] = value_at(NEW_VALUES + i / (COLUMNS / 2) * COLUMNS + half * COLUMNS / 2 + i % (COLUMNS / 2));
        ok = alone(pantile_select(to->array, half ? ":,:,20:" : ":,:,:20", &view)) &&
             together(pantile_write(view, NULL, PANTILE_F64, cells));
    }
    return ok && together(pantile_commit(to->dataset));
}

static bool run_update(job *self) {
    return change(self, NULL, write_halves);
}

static int inspect_update(job *self) {
    return is(self, ".zarr") || is(self, ".npy") ? inspect(self) : inspect_atomic(self);
}

static void update(void) {
    try_every_fault(&(trial){__func__, make_two_steps, run_update, inspect_update, .before = TWO_STEPS, REPLACED});
}

static bool resize_to_one(job *self, target *to) {
    (void)self;
    return together(pantile_resize(to->array, (int64_t[]){1, ROWS, COLUMNS})) && together(pantile_commit(to->dataset));
}

static bool run_shrink(job *self) {
    return change(self, NULL, resize_to_one);
}

static void shrink(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_shrink, inspect, .before = TWO_STEPS, ONE_STEP});
}

static bool rewind_to_one(job *self, target *to) {
    return together(pantile_rewind(to->dataset, NULL, is(self, ".npy") ? NULL : "time", 1));
}

static bool run_rewind(job *self) {
    return change(self, NULL, rewind_to_one);
}

static void rewind_steps(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_rewind, inspect, .before = TWO_STEPS, ONE_STEP});
}

static bool merge_steps(job *self, target *to) {
    if (is(self, ".zarr")) return together(pantile_repack(to->array, "steps_per_shard=2"));
    return together(pantile_consolidate(to->dataset, NULL, NULL)) && together(pantile_vacuum(to->dataset, NULL, NULL));
}

static bool run_consolidate(job *self) {
    return change(self, NULL, merge_steps);
}

static void consolidate(void) {
    try_every_fault(&(trial){__func__, append_two_steps, run_consolidate, inspect, .before = TWO_STEPS, TWO_STEPS});
}

/* source.nc has three steps of the new values. */
static bool copy_source(job *self, target *made) {
    target source;
    return open_array(&(job){self->io, "source.nc"}, PANTILE_READ, NULL, &source) &&
           together(pantile_define_like(made->dataset, "u", source.array, tiles_of(self), &made->array)) &&
           together(pantile_copy(source.array, made->array)) && together(pantile_commit(made->dataset));
}

static bool run_copy(job *self) {
    return create_by(self, PANTILE_OVERWRITE, copy_source);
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

static bool read_every_way(job *self, target *from) {
    const char *text;
    uint64_t fingerprint;
    return alone(pantile_describe(from->dataset, &text)) && read_all(from->array) && sum_large_cells(from->array) &&
           iterate(from->array) && together(pantile_fingerprint(from->array, 100, &fingerprint)) &&
           (!is(self, ".tiledb") || together(pantile_history(from->dataset, &text))) &&
           together(pantile_statistics(self->io, "json", &text));
}

static bool run_reads(job *self) {
    target from;
    return open_array(self, PANTILE_READ, NULL, &from) &&
           (read_every_way(self, &from) || (may_go_on() && read_every_way(self, &from)));
}

static void reads(void) {
    try_every_fault(&(trial){__func__, make_two_steps, run_reads, inspect, TWO_STEPS, TWO_STEPS, .only_reads = true});
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(create), TEST(overwrite), TEST(append),       TEST(background),
                               TEST(update), TEST(shrink),    TEST(rewind_steps), TEST(consolidate),
                               TEST(copy),   TEST(reads),     TEST(add_array)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
