/* Ranks plan alone, so their plans must fit together. */
#include <stdlib.h>

#include "lib/geometry/tiling.h"
#include "lib/plan/plan.h"
#include "lib/reduce/tree.h"
#include "tests/harness.h"

static pt_pool pool = {.limit = PT_GIB};

typedef struct {
    pt_grid grid;
    pt_view view;
    pt_box_set boxes;
    pt_plan_item item;
} scene;

/* A 3-D array in even blocks, one a rank. */
static void set_scene(scene *s, const int64_t *shape, int64_t tile, int64_t group, const int64_t *blocks) {
    pt_grid_init(&s->grid, 3, shape);
    for (int d = 0; d < 3; d++) {
        s->grid.tile[d] = tile;
        s->grid.group[d] = group;
    }
    pt_view_whole(&s->view, &s->grid);
    pt_box_set_init(&s->boxes, 3, &pool);
    pt_box all, box = {.ndim = 3};
    int64_t at[3];
    pt_box_whole(&all, 3, blocks);
    for (bool more = pt_box_first(&all, at); more; more = pt_box_next(&all, at)) {
        for (int d = 0; d < 3; d++) {
            box.low[d] = pt_share_start(shape[d], at[d], blocks[d]);
            box.high[d] = pt_share_start(shape[d], at[d] + 1, blocks[d]);
        }
        CHECK_OK(pt_box_set_add(&s->boxes, (int)pt_box_position(&all, at), 0, &box, &test_error));
    }
    CHECK_OK(pt_box_set_index(&s->boxes, &test_error));
    s->item = (pt_plan_item){&s->grid, &s->view, &s->boxes, .led = true};
}

static pt_list plan_of(const scene *s, int rank) {
    pt_list tasks = PT_LIST_OF(pt_task, &pool);
    pt_list found = PT_LIST_OF(int64_t, &pool);
    CHECK_OK(pt_plan(&s->item, 0, rank, &found, &tasks, &test_error));
    pt_list_free(&found);
    return tasks;
}

static void all_ranks_tell_one_story(void) {
    enum { RANKS = 60, TILES = 13 * 11 * 9 };
    static pt_task first_told[TILES];
    static int64_t cells[TILES], owners[TILES], leaders[TILES];
    scene s;
    set_scene(&s, (int64_t[]){100, 85, 70}, 8, 3, (int64_t[]){5, 4, 3});
    int64_t groups = 0, most_owned = 0;
    for (int rank = 0; rank < RANKS; rank++) {
        pt_list tasks = plan_of(&s, rank);
        int64_t owned = 0;
        for (const pt_task *task = tasks.entries; task < (pt_task *)tasks.entries + tasks.count; task++) {
            groups += task->kind == PT_TASK_GROUP;
            if (task->kind == PT_TASK_GROUP) continue;
            pt_task *told = &first_told[task->tile];
            if (!told->parts) *told = *task;
            CU_ASSERT(told->owner == task->owner && told->leader == task->leader && told->box == task->box &&
                      told->round == task->round && told->place == task->place);
            cells[task->tile] += task->own_cells;
            owners[task->tile] += task->owner == rank;
            leaders[task->tile] += task->leader == rank;
            owned += task->owner == rank;
        }
        most_owned = pt_max(most_owned, owned);
        pt_list_free(&tasks);
    }
    int64_t all_cells = 0;
    for (int tile = 0; tile < TILES; all_cells += cells[tile++]) CU_ASSERT(owners[tile] == 1 && leaders[tile] == 1);
    CU_ASSERT(all_cells == 595000 && groups == 60 && most_owned < 2 * TILES / RANKS);
    pt_box_set_free(&s.boxes);
    CU_ASSERT_EQUAL(pool.used, 0);
}

static void a_rank_of_a_hundred_thousand(void) {
    scene s;
    set_scene(&s, (int64_t[]){5000, 5000, 4000}, 32, 4, (int64_t[]){50, 50, 40});
    pt_list tasks = plan_of(&s, 51234);
    CU_ASSERT(tasks.count >= 64 && tasks.count <= 125 + 8 * 65);
    CU_ASSERT(pool.peak < 16 * PT_MIB);
    pt_list_free(&tasks);
    pt_box_set_free(&s.boxes);
}

static pt_box random_box(uint64_t *state, const pt_box *within, int64_t longest) {
    pt_box box = {.ndim = within->ndim};
    for (int d = 0; d < box.ndim; d++) {
        box.low[d] = within->low[d] + (int64_t)(test_random(state) % (uint64_t)(within->high[d] - within->low[d]));
        box.high[d] = pt_min(within->high[d], box.low[d] + 1 + (int64_t)(test_random(state) % (uint64_t)longest));
    }
    return box;
}

