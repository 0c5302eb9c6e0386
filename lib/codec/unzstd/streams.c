/* Huffman streams, in eight lanes. A burst only looks entries up, the same number in each lane, and so needs no
 * register for where their symbols go. Vectors then pack those. */
#include "lib/codec/unzstd/parts.h"

enum { WORD = 8, GROUP = 8 /* entries that are packed at once */, JUMPS = 2 * (PT_STREAMS - 1) };

void pt_stream_decoder_init(pt_stream_decoder *decoder, const pt_kernels *kernels) {
    memset(decoder, 0, sizeof *decoder);
    decoder->packs_wide = pt_widest_coders_run(kernels);
    for (int pairs = 0; pairs < 256; pairs++) {
        uint8_t *packing = decoder->packings[pairs];
        for (int i = 0; i < GROUP; i++) {
            *packing++ = (uint8_t)(2 * i);
            if (pairs >> i & 1) *packing++ = (uint8_t)(2 * i + 1);
        }
    }
}

#ifdef __x86_64__
#include <immintrin.h>

#define UNROLLED _Pragma("GCC unroll 8")

/* The lowest set bit of a lane's word has moved up by as many bits as are used. */
PT_WIDE static inline __attribute__((always_inline)) void look_up(pt_stream_decoder *decoder, int first, int end) {
    uint64_t words[PT_LANES], unwanted = 64 - PT_LOOKUP_BITS;
    __asm__("" : "+r"(unwanted)); /* a shift by a register leaves its source as it is, which saves a move */
    UNROLLED for (int i = first; i < end; i++) words[i] = (uint64_t)1 << decoder->used[i];
    for (uint32_t *found = decoder->found[0]; found < decoder->found[0] + PT_BURST; found += PT_ROUND) {
        UNROLLED for (int i = first; i < end; i++) {
            uint64_t used = _tzcnt_u64(words[i]);
            words[i] = (pt_load64(decoder->at[i] -= used >> 3) | 1) << (used & 7);
        }
        UNROLLED for (int step = 0; step < PT_ROUND; step++) {
            UNROLLED for (int i = first; i < end; i++) {
                uint32_t entry = decoder->tables[i / PT_STREAMS].entries[words[i] >> unwanted];
                words[i] <<= entry & 63;
                *(volatile uint32_t *)&found[i * PT_BURST + step] = entry;
            }
        }
        __asm__("" ::: "memory"); /* the addresses stay in memory, since the words take all registers */
    }
    UNROLLED for (int i = first; i < end; i++) {
        uint64_t used = _tzcnt_u64(words[i]);
        decoder->at[i] -= used >> 3;
        decoder->used[i] = used & 7;
    }
}

PT_WIDE static __attribute__((noinline)) void burst(pt_stream_decoder *decoder, bool first_busy, bool second_busy) {
    if (!second_busy)
        look_up(decoder, 0, PT_STREAMS);
    else if (!first_busy)
        look_up(decoder, PT_STREAMS, PT_LANES);
    else
        look_up(decoder, 0, PT_LANES);
}

static int64_t bits_left(const pt_stream_decoder *decoder, int index) {
    return 8 * (decoder->at[index] + WORD - decoder->lanes[index].start) - (int64_t)decoder->used[index];
}

/* Lets the next burst read nothing but the lane's stream and its tail. */
static bool make_room(pt_stream_decoder *decoder, int index) {
    pt_lane *lane = &decoder->lanes[index];
    uint8_t *copy = lane->tail + PT_BURST_BYTES;
    if (!lane->rest.size) {
        decoder->at[index] = copy;
        decoder->used[index] = 0;
        return true;
    }
    int64_t bytes = decoder->at[index] + WORD - lane->start;
    if (bytes <= 0) return false;
    /* The processor's own prefetcher does not keep up with eight streams that run backwards. */
    for (int64_t ahead = PT_BURST_BYTES; ahead < pt_min(bytes, 2 * PT_BURST_BYTES); ahead += PT_CACHE_LINE)
        __builtin_prefetch(decoder->at[index] + WORD - ahead);
    if (bytes >= PT_BURST_BYTES || lane->start == copy) return true;
    lane->start = memcpy(copy, lane->start, (size_t)bytes);
    decoder->at[index] = copy + bytes - WORD;
    return true;
}

PT_WIDE static inline uint8_t *pack_group(const pt_stream_decoder *decoder, const uint32_t *found, uint8_t *out) {
    const __m256i symbols =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(1, 2, 5, 6, 9, 10, 13, 14, 0, 0, 0, 0, 0, 0, 0, 0));
    __m256i entries = _mm256_load_si256((const void *)found);
    unsigned pairs = (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(entries));
    __m128i both = _mm256_castsi256_si128(_mm256_permute4x64_epi64(_mm256_shuffle_epi8(entries, symbols), 8));
    _mm_storeu_si128((void *)out, _mm_shuffle_epi8(both, _mm_load_si128((const void *)decoder->packings[pairs])));
    return out + GROUP + _mm_popcnt_u64(pairs);
}

