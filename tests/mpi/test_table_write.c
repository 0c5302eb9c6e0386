/* Makes the calls that script.RANK lists, with the Arrow arrays in it, and writes their outcomes to log.RANK. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/table/column.h"
#include "tests/mpi/support.h"

static FILE *script;

/* Each buffer has its own block, so that a sanitizer sees a read past it. */
static struct {
    void *at[1 << 16];
    int count;
} blocks;

static void *block(int64_t size) {
    EXPECT(blocks.count < PT_COUNT(blocks.at));
    return blocks.at[blocks.count++] = calloc((size_t)(size ? size : 1), 1);
}

static int64_t number(void) {
    int64_t value;
    EXPECT(fread(&value, sizeof value, 1, script) == 1);
    return value;
}

static char *bytes(void) {
    int64_t size = number();
    char *read = size < 0 ? NULL : block(size);
    EXPECT(size <= 0 || fread(read, (size_t)size, 1, script) == 1);
    return read;
}

static void forget_field(pt_field *field) {
    field->release = NULL;
}

static void forget_column(pt_column *column) {
    column->release = NULL;
}

static pt_field *read_field(void) {
    pt_field *field = block(sizeof *field);
    field->release = forget_field;
    field->format = bytes();
    field->name = bytes();
    field->metadata = bytes();
    field->flags = number();
    field->dictionary = number() ? read_field() : NULL;
    field->n_children = number();
    field->children = (pt_field **)block(8 * field->n_children);
    for (int64_t i = 0; i < field->n_children; i++) field->children[i] = read_field();
    return field;
}

static pt_column *read_column(void) {
    if (!number()) return NULL;
    pt_column *column = block(sizeof *column);
    column->release = forget_column;
    int64_t *numbers[] = {&column->length, &column->null_count, &column->offset, &column->n_buffers,
                          &column->n_children};
    for (int i = 0; i < PT_COUNT(numbers); i++) *numbers[i] = number();
    column->buffers = (const void **)block(8 * column->n_buffers);
    column->children = (pt_column **)block(8 * column->n_children);
    for (int64_t i = 0; i < column->n_buffers; i++) column->buffers[i] = bytes();
    for (int64_t i = 0; i < column->n_children; i++) column->children[i] = read_column();
    column->dictionary = read_column();
    return column;
}

typedef struct {
    pt_field *schema;
    int64_t count, next;
    pt_column *batches[256]; /* NULL for a failure */
} listed_stream;

static int get_schema(struct ArrowArrayStream *stream, pt_field *schema) {
    *schema = *((listed_stream *)stream->private_data)->schema;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, pt_column *batch) {
    listed_stream *list = stream->private_data;
    const pt_column *next = list->next < list->count ? list->batches[list->next++] : &(pt_column){0};
    if (next) *batch = *next;
    return next ? 0 : EIO;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return "the source ran dry";
}

static void release(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

static pantile_status write_stream(pantile_dataset *dataset, const char *options) {
    listed_stream list = {.schema = read_field()};
    list.count = number();
    for (int64_t i = 0; i < list.count; i++) list.batches[i] = read_column();
    return pantile_table_append_stream(
        dataset, &(struct ArrowArrayStream){get_schema, get_next, get_last_error, release, &list}, options);
}

static pantile_status make_call(pantile_context *io, pantile_dataset **dataset, const char *verb, const char *text) {
    if (!strcmp(verb, "open")) {
        pantile_mode mode = (pantile_mode)number();
        return pantile_open(io, text, mode, bytes(), dataset);
    }
    if (!strcmp(verb, "attributes")) return pantile_attribute_set_json(*dataset, NULL, NULL, text);
    if (!strcmp(verb, "commit")) return pantile_commit(*dataset);
    if (!strcmp(verb, "rollback")) return pantile_rollback(*dataset);
    if (!strcmp(verb, "close")) return pantile_close(dataset);
    if (!strcmp(verb, "write")) return write_stream(*dataset, text);
    if (!strcmp(verb, "die")) raise(SIGKILL);
    pt_field *schema = read_field();
    return pantile_table_append(*dataset, schema, read_column(), text);
}

static void follow_script(void) {
    char name[32];
    snprintf(name, sizeof name, "script.%d", rank);
    EXPECT((script = fopen(name, "rb")) != NULL);
    snprintf(name, sizeof name, "log.%d", rank);
    FILE *log = fopen(name, "w");
    EXPECT(log != NULL);
    pantile_context *io = start(bytes());
    pantile_dataset *dataset = NULL;
    for (const char *verb; (verb = bytes());) {
        pantile_status status = make_call(io, &dataset, verb, bytes());
        fprintf(log, "%s\n", status ? pantile_message() : "");
        while (blocks.count) free(blocks.at[--blocks.count]);
    }
    fprintf(log, "%.0f %.0f\n", pantile_counter(io, "peak_memory"), pantile_counter(io, "bytes_stored_raw"));
    MUST(pantile_finalize(&io));
    fclose(log);
    fclose(script);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {{"follow_script", follow_script}};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
