#include <limits.h>

#include "mpi/api/tickets.h"
#include "mpi/api/versions.h"
#include "mpi/api/where.h"
#include "mpi/engine/operations.h"

/* One array may be open both as a dataset and as part of one. */
static bool is_same_array(const pt_array *a, const pt_array *b) {
    char places[2][PATH_MAX + PT_MAX_KEY];
    pt_path_join(places[0], sizeof places[0], a->store->location, a->node->path);
    pt_path_join(places[1], sizeof places[1], b->store->location, b->node->path);
    return !strcmp(places[0], places[1]);
}

static bool check_copy(const pantile_array *source, const pantile_array *target, pt_array *from, pt_array *to,
                       pt_error *err) {
    if (source->dataset->context != target->dataset->context)
        return pt_fail(err, PT_E_ARGUMENT, "the arrays are of different contexts");
    if (target->dataset->is_guest) return pt_guest_refuse(target->dataset, err);
    if (!pt_array_resolve_any(source, from, err) || !pt_array_resolve_any(target, to, err) ||
        !pt_check_source(from, err) || !pt_check_target(target, to, err))
        return false;
    pt_view view;
    pt_box given, room;
    pt_array_view(from, &view);
    pt_view_box(&view, &given);
    pt_view_box(&to->view, &room);
    if (pt_texts_spell_out(from, to) && given.ndim < PT_MAX_DIMS) given.high[given.ndim++] = from->node->text_width;
    if (given.ndim != room.ndim || memcmp(given.high, room.high, (size_t)room.ndim * sizeof *room.high) != 0)
        return pt_fail(err, PT_E_ARGUMENT, "cannot copy the shape %s into the shape %s",
                       pt_phrase_shape(given.ndim, given.high).text, pt_phrase_shape(room.ndim, room.high).text);
    if (is_same_array(from, to) && source->dataset->options.at == PT_AUTO) /* no write changes the past */
        return pt_fail(err, PT_E_ARGUMENT, "%s cannot be copied into itself", from->store->name);
    for (int k = 1; from->where && k < from->where->count; k++)
        if (is_same_array(&from->where->operands[k].array, to))
            return pt_fail(err, PT_E_ARGUMENT, "a copy cannot go into '%s', which its condition reads", to->node->path);
    if (!from->node->type || !to->node->type) return pt_texts_check_copy(source, target, from, to, err);
    if (target->dataset->states[target->position].unrounded) to->rounding.dropped = 0;
    return pt_convert_check(to->node->type, pt_array_type(from), err);
}

static bool copy_cells(const pantile_array *source, const pantile_array *target, const pt_array *from,
                       const pt_array *to, pt_error *err) {
    if (!from->node->type) return pt_texts_copy(source, target, from, to, err);
    return (to->format->layering ? pt_versions_copy(target->dataset, from, to, err)
                                 : pt_copy(&target->dataset->context->engine, from, to, err)) &&
           pt_dataset_check_current(source->dataset, source->position, err) &&
           pt_condition_check_current(source->dataset, from->where, err);
}

pantile_status pantile_copy(pantile_array *source, pantile_array *target) {
    if (!source || !target) return pt_missing("array");
    PT_TRACE_CALL(target->dataset->context);
    pantile_context *context = target->dataset->context;
    pt_error err;
    pt_array from, to;
    pt_argument arguments[] = {{"source", pt_array_digest(source)}, {"target", pt_array_digest(target)}};
    bool ok = check_copy(source, target, &from, &to, &err);
    ok = pt_settle(context, "copy", ok, arguments, PT_COUNT(arguments), NULL, 0, &err) && ok &&
         copy_cells(source, target, &from, &to, &err);
    pt_pool_shrink_cache(&context->engine.pool, PT_IDLE_CACHE);
    if (!ok) pt_note_failed_writes(context, &(pt_transfer){PT_DO_WRITE, .array = target}, 1);
    return pt_conclude(ok, &err);
}
