/* An array's commits for programs; docs/history.md lists their members. A commit is all that has the same two times. */
#include <stdlib.h>
#include <time.h>

#include "drivers/format/json.h"
#include "drivers/format/tiledb/internal.h"
#include "drivers/format/tiledb/upkeep/keeper.h"

typedef struct {
    const pt_tdb_name *name;
    pt_tdb_kind kind;
    const pt_box *cells; /* of a fragment */
} event;

typedef struct {
    int64_t at;
    json_object *commits;
} wish;

static int compare_events(const void *a, const void *b) {
    const pt_tdb_name *x = ((const event *)a)->name, *y = ((const event *)b)->name;
    if (x->last != y->last) return pt_compare(x->last, y->last);
    if (x->first != y->first) return pt_compare(y->first, x->first);
    const pt_box *p = ((const event *)a)->cells, *q = ((const event *)b)->cells;
    int order = (p != NULL) - (q != NULL);
    for (int d = 0; !order && p && d < p->ndim; d++) order = pt_compare(p->low[d], q->low[d]);
    for (int d = 0; !order && p && d < p->ndim; d++) order = pt_compare(p->high[d], q->high[d]);
    return order;
}

static pt_phrase in_utc(int64_t time) {
    pt_phrase phrase = {""};
    struct tm parts;
    if (gmtime_r(&(time_t){time / 1000}, &parts)) strftime(phrase.text, sizeof phrase.text, "%FT%T", &parts);
    pt_text_append(phrase.text, sizeof phrase.text, ".%03dZ", (int)(time % 1000));
    return phrase;
}

static bool add_region(json_object *regions, const pt_box *cells) {
    int64_t count[PT_MAX_DIMS];
    pt_box_extent(cells, count);
    json_object *region = json_object_new_object();
    return pt_json_push(regions, region) && pt_json_put(region, "start", pt_json_from_shape(cells->ndim, cells->low)) &&
           pt_json_put(region, "count", pt_json_from_shape(cells->ndim, count));
}

static bool add_commit(json_object *commits, const event *events, const event *end) {
    json_object *commit = json_object_new_object();
    bool ok = pt_json_push(commits, commit) && pt_json_put(commit, "time", json_object_new_int64(events->name->last)) &&
              pt_json_put(commit, "utc", json_object_new_string(in_utc(events->name->last).text)) &&
              pt_json_put(commit, "first", json_object_new_int64(events->name->first)) &&
              pt_json_put(commit, "regions", json_object_new_array());
    bool attributes = false, schema = false;
    for (const event *one = events; ok && one < end; one++) {
        attributes |= one->kind == PT_TDB_METADATA;
        schema |= one->kind == PT_TDB_SCHEMA;
        if (one->cells && (one == events || compare_events(one - 1, one)))
            ok = add_region(pt_json_member(commit, "regions"), one->cells);
    }
    return ok && pt_json_put(commit, "attributes", json_object_new_boolean(attributes)) &&
           pt_json_put(commit, "schema", json_object_new_boolean(schema));
}

/* Judging a time goes through the whole folder. A span whose last inner time can be read has lost nothing. */
static int64_t find_last_loss(const pt_tdb_folder *folder, const event *events, int64_t count) {
    for (const event *one = events + count - 1; one >= events; one--)
        if (one->name->first < one->name->last && pt_tdb_vacuumed_span(folder, one->name->last - 1))
            return one->name->last - 1;
    return -1;
}

static bool add_commits(const pt_tdb_folder *folder, event *events, int64_t count, const wish *w) {
    qsort(events, (size_t)count, sizeof *events, compare_events);
    int64_t last_loss = find_last_loss(folder, events, count);
    for (int64_t start = 0, end = 0; start < count; start = end) {
        const pt_tdb_name *name = events[start].name;
        while (end < count && events[end].name->last == name->last && events[end].name->first == name->first) end++;
        if (name->last > w->at || (name->last <= last_loss && pt_tdb_vacuumed_span(folder, name->last))) continue;
        if (!add_commit(w->commits, events + start, events + end)) return false;
    }
    return true;
}

static bool tell(pt_tdb_folder *folder, pt_source *source, void *user, pt_error *err) {
    pt_tdb_footers footers;
    bool ok = pt_tdb_footers_read(&footers, folder, source, PT_HUGE, true, err);
    event *events = calloc((size_t)(footers.count + folder->count + 1), sizeof *events);
    int64_t count = 0;
    for (; events && count < footers.count; count++)
        events[count] = (event){&footers.at[count]->head.name, PT_TDB_MARKER, &footers.at[count]->head.cells};
    for (const pt_tdb_object *object = folder->objects; ok && events && object < folder->objects + folder->count;
         object++)
        if (object->kind == PT_TDB_SCHEMA || object->kind == PT_TDB_METADATA)
            events[count++] = (event){&object->name, .kind = object->kind};
    ok = ok && ((events && add_commits(folder, events, count, user)) || pt_fail_memory(err));
    free(events);
    pt_tdb_footers_free(&footers);
    return ok;
}

bool pt_tdb_history(pt_source *source, int64_t at, json_object *commits, pt_error *err) {
    pt_tdb_folder folder;
    bool ok = pt_tdb_folder_read(&folder, source, tell, &(wish){at, commits}, err);
    pt_tdb_folder_free(&folder);
    return ok;
}
