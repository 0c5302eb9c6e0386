#include "lib/codec/huffman.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { FIRST_LENGTH = PT_END_OF_BLOCK + 1, MOST_DISTANCES = 32, NO_WORD = PT_MOST_SYMBOLS << 8 | 1 };
enum { VECTOR_BYTES = 32 };

static const uint8_t length_extra[PT_LENGTHS] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2,
                                                 2, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 5, 0};
static const uint8_t length_value[PT_LENGTHS] = {0,  1,  2,  3,  4,  5,  6,  7,  8,   10,  12,  14,  16,  20, 24,
                                                 28, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 255};

static unsigned distance_extra(unsigned symbol) {
    return symbol / 2 - (symbol > 1);
}

static unsigned bits_of(uint32_t word) {
    return word & UINT8_MAX;
}

static uint32_t token_of(unsigned bits, unsigned value, unsigned ahead, unsigned kind) {
    return bits | value << 8 * PT_TOKEN_VALUE | ahead << 8 * PT_TOKEN_AHEAD | kind << 8 * PT_TOKEN_KIND;
}

/* Of PT_LONGEST_CODE bits. */
static inline uint16_t reversed(uint16_t code) {
    code = (uint16_t)((code & 0x5555) << 1 | (code >> 1 & 0x5555));
    code = (uint16_t)((code & 0x3333) << 2 | (code >> 2 & 0x3333));
    code = (uint16_t)((code & 0x0f0f) << 4 | (code >> 4 & 0x0f0f));
    return (uint16_t)(code << 8 | code >> 8) >> 1;
}

/* It loads whole vectors of the lengths. */
PT_WIDE static inline int count_length(const uint8_t *lengths, int count, int bits) {
    int found = 0;
    for (int i = 0; i < count; i += VECTOR_BYTES) {
        __m256i same = _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)(lengths + i)), _mm256_set1_epi8((char)bits));
        found += __builtin_popcount(
            _bzhi_u32((unsigned)_mm256_movemask_epi8(same), (unsigned)pt_min(count - i, VECTOR_BYTES)));
    }
    return found;
}

/* Only a code of one word, or of none, may leave room. */
PT_WIDE static bool build(pt_code *code, const uint8_t *lengths, int count) {
    int places[PT_LONGEST_CODE + 1], sorted = code->first[1] = 0, next = code->start[1] = 0;
    for (int bits = 1; bits <= PT_LONGEST_CODE; bits++) {
        places[bits] = sorted;
        for (int end = sorted + count_length(lengths, count, bits); sorted < end; next += 1 << (PT_LONGEST_CODE - bits))
            code->codes[sorted++] = (uint16_t)next;
        code->first[bits + 1] = sorted;
        code->start[bits + 1] = next;
    }
    places[0] = sorted; /* symbols without a code come last */
    for (int i = 0; i < count; i++) code->words[places[lengths[i]]++] = (uint32_t)i << 8 | lengths[i];
    for (int i = 0; i < sorted; i++) code->codes[i] = reversed(code->codes[i]);
    return next == 1 << PT_LONGEST_CODE || (sorted <= 1 && sorted == code->first[2]);
}

/* A literal's word is its token already. Other entries hold their word above PT_NOT_QUICK, or 0 if it is too long. */
static uint32_t entry_of(uint32_t word) {
    return word >> 8 < PT_END_OF_BLOCK ? word : word << 8 | PT_NOT_QUICK;
}

/* A table for codes that are a bit longer is the same one twice, and the words of that length. */
PT_WIDE static void fill(uint32_t *table, int table_bits, const pt_code *code) {
    table[0] = PT_NOT_QUICK;
    for (int bits = 1, i = 0; bits <= table_bits; bits++) {
        memcpy(table + (1 << (bits - 1)), table, sizeof *table << (bits - 1));
        for (int end = code->first[bits + 1]; i < end; i++) table[code->codes[i]] = entry_of(code->words[i]);
    }
}

/* A word of more than `known` bits. */
PT_WIDE static uint32_t find_word(const pt_code *code, uint64_t bits, int known) {
    int fraction = reversed((uint16_t)bits);
    for (int length = known + 1; length <= PT_LONGEST_CODE; length++)
        if (fraction < code->start[length + 1])
            return code->words[code->first[length] + ((fraction - code->start[length]) >> (PT_LONGEST_CODE - length))];
    return NO_WORD;
}

PT_WIDE uint32_t pt_slow_token(const pt_block_codes *codes, uint64_t bits, uint32_t *extra) {
    uint32_t word = codes->quick[pt_low_bits(bits, PT_QUICK_CODE)] >> 8;
    if (!word) word = find_word(&codes->symbols, bits, PT_QUICK_CODE);
    unsigned symbol = word >> 8, taken = bits_of(word), length = symbol - FIRST_LENGTH;
    if (symbol < PT_END_OF_BLOCK) return word;
    if (length >= PT_LENGTHS) return token_of(taken, 0, 0, symbol == PT_END_OF_BLOCK ? PT_STOP : PT_INVALID);
    unsigned value = length_value[length] + (unsigned)pt_low_bits(bits >> taken, length_extra[length]);
    taken += length_extra[length];
    word = codes->short_distances[pt_low_bits(bits >> taken, PT_SHORT_CODE)];
    if (word == PT_NOT_QUICK) word = find_word(&codes->distances, bits >> taken, PT_SHORT_CODE);
    unsigned distance = word >> 8;
    if (distance >= PT_DISTANCES) return token_of(taken, 0, 0, PT_INVALID);
    taken += bits_of(word);
    *extra = (uint32_t)pt_low_bits(bits >> taken, distance_extra(distance));
    return token_of(taken + distance_extra(distance), value, 0, PT_MATCH + distance);
}

