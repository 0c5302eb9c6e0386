#include <stdlib.h>
#include <zstd.h>

#include "lib/codec/entropy.h"
#include "lib/codec/repeats.h"
#include "lib/codec/shuffled.h"
#include "tests/harness.h"

enum { LEAST = 65536, MOST = 300000 };

static uint64_t seed = 1;
static const pt_kernels *kernels;
static uint8_t plane[MOST], decoded[MOST], theirs[MOST];

/* Anywhere among the bytes, and some so rare that their codes have to be cut short, or that a sample misses them. */
static void draw_plane(int64_t size, int64_t symbols, int skew) {
    int64_t first = test_between(&seed, 0, 255), step = 2 * test_between(&seed, 0, 3) + 1;
    for (int64_t i = 0; i < size; i++) {
        uint64_t bits = test_random(&seed);
        int64_t rare = skew ? __builtin_ctzll(bits | 1ULL << 40) * skew : 0;
        plane[i] = (uint8_t)(first + step * (rare + (int64_t)(bits >> 44) % symbols));
    }
}

/* libzstd has to read it, and may not do much better. Returns whether the frame is not libzstd's own. */
static bool code_and_compare(int64_t size, int64_t room) {
    pt_coder coder = {.kernels = kernels};
    pt_codec codec = {PT_CODEC_BLOSC, .level = 1};
    uint8_t *exact = memcpy(malloc((size_t)size), plane, (size_t)size);
    pt_output ours = {malloc((size_t)room), room}, other = {theirs, room};
    CU_ASSERT(pt_plane_encode(&coder, &codec, (pt_bytes){exact, size}, &ours, &test_error) &&
              pt_zstd_encode(&coder, &codec, (pt_bytes){exact, size}, &other, &test_error));
    CU_ASSERT(!other.size || (ours.size && ours.size <= other.size + other.size / 50));
    CU_ASSERT(!ours.size || (ZSTD_decompress(decoded, MOST, ours.bytes, (size_t)ours.size) == (size_t)size &&
                             !memcmp(decoded, plane, (size_t)size)));
    bool differs = ours.size != other.size || memcmp(ours.bytes, theirs, (size_t)ours.size) != 0;
    pt_coder_clear(&coder);
    free(ours.bytes);
    free(exact);
    return differs;
}

static void code_every_shape(void) {
    enum { ROUNDS = 150 };
    int own = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t size = round < 3 ? 2 * LEAST - 1 + round : test_between(&seed, LEAST, round % 10 ? LEAST + 999 : MOST);
        draw_plane(size, round % 7 ? test_between(&seed, 3, 100) : 16 << round % 3, round % 4 * (round % 4));
        own += code_and_compare(size, size - 1);
    }
    CU_ASSERT(pt_own_coders_run(kernels) ? own > ROUNDS / 2 : !own);
}

static void libzstd_reads_codes_of_every_shape(void) {
    for (int i = 0; (kernels = pt_kernels_at(i)); i++) code_every_shape();
    kernels = pt_kernels_at(0);
}

static pt_output code_with(const pt_kernels *chosen, int64_t size, pt_output out) {
    pt_coder coder = {.kernels = chosen};
    CU_ASSERT(
        pt_plane_encode(&coder, &(pt_codec){PT_CODEC_BLOSC, .level = 1}, (pt_bytes){plane, size}, &out, &test_error));
    pt_coder_clear(&coder);
    return out;
}

/* One symbol in two has a code of one bit, in stretches that fill no byte; and repeats grow until they are noticed. */
static void all_vector_widths_give_the_same_frame(void) {
    for (int round = 0; round < 60; round++) {
        int64_t size = test_between(&seed, LEAST, 2 * LEAST);
        draw_plane(size, test_between(&seed, 3, 120), round % 3);
        for (int64_t i = 0; round % 2 && i < size; i++) plane[i] = i % 12 < 6 ? 0 : plane[i] | 1;
        memcpy(plane + size / 2, plane, (size_t)round * 30);
        pt_output first = code_with(kernels, size, (pt_output){theirs, MOST});
        CU_ASSERT(ZSTD_decompress(decoded, MOST, first.bytes, (size_t)first.size) == (size_t)size &&
                  !memcmp(decoded, plane, (size_t)size));
        for (int i = 1; pt_kernels_at(i) && pt_own_coders_run(pt_kernels_at(i)); i++) {
            pt_output other = code_with(pt_kernels_at(i), size, (pt_output){decoded, MOST});
            CU_ASSERT(other.size == first.size && !memcmp(other.bytes, first.bytes, (size_t)first.size));
        }
    }
}

