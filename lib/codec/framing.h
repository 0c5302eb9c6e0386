/* Parts of zstd's format (RFC 8878), for the coders that read or write it themselves. */
#ifndef PT_FRAMING_H
#define PT_FRAMING_H

#include "lib/codec/steps.h"

enum { PT_FRAME_HEADER = 9, PT_FSE_ACCURACY = 6, PT_FSE_STATES = 1 << PT_FSE_ACCURACY };

/* How a sequence's literal length, offset and match length less three are coded, in this order. */
enum { PT_LITERAL_LENGTH, PT_OFFSET, PT_MATCH_LENGTH, PT_SEQUENCE_FIELDS };
enum { PT_FSE_SYMBOLS = 53 };

typedef struct {
    int symbols, most_accuracy;
    int predefined_symbols, predefined_accuracy, predefined_shares[PT_FSE_SYMBOLS];
    /* Of lengths: the symbols below `plain` are their own values. Each later one has the values from its step to the
     * next, told apart by extra bits. */
    uint32_t plain, steps[PT_FSE_SYMBOLS];
} pt_sequence_field;

extern const pt_sequence_field pt_sequence_fields[PT_SEQUENCE_FIELDS];

static inline uint32_t pt_least_length(const pt_sequence_field *field, uint32_t symbol) {
    return symbol < field->plain ? symbol : field->steps[symbol - field->plain];
}

static inline int pt_extra_bits(const pt_sequence_field *field, uint32_t symbol) {
    return __builtin_ctz(pt_least_length(field, symbol + 1) - pt_least_length(field, symbol));
}

void pt_put_frame_header(uint8_t *at, int64_t content_size);

/* It stores a word at a time. */
typedef struct {
    uint8_t *at;
    uint64_t bits, count; /* of the byte there */
} pt_bit_writer;

static inline void pt_put_bits(pt_bit_writer *out, uint64_t bits, uint64_t count) {
    out->bits |= bits << out->count;
    out->count += count;
    pt_store64(out->at, out->bits);
    out->at += out->count >> 3;
    out->bits >>= out->count & 56;
    out->count &= 7;
}

/* For a stream that is read backwards. */
static inline uint8_t *pt_end_bits(pt_bit_writer *out) {
    pt_put_bits(out, 1, 1);
    return out->at + (out->count > 0);
}

typedef struct {
    uint8_t share[PT_FSE_STATES], first[PT_FSE_STATES]; /* of each symbol, in `states` */
    uint8_t states[PT_FSE_STATES];
} pt_fse_code;

/* A share of -1 is the format's "less than 1". */
void pt_fse_build(pt_fse_code *code, const int *shares, int symbols);

/* Symbols are written from the last one on. Each call returns the state in which a decoder meets its symbol. */
static inline unsigned pt_fse_last(const pt_fse_code *code, int symbol) {
    return code->states[code->first[symbol]];
}

static inline unsigned pt_fse_put(pt_bit_writer *out, const pt_fse_code *code, int symbol, unsigned next_state) {
    unsigned share = code->share[symbol], later = PT_FSE_STATES + next_state;
    unsigned bits = (unsigned)(__builtin_clz(share) - __builtin_clz(later));
    bits -= later >> bits < share;
    pt_put_bits(out, later & ((1U << bits) - 1), bits);
    return code->states[code->first[symbol] + (later >> bits) - share];
}

#endif
