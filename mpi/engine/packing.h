/* An object at whose end ranks pack tiles. Where it is a whole dataset, as in HDF5, rank 0 knows where they went until
 * a commit enters that in the object's own metadata. */
#ifndef PT_PACKING_H
#define PT_PACKING_H

#include "mpi/engine/item.h"
#include "mpi/engine/outcome.h"

typedef struct pt_stream pt_stream;

/* Placed tiles, on rank 0. */
typedef struct {
    pt_list tiles;
    int64_t sorted; /* so many from the first */
} pt_ledger;

/* What an object that holds one array's tiles in a fixed order has in place of that; see filing.h. */
typedef struct {
    pt_sequence sequence;
    pt_deal deal;          /* of the write in hand */
    int64_t hand;          /* in a copy: the most tiles of one */
    int64_t *offsets;      /* on rank 0: for each position, and then the end */
    pt_summary *summaries; /* likewise, but for the end */
} pt_filing;

struct pt_packing {
    pt_store *store;
    const char *key;
    pt_filing *filing; /* or NULL */
    int64_t end;
    int filed_nodes;   /* those that the object's metadata has */
    bool changed;      /* tiles were stored since the last commit */
    pt_stream *stream; /* in a bucket, where the object is one upload that ends at the close */

    pt_pool uncounted; /* this is metadata */
    pt_ledger recent;
    pt_ledger kept; /* in a bucket: those of earlier commits */
};

static inline pt_filing *pt_filing_of(const pt_array *array) {
    return array->packing ? array->packing->filing : NULL;
}

/* The catalog is empty for a new dataset. NULL when out of memory. */
pt_packing *pt_packing_new(pt_engine *engine, pt_store *store, const pt_catalog *catalog);
void pt_packing_free(pt_packing **packing);

/* On rank 0: as the format's `find`, with the tiles that it does not know yet. */
PT_MUST_USE bool pt_packing_find(const pt_array *array, pt_source *source, const int64_t *tiles, pt_found *found,
                                 int count, pt_error *err);

/* Collective. `fresh` is for an object that is not in its place yet; it takes that place, where another may be with
 * `replaces`. In a bucket nothing shows before pt_packing_close. */
PT_MUST_USE bool pt_packing_commit(pt_engine *engine, pt_packing *packing, const pt_format *format, pt_catalog *catalog,
                                   bool fresh, bool replaces, pt_outcome *outcome, pt_error *err);
void pt_packing_rollback(pt_packing *packing, const pt_catalog *catalog);
/* Collective, after a commit. */
PT_MUST_USE bool pt_packing_close(pt_engine *engine, pt_packing *packing, const pt_format *format, pt_catalog *catalog,
                                  pt_error *err);

#endif
