#include "mpi/engine/fetch.h"

#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/columns.h"
#include "mpi/engine/layers.h"

enum { MOST_MERGED = 4096, FEWEST_REQUESTS = 10 };
enum { CHUNK_TRAILER = 256, REQUEST_COST = 16 << 10 }; /* in bytes */

struct pt_fetch {
    pt_job job;
    pt_job_request io;
    const pt_array *array;
    int64_t end; /* of its spots */
    bool arrived, whole_object, stacked;
    pt_claim *waiting;
    pt_fetch *later;
    char key[PT_MAX_KEY];
};

static pt_job_size job_size(const pt_array *array, int64_t bytes) {
    const pt_store *store = array->store;
    return (pt_job_size){sizeof(pt_fetch),
                         .buffer_size = bytes + (1 + bytes / store->request_size / 2) * store->request_memory};
}

static pt_job_size stack_size(const pt_array *array) {
    return (pt_job_size){sizeof(pt_fetch), .buffer_size = pt_stack_size(array)};
}

int64_t pt_fetch_needs(const pt_array *array, pt_flow_needs *needs) {
    const pt_node *node = array->node;
    if (!node->decoder.decode) pt_coder_need_decode(&needs->coder, &node->chain, node->type, pt_array_tile_size(array));
    needs->coder.decode = pt_max(needs->coder.decode, node->decoder.needs.decode);
    needs->coder.decode_library = pt_max(needs->coder.decode_library, node->decoder.needs.decode_library);
    needs->read_ahead = pt_max(needs->read_ahead, array->store->read_ahead);
    int64_t cost = pt_job_cost(job_size(array, pt_array_tile_bound(array)));
    return array->format->layering ? pt_max(cost, pt_job_cost(stack_size(array))) : cost;
}

static void deliver(const pt_fetch *fetch, pt_claim *claim) {
    const pt_request *request = &fetch->io.errand.request;
    if (fetch->stacked)
        claim->stored = pt_stack_cells(&fetch->job);
    else if (fetch->whole_object)
        claim->stored = (pt_bytes){request->data, request->found ? request->moved : PT_ABSENT};
    else
        claim->stored =
            (pt_bytes){request->data + (claim->spot->extent.offset - request->offset), claim->spot->extent.size};
}

static bool check_whole_object(const pt_request *request, pt_error *err) {
    if (!request->found || (request->moved > 0 && request->object_size <= request->size)) return true;
    return pt_fail(err, PT_E_DAMAGED, "it has %" PRId64 " bytes, which a tile's cells cannot take",
                   request->object_size);
}

bool pt_check_arrival(const pt_request *request, pt_error *err) {
    if (!request->found) return pt_fail(err, PT_E_NOT_FOUND, "it is gone");
    return request->moved == request->size ||
           pt_fail(err, PT_E_DAMAGED, "it is cut short: it has %" PRId64 " bytes, and a tile ends at %" PRId64,
                   request->object_size, request->offset + request->size);
}

static bool has_arrived(const pt_fetch *fetch, const pt_claim *claim) {
    const pt_request *request = &fetch->io.errand.request;
    pt_extent extent = claim->spot->extent;
    return fetch->arrived || (!fetch->whole_object && !fetch->stacked &&
                              extent.offset + extent.size - request->offset <= request->arrived);
}

/* A long request's first tiles are decoded while its last are still on their way. */
static void hand_out(pt_job_request *io) {
    pt_fetch *fetch = (pt_fetch *)io->job;
    for (pt_claim **link = &fetch->waiting; *link;) {
        pt_claim *claim = *link;
        if (!has_arrived(fetch, claim)) {
            link = &claim->next;
            continue;
        }
        *link = claim->next;
        deliver(fetch, claim);
        pt_job_release(claim->job);
    }
}

static void arrive(pt_job_request *io) {
    pt_fetch *fetch = (pt_fetch *)io->job;
    pt_error *err = pt_flow_error(io->job->flow);
    fetch->arrived = (fetch->whole_object ? check_whole_object : pt_check_arrival)(&io->errand.request, err) ||
                     pt_store_blame(fetch->array->store, fetch->key, err);
    if (!io->errand.request.found && fetch->array->sighting) fetch->array->sighting->absent = true;
    if (fetch->arrived) hand_out(io);
}

/* Its steps are over, so only now can its claim hold it. */
static bool end_stack(pt_job *job, pt_error *err) {
    (void)err;
    pt_fetch *fetch = (pt_fetch *)job;
    pt_job_hold(job, 1);
    fetch->arrived = true;
    fetch->io.job = job;
    hand_out(&fetch->io);
    return true;
}

