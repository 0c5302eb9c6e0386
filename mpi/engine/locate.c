#include "mpi/engine/locate.h"

#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/columns.h"
#include "drivers/format/summaries.h"
#include "mpi/engine/layers.h"
#include "mpi/engine/packing.h"
#include "mpi/engine/requests.h"
#include "mpi/engine/search.h"

/* A spot that has come to the home of its group. */
typedef struct {
    int64_t item, group; /* the number of the group's first tile */
    pt_spot *spot;
} question;

typedef struct {
    pt_engine *engine;
    const pt_item *items;
    int count;
    pt_writers homes;
    pt_list numbers, asked, arrived, questions;
    pt_route out, in;
    int64_t next;
} locator;

typedef struct {
    pt_job job;
    pt_job_request io;
    question *first, *end;
    char key[PT_MAX_KEY];
} index_job;

/* An index, and the summaries before it where those are wanted. */
static int64_t asked_size(const pt_array *array) {
    return pt_summary_block_size(array->format, array->node, &array->summaries) + array->node->index_size;
}

static pt_job_size job_size(const pt_array *array) {
    return (pt_job_size){sizeof(index_job), .buffer_size = asked_size(array) + array->store->request_memory};
}

static pt_flow_needs needs_for(const pt_array *array) {
    return (pt_flow_needs){
        .jobs = pt_job_cost(job_size(array)), .read_ahead = array->store->read_ahead, .collective = true};
}

int64_t pt_locate_least(const pt_engine *engine, const pt_array *array) {
    if (array->node->searched) return pt_search_least(engine);
    pt_flow_needs needs = needs_for(array);
    return pt_flow_least(engine, &needs) + 8 * PT_SIZEOF(int) * engine->team.size + PT_KIB;
}

bool pt_check_spot(const pt_array *array, const pt_spot *spot, pt_error *err) {
    if (spot->extent.size != 0 && spot->extent.size <= pt_array_tile_bound(array)) return true;
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(&array->node->grid, spot->tile, tile);
    pt_error_set(err, PT_E_DAMAGED, "the index gives it %" PRId64 " bytes, which its cells cannot take",
                 spot->extent.size);
    return pt_array_blame_variant(array, tile, spot->variant, err);
}

pt_summary pt_summarise_tile(const pt_kernels *kernels, const pt_array *array, const int64_t *tile,
                             const pt_cells *cells) {
    const pt_grid *grid = &array->node->grid;
    pt_view all;
    pt_box box;
    pt_region region = {.cells = *cells};
    pt_view_whole(&all, grid);
    const pt_filing *filing = pt_filing_of(array);
    if (filing ? pt_sequence_tile_cells(&filing->sequence, tile, &box) : pt_view_tile_cells(&all, grid, tile, &box))
        region.offset = pt_view_place(&all, grid, tile, &box, region.stride);
    else
        box = (pt_box){.ndim = 1};
    return pt_summarise(kernels, &array->summaries, &region, &box);
}

bool pt_check_summary(const pt_kernels *kernels, const pt_array *array, const pt_spot *spot, const pt_cells *cells,
                      pt_error *err) {
    const pt_summary *kept = &spot->summary;
    if (!array->summaries.checked || kept->kind != PT_SUMMARY_EXACT) return true;
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(&array->node->grid, spot->tile, tile);
    pt_summary found = pt_summarise_tile(kernels, array, tile, cells);
    if (found.least.natural == kept->least.natural && found.most.natural == kept->most.natural &&
        found.nans == kept->nans && found.marked == kept->marked)
        return true;
    pt_error_set(err, PT_E_DAMAGED, "its summary is not true of its cells; read it with summaries=off, or copy it");
    return pt_array_blame(array, tile, err);
}

static bool locate_one(const pt_array *array, pt_spot *spot, const uint8_t *index, int64_t object_size, pt_error *err) {
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(&array->node->grid, spot->tile, tile);
    if (!array->format->locate(array->node, tile, index, object_size, &spot->extent, err))
        return pt_array_blame(array, tile, err);
    /* A file may grow under its readers, but an object can only be replaced. */
    if (!index && array->store->part_size) spot->version = array->node->version;
    if (pt_format_is_table(array->format)) {
        const pt_columns *columns = array->format->columns;
        spot->version = columns->home(array->node, spot->tile).version;
        if (array->summaries.wanted) spot->summary = columns->summary(array->node, spot->tile, &array->summaries);
    }
    return pt_check_spot(array, spot, err);
}

static int compare_offsets(const void *a, const void *b) {
    return pt_compare(((const question *)a)->spot->extent.offset, ((const question *)b)->spot->extent.offset);
}

