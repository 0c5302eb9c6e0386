/* The terms are those of RFC 8878. */
#include "lib/codec/literals.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2")))

enum { STREAMS = 4, LANES = STREAMS * PT_LITERAL_FRAMES, SYMBOLS = 256, LONGEST = 11, VECTOR = 64, WORD = 8 };
enum { SQUARE = 16 }; /* a vector's parts of 32 bits */
enum { ROUND = 5 /* codes that one load holds */, ROWS = ROUND * VECTOR, FEWEST_LITERALS = 2048 };
enum { QUARTERS = 4 /* of the lanes, as words */, LEAST_END = 2 * WORD /* which is before any stream */ };
enum { AT_FLAGS = 4, AT_BLOCK = 6, AT_SECTION = 9, AT_LITERALS = 12 }; /* in a frame that is made here */

/* Codes are canonical, so comparisons give a code's length, and no lane needs a table until its rank is known. */
typedef struct {
    _Alignas(VECTOR) uint16_t below[LONGEST + 1][LANES]; /* by length: the last 16 bits that start a longer code */
    uint16_t entries[LONGEST + 1][LANES];                /* the length, and above it what makes a code its rank */
    uint16_t counts[LANES];
    uint16_t used[LANES];               /* bits of the last byte that is left */
    int32_t starts[LANES], ends[LANES]; /* of what is left of a stream, from the first frame on */
    _Alignas(VECTOR) uint8_t symbols[PT_LITERAL_FRAMES][SYMBOLS]; /* by rank */
    uint8_t *out[LANES];
    int shortest, most; /* code, and count */
} batch;

/* Those outside the run are zero. */
static unsigned bits_at(pt_bytes run, int first, int count) {
    if (first >= 0 && (first >> 3) + 4 <= run.size)
        return pt_load32(run.bytes + (first >> 3)) >> (first & 7) & ((1U << count) - 1);
    unsigned bits = 0;
    for (int byte = 2; byte >= 0; byte--) {
        int at = (first >> 3) + byte;
        bits = bits << 8 | (at >= 0 && at < run.size ? run.bytes[at] : 0);
    }
    return bits >> (first & 7) & ((1U << count) - 1);
}

static int top_bit(unsigned value) {
    return 31 - __builtin_clz(value);
}

/* The shares of the weights in their FSE table. Returns the bits that they take, or 0. */
static int read_shares(pt_bytes run, int accuracy, int *shares) {
    int at = 4, left = 1 << accuracy;
    for (int weight = 0; left > 0; weight++) {
        if (weight > LONGEST) return 0;
        int bits = top_bit((unsigned)left + 1), spare = (2 << bits) - 2 - left, value = (int)bits_at(run, at, bits);
        at += bits;
        if (value >= spare && bits_at(run, at++, 1)) value += (1 << bits) - spare;
        shares[weight] = value - 1;
        left -= value ? value - 1 : 1;
        for (unsigned zeros = value == 1 ? 3 : 0; zeros == 3; at += 2) weight += (int)(zeros = bits_at(run, at, 2));
    }
    return at;
}

/* Returns their count, or 0. */
static int read_coded_weights(pt_bytes run, uint8_t *weights) {
    int accuracy = (int)bits_at(run, 0, 4) + 5, size = 1 << accuracy, open = size, shares[LONGEST + 1] = {0};
    int taken = accuracy <= 6 ? (read_shares(run, accuracy, shares) + 7) / 8 : 0;
    if (!taken || taken >= run.size || !run.bytes[run.size - 1]) return 0;
    uint8_t weight_of[64] = {0}, next[64];
    for (int weight = 0; weight <= LONGEST; weight++)
        if (shares[weight] < 0) weight_of[--open] = (uint8_t)weight;
    for (int weight = 0, state = 0; weight <= LONGEST; weight++)
        for (int i = 0; i < shares[weight]; i++) {
            weight_of[state] = (uint8_t)weight;
            do state = (state + size / 2 + size / 8 + 3) & (size - 1);
            while (state >= open);
        }
    for (int state = 0; state < size; state++)
        next[state] = (uint8_t)(shares[weight_of[state]] < 0 ? 1 : shares[weight_of[state]]++);
    run = (pt_bytes){run.bytes + taken, run.size - taken};
    int at = 8 * ((int)run.size - 1) + top_bit(run.bytes[run.size - 1]) - 2 * accuracy;
    unsigned states[] = {bits_at(run, at + accuracy, accuracy), bits_at(run, at, accuracy)};
    for (int count = 0; count < SYMBOLS - 1; count++) {
        unsigned *state = &states[count % 2];
        weights[count] = weight_of[*state];
        if (at < 0) return count ? count + 1 : 0;
        int bits = accuracy - top_bit(next[*state]);
        *state = (unsigned)((next[*state] << bits) - size) + bits_at(run, at -= bits, bits);
    }
    return 0;
}