static void the_tree_finds_what_a_scan_does(void) {
    uint64_t state = 1;
    pt_list found = PT_LIST_OF(int64_t, &pool);
    for (int count = 1; count < 300; count += 7) {
        pt_box all = {3, .high = {count % 5 + 1, 20, 20}}, box = all;
        pt_box_set set;
        pt_box_set_init(&set, 3, &pool);
        for (int rank = 0; rank < count; rank++) {
            if (count % 3) box = random_box(&state, &all, 6);
            CHECK_OK(pt_box_set_add(&set, rank, 0, &box, &test_error));
        }
        CHECK_OK(pt_box_set_index(&set, &test_error));
        pt_box region = random_box(&state, &all, 12);
        CHECK_OK(pt_box_set_find(&set, &region, &found, &test_error));
        int64_t met = 0, cells = 0;
        for (int64_t index = 0; index < count; index++) {
            pt_box_set_get(&set, index, &box);
            cells += pt_box_cells(&box);
            if (pt_box_clip(&box, &region)) CU_ASSERT(met < found.count && ((int64_t *)found.entries)[met++] == index);
        }
        CU_ASSERT(met == found.count && cells == set.cells);
        pt_box_set_free(&set);
    }
    pt_list_free(&found);
}

static int64_t tiles_located;

/* Of a file of 1,000 bytes a tile. */
static void locate(const void *grid, const int64_t *tile, int64_t *offset, int64_t *size) {
    tiles_located++;
    *offset = 128 + 1000 * pt_grid_tile_number(grid, tile);
    *size = 1000;
}

static void a_writer_looks_only_near_its_stripes(void) {
    enum { RANKS = 8000, TILES = 64000, STRIPE = 4096, RANK = 4321 };
    scene s;
    set_scene(&s, (int64_t[]){400, 400, 400}, 10, 1, (int64_t[]){20, 20, 20});
    pt_writers writers = pt_writers_all(RANKS);
    s.item = (pt_plan_item){&s.grid, &s.view, &s.boxes, .writers = &writers, .stripes = {STRIPE, locate, &s.grid}};
    pt_list tasks = plan_of(&s, RANK);
    int64_t stored = 0, expected = 0;
    for (const pt_task *task = tasks.entries; task < (pt_task *)tasks.entries + tasks.count; task++)
        stored += task->owner == RANK || task->leader == RANK;
    for (int64_t offset = 128; offset < 128 + 1000 * TILES; offset += 1000)
        expected += offset / STRIPE % RANKS == RANK || (offset + 999) / STRIPE % RANKS == RANK;
    CU_ASSERT(stored == expected && expected >= 10 && tiles_located < 100);
    pt_list_free(&tasks);
    pt_box_set_free(&s.boxes);
}

static pt_writers on_nodes(int ranks, int node_size, int per_node) {
    int32_t *nodes = calloc((size_t)ranks, sizeof *nodes);
    for (int rank = 0; nodes && rank < ranks; rank++) nodes[rank] = rank - rank % node_size;
    pt_writers writers = {0};
    CU_ASSERT(nodes && pt_writers_choose(&writers, ranks, nodes, per_node));
    free(nodes);
    return writers;
}

static void writers_are_spread_over_each_node(void) {
    pt_writers writers;
    CU_ASSERT_FATAL(pt_writers_choose(&writers, 9, (int32_t[]){0, 1, 0, 1, 0, 1, 0, 0, 8}, 2));
    const int32_t expected[] = {0, 1, 0, 1, 0, 5, 6, 6, 8};
    for (int rank = 0; rank < 9; rank++) CU_ASSERT_EQUAL(pt_client_of(&writers, rank).writer, expected[rank]);
    CU_ASSERT(writers.count == 5 && writers.seats == 3 && pt_writer_at(&writers, 7) == 5);
    pt_writers_free(&writers);
}

enum { PLANNED_RANKS = 4096, FIELDS = 100 };

typedef struct {
    int64_t bytes, messages, groups;
} load;

/* What a rank receives for one field, by its own plan, taking tiles not to compress at all. */
static void add_received(const scene *s, int rank, load *total) {
    pt_list tasks = plan_of(s, rank);
    for (const pt_task *task = tasks.entries; task < (pt_task *)tasks.entries + tasks.count; task++) {
        total->groups += task->kind == PT_TASK_GROUP;
        if (task->kind == PT_TASK_GROUP || (task->owner != rank && task->leader != rank)) continue;
        total->bytes += 4 * (task->owner == rank ? task->other_cells : pt_product(3, s->grid.tile));
        total->messages += task->owner == rank ? task->parts - (task->own_cells > 0) : 1;
    }
    pt_list_free(&tasks);
}

/* Only owners and leaders receive, and the rank that holds a tile's first cell knows who they are. */
static void find_receivers(const scene *s, bool *receives) {
    pt_list found = PT_LIST_OF(int64_t, &pool);
    pt_box cells, tiles;
    int64_t tile[PT_MAX_DIMS];
    pt_view_box(&s->view, &cells);
    pt_view_picks(&s->view, &s->grid, &cells, &tiles);
    for (bool more = pt_box_first(&tiles, tile); more; more = pt_box_next(&tiles, tile)) {
        pt_parts parts;
        CHECK_OK(pt_plan_parts(&s->item, tile, &found, &parts, &test_error));
        pt_list tasks = plan_of(s, pt_part_rank(&parts, 0));
        for (const pt_task *task = tasks.entries; task < (pt_task *)tasks.entries + tasks.count; task++)
            receives[task->owner] = receives[task->leader] = true;
        pt_list_free(&tasks);
    }
    pt_list_free(&found);
}

