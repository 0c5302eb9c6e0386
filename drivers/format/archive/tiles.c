/* A joined array is cut at every member's chunk boundaries, so that each of its tiles lies in one chunk of one member.
 */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/archive/internal.h"
#include "drivers/format/decode.h"

#define MOST_EDGES ((int64_t)1 << 26)

static int parts_read(const pt_joined *joined) {
    return joined->axis < 0 ? 1 : joined->count;
}

static int64_t start_of(const pt_joined *joined, const pt_part *part, int axis) {
    return axis == joined->axis ? part->start : 0;
}

/* The part that holds a tile, the chunk there, and unless NULL the tile's first cell in that chunk. */
static const pt_part *trace(const pt_node *array, const int64_t *tile, int64_t *chunk, int64_t *inside) {
    const pt_joined *joined = array->native;
    int64_t cell = joined->axis < 0 ? 0 : pt_grid_tile_start(&array->grid, joined->axis, tile[joined->axis]);
    int low = 0, high = parts_read(joined);
    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(joined->parts[middle].start <= cell ? &low : &high) = middle;
    }
    const pt_part *part = &joined->parts[low];
    for (int d = 0; d < array->grid.ndim; d++) {
        int64_t at = pt_grid_tile_start(&array->grid, d, tile[d]) - start_of(joined, part, d);
        chunk[d] = at / part->node->grid.tile[d];
        if (inside) inside[d] = at % part->node->grid.tile[d];
    }
    return part;
}

/* Casts or unpacks the tile's cells, from plain ones that are laid out as it is. */
static bool convert(const pt_node *array, const pt_part *part, const pt_coder *coder, int64_t count, uint8_t *room,
                    pt_cells *cells, pt_error *err) {
    pt_strip_buffer buffer;
    bool constant = cells->constant;
    if (constant) count = 1;
    for (int64_t done = 0; done < count; done += PT_STRIP) {
        int64_t strip = pt_min(PT_STRIP, count - done);
        const uint8_t *stored = constant ? cells->data : pt_cells_load(coder->kernels, cells, done, 1, strip, &buffer);
        if (!pt_recipe_apply(part, stored, strip, array->type, room + done * pt_type_size(array->type), err))
            return false;
    }
    *cells = (pt_cells){array->type, room, .constant = constant};
    return true;
}

static bool is_converted(const pt_node *array, const pt_part *part) {
    return part->recipe.converts || part->node->type != array->type;
}

static int64_t room_for(const pt_grid *grid, pt_type type) {
    return pt_round_up(pt_product(grid->ndim, grid->tile) * pt_type_size(type), 64);
}

/* The scratch holds the member's own, then room for the tile's cells, and then for them before they are converted. */
static bool decode(const pt_node *array, const int64_t *tile, pt_bytes stored, unsigned variant, pt_coder *coder,
                   pt_cells *cells, pt_error *err) {
    const pt_grid *grid = &array->grid;
    int64_t chunk[PT_MAX_DIMS], inside[PT_MAX_DIMS];
    const pt_part *part = trace(array, tile, chunk, inside);
    if (!pt_node_decode(part->node, chunk, stored, variant, coder, cells, err)) return false;
    uint8_t *room = coder->decode_scratch + ((const pt_joined *)array->native)->room;
    pt_region source = {.cells = *cells}, target = {0};
    pt_box tiles, box;
    pt_box_unit(&tiles, grid->ndim, tile);
    pt_grid_cells(grid, &tiles, &box);
    int64_t count = pt_grid_tile_layout(grid, tile, target.stride);
    bool fits = count <= pt_grid_tile_layout(&part->node->grid, chunk, source.stride);
    for (int d = 0; d < grid->ndim; d++) {
        source.offset += inside[d] * source.stride[d];
        fits = fits && !inside[d] && (box.high[d] - box.low[d] == 1 || source.stride[d] == target.stride[d]);
    }
    bool converted = is_converted(array, part);
    if (!fits && !cells->constant) {
        *cells = target.cells = (pt_cells){cells->type, .data = room + (converted ? room_for(grid, array->type) : 0)};
        if (pt_box_cells(&box) < count) memset(cells->data, 0, (size_t)(count * pt_type_size(cells->type)));
        if (!pt_region_copy(coder->kernels, &target, &source, &box, err)) return false;
    }
    return !converted || convert(array, part, coder, count, room, cells, err);
}

