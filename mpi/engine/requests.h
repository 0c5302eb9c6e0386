/* Store requests outside any operation, such as those for metadata. They count against the same budgets. */
#ifndef PT_REQUESTS_H
#define PT_REQUESTS_H

#include "drivers/store/store.h"
#include "mpi/engine/engine.h"

/* Runs them side by side on this rank. The caller frees `data` that it left NULL, on failure too. */
PT_MUST_USE bool pt_run_requests(pt_engine *engine, pt_store *store, pt_request *requests, int64_t count,
                                 pt_error *err);

/* The same, while this thread makes one of the store's own calls, which may be NULL; that saves a round trip to a
 * bucket. Only a failure of that call is an error here, so check each request. */
PT_MUST_USE bool pt_run_requests_beside(pt_engine *engine, pt_store *store, pt_request *requests, int64_t count,
                                        bool (*call)(pt_store *, pt_error *), pt_error *err);

/* Collective, in a bucket. Rank 0 begins the upload `whole`, and each rank's `parts` becomes a share in it. That may be
 * `whole` itself, or NULL for want of memory. */
PT_MUST_USE bool pt_begin_shared_upload(pt_engine *engine, pt_store *store, const char *key, pt_upload *whole,
                                        pt_upload *parts, pt_error *err);

/* Opens connections to a bucket that has been briefed, until pt_refresh_store. The ranks share one rank's budget of
 * requests for that; with `many_files` rank 0, which reads the metadata of each, takes all of its own. */
void pt_connect_ahead(pt_engine *engine, pt_store *store, bool many_files);

/* Makes later requests see what other ranks have stored. */
void pt_refresh_store(pt_engine *engine, pt_store *store);

/* Collective. The same, and gives all ranks rank 0's credentials and lease. */
PT_MUST_USE bool pt_brief_store(pt_engine *engine, pt_store *store, pt_error *err);

/* The same, and keeps what they were told, for a second instance of the store to be told later. */
typedef struct {
    _Alignas(8) char bytes[PT_BRIEFING_SIZE];
    double time;
} pt_kept_briefing;

PT_MUST_USE bool pt_brief_store_keeping(pt_engine *engine, pt_store *store, pt_kept_briefing *kept, pt_error *err);
PT_MUST_USE bool pt_brief_from(const pt_kept_briefing *kept, pt_store *store, pt_error *err);

#endif
