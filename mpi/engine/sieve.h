/* A sieve applies a condition to a rank's tiles, a batch at a time. It rules tiles out by summaries, reads what the
 * others need of the operands, and masks their cells.
 *
 * A tile's projection is the cells of an operand that it is compared with. Tiles that differ only along axes which the
 * operand lacks have the same one, and projections are kept for as long as there is room. */
#ifndef PT_SIEVE_H
#define PT_SIEVE_H

#include "mpi/engine/fetch.h"
#include "mpi/engine/where.h"

typedef struct {
    int64_t key; /* the number of the first tile that has it */
    pt_summary summary;
    pt_knowledge known;
    bool held; /* its cells are in its slot */
} pt_projection;

/* Of one operand. */
typedef struct {
    int ndim, axis[PT_MAX_DIMS]; /* for each of its visible axes, the visible one of the array */
    unsigned shared;             /* a bit for each of those among the array's own axes */
    int64_t total, slot_size;    /* projections, and bytes of one */
    int64_t tiles;               /* the most of its own in one */
    bool streamed;               /* its cells have no slots, and come with each tile */
    int64_t place;               /* of those among that tile's */

    int64_t slots, used, size; /* the last is that of the one buffer behind the next three */
    pt_projection *projections;
    int64_t *table; /* a hash table of twice as many slot numbers, from 1 */
    uint8_t *cells;
} pt_shelf;

struct pt_sieve {
    pt_engine *engine;
    pt_condition condition;
    pt_value blank;
    int64_t least_batch, streamed_size; /* the latter for one tile */
    int count, order[PT_MAX_OPERANDS];  /* operands, from the smallest */
    /* For each operand, with the array's selection. Nodes are copies, since an iterator outlasts a resize. */
    pt_item items[PT_MAX_OPERANDS];
    pt_node nodes[PT_MAX_OPERANDS];
    pt_shelf shelves[PT_MAX_OPERANDS];
};

/* sieve.c */

/* The memory that batches of so many tiles need, beside the flow that follows each. 0 without a condition. */
int64_t pt_sieve_least(const pt_engine *engine, const pt_array *array, int64_t batch);

/* The part of that which a sieve takes from when it is opened. `streams` is for one batch of all tiles. */
int64_t pt_sieve_size(const pt_array *array, int64_t batch, bool streams);

/* Adds a sieve's scratch, after all other needs of the coder. `blanks` is for pt_sieve_decode. */
void pt_sieve_needs(const pt_array *array, bool blanks, pt_flow_needs *needs);

/* Collective. Gives the array a sieve for batches of `batch` tiles or more, with up to `room` bytes beyond the least,
 * unless it has one or needs none. `*opened` is then what to close. Where `all` is not 0, that many tiles will be
 * sifted before any is masked, and operands that are too large for that are streamed. */
PT_MUST_USE bool pt_sieve_open(pt_engine *engine, pt_array *array, int64_t batch, int64_t all, int64_t room,
                               pt_sieve **opened, pt_error *err);
void pt_sieve_close(pt_sieve **sieve);

/* Collective. The most tiles that a rank may sift at once, with `room` bytes beyond the least. */
int64_t pt_sieve_batch(const pt_sieve *sieve, int64_t room);

/* sift.c */

/* Collective. Takes a batch of located tiles, and skips those of which no cell can pass. */
PT_MUST_USE bool pt_sieve_sift(pt_sieve *sieve, const pt_list *spots, int64_t first, int64_t end, pt_error *err);

/* Such a tile is absent, with a summary of no cells. */
static inline bool pt_spot_is_ruled_out(const pt_spot *spot) {
    const pt_summary *summary = &spot->summary;
    return summary->kind == PT_SUMMARY_BOUNDS && !summary->present && !summary->nans && !summary->marked;
}

/* Lists the tiles that a sifted one needs of the streamed operands. Their items are the sieve's. */
PT_MUST_USE bool pt_sieve_list_streamed(const pt_sieve *sieve, const pt_spot *spot, pt_list *spots, pt_error *err);

/* mask.c: for tiles of the batch, on any thread. */

/* A tile, and what is known of it so far. */
typedef struct {
    int64_t tile[PT_MAX_DIMS];
    pt_box box;
    pt_formula rest;
    pt_projection *projections[PT_MAX_OPERANDS]; /* or NULL */
    uint8_t *streamed; /* for the caller to set: room for the projections of streamed operands */
} pt_inquiry;

void pt_sieve_inquire(const pt_sieve *sieve, const pt_spot *spot, pt_inquiry *inquiry);

/* PT_ALWAYS where the sieve is NULL. */
pt_verdict pt_sieve_verdict(const pt_sieve *sieve, const pt_spot *spot);

/* The entry of a shelf's table that has a tile's projection, or is free for it. */
int64_t *pt_sieve_look_up(const pt_sieve *sieve, int operand, const int64_t *tile, int64_t *key);
void pt_shelf_project(const pt_shelf *shelf, const pt_box *box, pt_box *projected);

/* Puts the cells of a tile that pt_sieve_list_streamed has listed into the projection. */
PT_MUST_USE bool pt_sieve_take_streamed(const pt_sieve *sieve, const pt_inquiry *inquiry, const pt_claim *claim,
                                        pt_coder *coder, pt_error *err);

/* For an undecided tile: a mask that lies like its cells, in the coder's scratch. */
const uint8_t *pt_sieve_mask(const pt_sieve *sieve, const pt_inquiry *inquiry, const pt_region *tile, pt_coder *coder);

/* As pt_array_decode, with the blank in the selected cells that fail. */
PT_MUST_USE bool pt_sieve_decode(const pt_sieve *sieve, const pt_inquiry *inquiry, const pt_claim *claim,
                                 pt_coder *coder, pt_cells *cells, pt_error *err);

#endif