/* Only the home of a group knows all that is wanted of it, and so which gaps can be fetched without fetching twice. */
static void find_slack(question *first, const question *end, int64_t most) {
    if (most) qsort(first, (size_t)(end - first), sizeof *first, compare_offsets);
    pt_spot *before = NULL;
    for (const question *asked = first; most && asked < end; asked++) {
        if (asked->spot->extent.size == PT_ABSENT) continue;
        int64_t gap = before ? asked->spot->extent.offset - before->extent.offset - before->extent.size : 0;
        if (gap > 0 && gap <= most) before->slack = gap;
        before = asked->spot;
    }
}

static void find_summaries(const pt_array *array, const index_job *self) {
    const pt_summary_blocks *blocks = array->format->summary_blocks;
    if (!blocks->holds(array->node, &array->summaries, self->job.buffer)) return;
    for (const question *asked = self->first; asked < self->end; asked++) {
        int64_t tile[PT_MAX_DIMS];
        pt_grid_numbered_tile(&array->node->grid, asked->spot->tile, tile);
        if (asked->spot->extent.size != PT_ABSENT)
            asked->spot->summary = blocks->get(array->node, self->job.buffer, tile);
    }
}

static bool answer(pt_job *job, pt_error *err) {
    index_job *self = (index_job *)job;
    const pt_array *array = &((locator *)job->operation)->items[self->first->item].array;
    const pt_request *request = &self->io.errand.request;
    int64_t before = request->moved - array->node->index_size;
    if (request->found && before < 0) {
        pt_error_set(err, PT_E_DAMAGED, "its %" PRId64 " bytes are too few for its index of %" PRId64,
                     request->object_size, array->node->index_size);
        return pt_store_blame(array->store, self->key, err);
    }
    const uint8_t *index = job->buffer + pt_max(0, before);
    if (request->found && !array->format->check_index(array->node, index, err))
        return pt_store_blame(array->store, self->key, err);
    for (const question *asked = self->first; asked < self->end; asked++) {
        asked->spot->extent.size = PT_ABSENT;
        asked->spot->version = request->version;
        if (request->found && !locate_one(array, asked->spot, index, request->object_size, err)) return false;
    }
    if (request->found && before > 0 && request->moved == request->size) find_summaries(array, self);
    find_slack(self->first, self->end, array->store->merge_gap);
    return true;
}

static int compare_questions(const void *first, const void *second) {
    const question *a = first, *b = second;
    return a->item != b->item ? pt_compare(a->item, b->item) : pt_compare(a->group, b->group);
}

static pt_admission admit(pt_flow *flow, void *operation) {
    locator *l = operation;
    if (l->next == l->questions.count) return PT_NO_MORE;
    question *all = l->questions.entries, *first = all + l->next;
    const pt_array *array = &l->items[first->item].array;
    const pt_node *node = array->node;
    index_job *self = pt_flow_admit(flow, job_size(array), answer);
    if (!self) return PT_NOT_NOW;
    while (l->next < l->questions.count && !compare_questions(first, all + l->next)) l->next++;
    self->first = first;
    self->end = all + l->next;
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(&node->grid, first->group, tile);
    pt_array_key(array, tile, self->key);
    self->io.errand.request = (pt_request){PT_GET, self->key, .offset = node->index_first ? 0 : PT_SUFFIX,
                                           .size = asked_size(array), .data = self->job.buffer};
    pt_job_submit(&self->job, &self->io, array->store);
    return PT_ADMITTED;
}

static int64_t group_of(const locator *l, const pt_spot *spot) {
    const pt_grid *grid = &l->items[spot->item].array.node->grid;
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(grid, spot->tile, tile);
    for (int d = 0; d < grid->ndim; d++) tile[d] -= tile[d] % grid->group[d];
    return pt_grid_tile_number(grid, tile);
}

/* The rank that reads a spot's index, or -1 where there is none. */
static int home_of(const locator *l, const pt_spot *spot) {
    if (!l->items[spot->item].array.node->index_size) return -1;
    int64_t name[2] = {spot->item, group_of(l, spot)};
    uint64_t hash = pt_digest(0, name, sizeof name) * 0x9e3779b97f4a7c15U;
    return pt_writer_at(&l->homes, (int64_t)((pt_int128)hash * l->homes.count >> 64));
}

/* Answers for arrays without indexes, and counts the other spots by their homes. */
static bool sort_out(locator *l, pt_list *spots, pt_error *err) {
    int64_t ranks = l->engine->team.size;
    int *numbers = pt_list_add(&l->numbers, 4 * ranks, err);
    if (!numbers) return false;
    l->out = (pt_route){numbers, numbers + ranks};
    l->in = (pt_route){numbers + 2 * ranks, numbers + 3 * ranks};
    for (int64_t i = 0; i < spots->count; i++) {
        pt_spot *spot = (pt_spot *)spots->entries + i;
        int home = home_of(l, spot);
        if (home >= 0) l->out.count[home]++;
        const pt_array *array = &l->items[spot->item].array;
        if (home < 0 && !pt_array_varies(array) && !locate_one(array, spot, NULL, 0, err)) return false;
    }
    return true;
}

