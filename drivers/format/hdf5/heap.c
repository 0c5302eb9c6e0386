/* A global heap holds strings and the dimensions of netCDF's variables. Neither it nor, mostly, the ids that point into
 * it have a checksum, and libhdf5 would hang or crash on a wrong length or index. So they are checked before it sees
 * them. */
#include <stdlib.h>

#include "drivers/format/hdf5/reader.h"

#define SIGNATURE "GCOL\1\0\0\0"
#define TAG "pantile heap id"

enum { HEADER = 16, ID_SIZE = 16 /* a count, a heap's address and an index */ };

/* A walk through the objects of one heap. */
typedef struct {
    int64_t at, end;
    unsigned index; /* of the object last met; 0 is free space */
    uint64_t length;
} cursor;

static bool refuse(pt_error *err) {
    return pt_fail(err, PT_E_DAMAGED, "it is damaged: a global heap does not hold what it should");
}

static bool enter_heap(pt_hdf5_file *file, int64_t start, cursor *c, pt_error *err) {
    uint8_t header[HEADER];
    if (start >= file->size) return refuse(err);
    if (!pt_hdf5_read(file, (pt_extent){start, HEADER}, header, err)) return false;
    uint64_t size = pt_load64(header + 8);
    if (memcmp(header, SIGNATURE, 8) != 0 || size < HEADER || size > (uint64_t)(file->size - start)) return refuse(err);
    *c = (cursor){.at = start + HEADER, .end = start + (int64_t)size};
    return true;
}

static bool has_more(const cursor *c) {
    return c->end - c->at >= HEADER;
}

static bool advance(pt_hdf5_file *file, cursor *c, pt_error *err) {
    uint8_t object[HEADER];
    if (!pt_hdf5_read(file, (pt_extent){c->at, HEADER}, object, err)) return false;
    c->index = object[0] | (unsigned)object[1] << 8;
    c->length = pt_load64(object + 8);
    uint64_t left = (uint64_t)(c->end - c->at), step = c->index ? HEADER + (c->length + 7) / 8 * 8 : c->length;
    if (c->length > left || step < HEADER || step > left) return refuse(err);
    c->at += (int64_t)step;
    return true;
}

bool pt_hdf5_check_heap(pt_hdf5_file *file, pt_extent read, const uint8_t *bytes, pt_error *err) {
    if (!file->wide || read.size < HEADER || memcmp(bytes, SIGNATURE, 8) != 0) return true;
    cursor c;
    bool ok = enter_heap(file, read.offset, &c, err);
    while (ok && has_more(&c)) ok = advance(file, &c, err);
    return ok;
}

typedef struct {
    uint64_t address, length;
    uint32_t index;
    bool met;
} wish;

static int compare_wishes(const void *first, const void *second) {
    const wish *a = first, *b = second;
    return a->address != b->address ? (a->address > b->address) - (a->address < b->address)
                                    : pt_compare(a->index, b->index);
}

static bool check_wishes(pt_hdf5_file *file, wish *wishes, int64_t count, pt_error *err) {
    cursor c;
    if (wishes->address >= PT_HUGE) return refuse(err);
    if (!enter_heap(file, file->base + (int64_t)wishes->address, &c, err)) return false;
    while (has_more(&c)) {
        if (!advance(file, &c, err)) return false;
        wish key = {wishes->address, .index = c.index};
        wish *w = c.index ? bsearch(&key, wishes, (size_t)count, sizeof key, compare_wishes) : NULL;
        if (w && w->length != c.length) return refuse(err);
        if (w) w->met = true;
    }
    for (int64_t i = 0; i < count; i++)
        if (!wishes[i].met) return refuse(err);
    return true;
}

static bool check_ids(pt_hdf5_file *file, const uint8_t *ids, int64_t count, size_t item_size, wish *wishes,
                      pt_error *err) {
    int64_t used = 0, kept = 0;
    for (const uint8_t *id = ids; id < ids + count * ID_SIZE; id += ID_SIZE)
        if (pt_load64(id + 4))
            wishes[used++] = (wish){pt_load64(id + 4), pt_load32(id) * item_size, pt_load32(id + 12), false};
    qsort(wishes, (size_t)used, sizeof *wishes, compare_wishes);
    for (int64_t i = 0; i < used; i++) {
        if (!kept || compare_wishes(&wishes[kept - 1], &wishes[i])) wishes[kept++] = wishes[i];
        if (wishes[kept - 1].length != wishes[i].length) return refuse(err);
    }
    for (int64_t first = 0, end = 0; first < kept; first = end) {
        while (end < kept && wishes[end].address == wishes[first].address) end++;
        if (!check_wishes(file, wishes + first, end - first, err)) return false;
    }
    return true;
}

static hid_t id_type(void) {
    hid_t type = H5Tcreate(H5T_OPAQUE, ID_SIZE);
    H5Tset_tag(type, TAG);
    return type;
}

/* A conversion that leaves the bytes as the file has them. */
static herr_t keep_ids(hid_t from, hid_t to, H5T_cdata_t *state, size_t count, size_t stride, size_t spare_stride,
                       void *cells, void *spare, hid_t transfer) {
    (void)from, (void)count, (void)stride, (void)spare_stride, (void)cells, (void)spare, (void)transfer;
    if (state->command != H5T_CONV_INIT) return 0;
    char *tag = H5Tget_tag(to);
    bool is_ours = tag && !strcmp(tag, TAG);
    H5free_memory(tag);
    return is_ours ? 0 : -1;
}

void pt_hdf5_expose_heap_ids(void) {
    hid_t from = H5Tvlen_create(H5T_NATIVE_CHAR), to = id_type();
    H5Tregister(H5T_PERS_SOFT, TAG, from, to, keep_ids);
    pt_hdf5_drop(to);
    pt_hdf5_drop(from);
}

/* 0 for a type that is no sequence, or one of items that are larger in the file than in memory. */
static size_t item_size(hid_t type) {
    if (H5Tget_class(type) != H5T_VLEN) return H5Tis_variable_str(type) > 0;
    hid_t item = H5Tget_super(type);
    H5T_class_t class = H5Tget_class(item);
    bool is_plain = class == H5T_INTEGER || class == H5T_FLOAT || H5Tequal(item, H5T_STD_REF_OBJ) > 0;
    size_t size = is_plain ? H5Tget_size(item) : 0;
    pt_hdf5_drop(item);
    return size;
}

bool pt_hdf5_check_sequences(pt_hdf5_file *file, hid_t object, hid_t type, hid_t held, hid_t stored) {
    size_t size = file && file->wide ? item_size(type) : 0;
    int64_t count = H5Sget_simple_extent_npoints(held);
    if (!size || count <= 0) return true;
    uint8_t *ids = calloc((size_t)count, ID_SIZE);
    wish *wishes = calloc((size_t)count, sizeof *wishes);
    pt_error err;
    bool ok = (ids && wishes) || pt_fail_memory(&err);
    hid_t raw = id_type();
    if (ok && H5Iget_type(object) == H5I_ATTR)
        H5Aread(object, raw, ids);
    else if (ok)
        H5Dread(object, raw, held, stored, H5P_DEFAULT, ids);
    pt_hdf5_drop(raw);
    ok = ok && pt_hdf5_check(&err) && check_ids(file, ids, count, size, wishes, &err);
    if (!ok) pt_hdf5_note(&err);
    free(wishes);
    free(ids);
    return ok;
}
