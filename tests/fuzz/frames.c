/* Stored tiles: Blosc's frames, and the streams that Pantile decodes itself. The first byte chooses the chain, and the
 * next three give the decoded size. All sets of kernels must give the same cells. */
#include "tests/fuzz/target.h"

enum { HEADER = 4, MOST_BYTES = 1 << 20 };

static const pt_chain chains[] = {
    {1, {{PT_CODEC_BLOSC, .width = 4, .compressor = "zstd"}}},
    {2, {{PT_CODEC_SHUFFLE, .width = 4}, {PT_CODEC_ZSTD, .level = 1}}},
    {2, {{PT_CODEC_SHUFFLE, .width = 4}, {PT_CODEC_ZLIB, .level = 1}}},
    {1, {{PT_CODEC_GZIP, .level = 1}}},
    {1, {{PT_CODEC_LZ4, .level = 1}}},
    {1, {{PT_CODEC_LZ4_BLOCKS, .level = 1}}},
};

static bool decode(const pt_kernels *kernels, const pt_chain *chain, int64_t count, pt_bytes stored, uint8_t *plain) {
    pt_coder_needs needs = {0};
    pt_coder_need_decode(&needs, chain, PT_U32, 4 * count);
    uint8_t *scratch = aligned_alloc(64, (size_t)pt_round_up(needs.decode + 1, 64));
    pt_coder coder = {kernels, .decode_scratch = scratch};
    pt_cells cells;
    pt_error err;
    bool ok = pt_coder_decode(&coder, chain, PT_U32, count, stored, &cells, &err);
    if (ok) pt_cells_gather(kernels, &cells, 0, 1, count, plain);
    pt_coder_clear(&coder);
    free(scratch);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static uint8_t expected[MOST_BYTES], plain[MOST_BYTES];
    if (size < HEADER) return 0;
    const pt_chain *chain = &chains[bytes[0] % PT_COUNT(chains)];
    int64_t count = pt_clamp((bytes[1] | bytes[2] << 8 | bytes[3] << 16) % MOST_BYTES / 4, 1, MOST_BYTES);
    pt_bytes stored = {bytes + HEADER, (int64_t)size - HEADER};
    bool sound = decode(&pt_portable_kernels, chain, count, stored, expected);
    const pt_kernels *kernels;
    for (int i = 0; (kernels = pt_kernels_at(i)); i++) {
        if (kernels == &pt_portable_kernels) continue;
        bool agrees = decode(kernels, chain, count, stored, plain) && !memcmp(plain, expected, 4 * (size_t)count);
        fuzz_require(agrees || !sound);
    }
    fuzz_accepted += sound;
    return 0;
}
