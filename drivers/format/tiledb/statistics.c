/* What TileDB's minima, maxima and sums say about a tile, as far as they can be trusted. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"

enum { WORD = 8 };

static pt_wide widen(const void *cell, pt_type type) {
    pt_wide wide;
    if (pt_type_kind(type) == 'f')
        pt_widen_real(&wide.real, cell, type, 0, 1);
    else
        pt_widen_whole(&wide.whole, cell, type, 1);
    return wide;
}

/* False for a NaN. */
/* TileDB's extremes of reals are wrong after a NaN, which shows in the sum unless that has overflowed before. Pantile's
 * leave NaN out. */
static void judge(pt_summary *summary, pt_type type, bool own) {
    bool ordered = pt_wide_at_most(summary->least, summary->most, type), real = pt_type_kind(type) == 'f';
    if (real && own && isnan(summary->sum.real)) {
        summary->kind = PT_SUMMARY_BOUNDS;
        summary->present = ordered;
        summary->nans = 1;
    } else if (!ordered || (real && !own && !(fabs(summary->sum.real) < DBL_MAX / 4))) {
        summary->kind = PT_SUMMARY_NONE;
    }
}

/* A null integer is counted as `marked`. */
static pt_summary summary_at(const pt_node *array, const pt_tdb_fragment *fragment, const pt_buffer *sections,
                             int64_t position) {
    pt_type type = array->type;
    const uint8_t *null_counts = sections[PT_TDB_NULL_COUNTS].bytes;
    int64_t cells = pt_tdb_cells_of_tile(fragment, position), at = WORD + WORD + position * pt_type_size(type);
    uint64_t nulls = null_counts ? pt_load64(null_counts + WORD + position * WORD) : 0;
    bool own = pt_tdb_name_has_id(&fragment->head.name, PT_TDB_OWN_ID);
    /* TileDB may have counted a tile's padding. */
    bool exact = pt_tdb_slices(&array->grid) == 1 && (own || cells == pt_tdb_tile_size(fragment->schema, PT_U8));
    if (nulls > (uint64_t)cells || (nulls == (uint64_t)cells && !exact)) return (pt_summary){.kind = PT_SUMMARY_NONE};
    pt_summary summary = {widen(sections[PT_TDB_MINIMA].bytes + at, type),
                          widen(sections[PT_TDB_MAXIMA].bytes + at, type),
                          .sum.natural = pt_load64(sections[PT_TDB_SUMS].bytes + WORD + position * WORD),
                          .present = (int32_t)pt_min(cells - (int64_t)nulls, INT32_MAX),
                          .kind = exact ? PT_SUMMARY_EXACT : PT_SUMMARY_BOUNDS};
    *(pt_type_kind(type) == 'f' ? &summary.nans : &summary.marked) = (int32_t)nulls;
    if (summary.present) judge(&summary, type, own);
    return summary;
}

bool pt_tdb_read_summaries(const pt_node *array, const pt_tdb_fragment *fragment, const pt_buffer *sections,
                           pt_fragment_file *file, pt_error *err) {
    int64_t tiles = pt_tdb_fragment_tiles(fragment), slices = pt_tdb_slices(&array->grid);
    for (int table = PT_TDB_MINIMA; table <= (file->validity ? PT_TDB_NULL_COUNTS : PT_TDB_SUMS); table++) {
        const pt_buffer *section = &sections[table];
        if (section->size >= WORD && !pt_load64(section->bytes)) return true;
        if (section->size !=
            (table < PT_TDB_SUMS ? WORD + WORD + tiles * pt_type_size(array->type) : WORD + tiles * WORD))
            return pt_fail(err, PT_E_DAMAGED, "its fragment's metadata do not have statistics for each of its tiles");
    }
    file->summaries = calloc((size_t)file->count, sizeof *file->summaries);
    if (!file->summaries) return pt_fail_memory(err);
    for (int64_t i = 0; i < file->count; i++)
        file->summaries[i] = i % slices ? file->summaries[i - 1] : summary_at(array, fragment, sections, i / slices);
    return true;
}

static pt_summary of_constant(const pt_value *value, pt_type type, int64_t cells, const pt_summary_recipe *recipe) {
    pt_wide wide = widen(value->bytes, type);
    pt_summary summary = {wide, wide, .kind = recipe->sums ? PT_SUMMARY_BOUNDS : PT_SUMMARY_EXACT};
    *(pt_wide_at_most(wide, wide, type) ? &summary.present : &summary.nans) = (int32_t)cells;
    return summary;
}

/* Cells that may be markers are only known to be so where all are the same, and not zeros of either sign. */
static void add_part(pt_summary *all, pt_summary part, pt_type type, const pt_summary_recipe *recipe) {
    for (int i = 0; part.present && i < recipe->markers; i++) {
        pt_wide marker = widen(recipe->marker[i].bytes, type);
        if (!pt_wide_at_most(part.least, marker, type) || !pt_wide_at_most(marker, part.most, type)) continue;
        if (pt_wide_at_most(part.most, part.least, type) && (pt_type_kind(type) != 'f' || marker.real != 0)) {
            part.marked = part.present;
            part.present = 0;
        } else {
            part.marked = 1;
            part.kind = (pt_summary_kind)pt_min(part.kind, PT_SUMMARY_BOUNDS);
        }
    }
    pt_summary_merge(type, all, &part);
    all->kind = (pt_summary_kind)pt_min(all->kind, part.kind);
}

static void add_layer(pt_summary *all, const pt_node *array, const int64_t *tile, pt_tdb_shown shown,
                      const pt_summary_recipe *recipe) {
    const pt_tdb_native *native = array->native;
    const pt_tdb_fragment *fragment = native->array->fragments[shown.fragment];
    int attribute = pt_tdb_attribute_in(fragment, array);
    const pt_fragment_file *file =
        attribute >= 0 && attribute < fragment->file_count ? &fragment->files[attribute] : NULL;
    pt_summary part = {.kind = PT_SUMMARY_NONE};
    if (attribute < 0) part = of_constant(&array->fill, array->type, shown.cells, recipe);
    if (file && file->summaries_shared && file->summaries) {
        pt_box box;
        pt_tdb_tile_box(&array->grid, tile, &box);
        part = file->summaries[pt_tdb_tile_position(fragment, &array->grid, tile)];
        if (!pt_box_clip(&box, &fragment->head.cells) || pt_box_cells(&box) != shown.cells)
            part.kind = (pt_summary_kind)pt_min(part.kind, PT_SUMMARY_BOUNDS);
    }
    if (part.marked) add_part(all, of_constant(&native->null, array->type, part.marked, recipe), array->type, recipe);
    part.marked = 0;
    add_part(all, part, array->type, recipe);
}

pt_summary pt_tdb_summary(const pt_node *array, const int64_t *tile, const pt_summary_recipe *recipe) {
    pt_box unit, cells;
    pt_tdb_showing showing;
    pt_error ignored;
    pt_box_unit(&unit, array->grid.ndim, tile);
    pt_grid_cells(&array->grid, &unit, &cells);
    if (pt_type_kind(array->type) == 'c' || !pt_tdb_find_shown(array, &cells, &showing, &ignored) || showing.rough)
        return (pt_summary){.kind = PT_SUMMARY_NONE};
    pt_summary all = {.kind = PT_SUMMARY_EXACT};
    if (showing.uncovered)
        add_part(&all, of_constant(&array->fill, array->type, showing.uncovered, recipe), array->type, recipe);
    for (int64_t i = 0; i < showing.count; i++) add_layer(&all, array, tile, showing.at[i], recipe);
    return all;
}
