/* Which fragments are committed, and which of them a consolidated one stands for. */
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"

static bool ends_with(const char *text, size_t length, const char *ending) {
    return length >= strlen(ending) && !memcmp(text + length - strlen(ending), ending, strlen(ending));
}

/* A line is a path, which older formats start at the root of their store. Only its last part counts. */
static bool parse_line(const char *line, size_t length, pt_tdb_name *name) {
    while (length && line[length - 1] == '/') length--;
    const char *slash = memrchr(line, '/', length), *start = slash ? slash + 1 : line;
    const char *dot = memchr(start, '.', (size_t)(line + length - start));
    return pt_tdb_name_parse(name, start, (size_t)((dot ? dot : line + length) - start));
}

static bool take_lines(const pt_tdb_object *listed, pt_bytes bytes, void *user, pt_error *err) {
    pt_tdb_object *object = (pt_tdb_object *)listed;
    pt_tdb_cursor cursor = pt_tdb_cursor_of(bytes);
    pt_buffer names = {0};
    int64_t last = -1;
    bool sound = true;
    while (sound && cursor.left) {
        const char *line = (const char *)cursor.at, *end = memchr(line, '\n', (size_t)cursor.left);
        size_t length = end ? (size_t)(end - line) : 0;
        pt_tdb_name name;
        sound = parse_line(line, length, &name) && pt_tdb_take(&cursor, length + 1);
        last = pt_max(last, name.last);
        bool is_marker = ends_with(line, length, ".wrt") || ends_with(line, length, ".ok");
        /* Deletes and updates are conditions on sparse arrays. */
        bool is_condition = ends_with(line, length, ".del") || ends_with(line, length, ".upd");
        if (!is_condition) pt_buffer_put(&names, &name, sizeof name);
        if (object->kind != PT_TDB_COMMITS) continue;
        sound = sound && (is_marker || (is_condition && pt_tdb_take(&cursor, pt_tdb_field(&cursor, 8))));
    }
    pt_tdb_folder *folder = user;
    folder->latest = pt_max(folder->latest, last);
    object->names = (pt_tdb_name *)names.bytes;
    object->count = names.size / PT_SIZEOF(pt_tdb_name);
    if (names.failed) return pt_fail_memory(err);
    if (sound && (object->kind != PT_TDB_COMMITS || last >= object->name.last)) return true;
    folder->stale = true; /* TileDB writes these in place */
    return pt_fail(err, PT_E_DAMAGED, "the list of commits is damaged or cut short");
}

static bool get_lines(pt_tdb_folder *folder, pt_source *source, pt_error *err) {
    const pt_tdb_object **wanted = calloc((size_t)folder->count + 1, sizeof(pt_tdb_object *));
    if (!wanted) return pt_fail_memory(err);
    int64_t count = 0;
    for (int64_t i = 0; i < folder->count; i++) {
        pt_tdb_kind kind = folder->objects[i].kind;
        if (kind == PT_TDB_COMMITS || kind == PT_TDB_IGNORED || kind == PT_TDB_REPLACED ||
            kind == PT_TDB_METADATA_REPLACED)
            wanted[count++] = &folder->objects[i];
    }
    bool ok = pt_tdb_folder_get(folder, source, wanted, count, take_lines, folder, err);
    free(wanted);
    return ok;
}

pt_tdb_commit *pt_tdb_commit_find(const pt_tdb_commits *commits, const pt_tdb_name *name) {
    if (!commits->at) return NULL;
    return bsearch(name, commits->at, (size_t)commits->count, sizeof *commits->at, pt_tdb_name_compare);
}

static void add_commit(pt_buffer *all, const pt_tdb_name *name, bool has_marker, bool is_bundled) {
    pt_buffer_put(all, &(pt_tdb_commit){*name, has_marker, is_bundled, INT64_MAX}, sizeof(pt_tdb_commit));
}

/* The objects of kind `single`, and the names in those of kind `several`, each once. */
static bool gather(const pt_tdb_folder *folder, pt_tdb_kind single, pt_tdb_kind several, pt_tdb_commits *commits,
                   pt_error *err) {
    pt_buffer all = {0};
    for (int64_t i = 0; i < folder->count; i++) {
        const pt_tdb_object *object = &folder->objects[i];
        if (object->kind == single) add_commit(&all, &object->name, true, false);
        for (int64_t k = 0; object->kind == several && k < object->count; k++)
            add_commit(&all, &object->names[k], false, true);
    }
    pt_tdb_commit *at = commits->at = (pt_tdb_commit *)all.bytes;
    int64_t count = all.size / PT_SIZEOF(*at);
    if (count) qsort(at, (size_t)count, sizeof *at, pt_tdb_name_compare);
    for (int64_t i = 0; i < count; i++) {
        if (!commits->count || pt_tdb_name_compare(&at[commits->count - 1], &at[i])) at[commits->count++] = at[i];
        at[commits->count - 1].has_marker |= at[i].has_marker;
        at[commits->count - 1].is_bundled |= at[i].is_bundled;
    }
    return !all.failed || pt_fail_memory(err);
}

