#include "drivers/format/tiledb/upkeep/keeper.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/removal.h"
#include "drivers/format/tiledb/internal.h"

void pt_tdb_say(pt_keeper *keeper, const char *format, ...) {
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    pt_text_append(keeper->report, sizeof keeper->report, "%s\n", line);
}

bool pt_tdb_store(const pt_keeper *keeper, const char *key, pt_bytes bytes, pt_error *err) {
    if (bytes.size > PT_MAX_DOCUMENT_BYTES) {
        pt_error_set(err, PT_E_LIMIT, "it would be larger than the limit of %s; consolidate and vacuum fragments first",
                     pt_phrase_size(PT_MAX_DOCUMENT_BYTES).text);
        return pt_store_blame(keeper->store, key, err);
    }
    pt_request put = {PT_FINISH, key, keeper->store->ops->upload_new(keeper->store, key), .size = bytes.size,
                      .data = (uint8_t *)bytes.bytes};
    bool ok = put.upload ? keeper->source->run_alone(keeper->source, &put, 1, err) : pt_fail_memory(err);
    keeper->store->ops->upload_free(put.upload);
    return ok;
}

bool pt_tdb_store_object(const pt_keeper *keeper, pt_tdb_kind kind, const pt_tdb_name *name, pt_buffer *content,
                         pt_error *err) {
    char key[PT_TDB_KEY_SIZE];
    pt_tdb_object_key(&(pt_tdb_object){*name, .kind = kind}, key);
    bool ok = content->failed ? pt_fail_memory(err)
                              : pt_tdb_store(keeper, key, (pt_bytes){content->bytes, content->size}, err);
    free(content->bytes);
    *content = (pt_buffer){0};
    return ok;
}

bool pt_tdb_store_list(const pt_keeper *keeper, pt_tdb_kind kind, const pt_tdb_name *own, const pt_buffer *names,
                       pt_error *err) {
    const pt_tdb_name *all = (const pt_tdb_name *)names->bytes;
    pt_tdb_name span = {.first = PT_HUGE};
    pt_buffer lines = {.failed = names->failed};
    for (int64_t i = 0; i < names->size / PT_SIZEOF(*all); i++) {
        char line[PT_TDB_KEY_SIZE];
        if (kind == PT_TDB_COMMITS || kind == PT_TDB_IGNORED)
            pt_tdb_marker_key(&all[i], line);
        else
            snprintf(line, sizeof line, "/%s/%s", kind == PT_TDB_REPLACED ? "__fragments" : "__meta", all[i].text);
        pt_buffer_put(&lines, line, (int64_t)strlen(line));
        pt_tdb_put_field(&lines, '\n', 1);
        span.first = pt_min(span.first, all[i].first);
        span.last = pt_max(span.last, all[i].last);
    }
    bool ok = (own || pt_tdb_name_make(&span, span.first, span.last, PT_TDB_WRITTEN_VERSION, false, err)) &&
              pt_tdb_store_object(keeper, kind, own ? own : &span, &lines, err);
    free(lines.bytes);
    return ok;
}

void pt_tdb_doom(pt_buffer *keys, const char *format, ...) {
    char key[PT_MAX_KEY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(key, sizeof key, format, arguments);
    va_end(arguments);
    pt_list_key(keys, key);
}

void pt_tdb_doom_object(pt_buffer *keys, pt_tdb_kind kind, const pt_tdb_name *name) {
    char key[PT_TDB_KEY_SIZE];
    pt_tdb_object_key(&(pt_tdb_object){*name, .kind = kind}, key);
    pt_list_key(keys, key);
}
