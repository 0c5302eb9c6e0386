#include "mpi/engine/relay.h"

#include <stdlib.h>

#include "mpi/engine/backstage.h"
#include "mpi/engine/exchange.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/schedule.h"

#define ENOUGH_STAGING (64 * PT_MIB) /* more would only fault pages in */

typedef struct {
    pt_engine *engine;
    const pt_item *items;
    int count;
    bool writing;
    pt_box_mover mover;
    int64_t most, enough; /* memory for a pass's slices */
    int64_t working;      /* and beside them */

    /* The pass in hand. It has at most one slice of each item. */
    int riders; /* items with boxes, which come first in `boxed` */
    int slices;
    int64_t cost;
    double share; /* of the whole, for progress */
    pt_held_slice *held;
    pt_layout *layouts;
    pt_item *boxed, *kept;
} relay;

static int cell_size(const pt_item *item) {
    return pt_type_size(pt_array_type(&item->array));
}

static const pt_mesh *mesh_of(const pt_item *item) {
    return &item->layout->routing->mesh;
}

static bool is_routed(const pt_item *item) {
    return item->layout->routing && mesh_of(item)->spans.count && pt_mesh_index_cells(mesh_of(item));
}

/* Routers write all that they cover, so they first read the cells that nobody holds, unless those are known. */
static bool keeps_cells(const relay *r, const pt_item *item) {
    return r->writing && item->layout->routing->has_gaps && !item->appended && !item->array.parted;
}

static int64_t most_boxes(const pt_item *item) {
    if (!item->layout->routing) return item->layout->all.records.count;
    return mesh_of(item)->spans.count * (2 * mesh_of(item)->axes - 1);
}

/* What an item takes beside its staging, its layout and its tasks. */
static int64_t working_memory(const relay *r, const pt_item *item) {
    const pt_array *array = &item->array;
    int parts = (int)most_boxes(item);
    int64_t reading = array->reduction ? pt_reduce_least(r->engine, array) : pt_read_least(r->engine, array, parts);
    int64_t least = r->writing ? pt_write_least(r->engine, array, parts) : reading;
    if (item->layout->routing && keeps_cells(r, item)) least = pt_max(least, reading);
    return pt_max(least + 2 * PT_SIZEOF(int64_t) * parts, pt_exchange_least(r->engine)) + 4 * PT_KIB;
}

static int64_t layout_cost(const pt_item *item) {
    const pt_mesh *mesh = mesh_of(item);
    int64_t own = mesh->most_spans * (2 * mesh->axes - 1);
    return (most_boxes(item) + 8) * (5 * mesh->ndim + 8) * PT_SIZEOF(int64_t) +
           (own + own / 4 + 4) * PT_SIZEOF(pt_held_box);
}

static int64_t slice_overhead(const relay *r, const pt_item *item) {
    return layout_cost(item) + pt_exchange_slice_cost(r->engine, item);
}

static void start_slicing(const pt_item *item, pt_slicing *slicing) {
    pt_view view;
    pt_array_view(&item->array, &view);
    /* Some ranks are asked for more than their share of indexes. A part of a shared upload is written only once. */
    pt_slicing_init(slicing, mesh_of(item), &item->array.node->grid, &view, cell_size(item), 2 * PT_TASK_COST,
                    item->array.parted != NULL);
}

/* At most what an item with boxes adds to a pass: a task for each tile of its groups, and pieces for several readers.
 */
static int64_t rider_cost(const pt_item *item, int64_t *pieces) {
    const pt_grid *grid = &item->array.node->grid;
    pt_box cells, groups;
    if (!pt_box_set_bounds(&item->layout->all, &cells)) return 0;
    pt_view_groups(&item->array.view, grid, &cells, &groups);
    int64_t tiles = pt_box_cells(&groups);
    for (int d = 0; d < grid->ndim; d++)
        tiles = pt_times(tiles, pt_min(grid->group[d], pt_divide_up(grid->shape[d], grid->tile[d])));
    *pieces = pt_max(*pieces, 4 * pt_array_tile_size(&item->array));
    return pt_times(tiles, 2 * PT_TASK_COST);
}

