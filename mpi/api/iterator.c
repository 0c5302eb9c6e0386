#include <stdlib.h>

#include "mpi/api/where.h"

static bool check_source(const pantile_array *handle, pantile_type type, pt_array *array, pt_error *err) {
    if (!pt_check_type(type, err) || !pt_array_resolve(handle, array, err)) return false;
    if (array->reduction) return pt_fail(err, PT_E_ARGUMENT, "a reduction has no tiles; read it instead");
    return pt_check_source(array, err) && pt_convert_check((pt_type)type, array->node->type, err);
}

static bool keep_condition(pantile_tiles *iterator, const pt_where *where, pt_error *err) {
    if (where && (iterator->where = malloc(sizeof *where))) *iterator->where = *where;
    return !where || iterator->where || pt_fail_memory(err);
}

pantile_status pantile_tiles_open(pantile_array *handle, pantile_type type, const char *text, pantile_tiles **out) {
    if (!handle) return pt_missing("array");
    PT_TRACE_CALL(handle->dataset->context);
    pantile_context *context = handle->dataset->context;
    pt_error err;
    pt_array array;
    pt_options options = handle->dataset->options;
    pantile_tiles *iterator = calloc(1, sizeof *iterator);
    bool ok = pt_check_place(out, "iterator", &err) && (iterator || pt_fail_memory(&err)) &&
              check_source(handle, type, &array, &err) && pt_options_parse(&options, text, PT_FOR_TILES, &err) &&
              keep_condition(iterator, array.where, &err);
    if (ok && options.verify && array.format->summary_blocks) {
        array.summaries = pt_dataset_summaries(handle->dataset, array.node);
        array.summaries.checked = true;
    }
    ok = pt_settle(context, "tiles_open", ok,
                   (pt_argument[]){{"array", pt_array_digest(handle)}, {"verify", (uint64_t)options.verify}}, 2, NULL,
                   0, &err) &&
         ok && pt_tiles_open(&context->engine, &array, (pt_type)type, options.stored_only, &iterator->tiles, &err);
    if (out) *out = ok ? iterator : NULL;
    if (ok) {
        iterator->dataset = handle->dataset;
        iterator->position = handle->position;
        LIST_INSERT_HEAD(&context->iterators, iterator, link);
    } else if (iterator) {
        free(iterator->where);
        free(iterator);
    }
    return pt_conclude(ok, &err);
}

pantile_status pantile_tiles_next(pantile_tiles *iterator, const void **data, int64_t *start, int64_t *count) {
    if (!iterator || !data) return pt_missing(iterator ? "place for the data" : "iterator");
    PT_TRACE_CALL(iterator->dataset->context);
    pt_error err;
    pt_box box;
    bool ok = pt_tiles_next(iterator->tiles, data, &box, &err);
    if (*data && start) memcpy(start, box.low, (size_t)box.ndim * sizeof *start);
    if (*data && count) pt_box_extent(&box, count);
    return pt_conclude(ok, &err);
}

static bool free_iterator(pantile_tiles *iterator, pt_error *err) {
    bool ok = pt_tiles_close(&iterator->tiles, err);
    pt_pool_shrink_cache(&iterator->dataset->context->engine.pool, PT_IDLE_CACHE);
    LIST_REMOVE(iterator, link);
    free(iterator->where);
    free(iterator);
    return ok;
}

pantile_status pantile_tiles_close(pantile_tiles **handle) {
    if (!handle || !*handle) return PANTILE_OK;
    pantile_dataset *dataset = (*handle)->dataset;
    PT_TRACE_CALL(dataset->context);
    int position = (*handle)->position;
    pt_where *where = (*handle)->where;
    (*handle)->where = NULL;
    pt_error err;
    bool ok = pt_settle(dataset->context, "tiles_close", free_iterator(*handle, &err), NULL, 0, NULL, 0, &err);
    *handle = NULL;
    ok = ok && pt_dataset_check_current(dataset, position, &err) && pt_condition_check_current(dataset, where, &err);
    free(where);
    return pt_conclude(ok, &err);
}

bool pt_dataset_has_iterators(const pantile_dataset *dataset) {
    const pantile_tiles *iterator = LIST_FIRST(&dataset->context->iterators);
    while (iterator && iterator->dataset != dataset) iterator = LIST_NEXT(iterator, link);
    return iterator || pt_dataset_has_streams(dataset);
}

void pt_dataset_drop_iterators(const pantile_dataset *dataset) {
    pt_error ignored;
    pt_dataset_end_streams(dataset);
    for (pantile_tiles *iterator = LIST_FIRST(&dataset->context->iterators), *next; iterator; iterator = next) {
        next = LIST_NEXT(iterator, link);
        if (iterator->dataset == dataset) free_iterator(iterator, &ignored);
    }
}
