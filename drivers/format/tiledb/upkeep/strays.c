/* The folders of fragments, as against their commits. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"
#include "drivers/format/tiledb/upkeep/keeper.h"

static bool is_fragment_file(const char *file) {
    static const char *const patterns[] = {"a[0-9]*.tdb", "a[0-9]*.slices", PT_TDB_FRAGMENT_METADATA, PT_PARTIAL_MARK};
    for (int i = 0; i < PT_COUNT(patterns); i++)
        if (strlen(file) < 32 && !fnmatch(patterns[i], file, FNM_PATHNAME)) return true;
    return false;
}

/* What follows the folder in an entry such as "NAME/a0.tdb", or NULL. */
static const char *parse_entry(const char *entry, pt_tdb_name *name) {
    const char *slash = strchr(entry, '/');
    return slash && pt_tdb_name_parse(name, entry, (size_t)(slash - entry)) ? slash + 1 : NULL;
}

bool pt_tdb_is_among(const pt_buffer *names, const pt_tdb_name *name) {
    return names->size &&
           bsearch(name, names->bytes, (size_t)names->size / sizeof *name, sizeof *name, pt_tdb_name_compare);
}

static bool note_time(const pt_keeper *keeper, pt_tdb_stray *stray, const char *file, pt_error *err) {
    char key[PT_TDB_KEY_SIZE];
    pt_tdb_fragment_key(&stray->name, -1, file, key);
    uint8_t byte;
    /* A range of an empty object is refused without its time. */
    bool is_mark = !strchr(file, '.');
    pt_request get = {PT_GET, key, .size = is_mark ? PT_KIB : 1, .data = is_mark ? NULL : &byte};
    bool ok = keeper->source->run(keeper->source, &get, 1, err);
    stray->modified = pt_max(stray->modified, get.modified);
    if (is_mark) free(get.data);
    return ok;
}

static bool examine(const pt_keeper *keeper, pt_tdb_stray *stray, bool with_times, pt_error *err) {
    char key[PT_TDB_KEY_SIZE];
    snprintf(key, sizeof key, "__fragments/%s", stray->name.text);
    pt_request list = {PT_LIST, .key = key};
    bool ok = keeper->source->run(keeper->source, &list, 1, err);
    stray->is_foreign = list.moved > 0;
    for (const char *file = NULL; ok && (file = pt_next_name(list.data, list.moved, file));) {
        if (!is_fragment_file(file)) continue;
        stray->is_foreign = false;
        ok = !with_times || note_time(keeper, stray, file, err);
    }
    free(list.data);
    return ok;
}

bool pt_tdb_find_strays(const pt_keeper *keeper, bool with_times, pt_buffer *strays, pt_error *err) {
    pt_buffer named = {0};
    int64_t count;
    const pt_tdb_object *lists = pt_tdb_objects_of(&keeper->folder, PT_TDB_REPLACED, &count);
    for (int64_t i = 0; i < count; i++) pt_buffer_put(&named, lists[i].names, lists[i].count * PT_SIZEOF(pt_tdb_name));
    if (named.size)
        qsort(named.bytes, (size_t)named.size / sizeof(pt_tdb_name), sizeof(pt_tdb_name), pt_tdb_name_compare);
    bool ok = !named.failed || pt_fail_memory(err);
    for (const char *entry = NULL; ok && (entry = pt_next_name(keeper->entries.data, keeper->entries.moved, entry));) {
        pt_tdb_stray stray = {0};
        if (!parse_entry(entry, &stray.name) || pt_tdb_commit_find(&keeper->folder.fragments, &stray.name)) continue;
        stray.was_replaced = pt_tdb_is_among(&named, &stray.name);
        stray.modified = stray.name.last;
        ok = stray.was_replaced || examine(keeper, &stray, with_times, err);
        pt_buffer_put(strays, &stray, sizeof stray);
    }
    free(named.bytes);
    return ok && (!strays->failed || pt_fail_memory(err));
}

/* And not a consolidation, whose times are those of its parts. Pantile's writers give up a stamp that a commit has. */
static bool is_write(const pt_tdb_folder *folder, const pt_tdb_name *name) {
    for (int64_t i = 0; pt_tdb_name_has_id(name, PT_TDB_OWN_ID) && i < folder->fragments.count; i++)
        if (folder->fragments.at[i].name.first <= name->first && name->last <= folder->fragments.at[i].name.last)
            return false;
    return name->first == name->last;
}

bool pt_tdb_oldest_open_write(const pt_keeper *keeper, int64_t *stamp, pt_error *err) {
    pt_buffer found = {0};
    bool ok = pt_tdb_find_strays(keeper, false, &found, err);
    const pt_tdb_stray *strays = (const pt_tdb_stray *)found.bytes;
    *stamp = PT_HUGE;
    for (int64_t i = 0; i < found.size / PT_SIZEOF(*strays); i++)
        if (!strays[i].was_replaced && !strays[i].is_foreign && is_write(&keeper->folder, &strays[i].name))
            *stamp = pt_min(*stamp, strays[i].name.first);
    free(found.bytes);
    return ok;
}

/* A listing of a fragment's own folder would follow a link to it. */
bool pt_tdb_find_remains(const pt_keeper *keeper, const pt_buffer *names, pt_remains *remains, pt_error *err) {
    pt_request list = {PT_LIST_ALL, .key = "__fragments"};
    bool ok = names->failed ? pt_fail_memory(err) : !names->size || keeper->source->run(keeper->source, &list, 1, err);
    for (const char *entry = NULL; ok && (entry = pt_next_name(list.data, list.moved, entry));) {
        pt_tdb_name name;
        const char *file = parse_entry(entry, &name);
        if (file && is_fragment_file(file) && pt_tdb_is_among(names, &name))
            pt_tdb_doom(strchr(file, '.') ? &remains->files : &remains->marks, "__fragments/%s", entry);
    }
    for (int64_t i = 0; !keeper->store->part_size && i < names->size / PT_SIZEOF(pt_tdb_name); i++)
        pt_tdb_doom(&remains->folders, "__fragments/%s", ((const pt_tdb_name *)names->bytes)[i].text);
    free(list.data);
    return ok;
}