static void apply_ignores(pt_tdb_folder *folder) {
    pt_tdb_commits *commits = &folder->fragments;
    int64_t count, kept = 0;
    const pt_tdb_object *lists = pt_tdb_objects_of(folder, PT_TDB_IGNORED, &count);
    if (!commits->at) return;
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < lists[i].count; k++) {
            pt_tdb_commit *commit = pt_tdb_commit_find(commits, &lists[i].names[k]);
            if (commit) commit->is_bundled = false;
        }
    for (int64_t i = 0; i < commits->count; i++)
        if (commits->at[i].has_marker || commits->at[i].is_bundled) commits->at[kept++] = commits->at[i];
    commits->count = kept;
}

/* A .vac counts while its own fragment is committed, or after a later .vac has had that vacuumed. */
static bool apply_vacuums(pt_tdb_folder *folder, pt_tdb_kind kind, pt_tdb_commits *commits, pt_error *err) {
    pt_tdb_commits named = {0};
    int64_t count;
    const pt_tdb_object *lists = pt_tdb_objects_of(folder, kind, &count);
    bool ok = gather(folder, kind, kind, &named, err);
    for (int64_t i = 0; ok && i < count; i++) {
        const pt_tdb_name *own = &lists[i].name;
        if (!pt_tdb_commit_find(commits, own) && !pt_tdb_commit_find(&named, own)->is_bundled) continue;
        for (int64_t k = 0; k < lists[i].count; k++) {
            pt_tdb_commit *commit = pt_tdb_commit_find(commits, &lists[i].names[k]);
            if (commit && pt_tdb_name_compare(commit, own)) commit->replaced = pt_min(commit->replaced, own->last);
        }
    }
    free(named.at);
    return ok;
}

bool pt_tdb_resolve_commits(pt_tdb_folder *folder, pt_source *source, pt_error *err) {
    if (!get_lines(folder, source, err) || !gather(folder, PT_TDB_MARKER, PT_TDB_COMMITS, &folder->fragments, err) ||
        !gather(folder, PT_TDB_METADATA, PT_TDB_METADATA, &folder->metadata, err))
        return false;
    apply_ignores(folder);
    return apply_vacuums(folder, PT_TDB_REPLACED, &folder->fragments, err) &&
           apply_vacuums(folder, PT_TDB_METADATA_REPLACED, &folder->metadata, err);
}

static bool has_span(const pt_tdb_name *name, const pt_tdb_name *span) {
    return name->first == span->first && name->last == span->last;
}

/* Without a .vac, either that has gone with the parts, or it is yet to be written and they reach both ends. */
static bool has_parts(const pt_tdb_folder *folder, pt_tdb_kind kind, const pt_tdb_commits *commits,
                      const pt_tdb_name *span, int64_t at) {
    int64_t count;
    const pt_tdb_object *lists = pt_tdb_objects_of(folder, kind, &count);
    bool listed = false, starts = false, ends = false;
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; has_span(&lists[i].name, span) && k < lists[i].count; k++) {
            const pt_tdb_name *part = &lists[i].names[k];
            if (part->first <= at && !pt_tdb_commit_find(commits, part)) return false;
            listed |= part->first == span->first;
        }
    for (int64_t i = 0; !listed && i < commits->count; i++) {
        const pt_tdb_name *part = &commits->at[i].name;
        starts |= part->first == span->first && part->last < span->last;
        ends |= part->last == span->last && part->first > span->first;
    }
    return listed || (starts && ends);
}

static const pt_tdb_name *find_span(const pt_tdb_folder *folder, pt_tdb_kind kind, const pt_tdb_commits *commits,
                                    int64_t at) {
    for (int64_t i = 0; i < commits->count; i++) {
        const pt_tdb_name *span = &commits->at[i].name;
        if (span->first > at || at >= span->last || (i && has_span(&commits->at[i - 1].name, span))) continue;
        if (!has_parts(folder, kind, commits, span, at)) return span;
    }
    return NULL;
}

const pt_tdb_name *pt_tdb_vacuumed_span(const pt_tdb_folder *folder, int64_t at) {
    const pt_tdb_name *span = find_span(folder, PT_TDB_REPLACED, &folder->fragments, at);
    return span ? span : find_span(folder, PT_TDB_METADATA_REPLACED, &folder->metadata, at);
}
