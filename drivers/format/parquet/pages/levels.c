/* Streams of levels, and of booleans, which are coded alike. */
#include <inttypes.h>

#include "drivers/format/parquet/pages/internal.h"

static int bits_for(int most) {
    return most ? 32 - __builtin_clz((unsigned)most) : 0;
}

void pt_pq_levels_start(pt_pq_levels *levels, pt_bytes runs, int most) {
    levels->runs = (pt_pq_runs){runs.bytes, runs.bytes + runs.size, .width = bits_for(most)};
    levels->most = most;
    levels->legacy = false;
    levels->have = levels->given = 0;
}

bool pt_pq_levels_take(pt_pq_work *work, pt_pq_levels *levels, pt_bytes *body, int64_t encoding, int64_t count,
                       int most) {
    int64_t start = 0, size = 0;
    if (most && encoding == PT_PQ_PAGE_RLE) {
        start = 4;
        size = (uint32_t)pt_pq_load(body->bytes, body->size, 0);
    } else if (most && encoding == PT_PQ_PAGE_BIT_PACKED) {
        size = pt_divide_up(count * bits_for(most), 8);
    } else if (most) {
        return pt_pq_damaged(work, "its levels have the encoding %" PRId64 ", which is not one for levels", encoding);
    }
    if (start + size > body->size) return pt_pq_damaged(work, "its levels run past its end");
    pt_pq_levels_start(levels, (pt_bytes){body->bytes + start, size}, most);
    levels->legacy = encoding == PT_PQ_PAGE_BIT_PACKED;
    *body = (pt_bytes){body->bytes + start + size, body->size - start - size};
    return true;
}

bool pt_pq_levels_full(const pt_pq_levels *levels, int64_t count) {
    const uint8_t *at = levels->runs.at, *end = levels->runs.end;
    uint64_t header;
    return !levels->most || (!levels->legacy && pt_pq_varint(&at, end, &header) && !(header & 1) &&
                             header >> 1 >= (uint64_t)count && at < end && *at == levels->most);
}

static int64_t legacy_levels(pt_pq_runs *runs, uint8_t *to, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        unsigned pair = __builtin_bswap16((uint16_t)pt_pq_load(runs->at, runs->end - runs->at, 0));
        runs->taken += runs->width;
        to[i] = (uint8_t)(pair >> (16 - runs->taken) & ((1u << runs->width) - 1));
        runs->at += runs->taken >> 3;
        runs->taken &= 7;
    }
    return count;
}

bool pt_pq_levels_next(pt_pq_work *work, pt_pq_levels *levels, int64_t count) {
    int64_t kept = levels->have - levels->given;
    memmove(levels->batch, levels->batch + levels->given, (size_t)kept);
    levels->have = levels->legacy ? legacy_levels(&levels->runs, levels->batch, count)
                                  : work->loops->levels(&levels->runs, levels->batch, kept, count);
    levels->given = count;
    if (levels->have < count) return pt_pq_damaged(work, "its runs of levels or booleans end too soon");
    return work->loops->highest(levels->batch, count) <= levels->most ||
           pt_pq_damaged(work, "it has a level above %d, the highest that its column allows", levels->most);
}
