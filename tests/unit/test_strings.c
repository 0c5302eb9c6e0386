/* The string kernels with tiny cuts, on several threads and with each processor's kernel, against plain loops. */
#include <stdlib.h>

#include "lib/strings/search.h"
#include "tests/harness.h"

enum { THREADS = 3, MOST_ROWS = 12, MOST_BYTES = 1 << 16, KERNELS = 3 };

typedef struct {
    pt_field field;
    pt_column column;
    const void *buffers[3];
    int64_t wide[MOST_ROWS + 1];
    int32_t narrow[MOST_ROWS + 1];
    uint8_t valid[2], *bytes;
    int releases;
} sample;

typedef struct {
    pt_field field;
    pt_column column;
} outcome;

static pt_pool pool = {.limit = PT_GIB};
static pt_workers *workers;

static pt_string span_of(const char *text) {
    return (pt_string){(const uint8_t *)text, (int64_t)strlen(text)};
}

static void count_release(pt_column *column) {
    ((sample *)column->private_data)->releases++;
    column->release = NULL;
}

/* Takes `wide` and `valid` as they are. The bytes end with their allocation, for the sanitizer. */
static void finish_sample(sample *made, const char *format, const char *bytes, int64_t rows, int64_t offset) {
    made->bytes = malloc((size_t)pt_max(1, made->wide[rows]));
    memcpy(made->bytes, bytes, (size_t)made->wide[rows]);
    for (int64_t i = 0; i <= rows; i++) made->narrow[i] = (int32_t)made->wide[i];
    made->buffers[0] = made->valid;
    made->buffers[1] = strchr("uz", *format) ? (void *)made->narrow : (void *)made->wide;
    made->buffers[2] = made->bytes;
    made->field = (pt_field){format, .name = "text"};
    made->column = (pt_column){rows - offset,       -1, offset, 3, .buffers = made->buffers, .release = count_release,
                               .private_data = made};
}

static char *draw_text(uint64_t *seed, char *out, int64_t letters, int64_t alphabet) {
    static const char *const all[] = {"a", "b", "é", " ", "€", "\n", "𝄞"};
    while (letters-- > 0) out = stpcpy(out, all[test_random(seed) % 3 ? test_between(seed, 0, alphabet - 1) : 0]);
    *out = '\0';
    return out;
}

static void draw_sample(uint64_t *seed, int64_t alphabet, int64_t longest, sample *made) {
    static char bytes[MOST_BYTES];
    int64_t rows = test_between(seed, 0, MOST_ROWS);
    *made = (sample){.valid = {(uint8_t)(test_random(seed) | 0x29), 0xFD}};
    for (int64_t i = 0; i < rows; i++) {
        int64_t letters = test_between(seed, 0, test_random(seed) % 3 ? 3 : longest);
        made->wide[i + 1] = draw_text(seed, bytes + made->wide[i], letters, alphabet) - bytes;
    }
    const char *format = (const char *[]){"u", "U", "z", "Z"}[test_random(seed) % 4];
    finish_sample(made, format, bytes, rows, test_between(seed, 0, rows / 3));
}

static bool run(pt_crew crew, const pt_strings_task *task, const pt_field *field, pt_column *column, outcome *got) {
    if (!workers) CHECK_OK(pt_workers_start(THREADS - 1, &workers, &test_error));
    crew.workers = workers;
    crew.pool = &pool;
    bool ok = pt_strings_run(&crew, task, field, column, &got->field, &got->column, &test_error);
    CU_ASSERT_EQUAL(pool.used, 0);
    return ok;
}

static void drop(outcome *got) {
    pt_field_release(&got->field);
    pt_column_release(&got->column);
}

static pt_string cell(const pt_field *field, const pt_column *column, int64_t row) {
    pt_string span;
    span.bytes = pt_column_cell(pt_field_form(field), column, row, &span.size);
    return span;
}

