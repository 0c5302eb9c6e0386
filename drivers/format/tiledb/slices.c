/* Where tiles are in a fragment's files, and how very large ones are cut into slices. */
#include "drivers/format/tiledb/internal.h"

enum { COUNT_SIZE = 8, HEADER = 12 };

#define LARGE_TILE (16 * PT_MIB)
#define LARGEST_SLICE (2 * PT_MIB)
#define SMALLEST_SLICE (64 * PT_KIB)
#define USUAL_CHUNK (64 * PT_KIB)

/* Axes from the slowest on. */
static int axis_at(const pt_tdb_schema *schema, bool by_column, int position) {
    return by_column ? schema->ndim - 1 - position : position;
}

int64_t pt_tdb_tile_size(const pt_tdb_schema *schema, pt_type type) {
    int64_t size = pt_type_size(type);
    for (int d = 0; d < schema->ndim; d++) size = pt_times(size, schema->dimensions[d].extent);
    return size;
}

bool pt_tdb_slice_shape(const pt_tdb_schema *schema, pt_type type, int64_t *slice) {
    int64_t size = pt_tdb_tile_size(schema, type);
    bool cut = size > LARGE_TILE && size < PT_HUGE;
    for (int d = 0; d < schema->ndim; d++) slice[d] = schema->dimensions[d].extent;
    for (int i = 0; cut && size > LARGEST_SLICE; i++) {
        int64_t *length = &slice[axis_at(schema, schema->cells_by_column, i)];
        int64_t row = size / *length, rows = pt_max(1, LARGEST_SLICE / row);
        while (rows > 1 && *length % rows) rows--;
        *length = rows;
        size = rows * row;
    }
    if (cut && size >= SMALLEST_SLICE) return true;
    for (int d = 0; d < schema->ndim; d++) slice[d] = schema->dimensions[d].extent;
    return false;
}

static int64_t first_tile(const pt_tdb_fragment *fragment, int axis) {
    return fragment->head.cells.low[axis] / fragment->schema->dimensions[axis].extent;
}

static int64_t tiles_along(const pt_tdb_fragment *fragment, int axis) {
    return pt_divide_up(fragment->head.cells.high[axis], fragment->schema->dimensions[axis].extent) -
           first_tile(fragment, axis);
}

int64_t pt_tdb_fragment_tiles(const pt_tdb_fragment *fragment) {
    int64_t count = 1;
    for (int d = 0; d < fragment->schema->ndim; d++) count = pt_times(count, tiles_along(fragment, d));
    return count;
}

int64_t pt_tdb_cells_of_tile(const pt_tdb_fragment *fragment, int64_t position) {
    const pt_tdb_schema *schema = fragment->schema;
    int64_t cells = 1;
    for (int i = schema->ndim - 1; i >= 0; i--) {
        int d = axis_at(schema, schema->tiles_by_column, i);
        int64_t extent = schema->dimensions[d].extent;
        int64_t low = (first_tile(fragment, d) + position % tiles_along(fragment, d)) * extent;
        cells *= pt_min(low + extent, fragment->head.cells.high[d]) - pt_max(low, fragment->head.cells.low[d]);
        position /= tiles_along(fragment, d);
    }
    return cells;
}

int64_t pt_tdb_slice_number(const pt_grid *grid, const int64_t *tile) {
    int64_t number = 0;
    for (const int *d = grid->order; d < grid->order + grid->ndim; d++)
        number = number * grid->group[*d] + tile[*d] % grid->group[*d];
    return number;
}

int64_t pt_tdb_tile_position(const pt_tdb_fragment *fragment, const pt_grid *grid, const int64_t *tile) {
    int64_t position = 0;
    for (int i = 0; i < grid->ndim; i++) {
        int d = axis_at(fragment->schema, fragment->schema->tiles_by_column, i);
        position = position * tiles_along(fragment, d) + tile[d] / grid->group[d] - first_tile(fragment, d);
    }
    return position * pt_tdb_slices(grid) + pt_tdb_slice_number(grid, tile);
}

void pt_tdb_tile_box(const pt_grid *grid, const int64_t *tile, pt_box *cells) {
    cells->ndim = grid->ndim;
    for (int d = 0; d < grid->ndim; d++) cells->high[d] = (cells->low[d] = tile[d] * grid->tile[d]) + grid->tile[d];
}

int64_t pt_tdb_plain_chunk(const pt_tdb_fragment *fragment, int attribute) {
    const pt_tdb_attribute *stored = &fragment->schema->attributes[attribute];
    if (stored->filters.count || !fragment->footer.bytes) return 0;
    int64_t size = pt_tdb_tile_size(fragment->schema, stored->type), cell = pt_type_size(stored->type);
    int64_t file_size = pt_tdb_file_size(fragment, attribute, false), tiles = pt_tdb_fragment_tiles(fragment);
    int64_t chunks[] = {size, USUAL_CHUNK, pt_max(1, stored->filters.chunk_size / cell) * cell};
    for (int i = 0; file_size < PT_HUGE && i < PT_COUNT(chunks); i++)
        if (pt_times(tiles, pt_plus(size + COUNT_SIZE, pt_times(HEADER, pt_divide_up(size, chunks[i])))) == file_size)
            return chunks[i];
    return 0;
}

int64_t pt_tdb_plain_offset(int64_t chunk, int64_t byte) {
    return byte ? COUNT_SIZE + HEADER * pt_divide_up(byte, chunk) + byte : 0;
}

bool pt_tdb_unframe(pt_bytes stored, int64_t chunk, int64_t tile_size, int64_t start, int64_t size, uint8_t *cells,
                    pt_error *err) {
    pt_tdb_cursor cursor = pt_tdb_cursor_of(stored);
    bool sound = start || pt_tdb_field(&cursor, COUNT_SIZE) == (uint64_t)pt_divide_up(tile_size, chunk);
    for (int64_t at = start, run; sound && at < start + size; at += run) {
        uint64_t stated = (uint64_t)pt_min(chunk, tile_size - at);
        if (at % chunk == 0)
            sound = pt_tdb_field(&cursor, 8) == (stated << 32 | stated) && pt_tdb_field(&cursor, 4) == 0;
        run = pt_min(chunk - at % chunk, start + size - at);
        const uint8_t *bytes = pt_tdb_take(&cursor, (uint64_t)run);
        if (bytes) memcpy(cells + (at - start), bytes, (size_t)run);
    }
    return (sound && !cursor.overrun) ||
           pt_fail(err, PT_E_DAMAGED, "one of its chunks does not have the size that it should");
}
