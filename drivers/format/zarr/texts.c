/* Arrays of text, which one rank reads whole, and a commit stores as one chunk. */
#include <stdlib.h>

#include "drivers/format/zarr/internal.h"
#include "lib/base/buffer.h"

enum { BATCH = 32 };

typedef struct {
    const pt_node *array;
    const pt_zarr_node *zarr;
    pt_coder coder;
    pt_buffer kept;   /* fixed cells in their places, or strings in the order in which they came */
    uint32_t *starts; /* of each string in `kept`, which begins with the fill value */
} reader;

static bool refuse_size(pt_error *err) {
    return pt_fail(err, PT_E_LIMIT, "the text is larger than the limit of %s", pt_phrase_size(PT_MAX_TEXT_BYTES).text);
}

static bool keep_string(reader *r, pt_bytes string, pt_error *err) {
    if (memchr(string.bytes, 0, (size_t)string.size))
        return pt_fail(err, PT_E_UNSUPPORTED, "a string with a zero byte in it is not supported");
    if (r->kept.size + string.size + 1 > PT_MAX_TEXT_BYTES) return refuse_size(err);
    pt_buffer_put(&r->kept, string.bytes, string.size);
    pt_buffer_put(&r->kept, "", 1);
    return !r->kept.failed || pt_fail_memory(err);
}

static bool keep_cell(reader *r, int64_t position, pt_bytes cell, pt_error *err) {
    if (!r->starts) {
        memcpy(r->kept.bytes + position * cell.size, cell.bytes, (size_t)cell.size);
        return true;
    }
    r->starts[position] = (uint32_t)r->kept.size;
    return keep_string(r, cell, err);
}

static bool keep_tile(reader *r, const int64_t *tile, pt_bytes data, pt_error *err) {
    const pt_grid *grid = &r->array->grid;
    int64_t stride[PT_MAX_DIMS], count = pt_grid_tile_layout(grid, tile, stride), width = r->zarr->text_size;
    int64_t most = pt_chain_bound(&r->array->chain, 2 * (width ? count * width : PT_MAX_TEXT_BYTES) + 16 * (count + 1));
    pt_column held;
    bool ok = r->starts ? pt_zarr_decode_strings(r->array, data, most, &r->coder, &held, err)
                        : pt_zarr_undo_chain(r->array, &r->coder, most, &data, &held, err) &&
                              (data.size == count * width || pt_zarr_refuse_chunk(err));
    for (int64_t i = 0; ok && i < count; i++) {
        int64_t position = 0;
        for (int d = 0; d < grid->ndim && position >= 0; d++) {
            int64_t at = tile[d] * grid->tile[d] + i / stride[d] % grid->tile[d];
            position = at < grid->shape[d] ? position * grid->shape[d] + at : -1;
        }
        pt_bytes cell = {data.bytes + i * width, width};
        if (r->starts) cell.bytes = pt_column_cell((pt_form){PT_FORM_BYTES, 3, 8}, &held, i, &cell.size);
        ok = position < 0 || keep_cell(r, position, cell, err);
    }
    pt_column_release(&held);
    return ok;
}

static bool keep_object(reader *r, const int64_t *group, const pt_request *answer, pt_error *err) {
    const pt_node *array = r->array;
    if (answer->moved < array->index_size) return pt_fail(err, PT_E_DAMAGED, "the shard is shorter than its index");
    const uint8_t *index = answer->data + (array->index_first ? 0 : answer->moved - array->index_size);
    if (array->index_size && !pt_zarr_check_index(array, index, err)) return false;
    pt_box tiles;
    int64_t tile[PT_MAX_DIMS];
    pt_grid_group_tiles(&array->grid, group, &tiles);
    for (bool more = pt_box_first(&tiles, tile); more; more = pt_box_next(&tiles, tile)) {
        pt_extent extent = {0, answer->moved};
        if (array->index_size && !pt_zarr_locate(array, tile, index, answer->moved, &extent, err)) return false;
        if (extent.size == PT_ABSENT) continue;
        if (!keep_tile(r, tile, (pt_bytes){answer->data + extent.offset, extent.size}, err)) return false;
    }
    return true;
}

static bool keep_batch(reader *r, pt_source *source, const pt_box *groups, int64_t first, pt_error *err) {
    char keys[BATCH][PT_MAX_KEY];
    int64_t group[BATCH][PT_MAX_DIMS];
    pt_request gets[BATCH];
    int count = (int)pt_min(BATCH, pt_box_cells(groups) - first);
    for (int i = 0; i < count; i++) {
        pt_box_point(groups, first + i, group[i]);
        pt_zarr_key(r->array, group[i], keys[i]);
        gets[i] = (pt_request){PT_GET, keys[i], .size = 2 * PT_MAX_TEXT_BYTES};
    }
    bool ok = pt_zarr_run(source, gets, count, err);
    for (int i = 0; ok && i < count; i++)
        ok = !gets[i].found || keep_object(r, group[i], &gets[i], err) || pt_store_blame(source->store, keys[i], err);
    pt_zarr_release(gets, count);
    return ok;
}

