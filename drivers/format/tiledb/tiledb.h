/* TileDB's dense arrays. */
#ifndef PT_TILEDB_H
#define PT_TILEDB_H

#include "drivers/format/format.h"

extern const pt_format pt_tiledb_format;

/* As `open`, for a name in a bucket that has no suffix, which is usual for TileDB's arrays. Anything else of such a
 * name costs one short listing. It leaves `recognised` as it is for what it does not find. */
PT_MUST_USE bool pt_tiledb_open_bare(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised,
                                     pt_error *err);

/* Adds what is particular to TileDB to an array's description. False when out of memory. */
PT_MUST_USE bool pt_tiledb_describe(const pt_node *array, json_object *description);

#endif
