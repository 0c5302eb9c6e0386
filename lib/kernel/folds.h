/* The loops of the reductions. Each kernel set inlines them, and the compiler vectorises them for its processor.
 * Lanes never mix, so the width of the vectors cannot change a result. */
#ifndef PT_FOLDS_H
#define PT_FOLDS_H

#include <math.h>

#include "lib/base/numbers.h"
#include "lib/kernel/kernels.h"

#define PT_INLINE static inline __attribute__((always_inline))

/* Cells may lie anywhere in a fetched buffer. */
typedef float pt_loose_float __attribute__((aligned(1), may_alias));
typedef double pt_loose_double __attribute__((aligned(1), may_alias));

#define PT_SINGLES_OF(stored)                                                                                          \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        stored cell;                                                                                                   \
        memcpy(&cell, (const char *)cells + i * PT_SIZEOF(stored), sizeof cell);                                       \
        to[i] = (float)cell == marker ? NAN : (float)cell;                                                             \
    }                                                                                                                  \
    break

PT_INLINE void pt_singles_any(float *to, const void *cells, pt_type type, float marker, int64_t count) {
    switch (type) {
    case PT_I8: PT_SINGLES_OF(int8_t);
    case PT_U8: PT_SINGLES_OF(uint8_t);
    case PT_I16: PT_SINGLES_OF(int16_t);
    case PT_U16: PT_SINGLES_OF(uint16_t);
    default: PT_SINGLES_OF(float);
    }
}

PT_INLINE void pt_fold_real(pt_fold fold, bool single, int64_t *restrict count, double *restrict first,
                            double *restrict second, const void *restrict values, int64_t lanes) {
    for (int64_t i = 0; i < lanes; i++) {
        double value = single ? ((const pt_loose_float *)values)[i] : ((const pt_loose_double *)values)[i];
        double before = first[i];
        bool present = value == value;
        if (fold == PT_FOLD_MOMENTS) {
            /* Welford's update. Before a merge a count fits 32 bits, which is all that AVX2 can convert. */
            double seen = (double)(int32_t)count[i] + 1, distance = present ? value - before : 0;
            double mean = before + distance / seen;
            first[i] = mean;
            second[i] += present ? distance * (value - mean) : 0;
        }
        if (fold == PT_FOLD_SUM) first[i] = before + (present ? value : 0);
        if (fold == PT_FOLD_MIN) first[i] = value < before ? value : before;
        if (fold == PT_FOLD_MAX) first[i] = value > before ? value : before;
        count[i] += present ? 1 : 0;
    }
}

/* The commonest fold takes several rows of lanes in one pass over the tallies, still in their order. */
enum { PT_SUM_ROWS = 4 };

/* Through its bits, or the compiler would widen both it and its mask first. */
PT_INLINE float pt_single_or_zero(float value) {
    uint32_t bits = pt_load32(&value) & -(uint32_t)(value == value);
    memcpy(&value, &bits, sizeof bits);
    return value;
}

PT_INLINE double pt_double_or_zero(double value) {
    return value == value ? value : 0;
}

#define PT_SUM_ROWS_OF(loose, real, counter, or_zero)                                                                  \
    for (int64_t i = 0; i < lanes; i++) {                                                                              \
        double sum = first[i];                                                                                         \
        counter present = 0;                                                                                           \
        for (int row = 0; row < PT_SUM_ROWS; row++) {                                                                  \
            real value = ((const loose *)values)[row * lanes + i];                                                     \
            present += value == value ? 1 : 0;                                                                         \
            sum += or_zero(value);                                                                                     \
        }                                                                                                              \
        first[i] = sum;                                                                                                \
        count[i] += present;                                                                                           \
    }

PT_INLINE void pt_sum_rows(bool single, int64_t *restrict count, double *restrict first, const void *restrict values,
                           int64_t lanes) {
    if (single) PT_SUM_ROWS_OF(pt_loose_float, float, int32_t, pt_single_or_zero)
    if (!single) PT_SUM_ROWS_OF(pt_loose_double, double, int64_t, pt_double_or_zero)
}

PT_INLINE void pt_fold_whole(pt_fold fold, bool is_unsigned, int64_t *restrict count, int64_t *restrict first,
                             int64_t *restrict second, const int64_t *restrict values, const int64_t *restrict present,
                             int64_t lanes) {
    for (int64_t i = 0; i < lanes; i++) {
        int64_t value = values[i] & present[i], before = first[i];
        if (fold == PT_FOLD_WHOLE_SUM) {
            first[i] = before + (value & UINT32_MAX);
            second[i] += is_unsigned ? (int64_t)((uint64_t)value >> 32) : value >> 32;
        }
        if (fold == PT_FOLD_WHOLE_MIN) first[i] = present[i] && value < before ? value : before;
        if (fold == PT_FOLD_WHOLE_MAX) first[i] = present[i] && value > before ? value : before;
        count[i] -= present[i];
    }
}

