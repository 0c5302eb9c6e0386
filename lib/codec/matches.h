/* Vectors pick out the matches among tokens, and work out where their bytes go. Each of these sets all tokens' values
 * side by side, enters those that are no literals in the player's matches, and returns how many they are. */
#ifndef PT_MATCHES_H
#define PT_MATCHES_H

#include "lib/codec/tokens.h"

/* The distance of the two kinds of token that are no matches, which so reach before any output's start. */
enum { PT_FAR = PT_MOST_PLAYED + PT_MIB };

int64_t pt_find_matches_avx2(pt_player *player, const pt_slot *slots, int64_t count);
int64_t pt_find_matches_avx512(pt_player *player, const pt_slot *slots, int64_t count);

#endif
