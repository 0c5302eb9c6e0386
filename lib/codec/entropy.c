/* The terms are those of RFC 8878. Each block is literals in four streams, with a code of its own and no sequences. */
#include "lib/codec/entropy.h"

#include <zstd.h>

#include "lib/codec/framing.h"
#include "lib/codec/literals.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,bmi2")))

enum { STREAMS = 4, SYMBOLS = 256, LONGEST = 11, VECTOR = 64, WORD = 8, LENGTH_SHIFT = 12 };
enum { ACCURACY = PT_FSE_ACCURACY, STATES = PT_FSE_STATES, LONGEST_TREE = 128 }; /* of the weights, and their bytes */
enum { BLOCK_HEADER = 3, SECTION_HEADER = 5, JUMP_TABLE = 6, HEADERS_ROOM = 512 };
enum { SHORTEST_PLANE = 64 << 10, GLANCE = 8 << 10, SAMPLE_STEP = 7 };

typedef struct {
    uint8_t lengths[SYMBOLS];
    int longest;
    int64_t expected; /* bytes of the block's streams, going by the sample */
    /* The bytes of a symbol's entry: its code, and above LENGTH_SHIFT that one's length. */
    _Alignas(VECTOR) uint8_t low[SYMBOLS], high[SYMBOLS];
} block_code;

WIDE static inline __m512i look_up(const uint8_t table[SYMBOLS], __m512i bytes) {
    const __m512i *parts = (const void *)table;
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), _mm512_permutex2var_epi8(parts[0], bytes, parts[1]),
                                  _mm512_permutex2var_epi8(parts[2], bytes, parts[3]));
}

/* Estimates from a sample. A byte that only occurs outside it counts once. */
WIDE static void count_symbols(pt_bytes block, uint32_t counts[SYMBOLS]) {
    uint32_t halves[2][SYMBOLS] = {{0}};
    for (int64_t at = 0; at + SAMPLE_STEP < block.size; at += 2 * (int64_t)SAMPLE_STEP) {
        halves[0][block.bytes[at]]++;
        halves[1][block.bytes[at + SAMPLE_STEP]]++;
    }
    _Alignas(VECTOR) uint8_t unseen[SYMBOLS];
    for (int i = 0; i < SYMBOLS; i++) {
        counts[i] = SAMPLE_STEP * (halves[0][i] + halves[1][i]);
        unseen[i] = counts[i] ? 0 : 0x80;
    }
    for (int64_t at = 0; at < block.size; at += VECTOR) {
        const uint8_t *bytes = block.bytes + pt_min(at, block.size - VECTOR);
        for (uint64_t news = _mm512_movepi8_mask(look_up(unseen, _mm512_loadu_si512(bytes))); news; news &= news - 1) {
            counts[bytes[__builtin_ctzll(news)]] = 1;
            unseen[bytes[__builtin_ctzll(news)]] = 0;
        }
    }
}

/* Those that occur, from the rarest, each as its count times 256 plus itself. Returns how many they are. */
WIDE static int sort_symbols(const uint32_t counts[SYMBOLS], uint32_t sorted[SYMBOLS]) {
    uint32_t keys[SYMBOLS];
    memset(keys, 0xff, sizeof keys);
    int used = 0;
    for (unsigned i = 0; i < SYMBOLS; i++)
        if (counts[i]) keys[used++] = counts[i] << 8 | i;
    for (int i = 0; i < used; i++) {
        int rank = 0;
        for (int k = 0; k < used; k += VECTOR / 4)
            rank += __builtin_popcount(
                _mm512_cmplt_epu32_mask(_mm512_loadu_si512(keys + k), _mm512_set1_epi32((int)keys[i])));
        sorted[rank] = keys[i];
    }
    return used;
}

