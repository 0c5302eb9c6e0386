/* Turns transfers into the engine's items, and runs them. Each stage talks once for all of them, if at all. */
#include <stdlib.h>

#include "mpi/api/tickets.h"
#include "mpi/api/versions.h"
#include "mpi/api/where.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/relay.h"

/* What an item has beside it. */
typedef struct {
    pt_box room;
    const int64_t *rows; /* NULL, or those of rank 0 in the table of all ranks' rows */
    pt_layout implied;   /* for a transfer without a layout, unless an earlier one has the same */
} companion;

typedef struct {
    pantile_context *context;
    const pt_transfer *transfers;
    int count;
    pt_item *items;
    companion *companions;
    pt_list rows; /* of int64_t: for each rank, `stacks` numbers */
    int stacks;   /* transfers that append rows */
} operation;

void pt_transfer_room(const pt_transfer *transfer, const pt_array *array, pt_box *room) {
    pt_view view;
    pt_array_view(array, &view);
    if (transfer->verb >= PT_DO_APPEND) view.length[0] = PT_HUGE;
    if (transfer->verb == PT_DO_APPEND && (!transfer->layout || transfer->layout->layout.all.ndim < view.ndim))
        pt_view_hide(&view, 1);
    pt_view_box(&view, room);
}

static bool blame(const pt_item *item, pt_error *err) {
    return pt_store_blame(item->array.store, item->array.node->path, err);
}

static bool start_items(operation *op, pt_error *err) {
    const pt_team *team = &op->context->engine.team;
    for (int i = 0; i < op->count; i++) op->stacks += op->transfers[i].verb == PT_DO_APPEND_ROWS;
    int64_t *rows = op->stacks ? pt_list_add(&op->rows, (int64_t)op->stacks * team->size, err) : NULL;
    if (op->stacks && !rows) return false;
    for (int i = 0; i < op->count; i++) {
        const pt_transfer *transfer = &op->transfers[i];
        pt_item *item = &op->items[i];
        *item = (pt_item){.layout = transfer->layout ? &transfer->layout->layout : NULL,
                          .type = (pt_type)transfer->type,
                          .data = transfer->data,
                          .box_data = transfer->box_data,
                          .appended = transfer->verb >= PT_DO_APPEND};
        if (!pt_array_resolve(transfer->array, &item->array, err)) return false;
        pt_transfer_room(transfer, &item->array, &op->companions[i].room);
        if (!rows || transfer->verb != PT_DO_APPEND_ROWS) continue;
        rows[(int64_t)op->stacks * team->rank] = transfer->rows;
        op->companions[i].rows = rows++;
    }
    return true;
}

static bool implies_the_same(const operation *op, const companion *a, const companion *b) {
    if (!a->rows != !b->rows || a->room.ndim != b->room.ndim ||
        memcmp(a->room.high, b->room.high, (size_t)a->room.ndim * sizeof *a->room.high) != 0)
        return false;
    for (int64_t at = 0; a->rows && b->rows && at < op->rows.count; at += op->stacks)
        if (a->rows[at] != b->rows[at]) return false;
    return true;
}

static bool imply_layout(operation *op, int number, pt_error *err) {
    pt_engine *engine = &op->context->engine;
    companion *own = &op->companions[number];
    for (int i = 0; i < number; i++) {
        companion *earlier = &op->companions[i];
        if (op->items[i].layout != &earlier->implied || !implies_the_same(op, earlier, own)) continue;
        op->items[number].layout = &earlier->implied;
        return true;
    }
    op->items[number].layout = &own->implied;
    return (own->rows ? pt_layout_stack(&own->implied, engine, &own->room, own->rows, op->stacks, err)
                      : pt_layout_replicate(&own->implied, engine, &own->room, err)) ||
           blame(&op->items[number], err);
}

/* Points an append's item at the cells that its array is to gain. */
static void aim_past_the_end(const operation *op, int number) {
    pt_item *item = &op->items[number];
    pt_view *view = &item->array.view;
    const int64_t *rows = op->companions[number].rows;
    view->hidden = item->layout->all.ndim < view->ndim;
    view->start[0] = view->length[0];
    view->length[0] = view->hidden ? 1 : rows ? 0 : pt_layout_rows(item->layout);
    for (int64_t at = 0; rows && at < op->rows.count; at += op->stacks)
        view->length[0] = pt_plus(view->length[0], rows[at]);
}

static void grown_shape(const pt_view *gained, int64_t shape[PT_MAX_DIMS]) {
    memcpy(shape, gained->length, sizeof gained->length);
    shape[0] = pt_plus(gained->start[0], gained->length[0]);
}

