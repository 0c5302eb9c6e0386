/* A plain inflater waits for each code before it can look up the next, and guesses wrong whenever literals and matches
 * alternate. This one first turns bits into tokens, with no branch on their kind, and then tokens into bytes.
 *
 * Tokens are read in several lanes at once. All but the first start at a guess, most likely inside a code, but Huffman
 * codes soon fall into step. A lane's tokens count from where the lane before it ends on one of their borders. */
#include "lib/codec/inflate.h"

#include "lib/codec/matches.h"

enum {
    LANES = 6,
    GROUP = 3,                     /* tokens from one load of bits */
    SPURT = 8 * GROUP,             /* tokens between two looks at where the lanes are */
    STRETCH = 512,                 /* tokens that a lane should read in a round */
    FULL = PT_MOST_TOKENS - SPURT, /* and after which it has to stop */
    OVERLAP = 128,                 /* bits that a lane should read of the next one's */
    /* Bits at the stream's end, from where a spurt might load past it. */
    MARGIN = SPURT * PT_LONGEST_TOKEN + 64
};

typedef struct pt_inflater {
    pt_block_codes codes;
    pt_slot lanes[LANES][PT_TOKEN_SLOTS];
    pt_player player;
    pt_bit_stream in;
} inflater;

const int64_t pt_inflater_size = sizeof(inflater);

#ifdef __x86_64__
#include <immintrin.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#define INLINE PT_WIDE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")

INLINE unsigned read_token(const pt_block_codes *codes, uint64_t bits, pt_slot *to) {
    to->token = codes->quick[pt_low_bits(bits, PT_QUICK_CODE)];
    to->bits = (uint32_t)bits;
    if ((uint8_t)to->token == PT_NOT_QUICK) to->token = pt_slow_token(codes, bits, &to->bits);
    return (uint8_t)to->token;
}

/* With its count in a register, a shift or a mask keeps its operand, which saves a move. */
INLINE unsigned in_register(unsigned constant) {
    __asm__("" : "+r"(constant));
    return constant;
}

/* Returns the bit after the group. One test finds both a token that is not quick, and that the bits ran out. */
INLINE int64_t read_group(const pt_block_codes *codes, const uint8_t *in, int64_t at, pt_slot *to) {
    unsigned three = in_register(3), sum = 0;
    uint64_t bits = pt_load64(in + (at >> three)) >> _bzhi_u32((uint32_t)at, three);
    UNROLLED for (int i = 0; i < GROUP; i++) {
        uint32_t token = codes->quick[_bzhi_u32((uint32_t)bits, in_register(PT_QUICK_CODE))];
        to[i].token = token;
        to[i].bits = (uint32_t)bits;
        bits >>= token & 63;
        sum += token;
    }
    if (__builtin_expect((uint8_t)sum <= PT_BITS_AT_HAND, true)) return at + (uint8_t)sum;
    UNROLLED for (int i = 0; i < GROUP; i++) at += read_token(codes, pt_bits_at(in, at), to + i);
    return at;
}

/* Not inlined, since it needs all registers. */
PT_WIDE __attribute__((noinline)) static void read_spurt(inflater *z, int64_t *places, int64_t first) {
    const uint8_t *in = z->in.bytes;
    int64_t at[LANES];
    UNROLLED for (int k = 0; k < LANES; k++) at[k] = places[k];
    _Pragma("GCC unroll 1") for (int64_t i = first; i < first + SPURT; i += GROUP) {
        UNROLLED for (int k = 0; k < LANES; k++) at[k] = read_group(&z->codes, in, at[k], z->lanes[k] + i);
    }
    UNROLLED for (int k = 0; k < LANES; k++) places[k] = at[k];
}

/* In bits: no token is read from `last` on, and the lanes start at `start` and `apart` from each other. */
typedef struct {
    int64_t last, start, apart, at[LANES];
    int64_t count; /* tokens that each read in step */
} lane_round;

/* Until most lanes have reached the next. */
PT_WIDE static void read_lanes(inflater *z, lane_round *round) {
    for (int k = 0; k < LANES; k++) round->at[k] = round->start + k * round->apart;
    int64_t furthest = 0, behind;
    do {
        read_spurt(z, round->at, round->count);
        round->count += SPURT;
        behind = 0;
        for (int k = 0; k < LANES; k++) {
            furthest = pt_max(furthest, round->at[k]);
            behind += round->at[k] < round->start + (k + 1) * round->apart + OVERLAP;
        }
    } while (behind > LANES / 3 && furthest < round->last && round->count < FULL);
}

