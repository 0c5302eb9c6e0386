/* A string kernel between a table's stream and a writer. */
#ifndef REWRITER_H
#define REWRITER_H

#include "cli.h"

typedef struct source_batch source_batch;

typedef struct {
    invocation *call;
    kernel kernel;
    struct ArrowArrayStream source;
    struct ArrowSchema schema, results; /* the second has its children's types from the kernel or from the first */
    source_batch *batch;
    int64_t next_row, slice_bytes;
} rewriter;

/* The source's rows, with results in the place of their strings. Releasing it releases all that `self` holds. */
struct ArrowArrayStream stream_of(rewriter *self);
/* Runs the kernel on no rows, which also finds a malformed pattern before anything is written. */
bool find_result_types(rewriter *self, const opened *source);

/* rewriter_metadata.c */
bool keep_metadata(const rewriter *self, const opened *source, const opened *target);

#endif
