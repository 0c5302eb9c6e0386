/* What the files of `bench` share. */
#ifndef CLI_BENCH_H
#define CLI_BENCH_H

#include "cli.h"

/* A rank's part of an array. */
typedef struct {
    pantile_type type;
    int32_t ndim;
    int64_t shape[PANTILE_MAX_DIMS], start[PANTILE_MAX_DIMS], count[PANTILE_MAX_DIMS];
    double array_bytes;
    void *cells;
    double rows; /* of a table, for which the others are not set */
    batch_list batches;
} slab;

/* bench_field.c. Takes the type and shape from --type and --shape. */
bool describe_field(invocation *call, slab *own);
/* Fills in the cells. Each depends on its place in the array alone, so any ranks make the same field. */
void generate_field(const slab *own);

/* bench_cache.c: collective. Has each node drop a source's files from its page cache. */
void evict_source(const invocation *call, const char *source);

#endif
