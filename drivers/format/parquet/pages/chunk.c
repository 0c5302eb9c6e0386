/* The walk over a chunk's pages. */
#include <inttypes.h>

#include "drivers/format/parquet/pages/internal.h"

/* Writers aim at pages and dictionaries of 1 MiB. Those fit the coder's scratch, which is already mapped. */
#define USUAL_PAGE (2 * PT_MIB)

enum { MOST_PREAMBLE = 16 }; /* bytes of levels that say that there are no nulls */

typedef struct {
    pt_pq_work *work;
    const pt_pq_leaf *leaf;
    const pt_pq_target *target;
    pt_pq_builder *arrays, *last;
    pt_pq_values values;
    pt_pq_scratch page, dictionary, staged;
    pt_pq_levels *repeated, *defined;
} reader;

static int64_t room_for_page(int64_t decoded_size) {
    return pt_round_up(pt_clamp(decoded_size, 0, USUAL_PAGE), 64);
}

int64_t pt_pq_chunk_scratch(int64_t decoded_size) {
    return 2 * (room_for_page(decoded_size) + PT_PQ_SLACK);
}

static bool open_body(pt_pq_work *work, const pt_pq_page *page, pt_pq_scratch *scratch, pt_bytes *body) {
    *body = page->body;
    if (!page->codec) return true;
    if (!pt_pq_scratch_fit(work, scratch, page->size)) return false;
    *body = (pt_bytes){scratch->bytes, page->size};
    return pt_pq_decompress(work, page, scratch->bytes);
}

static bool read_dictionary(reader *r, const pt_pq_page *page) {
    pt_bytes body;
    if (r->values.entries) return pt_pq_damaged(r->work, "it is the second dictionary of its chunk");
    return open_body(r->work, page, &r->dictionary, &body) && pt_pq_values_define(r->work, &r->values, page, body) &&
           (r->target->conversion != PT_PQ_TO_TEXT ||
            pt_pq_check_text(r->work, (const pt_bytes *)r->values.entries, page->count));
}

static bool start_levels(reader *r, const pt_pq_page *page, pt_bytes *body) {
    if (page->kind == PT_PQ_DATA_PAGE)
        return pt_pq_levels_take(r->work, r->repeated, body, page->level_encoding[0], page->count,
                                 r->leaf->most_repeated) &&
               pt_pq_levels_take(r->work, r->defined, body, page->level_encoding[1], page->count,
                                 r->leaf->most_defined);
    pt_pq_levels_start(r->repeated, page->levels[0], r->leaf->most_repeated);
    pt_pq_levels_start(r->defined, page->levels[1], r->leaf->most_defined);
    return true;
}

/* A page that seems to be a cell for each level is decompressed where those belong. Its few bytes of levels land on the
 * cells before, which are put back. Where it has nulls after all, it moves to the scratch. */
static bool open_in_place(reader *r, const pt_pq_page *page, int64_t preamble, pt_bytes *body, bool *full) {
    pt_pq_builder *array = r->last;
    int64_t width = r->target->width, met = r->work->met;
    r->work->met += page->count;
    bool ok = pt_pq_buffer_fit(r->work, &array->cells, pt_times(array->length + page->count, width),
                               pt_times(array->most_length, width));
    r->work->met = met;
    if (!ok) return false;
    uint8_t kept[MOST_PREAMBLE], *cells = array->cells.bytes + array->length * width, *start = cells - preamble;
    memcpy(kept, start, (size_t)preamble);
    *body = (pt_bytes){start, page->size};
    if (!pt_pq_decompress(r->work, page, start) || !start_levels(r, page, body)) return false;
    *full = body->bytes == cells && pt_pq_levels_full(r->defined, page->count);
    if (!*full) {
        if (!pt_pq_scratch_fit(r->work, &r->page, page->size)) return false;
        *body = (pt_bytes){memcpy(r->page.bytes, start, (size_t)page->size), page->size};
    }
    memcpy(start, kept, (size_t)preamble);
    return *full || start_levels(r, page, body);
}

/* `full` says that the page has no nulls and no empty lists. */
static bool open_data(reader *r, const pt_pq_page *page, pt_bytes *body, bool *full) {
    int64_t preamble = page->size - page->count * r->values.width;
    if (page->codec && page->encoding == PT_PQ_PAGE_PLAIN && r->target->conversion == PT_PQ_TO_SAME &&
        !r->leaf->most_repeated && r->leaf->physical != PT_PQ_BOOLEAN && preamble >= 0 &&
        preamble <= pt_min(MOST_PREAMBLE, r->last->length * r->values.width))
        return open_in_place(r, page, preamble, body, full);
    if (!open_body(r->work, page, &r->page, body) || !start_levels(r, page, body)) return false;
    *full = pt_pq_levels_full(r->defined, page->count);
    return true;
}