/* All of a burst's entries, with room for two symbols of each. */
PT_WIDEST static uint8_t *pack_wide(const uint32_t *found, uint8_t *out) {
    enum { VECTOR = 64, ENTRIES = VECTOR / 2 };
    uint8_t places[VECTOR];
    _Pragma("GCC unroll 64") for (int i = 0; i < VECTOR; i++) places[i] = (uint8_t)(i / 2 * 4 + 1 + i % 2);
    const __m512i symbols = _mm512_loadu_si512(places), flags = _mm512_add_epi8(symbols, _mm512_set1_epi8(1));
    UNROLLED for (int i = 0; i < PT_BURST; i += ENTRIES) {
        __m512i low = _mm512_loadu_si512(found + i), high = _mm512_loadu_si512(found + i + ENTRIES / 2);
        uint64_t kept = _mm512_movepi8_mask(_mm512_permutex2var_epi8(low, flags, high)) | 0x5555555555555555;
        __m512i both = _mm512_permutex2var_epi8(low, symbols, high);
        _mm512_storeu_si512(out, _mm512_mask_compress_epi8(both, kept, both));
        out += _mm_popcnt_u64(kept);
    }
    return out;
}

/* Gives a lane what its burst found. Its last symbol must take its stream's last bit. */
PT_WIDE static bool pack(pt_stream_decoder *decoder, int index) {
    pt_output *rest = &decoder->lanes[index].rest;
    const uint32_t *found = decoder->found[index], *last = found + PT_BURST;
    uint8_t *out = rest->bytes, *end = out + rest->size;
    if (rest->size > 2 * PT_BURST && decoder->packs_wide) {
        out = pack_wide(found, out);
        found = last;
    } else if (rest->size > 2 * PT_BURST) {
        _Pragma("GCC unroll 20") for (int i = 0; i < PT_BURST; i += GROUP) out = pack_group(decoder, found + i, out);
        found = last;
    }
    for (; found < last && end - out > 2 * GROUP; found += GROUP) out = pack_group(decoder, found, out);
    uint32_t surplus = 0;
    for (; found < last && out < end; found++) {
        *out++ = (uint8_t)(*found >> 8);
        if (!(*found >> 24 & PT_PAIR)) continue;
        if (out < end)
            *out++ = (uint8_t)(*found >> 16);
        else
            surplus = (*found & 63) - (*found >> 24 & 63);
    }
    *rest = (pt_output){out, end - out};
    if (out < end) return true;
    for (; found < last; found++) surplus += *found & 63;
    return bits_left(decoder, index) + surplus == 0;
}

PT_WIDE static bool begin(pt_stream_decoder *decoder, int half, const pt_literals *literals) {
    int streams = literals->single ? 1 : PT_STREAMS;
    int64_t each = pt_divide_up(literals->out.size, streams), at = literals->single ? 0 : JUMPS;
    const pt_bytes all = literals->streams;
    if (all.size <= at) return false;
    for (int i = 0; i < streams; i++) {
        int index = half * PT_STREAMS + i;
        pt_bytes stream = {all.bytes + at,
                           i < streams - 1 ? all.bytes[2 * i] | all.bytes[2 * i + 1] << 8 : all.size - at};
        int64_t count = pt_min(each, literals->out.size - i * each);
        at += stream.size;
        if (at > all.size || count <= 0 || pt_stream_bits(stream) < 0) return false;
        decoder->lanes[index].start = stream.bytes;
        decoder->lanes[index].rest = (pt_output){literals->out.bytes + i * each, count};
        decoder->at[index] = all.bytes + at - WORD;
        decoder->used[index] = (uint64_t)(8 * stream.size - pt_stream_bits(stream));
    }
    return pt_build_pairs(&decoder->tables[half], literals->tree);
}

static bool is_busy(const pt_stream_decoder *decoder, int half) {
    const pt_lane *lanes = decoder->lanes + half * PT_STREAMS;
    return lanes[0].rest.size | lanes[1].rest.size | lanes[2].rest.size | lanes[3].rest.size;
}

PT_WIDE bool pt_decode_literals(pt_stream_decoder *decoder, const pt_literals *literals, int count) {
    for (int i = 0; i < PT_LANES; i++) decoder->lanes[i].rest.size = 0;
    for (const pt_literals *next = literals;;) {
        for (int half = 0; half < 2 && next < literals + count; half++)
            if (!is_busy(decoder, half) && !begin(decoder, half, next++)) return false;
        bool first_busy = is_busy(decoder, 0), second_busy = is_busy(decoder, 1);
        if (!first_busy && !second_busy) return true;
        for (int i = 0; i < PT_LANES; i++)
            if (!make_room(decoder, i)) return false;
        burst(decoder, first_busy, second_busy);
        for (int i = 0; i < PT_LANES; i++)
            if (decoder->lanes[i].rest.size && !pack(decoder, i)) return false;
    }
}
#else
bool pt_decode_literals(pt_stream_decoder *decoder, const pt_literals *literals, int count) {
    (void)decoder, (void)literals, (void)count;
    return false;
}
#endif
