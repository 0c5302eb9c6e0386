/* Which fragments may become one. */
#ifndef PT_TILEDB_RUNS_H
#define PT_TILEDB_RUNS_H

#include "drivers/format/keeping.h"
#include "drivers/format/tiledb/model.h"

/* How many of the lowest fragments end before a time, and share their first time with no higher one. */
int pt_tdb_count_before(pt_tdb_fragment *const *stack, int count, int64_t time);

/* The longest run from `start` whose box has at most twice its fragments' tiles, and no gap above a lower fragment.
 * Where there is none, that of one fragment. */
PT_MUST_USE bool pt_tdb_longest_run(pt_tdb_fragment *const *stack, int count, int start, pt_fragment_run *run,
                                    pt_error *err);

#endif
