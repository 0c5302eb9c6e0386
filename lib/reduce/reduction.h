/* Reductions: from tiles to partial results, and from those to the result's cells. */
#ifndef PT_REDUCTION_H
#define PT_REDUCTION_H

#include "lib/cells/cells.h"

typedef enum { PT_SUM, PT_MEAN, PT_MIN, PT_MAX, PT_PRESENT, PT_VAR, PT_STD } pt_statistic;

enum { PT_MAX_MARKERS = 8 };

typedef struct {
    pt_statistic statistic;
    int64_t ddof;
    pt_type type; /* how to take the stored bits */
    /* Stored values that stand for missing ones, beside NaN. */
    int markers;
    pt_value marker[PT_MAX_MARKERS];
    /* A value is stored * scale + offset. That is applied to the result, and not to each cell. */
    bool packed;
    double scale, offset;
    double divisor; /* 0, or the power of ten that a decimal is divided by instead: 35 * 0.01 is not 0.35 */
    bool masked;    /* a condition may leave cells out */

    /* Set by pt_reduction_prepare. */
    pt_fold fold;
    pt_type result_type;
} pt_reduction;

PT_MUST_USE bool pt_statistic_named(const char *name, pt_statistic *statistic, pt_error *err);
PT_MUST_USE bool pt_reduction_prepare(pt_reduction *reduction, pt_error *err);

/* The tallies of `cells` cells of the result, in `bytes`, which can travel between ranks as they are. */
typedef struct {
    uint8_t *bytes;
    int64_t cells;
} pt_partial;

int64_t pt_partial_size(const pt_reduction *reduction, int64_t cells);
void pt_partial_clear(const pt_reduction *reduction, pt_partial partial);
void pt_partial_merge(const pt_kernels *kernels, const pt_reduction *reduction, pt_partial earlier, pt_partial later);

/* The tallies from cell `at` on. A complex number has two sets, one for each `half`. */
pt_tally pt_partial_tally(const pt_reduction *reduction, pt_partial partial, int half, int64_t at);

static inline int pt_reduction_halves(const pt_reduction *reduction) {
    return pt_type_kind(reduction->type) == 'c' ? 2 : 1;
}

/* Adds a box of a tile to the tallies of its kept axes, which lie in row-major order. `reduced` has a bit for each
 * of the box's other axes. The order of the additions follows from the box and the strides alone. `mask` is NULL, or
 * lies like the tile's cells, with 0 for those that count as missing. */
void pt_partial_add(const pt_kernels *kernels, const pt_reduction *reduction, pt_partial partial, const pt_region *tile,
                    const pt_box *box, const uint8_t *mask, unsigned reduced);

/* Writes the result's cells. Fails where an integer sum does not fit its type. */
PT_MUST_USE bool pt_partial_finish(const pt_reduction *reduction, pt_partial partial, uint8_t *result, pt_error *err);

#endif
