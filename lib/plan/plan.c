#include "lib/plan/plan.h"

#include <stdlib.h>

void pt_part_cells(const pt_parts *parts, int64_t part, pt_box *cells) {
    pt_box_set_get(parts->set, parts->indexes[part], cells);
    pt_box_clip(cells, &parts->cells);
}

/* Straight from its record, since a plan does little else where thousands of ranks share a group. */
static int64_t count_part_cells(const pt_parts *parts, int64_t part) {
    const pt_box *within = &parts->cells;
    const int64_t *low = pt_box_set_record(parts->set, parts->indexes[part]) + PT_BOX_CORNERS,
                  *high = low + within->ndim;
    int64_t cells = 1;
    for (int d = 0; d < within->ndim; d++) cells *= pt_min(high[d], within->high[d]) - pt_max(low[d], within->low[d]);
    return cells;
}

bool pt_parts_next_share(const pt_parts *parts, pt_share *share) {
    if (share->end == parts->count) return false;
    *share = (pt_share){pt_part_rank(parts, share->end), share->end, share->end, 0};
    for (; share->end < parts->count && pt_part_rank(parts, share->end) == share->rank; share->end++)
        share->cells += count_part_cells(parts, share->end);
    return true;
}

pt_share pt_parts_share_of(const pt_parts *parts, int rank) {
    pt_share share = {.rank = rank};
    while (share.end < parts->count && pt_part_rank(parts, share.end) < rank) share.end++;
    share.first = share.end;
    if (share.end < parts->count && pt_part_rank(parts, share.end) == rank) pt_parts_next_share(parts, &share);
    return share;
}

/* Breaks a tie among `count` ranks. Along each axis groups take turns by a number that no fraction comes near, so
 * that even a few in a row are spread. Within a group each rank gets a range of tiles, whose requests can merge. */
static int64_t take_turn(const pt_plan_item *item, const int64_t *tile, int64_t count) {
    int64_t group[PT_MAX_DIMS];
    pt_box tiles;
    pt_grid_group_of(item->grid, tile, group);
    pt_grid_group_tiles(item->grid, group, &tiles);
    /* The fractional parts of the golden ratio, of the roots of 2 and 3, and of the bronze ratio. */
    static const uint64_t steps[] = {0x9e3779b97f4a7c15, 0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x4d82b446159f360f};
    uint64_t fraction = (uint64_t)item->salt * *steps;
    for (int d = 0; d < item->grid->ndim; d++) fraction += (uint64_t)group[d] * steps[d % PT_COUNT(steps)];
    int64_t turn = (int64_t)((pt_int128)fraction * count >> 64);
    return (turn + pt_box_position(&tiles, tile) * count / pt_box_cells(&tiles)) % count;
}

/* Ranks take turns where they lack no more than one part in this many of the largest share. Cells that go to an owner
 * travel raw and those that go to a leader compressed, so an even load is worth more traffic there. */
enum { OWNER_SLACK = 4, LEADER_SLACK = 2 };

/* With this many groups for each rank that shares them, leading alone evens out the load. */
enum { MANY_GROUPS = 8 };

/* Returns the index of the chosen rank's first box there. `favourite` is -1, or a rank that wins any tie. */
static int64_t choose_holder(const pt_plan_item *item, const int64_t *tile, const pt_parts *parts, int slack,
                             int favourite) {
    if (parts->count == 1) return parts->indexes[0];
    int64_t most = 0, candidates = 0;
    for (pt_share share = {0}; pt_parts_next_share(parts, &share);) most = pt_max(most, share.cells);
    int64_t enough = most - most / slack;
    pt_share favoured = pt_parts_share_of(parts, favourite);
    if (favoured.cells && favoured.cells >= enough) return parts->indexes[favoured.first];
    for (pt_share share = {0}; pt_parts_next_share(parts, &share);) candidates += share.cells >= enough;
    int64_t turn = take_turn(item, tile, pt_max(1, candidates));
    pt_share share = {0};
    while (pt_parts_next_share(parts, &share) && (share.cells < enough || turn-- > 0)) continue;
    return parts->indexes[share.first];
}

static bool find_parts(const pt_box_set *set, pt_list *found, pt_parts *parts, pt_error *err) {
    if (!pt_box_set_find(set, &parts->cells, found, err)) return false;
    parts->set = set;
    parts->indexes = found->entries;
    parts->count = found->count;
    return true;
}

