#include <math.h>
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/condition/decode.h"
#include "tests/fuzz/target.h"
#include "tests/harness.h"

static pt_condition condition;
static pt_meaning meanings[2];

/* `b` is the second operand, and all other names the first. */
static bool name_two(void *user, const char *name, bool quoted, int *operand, pt_error *err) {
    (void)user, (void)quoted;
    *operand = !strcmp(name, "b");
    condition.meanings[*operand] = meanings[*operand];
    return strcmp(name, "nobody") != 0 || pt_fail(err, PT_E_NOT_FOUND, "no such array");
}

static bool parse(const char *text) {
    condition = (pt_condition){0};
    if (!pt_condition_parse(&condition, text, (pt_namer){name_two, NULL}, &test_error)) return false;
    pt_condition_bind(&condition);
    return true;
}

static pt_meaning plain(pt_type type) {
    return (pt_meaning){{.type = type}, type};
}

/* The mask as digits. */
static const char *mask_of(const char *text, const void *a, const void *b, int64_t count) {
    static char digits[32];
    const pt_box box = {1, .high = {count}};
    pt_region operands[2];
    pt_region_packed(&operands[0], meanings[0].stored.type, (void *)a, &box);
    pt_region_packed(&operands[1], meanings[1].stored.type, (void *)b, &box);
    if (!parse(text)) return test_error.text;
    pt_condition_evaluate(&pt_portable_kernels, &condition, &condition.formula, operands, &box, (uint8_t *)digits);
    for (int64_t i = 0; i < count; i++) digits[i] += '0';
    digits[count] = '\0';
    return digits;
}

static void check_masks(const char *const (*cases)[2], int count, const void *a, const void *b) {
    for (int i = 0; i < count; i++) {
        const char *got = mask_of(cases[i][0], a, b, (int64_t)strlen(cases[i][1]));
        if (strcmp(got, cases[i][1]) != 0) printf("%s gave %s\n", cases[i][0], got);
        CU_ASSERT_STRING_EQUAL(got, cases[i][1]);
    }
}

static void takes_what_people_type(void) {
    static const char *const cases[][2] = {{"a > 1", "00110"},
                                           {"1 < a", "00110"},
                                           {"0<a<=2", "01100"},
                                           {"a = 1 OR a == 3", "01010"},
                                           {"(a >= 1) & ~(a => 3)", "01100"},
                                           {"a<>1&&a/=2", "10011"},
                                           {"NOT a =< 1", "00111"},
                                           {"!!a > 1", "00110"},
                                           {"not (a < 1 or a > 2) and a == a", "01100"},
                                           {"a == 0 || a == 1 and a == 2", "10000"},
                                           {"not a == 0 and a < 2", "01000"},
                                           {"a != a", "00001"},
                                           {"a == True | a == -0.", "11000"},
                                           {"-inf < `odd name` < +.2e1", "11000"},
                                           {"\tnotes/android.1 >\n'b' ", "00010"},
                                           {"information < Infinity", "11110"}};
    meanings[0] = plain(PT_F64);
    meanings[1] = plain(PT_I8);
    check_masks(cases, PT_COUNT(cases), (double[]){0, 1, 2, 3, NAN}, (int8_t[]){2, 2, 2, 2, 2});
}

static void points_at_the_place(void) {
    static const char *const cases[][2] = {{"", "column 1 of \"[here]\": expected a number"},
                                           {"> 2", "[here]> 2\": expected a number, value or"},
                                           {"a > 2 and", "column 10 of \"a > 2 and[here]\""},
                                           {"a > > 2", "a > [here]> 2"},
                                           {"land", "land[here]\": expected one of <"},
                                           {"a > 1 b > 2", "[here]b > 2\": expected 'and', 'or' or the end"},
                                           {"a > 0,5", "a > 0[here],5"},
                                           {"(a > 1 or (b < 2)", "column 1 of \"[here](a"},
                                           {"a > 1)", "never opened"},
                                           {"(a > 1 2)", "or ')'"},
                                           {"'a > 1", "quote is never closed"},
                                           {"2m_air > 1", "needs quotes"},
                                           {"a - 1 > 0", "no arithmetic"},
                                           {"isnan(a)", "x != x"},
                                           {"a == NaN", "a == [here]NaN\": nothing compares"},
                                           {"a between 1 and 2", "0 <= x <= 1"},
                                           {"a in (1, 2)", "x == 1 or x == 2"},
                                           {"1 < 2", "two numbers"},
                                           {"température ? 1", "column 13 of"}};
    for (int i = 0; i < PT_COUNT(cases); i++) CHECK_FAILS(parse(cases[i][0]), PT_E_ARGUMENT, cases[i][1]);
    CHECK_FAILS(parse("a > 1 and\nnobody < 2"), PT_E_NOT_FOUND, "a > 1 and [here]nobody < 2\": no such array");
}

