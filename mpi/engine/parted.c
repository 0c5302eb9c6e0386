#include "mpi/engine/parted.h"

#include <stdlib.h>

#include "mpi/engine/operations.h"
#include "mpi/engine/requests.h"
#include "mpi/engine/sink.h"

struct pt_parted {
    pt_store *store;
    pt_upload *upload;
    pt_documents header; /* its bytes go before the first part's tiles */
    pt_box groups;
    int64_t count;
    /* Those of the stored parts, in words, so that one reduction over ranks merges them. */
    int64_t (*tickets)[PT_PART_TICKET_SIZE / sizeof(int64_t)];
    char key[PT_MAX_KEY];
};

static void groups_of(const pt_grid *grid, pt_box *groups) {
    *groups = (pt_box){.ndim = grid->ndim};
    for (int d = 0; d < grid->ndim; d++) groups->high[d] = pt_divide_up(grid->shape[d], grid->tile[d] * grid->group[d]);
}

/* Parts are numbered in the order of their bytes, from 0. */
static int64_t part_of(const pt_array *array, const int64_t *group) {
    const pt_grid *grid = &array->node->grid;
    int64_t part = 0;
    for (int i = 0; i < grid->ndim; i++)
        part = part * array->parted->groups.high[grid->order[i]] + group[grid->order[i]];
    return part;
}

static void cells_of(const pt_grid *grid, const int64_t *group, pt_box *cells) {
    pt_box tiles;
    pt_grid_group_tiles(grid, group, &tiles);
    pt_grid_cells(grid, &tiles, cells);
}

static bool set_up(pt_parted *parted, const pt_format *format, pt_catalog *catalog, pt_error *err) {
    pt_node *node = catalog->nodes[0];
    /* A part is at least half of this, so their number stays within the limit. */
    int64_t size = pt_max(parted->store->part_size, pt_divide_up(format->shared_size(node), PT_MOST_PARTS / 2 - 1));
    pt_tiling_runs(&node->grid, pt_type_size(node->type), size, PT_LEAST_PART);
    groups_of(&node->grid, &parted->groups);
    parted->count = pt_box_cells(&parted->groups);
    format->key(node, parted->groups.low, parted->key);
    parted->tickets = calloc((size_t)parted->count + 1, sizeof *parted->tickets);
    parted->upload = parted->store->ops->upload_new(parted->store, parted->key);
    return parted->tickets && parted->upload ? format->documents(catalog, &parted->header, err) : pt_fail_memory(err);
}

bool pt_parted_begin(pt_engine *engine, pt_store *store, const pt_format *format, pt_catalog *catalog, pt_parted **out,
                     pt_error *err) {
    pt_parted *parted = *out = calloc(1, sizeof *parted);
    if (parted) parted->store = store;
    bool ok =
        pt_team_agree(&engine->team, parted ? set_up(parted, format, catalog, err) : pt_fail_memory(err), err) &&
        parted && pt_brief_store(engine, store, err) &&
        (!parted->count || pt_begin_shared_upload(engine, store, parted->key, parted->upload, parted->upload, err));
    if (!ok) pt_parted_free(out);
    return ok;
}

void pt_parted_free(pt_parted **handle) {
    pt_parted *parted = *handle;
    if (!parted) return;
    if (parted->upload) parted->store->ops->upload_free(parted->upload);
    pt_documents_free(&parted->header);
    free(parted->tickets);
    free(parted);
    *handle = NULL;
}

void pt_parted_share(pt_engine *engine, pt_parted *parted) {
    for (int part = 0; part < parted->count; part++)
        if (!parted->tickets[part][0])
            pt_text_append((char *)parted->tickets[part], PT_PART_TICKET_SIZE, "%s",
                           parted->store->ops->upload_ticket(parted->upload, part + 1));
    pt_team_merge(&engine->team, parted->tickets[0], (int)parted->count * PT_COUNT(*parted->tickets));
}

typedef struct {
    pt_group_job group; /* its buffer is the part */
    pt_job_request io;
} part_job;

