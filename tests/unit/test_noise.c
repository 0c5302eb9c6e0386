#include <stdlib.h>
#include <zstd.h>

#include "lib/codec/framing.h"
#include "lib/codec/noise.h"
#include "lib/codec/shuffled.h"
#include "tests/harness.h"

enum { LEAST = 32768, MOST = 400000, PLANES = 3 };

static uint64_t seed = 1;
static uint8_t planes[PLANES * MOST], decoded[PLANES * MOST];

static void draw(uint8_t *plane, int64_t size, int64_t longest_noise, int64_t longest_run) {
    for (int64_t at = 0; at < size;) {
        for (int64_t left = test_between(&seed, 0, longest_noise); left > 0 && at < size; left--)
            plane[at++] = (uint8_t)(test_random(&seed) >> 32);
        int64_t run = pt_min(size - at, test_between(&seed, 0, longest_run));
        memset(plane + at, (int)test_between(&seed, 0, 255), (size_t)run);
        at += run;
    }
}

static void assert_decodes(pt_output frame, int64_t size) {
    CU_ASSERT(ZSTD_decompress(decoded, sizeof decoded, frame.bytes, (size_t)frame.size) == (size_t)size &&
              !memcmp(decoded, planes, (size_t)size));
}

/* libzstd has to read the first plane, and may not do much better. Returns whether it was taken. */
static bool code_and_compare(int64_t size) {
    pt_coder coder = {.kernels = pt_kernels_at(0)};
    pt_codec codec = {PT_CODEC_BLOSC, .level = 1};
    uint8_t *exact = memcpy(malloc((size_t)size), planes, (size_t)size);
    uint8_t *frame = malloc((size_t)(PT_FRAME_HEADER + 2 * size));
    pt_output blocks = {frame + PT_FRAME_HEADER, 2 * size}, theirs = {decoded, sizeof decoded};
    CU_ASSERT(pt_encode_runs(&coder, &codec, (pt_bytes){exact, size}, true, &blocks, &test_error) &&
              pt_zstd_encode(&coder, &codec, (pt_bytes){exact, size}, &theirs, &test_error));
    CU_ASSERT(blocks.size <= theirs.size + theirs.size / 16);
    pt_put_frame_header(frame, size);
    if (blocks.size) assert_decodes((pt_output){frame, PT_FRAME_HEADER + blocks.size}, size);
    pt_coder_clear(&coder);
    free(frame);
    free(exact);
    return blocks.size;
}

static void libzstd_reads_runs_of_every_length(void) {
    int taken = 0;
    for (int power = 5; power <= 18; power++)
        for (int round = 0; round < 12; round++) {
            int64_t size = test_between(&seed, power < 15 ? LEAST : MOST - 99, MOST);
            draw(planes, size, 1 << power, 1 << (power - round % 3));
            taken += code_and_compare(size);
        }
    CU_ASSERT(taken > 120);
}

static void repeats_and_skewed_bytes_are_left_to_libzstd(void) {
    enum { STEP = 150000 };
    draw(planes, MOST, 200, 100);
    CU_ASSERT(code_and_compare(MOST));
    for (int i = STEP; i < MOST; i++) planes[i] = planes[i - STEP];
    CU_ASSERT(!code_and_compare(MOST));
    draw(planes, MOST, 200, 100);
    for (int i = STEP; i < MOST; i++) planes[i] &= 0x7f;
    CU_ASSERT(!code_and_compare(MOST));
}

/* As in HDF5, where noise, runs and libzstd's own blocks share a frame. */
static void libzstds_blocks_can_follow(void) {
    for (int round = 0; round < 20; round++) {
        pt_coder coder = {.kernels = pt_kernels_at(0)};
        pt_codec codec = {PT_CODEC_ZSTD, .level = 1};
        int64_t size = test_between(&seed, LEAST, MOST), room = (int64_t)ZSTD_compressBound((size_t)(PLANES * size));
        draw(planes, size, 300, round % 2 * 100);
        draw(planes + size, size, 300, 100);
        draw(planes + 2 * size, size, 3, 100);
        pt_output frame = {malloc((size_t)room), room};
        CU_ASSERT(pt_shuffled_encode(&coder, &codec, (pt_planes){planes, PLANES, size, size}, &frame, &test_error));
        assert_decodes(frame, PLANES * size);
        pt_coder_clear(&coder);
        free(frame.bytes);
    }
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(libzstd_reads_runs_of_every_length),
                               TEST(repeats_and_skewed_bytes_are_left_to_libzstd), TEST(libzstds_blocks_can_follow)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
