#include "mpi/engine/backstage.h"

#include <sched.h>
#include <stdlib.h>

typedef struct {
    pt_chore *first, *last;
} chore_line;

struct pt_backstage {
    pt_engine engine;
    pthread_t thread;
    int64_t allowance, pending; /* the calling thread's own */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    chore_line urgent, others, done;
    bool stopping;
};

static void line_up(chore_line *line, pt_chore *chore) {
    chore->next = NULL;
    *(line->first ? &line->last->next : &line->first) = chore;
    line->last = chore;
}

static void run_chore(pt_engine *worker, pt_chore *chore) {
    double start = pt_now();
    worker->stats = (pt_stats){0};
    worker->pool.limit = worker->least_memory = chore->allowance;
    chore->ok = chore->run(chore, worker, &chore->error);
    pt_pool_shrink_cache(&worker->pool, 0);
    pt_engine_count_exchanges(worker);
    chore->stats = worker->stats;
    pt_engine_trace(worker, "background output", start);
}

static void *serve(void *argument) {
    pt_backstage *self = argument;
    /* It then gets its share of a core, but never interrupts the simulation just because it wakes. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        chore_line *line = self->urgent.first ? &self->urgent : &self->others;
        pt_chore *chore = line->first;
        if (!chore) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        line->first = chore->next;
        pthread_mutex_unlock(&self->lock);
        run_chore(&self->engine, chore);
        pthread_mutex_lock(&self->lock);
        line_up(&self->done, chore);
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void free_backstage(pt_backstage *self) {
    pt_engine_stop(&self->engine);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

bool pt_backstage_start(pt_engine *engine, const pt_options *options, pt_error *err) {
    if (engine->backstage) return true;
    pt_backstage *self = calloc(1, sizeof *self);
    if (!self) return pt_fail_memory(err);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    pt_options own = *options;
    own.compute_threads = options->background_threads;
    own.io_threads = 0;
    pt_team_join(&self->engine.team, MPI_COMM_NULL);
    bool ok = pt_engine_start(&self->engine, &own, err);
    self->engine.is_worker = true;
    self->engine.trace = engine->trace;
    self->engine.stores.leads = false;
    self->engine.stores.budget = engine->stores.budget;
    ok = ok && pt_thread_start(&self->thread, "pantile-behind", serve, self, err);
    if (!ok) free_backstage(self);
    engine->backstage = ok ? self : NULL;
    return ok;
}

void pt_backstage_stop(pt_engine *engine) {
    pt_backstage *self = engine->backstage;
    if (!self) return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    free_backstage(self);
    engine->backstage = NULL;
}

pt_engine *pt_backstage_engine(const pt_engine *engine) {
    return &engine->backstage->engine;
}

int64_t pt_backstage_allowance(const pt_engine *engine) {
    return engine->backstage->allowance;
}

static void allow(pt_engine *engine, int64_t memory) {
    pt_pool_charge(&engine->pool, memory - engine->backstage->allowance);
    engine->backstage->allowance = memory;
}

void pt_backstage_push(pt_engine *engine, pt_chore *chore, int64_t memory, bool urgent) {
    pt_backstage *self = engine->backstage;
    allow(engine, chore->allowance = pt_max(memory, self->allowance));
    self->pending++;
    pthread_mutex_lock(&self->lock);
    line_up(urgent ? &self->urgent : &self->others, chore);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

bool pt_backstage_collect(pt_engine *engine, bool wait) {
    pt_backstage *self = engine->backstage;
    if (!self || !self->pending) return false;
    double start = pt_now();
    if (wait) pt_lanes_settle(engine->lanes); /* an open iterator's requests may have the whole budget */
    pthread_mutex_lock(&self->lock);
    while (wait && !self->done.first) pthread_cond_wait(&self->changed, &self->lock);
    pt_chore *chore = self->done.first;
    self->done.first = NULL;
    pthread_mutex_unlock(&self->lock);
    if (wait) pt_engine_time_wait(engine, PT_EVENT_WAIT, "wait for the background", start);
    for (pt_chore *next; chore; chore = next) {
        next = chore->next;
        chore->stats.of[PT_STAT_WAIT_SECONDS] = 0; /* that tells how long the caller waited */
        for (pt_stat stat = 0; stat < PT_STAT_END; stat++) engine->stats.of[stat] += chore->stats.of[stat];
        if (--self->pending == 0) allow(engine, 0);
        chore->ended(chore);
    }
    return true;
}
