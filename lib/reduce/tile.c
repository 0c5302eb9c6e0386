/* Reduces a tile a strip at a time, so that the unshuffled values and their tallies never leave the nearest cache. */
#include <math.h>

#include "lib/cells/runs.h"
#include "lib/reduce/reduction.h"

enum { MOST_LANES = 512, CELLS_PER_LANE = 8 };

typedef struct {
    const pt_kernels *kernels;
    const pt_reduction *reduction;
    const pt_cells *cells;
    pt_cells mask; /* its data is NULL where there is none */
    int markers;
    int64_t whole_marker[PT_MAX_MARKERS];
    double real_marker[PT_MAX_MARKERS][2];
    pt_strip_buffer loaded;
    uint8_t passes[PT_STRIP]; /* the mask of those */
    float single[PT_STRIP];
    double real[2][PT_STRIP];
    int64_t whole[PT_STRIP], present[PT_STRIP];
} reducer;

static void widen_markers(reducer *r) {
    const pt_reduction *reduction = r->reduction;
    r->markers = reduction->markers;
    r->real_marker[0][0] = NAN; /* which no cell equals */
    for (int i = 0; i < r->markers; i++) {
        const uint8_t *marker = reduction->marker[i].bytes;
        if (pt_type_is_whole(reduction->type)) pt_widen_whole(&r->whole_marker[i], marker, reduction->type, 1);
        for (int half = 0; half < pt_reduction_halves(reduction); half++)
            pt_widen_real(&r->real_marker[i][half], marker, reduction->type, half, 1);
    }
}

static pt_strip whole_strip(reducer *r, const uint8_t *cells, int64_t count) {
    pt_widen_whole(r->whole, cells, r->reduction->type, count);
    for (int64_t i = 0; i < count; i++) r->present[i] = -1;
    for (int m = 0; m < r->markers; m++) {
        int64_t marker = r->whole_marker[m];
        for (int64_t i = 0; i < count; i++) r->present[i] = r->whole[i] == marker ? 0 : r->present[i];
    }
    bool is_u64 = r->reduction->type == PT_U64;
    if (is_u64 && r->reduction->fold != PT_FOLD_WHOLE_SUM)
        for (int64_t i = 0; i < count; i++) r->whole[i] ^= INT64_MIN;
    return (pt_strip){is_u64 ? PT_U64 : PT_I64, r->whole, r->present, count};
}

static void mask_complex(reducer *r, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        bool missing = isnan(r->real[0][i]) || isnan(r->real[1][i]);
        for (int m = 0; m < r->markers; m++)
            missing = missing || (r->real[0][i] == r->real_marker[m][0] && r->real[1][i] == r->real_marker[m][1]);
        if (missing) r->real[0][i] = r->real[1][i] = NAN;
    }
}

static void mask_real(reducer *r, const uint8_t *cells, int64_t count) {
    double *values = r->real[0];
    pt_type type = r->reduction->type;
    if (r->markers && (type == PT_I64 || type == PT_U64)) { /* a double cannot tell such neighbours apart */
        whole_strip(r, cells, count);
        for (int64_t i = 0; i < count; i++) values[i] = r->present[i] ? values[i] : NAN;
        return;
    }
    for (int m = 0; m < r->markers; m++) {
        double marker = r->real_marker[m][0];
        for (int64_t i = 0; i < count; i++) values[i] = values[i] == marker ? NAN : values[i];
    }
}

/* Turns up to PT_STRIP cells into what the fold takes, for each half. */
static void make_strips(reducer *r, const uint8_t *cells, int64_t count, pt_strip strips[2]) {
    pt_type type = r->reduction->type;
    if (r->reduction->fold >= PT_FOLD_WHOLE_SUM) {
        strips[0] = whole_strip(r, cells, count);
    } else if (!r->markers && (type == PT_F32 || type == PT_F64)) {
        strips[0] = (pt_strip){type, cells, NULL, count};
    } else if (pt_fits_single(type)) {
        r->kernels->singles(r->single, cells, type, (float)r->real_marker[0][0], count);
        for (int m = 1; m < r->markers; m++)
            r->kernels->singles(r->single, r->single, PT_F32, (float)r->real_marker[m][0], count);
        strips[0] = (pt_strip){PT_F32, r->single, NULL, count};
    } else {
        int halves = pt_reduction_halves(r->reduction);
        for (int half = 0; half < halves; half++) {
            pt_widen_real(r->real[half], cells, type, half, count);
            strips[half] = (pt_strip){PT_F64, r->real[half], NULL, count};
        }
        if (halves == 2)
            mask_complex(r, count);
        else
            mask_real(r, cells, count);
    }
}

#define NAN_UNLESS_PASSED(word, nan, to)                                                                               \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        word bits;                                                                                                     \
        memcpy(&bits, values + i * PT_SIZEOF(word), sizeof bits);                                                      \
        bits |= ((word)r->passes[i] - 1U) & (nan);                                                                     \
        memcpy(&(to)[i], &bits, sizeof bits);                                                                          \
    }

/* Makes the cells that fail look like missing ones. */
static void apply_mask(reducer *r, pt_strip *strip, int half) {
    const uint8_t *values = strip->values;
    int64_t count = strip->count;
    if (strip->present) {
        for (int64_t i = 0; i < count; i++) r->present[i] &= -(int64_t)r->passes[i];
    } else if (strip->type == PT_F32) {
        NAN_UNLESS_PASSED(uint32_t, 0x7fc00000U, r->single)
        strip->values = r->single;
    } else {
        NAN_UNLESS_PASSED(uint64_t, 0x7ff8000000000000U, r->real[half])
        strip->values = r->real[half];
    }
}

