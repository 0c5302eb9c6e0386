/* From stored cells to the numbers that are compared. */
#ifndef PT_DECODE_H
#define PT_DECODE_H

#include "lib/condition/condition.h"

/* Exactly, whatever their kinds. */
unsigned pt_number_order(pt_number a, pt_number b);

/* Whether a double cannot hold all its values. */
static inline bool pt_meaning_is_wide(const pt_meaning *meaning) {
    return meaning->decoded == PT_I64 || meaning->decoded == PT_U64;
}

/* Unpacks cells, with NaN for those that are marked as missing. */
void pt_decode_reals(const pt_meaning *meaning, const uint8_t *cells, int64_t count, double *reals);

/* The same for a present cell, by its stored value as a whole number or a real one. */
pt_number pt_decode_whole(const pt_meaning *meaning, pt_int128 stored);
pt_number pt_decode_real(const pt_meaning *meaning, double stored);

#endif
