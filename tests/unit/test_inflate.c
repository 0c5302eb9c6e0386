/* Pantile's inflater against libdeflate. Buffers have exact sizes, so that AddressSanitizer sees any step outside. */
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/codec/inflate.h"
#include "tests/harness.h"

typedef enum {
    NOISE,
    SKEWED,
    RARE_BYTES,
    EVEN_CODES,
    SHORT_MATCHES,
    LONG_MATCHES,
    RUNS,
    ZEROS,
    MIXED,
    TEXTURES
} texture;
/* libdeflate's levels are followed by ISA-L's ways. */
enum { ISAL_LEVEL_0 = 13, ISAL_FIXED, ISAL_FLUSHED, WRITERS };

static uint64_t seed = 5;
static struct pt_inflater *ours;
static struct libdeflate_decompressor *theirs;

static uint8_t literal(texture kind) {
    uint64_t random = test_random(&seed);
    switch (kind) {
    case NOISE: return (uint8_t)random;
    case RARE_BYTES:
        return (uint8_t)(__builtin_ctzll(random | 1 << 20) * 12 + (int)(random % 11)); /* the longest codes */
    case EVEN_CODES: return random & 63;                                               /* lanes hardly fall into step */
    case ZEROS: return 0;
    default: return (uint8_t)(random % 251 * (random >> 32 & 255) >> 8);
    }
}

static void weave(uint8_t *bytes, int64_t size, texture kind) {
    texture now = kind;
    for (int64_t at = 0, change = 0; at < size;) {
        if (kind == MIXED && at >= change) {
            now = (texture)test_between(&seed, 0, MIXED - 1);
            change = at + test_between(&seed, 1, 9000);
        }
        bool repeats = at && now >= SHORT_MATCHES && now <= RUNS && test_between(&seed, 0, 2) == 0;
        int64_t length = repeats ? test_between(&seed, 3, now == SHORT_MATCHES ? 6 : 300) : 1;
        int64_t reach = now == RUNS ? 40 : 1 << test_between(&seed, 5, 15);
        int64_t distance = repeats ? test_between(&seed, 1, pt_min(at, reach)) : 0;
        for (; length && at < size; length--, at++) bytes[at] = repeats ? bytes[at - distance] : literal(now);
    }
}

static int64_t write_with_isal(pt_codec_kind kind, int writer, pt_bytes raw, pt_output out) {
    static struct isal_zstream stream;
    isal_deflate_init(&stream);
    if (writer == ISAL_FIXED) isal_deflate_set_hufftables(&stream, NULL, IGZIP_HUFFTABLE_STATIC);
    stream.gzip_flag = kind == PT_CODEC_GZIP ? IGZIP_GZIP : IGZIP_ZLIB;
    stream.flush = writer == ISAL_FLUSHED ? SYNC_FLUSH : NO_FLUSH;
    stream.next_in = (uint8_t *)raw.bytes;
    stream.next_out = out.bytes;
    stream.avail_out = (uint32_t)out.size;
    for (int piece = 0; piece < 3; piece++) {
        stream.avail_in += (uint32_t)(pt_share_start(raw.size, piece + 1, 3) - pt_share_start(raw.size, piece, 3));
        stream.end_of_stream = piece == 2;
        CU_ASSERT_FATAL(isal_deflate(&stream) == COMP_OK);
    }
    return stream.total_out;
}

static pt_output make_stream(pt_codec_kind kind, int writer, texture cells, int64_t size) {
    uint8_t *raw = malloc((size_t)size + 1);
    pt_output out = {malloc(2 * (size_t)size + 1024), 2 * size + 1024};
    weave(raw, size, cells);
    if (writer < ISAL_LEVEL_0) {
        struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(writer);
        out.size = (int64_t)(kind == PT_CODEC_GZIP ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
            deflater, raw, (size_t)size, out.bytes, (size_t)out.size);
        libdeflate_free_compressor(deflater);
    } else {
        out.size = write_with_isal(kind, writer, (pt_bytes){raw, size}, out);
    }
    free(raw);
    return out;
}

/* Whether ours takes the stream. If so, libdeflate must take all of it too, and give the same. */
static bool taken_with(const pt_kernels *kernels, pt_codec_kind kind, const uint8_t *stream, int64_t size,
                       int64_t room) {
    uint8_t *in = memcpy(malloc((size_t)pt_max(1, size)), stream, (size_t)size), *expected = malloc((size_t)room + 1);
    pt_output out = {malloc((size_t)pt_max(1, room)), room};
    bool ok = pt_inflate(ours, kernels, kind, (pt_bytes){in, size}, &out);
    if (ok) {
        size_t read, made;
        CU_ASSERT_FATAL((kind == PT_CODEC_GZIP ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
                            theirs, in, (size_t)size, expected, (size_t)room, &read, &made) == LIBDEFLATE_SUCCESS);
        CU_ASSERT(read == (size_t)size && made == (size_t)out.size && !memcmp(out.bytes, expected, made));
    }
    free(in);
    free(expected);
    free(out.bytes);
    return ok;
}