/* Long requests cost a server less, as long as there are enough of them to keep the link full. */
static int64_t good_size(pt_fetcher *fetcher, const pt_store *store) {
    const pt_spot *spots = fetcher->spots->entries;
    for (int64_t i = fetcher->bytes ? fetcher->spots->count : 0; i < fetcher->spots->count; i++)
        fetcher->bytes = pt_plus(fetcher->bytes, pt_max(1, spots[i].extent.size));
    return pt_clamp(fetcher->bytes / FEWEST_REQUESTS, store->request_size, store->request_size + 5 * store->merge_gap);
}

static bool share_object(const pt_array *array, const pt_spot *a, const pt_spot *b) {
    if (a->item != b->item) return false;
    if (array->format->layering) return a->variant == b->variant;
    const pt_grid *grid = &array->node->grid;
    int64_t first[PT_MAX_DIMS], second[PT_MAX_DIMS];
    pt_grid_numbered_tile(grid, a->tile, first);
    pt_grid_numbered_tile(grid, b->tile, second);
    if (array->format->one_object && !pt_format_is_table(array->format)) return true;
    if (array->node->searched) {
        char keys[2][PT_MAX_KEY];
        pt_array_key(array, first, keys[0]);
        pt_array_key(array, second, keys[1]);
        return !strcmp(keys[0], keys[1]);
    }
    for (int d = 0; d < grid->ndim; d++)
        if (first[d] / grid->group[d] != second[d] / grid->group[d]) return false;
    return true;
}

typedef struct {
    int64_t end, tiles;
    pt_extent extent;
} spot_run;

/* A run of spots whose bytes and slack are one range, in whatever order their writer put them there: the first that is
 * worth a request, or else the longest. */
static spot_run find_run(const pt_fetcher *fetcher, const pt_array *array, int64_t enough, int64_t most) {
    const pt_spot *spots = fetcher->spots->entries, *first = spots + fetcher->started, *highest = first;
    spot_run run = {fetcher->started + 1, 1, first->extent};
    if (first->extent.size == PT_WHOLE_OBJECT) return (spot_run){run.end, 1, {0, pt_array_tile_bound(array)}};
    int64_t low = first->extent.offset, bytes = first->extent.size + first->slack, tiles = 1,
            wanted = first->extent.size;
    int64_t end = pt_min(fetcher->spots->count, fetcher->started + MOST_MERGED);
    for (const pt_spot *spot = first + 1; spot < spots + end && (wanted < enough || run.tiles < tiles); spot++) {
        if (spot->extent.size == PT_ABSENT) continue;
        if (spot->extent.offset > highest->extent.offset) highest = spot;
        low = pt_min(low, spot->extent.offset);
        int64_t span = highest->extent.offset + highest->extent.size - low;
        if (span > most || !share_object(array, first, spot)) break;
        bytes += spot->extent.size + spot->slack;
        wanted += spot->extent.size;
        tiles++;
        if (bytes - highest->slack == span) run = (spot_run){spot - spots + 1, tiles, {low, span}};
    }
    return run;
}

/* A table's columns lie side by side in a file, so a run may have tiles of several. It takes unwanted bytes along where
 * they are fewer than the wanted ones or cost less than requests would, but not past a row group of another rank. */
static spot_run find_table_run(const pt_fetcher *fetcher, const pt_array *array, int64_t enough, int64_t most) {
    const pt_spot *spots = fetcher->spots->entries, *first = spots + fetcher->started;
    const pt_columns *columns = array->format->columns;
    const void *object = columns->home(array->node, first->tile).object;
    spot_run run = {fetcher->started + 1, 1, first->extent};
    int64_t low = first->extent.offset, high = low + first->extent.size, wanted = first->extent.size, tiles = 1;
    int64_t end = pt_min(fetcher->spots->count, fetcher->started + MOST_MERGED), gap = array->store->merge_gap;
    for (const pt_spot *spot = first + 1; spot < spots + end && (wanted < enough || run.tiles < tiles); spot++) {
        if (llabs(spot->tile - spot[-1].tile) > 1) gap = 0;
        if (spot->extent.size == PT_ABSENT) continue;
        const pt_array *other = &fetcher->items[spot->item].array;
        if (other->format != array->format || columns->home(other->node, spot->tile).object != object) break;
        low = pt_min(low, spot->extent.offset);
        high = pt_max(high, spot->extent.offset + spot->extent.size);
        if (high - low > most) break;
        wanted += spot->extent.size;
        /* Some writers put a copy of its metadata after each chunk. */
        int64_t tolerated = pt_max(pt_min(wanted, gap), tiles++ * pt_clamp(gap, CHUNK_TRAILER, REQUEST_COST));
        if (high - low - wanted <= tolerated) run = (spot_run){spot - spots + 1, tiles, {low, high - low}};
    }
    return run;
}

