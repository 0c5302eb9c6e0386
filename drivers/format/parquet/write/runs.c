/* Runs are whole groups of eight values, so that batches can follow each other with no padding between. */
#include "drivers/format/parquet/write/internal.h"

enum { LEAST_RUN = 6 }; /* packed bytes that pay for a run and the header after it */

int64_t pt_pqw_runs_bound(int bits, int64_t count) {
    return bits ? bits * pt_divide_up(count, 8) + 8 * (count / PT_PQW_BATCH) + 32 : 0;
}

static bool is_all(const uint16_t *group, uint16_t value) {
    uint64_t four = value * UINT64_C(0x0001000100010001);
    return pt_load64(group) == four && pt_load64(group + 4) == four;
}

static uint64_t pack_four(const uint16_t *values, int bits) {
    uint64_t word = 0;
    for (int i = 0; i < 4; i++) word |= (uint64_t)values[i] << i * bits;
    return word;
}

static uint8_t *put_packed(uint8_t *at, const uint16_t *values, int count, int bits) {
    if (count) at = pt_pqw_varint(at, (uint64_t)(count / 8 << 1 | 1));
    for (int i = 0; i < count; i += 8, at += bits) {
        uint64_t low = pack_four(values + i, bits), high = pack_four(values + i + 4, bits);
        pt_store64(at, bits < 16 ? low | high << 4 * bits : low);
        pt_store64(at + 8, high >> (64 - 4 * bits));
    }
    return at;
}

uint8_t *pt_pqw_runs_flush(pt_pqw_runs *runs, uint8_t *at) {
    uint16_t *values = runs->values;
    int count = runs->count, padded = count, bits = runs->bits, done = 0;
    for (; padded % 8; padded++) values[padded] = values[count - 1];
    for (int first = 0, end = 0; first < padded; first = end) {
        while (end < padded && is_all(values + end, values[first])) end += 8;
        if ((end - first) / 8 * bits < LEAST_RUN) {
            end += end == first ? 8 : 0;
            continue;
        }
        at = put_packed(at, values + done, first - done, bits);
        at = pt_pqw_varint(at, (uint64_t)(pt_min(end, count) - first) << 1);
        at = mempcpy(at, values + first, bits > 8 ? 2 : 1);
        done = end;
    }
    runs->count = 0;
    return put_packed(at, values + done, padded - done, bits);
}
