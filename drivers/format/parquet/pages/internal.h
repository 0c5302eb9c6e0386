/* A chunk is decoded page by page, and a page in batches of levels. These become masks, from which each field on the
 * leaf's path gets its offsets and validity, and which say how many values to take. */
#ifndef PT_PARQUET_PAGES_H
#define PT_PARQUET_PAGES_H

#include "drivers/format/parquet/model.h"
#include "drivers/format/parquet/pages/loops.h"

enum {
    PT_PQ_PAGE_PLAIN = 0,
    PT_PQ_PAGE_PLAIN_DICTIONARY = 2,
    PT_PQ_PAGE_RLE,
    PT_PQ_PAGE_BIT_PACKED,
    PT_PQ_PAGE_DELTA,
    PT_PQ_PAGE_DELTA_LENGTHS,
    PT_PQ_PAGE_DELTA_BYTES,
    PT_PQ_PAGE_DICTIONARY,
    PT_PQ_PAGE_SPLIT
};

typedef struct {
    pt_coder *coder;
    const pt_pq_loops *loops;
    pt_error *err;
    int64_t most, taken; /* bytes of memory */
    int64_t levels, met; /* of this chunk: all, and those up to the end of this batch */
} pt_pq_work;

#define pt_pq_damaged(work, ...) pt_fail((work)->err, PT_E_DAMAGED, __VA_ARGS__)

/* memory.c: both kinds of memory count against `most`, and have PT_PQ_SLACK bytes past their size. */

/* It may start as a part of the coder's scratch. */
typedef struct {
    uint8_t *bytes;
    int64_t size;
    bool owned;
} pt_pq_scratch;

/* Keeps the bytes of scratch that it has allocated itself. */
PT_MUST_USE bool pt_pq_scratch_fit(pt_pq_work *work, pt_pq_scratch *scratch, int64_t size);
void pt_pq_scratch_free(pt_pq_work *work, pt_pq_scratch *scratch);

typedef struct {
    pt_column *column;
    int index;
    uint8_t *bytes;
    int64_t size;
} pt_pq_buffer;

/* Where it has to grow, it takes what the levels so far promise for the whole chunk, up to `bound`. */
PT_MUST_USE bool pt_pq_buffer_fit(pt_pq_work *work, pt_pq_buffer *buffer, int64_t size, int64_t bound);
PT_MUST_USE bool pt_pq_buffer_finish(pt_pq_work *work, pt_pq_buffer *buffer, int64_t size);

/* page.c */

typedef enum { PT_PQ_DATA_PAGE, PT_PQ_INDEX_PAGE, PT_PQ_DICTIONARY_PAGE, PT_PQ_DATA_PAGE_2 } pt_pq_page_kind;

typedef struct {
    int64_t kind, count, encoding;
    int64_t level_encoding[2]; /* of repetition, and of definition */
    pt_bytes levels[2];        /* version 2 keeps them outside the body */
    pt_bytes body;
    int codec;
    int64_t size; /* of the body when decompressed */
} pt_pq_page;

/* Takes the first page from `rest`, and checks its sum. */
PT_MUST_USE bool pt_pq_page_next(pt_pq_work *work, pt_bytes *rest, int codec, pt_pq_page *page);

/* codecs.c */

/* For a page with a codec. */
PT_MUST_USE bool pt_pq_decompress(pt_pq_work *work, const pt_pq_page *page, uint8_t *to);

/* levels.c */

typedef struct {
    pt_pq_runs runs;
    int most;
    bool legacy; /* packed from the highest bit down; runs.taken then counts bits */
    int64_t have, given;
    _Alignas(64) uint8_t batch[PT_PQ_BATCH + PT_PQ_SLACK];
} pt_pq_levels;

void pt_pq_levels_start(pt_pq_levels *levels, pt_bytes runs, int most);
/* For levels at the start of `body`, which it moves past them. */
PT_MUST_USE bool pt_pq_levels_take(pt_pq_work *work, pt_pq_levels *levels, pt_bytes *body, int64_t encoding,
                                   int64_t count, int most);
/* Whether levels that have just been started are one run of the highest. */
bool pt_pq_levels_full(const pt_pq_levels *levels, int64_t count);
PT_MUST_USE bool pt_pq_levels_next(pt_pq_work *work, pt_pq_levels *levels, int64_t count);

/* delta.c */

typedef struct {
    const uint8_t *at, *end, *widths;
    int64_t left; /* values, of all */
    int64_t miniblocks, miniblock_size, miniblock, taken;
    uint64_t last, least;
    bool started;
} pt_pq_deltas;

