/* What the parts of opening a file share. All but the last two run inside the library. */
#ifndef PT_HDF5_READER_H
#define PT_HDF5_READER_H

#include "drivers/format/hdf5/internal.h"
#include "drivers/format/json.h"

#if !H5_VERSION_GE(1, 12, 0)
#define H5Treclaim H5Dvlen_reclaim
#endif

/* The name of a file in memory. libhdf5 looks for it on disk, where it cannot be. */
#define PT_HDF5_NO_FILE "/dev/null/pantile"

/* types.c */
typedef struct {
    pt_type type; /* or PT_NO_TYPE */
    bool swapped; /* big-endian */
    bool odd;     /* only libhdf5 can turn it into that type */
} pt_hdf5_cell;

pt_hdf5_cell pt_hdf5_classify(hid_t type);
uint64_t pt_hdf5_digest_labels(hid_t type);
const char *pt_hdf5_type_name(hid_t type);
/* Turns cells as the file has them into the cell's type, in place. There is room for both. */
void pt_hdf5_settle(pt_hdf5_cell cell, hid_t type, uint8_t *bytes, int64_t count);

/* attributes.c. Those that describe dimensions, and netCDF's own, go to `hidden`, with references as addresses.
 * `file` is NULL for a draft, whose attributes have been read before. */
PT_MUST_USE bool pt_hdf5_read_attributes(pt_hdf5_file *file, pt_node *node, hid_t object, hid_t creation,
                                         json_object *hidden, pt_error *err);
/* Copies what fits of a name, with %XX for each byte that is not UTF-8. False where it had to be cut. */
bool pt_hdf5_spell_name(const char *name, char *spelled, size_t capacity);

/* array.c. After a failure the node has what was known by then. */
PT_MUST_USE bool pt_hdf5_describe(pt_node *array, hid_t dataset, hid_t creation, pt_error *err);

/* filters.c. Fills the chain, or where that cannot decode the array, the decoder's name and the file image. */
PT_MUST_USE bool pt_hdf5_choose_decoding(pt_node *array, hid_t type, hid_t creation, pt_error *err);

/* walk.c. Fills the catalog. */
PT_MUST_USE bool pt_hdf5_walk(pt_catalog *catalog, pt_source *source, pt_error *err);

/* dimensions.c. Each member is a JSON object. */
typedef struct {
    json_object *by_address, *by_id; /* the dimension scales */
    json_object *hidden;             /* by path, each array's hidden attributes */
} pt_hdf5_scales;

/* Notes a dataset that has just been described, and tells whether it is only a dimension. */
PT_MUST_USE bool pt_hdf5_note_scale(pt_hdf5_scales *scales, const pt_node *array, const char *name, hobj_ref_t address,
                                    json_object *hidden, bool *only_dimension, pt_error *err);
/* Names the axes of all arrays, and gives netCDF's variables the lengths of their dimensions. */
PT_MUST_USE bool pt_hdf5_name_axes(const pt_hdf5_scales *scales, pt_catalog *catalog, pt_error *err);

/* decode.c, on every rank. Sets the decoder of an array that needs one. */
void pt_hdf5_bind(pt_node *array);

/* share.c. Writes the catalog on the rank that leads, and reads it on the others. */
PT_MUST_USE bool pt_hdf5_share(pt_catalog *catalog, pt_source *source, bool *recognised, pt_error *err);

#endif