static bool same(pt_string a, pt_string b) {
    return a.size == b.size && !memcmp(a.bytes, b.bytes, (size_t)a.size);
}

static void check_piece(const outcome *got, int64_t index, pt_string expected) {
    const pt_column *pieces = got->column.children[0];
    CU_ASSERT_FATAL(index < pieces->length && same(cell(got->field.children[0], pieces, index), expected));
    uint8_t start[12] = {0};
    memcpy(start, expected.bytes, (size_t)pt_min(expected.size, 12));
    CU_ASSERT_FATAL(!memcmp((const uint8_t *)pieces->buffers[1] + 16 * index + 4, start, expected.size > 12 ? 4 : 12));
}

static void check_row(const pt_strings_task *task, pt_string text, bool is_text, const outcome *got, int64_t row) {
    static uint8_t replaced[8 * MOST_BYTES];
    const int64_t *numbers = got->column.buffers[1];
    int64_t count = 0, start = 0, size = task->needle.size;
    uint8_t *out = replaced;
    for (int64_t at = 0; at + size <= text.size && count < task->limit; at++) {
        if (at < start || !same((pt_string){text.bytes + at, size}, task->needle)) continue;
        if (is_text && at < text.size && pt_utf8_continues(text.bytes[at])) continue;
        if (task->verb == PT_STRINGS_SPLIT)
            check_piece(got, numbers[row] + count, (pt_string){text.bytes + start, at - start});
        out = mempcpy(out, text.bytes + start, (size_t)(at - start));
        out = mempcpy(out, task->replacement.bytes, (size_t)task->replacement.size);
        start = at + size;
        count++;
    }
    out = mempcpy(out, text.bytes + start, (size_t)(text.size - start));
    if (task->verb == PT_STRINGS_COUNT) CU_ASSERT_FATAL(numbers[row] == count);
    if (task->verb == PT_STRINGS_REPLACE)
        CU_ASSERT_FATAL(same(cell(&got->field, &got->column, row), (pt_string){replaced, out - replaced}));
    if (task->verb != PT_STRINGS_SPLIT) return;
    CU_ASSERT_FATAL(numbers[row + 1] - numbers[row] == count + 1);
    check_piece(got, numbers[row] + count, (pt_string){text.bytes + start, text.size - start});
}

static void check_literal(pt_crew crew, const pt_strings_task *task, const pt_field *field, const pt_column *column) {
    outcome got;
    pt_column given = *column;
    CHECK_OK(run(crew, task, field, &given, &got));
    CU_ASSERT_FATAL(got.column.length == column->length && !given.release == (task->verb == PT_STRINGS_SPLIT));
    for (int64_t row = 0; row < column->length; row++) {
        CU_ASSERT_FATAL(pt_column_is_null(&got.column, row) == pt_column_is_null(column, row));
        if (!pt_column_is_null(column, row))
            check_row(task, cell(field, column, row), strpbrk(field->format, "uU"), &got, row);
    }
    drop(&got);
}

static pt_crew draw_crew(uint64_t *seed) {
    return (pt_crew){.threads = test_random(seed) % 8 ? 1 : THREADS,
                     .kernel = (int)(test_random(seed) % KERNELS),
                     .cut = test_between(seed, 1, test_random(seed) % 2 ? 12 : 300)};
}

static void literals_match_plain_loops(void) {
    for (uint64_t round = 0, seed = 1; round < 6000; round++) {
        sample given;
        char needle[256], replacement[32];
        int64_t alphabet = test_between(&seed, 1, 7);
        pt_strings_task task = {(pt_strings_verb)(round % 3), .limit = PT_HUGE};
        draw_sample(&seed, alphabet, 300, &given);
        draw_text(&seed, needle, test_between(&seed, task.verb == PT_STRINGS_SPLIT, round % 5 ? 3 : 40), alphabet);
        draw_text(&seed, replacement, test_between(&seed, 0, 2), 5);
        task.needle = span_of(needle);
        task.replacement = span_of(replacement);
        if (round % 4 == 0) task.limit = test_between(&seed, 0, 20);
        check_literal(draw_crew(&seed), &task, &given.field, &given.column);
        CU_ASSERT_EQUAL(given.releases, task.verb == PT_STRINGS_SPLIT);
        free(given.bytes);
    }
}

