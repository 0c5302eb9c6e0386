/* Copying: pass by pass, ranks read whole tiles of the target into staging memory, and write them. */
#include "mpi/engine/filing.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/packing.h"
#include "mpi/engine/schedule.h"
#include "mpi/engine/sieve.h"

#define ENOUGH_STAGING (32 * PT_MIB) /* more would only fault pages in */

typedef struct {
    pt_engine *engine;
    pt_item from, to;
    pt_passes plan;
} copier;

static bool read_pass(copier *c, pt_error *err) {
    return c->from.array.reduction ? pt_reduce(c->engine, &c->from, 1, err) : pt_read(c->engine, &c->from, 1, err);
}

static bool add_boxes(const copier *c, const int64_t *pass, pt_layout *layout, pt_error *err) {
    if (pt_filing_of(&c->to.array)) return pt_file_start_pass(&c->plan, *pass, &c->to.array, c->engine, layout, err);
    pt_box boxes[2 * PT_MAX_DIMS + 1];
    int count = pt_pass_boxes(&c->plan, pass, c->engine->team.rank, boxes);
    bool ok = true;
    for (int i = 0; ok && i < count; i++) ok = pt_layout_add(layout, c->engine, &boxes[i], NULL, err);
    return ok;
}

static bool run_pass(copier *c, const int64_t *pass, int ndim, pt_error *err) {
    pt_engine *engine = c->engine;
    pt_layout layout;
    pt_layout_init(&layout, engine, ndim, PT_OVERLAP_ERROR);
    layout.checked = true;
    bool ok = add_boxes(c, pass, &layout, err);
    c->from.layout = c->to.layout = &layout;
    ok = pt_layout_share(&layout, engine, ok, err) && read_pass(c, err);
    engine->progress_start += engine->progress_span;
    ok = ok && pt_write(engine, &c->to, 1, err);
    engine->progress_start += engine->progress_span;
    c->from.layout = c->to.layout = NULL;
    pt_layout_free(&layout);
    pt_engine_count(engine, PT_STAT_PASSES, 1);
    return ok;
}

static int64_t least_batch(const pt_array *source) {
    return source->reduction ? pt_reduce_batch(source) : 1;
}

/* What reading or writing a pass takes beside its staging and its tasks. */
static int64_t working_memory(const copier *c) {
    const pt_engine *engine = c->engine;
    const pt_array *source = &c->from.array;
    int64_t ndim = c->to.array.view.ndim, ranks = engine->team.size, boxes = ranks * (2 * ndim + 1);
    int64_t layout = boxes * (5 * ndim + 8) * PT_SIZEOF(int64_t) + (2 * ndim + 8) * 2 * PT_SIZEOF(pt_held_box);
    int64_t reading = source->reduction ? pt_reduce_least(engine, source) : pt_read_least(engine, source, (int)boxes);
    /* A leader has a task for each tile of its group, whether the pass holds it or not. */
    int64_t led = pt_product((int)ndim, c->to.array.node->grid.group) * PT_TASK_COST;
    int64_t sieve = pt_sieve_size(source, least_batch(source), false);
    return layout + pt_max(reading, pt_write_least(engine, &c->to.array, 1) + led + sieve) + 4 * PT_KIB;
}

static int64_t least_memory(const copier *c, int64_t tiles, int64_t tile_size, int64_t tasks) {
    return pt_plus(working_memory(c) + pt_pool_cost(tiles * tile_size), pt_times(tiles, tasks));
}

bool pt_copy(pt_engine *engine, const pt_array *source, const pt_array *target, pt_error *err) {
    pt_type type = pt_array_type(source);
    copier c = {engine, {*source, .type = type}, .to = {*target, .type = type}};
    pt_copy_side from = {.grid = &source->node->grid}, to = {&target->node->grid, target->view};
    pt_array_view(source, &from.view);
    pt_box cells;
    pt_view_box(&to.view, &cells);
    if (!pt_box_cells(&cells)) return true;

    int64_t tile[PT_MAX_DIMS], spare;
    pt_side_tile(&to, tile);
    int64_t tile_size = pt_product(cells.ndim, tile) * pt_type_size(type);
    int64_t tasks = pt_times(2 * PT_TASK_COST, pt_source_tiles_per_tile(&from, &to));
    /* A part of a shared upload cannot be written bit by bit. */
    int64_t least = target->parted ? pt_divide_up(pt_product(to.grid->ndim, to.grid->group), engine->team.size) : 1;
    if (!pt_engine_afford(engine, least_memory(&c, least, tile_size, tasks), &spare, err)) return false;
    /* One sieve for all passes keeps what they share of its operands. */
    pt_sieve *sieve;
    if (!pt_sieve_open(engine, &c.from.array, least_batch(source), 0, spare / 3, &sieve, err)) return false;
    if (sieve && !pt_engine_afford(engine, least_memory(&c, least, tile_size, tasks), &spare, err)) {
        pt_sieve_close(&sieve);
        return false;
    }
    /* Each pass ends by waiting for its last requests, so it is several times what is kept in flight. */
    int64_t in_flight = pt_max(source->store->read_ahead, target->store->write_behind);
    int64_t most = least + (spare - pt_min(spare / 2, pt_max(spare / 4, 2 * in_flight))) / (tile_size + tasks);
    int64_t enough = pt_divide_up(pt_max(ENOUGH_STAGING, 4 * in_flight), tile_size + tasks);
    if (pt_filing_of(target))
        pt_file_plan_passes(&c.plan, &from, target, engine->team.size, most, enough,
                            spare - (most - least) * (tile_size + tasks));
    else
        pt_passes_plan(&c.plan, &from, &to, engine->team.size, most, enough);

    int64_t size = c.plan.rank_tiles * tile_size, pass[PT_MAX_DIMS];
    c.from.data = c.to.data = pt_pool_take(&engine->pool, size);
    bool ok = pt_team_agree(&engine->team, c.to.data || pt_fail_memory(err), err);
    engine->progress_span = 0.5 / (double)pt_box_cells(&c.plan.passes);
    for (bool more = pt_box_first(&c.plan.passes, pass); ok && more; more = pt_box_next(&c.plan.passes, pass))
        ok = run_pass(&c, pass, cells.ndim, err);
    engine->progress_start = 0;
    engine->progress_span = 1;
    pt_pool_give(&engine->pool, c.to.data, size);
    pt_sieve_close(&sieve);
    return ok;
}