/* Copies spots to or from the list in which they travel, sorted by home. */
static void line_up(locator *l, pt_list *spots, bool leaving) {
    for (int64_t i = 0; i < spots->count; i++) {
        pt_spot *spot = (pt_spot *)spots->entries + i;
        int home = home_of(l, spot);
        if (home < 0) continue;
        pt_spot *traveller = (pt_spot *)l->asked.entries + l->out.first[home]++;
        *(leaving ? traveller : spot) = *(leaving ? spot : traveller);
    }
    for (int rank = 0; rank < l->engine->team.size; rank++) l->out.first[rank] -= l->out.count[rank];
}

static bool prepare_all(const locator *l, pt_error *err) {
    for (int i = 0; i < l->count; i++)
        if (!pt_array_prepare(&l->items[i].array, err)) return false;
    return true;
}

static bool ask_homes(locator *l, pt_list *spots, const pt_flow_needs *needs, int64_t later, pt_error *err) {
    const pt_team *team = &l->engine->team;
    int64_t arriving = pt_team_route(team, l->out, l->in);
    int64_t lists = (spots->count + arriving) * PT_SIZEOF(pt_spot) + arriving * PT_SIZEOF(question) + PT_KIB;
    if (!pt_engine_afford(l->engine, pt_max(later, lists + pt_flow_least(l->engine, needs)), NULL, err)) return false;
    bool ok = pt_list_add(&l->asked, spots->count, err) && pt_list_add(&l->arrived, arriving, err) &&
              pt_list_add(&l->questions, arriving, err);
    if (!pt_team_agree(team, ok, err) || !prepare_all(l, err)) return false;

    line_up(l, spots, true);
    pt_team_swap(team, sizeof(pt_spot), l->asked.entries, l->out, l->arrived.entries, l->in);
    for (int64_t i = 0; i < arriving; i++) {
        pt_spot *spot = (pt_spot *)l->arrived.entries + i;
        ((question *)l->questions.entries)[i] = (question){spot->item, group_of(l, spot), spot};
    }
    pt_list_sort(&l->questions, compare_questions);
    if (!pt_flow_run(l->engine, needs, admit, l, err)) return false;
    pt_team_swap(team, sizeof(pt_spot), l->arrived.entries, l->in, l->asked.entries, l->out);
    line_up(l, spots, false);
    return true;
}

/* About what the first requests to distant stores will bring, taking tiles to be stored at two thirds of their size
 * where an index has yet to tell. */
static int64_t first_bytes(const pt_item *items, const pt_list *spots) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < spots->count; i++) {
        const pt_spot *spot = (const pt_spot *)spots->entries + i;
        const pt_array *array = &items[spot->item].array;
        if (!array->store->ops->complete || bytes >= array->store->read_ahead) break;
        if (array->node->index_size)
            bytes += pt_array_tile_size(array) / 3 * 2;
        else if (spot->extent.size > 0) /* a buffer is somewhat larger than what it takes */
            bytes += spot->extent.size / 4 * 5;
    }
    return bytes;
}

bool pt_locate(pt_engine *engine, const pt_item *items, int count, pt_list *spots, const pt_writers *homes,
               int64_t later, pt_error *err) {
    pt_pool *pool = &engine->pool;
    locator l = {engine,
                 items,
                 count,
                 homes ? *homes : pt_writers_all(engine->team.size),
                 PT_LIST_OF(int, pool),
                 PT_LIST_OF(pt_spot, pool),
                 PT_LIST_OF(pt_spot, pool),
                 .questions = PT_LIST_OF(question, pool)};
    pt_flow_needs needs = {0};
    int64_t asking = 0;
    bool searches = false;
    for (int i = 0; i < count; i++) {
        bool briefed = i > 0 && items[i].array.store == items[i - 1].array.store;
        if (!briefed && !pt_brief_store(engine, items[i].array.store, err)) return false;
        pt_flow_needs own = needs_for(&items[i].array);
        if (own.jobs > needs.jobs) needs = own;
        searches = searches || items[i].array.node->searched;
        asking = asking || (spots->count && items[i].array.node->index_size);
    }
    if (!pt_locate_layers(engine, items, count, spots, err)) return false;
    if (searches) later = pt_max(later, pt_search_least(engine));
    bool ok = pt_team_agree(&engine->team, sort_out(&l, spots, err), err);
    if (ok && spots->count) pt_pool_expect(pool, first_bytes(items, spots));
    if (ok) pt_team_max(&engine->team, &asking, 1);
    ok = ok && (asking ? ask_homes(&l, spots, &needs, later, err)
                       : pt_engine_afford(engine, later, NULL, err) && prepare_all(&l, err));
    pt_list_free(&l.numbers);
    pt_list_free(&l.asked);
    pt_list_free(&l.arrived);
    pt_list_free(&l.questions);
    return ok && (!searches || pt_search(engine, items, spots, err));
}
