/* A dataset as an array. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/hdf5/reader.h"

static bool read_shape(pt_node *array, hid_t dataset, pt_error *err) {
    pt_hdf5_array *native = array->native;
    hsize_t shape[H5S_MAX_RANK] = {0}, most[H5S_MAX_RANK] = {0};
    hid_t space = H5Dget_space(dataset);
    /* A null space has no cells, as an axis of length 0 has. */
    int ndim = H5Sget_simple_extent_type(space) == H5S_NULL ? 1 : H5Sget_simple_extent_dims(space, shape, most);
    pt_hdf5_drop(space);
    if (!pt_hdf5_check(err)) return false;
    if (ndim > PT_MAX_DIMS)
        return pt_fail(err, PT_E_LIMIT, "it has %d dimensions, more than the limit of %d", ndim, PT_MAX_DIMS);
    for (int d = 0; d < ndim; d++) {
        if (shape[d] > most[d]) return pt_fail(err, PT_E_DAMAGED, "it is damaged: an axis is longer than its maximum");
        native->extent[d] = shape[d] < PT_HUGE ? (int64_t)shape[d] : PT_HUGE;
        native->most[d] = most[d] < PT_HUGE ? (int64_t)most[d] : PT_HUGE;
        array->unlimited |= (unsigned)(most[d] == H5S_UNLIMITED) << d;
    }
    pt_grid_init(&array->grid, ndim, native->extent);
    return true;
}

static bool refuse_type(pt_node *array, hid_t type, pt_error *err) {
    const char *name = pt_hdf5_type_name(type);
    if (H5Tget_class(type) == H5T_STRING) {
        array->text_width = H5Tis_variable_str(type) > 0 ? PT_ANY_WIDTH : (int64_t)H5Tget_size(type);
        if (array->text_width == 1) name = "char";
    }
    array->foreign_type = strdup(name);
    if (!array->foreign_type) return pt_fail_memory(err);
    return pt_hdf5_check(err) && pt_fail(err, PT_E_UNSUPPORTED, "the type '%s' is not supported%s", name,
                                         array->text_width ? " as numbers" : "");
}

static void read_fill(pt_node *array, pt_hdf5_cell cell, hid_t type, hid_t creation) {
    H5D_fill_value_t kind = H5D_FILL_VALUE_UNDEFINED;
    H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
    H5Pfill_value_defined(creation, &kind);
    H5Pget_fill_time(creation, &time);
    bool fills = kind == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER;
    ((pt_hdf5_array *)array->native)->blanks = !fills;
    if (!fills) return;
    pt_value stored = {0};
    H5Pget_fill_value(creation, type, stored.bytes);
    pt_hdf5_settle(cell, type, stored.bytes, 1);
    memcpy(array->fill.bytes, stored.bytes, (size_t)pt_type_size(cell.type));
}

static bool lay_out_chunks(pt_node *array, hid_t creation, int widest, pt_error *err) {
    hsize_t chunk[H5S_MAX_RANK] = {0};
    unsigned options = 0;
    if (H5Pget_chunk(creation, H5S_MAX_RANK, chunk) != array->grid.ndim)
        return pt_hdf5_check(err) &&
               pt_fail(err, PT_E_DAMAGED, "it is damaged: its chunks have other axes than it has");
    H5Pget_chunk_opts(creation, &options);
    for (int d = 0; d < array->grid.ndim; d++) array->grid.tile[d] = (int64_t)chunk[d];
    ((pt_hdf5_array *)array->native)->raw_edges = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    array->searched = true;
    return pt_hdf5_check(err) && pt_grid_check(&array->grid, widest, err);
}

static bool lay_out_piece(pt_node *array, hid_t dataset, int widest, pt_error *err) {
    pt_hdf5_array *native = array->native;
    native->layout = PT_HDF5_CONTIGUOUS;
    if (!pt_tiling_contiguous(&array->grid, widest, err)) return false;
    haddr_t offset = H5Dget_storage_size(dataset) ? H5Dget_offset(dataset) : HADDR_UNDEF;
    int64_t size = pt_product(array->grid.ndim, array->grid.shape) * native->cell_size, end = native->file->size;
    if (!pt_hdf5_check(err)) return false;
    if (offset == HADDR_UNDEF) return true;
    native->offset = (int64_t)offset;
    return (size <= end && offset <= (haddr_t)(end - size)) ||
           pt_fail(err, PT_E_DAMAGED, "it is damaged: its cells lie beyond the file's %" PRId64 " bytes", end);
}

static bool read_compact(pt_node *array, hid_t dataset, hid_t type, int widest, pt_error *err) {
    pt_hdf5_array *native = array->native;
    pt_grid *grid = &array->grid;
    native->layout = PT_HDF5_COMPACT;
    int64_t count = pt_product(grid->ndim, grid->shape);
    if (pt_times(count, native->cell_size) > (int64_t)H5Dget_storage_size(dataset))
        return pt_hdf5_check(err) && pt_fail(err, PT_E_DAMAGED, "it is damaged: its header lacks some of its cells");
    for (int d = 0; d < grid->ndim; d++) grid->tile[d] = count ? grid->shape[d] : 1;
    native->size = count * widest + 1;
    native->bytes = calloc((size_t)native->size, 1);
    if (!native->bytes) return pt_fail_memory(err);
    if (count && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, native->bytes) >= 0)
        pt_hdf5_settle(pt_hdf5_classify(type), type, native->bytes, count);
    return pt_hdf5_check(err) && pt_grid_check(grid, widest, err);
}

static bool describe_cells(pt_node *array, hid_t dataset, hid_t type, hid_t creation, pt_error *err) {
    pt_hdf5_array *native = array->native;
    H5D_layout_t layout = H5Pget_layout(creation);
    pt_hdf5_cell cell = pt_hdf5_classify(type);
    array->type = cell.type;
    native->cell_size = (int64_t)H5Tget_size(type);
    if (!pt_hdf5_check(err)) return false;
    if (layout == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
        return pt_fail(err, PT_E_UNSUPPORTED, "%s storage, which is in other datasets or files, is not supported",
                       layout == H5D_VIRTUAL ? "virtual" : "external");
    if (!cell.type) return refuse_type(array, type, err);
    native->labels = pt_hdf5_digest_labels(type);
    read_fill(array, cell, type, creation);
    int widest = (int)pt_max(native->cell_size, pt_type_size(cell.type));
    if (layout == H5D_COMPACT) return read_compact(array, dataset, type, widest, err);
    bool ok = layout == H5D_CHUNKED ? lay_out_chunks(array, creation, widest, err)
                                    : lay_out_piece(array, dataset, widest, err);
    return ok && pt_hdf5_choose_decoding(array, type, creation, err);
}

bool pt_hdf5_describe(pt_node *array, hid_t dataset, hid_t creation, pt_error *err) {
    pt_hdf5_array *native = array->native;
    native->offset = PT_ABSENT;
    array->version = native->file->version;
    if (!read_shape(array, dataset, err)) return false;
    hid_t type = H5Dget_type(dataset);
    bool ok = describe_cells(array, dataset, type, creation, err);
    pt_hdf5_drop(type);
    return ok;
}
