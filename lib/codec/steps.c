#include "lib/codec/steps.h"

#include <blosc.h>
#include <inttypes.h>
#include <stdlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for the sizes of contexts */
#include <zstd.h>
#include <zstd_errors.h>
#if PT_HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif
#if PT_HAVE_LZ4
#include <lz4.h>
#endif

#include "lib/codec/inflate.h"
#include "lib/codec/unzstd/unzstd.h"

bool pt_own_coders_run(const pt_kernels *kernels) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("bmi2")) return false;
#endif
    return kernels != &pt_portable_kernels;
}

bool pt_widest_coders_run(const pt_kernels *kernels) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx512vbmi") || !__builtin_cpu_supports("avx512vbmi2")) return false;
#endif
    return !strcmp(kernels->name, "avx512");
}

void pt_coder_clear(pt_coder *coder) {
    ZSTD_freeDCtx(coder->zstd_decoder);
    ZSTD_freeCCtx(coder->zstd_encoder);
#if PT_HAVE_LIBDEFLATE
    libdeflate_free_decompressor(coder->inflater);
    libdeflate_free_compressor(coder->deflater);
#endif
    free(coder->fast_zstd_decoder);
    free(coder->fast_inflater);
    free(coder->fast_deflater);
    *coder = (pt_coder){0};
}

static int64_t zstd_memory(int level, int64_t size, bool encoding) {
    if (!encoding) return (int64_t)ZSTD_estimateDCtxSize() + (size >= PT_UNZSTD_LEAST ? pt_unzstd_size : 0);
    return (int64_t)ZSTD_estimateCCtxSize_usingCParams(ZSTD_getCParams(level, (unsigned long long)size, 0));
}

int64_t pt_step_library_memory(const pt_codec *codec, int64_t size, bool encoding, bool through_planes) {
    int64_t block = pt_blosc_block_size(size, (int)pt_max(1, codec->width));
    if (through_planes) return zstd_memory(codec->level, block, encoding);
    switch (codec->kind) {
    case PT_CODEC_ZSTD: return zstd_memory(codec->level, size, encoding);
    /* c-blosc stretches its nine levels over zstd's, the hungriest of its compressors. */
    case PT_CODEC_BLOSC: return 3 * block + zstd_memory(codec->level < 9 ? 2 * codec->level - 1 : 22, block, encoding);
    case PT_CODEC_GZIP:
    case PT_CODEC_ZLIB: return encoding ? PT_MIB : 32 * PT_KIB + (pt_inflate_pays(size, size) ? pt_inflater_size : 0);
    default: return 0;
    }
}

bool pt_zstd_suits(const pt_coder *coder, pt_bytes frame, int64_t room) {
    return room >= PT_UNZSTD_LEAST && pt_own_coders_run(coder->kernels) && pt_unzstd_suits(frame);
}

bool pt_zstd_decode_suited(pt_coder *coder, const pt_bytes *frames, pt_output *outs, int count, bool *done,
                           pt_error *err) {
    if (!coder->fast_zstd_decoder) coder->fast_zstd_decoder = pt_unzstd_new(coder->kernels);
    if (!coder->fast_zstd_decoder) return pt_fail_memory(err);
    *done = pt_unzstd(coder->fast_zstd_decoder, frames, outs, count);
    return true;
}

bool pt_zstd_decode(pt_coder *coder, pt_bytes in, pt_output *out, pt_error *err) {
    pt_output made = *out;
    bool done = false;
    if (pt_zstd_suits(coder, in, out->size) && !pt_zstd_decode_suited(coder, &in, &made, 1, &done, err)) return false;
    if (done) {
        *out = made;
        return true;
    }
    if (!coder->zstd_decoder) coder->zstd_decoder = ZSTD_createDCtx();
    if (!coder->zstd_decoder) return pt_fail_memory(err);
    size_t size = ZSTD_decompressDCtx(coder->zstd_decoder, out->bytes, (size_t)out->size, in.bytes, (size_t)in.size);
    if (ZSTD_isError(size)) return pt_fail(err, PT_E_DAMAGED, "its zstd data is damaged: %s", ZSTD_getErrorName(size));
    out->size = (int64_t)size;
    return true;
}

bool pt_zstd_begin(pt_coder *coder, const pt_codec *codec, bool of_planes, pt_error *err) {
    if (!coder->zstd_encoder) coder->zstd_encoder = ZSTD_createCCtx();
    ZSTD_CCtx *context = coder->zstd_encoder;
    if (!context) return pt_fail_memory(err);
    ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, codec->level);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, codec->checksum);
    /* In a byte plane, short matches are chance. Level 1 only gives up on them for larger inputs. */
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, of_planes && codec->level == 1 ? 7 : 0);
    return true;
}