/* Moves `bytes` past the deltas. */
PT_MUST_USE bool pt_pq_deltas_start(pt_pq_deltas *deltas, pt_bytes *bytes);
/* Up to a batch of integers of 4 or 8 bytes. */
PT_MUST_USE bool pt_pq_deltas_next(const pt_pq_loops *loops, pt_pq_deltas *deltas, uint8_t *to, int64_t width,
                                   int64_t count);

/* values.c: physical values, with a byte for a boolean, and a pt_bytes for a byte array. */

typedef struct {
    pt_pq_physical physical;
    int64_t width, encoding;
    pt_bytes rest;
    bool started;
    const uint8_t *entries; /* NULL without a dictionary */
    int64_t entry_count;
    pt_pq_runs indices;
    pt_pq_deltas deltas, prefixes;
    int64_t position; /* in the split streams */
    pt_bytes previous;
    pt_pq_scratch entry_views, joined;
    pt_pq_levels *booleans;
} pt_pq_values;

int64_t pt_pq_value_width(const pt_pq_leaf *leaf);
/* The body has to outlast the chunk. */
PT_MUST_USE bool pt_pq_values_define(pt_pq_work *work, pt_pq_values *values, const pt_pq_page *page, pt_bytes body);
void pt_pq_values_start(pt_pq_values *values, int64_t encoding, pt_bytes body);
/* Up to a batch. Byte arrays last until the next call. */
PT_MUST_USE bool pt_pq_values_next(pt_pq_work *work, pt_pq_values *values, uint8_t *to, int64_t count);

/* nesting.c */

/* A field's array while it is filled. */
typedef struct {
    pt_pq_buffer validity, cells, bytes; /* `cells` has the offsets of lists and byte arrays */
    int64_t length, nulls, most_length;
    int64_t items;  /* of a list, or the bytes of byte arrays */
    bool optional;  /* others have no validity of their own, even under a null */
    bool has_items; /* of a list: at the last level */
} pt_pq_builder;

/* The leaf's part of a batch. */
typedef struct {
    int64_t count, present;
    uint64_t valid[PT_PQ_WORDS + 1]; /* where some are not present */
} pt_pq_slots;

/* Adds a batch to the array of each step. The leaf's length is left to whoever adds its values. Without `defined`, all
 * levels are the highest. */
PT_MUST_USE bool pt_pq_nest(pt_pq_work *work, const pt_pq_leaf *leaf, pt_pq_builder *arrays, const uint8_t *repeated,
                            const uint8_t *defined, int64_t count, pt_pq_slots *slots);
/* Adds bits to an array's bitmap, or ones for NULL. */
PT_MUST_USE bool pt_pq_add_bits(pt_pq_work *work, const pt_pq_builder *array, pt_pq_buffer *bitmap, int64_t at,
                                const uint64_t *bits, int64_t count);

/* leaf.c */

typedef enum {
    PT_PQ_TO_NOTHING,
    PT_PQ_TO_SAME,
    PT_PQ_TO_INTEGER,
    PT_PQ_TO_TIME,
    PT_PQ_TO_DECIMAL, /* from big-endian bytes */
    PT_PQ_TO_BITS,
    PT_PQ_TO_BINARY,
    PT_PQ_TO_TEXT
} pt_pq_conversion;

typedef struct {
    pt_pq_conversion conversion;
    int64_t width;
    bool is_unsigned;
    uint64_t null;
} pt_pq_target;

/* For cells of `type`, or with PT_NO_TYPE for the leaf's Arrow type. */
PT_MUST_USE bool pt_pq_target_of(const pt_pq_leaf *leaf, pt_type type, pt_pq_target *target, pt_error *err);
PT_MUST_USE bool pt_pq_check_text(pt_pq_work *work, const pt_bytes *texts, int64_t count);
PT_MUST_USE bool pt_pq_add_values(pt_pq_work *work, pt_pq_values *values, const pt_pq_target *target,
                                  const pt_pq_slots *slots, pt_pq_scratch *staged, pt_pq_builder *array);

/* chunk.c */

/* Of the coder's scratch, which pt_pq_read_chunk takes from its start. */
int64_t pt_pq_chunk_scratch(int64_t decoded_size);
PT_MUST_USE bool pt_pq_read_chunk(pt_pq_work *work, const pt_pq_leaf *leaf, const pt_pq_chunk *chunk, int64_t rows,
                                  const pt_pq_target *target, pt_pq_builder *arrays);

#endif
