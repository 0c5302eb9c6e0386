/* The terms are those of RFC 8878. Each block is literals in four streams, with a code of its own and no sequences. */
#include "lib/codec/entropy.h"

#include <zstd.h>

#include "lib/codec/entropy_streams.h"
#include "lib/codec/framing.h"
#include "lib/codec/repeats.h"
#include "lib/codec/shuffled.h"

enum { SHORTEST_CONSTANT = 1024 };

#ifdef __x86_64__
#include <immintrin.h>

enum { STREAMS = 4, SYMBOLS = PT_BYTE_VALUES, LONGEST = PT_LONGEST_LITERAL, VECTOR = 32 };
enum { ACCURACY = PT_FSE_ACCURACY, STATES = PT_FSE_STATES, LONGEST_TREE = 128 }; /* of the weights, and their bytes */
enum { BLOCK_HEADER = 3, SECTION_HEADER = 5, JUMP_TABLE = 6, HEADERS_ROOM = 512 };
enum { SHORTEST_PLANE = 64 << 10, SAMPLE_STEP = 7 };
/* libzstd makes no code where no byte is more than a 128th of a block. A sample's commonest is a little commoner. */
enum { FLAT_SHARE = 112 };

typedef struct {
    uint8_t lengths[SYMBOLS];
    int longest;
    int64_t expected; /* bytes of the block's streams, going by the sample */
    pt_literal_codes codes;
} block_code;

/* A set has a bit for each byte: one half for each value of its top bit, a place for its low four, and a bit for the
 * rest. Gives a bit for each of the bytes that it lacks. */
PT_WIDE static inline uint32_t find_strangers(const uint8_t set[2][16], const uint8_t *at) {
    __m256i bytes = _mm256_loadu_si256((const void *)at), flipped = _mm256_xor_si256(bytes, _mm256_set1_epi8(INT8_MIN));
    __m256i lower = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)set[0]));
    __m256i upper = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)set[1]));
    __m256i places = _mm256_or_si256(_mm256_shuffle_epi8(lower, bytes), _mm256_shuffle_epi8(upper, flipped));
    __m256i bits = _mm256_shuffle_epi8(_mm256_set1_epi64x((int64_t)0x8040201008040201),
                                       _mm256_and_si256(_mm256_srli_epi16(bytes, 4), _mm256_set1_epi8(7)));
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(places, bits), _mm256_setzero_si256()));
}

static void enter(uint8_t set[2][16], int byte) {
    set[byte >> 7][byte & 15] |= (uint8_t)(1 << (byte >> 4 & 7));
}

/* Estimates from a sample. Returns the largest count. */
PT_WIDE static uint32_t count_symbols(pt_bytes block, uint32_t counts[SYMBOLS]) {
    enum { PARTS = 4 }; /* so that neighbours, which are often alike, do not wait for each other */
    uint32_t parts[PARTS][SYMBOLS] = {{0}};
    for (int64_t at = 0; at + (int64_t)PARTS * SAMPLE_STEP <= block.size; at += (int64_t)PARTS * SAMPLE_STEP)
        for (int i = 0; i < PARTS; i++) parts[i][block.bytes[at + i * SAMPLE_STEP]]++;
    uint32_t largest = 0;
    for (int i = 0; i < SYMBOLS; i++) {
        counts[i] = SAMPLE_STEP * (parts[0][i] + parts[1][i] + parts[2][i] + parts[3][i]);
        largest = counts[i] > largest ? counts[i] : largest;
    }
    return largest;
}

/* A byte that only occurs outside the sample counts once. */
PT_WIDE static void count_strangers(pt_bytes block, uint32_t counts[SYMBOLS]) {
    uint8_t seen[2][16] = {{0}};
    for (int i = 0; i < SYMBOLS; i++)
        if (counts[i]) enter(seen, i);
    for (int64_t at = 0; at < block.size; at += VECTOR) {
        const uint8_t *bytes = block.bytes + pt_min(at, block.size - VECTOR);
        for (uint32_t news = find_strangers((const uint8_t(*)[16])seen, bytes); news; news &= news - 1) {
            counts[bytes[__builtin_ctz(news)]] = 1;
            enter(seen, bytes[__builtin_ctz(news)]);
        }
    }
}

