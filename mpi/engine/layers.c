#include "mpi/engine/layers.h"

#include "mpi/engine/fetch.h"
#include "mpi/engine/tape.h"

typedef struct {
    const pt_array *array;
    pt_box tiles;
} loading;

static bool load(void *owner, pt_source *source, pt_error *err) {
    const loading *self = owner;
    const pt_array *array = self->array;
    /* A write's summaries are those that it makes. */
    bool summaries = array->summaries.wanted && !array->packing;
    return array->format->layering->load(array->node, source, &self->tiles, summaries, err);
}

/* Collective. The box around the tiles of one item that any rank wants; false where there are none. */
static bool find_wanted(const pt_team *team, const pt_grid *grid, int item, const pt_list *spots, pt_box *tiles) {
    int64_t ends[2 * PT_MAX_DIMS], tile[PT_MAX_DIMS], *lows = ends + grid->ndim;
    for (int i = 0; i < PT_COUNT(ends); i++) ends[i] = -PT_HUGE;
    for (const pt_spot *spot = spots->entries; spot < (const pt_spot *)spots->entries + spots->count; spot++) {
        if (spot->item != item) continue;
        pt_grid_numbered_tile(grid, spot->tile, tile);
        for (int d = 0; d < grid->ndim; d++) {
            ends[d] = pt_max(ends[d], tile[d] + 1);
            lows[d] = pt_max(lows[d], -tile[d]);
        }
    }
    pt_team_max(team, ends, 2 * grid->ndim);
    pt_box_whole(tiles, grid->ndim, ends);
    for (int d = 0; d < grid->ndim; d++) tiles->low[d] = -lows[d];
    return *ends > 0;
}

static bool locate_one(const pt_array *array, pt_spot *spot, pt_list *layers, pt_error *err) {
    const pt_layering *layering = array->format->layering;
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(&array->node->grid, spot->tile, tile);
    layers->count = 0;
    if (!layering->list(array->node, tile, layers, err)) return false;
    const pt_layer *first = layers->entries;
    bool stacked = layers->count > 1 || (layers->count && !first->whole);
    spot->extent = stacked ? (pt_extent){0, PT_STACKED} : layers->count ? first->extent : (pt_extent){0, PT_ABSENT};
    spot->variant = stacked ? PT_FLAT : layers->count ? first->variant : 0;
    if (array->summaries.wanted && !array->packing)
        spot->summary = layering->summary(array->node, tile, &array->summaries);
    for (int64_t i = 0; i < layers->count; i++)
        if (!pt_check_spot(array, &(pt_spot){.tile = spot->tile, first[i].extent, .variant = first[i].variant}, err))
            return false;
    return true;
}

bool pt_locate_layers(pt_engine *engine, const pt_item *items, int count, pt_list *spots, pt_error *err) {
    bool any = false, ok = true;
    for (int i = 0; i < count; i++) {
        loading wanted = {.array = &items[i].array};
        const pt_layering *layering = wanted.array->format->layering;
        if (!layering || !find_wanted(&engine->team, &wanted.array->node->grid, i, spots, &wanted.tiles)) continue;
        any = true;
        if (pt_read_on_all(engine, wanted.array->store, load, &wanted, err)) continue;
        layering->forget(wanted.array->node);
        return false;
    }
    pt_pool uncounted = {.limit = PT_HUGE};
    pt_list layers = PT_LIST_OF(pt_layer, &uncounted);
    for (int64_t i = 0; any && ok && i < spots->count; i++) {
        pt_spot *spot = (pt_spot *)spots->entries + i;
        ok = !items[spot->item].array.format->layering || locate_one(&items[spot->item].array, spot, &layers, err);
    }
    pt_list_free(&layers);
    return !any || pt_team_agree(&engine->team, ok, err);
}

enum { LAYERS_AT_ONCE = 8 };

