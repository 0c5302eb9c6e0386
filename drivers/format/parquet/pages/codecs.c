#include <inttypes.h>
#if PT_HAVE_LZ4
#include <lz4.h>
#endif
#if PT_HAVE_SNAPPY
#include <snappy-c.h>
#endif

#include "drivers/format/parquet/pages/internal.h"
#include "lib/codec/steps.h"

enum { NONE, SNAPPY, GZIP, LZO, BROTLI, HADOOP_LZ4, ZSTD, LZ4, CODECS };

static const char *const names[CODECS] = {"none", "snappy", "gzip", "lzo", "brotli", "lz4", "zstd", "lz4"};

bool pt_pq_check_codec(int codec, pt_error *err) {
    if (codec < 0 || codec >= CODECS) return pt_fail(err, PT_E_UNSUPPORTED, "the codec number %d is unknown", codec);
    if (codec == LZO || codec == BROTLI)
        return pt_fail(err, PT_E_UNSUPPORTED, "the codec '%s' is not supported", names[codec]);
    if (codec == SNAPPY && !PT_HAVE_SNAPPY)
        return pt_fail(err, PT_E_UNSUPPORTED, "the codec 'snappy' needs libsnappy, which this build lacks");
    if (codec == NONE || codec == SNAPPY || codec == ZSTD) return true;
    return pt_chain_add(&(pt_chain){0}, (pt_codec){.kind = codec == GZIP ? PT_CODEC_GZIP : PT_CODEC_LZ4}, err);
}

#if PT_HAVE_LZ4
static int64_t lz4_block(const uint8_t *from, int64_t size, uint8_t *to, int64_t room) {
    return LZ4_decompress_safe((const char *)from, (char *)to, (int)size, (int)room);
}

/* Each frame is its decoded size, and blocks after their stored sizes. */
static bool hadoop_frames(pt_bytes in, pt_output out) {
    int64_t done = 0, frame_end = 0;
    for (int64_t at = 0; in.size - at >= 4;) {
        int64_t size = __builtin_bswap32(pt_load32(in.bytes + at));
        at += 4;
        if (done == frame_end) {
            frame_end += size;
            if (frame_end > out.size) return false;
            continue;
        }
        int64_t made = size > in.size - at ? -1 : lz4_block(in.bytes + at, size, out.bytes + done, frame_end - done);
        if (made < 0) return false;
        at += size;
        done += made;
    }
    return done == out.size;
}
#endif

bool pt_pq_decompress(pt_pq_work *work, const pt_pq_page *page, uint8_t *to) {
    pt_bytes in = page->body;
    pt_output out = {to, page->size};
    switch (page->codec) {
#if PT_HAVE_SNAPPY
    case SNAPPY: {
        size_t size = (size_t)out.size;
        out.size = snappy_uncompress((const char *)in.bytes, (size_t)in.size, (char *)to, &size) ? -1 : (int64_t)size;
        break;
    }
#endif
#if PT_HAVE_LZ4
    case HADOOP_LZ4:
    case LZ4:
        /* Early writers put bare blocks under Hadoop's number. */
        if (page->codec == LZ4 || !hadoop_frames(in, out)) out.size = lz4_block(in.bytes, in.size, to, out.size);
        break;
#endif
    default:
        if (!pt_step_decode(work->coder, &(pt_codec){.kind = page->codec == GZIP ? PT_CODEC_GZIP : PT_CODEC_ZSTD}, in,
                            &out, work->err))
            return false;
    }
    if (out.size < 0) return pt_pq_damaged(work, "its %s data is damaged", names[page->codec]);
    return out.size == page->size ||
           pt_pq_damaged(work, "it holds %" PRId64 " bytes where its header says %" PRId64, out.size, page->size);
}
