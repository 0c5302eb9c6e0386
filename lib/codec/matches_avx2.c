/* AVX2 cannot compress a vector, so this lists only the matches' slots, from a table, and fetches them afterwards. */
#include "lib/codec/matches.h"

#ifdef __x86_64__
#include <immintrin.h>

#define INLINE PT_WIDE static inline __attribute__((always_inline))

#define UNROLLED _Pragma("GCC unroll 4")

enum { WIDTH = 8, STEP = 32 }; /* a vector's entries of 32 bits, and its bytes */

/* For each mask, its set bits counted from 1, a byte for each. */
#define PICK(mask, bit, later) ((uint64_t)(later) << 8 * ((mask) >> (bit)&1) | ((mask) >> (bit)&1) * ((bit) + 1))
#define PICKS_1(m) PICK(m, 0, PICK(m, 1, PICK(m, 2, PICK(m, 3, PICK(m, 4, PICK(m, 5, PICK(m, 6, PICK(m, 7, 0))))))))
#define PICKS_4(m) PICKS_1(m), PICKS_1((m) + 1), PICKS_1((m) + 2), PICKS_1((m) + 3)
#define PICKS_16(m) PICKS_4(m), PICKS_4((m) + 4), PICKS_4((m) + 8), PICKS_4((m) + 12)
#define PICKS_64(m) PICKS_16(m), PICKS_16((m) + 16), PICKS_16((m) + 32), PICKS_16((m) + 48)
static const uint64_t picks[1 << WIDTH] = {PICKS_64(0U), PICKS_64(64U), PICKS_64(128U), PICKS_64(192U)};

INLINE __m256i load(const void *from) {
    return _mm256_loadu_si256(from);
}

INLINE void store(void *to, __m256i entries) {
    _mm256_storeu_si256(to, entries);
}

INLINE __m256i all(int64_t value) {
    return _mm256_set1_epi32((int)value);
}

INLINE __m256i field(__m256i tokens, int byte) {
    return _mm256_and_si256(_mm256_srli_epi32(tokens, 8 * byte), all(UINT8_MAX));
}

/* In each half, two from `first` and then two from `second`. */
INLINE __m256i tokens_of(__m256i first, __m256i second) {
    return (__m256i)_mm256_shuffle_ps((__m256)first, (__m256)second, 0x88);
}

INLINE __m256i bits_of(__m256i first, __m256i second) {
    return (__m256i)_mm256_shuffle_ps((__m256)first, (__m256)second, 0xDD);
}

/* Of WIDTH slots, and in the upper half of those half a step later: a value and then its kind. Moves between halves are
 * slow. */
INLINE __m256i values_and_kinds(const pt_slot *slots) {
    __m256i pairs[4];
    UNROLLED for (int i = 0; i < 4; i++) pairs[i] =
        _mm256_loadu2_m128i((const void *)(slots + 2 * i + STEP / 2), (const void *)(slots + 2 * i));
    return _mm256_packus_epi16(_mm256_srli_epi16(tokens_of(pairs[0], pairs[1]), 8),
                               _mm256_srli_epi16(tokens_of(pairs[2], pairs[3]), 8));
}

/* `marks` gets a bit for each token that is no literal. */
INLINE void mark(uint8_t *values, uint8_t *marks, const pt_slot *slots, int64_t count) {
    for (int64_t i = 0; i < count; i += STEP) {
        __m256i early = values_and_kinds(slots + i), late = values_and_kinds(slots + i + WIDTH);
        __m256i low = _mm256_set1_epi16(UINT8_MAX);
        store(values + i, _mm256_packus_epi16(early & low, late & low));
        pt_store32(marks + i / WIDTH, (uint32_t)_mm256_movemask_epi8(_mm256_packs_epi16(early, late)));
    }
}

/* In two passes, since loads may have to wait for the address of each store before them. */
INLINE int64_t split(pt_player *player, const pt_slot *slots, int64_t count) {
    uint8_t marks[PT_TOKEN_SLOTS / WIDTH];
    mark(player->values, marks, slots, count);
    int32_t *next_slot = player->matches.next_slot;
    int64_t found = next_slot[0] = 0;
    __m256i before = all(0);
    for (int64_t i = 0; i < count; i += STEP) {
        uint32_t some = pt_load32(marks + i / WIDTH);
        UNROLLED for (int shift = 0; shift < STEP; shift += WIDTH) {
            unsigned chosen = some >> shift & UINT8_MAX;
            __m256i picked = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(picks + chosen)));
            store(next_slot + 1 + found, _mm256_add_epi32(before, picked));
            found += __builtin_popcountll(chosen);
            before = _mm256_add_epi32(before, all(WIDTH));
        }
    }
    while (next_slot[found] > count) found--;
    store(next_slot + 1 + found, all(1)); /* so that the last vector's spare entries fetch a slot that exists */
    return found;
}

