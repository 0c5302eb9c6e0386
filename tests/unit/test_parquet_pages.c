/* Pages that pyarrow does not write: old ones, damaged ones and hostile ones. */
#include <stdlib.h>

#include "lib/table/print.h"
#include "tests/fuzz/pages.h"
#include "tests/harness.h"

#define BYTES(text) ((pt_bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define NONE BYTES("")

static made_column made;
static made_pages pages[2];
static int64_t values[2];
static char printed[256];

static void begin(const char *nesting, const char *format, pt_pq_physical physical) {
    pt_field_release(&made.column.field);
    make_column(&made, nesting, format, physical, 0);
    pages[0].size = pages[1].size = values[0] = values[1] = 0;
}

static void page_of(int leaf, int64_t count, int encoding, pt_bytes repeated, pt_bytes defined, pt_bytes coded) {
    uint8_t body[256];
    memcpy(body, repeated.bytes, (size_t)repeated.size);
    memcpy(body + repeated.size, defined.bytes, (size_t)defined.size);
    memcpy(body + repeated.size + defined.size, coded.bytes, (size_t)coded.size);
    add_page(&pages[leaf], PT_PQ_DATA_PAGE_2, (int64_t[]){count, 0, 0, encoding, defined.size, repeated.size}, 6,
             (pt_bytes){body, repeated.size + defined.size + coded.size});
    values[leaf] += count;
}

static void plain_page(int64_t count, pt_bytes repeated, pt_bytes defined, pt_bytes coded) {
    page_of(0, count, PT_PQ_PAGE_PLAIN, repeated, defined, coded);
}

static bool decodes(int64_t rows) {
    pt_pq_chunk chunks[2];
    for (int i = 0; i < 2; i++) chunks[i] = (pt_pq_chunk){{pages[i].bytes, pages[i].size}, 0, values[i], pages[i].size};
    pt_column column;
    if (!decode_checked(&made, chunks, rows, PT_MIB, &column, &test_error)) return false;
    FILE *out = fmemopen(printed, sizeof printed, "w");
    for (int64_t row = 0; row < rows; row++) {
        pt_print_row(out, &made.column.field, &column, row);
        fputc(';', out);
    }
    fclose(out);
    pt_column_release(&column);
    return true;
}

static void a_row_spans_pages(void) {
    begin("L", "b", PT_PQ_BOOLEAN);
    plain_page(2, BYTES("\3\2"), BYTES("\4\3"), BYTES("\1"));
    plain_page(0, NONE, NONE, NONE);
    plain_page(1, BYTES("\2\1"), BYTES("\2\2"), NONE);
    plain_page(3, BYTES("\3\1"), BYTES("\2\3\2\1\2\0"), BYTES("\1"));
    CHECK_OK(decodes(3));
    CU_ASSERT_STRING_EQUAL(printed, "[true, false, null, true];[];null;");
    CHECK_FAILS(decodes(2), PT_E_DAMAGED, "page 3: it has more rows than its row group");
    CHECK_FAILS(decodes(4), PT_E_DAMAGED, "it has 3 rows where its row group has 4");
    values[0]--;
    CHECK_FAILS(decodes(3), PT_E_DAMAGED, "more values than its chunk");
    values[0] += 2;
    CHECK_FAILS(decodes(3), PT_E_DAMAGED, "its pages end after 6 of 7 values");
    pages[0].size--;
    CHECK_FAILS(decodes(3), PT_E_DAMAGED, "runs past the end of its chunk");
}

static void old_levels_start_at_the_highest_bit(void) {
    begin("L", "b", PT_PQ_BOOLEAN);
    add_page(pages, PT_PQ_DATA_PAGE, (int64_t[]){values[0] = 5, 0, PT_PQ_PAGE_BIT_PACKED, PT_PQ_PAGE_BIT_PACKED}, 4,
             BYTES("\x48\xe7\xc0\5"));
    CHECK_OK(decodes(3));
    CU_ASSERT_STRING_EQUAL(printed, "[true, null];[];[false, true];");
}

static void refuses_levels_that_make_no_lists(void) {
    const struct {
        pt_bytes repeated, defined;
        const char *words;
    } cases[] = {
        {BYTES("\4\1"), BYTES("\4\2"), "has not begun"},     {BYTES("\3\2"), BYTES("\2\1\2\2"), "has not begun"},
        {BYTES("\3\2"), BYTES("\2\2\2\1"), "has not begun"}, {BYTES("\4\2"), BYTES("\4\2"), "a level above 1"},
        {BYTES("\3\2"), BYTES("\4\xff"), "a level above 3"}, {BYTES("\3\2"), BYTES("\2\2"), "end too soon"}};
    for (int i = 0; i < PT_COUNT(cases); i++) {
        begin("L", "i", PT_PQ_INT32);
        plain_page(2, cases[i].repeated, cases[i].defined, NONE);
        CHECK_FAILS(decodes(1), PT_E_DAMAGED, cases[i].words);
    }
}

static void leaves_have_to_agree(void) {
    begin("LP", "i", PT_PQ_INT32);
    page_of(0, 3, PT_PQ_PAGE_PLAIN, BYTES("\3\2"), BYTES("\6\3"), NONE);
    page_of(1, 3, PT_PQ_PAGE_PLAIN, BYTES("\3\4"), BYTES("\6\3"), NONE);
    CHECK_FAILS(decodes(2), PT_E_DAMAGED, "its leaves disagree");
    pages[1] = pages[0];
    CHECK_OK(decodes(2));
}