static void release_nothing(pt_column *column) {
    column->release = NULL;
}

static void pieces_keep_their_source_and_are_strings_too(void) {
    for (uint64_t round = 0, seed = 2; round < 300; round++) {
        sample given;
        outcome lists;
        draw_sample(&seed, 7, 300, &given);
        pt_strings_task task = {PT_STRINGS_SPLIT, span_of("\n"), span_of("-"), .limit = PT_HUGE};
        CHECK_OK(run(draw_crew(&seed), &task, &given.field, &given.column, &lists));
        pt_column pieces = *lists.column.children[0], borrowed = pieces;
        lists.column.children[0]->release = NULL;
        pt_column_release(&lists.column);
        borrowed.release = release_nothing;
        task.verb = (pt_strings_verb)(round % 3);
        task.needle = span_of("aa");
        check_literal(draw_crew(&seed), &task, lists.field.children[0], &borrowed);
        CU_ASSERT_EQUAL(given.releases, 0);
        pt_column_release(&pieces);
        CU_ASSERT_EQUAL(given.releases, 1);
        drop(&lists);
        free(given.bytes);
    }
}

/* tests/test_strings.py holds uncut rows against Python. */
static void cuts_do_not_change_a_substitution(void) {
    static const char *const patterns[] = {"",
                                           "a*",
                                           "aa",
                                           "a+?",
                                           "|a",
                                           "\\b",
                                           "\\B.",
                                           "(?m)^|$",
                                           "\\w+",
                                           "a$",
                                           "\\Aa|b",
                                           "(?s).+",
                                           ".*b",
                                           "(?<=aa)a|é€",
                                           "a(?!.*b)",
                                           "(a|b)\\1+",
                                           "b[^b]*b",
                                           "\\Ga",
                                           "a\\Kb",
                                           "(?i)É.{3}",
                                           "a*?\\z",
                                           "(?=ab)",
                                           "b.*?b(*SKIP)(*F)|a"};
    for (uint64_t round = 0, seed = 3; round < 100 * PT_COUNT(patterns); round++) {
        sample given;
        outcome whole, cut;
        draw_sample(&seed, test_between(&seed, 2, 7), round % 7 ? 100 : 800, &given);
        pt_strings_task task = {PT_STRINGS_SUBSTITUTE, span_of(patterns[round % PT_COUNT(patterns)]),
                                span_of("<\\g<0>>"), round % 4 ? PT_HUGE : test_between(&seed, 0, 20),
                                .regex_steps = 10000000};
        CHECK_OK(run((pt_crew){.threads = 1}, &task, &given.field, &given.column, &whole));
        CHECK_OK(run(draw_crew(&seed), &task, &given.field, &given.column, &cut));
        for (int64_t row = 0; row < given.column.length; row++) {
            bool alike = same(cell(&whole.field, &whole.column, row), cell(&cut.field, &cut.column, row));
            CHECK_OK(alike || pt_fail(&test_error, PT_E_STATE, "'%s' in round %d", task.needle.bytes, (int)round));
        }
        drop(&whole);
        drop(&cut);
        free(given.bytes);
    }
}

/* Row 1 is a run of a's with `last` at its end. */
static void make_run(sample *made, int64_t size, char last) {
    char *bytes = memset(malloc((size_t)size + 1), 'a', (size_t)size);
    bytes[size] = last;
    *made = (sample){.wide = {0, 1, size + 1}, .valid = {3}};
    finish_sample(made, "U", bytes, 2, 0);
    free(bytes);
}

