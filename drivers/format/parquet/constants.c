/* Columns that no pages hold. */
#include "drivers/format/parquet/table.h"

static uint8_t *add_zeros(pt_column *column, int buffer, int64_t size, int64_t *room, pt_error *err) {
    uint8_t *bytes = size <= *room ? pt_column_resize(column, buffer, size) : NULL;
    if (!bytes) {
        pt_error_set(err, PT_E_MEMORY, "its %s take more memory than it may have", pt_phrase_size(size).text);
        return NULL;
    }
    *room -= size;
    return memset(bytes, 0, (size_t)size);
}

static bool add_cells(pt_column *column, int buffer, int64_t width, const pt_bytes *value, int64_t *room,
                      pt_error *err) {
    int64_t size = pt_times(column->length, width);
    uint8_t *cells = add_zeros(column, buffer, size, room, err);
    if (!cells || !value || !size) return cells != NULL;
    memcpy(cells, value->bytes, (size_t)width);
    for (int64_t done = width; done < size; done *= 2) memcpy(cells + done, cells, (size_t)pt_min(done, size - done));
    return true;
}

bool pt_pq_repeat(const pt_field *field, const pt_bytes *value, int64_t rows, int64_t *room, pt_column *column,
                  pt_error *err) {
    pt_form form = pt_field_form(field);
    if (!pt_column_init(column, rows, form.buffers, field->n_children, err)) return false;
    column->null_count = !value && field->flags & ARROW_FLAG_NULLABLE ? rows : 0;
    if (column->null_count && form.buffers && !add_zeros(column, 0, pt_divide_up(rows, 8), room, err)) return false;
    for (int64_t i = 0; i < field->n_children; i++)
        if (!pt_pq_repeat(field->children[i], NULL, form.kind == PT_FORM_STRUCT ? rows : 0, room, column->children[i],
                          err))
            return false;
    if (form.kind == PT_FORM_BITS) return add_zeros(column, 1, pt_divide_up(rows, 8), room, err) != NULL;
    if (form.kind == PT_FORM_FIXED) return add_cells(column, 1, form.width, value, room, err);
    if (form.kind != PT_FORM_BYTES && form.kind != PT_FORM_LIST) return true;
    uint8_t *offsets = add_zeros(column, 1, (rows + 1) * form.width, room, err);
    for (int64_t i = 0; offsets && value && i <= rows; i++) pt_store64(offsets + 8 * i, (uint64_t)(i * value->size));
    return offsets && (form.kind == PT_FORM_LIST || add_cells(column, 2, value ? value->size : 0, value, room, err));
}

bool pt_pq_type_nulls(const pt_field *field, const pt_field *stored, int64_t *room, pt_column *column, pt_error *err) {
    if (*stored->format == 'n' && *field->format != 'n') {
        int64_t rows = column->length;
        pt_column_release(column);
        return pt_pq_repeat(field, NULL, rows, room, column, err);
    }
    for (int64_t i = 0; i < field->n_children; i++)
        if (!pt_pq_type_nulls(field->children[i], stored->children[i], room, column->children[i], err)) return false;
    return true;
}
