/* For a format that keeps the summaries of a group's tiles in a block just before the group's index. */
#ifndef PT_SUMMARIES_H
#define PT_SUMMARIES_H

#include "drivers/format/format.h"
#include "lib/reduce/summary.h"

/* In each call the index follows `block` in memory. Where a call is about a group, `tile` is any tile of it. */
struct pt_summary_blocks {
    /* 0 for an array that can have none. */
    int64_t (*size)(const pt_node *array, const pt_summary_recipe *recipe);

    void (*clear)(const pt_node *array, uint8_t *block);
    /* Keeps only exact ones. */
    void (*put)(const pt_node *array, uint8_t *block, const int64_t *tile, const pt_summary *summary);
    /* After the index is sealed. */
    void (*seal)(const pt_node *array, const pt_summary_recipe *recipe, uint8_t *block, const int64_t *tile);

    /* Whether these bytes, which may be anything, are a block that was made for this index by this recipe. */
    bool (*holds)(const pt_node *array, const pt_summary_recipe *recipe, const uint8_t *block);
    /* From a block that holds. */
    pt_summary (*get)(const pt_node *array, const uint8_t *block, const int64_t *tile);
};

/* The bytes of an array's blocks, or 0 where they are not wanted or not kept. */
static inline int64_t pt_summary_block_size(const pt_format *format, const pt_node *array,
                                            const pt_summary_recipe *recipe) {
    return recipe->wanted && format->summary_blocks ? format->summary_blocks->size(array, recipe) : 0;
}

#endif