INLINE __m256i load(const void *from) {
    return _mm256_loadu_si256(from);
}

INLINE int64_t sum_of(__m256i entries) {
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(entries), _mm256_extracti128_si256(entries, 1));
    half = _mm_add_epi32(half, _mm_srli_si128(half, 8));
    return _mm_cvtsi128_si32(_mm_add_epi32(half, _mm_srli_si128(half, 4)));
}

/* What PT_VECTOR tokens take. The bits of four fit a byte. */
INLINE int64_t bits_of(const pt_slot *slots) {
    __m256i sums = _mm256_add_epi8(_mm256_add_epi8(load(slots), load(slots + 4)),
                                   _mm256_add_epi8(load(slots + 8), load(slots + 12)));
    return sum_of(_mm256_and_si256(sums, _mm256_set1_epi64x(UINT8_MAX)));
}

/* Lets lane k read on, and its `count` of tokens grow, until it ends where one of the next lane's starts. Returns which
 * that is, or -1. */
PT_WIDE static int64_t join(inflater *z, lane_round *round, int k, int64_t *count) {
    const pt_slot *next = z->lanes[k + 1];
    int64_t at = round->at[k], end = *count, skipped = 0, border = round->start + (k + 1) * round->apart;
    for (;;) {
        for (; skipped + PT_VECTOR <= round->count && border + bits_of(next + skipped) <= at; skipped += PT_VECTOR)
            border += bits_of(next + skipped);
        while (border < at && skipped < round->count) border += (uint8_t)next[skipped++].token;
        if (border <= at || at >= round->last || end >= FULL) break;
        for (int64_t goal = pt_min(round->last, border + OVERLAP); at < goal && end < FULL; end += GROUP)
            at = read_group(&z->codes, z->in.bytes, at, z->lanes[k] + end);
    }
    round->at[k] = at;
    *count = end;
    return border == at ? skipped : -1;
}

/* Plays tokens that take the stream to the bit `at`, unless the block ends before. */
PT_WIDE static pt_block_state play(inflater *z, const pt_slot *slots, int64_t count, int64_t at) {
    int64_t played = count;
    pt_block_state state = pt_play_tokens(&z->player, slots, &played);
    for (int64_t i = played; i < count; i++) at -= (uint8_t)slots[i].token;
    z->in.at = at;
    return state;
}

/* Lanes start `span` bits apart, which then becomes what suits the tokens that the last one found. */
PT_WIDE static pt_block_state run_round(inflater *z, int64_t last, int64_t *span) {
    lane_round round = {last, z->in.at, .apart = pt_min(*span, (last - z->in.at) / LANES)};
    read_lanes(z, &round);
    *span = (round.at[LANES - 1] - round.start - (LANES - 1) * round.apart) * STRETCH / round.count;
    pt_block_state state = PT_BLOCK_GOES_ON;
    for (int64_t k = 0, first = 0; first >= 0 && state == PT_BLOCK_GOES_ON; k++) {
        int64_t count = round.count, next = k + 1 < LANES ? join(z, &round, (int)k, &count) : -1;
        state = play(z, z->lanes[k] + first, count - first, round.at[k]);
        first = next;
    }
    return state;
}

PT_WIDE static pt_block_state run_tail(inflater *z) {
    pt_bit_stream in = z->in;
    int64_t count = 0;
    while (count < FULL && in.at < 8 * in.size)
        in.at += read_token(&z->codes, pt_peek_bits(&in), z->lanes[0] + count++);
    return count ? play(z, z->lanes[0], count, in.at) : PT_BLOCK_FAILED;
}

static bool decode_block(inflater *z, bool fixed) {
    int64_t span = 8 * STRETCH, last = 8 * z->in.size - MARGIN;
    pt_block_state state = pt_read_codes(&z->codes, &z->in, fixed) ? PT_BLOCK_GOES_ON : PT_BLOCK_FAILED;
    while (state == PT_BLOCK_GOES_ON) state = last - z->in.at >= MARGIN ? run_round(z, last, &span) : run_tail(z);
    return state == PT_BLOCK_ENDED;
}

static bool copy_block(pt_bit_stream *in, pt_player *to) {
    in->at = pt_round_up(in->at, 8);
    int64_t size = pt_take_bits(in, 16), complement = pt_take_bits(in, 16), at = in->at / 8;
    if (size + complement != UINT16_MAX || size > in->size - at || size > to->room - to->size) return false;
    memcpy(to->out + to->size, in->bytes + at, (size_t)size);
    to->size += size;
    in->at += 8 * size;
    return true;
}

