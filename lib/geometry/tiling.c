#include "lib/geometry/tiling.h"

#include <inttypes.h>

#include "lib/base/text.h"

#define TILE_BYTES PT_MIB
#define SMALLEST_SHARD (8 * PT_MIB)
#define LARGEST_SHARD (128 * PT_MIB)

enum {
    SMALLEST_STEP = 256,  /* cells; anything less is a row of a table, not a field */
    GROWING_ROWS = 16384, /* cells of a tile that appends will rewrite many times */
    SHARD_TILES = 4096,   /* keeps the default index at 64 KiB */
    COUNTLESS = 1 << 30   /* stands in for the length of an empty axis, which will grow */
};

/* An even number of equal pieces needs no padding, and lines up with an axis that ranks have halved. That is worth
 * blocks of up to twice the size, or down to a third. */
static void cut_evenly(int ndim, const int64_t *length, int64_t most, int axis, int64_t *block) {
    int64_t pieces = pt_divide_up(length[axis], block[axis]), others = pt_product(ndim, block) / block[axis];
    for (int64_t tried = 0; pieces > 1 && tried <= pt_min(pieces, 128); tried++) {
        int64_t nearby = pieces + (tried % 2 ? -(tried + 1) / 2 : tried / 2),
                size = pt_times(others, length[axis] / pt_max(1, nearby));
        if (nearby < 2 || nearby % 2 || length[axis] % nearby || size > 2 * most || size < most / 3) continue;
        block[axis] = length[axis] / nearby;
        return;
    }
}

/* Cuts `length` units into blocks of about `most` units. It shortens the longest side first, in cells,
 * because ranks' boxes cut through fewer cubes than slabs. The last axis may be longer, to keep copies fast. */
static void cut_into_cubes(int ndim, const int64_t *length, const int64_t *unit, int64_t most, int64_t *block) {
    for (int d = 0; d < ndim; d++) block[d] = length[d];
    while (pt_product(ndim, block) > most) {
        int longest = -1;
        int64_t longest_cells = 0;
        for (int d = 0; d < ndim; d++) {
            int64_t cells = pt_times(pt_times(block[d], unit[d]), d == ndim - 1 ? 1 : 2);
            if (block[d] > 1 && cells > longest_cells) {
                longest = d;
                longest_cells = cells;
            }
        }
        if (longest < 0) break;
        int64_t pieces = pt_divide_up(length[longest], block[longest] - 1 - block[longest] / 16);
        block[longest] = pt_divide_up(length[longest], pieces);
    }
    for (int d = 0; d < ndim; d++) cut_evenly(ndim, length, most, d, block);
}

static void choose_tile(pt_grid *grid, const int64_t *length, int64_t most, const int64_t *source_tile) {
    int ndim = grid->ndim;
    int64_t unit[PT_MAX_DIMS] = {0}, units[PT_MAX_DIMS] = {0};
    /* Whole multiples of a source's tiles are copied in one pass. */
    for (int d = 0; d < ndim; d++) unit[d] = source_tile ? pt_min(source_tile[d], length[d]) : 1;
    if (pt_product(ndim, unit) > 16 * most)
        for (int d = 0; d < ndim; d++) unit[d] = 1;
    for (int d = 0; d < ndim; d++) units[d] = pt_divide_up(length[d], unit[d]);
    most = pt_max(1, most / pt_product(ndim, unit));

    /* Axes before the last three are steps, members and the like, which are read one at a time. */
    int first = 0;
    while (first < ndim - 3 && pt_product(ndim - first - 1, units + first + 1) > most) grid->tile[first++] = 1;
    int64_t row = pt_product(ndim - first - 1, units + first + 1);
    if (ndim > 0 && row <= most) {
        memcpy(grid->tile + first, units + first, (size_t)(ndim - first) * sizeof *units);
        grid->tile[first] = pt_divide_up(units[first], pt_divide_up(units[first], most / row));
    } else {
        cut_into_cubes(ndim - first, units + first, unit + first, most, grid->tile + first);
    }
    for (int d = 0; d < ndim; d++) grid->tile[d] = pt_min(grid->tile[d] * unit[d], length[d]);
}

