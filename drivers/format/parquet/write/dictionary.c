/* The different values of a chunk, in a hash table. */
#include "drivers/format/parquet/write/internal.h"

enum { MOST_PROBES = 64 }; /* values that collide as if on purpose are stored plain */

void pt_pqw_dictionary_init(pt_pqw_dictionary *d, int64_t width, int64_t most) {
    d->count = d->size = d->starts[0] = 0;
    d->width = width;
    d->most = pt_min(most, PT_PQW_MOST_WORDS);
    d->mask = (4U << pt_pqw_bits_for(d->most)) - 1;
    memset(d->slots, 0, (d->mask + 1) * sizeof *d->slots);
}

static inline uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word ^ word >> 32) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

static inline uint64_t hash_of(const uint8_t *bytes, int64_t size) {
    uint64_t hash = (uint64_t)size << 56;
    for (int64_t i = 0; i + 8 < size; i += 8) hash = mix(hash, pt_load64(bytes + i));
    if (size >= 8) return mix(hash, pt_load64(bytes + size - 8));
    if (size >= 4) return mix(hash, pt_load32(bytes) | (uint64_t)pt_load32(bytes + size - 4) << 24);
    return size ? mix(hash, (uint64_t)(bytes[0] | bytes[size / 2] << 8 | bytes[size - 1] << 16)) : 0;
}

static inline int64_t find(pt_pqw_dictionary *d, const uint8_t *word, int64_t size) {
    int64_t prefix = d->width ? 0 : 4;
    uint32_t slot = (uint32_t)hash_of(word, size) & d->mask;
    for (uint32_t probes = 1; d->slots[slot]; slot = (slot + probes++) & d->mask) {
        int64_t number = d->slots[slot] - 1, start = d->starts[number] + prefix;
        if (d->starts[number + 1] - start == size && !memcmp(d->bytes + start, word, (size_t)size)) return number;
        if (probes == MOST_PROBES) return -1;
    }
    if (d->count == d->most || d->size + prefix + size > PT_PQW_PAGE) return -1;
    if (prefix) pt_store32(d->bytes + d->size, (uint32_t)size);
    memcpy(d->bytes + d->size + prefix, word, (size_t)size);
    d->starts[++d->count] = (uint32_t)(d->size += prefix + size);
    d->slots[slot] = (uint16_t)d->count;
    return d->count - 1;
}

int64_t pt_pqw_dictionary_find(pt_pqw_dictionary *d, pt_bytes word) {
    if (word.size > PT_PQW_PAGE) return -1;
    return word.size == 8   ? find(d, word.bytes, 8)
           : word.size == 4 ? find(d, word.bytes, 4)
                            : find(d, word.bytes, word.size);
}
