/* Fetches a list of located tiles, in order, for the jobs of a flow. Neighbours share a request. */
#ifndef PT_FETCH_H
#define PT_FETCH_H

#include "mpi/engine/flow.h"
#include "mpi/engine/locate.h"

typedef struct pt_fetch pt_fetch;

typedef struct {
    pt_engine *engine;
    const pt_item *items;
    const pt_list *spots;
    int64_t started, claimed; /* spots so far */
    int64_t bytes;            /* of all, once it has started */
    pt_fetch *first, *last;   /* that have spots left to claim */
} pt_fetcher;

/* A job's hold on one tile's bytes. */
typedef struct pt_claim {
    pt_bytes stored; /* its size is PT_ABSENT where there is no such tile */
    unsigned variant;

    const pt_spot *spot;
    pt_fetch *fetch;
    pt_job *job;
    struct pt_claim *next;
} pt_claim;

/* Adds what it takes to fetch and decode the array's tiles, but for `jobs`: there, each tile that a job claims takes
 * what this returns. */
int64_t pt_fetch_needs(const pt_array *array, pt_flow_needs *needs);

/* For pt_admit: starts on the next `count` unclaimed tiles. False where some have to wait. */
bool pt_fetcher_reach(pt_fetcher *fetcher, pt_flow *flow, int64_t count);

/* Gives the next tile to a job, whose next step waits for it. */
void pt_fetcher_claim(pt_fetcher *fetcher, pt_job *job, pt_claim *claim);

/* Refuses a get of a range that did not bring all of it. */
PT_MUST_USE bool pt_check_arrival(const pt_request *request, pt_error *err);

/* The job is done with the bytes. Does nothing for a zeroed claim. */
void pt_claim_release(pt_claim *claim);

#endif
