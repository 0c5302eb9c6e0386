#include "rewriter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { ROW_BYTES = 24 };

/* A batch of the source, and the number of those that use it. */
struct source_batch {
    struct ArrowArray rows;
    atomic_int users;
};

/* Some of its rows, with results in the place of its strings. */
typedef struct {
    source_batch *source;
    struct ArrowArray columns[]; /* and then pointers to them */
} slice;

static void release_borrowed(struct ArrowArray *column) {
    column->release = NULL;
}

static struct ArrowArray borrow(const struct ArrowArray *column, int64_t first, int64_t count) {
    struct ArrowArray part = *column;
    part.offset += first;
    part.length = count;
    part.null_count = column->null_count ? -1 : 0;
    part.release = release_borrowed;
    return part;
}

pantile_status run_kernel(const invocation *call, const kernel *chosen, const struct ArrowSchema *schema,
                          const struct ArrowArray *column, int64_t first_row, struct ArrowSchema *type,
                          struct ArrowArray *result) {
    char options[OPTION_TEXT + 32];
    snprintf(options, sizeof options, "%s first_row=%" PRId64, chosen->options, first_row);
    struct ArrowArray strings = borrow(column, 0, column->length);
    if (chosen->replacement)
        return pantile_strings_replace(call->context, schema, &strings, chosen->pattern, -1, chosen->replacement, -1,
                                       options, type, result);
    return strcmp(chosen->verb, "split")
               ? pantile_strings_count(call->context, schema, &strings, chosen->pattern, -1, options, type, result)
               : pantile_strings_split(call->context, schema, &strings, chosen->pattern, -1, options, type, result);
}

bool is_searched(const invocation *call, const struct ArrowSchema *column) {
    return !strcmp(column->format, "U") || (!strcmp(column->format, "Z") && flag_value(call, "var"));
}

int64_t bytes_of_strings(const struct ArrowArray *column, int64_t first, int64_t end) {
    const int64_t *offsets = column->buffers[1];
    return first < end ? offsets[column->offset + end] - offsets[column->offset + first] : 0;
}

static void let_go(source_batch **batch) {
    if (*batch && --(*batch)->users == 0) {
        if ((*batch)->rows.release) (*batch)->rows.release(&(*batch)->rows);
        free(*batch);
    }
    *batch = NULL;
}

static void release_slice(struct ArrowArray *rows) {
    slice *parts = rows->private_data;
    for (struct ArrowArray *column = parts->columns; column < parts->columns + rows->n_children; column++)
        if (column->release) column->release(column);
    let_go(&parts->source);
    free(parts);
    rows->release = NULL;
}

/* The writer's next step then fails on all ranks. */
static int give_up(const rewriter *self, pantile_status status, const char *message) {
    pantile_refuse(self->call->context, status, message);
    return EIO;
}

/* One row, and as many more as have room for their largest result. */
static int64_t count_slice_rows(const rewriter *self) {
    const struct ArrowArray *rows = &self->batch->rows;
    int64_t end = self->next_row;
    for (int64_t bytes = 0; end < rows->length; end++) {
        for (int64_t i = 0; i < rows->n_children; i++)
            if (is_searched(self->call, self->schema.children[i]))
                bytes += ROW_BYTES + bytes_of_strings(rows->children[i], end, end + 1);
        if (bytes > self->slice_bytes && end > self->next_row) break;
    }
    return end - self->next_row;
}

static int rewrite_column(const rewriter *self, const struct ArrowSchema *schema, struct ArrowArray *column) {
    struct ArrowSchema type;
    struct ArrowArray strings = *column;
    int64_t position = pantile_table_position(&self->source);
    bool sifted = flag_value(self->call, "where");
    pantile_status status = run_kernel(self->call, &self->kernel, schema, &strings,
                                       self->next_row + (sifted ? 0 : position), &type, column);
    if (status == PANTILE_OK) {
        type.release(&type);
        return 0;
    }
    char message[OPTION_TEXT], among[96] = "";
    if (sifted) snprintf(among, sizeof among, ", among the rows from %" PRId64 " on that pass", position);
    snprintf(message, sizeof message, "'%s'%s: %s", schema->name, among, pantile_message());
    return give_up(self, status, message);
}