static void choose_group(pt_grid *grid, const int64_t *length, int cell_size, int ranks, int64_t largest) {
    int ndim = grid->ndim;
    int64_t tiles[PT_MAX_DIMS];
    for (int d = 0; d < ndim; d++) tiles[d] = pt_divide_up(length[d], grid->tile[d]);
    /* Several shards a rank even out the writers' loads. */
    int64_t bytes = pt_times(pt_product(ndim, length), cell_size) / ranks / 8;
    bytes = pt_clamp(largest ? pt_min(bytes, largest) : bytes, SMALLEST_SHARD, LARGEST_SHARD);
    int64_t most = bytes / pt_times(pt_product(ndim, grid->tile), cell_size);
    cut_into_cubes(ndim, tiles, grid->tile, pt_clamp(most, 1, SHARD_TILES), grid->group);
}

/* Shrinks default tiles until they divide the shard that the user asked for. */
static void fit_tile_to_shard(pt_grid *grid, const int64_t *shard) {
    for (int d = 0; d < grid->ndim; d++) {
        int64_t smaller = pt_min(grid->tile[d], shard[d]), larger = smaller;
        while (shard[d] % smaller) smaller--;
        while (larger < 4 * grid->tile[d] && shard[d] % larger) larger++;
        bool too_small = 2 * smaller < grid->tile[d] && shard[d] % larger == 0;
        grid->tile[d] = too_small ? larger : smaller;
    }
}

static bool check_count(const char *key, const pt_option_list *list, int ndim, pt_error *err) {
    if (list->count < 0 || list->count == ndim) return true;
    return pt_fail(err, PT_E_ARGUMENT, "%s has %" PRId64 " numbers, but the array has %d dimensions", key, list->count,
                   ndim);
}

bool pt_tiling_order(pt_grid *grid, const pt_options *options, pt_error *err) {
    if (!check_count("order", &options->order, grid->ndim, err)) return false;
    for (int d = 0; d < options->order.count; d++) grid->order[d] = (int)options->order.at[d];
    return true;
}

static bool take_shard(pt_grid *grid, const int64_t *shard, pt_error *err) {
    for (int d = 0; d < grid->ndim; d++) {
        if (shard[d] % grid->tile[d])
            return pt_fail(err, PT_E_ARGUMENT, "the shard %s is not a whole number of tiles %s",
                           pt_phrase_shape(grid->ndim, shard).text, pt_phrase_shape(grid->ndim, grid->tile).text);
        grid->group[d] = shard[d] / grid->tile[d];
    }
    return true;
}

bool pt_tiling_choose(pt_grid *grid, int cell_size, const pt_options *options, const pt_tiling_hint *hint,
                      pt_error *err) {
    int ndim = grid->ndim;
    const pt_option_list *tile = &options->tile, *shard = &options->shard;
    if (!check_count("tile", tile, ndim, err) || !check_count("shard", shard, ndim, err) ||
        !pt_tiling_order(grid, options, err) || !pt_grid_check(grid, cell_size, err))
        return false;

    int64_t length[PT_MAX_DIMS] = {0};
    for (int d = 0; d < ndim; d++) length[d] = grid->shape[d] ? grid->shape[d] : d == 0 ? COUNTLESS : 1024;
    bool grows = ndim > 0 && grid->shape[0] == 0 && !hint->is_copy;
    bool by_steps = grows && (options->steps_per_shard != PT_AUTO || pt_product(ndim - 1, length + 1) >= SMALLEST_STEP);
    if (by_steps) length[0] = 1;

    if (tile->count >= 0) {
        memcpy(grid->tile, tile->at, sizeof grid->tile);
    } else {
        for (int d = 0; d < shard->count; d++) length[d] = pt_min(length[d], shard->at[d]);
        int64_t most = pt_min(TILE_BYTES / cell_size, grows && !by_steps ? GROWING_ROWS : PT_HUGE);
        choose_tile(grid, length, most, hint->source_tile);
        if (shard->count >= 0) fit_tile_to_shard(grid, shard->at);
    }
    if (shard->count >= 0 && !take_shard(grid, shard->at, err)) return false;
    if (shard->count == PT_AUTO) {
        choose_group(grid, length, cell_size, grows && !by_steps ? INT32_MAX : hint->ranks, hint->largest_shard);
        if (by_steps) grid->group[0] = pt_divide_up(pt_max(1, options->steps_per_shard), grid->tile[0]);
    }
    return pt_grid_check(grid, cell_size, err);
}

