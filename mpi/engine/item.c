#include "mpi/engine/item.h"

#include "drivers/format/decode.h"
#include "drivers/format/layering.h"

void pt_array_view(const pt_array *array, pt_view *view) {
    *view = array->view;
    pt_view_hide(view, array->reduced);
}

pt_type pt_array_type(const pt_array *array) {
    return array->reduction ? array->reduction->result_type : array->node->type;
}

int64_t pt_array_tile_size(const pt_array *array) {
    const pt_grid *grid = &array->node->grid;
    int64_t size = pt_type_size(array->node->type);
    for (int d = 0; d < grid->ndim; d++)
        size *= grid->clipped ? pt_clamp(grid->shape[d], 1, grid->tile[d]) : grid->tile[d];
    return size;
}

int64_t pt_array_tile_bound(const pt_array *array) {
    if (array->node->decoder.decode || array->node->decoder.bound) return array->node->decoder.bound;
    return pt_chain_bound(&array->node->chain, pt_array_tile_size(array));
}

void pt_array_key(const pt_array *array, const int64_t *tile, char *key) {
    int64_t group[PT_MAX_DIMS];
    pt_grid_group_of(&array->node->grid, tile, group);
    array->format->key(array->node, group, key);
}

void pt_array_variant_key(const pt_array *array, const int64_t *tile, unsigned variant, char *key) {
    if (!array->format->layering)
        pt_array_key(array, tile, key);
    else if (variant == PT_FLAT)
        *key = '\0';
    else
        array->format->layering->key(array->node, variant, key);
}

bool pt_array_blame(const pt_array *array, const int64_t *tile, pt_error *err) {
    return pt_array_blame_variant(array, tile, PT_FLAT, err);
}

bool pt_array_blame_variant(const pt_array *array, const int64_t *tile, unsigned variant, pt_error *err) {
    char key[PT_MAX_KEY];
    pt_array_variant_key(array, tile, variant, key);
    pt_error_prefix(err, "tile %s", pt_phrase_shape(array->node->grid.ndim, tile).text);
    return pt_store_blame(array->store, key, err);
}

bool pt_array_decode(const pt_array *array, const int64_t *tile, pt_bytes stored, unsigned variant, pt_coder *coder,
                     pt_cells *cells, pt_error *err) {
    const pt_node *node = array->node;
    if (!array->format->layering || (stored.size != PT_ABSENT && variant != PT_FLAT))
        return pt_node_decode(node, tile, stored, variant, coder, cells, err) ||
               pt_array_blame_variant(array, tile, variant, err);
    *cells = stored.size == PT_ABSENT ? pt_cells_constant(node->type, &node->fill)
                                      : (pt_cells){node->type, .data = (uint8_t *)stored.bytes};
    return true;
}

void pt_array_need_encode(const pt_array *array, pt_coder_needs *needs) {
    const pt_node *node = array->node;
    if (!array->format->layering) pt_coder_need_encode(needs, &node->chain, node->type, pt_array_tile_size(array));
    needs->encode = pt_max(needs->encode, node->decoder.needs.encode);
    needs->encode_library = pt_max(needs->encode_library, node->decoder.needs.encode_library);
}

void pt_array_encode_begin(const pt_array *array, const int64_t *tile, pt_coder *coder, uint8_t *stored,
                           pt_cells *cells) {
    const pt_node *node = array->node;
    if (array->format->layering)
        array->format->layering->begin(node, tile, coder, stored, cells);
    else
        pt_coder_begin(coder, &node->chain, node->type, pt_grid_tile_layout(&node->grid, tile, NULL), stored, cells);
}

bool pt_array_encode_finish(const pt_array *array, const int64_t *tile, pt_coder *coder, uint8_t *stored, int64_t *size,
                            pt_error *err) {
    const pt_node *node = array->node;
    int64_t count = pt_grid_tile_layout(&node->grid, tile, NULL);
    bool ok = array->format->layering ? array->format->layering->finish(node, tile, coder, stored, size, err)
                                      : pt_coder_finish(coder, &node->chain, node->type, count, stored, size, err);
    return ok || pt_array_blame(array, tile, err);
}

void pt_array_region(const pt_array *array, const int64_t *tile, const pt_cells *cells, const pt_box *box,
                     pt_region *region) {
    region->cells = *cells;
    region->offset = pt_view_place(&array->view, &array->node->grid, tile, box, region->stride);
}

void pt_item_region(const pt_item *item, const pt_box_set *set, int64_t index, const pt_box *box, pt_region *region) {
    int64_t origin = pt_box_set_record(set, index)[PT_BOX_ORIGIN];
    const pt_held_box *held = (const pt_held_box *)item->layout->held.entries + origin;
    region->cells =
        (pt_cells){item->type, item->box_data ? item->box_data[origin] : item->data, .constant = item->constant};
    region->offset = item->box_data ? 0 : held->before;
    for (int d = 0; d < box->ndim; d++) {
        region->stride[d] = held->stride[d];
        region->offset += (box->low[d] - held->corner[d]) * held->stride[d];
    }
}

const uint8_t *pt_item_piece(const pt_item *item, const pt_parts *parts, const pt_share *share) {
    if (share->end - share->first != 1 || item->constant || item->type != item->array.node->type) return NULL;
    pt_box box;
    pt_region held, packed;
    pt_part_cells(parts, share->first, &box);
    pt_item_region(item, parts->set, parts->indexes[share->first], &box, &held);
    pt_region_packed(&packed, item->type, NULL, &box);
    for (int d = 0; d < box.ndim; d++)
        if (box.high[d] - box.low[d] > 1 && held.stride[d] != packed.stride[d]) return NULL;
    return held.cells.data + held.offset * pt_type_size(item->type);
}

static void find_side(const pt_placing *placing, int64_t part, const pt_box *box, uint8_t *piece, pt_side side,
                      pt_region *region) {
    const pt_item *item = placing->item;
    if (side == PT_IN_MEMORY) pt_item_region(item, placing->parts->set, placing->parts->indexes[part], box, region);
    if (side == PT_IN_TILE) pt_array_region(&item->array, placing->tile, &placing->cells, box, region);
    if (side == PT_IN_PIECE) pt_region_packed(region, item->array.node->type, piece, box);
}

bool pt_place_share(const pt_placing *placing, const pt_share *share, uint8_t *piece, pt_side to, pt_side from,
                    pt_error *err) {
    const pt_array *array = &placing->item->array;
    for (int64_t part = share->first; part < share->end; part++) {
        pt_box box;
        pt_region target, source;
        pt_part_cells(placing->parts, part, &box);
        find_side(placing, part, &box, piece, to, &target);
        find_side(placing, part, &box, piece, from, &source);
        if (!pt_region_copy(placing->kernels, &target, &source, &box, err))
            return pt_store_blame(array->store, array->node->path, err);
        if (piece) piece += pt_box_cells(&box) * pt_type_size(array->node->type);
    }
    return true;
}
