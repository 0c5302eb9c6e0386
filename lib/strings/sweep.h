/* One pass over a column's bytes, which are cut into even parts wherever the rows end. A thread searches a part, joins
 * it to those before in its turn, and writes its output while the part is still in its cache. */
#ifndef PT_STRINGS_SWEEP_H
#define PT_STRINGS_SWEEP_H

#include "lib/strings/strings.h"

/* Rows that follow each other in one buffer. */
typedef struct {
    const pt_column *column; /* says which are null; those may have bytes too */
    int64_t count;
    const int64_t *wide; /* the offsets are one of these two */
    const int32_t *narrow;
    const uint8_t *bytes;
    bool is_text;
} pt_string_rows;

static inline int64_t pt_row_start(const pt_string_rows *rows, int64_t row) {
    return rows->wide ? rows->wide[row] : rows->narrow[row];
}

/* The bytes [from, to), of the rows [first_row, end_row). It finishes all of those but `open_row`, which is the last,
 * or `end_row` at the column's end. */
typedef struct {
    int64_t from, to, first_row, open_row, end_row;
    int lane; /* of the thread that has it, for scratch memory */
} pt_part;

typedef struct {
    const pt_crew *crew;
    const pt_string_rows *rows;
    int64_t cut;
    int lanes;
    int64_t charged;
} pt_sweep;

/* What a sweep does with each part. `join` runs for one part at a time, in their order, and gives the size of the
 * output so far. The others may be NULL. */
typedef struct {
    void (*search)(void *job, const pt_part *part);
    bool (*join)(void *job, const pt_part *part, int64_t *size, pt_error *err);
    void (*emit)(void *job, const pt_part *part, uint8_t *output);
} pt_stages;

/* With parts of the crew's cut, or of `least_cut`. */
pt_sweep pt_sweep_plan(const pt_crew *crew, const pt_string_rows *rows, int64_t least_cut);
/* The most rows that one part has. */
int64_t pt_sweep_part_rows(const pt_sweep *sweep);
/* Charges the budget, until pt_sweep_end, and gives up the lanes for which it has no room. */
PT_MUST_USE bool pt_sweep_afford(pt_sweep *sweep, int64_t shared, int64_t per_lane, pt_error *err);
/* The output grows in the last buffer of `target`, which may be NULL. An error is that of the first part with one. */
PT_MUST_USE bool pt_sweep_run(const pt_sweep *sweep, const pt_stages *stages, void *job, pt_column *target,
                              pt_error *err);
void pt_sweep_end(pt_sweep *sweep);

#endif