/* It starts its job's buffer, and the tile's cells and then the layers' bytes follow it. */
typedef struct {
    const pt_array *array;
    int64_t tile[PT_MAX_DIMS];
    pt_pool uncounted; /* the list is metadata */
    pt_list layers;
    int64_t first, end; /* those in hand */
    pt_step laid;
    pt_job_request io[LAYERS_AT_ONCE];
    char keys[LAYERS_AT_ONCE][PT_MAX_KEY];
} stack;

static int64_t cells_offset(void) {
    return pt_round_up(PT_SIZEOF(stack), 64);
}

int64_t pt_stack_size(const pt_array *array) {
    return cells_offset() + pt_array_tile_size(array) + pt_array_tile_bound(array) +
           LAYERS_AT_ONCE * array->store->request_memory;
}

pt_bytes pt_stack_cells(const pt_job *job) {
    return (pt_bytes){job->buffer + cells_offset(), pt_array_tile_size(((const stack *)job->buffer)->array)};
}

static const pt_layer *layer_at(const stack *self, int64_t index) {
    return (const pt_layer *)self->layers.entries + index;
}

static bool lay(pt_job *job, pt_coder *coder, pt_error *err) {
    const stack *self = (const stack *)job->buffer;
    const pt_node *node = self->array->node;
    pt_cells cells = {node->type, .data = job->buffer + cells_offset()};
    if (!self->first) pt_cells_fill(&cells, pt_grid_tile_layout(&node->grid, self->tile, NULL), &node->fill);
    for (int64_t i = self->first; i < self->end; i++) {
        const pt_layer *layer = layer_at(self, i);
        const pt_request *request = &self->io[i - self->first].errand.request;
        pt_bytes stored = {request->data, layer->extent.size};
        if ((stored.size != PT_ABSENT && !pt_check_arrival(request, err)) ||
            !self->array->format->layering->lay(node, self->tile, layer->variant, stored, coder, cells.data, err))
            return pt_array_blame_variant(self->array, self->tile, layer->variant, err);
    }
    return true;
}

static bool fetch_some(pt_job *job, pt_error *err);

static bool start_laying(pt_job *job, pt_error *err) {
    (void)err;
    const stack *self = (const stack *)job->buffer;
    pt_job_compute(job, lay, PT_STAT_DECODE_SECONDS);
    job->next = self->end < self->layers.count ? fetch_some : self->laid;
    return true;
}

static bool fetch_some(pt_job *job, pt_error *err) {
    (void)err;
    stack *self = (stack *)job->buffer;
    const pt_array *array = self->array;
    uint8_t *bytes = job->buffer + cells_offset() + pt_array_tile_size(array);
    int64_t used = 0;
    for (self->first = self->end; self->end < pt_min(self->layers.count, self->first + LAYERS_AT_ONCE); self->end++) {
        const pt_layer *layer = layer_at(self, self->end);
        int64_t i = self->end - self->first, size = layer->extent.size;
        if (used + size > pt_array_tile_bound(array)) break;
        if (size == PT_ABSENT) continue;
        array->format->layering->key(array->node, layer->variant, self->keys[i]);
        self->io[i] = (pt_job_request){
            .errand.request = {PT_GET, self->keys[i], .offset = layer->extent.offset, size, bytes + used}};
        pt_job_submit(job, &self->io[i], array->store);
        used += size;
    }
    job->next = start_laying;
    return true;
}

static void discard(pt_job *job) {
    pt_list_free(&((stack *)job->buffer)->layers);
}

bool pt_stack_begin(pt_job *job, const pt_array *array, int64_t tile, pt_step laid, pt_error *err) {
    stack *self = (stack *)job->buffer;
    *self = (stack){array, .uncounted.limit = PT_HUGE, .layers = PT_LIST_OF(pt_layer, &self->uncounted), .laid = laid};
    pt_grid_numbered_tile(&array->node->grid, tile, self->tile);
    job->discard = discard;
    job->next = fetch_some;
    return array->format->layering->list(array->node, self->tile, &self->layers, err);
}
