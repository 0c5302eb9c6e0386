/* The summaries of a shard's tiles, in spare bytes before its index. docs/formats.md gives the layout. */
#include "drivers/format/summaries.h"

#include <stdlib.h>

#include "drivers/format/zarr/internal.h"

enum {
    LEAST_TILE = 1024, /* bytes; a smaller one costs little more to fetch than its summary */
    COUNTS = 8,
    /* The block's last bytes, and where their fields are. */
    FOOTER = 16,
    INDEX_CHECKSUM = 4,
    OWN_CHECKSUM = 8,
    MAGIC = 12
};

static const char magic[4] = {'P', 'T', 'S', '1'};

static int64_t record_size(const pt_node *array) {
    return 2 * pt_type_size(array->type) + COUNTS;
}

static int64_t record_offset(const pt_node *array, const int64_t *tile) {
    return pt_zarr_index_place(array, tile) * record_size(array);
}

static int64_t extent_offset(const pt_node *array) {
    return pt_product(array->grid.ndim, array->grid.group) * record_size(array);
}

static int64_t markers_offset(const pt_node *array) {
    return extent_offset(array) + array->grid.ndim * PT_SIZEOF(int64_t);
}

/* Another tool can overwrite an uncompressed tile where it lies, and the index would not show that. */
static int64_t block_size(const pt_node *array, const pt_summary_recipe *recipe) {
    const pt_zarr_node *zarr = array->native;
    if (!array->index_size || array->index_first || !zarr->index_checksum || !pt_chain_compresses(&array->chain))
        return 0;
    if (array->type == PT_NO_TYPE || pt_type_kind(array->type) == 'c') return 0;
    int64_t width = pt_type_size(array->type);
    if (pt_product(array->grid.ndim, array->grid.tile) * width < LEAST_TILE) return 0;
    return markers_offset(array) + recipe->markers * width + FOOTER;
}

static void clear(const pt_node *array, uint8_t *block) {
    memset(block, 0xff, (size_t)extent_offset(array));
}

static void put(const pt_node *array, uint8_t *block, const int64_t *tile, const pt_summary *summary) {
    if (summary->kind != PT_SUMMARY_EXACT) return;
    pt_type type = array->type, wide = !pt_type_is_whole(type) ? PT_F64 : pt_type_kind(type) == 'i' ? PT_I64 : PT_U64;
    uint8_t *record = block + record_offset(array, tile), *counts = record + record_size(array) - COUNTS;
    pt_error unfit;
    if (!pt_convert(record, type, (pt_wide[]){summary->least, summary->most}, wide, 2, &unfit)) return;
    pt_store32(counts, (uint32_t)summary->nans);
    pt_store32(counts + 4, (uint32_t)summary->marked);
}

static int compare_bits(const void *a, const void *b) {
    return (pt_load64(a) > pt_load64(b)) - (pt_load64(a) < pt_load64(b));
}

/* Spells what a block assumes, from its markers to the index's checksum, and returns the number of those bytes. */
static size_t spell_assumptions(const pt_node *array, const pt_summary_recipe *recipe, const uint8_t *block,
                                uint8_t *to) {
    size_t width = (size_t)pt_type_size(array->type), markers = (size_t)recipe->markers;
    uint64_t bits[PT_MAX_MARKERS] = {0};
    for (size_t m = 0; m < markers; m++) memcpy(&bits[m], recipe->marker[m].bytes, width);
    qsort(bits, markers, sizeof *bits, compare_bits);
    for (size_t m = 0; m < markers; m++) memcpy(to + m * width, &bits[m], width);
    bool big = array->chain.steps[0].kind == PT_CODEC_SWAP;
    uint8_t *footer = to + markers * width;
    memcpy(footer, (uint8_t[]){(uint8_t)markers, big ? '>' : '<', (uint8_t)pt_type_kind(array->type), (uint8_t)width},
           INDEX_CHECKSUM);
    memcpy(footer + INDEX_CHECKSUM, block + block_size(array, recipe) + array->index_size - 4, 4);
    return markers * width + OWN_CHECKSUM;
}

/* The cells along an axis from the start of a tile's shard to the array's end, or to the shard's. */
static int64_t extent_now(const pt_grid *grid, const int64_t *tile, int axis) {
    int64_t length = grid->group[axis] * grid->tile[axis];
    return pt_clamp(grid->shape[axis] - tile[axis] / grid->group[axis] * length, 0, length);
}

static void seal(const pt_node *array, const pt_summary_recipe *recipe, uint8_t *block, const int64_t *tile) {
    for (int d = 0; d < array->grid.ndim; d++)
        pt_store64(block + extent_offset(array) + d * PT_SIZEOF(int64_t), (uint64_t)extent_now(&array->grid, tile, d));
    spell_assumptions(array, recipe, block, block + markers_offset(array));
    uint8_t *footer = block + block_size(array, recipe) - FOOTER;
    pt_store32(footer + OWN_CHECKSUM, pt_crc32c(block, footer + OWN_CHECKSUM - block));
    memcpy(footer + MAGIC, magic, sizeof magic);
}

static bool holds(const pt_node *array, const pt_summary_recipe *recipe, const uint8_t *block) {
    uint8_t assumed[PT_MAX_MARKERS * sizeof(uint64_t) + OWN_CHECKSUM];
    const uint8_t *footer = block + block_size(array, recipe) - FOOTER;
    return !memcmp(footer + MAGIC, magic, sizeof magic) &&
           !memcmp(block + markers_offset(array), assumed, spell_assumptions(array, recipe, block, assumed)) &&
           pt_load32(footer + OWN_CHECKSUM) == pt_crc32c(block, footer + OWN_CHECKSUM - block);
}

/* A tile's cells inside the array, or -1 where those are not the ones that were summarised. */
static int64_t summarised_cells(const pt_node *array, const uint8_t *block, const int64_t *tile) {
    const pt_grid *grid = &array->grid;
    int64_t cells = 1;
    for (int d = 0; d < grid->ndim; d++) {
        int64_t start = tile[d] % grid->group[d] * grid->tile[d], end = start + grid->tile[d];
        int64_t then = (int64_t)pt_load64(block + extent_offset(array) + d * PT_SIZEOF(int64_t));
        if (pt_clamp(then, start, end) != pt_clamp(extent_now(grid, tile, d), start, end)) return -1;
        cells *= pt_clamp(then, start, end) - start;
    }
    return cells;
}

static pt_summary get(const pt_node *array, const uint8_t *block, const int64_t *tile) {
    const uint8_t *record = block + record_offset(array, tile), *counts = record + record_size(array) - COUNTS;
    int64_t cells = summarised_cells(array, block, tile), nans = pt_load32(counts), marked = pt_load32(counts + 4);
    if (cells > INT32_MAX || nans + marked > cells) return (pt_summary){.kind = PT_SUMMARY_NONE};
    pt_wide ends[2];
    if (pt_type_is_whole(array->type))
        pt_widen_whole((int64_t *)ends, record, array->type, 2);
    else
        pt_widen_real((double *)ends, record, array->type, 0, 2);
    return (pt_summary){ends[0],       ends[1],         .present = (int32_t)(cells - nans - marked),
                        (int32_t)nans, (int32_t)marked, PT_SUMMARY_EXACT};
}

const pt_summary_blocks pt_zarr_summary_blocks = {block_size, clear, put, seal, holds, get};
