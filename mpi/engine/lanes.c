/* A request to a store that blocks goes to whichever thread is free. A remote one stays with one lane, which has its
 * connections. */
#include "mpi/engine/lanes.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/numbers.h"

enum {
    LANE_LOAD = 8, /* remote requests that a lane takes before the next has to open connections of its own */
    POLL_MS = 50
};

typedef struct {
    pt_work *first, *last;
} line;

typedef struct {
    pt_lanes *lanes;
    pthread_t id;
    pthread_cond_t called;
    int bell; /* a descriptor that ends a wait for sockets */
    bool sleeps;
    int load; /* remote requests given to it that have not ended */
    line waiting;
    pt_work *flying; /* only its own thread looks at these */
    pt_errand connecting;
} lane;

struct pt_lanes {
    pthread_mutex_t lock;
    pthread_cond_t settled;
    line blocking;
    int64_t pending;
    int threads, count, remote_count;
    bool stopping;
    atomic_bool settling; /* which does not wait for connections that nothing needs yet */
    lane all[];
};

static void line_up(line *queue, pt_work *work) {
    work->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = work;
    queue->last = work;
}

/* The functions below that take a lane are called with the lock held, and let go of it while they work. */

static void hand_back(lane *own, pt_errand *errand, bool remote) {
    errand->work.end = pt_now();
    if (errand->work.inbox) pt_inbox_put(errand->work.inbox, &errand->work);
    pthread_mutex_lock(&own->lanes->lock);
    own->load -= remote;
    if (--own->lanes->pending == 0) pthread_cond_signal(&own->lanes->settled);
    pthread_mutex_unlock(&own->lanes->lock);
}

static bool submit_first(lane *own, line *queue) {
    pt_errand *errand = (pt_errand *)queue->first;
    if (!errand) return false;
    queue->first = errand->work.next;
    pthread_mutex_unlock(&own->lanes->lock);
    pt_request *request = &errand->request;
    bool remote = queue == &own->waiting, wanted = !*request->abandoned;
    errand->work.thread = (int)(own - own->lanes->all);
    errand->work.start = pt_now();
    request->owner = errand;
    if (wanted) request->store->ops->submit(request->store, errand->work.thread, request);
    if (wanted && remote) {
        errand->work.next = own->flying;
        own->flying = &errand->work;
    } else {
        hand_back(own, errand, remote);
    }
    pthread_mutex_lock(&own->lanes->lock);
    return true;
}

static bool poll_lane(lane *own, int wait_ms) {
    while (submit_first(own, &own->waiting)) continue;
    if (!own->flying) return false;
    pthread_mutex_unlock(&own->lanes->lock);
    for (; own->flying; wait_ms = 0) {
        pt_store *store = ((pt_errand *)own->flying)->request.store;
        pt_request *ended = store->ops->complete(store, (int)(own - own->lanes->all), wait_ms, own->bell);
        if (!ended) break;
        pt_errand *errand = ended->owner;
        for (pt_work **link = &own->flying; *link; link = &(*link)->next) {
            if (*link != &errand->work) continue;
            *link = errand->work.next;
            break;
        }
        hand_back(own, errand, true);
    }
    eventfd_t rings;
    if (own->lanes->threads) eventfd_read(own->bell, &rings);
    pthread_mutex_lock(&own->lanes->lock);
    return true;
}

static void *serve(void *argument) {
    lane *own = argument;
    pt_lanes *lanes = own->lanes;
    pthread_mutex_lock(&lanes->lock);
    while (!lanes->stopping) {
        bool worked = submit_first(own, &lanes->blocking);
        if (poll_lane(own, lanes->blocking.first ? 0 : POLL_MS) || worked || lanes->blocking.first) continue;
        if (lanes->stopping) break; /* handing back an abandoned request lets go of the lock */
        own->sleeps = true;
        pthread_cond_wait(&own->called, &lanes->lock);
        own->sleeps = false;
    }
    pthread_mutex_unlock(&lanes->lock);
    return NULL;
}

