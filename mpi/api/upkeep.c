/* Consolidating and vacuuming a versioned array, mode by mode. The lease is held while commits change, and not while
 * cells are copied or removed, so writers wait only for moments. */
#include "mpi/api/upkeep.h"

#include <stdlib.h>

#include "mpi/api/drafts.h"
#include "mpi/engine/requests.h"

typedef bool chore(pt_tdb_keeper *keeper, pt_error *err);

typedef struct {
    const char *call;
    pt_option_scope scope;
    bool (*fragments)(pt_upkeep *upkeep, pt_error *err);
    chore *chores[PT_MODE_ARRAY_META + 1]; /* of the other modes */
} task;

static bool look_at_folder(pt_upkeep *u, pt_error *err) {
    return pt_brief_store(u->own.engine, u->dataset->store, err) &&
           pt_team_follow(u->team, u->team->rank != 0 || pt_tdb_keeper_look(&u->keeper, err), err);
}

bool pt_upkeep_look(pt_upkeep *upkeep, pt_error *err) {
    return look_at_folder(upkeep, err) && pt_versions_look(upkeep->dataset, err);
}

static bool do_chore(pt_upkeep *u, chore *work, pt_error *err) {
    bool ok = pt_versions_claim(u->dataset, err) && look_at_folder(u, err) &&
              pt_team_follow(u->team, u->team->rank != 0 || work(&u->keeper, err), err);
    pt_versions_release(u->dataset);
    return ok;
}

/* Rank 0 has the keys. */
static bool remove_on_all(pt_upkeep *u, pt_buffer *keys, pt_error *err) {
    const pt_writers *writers = &u->own.engine->writers;
    int64_t size = keys->size;
    pt_team_broadcast(u->team, &size, sizeof size);
    if (u->team->rank != 0) pt_buffer_put(keys, NULL, size);
    if (!pt_team_agree(u->team, !keys->failed || pt_fail_memory(err), err)) return false;
    pt_team_broadcast(u->team, keys->bytes, size);
    int turn = pt_writer_turn(writers, u->team->rank);
    return pt_team_agree(u->team, turn < 0 || pt_tdb_remove(&u->keeper, keys, turn, writers->count, err), err);
}

/* The marks go under the lease, so a job that is still at work on a stray learns of it before it commits. */
static bool vacuum_fragments(pt_upkeep *u, pt_error *err) {
    pt_tdb_remains remains = {0};
    bool ok = pt_versions_claim(u->dataset, err) && look_at_folder(u, err) &&
              pt_team_follow(u->team,
                             u->team->rank != 0 ||
                                 (pt_tdb_retire_fragments(&u->keeper, u->options.older_than, &remains, err) &&
                                  pt_tdb_remove(&u->keeper, &remains.marks, 0, 1, err)),
                             err);
    pt_versions_release(u->dataset);
    ok = ok && pt_brief_store(u->own.engine, u->dataset->store, err) && remove_on_all(u, &remains.files, err) &&
         remove_on_all(u, &remains.folders, err) && remove_on_all(u, &remains.lists, err);
    pt_tdb_remains_free(&remains);
    return ok;
}

static bool run_modes(pt_upkeep *u, const task *t, pt_error *err) {
    pantile_dataset *dataset = u->dataset;
    u->keeper = (pt_tdb_keeper){&u->own.source, dataset->store, pt_versions_array(dataset), .now = pt_epoch_ms()};
    pt_team_broadcast(u->team, &u->keeper.now, sizeof u->keeper.now);
    bool ok = pt_background_check(dataset, err) && pt_background_drain(dataset, err);
    for (int mode = PT_MODE_FRAGMENTS; ok && mode < PT_COUNT(t->chores); mode++)
        if (u->options.mode == PT_MODE_ALL || u->options.mode == mode)
            ok = mode == PT_MODE_FRAGMENTS ? t->fragments(u, err) : do_chore(u, t->chores[mode], err);
    /* The dataset must not go on reading what has just been removed. */
    pt_error later;
    return pt_versions_look(dataset, ok ? err : &later) && ok;
}

static bool check_state(const pantile_dataset *dataset, pt_error *err) {
    if (!pt_check_versioned(dataset, err) || !pt_dataset_check_writable(dataset, -1, err)) return false;
    if (dataset->aside || pt_dataset_has_changes(dataset) || dataset->write_failed)
        return pt_fail(err, PT_E_STATE, "commit or roll back the dataset's changes first");
    return !pt_dataset_has_iterators(dataset) || pt_fail(err, PT_E_STATE, "close the dataset's iterators first");
}

static bool check_options(const pt_options *options, pt_error *err) {
    if (!*options->codec && (options->shuffle != PT_AUTO || options->checksum != PT_AUTO))
        return pt_fail(err, PT_E_ARGUMENT, "shuffle and checksum count only beside a codec");
    if (options->mode <= PT_MODE_FRAGMENTS || (!*options->codec && options->older_than == PT_AUTO)) return true;
    return pt_fail(err, PT_E_ARGUMENT, "%s goes only with mode=fragments or all",
                   *options->codec ? "codec" : "older_than");
}

static pantile_status keep_up(pantile_dataset *dataset, const task *t, const char *text, const char **report) {
    if (!dataset) return pt_missing("dataset");
    pantile_context *context = dataset->context;
    PT_TRACE_CALL_AS(context, t->scope == PT_FOR_VACUUM ? "pantile_vacuum" : "pantile_consolidate");
    pt_upkeep u = {dataset, &context->engine.team, .own = pt_source_alone(&context->engine, dataset->store)};
    pt_options_default(&u.options); /* a codec for new arrays is no wish to code this one anew */
    pt_error err;
    bool ok = pt_options_parse(&u.options, text, t->scope, &err) && check_options(&u.options, &err) &&
              check_state(dataset, &err);
    ok = pt_settle(context, t->call, ok, &(pt_argument){"dataset", (uint64_t)dataset->serial}, 1, &u.options, t->scope,
                   &err) &&
         ok && run_modes(&u, t, &err);
    if (ok) pt_team_broadcast(u.team, u.keeper.report, sizeof u.keeper.report);
    ok = ok && pt_team_agree(u.team, !report || pt_hand_out(context, u.keeper.report, report, &err), &err);
    pt_tdb_keeper_free(&u.keeper);
    pt_pool_shrink_cache(&context->engine.pool, PT_IDLE_CACHE);
    return pt_conclude(ok, &err);
}

pantile_status pantile_consolidate(pantile_dataset *dataset, const char *options, const char **report) {
    static const task consolidating = {"consolidate", PT_FOR_CONSOLIDATE, pt_merge_fragments,
                                       .chores = {[PT_MODE_FRAGMENT_META] = pt_tdb_consolidate_footers,
                                                  [PT_MODE_COMMITS] = pt_tdb_consolidate_commits,
                                                  [PT_MODE_ARRAY_META] = pt_tdb_consolidate_metadata}};
    return keep_up(dataset, &consolidating, options, report);
}

pantile_status pantile_vacuum(pantile_dataset *dataset, const char *options, const char **report) {
    static const task vacuuming = {"vacuum", PT_FOR_VACUUM, vacuum_fragments,
                                   .chores = {[PT_MODE_FRAGMENT_META] = pt_tdb_vacuum_footers,
                                              [PT_MODE_COMMITS] = pt_tdb_vacuum_commits,
                                              [PT_MODE_ARRAY_META] = pt_tdb_vacuum_metadata}};
    return keep_up(dataset, &vacuuming, options, report);
}
