/* Consolidating fragments. Each run of them is copied into a draft, and all are committed before any .vac is stored:
 * TileDB believes a .vac whether its fragment is there or not, and until it is stored the parts only cover their copy.
 *
 * TileDB decodes all fragments with the filters of the schema that holds at the time it reads. So to switch filters,
 * the copies end no earlier than the new schema's stamp, and take the place of all fragments that have others. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"
#include "drivers/format/tiledb/upkeep/runs.h"
#include "mpi/api/upkeep.h"

typedef struct {
    pt_tdb_run run;
    pt_tdb_fragment *draft;
} merge;

typedef struct {
    pt_upkeep *upkeep;
    pantile_dataset *dataset;
    pt_tdb_array *array;
    pt_list merges;
    pt_buffer names;    /* of the stack of fragments as the runs count it, since each look changes that */
    int64_t look;       /* the number of the one that they follow */
    int64_t reach;      /* a write up to this time would end up in the wrong place, or with the wrong filters */
    int64_t open_write; /* the stamp of the oldest, or PT_HUGE */
    int held_back;      /* fragments, by that */
} merger;

static merge *merge_at(const merger *m, int64_t index) {
    return (merge *)m->merges.entries + index;
}

static bool look(const merger *m, int64_t *open_write, pt_error *err) {
    pt_upkeep *u = m->upkeep;
    bool ok = pt_upkeep_look(u, err) &&
              pt_team_follow(u->team, u->team->rank != 0 || pt_tdb_oldest_open_write(&u->keeper, open_write, err), err);
    pt_team_broadcast(u->team, open_write, sizeof *open_write);
    return ok;
}

/* The time of the last commit, or just after that of the schema. */
static bool change_codec(const merger *m, pt_error *err) {
    const pt_team *team = m->upkeep->team;
    int64_t stamp = m->array->schema->name.last + 1;
    for (int i = 0; i < m->array->count; i++) stamp = pt_max(stamp, m->array->fragments[i]->name.last);
    pt_tdb_name name = {0};
    bool ok = pt_tdb_name_make(&name, stamp, stamp, 0, false, err);
    pt_team_broadcast(team, &name, sizeof name);
    if (!pt_team_agree(team, ok && pt_tdb_recode(&m->dataset->catalog, &m->upkeep->options, &name, err), err))
        return false;
    return !m->array->schema_is_new || m->open_write == PT_HUGE ||
           pt_fail(err, PT_E_CONFLICT,
                   "%s cannot get another codec while the write stamped %" PRId64
                   " is not committed; if its job has died, vacuum with older_than",
                   m->dataset->store->name, m->open_write);
}

static bool has_other_filters(const merger *m, const pt_tdb_run *run) {
    for (int i = run->start; i < run->end; i++)
        if (!pt_tdb_codes_alike(m->array->fragments[i]->schema, m->array->schema)) return true;
    return false;
}

/* A copy lacks attributes that the array has dropped, so it must not show at the times that had them. */
static bool has_other_attributes(const merger *m, const pt_tdb_run *run) {
    for (int i = run->start; i < run->end; i++) {
        const pt_tdb_schema *schema = m->array->fragments[i]->schema;
        for (int k = 0; schema != m->array->schema && k < schema->attribute_count; k++)
            if (pt_tdb_position_in(m->array->schema, &schema->attributes[k]) < 0) return true;
    }
    return false;
}

