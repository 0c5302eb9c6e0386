/* Tables for finite state entropy. */
#include "lib/codec/unzstd/parts.h"

void pt_fse_spread(pt_fse_table *table, int accuracy, const int *shares, int symbols) {
    int size = 1 << accuracy, open = size, at = 0;
    unsigned next[PT_FSE_SYMBOLS];
    table->accuracy = accuracy;
    for (int symbol = 0; symbol < symbols; symbol++) {
        next[symbol] = shares[symbol] < 0 ? 1 : (unsigned)shares[symbol];
        if (shares[symbol] < 0) table->states[--open].symbol = (uint8_t)symbol;
    }
    for (int symbol = 0; symbol < symbols; symbol++)
        for (int i = 0; i < shares[symbol]; i++) {
            table->states[at].symbol = (uint8_t)symbol;
            do at = (at + size / 2 + size / 8 + 3) & (size - 1);
            while (at >= open);
        }
    for (pt_fse_state *state = table->states; state < table->states + size; state++) {
        unsigned rank = next[state->symbol]++;
        state->bits = (uint8_t)(accuracy - pt_top_bit(rank));
        state->base = (uint16_t)((rank << state->bits) - (unsigned)size);
    }
}

bool pt_fse_read(pt_fse_table *table, pt_bytes *run, int most_accuracy, int symbols) {
    pt_bit_stream in = {run->bytes, run->size, 0};
    int shares[PT_FSE_SYMBOLS] = {0};
    int accuracy = pt_take_bits(&in, 4) + 5, symbol = 0;
    if (accuracy > most_accuracy) return false;
    for (int left = 1 << accuracy; left > 0; symbol++) {
        if (symbol >= symbols) return false;
        int bits = pt_top_bit((unsigned)left + 1), spare = (2 << bits) - 2 - left;
        int value = pt_take_bits(&in, (unsigned)bits);
        if (value >= spare && pt_take_bits(&in, 1)) value += (1 << bits) - spare;
        shares[symbol] = value - 1;
        left -= value ? value - 1 : 1;
        for (int zeros = value == 1 ? 3 : 0; zeros == 3; symbol += zeros) zeros = pt_take_bits(&in, 2);
    }
    int64_t taken = (in.at + 7) / 8;
    if (taken > run->size) return false;
    *run = (pt_bytes){run->bytes + taken, run->size - taken};
    pt_fse_spread(table, accuracy, shares, symbol);
    return true;
}
