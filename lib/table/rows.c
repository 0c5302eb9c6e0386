#include "lib/table/rows.h"

#include <stdlib.h>

#include "lib/base/numbers.h"

static uint8_t *reserve(pt_builder *builder, int buffer, int64_t size, pt_error *err) {
    uint8_t *bytes = (uint8_t *)builder->column.buffers[buffer];
    if (bytes && size <= builder->capacity[buffer]) return bytes;
    builder->capacity[buffer] = pt_max(size, 2 * builder->capacity[buffer]);
    bytes = pt_column_resize(&builder->column, buffer, builder->capacity[buffer]);
    if (!bytes) pt_error_set(err, PT_E_MEMORY, "out of memory");
    return bytes;
}

static bool has_offsets(pt_form form) {
    return form.kind == PT_FORM_BYTES || form.kind == PT_FORM_LIST;
}

bool pt_builder_init(pt_builder *builder, const pt_field *field, pt_error *err) {
    pt_form form = pt_field_form(field);
    *builder = (pt_builder){.form = form};
    if (form.kind == PT_FORM_OTHER || form.kind == PT_FORM_VIEWS)
        return pt_fail(err, PT_E_UNSUPPORTED, "rows of the Arrow format '%s' cannot be copied", field->format);
    if (!pt_column_init(&builder->column, 0, form.buffers, field->n_children, err)) return false;
    for (int buffer = 1; buffer < form.buffers; buffer++) {
        uint8_t *bytes = reserve(builder, buffer, sizeof(int64_t), err);
        if (!bytes) return false;
        pt_store64(bytes, 0);
    }
    builder->children = calloc((size_t)field->n_children + 1, sizeof *builder);
    if (!builder->children) return pt_fail_memory(err);
    for (int64_t i = 0; i < field->n_children; i++)
        if (!pt_builder_init(&builder->children[i], field->children[i], err)) return false;
    return true;
}

void pt_builder_free(pt_builder *builder) {
    for (int64_t i = 0; builder->children && i < builder->column.n_children; i++)
        pt_builder_free(&builder->children[i]);
    free(builder->children);
    pt_column_release(&builder->column);
    *builder = (pt_builder){0};
}

/* Writes bits from `at` on, with zeros after them, and gives how many are set. Without `from`, all are. */
static int64_t put_bits(uint8_t *bits, int64_t at, const uint8_t *from, int64_t first, int64_t count) {
    enum { AT_ONCE = 56 };
    int64_t set = 0;
    for (int64_t end = first + count; first < end; first += AT_ONCE, at += AT_ONCE) {
        int64_t some = pt_min(AT_ONCE, end - first);
        uint64_t word = UINT64_MAX;
        if (from) memcpy(&word, from + first / 8, (size_t)pt_divide_up(first % 8 + some, 8));
        word = word >> first % 8 & ((UINT64_C(1) << some) - 1);
        set += __builtin_popcountll(word);
        pt_store64(bits + at / 8, word << at % 8 | (at % 8 ? bits[at / 8] & ((1U << at % 8) - 1) : 0));
    }
    return set;
}

/* There are no bits until a column with nulls comes. */
static bool append_validity(pt_builder *builder, const pt_column *from, int64_t first, int64_t count, pt_error *err) {
    pt_column *column = &builder->column;
    const uint8_t *given = from->null_count ? from->buffers[0] : NULL, *had = column->buffers[0];
    if (!given && !had) return true;
    uint8_t *bits = reserve(builder, 0, pt_divide_up(column->length + count, 8), err);
    if (!bits) return false;
    if (!had) put_bits(bits, 0, NULL, 0, column->length);
    column->null_count += count - put_bits(bits, column->length, given, from->offset + first, count);
    return true;
}

static bool append_offsets(pt_builder *builder, const pt_column *from, int64_t first, int64_t end, pt_error *err) {
    pt_form form = builder->form;
    int64_t length = builder->column.length, count = end - first;
    int64_t shift = pt_column_start(form, &builder->column, length) - pt_column_start(form, from, first);
    if (form.width == 4 && pt_column_start(form, from, end) + shift > INT32_MAX)
        return pt_fail(err, PT_E_LIMIT, "one array cannot have more than %d entries of maps; take batches", INT32_MAX);
    void *offsets = reserve(builder, 1, (length + count + 1) * form.width, err);
    if (!offsets) return false;
    const void *given = from->buffers[1];
    first += from->offset;
    for (int64_t i = 1; form.width == 8 && i <= count; i++)
        ((int64_t *)offsets)[length + i] = ((const int64_t *)given)[first + i] + shift;
    for (int64_t i = 1; form.width == 4 && i <= count; i++)
        ((int32_t *)offsets)[length + i] = (int32_t)(((const int32_t *)given)[first + i] + shift);
    return true;
}

