/* Every buffer here has exactly its stated size, so that a sanitizer sees any step past one. */
#include <stdlib.h>

#include "drivers/format/tiledb/filter/filters.h"
#include "tests/harness.h"

static const struct {
    pt_type type;
    uint8_t datatype;
} types[] = {{PT_I32, 0}, {PT_I64, 1}, {PT_F32, 2}, {PT_C128, 3}, {PT_U8, 6}, {PT_I16, 7}, {PT_U64, 10}};

static uint64_t seed = 1;

static void add(pt_tdb_pipeline *pipeline, uint8_t type) {
    pipeline->filters[pipeline->count++] = (pt_tdb_filter){type, PT_TDB_SAME_DATATYPE, 1, 16};
}

/* Filters that need whole values come first. */
static pt_tdb_pipeline random_pipeline(void) {
    static const uint8_t first[] = {PT_TDB_BYTE_SHUFFLE, PT_TDB_RLE, PT_TDB_DELTA, PT_TDB_DOUBLE_DELTA, PT_TDB_XOR},
                         any[] = {PT_TDB_BYTE_SHUFFLE, PT_TDB_BIT_SHUFFLE, PT_TDB_GZIP,  PT_TDB_ZSTD,
                                  PT_TDB_LZ4,          PT_TDB_MD5,         PT_TDB_SHA256};
    pt_tdb_pipeline pipeline = {.chunk_size = PT_TDB_CHUNK};
    if (test_between(&seed, 0, 2)) add(&pipeline, first[test_between(&seed, 0, PT_COUNT(first) - 1)]);
    for (int64_t left = test_between(&seed, 0, test_between(&seed, 1, PT_TDB_MAX_FILTERS - 1)); left; left--) {
        add(&pipeline, any[test_between(&seed, 0, PT_COUNT(any) - 1)]);
        pipeline.count -= !pt_tdb_pipeline_check(&pipeline, true, &test_error); /* this build lacks its library */
    }
    return pipeline;
}

static pt_tdb_coding random_coding(const pt_tdb_pipeline *pipeline, int64_t most_cells) {
    int64_t i = test_between(&seed, 0, PT_COUNT(types) - 1);
    return (pt_tdb_coding){pipeline,
                           22,
                           types[i].datatype,
                           types[i].type,
                           test_between(&seed, 1, most_cells) * pt_type_size(types[i].type),
                           1};
}

/* A slope with noise in some of the low bits. */
static uint8_t *random_cells(const pt_tdb_coding *coding) {
    uint8_t *cells = malloc((size_t)coding->size);
    int64_t width = pt_min(8, pt_type_size(coding->type)), shift = test_between(&seed, 64 - 8 * width, 63);
    for (int64_t at = 0; at < coding->size; at += width)
        memcpy(cells + at, &(uint64_t){(uint64_t)(at / 64) + (test_random(&seed) >> shift)}, (size_t)width);
    return cells;
}

static pt_coder coder_for(const pt_tdb_coding *coding, bool encoding) {
    pt_coder_needs needs = {0};
    pt_tdb_need(&needs, coding, encoding);
    return (pt_coder){&pt_portable_kernels, .decode_scratch = needs.decode ? malloc((size_t)needs.decode) : NULL,
                      .encode_scratch = needs.encode ? malloc((size_t)needs.encode) : NULL};
}

static void free_coder(pt_coder *coder) {
    free(coder->decode_scratch);
    free(coder->encode_scratch);
    pt_coder_clear(coder);
}

static bool copy_cells(const pt_cells *target, const pt_cells *source, int64_t size) {
    pt_box box = {.ndim = 1, .high = {size / pt_type_size(source->type)}};
    return pt_region_copy(&pt_portable_kernels, &(pt_region){*target, 0, {1}}, &(pt_region){*source, 0, {1}}, &box,
                          &test_error);
}

/* As slices of `chunk` bytes, which together are a tile of that many chunks. */
static pt_buffer encode(const pt_tdb_coding *whole, uint8_t *plain, int64_t chunk) {
    pt_buffer tile = {0};
    for (int64_t at = 0; !at || at < whole->size; at += chunk) {
        pt_tdb_coding coding = *whole;
        coding.size = pt_min(chunk, whole->size - at);
        coding.slices = at ? 0 : pt_divide_up(whole->size, chunk);
        pt_coder coder = coder_for(&coding, true);
        uint8_t *stored = malloc((size_t)pt_tdb_bound(&coding));
        pt_cells cells;
        int64_t size = 0;
        pt_tdb_begin(&coder, &coding, stored, &cells);
        CU_ASSERT(copy_cells(&cells, &(pt_cells){coding.type, .data = plain + at}, coding.size));
        CU_ASSERT(pt_tdb_finish(&coder, &coding, stored, &size, &test_error));
        pt_buffer_put(&tile, stored, size);
        free(stored);
        free_coder(&coder);
    }
    return tile;
}

typedef enum { REFUSED, SAME, DIFFERENT } outcome;

static outcome decode(pt_coder *coder, const pt_tdb_coding *coding, const uint8_t *tile, int64_t size,
                      const void *expected) {
    uint8_t *stored = memcpy(malloc((size_t)size + !size), tile, (size_t)size), *plain = malloc((size_t)coding->size);
    pt_cells cells;
    outcome result = REFUSED;
    if (pt_tdb_decode(coder, coding, (pt_bytes){stored, size}, &cells, &test_error) &&
        copy_cells(&(pt_cells){coding->type, .data = plain}, &cells, coding->size))
        result = memcmp(plain, expected, (size_t)coding->size) ? DIFFERENT : SAME;
    CU_ASSERT(result != REFUSED || test_error.status == PT_E_DAMAGED);
    free(stored);
    free(plain);
    return result;
}