pt_job_size pt_part_job_size(const pt_array *array) {
    pt_box cells;
    cells_of(&array->node->grid, array->parted->groups.low, &cells);
    int64_t size = array->parted->header.at->size + pt_box_cells(&cells) * pt_type_size(array->node->type);
    return (pt_job_size){sizeof(part_job), .buffer_size = size + array->store->request_memory};
}

static bool take(pt_group_job *group, pt_sink *sink, const int64_t *tile, pt_error *err) {
    const pt_array *array = group->array;
    pt_extent extent;
    if (!array->format->locate(array->node, tile, NULL, 0, &extent, err)) return pt_array_blame(array, tile, err);
    uint8_t *place = group->job.buffer + (extent.offset - ((part_job *)group)->io.errand.request.offset);
    if (sink->bytes.size == PT_ABSENT)
        memset(place, 0, (size_t)extent.size);
    else
        memcpy(place, sink->bytes.bytes, (size_t)extent.size);
    return true;
}

static bool send(pt_job *job, pt_error *err) {
    (void)err;
    part_job *self = (part_job *)job;
    pt_job_submit(job, &self->io, self->group.array->store);
    return true;
}

pt_group_job *pt_part_admit(pt_flow *flow, const pt_array *array, const int64_t *first_tile) {
    const pt_parted *parted = array->parted;
    const pt_node *node = array->node;
    pt_error *err = pt_flow_error(flow);
    int64_t group[PT_MAX_DIMS];
    pt_grid_group_of(&node->grid, first_tile, group);
    int64_t part = part_of(array, group);
    if (parted->tickets[part][0]) {
        pt_error_set(err, PT_E_UNSUPPORTED,
                     "in a bucket, each part of some MiB of this file can be written by one call only; write it in one "
                     "call, or use Zarr");
        pt_store_blame(array->store, parted->key, err);
        return NULL;
    }
    pt_extent first;
    part_job *self = array->format->locate(node, first_tile, NULL, 0, &first, err)
                         ? pt_flow_admit(flow, pt_part_job_size(array), send)
                         : NULL;
    if (!self) return NULL;
    pt_box cells;
    cells_of(&node->grid, group, &cells);
    int64_t before = part ? 0 : first.offset;
    memcpy(self->group.job.buffer, parted->header.at->bytes, (size_t)before);
    self->group.take = take;
    self->io.errand.request = (pt_request){PT_PART,
                                           parted->key,
                                           parted->upload,
                                           first.offset - before,
                                           before + pt_box_cells(&cells) * pt_type_size(node->type),
                                           self->group.job.buffer,
                                           .part = (int)part + 1};
    return &self->group;
}

static bool fill_unwritten(pt_engine *engine, const pt_array *array, pt_error *err) {
    const pt_box *groups = &array->parted->groups;
    pt_box_set unwritten;
    pt_box_set_init(&unwritten, groups->ndim, &engine->pool);
    bool ok = true;
    int64_t group[PT_MAX_DIMS];
    for (bool more = pt_box_first(groups, group); ok && more; more = pt_box_next(groups, group)) {
        pt_box cells;
        cells_of(&array->node->grid, group, &cells);
        if (!array->parted->tickets[part_of(array, group)][0])
            ok = pt_box_set_add(&unwritten, (int)(unwritten.records.count % engine->team.size), 0, &cells, err);
    }
    ok = pt_team_agree(&engine->team, ok, err) && pt_write_fill(engine, array, &unwritten, err);
    pt_box_set_free(&unwritten);
    return ok;
}

static bool complete(pt_engine *engine, pt_parted *parted, pt_error *err) {
    for (int part = 0; part < parted->count; part++)
        if (!parted->store->ops->upload_adopt(parted->upload, part + 1, (const char *)parted->tickets[part]))
            return pt_fail_memory(err);
    const pt_document *header = parted->header.at;
    pt_request request = {PT_FINISH, parted->key, parted->upload, .size = parted->count ? 0 : header->size,
                          .data = header->bytes};
    return pt_run_requests(engine, parted->store, &request, 1, err);
}

bool pt_parted_finish(pt_engine *engine, const pt_array *array, pt_error *err) {
    return fill_unwritten(engine, array, err) &&
           pt_team_follow(&engine->team, engine->team.rank != 0 || complete(engine, array->parted, err), err);
}
