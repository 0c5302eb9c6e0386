/* One file of array metadata in place of many. Entries are kept as they are stored, and so are deletions. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/json.h"
#include "drivers/format/tiledb/upkeep/keeper.h"

static bool take_entries(const pt_tdb_object *object, pt_bytes bytes, void *latest, pt_error *err) {
    (void)object;
    pt_tdb_cursor file = pt_tdb_cursor_of(bytes);
    pt_buffer content = {0};
    bool ok = pt_tdb_generic_parse(&file, PT_MAX_DOCUMENT_BYTES, &content, err);
    pt_tdb_entry entry;
    for (pt_tdb_cursor cursor = {content.bytes, .left = content.size};
         ok && cursor.left && (ok = pt_tdb_entry_parse(&cursor, &entry, err));) {
        char *key = strndup((const char *)entry.key.bytes, (size_t)entry.key.size);
        if (key) json_object_object_del(latest, key); /* the order counts where two keys give one attribute */
        ok = (key && pt_json_put(latest, key,
                                 json_object_new_string_len((const char *)entry.whole.bytes, (int)entry.whole.size))) ||
             pt_fail_memory(err);
        free(key);
    }
    free(content.bytes);
    return ok;
}

static bool merge_files(pt_keeper *keeper, const pt_tdb_object *const *files, int64_t count, pt_buffer *merged,
                        pt_error *err) {
    json_object *latest = json_object_new_object();
    if (!latest) return pt_fail_memory(err);
    bool ok = pt_tdb_folder_get(&keeper->folder, keeper->source, files, count, take_entries, latest, err);
    pt_buffer content = {0};
    json_object_iter entry;
    json_object_object_foreachC(latest, entry) {
        pt_buffer_put(&content, json_object_get_string(entry.val), json_object_get_string_len(entry.val));
    }
    merged->failed = content.failed;
    pt_tdb_generic_put(merged, (pt_bytes){content.bytes, content.size});
    free(content.bytes);
    json_object_put(latest);
    return ok;
}

/* The lowest that show and end before a time. As with fragments, those of one first time stay together. */
static int64_t choose_files(const pt_keeper *keeper, int64_t before, const pt_tdb_object **files) {
    const pt_tdb_commits *all = &keeper->folder.metadata;
    int64_t count = 0;
    for (const pt_tdb_commit *file = all->at; file && file < all->at + all->count; file++) {
        if (file->replaced <= keeper->now) continue;
        if (file->name.last >= before) {
            while (count && files[count - 1]->name.first == file->name.first) count--;
            break;
        }
        files[count++] = pt_tdb_object_find(&keeper->folder, PT_TDB_METADATA, &file->name);
    }
    return count;
}

static bool replace_files(pt_keeper *keeper, const pt_tdb_object *const *files, int64_t count, pt_error *err) {
    pt_buffer names = {0}, merged = {0};
    int64_t last = 0;
    for (int64_t i = 0; i < count; i++) {
        pt_buffer_put(&names, &files[i]->name, sizeof files[i]->name);
        last = pt_max(last, files[i]->name.last);
    }
    pt_tdb_name name;
    bool ok = merge_files(keeper, files, count, &merged, err) &&
              pt_tdb_name_make(&name, files[0]->name.first, last, 0, false, err) &&
              pt_tdb_store_object(keeper, PT_TDB_METADATA, &name, &merged, err) &&
              pt_tdb_store_list(keeper, PT_TDB_METADATA_REPLACED, &name, &names, err);
    pt_tdb_say(keeper, "array_meta: merged %" PRId64 " into 1", count);
    free(names.bytes);
    free(merged.bytes);
    return ok;
}

/* A write that is not committed yet may still store attributes under its stamp. */
bool pt_tdb_consolidate_metadata(pt_keeper *keeper, pt_error *err) {
    int64_t open_write;
    if (!pt_tdb_oldest_open_write(keeper, &open_write, err)) return false;
    const pt_tdb_object **files = calloc((size_t)keeper->folder.metadata.count + 1, sizeof(pt_tdb_object *));
    if (!files) return pt_fail_memory(err);
    int64_t count = choose_files(keeper, pt_min(open_write, keeper->now + 1), files);
    bool ok = count < 2 || replace_files(keeper, files, count, err);
    free(files);
    return ok;
}

bool pt_tdb_vacuum_metadata(pt_keeper *keeper, pt_error *err) {
    pt_buffer keys = {0};
    int64_t removed = 0;
    for (int64_t i = 0; i < keeper->folder.metadata.count; i++) {
        const pt_tdb_commit *file = &keeper->folder.metadata.at[i];
        if (file->replaced > keeper->now) continue;
        pt_tdb_doom_object(&keys, PT_TDB_METADATA, &file->name);
        removed++;
    }
    if (removed) pt_tdb_say(keeper, "array_meta: removed %" PRId64, removed);
    if (!pt_remove_keys(keeper->source, &keys, 0, 1, err)) return false;
    pt_tdb_doom_lists(keeper, PT_TDB_METADATA_REPLACED, &keys);
    return pt_remove_keys(keeper->source, &keys, 0, 1, err);
}