bool pt_zstd_encode(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
    if (!pt_zstd_begin(coder, codec, codec->kind == PT_CODEC_BLOSC, err)) return false;
    size_t size = ZSTD_compress2(coder->zstd_encoder, out->bytes, (size_t)out->size, in.bytes, (size_t)in.size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) size = 0;
    if (ZSTD_isError(size)) return pt_fail(err, PT_E_MEMORY, "zstd failed: %s", ZSTD_getErrorName(size));
    out->size = (int64_t)size;
    return true;
}

static bool damaged(const pt_codec *codec, pt_error *err) {
    return pt_fail(err, PT_E_DAMAGED, "its %s data is damaged", pt_codec_name(codec->kind));
}

static bool blosc_decode(const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
    size_t size;
    if (blosc_cbuffer_validate(in.bytes, (size_t)in.size, &size) < 0 || size > (size_t)out->size)
        return damaged(codec, err);
    out->size = blosc_decompress_ctx(in.bytes, out->bytes, size, 1);
    return out->size == (int64_t)size || damaged(codec, err);
}

static void blosc_encode(const pt_codec *codec, pt_bytes in, pt_output *out) {
    out->size = blosc_compress_ctx((int)pt_min(codec->level, 9), codec->shuffle, (size_t)codec->width, (size_t)in.size,
                                   in.bytes, out->bytes, (size_t)out->size, codec->compressor,
                                   (size_t)pt_blosc_block_size(in.size, codec->width), 1);
}

#if PT_HAVE_LIBDEFLATE
/* A gzip stream may be several members in a row. */
static bool inflate(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
    if (pt_inflate_pays(pt_min(in.size, out->size), out->size) && pt_own_coders_run(coder->kernels)) {
        if (!coder->fast_inflater) coder->fast_inflater = calloc(1, (size_t)pt_inflater_size);
        if (!coder->fast_inflater) return pt_fail_memory(err);
        if (pt_inflate(coder->fast_inflater, coder->kernels, codec->kind, in, out)) return true;
    }
    if (!coder->inflater) coder->inflater = libdeflate_alloc_decompressor();
    if (!coder->inflater) return pt_fail_memory(err);
    size_t read = 0, written = 0;
    do {
        size_t taken, made;
        if ((codec->kind == PT_CODEC_GZIP ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
                coder->inflater, in.bytes + read, (size_t)in.size - read, out->bytes + written,
                (size_t)out->size - written, &taken, &made) != LIBDEFLATE_SUCCESS)
            return damaged(codec, err);
        read += taken;
        written += made;
    } while (read < (size_t)in.size);
    out->size = (int64_t)written;
    return true;
}

static bool begin_deflate(pt_coder *coder, const pt_codec *codec, pt_error *err) {
    int level = codec->level < 0 ? 6 : (int)pt_min(codec->level, 9);
    if (!coder->deflater || coder->deflate_level != level) {
        libdeflate_free_compressor(coder->deflater);
        coder->deflater = libdeflate_alloc_compressor(coder->deflate_level = level);
    }
    return coder->deflater || pt_fail_memory(err);
}

static bool deflate(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
    if (!begin_deflate(coder, codec, err)) return false;
    out->size = (int64_t)(codec->kind == PT_CODEC_GZIP ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
        coder->deflater, in.bytes, (size_t)in.size, out->bytes, (size_t)out->size);
    return true;
}
#endif

bool pt_deflate_blocks(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
#if PT_HAVE_LIBDEFLATE
    if (!begin_deflate(coder, codec, err)) return false;
    out->size =
        (int64_t)libdeflate_deflate_compress(coder->deflater, in.bytes, (size_t)in.size, out->bytes, (size_t)out->size);
    if (out->size) return true;
#else
    (void)coder, (void)in, (void)out;
#endif
    return pt_fail(err, PT_E_IO, "%s could not encode it", pt_codec_name(codec->kind));
}

#if PT_HAVE_LZ4
static bool lz4_decode(const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
    if (in.size < 4 || pt_load32(in.bytes) > out->size) return damaged(codec, err);
    int size = (int)pt_load32(in.bytes);
    out->size = LZ4_decompress_safe((const char *)in.bytes + 4, (char *)out->bytes, (int)in.size - 4, size);
    return out->size == size || damaged(codec, err);
}

