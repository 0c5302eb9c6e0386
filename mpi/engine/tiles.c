#include "mpi/engine/tiles.h"

#include <stdlib.h>

#include "mpi/engine/sieve.h"

typedef struct tile_job {
    pt_job job;
    pt_claim claim;
    int64_t tile[PT_MAX_DIMS];
    pt_box box;
    bool ready;
    struct tile_job *later;
    int64_t operand_count;
    pt_claim operands[]; /* tiles of those that are streamed */
} tile_job;

struct pt_tiles {
    pt_engine *engine;
    pt_node node; /* a copy, since the array may be resized meanwhile */
    pt_item item;
    bool stored_only, lent; /* the first job's cells are with the caller */
    pt_list spots;
    pt_fetcher fetcher;
    pt_list operand_spots, operand_counts; /* under a condition: the streamed tiles, and how many each spot has */
    pt_fetcher operand_fetcher;
    pt_flow *flow;
    tile_job *first, *last;
    int64_t open_jobs, most_jobs;
};

static bool is_left_out(const pt_tiles *tiles, const tile_job *job) {
    return !pt_box_cells(&job->box) ||
           (tiles->stored_only && job->claim.stored.size == PT_ABSENT && !pt_spot_is_ruled_out(job->claim.spot));
}

static int64_t unpacked_size(const pt_item *item) {
    return pt_array_tile_size(&item->array) / pt_type_size(item->array.node->type) * pt_type_size(item->type);
}

static bool decode(const tile_job *self, const pt_item *item, pt_coder *coder, pt_cells *cells, pt_error *err) {
    const pt_sieve *sieve = item->array.sieve;
    if (!sieve)
        return pt_array_decode(&item->array, self->tile, self->claim.stored, self->claim.variant, coder, cells, err) &&
               pt_check_summary(coder->kernels, &item->array, self->claim.spot, cells, err);
    pt_inquiry inquiry;
    pt_sieve_inquire(sieve, self->claim.spot, &inquiry);
    inquiry.streamed = self->job.buffer + unpacked_size(item);
    for (int64_t i = 0; i < self->operand_count; i++)
        if (!pt_sieve_take_streamed(sieve, &inquiry, &self->operands[i], coder, err)) return false;
    return pt_sieve_decode(sieve, &inquiry, &self->claim, coder, cells, err);
}

static bool unpack(pt_job *job, pt_coder *coder, pt_error *err) {
    tile_job *self = (tile_job *)job;
    const pt_item *item = &((pt_tiles *)job->operation)->item;
    pt_cells cells;
    pt_region target, source;
    if (!decode(self, item, coder, &cells, err)) return false;
    pt_array_region(&item->array, self->tile, &cells, &self->box, &source);
    pt_region_packed(&target, item->type, job->buffer, &self->box);
    return pt_region_copy(coder->kernels, &target, &source, &self->box, err) ||
           pt_array_blame(&item->array, self->tile, err);
}

static bool offer(pt_job *job, pt_error *err) {
    (void)err;
    tile_job *self = (tile_job *)job;
    bool absent = self->claim.stored.size == PT_ABSENT;
    pt_engine_count(((pt_tiles *)job->operation)->engine, absent ? PT_STAT_TILES_SKIPPED : PT_STAT_TILES_DECODED, 1);
    pt_claim_release(&self->claim);
    for (int64_t i = 0; i < self->operand_count; i++) pt_claim_release(&self->operands[i]);
    self->ready = true;
    pt_job_hold(job, 1);
    return true;
}

static bool start(pt_job *job, pt_error *err) {
    (void)err;
    if (!is_left_out(job->operation, (tile_job *)job)) pt_job_compute(job, unpack, PT_STAT_DECODE_SECONDS);
    job->next = offer;
    return true;
}

static pt_job_size job_size(const pt_item *item, int64_t operands) {
    return (pt_job_size){PT_SIZEOF(tile_job) + operands * PT_SIZEOF(pt_claim),
                         .buffer_size = unpacked_size(item) + (operands ? item->array.sieve->streamed_size : 0)};
}

static pt_admission admit(pt_flow *flow, void *operation) {
    pt_tiles *tiles = operation;
    if (tiles->fetcher.claimed == tiles->spots.count) return PT_NO_MORE;
    if (tiles->open_jobs >= tiles->most_jobs || !pt_fetcher_reach(&tiles->fetcher, flow, 1)) return PT_NOT_NOW;
    const int64_t *counts = tiles->operand_counts.entries, operands = counts ? counts[tiles->fetcher.claimed] : 0;
    if (!pt_fetcher_reach(&tiles->operand_fetcher, flow, operands)) return PT_NOT_NOW;
    tile_job *self = pt_flow_admit(flow, job_size(&tiles->item, operands), start);
    if (!self) return PT_NOT_NOW;
    while (self->operand_count < operands)
        pt_fetcher_claim(&tiles->operand_fetcher, &self->job, &self->operands[self->operand_count++]);
    pt_fetcher_claim(&tiles->fetcher, &self->job, &self->claim);
    pt_grid_numbered_tile(&tiles->node.grid, self->claim.spot->tile, self->tile);
    if (!pt_view_tile_cells(&tiles->item.array.view, &tiles->node.grid, self->tile, &self->box))
        self->box = (pt_box){.ndim = 1};
    *(tiles->first ? &tiles->last->later : &tiles->first) = self;
    tiles->last = self;
    tiles->open_jobs++;
    pt_engine_progress(tiles->engine, tiles->fetcher.claimed, tiles->spots.count);
    return PT_ADMITTED;
}