static int64_t group_bytes(const pt_grid *grid, int cell_size) {
    return pt_times(pt_times(pt_product(grid->ndim, grid->tile), pt_product(grid->ndim, grid->group)), cell_size);
}

/* Merges neighbouring groups along the axes from the last to `first`, so that shards hold whole steps where they can.
 * The result does not depend on ranks or budgets. Returns by how many times that divides their number. */
static int64_t merge_groups(pt_grid *grid, int cell_size, int first) {
    int ndim = grid->ndim;
    int64_t bytes = pt_clamp(pt_times(pt_product(ndim, grid->shape), cell_size) / 8, SMALLEST_SHARD, LARGEST_SHARD);
    int64_t before = 1, after = 1;
    for (int d = ndim - 1; d >= first; d--) {
        int64_t room = pt_min(bytes / group_bytes(grid, cell_size), SHARD_TILES / pt_product(ndim, grid->group));
        int64_t groups = pt_divide_up(pt_max(1, grid->shape[d]), grid->tile[d] * grid->group[d]);
        int64_t merged = pt_divide_up(groups, pt_max(1, room));
        grid->group[d] *= pt_divide_up(groups, merged);
        before = pt_times(before, groups);
        after = pt_times(after, merged);
    }
    return before / after;
}

bool pt_tiling_regroup(pt_grid *grid, int cell_size, bool sharded, const pt_options *options, pt_error *err) {
    const pt_option_list *shard = &options->shard;
    bool by_steps = options->steps_per_shard != PT_AUTO;
    if (shard->count == PT_NONE) return pt_fail(err, PT_E_ARGUMENT, "repacking makes shards, so shard cannot be none");
    if (shard->count >= 0 && by_steps) return pt_fail(err, PT_E_ARGUMENT, "give shard or steps_per_shard, not both");
    if (shard->count >= 0) {
        if (!check_count("shard", shard, grid->ndim, err) || !take_shard(grid, shard->at, err)) return false;
    } else if (by_steps && grid->ndim > 0) {
        grid->group[0] = pt_divide_up(options->steps_per_shard, grid->tile[0]);
        if (!sharded) merge_groups(grid, cell_size, 1);
    } else if (group_bytes(grid, cell_size) < SMALLEST_SHARD && pt_product(grid->ndim, grid->shape) > 0) {
        pt_grid merged = *grid;
        if (merge_groups(&merged, cell_size, 0) >= 2) *grid = merged;
    }
    return pt_grid_check(grid, cell_size, err);
}

bool pt_tiling_contiguous(pt_grid *grid, int cell_size, pt_error *err) {
    if (!pt_grid_check(grid, cell_size, err)) return false;
    int64_t room = TILE_BYTES / cell_size;
    for (int i = grid->ndim - 1; i >= 0; i--) {
        int d = grid->order[i];
        int64_t length = pt_max(1, grid->shape[d]);
        grid->tile[d] = i == 0 ? room : pt_divide_up(length, pt_divide_up(length, room));
        room = grid->tile[d] == length ? room / length : 1;
    }
    grid->clipped = true;
    return pt_grid_check(grid, cell_size, err);
}

void pt_tiling_runs(pt_grid *grid, int cell_size, int64_t size, int64_t least) {
    int64_t row = cell_size; /* bytes of one step along the axis in hand */
    for (int i = grid->ndim - 1; i >= 0; i--) {
        int d = grid->order[i];
        int64_t length = pt_max(1, grid->shape[d]), tiles = pt_divide_up(length, grid->tile[d]);
        int64_t *group = &grid->group[d];
        *group = pt_min(tiles, pt_divide_up(size, row * grid->tile[d]));
        /* Only the slowest axis may end in a short run. */
        while (i > 0 && *group < tiles && (1 + (length - 1) % (*group * grid->tile[d])) * row < least) ++*group;
        if (length * row >= size) return;
        row *= length;
    }
}
