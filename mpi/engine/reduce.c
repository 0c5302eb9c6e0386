/* Reducing: block by block, ranks reduce their leaves, join the columns that they share, and deliver the results. */
#include <stdlib.h>

#include "drivers/format/columns.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/reducer.h"
#include "mpi/engine/shortcut.h"
#include "mpi/engine/sieve.h"

enum { MOST_IN_PASS = 1024 };

typedef struct {
    pt_node_job base;
    int64_t tiles;
    pt_claim claims[];
} leaf_job;

/* Reductions with the same tree, which take turns leaf by leaf. */
typedef struct {
    pt_item *items;
    pt_reducer *reducers;
    int count;
} pass;

/* Leaves whose tiles are located together. Rounds keep the list of tiles within the budget. */
typedef struct {
    const pass *pass;
    int64_t next, end; /* leaves of the block */
    int turn;          /* the reducer whose leaf is next */
    pt_list spots;
    pt_fetcher fetcher;
} leaf_round;

static int64_t leaf_job_size(int64_t tiles) {
    return PT_SIZEOF(leaf_job) + tiles * PT_SIZEOF(pt_claim);
}

/* The bits of the reduced axes among the visible ones. */
static unsigned visible_axes(const pt_view *view, unsigned axes) {
    unsigned visible = 0;
    for (int d = view->ndim - 1; d >= 0; d--)
        if (!pt_view_hides(view, d)) visible = visible << 1 | (axes >> d & 1);
    return visible;
}

static bool add_tile(const pt_array *array, const pt_claim *claim, pt_partial partial, pt_coder *coder, pt_error *err) {
    int64_t tile[PT_MAX_DIMS];
    pt_box box;
    pt_cells cells;
    pt_region region;
    pt_inquiry inquiry;
    inquiry.rest.verdict = PT_ALWAYS;
    if (array->sieve) pt_sieve_inquire(array->sieve, claim->spot, &inquiry);
    if (inquiry.rest.verdict == PT_NEVER || pt_shortcut_add(coder->kernels, array, claim->spot, partial)) return true;
    pt_grid_numbered_tile(&array->node->grid, claim->spot->tile, tile);
    if (!pt_view_tile_cells(&array->view, &array->node->grid, tile, &box)) return true;
    if (!pt_array_decode(array, tile, claim->stored, claim->variant, coder, &cells, err)) return false;
    pt_array_region(array, tile, &cells, &box, &region);
    const uint8_t *mask =
        inquiry.rest.verdict == PT_ALWAYS ? NULL : pt_sieve_mask(array->sieve, &inquiry, &region, coder);
    pt_partial_add(coder->kernels, array->reduction, partial, &region, &box, mask,
                   visible_axes(&array->view, array->reduced));
    return true;
}

static bool reduce_leaf(pt_job *job, pt_coder *coder, pt_error *err) {
    leaf_job *self = (leaf_job *)job;
    const pt_array *array = &self->base.reducer->item->array;
    pt_partial partial = pt_node_partial(self->base.own);
    pt_partial_clear(array->reduction, partial);
    for (const pt_claim *claim = self->claims; claim < self->claims + self->tiles; claim++)
        if (!add_tile(array, claim, partial, coder, err)) return false;
    return true;
}

static bool end_leaf(pt_job *job, pt_error *err) {
    leaf_job *self = (leaf_job *)job;
    for (pt_claim *claim = self->claims; claim < self->claims + self->tiles; claim++) {
        bool absent = claim->stored.size == PT_ABSENT;
        pt_engine_count(self->base.reducer->engine, absent ? PT_STAT_TILES_SKIPPED : PT_STAT_TILES_DECODED, 1);
        pt_claim_release(claim);
    }
    return pt_node_climb(job, err);
}

static bool start_leaf(pt_job *job, pt_error *err) {
    (void)err;
    pt_job_compute(job, reduce_leaf, PT_STAT_DECODE_SECONDS);
    job->next = end_leaf;
    return true;
}

static pt_tree_node leaf_node(const pt_tree_block *block, int64_t leaf) {
    return (pt_tree_node){block->first_column + leaf / block->leaves, leaf % block->leaves, 0};
}

