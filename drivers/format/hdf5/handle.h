/* What the virtual file drivers for reading and for writing share. All of it runs inside the library. */
#ifndef PT_HDF5_HANDLE_H
#define PT_HDF5_HANDLE_H

#include "drivers/format/hdf5/internal.h"

#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

typedef struct {
    H5FD_t base;
    void *owner;
    hid_t *id; /* NULL, or what becomes invalid when libhdf5 closes the file */
    haddr_t end;
} pt_hdf5_handle;

typedef enum { PT_HDF5_READS, PT_HDF5_WRITES } pt_hdf5_driver;

/* Opens a handle like `model`, or with H5F_ACC_TRUNC creates its file. `calls` need only be those that move and place
 * bytes, and are the same each time for a driver. */
hid_t pt_hdf5_handle_open(pt_hdf5_driver driver, H5FD_class_t calls, pt_hdf5_handle model, unsigned flags,
                          hid_t creation, hid_t access);

#endif
