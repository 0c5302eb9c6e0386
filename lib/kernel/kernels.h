/* The inner loops, in portable C and for AVX2 and AVX-512. All give the same bits. */
#ifndef PT_KERNELS_H
#define PT_KERNELS_H

#include "lib/base/type.h"

/* What a tally keeps of its values, beside their count. */
typedef enum {
    PT_FOLD_SUM, /* first: the sum */
    PT_FOLD_MIN,
    PT_FOLD_MAX,
    PT_FOLD_MOMENTS,   /* first: the mean; second: the sum of squared distances from it */
    PT_FOLD_WHOLE_SUM, /* the exact sum is first + second * 2^32 */
    PT_FOLD_WHOLE_MIN,
    PT_FOLD_WHOLE_MAX
} pt_fold;

/* Tallies side by side. The slots are doubles, or int64_t for the folds of whole numbers. */
typedef struct {
    int64_t *count;
    void *first, *second;
} pt_tally;

/* Values for a fold: PT_F32 or PT_F64, where NaN is missing; or PT_I64 or PT_U64, with a mask of 0 or -1 for each. */
typedef struct {
    pt_type type;
    const void *values;
    const int64_t *present;
    int64_t count;
} pt_strip;

/* Whether a float holds every value of the type. Folds of floats give the bits that those of doubles would. */
static inline bool pt_fits_single(pt_type type) {
    return type == PT_F32 || type == PT_I16 || type == PT_U16 || type == PT_I8 || type == PT_U8;
}

typedef struct {
    const char *name;
    /* Byte b of cell i is planes[b][at + i]. */
    void (*shuffle)(uint8_t *const *planes, int64_t at, const uint8_t *cells, int64_t count, int width);
    void (*unshuffle)(uint8_t *cells, uint8_t *const *planes, int64_t at, int64_t count, int width);
    /* Reverses the bytes of each cell. */
    void (*swap)(uint8_t *to, const uint8_t *from, int64_t count, int width);
    /* Makes floats of cells that pt_fits_single, and NaN of those that equal `marker`. Floats may be made in place. */
    void (*singles)(float *to, const void *cells, pt_type type, float marker, int64_t count);
    /* Adds value i to tally i % lanes, in order. */
    void (*fold)(pt_fold fold, const pt_tally *tally, const pt_strip *strip, int64_t lanes);
    /* Adds each of `count` later tallies to its earlier one. */
    void (*merge)(pt_fold fold, const pt_tally *earlier, const pt_tally *later, int64_t count);
} pt_kernels;

extern const pt_kernels pt_portable_kernels;

/* Those that this processor runs, from the fastest to the portable ones, and then NULL. */
const pt_kernels *pt_kernels_at(int index);

#endif
