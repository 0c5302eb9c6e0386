/* A get is one range of an object, or several side by side. Each range resumes where a try was cut, and one that
 * straggles gets a second runner beside the first. Both write the same bytes to the same place. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/store/remote/driver.h"
#include "lib/run/workers.h"

#define RANGE_SIZE (8 * PT_MIB)
#define LEAST_STRAGGLE 1.0 /* seconds */

enum { STRAGGLE_FACTOR = 4 };

typedef struct get get;
typedef struct range range;

typedef struct {
    pt_object_call object;
    range *range;
    int64_t position; /* in the object, of the reply's next byte; -1 before its first */
    char header[64];
} runner;

struct range {
    get *get;
    int64_t next, end; /* what is still missing; for a suffix, unknown until the first reply */
    runner *runners[2];
    bool doubled;
};

struct get {
    pt_remote *store;
    pt_lane *lane;
    pt_request *request;
    bool whole, needs_head; /* it allocates the object; a range has missed the object, which told too little */
    int64_t first;          /* the object's byte at data[0], or PT_SUFFIX until the size is known */
    int64_t room;           /* in `data` */
    int ranges, started, running;
    range range[];
};

static const pt_call_kind kind;

static bool start_runner(range *r) {
    get *g = r->get;
    runner *self = malloc(sizeof *self);
    if (!self) return false;
    pt_object_init(&self->object, g->store, &kind, "GET", g->request->key, g->request);
    self->range = r;
    r->runners[r->runners[0] != NULL] = self;
    g->running++;
    pt_call_start(g->lane, &self->object.call);
    return true;
}

static void cancel_runners(range *r) {
    for (int i = 0; i < 2; i++)
        if (r->runners[i]) pt_call_cancel(&r->runners[i]->object.call);
}

/* The later ranges start once it is known that the object has them. */
static bool start_ranges(get *g, int64_t object_size) {
    for (; g->started < g->ranges && g->range[g->started].next < object_size; g->started++)
        if (!start_runner(&g->range[g->started])) return false;
    return true;
}

static bool address(pt_call *call, char url[PT_URL_SIZE], pt_error *err) {
    runner *self = (runner *)call;
    range *r = self->range;
    get *g = r->get;
    self->position = -1;
    if (g->first == PT_SUFFIX)
        snprintf(self->header, sizeof self->header, "bytes=-%" PRId64, pt_max(1, g->request->size));
    else
        snprintf(self->header, sizeof self->header, "bytes=%" PRId64 "-%" PRId64, r->next, pt_max(r->next, r->end - 1));
    self->object.extra[0] = (pt_header){g->whole || g->needs_head ? NULL : "range", self->header};
    if (g->needs_head) call->method = "HEAD";
    return pt_object_address(call, url, err);
}

static uint64_t version_of(const pt_reply *reply, int64_t size) {
    /* A server that compresses some replies marks their tags as weak. */
    const char *tag = *reply->generation ? reply->generation : reply->etag + (strncmp(reply->etag, "W/", 2) ? 0 : 2);
    return (*tag ? pt_digest_text(0, tag) : pt_digest(0, (int64_t[]){reply->modified, size}, 2 * sizeof size)) | 1;
}

static bool refuse_change(pt_call *call) {
    return pt_call_fail(call, PT_E_CONFLICT, "it was replaced or removed while it was being read");
}

static void learn_size(get *g, int64_t size) {
    g->request->object_size = size;
    if (g->first == PT_SUFFIX) {
        g->first = g->range->next = pt_max(0, size - g->request->size);
        g->range->end = size;
    }
    for (int i = 0; i < g->ranges; i++) g->range[i].end = pt_min(g->range[i].end, size);
}

