/* Reading columns as batches: to print them, to check them, or to keep them. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"

bool is_column(const opened *data, const pantile_array *array) {
    json_object *node = node_of(data, array);
    return pantile_array_type(array) == PANTILE_RAGGED ||
           (is_text(array) && ndim_of(node) == 1 &&
            has_word(json_object_get_string(member_of(data->description, "format")), "zarr") &&
            !strcmp(json_object_get_string(member_of(node, "type")), "string"));
}

bool means_table(const invocation *call, const opened *data) {
    return flag_value(call, "var") ? flag_value_at(call, "var", 1) != NULL
                                   : member_of(data->description, "table") != NULL;
}

bool open_rows(invocation *call, opened *data, pantile_array *column, const char *options,
               struct ArrowArrayStream *stream) {
    if (column) return check(call, pantile_table_stream(1, &column, options, stream));
    if (!keep_named_arrays(call, data)) return false;
    int32_t count = 0;
    pantile_array **columns = calloc((size_t)json_object_object_length(data->arrays) + 1, sizeof(pantile_array *));
    bool ok = (all_ranks(call, columns) || fail(call, "out of memory")) && columns;
    json_object_iter node;
    json_object_object_foreachC(data->arrays, node) {
        ok = ok && find_array(call, data, node.key, flag_value(call, "select"), &columns[count]) &&
             apply_condition(call, &columns[count++]);
    }
    ok = ok && (count || fail(call, "%s has no columns", data->name)) &&
         check(call, pantile_table_stream(count, columns, options, stream));
    free(columns);
    return ok;
}

static bool end_rows(invocation *call, const opened *data, struct ArrowArrayStream *stream) {
    stream->release(stream);
    return check(call, pantile_table_check(data->dataset));
}

static pantile_status print_batch(const invocation *call, const struct ArrowSchema *schema,
                                  const struct ArrowArray *batch) {
    enum { AT_ONCE = 256 };
    for (int64_t first = 0; first < batch->length; first += AT_ONCE) {
        const char *lines;
        int64_t count = batch->length - first < AT_ONCE ? batch->length - first : AT_ONCE;
        pantile_status status = pantile_table_json(call->context, schema, batch, first, count, &lines);
        if (status != PANTILE_OK) return pantile_refuse(call->context, status, pantile_message());
        fputs(lines, stdout);
    }
    return PANTILE_OK;
}

bool print_rows(invocation *call, opened *data, pantile_array *column) {
    struct ArrowArrayStream stream;
    struct ArrowSchema schema = {0};
    struct ArrowArray batch;
    if (!open_rows(call, data, column, "rows=root", &stream)) return false;
    pantile_status status = stream.get_schema(&stream, &schema)
                                ? pantile_refuse(call->context, PANTILE_E_MEMORY, "out of memory")
                                : PANTILE_OK;
    while (status == PANTILE_OK && !ferror(stdout) && !stream.get_next(&stream, &batch) && batch.release) {
        status = column ? print_batch(call, *schema.children, *batch.children) : print_batch(call, &schema, &batch);
        batch.release(&batch);
    }
    if (schema.release) schema.release(&schema);
    return end_rows(call, data, &stream);
}

static bool keep_batch(batch_list *kept, struct ArrowArray *batch) {
    struct ArrowArray *grown =
        kept->count & (kept->count + 1) ? kept->at : realloc(kept->at, 2 * (kept->count + 1) * sizeof *batch);
    if (!grown) return false;
    kept->at = grown;
    kept->at[kept->count++] = *batch;
    batch->release = NULL;
    return true;
}

bool visit_rows(invocation *call, opened *data, pantile_array *column, batch_list *kept, double *rows) {
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    if (!open_rows(call, data, column, NULL, &stream)) return false;
    for (*rows = 0; !stream.get_next(&stream, &batch) && batch.release;) {
        *rows += (double)batch.length;
        if (kept && !keep_batch(kept, &batch)) pantile_refuse(call->context, PANTILE_E_MEMORY, "out of memory");
        if (batch.release) batch.release(&batch);
    }
    *rows = sum_over_ranks(call, *rows);
    return end_rows(call, data, &stream);
}

void free_batches(batch_list *kept) {
    for (size_t i = 0; i < kept->count; i++) kept->at[i].release(&kept->at[i]);
    free(kept->at);
    *kept = (batch_list){0};
}
