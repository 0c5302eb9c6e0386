#include "lib/reduce/tree.h"

/* These two are part of the order of additions: changing them changes the last bits of results. */
#define LEAF_BYTES (4 * PT_MIB)
enum { MOST_LEAF_TILES = 64 };

void pt_tree_init(pt_tree *tree, const pt_grid *grid, int cell_size, const pt_view *source, unsigned reduced,
                  const pt_box *wanted) {
    *tree = (pt_tree){grid, *source, *source, reduced, .most_cells = 1};
    pt_view_hide(&tree->result, reduced);
    pt_view_picks(&tree->result, grid, wanted, &tree->columns);
    pt_box cells;
    pt_view_box(source, &cells);
    if (pt_box_cells(&cells))
        pt_view_picks(source, grid, &cells, &tree->depth);
    else
        tree->depth = (pt_box){.ndim = grid->ndim};
    for (int d = 0; d < grid->ndim; d++) {
        if (reduced >> d & 1) continue;
        tree->depth.high[d] = tree->depth.low[d] + 1;
        tree->most_cells *= pt_min(source->length[d], pt_divide_up(grid->tile[d], source->step[d]));
    }
    tree->leaf_tiles = pt_clamp(LEAF_BYTES / (pt_product(grid->ndim, grid->tile) * cell_size), 1, MOST_LEAF_TILES);
    tree->leaves = pt_max(1, pt_divide_up(pt_box_cells(&tree->depth), tree->leaf_tiles));
}

static void column_tile(const pt_tree *tree, int64_t column, int64_t *tile) {
    int64_t pick[PT_MAX_DIMS];
    pt_box_point(&tree->columns, column, pick);
    pt_view_tile(&tree->result, tree->grid, pick, tile);
}

bool pt_tree_column_cells(const pt_tree *tree, int64_t column, pt_box *cells) {
    int64_t tile[PT_MAX_DIMS];
    column_tile(tree, column, tile);
    return pt_view_tile_cells(&tree->result, tree->grid, tile, cells);
}

int64_t pt_tree_leaf_size(const pt_tree *tree, int64_t leaf) {
    return pt_min(tree->leaf_tiles, pt_box_cells(&tree->depth) - leaf * tree->leaf_tiles);
}

void pt_tree_leaf_tile(const pt_tree *tree, int64_t column, int64_t leaf, int64_t place, int64_t *tile) {
    int64_t pick[PT_MAX_DIMS], deep[PT_MAX_DIMS];
    pt_box_point(&tree->depth, leaf * tree->leaf_tiles + place, pick);
    pt_view_tile(&tree->source, tree->grid, pick, deep);
    column_tile(tree, column, tile);
    for (int d = 0; d < tree->grid->ndim; d++)
        if (tree->reduced >> d & 1) tile[d] = deep[d];
}

bool pt_tree_lift(const pt_tree *tree, pt_tree_node *node) {
    while ((node->index ^ 1) << node->level >= tree->leaves) {
        if (node->index == 0) return true;
        node->index /= 2;
        node->level++;
    }
    return false;
}

int64_t pt_block_first_leaf(const pt_tree_block *block, int rank) {
    return pt_share_start(block->columns * block->leaves, rank, block->ranks);
}

int pt_block_rank_of(const pt_tree_block *block, pt_tree_node node) {
    int64_t leaf = (node.column - block->first_column) * block->leaves + (node.index << node.level);
    return (int)((pt_int128)leaf * block->ranks / (pt_int128)(block->columns * block->leaves));
}

int pt_block_parent_rank(const pt_tree_block *block, pt_tree_node node) {
    return pt_block_rank_of(block, (pt_tree_node){node.column, node.index / 2, node.level + 1});
}

/* The first column from `column` on that lies in a box of picks, or PT_HUGE. */
static int64_t next_inside(const pt_tree *tree, const pt_box *picks, int64_t column) {
    int64_t at[PT_MAX_DIMS];
    pt_box_point(&tree->columns, column, at);
    int d = 0;
    while (d < picks->ndim && at[d] >= picks->low[d] && at[d] < picks->high[d]) d++;
    if (d < picks->ndim && at[d] >= picks->high[d]) {
        while (d > 0 && at[d - 1] + 1 == picks->high[d - 1]) d--;
        if (d == 0) return PT_HUGE;
        at[d - 1]++;
    }
    for (; d < picks->ndim; d++) at[d] = picks->low[d];
    return pt_box_position(&tree->columns, at);
}

int64_t pt_block_next_column(const pt_tree_block *block, const pt_tree *tree, int rank, const pt_box *wanted,
                             int64_t column) {
    int64_t end = block->first_column + block->columns;
    int64_t held = pt_max(column, block->first_column + pt_divide_up(pt_block_first_leaf(block, rank), block->leaves));
    if (held >= block->first_column + pt_divide_up(pt_block_first_leaf(block, rank + 1), block->leaves)) held = end;
    if (!wanted || column >= end) return held;
    pt_box picks;
    pt_view_picks(&tree->result, tree->grid, wanted, &picks);
    return pt_min(held, next_inside(tree, &picks, column));
}

int pt_block_incoming(const pt_tree_block *block, int rank, pt_tree_node nodes[PT_MOST_LEVELS]) {
    int64_t end = pt_block_first_leaf(block, rank + 1), column = block->first_column + end / block->leaves;
    int count = 0;
    for (int64_t leaf = end % block->leaves; leaf > 0 && leaf < block->leaves; count++) {
        int level = __builtin_ctzll((uint64_t)leaf);
        nodes[count] = (pt_tree_node){column, leaf >> level, level};
        if (pt_block_parent_rank(block, nodes[count]) != rank) break;
        leaf += (int64_t)1 << level;
    }
    return count;
}