static void line_up(pt_fetcher *fetcher, pt_fetch *fetch, const pt_array *array, int64_t end) {
    fetch->array = array;
    fetch->end = fetcher->started = end;
    *(fetcher->first ? &fetcher->last->later : &fetcher->first) = fetch;
    fetcher->last = fetch;
}

static bool start_stack(pt_fetcher *fetcher, pt_flow *flow, const pt_spot *spot) {
    const pt_array *array = &fetcher->items[spot->item].array;
    pt_fetch *fetch = pt_flow_admit(flow, stack_size(array), NULL);
    if (!fetch) return false;
    fetch->stacked = true;
    line_up(fetcher, fetch, array, fetcher->started + 1);
    return pt_stack_begin(&fetch->job, array, spot->tile, end_stack, pt_flow_error(flow));
}

static bool start_fetch(pt_fetcher *fetcher, pt_flow *flow, const pt_spot *spot) {
    const pt_array *array = &fetcher->items[spot->item].array;
    int64_t enough = good_size(fetcher, array->store),
            longest = array->store->request_size + 7 * array->store->merge_gap;
    spot_run run = (pt_format_is_table(array->format) ? find_table_run : find_run)(
        fetcher, array, enough, pt_min(longest, pt_flow_spare(flow) / 8));
    pt_fetch *fetch = pt_flow_admit(flow, job_size(array, run.extent.size), NULL);
    if (!fetch) return false;
    line_up(fetcher, fetch, array, run.end);
    pt_job_hold(&fetch->job, run.tiles);
    fetch->whole_object = spot->extent.size == PT_WHOLE_OBJECT;

    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(&array->node->grid, spot->tile, tile);
    pt_array_variant_key(array, tile, spot->variant, fetch->key);
    fetch->io.errand.request = (pt_request){PT_GET,
                                            fetch->key,
                                            .offset = run.extent.offset,
                                            .size = run.extent.size,
                                            .data = fetch->job.buffer,
                                            .version = spot->version};
    fetch->io.errand.request.range_size = enough;
    fetch->io.ended = arrive;
    fetch->io.moved = array->store->ops->complete ? hand_out : NULL;
    pt_job_submit(&fetch->job, &fetch->io, array->store);
    return true;
}

bool pt_fetcher_reach(pt_fetcher *fetcher, pt_flow *flow, int64_t count) {
    while (fetcher->started < fetcher->claimed + count) {
        const pt_spot *spot = (const pt_spot *)fetcher->spots->entries + fetcher->started;
        if (spot->extent.size == PT_ABSENT)
            fetcher->started++;
        else if (!(spot->extent.size == PT_STACKED ? start_stack : start_fetch)(fetcher, flow, spot))
            return false;
    }
    return true;
}

static void note_sighting(const pt_array *array, const pt_spot *spot) {
    pt_sighting *seen = array->sighting;
    const pt_grid *grid = &array->node->grid;
    const pt_view *view = &array->view;
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(grid, spot->tile, tile);
    /* One with a summary is there, and was skipped. */
    seen->absent = seen->absent || (spot->extent.size == PT_ABSENT && spot->summary.kind == PT_SUMMARY_NONE);
    for (int d = 0; d < grid->ndim; d++) {
        int64_t end = view->start[d] + (view->length[d] - 1) * view->step[d] + 1;
        seen->reach[d] = pt_max(seen->reach[d], pt_min(end, pt_grid_tile_start(grid, d, tile[d] + 1)));
    }
}

void pt_fetcher_claim(pt_fetcher *fetcher, pt_job *job, pt_claim *claim) {
    const pt_spot *spot = (const pt_spot *)fetcher->spots->entries + fetcher->claimed++;
    *claim = (pt_claim){{NULL, PT_ABSENT}, spot->variant, spot, .job = job};
    const pt_array *array = &fetcher->items[spot->item].array;
    if (array->sighting) note_sighting(array, spot);
    if (spot->extent.size == PT_ABSENT) return;
    pt_fetch *fetch = claim->fetch = fetcher->first;
    if (fetch->end == fetcher->claimed) fetcher->first = fetch->later;
    if (has_arrived(fetch, claim)) {
        deliver(fetch, claim);
        return;
    }
    claim->next = fetch->waiting;
    fetch->waiting = claim;
    pt_job_hold(job, 1);
}

void pt_claim_release(pt_claim *claim) {
    if (claim->fetch) pt_job_release(&claim->fetch->job);
    claim->fetch = NULL;
}