/* Moves past the description of a code, and gives all symbols' weights. Returns the longest code, or 0. */
static int read_weights(pt_bytes *section, uint8_t *weights) {
    int head = *section->bytes, count = head - 127, size = count > 0 ? (count + 1) / 2 : head;
    pt_bytes run = {section->bytes + 1, size};
    *section = (pt_bytes){run.bytes + size, section->size - 1 - size};
    if (section->size < 0) return 0;
    for (int i = 0; i < count; i++) weights[i] = run.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15;
    if (count <= 0) count = read_coded_weights(run, weights);
    unsigned total = 0;
    for (int i = 0; i < count; i++) total += 1U << weights[i] >> 1;
    if (!total) return 0;
    int longest = top_bit(total) + 1;
    unsigned rest = (1U << longest) - total;
    weights[count] = (uint8_t)(top_bit(rest) + 1);
    return longest <= LONGEST && !(rest & (rest - 1)) && memchr(weights, 1, SYMBOLS) ? longest : 0;
}

static void enter_code(batch *b, int frame, const uint8_t *weights, int longest) {
    int ranks[LONGEST + 1] = {0}, start = 0, rank = 0;
    for (int symbol = 0; symbol < SYMBOLS; symbol++) ranks[weights[symbol]]++;
    for (int length = LONGEST; length > 0; length--) {
        int weight = longest + 1 - length, count = weight > 0 ? ranks[weight] : 0;
        int entry = (rank - (start >> (16 - length))) * 256 + (int)pt_min(length, longest);
        for (int lane = STREAMS * frame; lane < STREAMS * (frame + 1); lane++) {
            b->below[length][lane] = (uint16_t)pt_max(0, start - 1);
            b->entries[length][lane] = (uint16_t)entry;
        }
        if (!count) continue;
        b->shortest = (int)pt_min(b->shortest, length);
        ranks[weight] = rank;
        rank += count;
        start += count << (16 - length);
    }
    for (int symbol = 0; symbol < SYMBOLS; symbol++)
        if (weights[symbol]) b->symbols[frame][ranks[weights[symbol]]++] = (uint8_t)symbol;
}

static bool enter_streams(batch *b, int frame, const uint8_t *base, pt_bytes section, int count, uint8_t *out) {
    enum { JUMPS = 2 * (STREAMS - 1) };
    int each = (count + STREAMS - 1) / STREAMS, lane = STREAMS * frame;
    int64_t at = JUMPS;
    for (int i = 0; i < STREAMS; i++, lane++) {
        int64_t end = i < STREAMS - 1 ? at + bits_at(section, 16 * i, 16) : section.size;
        if (end <= at || end > section.size || !section.bytes[end - 1]) return false;
        b->starts[lane] = (int32_t)(section.bytes + at - base);
        b->ends[lane] = (int32_t)(section.bytes + end - base);
        b->used[lane] = (uint16_t)(8 - top_bit(section.bytes[end - 1]));
        b->counts[lane] = (uint16_t)pt_min(each, count - i * each);
        b->out[lane] = out + i * each;
        at = end;
    }
    b->most = (int)pt_max(b->most, each);
    return true;
}

/* Takes a frame of one compressed block, with no dictionary and no checksum. Writes all of the new frame but its
 * literals, and returns its size, or 0. */
