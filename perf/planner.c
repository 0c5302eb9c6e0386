/* The planner's CPU time and memory for one rank of many, without MPI; docs/scale.md has the method.
 *
 *     planner [RANKS...] */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "lib/geometry/tiling.h"
#include "lib/plan/plan.h"
#include "lib/reduce/tree.h"

enum { CELL = 4, SAMPLED_RANKS = 12, RUNS = 3, HAND = 64, STRIPE = 4 << 20 };

typedef struct {
    const char *name;
    int first_cut, last_cut; /* the axes that ranks divide; with none, each holds all */
    bool weak;               /* the shape is a rank's, and not the array's */
    int64_t shape[3];
} study;

static const study studies[] = {
    {"slabs, weak", 0, 0, true, {20, 500, 500}},          {"blocks, weak", 0, 2, true, {170, 170, 170}},
    {"slabs, strong", 0, 0, false, {100000, 1000, 1000}}, {"blocks, strong", 0, 2, false, {5000, 5000, 4000}},
    {"one level, strong", 1, 2, false, {1, 3600, 7200}},  {"whole coordinate", 0, -1, false, {1, 1, 7200}}};

typedef struct {
    pt_pool pool;
    int ranks;
    pt_box blocks;
    pt_grid grid, contiguous;
    pt_view view;
    pt_box_set boxes, copies, results;
    pt_writers writers;
} scene;

static pt_error err;

