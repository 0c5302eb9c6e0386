/* Fits a sieve into the memory budget. */
#include "mpi/engine/sieve.h"

#include <stdlib.h>

#include "mpi/engine/operations.h"
#include "mpi/engine/schedule.h"

#define ENOUGH_SLOTS                                                                                                   \
    (64 * PT_MIB) /* of an operand whose projections serve once: ranks wait for each other that often */

enum { MOST_SLOTS = 1 << 16, MOST_PARTS = 1 << 24, PIECES = 4 };
enum { ENTRY_COST = sizeof(pt_projection) + 2 * sizeof(int64_t) };

/* Selects from an operand as the array does, and measures its projections. */
static void follow(const pt_array *array, const pt_operand *operand, pt_array *own, pt_shelf *shelf) {
    const pt_view *view = &array->view;
    pt_box cells, picks = {0};
    pt_view_box(view, &cells);
    if (pt_box_cells(&cells)) pt_view_picks(view, &array->node->grid, &cells, &picks);
    *own = operand->array;
    if (own->exchange == PT_EXCHANGE_DECODED) own->exchange = PT_EXCHANGE_AUTO; /* which bounds the pieces */
    *shelf = (pt_shelf){.total = 1, .slot_size = pt_type_size(own->node->type), .tiles = 1};
    for (int d = 0; d < own->view.ndim; d++) {
        int axis = operand->axis[d];
        own->view.start[d] = view->start[axis];
        own->view.step[d] = view->step[axis];
        own->view.length[d] = view->length[axis];
        own->view.hidden |= (unsigned)pt_view_hides(view, axis) << d;
        if (pt_view_hides(view, axis)) continue;
        shelf->axis[shelf->ndim++] = axis - __builtin_popcount(view->hidden & ((1U << axis) - 1));
        shelf->shared |= 1U << axis;
        int64_t tile = array->node->grid.tile[axis], own_tile = own->node->grid.tile[d];
        int64_t length = pt_clamp(pt_divide_up(tile, view->step[axis]), 1, pt_max(1, view->length[axis]));
        bool lines_up = tile % own_tile == 0 || own_tile % tile == 0;
        shelf->total = pt_times(shelf->total, pt_max(1, picks.high[axis] - picks.low[axis]));
        shelf->slot_size *= length;
        shelf->tiles *= pt_min(length, pt_divide_up(tile, own_tile) + !lines_up);
    }
}

static int64_t slot_cost(const pt_shelf *shelf) {
    return (shelf->streamed ? 0 : shelf->slot_size) + ENTRY_COST;
}

static int64_t holding_cost(const pt_shelf *shelf, int64_t tiles) {
    return pt_pool_cost(pt_times(pt_min(tiles, shelf->total), shelf->slot_size + ENTRY_COST));
}

static int64_t streaming_cost(const pt_array *operand, const pt_shelf *shelf, int64_t tiles) {
    int64_t job = shelf->tiles * (pt_fetch_needs(operand, &(pt_flow_needs){0}) + PT_SIZEOF(pt_claim));
    return pt_plus(2 * shelf->slot_size + job, pt_times(tiles, 2 * (ENTRY_COST + shelf->tiles * PT_SPOT_COST)));
}

/* Of reading a batch's projections. Every rank learns the boxes of all, and their tiles may all have one home. */
static int64_t reading_cost(const pt_engine *engine, const pt_array *operand, const pt_shelf *shelf, int64_t batch) {
    int64_t own = pt_min(batch, shelf->total), all = pt_times(own, engine->team.size);
    if (all > MOST_PARTS) return PT_HUGE;
    int64_t layout = (all + 8) * (5 * shelf->ndim + 8) * PT_SIZEOF(int64_t) +
                     (2 * own + 8) * (PT_SIZEOF(pt_held_box) + 2 * PT_SIZEOF(void *));
    int64_t pieces = engine->team.size > 1 ? PIECES * pt_pool_cost(pt_array_tile_size(operand)) : 0;
    return pt_plus(layout + pieces + pt_read_least(engine, operand, (int)all) + 4 * PT_KIB,
                   pt_times(pt_times(all, shelf->tiles), PT_TASK_COST));
}

int64_t pt_sieve_size(const pt_array *array, int64_t batch, bool streams) {
    if (!array->where || array->sieve) return 0;
    int64_t size = PT_SIZEOF(pt_sieve);
    for (int k = 1; k < array->where->count; k++) {
        pt_array operand;
        pt_shelf shelf;
        follow(array, &array->where->operands[k], &operand, &shelf);
        size = pt_plus(
            size, pt_min(holding_cost(&shelf, batch), streams ? streaming_cost(&operand, &shelf, batch) : PT_HUGE));
    }
    return size;
}

int64_t pt_sieve_least(const pt_engine *engine, const pt_array *array, int64_t batch) {
    int64_t reading = 0;
    for (int k = 1; array->where && k < array->where->count; k++) {
        pt_array operand;
        pt_shelf shelf;
        follow(array, &array->where->operands[k], &operand, &shelf);
        reading = pt_max(reading, reading_cost(engine, &operand, &shelf, batch));
    }
    return pt_plus(pt_sieve_size(array, batch, false), reading);
}

void pt_sieve_needs(const pt_array *array, bool blanks, pt_flow_needs *needs) {
    int64_t size = pt_array_tile_size(array);
    if (array->where) needs->coder.decode += size / pt_type_size(array->node->type) + (blanks ? size : 0);
}

static int64_t whole_size(const pt_shelf *shelf) {
    return pt_times(shelf->total, shelf->slot_size);
}

