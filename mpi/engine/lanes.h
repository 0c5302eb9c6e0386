/* The threads that drive a rank's requests, each on a lane of the stores. With no threads the calling one does. */
#ifndef PT_LANES_H
#define PT_LANES_H

#include "drivers/store/store.h"
#include "lib/run/workers.h"

/* Its work goes to its inbox when the request has ended, and is never run. Its thread is the lane. */
typedef struct {
    pt_work work;
    pt_request request;
} pt_errand;

typedef struct pt_lanes pt_lanes;

PT_MUST_USE bool pt_lanes_start(int threads, int64_t requests, pt_lanes **lanes, pt_error *err);
void pt_lanes_stop(pt_lanes **lanes);

void pt_lanes_push(pt_lanes *lanes, pt_errand *errand);

/* Settles, and then opens up to `count` connections to a remote store until the next pt_lanes_settle, which has to come
 * before the store is closed. */
void pt_lanes_connect(pt_lanes *lanes, pt_store *store, int64_t count);

/* These two do nothing, and are false, where there are threads. The first makes one blocking request, if any waits. The
 * second moves remote requests on, if any are in flight, and waits up to `wait_ms` for them. */
bool pt_lanes_help(pt_lanes *lanes);
bool pt_lanes_poll(pt_lanes *lanes, int wait_ms);

/* Returns when all requests have ended. */
void pt_lanes_settle(pt_lanes *lanes);

#endif