static const char *repeated(const char *before, int times, const char *middle, const char *after) {
    static char text[2 * PT_MAX_CONDITION];
    *text = '\0';
    for (int i = 0; i <= 2 * times; i++)
        pt_text_append(text, sizeof text, "%s", i < times ? before : i == times ? middle : after);
    return text;
}

static void states_its_limits(void) {
    CHECK_OK(parse(repeated("(a > 1 or ", PT_MAX_PARENTHESES, "a > 1", ")")));
    CHECK_FAILS(parse(repeated("(", PT_MAX_PARENTHESES + 1, "a > 1", ")")), PT_E_LIMIT, "limit of 32");
    CHECK_OK(parse(repeated("a > 1 or ", PT_MAX_COMPARISONS - 1, "a > 1", "")));
    CHECK_FAILS(parse(repeated("a > 1 or ", PT_MAX_COMPARISONS, "a > 1", "")), PT_E_LIMIT, "limit of 64");
    CHECK_OK(parse(repeated("!", PT_MAX_CONDITION - 3, "a>1", "")));
    CHECK_FAILS(parse(repeated("!", PT_MAX_CONDITION - 2, "a>1", "")), PT_E_LIMIT, "limit of 4096 bytes");
}

static void large_integers_are_exact(void) {
    static const char *const cases[][2] = {{"a == 9007199254740993", "0100"},
                                           {"a > 9007199254740992.0", "0110"},
                                           {"a < 9223372036854775808", "1111"},
                                           {"a >= 9223372036854775808.0", "0000"},
                                           {"a > -0.5", "1110"},
                                           {"b == 18446744073709551615", "0001"},
                                           {"b < 1e300 and b > -1", "1111"},
                                           {"a < b", "1011"},
                                           {"a == b", "0100"}};
    const int64_t edge = (int64_t)1 << 53, a[] = {edge, edge + 1, INT64_MAX, -1};
    meanings[0] = plain(PT_I64);
    meanings[1] = plain(PT_U64);
    check_masks(cases, PT_COUNT(cases), a,
                (uint64_t[]){(uint64_t)edge + 1, (uint64_t)edge + 1, (uint64_t)1 << 63, UINT64_MAX});
    meanings[1] = plain(PT_F64);
    CU_ASSERT_STRING_EQUAL(mask_of("a == b", a, (double[]){0x1p53, 0x1p53, 0x1p63, -1}, 4), "1001");
}

static void literals_take_the_type_of_floats(void) {
    static const char *const cases[][2] = {
        {"a == 0.1", "100"}, {"a > 0.1", "011"}, {"a == 16777217", "010"}, {"a < 1e300", "110"}, {"a == b", "011"}};
    meanings[0] = plain(PT_F32);
    meanings[1] = plain(PT_F64);
    check_masks(cases, PT_COUNT(cases), (float[]){0.1F, 0x1p24F, INFINITY}, (double[]){0.1, 0x1p24, INFINITY});
}

static pt_meaning random_meaning(uint64_t *state) {
    pt_meaning meaning = plain((pt_type)test_between(state, PT_I8, PT_F64));
    pt_reduction *stored = &meaning.stored;
    stored->markers = (int)test_between(state, 0, 2);
    for (int m = 0; m < stored->markers; m++)
        CHECK_OK(pt_convert(stored->marker[m].bytes, stored->type, &(int){2 * m}, PT_I32, 1, &test_error));
    stored->packed = test_between(state, 0, 1);
    stored->scale = (double)test_between(state, -3, 3) / 2;
    stored->offset = (double)test_between(state, -2, 2);
    if (stored->packed) meaning.decoded = test_between(state, 0, 1) ? PT_F32 : PT_F64;
    return meaning;
}

