/* One .meta in place of a request for each fragment's footer. It only saves requests, so any may go at any time. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"
#include "drivers/format/tiledb/upkeep/keeper.h"

enum { WORD = 8, COUNT_SIZE = 4 };

bool pt_tdb_footers_read(pt_tdb_footers *footers, pt_tdb_folder *folder, pt_source *source, int64_t at,
                         bool and_replaced, pt_error *err) {
    *footers = (pt_tdb_footers){.at = calloc((size_t)folder->fragments.count + 1, sizeof(pt_tdb_fragment *))};
    if (!footers->at) return pt_fail_memory(err);
    for (int64_t i = 0; i < folder->fragments.count; i++) {
        const pt_tdb_commit *commit = &folder->fragments.at[i];
        if (and_replaced ? commit->name.last > at : !pt_tdb_is_visible(commit, at)) continue;
        pt_tdb_fragment *fragment = calloc(1, sizeof *fragment);
        if (!fragment) return pt_fail_memory(err);
        fragment->head.name = commit->name;
        footers->at[footers->count++] = fragment;
    }
    int64_t count;
    const pt_tdb_object *schemas = pt_tdb_objects_of(folder, PT_TDB_SCHEMA, &count);
    if (!count) return pt_fail(err, PT_E_CONFLICT, "%s was removed after it was opened", source->store->name);
    return pt_tdb_schema_named(&footers->schemas, folder, source, &schemas[count - 1].name, err) &&
           pt_tdb_read_footers(&footers->schemas, folder, source, footers->at, footers->count, err);
}

void pt_tdb_footers_free(pt_tdb_footers *footers) {
    for (int64_t i = 0; i < footers->count; i++) pt_tdb_fragment_free(footers->at[i]);
    for (pt_tdb_schema *schema = footers->schemas.schema, *earlier; schema; schema = earlier) {
        earlier = schema->earlier;
        pt_tdb_schema_free(schema);
    }
    free(footers->at);
    *footers = (pt_tdb_footers){0};
}

/* Goes through the .meta files, and finds for each fragment that shows the fullest one that has its footer. */
typedef struct {
    const pt_keeper *keeper;
    struct {
        const pt_tdb_object *bundle;
        int64_t fullness;
    } * best; /* for each committed fragment */
} census;

/* Counts those that show in a table of fragments, and with `fullness` makes the bundle theirs where it is better. */
static int64_t visit_table(const census *c, const pt_tdb_object *bundle, pt_tdb_cursor table, int64_t fullness) {
    const pt_tdb_commits *commits = &c->keeper->folder.fragments;
    int64_t shown = 0;
    for (uint64_t left = pt_tdb_field(&table, COUNT_SIZE); left && !table.overrun; left--) {
        uint64_t length = pt_tdb_field(&table, WORD);
        const char *text = (const char *)pt_tdb_take(&table, length);
        pt_tdb_name name;
        const pt_tdb_commit *commit = pt_tdb_take(&table, WORD) && pt_tdb_name_parse(&name, text, length)
                                          ? pt_tdb_commit_find(commits, &name)
                                          : NULL;
        if (!commit || commit->replaced <= c->keeper->now) continue;
        shown++;
        if (fullness <= c->best[commit - commits->at].fullness) continue;
        c->best[commit - commits->at].bundle = bundle;
        c->best[commit - commits->at].fullness = fullness;
    }
    return shown;
}

static bool take_bundle(const pt_tdb_object *bundle, pt_bytes bytes, void *user, pt_error *err) {
    pt_tdb_cursor file = pt_tdb_cursor_of(bytes);
    pt_buffer content = {0};
    bool ok = pt_tdb_generic_parse(&file, 4 * PT_MAX_DOCUMENT_BYTES, &content, err);
    pt_tdb_cursor table = {content.bytes, .left = content.size};
    if (ok) visit_table(user, bundle, table, visit_table(user, bundle, table, 0));
    free(content.bytes);
    return ok;
}

