/* The rank that leads runs libhdf5, over a driver on the store. It builds the catalog, and the others get a copy. */
#ifndef PT_HDF5_INTERNAL_H
#define PT_HDF5_INTERNAL_H

#include <hdf5.h>

#include "drivers/format/hdf5/hdf5.h"
#include "drivers/format/hdf5/write/journal.h"

/* library.c. Every call of libhdf5 stands between these two, which nest. */
void pt_hdf5_enter(void);
void pt_hdf5_leave(void);

/* The first failure inside libhdf5 is kept, so a run of calls needs one check. This hands it over and forgets it.
 * libhdf5's own are PT_E_DAMAGED. */
PT_MUST_USE bool pt_hdf5_check(pt_error *err);
/* For a driver: keeps the store's failure in place of what libhdf5 will make of it, and gives -1. */
herr_t pt_hdf5_note(const pt_error *failure);
/* Forgets a failure that has these words, and tells whether there was one. */
bool pt_hdf5_excuse(const char *words);
/* Closes an identifier of any kind, unless it is invalid. */
void pt_hdf5_drop(hid_t id);

/* The chunks that a search wants, so that the driver can fetch the nodes of their B-tree side by side. */
typedef struct {
    int ndim;                                    /* 0 outside a search */
    hsize_t low[PT_MAX_DIMS], high[PT_MAX_DIMS]; /* the corners of the first and the last */
} pt_hdf5_wanted;

/* The catalog's `native`. */
typedef struct {
    bool netcdf; /* it follows NetCDF-4's conventions */

    /* On the rank that leads. */
    bool exists;       /* in the store; until then all tiles are absent */
    hid_t id;          /* open to read, or H5I_INVALID_HID */
    pt_source *source; /* during a call */
    int64_t size;      /* of the object when `id` was opened, or 0 where that has to be asked */
    uint64_t version;  /* likewise */
    int64_t base;      /* to which its addresses are relative */
    bool changed;      /* a file has been written to since */
    bool wide;         /* its addresses and lengths have 8 bytes, as is usual */
    pt_extent *noted;  /* NULL, or where the driver notes a read of raw data, which it then skips */
    pt_hdf5_wanted wanted;
    pt_hdf5_journal journal; /* of a commit that is not finished, as `id` was opened */
} pt_hdf5_file;

typedef enum { PT_HDF5_CHUNKED, PT_HDF5_CONTIGUOUS, PT_HDF5_COMPACT } pt_hdf5_layout;

/* An array's `native`. All zeros but for `file` and `name` suit a chunked array whose chain has a step for each
 * filter, after a swap for big-endian cells. */
typedef struct {
    pt_hdf5_file *file;
    char *name; /* from malloc: its path in the file, which may differ from the node's */
    pt_hdf5_layout layout;
    int64_t offset;              /* of contiguous cells in the object, or PT_ABSENT */
    int64_t extent[PT_MAX_DIMS]; /* in the file when it was opened; a netCDF variable may be longer than that */
    int64_t most[PT_MAX_DIMS];   /* that it can grow to, or PT_HUGE */
    int64_t cell_size;           /* in the file */
    uint64_t labels;             /* a digest of an enum's names and their numbers, or 0 */
    bool raw_edges;              /* chunks that jut out are not filtered */
    bool blanks;                 /* their cells beyond `extent` may hold something else than the fill value */
    /* From malloc, or NULL: compact cells, or else the image of a file in which libhdf5 can decode a tile. */
    uint8_t *bytes;
    int64_t size;
} pt_hdf5_array;

/* open.c. Each makes a `native`, or gives NULL when out of memory. */
pt_hdf5_file *pt_hdf5_file_new(pt_catalog *catalog, pt_error *err);
pt_hdf5_array *pt_hdf5_array_new(pt_node *node, pt_hdf5_file *file, const char *name, pt_error *err);
bool pt_hdf5_open(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err);

/* driver.c. Enters the library, and opens `id` unless it is open. pt_hdf5_end follows, after a failure too. */
PT_MUST_USE bool pt_hdf5_begin(pt_hdf5_file *file, pt_source *source, pt_error *err);
void pt_hdf5_end(pt_hdf5_file *file);
/* Closes `id` and drops what is cached, so that the next pt_hdf5_begin sees the object as it is then. */
void pt_hdf5_close(pt_hdf5_file *file);
/* After pt_hdf5_begin: bytes as libhdf5 gets them. */
PT_MUST_USE bool pt_hdf5_read(pt_hdf5_file *file, pt_extent extent, uint8_t *bytes, pt_error *err);

/* heap.c, inside the library. The first passes bytes that do not start a global heap. */
PT_MUST_USE bool pt_hdf5_check_heap(pt_hdf5_file *file, pt_extent read, const uint8_t *bytes, pt_error *err);
/* Once in each life of libhdf5, before the next. */
void pt_hdf5_expose_heap_ids(void);
/* Whether the strings or sequences of an attribute or a dataset are safe to read, with the spaces of that read. The
 * cause is left to pt_hdf5_check. Without a file, they are. */
PT_MUST_USE bool pt_hdf5_check_sequences(pt_hdf5_file *file, hid_t object, hid_t type, hid_t held, hid_t stored);

/* cache.c, inside the library. Bytes past the object's end read as zeros. */
int64_t pt_hdf5_block_size(const pt_store *store);
PT_MUST_USE bool pt_hdf5_cache_read(pt_hdf5_file *file, pt_extent extent, uint8_t *bytes, pt_error *err);
/* Fetches, side by side, those that are not there. */
PT_MUST_USE bool pt_hdf5_cache_fetch(pt_hdf5_file *file, const pt_extent *extents, int count, pt_error *err);
/* Takes over the `data` of a get that has ended, which is from malloc. */
void pt_hdf5_cache_keep(pt_hdf5_file *file, const pt_request *get);
void pt_hdf5_cache_drop(const pt_hdf5_file *file);

/* find.c */
bool pt_hdf5_locate(const pt_node *array, const int64_t *tile, const uint8_t *index, int64_t object_size,
                    pt_extent *extent, pt_error *err);
bool pt_hdf5_find(const pt_node *array, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                  pt_error *err);
/* After pt_hdf5_begin. H5I_INVALID_HID, with no failure kept, for an array that is not in the file yet. */
hid_t pt_hdf5_dataset(const pt_node *array);

/* texts.c */
bool pt_hdf5_read_texts(const pt_node *array, pt_source *source, pt_texts *texts, pt_error *err);

#endif