/* Before the first byte of a reply. False where the call has failed. */
static bool open_reply(runner *self) {
    pt_call *call = &self->object.call;
    const pt_reply *reply = &call->reply;
    get *g = self->range->get;
    pt_request *request = g->request;
    bool partial = reply->status == 206;
    int64_t size = partial ? reply->total : reply->length;
    self->position = partial ? reply->first : 0;
    runner *rival = self->range->runners[self->range->runners[0] == self];
    if (rival && (g->whole || g->first == PT_SUFFIX)) pt_call_cancel(&rival->object.call); /* these cannot share */
    if (partial && (reply->first < 0 || size < 0))
        return !pt_call_fail(call, PT_E_IO, "the server's Content-Range is malformed");
    /* A whole object starts anew with each try, so it may be a newer one by then. */
    uint64_t version = version_of(reply, size);
    if (request->version && request->version != version && !(g->whole && request->found)) return !refuse_change(call);
    if (g->whole)
        *self->range =
            (range){g, 0, request->size, {self->range->runners[0], self->range->runners[1]}, self->range->doubled};
    request->version = version;
    request->modified = 1000 * reply->modified;
    request->found = true;
    if (g->whole && size > request->size)
        return !pt_call_fail(call, PT_E_LIMIT, "it is larger than the limit of %s", pt_phrase_size(request->size).text);
    if (!partial && self->object.extra[0].name && g->started == 1) { /* all of it comes anyway */
        g->range->end = g->range[g->ranges - 1].end;
        g->ranges = 1;
        if (size > g->range->end || g->first > 0) g->store->ignores_ranges = true;
    }
    if (size >= 0) learn_size(g, size);
    if (self->position > self->range->next)
        return !pt_call_fail(call, PT_E_IO, "the server sent another range than was asked for");
    return start_ranges(g, size) || !pt_call_fail(call, PT_E_MEMORY, "out of memory");
}

static bool make_room(get *g, pt_call *call, int64_t size) {
    if (size > g->request->size)
        return !pt_call_fail(call, PT_E_LIMIT, "it is larger than the limit of %s",
                             pt_phrase_size(g->request->size).text);
    if (size < g->room) return true;
    int64_t room = 1 + pt_max(size, call->reply.length >= 0 ? call->reply.length : 2 * g->room);
    uint8_t *data = realloc(g->request->data, (size_t)room);
    if (!data) return !pt_call_fail(call, PT_E_MEMORY, "out of memory");
    g->request->data = data;
    g->room = room;
    return true;
}

/* For a suffix of a reply that tells no length. */
static void keep_tail(get *g, int64_t seen, const uint8_t *bytes, int64_t size) {
    int64_t room = g->request->size, held = pt_min(seen, room), fresh = pt_min(size, room),
            kept = pt_min(held, room - fresh);
    memmove(g->request->data, g->request->data + held - kept, (size_t)kept);
    memcpy(g->request->data + kept, bytes + size - fresh, (size_t)fresh);
}

static void note_progress(get *g, pt_call *call) {
    const range *r = g->range;
    while (r->next >= r->end && r + 1 < g->range + g->ranges) r++;
    g->request->arrived = pt_min(r->next, r->end) - g->first;
    pt_call_progressed(call);
}

static bool take(pt_call *call, const uint8_t *bytes, int64_t size) {
    runner *self = (runner *)call;
    range *r = self->range;
    get *g = r->get;
    if (call->cancelled || (self->position < 0 && !open_reply(self))) return false;
    int64_t from = self->position, to = self->position += size;
    if (g->whole && !make_room(g, call, to)) return false;
    if (g->first == PT_SUFFIX) {
        keep_tail(g, from, bytes, size);
    } else if (pt_min(to, r->end) > r->next) {
        memcpy(g->request->data + (r->next - g->first), bytes + (r->next - from),
               (size_t)(pt_min(to, r->end) - r->next));
        r->next = pt_min(to, r->end);
        if (!g->whole) note_progress(g, call);
    }
    /* Hanging up costs the connection, so it is only done with much left to come. */
    bool ignored = call->reply.status == 200 && call->reply.length >= 0;
    return !(ignored && r->next >= r->end && call->reply.length - to > PT_MIB);
}

static bool judge_refusal(runner *self) {
    pt_call *call = &self->object.call;
    get *g = self->range->get;
    if (call->reply.status == 416 && !g->needs_head) {
        g->needs_head = true;
        return pt_call_again(call, "HTTP 416");
    }
    if (!pt_object_is_absent(&self->object)) return pt_object_judge_refusal(&self->object);
    return !g->request->version || refuse_change(call);
}