bool pt_plan_parts(const pt_plan_item *item, const int64_t *tile, pt_list *found, pt_parts *parts, pt_error *err) {
    parts->set = item->boxes;
    parts->count = 0;
    if (!pt_view_tile_cells(item->view, item->grid, tile, &parts->cells)) return true;
    if (item->copies) {
        if (!find_parts(item->copies, found, parts, err)) return false;
        int64_t *indexes = found->entries, whole = 0;
        for (int64_t i = 0; i < found->count; i++) {
            pt_box box;
            pt_box_set_get(item->copies, indexes[i], &box);
            if (pt_box_contains(&box, &parts->cells)) indexes[whole++] = indexes[i];
        }
        if (whole) {
            parts->indexes += take_turn(item, tile, whole);
            parts->count = 1;
            return true;
        }
    }
    return find_parts(item->boxes, found, parts, err);
}

enum { REMEMBERED = 251 }; /* a prime, which suits any stride */

/* So that thousands of boxes in one group or tile do not each look at all the others. */
typedef struct {
    int64_t tile; /* its number, from 1 */
    int64_t leading_box;
    int rank; /* a group's favourite, or the holder that a tile was entered for */
} memo;

typedef struct {
    const pt_plan_item *item;
    const pt_box_set *held; /* every box that could take part */
    int number, rank;
    pt_list *found, *tasks;
    pt_error *err;

    /* The group in hand. */
    int64_t group[PT_MAX_DIMS];
    pt_box tiles, cells;
    int64_t leading_box; /* in `held`, or -1 without leaders */
    int favourite;       /* -1, or a leader with so many groups that it can own all the ties in them */

    memo groups[REMEMBERED], entered[REMEMBERED];
} planner;

/* Spreads any box over the same rounds. Boxes of one size can meet different numbers of tiles, and a rank that skips
 * its neighbours' tiles would otherwise idle in each round, and then have the last ones to itself. */
static int64_t pace(int64_t position, int64_t count) {
    return (int64_t)((pt_int128)position * pt_max((int64_t)1 << 32, count) / count);
}

/* Sets the part of the order that follows from one rank's box. */
static void set_round(const planner *p, const pt_box_set *set, int64_t index, pt_task *task) {
    pt_box cells, groups;
    pt_box_set_get(set, index, &cells);
    pt_view_groups(p->item->view, p->item->grid, &cells, &groups);
    task->item = p->number;
    int holder = pt_box_set_rank(set, index);
    pt_client client = pt_client_of(p->item->writers, holder);
    task->leader = client.writer;
    task->box = (int32_t)(index - pt_box_set_first_of(set, holder));
    task->round = pt_box_position(&groups, p->group);
    if (p->item->writers && !p->item->led) task->round = pace(task->round, pt_box_cells(&groups));
    if (p->item->writers) task->round = task->round * p->item->writers->seats + client.seat;
}

static int64_t place_in_box(const planner *p, const pt_box_set *set, int64_t index, const pt_box *tile_cells) {
    pt_box cells, picks, own;
    pt_box_set_get(set, index, &cells);
    pt_box_clip(&cells, &p->cells);
    pt_view_picks(p->item->view, p->item->grid, &cells, &picks);
    pt_view_picks(p->item->view, p->item->grid, tile_cells, &own);
    return pt_box_position(&picks, own.low);
}

/* Sets all of the order, the owner and the leader. */
static void follow_stripes(const planner *p, const int64_t *tile, pt_task *task) {
    const pt_stripes *stripes = &p->item->stripes;
    int64_t size;
    stripes->locate(stripes->array, tile, &task->round, &size);
    task->item = p->number;
    task->owner = pt_writer_at(p->item->writers, task->round / stripes->size);
    task->leader = pt_writer_at(p->item->writers, (task->round + size - 1) / stripes->size);
}

static void follow_holders(const planner *p, const int64_t *tile, const pt_parts *parts, pt_task *task) {
    const pt_plan_item *item = p->item;
    int64_t owning_box = choose_holder(item, tile, parts, OWNER_SLACK, p->favourite);
    task->owner = pt_box_set_rank(parts->set, owning_box);
    task->place = place_in_box(p, parts->set, owning_box, &parts->cells);
    set_round(p, item->led ? p->held : parts->set, item->led ? p->leading_box : owning_box, task);
    bool may_not_fetch = task->kind == PT_TASK_PARTIAL && pt_client_of(item->writers, task->owner).seat > 0;
    if (item->leaders_own || may_not_fetch) task->owner = task->leader;
}

