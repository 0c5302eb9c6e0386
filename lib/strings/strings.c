/* Brings an Arrow column into rows for the kernels, and makes an Arrow column of their output. */
#include <stdlib.h>

#include "lib/base/utf8.h"
#include "lib/strings/kernels.h"
#include "lib/strings/search.h"
#include "lib/table/intake.h"

/* The parts of a column of views. */
typedef struct {
    pt_column views, source;
    const void *buffers[]; /* and then the sizes of the windows */
} viewed;

static void release_viewed(pt_column *column) {
    viewed *parts = column->private_data;
    pt_column_release(&parts->views);
    pt_column_release(&parts->source);
    free(parts);
    column->release = NULL;
}

/* Gives a column of views the bytes of `rows`, and takes over the `source` that owns them. */
static bool attach(pt_column *pieces, const pt_string_rows *rows, pt_column *source, pt_error *err) {
    int64_t first = pt_row_start(rows, 0), size = pt_row_start(rows, rows->count) - first;
    int64_t windows = pt_divide_up(size, PT_VIEW_WINDOW), buffers = windows + 3;
    viewed *parts = calloc(1, sizeof *parts + (size_t)(buffers + windows + 1) * sizeof(int64_t));
    if (!parts) return pt_fail_memory(err);
    parts->views = *pieces;
    parts->source = *source;
    source->release = NULL;
    int64_t *sizes = (int64_t *)(parts->buffers + buffers);
    for (int64_t i = 0; i < windows; i++) {
        parts->buffers[2 + i] = rows->bytes + first + i * PT_VIEW_WINDOW;
        sizes[i] = pt_min(size - i * PT_VIEW_WINDOW, PT_VIEW_WINDOW + INT32_MAX);
    }
    parts->buffers[1] = pieces->buffers[1];
    parts->buffers[buffers - 1] = sizes;
    *pieces = (pt_column){pieces->length, .n_buffers = buffers, .buffers = parts->buffers, .release = release_viewed,
                          .private_data = parts};
    return true;
}

static bool join_gathered(void *rows, const pt_part *part, int64_t *size, pt_error *err) {
    (void)rows, (void)err;
    *size = part->to;
    return true;
}

static void emit_gathered(void *argument, const pt_part *part, uint8_t *output) {
    const pt_string_rows *rows = argument;
    for (int64_t row = part->first_row, size; row < part->end_row; row++) {
        const uint8_t *cell = pt_column_cell((pt_form){.kind = PT_FORM_VIEWS}, rows->column, row, &size);
        int64_t start = rows->wide[row], from = pt_max(start, part->from);
        memcpy(output + from, cell + (from - start), (size_t)(pt_min(start + size, part->to) - from));
    }
}

/* Views may point anywhere, so their bytes are copied together. */
static bool gather(const pt_crew *crew, pt_string_rows *rows, pt_column *gathered, pt_error *err) {
    if (!pt_column_init(gathered, rows->count, 3, 0, err)) return false;
    int64_t *offsets = pt_column_resize(gathered, 1, (rows->count + 1) * PT_SIZEOF(int64_t));
    if (!offsets) return pt_fail_memory(err);
    offsets[0] = 0;
    for (int64_t row = 0, size; row < rows->count; row++) {
        pt_column_cell((pt_form){.kind = PT_FORM_VIEWS}, rows->column, row, &size);
        offsets[row + 1] = offsets[row] + size;
    }
    rows->wide = offsets;
    pt_sweep sweep = pt_sweep_plan(crew, rows, 1);
    if (!pt_sweep_run(&sweep, &(pt_stages){NULL, join_gathered, emit_gathered}, rows, gathered, err)) return false;
    rows->bytes = gathered->buffers[2];
    return true;
}

static bool find_rows(const pt_crew *crew, const pt_field *field, const pt_column *strings, pt_string_rows *rows,
                      pt_column *gathered, pt_error *err) {
    static const int64_t no_offsets[] = {0};
    pt_form form = pt_field_form(field);
    *rows =
        (pt_string_rows){strings, strings->length, no_offsets, NULL, (const uint8_t *)"", strpbrk(field->format, "uU")};
    if (form.kind != PT_FORM_BYTES && form.kind != PT_FORM_VIEWS)
        return pt_fail(err, PT_E_ARGUMENT, "'%s' holds neither strings nor binary, but Arrow's format '%s'%s",
                       field->name ? field->name : "", field->format, field->dictionary ? " with a dictionary" : "");
    if (field->n_children) return pt_fail(err, PT_E_ARGUMENT, "the schema of strings has no children");
    if (!pt_column_check(field, strings, 0, err)) return false;
    if (!rows->count) return true;
    if (form.kind == PT_FORM_VIEWS) return gather(crew, rows, gathered, err);
    rows->wide = form.width == 8 ? (const int64_t *)strings->buffers[1] + strings->offset : NULL;
    rows->narrow = (const int32_t *)strings->buffers[1] + strings->offset;
    if (strings->buffers[2]) rows->bytes = strings->buffers[2];
    return true;
}

