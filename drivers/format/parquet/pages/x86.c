#include "drivers/format/parquet/pages/shapes.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define AVX512                                                                                                         \
    __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,avx512vpopcntdq,bmi,bmi2,"        \
                          "popcnt")))
#define EACH_BYTE UINT64_C(0x0101010101010101)

enum { MOST_IN_LANE = 25 }; /* bits of a value that four bytes hold, wherever in the first it starts */

AVX2 static inline void piece(uint8_t *to, const uint8_t *from, int width, uint64_t packed, uint8_t value) {
    uint64_t places = (((uint64_t)1 << width) - 1) * EACH_BYTE & packed, repeated = value * EACH_BYTE & ~packed;
    for (int group = 0; group < 8; group++)
        pt_store64(to + 8 * group, _pdep_u64(pt_load64(from + group * width), places) | repeated);
}

AVX2 static int64_t levels(pt_pq_runs *runs, uint8_t *to, int64_t have, int64_t count) {
    return pt_pq_levels_by(piece, runs, to, have, count);
}

AVX2 static uint8_t highest(const uint8_t *values, int64_t count) {
    return pt_pq_highest(values, count);
}

AVX2 static void at_least(uint64_t *mask, const uint8_t *values, int64_t words, int least) {
    __m256i below = _mm256_set1_epi8((char)(least - 1));
    for (int64_t half = 0; half < 2 * words; half++) {
        __m256i above = _mm256_cmpgt_epi8(_mm256_loadu_si256((const void *)(values + 32 * half)), below);
        pt_store32((uint8_t *)mask + 4 * half, (uint32_t)_mm256_movemask_epi8(above));
    }
}

AVX2 static int64_t without(uint64_t *mask, const uint64_t *a, const uint64_t *b, int64_t words) {
    return pt_pq_without(mask, a, b, words);
}

AVX2 static inline uint64_t pick(uint64_t bits, uint64_t slots) {
    return _pext_u64(bits, slots);
}

AVX2 static void extract(uint64_t *dense, const uint64_t *bits, const uint64_t *slots, int64_t words) {
    pt_pq_extract_by(pick, dense, bits, slots, words);
}

AVX2 static void offsets(int64_t *to, const uint64_t *slots, const uint64_t *items, int64_t words, int64_t first) {
    pt_pq_offsets(to, slots, items, words, first);
}

/* Each lane takes the four bytes around its value, and shifts. The upper half loads from its own first byte. */
AVX2 static void unpack(uint32_t *to, const uint8_t *from, const uint8_t *end, int width, int64_t count) {
    int upper = width / 2;
    __m256i bit = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(width));
    __m256i byte =
        _mm256_sub_epi32(_mm256_srli_epi32(bit, 3), _mm256_setr_epi32(0, 0, 0, 0, upper, upper, upper, upper));
    __m256i order =
        _mm256_add_epi32(_mm256_mullo_epi32(byte, _mm256_set1_epi32(0x01010101)), _mm256_set1_epi32(0x03020100));
    __m256i shift = _mm256_and_si256(bit, _mm256_set1_epi32(7));
    __m256i mask = _mm256_set1_epi32((int)_bzhi_u32(UINT32_MAX, (unsigned)width));
    int64_t i = 0;
    for (const uint8_t *at = from; width <= MOST_IN_LANE && i < count && end - at >= 32; i += 8, at += width) {
        __m256i bytes = _mm256_shuffle_epi8(_mm256_loadu2_m128i((const void *)(at + upper), (const void *)at), order);
        _mm256_storeu_si256((void *)(to + i), _mm256_and_si256(_mm256_srlv_epi32(bytes, shift), mask));
    }
    if (i < count) pt_pq_unpack_from(i, to, from, end, width, count);
}

AVX2 static bool look_up(pt_pq_runs *runs, uint8_t *to, int64_t count, const uint8_t *entries, int64_t entry_count,
                         int64_t width) {
    return pt_pq_look_up_by(unpack, runs, to, count, entries, entry_count, width);
}

static void spread(uint8_t *cells, const uint64_t *valid, int64_t count, int64_t present, int64_t width,
                   uint64_t null) {
    pt_pq_portable_loops.spread(cells, valid, count, present, width, null);
}

AVX512 static inline __m512i counting_bytes(void) {
    return _mm512_add_epi8(
        _mm512_mullo_epi64(_mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7), _mm512_set1_epi64((long long)(8 * EACH_BYTE))),
        _mm512_set1_epi64(0x0706050403020100));
}

/* Each 64-bit lane takes the bytes of one group, and each of its bytes then the bits of one level. */
AVX512 static inline void wide_piece(uint8_t *to, const uint8_t *from, int width, uint64_t packed, uint8_t value) {
    uint64_t steps = 0x0706050403020100 * (uint64_t)width, stride = EACH_BYTE * (uint64_t)width;
    __m512i order = _mm512_add_epi8(
        _mm512_mullo_epi64(_mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7), _mm512_set1_epi64((long long)stride)),
        _mm512_set1_epi64(0x0706050403020100));
    __m512i groups = _mm512_permutexvar_epi8(order, _mm512_loadu_si512(from));
    __m512i unpacked = _mm512_and_si512(_mm512_multishift_epi64_epi8(_mm512_set1_epi64((long long)steps), groups),
                                        _mm512_set1_epi8((char)((1 << width) - 1)));
    _mm512_storeu_si512(to, _mm512_mask_blend_epi8(packed, _mm512_set1_epi8((char)value), unpacked));
}