bool pt_lanes_start(int threads, int64_t requests, pt_lanes **out, pt_error *err) {
    int count = threads ? threads : 1;
    pt_lanes *lanes = *out = calloc(1, sizeof *lanes + (size_t)count * sizeof(lane));
    if (!lanes) return pt_fail_memory(err);
    lanes->remote_count = (int)pt_clamp(requests / LANE_LOAD, 1, count);
    lanes->settling = true;
    pthread_mutex_init(&lanes->lock, NULL);
    pthread_cond_init(&lanes->settled, NULL);
    while (lanes->count < count) {
        lane *next = &lanes->all[lanes->count++];
        next->lanes = lanes;
        pthread_cond_init(&next->called, NULL);
        next->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (next->bell < 0)
            return pt_fail(err, PT_E_MEMORY, "there are no file descriptors left for %d I/O threads", threads);
        if (threads && !pt_thread_start(&next->id, "pantile-io", serve, next, err)) return false;
        lanes->threads += threads > 0;
    }
    return true;
}

void pt_lanes_stop(pt_lanes **handle) {
    pt_lanes *lanes = *handle;
    if (!lanes) return;
    pthread_mutex_lock(&lanes->lock);
    lanes->stopping = true;
    for (int i = 0; i < lanes->count; i++) pthread_cond_signal(&lanes->all[i].called);
    pthread_mutex_unlock(&lanes->lock);
    for (int i = 0; i < lanes->count; i++) {
        if (i < lanes->threads) pthread_join(lanes->all[i].id, NULL);
        if (lanes->all[i].bell >= 0) close(lanes->all[i].bell);
        pthread_cond_destroy(&lanes->all[i].called);
    }
    pthread_cond_destroy(&lanes->settled);
    pthread_mutex_destroy(&lanes->lock);
    free(lanes);
    *handle = NULL;
}

static lane *choose_lane(pt_lanes *lanes, bool remote) {
    lane *best = lanes->all;
    for (lane *other = best + 1; other < lanes->all + (remote ? lanes->remote_count : lanes->count); other++)
        if (remote ? best->load >= LANE_LOAD && other->load < best->load
                   : !best->sleeps && (other->sleeps || other->load > best->load))
            best = other;
    return best;
}

static void give(lane *chosen, pt_errand *errand, bool remote) {
    pt_lanes *lanes = chosen->lanes;
    line_up(remote ? &chosen->waiting : &lanes->blocking, &errand->work);
    lanes->pending++;
    if (chosen->sleeps) pthread_cond_signal(&chosen->called);
    if (!chosen->sleeps && chosen->load && lanes->threads) eventfd_write(chosen->bell, 1);
    chosen->sleeps = false;
    chosen->load += remote;
}

void pt_lanes_push(pt_lanes *lanes, pt_errand *errand) {
    bool remote = errand->request.store->ops->complete != NULL;
    pthread_mutex_lock(&lanes->lock);
    give(choose_lane(lanes, remote), errand, remote);
    pthread_mutex_unlock(&lanes->lock);
}

void pt_lanes_connect(pt_lanes *lanes, pt_store *store, int64_t count) {
    pt_lanes_settle(lanes);
    lanes->settling = false;
    int64_t used = pt_min(lanes->remote_count, pt_divide_up(count, LANE_LOAD));
    pthread_mutex_lock(&lanes->lock);
    for (int64_t i = 0; i < used; i++) {
        int64_t first = pt_share_start(count, i, used);
        lane *own = &lanes->all[i];
        own->connecting.request =
            (pt_request){PT_CONNECT, .offset = first, .size = pt_share_start(count, i + 1, used) - first,
                         .abandoned = &lanes->settling, .store = store};
        give(own, &own->connecting, true);
    }
    pthread_mutex_unlock(&lanes->lock);
}

bool pt_lanes_help(pt_lanes *lanes) {
    if (lanes->threads) return false;
    pthread_mutex_lock(&lanes->lock);
    bool helped = submit_first(lanes->all, &lanes->blocking);
    pthread_mutex_unlock(&lanes->lock);
    return helped;
}

bool pt_lanes_poll(pt_lanes *lanes, int wait_ms) {
    if (lanes->threads) return false;
    pthread_mutex_lock(&lanes->lock);
    bool busy = poll_lane(lanes->all, wait_ms);
    pthread_mutex_unlock(&lanes->lock);
    return busy;
}

void pt_lanes_settle(pt_lanes *lanes) {
    if (!atomic_exchange(&lanes->settling, true))
        for (int i = 0; i < pt_min(lanes->threads, lanes->remote_count); i++) eventfd_write(lanes->all[i].bell, 1);
    while (pt_lanes_help(lanes) || pt_lanes_poll(lanes, POLL_MS)) continue;
    pthread_mutex_lock(&lanes->lock);
    while (lanes->pending) pthread_cond_wait(&lanes->settled, &lanes->lock);
    pthread_mutex_unlock(&lanes->lock);
}
