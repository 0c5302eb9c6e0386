#include "lib/table/intake.h"

#include <stdlib.h>

#include "lib/table/print.h"

static const char *name_of(const pt_field *field) {
    return field->name ? field->name : "";
}

static bool check_tree(const pt_field *field, int depth, pt_error *err) {
    if (depth > PT_MAX_NESTING)
        return pt_fail(err, PT_E_LIMIT, "a column is nested deeper than the limit of %d", PT_MAX_NESTING);
    if (!field || !field->format || field->n_children < 0 || (field->n_children && !field->children))
        return pt_fail(err, PT_E_ARGUMENT, "a field of the schema has no format, or lacks its children");
    if (field->dictionary && !check_tree(field->dictionary, depth + 1, err)) return false;
    for (int64_t i = 0; i < field->n_children; i++)
        if (!check_tree(field->children[i], depth + 1, err)) return false;
    pt_form form = pt_field_form(field);
    bool fits =
        form.kind == PT_FORM_OTHER || form.kind == PT_FORM_STRUCT ||
        (form.width >= 0 && field->n_children == (form.kind == PT_FORM_LIST || form.kind == PT_FORM_FIXED_LIST));
    if (fits && !strcmp(field->format, "+m"))
        fits = !strcmp(field->children[0]->format, "+s") && field->children[0]->n_children == 2;
    return fits || pt_fail(err, PT_E_ARGUMENT, "the field '%s' does not have the children that its format '%s' needs",
                           name_of(field), field->format);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(name_of(*(const pt_field *const *)a), name_of(*(const pt_field *const *)b));
}

static bool check_names(const pt_field *schema, pt_error *err) {
    size_t count = (size_t)schema->n_children;
    const pt_field **sorted = (const pt_field **)malloc(count * sizeof(void *));
    if (!sorted) return pt_fail_memory(err);
    qsort(memcpy((void *)sorted, (const void *)schema->children, count * sizeof(void *)), count, sizeof(void *),
          compare_names);
    bool ok = true;
    for (size_t i = 1; ok && i < count; i++)
        ok = strcmp(name_of(sorted[i - 1]), name_of(sorted[i])) != 0 ||
             pt_fail(err, PT_E_ARGUMENT, "two columns are named '%s'", name_of(sorted[i]));
    free((void *)sorted);
    return ok;
}

/* A column may be a dictionary of values that are not nested. */
static bool check_type(const pt_field *column, pt_error *err) {
    const pt_field *values = column->dictionary;
    bool is_flat = values && !values->n_children && *values->format != '+' && !column->n_children &&
                   strlen(column->format) == 1 && strchr("cCsSiIlL", *column->format);
    return pt_field_check(is_flat ? values : column, err);
}

bool pt_table_check_schema(const pt_field *schema, pt_error *err) {
    if (!schema || !schema->release) return pt_fail(err, PT_E_ARGUMENT, "the schema is NULL or released");
    if (!check_tree(schema, 0, err)) return false;
    if (strcmp(schema->format, "+s") != 0 || !schema->n_children)
        return pt_fail(err, PT_E_ARGUMENT, "a table's schema is a struct with a child for each column, one at least");
    for (int64_t i = 0; i < schema->n_children; i++)
        if (!check_type(schema->children[i], err)) return pt_fail_in(err, "column '%s'", name_of(schema->children[i]));
    return check_names(schema, err);
}

static bool offsets_rise(pt_form form, const pt_column *column) {
    const int64_t *wide = column->buffers[1];
    const int32_t *narrow = column->buffers[1];
    int64_t end = column->offset + column->length, falls = pt_column_start(form, column, 0) < 0;
    for (int64_t row = column->offset; form.width == 8 && row < end; row++) falls |= wide[row] > wide[row + 1];
    for (int64_t row = column->offset; form.width == 4 && row < end; row++) falls |= narrow[row] > narrow[row + 1];
    return !falls;
}

