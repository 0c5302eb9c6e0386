/* Consolidating fragments. The format plans runs of them, all ranks copy each into a draft, and rank 0 commits those
 * under the lease, unless another job has come between. */
#include <inttypes.h>

#include "mpi/api/upkeep.h"

typedef struct {
    pt_upkeep *upkeep;
    pantile_dataset *dataset;
    const pt_drafting *drafting;
    const pt_keeping *keeping;
    pt_keeper *keeper;
    pt_fragment_run *runs;
    int64_t count;
} merger;

static bool has_new_schema(const merger *m) {
    return pt_versions_state(m->dataset).new_schema != NULL;
}

static bool look(const merger *m, int64_t *open_write, pt_error *err) {
    const pt_team *team = m->upkeep->team;
    bool ok = pt_upkeep_look(m->upkeep, err) &&
              pt_team_follow(team, team->rank != 0 || m->keeping->oldest_open_write(m->keeper, open_write, err), err);
    pt_team_broadcast(team, open_write, sizeof *open_write);
    return ok;
}

static bool change_codec(const merger *m, int64_t open_write, pt_error *err) {
    const pt_team *team = m->upkeep->team;
    pt_stamped_name name = {0};
    bool ok = m->drafting->name_schema(m->keeping->recoding_stamp(m->keeper), &name, err);
    pt_team_broadcast(team, &name, sizeof name);
    if (!pt_team_agree(team, ok && m->keeping->recode(&m->dataset->catalog, &m->upkeep->options, &name, err), err))
        return false;
    return !has_new_schema(m) || open_write == PT_HUGE ||
           pt_fail(err, PT_E_CONFLICT,
                   "%s cannot get another codec while the write stamped %" PRId64
                   " is not committed; if its job has died, vacuum with older_than",
                   m->dataset->store->name, open_write);
}

static bool copy_runs(const merger *m, pt_error *err) {
    bool ok = true;
    for (int64_t i = 0; ok && i < m->count; i++) {
        pt_fragment_run *run = &m->runs[i];
        if (!pt_fragment_begin(m->dataset, run->first, run->last, &run->cells, &run->draft, err)) return false;
        m->keeping->show_only(m->keeper, run);
        ok = pt_fragment_complete(m->dataset, run->draft, err);
        m->keeping->show_only(m->keeper, NULL);
    }
    return ok;
}

static bool check_undisturbed(const merger *m, pt_error *err) {
    int64_t open_write = 0;
    if (!look(m, &open_write, err)) return false;
    return !m->keeping->is_disturbed(m->keeper, open_write) ||
           pt_fail(err, PT_E_CONFLICT, "%s was not consolidated, as another job has changed it meanwhile; try again",
                   m->dataset->store->name);
}

static bool prepare(const merger *m, pt_error *err) {
    pt_error cause;
    bool ok = copy_runs(m, err);
    /* Another job's vacuum shows as a missing file. */
    if (!ok && !check_undisturbed(m, &cause) && cause.status == PT_E_CONFLICT) *err = cause;
    ok = ok && pt_versions_claim(m->dataset, err) && check_undisturbed(m, err);
    for (int64_t i = 0; ok && i < m->count; i++) ok = pt_fragment_check_intact(m->dataset, m->runs[i].draft, err);
    return ok;
}

/* On rank 0. */
static bool commit(const merger *m, pt_error *err) {
    pt_documents schema = {0};
    bool ok = !has_new_schema(m) || (m->drafting->schema_document(&m->dataset->catalog, &schema, err) &&
                                     pt_store_documents(m->upkeep->own.engine, m->dataset->store, &schema, err));
    pt_documents_free(&schema);
    return (ok && m->keeping->commit_runs(m->keeper, err)) || pt_fail_in(err, "consolidate again to finish");
}

static bool merge_runs(const merger *m, pt_error *err) {
    const pt_team *team = m->upkeep->team;
    bool ready = prepare(m, err), ok = ready && pt_team_follow(team, team->rank != 0 || commit(m, err), err);
    for (int64_t i = 0; i < m->count && m->runs[i].draft; i++) {
        pt_fragment_head *draft = m->runs[i].draft;
        if (ok) pt_fragment_settle(m->dataset, draft, false);
        if (!ok && ready) m->drafting->drop(&m->dataset->catalog, draft); /* its commit may stand */
        if (!ready) pt_fragment_discard(m->dataset, draft);
    }
    pt_versions_release(m->dataset);
    return ok;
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
        u->keeping->say(u->keeper, "fragments: left as they are: %s", err->text);
        return u->options.mode == PT_MODE_ALL && !recodes;
    }
    merger m = {u, u->dataset, pt_drafting_of(u->dataset), u->keeping, .keeper = u->keeper};
    int64_t open_write = 0;
    bool ok = look(&m, &open_write, err) && (!recodes || change_codec(&m, open_write, err)) &&
              pt_team_agree(u->team, m.keeping->plan_runs(m.keeper, open_write, &m.runs, &m.count, err), err) &&
              ((!m.count && !has_new_schema(&m)) || merge_runs(&m, err));
    if (!ok) {
        m.drafting->rollback(&u->dataset->catalog);
        return false;
    }
    m.keeping->report_runs(m.keeper, u->options.codec);
    m.drafting->note_commit(&u->dataset->catalog, 0);
    return true;
}
