/* Many NetCDF or HDF5 files under one store, read as one dataset. */
#ifndef PT_ARCHIVE_H
#define PT_ARCHIVE_H

#include "drivers/format/format.h"

/* It has no `open`, since no one object tells what it holds. */
extern const pt_format pt_archive_format;

#endif
