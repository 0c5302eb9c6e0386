/* Background output. Writes are staged, and stored by each rank's worker. A commit waits in line until all ranks have
 * stored the writes before it, which they find out in a later call, and rank 0's worker then publishes it. */
#include <stdlib.h>

#include "mpi/api/changes.h"
#include "mpi/api/tickets.h"
#include "mpi/api/versions.h"
#include "mpi/engine/backstage.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/requests.h"
#include "mpi/engine/stage.h"

enum { MOST_COMMITS = 16 }; /* bounds what a kill can take back */

/* The worker has a store of its own, which each chore brings up to date. */
typedef struct {
    pt_chore chore;
    pt_background *background;
    pt_kept_briefing briefing;
    bool aside;
} store_chore;

typedef struct {
    store_chore base;
    pt_staged staged;
} write_chore;

typedef struct {
    store_chore base;
    int64_t writes; /* that it needs stored */
    pt_publication publication;
    pt_changes changes;
} commit_chore;

struct pt_background {
    pt_engine *engine;
    pt_store *store;

    int64_t writes, stored_everywhere;
    commit_chore *commits[MOST_COMMITS];
    int commit_count;
    pt_error failure; /* that all ranks have heard of */

    /* This rank's own. */
    int64_t ended, stored;  /* writes; none counts as stored after a failure */
    int handed_over, tried; /* commits */
    pt_error write_error;
    bool write_failed, commit_failed; /* the worker's, while it has chores: it leaves out those that follow */
};

bool pt_background_open(pantile_dataset *dataset, const char *uri, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    if (!dataset->options.background || !dataset->writable || !engine->has_background || dataset->format->one_object ||
        dataset->format->layering)
        return true;
    pt_background *b = dataset->background = calloc(1, sizeof *b);
    if (b) b->engine = engine;
    bool ok = b ? pt_backstage_start(engine, &dataset->context->options, err) &&
                      pt_store_open(uri, &dataset->options, &pt_backstage_engine(engine)->stores, &b->store, err)
                : pt_fail_memory(err);
    return pt_team_agree(&engine->team, ok, err);
}

static void drop_commits(pt_background *b, int count) {
    for (int i = 0; i < count; i++) {
        pt_documents_free(&b->commits[i]->publication.documents);
        pt_changes_free(&b->commits[i]->changes);
        free(b->commits[i]);
    }
    for (int i = count; i < b->commit_count; i++) b->commits[i - count] = b->commits[i];
    b->commit_count -= count;
    b->handed_over = (int)pt_max(0, b->handed_over - count);
    b->tried = (int)pt_max(0, b->tried - count);
}

/* Local: until this rank's worker is through with that many writes and commits. */
static void await(pt_background *b, int64_t writes, int commits) {
    pt_backstage_collect(b->engine, false);
    while (b->ended < writes || b->tried < pt_min(commits, b->handed_over)) pt_backstage_collect(b->engine, true);
}

void pt_background_free(pantile_dataset *dataset) {
    pt_background *b = dataset->background;
    if (!b) return;
    await(b, b->writes, b->commit_count);
    drop_commits(b, b->commit_count);
    pt_store_close(&b->store);
    free(b);
    dataset->background = NULL;
}

bool pt_background_check(const pantile_dataset *dataset, pt_error *err) {
    if (!dataset->background || !dataset->background->failure.status) return true;
    *err = dataset->background->failure;
    return false;
}

void pt_background_forgive(pantile_dataset *dataset) {
    if (dataset->background) dataset->background->failure.status = PT_OK;
}

static bool ready_store(const store_chore *self, pt_error *err) {
    pt_store *store = self->background->store;
    store->ops->forget(store);
    if (store->ops->set_aside) store->ops->set_aside(store, self->aside);
    return pt_brief_from(&self->briefing, store, err);
}

static bool run_write(pt_chore *chore, pt_engine *worker, pt_error *err) {
    write_chore *self = (write_chore *)chore;
    pt_background *b = self->base.background;
    b->write_failed = b->write_failed || !ready_store(&self->base, err) ||
                      !pt_write(worker, self->staged.items, self->staged.count, err);
    return !b->write_failed;
}

static void write_ended(pt_chore *chore) {
    write_chore *self = (write_chore *)chore;
    pt_background *b = self->base.background;
    if (!chore->ok && b->stored == b->ended) b->write_error = chore->error;
    b->stored += chore->ok;
    b->ended++;
    pt_staged_free(b->engine, &self->staged);
    free(self);
}

