/* Columns as Arrow's streams and arrays. `export` writes them out, for tests/test_tables.py to give to pyarrow. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/table/print.h"
#include "tests/mpi/support.h"

enum { MOST_COLUMNS = 512 };

static void put_schema(FILE *out, const pt_field *field) {
    fprintf(out, "[\"%s\", ", field->format);
    pt_print_string(out, (const uint8_t *)field->name, (int64_t)strlen(field->name));
    fprintf(out, ", %" PRId64, field->flags);
    for (int64_t i = 0; i < field->n_children; i++) {
        fputs(", ", out);
        put_schema(out, field->children[i]);
    }
    fputc(']', out);
}

static int64_t buffer_size(pt_form form, const pt_column *column, int buffer) {
    int64_t rows = column->offset + column->length;
    if (buffer == 0 || form.kind == PT_FORM_BITS) return pt_divide_up(rows, 8);
    if (buffer == 2) return column->buffers[1] ? pt_column_start(form, column, column->length) : 0;
    return (rows + (form.kind != PT_FORM_FIXED)) * form.width;
}

static void put_array(FILE *out, const pt_field *field, const pt_column *column) {
    EXPECT(column->release && column->n_children == field->n_children);
    fprintf(out, "[%" PRId64 ", %" PRId64 ", %" PRId64 ", [", column->length, column->null_count, column->offset);
    for (int i = 0; i < column->n_buffers; i++) {
        const uint8_t *bytes = column->buffers[i];
        fprintf(out, "%s%s", i ? ", " : "", bytes ? "\"" : "null");
        for (int64_t at = 0, size = bytes ? buffer_size(pt_field_form(field), column, i) : 0; at < size; at++)
            fprintf(out, "%02x", bytes[at]);
        if (bytes) fputc('"', out);
    }
    fputc(']', out);
    for (int64_t i = 0; i < field->n_children; i++) {
        fputs(", ", out);
        put_array(out, field->children[i], column->children[i]);
    }
    fputc(']', out);
}

/* The schema, the whole, and then each batch. */
static void put_table(FILE *out, int32_t count, pantile_array **columns, const char *options) {
    pt_field schema, streamed;
    pt_column rows;
    struct ArrowArrayStream stream;
    MUST(pantile_table_read(count, columns, options, &schema, &rows));
    MUST(pantile_table_stream(count, columns, options, &stream));
    EXPECT(!stream.get_schema(&stream, &streamed) && pt_field_equal(&schema, &streamed));
    fputc('[', out);
    put_schema(out, &schema);
    while (rows.release) {
        fputs(", ", out);
        put_array(out, &schema, &rows);
        rows.release(&rows);
        EXPECT(!stream.get_next(&stream, &rows));
    }
    fputs("]\n", out);
    stream.release(&stream);
    streamed.release(&streamed);
    schema.release(&schema);
}

/* Each line of requests.txt has a URI, a selection, conditions, options and columns, between tabs. The conditions are
 * between semicolons, and go to the columns in turn. */
static void export(void) {
    char name[32], *line = NULL;
    size_t room;
    snprintf(name, sizeof name, "rank%d.json", rank);
    FILE *in = fopen("requests.txt", "r"), *out = fopen(name, "w");
    EXPECT(in && out);
    pantile_context *io = start("compute_threads=2");
    while (in && out && getline(&line, &room, in) > 0) {
        char *rest = line, *uri = strsep(&rest, "\t"), *selection = strsep(&rest, "\t");
        char *conditions = strsep(&rest, "\t"), *options = strsep(&rest, "\t");
        pantile_dataset *dataset = open_dataset(io, uri, PANTILE_READ);
        pantile_array *columns[MOST_COLUMNS];
        int32_t count = 0;
        for (; *rest && count < MOST_COLUMNS; count++) {
            const char *condition = strsep(&conditions, ";");
            MUST(pantile_select(find(dataset, strsep(&rest, "\t\n")), selection, &columns[count]));
            if (condition && *condition) MUST(pantile_where(columns[count], condition, NULL, &columns[count]));
        }
        put_table(out, count, columns, options);
        MUST(pantile_table_check(dataset));
        MUST(pantile_close(&dataset));
    }
    EXPECT(pantile_counter(io, "peak_memory") <= pantile_counter(io, "memory"));
    MUST(pantile_finalize(&io));
    free(line);
    EXPECT(in && !fclose(in));
    EXPECT(out && !fclose(out));
}

