#include <blosc.h>
#include <math.h>
#include <stdlib.h>
#include <zstd.h>

#include "lib/codec/coder.h"
#include "lib/codec/steps.h"
#include "tests/harness.h"

/* A tile, with a coder whose scratch is exactly what it asked for. */
typedef struct {
    pt_type type;
    int64_t count, size, stored_size;
    pt_chain chain;
    pt_coder coder;
    uint8_t *cells, *stored, *back;
} trial;

static void begin_chain(trial *t, pt_chain chain, pt_type type, int64_t count) {
    *t = (trial){type, count, .size = count * pt_type_size(type), .chain = chain};
    pt_coder_needs needs = {0};
    pt_coder_need_decode(&needs, &t->chain, type, t->size);
    pt_coder_need_encode(&needs, &t->chain, type, t->size);
    t->coder = (pt_coder){pt_kernels_at(0), malloc((size_t)needs.decode + 1),
                          .encode_scratch = malloc((size_t)needs.encode + 1)};
    t->cells = malloc((size_t)t->size);
    t->back = malloc((size_t)t->size);
    t->stored = malloc((size_t)pt_chain_bound(&t->chain, t->size));
    /* Noise in a cell's low bytes, and a slow ramp in its high ones. */
    uint64_t state = 3;
    int width = pt_type_size(type);
    for (int64_t i = 0; i < t->size; i++)
        t->cells[i] = (uint8_t)(i % width < width / 2 ? test_random(&state) : (uint64_t)i >> 9);
}

static void begin(trial *t, const char *text, pt_type type, int64_t count) {
    pt_options options;
    pt_chain chain = {0};
    pt_options_default(&options);
    CHECK_OK(pt_options_parse(&options, text, PT_FOR_DEFINE, &test_error));
    CHECK_OK(pt_chain_from_options(&chain, type, &options, &test_error));
    begin_chain(t, chain, type, count);
}

static void end(trial *t) {
    free(t->coder.decode_scratch);
    free(t->coder.encode_scratch);
    pt_coder_clear(&t->coder);
    free(t->cells);
    free(t->back);
    free(t->stored);
}

static void encode(trial *t) {
    pt_region target = {.stride = {1}}, source = {{t->type, .data = t->cells}, .stride = {1}};
    pt_coder_begin(&t->coder, &t->chain, t->type, t->count, t->stored, &target.cells);
    CHECK_OK(pt_region_copy(t->coder.kernels, &target, &source, &(pt_box){1, .high = {t->count}}, &test_error));
    CHECK_OK(pt_coder_finish(&t->coder, &t->chain, t->type, t->count, t->stored, &t->stored_size, &test_error));
}

/* From a buffer of exactly that size, so that AddressSanitizer sees any step outside. */
static bool decode(trial *t, int64_t size) {
    uint8_t *stored = memcpy(malloc((size_t)size + (size == 0)), t->stored, (size_t)size);
    pt_cells cells;
    bool ok = pt_coder_decode(&t->coder, &t->chain, t->type, t->count, (pt_bytes){stored, size}, &cells, &test_error);
    if (ok) pt_cells_gather(t->coder.kernels, &cells, 0, 1, t->count, t->back);
    free(stored);
    return ok;
}

static bool came_back(const trial *t) {
    return !memcmp(t->cells, t->back, (size_t)t->size);
}

static const char *const chains[] = {"codec=zstd",   "codec=lz4",   "codec=gzip", "codec=none",
                                     "shuffle=none", "shuffle=bit", "endian=big"};

static void round_trips(void) {
    for (int i = 0; i < PT_COUNT(chains); i++) {
        for (pt_type type = PT_I8; type < PT_TYPE_END; type++) {
            trial t;
            begin(&t, chains[i], type, 1 + 997 * (type % 4));
            encode(&t);
            CHECK_OK(decode(&t, t.stored_size));
            CU_ASSERT(came_back(&t));
            end(&t);
        }
    }
}

