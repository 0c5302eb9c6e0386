/* The order in which a file must hold the tiles of a box, and how ranks take turns at storing them. */
#ifndef PT_SEQUENCE_H
#define PT_SEQUENCE_H

#include "lib/geometry/view.h"

/* All the groups that the box touches follow each other whole, each with its tiles in the order of its cells. */
typedef struct {
    pt_grid grid; /* with a shape that ends with those groups */
    pt_box cells, groups;
    bool by_column; /* the order of the groups */
    int64_t group_tiles, count;
} pt_sequence;

/* The box is not empty. */
void pt_sequence_init(pt_sequence *sequence, const pt_grid *grid, const pt_box *cells, bool by_column);

void pt_sequence_tile(const pt_sequence *sequence, int64_t position, int64_t *tile);
int64_t pt_sequence_position(const pt_sequence *sequence, const int64_t *tile);

/* The box's cells in a tile; false where that only pads its group. */
bool pt_sequence_tile_cells(const pt_sequence *sequence, const int64_t *tile, pt_box *cells);

/* The largest box of tiles that starts at position `first` and holds only positions before `end`. */
void pt_sequence_run(const pt_sequence *sequence, int64_t first, int64_t end, pt_box *tiles);

/* A range of positions, cut into even hands. In each round, each of `players` has the next one. */
typedef struct {
    int64_t first, end;
    int64_t players, rounds;
} pt_deal;

/* No hand has more than `most` tiles. */
static inline pt_deal pt_deal_of(int64_t first, int64_t end, int players, int64_t most) {
    return (pt_deal){first, end, players, pt_divide_up(end - first, pt_times(most, players))};
}

static inline int64_t pt_hand_start(const pt_deal *deal, int64_t hand) {
    return deal->first + pt_share_start(deal->end - deal->first, hand, deal->players * deal->rounds);
}

static inline int64_t pt_hand_of(const pt_deal *deal, int64_t position) {
    return (int64_t)((pt_int128)(position - deal->first) * deal->players * deal->rounds / (deal->end - deal->first));
}

#endif
