/* Once vectors have found the matches, what is left for each is two copies of a fixed size: the literals before it, and
 * itself. */
#include "lib/codec/tokens.h"

#ifdef __x86_64__
#include <immintrin.h>

#define INLINE PT_WIDE static inline __attribute__((always_inline))

/* The two may overlap. */
INLINE void copy_ahead(uint8_t *to, const uint8_t *from) {
    _mm256_storeu_si256((void *)to, _mm256_loadu_si256((const void *)from));
}

/* Each copy of a short pattern doubles what the next may take. */
INLINE void repeat(uint8_t *out, int64_t room, int64_t distance, int64_t length) {
    const uint8_t *from = out - distance;
    int64_t done = 0;
    if (room < length + PT_COPY) {
        for (; done < length; done++) out[done] = from[done];
    } else if (distance == 1) {
        for (__m256i run = _mm256_set1_epi8((char)*from); done < length; done += PT_COPY)
            _mm256_storeu_si256((void *)(out + done), run);
    } else {
        for (; distance < PT_COPY && done < length; done += distance, distance *= 2) copy_ahead(out + done, from);
        for (; done < length; done += PT_COPY) copy_ahead(out + done, out + done - distance);
    }
}

/* The literals before match j, which go up to the byte `end`. */
INLINE bool put_literals(pt_player *player, int64_t j, int64_t end) {
    int64_t at = player->matches.next_byte[j];
    const uint8_t *values = player->values + player->matches.next_slot[j];
    if (end > player->room) return false;
    if (end - at <= PT_COPY && at + PT_COPY <= player->room)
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
    int64_t matches = player->find_matches(player, slots, *count);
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
