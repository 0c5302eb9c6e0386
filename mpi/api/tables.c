/* Reading columns as Arrow's streams and arrays. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/dtype.h"
#include "lib/table/print.h"
#include "lib/table/rows.h"
#include "mpi/api/where.h"
#include "mpi/engine/batches.h"

typedef struct pt_table_stream {
    pantile_dataset *dataset;
    pt_batches *batches; /* NULL once it has ended, from when on it needs no dataset */
    pt_field field;
    pt_error error;
    LIST_ENTRY(pt_table_stream) link;
} pt_table_stream;

static int64_t count_rows(const pt_array *array) {
    pt_box all;
    pt_view_box(&array->view, &all);
    return pt_box_cells(&all);
}

static bool check_column(const pt_array *array, const pt_array *first, pt_error *err) {
    int ndim = array->view.ndim - __builtin_popcount(array->view.hidden);
    if (array->reduction)
        pt_error_set(err, PT_E_ARGUMENT, "a reduction is no column; read it instead");
    else if (ndim > 1)
        pt_error_set(err, PT_E_ARGUMENT, "a column has one dimension, and it has %d", ndim);
    else if (!pt_array_field(array) && !pt_field_format_of(array->node->type))
        pt_error_set(err, PT_E_UNSUPPORTED, "its cells (%s) cannot be read as a column",
                     pt_cell_name(array->node).text);
    else if (array->node->texts.size)
        pt_error_set(err, PT_E_STATE, "its text can be read once it is committed");
    else if (count_rows(array) != count_rows(first))
        pt_error_set(err, PT_E_ARGUMENT, "it has %" PRId64 " rows, and '%s' has %" PRId64, count_rows(array),
                     first->node->path, count_rows(first));
    else
        return pt_check_source(array, err);
    return pt_store_blame(array->store, array->node->path, err);
}

/* As when one condition on other columns is put on each. */
static bool have_same_condition(const pantile_array *a, const pantile_array *b) {
    if (!a->condition || !b->condition || a->condition_digest != b->condition_digest) return false;
    const pt_view_condition *first = a->condition, *second = b->condition;
    return !((first->where.condition.formula.operands | second->where.condition.formula.operands) & 1) &&
           !memcmp(first->operands + 1, second->operands + 1, sizeof first->operands - sizeof(void *)) &&
           a->view.ndim == 1 && b->view.ndim == 1 && *a->view.start == *b->view.start && *a->view.step == *b->view.step;
}

static bool resolve(int32_t count, pantile_array *const *handles, pt_array *arrays, uint64_t *digest, pt_error *err) {
    for (int32_t i = 0; i < count; i++) {
        if (!handles[i] || handles[i]->dataset != handles[0]->dataset)
            return pt_fail(err, PT_E_ARGUMENT, "the columns have to be arrays of one dataset");
        uint64_t own = pt_array_digest(handles[i]);
        *digest = pt_digest(*digest, &own, sizeof own);
        if (!pt_array_resolve_any(handles[i], &arrays[i], err) || !check_column(&arrays[i], arrays, err)) return false;
        if (i > 0 && have_same_condition(handles[i - 1], handles[i])) arrays[i].where = NULL;
    }
    return true;
}

static void note_streamed(pantile_dataset *dataset, const pt_array *array) {
    dataset->states[array->position].streamed = true;
    for (int k = 1; array->where && k < array->where->count; k++)
        dataset->states[array->where->operands[k].array.position].streamed = true;
}

static bool check_streamed_current(pantile_dataset *dataset, pt_error *err) {
    bool ok = true;
    for (int i = 0; i < dataset->catalog.count; i++) {
        ok = ok && (!dataset->states[i].streamed || pt_dataset_check_current(dataset, i, err));
        dataset->states[i].streamed = false;
    }
    return ok;
}