static bool append_cells(pt_builder *builder, const pt_column *from, int64_t first, int64_t end, pt_error *err) {
    pt_form form = builder->form;
    pt_column *column = &builder->column;
    if (form.kind == PT_FORM_BITS) {
        uint8_t *bits = reserve(builder, 1, pt_divide_up(column->length + end - first, 8), err);
        if (bits) put_bits(bits, column->length, from->buffers[1], from->offset + first, end - first);
        return bits != NULL;
    }
    if (has_offsets(form) && !append_offsets(builder, from, first, end, err)) return false;
    int64_t low = pt_column_start(form, from, first), high = pt_column_start(form, from, end);
    for (int64_t i = 0; i < column->n_children; i++)
        if (!pt_builder_append(&builder->children[i], from->children[i], low, high, err)) return false;
    if (low == high || (form.kind != PT_FORM_FIXED && form.kind != PT_FORM_BYTES)) return true;
    int64_t used = pt_column_start(form, column, column->length);
    uint8_t *bytes = reserve(builder, form.buffers - 1, used + high - low, err);
    if (bytes) memcpy(bytes + used, (const uint8_t *)from->buffers[form.buffers - 1] + low, (size_t)(high - low));
    return bytes != NULL;
}

bool pt_builder_append(pt_builder *builder, const pt_column *from, int64_t first, int64_t end, pt_error *err) {
    if (first == end) return true;
    if (builder->form.kind == PT_FORM_NULL)
        builder->column.null_count += end - first;
    else if (!append_validity(builder, from, first, end - first, err) || !append_cells(builder, from, first, end, err))
        return false;
    builder->column.length += end - first;
    return true;
}

bool pt_builder_append_bytes(pt_builder *builder, pt_form form, const pt_column *from, int64_t first, int64_t end,
                             pt_error *err) {
    if (first == end || form.width == builder->form.width) return pt_builder_append(builder, from, first, end, err);
    pt_column *column = &builder->column;
    int64_t *offsets = (int64_t *)reserve(builder, 1, (column->length + end - first + 1) * PT_SIZEOF(int64_t), err);
    if (!offsets || !append_validity(builder, from, first, end - first, err)) return false;
    for (int64_t size; first < end; first++, column->length++) {
        const uint8_t *cell = pt_column_cell(form, from, first, &size);
        int64_t used = offsets[column->length];
        uint8_t *bytes = reserve(builder, 2, used + size, err);
        if (!bytes) return false;
        memcpy(bytes + used, cell, (size_t)size);
        offsets[column->length + 1] = used + size;
    }
    return true;
}

bool pt_builder_finish(pt_builder *builder, pt_column *column, pt_error *err) {
    pt_column *own = &builder->column;
    pt_form form = builder->form;
    for (int64_t i = 0; i < own->n_children; i++)
        if (!pt_builder_finish(&builder->children[i], own->children[i], err)) return false;
    bool has_bytes = form.kind == PT_FORM_FIXED || form.kind == PT_FORM_BYTES;
    if (has_bytes && !pt_column_resize(own, form.buffers - 1, pt_column_start(form, own, own->length)))
        return pt_fail_memory(err);
    *column = *own;
    own->release = NULL;
    return true;
}

/* With no branch on the mask, which may be as good as random. Each cell is written, and then kept or not. */
static inline int64_t compact(uint8_t *to, const uint8_t *from, pt_rows rows, int64_t width) {
    int64_t kept = 0;
    for (int64_t i = 0; i < rows.count; i++) {
        memcpy(to + kept * width, from + i * rows.step * width, (size_t)width);
        kept += !rows.mask || rows.mask[i];
    }
    return kept;
}

static bool take_numbers(pt_builder *builder, const pt_column *from, pt_rows rows, pt_error *err) {
    int64_t width = builder->form.width;
    uint8_t *to = reserve(builder, 1, rows.count * width, err);
    const uint8_t *first = (const uint8_t *)from->buffers[1] + pt_column_start(builder->form, from, rows.first);
    if (to) builder->column.length = width == 4 ? compact(to, first, rows, 4) : compact(to, first, rows, 8);
    return to != NULL;
}

static bool take_runs(pt_builder *builder, const pt_column *from, pt_rows rows, pt_error *err) {
    for (int64_t i = 0, run; i < rows.count; i += run) {
        run = 1;
        if (rows.mask && !rows.mask[i]) continue;
        if (rows.step == 1 && !rows.mask) run = rows.count;
        while (rows.step == 1 && i + run < rows.count && rows.mask[i + run]) run++;
        int64_t first = rows.first + i * rows.step;
        if (!pt_builder_append(builder, from, first, first + run, err)) return false;
    }
    return true;
}

bool pt_column_take(const pt_field *field, const pt_column *from, pt_rows rows, pt_column *taken, pt_error *err) {
    pt_builder builder;
    bool ok = pt_builder_init(&builder, field, err);
    pt_form form = builder.form;
    bool plain = form.kind == PT_FORM_FIXED && (form.width == 4 || form.width == 8) && !from->null_count && rows.count;
    ok = ok && (plain ? take_numbers : take_runs)(&builder, from, rows, err) && pt_builder_finish(&builder, taken, err);
    pt_builder_free(&builder);
    return ok;
}