/* A rank that holds a slab of a file's slowest axis would have whole rounds to itself, so there leaders encode. */
static bool is_spread(const pt_plan_item *item, const pt_box_set *held) {
    const pt_view *view = item->view;
    int slowest = item->sequence->by_column ? view->ndim - 1 : 0;
    if (item->deal.rounds == 1 || item->writers->seats > 1 || pt_view_hides(view, slowest)) return true;
    int axis = slowest ? held->ndim - 1 : 0;
    pt_box first, all;
    pt_box_set_get(held, 0, &first);
    pt_box_set_bounds(held, &all);
    return first.low[axis] == all.low[axis] && first.high[axis] == all.high[axis];
}

static void follow_deal(const planner *p, const int64_t *tile, const pt_parts *parts, pt_task *task) {
    const pt_plan_item *item = p->item;
    int64_t position = pt_sequence_position(item->sequence, tile), hand = pt_hand_of(&item->deal, position);
    task->item = p->number;
    task->round = hand / item->deal.players;
    task->place = position - pt_hand_start(&item->deal, hand);
    task->owner = task->leader = pt_writer_at(item->writers, hand);
    if (task->kind == PT_TASK_WHOLE && parts->count && is_spread(item, p->held))
        task->owner = pt_box_set_rank(parts->set, choose_holder(item, tile, parts, OWNER_SLACK, task->leader));
}

/* The cells of a tile that have to have values. */
static int64_t count_stored_cells(const pt_plan_item *item, const int64_t *tile) {
    pt_box tiles, stored;
    if (item->sequence) return pt_sequence_tile_cells(item->sequence, tile, &stored) ? pt_box_cells(&stored) : 0;
    pt_box_unit(&tiles, item->grid->ndim, tile);
    pt_grid_cells(item->grid, &tiles, &stored);
    return pt_box_cells(&stored);
}

static bool add_task(planner *p, const pt_task *task) {
    pt_task *added = pt_list_add(p->tasks, 1, p->err);
    if (added) *added = *task;
    return added != NULL;
}

static bool add_tile(planner *p, const int64_t *tile, const pt_parts *parts) {
    const pt_grid *grid = p->item->grid;
    pt_task task = {.tile = pt_grid_tile_number(grid, tile), .parts = (int32_t)parts->count};
    if (!parts->count && !p->item->sequence) {
        set_round(p, p->held, p->leading_box, &task);
        task.owner = task.leader;
        task.kind = PT_TASK_UNTOUCHED;
        return add_task(p, &task);
    }
    int64_t covered = 0;
    for (pt_share share = {0}; pt_parts_next_share(parts, &share);) covered += share.cells;
    task.kind = covered < count_stored_cells(p->item, tile) ? PT_TASK_PARTIAL : PT_TASK_WHOLE;
    if (p->item->sequence)
        follow_deal(p, tile, parts, &task);
    else if (p->item->stripes.size)
        follow_stripes(p, tile, &task);
    else
        follow_holders(p, tile, parts, &task);
    task.own_cells = pt_parts_share_of(parts, p->rank).cells;
    task.other_cells = covered - pt_parts_share_of(parts, task.owner).cells;
    return add_task(p, &task);
}

/* The group itself, and those of its tiles in which its leader has no part. */
static bool add_led_group(planner *p) {
    pt_task task = {.place = -1,
                    .tile = pt_grid_tile_number(p->item->grid, p->tiles.low),
                    .owner = p->rank,
                    .parts = (int32_t)pt_box_cells(&p->tiles),
                    .kind = PT_TASK_GROUP};
    set_round(p, p->held, p->leading_box, &task);
    if (!add_task(p, &task)) return false;
    int64_t tile[PT_MAX_DIMS];
    for (bool more = pt_box_first(&p->tiles, tile); more; more = pt_box_next(&p->tiles, tile)) {
        pt_parts parts;
        if (!pt_plan_parts(p->item, tile, p->found, &parts, p->err)) return false;
        if (!pt_parts_share_of(&parts, p->rank).cells && !add_tile(p, tile, &parts)) return false;
    }
    return true;
}

