/* Arrow's writers keep their own schema under the key ARROW:schema, as a FlatBuffer in base64. Only there are time
 * zones and durations. What is damaged in it counts as absent. */
#ifndef PT_PARQUET_HINTS_H
#define PT_PARQUET_HINTS_H

#include "drivers/format/parquet/footer.h"

typedef struct {
    pt_bytes buffer;
    int64_t table, children; /* positions, or 0: of a field, and of the vector of its children */
} pt_pq_hint;

/* Gives the root, whose buffer the caller frees. Fails when out of memory. */
PT_MUST_USE bool pt_pq_hints_open(const pt_pq_record *footer, int64_t columns, pt_pq_hint *root, pt_error *err);

pt_pq_hint pt_pq_hint_child(pt_pq_hint parent, int64_t child);

/* Empty but for a timestamp with a zone. */
pt_bytes pt_pq_hint_zone(pt_pq_hint hint);

/* Arrow's letter for the unit of a duration, or 0. */
char pt_pq_hint_duration(pt_pq_hint hint);

#endif
