/* Stores a commit's documents. One rank does that, on its calling thread or in the background. */
#ifndef PT_PUBLISH_H
#define PT_PUBLISH_H

#include "drivers/format/format.h"
#include "mpi/engine/engine.h"
#include "mpi/engine/outcome.h"

/* It stands in a dataset while its documents may disagree, and tells the next writer to repair them. Without it, a
 * disagreement is the work of another tool. */
#define PT_COMMIT_MARK ".pantile-commit"

typedef struct {
    pt_documents documents; /* none where the commit changed only cells */
    bool patches;           /* its one document is the start of a shared object */
    bool swaps, replaces;   /* it was built aside, and takes the root's place, where another may be */
    pt_outcome outcome;     /* `marked` is set beforehand too */
} pt_publication;

PT_MUST_USE bool pt_publish(pt_engine *engine, pt_store *store, pt_publication *publication, pt_error *err);

/* Stores documents side by side, each atomically, with no commit point among them. */
PT_MUST_USE bool pt_store_documents(pt_engine *engine, pt_store *store, const pt_documents *documents, pt_error *err);

/* Where a commit does not stand, removes its documents, which the next would make count. Failing that, it is undecided.
 */
void pt_withdraw_documents(pt_engine *engine, pt_store *store, const pt_documents *documents, pt_outcome *outcome);

#endif