/* Huffman's algorithm, for at least two symbols. Those that are too deep count as LONGEST. */
static void count_lengths(const uint32_t *sorted, int used, int with_length[LONGEST + 1]) {
    uint32_t sizes[2 * SYMBOLS] = {0};
    int parents[2 * SYMBOLS] = {0}, depths[2 * SYMBOLS] = {0}, root = 2 * used - 2;
    for (int i = 0; i < used; i++) sizes[i] = sorted[i] >> 8;
    for (int node = used, leaf = 0, inner = used; node <= root; node++)
        for (int side = 0; side < 2; side++) {
            int child = leaf < used && (inner == node || sizes[leaf] <= sizes[inner]) ? leaf++ : inner++;
            sizes[node] += sizes[child];
            parents[child] = node;
        }
    for (int node = root - 1; node >= 0; node--) depths[node] = depths[parents[node]] + 1;
    for (int i = 0; i < used; i++) with_length[pt_min(depths[i], LONGEST)]++;
}

/* Makes room for the codes that were cut short, each beside the longest one that can still grow. */
static void fit_lengths(int with_length[LONGEST + 1]) {
    int excess = -(1 << LONGEST);
    for (int length = 1; length <= LONGEST; length++) excess += with_length[length] << (LONGEST - length);
    for (; excess > 0; excess--) {
        int length = LONGEST - 1;
        while (length > 1 && !with_length[length]) length--;
        with_length[LONGEST]--;
        with_length[length]--;
        with_length[length + 1] += 2;
    }
}

/* False where a code has little to tell apart, or gains so little that libzstd may rightly do without. */
static bool make_code(pt_bytes block, block_code *code) {
    uint32_t counts[SYMBOLS], sorted[SYMBOLS] = {0};
    int with_length[LONGEST + 1] = {0}, next[LONGEST + 1] = {0};
    count_symbols(block, counts);
    int used = sort_symbols(counts, sorted);
    if (used < 3) return false;
    count_lengths(sorted, used, with_length);
    fit_lengths(with_length);
    *code = (block_code){.longest = 0};
    int64_t bits = 0;
    for (int length = LONGEST, rank = 0, start = 0; length > 0; length--) {
        if (!code->longest && with_length[length]) code->longest = length;
        next[length] = start >> (LONGEST - length);
        start += with_length[length] << (LONGEST - length);
        for (int i = 0; i < with_length[length]; i++, rank++) {
            code->lengths[sorted[rank] & 0xff] = (uint8_t)length;
            bits += (int64_t)(sorted[rank] >> 8) * length;
        }
    }
    for (int i = 0; i < SYMBOLS; i++) {
        int length = code->lengths[i], entry = length ? next[length]++ | length << LENGTH_SHIFT : 0;
        code->low[i] = (uint8_t)entry;
        code->high[i] = (uint8_t)(entry >> 8);
    }
    code->expected = bits / 8;
    return code->expected < block.size - block.size / 8;
}

/* Every weight gets a state, so none has them all, which would hide the end of their stream. */
static void share_states(const uint8_t *weights, int count, int shares[LONGEST + 1]) {
    int counts[LONGEST + 1] = {0}, left = STATES, commonest = 0;
    for (int i = 0; i < count; i++) counts[weights[i]]++;
    for (int weight = 0; weight <= LONGEST; weight++) {
        left -= shares[weight] = 1 + counts[weight] * (STATES - LONGEST - 1) / count;
        if (counts[weight] > counts[commonest]) commonest = weight;
    }
    shares[commonest] += left;
}

static uint8_t *put_shares(pt_bit_writer out, const int shares[LONGEST + 1]) {
    pt_put_bits(&out, ACCURACY - 5, 4);
    for (int weight = 0, left = STATES; weight <= LONGEST; left -= shares[weight++]) {
        int bits = 31 - __builtin_clz((unsigned)left + 1), spare = (2 << bits) - 2 - left, value = shares[weight] + 1;
        pt_put_bits(&out, (uint64_t)(value >> bits ? value + spare : value), (uint64_t)bits + (value >= spare));
    }
    return out.at + (out.count > 0);
}

