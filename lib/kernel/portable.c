#include "lib/kernel/folds.h"
#include "lib/kernel/swaps.h"

/* With a constant width, compilers turn these into interleaving loads and stores, such as Arm's ld4 and st4. */
PT_INLINE void shuffle_width(uint8_t *const *planes, int64_t at, const uint8_t *restrict cells, int64_t count,
                             int width) {
    for (int byte = 0; byte < width; byte++) {
        uint8_t *restrict plane = planes[byte] + at;
        for (int64_t i = 0; i < count; i++) plane[i] = cells[i * width + byte];
    }
}

PT_INLINE void unshuffle_width(uint8_t *restrict cells, uint8_t *const *planes, int64_t at, int64_t count, int width) {
    const uint8_t *from[PT_MAX_CELL];
    for (int byte = 0; byte < width; byte++) from[byte] = planes[byte] + at;
    for (int64_t i = 0; i < count; i++)
        for (int byte = 0; byte < width; byte++) cells[i * width + byte] = from[byte][i];
}

static void shuffle(uint8_t *const *planes, int64_t at, const uint8_t *cells, int64_t count, int width) {
    switch (width) {
    case 1: memcpy(planes[0] + at, cells, (size_t)count); break;
    case 2: shuffle_width(planes, at, cells, count, 2); break;
    case 4: shuffle_width(planes, at, cells, count, 4); break;
    case 8: shuffle_width(planes, at, cells, count, 8); break;
    default: shuffle_width(planes, at, cells, count, width);
    }
}

static void unshuffle(uint8_t *cells, uint8_t *const *planes, int64_t at, int64_t count, int width) {
    switch (width) {
    case 1: memcpy(cells, planes[0] + at, (size_t)count); break;
    case 2: unshuffle_width(cells, planes, at, count, 2); break;
    case 4: unshuffle_width(cells, planes, at, count, 4); break;
    case 8: unshuffle_width(cells, planes, at, count, 8); break;
    default:
        for (int byte = 0; byte < width; byte++)
            for (int64_t i = 0; i < count; i++) cells[i * width + byte] = planes[byte][at + i];
    }
}

static void swap(uint8_t *to, const uint8_t *from, int64_t count, int width) {
    pt_swap_any(to, from, count, width);
}

static void singles(float *to, const void *cells, pt_type type, float marker, int64_t count) {
    pt_singles_any(to, cells, type, marker, count);
}

static void fold(pt_fold kind, const pt_tally *tally, const pt_strip *strip, int64_t lanes) {
    pt_fold_any(kind, tally, strip, lanes);
}

static void merge(pt_fold kind, const pt_tally *earlier, const pt_tally *later, int64_t count) {
    pt_merge_any(kind, earlier, later, count);
}

const pt_kernels pt_portable_kernels = {"portable", shuffle, unshuffle, swap, singles, fold, merge};