static bool check_task(const pt_strings_task *task, bool is_text, pt_error *err) {
    const char *noun = task->verb == PT_STRINGS_SPLIT ? "delimiter" : "pattern";
    if (task->verb == PT_STRINGS_SPLIT && !task->needle.size)
        return pt_fail(err, PT_E_ARGUMENT, "the delimiter is empty");
    for (int i = 0; i < 2; i++, noun = "replacement") {
        pt_string span = i ? task->replacement : task->needle;
        if (span.size > PT_MAX_NEEDLE_BYTES) return pt_fail(err, PT_E_LIMIT, "the %s has more than 256 MiB", noun);
        if (is_text && !pt_is_utf8(span.bytes, span.size))
            return pt_fail(err, PT_E_ARGUMENT, "the %s is not UTF-8, and the strings are", noun);
    }
    return true;
}

static bool copy_nulls(pt_column *result, const pt_column *strings, pt_error *err) {
    if (!strings->length || !strings->null_count || !strings->buffers[0]) return true;
    int64_t size = pt_divide_up(strings->length, 8);
    uint8_t *bits = pt_column_resize(result, 0, size);
    if (!bits) return pt_fail_memory(err);
    memset(bits, 0, (size_t)size);
    for (int64_t row = 0; row < strings->length; row++) {
        bool valid = pt_column_bit(strings, 0, row);
        bits[row / 8] |= (uint8_t)(valid << row % 8);
        result->null_count += !valid;
    }
    return true;
}

/* Makes all of the result that does not depend on the matches. */
static bool start_result(pt_strings_call *call, const pt_field *field, pt_field *result_field, pt_column *result,
                         pt_error *err) {
    const pt_string_rows *rows = call->rows;
    bool splits = call->task->verb == PT_STRINGS_SPLIT, counts = call->task->verb == PT_STRINGS_COUNT;
    const char *format = splits ? "+L" : counts ? "l" : rows->is_text ? "U" : "Z";
    if (!pt_field_init(result_field, format, field->name ? field->name : "",
                       rows->column->null_count > 0 ? ARROW_FLAG_NULLABLE : field->flags & ARROW_FLAG_NULLABLE, splits,
                       err) ||
        !pt_column_init(result, rows->count, splits || counts ? 2 : 3, splits, err) ||
        !copy_nulls(result, rows->column, err))
        return false;
    int64_t *numbers = pt_column_resize(result, 1, (rows->count + 1) * PT_SIZEOF(int64_t));
    if (!numbers) return pt_fail_memory(err);
    numbers[0] = 0;
    call->numbers = numbers + !counts;
    call->target = splits ? result->children[0] : counts ? NULL : result;
    return !splits || (pt_field_init(result_field->children[0], rows->is_text ? "vu" : "vz", "element",
                                     ARROW_FLAG_NULLABLE, 0, err) &&
                       pt_column_init(call->target, 0, 2, 0, err));
}

bool pt_strings_run(const pt_crew *crew, const pt_strings_task *task, const pt_field *field, pt_column *strings,
                    pt_field *result_field, pt_column *result, pt_error *err) {
    pt_string_rows rows;
    pt_column gathered = {0};
    pt_strings_call call = {crew, task, &rows, NULL, NULL};
    *result_field = (pt_field){0};
    *result = (pt_column){0};
    bool ok = find_rows(crew, field, strings, &rows, &gathered, err) && check_task(task, rows.is_text, err) &&
              start_result(&call, field, result_field, result, err) &&
              (task->verb == PT_STRINGS_SUBSTITUTE ? pt_strings_regex : pt_strings_literal)(&call, err);
    if (ok && task->verb == PT_STRINGS_SPLIT) {
        result->children[0]->length = ((const int64_t *)result->buffers[1])[rows.count];
        ok = attach(result->children[0], &rows, gathered.release ? &gathered : strings, err);
        if (ok) pt_column_release(strings);
    }
    pt_column_release(&gathered);
    if (ok) return true;
    pt_field_release(result_field);
    pt_column_release(result);
    return false;
}
