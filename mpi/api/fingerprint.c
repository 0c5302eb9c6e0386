/* A digest of where an array is, of what it is, and of the versions that the store gives its objects. */
#include <stdlib.h>

#include "drivers/format/columns.h"
#include "drivers/format/json.h"
#include "mpi/api/upkeep.h"
#include "mpi/api/where.h"
#include "mpi/engine/requests.h"
#include "mpi/engine/source.h"

enum { AT_ONCE = 256, MOST_GROUPS = 1 << 22 };

typedef struct {
    pantile_dataset *dataset;
    int64_t allowance; /* of requests; below 0 once they are too many */
    uint64_t digest;
    int count;
    pt_request probes[AT_ONCE];
    char keys[AT_ONCE][PT_MAX_KEY];
    uint8_t bytes[AT_ONCE];
} survey;

static void add(survey *s, const void *bytes, size_t size) {
    s->digest = pt_digest(s->digest, bytes, size);
}

static bool add_json(survey *s, json_object *value, pt_error *err) {
    const char *text = pt_json_text(value, false);
    s->digest = pt_digest_text(s->digest, text);
    return text || pt_fail_memory(err);
}

static bool run_probes(survey *s, pt_error *err) {
    bool ok = pt_run_requests(&s->dataset->context->engine, s->dataset->store, s->probes, s->count, err);
    for (int i = 0; i < s->count; i++) add(s, &s->probes[i].version, sizeof s->probes[i].version);
    s->count = 0;
    return ok;
}

/* Neighbouring groups that share an object count once. With `asks` false it only counts. */
static bool walk_objects(survey *s, const pt_array *array, pt_box groups, bool asks, pt_error *err) {
    int64_t at[PT_MAX_DIMS];
    char key[PT_MAX_KEY], last[PT_MAX_KEY] = "/";
    if (pt_box_cells(&groups) > MOST_GROUPS) s->allowance = -1;
    for (bool more = pt_box_first(&groups, at); more && s->allowance >= 0; more = pt_box_next(&groups, at)) {
        array->format->key(array->node, at, key);
        if (!strcmp(key, last)) continue;
        memcpy(last, key, strlen(key) + 1);
        s->allowance -= !asks;
        if (!asks) continue;
        memcpy(s->keys[s->count], key, strlen(key) + 1);
        s->digest = pt_digest_text(s->digest, key);
        s->probes[s->count] = (pt_request){PT_GET, s->keys[s->count], .size = 1, .data = &s->bytes[s->count]};
        if (++s->count == AT_ONCE && !run_probes(s, err)) return false;
    }
    return run_probes(s, err);
}

static bool add_array(survey *s, const pt_array *array, pt_error *err) {
    const pt_node *node = array->node;
    const pt_view *view = &array->view;
    size_t size = (size_t)view->ndim * sizeof(int64_t);
    s->digest = pt_digest_text(s->digest, node->path);
    s->digest = pt_digest_text(s->digest, pt_chain_describe(&node->chain).text);
    const int64_t *lists[] = {view->start, view->step, view->length, node->grid.tile, node->grid.group};
    for (int i = 0; i < PT_COUNT(lists); i++) add(s, lists[i], size);
    int64_t facts[] = {node->type, view->hidden, array->reduced};
    add(s, facts, sizeof facts);
    add(s, node->fill.bytes, (size_t)pt_type_size(node->type));
    if (!add_json(s, node->attributes, err)) return false;
    pt_box cells, groups = {0};
    pt_view_box(view, &cells);
    if (array->format->layering || !pt_box_cells(&cells)) return true;
    pt_view_groups(view, &node->grid, &cells, &groups);
    bool one_object = array->format->one_object && !pt_format_is_table(array->format);
    for (int d = 0; one_object && d < groups.ndim; d++) groups.high[d] = groups.low[d] + 1;
    return walk_objects(s, array, groups, false, err) && walk_objects(s, array, groups, true, err);
}

/* Nothing that a commit of a versioned array stored is ever changed. */
static bool add_history(survey *s, pt_error *err) {
    const pantile_dataset *dataset = s->dataset;
    pt_own_source own = pt_source_alone(&dataset->context->engine, dataset->store);
    json_object *commits = json_object_new_array();
    bool ok = (commits || pt_fail_memory(err)) && pt_read_history(dataset, &own.source, commits, err) &&
              add_json(s, commits, err);
    json_object_put(commits);
    return ok;
}

static bool take_fingerprint(const pantile_array *handle, const pt_array *array, int64_t most, uint64_t *fingerprint,
                             pt_error *err) {
    survey *s = calloc(1, sizeof *s);
    if (!s) return pt_fail_memory(err);
    s->dataset = handle->dataset;
    s->allowance = most;
    s->digest = pt_digest_text(0, array->store->location);
    int64_t facts[] = {handle->reduces, handle->reduction.statistic, handle->reduction.ddof, handle->raw,
                       array->where ? (int64_t)array->where->digest : 0};
    add(s, facts, sizeof facts);
    bool ok = add_array(s, array, err) && (!array->format->layering || add_history(s, err));
    for (int k = 1; ok && array->where && k < array->where->count; k++)
        ok = add_array(s, &array->where->operands[k].array, err);
    *fingerprint = s->allowance < 0 ? 0 : s->digest | 1;
    free(s);
    return ok;
}

pantile_status pantile_fingerprint(pantile_array *handle, int64_t most, uint64_t *fingerprint) {
    if (!handle) return pt_missing("array");
    PT_TRACE_CALL(handle->dataset->context);
    pantile_dataset *dataset = handle->dataset;
    pt_engine *engine = &dataset->context->engine;
    pt_error err;
    pt_array array;
    uint64_t found = 0;
    bool ok = fingerprint ? pt_array_resolve(handle, &array, &err)
                          : pt_fail(&err, PT_E_ARGUMENT, "the place for the fingerprint is NULL");
    if (ok && dataset->writable)
        ok = pt_fail(&err, PT_E_STATE, "%s: a fingerprint needs a dataset that is open for reading",
                     dataset->store->name);
    pt_argument arguments[] = {{"array", pt_array_digest(handle)}, {"most", (uint64_t)most}};
    ok = pt_settle(dataset->context, "fingerprint", ok, arguments, PT_COUNT(arguments), NULL, 0, &err) && ok &&
         pt_brief_store(engine, dataset->store, &err) &&
         pt_team_follow(&engine->team, engine->team.rank != 0 || take_fingerprint(handle, &array, most, &found, &err),
                        &err);
    if (ok) pt_team_broadcast(&engine->team, &found, sizeof found);
    if (ok) *fingerprint = found;
    return pt_conclude(ok, &err);
}
