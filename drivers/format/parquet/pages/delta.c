/* DELTA_BINARY_PACKED: a first value, and blocks of a least step, a bit width for each miniblock, and the miniblocks.
 */
#include "drivers/format/parquet/pages/internal.h"

static bool zigzag(pt_pq_deltas *deltas, uint64_t *value) {
    bool ok = pt_pq_varint(&deltas->at, deltas->end, value);
    *value = *value >> 1 ^ -(*value & 1);
    return ok;
}

/* Moves to the next miniblock, and checks that it has the values that are still to come from it. */
static bool next_miniblock(pt_pq_deltas *deltas) {
    if (deltas->widths)
        deltas->at += pt_min(deltas->miniblock_size / 8 * deltas->widths[deltas->miniblock], deltas->end - deltas->at);
    deltas->taken = 0;
    if (!deltas->left) return true;
    if (!deltas->widths || ++deltas->miniblock == deltas->miniblocks) {
        if (!zigzag(deltas, &deltas->least) || deltas->end - deltas->at < deltas->miniblocks) return false;
        deltas->widths = deltas->at;
        deltas->at += deltas->miniblocks;
        deltas->miniblock = 0;
    }
    int width = deltas->widths[deltas->miniblock];
    return width <= 64 && pt_min(deltas->left, deltas->miniblock_size) * width <= 8 * (deltas->end - deltas->at);
}

bool pt_pq_deltas_start(pt_pq_deltas *deltas, pt_bytes *bytes) {
    *deltas = (pt_pq_deltas){bytes->bytes, .end = bytes->bytes + bytes->size};
    uint64_t head[3];
    for (int i = 0; i < 3; i++)
        if (!pt_pq_varint(&deltas->at, deltas->end, &head[i]) || head[i] > INT32_MAX) return false;
    if (!zigzag(deltas, &deltas->last) || !head[0] || !head[1] || head[0] % (8 * head[1])) return false;
    deltas->miniblocks = (int64_t)head[1];
    deltas->taken = deltas->miniblock_size = (int64_t)(head[0] / head[1]);
    deltas->left = (int64_t)head[2];
    pt_pq_deltas walker = *deltas;
    for (walker.left = pt_max(0, walker.left - 1);; walker.left -= pt_min(walker.left, walker.miniblock_size)) {
        if (!next_miniblock(&walker)) return false;
        if (!walker.left) break;
    }
    *bytes = (pt_bytes){walker.at, walker.end - walker.at};
    return true;
}

static inline void put(uint8_t *to, int64_t i, int64_t width, uint64_t value) {
    if (width == 4)
        pt_store32(to + 4 * i, (uint32_t)value);
    else
        pt_store64(to + 8 * i, value);
}

static void sum_steps(const pt_pq_loops *loops, pt_pq_deltas *deltas, uint8_t *to, int64_t width, int64_t count) {
    int bits = deltas->widths[deltas->miniblock];
    const uint8_t *from = deltas->at + deltas->taken / 8 * bits;
    int64_t skipped = deltas->taken % 8, size = deltas->end - from;
    uint64_t last = deltas->last, least = deltas->least;
    if (bits <= 32) {
        uint32_t steps[PT_PQ_BATCH + 8 + PT_PQ_SLACK / 4];
        loops->unpack(steps, from, deltas->end, bits, skipped + count);
        for (int64_t i = 0; i < count; i++) put(to, i, width, last += least + steps[skipped + i]);
    } else {
        for (int64_t i = 0, bit = skipped * bits; i < count; i++, bit += bits) {
            uint64_t low = pt_pq_load(from, size, bit >> 3), high = pt_pq_load(from, size, (bit >> 3) + 8);
            uint64_t step = (low >> (bit & 7) | high << 1 << (63 - (bit & 7))) & UINT64_MAX >> (64 - bits);
            put(to, i, width, last += least + step);
        }
    }
    deltas->last = last;
}

bool pt_pq_deltas_next(const pt_pq_loops *loops, pt_pq_deltas *deltas, uint8_t *to, int64_t width, int64_t count) {
    if (count > deltas->left) return false;
    for (int64_t length; count; count -= length, deltas->left -= length, to += length * width) {
        if (!deltas->started) {
            put(to, 0, width, deltas->last);
            deltas->started = true;
            length = 1;
            continue;
        }
        if (deltas->taken == deltas->miniblock_size && !next_miniblock(deltas)) return false;
        length = pt_min(count, deltas->miniblock_size - deltas->taken);
        sum_steps(loops, deltas, to, width, length);
        deltas->taken += length;
    }
    return true;
}