/* Sizes with one stream, with split planes, and with several blocks and a shorter last one. */
static void frames_agree_with_c_blosc(void) {
    static const int64_t counts[] = {1, 127, 128, 70001, 1200001};
    static const pt_type types[] = {PT_U8, PT_I16, PT_F32, PT_F64, PT_C128};
    for (int i = 0; i < PT_COUNT(counts) * PT_COUNT(types); i++) {
        trial t;
        begin(&t, "checksum=off", types[i % PT_COUNT(types)], counts[i / PT_COUNT(types)]);
        encode(&t);
        CU_ASSERT(blosc_decompress_ctx(t.stored, t.back, (size_t)t.size, 1) == t.size && came_back(&t));
        for (size_t block = 1024; block <= 1 << 20; block *= 32) {
            int size = blosc_compress_ctx(1, BLOSC_SHUFFLE, (size_t)pt_type_size(t.type), (size_t)t.size, t.cells,
                                          t.stored, (size_t)t.size + 16, "zstd", block, 1);
            memset(t.back, 0, (size_t)t.size);
            CHECK_OK(decode(&t, size));
            CU_ASSERT(came_back(&t));
        }
        end(&t);
    }
}

enum { NOISY_BLOCK = 16384, NOISY_BLOCKS = 11 };

/* A Blosc frame of one stream for each block, of which one may lack its last byte. Returns its size. */
static int64_t frame_noisy_blocks(trial *t, int short_block) {
    uint32_t *head = (uint32_t *)(void *)t->stored, size = 16 + 4 * NOISY_BLOCKS;
    for (int block = 0; block < NOISY_BLOCKS; block++) {
        uint32_t length = (uint32_t)ZSTD_compress(t->stored + size + 4, NOISY_BLOCK, t->cells + block * NOISY_BLOCK,
                                                  NOISY_BLOCK - (block == short_block), 1);
        head[4 + block] = size;
        memcpy(t->stored + size, &length, 4);
        size += 4 + length;
    }
    memcpy(head, (uint32_t[]){0x01910102, NOISY_BLOCKS * NOISY_BLOCK, NOISY_BLOCK, size}, 16);
    return size;
}

/* They are more than one batch, and of different lengths. */
static void streams_that_are_decoded_together_are_each_checked(void) {
    trial t;
    begin_chain(&t, (pt_chain){1, {{PT_CODEC_BLOSC, 1, 1, PT_SHUFFLE_BYTE, .compressor = "zstd"}}}, PT_U8,
                (int64_t)NOISY_BLOCKS * NOISY_BLOCK);
    uint64_t state = 7;
    for (int64_t i = 0; i < t.size; i++) t.cells[i] = (uint8_t)test_between(&state, 0, 40 + i / NOISY_BLOCK * 37 % 60);
    int64_t size = frame_noisy_blocks(&t, -1);
    CHECK_OK(decode(&t, size));
    CU_ASSERT(came_back(&t) && !t.coder.zstd_decoder == pt_own_coders_run(t.coder.kernels));
    t.stored[size - 1] = 1; /* a sequence that is not there */
    CHECK_FAILS(decode(&t, size), PT_E_DAMAGED, "zstd data is damaged");
    for (int block = 0; block < NOISY_BLOCKS; block++)
        CHECK_FAILS(decode(&t, frame_noisy_blocks(&t, block)), PT_E_DAMAGED, "too short");
    end(&t);
}

/* Rows that repeat from afar look like noise in any small sample. */
static void repeats_are_not_taken_for_noise(void) {
    static const pt_codec seconds[] = {{PT_CODEC_ZSTD, .level = 1}, {PT_CODEC_ZLIB, .level = 1}};
    for (int which = 0; which <= PT_COUNT(seconds); which++) {
        trial t;
        if (which == PT_COUNT(seconds))
            begin(&t, "", PT_F64, 1 << 17);
        else
            begin_chain(&t, (pt_chain){2, {{PT_CODEC_SHUFFLE, .width = 8}, seconds[which]}}, PT_F64, 1 << 17);
        uint64_t state = 5;
        for (int64_t i = 0; i < t.size; i++)
            t.cells[i] = i < 32768 || i % 8 == 0 ? (uint8_t)test_random(&state) : t.cells[i - 32768];
        encode(&t);
        CU_ASSERT(t.stored_size < t.size / 5);
        end(&t);
    }
}

static void checksums_catch_every_change(void) {
    for (int i = 0; i < PT_COUNT(chains); i++) {
        trial t;
        begin(&t, chains[i], PT_F32, 300);
        encode(&t);
        for (int64_t at = 0; at < t.stored_size; at++) {
            CHECK_FAILS(decode(&t, at), PT_E_DAMAGED, "crc32c");
            t.stored[at] ^= 4;
            CHECK_FAILS(decode(&t, t.stored_size), PT_E_DAMAGED, "crc32c");
            t.stored[at] ^= 4;
        }
        end(&t);
    }
}

