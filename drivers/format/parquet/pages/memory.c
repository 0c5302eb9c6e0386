#include <stdlib.h>

#include "drivers/format/parquet/pages/internal.h"
#include "lib/base/text.h"

static bool take(pt_pq_work *work, int64_t size) {
    if (size > work->most - work->taken)
        return pt_fail(work->err, PT_E_MEMORY, "decoding it takes more memory than the %s that it may have",
                       pt_phrase_size(work->most).text);
    work->taken += size;
    return true;
}

bool pt_pq_scratch_fit(pt_pq_work *work, pt_pq_scratch *scratch, int64_t size) {
    if (scratch->bytes && size <= scratch->size) return true;
    if (!scratch->owned) *scratch = (pt_pq_scratch){.owned = true};
    if (!take(work, size - scratch->size)) return false;
    uint8_t *bytes = realloc(scratch->bytes, (size_t)size + PT_PQ_SLACK);
    if (!bytes) return pt_fail_memory(work->err);
    *scratch = (pt_pq_scratch){bytes, size, true};
    return true;
}

void pt_pq_scratch_free(pt_pq_work *work, pt_pq_scratch *scratch) {
    if (!scratch->owned) return;
    free(scratch->bytes);
    work->taken -= scratch->size;
}

static bool resize(pt_pq_work *work, pt_pq_buffer *buffer, int64_t size) {
    if (!take(work, size - buffer->size)) return false;
    buffer->bytes = pt_column_resize(buffer->column, buffer->index, size + PT_PQ_SLACK);
    buffer->size = size;
    return buffer->bytes || pt_fail_memory(work->err);
}

bool pt_pq_buffer_fit(pt_pq_work *work, pt_pq_buffer *buffer, int64_t size, int64_t bound) {
    if (buffer->bytes && size <= buffer->size) return true;
    int64_t promised = pt_times(size, work->levels) / pt_max(1, work->met);
    int64_t wanted = work->met == work->levels ? size : pt_min(bound, pt_max(promised + promised / 4, size + size / 2));
    /* A guess leaves room for the other buffers. */
    int64_t spare = (work->most - work->taken - (size - buffer->size)) / 2;
    return resize(work, buffer, size + pt_max(0, pt_min(wanted - size, spare)));
}

bool pt_pq_buffer_finish(pt_pq_work *work, pt_pq_buffer *buffer, int64_t size) {
    return (buffer->bytes && size == buffer->size) || resize(work, buffer, size);
}
