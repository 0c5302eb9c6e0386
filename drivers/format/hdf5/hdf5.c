#include "drivers/format/hdf5/hdf5.h"

#if PT_HAVE_HDF5
#include "drivers/format/hdf5/write/write.h"

static void key_of(const pt_node *array, const int64_t *group, char *key) {
    (void)array, (void)group;
    *key = '\0';
}

void pt_hdf5_rest(pt_catalog *catalog) {
    if (catalog->native) pt_hdf5_close(catalog->native);
}

uint64_t pt_hdf5_labels(const pt_node *array) {
    return array->native ? ((const pt_hdf5_array *)array->native)->labels : 0;
}

#define SHARED_ENTRIES(definer)                                                                                        \
    .open = pt_hdf5_open, .key = key_of, .locate = pt_hdf5_locate, .find = pt_hdf5_find,                               \
    .read_texts = pt_hdf5_read_texts, .define = (definer), .check_shape = pt_hdf5_check_shape,                         \
    .check_attributes = pt_hdf5_check_attributes, .add = pt_hdf5_add, .has_groups = true, .needs_names = true,         \
    .one_object = true

#else

void pt_hdf5_rest(pt_catalog *catalog) {
    (void)catalog;
}

uint64_t pt_hdf5_labels(const pt_node *array) {
    (void)array;
    return 0;
}

static bool refuse(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err) {
    (void)catalog, (void)purpose;
    uint8_t bytes[PT_HEAD_ROOM];
    pt_request first = {PT_GET, "", .size = sizeof bytes, .data = bytes};
    *recognised = false;
    if (source->leads && !pt_hdf5_recognise(source, &first, recognised, err)) return false;
    return !*recognised ||
           pt_fail(err, PT_E_UNSUPPORTED, "%s is an HDF5 or NetCDF-4 file, and needs libhdf5, which this build lacks",
                   source->store->name);
}

#define SHARED_ENTRIES(definer) .open = refuse, .lacks = "libhdf5"

#endif

static const char *const netcdf4_suffixes[] = {".nc4", NULL}, *const hdf5_suffixes[] = {".hdf5", NULL};

const pt_format pt_netcdf4_format = {
    .name = "netcdf4", .suffix = ".nc", .other_suffixes = netcdf4_suffixes, SHARED_ENTRIES(pt_netcdf4_define)};
const pt_format pt_hdf5_format = {
    .name = "hdf5", .suffix = ".h5", .other_suffixes = hdf5_suffixes, SHARED_ENTRIES(pt_hdf5_define)};