/* Two states take the weights in turns. */
static uint8_t *put_weights(pt_bit_writer out, const uint8_t *weights, int count, const int shares[LONGEST + 1]) {
    pt_fse_code code;
    pt_fse_build(&code, shares, LONGEST + 1);
    unsigned states[2] = {0};
    for (int i = count - 1; i >= 0; i--)
        states[i % 2] =
            i < count - 2 ? pt_fse_put(&out, &code, weights[i], states[i % 2]) : pt_fse_last(&code, weights[i]);
    pt_put_bits(&out, states[1] | states[0] << ACCURACY, 2 * (uint64_t)ACCURACY);
    return pt_end_bits(&out);
}

/* This and the next two return the end of what they wrote, or NULL where it does not fit. */
static uint8_t *put_tree(uint8_t *at, const block_code *code) {
    uint8_t weights[SYMBOLS];
    int count = 0, shares[LONGEST + 1]; /* the last symbol's weight is implied */
    for (int i = 0; i < SYMBOLS; i++) {
        weights[i] = (uint8_t)(code->lengths[i] ? code->longest + 1 - code->lengths[i] : 0);
        if (weights[i]) count = i;
    }
    share_states(weights, count, shares);
    uint8_t *end =
        put_weights((pt_bit_writer){.at = put_shares((pt_bit_writer){.at = at + 1}, shares)}, weights, count, shares);
    *at = (uint8_t)(end - at - 1);
    return end - at <= LONGEST_TREE ? end : NULL;
}

/* Joins each four of 32 entries into one run of bits. */
WIDE static inline void join_codes(__m512i entries, uint64_t runs[WORD], uint64_t lengths[WORD]) {
    __m512i codes = _mm512_and_si512(entries, _mm512_set1_epi16((1 << LENGTH_SHIFT) - 1));
    __m512i bits = _mm512_srli_epi16(entries, LENGTH_SHIFT), half = _mm512_set1_epi32(UINT16_MAX);
    codes = _mm512_or_si512(_mm512_and_si512(codes, half),
                            _mm512_sllv_epi32(_mm512_srli_epi32(codes, 16), _mm512_and_si512(bits, half)));
    __m512i pairs = _mm512_madd_epi16(bits, _mm512_set1_epi16(1));
    half = _mm512_set1_epi64(UINT32_MAX);
    codes = _mm512_or_si512(_mm512_and_si512(codes, half),
                            _mm512_sllv_epi64(_mm512_srli_epi64(codes, 32), _mm512_and_si512(pairs, half)));
    _mm512_storeu_si512(runs, codes);
    _mm512_storeu_si512(lengths, _mm512_sad_epu8(bits, _mm512_setzero_si512()));
}

/* The last symbol comes first. */
WIDE static uint8_t *put_stream(uint8_t *at, const uint8_t *limit, const block_code *code, pt_bytes symbols) {
    enum { BATCH = 8, RUNS = VECTOR / 4 }; /* vectors at a time, and the runs of each */
    uint8_t order[VECTOR];                 /* backwards, once the halves of each 16 have been unpacked */
    for (int i = 0; i < VECTOR; i++) order[i] = (uint8_t)(VECTOR - 1 - (i / 16 * 8 + i % 8 + i % 16 / 8 * 32));
    pt_bit_writer out = {.at = at};
    for (int64_t left = symbols.size; left > 0;) {
        if (limit - out.at < BATCH * VECTOR * LONGEST / 8 + 2 * WORD) return NULL;
        uint64_t runs[BATCH * RUNS], lengths[BATCH * RUNS];
        int count = 0;
        for (; count < PT_COUNT(runs) && left > 0; count += RUNS, left -= VECTOR) {
            /* Before the stream's start there are entries of no bits. */
            int some = (int)pt_min(left, VECTOR);
            __m512i bytes = _mm512_maskz_loadu_epi8(~0ULL >> (VECTOR - some), symbols.bytes + left - some);
            __m512i places = _mm512_sub_epi8(_mm512_loadu_si512(order), _mm512_set1_epi8((char)(VECTOR - some)));
            __mmask64 present = ~_mm512_movepi8_mask(places);
            bytes = _mm512_permutexvar_epi8(places, bytes);
            __m512i low = _mm512_maskz_mov_epi8(present, look_up(code->low, bytes));
            __m512i high = _mm512_maskz_mov_epi8(present, look_up(code->high, bytes));
            join_codes(_mm512_unpacklo_epi8(low, high), runs + count, lengths + count);
            join_codes(_mm512_unpackhi_epi8(low, high), runs + count + WORD, lengths + count + WORD);
        }
#pragma GCC unroll 8
        for (int i = 0; i < count; i++) pt_put_bits(&out, runs[i], lengths[i]);
    }
    return pt_end_bits(&out);
}

