/* Writing TileDB arrays at TEST_URI. Two contexts stand for two jobs, so that each order of their steps can be tried.
 * tests/test_tiledb_write.py checks the arrays. */
#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "tests/mpi/spy.h"
#include "tests/mpi/support.h"

#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})

static const char *uri(void) {
    const char *text = getenv("TEST_URI");
    return text ? text : "run.tiledb";
}

static pantile_context *contexts[2];
static int running;

static pantile_dataset *begin_job(void) {
    contexts[running] = start(NULL);
    return open_dataset(contexts[running++], uri(), PANTILE_UPDATE);
}

/* Closes their datasets too. */
static void end_jobs(void) {
    while (running) MUST(pantile_finalize(&contexts[--running]));
}

/* Gives a selection of an array one value. */
static pantile_status paint(pantile_dataset *dataset, const char *name, const char *selection, int32_t value) {
    pantile_array *view;
    int32_t cells[64];
    for (int i = 0; i < PT_COUNT(cells); i++) cells[i] = value;
    MUST(pantile_select(find(dataset, name), selection, &view));
    return pantile_write(view, NULL, PANTILE_I32, cells);
}

/* Whether a new reader finds an array's cells to be these digits. */
static bool shows(const char *name, const char *digits) {
    pantile_context *io = start(NULL);
    pantile_array *array = find(open_dataset(io, uri(), PANTILE_READ), name);
    int32_t cells[64];
    int64_t length = pantile_array_length(array, 0);
    bool same = length == (int64_t)strlen(digits);
    MUST(pantile_read(array, NULL, PANTILE_I32, cells));
    for (int64_t i = 0; same && i < length; i++) same = cells[i] == digits[i] - '0';
    MUST(pantile_finalize(&io));
    return same;
}

/* u and v have eight cells of 1 and of 2, in tiles of three. */
static void create_pair(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, uri(), PANTILE_OVERWRITE);
    MUST(pantile_resize(define(dataset, "u", PANTILE_I32, 1, SHAPE(0), "tile=3 fill=0"), SHAPE(8)));
    MUST(pantile_resize(define(dataset, "v", PANTILE_I32, 1, SHAPE(0), "fill=0"), SHAPE(8)));
    MUST(paint(dataset, "u", ":", 1));
    MUST(paint(dataset, "v", ":", 2));
    MUST(pantile_commit(dataset));
    MUST(pantile_finalize(&io));
}

static void commit_both(pantile_dataset *jobs[2], int first) {
    MUST(pantile_commit(jobs[first]));
    MUST(pantile_commit(jobs[!first]));
    end_jobs();
}

static void what_a_write_leaves_out_stays(void) {
    create_pair();
    pantile_dataset *job = begin_job();
    MUST(paint(job, "u", "1:7:2", 3));
    MUST(paint(job, "v", "4:6", 4));
    MUST(paint(job, "v", "5:8", 5));
    EXPECT(reduced(find(job, "v"), "sum", NULL) == 8 + 4 + 15 && shows("u", "11111111") && shows("v", "22222222"));
    MUST(pantile_commit(job));
    EXPECT(shows("u", "13131311") && shows("v", "22224555"));

    MUST(paint(job, "u", "0:2", 6));
    MUST(pantile_rollback(job));
    MUST(paint(job, "u", "0", 7));
    MUST(paint(job, "u", "7", 8));
    MUST(pantile_resize(find(job, "v"), SHAPE(10)));
    MUST(pantile_attribute_set_text(job, "u", "units", "K"));
    MUST(pantile_commit(job));
    EXPECT(shows("u", "7313131800") && shows("v", "2222455500"));

    FAILS(pantile_resize(find(job, "v"), SHAPE(9)), PANTILE_E_UNSUPPORTED, "");
    define(job, "dropped", PANTILE_F64, 1, SHAPE(10), NULL);
    MUST(paint(job, "dropped", ":", 1));
    MUST(pantile_rollback(job));
    define(job, "w", PANTILE_I16, 1, SHAPE(10), "fill=9 codec=gzip");
    MUST(paint(job, "w", "2:4", 1));
    MUST(pantile_commit(job));
    EXPECT(shows("u", "7313131800") && shows("w", "9911999999"));
    MUST(paint(job, "u", ":", 0));
    FAILS(pantile_close(&job), PANTILE_E_STATE, "without a commit");
    end_jobs();
}