/* Without a checksum a changed cell cannot be told, but a cut tile can, and nothing may crash. */
static void damage_without_checksums(void) {
    for (int i = 0; i < PT_COUNT(chains); i++) {
        trial t;
        begin(&t, chains[i], PT_F32, 300);
        t.chain.count--;
        encode(&t);
        for (int64_t at = 0; at < t.stored_size; at++) {
            CHECK_FAILS(decode(&t, at), PT_E_DAMAGED, "it");
            for (int bit = 0; bit < 8; bit++) {
                t.stored[at] ^= (uint8_t)(1 << bit);
                CU_ASSERT(decode(&t, t.stored_size) || test_error.status == PT_E_DAMAGED);
                t.stored[at] ^= (uint8_t)(1 << bit);
            }
        }
        end(&t);
    }
}

/* By the definition, a word at a time. */
static uint32_t slow_fletcher32(const uint8_t *bytes, int64_t size) {
    uint32_t first = 0, second = 0;
    for (int64_t at = 0; at < size; at += 2) {
        first += bytes[at] * 256U + (at + 1 < size ? bytes[at + 1] : 0);
        first = (first & 0xffff) + (first >> 16);
        second += first;
        second = (second & 0xffff) + (second >> 16);
    }
    return second << 16 | first;
}

static void fletcher32_follows_its_definition(void) {
    static uint8_t bytes[30000];
    uint64_t state = 7;
    for (int pattern = 0; pattern < 3; pattern++) {
        for (int i = 0; i < PT_COUNT(bytes); i++)
            bytes[i] = (uint8_t)(pattern < 2 ? -pattern : (int)test_random(&state));
        for (int size = 0; size < PT_COUNT(bytes); size += 1 + size / 16)
            CU_ASSERT_EQUAL(pt_fletcher32(bytes + 1, size), slow_fletcher32(bytes + 1, size));
    }
}

static void fletcher32_of_old_libraries(void) {
    trial t;
    begin_chain(&t, (pt_chain){1, {{.kind = PT_CODEC_FLETCHER32}}}, PT_U8, 5);
    memcpy(t.stored, (uint8_t[]){'a', 'b', 'c', 'd', 'e', 0xc7, 0x29, 0xf0, 0x4f}, 9); /* from h5py */
    CHECK_OK(decode(&t, 9));
    memcpy(t.stored + 5, (uint8_t[]){0x29, 0xc7, 0x4f, 0xf0}, 4);
    CHECK_OK(decode(&t, 9));
    t.stored[0]++;
    CHECK_FAILS(decode(&t, 9), PT_E_DAMAGED, "fletcher32");
    CHECK_FAILS(decode(&t, 3), PT_E_DAMAGED, "fletcher32");
    end(&t);
}

static void any_steps_can_be_left_out(void) {
    for (pt_type type = PT_I8; type < PT_TYPE_END; type++) {
        int width = pt_type_size(type);
        const pt_codec sum = {.kind = PT_CODEC_FLETCHER32}, shuffle = {PT_CODEC_SHUFFLE, .width = width};
        const pt_codec blosc = {PT_CODEC_BLOSC, 1, width, PT_SHUFFLE_BYTE, .compressor = "zstd"};
        const pt_chain wholes[] = {{2, {sum, blosc}},
                                   {4, {{PT_CODEC_SWAP, .width = width}, sum, shuffle, {PT_CODEC_ZLIB, .level = 1}}},
                                   {4, {shuffle, sum, {PT_CODEC_ZSTD, .level = 1}, sum}}};
        for (int i = 0; i < PT_COUNT(wholes); i++) {
            trial t;
            begin_chain(&t, wholes[i], type, 1001);
            for (unsigned skipped = 0; skipped < 1U << wholes[i].count; skipped++) {
                t.chain = pt_chain_without(&wholes[i], skipped);
                encode(&t);
                memset(t.back, 0, (size_t)t.size);
                CHECK_OK(decode(&t, t.stored_size));
                CU_ASSERT(came_back(&t));
            }
            end(&t);
        }
    }
}

/* Through a small buffer, so that zstd holds the frame to its own window. */
static bool streams_back(const trial *t, uint8_t *shuffled) {
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer in = {t->stored, (size_t)t->stored_size, 0};
    ZSTD_outBuffer out = {shuffled, 0, 0};
    size_t left = 1;
    while (left && !ZSTD_isError(left) && out.pos < (size_t)t->size) {
        out.size = (size_t)pt_min(t->size, (int64_t)out.pos + 5000);
        left = ZSTD_decompressStream(context, &out, &in);
    }
    ZSTD_freeDCtx(context);
    return !ZSTD_isError(left) && out.pos == (size_t)t->size;
}