/* The same with all kernels that have it. */
static bool taken(pt_codec_kind kind, const uint8_t *stream, int64_t size, int64_t room) {
    bool ok = taken_with(pt_kernels_at(0), kind, stream, size, room);
    for (int i = 1; pt_own_coders_run(pt_kernels_at(i)); i++)
        CU_ASSERT(taken_with(pt_kernels_at(i), kind, stream, size, room) == ok);
    return ok;
}

static void agrees_with_libdeflate(void) {
    for (int writer = 0; writer < WRITERS; writer++) {
        for (texture cells = 0; cells < TEXTURES; cells++) {
            const int64_t sizes[] = {test_between(&seed, 0, 70), test_between(&seed, 70, 3000),
                                     test_between(&seed, 9000, 16000)};
            for (int i = 0; i < PT_COUNT(sizes); i++) {
                pt_codec_kind kind = test_between(&seed, 0, 3) ? PT_CODEC_ZLIB : PT_CODEC_GZIP;
                pt_output stream = make_stream(kind, writer, cells, sizes[i]);
                CU_ASSERT(taken(kind, stream.bytes, stream.size, sizes[i]));
                CU_ASSERT(taken(kind, stream.bytes, stream.size, sizes[i] + test_between(&seed, 1, 400)));
                CU_ASSERT(!sizes[i] || !taken(kind, stream.bytes, stream.size, test_between(&seed, 0, sizes[i] - 1)));
                CU_ASSERT(!sizes[i] || !taken(kind, stream.bytes, stream.size, sizes[i] - 1));
                free(stream.bytes);
            }
        }
    }
}

static void long_streams(void) {
    enum { SIZE = 400000 };
    for (texture cells = 0; cells < TEXTURES; cells++) {
        pt_output stream = make_stream(PT_CODEC_ZLIB, cells == MIXED ? 1 : 6, cells, SIZE);
        CU_ASSERT(taken(PT_CODEC_ZLIB, stream.bytes, stream.size, SIZE));
        free(stream.bytes);
    }
}

/* Most flips are near the two ends, where the codes and the sums are. */
static void damage_is_declined(void) {
    for (int trial = 0; trial < 3 * WRITERS; trial++) {
        pt_codec_kind kind = trial % 3 ? PT_CODEC_ZLIB : PT_CODEC_GZIP;
        int64_t size = test_between(&seed, 300, 20000);
        pt_output stream = make_stream(kind, trial / 3, (texture)(trial % TEXTURES), size);
        for (int i = 0; i < 150; i++) {
            int64_t reach = pt_min(stream.size, i % 3 == 0 ? PT_HUGE : i % 3 == 1 ? 90 : 12);
            int64_t at = test_between(&seed, 0, reach - 1), bit = 1 << test_between(&seed, 0, 7);
            if (i % 3 == 2) at = stream.size - 1 - at;
            CU_ASSERT(!taken(kind, stream.bytes, at, size));
            stream.bytes[at] ^= (uint8_t)bit;
            CU_ASSERT(!taken(kind, stream.bytes, stream.size, size) || at < stream.size - 4);
            stream.bytes[at] ^= (uint8_t)bit;
        }
        stream.bytes[stream.size] = 0;
        CU_ASSERT(!taken(kind, stream.bytes, stream.size + 1, size));
        free(stream.bytes);
    }
}

/* Two gzip members in a row. */
static void libdeflate_takes_over(void) {
    enum { SIZE = 30000 };
    static uint8_t both[4 * SIZE], back[2 * SIZE];
    pt_output member = make_stream(PT_CODEC_GZIP, 6, SKEWED, SIZE), out = {back, sizeof back};
    memcpy(mempcpy(both, member.bytes, (size_t)member.size), member.bytes, (size_t)member.size);
    pt_coder coder = {.kernels = pt_kernels_at(0)};
    pt_codec gzip = {.kind = PT_CODEC_GZIP};
    CHECK_OK(pt_step_decode(&coder, &gzip, (pt_bytes){both, 2 * member.size}, &out, &test_error));
    CU_ASSERT(out.size == sizeof back && !memcmp(back, back + SIZE, SIZE));
    CU_ASSERT(!coder.fast_inflater == !pt_own_coders_run(coder.kernels));
    CHECK_FAILS(pt_step_decode(&coder, &gzip, (pt_bytes){both, 2 * member.size - 1}, &out, &test_error), PT_E_DAMAGED,
                "its gzip data is damaged");
    pt_coder_clear(&coder);
    free(member.bytes);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(libdeflate_takes_over), TEST(agrees_with_libdeflate), TEST(long_streams),
                               TEST(damage_is_declined)};
    bool runs = pt_own_coders_run(pt_kernels_at(0));
    if (!runs) puts("Skipping Pantile's own inflater, which needs AVX2");
    ours = calloc(1, (size_t)pt_inflater_size);
    theirs = libdeflate_alloc_decompressor();
    int status = test_main(argc, argv, cases, runs ? PT_COUNT(cases) : 1);
    libdeflate_free_decompressor(theirs);
    free(ours);
    return status;
}
