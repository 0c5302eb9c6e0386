/* Vectors pick out the matches and work out where their bytes go. What is left for each is two copies of a fixed size:
 * the literals before it, and itself. */
#include "lib/codec/tokens.h"

#ifdef __x86_64__
#include <immintrin.h>

#define INLINE PT_WIDE static inline __attribute__((always_inline))

enum { COPY = 32, FAR = PT_MOST_PLAYED + PT_MIB };

INLINE __m512i load(const void *from) {
    return _mm512_loadu_si512(from);
}

INLINE __m512i all(int64_t value) {
    return _mm512_set1_epi32((int)value);
}

INLINE __m512i field(__m512i tokens, unsigned byte) {
    return _mm512_and_si512(_mm512_srli_epi32(tokens, 8 * byte), all(UINT8_MAX));
}

/* Sets all tokens' values side by side, lists those that are no literals, and returns how many they are. */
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

/* The two kinds that are no matches reach before any output's start. */
INLINE __m512i distances_of(__m512i tokens, __m512i bits) {
    static const uint32_t nearest[2 * PT_VECTOR] = {1,    2,    3,    4,    5,    7,     9,     13,    17,  25,   33,
                                                    49,   65,   97,   129,  193,  257,   385,   513,   769, 1025, 1537,
                                                    2049, 3073, 4097, 6145, 8193, 12289, 16385, 24577, FAR, FAR};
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

/* A match is awkward where two copies would not do, or would not be well inside the output. */
INLINE void place(pt_player *player, int64_t count) {
    pt_matches *m = &player->matches;
    __m512i end = all(player->size), last = all(player->room - COPY);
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
        m->awkward[j / PT_VECTOR] = _mm512_cmpgt_epi32_mask(_mm512_max_epi32(literals, length), all(COPY)) |
                                    _mm512_cmpgt_epi32_mask(length, distance) |
                                    _mm512_cmpgt_epi32_mask(distance, target) | _mm512_cmpgt_epi32_mask(target, last);
    }
}

/* The two may overlap. */
INLINE void copy_ahead(uint8_t *to, const uint8_t *from) {
    _mm256_storeu_si256((void *)to, _mm256_loadu_si256((const void *)from));
}

/* Each copy of a short pattern doubles what the next may take. */
INLINE void repeat(uint8_t *out, int64_t room, int64_t distance, int64_t length) {
    const uint8_t *from = out - distance;
    int64_t done = 0;
    if (room < length + COPY) {
        for (; done < length; done++) out[done] = from[done];
    } else if (distance == 1) {
        for (__m256i run = _mm256_set1_epi8((char)*from); done < length; done += COPY)
            _mm256_storeu_si256((void *)(out + done), run);
    } else {
        for (; distance < COPY && done < length; done += distance, distance *= 2) copy_ahead(out + done, from);
        for (; done < length; done += COPY) copy_ahead(out + done, out + done - distance);
    }
}

/* The literals before match j, which go up to the byte `end`. */
INLINE bool put_literals(pt_player *player, int64_t j, int64_t end) {
    int64_t at = player->matches.next_byte[j];
    const uint8_t *values = player->values + player->matches.next_slot[j];
    if (end > player->room) return false;
    if (end - at <= COPY && at + COPY <= player->room)
        copy_ahead(player->out + at, values);
    else
        memcpy(player->out + at, values, (size_t)(end - at));
    player->size = end;
    return true;
}

PT_WIDE __attribute__((noinline)) static pt_block_state play_awkward(pt_player *player, int64_t j) {
    const pt_matches *m = &player->matches;
    int64_t target = m->target[j], end = m->next_byte[j + 1];
    if (!put_literals(player, j, target)) return PT_BLOCK_FAILED;
    if (m->tokens[j] >> 8 * PT_TOKEN_KIND == PT_STOP) return PT_BLOCK_ENDED;
    if (m->source[j] < 0 || end > player->room) return PT_BLOCK_FAILED;
    repeat(player->out + target, player->room - target, target - m->source[j], end - target);
    return PT_BLOCK_GOES_ON;
}

PT_WIDE pt_block_state pt_play_tokens(pt_player *player, const pt_slot *slots, int64_t *count) {
    const pt_matches *m = &player->matches;
    uint8_t *out = player->out;
    int64_t matches = split(player, slots, *count);
    place(player, matches);
    for (int64_t first = 0; first < matches; first += PT_VECTOR) {
        unsigned halts = m->awkward[first / PT_VECTOR] | 1U << pt_min(PT_VECTOR, matches - first);
        _Pragma("GCC unroll 16") for (int i = 0; i < PT_VECTOR; i++) {
            int64_t j = first + i;
            if (__builtin_expect(!(halts >> i & 1), true)) {
                copy_ahead(out + m->next_byte[j], player->values + m->next_slot[j]);
                copy_ahead(out + m->target[j], out + m->source[j]);
                continue;
            }
            if (j == matches) break;
            pt_block_state state = play_awkward(player, j);
            if (state == PT_BLOCK_GOES_ON) continue;
            *count = m->next_slot[j + 1];
            return state;
        }
    }
    int64_t end = m->next_byte[matches] + *count - m->next_slot[matches];
    return put_literals(player, matches, end) ? PT_BLOCK_GOES_ON : PT_BLOCK_FAILED;
}
#endif
