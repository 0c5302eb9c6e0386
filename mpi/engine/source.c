#include "mpi/engine/source.h"

#include "mpi/engine/requests.h"

static bool run_alone(pt_source *source, pt_request *requests, int count, pt_error *err) {
    const pt_own_source *self = (const pt_own_source *)source;
    return pt_run_requests(self->engine, self->store, requests, count, err);
}

pt_own_source pt_source_alone(pt_engine *engine, pt_store *store) {
    return (pt_own_source){{store, PT_AUTO, run_alone, .leads = true, .run_alone = run_alone}, engine, store};
}
