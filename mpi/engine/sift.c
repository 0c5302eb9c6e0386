/* Sifts a batch of tiles. Each step looks only at the tiles that the earlier ones left undecided, and the cheap ones
 * come first: the tiles' own summaries, operands of one tile, the summaries of the others, and then their cells. */
#include "mpi/engine/operations.h"
#include "mpi/engine/sieve.h"

typedef struct {
    pt_sieve *sieve;
    pt_spot *spots, *end;
} batch;

static void make_room(pt_shelf *shelf, int64_t tiles) {
    if (shelf->slots == shelf->total || shelf->used + tiles <= shelf->slots) return;
    shelf->used = 0;
    memset(shelf->table, 0, (size_t)(2 * shelf->slots) * sizeof *shelf->table);
}

/* The tile's projection, which may be new; or NULL where the tile has no need of the operand. */
static pt_projection *project(pt_sieve *sieve, int operand, const pt_spot *spot, pt_box *box) {
    pt_shelf *shelf = &sieve->shelves[operand];
    pt_inquiry inquiry;
    pt_sieve_inquire(sieve, spot, &inquiry);
    if (!(inquiry.rest.operands >> operand & 1)) return NULL;
    pt_shelf_project(shelf, &inquiry.box, box);
    if (inquiry.projections[operand]) return inquiry.projections[operand];
    pt_projection *fresh = &shelf->projections[shelf->used];
    *fresh = (pt_projection){0};
    *pt_sieve_look_up(sieve, operand, inquiry.tile, &fresh->key) = ++shelf->used;
    return fresh;
}

static bool list_tiles(const pt_array *array, int item, const pt_box *cells, pt_list *spots, pt_error *err) {
    pt_box picks;
    int64_t pick[PT_MAX_DIMS], tile[PT_MAX_DIMS];
    pt_view_picks(&array->view, &array->node->grid, cells, &picks);
    pt_spot *spot = pt_list_add(spots, pt_box_cells(&picks), err);
    for (bool more = spot && pt_box_first(&picks, pick); more; more = pt_box_next(&picks, pick)) {
        pt_view_tile(&array->view, &array->node->grid, pick, tile);
        *spot++ = (pt_spot){.item = item, .tile = pt_grid_tile_number(&array->node->grid, tile)};
    }
    return spot != NULL;
}

static bool any_rank(const pt_sieve *sieve, int64_t count) {
    pt_team_max(&sieve->engine->team, &count, 1);
    return count > 0;
}

static pt_summary summary_of(const pt_kernels *kernels, const pt_array *array, const pt_spot *spot) {
    if (spot->extent.size != PT_ABSENT || array->node->decoder.decode) return spot->summary;
    if (array->sighting) array->sighting->absent = true;
    pt_region fill = {.cells = pt_cells_constant(array->node->type, &array->node->fill)};
    return pt_summarise(kernels, &array->summaries, &fill, &(pt_box){.ndim = 0});
}

/* Bounds on the cells of some tiles. */
static pt_summary merge_summaries(const pt_kernels *kernels, const pt_array *array, const pt_spot *first,
                                  const pt_spot *end) {
    pt_summary all = {.kind = PT_SUMMARY_BOUNDS};
    for (const pt_spot *spot = first; spot < end; spot++) {
        pt_summary part = summary_of(kernels, array, spot);
        if (part.kind == PT_SUMMARY_NONE) return part;
        pt_summary_merge(array->node->type, &all, &part);
    }
    return all;
}

/* Finds the summaries of an operand's new projections. */
static bool survey(const batch *b, int operand, pt_error *err) {
    pt_engine *engine = b->sieve->engine;
    const pt_item *item = &b->sieve->items[operand];
    pt_shelf *shelf = &b->sieve->shelves[operand];
    pt_list tiles = PT_LIST_OF(pt_spot, &engine->pool), ends = PT_LIST_OF(int64_t, &engine->pool);
    int64_t known = shelf->used;
    bool ok = true;
    for (const pt_spot *spot = b->spots; ok && spot < b->end; spot++) {
        pt_box box;
        if (!project(b->sieve, operand, spot, &box) || shelf->used == known + ends.count) continue;
        int64_t *end = list_tiles(&item->array, 0, &box, &tiles, err) ? pt_list_add(&ends, 1, err) : NULL;
        if (end) *end = tiles.count;
        ok = end != NULL;
    }
    ok = pt_team_agree(&engine->team, ok, err) &&
         (!any_rank(b->sieve, tiles.count) || pt_locate(engine, item, 1, &tiles, NULL, 0, err));
    const pt_spot *first = tiles.entries;
    for (int64_t i = 0; ok && i < ends.count; i++) {
        const pt_spot *end = (const pt_spot *)tiles.entries + ((const int64_t *)ends.entries)[i];
        shelf->projections[known + i].summary = merge_summaries(engine->kernels, &item->array, first, end);
        first = end;
    }
    pt_list_free(&tiles);
    pt_list_free(&ends);
    return ok;
}

