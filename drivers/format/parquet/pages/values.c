/* The encodings of values. */
#include <inttypes.h>

#include "drivers/format/parquet/pages/internal.h"

int64_t pt_pq_value_width(const pt_pq_leaf *leaf) {
    static const int64_t widths[] = {1, 4, 8, 12, 4, 8, sizeof(pt_bytes)};
    return leaf->physical == PT_PQ_FIXED_BYTES ? leaf->width : widths[leaf->physical];
}

static bool too_few(pt_pq_work *work) {
    return pt_pq_damaged(work, "its values are damaged, or end too soon");
}

static bool plain_arrays(pt_bytes *rest, pt_bytes *views, int64_t count) {
    const uint8_t *at = rest->bytes, *end = at + rest->size;
    for (int64_t i = 0; i < count; i++) {
        if (end - at < 4 || pt_load32(at) > end - at - 4) return false;
        views[i] = (pt_bytes){at + 4, pt_load32(at)};
        at += 4 + views[i].size;
    }
    *rest = (pt_bytes){at, end - at};
    return true;
}

bool pt_pq_values_define(pt_pq_work *work, pt_pq_values *values, const pt_pq_page *page, pt_bytes body) {
    bool ragged = values->physical == PT_PQ_BYTE_ARRAY;
    if (values->physical == PT_PQ_BOOLEAN ||
        (page->encoding != PT_PQ_PAGE_PLAIN && page->encoding != PT_PQ_PAGE_PLAIN_DICTIONARY))
        return pt_fail(work->err, PT_E_UNSUPPORTED, "a dictionary has to be plain, and not of booleans");
    if (page->count * (ragged ? 4 : values->width) > body.size) return too_few(work);
    values->entries = body.bytes;
    values->entry_count = page->count;
    if (!ragged) return true;
    if (!pt_pq_scratch_fit(work, &values->entry_views, page->count * values->width)) return false;
    values->entries = values->entry_views.bytes;
    return plain_arrays(&body, (pt_bytes *)values->entry_views.bytes, page->count) || too_few(work);
}

void pt_pq_values_start(pt_pq_values *values, int64_t encoding, pt_bytes body) {
    values->encoding = encoding == PT_PQ_PAGE_PLAIN_DICTIONARY ? PT_PQ_PAGE_DICTIONARY : encoding;
    values->rest = body;
    values->started = false;
    values->position = 0;
}

static bool suits(int64_t encoding, pt_pq_physical physical) {
    switch (encoding) {
    case PT_PQ_PAGE_PLAIN:
    case PT_PQ_PAGE_DICTIONARY: return true;
    case PT_PQ_PAGE_RLE: return physical == PT_PQ_BOOLEAN;
    case PT_PQ_PAGE_DELTA: return physical == PT_PQ_INT32 || physical == PT_PQ_INT64;
    case PT_PQ_PAGE_DELTA_LENGTHS: return physical == PT_PQ_BYTE_ARRAY;
    case PT_PQ_PAGE_DELTA_BYTES: return physical == PT_PQ_BYTE_ARRAY || physical == PT_PQ_FIXED_BYTES;
    case PT_PQ_PAGE_SPLIT: return physical != PT_PQ_BOOLEAN && physical != PT_PQ_BYTE_ARRAY;
    default: return false;
    }
}

/* This waits for the first value, since a page of nulls may have no bytes for them at all. */
static bool read_preamble(pt_pq_work *work, pt_pq_values *values) {
    pt_bytes *rest = &values->rest;
    values->started = true;
    if (!suits(values->encoding, values->physical))
        return pt_fail(work->err, PT_E_UNSUPPORTED, "the encoding %" PRId64 " is not supported for its type",
                       values->encoding);
    switch (values->encoding) {
    case PT_PQ_PAGE_PLAIN:
        pt_pq_levels_start(values->booleans, *rest, 1);
        values->booleans->runs.packed = true;
        values->booleans->runs.left = 8 * rest->size;
        return true;
    case PT_PQ_PAGE_RLE: return pt_pq_levels_take(work, values->booleans, rest, PT_PQ_PAGE_RLE, 0, 1);
    case PT_PQ_PAGE_DICTIONARY:
        if (!values->entries) return pt_pq_damaged(work, "it needs a dictionary, and its chunk has none");
        if (!rest->size || rest->bytes[0] > 32) return too_few(work);
        values->indices = (pt_pq_runs){rest->bytes + 1, rest->bytes + rest->size, .width = rest->bytes[0]};
        return true;
    case PT_PQ_PAGE_SPLIT: return rest->size % values->width == 0 || too_few(work);
    default:
        return ((values->encoding != PT_PQ_PAGE_DELTA_BYTES || pt_pq_deltas_start(&values->prefixes, rest)) &&
                pt_pq_deltas_start(&values->deltas, rest)) ||
               too_few(work);
    }
}

