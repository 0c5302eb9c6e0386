/* Walks from a column's top to one of its leaves, in runs of cells that have the same levels. */
#include "drivers/format/parquet/write/internal.h"

void pt_pqw_source_init(pt_pqw_source *source, const pt_group_plan *plan, int64_t leaf, pt_row_run rows) {
    source->leaf = pt_pqw_leaf_at(plan, leaf);
    source->element = pt_pqw_element_at(plan, source->leaf->element);
    source->offset = rows.column->offset;
    for (int depth = 0; depth < source->leaf->depth; depth++) {
        int64_t child = source->leaf->path[depth].child;
        rows.field = rows.field->children[child];
        rows.column = rows.column->children[child];
        source->path[depth] = (pt_pqw_step){rows.column, pt_field_form(rows.field), source->leaf->path[depth].optional};
    }
}

static int64_t value_bits(const pt_pqw_source *source, int64_t first, int64_t end) {
    const pt_pqw_step *step = &source->path[source->leaf->depth - 1];
    if (step->form.kind == PT_FORM_NULL) return 0;
    if (step->form.kind == PT_FORM_BITS) return end - first;
    if (step->form.kind == PT_FORM_FIXED) return 8 * (end - first) * source->element->width;
    int64_t bytes = 4 * (end - first);
    if (step->form.kind == PT_FORM_BYTES)
        bytes += pt_column_start(step->form, step->column, end) - pt_column_start(step->form, step->column, first);
    for (int64_t size; step->form.kind == PT_FORM_VIEWS && first < end; first++) {
        pt_column_cell(step->form, step->column, first, &size);
        bytes += size;
    }
    return 8 * bytes;
}

pt_pqw_size pt_pqw_measure(const pt_pqw_source *source, int64_t first, int64_t end) {
    const pt_pqw_leaf *leaf = source->leaf;
    pt_pqw_size size = {.levels = end - first};
    first += source->offset;
    end += source->offset;
    for (const pt_pqw_step *step = source->path; step < source->path + leaf->depth - 1 && first < end; step++) {
        first = pt_column_start(step->form, step->column, first);
        end = pt_column_start(step->form, step->column, end);
        if (step->form.kind != PT_FORM_STRUCT) size.levels += end - first;
    }
    size.values = end - first;
    size.value_bits = size.values ? value_bits(source, first, end) : 0;
    size.bits =
        size.value_bits + size.levels * (pt_pqw_bits_for(leaf->most_defined) + pt_pqw_bits_for(leaf->most_repeated));
    return size;
}

static inline void put_levels(pt_pqw_levels *levels, int level, int64_t count) {
    pt_pqw_runs *runs = &levels->runs;
    for (int some; levels->at && count > 0; count -= some) {
        some = (int)pt_min(count, PT_PQW_BATCH - runs->count);
        uint16_t *values = runs->values + runs->count;
        for (int i = 0; i < some; i++) values[i] = (uint16_t)level;
        if ((runs->count += some) == PT_PQW_BATCH) levels->at = pt_pqw_runs_flush(runs, levels->at);
    }
}

/* The definition level so far, and the repetition level of the nearest list above. */
typedef struct {
    int depth, defined, repeated;
} position;

static void put_slots(pt_pqw_shredder *s, position at, int64_t count) {
    put_levels(&s->repeated, s->next_repetition, 1);
    put_levels(&s->repeated, at.repeated, count - 1);
    put_levels(&s->defined, at.defined, count);
    s->next_repetition = at.repeated;
    s->levels += count;
}

static bool hand_over(pt_pqw_shredder *s) {
    return s->run_first == s->run_end || s->take(s, s->run_first, s->run_end);
}

static bool put_values(pt_pqw_shredder *s, position at, int64_t first, int64_t end) {
    put_slots(s, at, end - first);
    s->values += end - first;
    if (first != s->run_end) {
        if (!hand_over(s)) return false;
        s->run_first = first;
    }
    s->run_end = end;
    return true;
}

static bool walk(pt_pqw_shredder *s, position at, int64_t first, int64_t end);

static bool walk_present(pt_pqw_shredder *s, position at, int64_t first, int64_t end) {
    const pt_pqw_step *step = &s->source->path[at.depth++];
    at.defined += step->optional;
    if (at.depth == s->source->leaf->depth) return put_values(s, at, first, end);
    int64_t low = pt_column_start(step->form, step->column, first);
    if (step->form.kind == PT_FORM_STRUCT) return walk(s, at, low, low + end - first);
    for (int64_t high; first < end; first++, low = high) {
        high = pt_column_start(step->form, step->column, first + 1);
        if (low == high)
            put_slots(s, at, 1);
        else if (!walk(s, (position){at.depth, at.defined + 1, at.repeated + 1}, low, high))
            return false;
        s->next_repetition = at.repeated;
    }
    return true;
}

static bool walk(pt_pqw_shredder *s, position at, int64_t first, int64_t end) {
    const pt_pqw_step *step = &s->source->path[at.depth];
    const pt_column *column = step->column;
    bool all_null = step->form.kind == PT_FORM_NULL, mixed = !all_null && column->null_count && column->buffers[0];
    for (int64_t stop; first < end; first = stop) {
        bool present = mixed ? pt_column_bit(column, 0, first) : !all_null;
        for (stop = mixed ? first + 1 : end; stop < end && pt_column_bit(column, 0, stop) == present;) stop++;
        if (!present && !step->optional)
            return pt_fail(s->err, PT_E_ARGUMENT, "there is a null in a field without ARROW_FLAG_NULLABLE");
        if (!present)
            put_slots(s, at, stop - first);
        else if (!walk_present(s, at, first, stop))
            return false;
    }
    return true;
}

bool pt_pqw_shred(pt_pqw_shredder *s, const pt_pqw_source *source, int64_t first, int64_t end) {
    s->source = source;
    s->levels = s->values = s->run_first = s->run_end = s->next_repetition = 0;
    s->repeated.runs.count = s->defined.runs.count = 0;
    if (!walk(s, (position){0}, source->offset + first, source->offset + end) || !hand_over(s)) return false;
    if (s->repeated.at) s->repeated.at = pt_pqw_runs_flush(&s->repeated.runs, s->repeated.at);
    if (s->defined.at) s->defined.at = pt_pqw_runs_flush(&s->defined.runs, s->defined.at);
    return true;
}
