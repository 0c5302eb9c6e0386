/* A format describes and lays out tiles. It has no threads, no MPI calls and no read loop of its own. */
#ifndef PT_FORMAT_H
#define PT_FORMAT_H

#include "drivers/format/catalog.h"
#include "drivers/store/store.h"
#include "lib/geometry/tiling.h"

/* Where a format gets its metadata. One rank asks the store, and the others are given the same answers, so `open`
 * must make the same requests in the same order for the same answers. */
typedef struct pt_source {
    const pt_store *store; /* for naming objects in messages */
    int64_t at;            /* in `open`: PT_AUTO, or the time as of which a versioned array is wanted */
    /* Runs PT_GET and PT_LIST requests side by side. The caller frees `data` that it left NULL, on failure too. */
    bool (*run)(struct pt_source *source, pt_request *requests, int count, pt_error *err);

    /* A format whose metadata is too large to repeat has the one rank digest it, and shares the result. */
    bool leads;
    /* On that rank: runs requests of any kind, of which the others hear nothing. */
    bool (*run_alone)(struct pt_source *source, pt_request *requests, int count, pt_error *err);
    /* In `open`: that rank gives bytes from malloc, and the others get a copy. Each frees its own. */
    bool (*share)(struct pt_source *source, uint8_t **bytes, int64_t *size, pt_error *err);
} pt_source;

typedef enum {
    PT_OPEN_TO_READ,
    PT_OPEN_TO_WRITE,
    PT_OPEN_AFTER_KILL,  /* to write, where the last writer died inside a commit */
    PT_OPEN_TO_RECOGNISE /* only `recognised` matters */
} pt_open_purpose;

/* Files that are to be one dataset. */
typedef struct {
    const char *keys; /* on the rank that leads: each ends in a zero byte */
    int64_t size;
    bool sifts;         /* they were found and not named, so they are put in order, and strangers are left out */
    const char *concat; /* the coordinate to join arrays along, or "" for that of the record dimension */
} pt_files;

enum { PT_ABSENT = -1, PT_WHOLE_OBJECT = -2 };

/* A tile's bytes in its group's object. */
typedef struct {
    int64_t offset;
    int64_t size; /* or PT_ABSENT, or PT_WHOLE_OBJECT where only a get will tell the size and whether it exists */
} pt_extent;

/* What a search of an array's index gives for a tile. */
typedef struct {
    pt_extent extent;
    uint64_t version; /* of its object when that was opened */
    unsigned variant; /* for the array's decoder; without one, a bit for each step of the chain that was left out */
} pt_found;

/* A tile that has been stored at the end of its dataset's one object, where no index has it yet. */
typedef struct {
    int position; /* of its array in the catalog */
    int64_t tile[PT_MAX_DIMS];
    pt_extent extent;
} pt_placed;

/* What a commit adds to such an object. */
typedef struct {
    const pt_placed *tiles; /* no two are the same tile; sorted by array, and then in row-major order */
    int64_t count;
    int64_t end; /* the first byte that is free: before the commit, and after it */
    /* The object is new and not yet in its place, so a kill can harm nothing. No tile can be read back, and its first
     * PT_HEAD_ROOM bytes were left free. */
    bool fresh;
    bool stands;   /* set once a kill would no longer undo the commit */
    bool in_doubt; /* set where a failed commit could not be taken back */
} pt_addition;

enum { PT_HEAD_ROOM = 4096 };

/* Metadata to store. */
typedef struct {
    char *key; /* from malloc, as the bytes are */
    uint8_t *bytes;
    int64_t size;
    bool early; /* it has to be stored before the commit point */
} pt_document;

typedef struct {
    pt_document *at;
    int count, capacity;
} pt_documents;

typedef struct pt_layering pt_layering;
typedef struct pt_columns pt_columns;
typedef struct pt_summary_blocks pt_summary_blocks;

/* The variant of a tile whose layers have been made into plain cells. */
#define PT_FLAT 0x80000000U

