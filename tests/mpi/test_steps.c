/* Steps, kills and rewinds, on the datasets that TEST_URI lists, opened with TEST_OPTIONS. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/mpi/model.h"
#include "tests/mpi/spy.h"

static const char *setting(const char *variable) {
    const char *text = getenv(variable);
    return text ? text : "";
}

static model begin_job(const char *uri) {
    return begin_model(start(NULL), uri, setting("TEST_OPTIONS"));
}

static void end_job(model *m) {
    MUST(end_model(m));
    MUST(pantile_finalize(&m->io));
}

/* In a file that all ranks have mapped, and that the Python tests read too. */
static struct {
    atomic_llong calls;
    long long processes[8];
} * shared;

static int kill_at_the_chosen_call(spied what) {
    (void)what;
    long long call = ++shared->calls, chosen = strtoll(setting("KILL_AT"), NULL, 10);
    for (int i = 1; call == chosen && i <= ranks; i++) kill((pid_t)shared->processes[(rank + i) % ranks], SIGKILL);
    if (chosen && call >= chosen) pause(); /* until the kill */
    return 0;
}

static void count_calls_from_here(void) {
    int file = open("job.state", O_RDWR | O_CREAT, 0600);
    EXPECT(file >= 0 && ftruncate(file, sizeof *shared) == 0);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    EXPECT(shared != MAP_FAILED && close(file) == 0);
    shared->calls = 0;
    shared->processes[rank] = getpid();
    MPI_Barrier(MPI_COMM_WORLD);
    spy = kill_at_the_chosen_call;
}

static void third_step(void) {
    model m = begin_job(setting("TEST_URI"));
    for (int step = 0; step < 2; step++) MUST(commit_step(&m));
    MUST(pantile_wait(m.dataset));
    count_calls_from_here();
    MUST(commit_step(&m));
    MUST(pantile_wait(m.dataset));
    spy = NULL;
    end_job(&m);
}

static void five_steps_and_back_to_two(void) {
    model m = begin_job(setting("TEST_URI"));
    for (int step = 0; step < 5; step++) MUST(commit_step(&m));
    MUST(pantile_wait(m.dataset));
    count_calls_from_here();
    MUST(pantile_rewind(m.dataset, NULL, "time", 2));
    spy = NULL;
    end_job(&m);
}

static void one_more_step_each(void) {
    char *list = strdup(setting("TEST_URI")), *rest = list;
    while (rest) {
        model m = begin_job(strsep(&rest, " "));
        MUST(commit_step(&m));
        end_job(&m);
    }
    free(list);
}

/* For a format that holds one array. It makes up the steps to TEST_STEPS, and can be killed in the last. */
static void steps_of_a_bare_array(void) {
    const int64_t shape[] = {0, ROWS, COLUMNS}, steps = strtoll(setting("TEST_STEPS"), NULL, 10);
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, setting("TEST_URI"), PANTILE_UPDATE_OR_CREATE);
    pantile_array *u;
    if (pantile_find(dataset, NULL, &u) != PANTILE_OK) u = define(dataset, NULL, PANTILE_F64, 3, shape, NULL);
    test_block own = slab_of(io, 2, shape + 1, 0);
    for (int64_t step = pantile_array_length(u, 0); step < steps; step++) {
        if (step == steps - 1) count_calls_from_here();
        block_set(&own, shape + 1, step * ROWS * COLUMNS);
        MUST(pantile_append(u, own.layout, PANTILE_F64, own.cells));
        MUST(pantile_commit(dataset));
    }
    MUST(pantile_close(&dataset));
    spy = NULL;
    block_free(&own);
    MUST(pantile_finalize(&io));
}

static void sixty_four_steps(void) {
    const int64_t shape[] = {0, 512, 512};
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, setting("TEST_URI"), PANTILE_CREATE);
    pantile_array *u = define(dataset, "u", PANTILE_F32, 3, shape, NULL);
    test_block own = slab_of(io, 2, shape + 1, 0);
    static const char *const costs[] = {"requests", "bytes_stored", "bytes_fetched", "bytes_sent"};
    double third[PT_COUNT(costs)] = {0}, spent[PT_COUNT(costs)];
    block_set(&own, shape + 1, 0);
    for (int step = 1; step <= 64; step++) {
        for (int i = 0; i < PT_COUNT(costs); i++) spent[i] = -total(io, costs[i]);
        MUST(pantile_append(u, own.layout, PANTILE_F64, own.cells));
        MUST(pantile_commit(dataset));
        for (int i = 0; i < PT_COUNT(costs); i++) spent[i] += total(io, costs[i]);
        if (step == 3) memcpy(third, spent, sizeof third); /* the second clears the lease's mark of a creation */
    }
    /* The shape has one more digit, in two documents. */
    EXPECT(spent[0] == third[0] && spent[1] == third[1] + 2 && spent[2] == 0 && spent[3] == third[3]);
    block_free(&own);
    MUST(pantile_finalize(&io));
}