static bool run_commit(pt_chore *chore, pt_engine *worker, pt_error *err) {
    commit_chore *self = (commit_chore *)chore;
    pt_background *b = self->base.background;
    double start = pt_now();
    b->commit_failed =
        b->commit_failed || !ready_store(&self->base, err) || !pt_publish(worker, b->store, &self->publication, err);
    pt_engine_time(worker, PT_STAT_COMMIT_SECONDS, start);
    return !b->commit_failed;
}

static void commit_ended(pt_chore *chore) {
    ((store_chore *)chore)->background->tried++;
}

/* What rank 0 tells the others. */
typedef struct {
    int durable;        /* commits */
    bool failed;        /* the next one */
    pt_outcome outcome; /* of that one */
} news;

/* On rank 0: hands over the commits whose writes are stored, and waits for the first `wanted` of those. */
static news publish_ready(pt_background *b, int wanted, pt_error *err) {
    int64_t memory = pt_clamp(pt_pool_room(&b->engine->pool), 0, PT_MIB);
    while (b->handed_over < b->commit_count && b->commits[b->handed_over]->writes <= b->stored_everywhere)
        pt_backstage_push(b->engine, &b->commits[b->handed_over++]->base.chore, memory, true);
    await(b, 0, wanted);
    news told = {0};
    while (told.durable < b->tried && b->commits[told.durable]->base.chore.ok) told.durable++;
    if (told.durable == b->tried) return told;
    *err = b->commits[told.durable]->base.chore.error;
    return (news){told.durable, true, b->commits[told.durable]->publication.outcome};
}

/* After a failure, what was not published is again a change that a rollback undoes. */
static bool halt(pantile_dataset *dataset, const news *told, pt_error *err) {
    pt_background *b = dataset->background;
    await(b, b->writes, b->commit_count);
    if (b->commit_count)
        dataset->marked = told->failed ? told->outcome.marked : b->commits[0]->publication.outcome.marked;
    for (int i = b->commit_count - 1; i >= 0; i--)
        pt_changes_give_back(&b->commits[i]->changes, dataset, i == 0 && told->outcome.stands);
    drop_commits(b, b->commit_count);
    dataset->undecided = told->outcome.undecided;
    dataset->write_failed = true;
    b->stored = b->stored_everywhere = pt_team_min(&b->engine->team, b->writes); /* so all workers have stopped */
    b->write_failed = b->commit_failed = false;
    pt_error_prefix(err, "in the background%s",
                    told->outcome.undecided ? ", where a commit may or may not stand"
                    : told->outcome.stands  ? ", after a commit that stands"
                                            : "");
    b->failure = *err;
    return false;
}

/* Collective. Moves all on as far as it can, and waits until that many writes are stored and commits durable. */
static bool advance(pantile_dataset *dataset, int64_t writes, int commits, pt_error *err) {
    pt_background *b = dataset->background;
    const pt_team *team = &b->engine->team;
    if (b->stored_everywhere == b->writes && !b->commit_count) return true;
    await(b, commits ? pt_max(writes, b->commits[commits - 1]->writes) : writes, 0);
    int64_t worst[] = {-b->stored, b->stored < b->ended};
    pt_team_max(team, worst, PT_COUNT(worst));
    bool stored = !worst[1];
    /* The commits before a failed write are still published. */
    if (!stored) await(b, b->writes, 0);
    b->stored_everywhere = stored ? -worst[0] : pt_team_min(team, b->stored);
    news told = team->rank == 0 ? publish_ready(b, stored ? commits : b->commit_count, err) : (news){0};
    if (b->commit_count) pt_team_broadcast(team, &told, sizeof told);
    drop_commits(b, told.durable);
    bool ok = !told.failed || pt_team_follow(team, false, err);
    if (ok && !stored) *err = b->write_error;
    ok = ok && (stored || pt_team_agree(team, b->stored == b->ended, err));
    pt_error tidying;
    if ((told.durable || told.outcome.stands) && dataset->aside && !pt_dataset_take_place(dataset, &tidying) && ok) {
        *err = tidying;
        return pt_fail_in(err, "the commit stands, but what follows it failed");
    }
    return ok || halt(dataset, &told, err);
}

bool pt_background_drain(pantile_dataset *dataset, pt_error *err) {
    const pt_background *b = dataset->background;
    return !b || advance(dataset, b->writes, b->commit_count, err);
}

/* The same, where a call is about to add more. Nothing may be on its way to a place that is being renamed. */
static bool advance_to_add(pantile_dataset *dataset, int64_t writes, int commits, pt_error *err) {
    const pt_background *b = dataset->background;
    bool swapping = b->commit_count && b->commits[0]->publication.swaps;
    return pt_background_check(dataset, err) && advance(dataset, writes, swapping ? b->commit_count : commits, err);
}

