/* The default shapes of tiles and shards. */
#ifndef PT_TILING_H
#define PT_TILING_H

#include "lib/base/options.h"
#include "lib/geometry/grid.h"

typedef struct {
    int ranks;                  /* each should get a shard to write, where the array is large enough */
    const int64_t *source_tile; /* NULL, or the tiles of the array that this one will copy */
    bool is_copy;               /* then an empty first axis does not announce steps */
    int64_t largest_shard;      /* 0, or the bytes that a copy can hold at a time */
    bool write_once;            /* a tile that is stored cannot be read back, to add to it */
    int64_t string_size;        /* 0, or about the bytes of a row, for strings that are written as a column */
} pt_tiling_hint;

/* Sets tile, group and order from the options `tile`, `shard`, `steps_per_shard` and `order`, or by default.
 * With shard=none, groups are single tiles. The grid is checked. */
PT_MUST_USE bool pt_tiling_choose(pt_grid *grid, int cell_size, const pt_options *options, const pt_tiling_hint *hint,
                                  pt_error *err);

/* Gathers the tiles of a checked grid into other groups, by the options `shard` or `steps_per_shard`. By default small
 * groups are merged where that at least halves their number, so a second call changes nothing. */
PT_MUST_USE bool pt_tiling_regroup(pt_grid *grid, int cell_size, bool sharded, const pt_options *options,
                                   pt_error *err);

/* Sets `order` alone from the option. */
PT_MUST_USE bool pt_tiling_order(pt_grid *grid, const pt_options *options, pt_error *err);

/* For an array that is stored in one piece, in the grid's order: clipped tiles that are each a run of its bytes.
 * The grid is checked. The tiles do not depend on the length of the slowest axis, so that it can grow. */
PT_MUST_USE bool pt_tiling_contiguous(pt_grid *grid, int cell_size, pt_error *err);

/* For such an array: groups that are each a run of its bytes, of about `size` or more, and all but the last of at
 * least `least`, which is less. */
void pt_tiling_runs(pt_grid *grid, int cell_size, int64_t size, int64_t least);

#endif
