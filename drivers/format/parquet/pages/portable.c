/* Eight levels share a 64-bit word. */
#include "drivers/format/parquet/pages/shapes.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)

static inline void piece(uint8_t *to, const uint8_t *from, int width, uint64_t packed, uint8_t value) {
    if (!packed) memset(to, value, 64);
    uint64_t one = ((uint64_t)1 << width) - 1, two = one | one << width, four = two | two << 2 * width;
    for (int group = 0; packed && group < 8; group++) {
        uint64_t word = pt_load64(from + group * width);
        word = (word & four) | (word >> 4 * width & four) << 32;
        word = (word & two * 0x100000001) | (word >> 2 * width & two * 0x100000001) << 16;
        pt_store64(to + 8 * group, (word & one * 0x1000100010001) | (word >> width & one * 0x1000100010001) << 8);
    }
}

static int64_t levels(pt_pq_runs *runs, uint8_t *to, int64_t have, int64_t count) {
    return pt_pq_levels_by(piece, runs, to, have, count);
}

static uint8_t highest(const uint8_t *values, int64_t count) {
    return pt_pq_highest(values, count);
}

/* Levels are below 128, so a byte's top bit survives the subtraction where it is large enough. */
static void at_least(uint64_t *mask, const uint8_t *values, int64_t words, int least) {
    for (int64_t w = 0; w < words; w++) {
        uint64_t bits = 0;
        for (int i = 0; i < 64; i += 8) {
            uint64_t tops = (pt_load64(values + 64 * w + i) | 128 * EACH_BYTE) - (uint64_t)least * EACH_BYTE;
            bits |= (tops >> 7 & EACH_BYTE) * 0x0102040810204080 >> 56 << i;
        }
        mask[w] = bits;
    }
}

static int64_t without(uint64_t *mask, const uint64_t *a, const uint64_t *b, int64_t words) {
    return pt_pq_without(mask, a, b, words);
}

static inline uint64_t pick(uint64_t bits, uint64_t slots) {
    if (slots == UINT64_MAX) return bits;
    uint64_t picked = 0;
    for (int i = 0; slots; i++, slots &= slots - 1) picked |= (uint64_t)((bits & slots & -slots) != 0) << i;
    return picked;
}

static void extract(uint64_t *dense, const uint64_t *bits, const uint64_t *slots, int64_t words) {
    pt_pq_extract_by(pick, dense, bits, slots, words);
}

static void offsets(int64_t *to, const uint64_t *slots, const uint64_t *items, int64_t words, int64_t first) {
    pt_pq_offsets(to, slots, items, words, first);
}

static void unpack(uint32_t *to, const uint8_t *from, const uint8_t *end, int width, int64_t count) {
    pt_pq_unpack_from(0, to, from, end, width, count);
}

static bool look_up(pt_pq_runs *runs, uint8_t *to, int64_t count, const uint8_t *entries, int64_t entry_count,
                    int64_t width) {
    return pt_pq_look_up_by(unpack, runs, to, count, entries, entry_count, width);
}

PT_INLINE void spread_width(uint8_t *cells, const uint64_t *valid, int64_t count, int64_t present, int64_t width,
                            uint64_t null) {
    for (int64_t i = count - 1; i >= present; i--) {
        uint64_t is_valid = valid[i >> 6] >> (i & 63) & 1, cell = 0;
        present -= (int64_t)is_valid;
        if (width <= 8) {
            memcpy(&cell, cells + present * width, (size_t)pt_min(width, 8));
            cell = null ^ ((cell ^ null) & -is_valid);
            memcpy(cells + i * width, &cell, (size_t)pt_min(width, 8));
        } else if (is_valid) {
            memcpy(cells + i * width, cells + present * width, (size_t)width);
        } else {
            memset(cells + i * width, 0, (size_t)width);
        }
    }
}

static void spread(uint8_t *cells, const uint64_t *valid, int64_t count, int64_t present, int64_t width,
                   uint64_t null) {
    switch (width) {
    case 1: spread_width(cells, valid, count, present, 1, null); break;
    case 2: spread_width(cells, valid, count, present, 2, null); break;
    case 4: spread_width(cells, valid, count, present, 4, null); break;
    case 8: spread_width(cells, valid, count, present, 8, null); break;
    case 16: spread_width(cells, valid, count, present, 16, null); break;
    default: spread_width(cells, valid, count, present, width, null);
    }
}

const pt_pq_loops pt_pq_portable_loops = {levels,  highest, at_least, without, extract,
                                          offsets, unpack,  look_up,  spread};