static bool begin_chore(pantile_dataset *dataset, store_chore *self, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    self->background = dataset->background;
    self->aside = dataset->aside;
    /* Clearing a bucket's place changes the lease, so the worker is briefed after that. */
    return (!dataset->needs_room ||
            (pt_brief_store(engine, dataset->store, err) && pt_dataset_make_room(dataset, err))) &&
           pt_brief_store_keeping(engine, dataset->store, &self->briefing, err);
}

static bool write_behind(pantile_dataset *dataset, const pt_item *items, int count, pt_error *err) {
    pt_background *b = dataset->background;
    int commits = pt_changes_overwrite(dataset, items, count) ? b->commit_count : 0;
    if (!advance_to_add(dataset, pt_footprints_clash(dataset, items, count), commits, err)) return false;
    write_chore *self = calloc(1, sizeof *self);
    bool fits = false;
    bool ok = pt_team_agree(&b->engine->team, self || pt_fail_memory(err), err) && self &&
              pt_stage(b->engine, items, count, b->store, &self->staged, &fits, err) &&
              (!fits || begin_chore(dataset, &self->base, err));
    if (ok && fits) {
        pt_footprints_add(dataset, items, count, b->stored_everywhere, ++b->writes);
        self->base.chore = (pt_chore){run_write, .ended = write_ended};
        pt_backstage_push(b->engine, &self->base.chore, self->staged.allowance, false);
        return true;
    }
    if (self) pt_staged_free(b->engine, &self->staged);
    free(self);
    return ok && pt_write(b->engine, items, count, err);
}

static pantile_dataset *background_dataset(const pt_item *item) {
    pantile_dataset *dataset = item->array.preparation.owner;
    return dataset->background ? dataset : NULL;
}

bool pt_write_items(pantile_context *context, const pt_item *items, int count, pt_error *err) {
    for (int first = 0, end = 0; first < count; first = end) {
        pantile_dataset *dataset = background_dataset(&items[first]);
        if (items[first].array.format->layering) {
            if (!pt_versions_write(items[first].array.preparation.owner, &items[end++], err)) return false;
            continue;
        }
        while (end < count && !items[end].array.format->layering && background_dataset(&items[end]) == dataset) end++;
        if (!(dataset ? write_behind(dataset, items + first, end - first, err)
                      : pt_write(&context->engine, items + first, end - first, err)))
            return false;
    }
    return true;
}

bool pt_background_commit(pantile_dataset *dataset, pt_error *err) {
    pt_background *b = dataset->background;
    if (!advance_to_add(dataset, 0, b->commit_count == MOST_COMMITS, err)) return false;
    commit_chore *self = calloc(1, sizeof *self);
    bool ok =
        self ? pt_dataset_draft(dataset, &self->publication, err) && pt_changes_reserve(&self->changes, dataset, err)
             : pt_fail_memory(err);
    if (!pt_team_agree(&b->engine->team, ok, err) || !self || !begin_chore(dataset, &self->base, err)) {
        if (self) pt_documents_free(&self->publication.documents);
        if (self) pt_changes_free(&self->changes);
        free(self);
        return false;
    }
    self->base.chore = (pt_chore){run_commit, .ended = commit_ended};
    self->writes = b->writes;
    pt_changes_take(&self->changes, dataset);
    dataset->marked = false;
    b->commits[b->commit_count++] = self;
    if (b->engine->team.rank == 0) publish_ready(b, 0, &(pt_error){0});
    return true;
}

static pantile_status report(pantile_dataset *dataset, bool waits, int32_t *pending) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL_AS(dataset->context, waits ? "pantile_wait" : "pantile_test");
    pt_error err;
    const pt_background *b = dataset->background;
    bool ok = pt_settle(dataset->context, waits ? "wait" : "test", true,
                        &(pt_argument){"dataset", (uint64_t)dataset->serial}, 1, NULL, 0, &err) &&
              pt_background_check(dataset, &err) && pt_dataset_keep_lease(dataset, &err) &&
              (!b || (waits ? pt_background_drain(dataset, &err) : advance(dataset, 0, 0, &err)));
    if (pending) *pending = b ? b->commit_count : 0;
    return pt_conclude(ok, &err);
}

pantile_status pantile_test(pantile_dataset *dataset, int32_t *pending) {
    return report(dataset, false, pending);
}

pantile_status pantile_wait(pantile_dataset *dataset) {
    return report(dataset, true, NULL);
}