/* In quadratic time these would take hours. */
static void long_needles_that_almost_match(void) {
    enum { SIZE = 1 << 22, NEEDLE = 1 << 20 };
    sample given;
    make_run(&given, SIZE, 'a');
    uint8_t *needle = memset(malloc(NEEDLE), 'a', NEEDLE);
    for (int differs = 0; differs < 2; differs++) {
        outcome got;
        needle[NEEDLE - 2] = differs ? 'b' : 'a';
        pt_strings_task task = {PT_STRINGS_COUNT, {needle, NEEDLE}, .limit = PT_HUGE};
        CHECK_OK(run((pt_crew){.threads = THREADS}, &task, &given.field, &given.column, &got));
        CU_ASSERT_EQUAL(((const int64_t *)got.column.buffers[1])[1], differs ? 0 : SIZE / NEEDLE);
        drop(&got);
    }
    free(needle);
    free(given.bytes);
}

static void failures_name_the_row(void) {
    static const struct {
        const char *pattern, *words;
        int64_t size;
        pt_status status;
        char last;
    } cases[] = {{"(a+)+$", "row 71: the pattern passed its match limit of 100000", 60, PT_E_LIMIT, '!'},
                 {"a+[bc]", "row 71: the pattern passed its match limit", 1 << 20, PT_E_LIMIT, '!'},
                 {"a(?=a*!)", "row 71: the pattern passed its match limit", 1 << 20, PT_E_LIMIT, '!'},
                 {"a", "row 71 is not UTF-8", 1 << 20, PT_E_DAMAGED, '\xc3'},
                 {"ab)c", "at byte 2: unmatched closing parenthesis: ab <-- HERE )c", 1, PT_E_ARGUMENT, '!'},
                 {"\xff", "the pattern is not UTF-8", 1, PT_E_ARGUMENT, '!'}};
    for (int i = 0; i < PT_COUNT(cases); i++) {
        sample given;
        outcome got;
        make_run(&given, cases[i].size, cases[i].last);
        pt_strings_task task = {PT_STRINGS_SUBSTITUTE, span_of(cases[i].pattern), span_of(""), PT_HUGE, 100000, 70};
        CHECK_FAILS(run((pt_crew){.threads = THREADS}, &task, &given.field, &given.column, &got), cases[i].status,
                    cases[i].words);
        CU_ASSERT(!got.field.release && !got.column.release && !given.releases);
        free(given.bytes);
    }
}

static void a_small_budget_takes_fewer_threads_or_fails(void) {
    sample given;
    outcome got;
    make_run(&given, 1 << 20, 'b');
    pt_strings_task task = {PT_STRINGS_SPLIT, span_of("b"), span_of(""), .limit = PT_HUGE};
    pool = (pt_pool){.limit = PT_MIB / 2};
    CHECK_FAILS(run((pt_crew){.threads = THREADS}, &task, &given.field, &given.column, &got), PT_E_MEMORY,
                "the least that works is memory=");
    CU_ASSERT(given.column.release && !given.releases);
    pool.limit = 2 * PT_MIB;
    CHECK_OK(run((pt_crew){.threads = THREADS}, &task, &given.field, &given.column, &got));
    CU_ASSERT(got.column.children[0]->length == 3 && pool.peak > PT_MIB && pool.peak <= pool.limit);
    pool.limit = PT_GIB;
    drop(&got);
    free(given.bytes);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(literals_match_plain_loops),
                                      TEST(pieces_keep_their_source_and_are_strings_too),
                                      TEST(cuts_do_not_change_a_substitution),
                                      TEST(long_needles_that_almost_match),
                                      TEST(failures_name_the_row),
                                      TEST(a_small_budget_takes_fewer_threads_or_fails)};
    int status = test_main(argc, argv, cases, PT_COUNT(cases));
    pt_workers_stop(&workers);
    return status;
}