static int64_t enter_frame(batch *b, int index, const uint8_t *base, pt_bytes frame, uint8_t *made) {
    enum { SINGLE_SEGMENT = 0x20, OTHER_FLAGS = 0x1F, LAST_COMPRESSED = 5, HUFFMAN = 2, LONG_RAW = 0xC };
    static const uint8_t header[AT_BLOCK] = {0x28, 0xB5, 0x2F, 0xFD, 0, 7 << 3 /* a window of 128 KiB */};
    if (frame.size < 32 || frame.bytes + frame.size - base > PT_GIB || memcmp(frame.bytes, header, AT_FLAGS) != 0)
        return 0;
    int flags = frame.bytes[AT_FLAGS], size_flag = flags >> 6;
    const uint8_t *block = frame.bytes + AT_FLAGS + 1 + (size_flag ? (1 << size_flag) + !(flags & SINGLE_SEGMENT) : 1);
    const uint8_t *end = frame.bytes + frame.size;
    uint64_t head = pt_load64(block + 3);
    int format = (int)(head >> 2 & 3), bits = 6 + 4 * format, count = (int)(head >> 4) & ((1 << bits) - 1);
    pt_bytes section = {block + 5 + format, (int64_t)(head >> (4 + bits) & ((1U << bits) - 1))};
    int64_t sequences = end - section.bytes - section.size, size = AT_LITERALS + count + sequences;
    if (flags & OTHER_FLAGS || (pt_load32(block) & 0xFFFFFF) != ((end - block - 3) << 3 | LAST_COMPRESSED) ||
        (head & 3) != HUFFMAN || count < FEWEST_LITERALS || sequences < 1 || size > PT_LITERAL_ROOM)
        return 0;
    uint8_t weights[SYMBOLS] = {0};
    int longest = read_weights(&section, weights);
    if (!longest || !enter_streams(b, index, base, section, count, made + AT_LITERALS)) return 0;
    enter_code(b, index, weights, longest);
    memcpy(made, header, sizeof header);
    pt_store32(made + AT_BLOCK, (uint32_t)(size - AT_SECTION) << 3 | LAST_COMPRESSED);
    pt_store32(made + AT_SECTION, (uint32_t)count << 4 | LONG_RAW);
    memcpy(made + AT_LITERALS + count, end - sequences, (size_t)sequences);
    return size;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion" /* without optimisation, GCC's gather is a macro that trips it */
/* For each lane, the word that starts `back` bytes before its end. */
WIDE static inline void load_words(const uint8_t *base, const __m256i *ends, int back, __m512i *words) {
    for (int i = 0; i < QUARTERS; i++)
        words[i] = _mm512_i32gather_epi64(_mm256_sub_epi32(ends[i], _mm256_set1_epi32(back)), base, 1);
}
#pragma GCC diagnostic pop

/* As four vectors of 16 bits a lane, from the highest down. */
WIDE static inline void split_words(const __m512i *words, __m512i *bits) {
    static const uint16_t picks[LANES] = {3, 7, 11, 15, 19, 23, 27, 31, 35, 39, 43, 47, 51, 55, 59, 63,
                                          2, 6, 10, 14, 18, 22, 26, 30, 34, 38, 42, 46, 50, 54, 58, 62};
    __m512i upper = _mm512_loadu_si512(picks), lower = _mm512_sub_epi16(upper, _mm512_set1_epi16(2)), pairs[2][2];
    for (int half = 0; half < 2; half++) {
        pairs[0][half] = _mm512_permutex2var_epi16(words[2 * half], upper, words[2 * half + 1]);
        pairs[1][half] = _mm512_permutex2var_epi16(words[2 * half], lower, words[2 * half + 1]);
    }
    for (int i = 0; i < 2; i++) {
        bits[2 * i] = _mm512_shuffle_i64x2(pairs[i][0], pairs[i][1], 0x44);
        bits[2 * i + 1] = _mm512_shuffle_i64x2(pairs[i][0], pairs[i][1], 0xEE);
    }
}

/* Only the low four bits of `count` matter. */
WIDE static inline void drop_bits(__m512i *bits, __m512i count) {
    for (int i = 0; i < 4; i++) bits[i] = _mm512_shldv_epi16(bits[i], bits[i < 3 ? i + 1 : i], count);
}

WIDE static inline __m512i entry_for(const batch *b, int shortest, __m512i bits) {
    __m512i entry = _mm512_load_si512(b->entries[LONGEST]);
#pragma GCC unroll 10
    for (int length = LONGEST - 1; length > 0; length--) {
        if (length < shortest) break;
        entry = _mm512_mask_mov_epi16(entry, _mm512_cmpgt_epu16_mask(bits, _mm512_load_si512(b->below[length])),
                                      _mm512_load_si512(b->entries[length]));
    }
    return entry;
}

/* Moves on by the whole bytes that are used. What comes in was loaded a round ahead, so nothing waits for it. */
WIDE static inline void advance(__m256i *ends, __m512i *words, const __m512i *ahead, __m512i used) {
    __m512i all = _mm512_and_si512(used, _mm512_set1_epi16(0xF8));
    __m128i bits[] = {_mm512_castsi512_si128(all), _mm512_extracti32x4_epi32(all, 1), _mm512_extracti32x4_epi32(all, 2),
                      _mm512_extracti32x4_epi32(all, 3)};
    for (int i = 0; i < QUARTERS; i++) {
        __m256i bytes = _mm256_srli_epi32(_mm256_cvtepu16_epi32(bits[i]), 3);
        words[i] = _mm512_shldv_epi64(words[i], ahead[i], _mm512_cvtepu16_epi64(bits[i]));
        ends[i] = _mm256_max_epi32(_mm256_sub_epi32(ends[i], bytes), _mm256_set1_epi32(LEAST_END));
    }
}

/* Each row has a rank for each lane, in its low byte. A lane stays where it is after its last code, or near the
 * buffer's start. */
WIDE static void decode_rows(batch *b, const uint8_t *base, int done, __m512i *rows) {
    __m256i ends[QUARTERS];
    __m512i words[QUARTERS], ahead[QUARTERS], bits[4];
    memcpy(ends, b->ends, sizeof ends);
    load_words(base, ends, WORD, words);
    __m512i used = _mm512_loadu_si512(b->used), one = _mm512_set1_epi16(1);
    __m512i left = _mm512_subs_epu16(_mm512_loadu_si512(b->counts), _mm512_set1_epi16((short)done));
    for (int row = 0, shortest = b->shortest; row < ROWS; row += ROUND) {
        int turn = row / ROUND; /* the processor does not follow this many streams backwards */
        for (int line = 0; line < 3; line++)
            __builtin_prefetch(base + pt_max(0, b->ends[turn % LANES] - VECTOR * (5 + line + 3 * (turn / LANES))));
        for (int line = 0; line < 3; line++)
            __builtin_prefetch(b->out[turn % LANES] + done + VECTOR * (line + 3 * (turn / LANES)), 1);
        load_words(base, ends, 2 * WORD, ahead);
        split_words(words, bits);
        drop_bits(bits, used);
#pragma GCC unroll 5
        for (int i = 0; i < ROUND; i++) {
            __m512i entry = entry_for(b, shortest, bits[0]);
            __m512i code = _mm512_shldv_epi16(_mm512_setzero_si512(), bits[0], entry);
            rows[row + i] = _mm512_add_epi16(code, _mm512_srli_epi16(entry, 8));
            drop_bits(bits, entry);
            used = _mm512_mask_add_epi16(used, _mm512_test_epi16_mask(left, left), used, entry);
            left = _mm512_subs_epu16(left, one);
        }
        advance(ends, words, ahead, used);
        used = _mm512_and_si512(used, _mm512_set1_epi16(7));
    }
    memcpy(b->ends, ends, sizeof ends);
    _mm512_storeu_si512(b->used, used);
}

WIDE static inline __m512i pair_rows(const __m512i *rows) {
    return _mm512_mask_mov_epi8(rows[0], 0xAAAAAAAAAAAAAAAA, _mm512_slli_epi16(rows[1], 8));
}

/* Four sortings into even and odd transpose it. Shuffles of 32 bits take half the time of those of bytes. */
WIDE static inline void transpose(__m512i *square) {
    __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), sorted[SQUARE];
    __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
#pragma GCC unroll 4
    for (int done = 1; done < SQUARE; done *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < SQUARE / 2; i++) {
            sorted[i] = _mm512_permutex2var_epi32(square[2 * i], even, square[2 * i + 1]);
            sorted[SQUARE / 2 + i] = _mm512_permutex2var_epi32(square[2 * i], odd, square[2 * i + 1]);
        }
#pragma GCC unroll 16
        for (int i = 0; i < SQUARE; i++) square[i] = sorted[i];
    }
}

