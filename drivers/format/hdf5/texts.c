/* Characters and strings, which libhdf5 reads whole. */
#include <stdlib.h>

#include "drivers/format/hdf5/reader.h"

#define MOST_BYTES (256 * PT_MIB)

static bool make_room(pt_texts *texts, int64_t size, pt_error *err) {
    if (size > MOST_BYTES)
        return pt_fail(err, PT_E_LIMIT, "its text is longer than the limit of %s", pt_phrase_size(MOST_BYTES).text);
    *texts = (pt_texts){calloc((size_t)size + 1, 1), size};
    return texts->bytes || pt_fail_memory(err);
}

/* Reads the cells that both the node and the file have, and leaves the others as they are. */
static bool read_cells(const pt_node *array, hid_t dataset, uint8_t *cells, pt_error *err) {
    int ndim = array->grid.ndim;
    hsize_t shape[PT_MAX_DIMS], both[H5S_MAX_RANK] = {0}, corner[PT_MAX_DIMS] = {0};
    hid_t type = H5Dget_type(dataset), stored = H5Dget_space(dataset);
    int64_t width = H5Tis_variable_str(type) > 0 ? PT_ANY_WIDTH : (int64_t)H5Tget_size(type);
    bool same = H5Sget_simple_extent_dims(stored, both, NULL) == ndim && width == array->text_width;
    for (int d = 0; d < ndim; d++) {
        shape[d] = (hsize_t)array->grid.shape[d];
        if (both[d] > shape[d]) both[d] = shape[d];
    }
    hid_t held = H5Screate_simple(ndim, shape, NULL);
    if (same && ndim) {
        H5Sselect_hyperslab(stored, H5S_SELECT_SET, corner, NULL, both, NULL);
        H5Sselect_hyperslab(held, H5S_SELECT_SET, corner, NULL, both, NULL);
    }
    hid_t wanted = H5Tcopy(type);
    if (width > 0 && H5Tget_strpad(type) == H5T_STR_SPACEPAD) H5Tset_strpad(wanted, H5T_STR_NULLPAD);
    if (same && pt_hdf5_check_sequences(((const pt_hdf5_array *)array->native)->file, dataset, type, held, stored))
        H5Dread(dataset, wanted, held, stored, H5P_DEFAULT, cells);
    hid_t used[] = {wanted, held, stored, type};
    for (int i = 0; i < PT_COUNT(used); i++) pt_hdf5_drop(used[i]);
    /* It would put the fill value into the file's heap. */
    if (pt_hdf5_excuse("no write intent"))
        return pt_fail(err, PT_E_UNSUPPORTED,
                       "libhdf5 cannot read strings with a fill value where some of their chunks were never written");
    return pt_hdf5_check(err) &&
           (same || pt_fail(err, PT_E_CONFLICT, "it was replaced after it was opened; open it again"));
}

/* What netCDF gives for the cells that a variable lacks along an unlimited dimension. */
static const char *fill_of(const pt_node *array) {
    const char *fill = pt_json_string(pt_json_member(array->attributes, "_FillValue"));
    return fill && ((const pt_hdf5_array *)array->native)->file->netcdf ? fill : "";
}

static bool join(char **strings, int64_t count, const char *fill, pt_texts *texts, pt_error *err) {
    int64_t size = count;
    for (int64_t i = 0; i < count; i++) size += (int64_t)strlen(strings[i] ? strings[i] : fill);
    if (!make_room(texts, size, err)) return false;
    char *end = (char *)texts->bytes;
    for (int64_t i = 0; i < count; i++) end = stpcpy(end, strings[i] ? strings[i] : fill) + 1;
    return true;
}

bool pt_hdf5_read_texts(const pt_node *array, pt_source *source, pt_texts *texts, pt_error *err) {
    pt_hdf5_file *file = ((const pt_hdf5_array *)array->native)->file;
    bool varies = array->text_width == PT_ANY_WIDTH;
    int64_t count = pt_product(array->grid.ndim, array->grid.shape);
    pt_texts cells = {0};
    bool ok = pt_hdf5_begin(file, source, err) &&
              make_room(&cells, pt_times(count, varies ? PT_SIZEOF(char *) : array->text_width), err);
    if (ok && array->text_width == 1 && strlen(fill_of(array)) == 1)
        memset(cells.bytes, *fill_of(array), (size_t)count);
    hid_t dataset = ok && count ? pt_hdf5_dataset(array) : H5I_INVALID_HID;
    ok = ok && pt_hdf5_check(err) && (dataset < 0 || read_cells(array, dataset, cells.bytes, err));
    pt_hdf5_drop(dataset);
    char **strings = varies ? (void *)cells.bytes : NULL;
    ok = ok && (!strings || join(strings, count, fill_of(array), texts, err));
    for (int64_t i = 0; strings && i < count; i++) H5free_memory(strings[i]);
    pt_hdf5_end(file);
    if (ok && !varies)
        *texts = cells;
    else
        free(cells.bytes);
    return ok || pt_store_blame(source->store, array->path, err);
}