/* Those that occur, from the rarest, each as its count times 256 plus itself. Returns how many they are. */
PT_WIDE static int sort_symbols(const uint32_t counts[SYMBOLS], uint32_t sorted[SYMBOLS]) {
    int32_t keys[SYMBOLS];
    int used = 0;
    for (unsigned i = 0; i < SYMBOLS; i++)
        if (counts[i]) keys[used++] = (int32_t)(counts[i] << 8 | i);
    for (int i = 0; i < used; i++) {
        int rank = 0;
        for (int k = 0; k < used; k++) rank += keys[k] < keys[i];
        sorted[rank] = (uint32_t)keys[i];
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
    *code = (block_code){.expected = block.size};
    if (count_symbols(block, counts) <= block.size / FLAT_SHARE) return false;
    count_strangers(block, counts);
    int used = sort_symbols(counts, sorted);
    code->expected = 0;
    if (used < 3) return false;
    count_lengths(sorted, used, with_length);
    fit_lengths(with_length);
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
    for (int i = 0; i < SYMBOLS; i++)
        pt_set_literal_code(&code->codes, i, code->lengths[i] ? next[code->lengths[i]]++ : 0, code->lengths[i]);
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

/* This and the next return the end of what they wrote, or NULL where it does not fit. */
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

static uint8_t *put_block(pt_stream_writer put_stream, uint8_t *start, const uint8_t *limit, const block_code *code,
                          pt_bytes block, bool last) {
    if (limit - start < HEADERS_ROOM) return NULL;
    uint8_t *section = start + BLOCK_HEADER + SECTION_HEADER, *jumps = put_tree(section, code);
    if (!jumps) return NULL;
    uint8_t *at = jumps + JUMP_TABLE;
    for (int64_t i = 0, each = pt_divide_up(block.size, STREAMS); i < STREAMS; i++) {
        uint8_t *end = put_stream(at, limit, &code->codes,
                                  (pt_bytes){block.bytes + i * each, pt_min(each, block.size - i * each)});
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

static pt_bytes block_at(pt_bytes plane, int64_t index, int64_t blocks) {
    int64_t first = pt_share_start(plane.size, index, blocks);
    return (pt_bytes){plane.bytes + first, pt_share_start(plane.size, index + 1, blocks) - first};
}

/* Whether no block would gain from a code. `code` is the first one's. */
static bool is_flat(pt_bytes plane, int64_t blocks, block_code *code) {
    for (int64_t i = 0; i < blocks; i++) {
        pt_bytes block = block_at(plane, i, blocks);
        if (i > 0) make_code(block, code);
        if (code->expected < pt_worthwhile_size(block.size)) return false;
    }
    return true;
}

/* False where libzstd has to do it. */
static bool code_literals(const pt_coder *coder, pt_bytes plane, pt_output *out) {
    if (out->size < HEADERS_ROOM || pt_seems_to_repeat(coder->kernels, plane)) return false;
    int64_t blocks = pt_divide_up(plane.size, ZSTD_BLOCKSIZE_MAX);
    block_code code;
    bool gains = make_code(block_at(plane, 0, blocks), &code);
    if (!gains) {
        bool cannot_fit = out->size <= pt_worthwhile_size(plane.size) && is_flat(plane, blocks, &code);
        if (cannot_fit) out->size = 0;
        return cannot_fit;
    }
    uint8_t *at = out->bytes + PT_FRAME_HEADER;
    for (int64_t i = 0; at && i < blocks; i++) {
        pt_bytes block = block_at(plane, i, blocks);
        if (i > 0 && !make_code(block, &code)) return false;
        at = put_block(pt_stream_writer_for(coder->kernels), at, out->bytes + out->size, &code, block, i == blocks - 1);
    }
    if (!at) return false;
    pt_put_frame_header(out->bytes, plane.size);
    out->size = at - out->bytes;
    return true;
}
#endif

/* As the high bytes of numbers often are. The first byte is a raw block: libzstd starts no frame with a run either,
 * for the sake of old decoders. */
static bool code_constant(pt_bytes plane, pt_output *out) {
    enum { RUN = 1 << 1, BLOCK = 4 /* its header and its byte */ };
    int64_t size = PT_FRAME_HEADER + BLOCK * (1 + pt_divide_up(plane.size - 1, ZSTD_BLOCKSIZE_MAX));
    if (size > out->size || memcmp(plane.bytes, plane.bytes + 1, (size_t)plane.size - 1) != 0) return false;
    pt_put_frame_header(out->bytes, plane.size);
    out->size = PT_FRAME_HEADER;
    for (int64_t done = 0, some = 1; done < plane.size; done += some, out->size += BLOCK) {
        if (done) some = pt_min(ZSTD_BLOCKSIZE_MAX, plane.size - done);
        pt_store32(out->bytes + out->size,
                   (done + some == plane.size) | (done ? RUN : 0) | (uint32_t)some << 3 | (uint32_t)*plane.bytes << 24);
    }
    return true;
}

bool pt_plane_encode(pt_coder *coder, const pt_codec *codec, pt_bytes plane, pt_output *out, pt_error *err) {
    if (!codec->checksum && plane.size >= SHORTEST_CONSTANT && code_constant(plane, out)) return true;
#ifdef __x86_64__
    if (codec->level == 1 && !codec->checksum && plane.size >= SHORTEST_PLANE && pt_own_coders_run(coder->kernels) &&
        code_literals(coder, plane, out))
        return true;
#endif
    return pt_zstd_encode(coder, codec, plane, out, err);
}