static void random_cells(uint64_t *state, pt_type type, uint8_t *cells, int count) {
    static const double values[] = {0, -0.0, 1, 2, 3, 4, -1, -3, 0.5, NAN, INFINITY, -INFINITY};
    char kind = pt_type_kind(type);
    int64_t last = kind == 'u' ? 5 : kind == 'i' ? 7 : 11, first = test_between(state, 0, last);
    last = test_between(state, first, last);
    for (int i = 0; i < count; i++)
        CHECK_OK(pt_convert(cells + i * pt_type_size(type), type, &values[test_between(state, first, last)], PT_F64, 1,
                            &test_error));
}

static pt_summary summary_of(const pt_reduction *stored, uint8_t *cells, const pt_box *box) {
    pt_summary_recipe recipe = {true, .markers = stored->markers};
    memcpy(recipe.marker, stored->marker, sizeof recipe.marker);
    pt_region region;
    pt_region_packed(&region, stored->type, cells, box);
    return pt_summarise(&pt_portable_kernels, &recipe, &region, box);
}

/* Ranges of stored bits and verdicts from summaries both have to agree with comparing the unpacked numbers. */
static void short_cuts_are_true(void) {
    enum { CELLS = 4 };
    static const char *const signs[] = {"<", "<=", "==", "!=", ">=", ">"};
    uint64_t state = 6;
    int decided = 0;
    for (int round = 0; round < 20000; round++) {
        _Alignas(8) uint8_t cells[2][8 * CELLS];
        double reals[2][CELLS], literal = (double)test_between(&state, -8, 8) / 2;
        pt_summary summaries[PT_MAX_OPERANDS] = {0};
        for (int k = 0; k < 2; k++) {
            meanings[k] = random_meaning(&state);
            random_cells(&state, meanings[k].stored.type, cells[k], CELLS);
            pt_decode_reals(&meanings[k], cells[k], CELLS, reals[k]);
            summaries[k] = summary_of(&meanings[k].stored, cells[k], &(pt_box){1, .high = {CELLS}});
        }
        int sign = round % 6, negated = round / 6 % 2, pairs = round / 12 % 2;
        char text[64];
        snprintf(text, sizeof text, pairs ? "%s a %s b" : "%s a %s %g", negated ? "not" : "", signs[sign], literal);
        const char *mask = mask_of(text, cells[0], cells[1], CELLS);
        pt_knowledge known = {0};
        pt_condition_judge(&condition, summaries, &known);
        decided += known.holds || known.fails;
        for (int i = 0; i < CELLS; i++) {
            double a = reals[0][i], b = pairs ? reals[1][i] : literal;
            bool holds = (bool[]){(a < b), a <= b, a == b, a != b, a >= b, (a > b)}[sign] != negated;
            CU_ASSERT_FATAL(mask[i] == '0' + holds && !(holds ? known.fails : known.holds));
        }
    }
    CU_ASSERT(decided > 8000);
}

static void survives_random_text(void) {
    static const char *const words[] = {"a",    "b ", "'c'", "g",  "1",  "-2.5e3", "18446744073709551616",
                                        "inf",  "<",  ">=",  "==", "!=", " and ",  " or ",
                                        "not ", "(",  ")",   "\"", "_",  "\xc3",   "\xa9",
                                        ".",    "\n"};
    static const char *const sound[] = {"a < 1", "not b >= -2.5", "(c == d or 0 < e <= f)", "g != h", "(", "i > 1e40"};
    uint64_t state = 7;
    for (int round = 0; round < 20000; round++) {
        char text[512] = "";
        for (int64_t left = test_between(&state, 1, 12); left > 0; left--) {
            if (test_between(&state, 0, 9) < round % 10)
                pt_text_append(text, sizeof text, "%s", words[test_between(&state, 0, PT_COUNT(words) - 1)]);
            else
                pt_text_append(text, sizeof text, "%s%s", sound[test_between(&state, 0, PT_COUNT(sound) - 1)],
                               left == 1  ? ""
                               : left % 3 ? " and "
                                          : " or ");
        }
        LLVMFuzzerTestOneInput((const uint8_t *)text, strlen(text));
    }
    CU_ASSERT(fuzz_accepted > 1000 && fuzz_accepted < 19000);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(takes_what_people_type),
                               TEST(points_at_the_place),
                               TEST(states_its_limits),
                               TEST(large_integers_are_exact),
                               TEST(literals_take_the_type_of_floats),
                               TEST(short_cuts_are_true),
                               TEST(survives_random_text)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
