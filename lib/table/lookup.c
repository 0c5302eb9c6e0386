#include "lib/table/lookup.h"

#include <stdlib.h>

typedef struct pt_shared_batch {
    pt_column rows;
    int64_t users;
} shared_batch;

/* What a batch that is given holds. */
typedef struct {
    shared_batch *source;
    pt_column columns; /* has the children */
} part;

bool pt_lookup_init(pt_lookup *self, pt_error *err) {
    const pt_field *given = self->given;
    if (!pt_field_init(&self->schema, "+s", "", 0, given->n_children, err)) return false;
    self->schema.metadata = given->metadata;
    for (int64_t i = 0; i < given->n_children; i++) {
        const pt_field *column = given->children[i];
        pt_field *own = self->schema.children[i];
        if (!column->dictionary) {
            *own = *column;
            own->release = NULL;
            continue;
        }
        pt_field values = *column->dictionary;
        values.name = column->name;
        values.flags = column->flags & ARROW_FLAG_NULLABLE;
        if (!pt_field_widen(own, &values, err)) return false;
        own->metadata = column->metadata;
        self->has_dictionaries = true;
    }
    return true;
}

static void let_go(shared_batch **batch) {
    if (*batch && !--(*batch)->users) {
        pt_column_release(&(*batch)->rows);
        free(*batch);
    }
    *batch = NULL;
}

void pt_lookup_free(pt_lookup *self) {
    let_go(&self->batch);
    pt_field_release(&self->schema);
}

static bool is_ragged(pt_form form) {
    return form.kind == PT_FORM_BYTES || form.kind == PT_FORM_VIEWS;
}

/* The first of `count` rows that take `most` bytes, or one. */
static int64_t count_rows(const pt_field *field, const pt_column *column, int64_t first, int64_t count, int64_t most) {
    pt_form form = pt_field_form(field->dictionary);
    int64_t rows = 0;
    for (int64_t size; rows < count && most >= 0; rows++, most -= size + form.width + 1) {
        size = 0;
        if (is_ragged(form) && !pt_column_is_null(column, first + rows))
            pt_column_cell(form, column->dictionary, pt_column_index(field, column, first + rows), &size);
    }
    return rows;
}

static bool look_up(const pt_field *field, const pt_field *plain, pt_column *column, pt_error *err) {
    pt_form form = pt_field_form(field->dictionary);
    pt_builder builder;
    void *zeros = calloc(2, (size_t)pt_max(1, form.width));
    const pt_column null = {1, .null_count = 1, .buffers = (const void *[]){zeros, zeros, zeros}};
    bool ok = pt_builder_init(&builder, plain, err) && (zeros || pt_fail_memory(err));
    for (int64_t row = 0; ok && row < column->length; row++) {
        bool is_null = pt_column_is_null(column, row);
        const pt_column *from = is_null ? &null : column->dictionary;
        int64_t index = is_null ? 0 : pt_column_index(field, column, row);
        ok = is_ragged(form) ? pt_builder_append_bytes(&builder, form, from, index, index + 1, err)
                             : pt_builder_append(&builder, from, index, index + 1, err);
    }
    ok = ok && pt_builder_finish(&builder, column, err);
    pt_builder_free(&builder);
    free(zeros);
    return ok;
}

static void release_part(pt_column *batch) {
    part *own = batch->private_data;
    pt_column_release(&own->columns);
    let_go(&own->source);
    free(own);
    batch->release = NULL;
}

static bool cut_part(pt_lookup *self, pt_column *batch, pt_error *err) {
    const pt_column *rows = &self->batch->rows;
    pt_field *const *fields = self->given->children;
    int64_t first = rows->offset + self->next_row, count = rows->length - self->next_row, dictionaries = 0;
    for (int64_t i = 0; i < rows->n_children; i++) dictionaries += fields[i]->dictionary != NULL;
    for (int64_t i = 0; i < rows->n_children; i++)
        if (fields[i]->dictionary)
            count = count_rows(fields[i], rows->children[i], first, count, self->most_bytes / pt_max(1, dictionaries));
    part *own = malloc(sizeof *own);
    if (!own || !pt_column_init(&own->columns, count, 1, rows->n_children, err)) {
        free(own);
        return pt_fail_memory(err);
    }
    own->source = self->batch;
    own->source->users++;
    *batch = own->columns;
    batch->release = release_part;
    batch->private_data = own;
    self->next_row += count;
    for (int64_t i = 0; i < rows->n_children; i++) {
        *batch->children[i] = pt_column_slice(rows->children[i], first, count);
        if (fields[i]->dictionary && !look_up(fields[i], self->schema.children[i], batch->children[i], err))
            return false;
    }
    return true;
}

bool pt_lookup_next(void *lookup, pt_column *batch, pt_error *err) {
    pt_lookup *self = lookup;
    if (!self->has_dictionaries) return self->next(self->from, batch, err);
    *batch = (pt_column){0};
    if (!self->batch) {
        if (!(self->batch = calloc(1, sizeof *self->batch))) return pt_fail_memory(err);
        self->batch->users = 1;
        self->next_row = 0;
        if (!self->next(self->from, &self->batch->rows, err)) return false;
    }
    bool ok = !self->batch->rows.release || cut_part(self, batch, err);
    if (!batch->release || self->next_row == self->batch->rows.length) let_go(&self->batch);
    return ok;
}
