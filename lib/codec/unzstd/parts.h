/* What the parts of the zstd decoder share. The terms are those of RFC 8878. A function that returns false has met
 * damage. Every run of bytes lies inside a frame, after at least a word of its headers. */
#ifndef PT_UNZSTD_PARTS_H
#define PT_UNZSTD_PARTS_H

#include "lib/codec/framing.h"
#include "lib/codec/huffman.h"
#include "lib/codec/unzstd/unzstd.h"

enum { PT_ZSTD_BLOCK = 128 << 10 };

static inline int pt_top_bit(unsigned value) {
    return 31 - __builtin_clz(value);
}

/* ---- fse.c ---- */

/* A stream that is read from its end. `left` is below 0 once it has been overrun, and it is then not refilled. */
typedef struct {
    const uint8_t *bytes;
    int64_t left;
    uint64_t window; /* at least 56 bits after a refill, from the highest down */
} pt_back_bits;

static inline void pt_refill(pt_back_bits *in) {
    if (in->left >= 0) in->window = pt_load64(in->bytes + (in->left >> 3) - 7) << (8 - (in->left & 7));
}

static inline uint32_t pt_back_take(pt_back_bits *in, int count) {
    uint32_t value = (uint32_t)(in->window >> 1 >> (63 - count));
    in->window <<= count;
    in->left -= count;
    return value;
}

/* The bits below the stream's end mark, or -1 where it has none. */
static inline int64_t pt_stream_bits(pt_bytes run) {
    return run.size > 0 && run.bytes[run.size - 1] ? 8 * (run.size - 1) + pt_top_bit(run.bytes[run.size - 1]) : -1;
}

typedef struct {
    uint8_t symbol, bits;
    uint16_t base; /* of the next state */
} pt_fse_state;

typedef struct {
    int accuracy;
    pt_fse_state states[1 << 9];
} pt_fse_table;

/* A share of -1 is the format's "less than 1". */
void pt_fse_spread(pt_fse_table *table, int accuracy, const int *shares, int symbols);
/* Moves past a table's description. */
PT_MUST_USE bool pt_fse_read(pt_fse_table *table, pt_bytes *run, int most_accuracy, int symbols);

/* ---- sequences.c ---- */

typedef struct {
    uint32_t literals, length, offset;
} pt_match;

/* What a frame's blocks hand on to each other. */
typedef struct {
    pt_fse_table tables[PT_SEQUENCE_FIELDS];
    bool has_tables;
    uint32_t repeats[3];
} pt_match_history;

/* Reads the rest of a sequences section, after its count. */
PT_WIDE PT_MUST_USE bool pt_read_matches(pt_match_history *history, pt_bytes section, pt_match *matches, int count);

/* ---- codes.c ---- */

enum { PT_LOOKUP_BITS = 11, PT_PAIR = 0x80 };

/* An entry's bytes are the bits that it takes, its one or two symbols, and the bits of the first plus PT_PAIR. */
typedef struct {
    _Alignas(32) uint32_t entries[1 << PT_LOOKUP_BITS];
} pt_pair_table;

/* Of the description that starts with this byte. */
static inline int pt_tree_size(int first) {
    return 1 + (first < 128 ? first : (first - 126) / 2);
}

PT_WIDE PT_MUST_USE bool pt_build_pairs(pt_pair_table *table, pt_bytes tree);

/* ---- streams.c ---- */

typedef struct {
    pt_bytes tree, streams;
    bool single; /* stream, and not four */
    pt_output out;
} pt_literals;

enum { PT_STREAMS = 4, PT_LANES = 2 * PT_STREAMS };
enum { PT_ROUND = 5 /* lookups that one load feeds */, PT_BURST = 32 * PT_ROUND, PT_BURST_BYTES = 32 * 7 + 8 };

typedef struct {
    const uint8_t *start;             /* of its stream */
    pt_output rest;                   /* with no bytes once it is done */
    uint8_t tail[2 * PT_BURST_BYTES]; /* the stream's first bytes, after room for a burst to overrun them */
} pt_lane;

typedef struct {
    pt_pair_table tables[2];
    _Alignas(64) uint32_t found[PT_LANES][PT_BURST];
    const uint8_t *at[PT_LANES]; /* the next word */
    uint64_t used[PT_LANES];     /* of its bits */
    pt_lane lanes[PT_LANES];
    _Alignas(16) uint8_t packings[256][16]; /* by which of eight entries are pairs */
    bool packs_wide;                        /* with AVX-512, and without that table */
} pt_stream_decoder;

void pt_stream_decoder_init(pt_stream_decoder *decoder, const pt_kernels *kernels);
PT_WIDE PT_MUST_USE bool pt_decode_literals(pt_stream_decoder *decoder, const pt_literals *literals, int count);

#endif
