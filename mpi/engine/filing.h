/* Stores all the tiles of a box as one object, in the order of a sequence. The box's cells that are not written keep
 * what the array shows. */
#ifndef PT_FILING_H
#define PT_FILING_H

#include "lib/plan/passes.h"
#include "mpi/engine/item.h"

typedef struct {
    const char *key;
    pt_box cells; /* around those that are written */
    bool by_column;

    /* After a success. Only rank 0 has the lists of pt_filing, which it frees. */
    int64_t count;
    int64_t *offsets;
    pt_summary *summaries;
} pt_file;

/* Both are collective. The object is then durable. */
PT_MUST_USE bool pt_file_write(pt_engine *engine, const pt_item *item, pt_file *file, pt_error *err);
PT_MUST_USE bool pt_file_copy(pt_engine *engine, const pt_array *source, const pt_array *target, pt_file *file,
                              pt_error *err);

/* For pt_copy, whose passes then follow the file, with each rank reading the tiles that it will store. The first plans
 * those, as pt_passes_plan does, where `spare` is the memory that a pass of `most` tiles leaves. The second starts one,
 * and adds this rank's boxes. */
void pt_file_plan_passes(pt_passes *plan, const pt_copy_side *source, const pt_array *target, int ranks, int64_t most,
                         int64_t enough, int64_t spare);
PT_MUST_USE bool pt_file_start_pass(const pt_passes *plan, int64_t pass, const pt_array *target, pt_engine *engine,
                                    pt_layout *layout, pt_error *err);

#endif