static void show_progress(const pt_reducer *reducer, int64_t leaf) {
    const pt_tree_block *block = &reducer->block;
    int rank = reducer->engine->team.rank;
    int64_t first = pt_block_first_leaf(block, rank), own = pt_block_first_leaf(block, rank + 1) - first;
    int64_t done = (int64_t)((pt_int128)(leaf - first) * block->columns * block->leaves / own);
    pt_engine_progress(reducer->engine, block->first_column * block->leaves + done,
                       pt_box_cells(&reducer->tree.columns) * block->leaves);
}

static pt_admission admit(pt_flow *flow, void *operation) {
    leaf_round *round = operation;
    if (round->next == round->end) return PT_NO_MORE;
    pt_reducer *reducer = &round->pass->reducers[round->turn];
    pt_tree_node node = leaf_node(&reducer->block, round->next);
    int64_t tiles = pt_tree_leaf_size(&reducer->tree, node.index);
    if (!pt_fetcher_reach(&round->fetcher, flow, tiles)) return PT_NOT_NOW;
    leaf_job *self = pt_node_admit(flow, reducer, node, leaf_job_size(tiles), start_leaf);
    if (!self) return PT_NOT_NOW;
    for (; self->tiles < tiles; self->tiles++)
        pt_fetcher_claim(&round->fetcher, &self->base.job, &self->claims[self->tiles]);
    round->turn = (round->turn + 1) % round->pass->count;
    if (!round->turn) show_progress(reducer, ++round->next);
    return PT_ADMITTED;
}

static bool list_tiles(leaf_round *round, pt_error *err) {
    const pt_reducer *first = round->pass->reducers;
    for (int64_t leaf = round->next; leaf < round->end; leaf++) {
        pt_tree_node node = leaf_node(&first->block, leaf);
        int64_t count = pt_tree_leaf_size(&first->tree, node.index), tile[PT_MAX_DIMS];
        pt_spot *spots = pt_list_add(&round->spots, count * round->pass->count, err);
        if (!spots) return false;
        for (int64_t i = 0; i < count * round->pass->count; i++) {
            pt_tree_leaf_tile(&first->tree, node.column, node.index, i % count, tile);
            spots[i].item = i / count;
            spots[i].tile = pt_grid_tile_number(first->tree.grid, tile);
        }
    }
    return true;
}

static int64_t node_cost(const pt_array *array, const pt_tree *tree) {
    return pt_pool_cost(pt_node_result_size(array->reduction, tree->most_cells)) + PT_SIZEOF(pt_node_job);
}

/* For one leaf, beside the nodes that wait for their siblings. */
static pt_flow_needs leaf_needs(const pt_array *array, const pt_tree *tree) {
    pt_flow_needs needs = {.collective = true};
    int64_t tiles = pt_tree_leaf_size(tree, 0);
    needs.jobs = tiles * pt_fetch_needs(array, &needs) + leaf_job_size(tiles) + node_cost(array, tree);
    pt_sieve_needs(array, false, &needs);
    return needs;
}

/* At most one waits at each level, on each side of a rank's range of leaves. */
static int64_t waiting_cost(const pt_engine *engine, const pt_array *array, const pt_tree *tree) {
    int64_t ranks = engine->team.size, levels = 0;
    int64_t own = pt_min(tree->leaves, pt_divide_up(pt_times(tree->leaves, pt_box_cells(&tree->columns)), ranks));
    while (tree->leaves > 1 && own >> levels) levels++;
    return (ranks > 1 ? 2 : 1) * levels * node_cost(array, tree);
}

static pt_flow_needs pass_needs(const pass *p) {
    pt_flow_needs all = {.collective = true};
    int64_t waiting = 0;
    for (const pt_reducer *reducer = p->reducers; reducer < p->reducers + p->count; reducer++) {
        pt_flow_needs own = leaf_needs(&reducer->item->array, &reducer->tree);
        all.coder.decode = pt_max(all.coder.decode, own.coder.decode);
        all.coder.decode_library = pt_max(all.coder.decode_library, own.coder.decode_library);
        all.jobs = pt_max(all.jobs, own.jobs);
        all.read_ahead = own.read_ahead;
        waiting += waiting_cost(reducer->engine, &reducer->item->array, &reducer->tree);
    }
    all.jobs += waiting;
    return all;
}

