/* One Parquet file, or many under one store, as a table. */
#ifndef PT_PARQUET_H
#define PT_PARQUET_H

#include "drivers/format/format.h"

extern const pt_format pt_parquet_format;

#endif