static void load_mask(reducer *r, int64_t at, int64_t stride, int64_t count, int64_t place) {
    if (r->mask.data) pt_cells_gather(r->kernels, &r->mask, at, stride, count, r->passes + place);
}

static void fold_cells(reducer *r, const uint8_t *cells, int64_t count, pt_partial into, int64_t first_lane,
                       int64_t lanes) {
    pt_strip strips[2];
    make_strips(r, cells, count, strips);
    for (int half = 0; half < pt_reduction_halves(r->reduction); half++) {
        if (r->mask.data) apply_mask(r, &strips[half], half);
        pt_tally tally = pt_partial_tally(r->reduction, into, half, first_lane);
        r->kernels->fold(r->reduction->fold, &tally, &strips[half], lanes);
    }
}

static void merge_range(const reducer *r, pt_partial into, int64_t to, pt_partial from, int64_t at, int64_t count) {
    for (int half = 0; half < pt_reduction_halves(r->reduction); half++) {
        pt_tally earlier = pt_partial_tally(r->reduction, into, half, to);
        pt_tally later = pt_partial_tally(r->reduction, from, half, at);
        r->kernels->merge(r->reduction->fold, &earlier, &later, count);
    }
}

typedef struct {
    int64_t slots[2 * 3 * MOST_LANES];
} lane_buffer;

/* The run is along a kept axis: each of its cells has a tally of its own. */
static void add_across(reducer *r, pt_partial partial, pt_axis run, const pt_walk *kept, pt_walk *reduced) {
    lane_buffer spaced;
    int64_t width = pt_type_size(r->reduction->type);
    for (int64_t done = 0; done < run.length; done += MOST_LANES) {
        int64_t some = pt_min(MOST_LANES, run.length - done), first = kept->at[1] + done * run.stride[1];
        bool adjacent = run.stride[1] == 1;
        pt_partial lanes = adjacent ? partial : (pt_partial){(uint8_t *)spaced.slots, some};
        if (!adjacent) pt_partial_clear(r->reduction, lanes);
        for (bool more = true; more;) {
            int64_t count = 0;
            for (; more && count + some <= PT_STRIP; count += some, more = pt_walk_next(reduced)) {
                int64_t at = kept->at[0] + reduced->at[0] + done * run.stride[0];
                pt_cells_gather(r->kernels, r->cells, at, run.stride[0], some, r->loaded.bytes + count * width);
                load_mask(r, at, run.stride[0], some, count);
            }
            fold_cells(r, r->loaded.bytes, count, lanes, adjacent ? first : 0, some);
        }
        for (int64_t i = 0; !adjacent && i < some; i++) merge_range(r, partial, first + i * run.stride[1], lanes, i, 1);
    }
}

/* The run is along a reduced axis: its cells are dealt to lanes, which then merge in pairs. */
static void add_along(reducer *r, pt_partial partial, pt_axis run, const pt_walk *kept, pt_walk *reduced) {
    int64_t cells = run.length, count = 1;
    for (int d = 0; d < reduced->ndim; d++) cells *= reduced->axes[d].length;
    while (count < pt_min(MOST_LANES, pt_min(run.length, cells / CELLS_PER_LANE))) count *= 2;
    lane_buffer buffer;
    pt_partial lanes = {(uint8_t *)buffer.slots, count};
    pt_partial_clear(r->reduction, lanes);
    do {
        for (int64_t done = 0; done < run.length; done += PT_STRIP) {
            int64_t some = pt_min(PT_STRIP, run.length - done),
                    at = kept->at[0] + reduced->at[0] + done * run.stride[0];
            load_mask(r, at, run.stride[0], some, 0);
            fold_cells(r, pt_cells_load(r->kernels, r->cells, at, run.stride[0], some, &r->loaded), some, lanes, 0,
                       count);
        }
    } while (pt_walk_next(reduced));
    for (count /= 2; count > 0; count /= 2) merge_range(r, lanes, 0, lanes, count, count);
    merge_range(r, partial, kept->at[1], lanes, 0, 1);
}

static bool is_missing(reducer *r) {
    pt_strip strips[2];
    make_strips(r, r->cells->data, 1, strips);
    if (strips[0].present) return !strips[0].present[0];
    double value;
    pt_widen_real(&value, strips[0].values, strips[0].type, 0, 1);
    return isnan(value);
}

void pt_partial_add(const pt_kernels *kernels, const pt_reduction *reduction, pt_partial partial, const pt_region *tile,
                    const pt_box *box, const uint8_t *mask, unsigned reduced_axes) {
    reducer r;
    r.kernels = kernels;
    r.reduction = reduction;
    r.cells = &tile->cells;
    r.mask = (pt_cells){PT_U8, .data = (uint8_t *)mask};
    widen_markers(&r);
    if (tile->cells.constant && is_missing(&r)) return;

    /* Side 0 is the tile, and side 1 the tallies, where a reduced axis has no stride. */
    pt_walk all = {0}, kept = {.at = {tile->offset, 0}}, reduced = {0};
    int64_t stride = 1;
    for (int d = box->ndim - 1; d >= 0; d--) {
        int64_t length = box->high[d] - box->low[d];
        bool is_reduced = reduced_axes >> d & 1;
        pt_walk_add(&all, length, tile->stride[d], is_reduced ? 0 : stride);
        if (!is_reduced) stride *= length;
    }
    pt_axis run = pt_walk_take_run(&all);
    for (const pt_axis *axis = all.axes; axis < all.axes + all.ndim; axis++)
        pt_walk_add(axis->stride[1] ? &kept : &reduced, axis->length, axis->stride[0], axis->stride[1]);
    do {
        (run.stride[1] ? add_across : add_along)(&r, partial, run, &kept, &reduced);
    } while (pt_walk_next(&kept));
}
