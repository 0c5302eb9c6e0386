#include "lib/codec/shuffled.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for the size of a stream's context */
#include <zstd.h>

#include "lib/codec/noise.h"

enum { SHORTEST_PLANE = 4096, SHORTEST_SAMPLED_PLANE = 16384 };

static pt_bytes plane_at(pt_planes planes, int index) {
    return (pt_bytes){planes.bytes + index * planes.stride, planes.size};
}

/* A sample cannot see repeats, but those would be in the highest plane of noise as well as in the lower ones, so only
 * that one goes to zstd. */
bool pt_count_noise(pt_coder *coder, const pt_codec *zstd, pt_planes planes, uint8_t *scratch, int *noise,
                    pt_error *err) {
    *noise = 0;
    while (planes.size >= SHORTEST_SAMPLED_PLANE && *noise < planes.count &&
           pt_looks_like_noise(plane_at(planes, *noise)))
        ++*noise;
    if (!*noise) return true;
    pt_output trial = {scratch, pt_worthwhile_size(planes.size)};
    if (!pt_zstd_encode(coder, zstd, plane_at(planes, *noise - 1), &trial, err)) return false;
    if (trial.size) *noise = 0;
    return true;
}

/* A frame's header, here, is the magic number, flags and the window's size; and then perhaps the content's. */
enum { AT_FLAGS = 4, AT_WINDOW, SHORT_HEADER, HEADER = SHORT_HEADER + 4, HAS_SIZE = 0x80, BLOCK_HEADER = 3 };
enum { BLOCK = ZSTD_BLOCKSIZE_MAX, WINDOW_OF_A_BLOCK = (ZSTD_BLOCKSIZELOG_MAX - 10) << 3 };

/* The planes from `first` on, as a frame with the short header. */
static bool zstd_planes(pt_coder *coder, const pt_codec *codec, pt_planes planes, int first, pt_output *out,
                        pt_error *err) {
    if (!pt_zstd_begin(coder, codec, true, err)) return false;
    ZSTD_CCtx *context = coder->zstd_encoder;
    ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, 0);
    ZSTD_CCtx_setPledgedSrcSize(context, (unsigned long long)(planes.count - first) * (size_t)planes.size);
#ifdef ZSTD_c_stableInBuffer
    /* This spares a copy of the input. Older releases do not let it grow from call to call. */
    ZSTD_CCtx_setParameter(context, ZSTD_c_stableInBuffer, ZSTD_versionNumber() >= 10504);
#endif
    ZSTD_outBuffer written = {out->bytes, (size_t)out->size, 0};
    ZSTD_inBuffer read = {plane_at(planes, first).bytes, 0, 0};
    size_t left = 0;
    /* Whole blocks end at planes by themselves. */
    for (int end = planes.size % BLOCK ? first + 1 : planes.count; !left && end < planes.count; end++) {
        read.size += (size_t)planes.size;
        left = ZSTD_compressStream2(context, &written, &read, ZSTD_e_flush);
    }
    read.size = (size_t)(planes.count - first) * (size_t)planes.size;
    if (!left) left = ZSTD_compressStream2(context, &written, &read, ZSTD_e_end);
    out->size = (int64_t)written.pos;
    return !left || pt_fail(err, PT_E_MEMORY, "zstd failed: %s", ZSTD_getErrorName(left));
}

/* The blocks of noise leave a decoder's state as it starts, so those of libzstd's own frame can follow them. */
static bool zstd_frame(pt_coder *coder, const pt_codec *codec, pt_planes planes, int noise, pt_output *out,
                       pt_error *err) {
    uint8_t *at = out->bytes + HEADER, *end = out->bytes + out->size, covered[SHORT_HEADER];
    for (int64_t done = 0, raw = noise * planes.size; done < raw; done += BLOCK) {
        size_t size = (size_t)pt_min(BLOCK, raw - done), header = size << 3;
        at = mempcpy(mempcpy(at, &header, BLOCK_HEADER), planes.bytes + done, size);
    }
    for (; noise < planes.count - 1; noise++) {
        pt_output blocks = {at, end - at};
        if (!pt_encode_runs(coder, codec, plane_at(planes, noise), false, &blocks, err)) return false;
        if (!blocks.size) break;
        at += blocks.size;
    }
    pt_output rest = {at - SHORT_HEADER, end - at + SHORT_HEADER};
    if (noise) memcpy(covered, rest.bytes, SHORT_HEADER);
    if (!zstd_planes(coder, codec, planes, noise, &rest, err)) return false;
    uint8_t *header = memmove(out->bytes, rest.bytes, SHORT_HEADER);
    if (noise) memcpy(rest.bytes, covered, SHORT_HEADER);
    header[AT_FLAGS] |= HAS_SIZE;
    header[AT_WINDOW] = (uint8_t)pt_max(header[AT_WINDOW], WINDOW_OF_A_BLOCK);
    pt_store32(header + SHORT_HEADER, (uint32_t)(planes.count * planes.size));
    out->size = rest.bytes + rest.size - out->bytes;
    return true;
}

