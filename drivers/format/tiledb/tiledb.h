/* TileDB's dense arrays. */
#ifndef PT_TILEDB_H
#define PT_TILEDB_H

#include "drivers/format/format.h"

extern const pt_format pt_tiledb_format;

#endif
