#include "lib/run/workers.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    pt_workers *workers;
    pthread_t id;
} thread;

struct pt_workers {
    pt_queue queue;
    int started;
    bool stopping;
    thread threads[];
};

double pt_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void queue_init(pt_queue *queue) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->filled, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&queue->lock, NULL);
    queue->first = queue->last = NULL;
}

static void queue_destroy(pt_queue *queue) {
    pthread_cond_destroy(&queue->filled);
    pthread_mutex_destroy(&queue->lock);
}

static void queue_push(pt_queue *queue, pt_work *work, bool wake_all) {
    work->next = NULL;
    pthread_mutex_lock(&queue->lock);
    *(queue->first ? &queue->last->next : &queue->first) = work;
    queue->last = work;
    (wake_all ? pthread_cond_broadcast : pthread_cond_signal)(&queue->filled);
    pthread_mutex_unlock(&queue->lock);
}

void pt_inbox_init(pt_inbox *inbox) {
    queue_init(&inbox->queue);
}

void pt_inbox_destroy(pt_inbox *inbox) {
    queue_destroy(&inbox->queue);
}

void pt_inbox_put(pt_inbox *inbox, pt_work *work) {
    queue_push(&inbox->queue, work, false);
}

pt_work *pt_inbox_take(pt_inbox *inbox, int64_t microseconds) {
    pt_queue *queue = &inbox->queue;
    pthread_mutex_lock(&queue->lock);
    if (!queue->first && microseconds > 0) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        int64_t nanoseconds = until.tv_nsec + 1000 * microseconds;
        until.tv_sec += nanoseconds / 1000000000;
        until.tv_nsec = nanoseconds % 1000000000;
        pthread_cond_timedwait(&queue->filled, &queue->lock, &until);
    }
    pt_work *ended = queue->first;
    queue->first = NULL;
    pthread_mutex_unlock(&queue->lock);
    return ended;
}

/* Called with the lock held, which it lets go of meanwhile. */
static bool run_first(pt_workers *workers, int number) {
    pt_queue *queue = &workers->queue;
    pt_work *work = queue->first;
    if (!work || number >= work->threads) return false;
    queue->first = work->next;
    pthread_mutex_unlock(&queue->lock);
    work->thread = number;
    work->start = pt_now();
    work->run(work, number);
    work->end = pt_now();
    pt_inbox_put(work->inbox, work);
    pthread_mutex_lock(&queue->lock);
    return true;
}

static void *serve(void *argument) {
    thread *self = argument;
    pt_workers *workers = self->workers;
    pthread_mutex_lock(&workers->queue.lock);
    while (!workers->stopping)
        if (!run_first(workers, 1 + (int)(self - workers->threads)))
            pthread_cond_wait(&workers->queue.filled, &workers->queue.lock);
    pthread_mutex_unlock(&workers->queue.lock);
    return NULL;
}

bool pt_thread_start(pthread_t *id, const char *name, void *(*run)(void *), void *argument, pt_error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(id, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!cause) pthread_setname_np(*id, name);
    return !cause || pt_fail(err, PT_E_MEMORY, "cannot start a thread: %s", strerror(cause));
}

bool pt_workers_start(int count, pt_workers **out, pt_error *err) {
    pt_workers *workers = *out = calloc(1, sizeof *workers + (size_t)count * sizeof(thread));
    if (!workers) return pt_fail_memory(err);
    queue_init(&workers->queue);
    for (thread *next = workers->threads; workers->started < count; next++, workers->started++) {
        next->workers = workers;
        if (!pt_thread_start(&next->id, "pantile-compute", serve, next, err)) return false;
    }
    return true;
}

void pt_workers_stop(pt_workers **handle) {
    pt_workers *workers = *handle;
    if (!workers) return;
    pthread_mutex_lock(&workers->queue.lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->queue.filled);
    pthread_mutex_unlock(&workers->queue.lock);
    for (int i = 0; i < workers->started; i++) pthread_join(workers->threads[i].id, NULL);
    queue_destroy(&workers->queue);
    free(workers);
    *handle = NULL;
}

void pt_workers_push(pt_workers *workers, pt_work *work) {
    /* One signal might wake just a thread that may not take this work. */
    queue_push(&workers->queue, work, work->threads <= workers->started);
}

bool pt_workers_help(pt_workers *workers) {
    pthread_mutex_lock(&workers->queue.lock);
    bool helped = run_first(workers, 0);
    pthread_mutex_unlock(&workers->queue.lock);
    return helped;
}