typedef struct {
    int64_t least, widest, all; /* slices */
    int64_t riders, pieces;
} demand;

static void add_demand(const relay *r, const pt_item *item, demand *d) {
    pt_slicing slicing;
    int64_t overhead = slice_overhead(r, item);
    start_slicing(item, &slicing);
    d->least = pt_max(d->least, pt_plus(pt_slicing_cost(&slicing), overhead));
    pt_slicing_widen(&slicing, PT_HUGE, r->enough);
    d->widest = pt_max(d->widest, pt_plus(pt_slicing_cost(&slicing), overhead));
    d->all = pt_plus(d->all, pt_plus(pt_slicing_cost(&slicing), overhead));
}

/* Sets the size of a pass, the same on all ranks. Items with boxes join the first, or else run before it. */
static bool plan_memory(relay *r, pt_error *err) {
    int64_t in_flight = 0, spare;
    for (const pt_item *item = r->items; item < r->items + r->count; item++) {
        r->working = pt_max(r->working, working_memory(r, item));
        in_flight = pt_max(in_flight, r->writing ? item->array.store->write_behind : item->array.store->read_ahead);
    }
    /* Each pass ends by waiting for its last requests, so it is several times what is kept in flight. */
    r->enough = pt_max(ENOUGH_STAGING, 4 * in_flight);
    demand d = {0};
    for (const pt_item *item = r->items; item < r->items + r->count; item++) {
        if (is_routed(item)) add_demand(r, item, &d);
        if (item->layout->routing) continue;
        r->boxed[r->riders++] = *item;
        d.riders = pt_plus(d.riders, rider_cost(item, &d.pieces));
    }
    /* Waiting for earlier background writes is cheaper than rewriting shards. */
    pt_backstage_await_room(r->engine, pt_plus(r->working, pt_times(2, pt_max(d.widest, pt_min(d.all, r->enough)))));
    if (!pt_engine_afford(r->engine, pt_plus(r->working, d.least), &spare, err)) return false;
    int64_t reserve = pt_min(spare / 2, pt_max(spare / 4, 2 * in_flight));
    r->most = d.least + spare - reserve;
    r->enough = pt_min(r->most, r->enough);
    if (pt_plus(d.riders, d.pieces) <= reserve) return true;
    int riders = r->riders;
    r->riders = 0;
    return r->mover.run(r->mover.owner, r->boxed, riders, err);
}

/* The first slice of the pass with the same boxes. */
static int first_alike(const relay *r, const pt_held_slice *held) {
    int i = 0;
    while (i < r->slices &&
           (r->held[i].item->layout != held->item->layout || !pt_slice_equals(&r->held[i].slice, &held->slice)))
        i++;
    return i;
}

static int64_t held_cells(const pt_held_slice *held) {
    return pt_box_cells(&held->slice.box) * (held->places.high - held->places.low);
}

static bool hold(relay *r, int number, pt_error *err) {
    pt_held_slice *held = &r->held[number];
    const pt_item *item = held->item;
    int alike = first_alike(r, held);
    if (alike == number && !pt_layout_of_slice(&r->layouts[number], r->engine, mesh_of(item), &held->slice, err))
        return false;
    held->cells = pt_pool_take(&r->engine->pool, held_cells(held) * cell_size(item));
    if (!held->cells) return pt_fail_memory(err);
    pt_type type = pt_array_type(&item->array);
    r->boxed[r->riders + number] = (pt_item){item->array, &r->layouts[alike],         type,
                                             held->cells, .appended = item->appended, .carries = keeps_cells(r, item)};
    if (r->writing && item->layout->routing->has_gaps && !keeps_cells(r, item))
        pt_cells_fill(&(pt_cells){type, .data = held->cells}, held_cells(held), &item->array.node->fill);
    return true;
}