static bool plain(pt_pq_values *values, uint8_t *to, int64_t count) {
    pt_bytes *rest = &values->rest;
    if (values->physical == PT_PQ_BYTE_ARRAY) return plain_arrays(rest, (pt_bytes *)to, count);
    int64_t size = count * values->width;
    if (size > rest->size) return false;
    if (to != rest->bytes) memcpy(to, rest->bytes, (size_t)size);
    *rest = (pt_bytes){rest->bytes + size, rest->size - size};
    return true;
}

static bool join_streams(const pt_kernels *kernels, pt_pq_values *values, uint8_t *to, int64_t count) {
    int64_t width = values->width, stride = values->rest.size / width;
    if (count > stride - values->position) return false;
    const uint8_t *first = values->rest.bytes + values->position;
    values->position += count;
    if (width <= PT_MAX_CELL) {
        uint8_t *planes[PT_MAX_CELL];
        for (int byte = 0; byte < width; byte++) planes[byte] = (uint8_t *)first + byte * stride;
        kernels->unshuffle(to, planes, 0, count, (int)width);
    } else {
        for (int64_t byte = 0; byte < width; byte++)
            for (int64_t i = 0; i < count; i++) to[i * width + byte] = first[byte * stride + i];
    }
    return true;
}

static bool delta_arrays(pt_pq_work *work, pt_pq_values *values, pt_bytes *views, int64_t count) {
    uint32_t sizes[PT_PQ_BATCH];
    pt_bytes rest = values->rest;
    if (!pt_pq_deltas_next(work->loops, &values->deltas, (uint8_t *)sizes, 4, count)) return false;
    for (int64_t i = 0; i < count; i++) {
        if (sizes[i] > rest.size) return false;
        views[i] = (pt_bytes){rest.bytes, sizes[i]};
        rest = (pt_bytes){rest.bytes + sizes[i], rest.size - sizes[i]};
    }
    values->rest = rest;
    return true;
}

/* Each value starts with a prefix of the one before. Old writers carry that over from page to page. */
static bool prefixed_arrays(pt_pq_work *work, pt_pq_values *values, pt_bytes *views, int64_t count) {
    uint32_t prefixes[PT_PQ_BATCH];
    if (!pt_pq_deltas_next(work->loops, &values->prefixes, (uint8_t *)prefixes, 4, count) ||
        !delta_arrays(work, values, views, count))
        return too_few(work);
    int64_t kept = values->previous.size, total = kept;
    for (int64_t i = 0, size = kept; i < count; i++) {
        if (prefixes[i] > size) return too_few(work);
        total += size = prefixes[i] + views[i].size;
    }
    if (kept) memmove(values->joined.bytes, values->previous.bytes, (size_t)kept);
    if (!pt_pq_scratch_fit(work, &values->joined, total)) return false;
    uint8_t *previous = values->joined.bytes, *to = previous + kept;
    for (int64_t i = 0; i < count; i++) {
        memcpy(to, previous, prefixes[i]);
        memcpy(to + prefixes[i], views[i].bytes, (size_t)views[i].size);
        views[i] = (pt_bytes){previous = to, prefixes[i] + views[i].size};
        to += views[i].size;
    }
    values->previous = views[count - 1];
    return true;
}

static bool prefixed_cells(pt_pq_work *work, pt_pq_values *values, uint8_t *to, int64_t count) {
    pt_bytes views[PT_PQ_BATCH];
    if (!prefixed_arrays(work, values, views, count)) return false;
    for (int64_t i = 0; i < count; i++)
        if (views[i].size != values->width) return too_few(work);
    memcpy(to, views[0].bytes, (size_t)(count * values->width));
    return true;
}

bool pt_pq_values_next(pt_pq_work *work, pt_pq_values *values, uint8_t *to, int64_t count) {
    if (count < 1) return true;
    if (!values->started && !read_preamble(work, values)) return false;
    if (values->physical == PT_PQ_BOOLEAN) {
        if (!pt_pq_levels_next(work, values->booleans, count)) return false;
        memcpy(to, values->booleans->batch, (size_t)count);
        return true;
    }
    switch (values->encoding) {
    case PT_PQ_PAGE_PLAIN: return plain(values, to, count) || too_few(work);
    case PT_PQ_PAGE_DICTIONARY:
        return work->loops->look_up(&values->indices, to, count, values->entries, values->entry_count, values->width) ||
               pt_pq_damaged(work, "its indices end too soon, or point past the dictionary");
    case PT_PQ_PAGE_SPLIT: return join_streams(work->coder->kernels, values, to, count) || too_few(work);
    case PT_PQ_PAGE_DELTA:
        return pt_pq_deltas_next(work->loops, &values->deltas, to, values->width, count) || too_few(work);
    case PT_PQ_PAGE_DELTA_LENGTHS: return delta_arrays(work, values, (pt_bytes *)to, count) || too_few(work);
    default:
        return values->physical == PT_PQ_BYTE_ARRAY ? prefixed_arrays(work, values, (pt_bytes *)to, count)
                                                    : prefixed_cells(work, values, to, count);
    }
}