static bool plan(merger *m, pt_error *err) {
    const pt_tdb_array *array = m->array;
    int present = array->schema_is_new ? array->count
                                       : pt_tdb_count_before(array->fragments, array->count, m->upkeep->keeper.now + 1);
    int count = pt_tdb_count_before(array->fragments, present, m->open_write);
    m->held_back = present - count;
    m->look = array->looks;
    m->reach = array->schema_is_new ? PT_HUGE - 1 : -1;
    for (int i = 0; i < count; i++) pt_buffer_put(&m->names, &array->fragments[i]->name, sizeof(pt_tdb_name));
    for (pt_tdb_run run = {0}; run.end < count;) {
        if (!pt_tdb_longest_run(array->fragments, count, run.end, &run, err)) return false;
        bool switches = has_other_filters(m, &run);
        if (run.end - run.start == 1 && !switches) continue;
        merge *added = pt_list_add(&m->merges, 1, err);
        if (!added) return false;
        added->run = run;
        if (switches || has_other_attributes(m, &run)) added->run.last = pt_max(run.last, array->schema->name.last);
        m->reach = pt_max(m->reach, run.last);
    }
    return !m->names.failed || pt_fail_memory(err);
}

/* They stay the merger's. */
static pt_buffer parts_of(const merger *m, const pt_tdb_run *run) {
    return (pt_buffer){m->names.bytes + run->start * PT_SIZEOF(pt_tdb_name),
                       .size = (run->end - run->start) * PT_SIZEOF(pt_tdb_name)};
}

/* With NULL, shows all again. */
static void show_only(const merger *m, const merge *one) {
    for (int i = 0; i < m->array->count; i++) {
        pt_tdb_fragment *fragment = m->array->fragments[i];
        fragment->left_out = one && fragment != one->draft && (i < one->run.start || i >= one->run.end);
    }
    pt_tdb_restack(&m->dataset->catalog);
}

static bool copy_runs(const merger *m, pt_error *err) {
    bool ok = true;
    for (int64_t i = 0; ok && i < m->merges.count; i++) {
        merge *one = merge_at(m, i);
        if (!pt_fragment_begin(m->dataset, one->run.first, one->run.last, &one->run.cells, &one->draft, err))
            return false;
        show_only(m, one);
        ok = pt_fragment_complete(m->dataset, one->draft, err);
        show_only(m, NULL);
    }
    return ok;
}

/* Fails where the fragments are no longer all there, or something has come between or below them. */
static bool check_undisturbed(const merger *m, pt_error *err) {
    int64_t open_write = 0, missing = m->names.size / PT_SIZEOF(pt_tdb_name);
    if (!look(m, &open_write, err)) return false;
    bool disturbed = open_write <= m->reach;
    for (int i = 0; i < m->array->count && !m->array->fragments[i]->is_draft; i++) {
        const pt_tdb_fragment *fragment = m->array->fragments[i];
        missing -= pt_tdb_is_among(&m->names, &fragment->name);
        disturbed |= fragment->look > m->look && fragment->name.first <= m->reach;
    }
    return (!missing && !disturbed) ||
           pt_fail(err, PT_E_CONFLICT, "%s was not consolidated, as another job has changed it meanwhile; try again",
                   m->dataset->store->name);
}

static bool prepare(const merger *m, pt_error *err) {
    pt_error cause;
    bool ok = copy_runs(m, err);
    /* Another job's vacuum shows as a missing file. */
    if (!ok && !check_undisturbed(m, &cause) && cause.status == PT_E_CONFLICT) *err = cause;
    ok = ok && pt_versions_claim(m->dataset, err) && check_undisturbed(m, err);
    for (int64_t i = 0; ok && i < m->merges.count; i++)
        ok = pt_fragment_check_intact(m->dataset, merge_at(m, i)->draft, err);
    return ok;
}