static bool decode_blocks(inflater *z) {
    enum { STORED, FIXED, DYNAMIC };
    enum { FEW_BLOCKS = 4, SMALL_BLOCK = 8 * 2048 };
    for (int64_t coded = 0, last = false; !last;) {
        last = pt_take_bits(&z->in, 1);
        int type = pt_take_bits(&z->in, 2);
        coded += type != STORED;
        if (type > DYNAMIC || coded > FEW_BLOCKS + z->in.at / SMALL_BLOCK) return false;
        if (type == STORED ? !copy_block(&z->in, &z->player) : !decode_block(z, type == FIXED)) return false;
    }
    return pt_divide_up(z->in.at, 8) == z->in.size;
}

static bool decode_stream(inflater *z, pt_bytes in, int header, int trailer, const pt_output *out) {
    z->in = (pt_bit_stream){in.bytes + header, in.size - header - trailer, 0};
    z->player.out = out->bytes;
    z->player.size = 0;
    z->player.room = pt_min(out->size, PT_MOST_PLAYED);
    return decode_blocks(z);
}

/* Faster than ISA-L's, which adds the last bytes. A run is short enough for its sums to fit 32 bits. */
PT_WIDE static uint32_t adler32(const uint8_t *bytes, int64_t size) {
    enum { MODULUS = 65521, STEP = 32, RUN = 128 * STEP };
    uint8_t weights[STEP];
    for (int i = 0; i < STEP; i++) weights[i] = (uint8_t)(STEP - i);
    __m256i zero = _mm256_setzero_si256(), falling = load(weights);
    int64_t low = 1, high = 0;
    for (; size >= RUN; size -= RUN) {
        __m256i sums = zero, earlier = zero, weighted = zero;
        for (const uint8_t *end = bytes + RUN; bytes < end; bytes += STEP) {
            __m256i some = load(bytes), pairs = _mm256_maddubs_epi16(some, falling);
            earlier = _mm256_add_epi32(earlier, sums);
            sums = _mm256_add_epi32(sums, _mm256_sad_epu8(some, zero));
            weighted = _mm256_add_epi32(weighted, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
        high += low * RUN + STEP * sum_of(earlier) + sum_of(weighted);
        high %= MODULUS;
        low = (low + sum_of(sums)) % MODULUS;
    }
    return isal_adler32((uint32_t)(high << 16 | low), bytes, (uint64_t)size);
}

static bool decode_zlib(inflater *z, pt_bytes in, const pt_output *out) {
    enum { HEADER = 2, TRAILER = 4, METHOD = 0x8f, DEFLATE = 8, HAS_DICTIONARY = 0x20 };
    return in.size > HEADER + TRAILER && (in.bytes[0] & METHOD) == DEFLATE && !(in.bytes[1] & HAS_DICTIONARY) &&
           (in.bytes[0] << 8 | in.bytes[1]) % 31 == 0 && decode_stream(z, in, HEADER, TRAILER, out) &&
           adler32(out->bytes, z->player.size) == __builtin_bswap32(pt_load32(in.bytes + in.size - TRAILER));
}

static bool decode_gzip(inflater *z, pt_bytes in, const pt_output *out) {
    enum { HEADER = 10, TRAILER = 8, DEFLATE_WITHOUT_FLAGS = 0x088b1f };
    return in.size > HEADER + TRAILER && pt_load32(in.bytes) == DEFLATE_WITHOUT_FLAGS &&
           decode_stream(z, in, HEADER, TRAILER, out) &&
           ((uint64_t)z->player.size << 32 | crc32_gzip_refl(0, out->bytes, (uint64_t)z->player.size)) ==
               pt_load64(in.bytes + in.size - TRAILER);
}

bool pt_inflate(inflater *z, const pt_kernels *kernels, pt_codec_kind kind, pt_bytes in, pt_output *out) {
    z->player.find_matches = strcmp(kernels->name, "avx512") ? pt_find_matches_avx2 : pt_find_matches_avx512;
    if (!(kind == PT_CODEC_GZIP ? decode_gzip : decode_zlib)(z, in, out)) return false;
    out->size = z->player.size;
    return true;
}
#else
bool pt_inflate(inflater *z, const pt_kernels *kernels, pt_codec_kind kind, pt_bytes in, pt_output *out) {
    (void)z, (void)kernels, (void)kind, (void)in, (void)out;
    return false;
}
#endif