/* Lists one of `shares` even shares of a group's tiles. */
static bool list_share(pt_tiles *tiles, const pt_box *cells, int64_t share, int64_t shares, pt_error *err) {
    const pt_view *view = &tiles->item.array.view;
    pt_box picks;
    pt_view_picks(view, &tiles->node.grid, cells, &picks);
    int64_t first = pt_share_start(pt_box_cells(&picks), share, shares),
            count = pt_share_start(pt_box_cells(&picks), share + 1, shares) - first;
    pt_spot *spots = pt_list_add(&tiles->spots, count, err);
    for (int64_t i = 0; spots && i < count; i++) {
        int64_t pick[PT_MAX_DIMS], tile[PT_MAX_DIMS];
        pt_box_point(&picks, first + i, pick);
        pt_view_tile(view, &tiles->node.grid, pick, tile);
        spots[i].tile = pt_grid_tile_number(&tiles->node.grid, tile);
    }
    return spots != NULL;
}

/* Collective. A rank gets whole groups where there are enough for all, and otherwise a share of each. `work` is the
 * memory that is needed beside the list. */
static bool list_tiles(pt_tiles *tiles, int64_t work, pt_error *err) {
    enum { GROUPS_FOR_A_RANK = 8 };
    const pt_team *team = &tiles->engine->team;
    const pt_view *view = &tiles->item.array.view;
    pt_box cells, picks;
    pt_view_box(view, &cells);
    if (!pt_box_cells(&cells)) return true;
    pt_view_picks(view, &tiles->node.grid, &cells, &picks);
    int64_t size = pt_times(pt_divide_up(pt_box_cells(&picks), team->size), PT_SPOT_COST * 5 / 4);
    if (!pt_engine_afford(tiles->engine, size > PT_SHORT_LIST ? pt_plus(size, work) : -1, NULL, err)) return false;

    pt_grid coarse;
    pt_grid_of_groups(&tiles->node.grid, &coarse);
    pt_view_picks(view, &coarse, &cells, &picks);
    int64_t groups = pt_box_cells(&picks), shares = groups >= GROUPS_FOR_A_RANK * (int64_t)team->size ? 1 : team->size;
    int64_t end = shares == 1 ? pt_share_start(groups, team->rank + 1, team->size) : groups;
    bool ok = true;
    for (int64_t i = shares == 1 ? pt_share_start(groups, team->rank, team->size) : 0; ok && i < end; i++) {
        int64_t pick[PT_MAX_DIMS], group[PT_MAX_DIMS];
        pt_box_point(&picks, i, pick);
        pt_view_tile(view, &coarse, pick, group);
        if (pt_view_tile_cells(view, &coarse, group, &cells))
            ok = list_share(tiles, &cells, (team->rank + i) % shares, shares, err);
    }
    return pt_team_agree(team, ok, err);
}

/* Adds to `needs` what the tile with most of them takes. */
static bool list_streamed(pt_tiles *tiles, pt_flow_needs *needs, pt_error *err) {
    const pt_sieve *sieve = tiles->item.array.sieve;
    const pt_list *listed = &tiles->operand_spots;
    int64_t *counts = pt_list_add(&tiles->operand_counts, tiles->spots.count, err);
    int64_t own = pt_fetch_needs(&tiles->item.array, needs);
    for (int64_t i = 0; counts && i < tiles->spots.count; i++) {
        int64_t first = listed->count, cost = own;
        if (!pt_sieve_list_streamed(sieve, (const pt_spot *)tiles->spots.entries + i, &tiles->operand_spots, err))
            return false;
        counts[i] = listed->count - first;
        for (; first < listed->count; first++)
            cost += pt_fetch_needs(&sieve->items[((const pt_spot *)listed->entries)[first].item].array, needs);
        needs->jobs = pt_max(needs->jobs, cost + pt_job_cost(job_size(&tiles->item, counts[i])));
    }
    return counts != NULL;
}

