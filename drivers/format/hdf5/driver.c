/* The virtual file driver through which libhdf5 reads. */
#include "drivers/format/hdf5/handle.h"

static pt_hdf5_file *file_of(const H5FD_t *base) {
    return ((const pt_hdf5_handle *)base)->owner;
}

static haddr_t get_end(const H5FD_t *base, H5FD_mem_t type) {
    (void)type;
    return ((const pt_hdf5_handle *)base)->end;
}

static herr_t set_end(H5FD_t *base, H5FD_mem_t type, haddr_t end) {
    (void)type;
    ((pt_hdf5_handle *)base)->end = end;
    return 0;
}

static haddr_t get_size(const H5FD_t *base, H5FD_mem_t type) {
    (void)type;
    return (haddr_t)file_of(base)->size;
}

static int compare_key(const uint8_t *key, const hsize_t *corner, int ndim) {
    for (int d = 0; d < ndim; d++) {
        uint64_t at = pt_load64(key + 8 + 8 * d);
        if (at != corner[d]) return at < corner[d] ? -1 : 1;
    }
    return 0;
}

/* The leaves of a version 1 B-tree lie among the chunks, and libhdf5 would ask for them one after another. */
static bool fetch_children(pt_hdf5_file *file, const uint8_t *node, int64_t size, pt_error *err) {
    enum { MOST_CHILDREN = 64 };
    const pt_hdf5_wanted *wanted = &file->wanted;
    if (!wanted->ndim || !file->wide || size < 24 || memcmp(node, "TREE\1", 5) != 0 || !node[5]) return true;
    int64_t key_size = 16 + 8 * wanted->ndim, entries = node[6] | node[7] << 8;
    pt_extent children[MOST_CHILDREN];
    int count = 0;
    for (int64_t at = 24; entries-- && count < MOST_CHILDREN && at + 2 * key_size + 8 <= size; at += key_size + 8) {
        uint64_t address = pt_load64(node + at + key_size) + (uint64_t)file->base;
        if (address < PT_HUGE && compare_key(node + at, wanted->high, wanted->ndim) <= 0 &&
            compare_key(node + at + key_size + 8, wanted->low, wanted->ndim) >= 0)
            children[count++] = (pt_extent){(int64_t)address, size};
    }
    return pt_hdf5_cache_fetch(file, children, count, err);
}

bool pt_hdf5_read(pt_hdf5_file *file, pt_extent extent, uint8_t *bytes, pt_error *err) {
    return pt_hdf5_cache_read(file, extent, bytes, err) &&
           pt_hdf5_journal_overlay(&file->journal, file->source, extent, bytes, err);
}

static herr_t on_read(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size, void *bytes) {
    (void)transfer;
    pt_hdf5_file *file = file_of(base);
    file->base = (int64_t)base->base_addr;
    if (address >= PT_HUGE || size >= PT_HUGE) return -1;
    pt_extent extent = {(int64_t)address, (int64_t)size};
    if (type == H5FD_MEM_DRAW && file->noted) {
        *file->noted = pt_hdf5_journal_redirect(&file->journal, extent);
        return 0;
    }
    pt_error err;
    bool ok = pt_hdf5_read(file, extent, bytes, &err) && fetch_children(file, bytes, extent.size, &err) &&
              pt_hdf5_check_heap(file, extent, bytes, &err);
    return ok ? 0 : pt_hdf5_note(&err);
}

static herr_t on_write(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size, const void *bytes) {
    (void)base, (void)type, (void)transfer, (void)address, (void)size, (void)bytes;
    return -1;
}

static const H5FD_class_t calls = {
    .get_eoa = get_end, .set_eoa = set_end, .get_eof = get_size, .read = on_read, .write = on_write};

bool pt_hdf5_begin(pt_hdf5_file *file, pt_source *source, pt_error *err) {
    pt_hdf5_enter();
    file->source = source;
    if (file->id >= 0 || !file->exists) return true;
    uint8_t first; /* reading it tells the size */
    if (!pt_hdf5_cache_read(file, (pt_extent){0, 1}, &first, err)) return false;
    pt_hdf5_journal_free(&file->journal);
    if (!source->store->ops->complete && !pt_hdf5_journal_load(&file->journal, source, err)) return false;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    pt_hdf5_handle model = {.owner = file, .id = &file->id};
    file->id = pt_hdf5_handle_open(PT_HDF5_READS, calls, model, H5F_ACC_RDONLY, H5P_DEFAULT, access);
    size_t address_size = 0, length_size = 0;
    hid_t creation = H5Fget_create_plist(file->id);
    H5Pget_sizes(creation, &address_size, &length_size);
    file->wide = address_size == 8 && length_size == 8;
    pt_hdf5_drop(creation);
    pt_hdf5_drop(access);
    return pt_hdf5_check(err);
}

void pt_hdf5_end(pt_hdf5_file *file) {
    file->source = NULL;
    pt_hdf5_leave();
}

void pt_hdf5_close(pt_hdf5_file *file) {
    if (!file->version) return;
    pt_hdf5_enter();
    pt_hdf5_drop(file->id);
    pt_hdf5_cache_drop(file);
    pt_hdf5_journal_free(&file->journal);
    file->id = H5I_INVALID_HID;
    file->size = 0;
    file->version = 0;
    file->changed = false;
    pt_hdf5_leave();
}
