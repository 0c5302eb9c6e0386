/* The end of one object, to which ranks add bytes in rounds. A prefix sum places a round's bytes, and they leave in the
 * next flow: as patches, or in a bucket as the parts of one upload. */
#ifndef PT_OUTLET_H
#define PT_OUTLET_H

#include "mpi/engine/stream.h"

typedef struct {
    pt_engine *engine;
    pt_store *store;
    const char *key;
    pt_stream *stream; /* or NULL */
    int64_t align;     /* of a rank's bytes */
    int64_t end;
    pt_list starts; /* of int64_t, with room for each rank's leaving bytes, and their end */

    const uint8_t *bytes;
    int64_t gone, left; /* of this rank's, as patches */
} pt_outlet;

/* What it needs beside the flow and the bytes. */
int64_t pt_outlet_least(const pt_stream *stream, int64_t end);

/* `sizes` has a number for each rank, `stride` apart. Gives where this rank's bytes go. */
int64_t pt_outlet_place(pt_outlet *outlet, const int64_t *sizes, int stride, const uint8_t *bytes);

/* Collective, before the flow in which they leave, whose needs it raises. */
PT_MUST_USE bool pt_outlet_send(pt_outlet *outlet, pt_flow_needs *needs, pt_error *err);

/* Admits its own next job, or else the operation's, of whose tasks in this round `done` of `total` have started. */
pt_admission pt_outlet_admit(pt_outlet *outlet, pt_flow *flow, pt_admit admit, void *operation, int64_t done,
                             int64_t total);

#endif
