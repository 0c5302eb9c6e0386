#include "lib/plan/sequence.h"

void pt_sequence_init(pt_sequence *sequence, const pt_grid *grid, const pt_box *cells, bool by_column) {
    *sequence = (pt_sequence){*grid, *cells, *cells, by_column, .group_tiles = pt_product(grid->ndim, grid->group)};
    for (int d = 0; d < grid->ndim; d++) {
        int64_t length = grid->tile[d] * grid->group[d];
        sequence->groups.low[d] = cells->low[d] / length;
        sequence->groups.high[d] = pt_divide_up(cells->high[d], length);
        sequence->grid.shape[d] = sequence->groups.high[d] * length;
    }
    sequence->count = pt_box_cells(&sequence->groups) * sequence->group_tiles;
}

/* The array's axis that is the `i`th slowest among groups. */
static int group_axis(const pt_sequence *sequence, int i) {
    return sequence->by_column ? sequence->grid.ndim - 1 - i : i;
}

static int64_t groups_along(const pt_sequence *sequence, int axis) {
    return sequence->groups.high[axis] - sequence->groups.low[axis];
}

void pt_sequence_tile(const pt_sequence *sequence, int64_t position, int64_t *tile) {
    const pt_grid *grid = &sequence->grid;
    for (int i = grid->ndim - 1; i >= 0; i--) {
        int d = grid->order[i];
        tile[d] = position % grid->group[d];
        position /= grid->group[d];
    }
    for (int i = grid->ndim - 1; i >= 0; i--) {
        int d = group_axis(sequence, i);
        tile[d] += (sequence->groups.low[d] + position % groups_along(sequence, d)) * grid->group[d];
        position /= groups_along(sequence, d);
    }
}

int64_t pt_sequence_position(const pt_sequence *sequence, const int64_t *tile) {
    const pt_grid *grid = &sequence->grid;
    int64_t position = 0;
    for (int i = 0; i < grid->ndim; i++) {
        int d = group_axis(sequence, i);
        position = position * groups_along(sequence, d) + tile[d] / grid->group[d] - sequence->groups.low[d];
    }
    for (int i = 0; i < grid->ndim; i++) {
        int d = grid->order[i];
        position = position * grid->group[d] + tile[d] % grid->group[d];
    }
    return position;
}

bool pt_sequence_tile_cells(const pt_sequence *sequence, const int64_t *tile, pt_box *cells) {
    pt_box tiles;
    pt_box_unit(&tiles, sequence->grid.ndim, tile);
    pt_grid_cells(&sequence->grid, &tiles, cells);
    return pt_box_clip(cells, &sequence->cells);
}

/* A position is a number whose digits are a tile's place in its group and then the group's in the box. The run widens
 * digit by digit, from the lowest, for as long as it takes in all of one. */
void pt_sequence_run(const pt_sequence *sequence, int64_t first, int64_t end, pt_box *tiles) {
    const pt_grid *grid = &sequence->grid;
    int64_t tile[PT_MAX_DIMS], size = 1;
    pt_sequence_tile(sequence, first, tile);
    pt_box_unit(tiles, grid->ndim, tile);
    for (int digit = 2 * grid->ndim - 1; digit >= 0; digit--) {
        bool inner = digit >= grid->ndim;
        int d = inner ? grid->order[digit - grid->ndim] : group_axis(sequence, digit);
        int64_t base = inner ? grid->group[d] : groups_along(sequence, d);
        int64_t taken = pt_min(base - first / size % base, (end - first) / size);
        tiles->high[d] = tiles->low[d] + taken * (inner ? 1 : grid->group[d]);
        if (taken < base) return;
        size *= base;
    }
}
