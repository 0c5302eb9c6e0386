/* Reads columns for test_parquet_pages.py, and writes their buffers out as they are. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/table/column.h"
#include "support.h"

static void put(FILE *out, const void *bytes, int64_t size) {
    fwrite(&size, sizeof size, 1, out);
    if (size > 0) fwrite(bytes, 1, (size_t)size, out);
}

static void put_column(FILE *out, const pt_field *field, const pt_column *column) {
    pt_form form = pt_field_form(field);
    int64_t end = column->offset + column->length;
    put(out, (int64_t[]){column->length, column->null_count, column->offset, form.buffers}, 4 * 8);
    int64_t bytes = form.kind == PT_FORM_BYTES ? pt_column_start(form, column, column->length) : 0;
    for (int i = 0; i < form.buffers; i++) {
        int64_t size = i == 0 || form.kind == PT_FORM_BITS ? pt_divide_up(end, 8)
                       : i == 1                            ? (end + (form.kind != PT_FORM_FIXED)) * form.width
                                                           : bytes;
        put(out, column->buffers[i], column->buffers[i] ? size : -1);
    }
    for (int64_t i = 0; i < field->n_children; i++) put_column(out, field->children[i], column->children[i]);
}

/* Where it has numbers, those as doubles. */
static void put_cells(FILE *out, pantile_context *io, pantile_array *array, int64_t rows) {
    test_block block = slab_of(io, 1, &rows, 0);
    bool has_numbers = pantile_array_type(array) > 0;
    if (has_numbers) MUST(pantile_read(array, block.layout, PANTILE_F64, block.cells));
    put(out, block.cells, has_numbers ? 8 * rows : -1);
    block_free(&block);
}

/* Each line of columns.txt is a file, and its columns. */
static void read_columns(void) {
    pantile_context *io = start(getenv("TEST_OPTIONS"));
    FILE *list = fopen("columns.txt", "r"), *out = fopen("columns.bin", "w");
    EXPECT(list && out);
    for (char line[4096]; fgets(line, sizeof line, list);) {
        char *rest;
        pantile_dataset *dataset = open_dataset(io, strtok_r(line, " \n", &rest), PANTILE_READ);
        for (const char *name; (name = strtok_r(NULL, " \n", &rest));) {
            pantile_array *array = find(dataset, name);
            pt_field schema;
            pt_column rows;
            MUST(pantile_table_read(1, &array, NULL, &schema, &rows));
            put_column(out, schema.children[0], rows.children[0]);
            put_cells(out, io, array, rows.length);
            rows.release(&rows);
            schema.release(&schema);
        }
        MUST(pantile_close(&dataset));
    }
    EXPECT(!fclose(list) && !fclose(out));
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(read_columns)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