static void two_jobs_at_once(void) {
    for (int first = 0; first < 2; first++) {
        create_pair();
        pantile_dataset *jobs[] = {begin_job(), begin_job()};
        MUST(paint(jobs[0], "u", "0:5", 3));
        MUST(paint(jobs[1], "v", "2:8", 4));
        commit_both(jobs, first);
        EXPECT(shows("u", "33333111") && shows("v", "22444444"));

        /* The second carries u, which the first writes with all else. */
        jobs[0] = begin_job();
        jobs[1] = begin_job();
        MUST(paint(jobs[0], "u", "0:4", 5));
        MUST(paint(jobs[0], "v", "0:4", 5));
        MUST(paint(jobs[1], "v", "6:8", 6));
        MUST(paint(jobs[1], "v", "3:7", 5));
        commit_both(jobs, first);
        EXPECT(shows("u", "55553111") && shows("v", "55555556"));
    }
}

static void let_the_clock_tick(void) {
    for (double until = MPI_Wtime() + 0.005; MPI_Wtime() < until;) continue;
}

static void later_stamp_wins(void) {
    create_pair();
    pantile_dataset *jobs[] = {begin_job(), begin_job()};
    for (int i = 0; i < 2; i++) {
        MUST(paint(jobs[i], "u", i ? "2:6" : "0:4", 3 + i));
        MUST(paint(jobs[i], "v", i ? "2:6" : "0:4", 3 + i));
        let_the_clock_tick();
    }
    commit_both(jobs, 1);
    EXPECT(shows("u", "33444411"));
}

static void paint_pair(pantile_dataset *job, const char *selection, int32_t value) {
    MUST(paint(job, "u", selection, value));
    MUST(paint(job, "v", selection, value));
}

/* The other job's fragment has no w, and a later stamp. The first time, u is carried by a draft older than w. */
static void later_attribute_beside_another_job(void) {
    for (int whole = 0; whole < 2; whole++) {
        create_pair();
        pantile_dataset *jobs[] = {begin_job(), begin_job()};
        if (whole) MUST(paint(jobs[0], "u", "0:4", 3));
        MUST(paint(jobs[0], "v", "0:4", 3));
        define(jobs[0], "w", PANTILE_I32, 1, SHAPE(8), "fill=9");
        if (whole) MUST(paint(jobs[0], "w", "0:4", 5));
        let_the_clock_tick();
        paint_pair(jobs[1], "2:6", 4);
        commit_both(jobs, 1);
        EXPECT(shows("u", whole ? "33334411" : "11444411") && shows("w", whole ? "55559999" : "99999999"));
    }
}

/* Routers fill the gaps of an index list from the array. */
static void gaps_of_an_index_list(void) {
    create_pair();
    pantile_dataset *jobs[2];
    for (int i = 0; i < 2; i++) jobs[i] = begin_job();
    pantile_layout *layout;
    MUST(pantile_layout_indices(contexts[0], 1, SHAPE(8), 0, 1, rank ? 0 : 3, SHAPE(7, 0, 4), NULL, &layout));
    MUST(paint(jobs[1], "u", "1", 3));
    MUST(pantile_commit(jobs[1]));
    MUST(pantile_write(find(jobs[0], "u"), layout, PANTILE_I32, (int32_t[]){4, 4, 4}));
    MUST(pantile_commit(jobs[0]));
    EXPECT(shows("u", "43114114"));

    MUST(pantile_write(find(jobs[0], "u"), layout, PANTILE_I32, (int32_t[]){5, 5, 5}));
    MUST(paint(jobs[1], "u", "2", 6));
    MUST(pantile_commit(jobs[1]));
    FAILS(pantile_commit(jobs[0]), PANTILE_E_CONFLICT, "among the holes");
    MUST(pantile_rollback(jobs[0]));
    end_jobs();
}

static int fail_commit_point(spied what) {
    return what.call == SPY_RENAME && strstr(what.path, "__commits") ? ENOSPC : 0;
}

