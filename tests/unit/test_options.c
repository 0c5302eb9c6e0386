/* Text that people type: options and selections. */
#include <stdlib.h>

#include "lib/base/options.h"
#include "lib/geometry/view.h"
#include "tests/harness.h"

static pt_options options;

static bool parse(const char *text, pt_option_scope scope) {
    pt_options_default(&options);
    return pt_options_parse(&options, text, scope, &test_error);
}

static void sizes_and_lists_as_typed(void) {
    static const char *const sizes[] = {"memory=1G", "memory=1GB", "memory = 1GiB\r\n", "memory='1024 mib'",
                                        "memory=1073741824"};
    static const char *const lists[] = {"tile=16,94", "tile=16x94", "tile='(16, 94)'", "tile=[16,94]", "tile=16,94,"};
    for (int i = 0; i < PT_COUNT(sizes); i++) {
        CHECK_OK(parse(sizes[i], PT_FOR_INIT));
        CU_ASSERT_EQUAL(options.memory, PT_GIB);
        CHECK_OK(parse(lists[i], PT_FOR_DEFINE));
        CU_ASSERT(options.tile.count == 2 && options.tile.at[0] == 16 && options.tile.at[1] == 94);
    }
}

static void durations_as_typed(void) {
    static const char *const same[] = {"older_than=90m",
                                       "older_than=1.5h",
                                       "older_than=1h30min",
                                       "older_than=5400s",
                                       "older_than='1 Hour 30 minutes'",
                                       "older_than=0.0625d"};
    static const char *const wrong[] = {"older_than=7", "older_than=1M",   "older_than=-1h",
                                        "older_than=h", "older_than=1h30", "older_than=1month"};
    for (int i = 0; i < PT_COUNT(same); i++) {
        CHECK_OK(parse(same[i], PT_FOR_VACUUM));
        CU_ASSERT_EQUAL(options.older_than, 5400000);
        CHECK_FAILS(parse(wrong[i], PT_FOR_VACUUM), PT_E_ARGUMENT, "a duration such as");
    }
    CHECK_OK(parse("older_than=0", PT_FOR_VACUUM));
    CU_ASSERT_EQUAL(options.older_than, 0);
    CHECK_FAILS(parse("older_than=1h", PT_FOR_OPEN), PT_E_ARGUMENT, "belongs to pantile_vacuum");
}

static void mistakes_are_named(void) {
    CHECK_FAILS(parse("io_thread=2", PT_FOR_INIT), PT_E_ARGUMENT, "the nearest is 'io_threads'");
    CHECK_FAILS(parse("tile=4", PT_FOR_INIT), PT_E_ARGUMENT, "belongs to pantile_define");
    CHECK_FAILS(parse("memory=lots", PT_FOR_INIT), PT_E_ARGUMENT, "a size such as");
    CHECK_FAILS(parse("compute_threads=0", PT_FOR_INIT), PT_E_ARGUMENT, "from 1 to");
    CHECK_FAILS(parse("tile=4,0", PT_FOR_DEFINE), PT_E_ARGUMENT, "at least 1");
    CHECK_FAILS(parse("exchange", PT_FOR_INIT), PT_E_ARGUMENT, "needs a value");
}

static void variables_come_before_text(void) {
    setenv("PANTILE_IO_THREADS", "3", 1);
    setenv("PANTILE_REQUESTS", "5", 1);
    pt_options_default(&options);
    CHECK_OK(pt_options_from_environment(&options, &test_error) &&
             pt_options_parse(&options, "requests=7", PT_FOR_INIT, &test_error));
    CU_ASSERT(options.io_threads == 3 && options.requests == 7);
    setenv("PANTILE_REQUESTS", "many", 1);
    CHECK_FAILS(pt_options_from_environment(&options, &test_error), PT_E_ARGUMENT, "PANTILE_REQUESTS");
}

static pt_view view;

static bool select_cells(const char *text) {
    pt_grid grid;
    pt_grid_init(&grid, 3, (int64_t[]){10, 20, 30});
    pt_view_whole(&view, &grid);
    return pt_view_select(&view, text, &test_error);
}

static bool has_axis(int axis, int64_t start, int64_t step, int64_t length) {
    return view.start[axis] == start && view.step[axis] == step && view.length[axis] == length;
}

static void selections_follow_numpy(void) {
    CHECK_OK(select_cells("[ -1, 5 : -5 : 4 , :99 ]"));
    CU_ASSERT(has_axis(0, 9, 1, 1) && has_axis(1, 5, 4, 3) && has_axis(2, 0, 1, 30) && view.hidden == 1);
    CHECK_OK(pt_view_select(&view, "1:,::7", &test_error));
    CU_ASSERT(has_axis(1, 9, 4, 2) && has_axis(2, 0, 7, 5));
    CHECK_OK(select_cells("7:3, ..., 2"));
    CU_ASSERT(view.length[0] == 0 && has_axis(1, 0, 1, 20) && has_axis(2, 2, 1, 1) && view.hidden == 4);
    CHECK_OK(select_cells("-9223372036854775808:9223372036854775807:9223372036854775807"));
    CU_ASSERT(has_axis(0, 0, 1, 1));

    CHECK_FAILS(select_cells("10"), PT_E_ARGUMENT, "the index 10 is outside an axis of length 10");
    CHECK_FAILS(select_cells("::-1"), PT_E_ARGUMENT, "a step must be positive");
    CHECK_FAILS(select_cells("1,,2"), PT_E_ARGUMENT, "expected INDEX");
    CHECK_FAILS(select_cells("1.5"), PT_E_ARGUMENT, "unexpected '.5'");
    CHECK_FAILS(select_cells("1:2:3:4"), PT_E_ARGUMENT, "unexpected ':4'");
    CHECK_FAILS(select_cells("1]2"), PT_E_ARGUMENT, "the selection '1]2'");
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(sizes_and_lists_as_typed), TEST(durations_as_typed), TEST(mistakes_are_named),
                               TEST(variables_come_before_text), TEST(selections_follow_numpy)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