static void lifetimes(void) {
    pantile_context *io = start("compute_threads=2");
    pantile_dataset *dataset = open_dataset(io, "table.zarr", PANTILE_UPDATE);
    pantile_array *columns[] = {find(dataset, "id"), find(dataset, "name")};
    struct ArrowArrayStream early, late;
    pt_column batch, moved;
    pt_field schema;
    MUST(pantile_table_stream(2, columns, "rows=all", &early));
    EXPECT(!early.get_next(&early, &batch) && batch.length > 0);
    FAILS(pantile_rollback(dataset), PANTILE_E_STATE, "iterators");
    early.release(&early);
    EXPECT(!early.release);
    MUST(pantile_rollback(dataset));

    moved = *batch.children[0];
    batch.children[0]->release = NULL;
    batch.release(&batch);
    MUST(pantile_table_stream(2, columns, "rows=all", &late));
    EXPECT(!late.get_next(&late, &batch));
    MUST(pantile_close(&dataset));
    MUST(pantile_finalize(&io));
    EXPECT(((const int64_t *)moved.buffers[1])[5] == 5 && ((const int64_t *)batch.children[0]->buffers[1])[7] == 7);
    moved.release(&moved);
    batch.release(&batch);
    EXPECT(late.get_next(&late, &batch) == EINVAL && !batch.release && strstr(late.get_last_error(&late), "closed"));
    EXPECT(!late.get_schema(&late, &schema) && !strcmp(schema.children[1]->name, "name"));
    schema.release(&schema);
    late.release(&late);
}

/* The last tile of `name` is damaged. */
static void failures(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "table.zarr", PANTILE_READ);
    pantile_array *columns[] = {find(dataset, "id"), find(dataset, "name")};
    struct ArrowArrayStream stream;
    pt_column rows;
    pt_field schema;
    FAILS(pantile_table_read(2, columns, NULL, &schema, &rows), PANTILE_E_DAMAGED, "table.zarr/name/c/");
    EXPECT(!schema.release && !rows.release);
    MUST(pantile_table_stream(2, columns, NULL, &stream));
    int code;
    while (!(code = stream.get_next(&stream, &rows)) && rows.release) rows.release(&rows);
    EXPECT(code == (rank == ranks - 1 ? EIO : 0) && !stream.get_last_error(&stream) == !code);
    EXPECT(stream.get_next(&stream, &rows) == code && !rows.release);
    stream.release(&stream);
    FAILS(pantile_table_check(dataset), PANTILE_E_DAMAGED, "table.zarr/name/c/");
    MUST(pantile_table_check(dataset));

    FAILS(pantile_table_stream(2, columns, rank ? "rows=all" : NULL, &stream), PANTILE_E_MISMATCH, "'rows'");
    FAILS(pantile_table_stream(rank ? 1 : 2, columns, NULL, &stream), PANTILE_E_MISMATCH, "'columns'");
    FAILS(pantile_table_stream(2, columns, NULL, rank ? &stream : NULL), PANTILE_E_ARGUMENT, "is NULL");
    MUST(pantile_select(columns[1], "1:", &columns[1]));
    FAILS(pantile_table_stream(2, columns, NULL, &stream), PANTILE_E_ARGUMENT, "it has 999 rows, and 'id' has 1000");
    MUST(pantile_reduce(columns[0], "sum", NULL, &columns[1]));
    FAILS(pantile_table_stream(2, columns, NULL, &stream), PANTILE_E_ARGUMENT, "a reduction is no column");
    columns[1] = find(dataset, "grid");
    FAILS(pantile_table_stream(2, columns, NULL, &stream), PANTILE_E_ARGUMENT, "one dimension");
    columns[1] = find(dataset, "wave");
    FAILS(pantile_table_stream(2, columns, NULL, &stream), PANTILE_E_UNSUPPORTED, "complex64");
    EXPECT(!stream.release);
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {{"export", export}, {"lifetimes", lifetimes}, {"failures", failures}};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
