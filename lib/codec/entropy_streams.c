/* A stream has its last symbol first. */
#include "lib/codec/entropy_streams.h"

#include "lib/codec/framing.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { VECTOR = 64, WORD = 8, ROOM = 2 * VECTOR /* for the stores of a vector of symbols */ };

/* AVX2 looks up 16 entries at a time, and gives zero for a negative place. So a place goes through the rows of
 * codes, 16 less in each, and a row holds the difference from the one before. The sign splits them into two halves. */
enum { ROW = 16, HALF = 8 /* rows */ };

typedef struct {
    __m256i moves; /* from a byte to its place, by its upper half */
    __m256i low[2 * HALF], high[2 * HALF];
    int rows;
} row_tables;

/* Slides each row of codes into the gaps of those before it. Returns the end of the places that are taken. */
PT_WIDE static int pack_rows(const pt_literal_codes *codes, uint8_t moves[ROW], pt_literal_codes *packed) {
    enum { REACH = 48 };
    uint64_t taken = ~0ULL >> ROW; /* from REACH places before the end */
    int end = 0;
    for (int row = 0; row < ROW; row++) {
        __m128i unused = _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i_u *)codes->high + row), _mm_setzero_si128());
        uint64_t used = (uint16_t)~_mm_movemask_epi8(unused);
        if (!used) continue;
        int first = row * ROW + __builtin_ctzll(used), at = 0;
        used >>= first % ROW;
        while (taken & used << at) at++;
        int move = end - REACH + at - first, growth = (int)pt_max(0, 64 - __builtin_clzll(used << at) - REACH);
        taken = (taken | used << at) >> growth;
        end += growth;
        moves[row] = (uint8_t)move;
        for (; used; used &= used - 1) {
            int symbol = first + __builtin_ctzll(used);
            packed->low[symbol + move] = codes->low[symbol];
            packed->high[symbol + move] = codes->high[symbol];
        }
    }
    return end;
}

PT_WIDE static void make_rows(const pt_literal_codes *codes, row_tables *tables) {
    pt_literal_codes packed = {{0}, {0}};
    uint8_t moves[ROW] = {0};
    tables->rows = (int)pt_divide_up(pack_rows(codes, moves, &packed), ROW);
    tables->moves = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)moves));
    const __m128i *low = (const void *)packed.low, *high = (const void *)packed.high;
    for (int row = 0; row < tables->rows; row++) {
        tables->low[row] = _mm256_broadcastsi128_si256(row % HALF ? _mm_xor_si128(low[row], low[row - 1]) : low[row]);
        tables->high[row] =
            _mm256_broadcastsi128_si256(row % HALF ? _mm_xor_si128(high[row], high[row - 1]) : high[row]);
    }
}

/* Bits, and their counts. */
typedef struct {
    __m256i bits, lengths;
} bit_runs;

/* Joins each four of 16 entries. */
PT_WIDE static inline bit_runs join_fours(__m256i entries) {
    __m256i bits = entries & _mm256_set1_epi16((1 << PT_LENGTH_SHIFT) - 1);
    __m256i lengths = _mm256_srli_epi16(entries, PT_LENGTH_SHIFT), half = _mm256_set1_epi32(UINT16_MAX);
    bits = (bits & half) | _mm256_sllv_epi32(_mm256_srli_epi32(bits, 16), lengths & half);
    __m256i pairs = _mm256_madd_epi16(lengths, _mm256_set1_epi16(1));
    half = _mm256_set1_epi64x(UINT32_MAX);
    return (bit_runs){(bits & half) | _mm256_sllv_epi64(_mm256_srli_epi64(bits, 32), pairs & half),
                      _mm256_sad_epu8(lengths, _mm256_setzero_si256())};
}

/* Those of a vector of symbols: runs of eight, or of four where one of those would be too long. */
typedef struct {
    uint64_t bits[2][WORD], lengths[2][WORD];
    bool in_fours;
} joined_runs;

PT_WIDE static inline void store_runs(joined_runs *to, int half, int vector, bit_runs runs) {
    _mm256_storeu_si256((__m256i_u *)to->bits[half] + vector, runs.bits);
    _mm256_storeu_si256((__m256i_u *)to->lengths[half] + vector, runs.lengths);
}

