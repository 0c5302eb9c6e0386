/* Writing HDF5 and NetCDF-4. tests/test_hdf5_write.py checks the files. */
#include <errno.h>
#include <stdlib.h>

#include "tests/mpi/model.h"
#include "tests/mpi/spy.h"

static const char *uri(void) {
    const char *text = getenv("TEST_URI");
    return text ? text : "";
}

static pantile_array *named(pantile_dataset *dataset, const char *name, pantile_type type, int ndim,
                            const int64_t *shape, const char *const *names, const char *options) {
    pantile_array *array;
    MUST(pantile_define(dataset, name, type, ndim, shape, names, options, &array));
    return array;
}

static void write_values(pantile_context *io, pantile_array *array) {
    int64_t shape[PANTILE_MAX_DIMS];
    int ndim = pantile_array_ndim(array);
    for (int d = 0; d < ndim; d++) shape[d] = pantile_array_length(array, d);
    test_block own = slab_of(io, ndim, shape, 0);
    block_set(&own, shape, 0);
    MUST(pantile_write(array, own.layout, PANTILE_F64, own.cells));
    block_free(&own);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__})
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

/* Each commit brings what netCDF stores in another way when it comes later. */
static void dimensions_over_several_commits(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *file = open_dataset(io, uri(), PANTILE_CREATE);
    pantile_array *u = named(file, "u", PANTILE_F32, 3, SHAPE(0, 4, 5), NAMES("time", "y", "x"), NULL);
    pantile_array *z = named(file, "z", PANTILE_I32, 1, SHAPE(5), NAMES("x"), NULL);
    MUST(pantile_resize(u, SHAPE(2, 4, 5)));
    write_values(io, u);
    write_values(io, z);
    MUST(pantile_commit(file));

    write_values(io, named(file, "x", PANTILE_F64, 1, SHAPE(5), NAMES("x"), NULL));
    write_values(io, named(file, "y", PANTILE_F64, 1, SHAPE(5), NAMES("x"), NULL));
    write_values(io, named(file, "column", PANTILE_F64, 2, SHAPE(3, 5), NAMES("z", "x"), NULL));
    write_values(io, named(file, "inner/same", PANTILE_F64, 1, SHAPE(5), NAMES("x"), NULL));
    write_values(io, named(file, "inner/other", PANTILE_F64, 1, SHAPE(7), NAMES("y"), NULL));
    write_values(io, named(file, "nameless", PANTILE_F64, 3, SHAPE(2, 2, 6), NULL, NULL));
    write_values(io, named(file, "pair", PANTILE_F64, 2, SHAPE(2, 5), NAMES("pair", "x"), NULL));
    MUST(pantile_commit(file));
    test_block own = slab_of(io, 1, SHAPE(5), 0);
    block_check(&own, z, SHAPE(5), 0);
    block_free(&own);
    MUST(pantile_close(&file));

    file = open_dataset(io, uri(), PANTILE_UPDATE);
    pantile_array *time = named(file, "time", PANTILE_I64, 1, SHAPE(3), NAMES("time"), NULL);
    MUST(pantile_resize(find(file, "u"), SHAPE(3, 4, 5)));
    write_values(io, find(file, "u"));
    write_values(io, time);
    MUST(pantile_commit(file));
    MUST(pantile_finalize(&io));
}