/* The commit that fails has shown the job the other's. */
static void write_after_a_failed_commit(void) {
    create_pair();
    pantile_dataset *jobs[] = {begin_job(), begin_job()};
    paint_pair(jobs[0], "0:2", 3);
    let_the_clock_tick();
    paint_pair(jobs[1], "4:8", 4);
    MUST(pantile_commit(jobs[1]));
    spy = fail_commit_point;
    FAILS(pantile_commit(jobs[0]), PANTILE_E_IO, "No space left");
    spy = NULL;
    paint_pair(jobs[0], "6:8", 5);
    commit_both(jobs, 0);
    EXPECT(shows("u", "33114455"));
}

static void what_could_not_be_read_is_refused(void) {
    enum { MANY = 1 << 19 };
    static const uint8_t zeros[MANY + 1];
    create_pair();
    pantile_dataset *job = begin_job();
    MUST(pantile_attribute_set_numbers(job, "u", "a", PANTILE_U8, MANY, zeros));
    FAILS(pantile_attribute_set_numbers(job, "v", "a", PANTILE_U8, MANY + 1, zeros), PANTILE_E_LIMIT, "2^20 values");
    MUST(pantile_resize(find(job, "u"), SHAPE((int64_t)1 << 40)));
    FAILS(paint(job, "u", "::549755813888", 3), PANTILE_E_LIMIT, "2^26");
    MUST(pantile_rollback(job));
    end_jobs();
}

static void clashes_are_refused(void) {
    create_pair();
    pantile_dataset *jobs[] = {begin_job(), begin_job()};
    for (int32_t i = 0; i < 2; i++) MUST(pantile_append(find(jobs[i], "u"), NULL, PANTILE_I32, &(int32_t){3 + i}));
    MUST(pantile_commit(jobs[0]));
    FAILS(pantile_commit(jobs[1]), PANTILE_E_CONFLICT, "has added the same steps");
    MUST(pantile_rollback(jobs[1]));
    MUST(pantile_append(find(jobs[1], "u"), NULL, PANTILE_I32, &(int32_t){4}));
    MUST(pantile_commit(jobs[1]));
    EXPECT(shows("u", "1111111134"));

    MUST(paint(jobs[0], "u", "0:4:2", 5));
    MUST(paint(jobs[1], "u", "1", 6));
    MUST(pantile_commit(jobs[1]));
    FAILS(pantile_commit(jobs[0]), PANTILE_E_CONFLICT, "among the holes");
    MUST(pantile_rollback(jobs[0]));
    MUST(paint(jobs[0], "u", "0:4:2", 5));
    MUST(pantile_commit(jobs[0]));
    EXPECT(shows("u", "5651111134"));

    MUST(paint(jobs[0], "u", "0", 7));
    create_pair();
    FAILS(pantile_commit(jobs[0]), PANTILE_E_CONFLICT, "replaced");
    MUST(pantile_rollback(jobs[0]));
    end_jobs();
    EXPECT(shows("u", "11111111"));
}

/* Step i has the values of value_at from i on, in slabs of the axis i % 3. */
static void fifty_writes(void) {
    const int64_t shape[] = {12, 20, 30};
    pantile_context *io = start("sync=off");
    pantile_dataset *dataset = open_dataset(io, uri(), PANTILE_CREATE);
    pantile_array *u = define(dataset, "u", PANTILE_F64, 3, shape, "tile=5,8,16");
    pantile_array *n = define(dataset, "n", PANTILE_I32, 3, shape, "codec=gzip");
    test_block own[] = {slab_of(io, 3, shape, 0), slab_of(io, 3, shape, 1), slab_of(io, 3, shape, 2)};
    for (int i = 0; i < 50; i++) {
        block_set(&own[i % 3], shape, i);
        MUST(pantile_write(u, own[i % 3].layout, PANTILE_F64, own[i % 3].cells));
        MUST(pantile_write(n, own[i % 3].layout, PANTILE_F64, own[i % 3].cells));
        MUST(pantile_commit(dataset));
    }
    for (int i = 0; i < 3; i++) block_free(&own[i]);
    MUST(pantile_finalize(&io));
}

