/* One Parquet file, or many under one store, as a table. */
#ifndef PT_PARQUET_H
#define PT_PARQUET_H

#include "drivers/format/format.h"

extern const pt_format pt_parquet_format;

/* On the rank that leads, `keys` are those of the files, each ending in a zero byte. With `sifts` they were found and
 * not named, so they are put in order, and what is no part of a table is left out. If that is all of them, the catalog
 * stays empty. */
PT_MUST_USE bool pt_parquet_open_files(pt_catalog *catalog, pt_source *source, const char *keys, int64_t size,
                                       bool sifts, pt_error *err);

/* The keys of a table's files in turn, then NULL. */
const char *pt_parquet_file(const pt_catalog *catalog, int index);

/* Whether a name ends as those of Parquet files do. */
bool pt_parquet_has_suffix(const char *name);

#endif
