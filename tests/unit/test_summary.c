/* Summaries by every set of kernels, against a plain loop. */
#include <math.h>

#include "lib/reduce/summary.h"
#include "tests/harness.h"

enum { ROWS = 9, COLUMNS = 4200, CELLS = ROWS * COLUMNS, BLOCK = 20000, BLOCKS = 2 };

static uint8_t plain[CELLS * 8], shuffled[BLOCKS * 8][BLOCK];

static pt_wide widen(pt_type type, const uint8_t *cell) {
    pt_wide value;
    if (pt_type_is_whole(type))
        pt_widen_whole(&value.whole, cell, type, 1);
    else
        pt_widen_real(&value.real, cell, type, 0, 1);
    return value;
}

static bool is_less(pt_type type, pt_wide a, pt_wide b) {
    return type == PT_U64 ? a.natural < b.natural : pt_type_is_whole(type) ? a.whole < b.whole : a.real < b.real;
}

static void count_cell(pt_summary *summary, pt_int128 *sum, pt_type type, const pt_summary_recipe *recipe,
                       pt_wide value) {
    bool real = !pt_type_is_whole(type), nan = real && isnan(value.real), marked = false;
    for (int m = 0; m < recipe->markers; m++) {
        pt_wide marker = widen(type, recipe->marker[m].bytes);
        marked |= real ? marker.real == value.real : marker.whole == value.whole;
    }
    summary->nans += nan;
    summary->marked += marked;
    if (nan || marked) return;
    bool first = !summary->present++;
    if (first || is_less(type, value, summary->least)) summary->least = value;
    if (first || is_less(type, summary->most, value)) summary->most = value;
    if (real && summary->least.real == 0 && signbit(value.real)) summary->least.real = -0.0;
    if (real && summary->most.real == 0) summary->most.real = 0;
    if (!real) *sum += type == PT_U64 ? (pt_int128)value.natural : value.whole;
}

static pt_summary expect(pt_type type, const pt_summary_recipe *recipe, const pt_region *tile, const pt_box *box) {
    pt_summary summary = {.kind = PT_SUMMARY_EXACT};
    pt_int128 sum = 0;
    for (int64_t row = 0; row < box->high[0]; row++)
        for (int64_t column = 0; column < box->high[1]; column++) {
            int64_t at = tile->cells.constant ? 0 : tile->offset + row * tile->stride[0] + column * tile->stride[1];
            count_cell(&summary, &sum, type, recipe, widen(type, plain + at * pt_type_size(type)));
        }
    pt_int128 most = pt_type_kind(type) == 'i' ? INT64_MAX : UINT64_MAX;
    if (recipe->sums) summary.sum.natural = (uint64_t)(sum > most ? most : sum < INT64_MIN ? INT64_MIN : sum);
    return summary;
}

static void put_real(pt_type type, uint8_t *cell, double value) {
    CHECK_OK(pt_convert(cell, type, &value, PT_F64, 1, &test_error));
}

/* Random bits, a narrow range or a noisy wave, with a few odd values or with many. */
static void draw_cells(pt_type type, uint64_t *state) {
    static const double odd[] = {0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 3};
    int width = pt_type_size(type);
    int64_t style = test_between(state, 0, 5), kinds = test_between(state, 1, PT_COUNT(odd));
    int64_t rarity = (int64_t[]){1, 10, 10000, 1 << 30}[test_between(state, 0, 3)];
    for (int64_t i = 0; i < CELLS; i++) {
        uint64_t bits = test_random(state);
        double small = (double)(bits % 1000) / 8;
        if (style) bits = style == 1 ? bits % 100 : style == 2 ? ~(bits % 100) : bits % 100 - 50;
        memcpy(plain + i * width, &bits, (size_t)width);
        if (pt_type_is_whole(type)) continue;
        if (style > 3)
            put_real(type, plain + i * width, small / 50 + 900 * sin((double)i / 3000) + 950.0 * (double)(style - 4));
        else if (style)
            put_real(type, plain + i * width, style == 1 ? small : style == 2 ? -small : small + 5);
        if (!test_between(state, 0, rarity - 1))
            put_real(type, plain + i * width, odd[test_between(state, 0, kinds - 1)]);
    }
    for (int64_t i = 0; i < CELLS; i++)
        for (int byte = 0; byte < width; byte++)
            shuffled[i / BLOCK * width + byte][i % BLOCK] = plain[i * width + byte];
}

