/* Which of a TileDB array's fragments are merged. */
#include "drivers/format/tiledb/upkeep/runs.h"
#include "tests/harness.h"

enum { SIDE = 12, MOST = 10 };

static const pt_tdb_schema schema = {.ndim = 2, .dimensions = {{.extent = 2}, {.extent = 2}}};
static pt_tdb_fragment fragments[MOST], *stack[MOST];
static int count;

static void add(int64_t time, int64_t top, int64_t bottom, int64_t left, int64_t right) {
    fragments[count] = (pt_tdb_fragment){{{.first = time, .last = time}, .cells = {2, {top, left}, {bottom, right}}},
                                         .schema = &schema};
    stack[count] = &fragments[count];
    count++;
}

static pt_fragment_run run_from(int start) {
    pt_fragment_run run;
    CHECK_OK(pt_tdb_longest_run(stack, count, start, &run, &test_error));
    return run;
}

static void far_fragments_stay_apart_until_the_gap_is_filled(void) {
    count = 0;
    add(10, 0, 2, 0, 2);
    add(20, 100, 102, 0, 2);
    add(30, 102, 104, 0, 2);
    CU_ASSERT(run_from(0).end == 1 && run_from(1).end == 3);
    add(40, 2, 60, 0, 2);
    pt_fragment_run all = run_from(0);
    CU_ASSERT(all.end == 4 && all.first == 10 && all.last == 40 && all.cells.high[0] == 104);
}

static void one_time_is_never_split(void) {
    count = 0;
    add(10, 0, 2, 0, 2);
    add(20, 2, 4, 0, 2);
    add(20, 100, 102, 0, 2);
    add(30, 102, 104, 0, 2);
    for (int i = 0; i < count; i++) CU_ASSERT_EQUAL(run_from(i).end, i + 1);
    CU_ASSERT(pt_tdb_count_before(stack, count, 20) == 1 && pt_tdb_count_before(stack, count, 21) == 3);
    fragments[2].head.name.last = 25;
    CU_ASSERT_EQUAL(pt_tdb_count_before(stack, count, 21), 1);
}

static bool any_holds(int start, int end, const int64_t *cell) {
    pt_box point = {2, {cell[0], cell[1]}, {cell[0] + 1, cell[1] + 1}};
    while (start < end && !pt_box_contains(&stack[start]->head.cells, &point)) start++;
    return start < end;
}

static void no_gap_hides_a_lower_cell(void) {
    uint64_t state = 6;
    int above_others = 0;
    for (int round = 0; round < 500; round++) {
        for (count = 0; count < MOST;) {
            int64_t top = test_between(&state, 0, SIDE - 1), left = test_between(&state, 0, SIDE - 1);
            add(count, top, test_between(&state, top + 1, SIDE), left, test_between(&state, left + 1, SIDE));
        }
        pt_fragment_run run = run_from((int)test_between(&state, 1, 3));
        above_others += run.end - run.start > 1;
        int64_t cell[2];
        for (bool more = pt_box_first(&run.cells, cell); more; more = pt_box_next(&run.cells, cell))
            CU_ASSERT(any_holds(run.start, run.end, cell) || !any_holds(0, run.start, cell));
    }
    CU_ASSERT(above_others > 50);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(far_fragments_stay_apart_until_the_gap_is_filled), TEST(one_time_is_never_split),
                               TEST(no_gap_hides_a_lower_cell)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