WIDE static inline void put_lane(const batch *b, int lane, int done, __m512i ranks) {
    int left = b->counts[lane] - done;
    if (left <= 0) return;
    const __m512i *symbols = (const void *)b->symbols[lane / STREAMS];
    __m512i low = _mm512_permutex2var_epi8(symbols[0], ranks, symbols[1]);
    __m512i high = _mm512_permutex2var_epi8(symbols[2], ranks, symbols[3]);
    _mm512_mask_storeu_epi8(b->out[lane] + done, left < VECTOR ? ((uint64_t)1 << left) - 1 : UINT64_MAX,
                            _mm512_mask_mov_epi8(low, _mm512_movepi8_mask(ranks), high));
}

/* Turns a vector's worth of rows into a vector for each lane. Unpacking gives a square the streams of every other
 * frame.
 */
WIDE static void put_symbols(const batch *b, int done, const __m512i *rows) {
    __m512i squares[2][SQUARE];
    for (int i = 0; i < SQUARE; i++) {
        __m512i first = pair_rows(rows + 4 * i), second = pair_rows(rows + 4 * i + 2);
        squares[0][i] = _mm512_unpacklo_epi16(first, second);
        squares[1][i] = _mm512_unpackhi_epi16(first, second);
    }
    for (int half = 0; half < 2; half++) {
        transpose(squares[half]);
#pragma GCC unroll 16
        for (int i = 0; i < SQUARE; i++)
            put_lane(b, (2 * (i / STREAMS) + half) * STREAMS + i % STREAMS, done, squares[half][i]);
    }
}