struct pt_fast_deflater {
    struct isal_zstream stream;
    _Alignas(16) uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

static uint8_t *put_stored_blocks(uint8_t *at, pt_bytes raw) {
    for (int64_t done = 0; done < raw.size; done += UINT16_MAX) {
        uint32_t size = (uint32_t)pt_min(UINT16_MAX, raw.size - done);
        *at = 0;
        pt_store32(at + 1, ~size << 16 | size);
        at = mempcpy(at + 5, raw.bytes + done, size);
    }
    return at;
}

/* Blocks that end on a byte, and not the stream. */
static uint8_t *put_plane(struct pt_fast_deflater *deflater, uint8_t *at, pt_bytes plane) {
    struct isal_zstream *stream = &deflater->stream;
    isal_deflate_stateless_init(stream);
    stream->level = 1;
    stream->level_buf = deflater->tables;
    stream->level_buf_size = sizeof deflater->tables;
    stream->flush = FULL_FLUSH;
    stream->next_in = (uint8_t *)plane.bytes;
    stream->avail_in = (uint32_t)plane.size;
    stream->next_out = at;
    stream->avail_out = (uint32_t)pt_worthwhile_size(plane.size);
    return isal_deflate_stateless(stream) == COMP_OK ? stream->next_out : put_stored_blocks(at, plane);
}

/* Level 1 is ISA-L's, which is three times as fast as libdeflate's. That cannot end a block on request. */
static bool zlib_stream(pt_coder *coder, const pt_codec *codec, pt_planes planes, int noise, pt_output *out,
                        pt_error *err) {
    static const uint8_t header[] = {0x78, 0x01}, last_block[] = {0x03, 0x00};
    int64_t raw = noise * planes.size, size = planes.count * planes.size;
    uint8_t *at = put_stored_blocks(mempcpy(out->bytes, header, sizeof header), (pt_bytes){planes.bytes, raw});
    if (codec->level == 1 || raw == size) {
        if (!coder->fast_deflater) coder->fast_deflater = calloc(1, sizeof *coder->fast_deflater);
        if (!coder->fast_deflater) return pt_fail_memory(err);
        for (int i = noise; i < planes.count; i++) at = put_plane(coder->fast_deflater, at, plane_at(planes, i));
        at = mempcpy(at, last_block, sizeof last_block);
    } else {
        pt_output rest = {at, out->bytes + out->size - at - PT_SIZEOF(uint32_t)};
        if (!pt_deflate_blocks(coder, codec, (pt_bytes){planes.bytes + raw, size - raw}, &rest, err)) return false;
        at += rest.size;
    }
    pt_store32(at, __builtin_bswap32(isal_adler32(1, planes.bytes, (uint64_t)size)));
    out->size = at + sizeof(uint32_t) - out->bytes;
    return true;
}

bool pt_shuffled_suit(const pt_codec *codec, int64_t size) {
    return size >= SHORTEST_PLANE &&
           ((codec->kind == PT_CODEC_ZSTD && !codec->checksum) || (codec->kind == PT_CODEC_ZLIB && codec->level != 0));
}

static const pt_codec fastest = {PT_CODEC_ZSTD, .level = 1};

int64_t pt_shuffled_library_memory(const pt_codec *codec, int64_t size) {
    if (codec->kind == PT_CODEC_ZSTD)
        return (int64_t)ZSTD_estimateCStreamSize_usingCParams(
            ZSTD_getCParams(codec->level, (unsigned long long)size, 0));
    return pt_step_library_memory(&fastest, size, true, false) + PT_SIZEOF(struct pt_fast_deflater) +
           (codec->level == 1 ? 0 : pt_step_library_memory(codec, size, true, false));
}

bool pt_shuffled_encode(pt_coder *coder, const pt_codec *codec, pt_planes planes, pt_output *out, pt_error *err) {
    bool is_zstd = codec->kind == PT_CODEC_ZSTD;
    int noise;
    return pt_count_noise(coder, is_zstd ? codec : &fastest, planes, out->bytes, &noise, err) &&
           (is_zstd ? zstd_frame : zlib_stream)(coder, codec, planes, noise, out, err);
}
