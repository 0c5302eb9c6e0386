#include "lib/kernel/ranging.h"

#include <math.h>

#include "lib/kernel/ranges.h"

static pt_range portable_range(const pt_keying *keying, const uint8_t *cells, int64_t count) {
    return pt_range_any(keying, cells, count);
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl")))
#define UNROLLED _Pragma("GCC unroll 8")

/* Zips the planes' bytes from `at` on into `rows` of cells, in whatever order they come out. */
#define ZIP(mm, bits, width)                                                                                           \
    UNROLLED for (int i = 0; i < (width); i++) rows[i] = mm##_loadu_si##bits((const void *)(planes[i] + at));          \
    UNROLLED for (int turn = 1; turn < (width); turn *= 2) {                                                           \
        __m##bits##i zipped[8];                                                                                        \
        UNROLLED for (int i = 0; i < (width); i += 2) {                                                                \
            zipped[i] = mm##_unpacklo_epi8(rows[i / 2], rows[(i + (width)) / 2]);                                      \
            zipped[i + 1] = mm##_unpackhi_epi8(rows[i / 2], rows[(i + (width)) / 2]);                                  \
        }                                                                                                              \
        UNROLLED for (int i = 0; i < (width); i++) rows[i] = zipped[i];                                                \
    }

/* Compares such cells without storing them. A
 * minimum or a maximum gives its second operand where the first is NaN. Each of `width` rows has extremes of its own,
 * so that no comparison waits for the one before. */
#define GLANCE(name, target, mm, bits, real, p, unordered)                                                             \
    target static pt_glance name(uint8_t *const *planes, int64_t at, int64_t count) {                                  \
        enum { WIDTH = sizeof(real), BYTES = (bits) / 8 };                                                             \
        typedef __typeof__(mm##_setzero_##p()) reals;                                                                  \
        reals least[4], most[4];                                                                                       \
        UNROLLED for (int i = 0; i < 4; i++) least[i] = mm##_set1_##p(INFINITY), most[i] = mm##_set1_##p(-INFINITY);   \
        __m##bits##i tops = mm##_setzero_si##bits();                                                                   \
        pt_glance glance = {INFINITY, -INFINITY, .nans = 0};                                                           \
        for (int64_t end = at + count; at < end; at += BYTES) {                                                        \
            __m##bits##i rows[WIDTH];                                                                                  \
            tops |= mm##_loadu_si##bits((const void *)(planes[WIDTH - 1] + at));                                       \
            ZIP(mm, bits, WIDTH)                                                                                       \
            unsigned any_nan = 0;                                                                                      \
            UNROLLED for (int i = 0; i < WIDTH; i++) {                                                                 \
                least[i % 4] = mm##_min_##p((reals)rows[i], least[i % 4]);                                             \
                most[i % 4] = mm##_max_##p((reals)rows[i], most[i % 4]);                                               \
                if (i % 2) any_nan |= unordered(p, (reals)rows[i - 1], (reals)rows[i]);                                \
            }                                                                                                          \
            if (!any_nan) continue;                                                                                    \
            UNROLLED for (int i = 0; i < WIDTH; i++) glance.nans +=                                                    \
                __builtin_popcount(unordered(p, (reals)rows[i], (reals)rows[i]));                                      \
        }                                                                                                              \
        reals low = mm##_min_##p(mm##_min_##p(least[0], least[1]), mm##_min_##p(least[2], least[3]));                  \
        reals high = mm##_max_##p(mm##_max_##p(most[0], most[1]), mm##_max_##p(most[2], most[3]));                     \
        for (int i = 0; i < BYTES / WIDTH; i++) {                                                                      \
            glance.least = low[i] < glance.least ? low[i] : glance.least;                                              \
            glance.most = high[i] > glance.most ? high[i] : glance.most;                                               \
        }                                                                                                              \
        for (int i = 0; i < BYTES / 8; i++) glance.signs |= ((uint64_t)tops[i] & 0x8080808080808080U) != 0;            \
        return glance;                                                                                                 \
    }

#define UNORDERED(p, a, b) (unsigned)_mm256_movemask_##p(_mm256_cmp_##p(a, b, _CMP_UNORD_Q))
#define WIDE_UNORDERED(p, a, b) (unsigned)_mm512_cmp_##p##_mask(a, b, _CMP_UNORD_Q)

GLANCE(glance_singles, AVX2, _mm256, 256, float, ps, UNORDERED)
GLANCE(glance_doubles, AVX2, _mm256, 256, double, pd, UNORDERED)
GLANCE(wide_glance_singles, AVX512, _mm512, 512, float, ps, WIDE_UNORDERED)
GLANCE(wide_glance_doubles, AVX512, _mm512, 512, double, pd, WIDE_UNORDERED)

static pt_glance glance(uint8_t *const *planes, int64_t at, int64_t count, int width) {
    return (width == 4 ? glance_singles : glance_doubles)(planes, at, count);
}

static pt_glance wide_glance(uint8_t *const *planes, int64_t at, int64_t count, int width) {
    return (width == 4 ? wide_glance_singles : wide_glance_doubles)(planes, at, count);
}

AVX2 PT_INLINE double total_of(uint8_t *const *planes, int64_t at, int64_t count, int width) {
    __m256d sums[8] = {0};
    for (int64_t end = at + count; at < end; at += PT_SIZEOF(__m256i)) {
        __m256i rows[8];
        ZIP(_mm256, 256, width)
        UNROLLED for (int i = 0; i < 8; i++) {
            __m256 singles = (__m256)rows[i / 2];
            sums[i] += width == 8 ? (__m256d)rows[i]
                                  : _mm256_cvtps_pd(i % 2 ? _mm256_extractf128_ps(singles, 1)
                                                          : _mm256_castps256_ps128(singles));
        }
    }
    for (int i = 1; i < 8; i++) sums[0] += sums[i];
    return sums[0][0] + sums[0][1] + sums[0][2] + sums[0][3];
}

AVX2 static double total(uint8_t *const *planes, int64_t at, int64_t count, int width) {
    return width == 4 ? total_of(planes, at, count, 4) : total_of(planes, at, count, 8);
}

AVX2 PT_INLINE int least_lane(__m256i lanes) {
    __m128i half = _mm_min_epu16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    return _mm_extract_epi16(_mm_minpos_epu16(half), 0);
}

/* The keys are unsigned here, for which one instruction finds the least lane. */
AVX2 static void survey(const uint8_t *second, const uint8_t *top, pt_span *spans, int64_t count) {
    for (int64_t span = 0, at = 0; span < count; span++) {
        __m256i least = _mm256_set1_epi8(-1), most = _mm256_setzero_si256();
        UNROLLED for (int step = 0; step < PT_SURVEY_STEP / 32; step++, at += 32) {
            __m256i high = _mm256_loadu_si256((const void *)(top + at));
            __m256i negative = _mm256_cmpgt_epi8(_mm256_setzero_si256(), high);
            __m256i low = _mm256_loadu_si256((const void *)(second + at)) ^ negative;
            high ^= negative | _mm256_set1_epi8(INT8_MIN);
            __m256i some = _mm256_unpacklo_epi8(low, high), others = _mm256_unpackhi_epi8(low, high);
            least = _mm256_min_epu16(least, _mm256_min_epu16(some, others));
            most = _mm256_max_epu16(most, _mm256_max_epu16(some, others));
        }
        spans[span] = (pt_span){(int16_t)(least_lane(least) + INT16_MIN), (int16_t)(INT16_MAX - least_lane(~most))};
    }
}

AVX2 static pt_range range(const pt_keying *keying, const uint8_t *cells, int64_t count) {
    return pt_range_any(keying, cells, count);
}

AVX512 static pt_range wide_range(const pt_keying *keying, const uint8_t *cells, int64_t count) {
    return pt_range_any(keying, cells, count);
}
#endif

pt_ranging pt_ranging_for(const pt_kernels *kernels) {
#ifdef __x86_64__
    if (!strcmp(kernels->name, "avx512")) return (pt_ranging){wide_range, wide_glance, survey, total};
    if (!strcmp(kernels->name, "avx2")) return (pt_ranging){range, glance, survey, total};
#endif
    (void)kernels;
    return (pt_ranging){.range = portable_range};
}
