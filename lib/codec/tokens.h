/* Turns the tokens of a deflate stream into its bytes. */
#ifndef PT_TOKENS_H
#define PT_TOKENS_H

#include "lib/base/limits.h"
#include "lib/codec/huffman.h"

enum { PT_MOST_TOKENS = 1024, PT_TOKEN_SLOTS = PT_MOST_TOKENS + 2 * PT_VECTOR }; /* vectors reach past the last */
#define PT_MOST_PLAYED PT_GIB                                                    /* so that offsets fit 32 bits */

enum { PT_COPY = 32 }; /* bytes */

typedef struct {
    uint32_t token;
    uint32_t bits; /* the stream's, for the distance's extra ones */
} pt_slot;

/* For each match, its token and bits. In the arrays that are one longer, match j lies between entries j and j + 1. */
typedef struct {
    uint32_t tokens[PT_TOKEN_SLOTS], bits[PT_TOKEN_SLOTS];
    int32_t next_slot[1 + PT_TOKEN_SLOTS], next_byte[1 + PT_TOKEN_SLOTS];
    int32_t target[PT_TOKEN_SLOTS], source[PT_TOKEN_SLOTS];
    /* A bit for each where two copies would not do, or would not be well inside the output. */
    uint16_t awkward[PT_TOKEN_SLOTS / PT_VECTOR];
} pt_matches;

typedef struct pt_player {
    int64_t (*find_matches)(struct pt_player *player, const pt_slot *slots, int64_t count);
    uint8_t *out;
    int64_t size, room;
    uint8_t values[PT_TOKEN_SLOTS];
    pt_matches matches;
} pt_player;

typedef enum { PT_BLOCK_GOES_ON, PT_BLOCK_ENDED, PT_BLOCK_FAILED } pt_block_state;

/* Appends the bytes of `count` tokens. Where one ends the block, `count` becomes those up to and with it. */
PT_WIDE pt_block_state pt_play_tokens(pt_player *player, const pt_slot *slots, int64_t *count);

#endif