static int compare_edges(const void *a, const void *b) {
    return pt_compare(*(const int64_t *)a, *(const int64_t *)b);
}

static bool cut_axis(pt_node *array, int axis, pt_error *err) {
    pt_joined *joined = array->native;
    const pt_part *end = joined->parts + parts_read(joined);
    int64_t tile = array->grid.tile[axis] = joined->parts->node->grid.tile[axis], count = 0;
    bool even = true;
    for (const pt_part *part = joined->parts; part < end; part++) {
        const pt_grid *own = &part->node->grid;
        even = even && own->tile[axis] == tile && start_of(joined, part, axis) % tile == 0;
        count = pt_plus(count, pt_divide_up(own->shape[axis], own->tile[axis]));
    }
    if (even || !count) return true;
    if (count > MOST_EDGES)
        return pt_fail(err, PT_E_LIMIT, "'%s' has more than 2^26 chunks along an axis", array->path);
    int64_t *at = joined->edges[axis].at = malloc((size_t)(count + 1) * sizeof *at), used = 0, kept = 1;
    if (!at) return pt_fail_memory(err);
    for (const pt_part *part = joined->parts; part < end; part++)
        for (int64_t cell = 0; cell < part->node->grid.shape[axis]; cell += part->node->grid.tile[axis])
            at[used++] = start_of(joined, part, axis) + cell;
    at[used++] = array->grid.shape[axis];
    qsort(at, (size_t)used, sizeof *at, compare_edges);
    array->grid.tile[axis] = 1;
    for (int64_t i = 1; i < used; i++) {
        array->grid.tile[axis] = pt_max(array->grid.tile[axis], at[i] - at[kept - 1]);
        if (at[i] > at[kept - 1]) at[kept++] = at[i];
    }
    joined->edges[axis].tiles = kept - 1;
    return true;
}

static pt_phrase name_codec(const pt_node *array) {
    pt_phrase name = pt_chain_describe(&array->chain);
    if (*array->decoder.name) snprintf(name.text, sizeof name.text, "%s", array->decoder.name);
    return name;
}

bool pt_joined_lay_out(pt_node *array, pt_error *err) {
    pt_joined *joined = array->native;
    const pt_node *first = joined->parts->node;
    array->searched = true;
    array->chain = first->chain;
    array->grid.clipped = first->grid.clipped;
    array->grid.edges = joined->edges;
    for (int d = 0; d < array->grid.ndim; d++)
        if (!cut_axis(array, d, err)) return false;
    if (!pt_grid_check(&array->grid, pt_type_size(array->type), err)) return pt_fail_in(err, "%s", array->path);
    pt_decoder *decoder = &array->decoder;
    *decoder = (pt_decoder){.decode = decode};
    memcpy(decoder->name, first->decoder.name, sizeof decoder->name);
    int64_t unconverted = 0;
    for (const pt_part *part = joined->parts; part < joined->parts + parts_read(joined); part++) {
        pt_decoder own = pt_node_decoder(part->node);
        decoder->bound = pt_max(decoder->bound, own.bound);
        decoder->needs.decode_library = pt_max(decoder->needs.decode_library, own.needs.decode_library);
        joined->room = pt_max(joined->room, pt_round_up(own.needs.decode, 64));
        if (is_converted(array, part)) unconverted = pt_max(unconverted, room_for(&array->grid, part->node->type));
        if (strcmp(name_codec(first).text, name_codec(part->node).text) != 0)
            snprintf(decoder->name, sizeof decoder->name, "that of each file");
    }
    decoder->needs.decode = joined->room + room_for(&array->grid, array->type) + unconverted;
    return true;
}

