/* What the files of the writer share. */
#ifndef PT_TILEDB_WRITE_H
#define PT_TILEDB_WRITE_H

#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"

/* After its length in a field of `size` bytes. */
static inline void pt_tdb_put_text(pt_buffer *buffer, const char *text, int size) {
    pt_tdb_put_field(buffer, strlen(text), size);
    pt_buffer_put(buffer, text, (int64_t)strlen(text));
}

/* As a generic tile. */
void pt_tdb_put_tile(pt_buffer *file, const pt_buffer *content);
PT_MUST_USE bool pt_tdb_add_tile(pt_documents *documents, const char *key, const pt_buffer *content, pt_error *err);
/* Frees the content. */
PT_MUST_USE bool pt_tdb_add_document(pt_documents *documents, const char *key, pt_buffer *content, pt_error *err);

/* Puts a copy that can be changed on top of a latest schema that is stored. */
PT_MUST_USE bool pt_tdb_renew_schema(pt_tdb_array *array, pt_error *err);

/* Entries of pt_drafting. */
void pt_tdb_roll_schema_back(pt_catalog *catalog);
PT_MUST_USE bool pt_tdb_schema_document(const pt_catalog *catalog, pt_documents *documents, pt_error *err);
PT_MUST_USE bool pt_tdb_fragment_documents(const pt_fragment_head *draft, pt_documents *documents, pt_error *err);
PT_MUST_USE bool pt_tdb_commit_document(pt_fragment_head *const *drafts, int count, pt_documents *documents,
                                        pt_error *err);
PT_MUST_USE bool pt_tdb_put_changes(pt_buffer *entries, const pt_node *node, json_object *before, pt_error *err);
PT_MUST_USE bool pt_tdb_changes_document(const pt_buffer *entries, int64_t stamp, pt_documents *documents,
                                         pt_error *err);

#endif
