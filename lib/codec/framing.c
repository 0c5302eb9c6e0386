#include "lib/codec/framing.h"

#include <zstd.h>

/* clang-format off */
const pt_sequence_field pt_sequence_fields[PT_SEQUENCE_FIELDS] = {
    {36, 9, 36, 6, {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1,
                    -1, -1, -1, -1},
     16, {16, 18, 20, 22, 24, 28, 32, 40, 48, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072}},
    {32, 8, 29, 5, {1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1},
     0, {0}},
    {53, 9, 53, 6, {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1},
     32, {32, 34, 36, 38, 40, 44, 48, 56, 64, 80, 96, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536,
          131072}},
};
/* clang-format on */

void pt_put_frame_header(uint8_t *at, int64_t content_size) {
    pt_store32(at, ZSTD_MAGICNUMBER);
    at[4] = 0xa0; /* one segment, whose size follows in four bytes */
    pt_store32(at + 5, (uint32_t)content_size);
}

void pt_fse_build(pt_fse_code *code, const int *shares, int symbols) {
    uint8_t symbol_at[PT_FSE_STATES] = {0}, found[PT_FSE_STATES] = {0};
    int open = PT_FSE_STATES;
    *code = (pt_fse_code){.share = {0}};
    for (int symbol = 0, first = 0; symbol < symbols; first += code->share[symbol++]) {
        code->share[symbol] = (uint8_t)(shares[symbol] < 0 ? 1 : shares[symbol]);
        code->first[symbol] = (uint8_t)first;
        if (shares[symbol] < 0) symbol_at[--open] = (uint8_t)symbol;
    }
    for (int symbol = 0, state = 0; symbol < symbols; symbol++)
        for (int i = 0; i < shares[symbol]; i++) {
            symbol_at[state] = (uint8_t)symbol;
            do state = (state + PT_FSE_STATES / 2 + PT_FSE_STATES / 8 + 3) % PT_FSE_STATES;
            while (state >= open);
        }
    for (int state = 0; state < PT_FSE_STATES; state++)
        code->states[code->first[symbol_at[state]] + found[symbol_at[state]]++] = (uint8_t)state;
}