PT_WIDE static inline void join_entries(const __m256i low[2], const __m256i high[2], joined_runs *to) {
    enum { LONGEST_RUN = 56 };
    bit_runs first[2], second[2], eights[2];
    for (int i = 0; i < 2; i++) {
        first[i] = join_fours(_mm256_unpacklo_epi8(low[i], high[i]));
        second[i] = join_fours(_mm256_unpackhi_epi8(low[i], high[i]));
        eights[i] = (bit_runs){first[i].bits | _mm256_sllv_epi64(second[i].bits, first[i].lengths),
                               _mm256_add_epi64(first[i].lengths, second[i].lengths)};
    }
    __m256i longest = _mm256_max_epu32(eights[0].lengths, eights[1].lengths);
    to->in_fours = _mm256_movemask_epi8(_mm256_cmpgt_epi64(longest, _mm256_set1_epi64x(LONGEST_RUN)));
    for (int i = 0; i < 2; i++) {
        if (!to->in_fours) {
            store_runs(to, 0, i, eights[i]);
            continue;
        }
        store_runs(to, 0, i, first[i]);
        store_runs(to, 1, i, second[i]);
    }
}

/* Of the VECTOR symbols before `end`. */
PT_WIDE static inline void join_symbols(const row_tables *tables, const uint8_t *end, joined_runs *to) {
    /* Backwards, with the first fours of both eights where they are unpacked together. */
    const __m256i order =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(15, 14, 13, 12, 7, 6, 5, 4, 11, 10, 9, 8, 3, 2, 1, 0));
    __m256i bytes[2], low[2] = {{0}}, high[2] = {{0}};
    for (int i = 0; i < 2; i++, end -= sizeof *bytes) {
        bytes[i] =
            _mm256_shuffle_epi8(_mm256_loadu2_m128i((const void *)(end - 2 * ROW), (const void *)(end - ROW)), order);
        __m256i upper = _mm256_srli_epi16(bytes[i], 4) & _mm256_set1_epi8(ROW - 1);
        bytes[i] = _mm256_add_epi8(bytes[i], _mm256_shuffle_epi8(tables->moves, upper));
    }
    for (int row = 0; row < tables->rows;) {
        __m256i places[2] = {bytes[0], bytes[1]};
        for (int stop = (int)pt_min(row + HALF, tables->rows); row < stop; row++)
            for (int i = 0; i < 2; i++) {
                low[i] ^= _mm256_shuffle_epi8(tables->low[row], places[i]);
                high[i] ^= _mm256_shuffle_epi8(tables->high[row], places[i]);
                places[i] = _mm256_subs_epi8(places[i], _mm256_set1_epi8(ROW));
            }
        for (int i = 0; i < 2; i++) bytes[i] ^= _mm256_set1_epi8(INT8_MIN);
    }
    join_entries(low, high, to);
}

PT_WIDE static inline void put_runs(pt_bit_writer *out, const joined_runs *runs, int halves) {
#pragma GCC unroll 8
    for (int i = 0; i < WORD; i++)
        for (int half = 0; half < halves; half++) pt_put_bits(out, runs->bits[half][i], runs->lengths[half][i]);
}

/* Fewer than a vector of symbols, unless there is no room. */
static uint8_t *put_last(pt_bit_writer out, const uint8_t *limit, const pt_literal_codes *codes, pt_bytes symbols) {
    if (limit - out.at < ROOM) return NULL;
    for (int64_t i = symbols.size - 1; i >= 0; i--) {
        unsigned entry = codes->low[symbols.bytes[i]] | (unsigned)codes->high[symbols.bytes[i]] << 8;
        pt_put_bits(&out, entry & ((1 << PT_LENGTH_SHIFT) - 1), entry >> PT_LENGTH_SHIFT);
    }
    return pt_end_bits(&out);
}

PT_WIDE static uint8_t *put_stream(uint8_t *at, const uint8_t *limit, const pt_literal_codes *codes, pt_bytes symbols) {
    row_tables tables;
    make_rows(codes, &tables);
    pt_bit_writer out = {.at = at};
    int64_t left = symbols.size;
    joined_runs runs[2]; /* a vector is joined while the one before it is written */
    if (left >= VECTOR) join_symbols(&tables, symbols.bytes + left, &runs[0]);
    for (int turn = 0; left >= VECTOR && limit - out.at >= ROOM; turn ^= 1) {
        left -= VECTOR;
        if (left >= VECTOR) join_symbols(&tables, symbols.bytes + left, &runs[!turn]);
        if (runs[turn].in_fours)
            put_runs(&out, &runs[turn], 2);
        else
            put_runs(&out, &runs[turn], 1);
    }
    return put_last(out, limit, codes, (pt_bytes){symbols.bytes, left});
}