static void any_filters_and_chunks_give_the_cells_back(void) {
    for (int round = 0; round < 600; round++) {
        pt_tdb_pipeline pipeline = random_pipeline();
        pt_tdb_coding coding = random_coding(&pipeline, round % 3 ? 300 : 20000);
        int64_t width = pt_type_size(coding.type), count = coding.size / width;
        uint8_t *cells = random_cells(&coding);
        pt_buffer tile = encode(&coding, cells, width * test_between(&seed, count / 8 + 1, 2 * count));
        pt_coder coder = coder_for(&coding, false);
        CU_ASSERT_EQUAL(decode(&coder, &coding, tile.bytes, tile.size, cells), SAME);
        free_coder(&coder);
        free(tile.bytes);
        free(cells);
    }
}

static void damage(const pt_tdb_coding *coding, uint8_t *tile, int64_t size, const void *cells) {
    const pt_tdb_pipeline *pipeline = coding->pipeline;
    bool checked = pipeline->count && pt_tdb_filter_family(pipeline->filters->type) == PT_TDB_CHECKS;
    pt_coder coder = coder_for(coding, false);
    CU_ASSERT_EQUAL(decode(&coder, coding, tile, size, cells), SAME);
    for (int64_t at = 0; at < size; at++) {
        CU_ASSERT_EQUAL(decode(&coder, coding, tile, at, cells), REFUSED);
        const uint8_t kept = tile[at], changed[] = {0, 0xFF, kept ^ 1, kept ^ (uint8_t)(2 << at % 7)};
        for (int i = 0; i < PT_COUNT(changed); i++) {
            tile[at] = changed[i];
            CU_ASSERT(decode(&coder, coding, tile, size, cells) != DIFFERENT || !checked);
        }
        tile[at] = kept;
    }
    free_coder(&coder);
}

static void cut_and_changed_tiles_do_no_harm(void) {
    for (int round = 0; round < 150; round++) {
        pt_tdb_pipeline pipeline = random_pipeline();
        pt_tdb_coding coding = random_coding(&pipeline, 24);
        uint8_t *cells = random_cells(&coding);
        pt_buffer tile = encode(&coding, cells, 16 * (int64_t)pt_type_size(coding.type));
        damage(&coding, tile.bytes, tile.size, cells);
        free(tile.bytes);
        free(cells);
    }
}

static void nor_do_windows(void) {
    const int16_t cells[] = {300, 301, 303, 400, 1000};
    uint8_t narrowed[] = {1,  0, 0, 0,   0,   0, 0, 0, 10, 0, 0, 0, 6, 0, 0, 0, 22, 0,  0, 0,       /* framing */
                          10, 0, 0, 0,   2,   0, 0, 0, 44, 1, 8, 8, 0, 0, 0, 0, 0,  16, 2, 0, 0, 0, /* two windows */
                          0,  1, 3, 100, 232, 3};
    uint8_t rising[] = {1, 0, 0, 0, 0,  0, 0,  0, 10, 0, 0,   0, 10, 0, 0, 0, 16, 0, 0, 0, /* framing */
                        2, 0, 0, 0, 44, 1, 8,  0, 0,  0, 232, 3, 2,  0, 0, 0,              /* two windows */
                        0, 0, 1, 0, 2,  0, 97, 0, 0,  0};
    pt_tdb_pipeline pipeline = {PT_TDB_CHUNK, 1, {{PT_TDB_BIT_WIDTH, .window = 8}}};
    pt_tdb_coding coding = {&pipeline, 22, 7, PT_I16, sizeof cells, 1};
    damage(&coding, narrowed, sizeof narrowed, cells);
    pipeline.filters->type = PT_TDB_POSITIVE_DELTA;
    damage(&coding, rising, sizeof rising, cells);
}

static void generic_tiles(void) {
    static const char text[] = "the content";
    pt_buffer tile = {0}, content = {0};
    pt_tdb_generic_put(&tile, (pt_bytes){(const uint8_t *)text, sizeof text});
    pt_tdb_cursor whole = pt_tdb_cursor_of((pt_bytes){tile.bytes, tile.size}), cursor = whole;
    CHECK_OK(pt_tdb_generic_parse(&cursor, sizeof text, &content, &test_error));
    CU_ASSERT(!cursor.left && content.size == sizeof text && !memcmp(content.bytes, text, sizeof text));
    cursor = whole;
    CHECK_FAILS(pt_tdb_generic_parse(&cursor, sizeof text - 1, &content, &test_error), PT_E_DAMAGED, "more than");
    for (int64_t at = 0; at < tile.size; at++) {
        cursor = (pt_tdb_cursor){tile.bytes, at, false};
        CHECK_FAILS(pt_tdb_generic_parse(&cursor, PT_KIB, &content, &test_error), PT_E_DAMAGED, "cut short");
        tile.bytes[at] ^= 0x81;
        cursor = whole;
        content.size = 0;
        CU_ASSERT(!pt_tdb_generic_parse(&cursor, PT_KIB, &content, &test_error) || content.size == sizeof text);
        tile.bytes[at] ^= 0x81;
    }
    free(tile.bytes);
    free(content.bytes);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(any_filters_and_chunks_give_the_cells_back), TEST(cut_and_changed_tiles_do_no_harm),
                               TEST(nor_do_windows), TEST(generic_tiles)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
