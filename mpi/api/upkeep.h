/* What consolidating and vacuuming a versioned array share. All calls are collective. */
#ifndef PT_UPKEEP_H
#define PT_UPKEEP_H

#include "drivers/format/keeping.h"
#include "mpi/api/versions.h"
#include "mpi/engine/source.h"

typedef struct {
    pantile_dataset *dataset;
    const pt_team *team;
    pt_options options;
    pt_own_source own;
    const pt_keeping *keeping;
    pt_keeper *keeper; /* only rank 0's has the folder and the report */
} pt_upkeep;

/* history.c: not collective. */
PT_MUST_USE bool pt_check_versioned(const pantile_dataset *dataset, pt_error *err);
/* Adds the commits up to the time as of which the dataset was opened to a JSON list. */
PT_MUST_USE bool pt_read_history(const pantile_dataset *dataset, pt_source *source, json_object *commits,
                                 pt_error *err);

/* upkeep.c: reads the folder for the keeper, and then for the dataset. */
PT_MUST_USE bool pt_upkeep_look(pt_upkeep *upkeep, pt_error *err);

/* merge.c */
PT_MUST_USE bool pt_merge_fragments(pt_upkeep *upkeep, pt_error *err);

#endif