static uint8_t *put_block(uint8_t *start, const uint8_t *limit, const block_code *code, pt_bytes block, bool last) {
    if (limit - start < HEADERS_ROOM) return NULL;
    uint8_t *section = start + BLOCK_HEADER + SECTION_HEADER, *jumps = put_tree(section, code);
    if (!jumps) return NULL;
    uint8_t *at = jumps + JUMP_TABLE;
    for (int64_t i = 0, each = pt_divide_up(block.size, STREAMS); i < STREAMS; i++) {
        uint8_t *end =
            put_stream(at, limit, code, (pt_bytes){block.bytes + i * each, pt_min(each, block.size - i * each)});
        if (!end) return NULL;
        if (i < STREAMS - 1) memcpy(jumps + 2 * i, &(uint16_t){(uint16_t)(end - at)}, 2);
        at = end;
    }
    /* The sample misleads where the cells repeat their pattern in step with it. */
    if (at - jumps > code->expected + code->expected / 64) return NULL;
    uint64_t literals = 2 | 3 << 2 | (uint64_t)block.size << 4 | (uint64_t)(at - section) << 22;
    *at++ = 0;
    pt_store64(start, last | 2 << 1 | (uint64_t)(at - start - BLOCK_HEADER) << 3 | literals << 8 * BLOCK_HEADER);
    return at;
}

/* False where libzstd has to do it. The cheap checks come first. */
static bool code_literals(const pt_coder *coder, pt_bytes plane, pt_output *out) {
    if (out->size < GLANCE || pt_has_repeats(coder, (pt_bytes){plane.bytes + plane.size / 2, GLANCE}, *out))
        return false;
    uint8_t *at = out->bytes + PT_FRAME_HEADER;
    for (int64_t i = 0, blocks = pt_divide_up(plane.size, ZSTD_BLOCKSIZE_MAX); at && i < blocks; i++) {
        int64_t first = pt_share_start(plane.size, i, blocks);
        pt_bytes block = {plane.bytes + first, pt_share_start(plane.size, i + 1, blocks) - first};
        block_code code;
        if (!make_code(block, &code) || (i == 0 && pt_has_repeats(coder, plane, *out))) return false;
        at = put_block(at, out->bytes + out->size, &code, block, i == blocks - 1);
    }
    if (!at) return false;
    pt_put_frame_header(out->bytes, plane.size);
    out->size = at - out->bytes;
    return true;
}
#endif

bool pt_plane_encode(pt_coder *coder, const pt_codec *codec, pt_bytes plane, pt_output *out, pt_error *err) {
#ifdef __x86_64__
    if (codec->level == 1 && !codec->checksum && plane.size >= SHORTEST_PLANE && pt_literals_run(coder->kernels)) {
        if (!pt_zstd_begin(coder, codec, true, err)) return false;
        if (code_literals(coder, plane, out)) return true;
    }
#endif
    return pt_zstd_encode(coder, codec, plane, out, err);
}
