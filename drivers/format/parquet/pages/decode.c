/* Chunks as plain cells, and as Arrow arrays. */
#include <inttypes.h>

#include "drivers/format/parquet/pages/internal.h"
#include "lib/codec/steps.h"

enum { MOST_STEPS = 2 * PT_MAX_NESTING + 2, MOST_LEVEL = 126 };

/* What a chunk of numbers may allocate: its pages, and for byte arrays four times a dictionary's size in views. */
static int64_t beyond_scratch(const pt_pq_leaf *leaf, int64_t decoded_size) {
    bool fits = pt_pq_chunk_scratch(decoded_size) < pt_pq_chunk_scratch(PT_HUGE);
    return pt_plus(pt_times(pt_max(0, decoded_size), !fits + 4 * (leaf->physical == PT_PQ_BYTE_ARRAY)), 256 * PT_KIB);
}

void pt_pq_need(pt_coder_needs *needs, const pt_pq_column *column, int64_t rows, int64_t decoded_size) {
    int64_t scratch = pt_pq_chunk_scratch(decoded_size), library = 0;
    for (int i = 0; i < 2; i++)
        library +=
            pt_step_library_memory(&(pt_codec){.kind = i ? PT_CODEC_GZIP : PT_CODEC_ZSTD}, decoded_size, false, false);
    if (!strchr("+UZw", column->field.format[0])) {
        scratch = pt_plus(scratch + PT_PQ_SLACK, pt_times(rows, 8));
        library = pt_plus(library, beyond_scratch(column->leaves, decoded_size));
    }
    needs->decode = pt_max(needs->decode, scratch);
    needs->decode_library = pt_max(needs->decode_library, library);
}

bool pt_pq_decode_cells(pt_coder *coder, const pt_pq_column *column, const pt_pq_chunk *chunk, int64_t rows,
                        pt_type type, const pt_value *null, pt_cells *cells, pt_error *err) {
    const pt_pq_leaf *leaf = column->leaves;
    /* Some writers understate the size, so a few ordinary pages are always allowed. */
    pt_pq_work work = {coder, pt_pq_loops_for(coder->kernels), err,
                       .most = pt_max(8 * PT_MIB, beyond_scratch(leaf, chunk->decoded_size))};
    pt_pq_target target;
    if (!pt_pq_target_of(leaf, type, &target, err)) return false;
    if (null) memcpy(&target.null, null->bytes, (size_t)target.width);
    *cells = (pt_cells){type, .data = coder->decode_scratch + pt_pq_chunk_scratch(chunk->decoded_size)};
    pt_pq_builder array = {.cells = {.bytes = cells->data, .size = rows * target.width}};
    return pt_pq_read_chunk(&work, leaf, chunk, rows, &target, &array);
}

static bool is_map(const pt_pq_step *step) {
    return !strcmp(step->field->format, "+m");
}

static bool finish_offsets(pt_pq_work *work, pt_pq_builder *array, bool narrow) {
    int64_t count = array->length + 1;
    if (!pt_pq_buffer_fit(work, &array->cells, 8 * count, 0)) return false;
    uint8_t *offsets = array->cells.bytes;
    pt_store64(offsets + 8 * array->length, (uint64_t)array->items);
    if (narrow && array->items > INT32_MAX)
        return pt_fail(work->err, PT_E_LIMIT, "its maps have more than %d entries in one row group", INT32_MAX);
    for (int64_t i = 0; narrow && i < count; i++) pt_store32(offsets + 4 * i, pt_load32(offsets + 8 * i));
    return pt_pq_buffer_finish(work, &array->cells, (narrow ? 4 : 8) * count);
}

/* `target` is NULL above the leaf. */
static bool finish(pt_pq_work *work, const pt_pq_step *step, const pt_pq_target *target, pt_pq_builder *array) {
    pt_column *column = array->validity.column;
    column->length = array->length;
    column->null_count = array->nulls;
    if (array->nulls && !pt_pq_buffer_finish(work, &array->validity, pt_divide_up(array->length, 8))) return false;
    if (!target) return !step->repetition || finish_offsets(work, array, is_map(step));
    switch (target->conversion) {
    case PT_PQ_TO_NOTHING: column->null_count = array->length; return true;
    case PT_PQ_TO_BITS: return pt_pq_buffer_finish(work, &array->cells, pt_divide_up(array->length, 8));
    case PT_PQ_TO_BINARY:
    case PT_PQ_TO_TEXT:
        return finish_offsets(work, array, false) && pt_pq_buffer_finish(work, &array->bytes, array->items);
    default: return pt_pq_buffer_finish(work, &array->cells, array->length * target->width);
    }
}

