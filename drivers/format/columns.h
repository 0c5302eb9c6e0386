/* The table of a format whose one-dimensional arrays can be had as Arrow's. Their tiles are located and fetched as any.
 */
#ifndef PT_COLUMNS_H
#define PT_COLUMNS_H

#include "drivers/format/format.h"
#include "lib/reduce/summary.h"
#include "lib/table/column.h"

/* Where a tile is stored. */
typedef struct {
    const void *object; /* the same for all tiles of an object, in any of the table's arrays */
    uint64_t version;
} pt_tile_home;

typedef struct pt_grouping pt_grouping;

struct pt_columns {
    /* NULL for an array that this table does not serve. */
    const pt_field *(*field)(const pt_node *array);
    /* About the bytes of a tile as a column, as far as the metadata tells; -1 where it does not. */
    int64_t (*decoded_size)(const pt_node *array, int64_t tile);
    /* On any thread, within the needs of the array's decoder. It fails with PT_E_MEMORY before the column and its own
     * scratch pass `most` bytes. */
    bool (*decode)(const pt_node *array, int64_t tile, pt_bytes stored, int64_t most, pt_coder *coder,
                   pt_column *column, pt_error *err);
    /* NULL, or on any thread: a tile of strings, as bytes that the caller frees, on failure too. */
    bool (*encode)(const pt_node *array, const pt_column *rows, pt_coder *coder, pt_texts *stored, pt_error *err);
    /* With `encode`: whether it takes this array's tiles. */
    bool (*encodes)(const pt_node *array);

    /* NULL, or for a table whose arrays share objects and row groups: */
    pt_tile_home (*home)(const pt_node *array, int64_t tile);
    pt_summary (*summary)(const pt_node *array, int64_t tile, const pt_summary_recipe *recipe);

    const pt_grouping *grouping; /* NULL, or how a whole table is written */
};

static inline bool pt_format_is_table(const pt_format *format) {
    return format->columns && format->columns->home;
}

/* An array of strings that can gain and lose rows. */
static inline bool pt_takes_strings(const pt_format *format, const pt_node *node) {
    return format->columns && format->columns->encodes && format->columns->encodes(node);
}

/* An array that can be had as Arrow's, and neither as numbers nor as text. */
static inline bool pt_is_ragged(const pt_format *format, const pt_node *node) {
    return node->unreadable && !node->text_width && format->columns && format->columns->field(node);
}

#endif