/* Errors from the calls that take a pt_source name the object. To the others the engine adds its name. */
typedef struct {
    const char *name, *suffix;         /* the suffix is NULL for a format that cannot be written */
    const char *const *other_suffixes; /* NULL, or up to a NULL */
    const char *lacks;                 /* NULL, or the library without which this build can only recognise it */

    /* Fills the empty catalog. Where the store does not hold this format it succeeds with `recognised` false.
     * A damaged dataset fails with `recognised` true. */
    bool (*open)(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err);
    /* NULL, or a cheap look that comes before any `open` where no suffix tells the format. It leaves `recognised` as it
     * is for what it does not find. */
    bool (*open_bare)(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err);
    /* NULL, or opens many files as one dataset, and checks each of them whenever it is used. The catalog stays empty
     * where sifting leaves none. */
    bool (*open_files)(pt_catalog *catalog, pt_source *source, const pt_files *files, pt_error *err);
    /* With that: the keys of an opened dataset's files in turn, then NULL. */
    const char *(*file)(const pt_catalog *catalog, int index);
    /* NULL where suffixes tell whether a folder holds such files. Otherwise, on the rank that leads, it judges the
     * `listing` of the folder's top, which it may replace by one of more files. `claims` comes true unless an
     * earlier format has the folder. */
    bool (*claim_folder)(pt_source *source, pt_request *listing, bool *claims, pt_error *err);
    /* NULL, or adds what is particular to the format to an array's description. False when out of memory. */
    bool (*describe)(const pt_node *array, json_object *description);

    /* Reading. The key, of less than PT_MAX_KEY bytes, names the object that holds a group. */
    void (*key)(const pt_node *array, const int64_t *group, char *key);
    bool (*check_index)(const pt_node *array, const uint8_t *index, pt_error *err);
    /* `index` is the checked index of the tile's group, from an object of `object_size` bytes, or NULL for arrays
     * without indexes. The extent lies inside that object. */
    bool (*locate)(const pt_node *array, const int64_t *tile, const uint8_t *index, int64_t object_size,
                   pt_extent *extent, pt_error *err);

    /* In place of `locate` for an array that is `searched`: on the rank that leads, finds tiles by their numbers. */
    bool (*find)(const pt_node *array, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                 pt_error *err);
    /* NULL, or what takes the place of all these, and of the calls below that store tiles and documents. */
    const pt_layering *layering;
    const pt_columns *columns; /* or NULL */
    /* On the rank that leads: all the cells of an array of text. NULL where the format has none. */
    bool (*read_texts)(const pt_node *array, pt_source *source, pt_texts *texts, pt_error *err);

    /* Writing. `define` completes a new node, last in the catalog, or refuses what the format cannot hold. An array
     * comes with its type, shape, dimension names and attributes; `fill` is what was asked for, or NULL. */
    bool (*define)(pt_catalog *catalog, pt_node *node, const pt_value *fill, const pt_options *options,
                   const pt_tiling_hint *hint, pt_error *err);
    /* Refuses a new shape that the format cannot take. NULL where it takes any. */
    bool (*check_shape)(const pt_node *array, const int64_t *shape, pt_error *err);
    /* Refuses new attributes of a node that it cannot take. NULL where it takes any. */
    bool (*check_attributes)(const pt_catalog *catalog, const pt_node *node, json_object *attributes, pt_error *err);
    /* What a commit stores for the dirty nodes, in order. Storing the first one is the commit point. */
    bool (*documents)(const pt_catalog *catalog, pt_documents *documents, pt_error *err);
    bool has_groups;   /* and attributes; without, a dataset is one array at the root */
    bool needs_names;  /* its root cannot be an array */
    bool json_numbers; /* readers take its attributes' numbers as doubles, whatever types they were given */
    bool one_object;   /* a dataset is one object, and not a folder */
    /* With groups: the names of a node's documents, up to a NULL. Every node that is written has the first. */
    const char *const *document_names;
    const char *root_folder; /* NULL, or the folder without whose objects there is no dataset */

    /* Either each group is an object, which one rank writes whole: */
    void (*index_clear)(const pt_node *array, uint8_t *index);
    void (*index_put)(const pt_node *array, uint8_t *index, const int64_t *tile, pt_extent extent);
    void (*index_seal)(const pt_node *array, uint8_t *index);
    const pt_summary_blocks *summary_blocks; /* or NULL */
    /* The group that a key, relative to the array's path, stands for; false for any other key. */
    bool (*parse_key)(const pt_node *array, const char *key, int64_t *group);
    /* The array in a grid with other groups, none of whose keys is one of its own. `repacked` shares all with it but
     * `native`, which the caller frees after a success. NULL where the format cannot. */
    bool (*repack)(const pt_node *array, const pt_grid *grid, pt_node *repacked, pt_error *err);
    /* With `repack`: whether such a relative key is that of an earlier or an unfinished packing. */
    bool (*is_stale_key)(const pt_node *array, const char *key);
    /* All that another process needs to write an array's groups, which the caller releases, on failure too; and that
     * array in an empty catalog. NULL where the format cannot. */
    bool (*export_array)(const pt_node *array, json_object **description, pt_error *err);
    bool (*import_array)(pt_catalog *catalog, const char *path, json_object *description, pt_error *err);

    /* or all ranks share one object, of this size, and patch tiles in where `locate` says. A document is then
     * patched in at its start. NULL for the first kind. */
    int64_t (*shared_size)(const pt_node *array);

    /* or ranks pack tiles at the end of one object, from the catalog's `end` on. On the rank that leads, this then
     * enters them, and the dirty nodes, in its metadata, durably and atomically. It takes the place of `documents`.
     * The tiles are durable already. After a failure that does not stand, the object is as it was, up to `end`. */
    bool (*add)(pt_catalog *catalog, pt_source *source, pt_addition *addition, pt_error *err);
} pt_format;

/* The formats of this build in turn, then NULL. */
const pt_format *pt_format_at(int index);

/* Likewise those with `open_files`, in the order in which they are tried. */
const pt_format *pt_format_of_files(int index);

/* Whether a name ends in one of the format's suffixes, in any case. */
bool pt_format_has_suffix(const pt_format *format, const char *name);

/* The format for a new dataset: the one named, or with "" the one of the URI's suffix, in any case. */
const pt_format *pt_format_for(const char *name, const char *uri, pt_error *err);

/* Copies the key and the bytes. */
PT_MUST_USE bool pt_documents_add(pt_documents *documents, const char *key, const void *bytes, int64_t size,
                                  pt_error *err);
void pt_documents_free(pt_documents *documents);

#endif