static int refuse_the_root(spied what) {
    return what.call == SPY_RENAME && strstr(what.path, "run.zarr/zarr.json") ? EIO : 0;
}

static void rewinds_that_are_refused(void) {
    model m = begin_job("run.zarr");
    for (int step = 0; step < 3; step++) MUST(commit_step(&m));
    FAILS(pantile_rewind(m.dataset, NULL, "time", 4), PANTILE_E_ARGUMENT, "since it has 3");
    FAILS(pantile_rewind(m.dataset, NULL, "time", -1), PANTILE_E_ARGUMENT, "length of -1");
    FAILS(pantile_rewind(m.dataset, NULL, "step", 1), PANTILE_E_NOT_FOUND, "dimension 'step'");
    FAILS(pantile_rewind(m.dataset, NULL, NULL, 1), PANTILE_E_ARGUMENT, "name the dimension");
    FAILS(pantile_rewind(m.dataset, "ocean", "time", 1), PANTILE_E_NOT_FOUND, "no group 'ocean'");
    FAILS(pantile_rewind(m.dataset, NULL, "time", rank), PANTILE_E_MISMATCH, "'steps'");
    FAILS(pantile_rewind(open_dataset(m.io, "run.zarr", PANTILE_READ), NULL, "time", 1), PANTILE_E_ACCESS, "reading");
    MUST(append_step(&m));
    FAILS(pantile_rewind(m.dataset, NULL, "time", 1), PANTILE_E_STATE, "not committed");
    MUST(pantile_commit(m.dataset));
    MUST(pantile_wait(m.dataset));
    spy = refuse_the_root;
    FAILS(pantile_rewind(m.dataset, NULL, "time", 1), PANTILE_E_IO, "zarr.json");
    spy = NULL;
    EXPECT(pantile_array_length(m.time, 0) == 4);
    end_job(&m);
}

static void rewind_of_one_group_with_particles(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "run.zarr", PANTILE_CREATE);
    static const char *const arrays[][2] = {
        {"count", "time"}, {"id", "obs"}, {"ice/count", "time"}, {"ice/id", "obs"}, {"icebergs/time", "time"}};
    pantile_array *array[PT_COUNT(arrays)];
    for (int i = 0; i < PT_COUNT(arrays); i++)
        MUST(pantile_define(dataset, arrays[i][0], PANTILE_I64, 1, (int64_t[]){0}, &arrays[i][1], NULL, &array[i]));
    MUST(pantile_attribute_set_text(dataset, "count", "sample_dimension", "obs"));
    MUST(pantile_attribute_set_text(dataset, "ice/count", "sample_dimension", "obs"));
    for (int64_t step = 1; step <= 5; step++) {
        MUST(pantile_append(array[0], NULL, PANTILE_I64, &(int64_t){1}));
        for (int i = 1; i < PT_COUNT(arrays); i++)
            for (int64_t rows = i == 3 ? step : 1; rows > 0; rows--)
                MUST(pantile_append(array[i], NULL, PANTILE_I64, &step));
    }
    MUST(pantile_commit(dataset));
    MUST(pantile_rewind(dataset, NULL, "time", 4));
    EXPECT(pantile_array_length(array[1], 0) == 4 && pantile_array_length(array[3], 0) == 10);
    MUST(pantile_rewind(dataset, "ice", "time", 2));
    MUST(pantile_rewind(dataset, "icebergs/time", NULL, 3));
    MUST(pantile_attribute_set_text(dataset, "ice/id", "sample_dimension", "obs"));
    MUST(pantile_commit(dataset));
    FAILS(pantile_rewind(dataset, "ice", "time", 1), PANTILE_E_ARGUMENT, "counts the same rows");
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(third_step),
                               TEST(five_steps_and_back_to_two),
                               TEST(one_more_step_each),
                               TEST(steps_of_a_bare_array),
                               TEST(sixty_four_steps),
                               TEST(rewinds_that_are_refused),
                               TEST(rewind_of_one_group_with_particles)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