PT_INLINE void pt_fold_lanes(pt_fold fold, const pt_tally *tally, const pt_strip *strip, int64_t lanes) {
    int64_t done = 0, width = strip->type == PT_F32 ? 4 : 8;
    for (; fold == PT_FOLD_SUM && done + PT_SUM_ROWS * lanes <= strip->count; done += PT_SUM_ROWS * lanes)
        pt_sum_rows(width == 4, tally->count, tally->first, (const char *)strip->values + done * width, lanes);
    for (; done < strip->count; done += lanes) {
        int64_t some = pt_min(lanes, strip->count - done);
        if (fold >= PT_FOLD_WHOLE_SUM)
            pt_fold_whole(fold, strip->type == PT_U64, tally->count, tally->first, tally->second,
                          (const int64_t *)strip->values + done, strip->present + done, some);
        else if (strip->type == PT_F32)
            pt_fold_real(fold, true, tally->count, tally->first, tally->second,
                         (const pt_loose_float *)strip->values + done, some);
        else
            pt_fold_real(fold, false, tally->count, tally->first, tally->second,
                         (const pt_loose_double *)strip->values + done, some);
    }
}

/* Each case gets a loop of its own, without branches. */
PT_INLINE void pt_fold_any(pt_fold fold, const pt_tally *tally, const pt_strip *strip, int64_t lanes) {
    switch (fold) {
    case PT_FOLD_SUM: pt_fold_lanes(PT_FOLD_SUM, tally, strip, lanes); break;
    case PT_FOLD_MIN: pt_fold_lanes(PT_FOLD_MIN, tally, strip, lanes); break;
    case PT_FOLD_MAX: pt_fold_lanes(PT_FOLD_MAX, tally, strip, lanes); break;
    case PT_FOLD_MOMENTS: pt_fold_lanes(PT_FOLD_MOMENTS, tally, strip, lanes); break;
    case PT_FOLD_WHOLE_SUM: pt_fold_lanes(PT_FOLD_WHOLE_SUM, tally, strip, lanes); break;
    case PT_FOLD_WHOLE_MIN: pt_fold_lanes(PT_FOLD_WHOLE_MIN, tally, strip, lanes); break;
    case PT_FOLD_WHOLE_MAX: pt_fold_lanes(PT_FOLD_WHOLE_MAX, tally, strip, lanes); break;
    }
}

/* Chan's formula. */
PT_INLINE void pt_merge_moments(const pt_tally *earlier, const pt_tally *later, int64_t count) {
    double *mean = earlier->first, *squares = earlier->second;
    const double *later_mean = later->first, *later_squares = later->second;
    for (int64_t i = 0; i < count; i++) {
        if (!later->count[i]) continue;
        double before = (double)earlier->count[i], added = (double)later->count[i];
        double distance = later_mean[i] - mean[i], weight = added / (before + added);
        mean[i] += distance * weight;
        squares[i] += later_squares[i] + (earlier->count[i] ? distance * distance * before * weight : 0);
    }
}

/* A sum that passes 2^94 sticks there, and is reported as an overflow at the end. */
PT_INLINE void pt_merge_whole_sums(const pt_tally *earlier, const pt_tally *later, int64_t count) {
    int64_t *low = earlier->first, *high = earlier->second;
    const int64_t *later_low = later->first, *later_high = later->second;
    for (int64_t i = 0; i < count; i++) {
        int64_t lows = low[i] + later_low[i];
        pt_int128 highs = (pt_int128)high[i] + later_high[i] + (lows >> 32);
        bool stuck = high[i] == PT_HUGE || later_high[i] == PT_HUGE || highs >= PT_HUGE || highs <= -PT_HUGE;
        low[i] = lows & UINT32_MAX;
        high[i] = stuck ? PT_HUGE : (int64_t)highs;
    }
}

#define PT_MERGE_EACH(type, expression)                                                                                \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        type a = ((type *)earlier->first)[i], b = ((const type *)later->first)[i];                                     \
        ((type *)earlier->first)[i] = (expression);                                                                    \
    }                                                                                                                  \
    break

PT_INLINE void pt_merge_any(pt_fold fold, const pt_tally *earlier, const pt_tally *later, int64_t count) {
    switch (fold) {
    case PT_FOLD_SUM: PT_MERGE_EACH(double, a + b);
    case PT_FOLD_MIN: PT_MERGE_EACH(double, b < a ? b : a);
    case PT_FOLD_MAX: PT_MERGE_EACH(double, b > a ? b : a);
    case PT_FOLD_WHOLE_MIN: PT_MERGE_EACH(int64_t, pt_min(a, b));
    case PT_FOLD_WHOLE_MAX: PT_MERGE_EACH(int64_t, pt_max(a, b));
    case PT_FOLD_MOMENTS: pt_merge_moments(earlier, later, count); break;
    case PT_FOLD_WHOLE_SUM: pt_merge_whole_sums(earlier, later, count); break;
    }
    for (int64_t i = 0; i < count; i++) earlier->count[i] += later->count[i];
}

#endif