PT_WIDEST static inline __m512i look_up(const uint8_t table[PT_BYTE_VALUES], __m512i bytes) {
    const __m512i *parts = (const void *)table;
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), _mm512_permutex2var_epi8(parts[0], bytes, parts[1]),
                                  _mm512_permutex2var_epi8(parts[2], bytes, parts[3]));
}

/* Of the last runs that were written, one in each lane. */
typedef struct {
    __m512i position; /* the bits before the next run, in all lanes */
    __m512i own_rest; /* a run's bits beyond its last whole byte */
    __m512i rest;     /* the same with those of earlier runs */
    uint8_t *at;
} wide_writer;

/* Each run moves to its place in a byte, and takes the rest of the one before it. A run has at least four bits, so
 * that rest comes from at most two. Their whole bytes are then squeezed together. */
PT_WIDEST static inline void put_wide_runs(wide_writer *out, __m512i runs, __m512i lengths) {
    const __m512i lowest_bytes = _mm512_set1_epi64(0x3830282018100800), zero = _mm512_setzero_si512();
    const __mmask64 earlier = 0x7f3f1f0f07030100;
    __m512i before = _mm512_sad_epu8(_mm512_maskz_permutexvar_epi8(earlier, lowest_bytes, lengths), zero);
    __m512i shifts = (out->position + before) & 7, whole = (shifts + lengths) & 56;
    out->position += _mm512_sad_epu8(_mm512_permutexvar_epi8(lowest_bytes, lengths), zero);
    runs = _mm512_sllv_epi64(runs, shifts);
    __m512i own_rest = _mm512_srlv_epi64(runs, whole);
    __m512i rest = _mm512_srlv_epi64(runs | _mm512_alignr_epi64(own_rest, out->own_rest, WORD - 1), whole);
    runs |= _mm512_alignr_epi64(rest, out->rest, WORD - 1);
    out->own_rest = own_rest;
    out->rest = rest;
    __mmask64 kept = _mm512_cmpeq_epi8_mask(_mm512_sllv_epi64(~zero, whole), zero);
    _mm512_storeu_si512(out->at, _mm512_mask_compress_epi8(runs, kept, runs));
    out->at += _mm_popcnt_u64(kept);
}

/* Joins each four of 32 entries into one run of bits. */
PT_WIDEST static inline void put_entries(wide_writer *out, __m512i entries) {
    __m512i codes = _mm512_and_si512(entries, _mm512_set1_epi16((1 << PT_LENGTH_SHIFT) - 1));
    __m512i bits = _mm512_srli_epi16(entries, PT_LENGTH_SHIFT), half = _mm512_set1_epi32(UINT16_MAX);
    codes = (codes & half) | _mm512_sllv_epi32(_mm512_srli_epi32(codes, 16), bits & half);
    __m512i pairs = _mm512_madd_epi16(bits, _mm512_set1_epi16(1));
    half = _mm512_set1_epi64(UINT32_MAX);
    codes = (codes & half) | _mm512_sllv_epi64(_mm512_srli_epi64(codes, 32), pairs & half);
    put_wide_runs(out, codes, _mm512_sad_epu8(bits, _mm512_setzero_si512()));
}

PT_WIDEST static uint8_t *put_wide_stream(uint8_t *at, const uint8_t *limit, const pt_literal_codes *codes,
                                          pt_bytes symbols) {
    uint8_t order[VECTOR]; /* backwards, once the halves of each 16 have been unpacked */
    for (int i = 0; i < VECTOR; i++) order[i] = (uint8_t)(VECTOR - 1 - (i / 16 * 8 + i % 8 + i % 16 / 8 * 32));
    const __m512i places = _mm512_loadu_si512(order);
    wide_writer out = {.at = at};
    for (; symbols.size >= VECTOR && limit - out.at >= ROOM; symbols.size -= VECTOR) {
        __m512i bytes = _mm512_permutexvar_epi8(places, _mm512_loadu_si512(symbols.bytes + symbols.size - VECTOR));
        __m512i low = look_up(codes->low, bytes), high = look_up(codes->high, bytes);
        put_entries(&out, _mm512_unpacklo_epi8(low, high));
        put_entries(&out, _mm512_unpackhi_epi8(low, high));
    }
    return put_last((pt_bit_writer){out.at, (uint64_t)out.rest[WORD - 1], out.position[0] & 7}, limit, codes, symbols);
}

pt_stream_writer pt_stream_writer_for(const pt_kernels *kernels) {
    return pt_widest_coders_run(kernels) ? put_wide_stream : put_stream;
}
#endif
