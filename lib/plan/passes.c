#include "lib/plan/passes.h"

/* Where grids do not line up, tiles on a pass's border are read twice. This many along an axis keep that share low. */
enum { TILES_BETWEEN_BORDERS = 8 };

void pt_side_tile(const pt_copy_side *side, int64_t *cells) {
    const pt_view *view = &side->view;
    for (int d = 0; d < view->ndim; d++)
        if (!pt_view_hides(view, d))
            *cells++ = pt_clamp(pt_divide_up(side->grid->tile[d], view->step[d]), 1, pt_max(1, view->length[d]));
}

/* For each of the target's own axes. */
typedef struct {
    int64_t source, target; /* cells of a tile */
    bool regular;           /* both grids start at the view's first cell, and keep step */
} axis_pair;

static bool is_regular(const pt_copy_side *side, int axis) {
    const pt_view *view = &side->view;
    return view->step[axis] == 1 && view->start[axis] % side->grid->tile[axis] == 0 &&
           !pt_grid_is_uneven(side->grid, axis);
}

static void pair_axes(const pt_copy_side *source, const pt_copy_side *target, axis_pair *pairs) {
    int64_t source_tile[PT_MAX_DIMS], target_tile[PT_MAX_DIMS];
    pt_side_tile(source, source_tile);
    pt_side_tile(target, target_tile);
    for (int d = 0, visible = 0, other = 0; d < target->view.ndim; d++) {
        pairs[d] = (axis_pair){1, 1, true};
        if (pt_view_hides(&target->view, d)) continue;
        while (pt_view_hides(&source->view, other)) other++;
        bool regular = is_regular(source, other++) && is_regular(target, d);
        pairs[d] = (axis_pair){source_tile[visible], target_tile[visible], regular};
        visible++;
    }
}

static bool lines_up(axis_pair pair) {
    return pair.regular && (pair.source % pair.target == 0 || pair.target % pair.source == 0);
}

int64_t pt_source_tiles_per_tile(const pt_copy_side *source, const pt_copy_side *target) {
    axis_pair pairs[PT_MAX_DIMS];
    pair_axes(source, target, pairs);
    int64_t tiles = 1;
    for (int d = 0; d < target->view.ndim; d++)
        tiles = pt_times(tiles,
                         pt_min(pairs[d].target, pt_divide_up(pairs[d].target, pairs[d].source) + !lines_up(pairs[d])));
    return tiles;
}

/* Widens a pass toward `goal` by multiples of `unit`, last axis first, within `most` tiles. */
static void widen(pt_passes *plan, int ndim, const int64_t *goal, const int64_t *unit, const int64_t *length,
                  int64_t most) {
    for (int d = ndim - 1; d >= 0; d--) {
        int64_t step = pt_max(1, unit[d]), room = most / (pt_product(ndim, plan->span) / plan->span[d]);
        int64_t wanted = pt_min(length[d], pt_round_up(pt_min(goal[d], length[d]), step));
        plan->span[d] = pt_max(plan->span[d], wanted <= room ? wanted : room - room % step);
    }
}

/* Passes start at a group's first tile. */
static int64_t first_pick(const pt_passes *plan, int axis) {
    return plan->picks.low[axis] - plan->picks.low[axis] % plan->target.grid->group[axis];
}

static void choose_unit(pt_passes *plan, int64_t most) {
    int ndim = plan->picks.ndim;
    int64_t units = 1;
    for (int d = 0; d < ndim; d++) {
        plan->unit[d] = pt_min(plan->span[d], plan->target.grid->group[d]);
        units *= pt_divide_up(plan->span[d], plan->unit[d]);
    }
    int64_t tiles = pt_product(ndim, plan->span), even = pt_divide_up(tiles, plan->ranks);
    plan->rank_tiles = pt_divide_up(units, plan->ranks) * pt_product(ndim, plan->unit);
    if (plan->rank_tiles <= pt_min(most, even + even / 4)) return;
    for (int d = 0; d < ndim; d++) plan->unit[d] = 1;
    plan->rank_tiles = even;
}

