/* The table of a format whose one-dimensional arrays can be had as Arrow's. Their tiles are located and fetched as any.
 */
#ifndef PT_COLUMNS_H
#define PT_COLUMNS_H

#include "drivers/format/format.h"
#include "lib/table/column.h"

struct pt_columns {
    /* NULL for an array that this table does not serve. */
    const pt_field *(*field)(const pt_node *array);
    /* About the bytes of a tile as a column, as far as the metadata tells; -1 where it does not. */
    int64_t (*decoded_size)(const pt_node *array, int64_t tile);
    /* On any thread, within the needs of the array's decoder. It fails with PT_E_MEMORY before the column and its own
     * scratch pass `most` bytes. */
    bool (*decode)(const pt_node *array, int64_t tile, pt_bytes stored, int64_t most, pt_coder *coder,
                   pt_column *column, pt_error *err);
};

#endif