/* Collective. Ranks take their tiles each at its own pace, so all that they do together has to come first. */
static bool sift_all(pt_tiles *tiles, int64_t work, pt_flow_needs *needs, pt_error *err) {
    pt_engine *engine = tiles->engine;
    pt_array *array = &tiles->item.array;
    int64_t count = tiles->spots.count, all = pt_max(1, count), spare;
    pt_team_max(&engine->team, &all, 1);
    pt_sieve *sieve;
    if (!pt_engine_afford(engine, work, &spare, err) || !pt_sieve_open(engine, array, 1, all, spare / 4, &sieve, err))
        return false;
    for (int64_t done = 0, batch = pt_sieve_batch(sieve, spare / 4); done < all; done += batch)
        if (!pt_sieve_sift(sieve, &tiles->spots, pt_min(done, count), pt_min(done + batch, count), err)) return false;
    tiles->operand_fetcher = (pt_fetcher){engine, sieve->items, .spots = &tiles->operand_spots};
    if (sieve->streamed_size && !pt_team_agree(&engine->team, list_streamed(tiles, needs, err), err)) return false;
    pt_sieve_needs(array, true, needs);
    return !sieve->streamed_size || pt_locate(engine, sieve->items, sieve->count, &tiles->operand_spots, NULL,
                                              pt_flow_least(engine, needs), err);
}

/* Collective once the tiles are listed: the least memory beside that list. */
static int64_t least_for(const pt_tiles *tiles, pt_flow_needs needs, bool listed) {
    const pt_array *array = &tiles->item.array;
    pt_sieve_needs(array, true, &needs);
    int64_t least = pt_plus(pt_flow_least(tiles->engine, &needs), pt_sieve_least(tiles->engine, array, 1));
    if (!array->where || !listed) return least;
    int64_t all = pt_max(1, tiles->spots.count);
    pt_team_max(&tiles->engine->team, &all, 1);
    return pt_plus(least, pt_sieve_size(array, all, true));
}

static bool start_flow(pt_tiles *tiles, pt_error *err) {
    pt_engine *engine = tiles->engine;
    pt_flow_needs needs = {0};
    int64_t job = pt_job_cost(job_size(&tiles->item, 0));
    needs.jobs = job + pt_fetch_needs(&tiles->item.array, &needs);
    if (!list_tiles(tiles, least_for(tiles, needs, false) + pt_locate_least(engine, &tiles->item.array), err))
        return false;
    int64_t work = least_for(tiles, needs, true);
    if (!pt_locate(engine, &tiles->item, 1, &tiles->spots, NULL, work, err) ||
        (tiles->item.array.where && !sift_all(tiles, work, &needs, err)))
        return false;
    /* Half the budget is left for what the caller does with the tiles. */
    int64_t useful = 2 * engine->compute_threads + 1 + pt_flow_read_ahead(engine, &needs) / job;
    tiles->most_jobs = pt_clamp(pt_pool_room(&engine->pool) / 2 / needs.jobs, 1, useful);
    return pt_team_agree(&engine->team, pt_flow_open(engine, &needs, admit, tiles, &tiles->flow, err), err);
}

bool pt_tiles_close(pt_tiles **handle, pt_error *err) {
    pt_tiles *tiles = *handle;
    bool ok = !tiles->flow || pt_flow_close(&tiles->flow, err);
    pt_sieve_close(&tiles->item.array.sieve);
    pt_list_free(&tiles->spots);
    pt_list_free(&tiles->operand_spots);
    pt_list_free(&tiles->operand_counts);
    free(tiles);
    *handle = NULL;
    return ok;
}

bool pt_tiles_open(pt_engine *engine, const pt_array *array, pt_type type, bool stored_only, pt_tiles **out,
                   pt_error *err) {
    pt_tiles *tiles = *out = malloc(sizeof *tiles);
    if (tiles) {
        *tiles = (pt_tiles){
            engine, *array->node, {*array, .type = type}, stored_only, .spots = PT_LIST_OF(pt_spot, &engine->pool)};
        tiles->item.array.node = &tiles->node;
        tiles->operand_spots = tiles->spots;
        tiles->operand_counts = PT_LIST_OF(int64_t, &engine->pool);
        tiles->fetcher = (pt_fetcher){engine, &tiles->item, .spots = &tiles->spots};
    }
    if (pt_team_agree(&engine->team, tiles || pt_fail_memory(err), err) && tiles && start_flow(tiles, err)) return true;
    if (tiles) pt_tiles_close(out, err);
    return false;
}

static void drop_first(pt_tiles *tiles) {
    pt_job_release(&tiles->first->job);
    tiles->first = tiles->first->later;
    tiles->open_jobs--;
    tiles->lent = false;
}

bool pt_tiles_next(pt_tiles *tiles, const void **cells, pt_box *box, pt_error *err) {
    *cells = NULL;
    if (tiles->lent) drop_first(tiles);
    for (bool wait = false; pt_flow_turn(tiles->flow, wait);) {
        wait = !tiles->first || !tiles->first->ready;
        if (wait) continue;
        if (is_left_out(tiles, tiles->first)) {
            drop_first(tiles);
            continue;
        }
        tiles->lent = true;
        *cells = tiles->first->job.buffer;
        *box = tiles->first->box;
        return true;
    }
    const pt_error *failure = pt_flow_error(tiles->flow);
    if (failure->status != PT_OK) *err = *failure;
    return failure->status == PT_OK;
}