INLINE __m128i two_slots(const pt_slot *slots, const int32_t *next_slot) {
    return _mm_unpacklo_epi64(_mm_loadl_epi64((const void *)(slots + next_slot[0] - 1)),
                              _mm_loadl_epi64((const void *)(slots + next_slot[1] - 1)));
}

INLINE __m256i distances_of(__m256i tokens, __m256i bits) {
    __m256i symbol = _mm256_sub_epi32(field(tokens, PT_TOKEN_KIND), all(PT_MATCH));
    __m256i extra = _mm256_subs_epu16(_mm256_srli_epi32(symbol, 1), all(1));
    __m256i base = _mm256_sllv_epi32(_mm256_sub_epi32(symbol, _mm256_add_epi32(extra, extra)), extra);
    __m256i least = _mm256_blendv_epi8(all(1), all(PT_FAR), _mm256_cmpgt_epi32(symbol, all(PT_DISTANCES - 1)));
    bits = _mm256_andnot_si256(_mm256_sllv_epi32(all(-1), field(tokens, PT_TOKEN_BITS)), bits);
    return _mm256_add_epi32(_mm256_add_epi32(least, base), _mm256_srlv_epi32(bits, field(tokens, PT_TOKEN_AHEAD)));
}

INLINE __m256i running_sums(__m256i values) {
    values = _mm256_add_epi32(values, _mm256_slli_si256(values, 4));
    values = _mm256_add_epi32(values, _mm256_slli_si256(values, 8));
    __m256i totals = _mm256_shuffle_epi32(values, 0xFF);
    return _mm256_add_epi32(values, _mm256_permute2x128_si256(totals, totals, 0x08));
}

INLINE void place(pt_player *player, const pt_slot *slots, int64_t count) {
    pt_matches *m = &player->matches;
    __m256i start = all(player->size), last = all(player->room - PT_COPY);
    m->next_byte[0] = (int32_t)player->size;
    for (int64_t j = 0; j < count; j += WIDTH) {
        const int32_t *next_slot = m->next_slot + j + 1;
        __m256i first = _mm256_setr_m128i(two_slots(slots, next_slot), two_slots(slots, next_slot + 4));
        __m256i second = _mm256_setr_m128i(two_slots(slots, next_slot + 2), two_slots(slots, next_slot + 6));
        __m256i tokens = tokens_of(first, second), distance = distances_of(tokens, bits_of(first, second));
        __m256i length = _mm256_add_epi32(field(tokens, PT_TOKEN_VALUE), all(PT_SHORTEST_MATCH));
        __m256i literals = _mm256_sub_epi32(load(next_slot), _mm256_add_epi32(load(next_slot - 1), all(1)));
        __m256i sums = running_sums(_mm256_add_epi32(literals, length)), end = _mm256_add_epi32(start, sums);
        __m256i target = _mm256_sub_epi32(end, length);
        __m256i totals = _mm256_shuffle_epi32(sums, 0xFF);
        start = _mm256_add_epi32(start, _mm256_permute2x128_si256(totals, totals, 0x11));
        store(m->tokens + j, tokens);
        store(m->next_byte + j + 1, end);
        store(m->target + j, target);
        store(m->source + j, _mm256_sub_epi32(target, distance));
        __m256i awkward = _mm256_cmpgt_epi32(_mm256_max_epi32(literals, length), all(PT_COPY)) |
                          _mm256_cmpgt_epi32(length, distance) | _mm256_cmpgt_epi32(distance, target) |
                          _mm256_cmpgt_epi32(target, last);
        ((uint8_t *)m->awkward)[j / WIDTH] = (uint8_t)_mm256_movemask_ps((__m256)awkward);
    }
}

PT_WIDE int64_t pt_find_matches_avx2(pt_player *player, const pt_slot *slots, int64_t count) {
    int64_t found = split(player, slots, count);
    place(player, slots, found);
    return found;
}
#endif
