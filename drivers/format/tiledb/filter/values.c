/* The filters that compute on values. Sums wrap, so only the low bytes of a value count. */
#include "drivers/format/tiledb/filter/filters.h"

enum { COUNT_SIZE = 8, RUN_SIZE = 2, WORD = 8, WORD_BITS = 64 };

static inline uint64_t load(const uint8_t *at, int width) {
    return width == 1 ? *at : width == 2 ? at[0] | (unsigned)at[1] << 8 : width == 4 ? pt_load32(at) : pt_load64(at);
}

static inline uint64_t load_extended(const uint8_t *at, int width, bool is_signed) {
    uint64_t sign = (uint64_t)is_signed << (8 * width - 1);
    return (load(at, width) ^ sign) - sign;
}

static inline void store(uint8_t *at, uint64_t value, int width) {
    width == 1   ? memcpy(at, &value, 1)
    : width == 2 ? memcpy(at, &value, 2)
    : width == 4 ? memcpy(at, &value, 4)
                 : memcpy(at, &value, 8);
}

/* Swaps the rows and columns of 8 by 8 bits. */
static uint64_t transposed(uint64_t bits) {
    static const uint64_t masks[] = {0x00AA00AA00AA00AA, 0x0000CCCC0000CCCC, 0x00000000F0F0F0F0};
    for (int step = 0; step < 3; step++) {
        uint64_t moved = (bits ^ bits >> (7 << step)) & masks[step];
        bits ^= moved ^ moved << (7 << step);
    }
    return bits;
}

/* Between a byte plane of `count` bytes and its eight planes of bits. `words` is overwritten. */
static void shuffle_plane(const pt_kernels *kernels, uint8_t *words, uint8_t *bits, int64_t count, bool undo) {
    uint8_t *rows[WORD];
    for (int row = 0; row < WORD; row++) rows[row] = bits + row * (count / WORD);
    if (undo) kernels->unshuffle(words, rows, 0, count / WORD, WORD);
    for (int64_t at = 0; at < count; at += WORD) pt_store64(words + at, transposed(pt_load64(words + at)));
    if (!undo) kernels->shuffle(rows, 0, words, count / WORD, WORD);
}

/* Each block stands alone. Values after its last eight stay as they are, and so does a part of an odd size. */
void pt_tdb_shuffle_bits(const pt_kernels *kernels, int width, pt_bytes in, uint8_t *out, bool undo) {
    enum { BLOCK = 8192 };
    uint8_t bytes[BLOCK], *planes[WORD];
    for (int64_t at = 0; at < in.size; at += BLOCK) {
        int64_t size = pt_min(BLOCK, in.size - at), count = in.size % WORD ? 0 : size / width / WORD * WORD;
        uint8_t *bits = (undo ? (uint8_t *)in.bytes : out) + at;
        for (int byte = 0; byte < width; byte++) planes[byte] = bytes + byte * count;
        if (!undo) kernels->shuffle(planes, 0, in.bytes + at, count, width);
        for (int byte = 0; byte < width; byte++) shuffle_plane(kernels, planes[byte], bits + byte * count, count, undo);
        if (undo) kernels->unshuffle(out + at, planes, 0, count, width);
        memcpy(out + at + count * width, in.bytes + at + count * width, (size_t)(size - count * width));
    }
}

void pt_tdb_xor(int width, pt_bytes in, uint8_t *out, bool undo) {
    uint64_t previous = 0;
    for (int64_t at = 0; at < in.size; at += width) {
        uint64_t value = load(in.bytes + at, width);
        store(out + at, value ^ previous, width);
        previous = undo ? value ^ previous : value;
    }
}

/* A run is a cell and its big-endian count. */
bool pt_tdb_undo_runs(int width, pt_bytes in, pt_output out) {
    int64_t at = 0, done = 0;
    for (; at + width + RUN_SIZE <= in.size; at += width + RUN_SIZE) {
        const uint8_t *run = in.bytes + at;
        int64_t end = done + (int64_t)(run[width] << 8 | run[width + 1]) * width;
        if (end > out.size) return false;
        if (width == 1) memset(out.bytes + done, *run, (size_t)(end - done));
        for (; width > 1 && done < end; done += width) memcpy(out.bytes + done, run, (size_t)width);
        done = end;
    }
    return at == in.size && done == out.size;
}

int64_t pt_tdb_make_runs(int width, pt_bytes in, uint8_t *out) {
    uint8_t *end = out;
    for (int64_t at = 0, count; at < in.size; at += count * width) {
        const uint8_t *cell = in.bytes + at;
        int64_t most = pt_min(UINT16_MAX, (in.size - at) / width);
        for (count = 1; count < most && !memcmp(cell, cell + count * width, (size_t)width);) count++;
        end = mempcpy(end, cell, (size_t)width);
        *end++ = (uint8_t)(count >> 8);
        *end++ = (uint8_t)count;
    }
    return end - out;
}

static void add_up(int width, uint64_t sum, const uint8_t *deltas, pt_output out) {
    for (int64_t at = 0; at < out.size; at += width) store(out.bytes + at, sum += load(deltas + at, width), width);
}

static bool counts_values(const uint8_t *count, int width, int64_t size) {
    return size % width == 0 && pt_load64(count) == (uint64_t)(size / width);
}

bool pt_tdb_undo_deltas(int width, pt_bytes in, pt_output out) {
    if (in.size < COUNT_SIZE + out.size || !counts_values(in.bytes, width, out.size)) return false;
    add_up(width, 0, in.bytes + COUNT_SIZE, out);
    return true;
}

