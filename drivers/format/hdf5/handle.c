#include "drivers/format/hdf5/handle.h"

#include <stdlib.h>

#include "drivers/format/hdf5/internal.h"

static hid_t drivers[] = {H5I_INVALID_HID, H5I_INVALID_HID};
static const pt_hdf5_handle *opening; /* otherwise NULL, so that no link or virtual dataset opens another file */

/* A program may shut libhdf5 down, which closes our files too. They are then opened again on use. */
static herr_t on_terminate(void) {
    drivers[PT_HDF5_READS] = drivers[PT_HDF5_WRITES] = H5I_INVALID_HID;
    return 0;
}

static H5FD_t *on_open(const char *name, unsigned flags, hid_t access, haddr_t most) {
    (void)name, (void)flags, (void)access, (void)most;
    if (!opening) return NULL;
    pt_hdf5_handle *self = malloc(sizeof *self);
    if (self) *self = *opening;
    if (!self) pt_hdf5_note(&(pt_error){PT_E_MEMORY, "out of memory"});
    return (H5FD_t *)self;
}

static herr_t on_close(H5FD_t *base) {
    pt_hdf5_handle *self = (pt_hdf5_handle *)base;
    if (self->id) *self->id = H5I_INVALID_HID;
    free(self);
    return 0;
}

static hid_t enter_driver(pt_hdf5_driver driver, H5FD_class_t *calls) {
    static const H5FD_mem_t free_lists[] = H5FD_FLMAP_DICHOTOMY;
#if H5_VERSION_GE(1, 13, 0)
    calls->version = H5FD_CLASS_VERSION;
    calls->value = 470 + (int)driver; /* from the range that needs no registration */
#endif
    calls->name = driver == PT_HDF5_READS ? "pantile_read" : "pantile_write";
    calls->maxaddr = PT_HUGE;
    calls->fc_degree = H5F_CLOSE_STRONG;
    calls->terminate = on_terminate;
    calls->open = on_open;
    calls->close = on_close;
    memcpy(calls->fl_map, free_lists, sizeof free_lists);
    if (driver == PT_HDF5_READS) pt_hdf5_expose_heap_ids();
    return H5FDregister(calls);
}

hid_t pt_hdf5_handle_open(pt_hdf5_driver driver, H5FD_class_t calls, pt_hdf5_handle model, unsigned flags,
                          hid_t creation, hid_t access) {
    if (drivers[driver] < 0) drivers[driver] = enter_driver(driver, &calls);
    if (H5Pset_driver(access, drivers[driver], NULL) < 0) return H5I_INVALID_HID;
    opening = &model;
    hid_t id =
        flags == H5F_ACC_TRUNC ? H5Fcreate("pantile", flags, creation, access) : H5Fopen("pantile", flags, access);
    opening = NULL;
    return id;
}
