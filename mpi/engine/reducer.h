/* The state that the stages of a reduction share. lib/reduce/tree.h explains its terms. */
#ifndef PT_REDUCER_H
#define PT_REDUCER_H

#include "lib/reduce/tree.h"
#include "mpi/engine/fetch.h"

/* A node's partial result follows this in one buffer. */
typedef struct pt_node_result {
    _Alignas(16) pt_tree_node node;
    int64_t cells, size; /* of the result, and of the whole buffer */
    struct pt_node_result *next;
} pt_node_result;

typedef struct {
    pt_engine *engine;
    const pt_item *item;
    const pt_reduction *reduction;
    pt_tree tree;
    pt_tree_block block;

    pt_node_result *parked; /* nodes that wait for their siblings */
    bool joining;           /* ranks are exchanging nodes */
    int first_tag;          /* for those; the others that join beside it have their own */
    /* The finished columns of the block that this rank holds, one every `column_size` bytes. */
    uint8_t *results;
    int64_t first_held, column_size;
} pt_reducer;

/* A job that makes or receives a node, and then merges it as far up as its siblings are there. */
typedef struct {
    pt_job job;
    pt_reducer *reducer;
    pt_node_result *own, *sibling;
    int64_t received;
} pt_node_job;

int64_t pt_node_result_size(const pt_reduction *reduction, int64_t cells);
pt_partial pt_node_partial(pt_node_result *result);

/* For pt_admit, with `size` the bytes of a struct that starts with a pt_node_job. NULL where it has to wait. */
void *pt_node_admit(pt_flow *flow, pt_reducer *reducer, pt_tree_node node, int64_t size, pt_step first);

/* The step for a job whose node is complete. */
PT_MUST_USE bool pt_node_climb(pt_job *job, pt_error *err);

/* Collective. Finishes the columns whose leaves were on several ranks. */
PT_MUST_USE bool pt_reducers_join(pt_reducer *reducers, int count, pt_error *err);
void pt_reducer_drop_parked(pt_reducer *reducer);

/* Collective. Takes the block's finished columns to the ranks that want their cells. */
PT_MUST_USE bool pt_reducers_deliver(pt_reducer *reducers, int count, pt_error *err);

#endif