static void note_pace(const runner *self) {
    double *usual = &self->range->get->lane->usual_seconds, seconds = pt_now() - self->object.call.started;
    /* The slowest of late, since a busy link slows all its gets alike. */
    *usual = seconds > *usual ? (*usual + seconds) / 2 : 0.95 * *usual + 0.05 * seconds;
}

static bool judge(pt_call *call) {
    runner *self = (runner *)call;
    range *r = self->range;
    get *g = r->get;
    if (call->status || call->cancelled) return true;
    if (pt_object_is_refused(&self->object)) return judge_refusal(self);
    if (self->position < 0 && !open_reply(self)) return true;
    if (call->reply.status == 200 && call->reply.length < 0 && !g->needs_head) {
        bool was_tail = g->first == PT_SUFFIX;
        learn_size(g, self->position);
        if (was_tail) r->next = r->end;
    }
    if (r->next < r->end) return pt_call_again(call, "the server sent less than was asked for");
    if (!r->doubled) note_pace(self);
    cancel_runners(r);
    return true;
}

static bool watch(pt_call *call, pt_error *err) {
    range *r = ((runner *)call)->range;
    get *g = r->get;
    if (!g->store->options.hedge) return true;
    double seconds = pt_now() - call->started;
    bool resumable = !g->whole && g->first != PT_SUFFIX, silent = ((runner *)call)->position < 0;
    if (r->doubled || !(resumable || silent) || g->store->ignores_ranges || seconds < LEAST_STRAGGLE ||
        seconds < STRAGGLE_FACTOR * g->lane->usual_seconds || (!silent && g->lane->usual_seconds == 0))
        return true;
    r->doubled = true;
    g->store->commons->retries++;
    return start_runner(r) || pt_fail_memory(err);
}

static void finish(get *g) {
    pt_request *request = g->request;
    request->found = request->found && !request->status;
    request->moved = request->found ? pt_clamp(request->object_size - g->first, 0, request->size) : 0;
    if (g->whole && request->found && !request->data && !(request->data = malloc(1)))
        pt_request_fail(request, PT_E_MEMORY, "out of memory");
    if (g->whole && request->data) request->data[request->moved] = 0;
    if (g->whole && !request->found) {
        free(request->data);
        request->data = NULL;
    }
    pt_lane_finish(g->lane, request);
    free(g);
}

static void ended(pt_call *call) {
    runner *self = (runner *)call;
    range *r = self->range;
    get *g = r->get;
    r->runners[r->runners[1] == self] = NULL;
    pt_object_report(&self->object, g->request);
    for (int i = 0; (call->status || !g->request->found) && i < g->started; i++) cancel_runners(&g->range[i]);
    pt_call_clear(call);
    free(self);
    if (--g->running == 0) finish(g);
}

static const pt_call_kind kind = {address, .watch = watch, .take = take, .judge = judge, .ended = ended};

bool pt_remote_get(pt_remote *store, pt_lane *lane, pt_request *request) {
    bool whole = !request->data, splits = !whole && request->offset != PT_SUFFIX && !store->ignores_ranges;
    if (store->is_bucket && !*store->prefix && !*request->key) { /* a bucket is no object */
        pt_lane_finish(lane, request);
        return true;
    }
    int64_t range_size = pt_max(RANGE_SIZE, request->range_size);
    int ranges = splits ? (int)pt_max(1, (request->size + range_size / 2) / range_size) : 1;
    get *g = calloc(1, sizeof *g + (size_t)ranges * sizeof(range));
    if (!g) return false;
    *g = (get){
        store,       lane, request, whole, .first = whole ? 0 : pt_min(request->offset, PT_HUGE - 1), .ranges = ranges,
        .started = 1};
    for (int i = 0; i < ranges; i++)
        g->range[i] = (range){g, pt_max(0, g->first) + pt_share_start(request->size, i, ranges),
                              .end = pt_max(0, g->first) + pt_share_start(request->size, i + 1, ranges)};
    if (!start_runner(g->range)) {
        free(g);
        return false;
    }
    if (request->version && store->is_bucket && !start_ranges(g, PT_HUGE))
        pt_request_fail(request, PT_E_MEMORY, "out of memory");
    return true;
}
