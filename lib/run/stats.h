/* What a rank counts. Counts are held as doubles too, so that one table serves gathering and reports. */
#ifndef PT_STATS_H
#define PT_STATS_H

typedef enum {
    PT_STAT_REQUESTS,
    PT_STAT_RETRIES,
    PT_STAT_BYTES_FETCHED,
    PT_STAT_BYTES_STORED,
    PT_STAT_BYTES_RAW,
    PT_STAT_OBJECTS_STORED,
    PT_STAT_COLLECTIVES,
    PT_STAT_MESSAGES,
    PT_STAT_BYTES_SENT,
    PT_STAT_TILES_SENT,
    PT_STAT_PIECES_SENT,
    PT_STAT_TILES_DECODED,
    PT_STAT_TILES_ENCODED,
    PT_STAT_TILES_SKIPPED,
    PT_STAT_NULLS_EMPTIED,
    PT_STAT_PASSES,
    PT_STAT_EVENTS_DROPPED,
    PT_STAT_PEAK_MEMORY,
    PT_STAT_MEMORY,
    PT_STAT_COMPUTE_THREADS,
    PT_STAT_IO_THREADS,
    PT_STAT_REQUEST_BUDGET,
    PT_STAT_CORES,
    PT_STAT_PLAN_SECONDS,
    PT_STAT_FETCH_SECONDS,
    PT_STAT_DECODE_SECONDS,
    PT_STAT_REDUCE_SECONDS,
    PT_STAT_PACK_SECONDS,
    PT_STAT_ENCODE_SECONDS,
    PT_STAT_STORE_SECONDS,
    PT_STAT_COMMIT_SECONDS,
    PT_STAT_WAIT_SECONDS,
    PT_STAT_END
} pt_stat;

typedef struct {
    double of[PT_STAT_END];
} pt_stats;

const char *pt_stat_name(pt_stat stat);

/* "encode" for PT_STAT_ENCODE_SECONDS, and so on. */
const char *pt_stage_name(pt_stat stage);

#endif
