/* Consolidating and vacuuming a versioned array, mode by mode. The lease is held while commits change, and not while
 * cells are copied or removed, so writers wait only for moments. */
#include "mpi/api/upkeep.h"
#include "drivers/format/removal.h"

#include <stdlib.h>

#include "mpi/engine/requests.h"

static bool look_at_folder(pt_upkeep *u, pt_error *err) {
    return pt_brief_store(u->own.engine, u->dataset->store, err) &&
           pt_team_follow(u->team, u->team->rank != 0 || u->keeping->look(u->keeper, err), err);
}

bool pt_upkeep_look(pt_upkeep *upkeep, pt_error *err) {
    return look_at_folder(upkeep, err) && pt_versions_look(upkeep->dataset, err);
}

static bool do_chore(pt_upkeep *u, pt_chore *work, pt_error *err) {
    bool ok = pt_versions_claim(u->dataset, err) && look_at_folder(u, err) &&
              pt_team_follow(u->team, u->team->rank != 0 || work(u->keeper, err), err);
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
    return pt_team_agree(u->team, turn < 0 || pt_remove_keys(&u->own.source, keys, turn, writers->count, err), err);
}

/* The marks go under the lease, so a job that is still at work on a stray learns of it before it commits. */
static bool vacuum_fragments(pt_upkeep *u, pt_error *err) {
    pt_remains remains = {0};
    bool ok =
        pt_versions_claim(u->dataset, err) && look_at_folder(u, err) &&
        pt_team_follow(u->team,
                       u->team->rank != 0 || (u->keeping->retire(u->keeper, u->options.older_than, &remains, err) &&
                                              pt_remove_keys(&u->own.source, &remains.marks, 0, 1, err)),
                       err);
    pt_versions_release(u->dataset);
    ok = ok && pt_brief_store(u->own.engine, u->dataset->store, err) && remove_on_all(u, &remains.files, err) &&
         remove_on_all(u, &remains.folders, err) && remove_on_all(u, &remains.lists, err);
    free(remains.marks.bytes);
    free(remains.files.bytes);
    free(remains.folders.bytes);
    free(remains.lists.bytes);
    return ok;
}

static bool open_keeper(pt_upkeep *u, pt_error *err) {
    int64_t now = pt_epoch_ms();
    pt_team_broadcast(u->team, &now, sizeof now);
    u->keeping = u->dataset->format->layering->keeping;
    u->keeper = u->keeping->open(&u->dataset->catalog, &u->own.source, u->dataset->store, now);
    return pt_team_agree(u->team, u->keeper || pt_fail_memory(err), err);
}

static bool run_mode(pt_upkeep *u, bool vacuums, int mode, pt_error *err) {
    if (mode == PT_MODE_FRAGMENTS) return vacuums ? vacuum_fragments(u, err) : pt_merge_fragments(u, err);
    return do_chore(u, vacuums ? u->keeping->vacuum[mode] : u->keeping->consolidate[mode], err);
}

static bool run_modes(pt_upkeep *u, bool vacuums, pt_error *err) {
    pantile_dataset *dataset = u->dataset;
    bool ok = pt_background_check(dataset, err) && pt_background_drain(dataset, err);
    for (int mode = PT_MODE_FRAGMENTS; ok && mode <= PT_MODE_ARRAY_META; mode++)
        if (u->options.mode == PT_MODE_ALL || u->options.mode == mode) ok = run_mode(u, vacuums, mode, err);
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

static pantile_status keep_up(pantile_dataset *dataset, pt_option_scope scope, const char *text, const char **report) {
    if (!dataset) return pt_missing("dataset");
    pantile_context *context = dataset->context;
    bool vacuums = scope == PT_FOR_VACUUM;
    PT_TRACE_CALL_AS(context, vacuums ? "pantile_vacuum" : "pantile_consolidate");
    pt_upkeep u = {dataset, &context->engine.team, .own = pt_source_alone(&context->engine, dataset->store)};
    pt_options_default(&u.options); /* a codec for new arrays is no wish to code this one anew */
    pt_error err;
    bool ok = pt_options_parse(&u.options, text, scope, &err) && check_options(&u.options, &err) &&
              check_state(dataset, &err);
    ok = pt_settle(context, vacuums ? "vacuum" : "consolidate", ok,
                   &(pt_argument){"dataset", (uint64_t)dataset->serial}, 1, &u.options, scope, &err) &&
         ok && open_keeper(&u, &err) && run_modes(&u, vacuums, &err);
    char *lines = ok ? u.keeping->report(u.keeper) : NULL;
    if (ok) pt_team_broadcast(u.team, lines, PT_REPORT_SIZE);
    ok = ok && pt_team_agree(u.team, !report || pt_hand_out(context, lines, report, &err), &err);
    if (u.keeper) u.keeping->free(u.keeper);
    pt_pool_shrink_cache(&context->engine.pool, PT_IDLE_CACHE);
    return pt_conclude(ok, &err);
}

pantile_status pantile_consolidate(pantile_dataset *dataset, const char *options, const char **report) {
    return keep_up(dataset, PT_FOR_CONSOLIDATE, options, report);
}

pantile_status pantile_vacuum(pantile_dataset *dataset, const char *options, const char **report) {
    return keep_up(dataset, PT_FOR_VACUUM, options, report);
}