/* Whether it is this box of its rank's, and not another, that enters a tile in the plan. */
static bool enters_tile(const planner *p, int64_t index, const pt_parts *parts) {
    pt_share share = pt_parts_share_of(parts, pt_box_set_rank(p->held, index));
    if (!share.cells) return false;
    const int64_t *first = pt_box_set_record(parts->set, parts->indexes[share.first]);
    if (parts->set == p->held) return parts->indexes[share.first] == index;
    return first[PT_BOX_ORIGIN] == pt_box_set_record(p->held, index)[PT_BOX_ORIGIN];
}

/* Whether this rank, which has no part in a tile without a group, stores it for that one. */
static bool stores_for(const planner *p, int client, const int64_t *tile, const pt_parts *parts) {
    return !pt_parts_share_of(parts, p->rank).cells &&
           pt_box_set_rank(parts->set, choose_holder(p->item, tile, parts, OWNER_SLACK, -1)) == client;
}

static bool find_leader(planner *p) {
    const pt_plan_item *item = p->item;
    int64_t number = 1 + pt_grid_tile_number(item->grid, p->tiles.low);
    memo *known = &p->groups[number % REMEMBERED];
    p->leading_box = known->leading_box;
    p->favourite = known->rank;
    if (known->tile == number) return true;
    pt_parts parts = {.cells = p->cells};
    if (!find_parts(p->held, p->found, &parts, p->err)) return false;
    p->leading_box = choose_holder(item, p->tiles.low, &parts, LEADER_SLACK, -1);
    pt_box leading, groups;
    pt_box_set_get(p->held, p->leading_box, &leading);
    pt_view_groups(item->view, item->grid, &leading, &groups);
    bool has_many = pt_box_cells(&groups) >= MANY_GROUPS * parts.count;
    p->favourite = has_many ? pt_box_set_rank(p->held, p->leading_box) : -1;
    *known = (memo){number, p->leading_box, p->favourite};
    return true;
}

/* The box is this rank's, or that of one which it stores for. */
static bool plan_group(planner *p, int64_t index, pt_box cells) {
    const pt_plan_item *item = p->item;
    int holder = pt_box_set_rank(p->held, index);
    pt_grid_group_tiles(item->grid, p->group, &p->tiles);
    if (!pt_view_cells(item->view, item->grid, &p->tiles, &p->cells) || !pt_box_clip(&cells, &p->cells)) return true;
    if (item->led) {
        bool stores = pt_client_of(item->writers, holder).writer == p->rank;
        if (!find_leader(p) || (stores && p->leading_box == index && !add_led_group(p))) return false;
        if (holder != p->rank) return true;
    }
    pt_box picks;
    pt_parts parts;
    int64_t pick[PT_MAX_DIMS], tile[PT_MAX_DIMS];
    pt_view_picks(item->view, item->grid, &cells, &picks);
    for (bool more = pt_box_first(&picks, pick); more; more = pt_box_next(&picks, pick)) {
        pt_view_tile(item->view, item->grid, pick, tile);
        int64_t number = 1 + pt_grid_tile_number(item->grid, tile);
        memo *known = &p->entered[number % REMEMBERED];
        if (known->tile == number && known->rank == holder) continue;
        if (!pt_plan_parts(item, tile, p->found, &parts, p->err)) return false;
        if (!enters_tile(p, index, &parts)) continue;
        *known = (memo){number, .rank = holder};
        if ((holder == p->rank || stores_for(p, holder, tile, &parts)) && !add_tile(p, tile, &parts)) return false;
    }
    return true;
}

static bool plan_box(planner *p, int64_t index) {
    const pt_view *view = p->item->view;
    pt_grid coarse;
    pt_grid_of_groups(p->item->grid, &coarse);
    pt_box cells, picks;
    pt_box_set_get(p->held, index, &cells);
    pt_view_picks(view, &coarse, &cells, &picks);
    int64_t pick[PT_MAX_DIMS];
    for (bool more = pt_box_first(&picks, pick); more; more = pt_box_next(&picks, pick)) {
        pt_view_tile(view, &coarse, pick, p->group);
        if (!plan_group(p, index, cells)) return false;
    }
    return true;
}

static bool plan_boxes_of(planner *p, int rank) {
    int64_t end = pt_box_set_first_of(p->held, rank + 1);
    for (int64_t index = pt_box_set_first_of(p->held, rank); index < end; index++)
        if (!plan_box(p, index)) return false;
    return true;
}

