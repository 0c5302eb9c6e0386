/* TileDB's dense arrays. */
#ifndef PT_TILEDB_H
#define PT_TILEDB_H

#include "drivers/format/format.h"

extern const pt_format pt_tiledb_format;

/* Adds what is particular to TileDB to an array's description. False when out of memory. */
PT_MUST_USE bool pt_tiledb_describe(const pt_node *array, json_object *description);

#endif
