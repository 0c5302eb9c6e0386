/* What the files of the reader share. */
#ifndef PT_TILEDB_INTERNAL_H
#define PT_TILEDB_INTERNAL_H

#include "drivers/format/tiledb/folder.h"

enum { PT_TDB_OLDEST_VERSION = 10, PT_TDB_FOLDERS_VERSION = 12, PT_TDB_NEWEST_VERSION = 23 };
enum { PT_TDB_KEY_SIZE = PT_STAMPED_NAME_SIZE + 48 };

/* names.c */

bool pt_tdb_name_has_id(const pt_tdb_name *name, const char *start);
/* From an entry of a listing; false for one of no known kind. */
bool pt_tdb_object_parse(pt_tdb_object *object, const char *folder, const char *entry);
/* A file in a fragment's folder, such as "a0.tdb"; with a negative attribute, `ending` is its whole name. */
void pt_tdb_fragment_key(const pt_tdb_name *fragment, int attribute, const char *ending, char *key);

/* folder.c */

/* Gets that run side by side. Clearing frees their data. */
typedef struct {
    pt_request *at;
    char (*keys)[PT_TDB_KEY_SIZE];
    int64_t capacity;
} pt_tdb_gets;

PT_MUST_USE bool pt_tdb_gets_init(pt_tdb_gets *gets, int64_t count, pt_error *err);
void pt_tdb_gets_clear(pt_tdb_gets *gets);
void pt_tdb_gets_free(pt_tdb_gets *gets);

/* As pt_tdb_folder_read, with the listing of the schemas in hand, or NULL. */
PT_MUST_USE bool pt_tdb_folder_read_knowing(pt_tdb_folder *folder, pt_source *source, const pt_request *known,
                                            pt_tdb_folder_use *use, void *user, pt_error *err);

/* Fails, with `stale` set, for an object that should be there. */
bool pt_tdb_gone(pt_tdb_folder *folder, const pt_source *source, const char *key, pt_error *err);

/* commits.c */

/* Reads the lists among the folder's objects, and fills in its fragments and metadata. */
PT_MUST_USE bool pt_tdb_resolve_commits(pt_tdb_folder *folder, pt_source *source, pt_error *err);

/* schema.c */

PT_MUST_USE bool pt_tdb_check_version(uint32_t version, pt_error *err);
/* For a real type other than float16. */
uint8_t pt_tdb_datatype_of(pt_type type);
/* The bytes of a value, or 0 for an unknown datatype. */
int pt_tdb_datatype_size(uint8_t datatype);
pt_phrase pt_tdb_datatype_name(uint8_t datatype);
/* CF's unit for a datetime, or NULL. */
const char *pt_tdb_time_unit(uint8_t datatype);
/* A coordinate of the dimensions' type, with a sign extended. */
uint64_t pt_tdb_coordinate(pt_tdb_cursor *cursor, uint8_t datatype);
/* The attribute's position, or -1 where the schema has none of its name and type. */
int pt_tdb_position_in(const pt_tdb_schema *schema, const pt_tdb_attribute *attribute);
/* Finds a stored schema among the array's, or fetches it and adds it to them, as the latest if it is the first. */
const pt_tdb_schema *pt_tdb_schema_named(pt_tdb_array *array, pt_tdb_folder *folder, pt_source *source,
                                         const pt_tdb_name *name, pt_error *err);

/* footer.c */

/* In the order of their offsets in a footer, and of their bytes. */
typedef enum {
    PT_TDB_OFFSETS,
    PT_TDB_VALIDITY_OFFSETS = 3,
    PT_TDB_MINIMA,
    PT_TDB_MAXIMA,
    PT_TDB_SUMS,
    PT_TDB_NULL_COUNTS,
    PT_TDB_SECTIONS
} pt_tdb_section;

#define PT_TDB_FRAGMENT_METADATA "__fragment_metadata.tdb"

/* These take a fragment that has its footer. */
int64_t pt_tdb_file_size(const pt_tdb_fragment *fragment, int attribute, bool validity);
/* Its size is PT_ABSENT where the format has no such section. */
pt_extent pt_tdb_section_extent(const pt_tdb_fragment *fragment, pt_tdb_section section, int attribute);

/* slices.c */

/* The shape of the slices of a large tile; false, with the tile's own shape, where it is not cut. */
bool pt_tdb_slice_shape(const pt_tdb_schema *schema, pt_type type, int64_t *slice);
/* The size of the chunks of an unfiltered file, where its size shows them to be cut in the usual way; or 0. */
int64_t pt_tdb_plain_chunk(const pt_tdb_fragment *fragment, int attribute);
/* Where a cell's byte, or the header of the chunk that it starts, is in such a tile. */
int64_t pt_tdb_plain_offset(int64_t chunk, int64_t byte);
/* Takes the framing out of `size` bytes of cells from `start` on, in such a tile of `tile_size`. */
PT_MUST_USE bool pt_tdb_unframe(pt_bytes stored, int64_t chunk, int64_t tile_size, int64_t start, int64_t size,
                                uint8_t *cells, pt_error *err);
