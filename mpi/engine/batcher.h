/* What the files behind batches.h share. The rows are cut wherever a tile of any array ends, and each span between
 * two cuts becomes a batch. A decoded tile is a piece; one that is just a span moves into its batch with no copy. */
#ifndef PT_BATCHER_H
#define PT_BATCHER_H

#include "mpi/engine/batches.h"
#include "mpi/engine/fetch.h"
#include "mpi/engine/where.h"

typedef struct pt_piece pt_piece;
typedef struct pt_batch pt_batch;

/* An array's tile, with the rows that it has of the view. */
typedef struct {
    int64_t tile, first, end;
} pt_stretch;

/* An array that is read: a column, what a condition compares, or both. */
typedef struct {
    pt_node node;          /* a copy, since the array may be resized meanwhile */
    const pt_field *field; /* NULL, or the type in which its format decodes it for a batch */
    bool compared;
    pt_stretch at;   /* the last that was looked for */
    int64_t spot;    /* of that, while spots are listed */
    int64_t largest; /* estimate of any of this rank's tiles */
    pt_piece *piece;
    double growth; /* by which its tiles have turned out larger than their metadata tells */
} pt_feed;

typedef struct {
    pt_condition condition;
    int count, feeds[PT_MAX_OPERANDS];
} pt_filter;

typedef struct {
    int64_t first, end;
    bool sifted; /* only the cells can tell which rows pass */
} pt_row_span;

struct pt_batches {
    pt_engine *engine;
    pt_field field;
    int columns, count, filter_count; /* the columns are the first feeds */
    pt_feed *feeds;
    pt_item *items;
    int *order; /* of the feeds in their dataset, which is that of their bytes in a table */
    pt_filter *filters;
    int64_t rows, first, end; /* of all ranks, and this rank's */
    double first_cut,
        last_cut; /* 0, or the parts of its first and last span's bytes at which the run starts and ends */
    int64_t position;
    pt_list spans, spots;

    pt_fetcher fetcher;
    pt_flow *flow;
    int64_t next_span;
    int next_feed; /* in `order`, for that span */
    pt_batch *oldest, *newest;
    int64_t open_batches, decoding, starved;
    int64_t held, most_held, kept; /* bytes of pieces and batches; of buffers for the next ones */
    /* Until the first batch is asked for, the pool is charged what the flow needs, and not yet what it may keep. So a
     * consumer that starts meanwhile names a least budget that serves both. */
    int64_t reserved, to_keep;
    int64_t fetched, read_ahead; /* stored bytes of the open batches */
};

struct pt_piece {
    pt_job job;
    pt_claim claim;
    int feed;
    pt_stretch at;
    pt_column rows, cells; /* for batches, and packed for conditions */
    int64_t estimate, charge, users;
    bool decoded, starved, retried;
};

struct pt_batch {
    pt_job job;
    pt_row_span span;
    pt_column rows;
    int64_t charge, fetched;
    bool ready;
    pt_batch *later;
    pt_piece *pieces[]; /* for each feed; NULL where it is not needed */
};

/* batches_plan.c */

/* Collective. Makes the feeds, and lists this rank's spans and their located tiles. */
PT_MUST_USE bool pt_batches_plan(pt_batches *batches, const pt_array *columns, pt_dealing dealing, pt_error *err);

/* Moves a feed to the tile that has a row; false where it was there. */
bool pt_feed_seek(pt_batches *batches, int feed, int64_t row);

static inline bool pt_span_needs(const pt_batches *batches, const pt_row_span *span, int feed) {
    return feed < batches->columns || span->sifted;
}

/* About the memory of a feed's tile once it is decoded. */
int64_t pt_feed_estimate(const pt_batches *batches, int feed, int64_t stored_size);

/* batches_rows.c: on any thread. */

/* Within its charge, or else it fails with PT_E_MEMORY. */
PT_MUST_USE bool pt_piece_decode(const pt_batches *batches, pt_piece *piece, pt_coder *coder, pt_error *err);
int64_t pt_piece_bytes(const pt_batches *batches, const pt_piece *piece);

PT_MUST_USE bool pt_batch_assemble(const pt_batches *batches, pt_batch *batch, pt_error *err);

#endif