static void attributes_fills_and_scalars(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *file = open_dataset(io, uri(), PANTILE_CREATE);
    pantile_array *part = named(file, "part", PANTILE_I16, 1, SHAPE(10), NAMES("x"), "tile=4"), *view;
    pantile_array *step = named(file, "step", PANTILE_I64, 0, NULL, NULL, "endian=big");
    named(file, "unwritten", PANTILE_F32, 0, NULL, NULL, NULL);
    MUST(pantile_write(step, NULL, PANTILE_I64, &(int64_t){1}));
    MUST(pantile_attribute_set_json(file, "part", "_FillValue", "-7"));
    MUST(pantile_select(part, "1:3", &view));
    MUST(pantile_write(view, NULL, PANTILE_I64, SHAPE(1, 2)));
    MUST(pantile_attribute_set_numbers(file, "part", "range", PANTILE_F32, 2, (float[]){0.1F, 2}));
    MUST(pantile_attribute_set_json(
        file, NULL, NULL,
        "{\"title\": \"Åland\", \"empty\": \"\", \"names\": [\"a\", \"bc\"], \"gone\": 1, \"none\": [],"
        "\"huge\": 18446744073709551615, \"mixed\": [1, 2.5], \"tree\": {\"a\": [1, null]},"
        "\"grid\": [[1, 2], [3, 4]], \"flag\": true, \"changed\": 1}"));
    MUST(pantile_commit(file));
    MUST(pantile_write(step, NULL, PANTILE_I64, &(int64_t){2}));
    MUST(pantile_commit(file));
    MUST(pantile_close(&file));

    file = open_dataset(io, uri(), PANTILE_UPDATE);
    MUST(pantile_write(find(file, "step"), NULL, PANTILE_I64, &(int64_t){3}));
    MUST(pantile_attribute_set_json(file, NULL, "gone", NULL));
    MUST(pantile_attribute_set_text(file, NULL, "changed", "twice"));
    MUST(pantile_commit(file));
    MUST(pantile_finalize(&io));
}

static void one_more_attribute(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *file = open_dataset(io, uri(), PANTILE_UPDATE);
    MUST(pantile_attribute_set_text(file, "u", "note", "new"));
    MUST(pantile_commit(file));
    MUST(pantile_finalize(&io));
}

static void what_netcdf_cannot_hold(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *file = open_dataset(io, "run.nc", PANTILE_CREATE);
    pantile_array *x = named(file, "x", PANTILE_F64, 1, SHAPE(5), NAMES("x"), NULL), *none;
    named(file, "a", PANTILE_F64, 1, SHAPE(2), NAMES("y"), "steps_per_shard=4");
    FAILS(pantile_define(file, "b", PANTILE_F64, 1, SHAPE(6), NAMES("x"), NULL, &none), PANTILE_E_ARGUMENT,
          "'x' has the length 5");
    FAILS(pantile_define(file, "b", PANTILE_F64, 1, SHAPE(6), NAMES("p/q"), NULL, &none), PANTILE_E_ARGUMENT, "'p/q'");
    FAILS(pantile_define(file, "b", PANTILE_F16, 0, NULL, NULL, NULL, &none), PANTILE_E_UNSUPPORTED, "float16");
    FAILS(pantile_define(file, "b", PANTILE_C64, 0, NULL, NULL, NULL, &none), PANTILE_E_UNSUPPORTED, "complex64");
    static const char *const options[][2] = {
        {"shard=4", "'shard'"}, {"order=0", "'order'"}, {"codec=lz4", "not with lz4"}, {"shuffle=bit", "shuffle=bit"}};
    for (int i = 0; i < PT_COUNT(options); i++)
        FAILS(pantile_define(file, "b", PANTILE_F64, 1, SHAPE(4), NULL, options[i][0], &none), PANTILE_E_UNSUPPORTED,
              options[i][1]);
    FAILS(pantile_define_group(file, "y"), PANTILE_E_ARGUMENT, "both a group and a dimension");
    FAILS(pantile_attribute_set_text(file, "x", "DIMENSION_LIST", ""), PANTILE_E_ARGUMENT, "for itself");
    FAILS(pantile_attribute_set_text(file, "x", "", ""), PANTILE_E_ARGUMENT, "key");
    FAILS(pantile_resize(x, SHAPE(6)), PANTILE_E_UNSUPPORTED, "('x') is not unlimited");
    write_values(io, x);
    MUST(pantile_commit(file));
    MUST(pantile_finalize(&io));
}

static void three_hundred_steps(void) {
    model m = begin_model(start(NULL), uri(), "sync=off");
    for (int step = 0; step < 300; step++) MUST(commit_step(&m));
    MUST(end_model(&m));
    MUST(pantile_finalize(&m.io));
}