/* The number of TileDB's tiles that a fragment has, and the cells of one of them, by its position in the files. */
int64_t pt_tdb_fragment_tiles(const pt_tdb_fragment *fragment);
int64_t pt_tdb_cells_of_tile(const pt_tdb_fragment *fragment, int64_t position);
int64_t pt_tdb_tile_size(const pt_tdb_schema *schema, pt_type type);
/* The position of one of the grid's tiles in its group's bytes, and in a fragment's file. */
int64_t pt_tdb_slice_number(const pt_grid *grid, const int64_t *tile);
int64_t pt_tdb_tile_position(const pt_tdb_fragment *fragment, const pt_grid *grid, const int64_t *tile);
/* The cells of one of the grid's tiles, with those past the shape. */
void pt_tdb_tile_box(const pt_grid *grid, const int64_t *tile, pt_box *cells);

static inline int64_t pt_tdb_slices(const pt_grid *grid) {
    return pt_product(grid->ndim, grid->group);
}

/* Whether each slice of its files is a chunk, and a table tells where. */
static inline bool pt_tdb_has_slices(const pt_tdb_fragment *fragment) {
    return fragment->is_own || pt_tdb_name_has_id(&fragment->head.name, PT_TDB_SLICED_ID);
}

/* nodes.c */

/* A node's `native`. */
typedef struct {
    pt_tdb_array *array;
    int attribute; /* of the latest schema */
    pt_value null; /* what a null cell reads as */
} pt_tdb_native;

static inline pt_tdb_array *pt_tdb_array_of(const pt_node *node) {
    return ((const pt_tdb_native *)node->native)->array;
}

/* The position of a node's attribute in a fragment's schema, or -1. */
int pt_tdb_attribute_in(const pt_tdb_fragment *fragment, const pt_node *array);
/* Adds the root and the arrays, with no metadata yet. */
PT_MUST_USE bool pt_tdb_add_nodes(pt_catalog *catalog, const pt_store *store, pt_error *err);
/* Once they have their metadata. */
PT_MUST_USE bool pt_tdb_announce(pt_catalog *catalog, pt_error *err);

/* coding.c */

/* What it takes to decode a node's tiles that were written under a schema. */
pt_decoder pt_tdb_decoder_for(const pt_node *array, const pt_tdb_schema *schema, bool encoding);
/* A variant is twice the position of a fragment, and one more for its validity file. */
bool pt_tdb_lay(const pt_node *array, const int64_t *tile, unsigned variant, pt_bytes stored, pt_coder *coder,
                uint8_t *cells, pt_error *err);
void pt_tdb_begin_tile(const pt_node *array, const int64_t *tile, pt_coder *coder, uint8_t *stored, pt_cells *cells);
bool pt_tdb_finish_tile(const pt_node *array, const int64_t *tile, pt_coder *coder, uint8_t *stored, int64_t *size,
                        pt_error *err);

/* sections.c */

/* Gives all ranks the offsets, and with `summaries` those too, of a node's files in these fragments. */
PT_MUST_USE bool pt_tdb_load_files(const pt_node *array, pt_source *source, pt_tdb_fragment *const *fragments,
                                   int64_t count, bool summaries, pt_error *err);

/* statistics.c */

/* From the contents of a fragment's sections, by their kinds. It leaves `file->summaries` NULL where they have none. */
PT_MUST_USE bool pt_tdb_read_summaries(const pt_node *array, const pt_tdb_fragment *fragment, const pt_buffer *sections,
                                       pt_fragment_file *file, pt_error *err);
pt_summary pt_tdb_summary(const pt_node *array, const int64_t *tile, const pt_summary_recipe *recipe);

/* layers.c */

typedef struct {
    int fragment;
    int64_t cells; /* of it that show */
} pt_tdb_shown;

typedef struct {
    const pt_tdb_shown *at; /* from the top down; valid until the next search */
    int64_t count;
    int64_t uncovered; /* cells that no fragment has */
    bool rough; /* the box fell into too many pieces, so some of these may be hidden, and no count of cells holds */
} pt_tdb_showing;

/* The fragments that show in a box of cells. */
PT_MUST_USE bool pt_tdb_find_shown(const pt_node *array, const pt_box *cells, pt_tdb_showing *showing, pt_error *err);
void pt_tdb_stack_free(pt_tdb_array *array);
extern const pt_layering pt_tdb_layering;
extern const pt_drafting pt_tdb_drafting; /* write/drafting.c */
extern const pt_keeping pt_tdb_keeping;   /* upkeep/keeping.c */

/* upkeep/history.c */

PT_MUST_USE bool pt_tdb_history(pt_source *source, int64_t at, json_object *commits, pt_error *err);

/* open.c */

bool pt_tdb_open(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err);
/* For a name in a bucket that has no suffix, as is usual for TileDB. Anything else of such a name costs one listing. */
PT_MUST_USE bool pt_tdb_open_bare(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised,
                                  pt_error *err);
PT_MUST_USE bool pt_tdb_describe_array(const pt_node *array, json_object *description);
PT_MUST_USE bool pt_tdb_look(pt_catalog *catalog, pt_source *source, pt_error *err);

/* fragments.c */

void pt_tdb_file_clear(pt_fragment_file *file);

/* metadata.c */

/* What keys start with, for JSON text and for an array's attribute. */
#define PT_TDB_JSON_KEY "__pantile_json."
#define PT_TDB_ARRAY_KEY "__tiledb_attr."

/* Gives the nodes their attributes as of `at`. */
PT_MUST_USE bool pt_tdb_read_metadata(pt_catalog *catalog, pt_tdb_folder *folder, pt_source *source, int64_t at,
                                      pt_error *err);

#endif
