/* Threads that take work from a queue, and inboxes that hand it back to the calling thread. */
#ifndef PT_WORKERS_H
#define PT_WORKERS_H

#include <pthread.h>
#include <stdint.h>

#include "lib/base/error.h"

typedef struct pt_work {
    void (*run)(struct pt_work *work, int thread); /* thread 0 is the calling one */
    int threads;                                   /* only threads below this number may run it */
    struct pt_inbox *inbox;
    double start, end; /* of `run`, by pt_now */
    int thread;        /* that ran it */
    struct pt_work *next;
} pt_work;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    pt_work *first, *last;
} pt_queue;

typedef struct pt_inbox {
    pt_queue queue;
} pt_inbox;

void pt_inbox_init(pt_inbox *inbox);
void pt_inbox_destroy(pt_inbox *inbox);

void pt_inbox_put(pt_inbox *inbox, pt_work *work);

/* All the work that has ended, linked in that order. Sleeps up to `microseconds` for the first. */
pt_work *pt_inbox_take(pt_inbox *inbox, int64_t microseconds);

typedef struct pt_workers pt_workers;

/* Starts threads 1 to `count`, which may be 0. */
PT_MUST_USE bool pt_workers_start(int count, pt_workers **workers, pt_error *err);
void pt_workers_stop(pt_workers **workers);

void pt_workers_push(pt_workers *workers, pt_work *work);

/* Runs the oldest waiting work on the calling thread; false where there is none. */
bool pt_workers_help(pt_workers *workers);

/* Starts a thread that takes none of the program's signals. */
PT_MUST_USE bool pt_thread_start(pthread_t *id, const char *name, void *(*run)(void *), void *argument, pt_error *err);

/* Seconds on a clock that only moves forward. */
double pt_now(void);

#endif
