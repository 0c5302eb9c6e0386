#include "lib/run/stats.h"

const char *pt_stat_name(pt_stat stat) {
    static const char *const names[PT_STAT_END] = {
        [PT_STAT_REQUESTS] = "requests",
        [PT_STAT_RETRIES] = "retries",
        [PT_STAT_BYTES_FETCHED] = "bytes_fetched",
        [PT_STAT_BYTES_STORED] = "bytes_stored",
        [PT_STAT_BYTES_RAW] = "bytes_stored_raw",
        [PT_STAT_OBJECTS_STORED] = "objects_stored",
        [PT_STAT_COLLECTIVES] = "collectives",
        [PT_STAT_MESSAGES] = "messages",
        [PT_STAT_BYTES_SENT] = "bytes_sent",
        [PT_STAT_TILES_SENT] = "tiles_sent",
        [PT_STAT_PIECES_SENT] = "pieces_sent",
        [PT_STAT_TILES_DECODED] = "tiles_decoded",
        [PT_STAT_TILES_ENCODED] = "tiles_encoded",
        [PT_STAT_TILES_SKIPPED] = "tiles_skipped",
        [PT_STAT_NULLS_EMPTIED] = "nulls_emptied",
        [PT_STAT_PASSES] = "passes",
        [PT_STAT_EVENTS_DROPPED] = "events_dropped",
        [PT_STAT_PEAK_MEMORY] = "peak_memory",
        [PT_STAT_MEMORY] = "memory",
        [PT_STAT_COMPUTE_THREADS] = "compute_threads",
        [PT_STAT_IO_THREADS] = "io_threads",
        [PT_STAT_REQUEST_BUDGET] = "request_budget",
        [PT_STAT_CORES] = "cores",
        [PT_STAT_PLAN_SECONDS] = "plan_seconds",
        [PT_STAT_FETCH_SECONDS] = "fetch_seconds",
        [PT_STAT_DECODE_SECONDS] = "decode_seconds",
        [PT_STAT_REDUCE_SECONDS] = "reduce_seconds",
        [PT_STAT_PACK_SECONDS] = "pack_seconds",
        [PT_STAT_ENCODE_SECONDS] = "encode_seconds",
        [PT_STAT_STORE_SECONDS] = "store_seconds",
        [PT_STAT_COMMIT_SECONDS] = "commit_seconds",
        [PT_STAT_WAIT_SECONDS] = "wait_seconds",
    };
    return names[stat];
}

const char *pt_stage_name(pt_stat stage) {
    static const char *const names[] = {"plan",   "fetch", "decode", "reduce", "pack",
                                        "encode", "store", "commit", "wait"};
    _Static_assert(sizeof names / sizeof *names == PT_STAT_END - PT_STAT_PLAN_SECONDS, "each stage has a name");
    return names[stage - PT_STAT_PLAN_SECONDS];
}