static void refuses_bad_values(void) {
    const struct {
        const char *format;
        int encoding;
        pt_bytes coded;
        const char *words;
    } cases[] = {
        {"U", PT_PQ_PAGE_PLAIN, BYTES("\1\0\0\0\xc3\1\0\0\0\xa9"), "not valid UTF-8"},
        {"U", PT_PQ_PAGE_PLAIN, BYTES("\0\0\0\0\3\0\0\0\xed\xa0\x80"), "not valid UTF-8"},
        {"Z", PT_PQ_PAGE_PLAIN, BYTES("\0\0\0\0\xff\xff\xff\xff"), "end too soon"},
        {"Z", PT_PQ_PAGE_DICTIONARY, BYTES("\1\4\0"), "needs a dictionary"},
        {"Z", PT_PQ_PAGE_DELTA_LENGTHS, BYTES("\x80\1\4\2\1\0\0\0\0\0abc"), "values are damaged"},
        {"Z", PT_PQ_PAGE_DELTA_BYTES, BYTES("\x80\1\4\2\2\0\0\0\0\0\x80\1\4\2\0\0\0\0\0\0"), "values are damaged"},
        {"d:9,2", PT_PQ_PAGE_PLAIN, BYTES("\0\0\0\0\0\0\0\0"), "a decimal that is empty"},
        {"d:9,2", PT_PQ_PAGE_PLAIN, BYTES("\1\0\0\0x\x11\0\0\0seventeen letters"), "too large"}};
    for (int i = 0; i < PT_COUNT(cases); i++) {
        begin("", cases[i].format, PT_PQ_BYTE_ARRAY);
        page_of(0, 2, cases[i].encoding, NONE, BYTES("\4\1"), cases[i].coded);
        CHECK_FAILS(decodes(2), PT_E_DAMAGED, cases[i].words);
    }
    for (int packed = 0; packed < 2; packed++) {
        begin("", "i", PT_PQ_INT32);
        add_page(pages, PT_PQ_DICTIONARY_PAGE, (int64_t[]){1, 0}, 2, BYTES("\7\0\0\0"));
        page_of(0, 2, PT_PQ_PAGE_DICTIONARY, NONE, BYTES("\4\1"), packed ? BYTES("\1\3\2") : BYTES("\1\4\1"));
        CHECK_FAILS(decodes(2), PT_E_DAMAGED, "past the dictionary");
    }
}

/* A few bytes stand for two thousand million values. */
static void bombs_stop_at_the_budget(void) {
    for (int i = 0; i < 3; i++) {
        begin("L", (const char *[]){"n", "i", "Z"}[i], i == 2 ? PT_PQ_BYTE_ARRAY : PT_PQ_INT32);
        plain_page(i ? 1 << 24 : INT32_MAX, BYTES("\2\0\xfe\xff\xff\xff\x0f\1"), BYTES("\xfe\xff\xff\xff\x0f\2"), NONE);
        CHECK_FAILS(decodes(1), PT_E_MEMORY, "more memory");
    }
}

static void refuses_codecs_by_name(void) {
    CHECK_FAILS(pt_pq_check_codec(3, &test_error), PT_E_UNSUPPORTED, "lzo");
    CHECK_FAILS(pt_pq_check_codec(4, &test_error), PT_E_UNSUPPORTED, "brotli");
    CHECK_FAILS(pt_pq_check_codec(8, &test_error), PT_E_UNSUPPORTED, "8 is unknown");
}

/* Bits are taken one by one here, at every width and up to the last byte. */
static void unpacks_every_width(void) {
    uint64_t state = 3;
    uint32_t got[256];
    for (int round = 0; round < 33 * 20; round++) {
        int width = round % 33;
        int64_t count = test_between(&state, 1, 200), size = pt_divide_up(count * width, 8);
        uint8_t *bytes = malloc((size_t)pt_max(1, size));
        for (int64_t i = 0; i < size; i++) bytes[i] = (uint8_t)test_random(&state);
        for (int k = 0; pt_kernels_at(k); k++) {
            pt_pq_loops_for(pt_kernels_at(k))->unpack(got, bytes, bytes + size, width, count);
            for (int64_t bit = 0; bit < count * width; bit++)
                got[bit / width] ^= (uint32_t)(bytes[bit / 8] >> bit % 8 & 1) << bit % width;
            for (int64_t i = 0; i < count; i++) CU_ASSERT_FATAL(!got[i]);
        }
        free(bytes);
    }
}

static void survives_random_pages(void) {
    uint64_t state = 7;
    for (int round = 0; round < 30000; round++) {
        uint8_t bytes[300] = {0};
        int64_t size = test_between(&state, 9, sizeof bytes), highest = (int64_t[]){1, 3, 9, 255}[round % 4];
        for (int64_t i = 0; i < size; i++) bytes[i] = (uint8_t)test_between(&state, 0, i < 9 ? 255 : highest);
        bytes[4] %= 40;
        bytes[5] = 0;
        LLVMFuzzerTestOneInput(bytes, (size_t)size);
    }
    CU_ASSERT(fuzz_accepted > 300 && fuzz_accepted < 20000);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(a_row_spans_pages),
                               TEST(old_levels_start_at_the_highest_bit),
                               TEST(refuses_levels_that_make_no_lists),
                               TEST(leaves_have_to_agree),
                               TEST(refuses_bad_values),
                               TEST(bombs_stop_at_the_budget),
                               TEST(refuses_codecs_by_name),
                               TEST(unpacks_every_width),
                               TEST(survives_random_pages)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