static void check(bool ok) {
    if (ok) return;
    fprintf(stderr, "planner: %s\n", err.text);
    exit(EXIT_FAILURE);
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Gives each prime factor, from the largest, to the axis with the fewest blocks. */
static void divide_ranks(const study *of, int64_t ranks, pt_box *blocks) {
    *blocks = (pt_box){3, .high = {1, 1, 1}};
    while (ranks > 1 && of->last_cut >= 0) {
        int64_t prime = ranks;
        for (int64_t factor = 2; factor * factor <= prime; factor += prime % factor != 0)
            if (prime % factor == 0) prime /= factor;
        int fewest = of->first_cut;
        for (int d = fewest; d <= of->last_cut; d++)
            if (blocks->high[d] < blocks->high[fewest]) fewest = d;
        blocks->high[fewest] *= prime;
        ranks /= prime;
    }
}

static pt_box box_of(const scene *s, int rank) {
    pt_box box = {.ndim = 3};
    int64_t at[PT_MAX_DIMS];
    pt_box_point(&s->blocks, rank % pt_box_cells(&s->blocks), at);
    for (int d = 0; d < 3; d++) {
        box.low[d] = pt_share_start(s->grid.shape[d], at[d], s->blocks.high[d]);
        box.high[d] = pt_share_start(s->grid.shape[d], at[d] + 1, s->blocks.high[d]);
    }
    return box;
}

static void lay_out(scene *s, pt_box_set *set, int ranks) {
    pt_box_set_init(set, 3, &s->pool);
    for (int rank = 0; rank < ranks; rank++) {
        pt_box box = box_of(s, rank);
        check(pt_box_set_add(set, rank, 0, &box, &err));
    }
    check(pt_box_set_index(set, &err));
}

/* The last axis is reduced, and the ranks that hold its start want the result. */
static void lay_out_results(scene *s) {
    pt_box_set_init(&s->results, 2, &s->pool);
    for (int rank = 0; rank < s->ranks; rank++) {
        pt_box box = box_of(s, rank);
        box.ndim = 2;
        if (box.low[2] == 0) check(pt_box_set_add(&s->results, rank, 0, &box, &err));
    }
    check(pt_box_set_index(&s->results, &err));
}

static void set_scene(scene *s, const study *of, int ranks) {
    *s = (scene){{.limit = PT_HUGE}, ranks, .writers = pt_writers_all(ranks)};
    divide_ranks(of, ranks, &s->blocks);
    int64_t shape[3];
    for (int d = 0; d < 3; d++) shape[d] = of->shape[d] * (of->weak ? s->blocks.high[d] : 1);
    pt_options options;
    pt_options_default(&options);
    pt_grid_init(&s->grid, 3, shape);
    s->contiguous = s->grid;
    check(pt_tiling_choose(&s->grid, CELL, &options, &(pt_tiling_hint){.ranks = ranks}, &err) &&
          pt_tiling_contiguous(&s->contiguous, CELL, &err));
    pt_view_whole(&s->view, &s->grid);
    bool whole = of->last_cut < 0;
    lay_out(s, &s->boxes, whole ? 1 : ranks);
    lay_out(s, &s->copies, whole ? ranks : 0);
    lay_out_results(s);
}

static const pt_box_set *copies_of(const scene *s) {
    return s->copies.records.count ? &s->copies : NULL;
}

static void plan(scene *s, const pt_plan_item *item, int rank) {
    pt_list tasks = PT_LIST_OF(pt_task, &s->pool), found = PT_LIST_OF(int64_t, &s->pool);
    check(pt_plan(item, 0, rank, &found, &tasks, &err));
    pt_list_free(&tasks);
    pt_list_free(&found);
}

static void plan_layout(scene *s, int rank) {
    (void)rank;
    pt_box_set set;
    lay_out(s, &set, s->ranks);
    pt_box_set_free(&set);
}

static void plan_read(scene *s, int rank) {
    plan(s, &(pt_plan_item){&s->grid, &s->view, .boxes = copies_of(s) ? &s->copies : &s->boxes}, rank);
}

static void plan_shards(scene *s, int rank) {
    plan(s, &(pt_plan_item){&s->grid, &s->view, &s->boxes, copies_of(s), .led = true, .writers = &s->writers}, rank);
}

static void plan_fragment(scene *s, int rank) {
    pt_grid ungrouped = s->grid;
    for (int d = 0; d < 3; d++) ungrouped.group[d] = 1;
    pt_box all;
    pt_sequence sequence;
    pt_view_box(&s->view, &all);
    pt_sequence_init(&sequence, &ungrouped, &all, false);
    plan(s,
         &(pt_plan_item){&sequence.grid, &s->view, &s->boxes, copies_of(s), .writers = &s->writers,
                         .sequence = &sequence, .deal = pt_deal_of(0, sequence.count, s->ranks, HAND)},
         rank);
}

static void locate(const void *array, const int64_t *tile, int64_t *offset, int64_t *size) {
    const pt_grid *grid = array;
    *offset = 0;
    for (int d = 0; d < 3; d++) *offset = *offset * grid->shape[d] + CELL * pt_grid_tile_start(grid, d, tile[d]);
    *size = CELL * pt_grid_tile_layout(grid, tile, NULL);
}

static void plan_stripes(scene *s, int rank) {
    plan(s,
         &(pt_plan_item){&s->contiguous, &s->view, &s->boxes, copies_of(s), .writers = &s->writers, .leaders_own = true,
                         .stripes = {STRIPE, locate, &s->contiguous}},
         rank);
}

/* The rank's tiles, the nodes that it joins, and the boxes that it delivers its columns to or gets them for. */
static void plan_reduction(scene *s, int rank) {
    pt_list tiles = PT_LIST_OF(int64_t, &s->pool), found = PT_LIST_OF(int64_t, &s->pool);
    pt_box cells, own;
    pt_tree tree;
    pt_tree_node incoming[PT_MOST_LEVELS];
    pt_box_set_bounds(&s->results, &cells);
    pt_tree_init(&tree, &s->grid, CELL, &s->view, 1U << 2, &cells);
    pt_tree_block block = {0, pt_box_cells(&tree.columns), tree.leaves, s->ranks};
    for (int64_t leaf = pt_block_first_leaf(&block, rank); leaf < pt_block_first_leaf(&block, rank + 1); leaf++) {
        int64_t count = pt_tree_leaf_size(&tree, leaf % tree.leaves), tile[PT_MAX_DIMS];
        int64_t *numbers = pt_list_add(&tiles, count, &err);
        check(numbers);
        for (int64_t i = 0; i < count; i++) {
            pt_tree_leaf_tile(&tree, leaf / tree.leaves, leaf % tree.leaves, i, tile);
            numbers[i] = pt_grid_tile_number(&s->grid, tile);
        }
    }
    pt_block_incoming(&block, rank, incoming);
    const pt_box *wanted = pt_box_set_bounds_of(&s->results, rank, &own) ? &own : NULL;
    for (int64_t column = 0; (column = pt_block_next_column(&block, &tree, rank, wanted, column)) < block.columns;
         column++)
        if (pt_tree_column_cells(&tree, column, &cells)) check(pt_box_set_find(&s->results, &cells, &found, &err));
    pt_list_free(&tiles);
    pt_list_free(&found);
}

static const struct {
    const char *name;
    void (*run)(scene *s, int rank);
    int samples;
} operations[] = {{"layout", plan_layout, 1},
                  {"read", plan_read, SAMPLED_RANKS},
                  {"write, Zarr", plan_shards, SAMPLED_RANKS},
                  {"write, TileDB", plan_fragment, SAMPLED_RANKS},
                  {"write, striped", plan_stripes, SAMPLED_RANKS},
                  {"reduce", plan_reduction, SAMPLED_RANKS}};

/* Prints the time of the slowest of some ranks, each at its best, and the most memory that one takes. */
static void measure(scene *s, void (*run)(scene *, int), int samples) {
    double slowest = 0;
    s->pool.peak = s->pool.used;
    for (int sample = 0; sample < samples; sample++) {
        double best = 0;
        for (int i = 0; i < RUNS; i++) {
            double start = cpu_seconds();
            run(s, (int)(sample * INT64_C(61803) % s->ranks));
            double seconds = cpu_seconds() - start;
            if (i == 0 || seconds < best) best = seconds;
        }
        if (best > slowest) slowest = best;
    }
    printf(" %8.2f %7.0f", 1e3 * slowest, (double)(s->pool.peak - s->pool.used) / (double)PT_KIB);
}

static void run_study(const study *of, int ranks) {
    scene s;
    set_scene(&s, of, ranks);
    printf("%-18s %7d", of->name, ranks);
    for (int i = 0; i < PT_COUNT(operations); i++) measure(&s, operations[i].run, operations[i].samples);
    puts("");
    fflush(stdout);
    pt_box_set_free(&s.boxes);
    pt_box_set_free(&s.copies);
    pt_box_set_free(&s.results);
}

static int parse_ranks(const char *word) {
    char *end;
    long ranks = strtol(word, &end, 10);
    check((!*end && ranks >= 1 && ranks <= 1000000) ||
          pt_fail(&err, PT_E_ARGUMENT, "'%s' is no number of ranks from 1 to 1000000", word));
    return (int)ranks;
}

int main(int argc, char **argv) {
    static const char *const usual[] = {"1000", "10000", "100000"};
    int count = argc > 1 ? argc - 1 : PT_COUNT(usual);
    printf("%-18s %7s", "ms and KiB", "ranks");
    for (int i = 0; i < PT_COUNT(operations); i++) printf(" %16s", operations[i].name);
    puts("");
    for (const study *of = studies; of < studies + PT_COUNT(studies); of++)
        for (int i = 0; i < count; i++) run_study(of, parse_ranks(argc > 1 ? argv[i + 1] : usual[i]));
    return EXIT_SUCCESS;
}
