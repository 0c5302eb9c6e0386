/* HDF5, and NetCDF-4, which is a way to use it. Each table opens both; they differ in what they create. */
#ifndef PT_HDF5_H
#define PT_HDF5_H

#include "drivers/format/format.h"

extern const pt_format pt_netcdf4_format, pt_hdf5_format;

/* On the rank that leads: looks for HDF5's signature, at the start or after a user block. `first` is a get from the
 * start of the object, which this runs. Needs no libhdf5. */
PT_MUST_USE bool pt_hdf5_recognise(pt_source *source, pt_request *first, bool *recognised, pt_error *err);

/* Frees what libhdf5 holds of an open file, until it is next needed. */
void pt_hdf5_rest(pt_catalog *catalog);
/* A digest of the names that an enum gives its numbers, or 0 for another array of these formats. */
uint64_t pt_hdf5_labels(const pt_node *array);

#endif
