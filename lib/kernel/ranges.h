/* The loops that find the range of a run of cells, which each kernel set inlines. They work on keys, since the
 * compiler may reorder comparisons of integers, and not of floats. */
#ifndef PT_RANGES_H
#define PT_RANGES_H

#include "lib/kernel/folds.h"
#include "lib/kernel/ranging.h"

/* Most runs have only present cells, as their extremes show. The others take a second pass with masks. */
#define PT_RANGE_OF(bits)                                                                                              \
    PT_INLINE int##bits##_t pt_key##bits(const pt_keying *keying, const uint8_t *cells, int64_t i) {                   \
        int##bits##_t cell;                                                                                            \
        memcpy(&cell, cells + i * PT_SIZEOF(cell), sizeof cell);                                                       \
        return (int##bits##_t)(cell ^ (int##bits##_t)keying->bias ^                                                    \
                               ((cell >> ((bits)-1)) & (int##bits##_t)keying->flip));                                  \
    }                                                                                                                  \
    PT_INLINE pt_range pt_range##bits(const pt_keying *keying, const uint8_t *cells, int64_t count) {                  \
        typedef int##bits##_t key;                                                                                     \
        key least = INT##bits##_MAX, most = INT##bits##_MIN;                                                           \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            key own = pt_key##bits(keying, cells, i);                                                                  \
            least = own < least ? own : least;                                                                         \
            most = own > most ? own : most;                                                                            \
        }                                                                                                              \
        if (pt_keys_are_present(keying, least, most)) return (pt_range){.least = least, .most = most};                 \
        key missing[PT_MOST_RANGED], lowest = (key)keying->lowest, highest = (key)keying->highest;                     \
        int16_t nans = 0, all_missing = 0;                                                                             \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            key own = pt_key##bits(keying, cells, i);                                                                  \
            missing[i] = (key)(-((own < lowest) | (own > highest)));                                                   \
            nans = (int16_t)(nans - missing[i]);                                                                       \
        }                                                                                                              \
        for (int m = 0; m < keying->markers; m++)                                                                      \
            for (int64_t i = 0; i < count; i++)                                                                        \
                missing[i] = pt_key##bits(keying, cells, i) == (key)keying->marker[m] ? -1 : missing[i];               \
        least = INT##bits##_MAX, most = INT##bits##_MIN;                                                               \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            key own = (key)(pt_key##bits(keying, cells, i) & ~missing[i]);                                             \
            key low = (key)(own | (missing[i] & INT##bits##_MAX)), high = (key)(own | (missing[i] & INT##bits##_MIN)); \
            least = low < least ? low : least;                                                                         \
            most = high > most ? high : most;                                                                          \
            all_missing = (int16_t)(all_missing - missing[i]);                                                         \
        }                                                                                                              \
        return (pt_range){least, most, nans, all_missing - nans};                                                      \
    }

PT_RANGE_OF(8)
PT_RANGE_OF(16)
PT_RANGE_OF(32)
PT_RANGE_OF(64)

PT_INLINE pt_range pt_range_any(const pt_keying *keying, const uint8_t *cells, int64_t count) {
    switch (keying->width) {
    case 1: return pt_range8(keying, cells, count);
    case 2: return pt_range16(keying, cells, count);
    case 4: return pt_range32(keying, cells, count);
    default: return pt_range64(keying, cells, count);
    }
}

#endif