/* The last buffer has the sizes of those that views point into. */
static bool views_fit(const pt_column *column) {
    const int64_t *sizes = column->buffers[column->n_buffers - 1];
    for (int64_t row = 0; row < column->length; row++) {
        const uint8_t *view = (const uint8_t *)column->buffers[1] + 16 * (column->offset + row);
        int64_t size = pt_load32(view), buffer = pt_load32(view + 8);
        if (size > 12 && !pt_column_is_null(column, row) &&
            (buffer >= column->n_buffers - 3 || pt_load32(view + 12) + size > sizes[buffer]))
            return false;
    }
    return true;
}

int64_t pt_column_index(const pt_field *field, const pt_column *column, int64_t row) {
    const void *indices = column->buffers[1];
    row += column->offset;
    switch (*field->format) {
    case 'c': return ((const int8_t *)indices)[row];
    case 'C': return ((const uint8_t *)indices)[row];
    case 's': return ((const int16_t *)indices)[row];
    case 'S': return ((const uint16_t *)indices)[row];
    case 'i': return ((const int32_t *)indices)[row];
    case 'I': return ((const uint32_t *)indices)[row];
    default: return ((const int64_t *)indices)[row];
    }
}

static const char *flaw_of(const pt_field *field, const pt_column *column, int64_t needed);

static const char *flaw_of_dictionary(const pt_field *field, const pt_column *column, int64_t needed) {
    const char *flaw = flaw_of(&(pt_field){.format = field->format}, column, needed);
    if (flaw || !column->length) return flaw;
    flaw = column->dictionary ? flaw_of(field->dictionary, column->dictionary, 0) : "its array has no dictionary";
    for (int64_t row = 0; !flaw && row < column->length; row++)
        if ((uint64_t)pt_column_index(field, column, row) >= (uint64_t)column->dictionary->length &&
            !pt_column_is_null(column, row))
            flaw = "an index lies outside its dictionary";
    return flaw;
}

/* NULL, or what is wrong with an array of which `needed` cells are used. */
static const char *flaw_of(const pt_field *field, const pt_column *column, int64_t needed) {
    if (field->dictionary) return flaw_of_dictionary(field, column, needed);
    pt_form form = pt_field_form(field);
    if (!column || column->n_children != field->n_children || (column->n_children && !column->children))
        return "its array does not have the children of its type";
    if (column->offset < 0 || column->length < needed || needed < 0) return "an array is shorter than its parent needs";
    if (!column->length || !form.buffers) return NULL;
    bool counted = form.kind == PT_FORM_VIEWS ? column->n_buffers >= form.buffers : column->n_buffers == form.buffers;
    if (!counted || !column->buffers || (form.buffers > 1 && !column->buffers[1]))
        return "its array does not have the buffers of its type";
    if (form.kind == PT_FORM_VIEWS) return views_fit(column) ? NULL : "a view points outside its buffers";
    if ((form.kind == PT_FORM_BYTES || form.kind == PT_FORM_LIST) && !offsets_rise(form, column))
        return "its offsets fall";
    int64_t end =
        pt_column_start(form.kind == PT_FORM_BITS ? (pt_form){.kind = PT_FORM_STRUCT} : form, column, column->length);
    const char *flaw = form.kind == PT_FORM_BYTES && end && !column->buffers[2] ? "its bytes are NULL" : NULL;
    for (int64_t i = 0; !flaw && i < field->n_children; i++)
        flaw = flaw_of(field->children[i], column->children[i], end);
    return flaw;
}

bool pt_column_check(const pt_field *field, const pt_column *column, int64_t needed, pt_error *err) {
    const char *flaw = flaw_of(field, column, needed);
    return !flaw || pt_fail(err, PT_E_ARGUMENT, "column '%s': %s", name_of(field), flaw);
}