static int cut_slice(rewriter *self, struct ArrowArray *rows) {
    static const void *no_nulls[1];
    int64_t columns = self->schema.n_children, count = count_slice_rows(self);
    slice *parts = calloc(1, sizeof *parts + (size_t)columns * (sizeof *parts->columns + sizeof(void *)));
    if (!parts) return give_up(self, PANTILE_E_MEMORY, "out of memory");
    parts->source = self->batch;
    parts->source->users++;
    *rows = (struct ArrowArray){count,
                                .n_buffers = 1,
                                .n_children = columns,
                                .buffers = no_nulls,
                                .children = (struct ArrowArray **)(parts->columns + columns),
                                .release = release_slice,
                                .private_data = parts};
    int failure = 0;
    for (int64_t i = 0; i < columns && !failure; i++) {
        rows->children[i] = &parts->columns[i];
        parts->columns[i] = borrow(self->batch->rows.children[i], self->next_row, count);
        if (is_searched(self->call, self->schema.children[i]))
            failure = rewrite_column(self, self->schema.children[i], &parts->columns[i]);
    }
    self->next_row += count;
    if (failure) release_slice(rows);
    return failure;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *rows) {
    rewriter *self = stream->private_data;
    *rows = (struct ArrowArray){0};
    if (!self->batch) {
        if (!(self->batch = calloc(1, sizeof *self->batch))) return give_up(self, PANTILE_E_MEMORY, "out of memory");
        self->batch->users = 1;
        self->next_row = 0;
        int failure = self->source.get_next(&self->source, &self->batch->rows);
        if (failure || !self->batch->rows.release) {
            let_go(&self->batch);
            return failure;
        }
    }
    int failure = cut_slice(self, rows);
    if (self->next_row == self->batch->rows.length) let_go(&self->batch);
    return failure;
}

static void release_borrowed_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    *schema = ((rewriter *)stream->private_data)->results;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return pantile_message();
}

static void release_rewriter(struct ArrowArrayStream *stream) {
    rewriter *self = stream->private_data;
    let_go(&self->batch);
    for (int64_t i = 0; i < self->results.n_children; i++) {
        struct ArrowSchema *type = self->results.children[i];
        if (type != self->schema.children[i] && type->release) type->release(type);
    }
    free((void *)self->results.children);
    if (self->schema.release) self->schema.release(&self->schema);
    if (self->source.release) self->source.release(&self->source);
    stream->release = NULL;
}

struct ArrowArrayStream stream_of(rewriter *self) {
    return (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_rewriter, self};
}

bool find_result_types(rewriter *self, const opened *source) {
    invocation *call = self->call;
    bool described = self->source.get_schema(&self->source, &self->schema) == 0;
    int64_t columns = described ? self->schema.n_children : 0, searched = 0;
    struct ArrowSchema **children = calloc((size_t)columns + 1, sizeof(void *) + sizeof(struct ArrowSchema));
    self->results = (struct ArrowSchema){"+s", "", .children = children, .release = release_borrowed_schema};
    if (!all_ranks(call, described && children) || !children) return fail(call, "out of memory");
    for (int64_t i = 0; i < columns; i++) {
        children[self->results.n_children++] = self->schema.children[i];
        if (!is_searched(call, children[i])) continue;
        children[i] = (struct ArrowSchema *)(children + columns) + i;
        struct ArrowArray none = {.n_buffers = 3, .buffers = (const void *[3]){0}}, result;
        pantile_status status =
            run_kernel(call, &self->kernel, self->schema.children[i], &none, 0, children[i], &result);
        if (status == PANTILE_OK) result.release(&result);
        if (!check_each_rank(call, status)) return false;
        searched++;
    }
    return searched || fail(call, "%s has no column of strings%s", source->name,
                            flag_value(call, "var") ? " among those named" : "; --var names one of binary");
}