bool pt_literals_run(const pt_kernels *kernels) {
    return !strcmp(kernels->name, "avx512") && __builtin_cpu_supports("avx512vbmi") &&
           __builtin_cpu_supports("avx512vbmi2");
}

void pt_unpack_literals(const pt_kernels *kernels, pt_bytes *frames, int count, uint8_t *scratch) {
    if (!pt_literals_run(kernels)) return;
    batch b = {.shortest = LONGEST};
    const uint8_t *base = frames->bytes;
    int64_t sizes[PT_LITERAL_FRAMES], literals = 0;
    for (int i = 0; i < count; i++)
        sizes[i] = enter_frame(&b, i, base, frames[i], scratch + (int64_t)i * PT_LITERAL_ROOM);
    for (int lane = 0; lane < LANES; lane++) {
        if (lane / STREAMS >= count || !sizes[lane / STREAMS])
            b.counts[lane] = b.used[lane] = 0, b.ends[lane] = LEAST_END;
        /* A round has no bit to spare for a whole byte that is used. */
        b.ends[lane] -= b.used[lane] / 8;
        b.used[lane] %= 8;
        literals += b.counts[lane];
    }
    if (literals <= (int64_t)b.most * LANES * 5 / 8) return; /* idle lanes take as long as busy ones */
    for (int done = 0; done < b.most; done += ROWS) {
        __m512i rows[ROWS];
        decode_rows(&b, base, done, rows);
        for (int row = 0; row < ROWS; row += VECTOR) put_symbols(&b, done + row, rows + row);
    }
    for (int lane = 0; lane < STREAMS * count; lane++)
        if (b.ends[lane] != b.starts[lane] || b.used[lane]) sizes[lane / STREAMS] = 0;
    for (int i = 0; i < count; i++)
        if (sizes[i]) frames[i] = (pt_bytes){scratch + (int64_t)i * PT_LITERAL_ROOM, sizes[i]};
}
#else
bool pt_literals_run(const pt_kernels *kernels) {
    (void)kernels;
    return false;
}

void pt_unpack_literals(const pt_kernels *kernels, pt_bytes *frames, int count, uint8_t *scratch) {
    (void)kernels, (void)frames, (void)count, (void)scratch;
}
#endif