static bool take_census(pt_keeper *keeper, census *c, pt_error *err) {
    *c = (census){keeper, calloc((size_t)keeper->folder.fragments.count + 1, sizeof *c->best)};
    int64_t count;
    const pt_tdb_object *bundle = pt_tdb_objects_of(&keeper->folder, PT_TDB_FOOTERS, &count);
    bool ok = c->best || pt_fail_memory(err);
    for (; ok && count--; bundle++)
        ok = pt_tdb_folder_get(&keeper->folder, keeper->source, &bundle, 1, take_bundle, c, err);
    return ok;
}

/* A count, each fragment's name and the offset of its footer, and the footers, each with its length after it. */
static bool store_bundle(pt_keeper *keeper, const pt_tdb_footers *footers, pt_error *err) {
    pt_buffer content = {0}, file = {0};
    int64_t offset = COUNT_SIZE, last = 0;
    for (int64_t i = 0; i < footers->count; i++)
        offset += WORD + (int64_t)strlen(footers->at[i]->head.name.text) + WORD;
    pt_tdb_put_field(&content, (uint64_t)footers->count, COUNT_SIZE);
    for (int64_t i = 0; i < footers->count; i++) {
        const pt_tdb_name *name = &footers->at[i]->head.name;
        pt_tdb_put_field(&content, strlen(name->text), WORD);
        pt_buffer_put(&content, name->text, (int64_t)strlen(name->text));
        pt_tdb_put_field(&content, (uint64_t)offset, WORD);
        offset += footers->at[i]->footer.size + WORD;
        last = pt_max(last, name->last);
    }
    for (int64_t i = 0; i < footers->count; i++) {
        pt_buffer_put(&content, footers->at[i]->footer.bytes, footers->at[i]->footer.size);
        pt_tdb_put_field(&content, (uint64_t)footers->at[i]->footer.size, WORD);
    }
    pt_tdb_name name;
    pt_tdb_say(keeper, "fragment_meta: gathered %" PRId64 " footers in one file", footers->count);
    bool ok = pt_tdb_name_make(&name, footers->at[0]->head.name.first, last, PT_TDB_WRITTEN_VERSION, false, err);
    file.failed = content.failed;
    if (ok) pt_tdb_generic_put(&file, (pt_bytes){content.bytes, content.size});
    free(content.bytes);
    return ok && pt_tdb_store_object(keeper, PT_TDB_FOOTERS, &name, &file, err);
}

bool pt_tdb_consolidate_footers(pt_keeper *keeper, pt_error *err) {
    census c;
    bool ok = take_census(keeper, &c, err);
    int64_t shown = 0, fullest = 1;
    for (int64_t i = 0; ok && i < keeper->folder.fragments.count; i++) {
        shown += pt_tdb_is_visible(&keeper->folder.fragments.at[i], keeper->now);
        fullest = pt_max(fullest, c.best[i].fullness);
    }
    free(c.best);
    if (!ok || shown <= fullest) return ok;
    pt_tdb_footers footers;
    ok = pt_tdb_footers_read(&footers, &keeper->folder, keeper->source, keeper->now, false, err) &&
         store_bundle(keeper, &footers, err);
    pt_tdb_footers_free(&footers);
    return ok;
}

bool pt_tdb_vacuum_footers(pt_keeper *keeper, pt_error *err) {
    census c;
    bool ok = take_census(keeper, &c, err);
    pt_buffer keys = {0};
    int64_t count, removed = 0;
    const pt_tdb_object *bundles = pt_tdb_objects_of(&keeper->folder, PT_TDB_FOOTERS, &count);
    for (int64_t i = 0; ok && i < count; i++) {
        bool needed = false;
        for (int64_t k = 0; !needed && k < keeper->folder.fragments.count; k++)
            needed = c.best[k].bundle == &bundles[i];
        if (!needed) pt_tdb_doom_object(&keys, PT_TDB_FOOTERS, &bundles[i].name);
        removed += !needed;
    }
    free(c.best);
    if (removed) pt_tdb_say(keeper, "fragment_meta: removed %" PRId64, removed);
    if (!ok || !pt_remove_keys(keeper->source, &keys, 0, 1, err)) return false;
    if (removed && removed == count && !keeper->store->part_size) pt_tdb_doom(&keys, "__fragment_meta");
    return pt_remove_keys(keeper->source, &keys, 0, 1, err);
}