void pt_passes_plan(pt_passes *plan, const pt_copy_side *source, const pt_copy_side *target, int ranks, int64_t most,
                    int64_t enough) {
    *plan = (pt_passes){*target, .ranks = ranks};
    const int64_t *group = target->grid->group;
    pt_box cells;
    pt_view_box(&target->view, &cells);
    pt_view_picks(&target->view, target->grid, &cells, &plan->picks);
    int ndim = target->view.ndim;
    axis_pair pairs[PT_MAX_DIMS];
    pair_axes(source, target, pairs);
    int64_t length[PT_MAX_DIMS] = {0}, ones[PT_MAX_DIMS] = {0}, base[PT_MAX_DIMS];
    int64_t once[PT_MAX_DIMS] = {0}, seldom[PT_MAX_DIMS] = {0};
    for (int d = 0; d < ndim; d++) {
        length[d] = plan->picks.high[d] - first_pick(plan, d);
        plan->span[d] = ones[d] = 1;
        once[d] = pt_divide_up(pairs[d].source, pairs[d].target);
        seldom[d] = lines_up(pairs[d]) ? 1 : pt_divide_up(TILES_BETWEEN_BORDERS * pairs[d].source, pairs[d].target);
    }
    int64_t capacity = pt_times(most, ranks);
    widen(plan, ndim, group, ones, length, capacity);
    int64_t group_tiles = pt_product(ndim, plan->span);
    widen(plan, ndim, once, group, length, capacity);
    widen(plan, ndim, seldom, group, length, capacity);
    memcpy(base, plan->span, sizeof base);
    widen(plan, ndim, length, base, length, pt_min(capacity, pt_times(pt_max(enough, group_tiles), ranks)));
    choose_unit(plan, most);
    for (int d = 0; d < ndim; d++) length[d] = pt_divide_up(length[d], plan->span[d]);
    pt_box_whole(&plan->passes, ndim, length);
}

/* The cells of a box of units, counted from the corner of a pass. */
static bool unit_cells(const pt_passes *plan, const pt_box *pass, const pt_box *units, pt_box *cells) {
    pt_box picks = *pass, tiles = *pass;
    for (int d = 0; d < pass->ndim; d++) {
        picks.low[d] = pass->low[d] + units->low[d] * plan->unit[d];
        picks.high[d] = pt_min(pass->high[d], pass->low[d] + units->high[d] * plan->unit[d]);
    }
    if (!pt_box_clip(&picks, &plan->picks)) return false;
    for (int d = 0; d < pass->ndim; d++) picks.high[d]--;
    pt_view_tile(&plan->target.view, plan->target.grid, picks.low, tiles.low);
    pt_view_tile(&plan->target.view, plan->target.grid, picks.high, tiles.high);
    for (int d = 0; d < pass->ndim; d++) tiles.high[d]++;
    return pt_view_cells(&plan->target.view, plan->target.grid, &tiles, cells);
}

int pt_pass_boxes(const pt_passes *plan, const int64_t *pass, int rank, pt_box boxes[2 * PT_MAX_DIMS + 1]) {
    pt_box picks = plan->picks, units = {.ndim = picks.ndim};
    for (int d = 0; d < picks.ndim; d++) {
        picks.low[d] = first_pick(plan, d) + pass[d] * plan->span[d];
        picks.high[d] = pt_min(picks.high[d], picks.low[d] + plan->span[d]);
        units.high[d] = pt_divide_up(picks.high[d] - picks.low[d], plan->unit[d]);
    }
    int count = 0;
    /* Units that are left over go to the last ranks, which have the short ones at the array's end. */
    int64_t total = pt_box_cells(&units), end = total - pt_share_start(total, plan->ranks - rank - 1, plan->ranks);
    for (int64_t first = total - pt_share_start(total, plan->ranks - rank, plan->ranks); first < end;) {
        pt_box run;
        pt_box_run(&units, first, end, &run);
        first += pt_box_cells(&run);
        count += unit_cells(plan, &picks, &run, &boxes[count]);
    }
    return count;
}