/* On rank 0. */
static bool commit(const merger *m, pt_error *err) {
    const pt_tdb_keeper *keeper = &m->upkeep->keeper;
    pt_documents schema = {0};
    pt_buffer copies = {0};
    for (int64_t i = 0; i < m->merges.count; i++)
        pt_buffer_put(&copies, &merge_at(m, i)->draft->name, sizeof(pt_tdb_name));
    bool ok = !m->array->schema_is_new || (pt_tdb_schema_document(&m->dataset->catalog, &schema, err) &&
                                           pt_store_documents(m->upkeep->own.engine, m->dataset->store, &schema, err));
    if (ok && m->merges.count == 1)
        ok = pt_tdb_store_object(keeper, PT_TDB_MARKER, &merge_at(m, 0)->draft->name, &(pt_buffer){0}, err);
    if (ok && m->merges.count > 1) ok = pt_tdb_store_list(keeper, PT_TDB_COMMITS, NULL, &copies, err);
    for (int64_t i = 0; ok && i < m->merges.count; i++) {
        pt_buffer parts = parts_of(m, &merge_at(m, i)->run);
        ok = pt_tdb_store_list(keeper, PT_TDB_REPLACED, &merge_at(m, i)->draft->name, &parts, err);
    }
    pt_documents_free(&schema);
    free(copies.bytes);
    return ok || pt_fail_in(err, "consolidate again to finish");
}

static bool run_merges(const merger *m, pt_error *err) {
    const pt_team *team = m->upkeep->team;
    bool ready = prepare(m, err), ok = ready && pt_team_follow(team, team->rank != 0 || commit(m, err), err);
    for (int64_t i = 0; i < m->merges.count && merge_at(m, i)->draft; i++) {
        pt_tdb_fragment *draft = merge_at(m, i)->draft;
        if (ok) pt_fragment_settle(m->dataset, draft, false);
        if (!ok && ready) pt_tdb_drop(&m->dataset->catalog, draft); /* its commit may stand */
        if (!ready) pt_fragment_discard(m->dataset, draft);
    }
    pt_versions_release(m->dataset);
    return ok;
}

static void report(const merger *m) {
    pt_tdb_keeper *keeper = &m->upkeep->keeper;
    int parts = 0, merged = 0, rewritten = 0;
    for (int64_t i = 0; i < m->merges.count; i++) {
        int count = merge_at(m, i)->run.end - merge_at(m, i)->run.start;
        parts += count > 1 ? count : 0;
        ++*(count > 1 ? &merged : &rewritten);
    }
    if (m->array->schema_is_new) pt_tdb_say(keeper, "schema: the codec is now %s", m->upkeep->options.codec);
    if (merged) pt_tdb_say(keeper, "fragments: merged %d into %d", parts, merged);
    if (rewritten) pt_tdb_say(keeper, "fragments: rewrote %d", rewritten);
    if (m->held_back)
        pt_tdb_say(keeper, "fragments: %d left as they are, since the write stamped %" PRId64 " is not committed",
                   m->held_back, m->open_write);
}

static bool check_writable(const pantile_dataset *dataset, pt_error *err) {
    for (int i = 0; i < dataset->catalog.count; i++) {
        const pt_error *refusal = dataset->catalog.nodes[i]->unreadable;
        if (refusal) *err = *refusal;
        if (refusal || !pt_dataset_check_writable(dataset, i, err)) return false;
    }
    return true;
}

bool pt_merge_fragments(pt_upkeep *u, pt_error *err) {
    bool recodes = *u->options.codec;
    if (!check_writable(u->dataset, err)) {
        pt_tdb_say(&u->keeper, "fragments: left as they are: %s", err->text);
        return u->options.mode == PT_MODE_ALL && !recodes;
    }
    pt_pool uncounted = {.limit = PT_HUGE};
    merger m = {u, u->dataset, pt_versions_array(u->dataset), .merges = PT_LIST_OF(merge, &uncounted)};
    bool ok = look(&m, &m.open_write, err) && (!recodes || change_codec(&m, err)) &&
              pt_team_agree(u->team, plan(&m, err), err) &&
              ((!m.merges.count && !m.array->schema_is_new) || run_merges(&m, err));
    if (ok) report(&m);
    if (!ok) pt_tdb_rollback(&u->dataset->catalog);
    m.array->schema_is_new = false;
    pt_list_free(&m.merges);
    free(m.names.bytes);
    return ok;
}