/* Runs of levels wait for the processor, and values for memory, so the one fetches for the other. */
static void aim_ahead(reader *r, int64_t count) {
    const pt_pq_buffer *cells = &r->last->cells;
    int64_t filled = r->last->length * r->target->width;
    r->repeated->runs.ahead = cells->bytes ? cells->bytes + filled : NULL;
    r->repeated->runs.lines_ahead = pt_min(count * r->target->width, cells->size - filled) / 64;
}

static bool read_data(reader *r, const pt_pq_page *page) {
    pt_pq_work *work = r->work;
    pt_bytes body;
    bool full, flat = !r->leaf->most_repeated;
    if (page->count > work->levels - work->met) return pt_pq_damaged(work, "it has more values than its chunk");
    if (!open_data(r, page, &body, &full)) return false;
    pt_pq_values_start(&r->values, page->encoding, body);
    for (int64_t left = page->count; left > 0; left -= PT_PQ_BATCH) {
        int64_t count = pt_min(left, PT_PQ_BATCH);
        pt_pq_slots slots;
        work->met += count;
        aim_ahead(r, count);
        if ((!flat && !pt_pq_levels_next(work, r->repeated, count)) ||
            (!full && !pt_pq_levels_next(work, r->defined, count)) ||
            !pt_pq_nest(work, r->leaf, r->arrays, flat ? NULL : r->repeated->batch, full ? NULL : r->defined->batch,
                        count, &slots) ||
            !pt_pq_add_values(work, &r->values, r->target, &slots, &r->staged, r->last))
            return false;
        r->last->length += slots.count;
    }
    return true;
}

static bool read_pages(reader *r, const pt_pq_chunk *chunk) {
    pt_pq_work *work = r->work;
    pt_bytes rest = chunk->pages;
    for (int64_t index = 0; work->met < work->levels; index++) {
        pt_pq_page page;
        if (rest.size <= 0)
            return pt_pq_damaged(work, "its pages end after %" PRId64 " of %" PRId64 " values", work->met,
                                 work->levels);
        if (!pt_pq_page_next(work, &rest, chunk->codec, &page) ||
            (page.kind != PT_PQ_INDEX_PAGE &&
             !(page.kind == PT_PQ_DICTIONARY_PAGE ? read_dictionary(r, &page) : read_data(r, &page))))
            return pt_fail_in(work->err, "page %" PRId64, index);
    }
    return true;
}

bool pt_pq_read_chunk(pt_pq_work *work, const pt_pq_leaf *leaf, const pt_pq_chunk *chunk, int64_t rows,
                      const pt_pq_target *target, pt_pq_builder *arrays) {
    if (!pt_pq_check_codec(chunk->codec, work->err)) return false;
    if (chunk->values < rows || (!leaf->most_repeated && chunk->values != rows))
        return pt_pq_damaged(work, "it has %" PRId64 " values for %" PRId64 " rows", chunk->values, rows);
    work->levels = chunk->values;
    work->met = 0;
    for (int i = 0; i < leaf->depth; i++)
        arrays[i].most_length = !i ? rows : leaf->path[i - 1].repetition ? chunk->values : arrays[i - 1].most_length;
    pt_pq_levels levels[3];
    int64_t room = room_for_page(chunk->decoded_size);
    uint8_t *scratch = work->coder->decode_scratch;
    reader r = {work,
                leaf,
                target,
                arrays,
                &arrays[leaf->depth - 1],
                .values = {leaf->physical, pt_pq_value_width(leaf), .booleans = &levels[2]},
                .page = {scratch, .size = room},
                .dictionary = {scratch + room + PT_PQ_SLACK, .size = room},
                .repeated = &levels[0],
                .defined = &levels[1]};
    bool ok = read_pages(&r, chunk);
    pt_pq_scratch *used[] = {&r.page, &r.dictionary, &r.staged, &r.values.entry_views, &r.values.joined};
    for (int i = 0; i < PT_COUNT(used); i++) pt_pq_scratch_free(work, used[i]);
    return ok &&
           (arrays->length == rows ||
            pt_pq_damaged(work, "it has %" PRId64 " rows where its row group has %" PRId64, arrays->length, rows));
}