/* Cells dealt in turn as index lists, and particles. */
static void indices_and_rows(void) {
    enum { CELLS = 1000 };
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, uri(), PANTILE_CREATE);
    pantile_array *u = define(dataset, "u", PANTILE_F64, 1, SHAPE(0), "tile=64");
    int64_t indices[CELLS], count = 0;
    double cells[CELLS];
    for (int64_t i = CELLS - 1 - rank; i >= 0; i -= ranks) cells[count] = value_at(indices[count] = i), count++;
    pantile_layout *layout;
    MUST(pantile_layout_indices(io, 1, SHAPE(CELLS), 0, 1, count, indices, NULL, &layout));
    MUST(pantile_resize(u, SHAPE(CELLS)));
    MUST(pantile_write(u, layout, PANTILE_F64, cells));
    for (int i = 0; i < rank; i++) cells[i] = value_at(CELLS + rank * (rank - 1) / 2 + i);
    MUST(pantile_append_rows(u, rank, PANTILE_F64, cells));
    MUST(pantile_commit(dataset));
    MUST(pantile_finalize(&io));
}

static atomic_long calls_left;

static int fail_one_call(spied what) {
    return what.call != SPY_UNLINK && calls_left-- == 0 ? ENOSPC : 0;
}

static void every_call_fails(void) {
    int64_t failed = 1;
    for (long call = 0; failed; call++) {
        create_pair();
        pantile_dataset *job = begin_job();
        calls_left = call / 2;
        spy = rank == (call % 2 ? ranks - 1 : 0) ? fail_one_call : NULL;
        pantile_status status = paint(job, "u", "0:7", 3);
        if (!status) status = paint(job, "v", "7", 4);
        if (!status) status = pantile_commit(job);
        spy = NULL;
        failed = status || call % 2;
        EXPECT(!status || (status == PANTILE_E_IO && strstr(pantile_message(), "No space left")));
        bool stands = !status || strstr(pantile_message(), "the commit stands");
        EXPECT(stands ? shows("u", "33333331") && shows("v", "22222224")
                      : shows("u", "11111111") && shows("v", "22222222"));
        MUST(pantile_rollback(job));
        MUST(paint(job, "u", ":", 5));
        MUST(pantile_commit(job));
        end_jobs();
        EXPECT(shows("u", "55555555") && (failed || call > 20));
    }
}

static bool has_units(void) {
    pantile_context *io = start(NULL);
    const char *text;
    bool found = !pantile_attribute_get_text(open_dataset(io, uri(), PANTILE_READ), "w", "units", &text);
    MUST(pantile_finalize(&io));
    return found;
}

static void add_w(pantile_dataset *job) {
    define(job, "w", PANTILE_I32, 1, SHAPE(8), "fill=9");
    MUST(pantile_attribute_set_text(job, "w", "units", "K"));
    MUST(paint(job, "w", "2:4", 3));
}

/* A schema, a fragment and attributes, for a new array or an old one, and tried again with a rollback or without. */
static void commit_is_tried_again(void) {
    for (int way = 0; way < 4; way++) {
        pantile_status status = PANTILE_E_IO;
        for (long call = 0; status || calls_left < 0; call++) {
            if (way / 2) create_pair();
            pantile_context *io = start(NULL);
            pantile_dataset *job = open_dataset(io, uri(), way / 2 ? PANTILE_UPDATE : PANTILE_OVERWRITE);
            add_w(job);
            calls_left = call;
            spy = fail_one_call;
            status = pantile_commit(job);
            spy = NULL;
            if (status && way % 2 && !strstr(pantile_message(), "the commit stands")) {
                MUST(pantile_rollback(job));
                add_w(job);
            }
            MUST(pantile_commit(job));
            MUST(pantile_finalize(&io));
            EXPECT(shows("w", "99339999") && has_units());
        }
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(what_a_write_leaves_out_stays),
                                      TEST(two_jobs_at_once),
                                      TEST(later_stamp_wins),
                                      TEST(clashes_are_refused),
                                      TEST(fifty_writes),
                                      TEST(indices_and_rows),
                                      TEST(later_attribute_beside_another_job),
                                      TEST(gaps_of_an_index_list),
                                      TEST(write_after_a_failed_commit),
                                      TEST(what_could_not_be_read_is_refused),
                                      TEST(commit_is_tried_again),
                                      TEST(every_call_fails)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
