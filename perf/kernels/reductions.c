/* Reductions and summaries of a tile, as plain cells and in byte planes. Floats have some NaN. */
#include <math.h>

#include "lib/reduce/summary.h"
#include "measure.h"

enum { ROWS = 32, COLUMNS = 256, CELLS = ROWS * COLUMNS, WIDEST = 8 };

static const pt_box box = {2, .high = {ROWS, COLUMNS}};
static double values[CELLS];
static pt_region tile;
static const char *form;

static void make_tile(pt_type type, bool in_planes) {
    static _Alignas(4096) uint8_t plain[CELLS * WIDEST], shuffled[CELLS * WIDEST];
    static uint8_t *planes[WIDEST];
    for (int i = 0; i < CELLS; i++) values[i] = pt_type_is_whole(type) || draw(500) ? (double)draw(30000) - 99 : NAN;
    require(pt_convert(plain, type, values, PT_F64, CELLS, &error));
    pt_region_packed(&tile, type, plain, &box);
    form = in_planes ? " planes" : "";
    if (!in_planes) return;
    for (int byte = 0; byte < WIDEST; byte++) planes[byte] = shuffled + byte * CELLS;
    kernels->shuffle(planes, 0, plain, CELLS, pt_type_size(type));
    tile.cells = (pt_cells){type, .planes = planes, .block_cells = CELLS};
}

/* Whether it is the statistic of the values from `first` on, `step` apart. */
static bool agrees(double got, pt_statistic statistic, int first, int step) {
    double count = 0, sum = 0, squares = 0, least = INFINITY, most = -INFINITY;
    for (int i = first; i < CELLS; i += step) {
        if (isnan(values[i])) continue;
        count++, sum += values[i], squares += values[i] * values[i];
        least = fmin(least, values[i]), most = fmax(most, values[i]);
    }
    double mean = sum / count, variance = squares / count - mean * mean;
    const double expected[] = {
        [PT_SUM] = sum, [PT_MEAN] = mean, [PT_MIN] = least, [PT_MAX] = most, [PT_VAR] = variance};
    return fabs(got - expected[statistic]) <= 1e-6 * fabs(expected[statistic]);
}

static void reduce(const char *statistic, bool by_column) {
    static _Alignas(4096) uint8_t tallies[COLUMNS * 8 * WIDEST], result[COLUMNS * WIDEST];
    pt_reduction reduction = {.type = tile.cells.type};
    pt_partial partial = {tallies, by_column ? COLUMNS : 1};
    require(pt_statistic_named(statistic, &reduction.statistic, &error) && pt_reduction_prepare(&reduction, &error) &&
            pt_partial_size(&reduction, partial.cells) <= PT_SIZEOF(tallies));
    pt_partial_clear(&reduction, partial);
    start_counting("%s of %s%s%s", statistic, pt_type_name(reduction.type), form, by_column ? " by column" : "");
    pt_partial_add(kernels, &reduction, partial, &tile, &box, NULL, by_column ? 1 : 3);
    stop_counting();
    bool right = pt_partial_finish(&reduction, partial, result, &error);
    double got[COLUMNS];
    pt_widen_real(got, result, reduction.result_type, 0, partial.cells);
    for (int i = 0; i < partial.cells; i++) right &= agrees(got[i], reduction.statistic, i, (int)partial.cells);
    verdict(right);
}

static void summarise(void) {
    start_counting("summary of %s%s", pt_type_name(tile.cells.type), form);
    pt_summary summary = pt_summarise(kernels, &(pt_summary_recipe){.wanted = true}, &tile, &box);
    stop_counting();
    bool whole = pt_type_is_whole(tile.cells.type);
    for (int i = 0; i < CELLS; i++) summary.present -= !isnan(values[i]);
    verdict(!summary.present && agrees(whole ? (double)summary.least.whole : summary.least.real, PT_MIN, 0, 1) &&
            agrees(whole ? (double)summary.most.whole : summary.most.real, PT_MAX, 0, 1));
}

void run_family(void) {
    const pt_type types[] = {PT_F32, PT_F64, PT_I16};
    const char *const statistics[] = {"mean", "max", "var"};
    for (int t = 0; t < PT_COUNT(types); t++) {
        make_tile(types[t], false);
        for (int s = 0; s < PT_COUNT(statistics); s++) {
            reduce(statistics[s], false);
            reduce(statistics[s], true);
        }
        summarise();
        make_tile(types[t], true);
        reduce("sum", false);
        reduce("min", true);
        summarise();
    }
}
