/* What the files of the Zarr driver share. */
#ifndef PT_ZARR_INTERNAL_H
#define PT_ZARR_INTERNAL_H

#include "drivers/format/columns.h"
#include "drivers/format/dtype.h"
#include "drivers/format/json.h"

#define PT_ZARR_DOCUMENT "zarr.json"

/* A node's `native`. It never changes after open or define, so a rollback need not restore it. */
typedef struct {
    /* Version 3: the document as it was read or first made. A commit puts the node's shape and attributes into a
     * copy, so whatever else another tool wrote survives. */
    json_object *document;
    bool prefixed; /* chunk keys start with "c" */
    char separator;
    int index_order[PT_MAX_DIMS]; /* a transpose before the sharding reorders the index too */
    bool index_big, index_checksum;
    int64_t text_size; /* the stored bytes of a cell of text, or 0 where each has its length before it */
    char *text_fill;   /* NULL, or from malloc: a string, or the base64 of bytes */
    pt_field field;    /* zeroed unless it is a column of strings; it owns nothing */
} pt_zarr_node;

/* layout.c: keys and shard indexes. */

typedef struct {
    char text[PT_MAX_KEY];
} pt_zarr_path;

/* "folder/name", or the name alone at the root. */
pt_zarr_path pt_zarr_join(const char *folder, const char *name);
pt_zarr_path pt_zarr_parent(const char *path);

void pt_zarr_key(const pt_node *array, const int64_t *group, char *key);
bool pt_zarr_parse_key(const pt_node *array, const char *key, int64_t *group);
int64_t pt_zarr_index_size(const pt_node *array);
int64_t pt_zarr_index_place(const pt_node *array, const int64_t *tile);
bool pt_zarr_check_index(const pt_node *array, const uint8_t *index, pt_error *err);
bool pt_zarr_locate(const pt_node *array, const int64_t *tile, const uint8_t *index, int64_t object_size,
                    pt_extent *extent, pt_error *err);
void pt_zarr_index_clear(const pt_node *array, uint8_t *index);
void pt_zarr_index_put(const pt_node *array, uint8_t *index, const int64_t *tile, pt_extent extent);
void pt_zarr_index_seal(const pt_node *array, uint8_t *index);

/* summaries.c */
extern const pt_summary_blocks pt_zarr_summary_blocks;

/* fields.c: what the documents of both versions have in common. */

/* Gives the node its pt_zarr_node, which shares `document`. */
PT_MUST_USE bool pt_zarr_attach(pt_node *node, json_object *document, pt_error *err);

/* Fails with PT_E_DAMAGED and words about the member `key`, which should have been `wanted`. */
PT_MUST_USE bool pt_zarr_malformed(json_object *object, const char *key, const char *wanted, pt_error *err);

/* Extensions of version 3 are {"name": ..., "configuration": {...}}, or the name alone. NULL where there is none. */
const char *pt_zarr_name(json_object *extension);
json_object *pt_zarr_settings(json_object *extension);

/* Each reads the member `key` of `object`. */
PT_MUST_USE bool pt_zarr_read_integers(json_object *object, const char *key, int count, int64_t *values, pt_error *err);
PT_MUST_USE bool pt_zarr_read_names(pt_node *array, json_object *object, const char *key, pt_error *err);
PT_MUST_USE bool pt_zarr_read_chunks(pt_node *array, json_object *object, const char *key, pt_error *err);
PT_MUST_USE bool pt_zarr_read_separator(pt_node *array, json_object *object, const char *key, pt_error *err);

PT_MUST_USE bool pt_zarr_read_shape(pt_node *array, json_object *document, pt_error *err);
PT_MUST_USE bool pt_zarr_check_version(json_object *document, int version, pt_error *err);

/* Keeps the name of a type that has no pt_type. Fails when out of memory. */
PT_MUST_USE bool pt_zarr_keep_foreign_type(pt_node *array, json_object *type, pt_error *err);

