#include "mpi/engine/packing.h"

#include <stdlib.h>

#include "mpi/engine/requests.h"
#include "mpi/engine/source.h"
#include "mpi/engine/stream.h"

pt_packing *pt_packing_new(pt_engine *engine, pt_store *store, const pt_catalog *catalog) {
    pt_packing *packing = malloc(sizeof *packing);
    if (!packing) return NULL;
    *packing =
        (pt_packing){store, "", NULL, pt_max(catalog->end, PT_HEAD_ROOM), catalog->count, .uncounted.limit = PT_HUGE};
    packing->recent.tiles = packing->kept.tiles = PT_LIST_OF(pt_placed, &packing->uncounted);
    if (store->part_size && !(packing->stream = pt_stream_new(engine, store, ""))) pt_packing_free(&packing);
    return packing;
}

static void clear(pt_ledger *ledger) {
    pt_list_free(&ledger->tiles);
    ledger->sorted = 0;
}

void pt_packing_free(pt_packing **handle) {
    pt_packing *packing = *handle;
    if (!packing) return;
    pt_stream_free(packing->stream);
    clear(&packing->recent);
    clear(&packing->kept);
    free(packing);
    *handle = NULL;
}

static int compare_tiles(const void *first, const void *second) {
    const pt_placed *a = first, *b = second;
    int order = pt_compare(a->position, b->position);
    for (int d = 0; !order && d < PT_MAX_DIMS; d++) order = pt_compare(a->tile[d], b->tile[d]);
    return order;
}

static int compare_placings(const void *a, const void *b) {
    int order = compare_tiles(a, b);
    return order ? order : pt_compare(((const pt_placed *)a)->extent.offset, ((const pt_placed *)b)->extent.offset);
}

/* Of a tile that was stored twice it keeps the later one, which lies further on. */
static void sort(pt_ledger *ledger) {
    if (ledger->sorted == ledger->tiles.count) return;
    pt_list_sort(&ledger->tiles, compare_placings);
    pt_placed *tiles = ledger->tiles.entries;
    int64_t kept = 0;
    for (int64_t i = 0; i < ledger->tiles.count; i++)
        if (i + 1 == ledger->tiles.count || compare_tiles(&tiles[i], &tiles[i + 1])) tiles[kept++] = tiles[i];
    ledger->sorted = ledger->tiles.count = kept;
}

static const pt_placed *look_up(pt_ledger *ledger, const pt_placed *wanted) {
    sort(ledger);
    if (!ledger->tiles.count) return NULL;
    return bsearch(wanted, ledger->tiles.entries, (size_t)ledger->tiles.count, sizeof *wanted, compare_tiles);
}

bool pt_packing_find(const pt_array *array, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                     pt_error *err) {
    pt_packing *packing = array->packing;
    if (array->position < packing->filed_nodes && !array->format->find(array->node, source, tiles, found, count, err))
        return false;
    for (int i = 0; i < count; i++) {
        pt_placed wanted = {.position = array->position};
        pt_grid_numbered_tile(&array->node->grid, tiles[i], wanted.tile);
        const pt_placed *placed = look_up(&packing->recent, &wanted);
        if (placed) found[i] = (pt_found){.extent = placed->extent};
        if (!packing->stream || (!placed && !look_up(&packing->kept, &wanted))) continue;
        pt_error_set(err, PT_E_UNSUPPORTED,
                     "in a bucket, a chunk of '%s' cannot be written bit by bit; write whole chunks, or use Zarr",
                     array->node->path);
        return pt_array_blame(array, wanted.tile, err);
    }
    return true;
}

static pt_addition addition_of(const pt_packing *packing, pt_ledger *ledger, bool fresh) {
    sort(ledger);
    return (pt_addition){ledger->tiles.entries, ledger->tiles.count, packing->end, .fresh = fresh};
}

static bool keep_for_the_close(pt_packing *packing, pt_error *err) {
    const pt_list *recent = &packing->recent.tiles;
    void *room = pt_list_add(&packing->kept.tiles, recent->count, err);
    if (room && recent->count) memcpy(room, recent->entries, (size_t)(recent->count * recent->entry_size));
    return room != NULL;
}

bool pt_packing_commit(pt_engine *engine, pt_packing *packing, const pt_format *format, pt_catalog *catalog, bool fresh,
                       bool replaces, pt_outcome *outcome, pt_error *err) {
    pt_store *store = packing->store;
    pt_addition addition = addition_of(packing, &packing->recent, fresh);
    pt_own_source own = pt_source_alone(engine, store);
    bool ok = true;
    if (engine->team.rank == 0) {
        ok = packing->stream ? keep_for_the_close(packing, err) : format->add(catalog, &own.source, &addition, err);
        if (!packing->stream && fresh) ok = ok && store->ops->publish(store, replaces, err);
        outcome->undecided = addition.in_doubt;
        addition.stands = ok || (addition.stands && !fresh);
    }
    ok = pt_team_follow(&engine->team, ok, err);
    int64_t news[] = {addition.stands, addition.end};
    pt_team_broadcast(&engine->team, news, sizeof news);
    outcome->stands = news[0];
    if (!outcome->stands) return false;
    catalog->end = packing->end = news[1];
    packing->filed_nodes = packing->stream ? 0 : catalog->count;
    packing->changed = false;
    clear(&packing->recent);
    return ok;
}

void pt_packing_rollback(pt_packing *packing, const pt_catalog *catalog) {
    if (!packing->stream) packing->end = pt_max(catalog->end, PT_HEAD_ROOM);
    packing->changed = false;
    clear(&packing->recent);
}

bool pt_packing_close(pt_engine *engine, pt_packing *packing, const pt_format *format, pt_catalog *catalog,
                      pt_error *err) {
    if (!packing->stream) return true;
    for (int i = 0; i < catalog->count; i++) catalog->nodes[i]->dirty = true;
    pt_addition addition = addition_of(packing, &packing->kept, true);
    if (!pt_brief_store(engine, packing->store, err)) return false;
    bool ok = engine->team.rank != 0 || pt_stream_finish(packing->stream, format, catalog, &addition, err);
    if (packing->store->in_doubt) pt_error_prefix(err, "its commits may or may not stand");
    return pt_team_follow(&engine->team, ok, err);
}