AVX512 static int64_t wide_levels(pt_pq_runs *runs, uint8_t *to, int64_t have, int64_t count) {
    return pt_pq_levels_by(wide_piece, runs, to, have, count);
}

AVX512 static uint8_t wide_highest(const uint8_t *values, int64_t count) {
    return pt_pq_highest(values, count);
}

AVX512 static void wide_at_least(uint64_t *mask, const uint8_t *values, int64_t words, int least) {
    __m512i bound = _mm512_set1_epi8((char)least);
    _Pragma("GCC unroll 4") for (int64_t w = 0; w < words; w++) mask[w] =
        _mm512_cmpge_epu8_mask(_mm512_loadu_si512(values + 64 * w), bound);
}

AVX512 static int64_t wide_without(uint64_t *mask, const uint64_t *a, const uint64_t *b, int64_t words) {
    return pt_pq_without(mask, a, b, words);
}

AVX512 static inline void store_offsets(int64_t *to, __m512i first, __m512i counts) {
    _mm512_storeu_si512(to, _mm512_add_epi64(first, _mm512_cvtepu8_epi64(_mm512_castsi512_si128(counts))));
}

/* Expanding 0, 1, 2... numbers the items. Before any other place, the items are its position less its own number. */
AVX512 static void wide_offsets(int64_t *to, const uint64_t *slots, const uint64_t *items, int64_t words,
                                int64_t first) {
    __m512i counting = counting_bytes();
    for (int64_t w = 0; w < words; w++) {
        uint64_t picked = slots[w], counted = items[w];
        __m512i before = _mm512_sub_epi8(counting, _mm512_maskz_expand_epi8(~counted, counting));
        before = _mm512_maskz_compress_epi8(picked, _mm512_mask_expand_epi8(before, counted, counting));
        __m512i base = _mm512_set1_epi64(first);
        int count = __builtin_popcountll(picked), i = 0;
        do {
            store_offsets(to + i, base, before);
            store_offsets(to + i + 8, base, _mm512_bsrli_epi128(before, 8));
            before = _mm512_alignr_epi64(before, before, 2);
        } while ((i += 16) < count);
        to += count;
        first += __builtin_popcountll(counted);
    }
}

/* A lane shifts its value out of the two 32-bit words that it lies in. */
AVX512 static void wide_unpack(uint32_t *to, const uint8_t *from, const uint8_t *end, int width, int64_t count) {
    __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m512i bit = _mm512_mullo_epi32(lanes, _mm512_set1_epi32(width)), low = _mm512_srli_epi32(bit, 5);
    __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(1));
    __m512i mask = _mm512_set1_epi32((int)_bzhi_u32(UINT32_MAX, (unsigned)width));
    for (int64_t i = 0, left = end - from; i < count; i += 16, left -= 2 * width) {
        __m512i words = left >= 64 ? _mm512_loadu_si512(end - left)
                        : left > 0 ? _mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, (unsigned)left), end - left)
                                   : _mm512_setzero_si512();
        __m512i values =
            _mm512_shrdv_epi32(_mm512_permutexvar_epi32(low, words), _mm512_permutexvar_epi32(high, words), bit);
        _mm512_storeu_si512(to + i, _mm512_and_si512(values, mask));
    }
}

AVX512 static bool wide_look_up(pt_pq_runs *runs, uint8_t *to, int64_t count, const uint8_t *entries,
                                int64_t entry_count, int64_t width) {
    return pt_pq_look_up_by(wide_unpack, runs, to, count, entries, entry_count, width);
}

AVX512 static void wide_spread(uint8_t *cells, const uint64_t *valid, int64_t count, int64_t present, int64_t width,
                               uint64_t null) {
    if (width != 4 && width != 8) {
        spread(cells, valid, count, present, width, null);
        return;
    }
    int64_t lanes = 64 / width;
    __m512i nulls = width == 4 ? _mm512_set1_epi32((int)null) : _mm512_set1_epi64((long long)null);
    for (int64_t i = pt_round_up(count, lanes) - lanes; i >= 0; i -= lanes) {
        uint64_t bits = _bzhi_u64(valid[i >> 6] >> (i & 63), (unsigned)lanes);
        present -= __builtin_popcountll(bits);
        __m512i dense = _mm512_loadu_si512(cells + present * width);
        _mm512_storeu_si512(cells + i * width, width == 4 ? _mm512_mask_expand_epi32(nulls, (__mmask16)bits, dense)
                                                          : _mm512_mask_expand_epi64(nulls, (__mmask8)bits, dense));
    }
}
#endif

const pt_pq_loops *pt_pq_loops_for(const pt_kernels *kernels) {
#ifdef __x86_64__
    static const pt_pq_loops avx2 = {levels, highest, at_least, without, extract, offsets, unpack, look_up, spread};
    static const pt_pq_loops avx512 = {wide_levels,  wide_highest, wide_at_least, wide_without, extract,
                                       wide_offsets, wide_unpack,  wide_look_up,  wide_spread};
    if (!strcmp(kernels->name, "avx512") && __builtin_cpu_supports("avx512vbmi") &&
        __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vpopcntdq"))
        return &avx512;
    /* Before Zen 3, AMD's pdep and pext are slow microcode. */
    bool slow_bits = __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h");
    if (kernels != &pt_portable_kernels && __builtin_cpu_supports("bmi2") && !slow_bits) return &avx2;
#else
    (void)kernels;
#endif
    return &pt_pq_portable_loops;
}