static bool read_kept_cells(const relay *r, pt_error *err) {
    int count = 0;
    for (int i = 0; i < r->slices; i++)
        if (keeps_cells(r, r->held[i].item)) r->kept[count++] = r->boxed[r->riders + i];
    return !count || pt_read(r->engine, r->kept, count, err);
}

static bool run_pass(relay *r, pt_error *err) {
    pt_engine *engine = r->engine;
    bool ok = true;
    pt_backstage_await_room(engine, r->cost + r->working);
    for (int i = 0; ok && i < r->slices; i++) ok = hold(r, i, err);
    engine->progress_span = 0;
    ok = pt_team_agree(&engine->team, ok, err) && read_kept_cells(r, err) &&
         (!r->writing || pt_exchange(engine, r->held, r->slices, true, err));
    engine->progress_span = r->share;
    ok = ok && r->mover.run(r->mover.owner, r->boxed, r->riders + r->slices, err) &&
         (r->writing || pt_exchange(engine, r->held, r->slices, false, err));
    engine->progress_start += r->share;
    for (int i = 0; i < r->slices; i++) {
        pt_pool_give(&engine->pool, r->held[i].cells, held_cells(&r->held[i]) * cell_size(r->held[i].item));
        pt_layout_free(&r->layouts[i]);
    }
    r->riders = r->slices = 0;
    r->cost = 0;
    r->share = 0;
    pt_engine_count(engine, PT_STAT_PASSES, 1);
    return ok;
}

static bool add_slice(relay *r, pt_held_slice held, int64_t cost, pt_error *err) {
    const pt_mesh *mesh = mesh_of(held.item);
    held.places = pt_slice_places(&held.slice, mesh, r->engine->team.rank);
    int64_t shared = first_alike(r, &held) < r->slices ? layout_cost(held.item) : 0;
    bool full = r->slices && (r->held[r->slices - 1].item == held.item || r->cost + cost - shared > r->enough);
    if (full && !run_pass(r, err)) return false;
    r->held[r->slices++] = held;
    r->cost += full ? cost : cost - shared;
    r->share += (double)pt_box_cells(&held.slice.box) / (double)pt_mesh_index_cells(mesh) / (double)held.slice.phases /
                r->count;
    return true;
}

static bool run_passes(relay *r, pt_error *err) {
    for (const pt_item *item = r->items; item < r->items + r->count; item++) {
        if (!is_routed(item)) continue;
        pt_slicing slicing;
        pt_held_slice held = {.item = item};
        int64_t overhead = slice_overhead(r, item);
        start_slicing(item, &slicing);
        pt_slicing_widen(&slicing, r->most - overhead, r->enough - overhead);
        for (bool more = pt_slice_first(&slicing, &held.slice); more; more = pt_slice_next(&slicing, &held.slice))
            if (!add_slice(r, held, pt_slicing_cost(&slicing) + overhead, err)) return false;
    }
    return r->riders + r->slices == 0 || run_pass(r, err);
}

bool pt_move_items(pt_engine *engine, const pt_item *items, int count, bool writing, pt_box_mover mover,
                   pt_error *err) {
    bool routed = false;
    for (int i = 0; i < count; i++) routed = routed || items[i].layout->routing;
    if (!routed) return mover.run(mover.owner, items, count, err);
    relay r = {engine,
               items,
               count,
               writing,
               mover,
               .held = calloc((size_t)count, sizeof(pt_held_slice)),
               .layouts = calloc((size_t)count, sizeof(pt_layout)),
               .boxed = calloc((size_t)count, sizeof(pt_item)),
               .kept = calloc((size_t)count, sizeof(pt_item))};
    bool ok = (r.held && r.layouts && r.boxed && r.kept) || pt_fail_memory(err);
    ok = pt_team_agree(&engine->team, ok, err) && ok && plan_memory(&r, err) && run_passes(&r, err);
    engine->progress_start = 0;
    engine->progress_span = 1;
    free(r.kept);
    free(r.boxed);
    free(r.layouts);
    free(r.held);
    return ok;
}
