#include "drivers/format/decode.h"

#include <stdlib.h>

enum { TILES_AT_ONCE = 256 };

#define BYTES_AT_ONCE (8 * PT_MIB)

bool pt_node_decode(const pt_node *array, const int64_t *tile, pt_bytes stored, unsigned variant, pt_coder *coder,
                    pt_cells *cells, pt_error *err) {
    *cells = pt_cells_constant(array->type, &array->fill);
    if (array->decoder.decode) return array->decoder.decode(array, tile, stored, variant, coder, cells, err);
    if (stored.size == PT_ABSENT) return true;
    pt_chain applied = pt_chain_without(&array->chain, variant);
    int64_t count = pt_grid_tile_layout(&array->grid, tile, NULL);
    return pt_coder_decode(coder, &applied, array->type, count, stored, cells, err);
}

pt_decoder pt_node_decoder(const pt_node *array) {
    if (array->decoder.decode) return array->decoder;
    int64_t size = pt_grid_tile_layout(&array->grid, (int64_t[PT_MAX_DIMS]){0}, NULL) * pt_type_size(array->type);
    pt_decoder decoder = {pt_node_decode, .bound = pt_chain_bound(&array->chain, size)};
    pt_coder_need_decode(&decoder.needs, &array->chain, array->type, size);
    return decoder;
}

typedef struct {
    const pt_node *array;
    pt_source *source;
    pt_coder coder;
    uint8_t *stored; /* `bound` bytes for each tile of a batch */
    int64_t bound;
    pt_region whole;
    int64_t tiles[TILES_AT_ONCE];
    pt_found found[TILES_AT_ONCE];
    pt_request gets[TILES_AT_ONCE];
} reader;

static bool fetch_tiles(reader *r, int count, pt_error *err) {
    int gets = 0;
    bool sound = true;
    for (int i = 0; i < count; i++) {
        pt_extent extent = r->found[i].extent;
        if (extent.size == PT_ABSENT) continue;
        sound = sound && extent.size > 0 && extent.size <= r->bound;
        r->gets[gets++] = (pt_request){PT_GET,
                                       "",
                                       .offset = extent.offset,
                                       .size = extent.size,
                                       .data = r->stored + i * r->bound,
                                       .version = r->found[i].version};
    }
    if (sound && !r->source->run_alone(r->source, r->gets, gets, err)) return false;
    for (int i = 0; sound && i < gets; i++) {
        if (!pt_request_check(r->source->store, &r->gets[i], err)) return false;
        sound = r->gets[i].found && r->gets[i].moved == r->gets[i].size;
    }
    if (sound) return true;
    pt_error_set(err, PT_E_DAMAGED, "its file is damaged, cut short or gone");
    return pt_store_blame(r->source->store, r->array->path, err);
}

static bool place_tile(reader *r, int i, pt_error *err) {
    const pt_node *array = r->array;
    int64_t tile[PT_MAX_DIMS];
    pt_box tiles, box;
    pt_region source = {0}, target = r->whole;
    pt_bytes stored = {r->stored + i * r->bound, r->found[i].extent.size};
    pt_grid_numbered_tile(&array->grid, r->tiles[i], tile);
    pt_grid_tile_layout(&array->grid, tile, source.stride);
    pt_box_unit(&tiles, array->grid.ndim, tile);
    pt_grid_cells(&array->grid, &tiles, &box);
    for (int d = 0; d < box.ndim; d++) target.offset += box.low[d] * target.stride[d];
    return (pt_node_decode(array, tile, stored, r->found[i].variant, &r->coder, &source.cells, err) &&
            pt_region_copy(r->coder.kernels, &target, &source, &box, err)) ||
           pt_store_blame(r->source->store, array->path, err);
}

static bool read_tiles(reader *r, pt_find find, int64_t first, int count, pt_error *err) {
    for (int i = 0; i < count; i++) r->tiles[i] = first + i;
    bool ok = find(r->array, r->source, r->tiles, r->found, count, err) && fetch_tiles(r, count, err);
    for (int i = 0; ok && i < count; i++) ok = place_tile(r, i, err);
    return ok;
}

bool pt_node_read(const pt_node *array, pt_source *source, pt_find find, uint8_t *cells, pt_error *err) {
    const pt_grid *grid = &array->grid;
    if (!pt_product(grid->ndim, grid->shape)) return true;
    reader *r = calloc(1, sizeof *r);
    if (!r) return pt_fail_memory(err);
    pt_decoder decoder = pt_node_decoder(array);
    int64_t tiles = 1;
    for (int d = 0; d < grid->ndim; d++) tiles *= pt_divide_up(grid->shape[d], grid->tile[d]);
    int64_t most = pt_clamp(BYTES_AT_ONCE / decoder.bound, 1, pt_min(tiles, TILES_AT_ONCE));
    r->array = array;
    r->source = source;
    r->bound = decoder.bound;
    r->stored = malloc((size_t)(most * decoder.bound));
    r->coder.kernels = &pt_portable_kernels;
    r->coder.decode_scratch = aligned_alloc(64, (size_t)pt_round_up(decoder.needs.decode + 1, 64));
    pt_box all;
    pt_box_whole(&all, grid->ndim, grid->shape);
    pt_region_packed(&r->whole, array->type, cells, &all);
    bool ok = (r->stored && r->coder.decode_scratch) || pt_fail_memory(err);
    for (int64_t first = 0; ok && first < tiles; first += most)
        ok = read_tiles(r, find, first, (int)pt_min(most, tiles - first), err);
    free(r->coder.decode_scratch);
    pt_coder_clear(&r->coder);
    free(r->stored);
    free(r);
    return ok;
}
