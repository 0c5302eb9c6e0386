#include "lib/base/limits.h"
#include "lib/kernel/folds.h"
#include "lib/kernel/swaps.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl")))
#define UNROLLED _Pragma("GCC unroll 16")

enum { CELLS = 32, WIDE_CELLS = 64 }; /* of one step: sixteen in each 128 bits of a register */
enum { AHEAD = 512 };                 /* cells */

/* Zips the first half of the registers' bytes with the second, which rotates the bits of each byte's position by
 * one. From (cell, byte) to (byte, cell) takes four turns, and back as many as the width has bits. */
AVX2 PT_INLINE void rotate_positions(__m256i *rows, int width, int turns) {
    UNROLLED for (int turn = 0; turn < turns; turn++) {
        __m256i zipped[PT_MAX_CELL];
        UNROLLED for (int i = 0; i < width; i += 2) {
            zipped[i] = _mm256_unpacklo_epi8(rows[i / 2], rows[(i + width) / 2]);
            zipped[i + 1] = _mm256_unpackhi_epi8(rows[i / 2], rows[(i + width) / 2]);
        }
        UNROLLED for (int i = 0; i < width; i++) rows[i] = zipped[i];
    }
}

/* The processor's own prefetcher stops at each page, and lags most behind stores. Short runs are mostly in the cache.
 */
PT_INLINE int64_t prefetch_end(int64_t count) {
    return count > 8 * AHEAD ? count - AHEAD : 0;
}

AVX2 PT_INLINE void prefetch_step(const uint8_t *cells, int width) {
    UNROLLED for (int at = 0; at < CELLS * width; at += PT_CACHE_LINE) __builtin_prefetch(cells + at);
}

/* In both loops the last step overlaps the one before, in place of a slow tail. */
AVX2 PT_INLINE void shuffle_width(uint8_t *const *planes, int64_t at, const uint8_t *cells, int64_t count, int width) {
    uint8_t *to[PT_MAX_CELL];
    UNROLLED for (int i = 0; i < width; i++) to[i] = planes[i] + at;
    for (int64_t done = 0; done < count; done += CELLS) {
        int64_t first = pt_min(done, count - CELLS);
        if (first < prefetch_end(count)) {
            prefetch_step(cells + (first + AHEAD) * width, width);
            UNROLLED for (int i = 0; i < width; i++) __builtin_prefetch(to[i] + first + AHEAD / 2);
        }
        const __m128i_u *from = (const void *)(cells + first * width);
        __m256i rows[PT_MAX_CELL];
        UNROLLED for (int i = 0; i < width; i++) rows[i] = _mm256_loadu2_m128i(from + width + i, from + i);
        rotate_positions(rows, width, 4);
        UNROLLED for (int i = 0; i < width; i++) _mm256_storeu_si256((void *)(to[i] + first), rows[i]);
    }
}

AVX2 PT_INLINE void unshuffle_width(uint8_t *cells, uint8_t *const *planes, int64_t at, int64_t count, int width) {
    const uint8_t *from[PT_MAX_CELL];
    UNROLLED for (int i = 0; i < width; i++) from[i] = planes[i] + at;
    for (int64_t done = 0; done < count; done += CELLS) {
        int64_t first = pt_min(done, count - CELLS);
        if (first < prefetch_end(count)) prefetch_step(cells + (first + AHEAD) * width, width);
        __m256i_u *to = (void *)(cells + first * width);
        __m256i rows[PT_MAX_CELL];
        UNROLLED for (int i = 0; i < width; i++) rows[i] = _mm256_loadu_si256((const void *)(from[i] + first));
        rotate_positions(rows, width, __builtin_ctz((unsigned)width));
        UNROLLED for (int i = 0; i < width; i += 2) {
            _mm256_storeu_si256(to + i / 2, _mm256_permute2x128_si256(rows[i], rows[i + 1], 0x20));
            _mm256_storeu_si256(to + (i + width) / 2, _mm256_permute2x128_si256(rows[i], rows[i + 1], 0x31));
        }
    }
}

AVX2 static void shuffle(uint8_t *const *planes, int64_t at, const uint8_t *cells, int64_t count, int width) {
    switch (count < CELLS ? 0 : width) {
    case 2: shuffle_width(planes, at, cells, count, 2); break;
    case 4: shuffle_width(planes, at, cells, count, 4); break;
    case 8: shuffle_width(planes, at, cells, count, 8); break;
    case 16: shuffle_width(planes, at, cells, count, 16); break;
    default: pt_portable_kernels.shuffle(planes, at, cells, count, width);
    }
}