static bool start_filled(reader *r, int64_t cells, pt_error *err) {
    const char *fill = r->zarr->text_fill ? r->zarr->text_fill : "";
    int64_t width = r->array->text_width;
    if (pt_times(cells, pt_max(width, 1)) > PT_MAX_TEXT_BYTES) return refuse_size(err);
    if (width == PT_ANY_WIDTH) {
        r->starts = calloc((size_t)cells + 1, sizeof *r->starts);
        return r->starts ? keep_string(r, (pt_bytes){(const uint8_t *)fill, (int64_t)strlen(fill)}, err)
                         : pt_fail_memory(err);
    }
    r->kept = (pt_buffer){calloc((size_t)(cells * width) + 1, 1), .size = cells * width};
    if (!r->kept.bytes) return pt_fail_memory(err);
    for (int64_t i = 0; *fill && i < cells; i++) pt_zarr_from_base64(fill, r->kept.bytes + i * width, width);
    return true;
}

static bool put_in_order(const reader *r, int64_t cells, pt_texts *texts, pt_error *err) {
    const char *kept = (const char *)r->kept.bytes;
    int64_t size = 0;
    for (int64_t i = 0; i < cells && size <= PT_MAX_TEXT_BYTES; i++) size += (int64_t)strlen(kept + r->starts[i]) + 1;
    if (size > PT_MAX_TEXT_BYTES) return refuse_size(err);
    char *end = malloc((size_t)size + 1);
    if (!end) return pt_fail_memory(err);
    *texts = (pt_texts){(uint8_t *)end, size};
    for (int64_t i = 0; i < cells; i++) end = stpcpy(end, kept + r->starts[i]) + 1;
    return true;
}

bool pt_zarr_read_texts(const pt_node *array, pt_source *source, pt_texts *texts, pt_error *err) {
    const pt_grid *grid = &array->grid;
    int64_t cells = pt_product(grid->ndim, grid->shape);
    reader r = {array, array->native, .coder.kernels = &pt_portable_kernels};
    pt_box groups = {.ndim = grid->ndim};
    for (int d = 0; d < grid->ndim; d++) groups.high[d] = pt_divide_up(grid->shape[d], grid->tile[d] * grid->group[d]);

    bool ok = start_filled(&r, cells, err);
    if (!ok) pt_store_blame(source->store, array->path, err);
    for (int64_t first = 0; ok && first < pt_box_cells(&groups); first += BATCH)
        ok = keep_batch(&r, source, &groups, first, err);
    if (ok && r.starts) ok = put_in_order(&r, cells, texts, err) || pt_store_blame(source->store, array->path, err);
    if (ok && !r.starts)
        *texts = (pt_texts){r.kept.bytes, r.kept.size};
    else
        free(r.kept.bytes);
    pt_coder_clear(&r.coder);
    free(r.starts);
    return ok;
}

static bool encode_strings(const pt_node *array, pt_coder *coder, pt_texts *stored, pt_error *err) {
    pt_column column;
    if (!pt_column_init(&column, pt_product(array->grid.ndim, array->grid.shape), 3, 0, err)) return false;
    int64_t *offsets = pt_column_resize(&column, 1, (column.length + 1) * PT_SIZEOF(int64_t));
    char *bytes = pt_column_resize(&column, 2, array->texts.size);
    bool ok = (offsets && bytes) || pt_fail_memory(err);
    if (ok) *offsets = 0;
    for (int64_t i = 0; ok && i < column.length; i++)
        offsets[i + 1] = stpcpy(bytes + offsets[i], (const char *)array->texts.bytes + offsets[i] + i) - bytes;
    ok = ok && pt_zarr_encode_strings(array, &column, coder, stored, err);
    pt_column_release(&column);
    return ok;
}

static bool encode_characters(const pt_node *array, pt_coder *coder, pt_texts *stored, pt_error *err) {
    *stored = (pt_texts){malloc((size_t)array->texts.size), array->texts.size};
    if (!stored->bytes) return pt_fail_memory(err);
    memcpy(stored->bytes, array->texts.bytes, (size_t)stored->size);
    return pt_zarr_apply_chain(array, coder, stored, err);
}

bool pt_zarr_add_texts(const pt_node *array, pt_documents *documents, pt_error *err) {
    if (!array->texts.size) return true;
    pt_coder coder = {0};
    pt_texts stored = {0};
    char key[PT_MAX_KEY];
    pt_zarr_key(array, (int64_t[PT_MAX_DIMS]){0}, key);
    bool ok = (array->text_width == PT_ANY_WIDTH ? encode_strings : encode_characters)(array, &coder, &stored, err) &&
              pt_documents_add(documents, key, stored.bytes, stored.size, err);
    if (ok) documents->at[documents->count - 1].early = true;
    pt_coder_clear(&coder);
    free(stored.bytes);
    return ok;
}
