/* Turns the description of a Huffman code into a table that gives two symbols at a time, where both fit its bits. */
#include "lib/codec/unzstd/parts.h"

enum { SYMBOLS = 256, WEIGHT_ACCURACY = 6, STEP = 8 /* entries that are written at once */ };

typedef struct {
    uint8_t symbols[SYMBOLS];    /* in the order of their codes, so the longest first */
    int end[PT_LOOKUP_BITS + 2]; /* of those of each length; the next length's end is their start */
} sorted_code;

/* Returns their count, or 0. */
PT_WIDE static int read_coded_weights(pt_bytes run, uint8_t *weights) {
    pt_fse_table table;
    if (!pt_fse_read(&table, &run, WEIGHT_ACCURACY, PT_LOOKUP_BITS + 1)) return 0;
    pt_back_bits in = {run.bytes, pt_stream_bits(run), 0};
    pt_refill(&in);
    pt_fse_state now = table.states[pt_back_take(&in, table.accuracy)];
    pt_fse_state next = table.states[pt_back_take(&in, table.accuracy)];
    if (in.left < 0) return 0;
    for (int count = 0; count < SYMBOLS - 1; count++) {
        weights[count] = now.symbol;
        if (in.left < 0) return count + 1;
        if (count % 8 == 0) pt_refill(&in);
        pt_fse_state after = table.states[now.base + pt_back_take(&in, now.bits)];
        now = next;
        next = after;
    }
    return 0;
}

PT_WIDE static bool read_code(sorted_code *code, pt_bytes tree) {
    uint8_t weights[SYMBOLS];
    int count = *tree.bytes - 127, of_weight[16] = {0};
    for (int i = 0; i < count; i++) weights[i] = tree.bytes[1 + i / 2] >> (i % 2 ? 0 : 4) & 15;
    if (count <= 0) count = read_coded_weights((pt_bytes){tree.bytes + 1, tree.size - 1}, weights);
    unsigned total = 0;
    for (int i = 0; i < count; i++) of_weight[weights[i]]++;
    for (int weight = 1; weight < 16; weight++) total += (unsigned)of_weight[weight] << (weight - 1);
    if (!total || total >= 1 << PT_LOOKUP_BITS) return false;
    int longest = pt_top_bit(total) + 1;
    unsigned rest = (1U << longest) - total;
    weights[count] = (uint8_t)(pt_top_bit(rest) + 1);
    of_weight[weights[count++]]++;
    if (rest & (rest - 1) || !of_weight[1]) return false;

    int place[PT_LOOKUP_BITS + 1] = {count - of_weight[0]};
    code->end[PT_LOOKUP_BITS + 1] = 0;
    for (int length = PT_LOOKUP_BITS; length > 0; length--) {
        int weight = longest + 1 - length;
        if (weight > 0) place[weight] = code->end[length + 1];
        code->end[length] = code->end[length + 1] + (weight > 0 ? of_weight[weight] : 0);
    }
    for (int symbol = 0; symbol < count; symbol++) code->symbols[place[weights[symbol]]++] = (uint8_t)symbol;
    return true;
}

/* What each value of `bits` more bits adds to an entry. Codes that are too long for them come first, and add nothing.
 */
PT_WIDE static void list_seconds(const sorted_code *code, int bits, uint32_t *seconds) {
    int at = 1 << bits;
    for (int length = 1; length <= bits; length++)
        for (int i = code->end[length] - 1; i >= code->end[length + 1]; i--)
            for (int copies = 1 << (bits - length); copies > 0; copies--)
                seconds[--at] = (uint32_t)PT_PAIR << 24 | (uint32_t)code->symbols[i] << 16 | (uint32_t)length;
    memset(seconds, 0, (size_t)at * sizeof *seconds);
}

PT_WIDE bool pt_build_pairs(pt_pair_table *table, pt_bytes tree) {
    sorted_code code;
    if (!read_code(&code, tree)) return false;
    uint32_t seconds[1 << (PT_LOOKUP_BITS - 1)] = {0}, *entry = table->entries;
    for (int length = PT_LOOKUP_BITS; length > 0; length--) {
        int bits = PT_LOOKUP_BITS - length;
        if (code.end[length] > code.end[length + 1]) list_seconds(&code, bits, seconds);
        for (int i = code.end[length + 1]; i < code.end[length]; i++, entry += 1 << bits) {
            uint32_t first = (uint32_t)(length << 24 | code.symbols[i] << 8 | length);
            /* A shorter run spills into the next, which is written later. */
            for (int at = 0; at < 1 << bits; at += STEP)
                for (int j = at; j < at + STEP; j++) entry[j] = first + seconds[j];
        }
    }
    return true;
}
