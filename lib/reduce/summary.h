/* What is known of a tile's cells without fetching them. */
#ifndef PT_SUMMARY_H
#define PT_SUMMARY_H

#include "lib/reduce/reduction.h"

/* A stored value of a real type, widened by its kind. Booleans count as unsigned. */
typedef union {
    int64_t whole;
    uint64_t natural;
    double real;
} pt_wide;

static inline bool pt_wide_at_most(pt_wide a, pt_wide b, pt_type type) {
    char kind = pt_type_kind(type);
    return kind == 'f' ? a.real <= b.real : kind == 'i' ? a.whole <= b.whole : a.natural <= b.natural;
}

typedef enum {
    PT_SUMMARY_NONE,
    PT_SUMMARY_BOUNDS, /* present cells lie from `least` to `most`; the counts only tell which kinds there may be */
    PT_SUMMARY_EXACT
} pt_summary_kind;

/* A cell is present where it is neither NaN nor one of the markers of missing values. */
typedef struct {
    pt_wide least, most; /* of the present cells, if any. A zero `least` is -0.0 unless no cell is; `most` never is. */
    pt_wide sum;         /* of those too, where it was asked for. That of integers stops at the ends of its range. */
    int32_t present, nans, marked;
    pt_summary_kind kind;
} pt_summary;

typedef struct {
    bool wanted, sums;
    int markers;
    pt_value marker[PT_MAX_MARKERS];
    bool checked; /* an iterator compares each with its cells */
} pt_summary_recipe;

bool pt_summary_has_markers(const pt_summary_recipe *recipe, const pt_reduction *reduction);

/* Of a box of a tile, which may be empty. Its kind is PT_SUMMARY_NONE for complex cells. */
pt_summary pt_summarise(const pt_kernels *kernels, const pt_summary_recipe *recipe, const pt_region *tile,
                        const pt_box *box);

/* For two exact summaries of one stored tile's parts, or of a few tiles. */
void pt_summary_merge(pt_type type, pt_summary *all, const pt_summary *part);

#endif
