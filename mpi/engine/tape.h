/* Rank 0 reads metadata while recording the store's answers. The others read it from that record. */
#ifndef PT_TAPE_H
#define PT_TAPE_H

#include "drivers/format/format.h"
#include "mpi/engine/engine.h"

typedef bool (*pt_reading)(void *owner, pt_source *source, pt_error *err);

/* Collective. */
PT_MUST_USE bool pt_read_on_all(pt_engine *engine, pt_store *store, pt_reading read, void *owner, pt_error *err);

#endif
