/* Writes one of zstd's Huffman streams, with AVX2 or with AVX-512. Both give the same bytes. */
#ifndef PT_ENTROPY_STREAMS_H
#define PT_ENTROPY_STREAMS_H

#include "lib/codec/huffman.h"
#include "lib/codec/steps.h"

enum { PT_BYTE_VALUES = 256, PT_LONGEST_LITERAL = 11, PT_LENGTH_SHIFT = 12 };

typedef struct {
    /* The bytes of an entry: the bits, and above PT_LENGTH_SHIFT their length. */
    _Alignas(64) uint8_t low[PT_BYTE_VALUES], high[PT_BYTE_VALUES];
} pt_literal_codes;

static inline void pt_set_literal_code(pt_literal_codes *codes, int symbol, int bits, int length) {
    codes->low[symbol] = (uint8_t)bits;
    codes->high[symbol] = (uint8_t)((bits | length << PT_LENGTH_SHIFT) >> 8);
}

/* Returns the end of what it wrote, or NULL where that might not fit. */
typedef uint8_t *(*pt_stream_writer)(uint8_t *at, const uint8_t *limit, const pt_literal_codes *codes,
                                     pt_bytes symbols);

/* Not for the portable kernels. */
pt_stream_writer pt_stream_writer_for(const pt_kernels *kernels);

#endif
