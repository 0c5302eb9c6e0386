/* Page headers. */
#include <isa-l/crc.h>

#include "drivers/format/parquet/pages/internal.h"
#include "drivers/format/parquet/thrift.h"

enum { MOST_NUMBERS = 7, IS_COMPRESSED = 7 };

/* The structs for each kind of page start with numbers. A missing one is -1. */
static void read_numbers(pt_thrift *thrift, int64_t kind, int64_t *numbers) {
    int last = kind == PT_PQ_DATA_PAGE ? 4 : kind == PT_PQ_DICTIONARY_PAGE ? 2 : 6;
    for (pt_thrift_field field = {0}; pt_thrift_next(thrift, &field);) {
        if (field.id >= 1 && field.id <= last)
            numbers[field.id] = pt_thrift_integer(thrift, field.type);
        else if (kind == PT_PQ_DATA_PAGE_2 && field.id == IS_COMPRESSED)
            numbers[field.id] = pt_thrift_bool(thrift, field.type);
        else
            pt_thrift_skip(thrift, field.type);
    }
}

static bool split_levels(pt_pq_page *page, const int64_t *numbers) {
    for (int i = 0; i < 2; i++) {
        int64_t size = numbers[6 - i];
        if (size < 0 || size > page->body.size || size > page->size) return false;
        page->levels[i] = (pt_bytes){page->body.bytes, size};
        page->body = (pt_bytes){page->body.bytes + size, page->body.size - size};
        page->size -= size;
    }
    page->encoding = numbers[4];
    if (!numbers[IS_COMPRESSED]) page->codec = 0;
    return true;
}

bool pt_pq_page_next(pt_pq_work *work, pt_bytes *rest, int codec, pt_pq_page *page) {
    enum { KIND = 1, SIZE, STORED_SIZE, SUM, FIRST_STRUCT };
    int64_t header[FIRST_STRUCT] = {-1, -1, -1, -1}, numbers[MOST_NUMBERS + 1], described = -1;
    bool has_sum = false;
    memset(numbers, -1, sizeof numbers);
    pt_thrift thrift = {rest->bytes, .end = rest->bytes + rest->size};
    for (pt_thrift_field field = {0}; pt_thrift_next(&thrift, &field);) {
        int64_t kind = field.id - FIRST_STRUCT;
        has_sum |= field.id == SUM;
        if (field.id >= KIND && field.id <= SUM)
            header[field.id] = pt_thrift_integer(&thrift, field.type);
        else if (field.type == PT_THRIFT_STRUCT && kind >= 0 && kind <= PT_PQ_DATA_PAGE_2 && kind != PT_PQ_INDEX_PAGE)
            read_numbers(&thrift, described = kind, numbers);
        else
            pt_thrift_skip(&thrift, field.type);
    }
    if (thrift.failed || header[KIND] < 0 || header[SIZE] < 0 || header[SIZE] > INT32_MAX || header[STORED_SIZE] < 0 ||
        header[STORED_SIZE] > INT32_MAX)
        return pt_pq_damaged(work, "its header is damaged");
    if (header[STORED_SIZE] > thrift.end - thrift.at) return pt_pq_damaged(work, "it runs past the end of its chunk");
    *page = (pt_pq_page){.kind = header[KIND],
                         .count = numbers[1],
                         .encoding = numbers[2],
                         .level_encoding = {numbers[4], numbers[3]},
                         .body = {thrift.at, header[STORED_SIZE]},
                         .codec = codec,
                         .size = header[SIZE]};
    *rest = (pt_bytes){thrift.at + page->body.size, thrift.end - thrift.at - page->body.size};
    if (has_sum && crc32_gzip_refl(0, page->body.bytes, (uint64_t)page->body.size) != (uint32_t)header[SUM])
        return pt_pq_damaged(work, "its checksum does not match");
    /* Readers are to pass over kinds that they do not know. */
    if (page->kind > PT_PQ_DATA_PAGE_2) page->kind = PT_PQ_INDEX_PAGE;
    if (page->kind == PT_PQ_INDEX_PAGE) return true;
    if (described != page->kind || page->count < 0 || page->count > INT32_MAX ||
        (page->kind == PT_PQ_DATA_PAGE_2 && !split_levels(page, numbers)))
        return pt_pq_damaged(work, "its header is damaged");
    /* Some writers store nothing for no values, which is not valid in any codec. */
    if (!page->size) page->body.size = page->codec = 0;
    return true;
}