bool pt_table_check_rows(const pt_field *schema, const pt_column *rows, pt_error *err) {
    if (!rows->release || rows->n_children != schema->n_children || !rows->children || rows->n_buffers != 1 ||
        !rows->buffers || rows->length < 0 || rows->offset < 0)
        return pt_fail(err, PT_E_ARGUMENT, "the rows are released, or no struct with a child for each column");
    for (int64_t row = 0; rows->null_count && row < rows->length; row++)
        if (pt_column_is_null(rows, row)) return pt_fail(err, PT_E_ARGUMENT, "a whole row of a table cannot be null");
    for (int64_t i = 0; i < schema->n_children; i++)
        if (!pt_column_check(schema->children[i], rows->children[i], rows->offset + rows->length, err)) return false;
    return true;
}

static void release_slice(pt_column *column) {
    column->release = NULL;
}

pt_column pt_column_slice(const pt_column *column, int64_t first, int64_t count) {
    pt_column slice = *column;
    slice.offset += first;
    slice.length = count;
    slice.null_count = column->null_count ? -1 : 0;
    slice.release = release_slice;
    return slice;
}

/* Arrow's metadata is a count, and then keys and values, each after its size. */
pt_pairs pt_field_pairs(const pt_field *field) {
    return field->metadata ? (pt_pairs){field->metadata + 4, (int32_t)pt_load32(field->metadata)} : (pt_pairs){0};
}

static pt_bytes take_text(pt_pairs *pairs) {
    pt_bytes text = {(const uint8_t *)pairs->at + 4, pt_load32(pairs->at)};
    pairs->at += 4 + text.size;
    return text;
}

bool pt_pairs_next(pt_pairs *pairs, pt_bytes *key, pt_bytes *value) {
    if (pairs->left-- <= 0) return false;
    *key = take_text(pairs);
    *value = take_text(pairs);
    return true;
}

pt_bytes pt_field_metadata(const pt_field *field, const char *key) {
    pt_pairs pairs = pt_field_pairs(field);
    for (pt_bytes name, value; pt_pairs_next(&pairs, &name, &value);)
        if (name.size == (int64_t)strlen(key) && !memcmp(name.bytes, key, (size_t)name.size)) return value;
    return (pt_bytes){(const uint8_t *)"", 0};
}

static const char *wide_format(const pt_field *field) {
    pt_form_kind kind = pt_field_form(field).kind;
    if (kind == PT_FORM_BYTES || kind == PT_FORM_VIEWS) return strpbrk(field->format, "uU") ? "U" : "Z";
    return strcmp(field->format, "+l") ? field->format : "+L";
}

bool pt_field_widen(pt_field *wide, const pt_field *field, pt_error *err) {
    bool ok = pt_field_init(wide, wide_format(field), field->name, field->flags, field->n_children, err);
    for (int64_t i = 0; ok && i < field->n_children; i++)
        ok = pt_field_widen(wide->children[i], field->children[i], err);
    if (!ok) pt_field_release(wide);
    return ok;
}

uint64_t pt_field_digest(const pt_field *field) {
    uint64_t digest = pt_digest_text((uint64_t)field->n_children, wide_format(field));
    for (int64_t i = 0; i < field->n_children; i++) {
        const pt_field *child = field->children[i];
        uint64_t facts[] = {pt_field_digest(child), child->flags & ARROW_FLAG_NULLABLE};
        digest = pt_digest(pt_digest_text(digest, name_of(child)), facts, sizeof facts);
    }
    return digest;
}

/* A parcel is an array's length and count of nulls, each of its buffers after its number of words, and its children. */

static void *add_buffer(pt_list *words, int64_t size, pt_error *err) {
    int64_t *count = pt_list_add(words, 1 + pt_divide_up(size, 8), err);
    if (count) *count = pt_divide_up(size, 8);
    return count ? count + 1 : NULL;
}

static bool pack_bits(pt_list *words, const pt_column *column, int buffer, int64_t first, int64_t count,
                      pt_error *err) {
    uint8_t *bits = add_buffer(words, pt_divide_up(count, 8), err);
    for (int64_t i = 0; bits && i < count; i++)
        bits[i / 8] |= (uint8_t)(pt_column_bit(column, buffer, first + i) << i % 8);
    return bits != NULL;
}