/* Completes an array of text, whose grid and chain are known. */
PT_MUST_USE bool pt_zarr_finish_text(pt_node *array, json_object *document, pt_error *err);
/* Makes it one, where `kind` is NumPy's letter S, U or O, and `size` the bytes of a cell. Gives what the codecs see. */
pt_type pt_zarr_take_text(pt_node *array, char kind, int64_t size);

/* Marks the node read-only because of a codec or the like. Fails when out of memory. */
PT_MUST_USE bool pt_zarr_read_only(pt_node *node, const char *what, pt_error *err);

/* Ends the reading of a node from the object `key`, or from the root's document `holder` that has a copy of it
 * (else NULL). Where `ok` is false, `err` has the cause, which becomes the node's refusal. Only a damaged root and a
 * lack of memory fail. */
PT_MUST_USE bool pt_zarr_settle(pt_node *node, bool ok, const pt_store *store, const char *key, const char *holder,
                                pt_error *err);

/* values.c: fill values and attributes. */

PT_MUST_USE bool pt_zarr_read_fill(pt_node *array, json_object *document, pt_error *err);
json_object *pt_zarr_fill_json(const pt_node *array);

/* Sets the node's attributes from stored ones, which may be NULL. The node has its type. */
PT_MUST_USE bool pt_zarr_read_attributes(pt_node *node, json_object *stored, pt_error *err);

/* Numbers for "NaN", "Infinity" and "-Infinity", also in lists, and any other value itself. NULL when out of memory. */
json_object *pt_zarr_as_numbers(json_object *stored);

/* Puts the node's attributes into `document`, or its consolidated copy, in place of those that it has. */
PT_MUST_USE bool pt_zarr_write_attributes(const pt_node *node, bool is_copy, json_object *document, pt_error *err);

/* Whether an attribute is left out of the node's document, and kept in the root's notes. */
bool pt_zarr_hides(const pt_node *node, const char *key);
/* xarray masks strings by the attribute missing_value, which therefore stands in for their _FillValue. */
bool pt_zarr_fills_as_missing(const pt_node *node);

/* Decodes up to `room` bytes. */
void pt_zarr_from_base64(const char *text, uint8_t *bytes, int64_t room);

/* notes.c: each takes the document of a root group. */
PT_MUST_USE bool pt_zarr_read_notes(pt_catalog *catalog, json_object *root, pt_error *err);
PT_MUST_USE bool pt_zarr_write_notes(const pt_catalog *catalog, json_object *root, pt_error *err);

/* strings.c. Release the columns and free the bytes that these give, on failure too. */

extern const pt_columns pt_zarr_columns;
/* Makes a complete array a column, if it has strings along one axis. */
void pt_zarr_offer_column(pt_node *array);
/* From stored bytes to plain ones of no more than `most`, which lie in those or in `holder`. */
PT_MUST_USE bool pt_zarr_undo_chain(const pt_node *array, pt_coder *coder, int64_t most, pt_bytes *data,
                                    pt_column *holder, pt_error *err);
PT_MUST_USE bool pt_zarr_apply_chain(const pt_node *array, pt_coder *coder, pt_texts *data, pt_error *err);
/* All cells of a chunk, in stored order and with its padding. */
PT_MUST_USE bool pt_zarr_decode_strings(const pt_node *array, pt_bytes stored, int64_t most, pt_coder *coder,
                                        pt_column *column, pt_error *err);
bool pt_zarr_encode_strings(const pt_node *array, const pt_column *column, pt_coder *coder, pt_texts *stored,
                            pt_error *err);
bool pt_zarr_refuse_chunk(pt_error *err);

/* texts.c */
bool pt_zarr_read_texts(const pt_node *array, pt_source *source, pt_texts *texts, pt_error *err);
/* Adds the chunk of the node's `texts`, if it has any. */
PT_MUST_USE bool pt_zarr_add_texts(const pt_node *array, pt_documents *documents, pt_error *err);

