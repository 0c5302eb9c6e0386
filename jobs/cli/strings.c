/* The string kernels between a table's stream and a writer. */
#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { VIEW_BYTES = 16, ROW_BYTES = 24, SLICES_IN_BUDGET = 8 };

/* A batch of the source, and the number of those that use it. */
typedef struct {
    struct ArrowArray rows;
    atomic_int users;
} source_batch;

/* Some of its rows, with results in the place of its strings. */
typedef struct {
    source_batch *source;
    struct ArrowArray columns[]; /* and then pointers to them */
} slice;

typedef struct {
    invocation *call;
    kernel kernel;
    struct ArrowArrayStream source;
    struct ArrowSchema schema, results; /* the second has its children's types from the kernel or from the first */
    source_batch *batch;
    int64_t next_row, slice_bytes;
} rewriter;

bool choose_kernel(invocation *call, kernel *chosen) {
    const char *delimiter = flag_value(call, "delimiter"), *pattern = flag_value(call, "pattern");
    *chosen = (kernel){strchr(call->command->name, ' ') + 1, delimiter ? delimiter : pattern,
                       flag_value(call, "replacement"), ""};
    collect_options(call, "strings", NULL, chosen->options);
    if (delimiter && pattern) return wrong_call(call, "--delimiter and --pattern are the same; give one");
    if (!chosen->pattern)
        return wrong_call(call, "%s needs --%s", call->command->name,
                          strcmp(chosen->verb, "split") ? "pattern" : "delimiter");
    return chosen->replacement || strcmp(chosen->verb, "replace") != 0 ||
           wrong_call(call, "strings replace needs --replacement, which may be ''");
}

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

/* Runs the kernel on no rows, which also finds a malformed pattern before anything is written. */
static bool find_result_types(rewriter *self, const opened *source) {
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

static bool open_stream(rewriter *self, opened *source) {
    invocation *call = self->call;
    pantile_array *only = NULL;
    return (!flag_value(call, "var") || flag_value_at(call, "var", 1) || find_selection(call, source, &only)) &&
           open_rows(call, source, only, "rows=even", &self->source);
}

/* The bytes of result that one of a string can make. A regular expression's groups are taken to be used once. */
static double most_growth(const invocation *call, const kernel *chosen) {
    double pattern = flag_value(call, "regex") || !*chosen->pattern ? 1 : (double)strlen(chosen->pattern);
    double added = chosen->replacement             ? (double)strlen(chosen->replacement)
                   : strcmp(chosen->verb, "split") ? 0
                                                   : VIEW_BYTES;
    return 1 + added / pattern;
}

static bool retype_for_pandas(const rewriter *self, json_object *column) {
    const char *name = json_object_get_string(member_of(column, "field_name"));
    bool splits = !strcmp(self->kernel.verb, "split");
    for (int64_t i = 0; name && i < self->schema.n_children; i++) {
        const struct ArrowSchema *old = self->schema.children[i];
        if (strcmp(old->name, name) != 0 || !is_searched(self->call, old)) continue;
        const char *type = !splits ? "int64" : *old->format == 'U' ? "list[unicode]" : "list[bytes]";
        return !json_object_object_add(column, "pandas_type", json_object_new_string(type)) &&
               !json_object_object_add(column, "numpy_type", json_object_new_string(splits ? "object" : "int64")) &&
               !json_object_object_add(column, "metadata", NULL);
    }
    return true;
}

/* Its key has the index, and each column's type in a text of JSON. */
static bool correct_pandas(const rewriter *self, const opened *source, const opened *target) {
    invocation *call = self->call;
    const char *text =
        json_object_get_string(member_of(member_of(member_of(source->groups, ""), "attributes"), "pandas"));
    json_object *frame = text ? json_tokener_parse(text) : NULL, *columns = member_of(frame, "columns");
    bool ok = true, is_list = json_object_is_type(columns, json_type_array);
    for (size_t i = 0; ok && is_list && i < json_object_array_length(columns); i++)
        ok = retype_for_pandas(self, json_object_array_get_idx(columns, i));
    ok = (all_ranks(call, ok) || fail(call, "out of memory")) &&
         (!is_list ||
          check(call, pantile_attribute_set_text(target->dataset, NULL, "pandas", json_object_to_json_string(frame))));
    json_object_put(frame);
    return ok;
}

/* Some keys describe the columns' types, and their readers believe them. */
static bool keep_metadata(const rewriter *self, const opened *source, const opened *target) {
    static const char *const typed[] = {"org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema",
                                        "iceberg.schema", "huggingface"};
    invocation *call = self->call;
    if (is_bare(source) || !holds_groups(target)) return true;
    bool ok = copy_attributes(call, source, target, "");
    if (self->kernel.replacement) return ok;
    for (int i = 0; ok && i < COUNT(typed); i++)
        ok = check(call, pantile_attribute_set_json(target->dataset, NULL, typed[i], NULL));
    return ok && correct_pandas(self, source, target);
}

bool run_strings(invocation *call) {
    rewriter self = {.call = call};
    if (!choose_kernel(call, &self.kernel)) return false;
    self.slice_bytes =
        (int64_t)(pantile_counter(call->context, "memory") / SLICES_IN_BUDGET / most_growth(call, &self.kernel));
    char options[OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_rewriter, &self};
    opened source, target = {0};
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &source) && open_stream(&self, &source) &&
              find_result_types(&self, &source) && create_target(call, call->operands[1], &target) &&
              keep_metadata(&self, &source, &target) &&
              check(call, pantile_table_append_stream(target.dataset, &stream, options)) &&
              check(call, pantile_table_check(source.dataset));
    double nulls = ok ? sum_over_ranks(call, pantile_counter(call->context, "nulls_emptied")) : 0;
    if (nulls > 0) warn(call, "%.0f nulls became empty strings", nulls);
    release_rewriter(&stream);
    ok = close_dataset(call, &target, true, ok);
    return close_dataset(call, &source, false, ok);
}
