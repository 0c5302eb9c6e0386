/* From stored tiles to pieces, and from pieces to a batch. */
#include <stdlib.h>

#include "lib/table/rows.h"
#include "mpi/engine/batcher.h"

static uint8_t *start_numbers(pt_column *column, int64_t length, int64_t size, pt_error *err) {
    if (!pt_column_init(column, length, 2, 0, err)) return NULL;
    uint8_t *bytes = pt_column_resize(column, 1, size);
    if (!bytes) pt_error_set(err, PT_E_MEMORY, "out of memory");
    return bytes;
}

static bool decode_cells(const pt_array *array, const int64_t *tile, const pt_claim *claim, pt_coder *coder,
                         pt_column *packed, pt_error *err) {
    pt_box box;
    pt_cells cells;
    pt_region target, source;
    pt_type type = array->node->type;
    pt_view_tile_cells(&array->view, &array->node->grid, tile, &box);
    uint8_t *bytes = start_numbers(packed, pt_box_cells(&box), pt_box_cells(&box) * pt_type_size(type), err);
    if (!bytes || !pt_array_decode(array, tile, claim->stored, claim->variant, coder, &cells, err)) return false;
    pt_array_region(array, tile, &cells, &box, &source);
    pt_region_packed(&target, type, bytes, &box);
    return pt_region_copy(coder->kernels, &target, &source, &box, err);
}

static bool pack_bits(const pt_column *bytes, pt_column *bits, pt_error *err) {
    const uint8_t *from = bytes->buffers[1];
    uint8_t *to = start_numbers(bits, bytes->length, pt_divide_up(bytes->length, 8), err);
    for (int64_t i = 0; to && i < bytes->length; i++)
        to[i / 8] = (uint8_t)((i % 8 ? to[i / 8] : 0) | (from[i] != 0) << i % 8);
    return to != NULL;
}

/* Plain numbers lie in a batch as a condition wants them. */
static bool has_one_form(const pt_batches *b, int feed) {
    return feed < b->columns && !b->feeds[feed].field && b->feeds[feed].node.type != PT_BOOL;
}

bool pt_piece_decode(const pt_batches *b, pt_piece *piece, pt_coder *coder, pt_error *err) {
    const pt_feed *feed = &b->feeds[piece->feed];
    const pt_array *array = &b->items[piece->feed].array;
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(&feed->node.grid, piece->at.tile, tile);
    if (has_one_form(b, piece->feed)) return decode_cells(array, tile, &piece->claim, coder, &piece->rows, err);
    if ((feed->compared || !feed->field) && !decode_cells(array, tile, &piece->claim, coder, &piece->cells, err))
        return false;
    if (!feed->field) return piece->feed >= b->columns || pack_bits(&piece->cells, &piece->rows, err);
    int64_t most = pt_max(0, piece->charge - pt_piece_bytes(b, piece));
    return array->format->columns->decode(&feed->node, *tile, piece->claim.stored, most, coder, &piece->rows, err) ||
           pt_array_blame(array, tile, err);
}

int64_t pt_piece_bytes(const pt_batches *b, const pt_piece *piece) {
    const pt_column *rows = &piece->rows;
    return (piece->cells.release ? piece->cells.length * pt_type_size(b->feeds[piece->feed].node.type) : 0) +
           (rows->release ? pt_column_bytes(b->field.children[piece->feed], rows, 0, rows->length) : 0);
}

static void apply_filter(const pt_batches *b, const pt_batch *batch, const pt_filter *filter, uint8_t *mask) {
    pt_box box = {.ndim = 1, .high = {batch->span.end - batch->span.first}};
    pt_formula formula;
    pt_condition_narrow(&filter->condition, (pt_knowledge){0}, &formula);
    pt_region operands[PT_MAX_OPERANDS] = {{.stride = {1}}};
    for (int k = 0; k < filter->count; k++) {
        const pt_piece *piece = batch->pieces[filter->feeds[k]];
        if (!(formula.operands >> k & 1)) continue;
        const pt_column *cells = has_one_form(b, piece->feed) ? &piece->rows : &piece->cells;
        pt_type type = b->feeds[piece->feed].node.type;
        /* The mask lies like the first operand, so none has an offset. */
        int64_t stride = k == 0 || cells->length > 1, skipped = stride * (batch->span.first - piece->at.first);
        operands[k] = (pt_region){{type, .data = (uint8_t *)cells->buffers[1] + skipped * pt_type_size(type)},
                                  .stride = {stride}};
    }
    if (formula.verdict == PT_UNDECIDED)
        pt_condition_evaluate(b->engine->kernels, &filter->condition, &formula, operands, &box, mask);
    else
        memset(mask, formula.verdict == PT_ALWAYS, (size_t)box.high[0]);
}

/* `mask` has room for twice the rows. Gives the number that pass. */
static int64_t sift(const pt_batches *b, const pt_batch *batch, uint8_t *mask) {
    int64_t count = batch->span.end - batch->span.first, passed = 0;
    apply_filter(b, batch, b->filters, mask);
    for (int f = 1; f < b->filter_count; f++) {
        apply_filter(b, batch, b->filters + f, mask + count);
        for (int64_t i = 0; i < count; i++) mask[i] &= mask[count + i];
    }
    for (int64_t i = 0; i < count; i++) passed += mask[i];
    return passed;
}

static bool take_rows(const pt_batches *b, pt_batch *batch, int column, const uint8_t *mask, pt_error *err) {
    pt_piece *piece = batch->pieces[column];
    const pt_feed *feed = &b->feeds[column];
    const pt_view *view = &b->items[column].array.view;
    pt_rows rows = {batch->span.first - piece->at.first, 1, batch->span.end - batch->span.first, mask};
    if (feed->field) {
        rows.step = *view->step;
        rows.first =
            *view->start + batch->span.first * rows.step - pt_grid_tile_start(&feed->node.grid, 0, piece->at.tile);
    }
    pt_column *taken = batch->rows.children[column];
    if (mask || rows.count < piece->rows.length)
        return pt_column_take(b->field.children[column], &piece->rows, rows, taken, err);
    *taken = piece->rows;
    piece->rows.release = NULL;
    return true;
}

bool pt_batch_assemble(const pt_batches *b, pt_batch *batch, pt_error *err) {
    int64_t count = batch->span.end - batch->span.first;
    int64_t passed = batch->span.sifted ? sift(b, batch, batch->job.buffer) : count;
    bool ok = !passed || pt_column_init(&batch->rows, passed, 1, b->columns, err);
    for (int i = 0; ok && passed && i < b->columns; i++)
        ok = take_rows(b, batch, i, passed < count ? batch->job.buffer : NULL, err);
    return ok;
}
