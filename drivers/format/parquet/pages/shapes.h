/* The loops' shapes, which each instruction set compiles with its own innermost steps. */
#ifndef PT_PARQUET_SHAPES_H
#define PT_PARQUET_SHAPES_H

#include "drivers/format/parquet/pages/loops.h"
#include "lib/kernel/folds.h"

/* Writes 64 levels: unpacked from up to 64 bytes where `packed` is all ones, and otherwise copies of `value`. */
typedef void pt_pq_piece(uint8_t *to, const uint8_t *from, int width, uint64_t packed, uint8_t value);
typedef void pt_pq_unpack(uint32_t *to, const uint8_t *from, const uint8_t *end, int width, int64_t count);

/* Some writers cut the padding from the last packed run. */
PT_INLINE bool pt_pq_next_run(pt_pq_runs *runs) {
    uint64_t header;
    if (!pt_pq_varint(&runs->at, runs->end, &header) || header > UINT32_MAX) return false;
    int64_t size = runs->end - runs->at, value_size = (runs->width + 7) >> 3;
    runs->packed = header & 1;
    runs->left = (int64_t)(header >> 1);
    if (runs->packed) {
        runs->left = runs->left * runs->width <= size ? runs->left * 8 : size * 8 / runs->width;
        return true;
    }
    if (size < value_size) return false;
    runs->value = (uint32_t)(pt_pq_load(runs->at, size, 0) & (((uint64_t)1 << 8 * value_size) - 1));
    runs->at += value_size;
    return true;
}

PT_INLINE int64_t pt_pq_levels_by(pt_pq_piece *piece, pt_pq_runs *state, uint8_t *to, int64_t have, int64_t count) {
    pt_pq_runs runs = *state;
    const int width = runs.width;
    for (int64_t line = 0; have < count;) {
        /* Short lists give short runs of both kinds in no order, so these take no branch on the kind. */
        while (!runs.left && have < count && runs.end - runs.at > 64) {
            uint64_t header = *runs.at, half = header >> 1, packed = -(header & 1);
            uint64_t length = half + (7 * half & packed);
            if (length > 63 + (header & 1)) break;
            piece(to + have, runs.at + 1, width, packed, runs.at[1]);
            runs.at += 2 + ((half * (uint64_t)width - 1) & packed);
            have += (int64_t)length;
            if (line < runs.lines_ahead) __builtin_prefetch(runs.ahead + 64 * line++, 1, 2);
        }
        if (have >= count || (!runs.left && !pt_pq_next_run(&runs))) break;
        int64_t length = pt_min(runs.left, pt_round_up(count - have, 64));
        for (int64_t done = 0; !runs.packed && done < length; done += 64) memset(to + have + done, (int)runs.value, 64);
        for (int64_t done = 0; runs.packed && done < length; done += 64) {
            uint8_t last[64];
            const uint8_t *from = runs.at;
            if (runs.end - from < 64) from = memcpy(memset(last, 0, sizeof last), from, (size_t)(runs.end - from));
            piece(to + have + done, from, width, UINT64_MAX, 0);
            runs.at += (pt_min(64, length - done) * width + 7) >> 3;
        }
        runs.left -= length;
        have += length;
    }
    *state = runs;
    return have;
}

PT_INLINE uint8_t pt_pq_highest(const uint8_t *levels, int64_t count) {
    uint8_t highest = 0;
    for (int64_t i = 0; i < count; i++) highest = levels[i] > highest ? levels[i] : highest;
    return highest;
}

PT_INLINE int64_t pt_pq_without(uint64_t *mask, const uint64_t *a, const uint64_t *b, int64_t words) {
    int64_t count = 0;
    for (int64_t w = 0; w < words; w++) count += __builtin_popcountll(mask[w] = a[w] & ~b[w]);
    return count;
}

PT_INLINE void pt_pq_extract_by(uint64_t (*pick)(uint64_t, uint64_t), uint64_t *dense, const uint64_t *bits,
                                const uint64_t *slots, int64_t words) {
    uint64_t word = 0;
    int used = 0;
    for (int64_t w = 0; w < words; w++) {
        uint64_t picked = pick(bits[w], slots[w]);
        int after = used + __builtin_popcountll(slots[w]);
        *dense = word |= picked << used;
        dense += after >> 6;
        word = after < 64 ? word : picked >> 1 >> (63 - used);
        used = after & 63;
    }
    *dense = word;
}

