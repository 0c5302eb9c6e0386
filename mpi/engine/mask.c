/* What a sieve knows of one tile, and the masking of its cells. */
#include "mpi/engine/sieve.h"

int64_t *pt_sieve_look_up(const pt_sieve *sieve, int operand, const int64_t *tile, int64_t *key) {
    const pt_shelf *shelf = &sieve->shelves[operand];
    const pt_grid *grid = &sieve->nodes->grid;
    int64_t first[PT_MAX_DIMS], size = 2 * shelf->slots;
    for (int d = 0; d < grid->ndim; d++) first[d] = shelf->shared >> d & 1 ? tile[d] : 0;
    *key = pt_grid_tile_number(grid, first);
    int64_t at = (int64_t)((pt_int128)((uint64_t)*key * 0x9e3779b97f4a7c15U) * size >> 64);
    while (shelf->table[at] && shelf->projections[shelf->table[at] - 1].key != *key) at = (at + 1) % size;
    return &shelf->table[at];
}

void pt_shelf_project(const pt_shelf *shelf, const pt_box *box, pt_box *projected) {
    projected->ndim = shelf->ndim;
    for (int d = 0; d < shelf->ndim; d++) {
        projected->low[d] = box->low[shelf->axis[d]];
        projected->high[d] = box->high[shelf->axis[d]];
    }
}

/* A summary leaves out marked cells, which a raw comparison takes as numbers. */
static pt_summary usable(const pt_sieve *sieve, int operand, const pt_summary *summary) {
    const pt_reduction *stored = &sieve->condition.meanings[operand].stored;
    bool fits = sieve->items[operand].array.summaries.wanted && (stored->markers || !summary->marked);
    return fits ? *summary : (pt_summary){.kind = PT_SUMMARY_NONE};
}

void pt_sieve_inquire(const pt_sieve *sieve, const pt_spot *spot, pt_inquiry *inquiry) {
    const pt_array *array = &sieve->items->array;
    *inquiry = (pt_inquiry){.rest.verdict = PT_NEVER};
    pt_grid_numbered_tile(&array->node->grid, spot->tile, inquiry->tile);
    if (!pt_view_tile_cells(&array->view, &array->node->grid, inquiry->tile, &inquiry->box) ||
        pt_spot_is_ruled_out(spot))
        return;
    pt_summary summaries[PT_MAX_OPERANDS] = {usable(sieve, 0, &spot->summary)};
    pt_knowledge known = {0};
    for (int k = 1; k < sieve->count; k++) {
        int64_t key, slot = *pt_sieve_look_up(sieve, k, inquiry->tile, &key);
        if (!slot) continue;
        const pt_projection *projection = inquiry->projections[k] = &sieve->shelves[k].projections[slot - 1];
        summaries[k] = usable(sieve, k, &projection->summary);
        known.holds |= projection->known.holds;
        known.fails |= projection->known.fails;
    }
    pt_condition_judge(&sieve->condition, summaries, &known);
    pt_condition_narrow(&sieve->condition, known, &inquiry->rest);
}

pt_verdict pt_sieve_verdict(const pt_sieve *sieve, const pt_spot *spot) {
    if (!sieve) return PT_ALWAYS;
    pt_inquiry inquiry;
    pt_sieve_inquire(sieve, spot, &inquiry);
    return inquiry.rest.verdict;
}

/* The end of the scratch for decoding has the mask, and before that a blanked tile. */
static uint8_t *mask_in(const pt_sieve *sieve, const pt_coder *coder) {
    return coder->encode_scratch - pt_array_tile_size(&sieve->items->array) / pt_type_size(sieve->nodes->type);
}

static void find_projection(const pt_sieve *sieve, const pt_inquiry *inquiry, int operand, pt_box *box,
                            pt_region *region) {
    const pt_shelf *shelf = &sieve->shelves[operand];
    uint8_t *cells = shelf->streamed
                         ? inquiry->streamed + shelf->place
                         : shelf->cells + (inquiry->projections[operand] - shelf->projections) * shelf->slot_size;
    pt_shelf_project(shelf, &inquiry->box, box);
    pt_region_packed(region, sieve->nodes[operand].type, cells, box);
}

bool pt_sieve_take_streamed(const pt_sieve *sieve, const pt_inquiry *inquiry, const pt_claim *claim, pt_coder *coder,
                            pt_error *err) {
    const pt_array *array = &sieve->items[claim->spot->item].array;
    int64_t tile[PT_MAX_DIMS];
    pt_box all, part;
    pt_cells cells;
    pt_region target, source;
    find_projection(sieve, inquiry, (int)claim->spot->item, &all, &target);
    pt_grid_numbered_tile(&array->node->grid, claim->spot->tile, tile);
    if (!pt_view_tile_cells(&array->view, &array->node->grid, tile, &part) || !pt_box_clip(&part, &all)) return true;
    if (!pt_array_decode(array, tile, claim->stored, claim->variant, coder, &cells, err)) return false;
    pt_array_region(array, tile, &cells, &part, &source);
    target.offset = pt_box_position(&all, part.low);
    return pt_region_copy(coder->kernels, &target, &source, &part, err);
}

static void broadcast(const pt_sieve *sieve, const pt_inquiry *inquiry, int operand, pt_region *region) {
    const pt_shelf *shelf = &sieve->shelves[operand];
    pt_box box;
    pt_region packed;
    find_projection(sieve, inquiry, operand, &box, &packed);
    *region = (pt_region){.cells = packed.cells};
    for (int d = 0; d < shelf->ndim; d++) region->stride[shelf->axis[d]] = packed.stride[d];
}

const uint8_t *pt_sieve_mask(const pt_sieve *sieve, const pt_inquiry *inquiry, const pt_region *tile, pt_coder *coder) {
    pt_region operands[PT_MAX_OPERANDS] = {*tile};
    for (int k = 1; k < sieve->count; k++)
        if (inquiry->rest.operands >> k & 1) broadcast(sieve, inquiry, k, &operands[k]);
    uint8_t *mask = mask_in(sieve, coder);
    pt_condition_evaluate(coder->kernels, &sieve->condition, &inquiry->rest, operands, &inquiry->box, mask);
    return mask;
}

bool pt_sieve_decode(const pt_sieve *sieve, const pt_inquiry *inquiry, const pt_claim *claim, pt_coder *coder,
                     pt_cells *cells, pt_error *err) {
    const pt_array *array = &sieve->items->array;
    *cells = pt_cells_constant(array->node->type, &sieve->blank);
    if (inquiry->rest.verdict == PT_NEVER) return true;
    if (!pt_array_decode(array, inquiry->tile, claim->stored, claim->variant, coder, cells, err)) return false;
    if (inquiry->rest.verdict == PT_ALWAYS) return true;
    pt_region tile;
    pt_array_region(array, inquiry->tile, cells, &inquiry->box, &tile);
    *cells = (pt_cells){array->node->type, .data = mask_in(sieve, coder) - pt_array_tile_size(array)};
    pt_mask_apply(coder->kernels, &tile, &inquiry->box, pt_sieve_mask(sieve, inquiry, &tile, coder), &sieve->blank,
                  cells->data);
    return true;
}