static bool run_round(const pass *p, int64_t first, int64_t end, pt_error *err) {
    pt_engine *engine = p->reducers->engine;
    pt_sieve *sieve = p->items->array.sieve;
    leaf_round round = {p, first, end, .spots = PT_LIST_OF(pt_spot, &engine->pool)};
    round.fetcher = (pt_fetcher){engine, p->items, .spots = &round.spots};
    pt_flow_needs needs = pass_needs(p);
    bool ok = pt_team_agree(&engine->team, list_tiles(&round, err), err) &&
              pt_locate(engine, p->items, p->count, &round.spots, NULL, 0, err) &&
              (!sieve || pt_sieve_sift(sieve, &round.spots, 0, round.spots.count, err));
    if (ok) pt_shortcut_skip(p->items, &round.spots);
    ok = ok && pt_flow_run(engine, &needs, admit, &round, err);
    pt_list_free(&round.spots);
    return ok;
}

static bool run_block(const pass *p, pt_tree_block block, int64_t round_leaves, pt_error *err) {
    pt_engine *engine = p->reducers->engine;
    pt_reducer *last = p->reducers + p->count;
    int64_t first = pt_block_first_leaf(&block, engine->team.rank),
            end = pt_block_first_leaf(&block, engine->team.rank + 1);
    int64_t held = pt_divide_up(end, block.leaves) - pt_divide_up(first, block.leaves);
    bool ok = true;
    for (pt_reducer *reducer = p->reducers; reducer < last; reducer++) {
        reducer->block = block;
        reducer->first_held = block.first_column + pt_divide_up(first, block.leaves);
        reducer->results = pt_pool_take(&engine->pool, held * reducer->column_size);
        ok = ok && reducer->results;
    }
    ok = pt_team_agree(&engine->team, ok || pt_fail_memory(err), err);
    /* Rank 0 has the most leaves. */
    for (int64_t done = 0; ok && done < pt_block_first_leaf(&block, 1); done += round_leaves)
        ok = run_round(p, pt_min(end, first + done), pt_min(end, first + done + round_leaves), err);
    ok = ok && pt_reducers_join(p->reducers, p->count, err) && pt_reducers_deliver(p->reducers, p->count, err);
    for (pt_reducer *reducer = p->reducers; reducer < last; reducer++) {
        pt_reducer_drop_parked(reducer);
        pt_pool_give(&engine->pool, reducer->results, held * reducer->column_size);
    }
    return ok;
}

static int64_t column_size(const pt_array *array, const pt_tree *tree) {
    return tree->most_cells * pt_type_size(array->reduction->result_type);
}

static int64_t least_for(const pt_engine *engine, const pt_array *array, const pt_tree *tree) {
    pt_flow_needs needs = leaf_needs(array, tree);
    /* The tiles of every rank's first leaf may have one home. */
    int64_t spots = pt_min(engine->team.size, 256) * pt_tree_leaf_size(tree, 0) * PT_SPOT_COST;
    return pt_max(pt_flow_least(engine, &needs), pt_locate_least(engine, array)) + waiting_cost(engine, array, tree) +
           pt_pool_cost(column_size(array, tree)) + spots + 4 * PT_KIB +
           pt_sieve_least(engine, array, pt_tree_leaf_size(tree, 0));
}

static void plant_tree(pt_tree *tree, const pt_array *array, const pt_box *wanted) {
    pt_tree_init(tree, &array->node->grid, pt_type_size(array->node->type), &array->view, array->reduced, wanted);
    if (!pt_format_is_table(array->format)) return;
    /* Columns of any width then keep in step, and each row group is decoded as soon as it is there. */
    tree->leaf_tiles = 1;
    tree->leaves = pt_max(1, pt_box_cells(&tree->depth));
}

static pt_tree whole_tree(const pt_array *array) {
    pt_view view;
    pt_box all;
    pt_tree tree;
    pt_array_view(array, &view);
    pt_view_box(&view, &all);
    plant_tree(&tree, array, &all);
    return tree;
}

int64_t pt_reduce_least(const pt_engine *engine, const pt_array *array) {
    pt_tree tree = whole_tree(array);
    return least_for(engine, array, &tree);
}

int64_t pt_reduce_batch(const pt_array *array) {
    pt_tree tree = whole_tree(array);
    return pt_max(1, pt_tree_leaf_size(&tree, 0));
}

/* A condition that looks only at other columns is the same for all, so one sieve serves them. */
static bool share_sieve(const pt_where *a, const pt_where *b) {
    if (!a || !b) return a == b;
    return a->digest == b->digest && !((a->condition.formula.operands | b->condition.formula.operands) & 1);
}

