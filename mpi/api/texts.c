/* Arrays of text. Unless they go as a column, rank 0 reads them whole and cuts out the selection, and a commit stores
 * what a copy left in the node. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/dtype.h"
#include "lib/table/print.h"
#include "mpi/api/handles.h"
#include "mpi/engine/batches.h"
#include "mpi/engine/requests.h"
#include "mpi/engine/source.h"

static bool is_selected(const pt_array *array, const int64_t *cell) {
    const pt_view *view = &array->view;
    for (int d = 0; d < view->ndim; d++) {
        int64_t offset = cell[d] - view->start[d];
        if (offset < 0 || offset % view->step[d] || offset / view->step[d] >= view->length[d]) return false;
    }
    return true;
}

/* Steps are positive, so the selected cells keep their order, and only move forward. */
static bool cut(const pt_array *array, pt_texts *texts, pt_error *err) {
    const pt_node *node = array->node;
    pt_box all;
    pt_box_whole(&all, node->grid.ndim, node->grid.shape);
    int64_t cell[PT_MAX_DIMS], at = 0, kept = 0;
    for (bool more = pt_box_first(&all, cell); more; more = pt_box_next(&all, cell)) {
        int64_t left = texts->size - at, size = node->text_width;
        if (size == PT_ANY_WIDTH) size = left ? (int64_t)strnlen((const char *)texts->bytes + at, (size_t)left) + 1 : 1;
        if (size > left) {
            pt_error_set(err, PT_E_DAMAGED, "it has fewer texts than cells");
            return pt_store_blame(array->store, node->path, err);
        }
        if (is_selected(array, cell)) {
            memmove(texts->bytes + kept, texts->bytes + at, (size_t)size);
            kept += size;
        }
        at += size;
    }
    texts->size = kept;
    return true;
}

/* Collective. Only rank 0 gets the cells; free them on failure too. */
static bool fetch(pantile_dataset *dataset, const pt_array *array, pt_texts *texts, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_own_source own = pt_source_alone(engine, array->store);
    return pt_background_drain(dataset, err) && pt_brief_store(engine, array->store, err) &&
           pt_team_follow(&engine->team,
                          engine->team.rank != 0 || (array->format->read_texts(array->node, &own.source, texts, err) &&
                                                     cut(array, texts, err)),
                          err);
}

static bool check_source(const pantile_array *handle, const pt_array *array, bool as_column, pt_error *err) {
    if (array->where)
        pt_error_set(err, PT_E_ARGUMENT, "text under a condition can only be read as a table");
    else if (!array->node->text_width && !as_column)
        pt_error_set(err, PT_E_ARGUMENT, array->node->type ? "it holds numbers, and no text" : "read it as a table");
    else if (handle->position >= handle->dataset->committed_nodes || (!as_column && !array->format->read_texts))
        pt_error_set(err, PT_E_STATE, "its text can be read once it is committed");
    else
        return true;
    return pt_store_blame(array->store, array->node->path, err);
}

bool pt_texts_spell_out(const pt_array *from, const pt_array *to) {
    return from->node->text_width > 1 && to->node->text_width == 1;
}

bool pt_texts_go_as_column(const pt_array *from, const pt_format *to) {
    const pt_field *field = pt_array_field(from);
    return field && !strcmp(field->format, "U") && !from->view.hidden && to->columns && to->columns->encode;
}

bool pt_texts_refuse_ragged(const pt_array *from, const pt_format *to, pt_error *err) {
    return pt_fail(err, PT_E_UNSUPPORTED,
                   "the column '%s' holds %s, which cannot be copied into an array in the format %s", from->node->path,
                   pt_cell_name(from->node).text, to->name);
}

static bool goes_as_column(const pt_array *from, const pt_array *to) {
    return pt_texts_go_as_column(from, to->format) && pt_array_field(to);
}

bool pt_texts_check_copy(const pantile_array *source, const pantile_array *target, const pt_array *from,
                         const pt_array *to, pt_error *err) {
    const pt_node *node = to->node;
    bool as_column = goes_as_column(from, to);
    if (!as_column && !from->node->type && !from->node->text_width)
        return pt_texts_refuse_ragged(from, to->format, err);
    if (!as_column && from->node->text_width != node->text_width && !pt_texts_spell_out(from, to))
        pt_error_set(err, PT_E_ARGUMENT, "%s cannot be copied into %s", pt_cell_name(from->node).text,
                     pt_cell_name(node).text);
    else if (target->is_view || target->position < target->dataset->committed_nodes)
        pt_error_set(err, PT_E_UNSUPPORTED, "text can be copied only into the whole of a new array, before its commit");
    else if (!as_column && pt_array_field(to) && (node->index_size || *node->grid.tile != pt_max(1, *node->grid.shape)))
        pt_error_set(err, PT_E_UNSUPPORTED, "it was defined like a column, and takes only a column's strings");
    else
        return check_source(source, from, as_column, err);
    return pt_store_blame(to->store, node->path, err);
}

bool pt_texts_copy(const pantile_array *source, const pantile_array *target, const pt_array *from, const pt_array *to,
                   pt_error *err) {
    pt_texts texts = {0}, *kept = &target->dataset->catalog.nodes[target->position]->texts;
    bool ok = goes_as_column(from, to) ? pt_copy_strings(&target->dataset->context->engine, from, to, err) &&
                                             pt_dataset_check_current(source->dataset, source->position, err)
                                       : fetch(source->dataset, from, &texts, err);
    free(ok ? kept->bytes : texts.bytes);
    if (ok) *kept = texts;
    return ok;
}

static void print_quoted(FILE *out, const uint8_t *bytes, int64_t size) {
    while (size && !bytes[size - 1]) size--;
    pt_print_string(out, bytes, size);
    fputc('\n', out);
}

static bool hand_out_lines(pantile_context *context, const pt_array *array, const pt_texts *texts, const char **lines,
                           pt_error *err) {
    int64_t width = array->node->text_width;
    if (width == 1 && array->view.ndim) width = array->view.length[array->view.ndim - 1];
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out) return pt_fail_memory(err);
    for (int64_t at = 0, size; at < texts->size; at += size) {
        size = width == PT_ANY_WIDTH ? (int64_t)strlen((const char *)texts->bytes + at) + 1 : width;
        print_quoted(out, texts->bytes + at, size);
    }
    bool complete = !ferror(out);
    bool ok = pt_hand_out(context, fclose(out) == 0 && complete ? text : NULL, lines, err);
    free(text);
    return ok;
}

pantile_status pantile_read_text(pantile_array *handle, const char **lines) {
    if (!handle) return pt_missing("array");
    PT_TRACE_CALL(handle->dataset->context);
    pantile_context *context = handle->dataset->context;
    pt_error err;
    pt_array array;
    pt_texts texts = {0};
    bool ok = pt_check_place(lines, "text", &err) && pt_array_resolve_any(handle, &array, &err) &&
              check_source(handle, &array, false, &err);
    ok = pt_settle(context, "read_text", ok, &(pt_argument){"array", pt_array_digest(handle)}, 1, NULL, 0, &err) &&
         ok && fetch(handle->dataset, &array, &texts, &err) &&
         pt_team_agree(&context->engine.team, hand_out_lines(context, &array, &texts, lines, &err), &err);
    free(texts.bytes);
    return pt_conclude(ok, &err);
}