/* Collective. */
static bool open_batches(const char *call, int32_t count, pantile_array *const *handles, const char *text, bool ok,
                         pt_batches **batches, pt_error *err) {
    pantile_dataset *dataset = handles[0]->dataset;
    pt_options options = dataset->options;
    pt_argument columns = {"columns", 0};
    pt_array *arrays = calloc((size_t)count, sizeof *arrays);
    ok = ok && (arrays || pt_fail_memory(err)) && pt_options_parse(&options, text, PT_FOR_TABLE_READ, err) &&
         resolve(count, handles, arrays, &columns.digest, err);
    ok = pt_settle(dataset->context, call, ok, &columns, 1, &options, PT_FOR_TABLE_READ, err) && ok &&
         pt_batches_open(&dataset->context->engine, arrays, count, (pt_dealing){.rows = options.rows}, batches, err);
    for (int32_t i = 0; ok && i < count; i++) note_streamed(dataset, &arrays[i]);
    free(arrays);
    return ok;
}

static void end_stream(pt_table_stream *stream) {
    if (!stream->batches) return;
    pt_field *field = pt_batches_field(stream->batches);
    stream->field = *field;
    field->release = NULL;
    pt_batches_close(&stream->batches);
    pt_pool_shrink_cache(&stream->dataset->context->engine.pool, PT_IDLE_CACHE);
    LIST_REMOVE(stream, link);
}

bool pt_dataset_has_streams(const pantile_dataset *dataset) {
    const pt_table_stream *stream = LIST_FIRST(&dataset->context->streams);
    while (stream && stream->dataset != dataset) stream = LIST_NEXT(stream, link);
    return stream != NULL;
}

void pt_dataset_end_streams(const pantile_dataset *dataset) {
    for (pt_table_stream *stream = LIST_FIRST(&dataset->context->streams), *next; stream; stream = next) {
        next = LIST_NEXT(stream, link);
        if (stream->dataset != dataset) continue;
        pt_error_set(&stream->error, PT_E_STATE, "the stream's dataset was closed before its last batch");
        end_stream(stream);
    }
}

static int get_schema(struct ArrowArrayStream *handle, struct ArrowSchema *schema) {
    pt_table_stream *stream = handle->private_data;
    pt_error err;
    return pt_field_copy(schema, stream->batches ? pt_batches_field(stream->batches) : &stream->field, &err) ? 0
                                                                                                             : ENOMEM;
}

static int get_next(struct ArrowArrayStream *handle, struct ArrowArray *batch) {
    pt_table_stream *stream = handle->private_data;
    pt_error err;
    PT_TRACE_CALL_AS(stream->batches ? stream->dataset->context : NULL, "ArrowArrayStream.get_next");
    *batch = (pt_column){0};
    if (stream->batches && !pt_batches_next(stream->batches, batch, &err))
        stream->dataset->context->refusal = stream->error = err;
    if (!batch->release) end_stream(stream);
    pt_status status = stream->error.status;
    return status == PT_OK ? 0 : status == PT_E_MEMORY ? ENOMEM : status == PT_E_STATE ? EINVAL : EIO;
}

static const char *get_last_error(struct ArrowArrayStream *handle) {
    const pt_table_stream *stream = handle->private_data;
    return stream->error.status == PT_OK ? NULL : stream->error.text;
}

static void release_stream(struct ArrowArrayStream *handle) {
    pt_table_stream *stream = handle->private_data;
    end_stream(stream);
    pt_field_release(&stream->field);
    free(stream);
    handle->release = NULL;
}

pantile_status pantile_table_stream(int32_t count, pantile_array *const *columns, const char *options,
                                    struct ArrowArrayStream *out) {
    if (out) *out = (struct ArrowArrayStream){0};
    if (count < 1 || !columns || !*columns) return pt_missing("first column");
    PT_TRACE_CALL(columns[0]->dataset->context);
    pt_error err;
    pt_batches *batches;
    pt_table_stream *stream = calloc(1, sizeof *stream);
    bool ok = (stream || pt_fail_memory(&err)) && pt_check_place(out, "stream", &err);
    if (!open_batches("table_stream", count, columns, options, ok, &batches, &err) || !ok) {
        free(stream);
        return pt_conclude(false, &err);
    }
    stream->dataset = columns[0]->dataset;
    stream->batches = batches;
    LIST_INSERT_HEAD(&stream->dataset->context->streams, stream, link);
    *out = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, stream};
    return PANTILE_OK;
}

