/* A TileDB array as all ranks know it. Its catalog has a root group, and an array for each attribute. Cells count from
 * the domain's start. A very large tile is cut into slices, which are the grid's tiles; so a group is TileDB's tile. */
#ifndef PT_TILEDB_MODEL_H
#define PT_TILEDB_MODEL_H

#include "drivers/format/drafting.h"
#include "drivers/format/tiledb/pipeline.h"

enum { PT_TDB_WRITTEN_VERSION = 22, PT_TDB_MOST_VALUES = 1 << 20 /* in all array metadata */ };

/* What Pantile's names start their ID with. A fragment's has the second where its files come with offsets of slices. */
#define PT_TDB_OWN_ID "70616e74696c65"
#define PT_TDB_SLICED_ID PT_TDB_OWN_ID "01"

/* "__FIRST_LAST_ID", with "_VERSION" for all but schemas and metadata. */
typedef pt_stamped_name pt_tdb_name;

typedef struct {
    char *name;
    uint8_t datatype;
    uint32_t values; /* of a cell */
    pt_type type;    /* or 0 where Pantile has none for it */
    pt_tdb_pipeline filters;
    pt_value fill;
    bool nullable, fill_is_valid;
} pt_tdb_attribute;

typedef struct {
    char *name;
    uint64_t low;           /* the bits of its first coordinate, with a sign extended */
    int64_t length, extent; /* of its domain, up to PT_HUGE, and of a tile */
    int64_t current;        /* the end of the current domain, or 0 */
    bool grows;
} pt_tdb_dimension;

typedef struct pt_tdb_schema {
    pt_tdb_name name;
    uint32_t version;
    bool tiles_by_column, cells_by_column;
    uint8_t datatype; /* of the dimensions */
    int ndim, attribute_count;
    pt_tdb_dimension dimensions[PT_MAX_DIMS];
    pt_tdb_attribute *attributes;
    pt_tdb_pipeline validity_filters;
    const char *foreign; /* NULL, or something in it that Pantile does not write */
    uint8_t *content;    /* NULL, or its stored bytes, from malloc */
    pt_bytes head, tail; /* those before and after the attributes, in its own content or an earlier one's */
    struct pt_tdb_schema *earlier;
} pt_tdb_schema;

typedef struct {
    pt_fragment_head head;
    const pt_tdb_schema *schema; /* a draft's is the array's, whose attributes may still grow in number */
    pt_fragment_file *files;     /* by attribute of its schema; use pt_tdb_file_of */
    int file_count;
    bool is_own;      /* this job wrote it, so the rank that leads has its files in memory, and `load` shares those */
    bool left_out;    /* of what is read */
    pt_bytes footer;  /* from malloc, without its final length; none for an own one */
    int64_t sizes_at; /* of the files, in the footer */
} pt_tdb_fragment;

/* The catalog's `native`. */
typedef struct {
    pt_tdb_schema *schema;       /* the latest */
    bool schema_is_new;          /* it is not stored yet, and has no name */
    pt_tdb_fragment **fragments; /* lowest first: the committed ones that nothing replaces, and then drafts */
    int count;
    int64_t looks;
    int64_t latest; /* the last time in any name that a look has found, future ones included; or 0 */
    int64_t at;     /* what a look sees: PT_AUTO for the commits up to now, PT_HUGE for all */
    bool writable;
    bool whole_tiles; /* no attribute is sliced, as a writer slices all large tiles or none */
    struct pt_tdb_stack *stack;
} pt_tdb_array;

/* Reading, in open.c and beside it. */

/* For a new dataset: an empty catalog's `native`, with an empty schema. */
PT_MUST_USE bool pt_tdb_start(pt_catalog *catalog, pt_error *err);
/* Sets a node's grid, but for its shape, and its fill value, decoder and `native`, from the latest schema. */
PT_MUST_USE bool pt_tdb_describe(pt_catalog *catalog, pt_node *node, int attribute, pt_error *err);

/* Whether the attributes that both have are filtered in the same way. */
bool pt_tdb_codes_alike(const pt_tdb_schema *a, const pt_tdb_schema *b);
/* Frees one schema, and not the earlier ones. */
void pt_tdb_schema_free(pt_tdb_schema *schema);
void pt_tdb_fragment_free(pt_tdb_fragment *fragment);
/* Pantile's type for values of one of TileDB's, or 0. */
pt_type pt_tdb_type(uint8_t datatype);

/* An entry of array metadata. */
typedef struct {
    pt_bytes whole, key, value;
    bool deleted;
    uint8_t datatype;
} pt_tdb_entry;

/* Takes the next one from the content of a file of them. */
PT_MUST_USE bool pt_tdb_entry_parse(pt_tdb_cursor *cursor, pt_tdb_entry *entry, pt_error *err);

/* NULL where its schema has no such attribute, or when out of memory. */
pt_fragment_file *pt_tdb_file_of(pt_tdb_fragment *fragment, const pt_node *array);
/* After a change of `is_draft`, `left_out` or `stored`. */
void pt_tdb_restack(pt_catalog *catalog);

/* Writing, in write/. */

/* With a random ID. A version of 0 is left out. */
PT_MUST_USE bool pt_tdb_name_make(pt_tdb_name *name, int64_t first, int64_t last, uint32_t version, bool sliced,
                                  pt_error *err);

/* Where `codec`, `shuffle` and `checksum` ask for other filters, puts a schema of that name with those on top of the
 * latest. `schema_is_new` tells, and a rollback undoes it. */
PT_MUST_USE bool pt_tdb_recode(pt_catalog *catalog, const pt_options *options, const pt_tdb_name *name, pt_error *err);

/* Entries of the format's table. */
PT_MUST_USE bool pt_tdb_define(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                               const pt_tiling_hint *hint, pt_error *err);
PT_MUST_USE bool pt_tdb_check_shape(const pt_node *array, const int64_t *shape, pt_error *err);
PT_MUST_USE bool pt_tdb_check_attributes(const pt_catalog *catalog, const pt_node *node, json_object *attributes,
                                         pt_error *err);

#endif
