/* A format's way to its store, on the rank that leads, outside of opening. */
#ifndef PT_SOURCE_H
#define PT_SOURCE_H

#include "drivers/format/format.h"
#include "mpi/engine/engine.h"

/* Where a name does not tell the format, each has to be asked in turn, which costs a round trip in a bucket. So the
 * first page of the folder's listing comes along with the first request for a key, and answers what it can. */
typedef struct {
    bool asked, whole, no_root;
    char *names; /* from malloc */
    int64_t size;
} pt_overview;

typedef struct {
    pt_source source;
    pt_engine *engine;
    pt_store *store;
    pt_overview *overview; /* or NULL */
    pt_request *early;     /* NULL, or a get of a whole object. Any data that it has goes to the first who asks. */
} pt_own_source;

pt_own_source pt_source_alone(pt_engine *engine, pt_store *store);

#endif