/* A step of float32 fields in default tiles, on 64 by 64 ranks in nodes of 64. */
static load busiest_rank(int64_t levels, int per_node, int64_t *groups) {
    scene s;
    set_scene(&s, (int64_t[]){levels, 1024, 1024}, 1, 1, (int64_t[]){1, 64, 64});
    pt_options options;
    pt_options_default(&options);
    CHECK_OK(pt_tiling_choose(&s.grid, 4, &options, &(pt_tiling_hint){.ranks = PLANNED_RANKS}, &test_error));
    pt_writers writers = on_nodes(PLANNED_RANKS, 64, per_node);
    s.item.writers = &writers;
    load loads[PLANNED_RANKS] = {0}, most = {0};
    for (s.item.salt = 1; s.item.salt <= FIELDS; s.item.salt++) {
        bool receives[PLANNED_RANKS] = {0};
        find_receivers(&s, receives);
        for (int rank = 0; rank < PLANNED_RANKS; rank++)
            if (receives[rank]) add_received(&s, rank, &loads[rank]);
    }
    *groups = 0;
    for (int rank = 0; rank < PLANNED_RANKS; *groups += loads[rank++].groups) {
        CU_ASSERT(!loads[rank].groups || pt_writer_turn(&writers, rank) >= 0);
        most = (load){pt_max(most.bytes, loads[rank].bytes), pt_max(most.messages, loads[rank].messages),
                      pt_max(most.groups, loads[rank].groups)};
    }
    pt_writers_free(&writers);
    pt_box_set_free(&s.boxes);
    return most;
}

static void a_hundred_fields_on_4096_ranks(void) {
    int64_t groups;
    /* Of 400 MiB in 100 shards and 400 tiles, no rank gets more than one field, or one tile's 1,024 pieces. */
    load flat = busiest_rank(1, 64, &groups);
    CU_ASSERT(groups == 100 && flat.groups == 1 && flat.bytes <= 5 * PT_MIB && flat.messages <= 1024 + 4);
    /* Of 6,400 MiB in 800 shards, each of 128 writers has 50 MiB on average. */
    load deep = busiest_rank(16, 2, &groups);
    CU_ASSERT(groups == 800 && deep.groups <= 8 && deep.bytes <= 64 * PT_MIB && deep.messages <= 400);
}

/* Every node whose parent is another rank's is expected there. */
static void trees_join_across_ranks(void) {
    for (int64_t leaves = 1; leaves < 40; leaves++) {
        for (int ranks = 1; ranks < 30; ranks++) {
            pt_tree tree = {.leaves = leaves};
            pt_tree_block block = {5, 3, leaves, ranks};
            int crossing = 0, expected = 0;
            for (int64_t leaf = 0; leaf < 3 * leaves; leaf++) {
                if (leaf % leaves == 0) continue;
                int level = __builtin_ctzll((uint64_t)(leaf % leaves));
                pt_tree_node node = {5 + leaf / leaves, leaf % leaves >> level, level};
                CU_ASSERT(!pt_tree_lift(&tree, &node) && node.level == level);
                crossing += pt_block_parent_rank(&block, node) != pt_block_rank_of(&block, node);
            }
            pt_tree_node incoming[PT_MOST_LEVELS];
            for (int rank = 0; rank < ranks; rank++) expected += pt_block_incoming(&block, rank, incoming);
            CU_ASSERT_EQUAL(crossing, expected);
        }
    }
}

static void a_rank_visits_the_columns_that_it_finishes_or_wants(void) {
    uint64_t state = 1;
    scene s;
    set_scene(&s, (int64_t[]){30, 40, 50}, 4, 1, (int64_t[]){1, 1, 1});
    pt_box result = {2, {5, 3}, {30, 47}}, cells;
    pt_tree tree;
    pt_tree_init(&tree, &s.grid, 4, &s.view, 1U << 1, &result);
    pt_tree_block block = {7, 60, 3, 23};
    for (int rank = 0; rank < block.ranks; rank++) {
        pt_box wanted = random_box(&state, &result, 20);
        for (int64_t column = 67, next = 67; column >= 7; column--) {
            bool wants = rank % 4 && pt_tree_column_cells(&tree, column, &cells) && pt_box_clip(&cells, &wanted);
            if (wants || pt_block_rank_of(&block, (pt_tree_node){.column = column}) == rank) next = column;
            CU_ASSERT_EQUAL(pt_block_next_column(&block, &tree, rank, rank % 4 ? &wanted : NULL, column), next);
        }
    }
    pt_box_set_free(&s.boxes);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(all_ranks_tell_one_story),
                               TEST(a_rank_of_a_hundred_thousand),
                               TEST(writers_are_spread_over_each_node),
                               TEST(a_hundred_fields_on_4096_ranks),
                               TEST(trees_join_across_ranks),
                               TEST(the_tree_finds_what_a_scan_does),
                               TEST(a_writer_looks_only_near_its_stripes),
                               TEST(a_rank_visits_the_columns_that_it_finishes_or_wants)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
