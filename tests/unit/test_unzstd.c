/* Pantile's zstd decoder, with libzstd as the judge. */
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#include "lib/codec/unzstd/unzstd.h"
#include "tests/harness.h"

enum { MOST = 400000, FRAMES = 5 };

static uint64_t seed = 1;
static uint8_t plain[MOST], expected[MOST];
static struct pt_unzstd *widest, *narrowest;

/* From a few symbols to all, some so rare that they get the longest codes. */
static void draw_literals(uint8_t *to, int64_t size) {
    int64_t symbols = test_between(&seed, 0, 1) ? 256 : test_between(&seed, 2, 200), skew = test_between(&seed, 0, 3);
    for (int64_t i = 0; i < size; i++) {
        uint64_t bits = test_random(&seed), symbol = (uint64_t)symbols;
        for (int64_t left = skew; left >= 0; left--, bits >>= 16) symbol = ((symbol + 1) * (bits & UINT16_MAX)) >> 16;
        to[i] = (uint8_t)symbol;
    }
}

/* Stretches of literals, and in them runs and matches, some of which overlap themselves or repeat their offsets. */
static void draw_content(int64_t size) {
    for (int64_t at = 0, some; at < size; at += some)
        draw_literals(plain + at, some = pt_min(size - at, test_between(&seed, size / 3, 2 * size)));
    int64_t gap = 64 << test_between(&seed, 0, 10), longest = 8 << test_between(&seed, 0, 14), offsets[] = {1, 3, 700};
    for (int64_t at = 1000; (at += test_between(&seed, 0, 3) ? test_between(&seed, 0, gap) : 0) < size;) {
        int64_t *offset = &offsets[test_between(&seed, 0, 2)];
        if (!test_between(&seed, 0, 3)) *offset = test_between(&seed, 1, test_between(&seed, 0, 1) ? at : 9);
        int64_t end = pt_min(size, at + test_between(&seed, 4, test_between(&seed, 0, 9) ? 40 : longest));
        for (; at < end; at++) plain[at] = plain[at - *offset];
    }
}

/* In memory of just its size. Flushes make small blocks, which reuse the tables of earlier ones. */
static pt_bytes draw_frame(int64_t size) {
    draw_content(size);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, (int[]){1, 1, 3, 9, 16}[test_between(&seed, 0, 4)]);
    if (test_between(&seed, 0, 1)) ZSTD_CCtx_setPledgedSrcSize(context, (size_t)size);
    ZSTD_outBuffer out = {malloc(2 * (size_t)MOST), 2 * (size_t)MOST, 0};
    ZSTD_inBuffer in = {plain, 0, 0};
    for (bool flushes = !test_between(&seed, 0, 2); in.size < (size_t)size;) {
        int64_t some = flushes ? test_between(&seed, 1, 100 << test_between(&seed, 0, 9)) : size;
        in.size = (size_t)pt_min(size, (int64_t)in.size + some);
        CU_ASSERT(!ZSTD_compressStream2(context, &out, &in, in.size < (size_t)size ? ZSTD_e_flush : ZSTD_e_end));
    }
    ZSTD_freeCCtx(context);
    return (pt_bytes){realloc(out.dst, (size_t)pt_max(1, (int64_t)out.pos)), (int64_t)out.pos};
}

/* What it does not decline must be what libzstd gives. */
static bool decode_with(struct pt_unzstd *decoder, const pt_bytes *frames, const int64_t *rooms, int count) {
    pt_output outs[FRAMES];
    for (int i = 0; i < count; i++) outs[i] = (pt_output){malloc((size_t)rooms[i]), rooms[i]};
    bool done = pt_unzstd(decoder, frames, outs, count);
    for (int i = 0; i < count; i++) {
        size_t size = done ? ZSTD_decompress(expected, MOST, frames[i].bytes, (size_t)frames[i].size) : 0;
        CU_ASSERT(!done || (size == (size_t)outs[i].size && !memcmp(outs[i].bytes, expected, size)));
        free(outs[i].bytes);
    }
    return done;
}

