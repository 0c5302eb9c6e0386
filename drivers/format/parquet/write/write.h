/* Writing Parquet. */
#ifndef PT_PARQUET_WRITE_H
#define PT_PARQUET_WRITE_H

#include "drivers/format/grouping.h"

extern const pt_grouping pt_pq_grouping;

/* The format's `define`, which takes only the root group. */
PT_MUST_USE bool pt_pq_define(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                              const pt_tiling_hint *hint, pt_error *err);

#endif