int64_t pt_tdb_make_deltas(int width, pt_bytes in, uint8_t *out) {
    pt_store64(out, (uint64_t)(in.size / width));
    for (int64_t at = 0; at < in.size; at += width)
        store(out + COUNT_SIZE + at, load(in.bytes + at, width) - (at ? load(in.bytes + at - width, width) : 0), width);
    return COUNT_SIZE + in.size;
}

/* Double deltas are the bits of a magnitude, the count, two values, and for each other value a sign and a magnitude.
 * These fill 64-bit words from the top. Where they would save nothing, the values follow the count as they are. */
static bool saves_nothing(int bits, int width) {
    return bits >= 8 * width - 1;
}

static int64_t packed_size(int bits, int width, int64_t size) {
    int64_t plain = saves_nothing(bits, width) ? size : pt_min(size, 2 * (int64_t)width);
    return 1 + COUNT_SIZE + plain + WORD * pt_divide_up((size - plain) / width * (bits + 1), WORD_BITS);
}

bool pt_tdb_undo_double_deltas(int width, pt_bytes in, pt_output out) {
    if (in.size <= COUNT_SIZE || !counts_values(in.bytes + 1, width, out.size)) return false;
    int bits = *in.bytes;
    if (in.size < packed_size(bits, width, out.size)) return false;
    int64_t at = saves_nothing(bits, width) ? out.size : pt_min(out.size, 2 * (int64_t)width);
    memcpy(out.bytes, in.bytes + 1 + COUNT_SIZE, (size_t)at);
    if (at == out.size) return true;
    const uint8_t *words = in.bytes + 1 + COUNT_SIZE + at;
    uint64_t value = load(out.bytes + width, width), delta = value - load(out.bytes, width);
    for (int64_t bit = 0; at < out.size; at += width, bit += bits + 1) {
        const uint8_t *word = words + bit / WORD_BITS * WORD;
        int used = (int)(bit % WORD_BITS);
        uint64_t field = pt_load64(word) << used;
        if (used + bits >= WORD_BITS) field |= pt_load64(word + WORD) >> (WORD_BITS - used);
        uint64_t magnitude = (field & INT64_MAX) >> (WORD_BITS - 1 - bits);
        delta += field >> (WORD_BITS - 1) ? -magnitude : magnitude;
        store(out.bytes + at, value += delta, width);
    }
    return true;
}

static pt_int128 double_delta(const uint8_t *at, int width, bool is_signed) {
    pt_int128 values[3];
    for (int64_t back = 0; back < 3; back++) {
        uint64_t value = load_extended(at - back * width, width, is_signed);
        values[back] = is_signed ? (pt_int128)(int64_t)value : value;
    }
    return values[0] - 2 * values[1] + values[2];
}

int64_t pt_tdb_make_double_deltas(int width, bool is_signed, pt_bytes in, uint8_t *out) {
    int bits = 1;
    int64_t at = pt_min(in.size, 2 * (int64_t)width);
    for (int64_t next = at; next < in.size; next += width) {
        pt_int128 change = double_delta(in.bytes + next, width, is_signed);
        while (!saves_nothing(bits, width) && (change < 0 ? -change : change) >> bits) bits++;
    }
    int64_t size = packed_size(bits, width, in.size);
    if (saves_nothing(bits, width)) at = in.size;
    *out = (uint8_t)bits;
    pt_store64(out + 1, (uint64_t)(in.size / width));
    uint8_t *words = mempcpy(out + 1 + COUNT_SIZE, in.bytes, (size_t)at);
    memset(words, 0, (size_t)(out + size - words));
    for (int64_t bit = 0; at < in.size; at += width, bit += bits + 1) {
        uint8_t *word = words + bit / WORD_BITS * WORD;
        int used = (int)(bit % WORD_BITS);
        int64_t change = (int64_t)double_delta(in.bytes + at, width, is_signed);
        uint64_t field = (uint64_t)(change < 0 ? (int64_t)1 << bits | -change : change) << (WORD_BITS - 1 - bits);
        pt_store64(word, pt_load64(word) | field >> used);
        if (used + bits >= WORD_BITS) pt_store64(word + WORD, field << (WORD_BITS - used));
    }
    return size;
}

/* A window that does not hold whole values is as it was. */
bool pt_tdb_undo_window(const pt_tdb_stage *stage, pt_tdb_cursor *metadata, pt_tdb_cursor *data, pt_output *out) {
    int width = stage->width;
    bool narrows = stage->filter.type == PT_TDB_BIT_WIDTH;
    uint64_t base = pt_tdb_field(metadata, width);
    int bits = narrows ? (int)pt_tdb_field(metadata, 1) : 8 * width;
    pt_output window = {out->bytes, (int64_t)pt_tdb_field(metadata, 4)};
    if (metadata->overrun || window.size > out->size) return false;
    int narrow = bits < 8 * width && window.size % width == 0 ? bits / 8 : width;
    if (narrow < width && bits != 8 && bits != 16 && bits != 32) return false;
    const uint8_t *in = pt_tdb_take(data, (uint64_t)(window.size * narrow / width));
    if (!in) return false;
    if (narrow < width)
        for (int64_t at = 0; at < window.size; at += width, in += narrow)
            store(window.bytes + at, base + load_extended(in, narrow, stage->is_signed), width);
    else if (narrows || window.size % width)
        memcpy(window.bytes, in, (size_t)window.size);
    else
        add_up(width, base, in, window);
    *out = (pt_output){out->bytes + window.size, out->size - window.size};
    return true;
}
