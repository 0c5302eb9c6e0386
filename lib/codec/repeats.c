/* Two words of each window are looked up among those of earlier windows. The window's content picks the place of one,
 * so that a copy at any distance is likely to be sampled where its source was. The other has a fixed place, for runs
 * and short periods, whose few different words would rarely be picked. */
#include "lib/codec/repeats.h"

#include "lib/codec/huffman.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { WINDOW = 128, VECTOR = 32, WORD = 8, SLOT_BITS = 13, PAIR_HASH = 0x61c9 };

PT_WIDE static inline int place_of_least(__m256i hashes) {
    __m128i half = _mm_min_epu16(_mm256_castsi256_si128(hashes), _mm256_extracti128_si256(hashes, 1));
    return _mm_cvtsi128_si32(_mm_minpos_epu16(half)) & (WINDOW - 1);
}

/* The place of the pair of bytes with the least hash. It rides in the hash's low bits. */
PT_WIDE static inline int find_anchor(const uint8_t *window) {
    const __m256i places = _mm256_setr_epi16(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    __m256i least = _mm256_set1_epi16(-1);
    for (int start = 0; start < WINDOW; start += VECTOR)
        for (int at = start; at <= start + 1; at++) {
            __m256i hashes =
                _mm256_mullo_epi16(_mm256_loadu_si256((const void *)(window + at)), _mm256_set1_epi16(PAIR_HASH));
            hashes = _mm256_and_si256(hashes, _mm256_set1_epi16(-WINDOW));
            least = _mm256_min_epu16(least,
                                     _mm256_or_si256(hashes, _mm256_add_epi16(places, _mm256_set1_epi16((short)at))));
        }
    return place_of_least(least);
}

/* The same place. */
PT_WIDEST static inline int find_wide_anchor(const uint8_t *window) {
    const __m512i places = _mm512_cvtepu8_epi16(
        _mm256_setr_epi64x(0x0e0c0a0806040200, 0x1e1c1a1816141210, 0x2e2c2a2826242220, 0x3e3c3a3836343230));
    __m512i least = _mm512_set1_epi16(-1);
    _Pragma("GCC unroll 4") for (int i = 0; i < 4; i++) {
        int at = i / 2 * 2 * VECTOR + i % 2;
        __m512i hashes = _mm512_mullo_epi16(_mm512_loadu_si512(window + at), _mm512_set1_epi16(PAIR_HASH));
        least = _mm512_min_epu16(least, (hashes & _mm512_set1_epi16(-WINDOW)) |
                                            _mm512_add_epi16(places, _mm512_set1_epi16((short)at)));
    }
    return place_of_least(_mm256_min_epu16(_mm512_castsi512_si256(least), _mm512_extracti64x4_epi64(least, 1)));
}

static inline bool meet(uint16_t *tags, const uint8_t *word) {
    uint64_t hash = (pt_load64(word) + 1) * 0x9e3779b97f4a7c15;
    uint16_t *slot = &tags[hash >> (64 - SLOT_BITS)], tag = (uint16_t)(hash >> (48 - SLOT_BITS));
    bool known = *slot == tag;
    *slot = tag;
    return known;
}

static inline __attribute__((always_inline)) bool scan(pt_bytes bytes, int (*anchor_of)(const uint8_t *)) {
    uint16_t tags[1 << SLOT_BITS] = {0};
    int64_t allowed = bytes.size / WINDOW / 128;
    for (int64_t at = 0; at + WINDOW + WORD <= bytes.size && allowed >= 0; at += WINDOW) {
        const uint8_t *window = bytes.bytes + at;
        int anchor = anchor_of(window);
        allowed -= meet(tags, window + anchor);
        allowed -= meet(tags, window) & (anchor > 0);
    }
    return allowed < 0;
}

PT_WIDE static bool scan_narrow(pt_bytes bytes) {
    return scan(bytes, find_anchor);
}

PT_WIDEST static bool scan_wide(pt_bytes bytes) {
    return scan(bytes, find_wide_anchor);
}

bool pt_seems_to_repeat(const pt_kernels *kernels, pt_bytes bytes) {
    return (pt_widest_coders_run(kernels) ? scan_wide : scan_narrow)(bytes);
}
#else
bool pt_seems_to_repeat(const pt_kernels *kernels, pt_bytes bytes) {
    (void)kernels, (void)bytes;
    return true;
}
#endif