AVX2 static void unshuffle(uint8_t *cells, uint8_t *const *planes, int64_t at, int64_t count, int width) {
    switch (count < CELLS ? 0 : width) {
    case 2: unshuffle_width(cells, planes, at, count, 2); break;
    case 4: unshuffle_width(cells, planes, at, count, 4); break;
    case 8: unshuffle_width(cells, planes, at, count, 8); break;
    case 16: unshuffle_width(cells, planes, at, count, 16); break;
    default: pt_portable_kernels.unshuffle(cells, planes, at, count, width);
    }
}

/* Each plane's bytes are first dealt to the quarters of its register, so that zipping leaves the cells in order. */
AVX512 PT_INLINE void wide_unshuffle_width(uint8_t *cells, uint8_t *const *planes, int64_t at, int64_t count,
                                           int width) {
    uint16_t order[CELLS];
    const int run = 8 / width; /* pairs of bytes of a plane that make a quarter of a register of cells */
    _Pragma("GCC unroll 32") for (int i = 0; i < CELLS; i++) order[i] =
        (uint16_t)((i % 8 / run * 4 + i / 8) * run + i % run);
    const __m512i dealing = _mm512_loadu_si512(order);
    const uint8_t *from[PT_MAX_CELL];
    UNROLLED for (int i = 0; i < width; i++) from[i] = planes[i] + at;
    for (int64_t done = 0; done < count; done += WIDE_CELLS) {
        int64_t first = pt_min(done, count - WIDE_CELLS);
        __m512i rows[PT_MAX_CELL], zipped[PT_MAX_CELL];
        UNROLLED for (int i = 0; i < width; i++) {
            __builtin_prefetch(from[i] + first + AHEAD);
            rows[i] = _mm512_permutexvar_epi16(dealing, _mm512_loadu_si512(from[i] + first));
        }
        UNROLLED for (int turn = 1; turn < width; turn *= 2) {
            UNROLLED for (int i = 0; i < width; i += 2) {
                zipped[i] = _mm512_unpacklo_epi8(rows[i / 2], rows[(i + width) / 2]);
                zipped[i + 1] = _mm512_unpackhi_epi8(rows[i / 2], rows[(i + width) / 2]);
            }
            UNROLLED for (int i = 0; i < width; i++) rows[i] = zipped[i];
        }
        UNROLLED for (int i = 0; i < width; i++) _mm512_storeu_si512(cells + first * width + i * WIDE_CELLS, rows[i]);
    }
}

/* Long runs wait for memory, so wider registers would not help them. */
AVX512 static void wide_unshuffle(uint8_t *cells, uint8_t *const *planes, int64_t at, int64_t count, int width) {
    switch (count < WIDE_CELLS || prefetch_end(count) ? 0 : width) {
    case 2: wide_unshuffle_width(cells, planes, at, count, 2); break;
    case 4: wide_unshuffle_width(cells, planes, at, count, 4); break;
    case 8: wide_unshuffle_width(cells, planes, at, count, 8); break;
    default: unshuffle(cells, planes, at, count, width);
    }
}

AVX2 static void swap(uint8_t *to, const uint8_t *from, int64_t count, int width) {
    pt_swap_any(to, from, count, width);
}

AVX2 static void singles(float *to, const void *cells, pt_type type, float marker, int64_t count) {
    pt_singles_any(to, cells, type, marker, count);
}

AVX2 static void fold(pt_fold kind, const pt_tally *tally, const pt_strip *strip, int64_t lanes) {
    pt_fold_any(kind, tally, strip, lanes);
}

AVX2 static void merge(pt_fold kind, const pt_tally *earlier, const pt_tally *later, int64_t count) {
    pt_merge_any(kind, earlier, later, count);
}

AVX512 static void wide_singles(float *to, const void *cells, pt_type type, float marker, int64_t count) {
    pt_singles_any(to, cells, type, marker, count);
}

AVX512 static void wide_fold(pt_fold kind, const pt_tally *tally, const pt_strip *strip, int64_t lanes) {
    pt_fold_any(kind, tally, strip, lanes);
}

AVX512 static void wide_merge(pt_fold kind, const pt_tally *earlier, const pt_tally *later, int64_t count) {
    pt_merge_any(kind, earlier, later, count);
}
#endif

const pt_kernels *pt_kernels_at(int index) {
#ifdef __x86_64__
    static const pt_kernels avx512 = {"avx512", shuffle, wide_unshuffle, swap, wide_singles, wide_fold, wide_merge};
    static const pt_kernels avx2 = {"avx2", shuffle, unshuffle, swap, singles, fold, merge};
    bool has_avx512 =
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    if (has_avx512 && index-- == 0) return &avx512;
    if (__builtin_cpu_supports("avx2") && index-- == 0) return &avx2;
#endif
    return index == 0 ? &pt_portable_kernels : NULL;
}
