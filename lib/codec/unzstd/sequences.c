/* A block's sequences, each some literals and then a match. */
#include "lib/codec/unzstd/parts.h"

enum { PREDEFINED, ONE_SYMBOL, DESCRIBED, REPEATED };

static inline uint32_t take_length(pt_back_bits *in, int field, const pt_fse_state *states) {
    const pt_sequence_field *coding = &pt_sequence_fields[field];
    uint32_t symbol = states[field].symbol;
    return symbol < coding->plain ? symbol
                                  : pt_least_length(coding, symbol) + pt_back_take(in, pt_extra_bits(coding, symbol));
}

static bool read_table(pt_match_history *history, int field, int mode, pt_bytes *section) {
    pt_fse_table *table = &history->tables[field];
    const pt_sequence_field *coding = &pt_sequence_fields[field];
    if (mode == DESCRIBED) return pt_fse_read(table, section, coding->most_accuracy, coding->symbols);
    if (mode == REPEATED) return history->has_tables;
    if (mode == PREDEFINED) {
        pt_fse_spread(table, coding->predefined_accuracy, coding->predefined_shares, coding->predefined_symbols);
        return true;
    }
    if (section->size < 1 || *section->bytes >= coding->symbols) return false;
    table->accuracy = 0;
    table->states[0] = (pt_fse_state){*section->bytes++, 0, 0};
    section->size--;
    return true;
}

/* 0 is no offset. */
static inline uint32_t resolve(uint32_t *repeats, uint32_t value, uint32_t literals) {
    uint32_t rank = value > 3 ? 3 : value - (literals != 0);
    uint32_t offset = value > 3 ? value - 3 : rank == 3 ? repeats[0] - 1 : repeats[rank];
    if (rank > 1) repeats[2] = repeats[1];
    if (rank > 0) repeats[1] = repeats[0];
    return repeats[0] = offset;
}

PT_WIDE bool pt_read_matches(pt_match_history *history, pt_bytes section, pt_match *matches, int count) {
    if (section.size < 1 || *section.bytes & 3) return false;
    int modes = *section.bytes++;
    section.size--;
    for (int field = 0; field < PT_SEQUENCE_FIELDS; field++)
        if (!read_table(history, field, modes >> (6 - 2 * field) & 3, &section)) return false;
    history->has_tables = true;

    pt_back_bits in = {section.bytes, pt_stream_bits(section), 0};
    const pt_fse_table *tables = history->tables;
    pt_fse_state now[PT_SEQUENCE_FIELDS];
    pt_refill(&in);
    for (int field = 0; field < PT_SEQUENCE_FIELDS; field++)
        now[field] = tables[field].states[pt_back_take(&in, tables[field].accuracy)];
    for (pt_match *match = matches;;) {
        pt_refill(&in);
        uint32_t value = (1U << now[PT_OFFSET].symbol) + pt_back_take(&in, now[PT_OFFSET].symbol);
        match->length = PT_SHORTEST_MATCH + take_length(&in, PT_MATCH_LENGTH, now);
        pt_refill(&in);
        match->literals = take_length(&in, PT_LITERAL_LENGTH, now);
        match->offset = resolve(history->repeats, value, match->literals);
        if (++match == matches + count) return in.left == 0;
        static const int order[] = {PT_LITERAL_LENGTH, PT_MATCH_LENGTH, PT_OFFSET};
        for (const int *field = order; field < order + PT_SEQUENCE_FIELDS; field++)
            now[*field] = tables[*field].states[now[*field].base + pt_back_take(&in, now[*field].bits)];
    }
}
