#include "drivers/format/tiledb/upkeep/runs.h"

enum { MOST_GROWTH = 2, MOST_PIECES = 1 << 14 };

/* TileDB orders fragments by their first time alone, so a merged one has no place among others of that time. */
static bool is_border(pt_tdb_fragment *const *stack, int count, int at) {
    return at == 0 || at == count || stack[at - 1]->head.name.first != stack[at]->head.name.first;
}

int pt_tdb_count_before(pt_tdb_fragment *const *stack, int count, int64_t time) {
    int before = 0;
    while (before < count && stack[before]->head.name.last < time) before++;
    while (!is_border(stack, count, before)) before--;
    return before;
}

static void extend(pt_fragment_run *run, pt_tdb_fragment *const *stack) {
    const pt_tdb_fragment *next = stack[run->end++];
    run->last = pt_max(run->last, next->head.name.last);
    pt_box_widen(&run->cells, &next->head.cells);
}

static int64_t count_tiles(const pt_tdb_schema *schema, const pt_box *cells) {
    int64_t tiles = 1;
    for (int d = 0; d < cells->ndim; d++) {
        int64_t extent = schema->dimensions[d].extent;
        tiles = pt_times(tiles, pt_divide_up(cells->high[d], extent) - cells->low[d] / extent);
    }
    return tiles;
}

static bool keep(pt_list *pieces, const pt_box *boxes, int count, pt_error *err) {
    pt_box *added = count ? pt_list_add(pieces, count, err) : NULL;
    if (added) memcpy(added, boxes, (size_t)count * sizeof *added);
    return added || !count;
}

static bool cover(pt_list *pieces, const pt_box *lid, pt_error *err) {
    for (int64_t i = pieces->count - 1; i >= 0; i--) {
        pt_box *all = pieces->entries, under = all[i], rest[2 * PT_MAX_DIMS];
        if (!pt_box_clip(&under, lid)) continue;
        int count = pt_box_subtract(&all[i], &under, rest);
        all[i] = all[--pieces->count];
        if (!keep(pieces, rest, count, err)) return false;
    }
    return true;
}

static bool touches_any(const pt_list *pieces, const pt_box *box) {
    for (int64_t i = 0; i < pieces->count; i++)
        if (pt_box_meets((const pt_box *)pieces->entries + i, box)) return true;
    return false;
}

/* Grows `best` as far as it may go. `exposed` is NULL, or what shows of the lower fragments. */
static bool grow(pt_tdb_fragment *const *stack, int count, pt_list *exposed, pt_fragment_run *best, pt_error *err) {
    const pt_tdb_schema *schema = stack[0]->schema;
    int64_t tiles = 0;
    for (pt_fragment_run run = *best; !exposed || exposed->count < MOST_PIECES; extend(&run, stack)) {
        const pt_box *added = &stack[run.end - 1]->head.cells;
        tiles = pt_plus(tiles, count_tiles(schema, added));
        if (exposed && !cover(exposed, added, err)) return false;
        if (is_border(stack, count, run.end) && count_tiles(schema, &run.cells) <= pt_times(tiles, MOST_GROWTH) &&
            !(exposed && touches_any(exposed, &run.cells)))
            *best = run;
        if (run.end == count) break;
    }
    return true;
}

bool pt_tdb_longest_run(pt_tdb_fragment *const *stack, int count, int start, pt_fragment_run *run, pt_error *err) {
    const pt_fragment_head *lowest = &stack[start]->head;
    *run = (pt_fragment_run){start, start + 1, lowest->cells, lowest->name.first, .last = lowest->name.last};
    pt_fragment_run widest = *run;
    if (!is_border(stack, count, start)) return true;
    pt_pool uncounted = {.limit = PT_HUGE};
    pt_list exposed = PT_LIST_OF(pt_box, &uncounted);
    bool ok = grow(stack, count, NULL, &widest, err);
    for (int i = 0; ok && widest.end > run->end && i < start; i++) {
        pt_box piece = stack[i]->head.cells;
        ok = !pt_box_clip(&piece, &widest.cells) || keep(&exposed, &piece, 1, err);
    }
    ok = ok && grow(stack, widest.end, &exposed, run, err);
    pt_list_free(&exposed);
    return ok;
}
