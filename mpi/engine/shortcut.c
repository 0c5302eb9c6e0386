#include "mpi/engine/shortcut.h"

#include <math.h>

#include "mpi/engine/sieve.h"

bool pt_shortcut_may_apply(const pt_array *array) {
    const pt_grid *grid = &array->node->grid;
    for (int d = 0; d < grid->ndim; d++) {
        int64_t length = pt_min(grid->tile[d], grid->shape[d]);
        if (length > 1 && (!(array->reduced >> d & 1) || array->view.step[d] > 1 || array->view.length[d] == 1))
            return false;
    }
    pt_statistic statistic = array->reduction->statistic;
    return statistic == PT_MIN || statistic == PT_MAX || statistic == PT_PRESENT;
}

static bool is_wholly_selected(const pt_array *array, int64_t number) {
    const pt_grid *grid = &array->node->grid;
    int64_t tile[PT_MAX_DIMS];
    pt_box one, all, selected;
    pt_grid_numbered_tile(grid, number, tile);
    pt_box_unit(&one, grid->ndim, tile);
    pt_grid_cells(grid, &one, &all);
    return pt_view_tile_cells(&array->view, grid, tile, &selected) && pt_box_cells(&selected) == pt_box_cells(&all);
}

/* Where a tile has both zeros, its extreme is whichever the reduction meets first. Only the summaries that lie
 * beside an index are known to tell the zeros apart. */
static bool real_extreme(const pt_array *array, const pt_summary *summary, pt_wide *extreme) {
    *extreme = array->reduction->fold == PT_FOLD_MIN ? summary->least : summary->most;
    return extreme->real != 0 || (array->format->summary_blocks && !signbit(summary->least.real));
}

/* With _Unsigned, stored values keep their order only where all have the same top bit. */
static bool whole_extreme(const pt_array *array, const pt_summary *summary, pt_wide *extreme) {
    pt_type type = array->reduction->type;
    uint64_t top = (uint64_t)1 << (8 * pt_type_size(type) - 1);
    if (type != array->node->type && (summary->least.natural ^ summary->most.natural) & top) return false;
    pt_wide stored = array->reduction->fold == PT_FOLD_WHOLE_MIN ? summary->least : summary->most;
    pt_widen_whole(&extreme->whole, &stored, type, 1);
    if (type == PT_U64) extreme->whole ^= INT64_MIN; /* as its tallies have it */
    return true;
}

/* The tally of a tile's cells, where its summary tells that. */
static bool find_tally(const pt_array *array, const pt_spot *spot, int64_t *count, pt_wide *extreme) {
    const pt_reduction *reduction = array->reduction;
    const pt_summary *summary = &spot->summary;
    if (summary->kind != PT_SUMMARY_EXACT || !pt_shortcut_may_apply(array) || !is_wholly_selected(array, spot->tile))
        return false;
    /* A view keeps the markers that the array had when the view was made. */
    if (reduction->markers && !pt_summary_has_markers(&array->summaries, reduction)) return false;
    if (pt_sieve_verdict(array->sieve, spot) != PT_ALWAYS) return false;
    int64_t unmasked = reduction->markers ? 0 : summary->marked;
    *count = summary->present + unmasked;
    extreme->whole = 0;
    if (reduction->statistic == PT_PRESENT || !*count) return true;
    if (unmasked) return false;
    return pt_type_is_whole(reduction->type) ? whole_extreme(array, summary, extreme)
                                             : real_extreme(array, summary, extreme);
}

void pt_shortcut_skip(const pt_item *items, pt_list *spots) {
    int64_t count;
    pt_wide extreme;
    for (int64_t i = 0; i < spots->count; i++) {
        pt_spot *spot = (pt_spot *)spots->entries + i;
        if (find_tally(&items[spot->item].array, spot, &count, &extreme)) spot->extent.size = PT_ABSENT;
    }
}

bool pt_shortcut_add(const pt_kernels *kernels, const pt_array *array, const pt_spot *spot, pt_partial partial) {
    int64_t count;
    pt_wide extreme;
    if (!find_tally(array, spot, &count, &extreme)) return false;
    pt_tally into = pt_partial_tally(array->reduction, partial, 0, 0);
    if (count) kernels->merge(array->reduction->fold, &into, &(pt_tally){&count, .first = &extreme}, 1);
    return true;
}