static bool finish_items(operation *op, pt_error *err) {
    for (int i = 0; i < op->count; i++) {
        const pantile_array *array = op->transfers[i].array;
        if (!op->items[i].layout && !imply_layout(op, i, err)) return false;
        if (!op->items[i].appended) continue;
        int64_t shape[PT_MAX_DIMS];
        aim_past_the_end(op, i);
        grown_shape(&op->items[i].array.view, shape);
        if (!pt_dataset_allow_resize(array->dataset, array->position, shape, err)) return false;
    }
    return true;
}

static bool check_writable(const operation *op, pt_error *err) {
    for (const pt_item *item = op->items; item < op->items + op->count; item++)
        if (item->layout && !pt_layout_check_writable(item->layout, &op->context->engine, err)) return blame(item, err);
    return true;
}

static bool check_guests(const operation *op, pt_error *err) {
    for (int i = 0; i < op->count; i++) {
        pantile_dataset *dataset = op->transfers[i].array->dataset;
        if (dataset->is_guest && !pt_guest_check_write(dataset, &op->items[i], err)) return false;
    }
    return true;
}

static bool grow_arrays(const operation *op, pt_error *err) {
    for (int i = 0; i < op->count; i++) {
        if (!op->items[i].appended) continue;
        const pantile_array *array = op->transfers[i].array;
        const pt_view *gained = &op->items[i].array.view;
        int64_t shape[PT_MAX_DIMS];
        grown_shape(gained, shape);
        bool rewritten = pt_layout_distinct_cells(op->items[i].layout) == pt_product(gained->ndim, gained->length);
        if (!pt_dataset_apply_resize(array->dataset, array->position, shape, rewritten, err)) return false;
    }
    return true;
}

/* Routers read the cells that nobody holds, and those must be as recent as the write's stamp. */
static bool begin_versions(const operation *op, pt_error *err) {
    for (int i = 0; i < op->count; i++) {
        pantile_dataset *dataset = op->transfers[i].array->dataset;
        const pt_layout *layout = op->items[i].layout;
        bool reads = dataset->format->layering && layout->routing && pt_layout_distinct_cells(layout);
        if (reads && !pt_versions_begin(dataset, err)) return false;
    }
    return true;
}

static bool check_datasets_current(const operation *op, pt_error *err) {
    pantile_dataset *dataset;
    LIST_FOREACH(dataset, &op->context->datasets, link) {
        const pt_transfer *read = op->transfers, *end = read + op->count;
        while (read < end && read->array->dataset != dataset) read++;
        if (read < end && !pt_dataset_check_current(dataset, read->array->position, err)) return false;
    }
    for (int i = 0; i < op->count; i++)
        if (!pt_condition_check_current(op->transfers[i].array->dataset, op->items[i].array.where, err)) return false;
    return true;
}

/* The one place where items go to the engine. */
static bool move_boxes(void *owner, const pt_item *items, int count, pt_error *err) {
    const operation *op = owner;
    pt_engine *engine = &op->context->engine;
    if (op->transfers->verb != PT_DO_READ) return pt_write_items(op->context, items, count, err);
    return items->array.reduction ? pt_reduce(engine, items, count, err) : pt_read(engine, items, count, err);
}

static bool run(operation *op, pt_error *err) {
    pt_engine *engine = &op->context->engine;
    const pt_team *team = &engine->team;
    bool writes = op->transfers->verb != PT_DO_READ;
    if (op->stacks) pt_team_share(team, op->rows.entries, op->stacks);
    return (!writes || check_writable(op, err)) && pt_team_agree(team, finish_items(op, err), err) &&
           (!writes || (check_guests(op, err) && begin_versions(op, err))) && grow_arrays(op, err) &&
           pt_move_items(engine, op->items, op->count, writes, (pt_box_mover){move_boxes, op}, err) &&
           (writes || check_datasets_current(op, err));
}

bool pt_run_transfers(pantile_context *context, const pt_transfer *transfers, int count, pt_error *err) {
    operation op = {context,
                    transfers,
                    count,
                    calloc((size_t)count, sizeof(pt_item)),
                    calloc((size_t)count, sizeof(companion)),
                    .rows = PT_LIST_OF(int64_t, &context->engine.pool)};
    bool ok = op.items && op.companions ? start_items(&op, err) : pt_fail_memory(err);
    ok = pt_team_agree(&context->engine.team, ok, err) && ok && run(&op, err);
    for (int i = 0; op.companions && i < count; i++) pt_layout_free(&op.companions[i].implied);
    pt_list_free(&op.rows);
    free(op.companions);
    free(op.items);
    return ok;
}