static bool pack_offsets(pt_list *words, const pt_field *field, const pt_column *column, int64_t first, int64_t end,
                         int64_t *total, pt_error *err) {
    pt_form form = pt_field_form(field);
    int64_t width = strcmp(field->format, "+m") ? 8 : 4, size;
    uint8_t *offsets = add_buffer(words, (end - first + 1) * width, err);
    for (int64_t row = first; offsets && row < end; row++) {
        if (form.kind == PT_FORM_VIEWS)
            pt_column_cell(form, column, row, &size);
        else
            size = pt_column_start(form, column, row + 1) - pt_column_start(form, column, row);
        *total += size;
        memcpy(offsets += width, total, (size_t)width);
    }
    return offsets != NULL;
}

static bool pack_cells(pt_list *words, pt_form form, const pt_column *column, int64_t first, int64_t end, int64_t total,
                       pt_error *err) {
    uint8_t *bytes = add_buffer(words, total, err);
    for (int64_t row = first, size; bytes && total && row < (form.kind == PT_FORM_VIEWS ? end : first + 1); row++) {
        const uint8_t *cell = form.kind == PT_FORM_VIEWS ? pt_column_cell(form, column, row, &size)
                                                         : (const uint8_t *)column->buffers[form.buffers - 1] +
                                                               pt_column_start(form, column, row);
        bytes = mempcpy(bytes, cell, (size_t)(form.kind == PT_FORM_VIEWS ? size : total));
    }
    return bytes != NULL;
}

static bool pack(pt_list *words, const pt_field *field, const pt_column *column, int64_t first, int64_t end,
                 pt_error *err) {
    pt_form form = pt_field_form(field);
    int64_t *head = pt_list_add(words, 2, err), count = end - first;
    if (!head) return false;
    bool has_nulls = count && form.buffers && column->null_count && column->buffers[0];
    head[0] = count;
    head[1] = has_nulls ? -1 : 0;
    if (!count || !form.buffers) return true;
    if (!pack_bits(words, column, 0, first, has_nulls ? count : 0, err)) return false;
    if (form.kind == PT_FORM_BITS) return pack_bits(words, column, 1, first, count, err);
    int64_t total = form.kind == PT_FORM_FIXED ? count * form.width : 0;
    if (form.buffers > 1 && form.kind != PT_FORM_FIXED && !pack_offsets(words, field, column, first, end, &total, err))
        return false;
    if (!field->n_children) return form.buffers == 1 || pack_cells(words, form, column, first, end, total, err);
    int64_t low = pt_column_start(form, column, first), high = pt_column_start(form, column, end);
    for (int64_t i = 0; i < field->n_children; i++)
        if (!pack(words, field->children[i], column->children[i], low, high, err)) return false;
    return true;
}

bool pt_parcel_pack(pt_list *words, const pt_field *field, const pt_column *column, pt_error *err) {
    return pack(words, field, column, 0, column->length, err);
}

bool pt_parcel_open(const int64_t **at, const pt_field *field, pt_column *column, pt_error *err) {
    if (!pt_column_init(column, (*at)[0], pt_field_form(field).buffers, field->n_children, err)) return false;
    column->null_count = (*at)[1];
    *at += 2;
    for (int i = 0; column->length && i < column->n_buffers; i++, *at += 1 + **at) column->buffers[i] = *at + 1;
    for (int64_t i = 0; column->length && i < field->n_children; i++)
        if (!pt_parcel_open(at, field->children[i], column->children[i], err)) return false;
    return true;
}

bool pt_parcels_unpack(const pt_list *words, const pt_field *wide, pt_builder *builder, pt_error *err) {
    bool ok = true;
    for (const int64_t *at = words->entries;
         ok && words->count && at < (const int64_t *)words->entries + words->count;) {
        pt_column rows;
        ok = pt_parcel_open(&at, wide, &rows, err) && pt_builder_append(builder, &rows, 0, rows.length, err);
        pt_column_release(&rows);
    }
    return ok;
}