/* The decoded size, that of a block, and each block after its stored size. One that did not shrink is raw. */
static bool lz4_blocks_decode(const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
    int64_t at = 12;
    if (in.size < at || __builtin_bswap64(pt_load64(in.bytes)) > (uint64_t)out->size) return damaged(codec, err);
    out->size = (int64_t)__builtin_bswap64(pt_load64(in.bytes));
    int64_t block = __builtin_bswap32(pt_load32(in.bytes + 8));
    for (int64_t done = 0; done < out->size; done += block) {
        if (in.size - at < 4) return damaged(codec, err);
        int64_t size = pt_min(block, out->size - done), stored = __builtin_bswap32(pt_load32(in.bytes + at));
        const char *from = (const char *)in.bytes + at + 4;
        at += 4 + stored;
        if (at > in.size) return damaged(codec, err);
        if (stored == size)
            memcpy(out->bytes + done, from, (size_t)size);
        else if (LZ4_decompress_safe(from, (char *)out->bytes + done, (int)stored, (int)size) != size)
            return damaged(codec, err);
    }
    return true;
}
#endif

/* Swaps and shuffles whole items. Bytes after the last one stay as they are. */
static void reorder(const pt_kernels *kernels, const pt_codec *codec, pt_bytes in, pt_output *out, bool encoding) {
    int width = codec->width;
    int64_t count = in.size / width;
    if (codec->kind == PT_CODEC_SWAP) {
        kernels->swap(out->bytes, in.bytes, count, width);
    } else {
        uint8_t *planes[UINT8_MAX];
        for (int byte = 0; byte < width; byte++)
            planes[byte] = (encoding ? out->bytes : (uint8_t *)in.bytes) + byte * count;
        if (encoding)
            kernels->shuffle(planes, 0, in.bytes, count, width);
        else
            kernels->unshuffle(out->bytes, planes, 0, count, width);
    }
    memcpy(out->bytes + count * width, in.bytes + count * width, (size_t)(in.size % width));
    out->size = in.size;
}

/* A running sum with NumPy's arithmetic: integers wrap, and reals round at each step. */
static bool delta_decode(const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
    int width = pt_type_size(codec->type), stored_width = pt_type_size(codec->stored_type);
    int64_t count = in.size / stored_width;
    uint64_t whole_sum = 0;
    double real_sum = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint8_t *step = in.bytes + i * stored_width;
        uint8_t *cell = out->bytes + i * width;
        if (pt_type_is_whole(codec->type) && pt_type_is_whole(codec->stored_type)) {
            int64_t difference;
            pt_widen_whole(&difference, step, codec->stored_type, 1);
            whole_sum += (uint64_t)difference;
            memcpy(cell, &whole_sum, (size_t)width);
        } else {
            double difference;
            pt_widen_real(&difference, step, codec->stored_type, 0, 1);
            real_sum = i ? real_sum + difference : difference;
            if (!pt_convert(cell, codec->type, &real_sum, PT_F64, 1, err)) return false;
            pt_widen_real(&real_sum, cell, codec->type, 0, 1);
        }
    }
    out->size = count * width;
    return true;
}

bool pt_step_decode(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
    switch (codec->kind) {
    case PT_CODEC_BLOSC: return blosc_decode(codec, in, out, err);
    case PT_CODEC_ZSTD: return pt_zstd_decode(coder, in, out, err);
#if PT_HAVE_LIBDEFLATE
    case PT_CODEC_GZIP:
    case PT_CODEC_ZLIB: return inflate(coder, codec, in, out, err);
#endif
#if PT_HAVE_LZ4
    case PT_CODEC_LZ4: return lz4_decode(codec, in, out, err);
    case PT_CODEC_LZ4_BLOCKS: return lz4_blocks_decode(codec, in, out, err);
#endif
    default:
        if (in.size > pt_codec_bound(codec, out->size))
            return pt_fail(err, PT_E_DAMAGED, "it holds %" PRId64 " bytes, more than its cells take", in.size);
        if (codec->kind == PT_CODEC_DELTA) return delta_decode(codec, in, out, err);
        reorder(coder->kernels, codec, in, out, false);
        return true;
    }
}

bool pt_step_encode(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err) {
    bool ok = true;
    switch (codec->kind) {
    case PT_CODEC_BLOSC: blosc_encode(codec, in, out); break;
    case PT_CODEC_ZSTD: ok = pt_zstd_encode(coder, codec, in, out, err); break;
#if PT_HAVE_LIBDEFLATE
    case PT_CODEC_GZIP:
    case PT_CODEC_ZLIB: ok = deflate(coder, codec, in, out, err); break;
#endif
    case PT_CODEC_SWAP:
    case PT_CODEC_SHUFFLE: reorder(coder->kernels, codec, in, out, true); break;
    default: out->size = 0;
    }
    return ok && (out->size > 0 || pt_fail(err, PT_E_IO, "%s could not encode it", pt_codec_name(codec->kind)));
}
