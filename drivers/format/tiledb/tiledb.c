#include "drivers/format/tiledb/tiledb.h"

#include "drivers/format/tiledb/internal.h"

const pt_format pt_tiledb_format = {
    .name = "tiledb",
    .suffix = ".tiledb",
    .open = pt_tdb_open,
    .open_bare = pt_tdb_open_bare,
    .describe = pt_tdb_describe_array,
    .layering = &pt_tdb_layering,
    .define = pt_tdb_define,
    .check_shape = pt_tdb_check_shape,
    .check_attributes = pt_tdb_check_attributes,
    .has_groups = true,
    .needs_names = true,
    .root_folder = "__schema",
};