/* codecs.c: each sets the chain, the order and the shards of an array whose tiles are still its chunks. */

PT_MUST_USE bool pt_zarr_read_codecs(pt_node *array, json_object *document, pt_type cells, pt_error *err);
PT_MUST_USE bool pt_zarr2_read_codecs(pt_node *array, json_object *document, pt_dtype dtype, pt_error *err);

/* walk.c: fetching documents. */

enum { PT_ZARR_MOST_DOCUMENTS = 4 };

typedef struct pt_zarr_walk {
    pt_catalog *catalog;
    pt_source *source;
    const char *const *names; /* of the documents that a node may have */
    int name_count;
    /* Adds the node of a folder, if it is one, from the answers for those names. */
    bool (*visit)(struct pt_zarr_walk *walk, const char *path, const pt_request *answers, pt_error *err);
} pt_zarr_walk;

/* Runs requests whose `data` is NULL. The caller then calls pt_zarr_release, on failure too. */
PT_MUST_USE bool pt_zarr_run(pt_source *source, pt_request *requests, int count, pt_error *err);
void pt_zarr_release(pt_request *requests, int count);
/* Before a folder is deleted on its word, an answer has to be more than a file of that name. */
PT_MUST_USE bool pt_zarr_recognise(const pt_request *answer, pt_open_purpose purpose, bool *recognised, pt_error *err);

static inline pt_request pt_zarr_get(const char *key) {
    return (pt_request){PT_GET, key, .size = PT_MAX_DOCUMENT_BYTES};
}

/* The JSON object in an answer, or NULL for an absent one. */
PT_MUST_USE bool pt_zarr_parse(const pt_request *answer, json_object **document, pt_error *err);

/* Visits the folders in the catalog's groups, and in the groups that the visits add. */
PT_MUST_USE bool pt_zarr_walk_groups(pt_zarr_walk *walk, pt_error *err);

/* The keys of `object`, parents first and siblings together, in a list from malloc that ends in NULL. */
const char **pt_zarr_sorted_paths(json_object *object);

/* Checks a path from consolidated metadata, and adds the groups above it that the catalog lacks. */
PT_MUST_USE bool pt_zarr_add_parents(pt_catalog *catalog, const char *path, pt_error *err);

/* describe.c: completes a node from its document of version 3. */
PT_MUST_USE bool pt_zarr_describe(pt_node *node, json_object *document, pt_error *err);
bool pt_zarr_import_array(pt_catalog *catalog, const char *path, json_object *document, pt_error *err);
bool pt_zarr_is_group(json_object *document);

/* The map of paths to documents in a group's consolidated metadata, or NULL. */
json_object *pt_zarr_copies(json_object *document);

/* open.c and version2.c: each is pt_format's `open` for one version. */
bool pt_zarr3_open(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err);
bool pt_zarr2_open(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err);

/* define.c and commit.c. */
bool pt_zarr_define(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                    const pt_tiling_hint *hint, pt_error *err);
bool pt_zarr_export_array(const pt_node *array, json_object **document, pt_error *err);
bool pt_zarr_documents(const pt_catalog *catalog, pt_documents *documents, pt_error *err);

/* The document of a group without attributes; NULL when out of memory. */
json_object *pt_zarr_new_group(void);
/* The codecs of a sharded array, which take over the list of its tiles' codecs; NULL when out of memory. */
json_object *pt_zarr_shard_codecs(const pt_grid *grid, json_object *inner);
/* Sets the chunk grid and the key encoding. False when out of memory. */
PT_MUST_USE bool pt_zarr_put_chunks(json_object *document, const pt_grid *grid, char separator);

/* repack.c */
bool pt_zarr_repack(const pt_node *array, const pt_grid *grid, pt_node *repacked, pt_error *err);
bool pt_zarr_is_stale_key(const pt_node *array, const char *key);

#endif