/* A reader that is open all along sees its own steps, whatever the writer has moved since. */
static void rollback_beside_a_reader(void) {
    model m = begin_model(start(NULL), uri(), NULL);
    for (int step = 0; step < 2; step++) MUST(commit_step(&m));
    pantile_array *early = find(open_dataset(m.io, uri(), PANTILE_READ), "time");
    MUST(append_step(&m));
    named(m.dataset, "dropped", PANTILE_F32, 1, SHAPE(3), NAMES("z"), NULL);
    EXPECT(reduced(m.time, "sum", NULL) == 3);
    MUST(pantile_rollback(m.dataset));
    EXPECT(reduced(m.time, "sum", NULL) == 1);
    for (int step = 2; step < 6; step++) {
        MUST(commit_step(&m));
        EXPECT(reduced(m.time, "max", NULL) == step);
        EXPECT(reduced(early, "sum", NULL) == 1);
    }
    MUST(end_model(&m));
    MUST(pantile_finalize(&m.io));
}

static int calls_left;

static int fail_once(spied what) {
    return what.call == SPY_WRITE && !--calls_left ? ENOSPC : 0;
}

/* Each of a commit's writes fails in turn. Whatever the outcome, a writer can go on from whole steps. */
static void full_disk_in_a_commit(void) {
    pantile_context *io = start(NULL);
    int undone = 0, standing = 0;
    for (int chosen = 1, status = PANTILE_E_IO; status; chosen++) {
        model m = begin_model(io, uri(), "sync=off");
        MUST(commit_step(&m));
        MUST(append_step(&m));
        int64_t steps = pantile_array_length(m.time, 0);
        calls_left = chosen;
        spy = fail_once;
        status = pantile_commit(m.dataset);
        spy = NULL;
        bool stands = !status || strstr(pantile_message(), "stands");
        undone += !stands;
        standing += stands && status;
        if (!stands) MUST(pantile_commit(m.dataset));
        if (stands && status) FAILS(pantile_resize(m.time, SHAPE(99)), PANTILE_E_STATE, "open it again");
        end_model(&m);
        m = begin_model(io, uri(), NULL);
        EXPECT(pantile_array_length(m.time, 0) == steps);
        MUST(end_model(&m));
    }
    EXPECT(undone == 1 && standing > 1);
    MUST(pantile_finalize(&io));
}

static int refuse_to_flush_or_cut(spied what) {
    return what.call == SPY_SYNC || what.call == SPY_TRUNCATE ? EIO : 0;
}

static int fail_from_the_first_write(spied what) {
    if (what.call == SPY_WRITE) spy = refuse_to_flush_or_cut;
    return 0;
}

/* The journal can be neither flushed nor taken back, so this handle must not build on it. */
static void outage_in_a_commit(void) {
    model m = begin_model(start(NULL), uri(), NULL);
    MUST(commit_step(&m));
    MUST(append_step(&m));
    write_values(m.io, named(m.dataset, "late", PANTILE_F64, 1, SHAPE(7), NAMES("seven"), NULL));
    spy = fail_from_the_first_write;
    FAILS(pantile_commit(m.dataset), PANTILE_E_IO, "may or may not stand");
    spy = NULL;
    FAILS(pantile_commit(m.dataset), PANTILE_E_STATE, "open it again");
    FAILS(pantile_rollback(m.dataset), PANTILE_E_STATE, "open it again");
    EXPECT(end_model(&m) == PANTILE_E_STATE);
    m = begin_model(m.io, uri(), NULL);
    MUST(commit_step(&m));
    MUST(end_model(&m));
    MUST(pantile_finalize(&m.io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(dimensions_over_several_commits),
                               TEST(attributes_fills_and_scalars),
                               TEST(one_more_attribute),
                               TEST(what_netcdf_cannot_hold),
                               TEST(three_hundred_steps),
                               TEST(full_disk_in_a_commit),
                               TEST(rollback_beside_a_reader),
                               TEST(outage_in_a_commit)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