static bool agrees(const pt_column *first, const pt_pq_builder *again) {
    return first->length == again->length && first->null_count == again->nulls &&
           (!again->nulls || !memcmp(first->buffers[0], again->validity.bytes, (size_t)again->validity.size)) &&
           (!again->cells.size || !memcmp(first->buffers[1], again->cells.bytes, (size_t)again->cells.size));
}

static bool start(const pt_pq_leaf *leaf, int index, pt_column *column, pt_pq_builder *array, pt_error *err) {
    const pt_pq_step *step = &leaf->path[index];
    int buffers = pt_field_form(step->field).buffers;
    int inherited = index ? step[-1].defined + (step[-1].repetition > 0) : 0;
    *array = (pt_pq_builder){{column, .index = 0},
                             {column, .index = 1},
                             {column, .index = 2},
                             .optional = buffers && step->defined > inherited};
    return pt_column_init(column, 0, buffers, step->field->n_children, err);
}

/* Each leaf's levels describe all the fields above it. The first leaf makes their arrays, and later ones make twins,
 * which have to be the same. */
static bool decode_leaf(pt_pq_work *work, const pt_pq_leaf *leaf, const pt_pq_chunk *chunk, int64_t rows,
                        pt_column *top) {
    pt_pq_builder arrays[MOST_STEPS];
    pt_column twins[MOST_STEPS], *columns[MOST_STEPS];
    pt_pq_target target;
    int depth = leaf->depth, shared = 0;
    if (depth < 1 || depth > MOST_STEPS || leaf->most_defined > MOST_LEVEL)
        return pt_fail(work->err, PT_E_LIMIT, "it is nested deeper than the limit of %d", PT_MAX_NESTING);
    /* Nulls can take no memory at all, but they take time. */
    if (chunk->values / 64 > work->most)
        return pt_fail(work->err, PT_E_MEMORY, "its %" PRId64 " values take more memory than it may have",
                       chunk->values);
    bool ok = pt_pq_target_of(leaf, PT_NO_TYPE, &target, work->err);
    for (int i = 0; ok && i < depth; i++) {
        pt_column *column = columns[i] = i ? columns[i - 1]->children[leaf->path[i].child] : top;
        if (column->release) column = memset(&twins[shared++], 0, sizeof *twins);
        ok = start(leaf, i, column, &arrays[i], work->err);
    }
    ok = ok && pt_pq_read_chunk(work, leaf, chunk, rows, &target, arrays);
    for (int i = 0; ok && i < depth; i++) {
        ok = finish(work, &leaf->path[i], i == depth - 1 ? &target : NULL, &arrays[i]);
        if (ok && i >= 2 && is_map(&leaf->path[i - 2]) && !leaf->path[i].child && columns[i]->null_count)
            ok = pt_pq_damaged(work, "a key of its map is null");
        if (!ok || i >= shared) continue;
        ok = agrees(columns[i], &arrays[i]) ||
             pt_pq_damaged(work, "its leaves disagree on the lengths or nulls of '%s'", leaf->path[i].field->name);
        work->taken -= arrays[i].validity.size + arrays[i].cells.size;
    }
    for (int i = 0; i < shared; i++) pt_column_release(&twins[i]);
    return ok;
}

static bool is_whole(const pt_column *column) {
    for (int64_t i = 0; i < column->n_children; i++)
        if (!is_whole(column->children[i])) return false;
    return column->release;
}

bool pt_pq_decode_column(pt_coder *coder, const pt_pq_column *column, const pt_pq_chunk *chunks, int64_t rows,
                         int64_t most, pt_column *out, pt_error *err) {
    pt_pq_work work = {coder, pt_pq_loops_for(coder->kernels), err, .most = most};
    *out = (pt_column){0};
    bool ok = true;
    for (int i = 0; ok && i < column->leaf_count; i++)
        ok = decode_leaf(&work, &column->leaves[i], &chunks[i], rows, out);
    ok = ok && (is_whole(out) || pt_fail(err, PT_E_UNSUPPORTED, "it has a struct without fields"));
    if (!ok) pt_column_release(out);
    return ok;
}