static bool decode_and_compare(const pt_bytes *frames, const int64_t *rooms, int count) {
    bool done = decode_with(widest, frames, rooms, count);
    CU_ASSERT(decode_with(narrowest, frames, rooms, count) == done);
    return done;
}

static pt_bytes draw_suited_frame(int64_t most, int64_t *size) {
    for (;;) {
        pt_bytes frame = draw_frame(*size = test_between(&seed, most / 2, most));
        if (pt_unzstd_suits(frame)) return frame;
        free((void *)frame.bytes);
    }
}

static void sound_frames_decode_alone_and_together(void) {
    for (int round = 0; round < 60; round++) {
        int count = 1 + round % FRAMES;
        pt_bytes frames[FRAMES] = {{0}};
        int64_t sizes[FRAMES] = {0};
        for (int i = 0; i < count; i++) frames[i] = draw_suited_frame(round % 7 ? 40000 : MOST, &sizes[i]);
        CU_ASSERT(decode_and_compare(frames, sizes, count));
        sizes[0]--;
        CU_ASSERT(!decode_and_compare(frames, sizes, count));
        for (int i = 0; i < count; i++) free((void *)frames[i].bytes);
    }
}

static void damage_is_declined_or_reads_as_in_libzstd(void) {
    enum { ROUNDS = 30, CHANGES = 150 };
    int declined = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t size;
        pt_bytes frame = draw_suited_frame(20000, &size);
        for (int change = 0; change < CHANGES; change++) {
            int64_t place = test_between(&seed, 0, change % 3 ? 80 : frame.size - 1);
            uint8_t *at = (uint8_t *)frame.bytes + (change % 2 ? place : frame.size - 1 - place), kept = *at;
            *at ^= (uint8_t)(1 << test_between(&seed, 0, 7));
            declined += !pt_unzstd_suits(frame) || !decode_and_compare(&frame, &size, 1);
            *at = kept;
        }
        CU_ASSERT(!pt_unzstd_suits((pt_bytes){frame.bytes, frame.size - 1}));
        free((void *)frame.bytes);
    }
    CU_ASSERT(declined > ROUNDS * CHANGES / 4);
}

static void libzstd_takes_over(void) {
    pt_coder coder = {.kernels = pt_kernels_at(0)};
    int64_t size;
    pt_bytes frame = draw_suited_frame(40000, &size);
    pt_output out = {expected, size - 1};
    CU_ASSERT(!pt_zstd_decode(&coder, frame, &out, &test_error) && strstr(test_error.text, "too small"));
    CU_ASSERT(!coder.fast_zstd_decoder == !pt_own_coders_run(coder.kernels));

    static uint8_t two[MOST];
    memcpy(mempcpy(two, frame.bytes, (size_t)frame.size), frame.bytes, (size_t)frame.size);
    out.size = MOST;
    CU_ASSERT(pt_zstd_decode(&coder, (pt_bytes){two, 2 * frame.size}, &out, &test_error) && out.size == 2 * size);
    CU_ASSERT(!memcmp(expected + size, plain, (size_t)size));
    free((void *)frame.bytes);
    pt_coder_clear(&coder);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(libzstd_takes_over), TEST(sound_frames_decode_alone_and_together),
                               TEST(damage_is_declined_or_reads_as_in_libzstd)};
    bool runs = pt_own_coders_run(pt_kernels_at(0));
    if (!runs) puts("Skipping Pantile's own zstd decoder, which needs AVX2");
    widest = pt_unzstd_new(pt_kernels_at(0));
    narrowest = pt_unzstd_new(&pt_portable_kernels);
    int status = test_main(argc, argv, cases, runs ? PT_COUNT(cases) : 1);
    free(widest);
    free(narrowest);
    return status;
}