/* The stream is read as plain bytes too, with no shuffle in the chain. */
static void check_shuffled_stream(pt_codec codec, int64_t count, int noisy_bytes) {
    trial t;
    begin_chain(&t, (pt_chain){2, {{PT_CODEC_SHUFFLE, .width = 4}, codec}}, PT_F32, count);
    uint8_t *shuffled = malloc((size_t)t.size);
    uint64_t state = 9;
    for (int64_t i = 0; i < t.size; i++)
        shuffled[i % 4 * count + i / 4] = t.cells[i] = (uint8_t)(i % 4 < noisy_bytes ? test_random(&state)
                                                                 : i % 4 == 3        ? 0
                                                                                     : (uint64_t)i % 1001 >> 3);
    encode(&t);
    CU_ASSERT(t.stored_size < count * noisy_bytes + count / 3 + 100);
    CHECK_OK(decode(&t, t.stored_size));
    CU_ASSERT(came_back(&t));
    t.chain = pt_chain_without(&t.chain, 1);
    CHECK_OK(decode(&t, t.stored_size));
    CU_ASSERT(!memcmp(t.back, shuffled, (size_t)t.size));
    if (codec.kind == PT_CODEC_ZSTD) {
        CU_ASSERT_EQUAL(ZSTD_getFrameContentSize(t.stored, (size_t)t.stored_size), (size_t)t.size);
        CU_ASSERT_EQUAL(ZSTD_findFrameCompressedSize(t.stored, (size_t)t.stored_size), (size_t)t.stored_size);
        CU_ASSERT(streams_back(&t, memset(t.back, 0, (size_t)t.size)) && !memcmp(t.back, shuffled, (size_t)t.size));
    }
    free(shuffled);
    end(&t);
}

static void shuffled_streams_are_standard(void) {
    static const int64_t counts[] = {4095, 4096, 18048, 65535, 1 << 17, 300001};
    static const pt_codec codecs[] = {{PT_CODEC_ZSTD, .level = 1},
                                      {PT_CODEC_ZSTD, .level = 3},
                                      {PT_CODEC_ZLIB, .level = 1},
                                      {PT_CODEC_ZLIB, .level = 2}};
    for (int i = 0; i < PT_COUNT(counts) * PT_COUNT(codecs); i++)
        for (int noisy_bytes = 0; noisy_bytes <= 4; noisy_bytes++)
            check_shuffled_stream(codecs[i % PT_COUNT(codecs)], counts[i / PT_COUNT(codecs)], noisy_bytes);
}

static void lz4_blocks_of_hdf5(void) {
    /* From hdf5plugin, in blocks of 32 bytes. The second is raw. */
    static const char cells[] = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa0123456789";
    static const uint8_t chunk[] = {0,  0,  0,  0,  0,  0,  0, 42, 0, 0,  0,  32, 0,  0,  0,  11, 31, 97, 1,  0, 7,
                                    80, 97, 97, 97, 97, 97, 0, 0,  0, 10, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57};
    trial t;
    begin_chain(&t, (pt_chain){1, {{.kind = PT_CODEC_LZ4_BLOCKS}}}, PT_U8, sizeof cells - 1);
    memcpy(t.stored, chunk, sizeof chunk);
    CHECK_OK(decode(&t, sizeof chunk));
    CU_ASSERT(!memcmp(t.back, cells, sizeof cells - 1));
    for (int at = 0; at < PT_COUNT(chunk); at++) {
        CHECK_FAILS(decode(&t, at), PT_E_DAMAGED, "lz4");
        for (int value = 0; value < 256; value++) {
            t.stored[at] = (uint8_t)value;
            CU_ASSERT(decode(&t, sizeof chunk) || test_error.status == PT_E_DAMAGED);
        }
        t.stored[at] = chunk[at];
    }
    end(&t);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(round_trips),
                               TEST(frames_agree_with_c_blosc),
                               TEST(streams_that_are_decoded_together_are_each_checked),
                               TEST(repeats_are_not_taken_for_noise),
                               TEST(checksums_catch_every_change),
                               TEST(damage_without_checksums),
                               TEST(fletcher32_follows_its_definition),
                               TEST(fletcher32_of_old_libraries),
                               TEST(any_steps_can_be_left_out),
                               TEST(shuffled_streams_are_standard),
                               TEST(lz4_blocks_of_hdf5)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