static void a_plane_of_equal_bytes_is_runs(void) {
    const int64_t sizes[] = {1024, 2 * LEAST, 2 * LEAST + 1, 2 * LEAST + 2, MOST};
    for (int i = 0; i < PT_COUNT(sizes); i++) {
        memset(plane, 0x43 * i, MOST);
        CU_ASSERT(code_and_compare(sizes[i], sizes[i] - 1));
        code_and_compare(sizes[i], 16);
        plane[i % 2 ? 0 : sizes[i] - 1]++;
        CU_ASSERT(!code_and_compare(sizes[i], sizes[i] - 1));
    }
}

static void repeats_and_patterns_are_left_to_libzstd(void) {
    draw_plane(MOST, 40, 0);
    memset(plane + MOST - 20000, 0, 20000);
    CU_ASSERT(!code_and_compare(MOST, MOST - 1));
    for (int i = 18000; i < MOST; i++) plane[i] = plane[i - 18000];
    CU_ASSERT(!code_and_compare(MOST, MOST - 1));
    for (int i = 0; i < MOST; i++) plane[i] = (uint8_t)(i % 7 * 32 + test_between(&seed, 0, 15));
    CU_ASSERT(!code_and_compare(MOST, MOST - 1));
    draw_plane(MOST, 256, 0);
    CU_ASSERT(!code_and_compare(MOST, MOST - 1));
}

static void short_repeats_all_over_are_found(void) {
    for (int64_t length = 24; length <= 6144; length *= 4) {
        draw_plane(MOST, 200, 0);
        for (int64_t at = MOST / 10; at + length <= MOST; at += 12 * length + 1)
            memcpy(plane + at, plane + test_between(&seed, pt_max(0, at - 60000), at - length), (size_t)length);
        CU_ASSERT(!code_and_compare(MOST, MOST - 1));
        if (pt_own_coders_run(kernels)) CU_ASSERT(pt_seems_to_repeat(kernels, (pt_bytes){plane, MOST}));
        draw_plane(MOST, 40, 0);
        if (pt_own_coders_run(kernels)) CU_ASSERT(!pt_seems_to_repeat(kernels, (pt_bytes){plane, MOST}));
        for (int64_t at = 0; at + length <= MOST; at += 20 * length + 1) memset(plane + at, 0xcf, (size_t)length);
        CU_ASSERT(!code_and_compare(MOST, MOST - 1));
    }
}

static void a_plane_stays_raw_only_where_libzstd_gains_little(void) {
    for (int64_t symbols = 100; symbols <= 256; symbols += 6) {
        draw_plane(MOST, symbols, 0);
        code_and_compare(MOST, pt_worthwhile_size(MOST));
        for (int64_t i = MOST - LEAST; i < MOST; i++) plane[i] &= 0x3f;
        code_and_compare(MOST, pt_worthwhile_size(MOST));
    }
}

static void a_frame_keeps_within_its_room(void) {
    draw_plane(LEAST, 16, 0);
    for (int64_t room = LEAST / 2 - 200; room < LEAST / 2 + 1200; room += 37) code_and_compare(LEAST, room);
}

int main(int argc, char **argv) {
    const test_case cases[] = {
        TEST(libzstd_reads_codes_of_every_shape),    TEST(repeats_and_patterns_are_left_to_libzstd),
        TEST(all_vector_widths_give_the_same_frame), TEST(a_plane_of_equal_bytes_is_runs),
        TEST(short_repeats_all_over_are_found),      TEST(a_plane_stays_raw_only_where_libzstd_gains_little),
        TEST(a_frame_keeps_within_its_room)};
    kernels = pt_kernels_at(0);
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