static bool are_same(const pt_summary *a, const pt_summary *b) {
    return a->least.natural == b->least.natural && a->most.natural == b->most.natural &&
           a->sum.natural == b->sum.natural && a->present == b->present && a->nans == b->nans &&
           a->marked == b->marked && a->kind == b->kind;
}

static void check_region(const pt_summary_recipe *recipe, const pt_region *tile, pt_box box) {
    pt_type type = tile->cells.type;
    pt_summary expected = expect(type, recipe, tile, &box);
    for (int set = 0; pt_kernels_at(set); set++) {
        pt_summary got = pt_summarise(pt_kernels_at(set), recipe, tile, &box);
        CU_ASSERT(are_same(&got, &expected));
    }
    pt_summary_recipe sumless = *recipe;
    sumless.sums = false;
    pt_region rest = *tile;
    pt_box start = box;
    start.high[0] = box.low[0] = box.high[0] / 2;
    rest.offset += box.low[0] * tile->stride[0];
    pt_summary all = pt_summarise(pt_kernels_at(0), &sumless, tile, &start);
    pt_summary part = pt_summarise(pt_kernels_at(0), &sumless, &rest, &box);
    pt_summary_merge(type, &all, &part);
    expected.sum.natural = 0;
    CU_ASSERT(are_same(&all, &expected));
}

static void summaries_are_those_of_a_plain_loop(void) {
    uint8_t *planes[BLOCKS * 8];
    for (int i = 0; i < PT_COUNT(planes); i++) planes[i] = shuffled[i];
    uint64_t state = 1;
    for (pt_type type = PT_BOOL; type <= PT_F64; type++)
        for (int round = 0; round < (type >= PT_F32 ? 72 : 8); round++) {
            draw_cells(type, &state);
            int width = pt_type_size(type);
            pt_summary_recipe recipe = {true, pt_type_is_whole(type), .markers = (int)pt_max(0, round % 4 - 1)};
            for (int m = 0; m < recipe.markers; m++)
                memcpy(recipe.marker[m].bytes, plain + test_between(&state, 0, 1) * width, (size_t)width);
            pt_cells in_planes = {type, .planes = planes, .block_cells = BLOCK};
            pt_box all = {2, .high = {ROWS, COLUMNS}};
            pt_box some = {2, .high = {test_between(&state, 0, 3), test_between(&state, 1, COLUMNS / 2 - 7)}};
            check_region(&recipe, &(pt_region){in_planes, 0, {COLUMNS, 1}}, all);
            check_region(&recipe, &(pt_region){in_planes, 3 * COLUMNS + 7, {COLUMNS, 1 + round % 2}}, some);
            check_region(&recipe, &(pt_region){{type, .data = plain}, 7, {1, ROWS}}, some);
            check_region(&recipe, &(pt_region){{type, plain, .constant = true}, 0, {COLUMNS, 1}}, some);
        }
}

static void sums_leave_out_missing_cells_and_stop_at_their_ends(void) {
    pt_box box = {1, .high = {4}};
    pt_region tile;
    pt_summary_recipe recipe = {true, true, .markers = 1};
    put_real(PT_F32, recipe.marker[0].bytes, -9);
    pt_region_packed(&tile, PT_F32, (float[]){1.5F, NAN, -9, 4}, &box);
    pt_summary all = pt_summarise(pt_kernels_at(0), &recipe, &tile, &box), part = all;
    pt_summary_merge(PT_F32, &all, &part);
    CU_ASSERT(part.sum.real == 5.5 && all.sum.real == 11);

    all = (pt_summary){.sum.whole = INT64_MAX - 1, .present = 1};
    pt_summary_merge(PT_I64, &all, &(pt_summary){.sum.whole = 5, .present = 1});
    pt_summary_merge(PT_I64, &all, &(pt_summary){.sum.whole = -5, .present = 1});
    CU_ASSERT(all.sum.whole == INT64_MAX);

    pt_region_packed(&tile, PT_C64, plain, &box);
    CU_ASSERT(pt_summarise(pt_kernels_at(0), &recipe, &tile, &box).kind == PT_SUMMARY_NONE);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(summaries_are_those_of_a_plain_loop),
                               TEST(sums_leave_out_missing_cells_and_stop_at_their_ends)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