static void take_operands(pt_sieve *sieve, const pt_array *array) {
    for (int k = 0; k < sieve->count; k++) {
        pt_array *own = &sieve->items[k].array;
        *own = *array;
        if (k > 0) follow(array, &array->where->operands[k], own, &sieve->shelves[k]);
        own->where = NULL;
        const pt_reduction *stored = &sieve->condition.meanings[k].stored;
        if (stored->type != own->node->type || (stored->markers && !pt_summary_has_markers(&own->summaries, stored)))
            own->summaries.wanted = false;
        sieve->nodes[k] = *own->node;
        own->node = &sieve->nodes[k];
        sieve->items[k].type = own->node->type;
        int place = k;
        for (; place > 1 && whole_size(&sieve->shelves[sieve->order[place - 1]]) > whole_size(&sieve->shelves[k]);
             place--)
            sieve->order[place] = sieve->order[place - 1];
        sieve->order[place] = k;
    }
}

static int64_t count_tiles(const pt_array *array) {
    pt_box cells, picks;
    pt_view_box(&array->view, &cells);
    if (!pt_box_cells(&cells)) return 0;
    pt_view_picks(&array->view, &array->node->grid, &cells, &picks);
    return pt_box_cells(&picks);
}

static int64_t count_slots(const pt_sieve *sieve, const pt_shelf *shelf, int64_t room) {
    const pt_array *array = &sieve->items->array;
    int64_t least = pt_min(sieve->least_batch, shelf->total), fitting = least + room / slot_cost(shelf);
    while (holding_cost(shelf, fitting) - holding_cost(shelf, least) > room) /* the pool rounds sizes up */
        fitting -= pt_divide_up(fitting - least, 8);
    bool reused = shelf->total < count_tiles(array) && shelf->total <= fitting;
    int64_t enough = reused ? fitting : pt_max(ENOUGH_SLOTS, 4 * array->store->read_ahead) / shelf->slot_size;
    return pt_max(least, pt_min(pt_min(fitting, enough), pt_min(shelf->total, MOST_SLOTS)));
}

static bool build_shelves(pt_sieve *sieve, int64_t all, int64_t room, pt_error *err) {
    for (int i = 1; i < sieve->count; i++) {
        pt_shelf *shelf = &sieve->shelves[sieve->order[i]];
        int64_t share = pt_max(0, room) / (sieve->count - i);
        shelf->streamed =
            all && holding_cost(shelf, all) - share > streaming_cost(&sieve->items[sieve->order[i]].array, shelf, all);
        shelf->place = sieve->streamed_size;
        sieve->streamed_size += shelf->streamed ? shelf->slot_size : 0;
        shelf->slots = all ? pt_min(all, shelf->total) : count_slots(sieve, shelf, share);
        shelf->size = shelf->slots * slot_cost(shelf);
        room -= pt_pool_cost(shelf->size);
        shelf->projections = pt_pool_take(&sieve->engine->pool, shelf->size);
        if (!shelf->projections) return pt_fail_memory(err);
        shelf->table = memset(shelf->projections + shelf->slots, 0, (size_t)(2 * shelf->slots) * sizeof(int64_t));
        shelf->cells = (uint8_t *)(shelf->table + 2 * shelf->slots);
    }
    return true;
}

void pt_sieve_close(pt_sieve **handle) {
    pt_sieve *sieve = *handle;
    if (!sieve) return;
    pt_pool *pool = &sieve->engine->pool;
    for (const pt_shelf *shelf = sieve->shelves; shelf < sieve->shelves + sieve->count; shelf++)
        if (shelf->projections) pt_pool_give(pool, shelf->projections, shelf->size);
    pt_pool_charge(pool, -PT_SIZEOF(pt_sieve));
    free(sieve);
    *handle = NULL;
}

bool pt_sieve_open(pt_engine *engine, pt_array *array, int64_t batch, int64_t all, int64_t room, pt_sieve **opened,
                   pt_error *err) {
    const pt_where *where = array->where;
    *opened = NULL;
    if (!where || array->sieve) return true;
    pt_sieve *sieve = *opened = malloc(sizeof *sieve);
    if (sieve) {
        *sieve = (pt_sieve){engine, where->condition, where->blank, batch, .count = where->count};
        pt_pool_charge(&engine->pool, PT_SIZEOF(pt_sieve));
        take_operands(sieve, array);
    }
    if (!pt_team_agree(&engine->team, sieve ? build_shelves(sieve, all, room, err) : pt_fail_memory(err), err))
        pt_sieve_close(opened);
    return (array->sieve = *opened) != NULL;
}

static bool has_room_for(const pt_sieve *sieve, int64_t batch, int64_t room) {
    for (int k = 1; k < sieve->count; k++) {
        const pt_array *operand = &sieve->items[k].array;
        const pt_shelf *shelf = &sieve->shelves[k];
        if (reading_cost(sieve->engine, operand, shelf, batch) - room >
            reading_cost(sieve->engine, operand, shelf, sieve->least_batch))
            return false;
    }
    return true;
}

int64_t pt_sieve_batch(const pt_sieve *sieve, int64_t room) {
    int64_t batch = PT_HUGE;
    for (const pt_shelf *shelf = sieve->shelves + 1; shelf < sieve->shelves + sieve->count; shelf++)
        if (shelf->slots < shelf->total) batch = pt_min(batch, shelf->slots);
    while (batch > sieve->least_batch && !has_room_for(sieve, batch, room)) batch /= 2;
    return pt_team_min(&sieve->engine->team, pt_max(batch, sieve->least_batch));
}