static void key_of(const pt_node *array, const int64_t *group, char *key) {
    int64_t chunk[PT_MAX_DIMS];
    snprintf(key, PT_MAX_KEY, "%s", trace(array, group, chunk, NULL)->member->key);
}

typedef struct {
    const pt_part *part;
    int64_t chunk;
    int place;
} question;

static int compare_questions(const void *first, const void *second) {
    const question *a = first, *b = second;
    return a->part != b->part ? pt_compare(a->part - b->part, 0) : pt_compare(a->chunk, b->chunk);
}

/* Each member is asked once. */
static bool find(const pt_node *array, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                 pt_error *err) {
    if (((const pt_joined *)array->native)->unchecked && !pt_compare_late(array, source, err)) return false;
    question *asked = calloc((size_t)count + 1, sizeof *asked);
    int64_t *chunks = calloc((size_t)count + 1, sizeof *chunks);
    pt_found *answers = calloc((size_t)count + 1, sizeof *answers);
    bool ok = (asked && chunks && answers) || pt_fail_memory(err);
    for (int i = 0; ok && i < count; i++) {
        int64_t tile[PT_MAX_DIMS], chunk[PT_MAX_DIMS];
        pt_grid_numbered_tile(&array->grid, tiles[i], tile);
        const pt_part *part = trace(array, tile, chunk, NULL);
        asked[i] = (question){part, pt_grid_tile_number(&part->node->grid, chunk), i};
    }
    if (ok) qsort(asked, (size_t)count, sizeof *asked, compare_questions);
    for (int first = 0, end = 0; ok && first < count; first = end) {
        for (; end < count && asked[end].part == asked[first].part; end++) chunks[end] = asked[end].chunk;
        ok = pt_part_find(asked[first].part, source, chunks + first, answers + first, end - first, err);
    }
    for (int i = 0; ok && i < count; i++) found[asked[i].place] = answers[i];
    free(answers);
    free(chunks);
    free(asked);
    return ok;
}

/* Takes turns among the members' texts, once for each index of the axes before the joined one. */
static void weave(const pt_node *array, pt_texts *own, uint8_t *to) {
    const pt_joined *joined = array->native;
    int axis = (int)pt_max(0, joined->axis);
    for (int64_t turn = pt_product(axis, array->grid.shape); turn > 0; turn--) {
        for (int i = 0; i < parts_read(joined); i++) {
            const pt_grid *grid = &joined->parts[i].node->grid;
            int64_t cells = pt_product(grid->ndim - axis, grid->shape + axis), size = 0;
            const uint8_t *from = own[i].bytes + own[i].size;
            while (cells--)
                size += array->text_width > 0 ? array->text_width : (int64_t)strlen((const char *)from + size) + 1;
            memcpy(to, from, (size_t)size);
            to += size;
            own[i].size += size;
        }
    }
}

static bool read_texts(const pt_node *array, pt_source *source, pt_texts *texts, pt_error *err) {
    const pt_joined *joined = array->native;
    int count = parts_read(joined);
    pt_texts *own = calloc((size_t)count, sizeof *own);
    if (!own) return pt_fail_memory(err);
    bool ok = true;
    *texts = (pt_texts){0};
    for (int i = 0; ok && i < count; i++) {
        ok = pt_part_read(&joined->parts[i], source, &own[i], err);
        texts->size += own[i].size;
        own[i].size = 0; /* from here on, what has been taken */
    }
    ok = ok && ((texts->bytes = malloc((size_t)texts->size + 1)) || pt_fail_memory(err));
    if (ok) weave(array, own, texts->bytes);
    for (int i = 0; i < count; i++) free(own[i].bytes);
    free(own);
    return ok;
}

static const char *const suffixes[] = {".nc", ".nc3", ".nc4", ".cdf", ".netcdf", ".h5", ".hdf5", ".he5", NULL};

const pt_format pt_archive_format = {.name = "archive",
                                     .other_suffixes = suffixes,
                                     .open_files = pt_archive_open,
                                     .file = pt_archive_file,
                                     .key = key_of,
                                     .find = find,
                                     .read_texts = read_texts,
                                     .has_groups = true};
