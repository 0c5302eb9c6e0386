/* An object in a bucket, to whose end all ranks add bytes. It is one upload, whose parts are each gathered on one rank.
 * Rank 0 holds the first, for the metadata that is known last, and the one that is not full yet. */
#ifndef PT_STREAM_H
#define PT_STREAM_H

#include "drivers/format/format.h"
#include "mpi/engine/flow.h"

typedef struct pt_stream pt_stream;

/* NULL when out of memory. The key outlives it. */
pt_stream *pt_stream_new(pt_engine *engine, pt_store *store, const char *key);
/* An unfinished one leaves nothing behind. */
void pt_stream_free(pt_stream *stream);

/* What adding to it needs, from its byte `end` on. */
int64_t pt_stream_least(const pt_stream *stream, int64_t end);

/* Collective. Each rank has the bytes from its entry in `starts` to the next. They leave in the next flow, which admits
 * their jobs before all others, and whose needs this raises. */
PT_MUST_USE bool pt_stream_send(pt_stream *stream, const int64_t *starts, const uint8_t *bytes, pt_flow_needs *needs,
                                pt_error *err);
pt_admission pt_stream_admit(pt_stream *stream, pt_flow *flow);

/* Collective, after a write's last flow: tells rank 0 of the parts that were stored. */
PT_MUST_USE bool pt_stream_collect(pt_stream *stream, pt_error *err);
/* After any write. Unless it is `kept`, the stream goes back to where it was before it. */
void pt_stream_settle(pt_stream *stream, bool kept);

/* On rank 0: has the format, unless NULL, add its metadata, and completes the upload. */
PT_MUST_USE bool pt_stream_finish(pt_stream *stream, const pt_format *format, pt_catalog *catalog,
                                  pt_addition *addition, pt_error *err);

#endif
