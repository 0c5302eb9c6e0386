/* Deflate's Huffman codes, as tables that turn the next bits of a stream into a token: a literal or a whole match. */
#ifndef PT_HUFFMAN_H
#define PT_HUFFMAN_H

#include <stdbool.h>

#include "lib/base/numbers.h"

#ifdef __x86_64__
#define PT_WIDE __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define PT_WIDEST __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")))
#else
#define PT_WIDE
#endif

enum { PT_END_OF_BLOCK = 256, PT_LENGTHS = 29, PT_DISTANCES = 30, PT_MOST_SYMBOLS = 288, PT_SHORTEST_MATCH = 3 };
enum { PT_VECTOR = 16 }; /* entries of 32 bits */

/* In bits. */
enum { PT_SHORT_CODE = 8, PT_QUICK_CODE = 12, PT_LONGEST_CODE = 15, PT_LONGEST_TOKEN = 48, PT_BITS_AT_HAND = 57 };

/* A token's bytes are the bits that it takes, its literal or its length less three, the bits ahead of its distance's
 * extra ones, and its kind. That is 0 for a literal, PT_MATCH plus the symbol of a distance, or one of the last two. */
enum { PT_TOKEN_BITS, PT_TOKEN_VALUE, PT_TOKEN_AHEAD, PT_TOKEN_KIND };
enum { PT_MATCH = 0x80, PT_STOP = PT_MATCH + PT_DISTANCES, PT_INVALID };
enum { PT_NOT_QUICK = PT_BITS_AT_HAND + 1 }; /* the bits of an entry that is no token yet */

/* A word is a symbol times 256, plus the bits of its code. */
typedef struct {
    uint32_t words[PT_MOST_SYMBOLS]; /* in the order of their codes */
    uint16_t codes[PT_MOST_SYMBOLS]; /* as they lie in the stream */
    /* For each length: its first word, and that one's code as a fraction of 1 << PT_LONGEST_CODE. */
    int first[PT_LONGEST_CODE + 2], start[PT_LONGEST_CODE + 2];
} pt_code;

typedef struct {
    uint32_t quick[1 << PT_QUICK_CODE];
    uint32_t short_distances[1 << PT_SHORT_CODE];
    pt_code symbols, distances;
} pt_block_codes;

typedef struct {
    const uint8_t *bytes;
    int64_t size, at; /* `at` counts bits */
} pt_bit_stream;

static inline uint64_t pt_low_bits(uint64_t bits, unsigned count) {
    return bits & (((uint64_t)1 << count) - 1);
}

static inline uint64_t pt_bits_at(const uint8_t *bytes, int64_t at) {
    return pt_load64(bytes + (at >> 3)) >> (at & 7);
}

/* Zeros follow the stream's end. */
static inline uint64_t pt_peek_bits(const pt_bit_stream *in) {
    if (in->size - (in->at >> 3) >= 8) return pt_bits_at(in->bytes, in->at);
    uint64_t bits = 0;
    for (int64_t i = in->size - 1; i >= in->at >> 3; i--) bits = bits << 8 | in->bytes[i];
    return bits >> (in->at & 7);
}

static inline int pt_take_bits(pt_bit_stream *in, unsigned count) {
    int value = (int)pt_low_bits(pt_peek_bits(in), count);
    in->at += count;
    return value;
}

/* Reads the codes at the head of a block. */
PT_WIDE bool pt_read_codes(pt_block_codes *codes, pt_bit_stream *in, bool fixed);

/* The token where the quick table has none. It takes at least one bit, and `extra` gets those of a distance. */
PT_WIDE uint32_t pt_slow_token(const pt_block_codes *codes, uint64_t bits, uint32_t *extra);

#endif
