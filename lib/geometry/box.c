#include "lib/geometry/box.h"

void pt_box_whole(pt_box *box, int ndim, const int64_t *shape) {
    box->ndim = ndim;
    for (int d = 0; d < ndim; d++) {
        box->low[d] = 0;
        box->high[d] = shape[d];
    }
}

void pt_box_extent(const pt_box *box, int64_t *extent) {
    for (int d = 0; d < box->ndim; d++) extent[d] = box->high[d] - box->low[d];
}

int64_t pt_box_cells(const pt_box *box) {
    int64_t cells = 1;
    for (int d = 0; d < box->ndim; d++) cells = pt_times(cells, pt_max(0, box->high[d] - box->low[d]));
    return cells;
}

bool pt_box_contains(const pt_box *outer, const pt_box *inner) {
    for (int d = 0; d < outer->ndim; d++)
        if (inner->low[d] < outer->low[d] || inner->high[d] > outer->high[d]) return false;
    return true;
}

bool pt_box_meets(const pt_box *box, const pt_box *other) {
    for (int d = 0; d < box->ndim; d++)
        if (pt_max(box->low[d], other->low[d]) >= pt_min(box->high[d], other->high[d])) return false;
    return true;
}

void pt_box_widen(pt_box *box, const pt_box *other) {
    for (int d = 0; d < box->ndim; d++) {
        box->low[d] = pt_min(box->low[d], other->low[d]);
        box->high[d] = pt_max(box->high[d], other->high[d]);
    }
}

bool pt_box_clip(pt_box *box, const pt_box *other) {
    bool some = true;
    for (int d = 0; d < box->ndim; d++) {
        box->low[d] = pt_max(box->low[d], other->low[d]);
        box->high[d] = pt_max(box->low[d], pt_min(box->high[d], other->high[d]));
        some = some && box->low[d] < box->high[d];
    }
    return some;
}

int pt_box_subtract(const pt_box *box, const pt_box *hole, pt_box *rest) {
    pt_box common = *box, core = *box;
    if (!pt_box_clip(&common, hole)) {
        rest[0] = *box;
        return 1;
    }
    int count = 0;
    for (int d = 0; d < box->ndim; d++) {
        if (core.low[d] < common.low[d]) {
            rest[count] = core;
            rest[count++].high[d] = core.low[d] = common.low[d];
        }
        if (core.high[d] > common.high[d]) {
            rest[count] = core;
            rest[count++].low[d] = core.high[d] = common.high[d];
        }
    }
    return count;
}

bool pt_box_first(const pt_box *box, int64_t *at) {
    for (int d = 0; d < box->ndim; d++) at[d] = box->low[d];
    return pt_box_cells(box) > 0;
}

bool pt_box_next(const pt_box *box, int64_t *at) {
    for (int d = box->ndim - 1; d >= 0; d--) {
        if (++at[d] < box->high[d]) return true;
        at[d] = box->low[d];
    }
    return false;
}

int64_t pt_box_position(const pt_box *box, const int64_t *at) {
    int64_t position = 0;
    for (int d = 0; d < box->ndim; d++) position = position * (box->high[d] - box->low[d]) + at[d] - box->low[d];
    return position;
}

void pt_box_point(const pt_box *box, int64_t position, int64_t *at) {
    for (int d = box->ndim - 1; d >= 0; d--) {
        int64_t extent = box->high[d] - box->low[d];
        at[d] = box->low[d] + position % extent;
        position /= extent;
    }
}

void pt_box_run(const pt_box *box, int64_t first, int64_t end, pt_box *run) {
    run->ndim = box->ndim;
    pt_box_point(box, first, run->low);
    int64_t rows = end - first;
    bool whole_so_far = true;
    for (int d = box->ndim - 1; d >= 0; d--) {
        int64_t extent = box->high[d] - box->low[d];
        int64_t taken = whole_so_far ? pt_min(rows, box->high[d] - run->low[d]) : 1;
        run->high[d] = run->low[d] + taken;
        whole_so_far = whole_so_far && taken == extent;
        rows /= extent;
    }
}
