/* The table by which a format that keeps versions is written. Its arrays share a stack of fragments, each a box with a
 * file for every array. A job adds drafts on top, and one document commits them. Nothing here is collective, so all
 * ranks make the calls that change the catalog. */
#ifndef PT_DRAFTING_H
#define PT_DRAFTING_H

#include "drivers/format/layering.h"
#include "lib/base/buffer.h"

/* In a draft's folder from its start, and kept where a fragment carries cells that its job did not write. */
#define PT_PARTIAL_MARK "__partial"

enum { PT_STAMPED_NAME_SIZE = 96, PT_MOST_FILE_TILES = 1 << 26 };

/* A new one is partly random, so one rank makes it for all. */
typedef struct {
    char text[PT_STAMPED_NAME_SIZE];
    int64_t first, last; /* the stamps that it spans, by pt_epoch_ms */
    uint32_t version;    /* of the format, or 0 */
} pt_stamped_name;

/* What a format's own type for a fragment starts with. */
typedef struct {
    pt_stamped_name name;
    pt_box cells;
    bool is_draft; /* this job writes it, and has not committed it */
    int64_t look;  /* the number of the look at the store that first found it */
} pt_fragment_head;

/* An array's tiles in a fragment: those of the node's grid, in the order of their bytes. */
typedef struct {
    bool stored;                   /* always, but in a draft */
    int64_t count;                 /* with those that only pad a group */
    int64_t *offsets;              /* NULL until loaded; one more than `count` */
    pt_summary *summaries;         /* likewise; without markers, of the fragment's cells alone */
    int64_t *validity;             /* the offsets in a second file, where cells may be null */
    bool shared, summaries_shared; /* all ranks have them */
} pt_fragment_file;

typedef struct {
    int64_t looks;
    int64_t latest;              /* the last stamp that this job knows of, future ones included; or 0 */
    pt_stamped_name *new_schema; /* NULL, or the place for the name of a schema that is not stored yet */
    bool by_column;              /* the order of the groups in a draft's files */
} pt_stack_state;

struct pt_drafting {
    pt_stack_state (*state)(const pt_catalog *catalog);
    /* From the lowest up: the committed ones that nothing replaces, then drafts, then NULL. */
    pt_fragment_head *(*fragment)(const pt_catalog *catalog, int index);
    /* As `open`, on each rank: takes in new commits, drops replaced ones, and keeps drafts. Nodes stay as they are.
     * PT_E_CONFLICT where the dataset was replaced, or its arrays are no longer the same. */
    bool (*look)(pt_catalog *catalog, pt_source *source, pt_error *err);

    bool (*name_schema)(int64_t stamp, pt_stamped_name *name, pt_error *err);
    bool (*name_draft)(const pt_catalog *catalog, int64_t first, int64_t last, pt_stamped_name *name, pt_error *err);
    /* A draft on top of all, with no file stored. It shows only in the arrays whose files are. */
    pt_fragment_head *(*add)(pt_catalog *catalog, const pt_stamped_name *name, const pt_box *cells, pt_error *err);
    void (*drop)(pt_catalog *catalog, pt_fragment_head *fragment);
    /* After a change of `is_draft` or `stored`. */
    void (*restack)(pt_catalog *catalog);

    /* NULL where the fragment does not know the array, or when out of memory. */
    pt_fragment_file *(*file)(pt_fragment_head *fragment, const pt_node *array);
    /* The key of that file; with a NULL array, that of the fragment's folder with a final slash. */
    void (*key)(const pt_fragment_head *fragment, const pt_node *array, char *key);
    const char *metadata_name; /* in that folder, once the fragment's documents are stored */

    /* These are for the rank that leads. */

    /* The new schema, which has its name by now. */
    bool (*schema_document)(const pt_catalog *catalog, pt_documents *documents, pt_error *err);
    /* What a draft has beside its files, all of which are stored. */
    bool (*fragment_documents)(const pt_fragment_head *draft, pt_documents *documents, pt_error *err);
    /* The one document that commits these. */
    bool (*commit_document)(pt_fragment_head *const *drafts, int count, pt_documents *documents, pt_error *err);
    /* Adds entries for the attributes of a node that differ from `before`, which may be NULL. Later entries win. */
    bool (*put_changes)(pt_buffer *entries, const pt_node *node, json_object *before, pt_error *err);
    bool (*changes_document)(const pt_buffer *entries, int64_t stamp, pt_documents *documents, pt_error *err);

    /* After a commit, and so its schema, is stored. One that brings no stamp of its own gives 0. */
    void (*note_commit)(pt_catalog *catalog, int64_t stamp);
    /* Takes out of a new schema what no node of the catalog needs. */
    void (*rollback)(pt_catalog *catalog);
};

#endif
