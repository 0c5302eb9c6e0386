#include "drivers/format/tiledb/tiledb.h"

#include "drivers/format/tiledb/internal.h"

const pt_format pt_tiledb_format = {
    .name = "tiledb",
    .suffix = ".tiledb",
    .open = pt_tdb_open,
    .layering = &pt_tdb_layering,
    .has_groups = true,
    .needs_names = true,
};
