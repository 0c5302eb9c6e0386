#include "lib/codec/matches.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,bmi,bmi2,popcnt")))
#define INLINE WIDE static inline __attribute__((always_inline))

INLINE __m512i load(const void *from) {
    return _mm512_loadu_si512(from);
}

INLINE __m512i all(int64_t value) {
    return _mm512_set1_epi32((int)value);
}

INLINE __m512i field(__m512i tokens, unsigned byte) {
    return _mm512_and_si512(_mm512_srli_epi32(tokens, 8 * byte), all(UINT8_MAX));
}

INLINE int64_t split(pt_player *player, const pt_slot *slots, int64_t count) {
    pt_matches *matches = &player->matches;
    __m512i next = _mm512_setr_epi32(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);
    __m512i even = _mm512_sub_epi32(_mm512_add_epi32(next, next), all(2)), odd = _mm512_add_epi32(even, all(1));
    int64_t found = matches->next_slot[0] = 0;
    for (int64_t i = 0; i < count; i += PT_VECTOR, next = _mm512_add_epi32(next, all(PT_VECTOR))) {
        __m512i low = load(slots + i), high = load(slots + i + PT_VECTOR / 2);
        __m512i tokens = _mm512_permutex2var_epi32(low, even, high);
        __m128i values = _mm512_cvtepi32_epi8(_mm512_srli_epi32(tokens, 8 * PT_TOKEN_VALUE));
        __mmask16 chosen = _mm512_movepi32_mask(tokens);
        _mm_storeu_si128((void *)(player->values + i), values);
        if (!chosen) continue;
        __m512i bits = _mm512_permutex2var_epi32(low, odd, high);
        _mm512_storeu_si512(matches->tokens + found, _mm512_maskz_compress_epi32(chosen, tokens));
        _mm512_storeu_si512(matches->bits + found, _mm512_maskz_compress_epi32(chosen, bits));
        _mm512_storeu_si512(matches->next_slot + 1 + found, _mm512_maskz_compress_epi32(chosen, next));
        found += __builtin_popcountll(chosen);
    }
    while (matches->next_slot[found] > count) found--;
    return found;
}

INLINE __m512i distances_of(__m512i tokens, __m512i bits) {
    static const uint32_t nearest[2 * PT_VECTOR] = {
        1,   2,   3,   4,   5,    7,    9,    13,   17,   25,   33,   49,    65,    97,    129,    193,
        257, 385, 513, 769, 1025, 1537, 2049, 3073, 4097, 6145, 8193, 12289, 16385, 24577, PT_FAR, PT_FAR};
    bits = _mm512_andnot_si512(_mm512_sllv_epi32(all(-1), field(tokens, PT_TOKEN_BITS)), bits);
    __m512i base = _mm512_permutex2var_epi32(load(nearest), field(tokens, PT_TOKEN_KIND), load(nearest + PT_VECTOR));
    return _mm512_add_epi32(base, _mm512_srlv_epi32(bits, field(tokens, PT_TOKEN_AHEAD)));
}

INLINE __m512i running_sums(__m512i values) {
    values = _mm512_add_epi32(values, _mm512_alignr_epi32(values, all(0), PT_VECTOR - 1));
    values = _mm512_add_epi32(values, _mm512_alignr_epi32(values, all(0), PT_VECTOR - 2));
    values = _mm512_add_epi32(values, _mm512_alignr_epi32(values, all(0), PT_VECTOR - 4));
    return _mm512_add_epi32(values, _mm512_alignr_epi32(values, all(0), PT_VECTOR - 8));
}

INLINE void place(pt_player *player, int64_t count) {
    pt_matches *m = &player->matches;
    __m512i end = all(player->size), last = all(player->room - PT_COPY);
    m->next_byte[0] = (int32_t)player->size;
    for (int64_t j = 0; j < count; j += PT_VECTOR) {
        __m512i tokens = load(m->tokens + j), distance = distances_of(tokens, load(m->bits + j));
        __m512i length = _mm512_add_epi32(field(tokens, PT_TOKEN_VALUE), all(PT_SHORTEST_MATCH));
        __m512i literals =
            _mm512_sub_epi32(load(m->next_slot + j + 1), _mm512_add_epi32(load(m->next_slot + j), all(1)));
        __m512i start = _mm512_permutexvar_epi32(all(PT_VECTOR - 1), end);
        end = _mm512_add_epi32(start, running_sums(_mm512_add_epi32(literals, length)));
        __m512i target = _mm512_sub_epi32(end, length);
        _mm512_storeu_si512(m->next_byte + j + 1, end);
        _mm512_storeu_si512(m->target + j, target);
        _mm512_storeu_si512(m->source + j, _mm512_sub_epi32(target, distance));
        m->awkward[j / PT_VECTOR] = _mm512_cmpgt_epi32_mask(_mm512_max_epi32(literals, length), all(PT_COPY)) |
                                    _mm512_cmpgt_epi32_mask(length, distance) |
                                    _mm512_cmpgt_epi32_mask(distance, target) | _mm512_cmpgt_epi32_mask(target, last);
    }
}

WIDE int64_t pt_find_matches_avx512(pt_player *player, const pt_slot *slots, int64_t count) {
    int64_t found = split(player, slots, count);
    place(player, found);
    return found;
}
#endif
