/* Kernels that find the least and the greatest of a run of cells, all with the same bits. */
#ifndef PT_RANGING_H
#define PT_RANGING_H

#include "lib/kernel/kernels.h"

enum { PT_MOST_RANGED = 2048, PT_MOST_MARKED_KEYS = 16, PT_GLANCE_STEP = 64, PT_SURVEY_STEP = 512 };

/* A cell's key is a signed integer of its width that sorts as the cell does, with -0.0 before 0.0. It is the cell's
 * bits, with those of `bias` turned over, and those of `flip` too where the top one is set. */
typedef struct {
    int width;
    int64_t bias, flip;
    int64_t lowest, highest; /* keys beyond these are NaN */
    int markers;
    int64_t marker[PT_MOST_MARKED_KEYS];
} pt_keying;

/* Whether no key between these two is NaN or a marker. */
static inline bool pt_keys_are_present(const pt_keying *keying, int64_t least, int64_t most) {
    bool present = least >= keying->lowest && most <= keying->highest;
    for (int m = 0; m < keying->markers; m++) present &= keying->marker[m] < least || keying->marker[m] > most;
    return present;
}

typedef struct {
    int64_t least, most; /* keys of the cells that are neither NaN nor markers, if any */
    int64_t nans, marked;
} pt_range;

/* What one pass of floating-point comparisons tells, which take the two zeros as equal. */
typedef struct {
    double least, most; /* infinity and its negative where all are NaN */
    int64_t nans;
    bool signs; /* some cell has its sign bit */
} pt_glance;

/* The top 16 bits of the least and the greatest key among PT_SURVEY_STEP floats, NaN included. */
typedef struct {
    int16_t least, most;
} pt_span;

typedef struct {
    /* Of 1 to PT_MOST_RANGED adjacent cells. */
    pt_range (*range)(const pt_keying *keying, const uint8_t *cells, int64_t count);
    /* Of a multiple of PT_GLANCE_STEP cells of float32 or float64 in byte planes. NULL where it would be no faster. */
    pt_glance (*glance)(uint8_t *const *planes, int64_t at, int64_t count, int width);
    /* Beside `glance`: from the two top planes of such cells. */
    void (*survey)(const uint8_t *second, const uint8_t *top, pt_span *spans, int64_t count);
    /* Beside it too: the sum of such cells. Its last bits follow from the order in which they are zipped. */
    double (*total)(uint8_t *const *planes, int64_t at, int64_t count, int width);
} pt_ranging;

/* Those for the same instructions as the other kernels. */
pt_ranging pt_ranging_for(const pt_kernels *kernels);

#endif