static bool is_in_step(const pt_array *a, const pt_array *b) {
    return pt_format_is_table(a->format) && a->node->grid.edges && a->node->grid.edges == b->node->grid.edges &&
           share_sieve(a->where, b->where) && a->reduced && b->reduced && *a->view.start == *b->view.start &&
           *a->view.step == *b->view.step && *a->view.length == *b->view.length;
}

/* False where no rank wants any of the result. */
static bool enlist(pass *p, pt_engine *engine, const pt_item *item) {
    pt_box wanted;
    if (!pt_box_set_bounds(&item->layout->all, &wanted)) return false;
    pt_reducer *reducer = &p->reducers[p->count];
    p->items[p->count] = *item;
    *reducer = (pt_reducer){engine, &p->items[p->count++], .reduction = item->array.reduction};
    plant_tree(&reducer->tree, &item->array, &wanted);
    reducer->column_size = column_size(&item->array, &reducer->tree);
    return true;
}

/* Adds those of the next items that keep in step, as far as half of the spare memory goes. */
static void take_along(pass *p, const pt_item *item, const pt_item *end, int64_t *spare) {
    pt_engine *engine = p->reducers->engine;
    const pt_array *first = &p->items->array;
    pt_flow_needs needs = pass_needs(p);
    int64_t alone = pt_flow_least(engine, &needs), taken = 0;
    for (; item < end && is_in_step(first, &item->array) && enlist(p, engine, item); item++) {
        needs = pass_needs(p);
        int64_t cost = pt_flow_least(engine, &needs) - alone +
                       (p->count - 1) * (PT_SPOT_COST + pt_pool_cost(p->reducers[p->count - 1].column_size + 16));
        if (cost > *spare / 2) {
            p->count--;
            break;
        }
        taken = cost;
    }
    *spare -= taken;
}

static bool run_pass(pass *p, const pt_item *next, const pt_item *end, pt_error *err) {
    pt_engine *engine = p->reducers->engine;
    pt_array *array = &p->items->array;
    const pt_tree *tree = &p->reducers->tree;
    if (pt_partial_size(array->reduction, tree->most_cells) > INT32_MAX)
        return pt_fail(err, PT_E_LIMIT,
                       "one tile's part of the result is past the limit of 2 GiB; copy to smaller tiles");
    int64_t spare, ranks = engine->team.size, columns = pt_box_cells(&tree->columns);
    if (!pt_engine_afford(engine, least_for(engine, array, tree), &spare, err)) return false;
    take_along(p, next, end, &spare);

    int64_t block_columns = pt_times(ranks, 1 + pt_min(spare / 4, 64 * PT_MIB) / p->reducers->column_size);
    int64_t round_leaves = 1 + spare / 8 / pt_min(ranks, 16) / PT_SPOT_COST / tree->leaf_tiles / p->count;
    int64_t batch = pt_max(1, pt_tree_leaf_size(tree, 0));
    pt_sieve *opened;
    if (!pt_sieve_open(engine, array, batch, 0, spare / 4, &opened, err)) return false;
    if (array->sieve) round_leaves = pt_min(round_leaves, pt_sieve_batch(array->sieve, spare / 8) / batch);
    for (int i = 1; i < p->count; i++) p->items[i].array.sieve = array->sieve;
    bool ok = true;
    for (int64_t first = 0; ok && first < columns; first += block_columns)
        ok = run_block(p, (pt_tree_block){first, pt_min(block_columns, columns - first), tree->leaves, (int)ranks},
                       round_leaves, err);
    pt_sieve_close(&opened);
    return ok;
}

bool pt_reduce(pt_engine *engine, const pt_item *items, int count, pt_error *err) {
    int room = (int)pt_min(count, MOST_IN_PASS);
    pass p = {malloc((size_t)room * sizeof *p.items), .reducers = malloc((size_t)room * sizeof *p.reducers)};
    bool ok =
        pt_team_agree(&engine->team, (p.items && p.reducers) || pt_fail_memory(err), err) && p.items && p.reducers;
    for (int done = 0; ok && done < count; done += (int)pt_max(1, p.count)) {
        p.count = 0;
        ok = !enlist(&p, engine, &items[done]) ||
             run_pass(&p, items + done + 1, items + pt_min(count, done + room), err);
    }
    free(p.reducers);
    free(p.items);
    return ok;
}
