/* Between a node's tiles and the bytes of a fragment's file. */
#include "drivers/format/tiledb/internal.h"

enum { UINT8 = 6 /* the datatype of validity */, FRAMING = 32, HEADER = 12, SMALLEST_CHUNK = 4096 };

static pt_tdb_coding coding_of(const pt_node *array, const pt_tdb_schema *schema, int attribute, uint32_t version,
                               const int64_t *tile) {
    const pt_grid *grid = &array->grid;
    const pt_tdb_attribute *stored = &schema->attributes[attribute];
    return (pt_tdb_coding){&stored->filters,
                           version,
                           stored->datatype,
                           array->type,
                           pt_product(grid->ndim, grid->tile) * pt_type_size(array->type),
                           tile && pt_tdb_slice_number(grid, tile) ? 0 : pt_tdb_slices(grid)};
}

static pt_tdb_coding validity_coding(const pt_node *array, const pt_tdb_schema *schema, uint32_t version) {
    return (pt_tdb_coding){
        &schema->validity_filters, version, UINT8, PT_U8, pt_product(array->grid.ndim, array->grid.tile), 1};
}

static bool decode(const pt_node *array, const int64_t *tile, pt_bytes stored, unsigned variant, pt_coder *coder,
                   pt_cells *cells, pt_error *err) {
    const pt_tdb_fragment *fragment = pt_tdb_array_of(array)->fragments[variant / 2];
    int attribute = pt_tdb_attribute_in(fragment, array);
    pt_tdb_coding coding = coding_of(array, fragment->schema, attribute, fragment->head.name.version, tile);
    int64_t slices = pt_tdb_slices(&array->grid);
    if (slices == 1 || pt_tdb_has_slices(fragment)) return pt_tdb_decode(coder, &coding, stored, cells, err);
    *cells = (pt_cells){array->type, .data = coder->decode_scratch};
    return pt_tdb_unframe(stored, pt_tdb_plain_chunk(fragment, attribute), slices * coding.size,
                          pt_tdb_slice_number(&array->grid, tile) * coding.size, coding.size, cells->data, err);
}

static void provide_for(pt_decoder *decoder, const pt_tdb_coding *coding) {
    decoder->bound = pt_max(decoder->bound, pt_tdb_bound(coding));
    pt_tdb_need(&decoder->needs, coding, false);
}

pt_decoder pt_tdb_decoder_for(const pt_node *array, const pt_tdb_schema *schema, bool encoding) {
    const pt_tdb_native *native = array->native;
    pt_decoder decoder = {.decode = decode};
    int attribute = pt_tdb_position_in(schema, &native->array->schema->attributes[native->attribute]);
    if (attribute < 0) return decoder;
    /* A fragment's format need not be its schema's, and a later one leaves out fewer filters. */
    pt_tdb_coding coding = coding_of(array, schema, attribute, PT_TDB_NEWEST_VERSION, NULL);
    pt_tdb_coding validity = validity_coding(array, schema, PT_TDB_NEWEST_VERSION);
    provide_for(&decoder, &coding);
    if (schema->attributes[attribute].nullable) provide_for(&decoder, &validity);
    if (encoding) pt_tdb_need(&decoder.needs, &coding, true);
    if (pt_tdb_slices(&array->grid) == 1) return decoder;
    /* Any may be joined by an unfiltered fragment, whose slices start and end inside chunks. */
    decoder.bound = pt_max(decoder.bound, coding.size + FRAMING + coding.size / SMALLEST_CHUNK * HEADER);
    decoder.needs.decode = pt_max(decoder.needs.decode, coding.size);
    return decoder;
}

/* Sets the cells of a box, all of which a region has, to null where that is 0. It goes by rows of the stored tile. */
static void apply_validity(const pt_node *array, const pt_kernels *kernels, const pt_region *validity,
                           const pt_box *box, uint8_t *cells) {
    const pt_value *null = &((const pt_tdb_native *)array->native)->null;
    int fastest = array->grid.order[box->ndim - 1];
    int64_t at[PT_MAX_DIMS], width = pt_type_size(array->type), length = box->high[fastest] - box->low[fastest];
    pt_box rows = *box;
    rows.high[fastest] = rows.low[fastest] + 1;
    pt_strip_buffer buffer;
    for (bool more = pt_box_first(&rows, at); more; more = pt_box_next(&rows, at)) {
        int64_t start = validity->offset;
        for (int d = 0; d < box->ndim; d++) start += (at[d] - box->low[d]) * validity->stride[d];
        for (int64_t cell = start; cell < start + length; cell += PT_STRIP) {
            int64_t count = pt_min(PT_STRIP, start + length - cell);
            const uint8_t *valid = pt_cells_load(kernels, &validity->cells, cell, 1, count, &buffer);
            for (int64_t i = 0; i < count; i++)
                if (!valid[i]) memcpy(cells + (cell + i) * width, null->bytes, (size_t)width);
        }
    }
}

bool pt_tdb_lay(const pt_node *array, const int64_t *tile, unsigned variant, pt_bytes stored, pt_coder *coder,
                uint8_t *cells, pt_error *err) {
    const pt_tdb_fragment *fragment = pt_tdb_array_of(array)->fragments[variant / 2];
    pt_box whole, box = fragment->head.cells;
    pt_tdb_tile_box(&array->grid, tile, &whole);
    if (!pt_box_clip(&box, &whole)) return true;
    pt_region target = {.cells = {array->type, .data = cells}};
    pt_grid_tile_layout(&array->grid, tile, target.stride);
    for (int d = 0; d < box.ndim; d++) target.offset += (box.low[d] - whole.low[d]) * target.stride[d];
    pt_region source = target;
    source.cells = pt_cells_constant(array->type, &array->fill);
    if (variant % 2 == 0)
        return (stored.size == PT_ABSENT || decode(array, tile, stored, variant, coder, &source.cells, err)) &&
               pt_region_copy(coder->kernels, &target, &source, &box, err);
    pt_tdb_coding coding = validity_coding(array, fragment->schema, fragment->head.name.version);
    if (!pt_tdb_decode(coder, &coding, stored, &source.cells, err)) return false;
    apply_validity(array, coder->kernels, &source, &box, cells);
    return true;
}

static pt_tdb_coding written_coding(const pt_node *array, const int64_t *tile) {
    const pt_tdb_native *native = array->native;
    return coding_of(array, native->array->schema, native->attribute, PT_TDB_WRITTEN_VERSION, tile);
}

void pt_tdb_begin_tile(const pt_node *array, const int64_t *tile, pt_coder *coder, uint8_t *stored, pt_cells *cells) {
    pt_tdb_coding coding = written_coding(array, tile);
    pt_tdb_begin(coder, &coding, stored, cells);
}

bool pt_tdb_finish_tile(const pt_node *array, const int64_t *tile, pt_coder *coder, uint8_t *stored, int64_t *size,
                        pt_error *err) {
    pt_tdb_coding coding = written_coding(array, tile);
    return pt_tdb_finish(coder, &coding, stored, size, err);
}
