/* Names, and the objects that commit fragments. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "drivers/format/tiledb/write/write.h"

bool pt_tdb_name_make(pt_tdb_name *name, int64_t first, int64_t last, uint32_t version, bool sliced, pt_error *err) {
    uint64_t id;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        return pt_fail(err, PT_E_IO, "no random bytes for a name: %s", strerror(errno));
    *name = (pt_tdb_name){"", first, last, version};
    pt_text_append(name->text, sizeof name->text, "__%" PRId64 "_%" PRId64 "_%s%016" PRIx64, first, last,
                   sliced ? PT_TDB_SLICED_ID : PT_TDB_OWN_ID "00", id);
    if (version) pt_text_append(name->text, sizeof name->text, "_%" PRIu32, version);
    return true;
}

bool pt_tdb_add_document(pt_documents *documents, const char *key, pt_buffer *content, pt_error *err) {
    bool ok = content->failed ? pt_fail_memory(err)
                              : pt_documents_add(documents, key, content->size ? content->bytes : (const uint8_t *)"",
                                                 content->size, err);
    free(content->bytes);
    *content = (pt_buffer){0};
    return ok;
}

void pt_tdb_put_tile(pt_buffer *file, const pt_buffer *content) {
    file->failed |= content->failed;
    pt_tdb_generic_put(file, (pt_bytes){content->bytes, content->size});
}

bool pt_tdb_add_tile(pt_documents *documents, const char *key, const pt_buffer *content, pt_error *err) {
    pt_buffer file = {0};
    pt_tdb_put_tile(&file, content);
    return pt_tdb_add_document(documents, key, &file, err);
}

bool pt_tdb_commit_document(pt_fragment_head *const *drafts, int count, pt_documents *documents, pt_error *err) {
    char key[PT_MAX_KEY];
    pt_buffer lines = {0};
    pt_tdb_object bundle = {drafts[0]->name, .kind = PT_TDB_COMMITS};
    pt_tdb_marker_key(&bundle.name, key);
    if (count == 1) return pt_tdb_add_document(documents, key, &lines, err);
    int64_t first = INT64_MAX, last = 0;
    for (int i = 0; i < count; i++) {
        first = pt_min(first, drafts[i]->name.first);
        last = pt_max(last, drafts[i]->name.last);
    }
    if (!pt_tdb_name_make(&bundle.name, first, last, bundle.name.version, false, err)) return false;
    for (int i = 0; i < count; i++) {
        pt_tdb_marker_key(&drafts[i]->name, key);
        pt_buffer_put(&lines, key, (int64_t)strlen(key));
        pt_buffer_put(&lines, "\n", 1);
    }
    pt_tdb_object_key(&bundle, key);
    return pt_tdb_add_document(documents, key, &lines, err);
}
