/* The inner loops over levels and indices, in portable C and for AVX2 and AVX-512. All give the same bits. */
#ifndef PT_PARQUET_LOOPS_H
#define PT_PARQUET_LOOPS_H

#include "drivers/format/parquet/thrift.h"
#include "lib/base/numbers.h"
#include "lib/kernel/kernels.h"

/* Levels go through the first-level cache in batches. A mask has a bit for each level of a batch. */
enum { PT_PQ_BATCH = 4096, PT_PQ_WORDS = PT_PQ_BATCH / 64, PT_PQ_SLACK = 128 };

/* A place in the hybrid of repeated values and bit-packed groups of eight. */
typedef struct {
    const uint8_t *at, *end;
    int width;
    bool packed;
    uint32_t value;
    int64_t left;         /* of this run */
    int taken;            /* of the packed group at `at`, by look_up */
    const uint8_t *ahead; /* memory for `levels` to fetch into the cache as it works */
    int64_t lines_ahead;
} pt_pq_runs;

/* Each may write up to PT_PQ_SLACK bytes past its result. */
typedef struct {
    /* Decodes values of up to 8 bits from to[have] on, until there are `count` and perhaps a few more. Gives their
     * number, which is less where the runs end. */
    int64_t (*levels)(pt_pq_runs *runs, uint8_t *to, int64_t have, int64_t count);
    uint8_t (*highest)(const uint8_t *levels, int64_t count);
    void (*at_least)(uint64_t *mask, const uint8_t *levels, int64_t words, int least);
    /* mask = a & ~b. Gives the number of its bits. */
    int64_t (*without)(uint64_t *mask, const uint64_t *a, const uint64_t *b, int64_t words);
    /* Closes up the bits that `slots` picks. */
    void (*extract)(uint64_t *dense, const uint64_t *bits, const uint64_t *slots, int64_t words);
    /* For each slot, `first` plus the number of items before it. */
    void (*offsets)(int64_t *to, const uint64_t *slots, const uint64_t *items, int64_t words, int64_t first);
    /* Values of up to 32 bits. Bytes from `end` on count as zeros. */
    void (*unpack)(uint32_t *to, const uint8_t *from, const uint8_t *end, int width, int64_t count);
    /* The entries that the next indices name. False where these end, or pass the dictionary. */
    bool (*look_up)(pt_pq_runs *runs, uint8_t *to, int64_t count, const uint8_t *entries, int64_t entry_count,
                    int64_t width);
    /* Moves the first `present` cells to the places that `valid` marks among `count`, and puts `null` in the others.
     * That is zeros for cells of more than 8 bytes. */
    void (*spread)(uint8_t *cells, const uint64_t *valid, int64_t count, int64_t present, int64_t width, uint64_t null);
} pt_pq_loops;

const pt_pq_loops *pt_pq_loops_for(const pt_kernels *kernels);

/* Eight bytes from an offset, with zeros for those past the size. */
static inline uint64_t pt_pq_load(const uint8_t *bytes, int64_t size, int64_t offset) {
    if (size - offset >= 8) return pt_load64(bytes + offset);
    uint64_t word = 0;
    for (int64_t i = size - 1; i >= offset; i--) word = word << 8 | bytes[i];
    return word;
}

#endif
