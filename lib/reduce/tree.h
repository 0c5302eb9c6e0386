/* How a reduction's tiles are added up, and shared out among ranks.
 *
 * A column is the tiles that give the same cells of the result. It is cut into leaves of a few tiles, which are
 * reduced in order, and the leaves merge in a binary tree. Neither depends on ranks, threads or budgets, so the
 * result's bits do not. Each rank takes a contiguous range of the leaves of a block of columns, and a node of the tree
 * is made on the rank that has its first leaf. */
#ifndef PT_TREE_H
#define PT_TREE_H

#include "lib/geometry/view.h"

typedef struct {
    const pt_grid *grid;
    pt_view source, result;
    unsigned reduced;           /* a bit for each of the array's axes */
    pt_box columns, depth;      /* picks: along the kept axes, and along the reduced ones */
    int64_t leaf_tiles, leaves; /* of a column */
    int64_t most_cells;         /* of the result, in a column */
} pt_tree;

/* For the columns that give a non-empty box of the result's cells. */
void pt_tree_init(pt_tree *tree, const pt_grid *grid, int cell_size, const pt_view *source, unsigned reduced,
                  const pt_box *wanted);

/* The result's cells of a column. False where there are none. */
bool pt_tree_column_cells(const pt_tree *tree, int64_t column, pt_box *cells);

int64_t pt_tree_leaf_size(const pt_tree *tree, int64_t leaf);
void pt_tree_leaf_tile(const pt_tree *tree, int64_t column, int64_t leaf, int64_t place, int64_t *tile);

/* Covers the leaves from index * 2^level of its column. */
typedef struct {
    int64_t column, index;
    int level;
} pt_tree_node;

/* Lifts a node past the levels where it has no sibling. True where it then covers its whole column. */
bool pt_tree_lift(const pt_tree *tree, pt_tree_node *node);

/* Leaves are numbered through the block, column after column. */
typedef struct {
    int64_t first_column, columns, leaves; /* of one column */
    int ranks;
} pt_tree_block;

int64_t pt_block_first_leaf(const pt_tree_block *block, int rank);
int pt_block_rank_of(const pt_tree_block *block, pt_tree_node node);

/* The rank that makes a lifted node's parent. */
int pt_block_parent_rank(const pt_tree_block *block, pt_tree_node node);

/* The block's first column from `column` on that a rank finishes, or that gives cells of `wanted`, which may be NULL.
 * After the last it is the block's end. */
int64_t pt_block_next_column(const pt_tree_block *block, const pt_tree *tree, int rank, const pt_box *wanted,
                             int64_t column);

enum { PT_MOST_LEVELS = 64 };

/* Lists the nodes that a rank gets from later ones, from the lowest up, and returns their number. */
int pt_block_incoming(const pt_tree_block *block, int rank, pt_tree_node nodes[PT_MOST_LEVELS]);

#endif