int64_t pantile_table_position(const struct ArrowArrayStream *handle) {
    const pt_table_stream *stream = handle && handle->release == release_stream ? handle->private_data : NULL;
    return stream && stream->batches ? pt_batches_position(stream->batches) : -1;
}

pantile_status pantile_table_check(pantile_dataset *dataset) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    pt_argument argument = {"dataset", (uint64_t)dataset->serial};
    return pt_conclude(pt_settle(dataset->context, "table_check", true, &argument, 1, NULL, 0, &err) &&
                           check_streamed_current(dataset, &err),
                       &err);
}

/* A lone batch is not copied. */
static bool join(pt_batches *batches, pt_column *rows, pt_error *err) {
    pt_builder builder = {0};
    pt_column next = {0};
    bool ok = pt_batches_next(batches, rows, err) && pt_batches_next(batches, &next, err);
    if (ok && rows->release && !next.release) return true;
    ok = ok && pt_builder_init(&builder, pt_batches_field(batches), err);
    while (ok && rows->release) {
        ok = pt_builder_append(&builder, rows, 0, rows->length, err);
        pt_column_release(rows);
        *rows = next;
        next.release = NULL;
        ok = ok && pt_batches_next(batches, &next, err);
    }
    pt_column_release(&next);
    ok = ok && pt_builder_finish(&builder, rows, err);
    pt_builder_free(&builder);
    return ok;
}

pantile_status pantile_table_read(int32_t count, pantile_array *const *columns, const char *options,
                                  struct ArrowSchema *schema, struct ArrowArray *rows) {
    if (schema) *schema = (pt_field){0};
    if (rows) *rows = (pt_column){0};
    if (count < 1 || !columns || !*columns) return pt_missing("first column");
    PT_TRACE_CALL(columns[0]->dataset->context);
    pantile_dataset *dataset = columns[0]->dataset;
    pt_engine *engine = &dataset->context->engine;
    pt_error err;
    pt_batches *batches;
    bool ok = pt_check_place(schema && rows, "schema or the rows", &err);
    if (!open_batches("table_read", count, columns, options, ok, &batches, &err) || !ok)
        return pt_conclude(false, &err);
    ok = join(batches, rows, &err) && pt_field_copy(schema, pt_batches_field(batches), &err);
    pt_batches_close(&batches);
    pt_pool_shrink_cache(&engine->pool, PT_IDLE_CACHE);
    if (pt_team_agree(&engine->team, ok, &err) && check_streamed_current(dataset, &err)) return PANTILE_OK;
    pt_field_release(schema);
    pt_column_release(rows);
    return pt_conclude(false, &err);
}

pantile_status pantile_table_json(pantile_context *context, const struct ArrowSchema *schema,
                                  const struct ArrowArray *rows, int64_t first, int64_t count, const char **lines) {
    if (!context || !lines) return pt_missing(context ? "place for the text" : "context");
    if (!schema || !schema->release || !rows || !rows->release) return pt_missing("schema or the array");
    pt_error err;
    if (first < 0 || count < 0 || count > rows->length - first)
        return pt_conclude(
            pt_fail(&err, PT_E_ARGUMENT, "the array has only the %" PRId64 " rows from 0 on", rows->length), &err);
    if (!pt_field_check(schema, &err)) return pt_conclude(false, &err);
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    for (int64_t row = first; out && row < first + count; row++) {
        pt_print_row(out, schema, rows, row);
        fputc('\n', out);
    }
    bool complete = out && !ferror(out);
    bool ok = pt_hand_out(context, out && fclose(out) == 0 && complete ? text : NULL, lines, &err);
    free(text);
    return pt_conclude(ok, &err);
}