/* Four at a time, whether there are that many or not, since the end of a loop is hard to predict. */
PT_INLINE void pt_pq_offsets(int64_t *to, const uint64_t *slots, const uint64_t *items, int64_t words, int64_t first) {
    for (int64_t w = 0; w < words; w++) {
        uint64_t left = slots[w], counted = items[w];
        int count = __builtin_popcountll(left);
        for (int64_t *next = to; left; next += 4)
            for (int i = 0; i < 4; i++, left &= left - 1)
                next[i] = first + __builtin_popcountll(counted & ~left & (left - 1));
        to += count;
        first += __builtin_popcountll(counted);
    }
}

PT_INLINE void pt_pq_unpack_from(int64_t first, uint32_t *to, const uint8_t *from, const uint8_t *end, int width,
                                 int64_t count) {
    uint64_t mask = ((uint64_t)1 << width) - 1;
    int64_t i = first, bit = first * width;
    for (int64_t inside = width ? pt_min(count, (end - from - 8) * 8 / width) : 0; i < inside; i++, bit += width)
        to[i] = (uint32_t)(pt_load64(from + (bit >> 3)) >> (bit & 7) & mask);
    for (; i < count; i++, bit += width) to[i] = (uint32_t)(pt_pq_load(from, end - from, bit >> 3) >> (bit & 7) & mask);
}

PT_INLINE void pt_pq_repeat(uint8_t *restrict to, const uint8_t *restrict entry, int64_t count, int64_t width) {
    int64_t step = width <= 16 ? 64 / width : 1;
    for (int64_t i = 0; i < count; i += step)
        for (int64_t k = 0; k < step; k++) memcpy(to + (i + k) * width, entry, (size_t)width);
}

/* Plain loads beat AVX-512's gathers. */
PT_INLINE bool pt_pq_gather(uint8_t *to, const uint32_t *indices, int64_t count, const uint8_t *entries,
                            int64_t entry_count, int64_t width) {
    uint32_t highest = 0;
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): unpack has set all of them
    for (int64_t i = 0; i < count; i++) highest = indices[i] > highest ? indices[i] : highest;
    if (highest >= entry_count) return false;
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < count; i++)
        memcpy(to + i * width, entries + indices[i] * width, (size_t)width);
    return true;
}

PT_INLINE bool pt_pq_look_up_width(pt_pq_unpack *unpack, pt_pq_runs *state, uint8_t *to, int64_t count,
                                   const uint8_t *entries, int64_t entry_count, int64_t width) {
    enum { MOST = 512 };
    _Alignas(64) uint32_t indices[MOST + 8 + PT_PQ_SLACK / 4];
    pt_pq_runs runs = *state;
    while (count) {
        while (!runs.left)
            if (runs.taken || !pt_pq_next_run(&runs)) return false;
        int64_t length = pt_min(runs.left, count);
        if (runs.packed) {
            length = pt_min(length, MOST);
            int64_t reach = runs.taken + length;
            unpack(indices, runs.at, runs.end, runs.width, reach);
            if (!pt_pq_gather(to, indices + runs.taken, length, entries, entry_count, width)) return false;
            runs.at += (reach >> 3) * runs.width;
            runs.taken = (int)(reach & 7);
        } else {
            if (runs.value >= entry_count) return false;
            pt_pq_repeat(to, entries + runs.value * width, length, width);
        }
        to += length * width;
        runs.left -= length;
        count -= length;
    }
    *state = runs;
    return true;
}

PT_INLINE bool pt_pq_look_up_by(pt_pq_unpack *unpack, pt_pq_runs *runs, uint8_t *to, int64_t count,
                                const uint8_t *entries, int64_t entry_count, int64_t width) {
    switch (width) {
    case 4: return pt_pq_look_up_width(unpack, runs, to, count, entries, entry_count, 4);
    case 8: return pt_pq_look_up_width(unpack, runs, to, count, entries, entry_count, 8);
    case 16: return pt_pq_look_up_width(unpack, runs, to, count, entries, entry_count, 16);
    default: return pt_pq_look_up_width(unpack, runs, to, count, entries, entry_count, width);
    }
}

extern const pt_pq_loops pt_pq_portable_loops;

#endif
