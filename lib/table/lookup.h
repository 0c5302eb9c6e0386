/* Gives a table's batches with the values in the place of their columns' dictionaries, a bounded part at a time. */
#ifndef PT_LOOKUP_H
#define PT_LOOKUP_H

#include "lib/table/intake.h"

typedef struct {
    const pt_field *given; /* checked */
    pt_batch_supplier next;
    void *from;
    int64_t most_bytes; /* that a batch gains, beside its last row */

    /* Its own. */
    pt_field schema; /* of the batches that it gives; it borrows from `given` */
    bool has_dictionaries;
    struct pt_shared_batch *batch;
    int64_t next_row;
} pt_lookup;

/* Free it after a failure too. Batches that it gave may outlive it. */
PT_MUST_USE bool pt_lookup_init(pt_lookup *lookup, pt_error *err);
void pt_lookup_free(pt_lookup *lookup);

/* A pt_batch_supplier. */
PT_MUST_USE bool pt_lookup_next(void *lookup, pt_column *batch, pt_error *err);

#endif
