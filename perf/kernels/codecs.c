/* A tile of a noisy field through each codec chain, from the caller's buffer and back into it. */
#include <zstd.h>

#include "lib/codec/entropy.h"
#include "lib/codec/shuffled.h"
#include "measure.h"

enum { CELLS = 16384, SIZE = 4 * CELLS, ROOM = 16 * SIZE };

static const pt_box box = {1, .high = {CELLS}};
static _Alignas(4096) float field[CELLS], back[CELLS];
static _Alignas(4096) uint8_t stored[ROOM], encode_scratch[ROOM], decode_scratch[ROOM];
static pt_coder coder = {.decode_scratch = decode_scratch, .encode_scratch = encode_scratch};

static bool encode(const pt_chain *chain, int64_t *size) {
    pt_region caller, tile;
    pt_region_packed(&caller, PT_F32, field, &box);
    tile = caller;
    pt_coder_begin(&coder, chain, PT_F32, CELLS, stored, &tile.cells);
    return pt_region_copy(kernels, &tile, &caller, &box, &error) &&
           pt_coder_finish(&coder, chain, PT_F32, CELLS, stored, size, &error);
}

static bool decode(const pt_chain *chain, int64_t size) {
    pt_region caller, tile;
    pt_region_packed(&caller, PT_F32, back, &box);
    tile = caller;
    return pt_coder_decode(&coder, chain, PT_F32, CELLS, (pt_bytes){stored, size}, &tile.cells, &error) &&
           pt_region_copy(kernels, &caller, &tile, &box, &error);
}

static void clear_decoded(void) {
    memset(decode_scratch, 0, ROOM);
    memset(back, 0, SIZE);
}

static bool field_is_back(void) {
    return !memcmp((void *)back, (void *)field, SIZE);
}

/* An encoder that leaves more than `percent` of the bytes has done too little. */
static void round_trip(const char *name, int percent, pt_chain chain) {
    pt_coder_needs needs = {0};
    pt_coder_need_encode(&needs, &chain, PT_F32, SIZE);
    pt_coder_need_decode(&needs, &chain, PT_F32, SIZE);
    require(pt_max(needs.encode, needs.decode) <= ROOM);
    memset(stored, 0, ROOM);
    memset(encode_scratch, 0, ROOM);
    clear_decoded();
    int64_t size = 0;
    if (stepping) { /* which would take minutes */
        require(encode(&chain, &size));
    } else {
        start_counting("encode %s", name);
        bool ok = encode(&chain, &size);
        stop_counting();
        verdict(ok && 100 * size <= percent * SIZE && decode(&chain, size) && field_is_back());
        clear_decoded();
    }
    start_counting("decode %s", name);
    bool ok = decode(&chain, size);
    stop_counting();
    verdict(ok && field_is_back());
}

/* Small frames, as TileDB's chunks are. */
static void decode_frames(void) {
    enum { FRAMES = 4, PART = SIZE / FRAMES };
    static uint8_t plain[FRAMES][PART];
    pt_bytes frames[FRAMES];
    pt_output outs[FRAMES];
    for (int i = 0; i < FRAMES; i++) {
        for (int j = 0; j < PART; j++) plain[i][j] = (uint8_t)draw(1 + draw(128));
        uint8_t *frame = stored + i * PART;
        frames[i] = (pt_bytes){frame, (int64_t)ZSTD_compress(frame, PART, plain[i], PART, 1)};
        outs[i] = (pt_output){decode_scratch + i * PART, PART};
    }
    clear_decoded();
    bool done = false;
    start_counting("decode small zstd frames together");
    bool ok = pt_zstd_decode_suited(&coder, frames, outs, FRAMES, &done, &error);
    stop_counting();
    verdict(ok && done && !memcmp(decode_scratch, plain, SIZE));
}

/* The tile's planes are too short for Pantile's own encoder. An empty frame leaves the plane as it is. */
static void encode_plane(const char *name, int values, int step, int percent) {
    for (int i = 0; i < SIZE; i++) encode_scratch[i] = (uint8_t)(step * draw(values));
    pt_output frame = {stored, pt_worthwhile_size(SIZE)};
    start_counting("encode a plane of %s", name);
    bool ok = pt_plane_encode(&coder, &(pt_codec){PT_CODEC_BLOSC, .level = 1}, (pt_bytes){encode_scratch, SIZE}, &frame,
                              &error);
    stop_counting();
    bool is_back = !frame.size || (ZSTD_decompress(decode_scratch, SIZE, stored, (size_t)frame.size) == SIZE &&
                                   !memcmp(decode_scratch, encode_scratch, SIZE));
    verdict(ok && is_back && 100 * (frame.size ? frame.size : SIZE) <= percent * SIZE);
}

void run_family(void) {
    float level = 280;
    for (int i = 0; i < CELLS; i++) field[i] = level += (float)(draw(2001) - 1000) / 8192;
    coder.kernels = kernels;
    const pt_codec shuffle = {PT_CODEC_SHUFFLE, .width = 4}, zstd = {PT_CODEC_ZSTD, .level = 1};
    pt_codec blosc = {PT_CODEC_BLOSC, .level = 1, .width = 4, .shuffle = PT_SHUFFLE_BYTE, .compressor = "zstd"};
    round_trip("blosc zstd", 50, (pt_chain){1, {blosc}});
    round_trip("shuffle, zstd", 50, (pt_chain){2, {shuffle, zstd}});
    round_trip("shuffle, zlib", 50, (pt_chain){2, {shuffle, {PT_CODEC_ZLIB, .level = 4}}});
    round_trip("gzip", 76, (pt_chain){1, {{PT_CODEC_GZIP, .level = 1}}});
    round_trip("big-endian, crc32c", 101, (pt_chain){2, {{PT_CODEC_SWAP, .width = 4}, {.kind = PT_CODEC_CRC32C}}});
    encode_plane("scattered bytes", 24, 11, 62);
    if (stepping) return; /* the rest have no other code of their own for AVX-512 */
    if (pt_own_coders_run(kernels)) decode_frames();
    round_trip("fletcher32", 101, (pt_chain){1, {{.kind = PT_CODEC_FLETCHER32}}});
    round_trip("zstd", 80, (pt_chain){1, {zstd}});
    strcpy(blosc.compressor, "lz4");
    round_trip("blosc lz4", 58, (pt_chain){1, {blosc}});
    encode_plane("many bytes", 100, 1, 86);
    encode_plane("flat bytes", 200, 1, 100);
}