static bool read_quietly(pt_engine *engine, const pt_item *item, pt_error *err) {
    void (*on_progress)(void *, double) = engine->on_progress;
    engine->on_progress = NULL;
    bool ok = pt_read(engine, item, 1, err);
    engine->on_progress = on_progress;
    return ok;
}

static void observe(pt_sieve *sieve, int operand, const pt_item *item) {
    const pt_shelf *shelf = &sieve->shelves[operand];
    const pt_box_set *set = &item->layout->all;
    int rank = sieve->engine->team.rank;
    for (int64_t i = pt_box_set_first_of(set, rank), end = pt_box_set_first_of(set, rank + 1); i < end; i++) {
        pt_box box;
        pt_box_set_get(set, i, &box);
        const uint8_t *cells = item->box_data[pt_box_set_record(set, i)[PT_BOX_ORIGIN]];
        pt_projection *projection = &shelf->projections[(cells - shelf->cells) / shelf->slot_size];
        pt_condition_observe(&sieve->condition, operand, cells, pt_box_cells(&box), &projection->known);
    }
}

/* Reads the projections that are needed and not yet held, as a layout with a box for each. */
static bool load(const batch *b, int operand, pt_error *err) {
    pt_engine *engine = b->sieve->engine;
    const pt_shelf *shelf = &b->sieve->shelves[operand];
    if (shelf->streamed) return true;
    pt_layout layout;
    pt_layout_init(&layout, engine, shelf->ndim, PT_OVERLAP_REPLICATED);
    pt_list slots = PT_LIST_OF(void *, &engine->pool);
    bool ok = true;
    for (const pt_spot *spot = b->spots; ok && spot < b->end; spot++) {
        pt_box box;
        pt_projection *projection = project(b->sieve, operand, spot, &box);
        if (!projection || projection->held) continue;
        projection->held = true;
        void **slot = pt_list_add(&slots, 1, err);
        if (slot) *slot = shelf->cells + (projection - shelf->projections) * shelf->slot_size;
        ok = slot && pt_layout_add(&layout, engine, &box, NULL, err);
    }
    if (any_rank(b->sieve, slots.count + !ok)) {
        pt_item item = b->sieve->items[operand];
        item.array.summaries.wanted = false;
        item.layout = &layout;
        item.box_data = slots.entries;
        ok = pt_layout_share(&layout, engine, ok, err) && read_quietly(engine, &item, err);
        if (ok) observe(b->sieve, operand, &item);
    }
    pt_layout_free(&layout);
    pt_list_free(&slots);
    return ok;
}

static bool is_one_tile(const pt_grid *grid) {
    for (int d = 0; d < grid->ndim; d++)
        if (grid->tile[d] < grid->shape[d]) return false;
    return true;
}

static void rule_out(const batch *b) {
    for (pt_spot *spot = b->spots; spot < b->end; spot++) {
        if (spot->extent.size == PT_ABSENT || pt_sieve_verdict(b->sieve, spot) != PT_NEVER) continue;
        spot->extent.size = PT_ABSENT;
        spot->summary = (pt_summary){.kind = PT_SUMMARY_BOUNDS};
    }
}

bool pt_sieve_sift(pt_sieve *sieve, const pt_list *spots, int64_t from, int64_t to, pt_error *err) {
    batch b = {sieve, NULL, NULL};
    if (to > from) b = (batch){sieve, (pt_spot *)spots->entries + from, (pt_spot *)spots->entries + to};
    const int *first = sieve->order + 1, *end = sieve->order + sieve->count;
    for (const int *k = first; k < end; k++) make_room(&sieve->shelves[*k], to - from);
    for (const int *k = first; k < end; k++) {
        bool surveys = sieve->items[*k].array.summaries.wanted;
        if (is_one_tile(&sieve->nodes[*k].grid) ? !load(&b, *k, err) : surveys && !survey(&b, *k, err)) return false;
    }
    for (const int *k = first; k < end; k++)
        if (!is_one_tile(&sieve->nodes[*k].grid) && !load(&b, *k, err)) return false;
    rule_out(&b);
    return true;
}

bool pt_sieve_list_streamed(const pt_sieve *sieve, const pt_spot *spot, pt_list *spots, pt_error *err) {
    pt_inquiry inquiry;
    pt_sieve_inquire(sieve, spot, &inquiry);
    for (int k = 1; k < sieve->count; k++) {
        if (!sieve->shelves[k].streamed || !(inquiry.rest.operands >> k & 1)) continue;
        pt_box box;
        pt_shelf_project(&sieve->shelves[k], &inquiry.box, &box);
        if (!list_tiles(&sieve->items[k].array, k, &box, spots, err)) return false;
    }
    return true;
}