/* Finds the tile at a position of a box of picks, walked in the file's order, and the stripes of its two ends. */
static void find_stripes(const pt_plan_item *item, const pt_box *picks, int64_t position, int64_t *tile,
                         int64_t ends[2]) {
    int64_t pick[PT_MAX_DIMS], offset, size;
    for (int i = picks->ndim - 1; i >= 0; i--) {
        int d = item->grid->order[i];
        pick[d] = picks->low[d] + position % (picks->high[d] - picks->low[d]);
        position /= picks->high[d] - picks->low[d];
    }
    pt_view_tile(item->view, item->grid, pick, tile);
    item->stripes.locate(item->stripes.array, tile, &offset, &size);
    ends[0] = offset / item->stripes.size;
    ends[1] = (offset + size - 1) / item->stripes.size;
}

/* The first position from `low` on whose tile ends in `stripe` or later. */
static int64_t skip_to_stripe(const pt_plan_item *item, const pt_box *picks, int64_t low, int64_t stripe) {
    for (int64_t high = pt_box_cells(picks); low < high;) {
        int64_t middle = (low + high) / 2, tile[PT_MAX_DIMS], ends[2];
        find_stripes(item, picks, middle, tile, ends);
        if (ends[1] < stripe)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The tiles in this rank's stripes in which it has no part. */
static bool plan_stripes(planner *p) {
    const pt_plan_item *item = p->item;
    pt_box cells, picks;
    if (!pt_box_set_bounds(p->held, &cells)) return true;
    pt_view_picks(item->view, item->grid, &cells, &picks);
    int64_t writers = item->writers->count, turn = pt_writer_turn(item->writers, p->rank);
    for (int64_t position = 0; position < pt_box_cells(&picks);) {
        int64_t tile[PT_MAX_DIMS], ends[2];
        find_stripes(item, &picks, position++, tile, ends);
        int64_t own = ends[0] + (turn + writers - ends[0] % writers) % writers;
        if (own > ends[1]) {
            position = skip_to_stripe(item, &picks, position, own);
            continue;
        }
        pt_parts parts;
        if (!pt_plan_parts(item, tile, p->found, &parts, p->err)) return false;
        if (parts.count && !pt_parts_share_of(&parts, p->rank).cells && !add_tile(p, tile, &parts)) return false;
    }
    return true;
}

/* The tiles in this rank's hands in which it has no part. */
static bool plan_hands(planner *p) {
    const pt_deal *deal = &p->item->deal;
    for (int64_t hand = pt_writer_turn(p->item->writers, p->rank); hand < deal->rounds * deal->players;
         hand += deal->players) {
        for (int64_t position = pt_hand_start(deal, hand); position < pt_hand_start(deal, hand + 1); position++) {
            int64_t tile[PT_MAX_DIMS];
            pt_parts parts;
            pt_sequence_tile(p->item->sequence, position, tile);
            if (!pt_plan_parts(p->item, tile, p->found, &parts, p->err)) return false;
            if (!pt_parts_share_of(&parts, p->rank).cells && !add_tile(p, tile, &parts)) return false;
        }
    }
    return true;
}

static bool plan_as_writer(planner *p) {
    if (p->item->sequence) return plan_hands(p);
    if (p->item->stripes.size) return plan_stripes(p);
    for (int client = p->rank; (client = pt_client_of(p->item->writers, client).next) >= 0;)
        if (!plan_boxes_of(p, client)) return false;
    return true;
}

static int compare_tasks(const void *first, const void *second) {
    const pt_task *a = first, *b = second;
    if (a->box != b->box) return pt_compare(a->box, b->box);
    if (a->round != b->round) return pt_compare(a->round, b->round);
    return a->place != b->place ? pt_compare(a->place, b->place) : pt_compare(a->tile, b->tile);
}

bool pt_plan(const pt_plan_item *item, int number, int rank, pt_list *found, pt_list *tasks, pt_error *err) {
    planner p = {
        item,           item->copies ? item->copies : item->boxes, number, rank, found, tasks, err, .leading_box = -1,
        .favourite = -1};
    int64_t before = tasks->count;
    bool ok = plan_boxes_of(&p, rank) && (pt_client_of(item->writers, rank).seat > 0 || plan_as_writer(&p));
    if (ok && tasks->count > before)
        qsort((pt_task *)tasks->entries + before, (size_t)(tasks->count - before), sizeof(pt_task), compare_tasks);
    return ok;
}