/* Enters a length, whose code and extra bits are `head`, with each distance whose code fits behind it. */
PT_WIDE static void add_matches(pt_block_codes *codes, unsigned head, unsigned bits, unsigned value) {
    const pt_code *distances = &codes->distances;
    for (int i = 0, end = distances->first[PT_QUICK_CODE - bits + 1]; i < end; i++) {
        unsigned distance = distances->words[i] >> 8, ahead = bits + bits_of(distances->words[i]);
        if (distance >= PT_DISTANCES) continue;
        uint32_t token = token_of(ahead + distance_extra(distance), value, ahead, PT_MATCH + distance);
        for (size_t at = head | (unsigned)distances->codes[i] << bits; at < 1 << PT_QUICK_CODE; at += 1U << ahead)
            codes->quick[at] = token;
    }
}

PT_WIDE static void build_tables(pt_block_codes *codes) {
    const pt_code *symbols = &codes->symbols;
    fill(codes->short_distances, PT_SHORT_CODE, &codes->distances);
    fill(codes->quick, PT_QUICK_CODE, symbols);
    for (int bits = 1; bits < PT_QUICK_CODE; bits++) {
        for (int i = symbols->first[bits + 1] - 1; i >= symbols->first[bits] && symbols->words[i] >> 8 >= FIRST_LENGTH;
             i--) {
            unsigned length = (symbols->words[i] >> 8) - FIRST_LENGTH;
            if (length >= PT_LENGTHS || bits + length_extra[length] >= PT_QUICK_CODE) continue;
            for (unsigned more = 0; more < 1U << length_extra[length]; more++)
                add_matches(codes, symbols->codes[i] | more << bits, (unsigned)bits + length_extra[length],
                            length_value[length] + more);
        }
    }
}

/* The lengths of the words are themselves in a code, which has three symbols for runs. */
PT_WIDE static bool read_lengths(pt_code *code, pt_bit_stream *in, uint8_t *lengths, int count) {
    enum { REPEAT = 16, SYMBOLS = 19, LONGEST = 7 };
    static const uint8_t order[SYMBOLS] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    static const uint8_t run_extra[] = {2, 3, 7}, shortest_run[] = {3, 3, 11};
    uint8_t own[VECTOR_BYTES] = {0};
    uint32_t table[1 << LONGEST];
    for (int i = 0, given = 4 + pt_take_bits(in, 4); i < given; i++) own[order[i]] = (uint8_t)pt_take_bits(in, 3);
    if (!build(code, own, SYMBOLS)) return false;
    fill(table, LONGEST, code);
    for (int i = 0; i < count;) {
        uint64_t bits = pt_peek_bits(in);
        unsigned taken = 0;
        while (i < count && taken <= PT_BITS_AT_HAND - 2 * LONGEST) {
            uint32_t word = table[pt_low_bits(bits >> taken, LONGEST)], symbol = word >> 8;
            if (word == PT_NOT_QUICK || (symbol == REPEAT && !i)) return false;
            taken += bits_of(word);
            if (symbol < REPEAT) {
                lengths[i++] = (uint8_t)symbol;
                continue;
            }
            int times = shortest_run[symbol - REPEAT] + (int)pt_low_bits(bits >> taken, run_extra[symbol - REPEAT]);
            taken += run_extra[symbol - REPEAT];
            if (times > count - i) return false;
            /* The lengths start as zeros, and only a repeat of the last one has to be written. */
            if (symbol == REPEAT) memset(lengths + i, lengths[i - 1], (size_t)times);
            i += times;
        }
        in->at += taken;
    }
    return true;
}

PT_WIDE bool pt_read_codes(pt_block_codes *codes, pt_bit_stream *in, bool fixed) {
    uint8_t lengths[PT_MOST_SYMBOLS + MOST_DISTANCES] = {0};
    int symbols = fixed ? PT_MOST_SYMBOLS : FIRST_LENGTH + pt_take_bits(in, 5);
    int distances = fixed ? MOST_DISTANCES : 1 + pt_take_bits(in, 5);
    for (int i = 0; fixed && i < symbols + distances; i++)
        lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < symbols ? 8 : 5;
    if (!fixed && !read_lengths(&codes->symbols, in, lengths, symbols + distances)) return false;
    if (!build(&codes->symbols, lengths, symbols) || !build(&codes->distances, lengths + symbols, distances))
        return false;
    build_tables(codes);
    return true;
}
#endif
