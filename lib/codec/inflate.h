/* An inflater for AVX2 and AVX-512, and for the streams that numbers give: literals and short matches, in no order. */
#ifndef PT_INFLATE_H
#define PT_INFLATE_H

#include "lib/codec/steps.h"

/* Of the memory that it works in. */
extern const int64_t pt_inflater_size;

/* Short streams do not repay its tables. Those that shrink a lot are long matches, which libdeflate copies as fast. */
static inline bool pt_inflate_pays(int64_t stored, int64_t decoded) {
    return stored >= 8 * PT_KIB && decoded <= 3 * stored;
}

/* Decodes one whole zlib stream, or one gzip member with a plain header, and checks its sum. It declines anything else,
 * and streams of many small blocks, and leaves the verdict to libdeflate. All of the room may be written to. */
PT_MUST_USE bool pt_inflate(struct pt_inflater *inflater, const pt_kernels *kernels, pt_codec_kind kind, pt_bytes in,
                            pt_output *out);

#endif
