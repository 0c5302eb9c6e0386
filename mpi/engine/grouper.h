/* Writes a table as groups of rows at the end of one new object. Each rank codes its own rows, in rounds, and rank 0
 * lists the groups in the footer. Rows that are too few for a group are held back until more have come. */
#ifndef PT_GROUPER_H
#define PT_GROUPER_H

#include "drivers/format/grouping.h"
#include "lib/table/intake.h"
#include "mpi/engine/engine.h"

typedef struct pt_grouper pt_grouper;

/* Local, for a checked schema. Free it after a failure of any call; an unfinished upload leaves nothing behind. */
PT_MUST_USE bool pt_grouper_new(pt_engine *engine, pt_store *store, const pt_grouping *grouping,
                                const pt_table_design *design, pt_grouper **grouper, pt_error *err);
void pt_grouper_free(pt_grouper **grouper);

/* All below are collective. Rows follow those of earlier calls, in the order of ranks. These may be none. */
PT_MUST_USE bool pt_grouper_append(pt_grouper *grouper, const pt_field *schema, pt_batch_supplier next, void *from,
                                   pt_error *err);

/* Stores the footer, and has the object take its place, where another may be with `replaces`. */
PT_MUST_USE bool pt_grouper_finish(pt_grouper *grouper, json_object *attributes, bool replaces, pt_error *err);

#endif
