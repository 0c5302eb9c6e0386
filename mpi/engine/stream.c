#include "mpi/engine/stream.h"

#include <stdlib.h>

#include "mpi/engine/requests.h"

/* Nobody knows how long the object will be, so its parts double in size after each so many. */
enum { PARTS_OF_A_SIZE = 1000 };

/* Part `number`, from 0, as rank 0 holds it. */
typedef struct {
    int64_t number;
    uint8_t *bytes; /* or NULL */
} held_part;

typedef struct {
    int64_t number;
    char text[PT_PART_TICKET_SIZE];
} ticket;

struct pt_stream {
    pt_engine *engine;
    pt_store *store;
    const char *key;
    pt_upload *whole; /* on rank 0: begins and completes it, and knows only the parts that count */
    pt_upload *parts; /* NULL until it has begun */
    pt_pool uncounted;
    pt_list tickets; /* of this rank's parts in the write under way */

    /* On rank 0. A failed write goes back to the part that was open before it. */
    held_part first, open, open_before;

    const int64_t *starts;
    const uint8_t *bytes;
    int64_t next, end; /* parts of the round */
};

static int64_t part_size(const pt_stream *s, int64_t number) {
    return s->store->part_size << number / PARTS_OF_A_SIZE;
}

static int64_t part_start(const pt_stream *s, int64_t number) {
    int64_t size = part_size(s, number);
    return (size - s->store->part_size) * PARTS_OF_A_SIZE + number % PARTS_OF_A_SIZE * size;
}

static int64_t part_at(const pt_stream *s, int64_t offset) {
    int64_t number = 0;
    while (part_start(s, number + PARTS_OF_A_SIZE) <= offset) number += PARTS_OF_A_SIZE;
    return number + (offset - part_start(s, number)) / part_size(s, number);
}

pt_stream *pt_stream_new(pt_engine *engine, pt_store *store, const char *key) {
    pt_stream *s = malloc(sizeof *s);
    pt_upload *whole = s ? store->ops->upload_new(store, key) : NULL;
    if (!whole) {
        free(s);
        return NULL;
    }
    *s = (pt_stream){engine, store, key, whole, .uncounted.limit = PT_HUGE};
    s->tickets = PT_LIST_OF(ticket, &s->uncounted);
    return s;
}

/* The three may be one and the same. */
static void let_go(pt_stream *s, held_part *part) {
    held_part was = *part;
    part->bytes = NULL;
    if (was.bytes != s->first.bytes && was.bytes != s->open.bytes && was.bytes != s->open_before.bytes)
        pt_pool_give(&s->engine->pool, was.bytes, part_size(s, was.number));
}

void pt_stream_free(pt_stream *s) {
    if (!s) return;
    let_go(s, &s->first);
    let_go(s, &s->open);
    let_go(s, &s->open_before);
    pt_list_free(&s->tickets);
    s->store->ops->upload_free(s->parts);
    s->store->ops->upload_free(s->whole);
    free(s);
}

/* On a leader it is followed by a size for each rank that sends, and its buffer is the part, unless rank 0 holds that.
 */
typedef struct {
    pt_job job;
    pt_job_request io;
    pt_stream *stream;
    held_part left; /* NULL bytes, or what rank 0 held of it */
    int64_t sizes[];
} part_job;

static pt_job_size job_size(const pt_stream *s, int64_t buffer_size, int messages) {
    return (pt_job_size){PT_SIZEOF(part_job) + messages * PT_SIZEOF(int64_t),
                         buffer_size ? buffer_size + s->store->request_memory : 0, messages};
}

int64_t pt_stream_least(const pt_stream *s, int64_t end) {
    int64_t size = part_size(s, part_at(s, end));
    int64_t held = s->engine->team.rank == 0 ? (2 + !s->first.bytes) * pt_pool_cost(size) : 0;
    return held + pt_job_cost(job_size(s, size, s->engine->team.size));
}

static bool begin_upload(pt_stream *s, pt_error *err) {
    pt_upload *parts = s->store->ops->upload_new(s->store, s->key);
    bool ok = pt_begin_shared_upload(s->engine, s->store, s->key, s->whole, parts, err);
    if (!ok) s->store->ops->upload_free(parts);
    s->parts = ok ? parts : NULL;
    return ok;
}

bool pt_stream_send(pt_stream *s, const int64_t *starts, const uint8_t *bytes, pt_flow_needs *needs, pt_error *err) {
    int ranks = s->engine->team.size;
    s->starts = starts;
    s->bytes = bytes;
    s->next = part_at(s, starts[0]);
    s->end = starts[ranks] > starts[0] ? part_at(s, starts[ranks] - 1) + 1 : s->next;
    if (s->end >= PT_MOST_PARTS)
        return pt_fail(err, PT_E_LIMIT, "%s would be longer than one upload can be", s->store->name);
    needs->messages = (int)pt_max(needs->messages, ranks);
    needs->jobs = pt_max(needs->jobs, pt_job_cost(job_size(s, part_size(s, s->end), ranks)));
    /* Its parts have grown since the budget was checked. */
    if (part_size(s, s->end) > part_size(s, s->next) &&
        !pt_engine_afford(s->engine, pt_flow_least(s->engine, needs) + pt_stream_least(s, starts[ranks]), NULL, err))
        return false;
    return s->parts || part_at(s, starts[ranks]) < 2 || begin_upload(s, err);
}

/* What a rank has of a part in this round. */
static pt_extent share_of(const pt_stream *s, int64_t number, int rank) {
    int64_t low = pt_max(s->starts[rank], part_start(s, number));
    return (pt_extent){low, pt_max(0, pt_min(s->starts[rank + 1], part_start(s, number + 1)) - low)};
}

static bool is_full(const pt_stream *s, int64_t number) {
    return part_start(s, number + 1) <= s->starts[s->engine->team.size];
}

static bool is_held(const pt_stream *s, int64_t number) {
    return number == 0 || part_start(s, number) < s->starts[0] || !is_full(s, number);
}

static int leader_of(const pt_stream *s, int64_t number, int *senders) {
    int leader = 0, ranks = s->engine->team.size, first = 0;
    for (int last = ranks; first < last;) { /* the first rank whose bytes end after the part's start */
        int middle = first + (last - first) / 2;
        if (s->starts[middle + 1] > part_start(s, number))
            last = middle;
        else
            first = middle + 1;
    }
    *senders = 0;
    for (int rank = first; rank < ranks && s->starts[rank] < part_start(s, number + 1); rank++) {
        int64_t size = share_of(s, number, rank).size;
        *senders += size > 0;
        if (size > share_of(s, number, leader).size) leader = rank;
    }
    return is_held(s, number) ? 0 : leader;
}

static bool keep_ticket(pt_job *job, pt_error *err) {
    part_job *self = (part_job *)job;
    pt_stream *s = self->stream;
    ticket *kept = pt_list_add(&s->tickets, 1, err);
    if (kept) kept->number = self->io.errand.request.part;
    return kept != NULL;
}

static bool upload(pt_job *job, pt_error *err) {
    (void)err;
    part_job *self = (part_job *)job;
    pt_job_submit(job, &self->io, self->stream->store);
    job->next = keep_ticket;
    return true;
}

static void discard(pt_job *job) {
    part_job *self = (part_job *)job;
    if (self->left.bytes) let_go(self->stream, &self->left);
}

/* Rank 0's buffer for a part that it holds. Once that is full, it is the job's, or the first. */
static uint8_t *hold(pt_stream *s, part_job *self, int64_t number) {
    if (!s->open.bytes) s->open = (held_part){number, pt_pool_take(&s->engine->pool, part_size(s, number))};
    uint8_t *bytes = s->open.bytes;
    if (bytes && number == 0 && !s->first.bytes) s->first = (held_part){0, memset(bytes, 0, PT_HEAD_ROOM)};
    if (!is_full(s, number)) return bytes;
    if (number > 0) self->left = s->open;
    s->open.bytes = NULL;
    return bytes;
}

static pt_admission admit_leader(pt_stream *s, pt_flow *flow, int64_t number, int senders) {
    int own = s->engine->team.rank;
    int64_t start = part_start(s, number), size = part_size(s, number);
    bool held = is_held(s, number), leaves = number > 0 && is_full(s, number);
    part_job *self = pt_flow_admit(flow, job_size(s, held ? 0 : size, senders), leaves ? upload : NULL);
    if (!self) return PT_NOT_NOW;
    self->stream = s;
    self->job.discard = discard;
    uint8_t *part = held ? hold(s, self, number) : self->job.buffer;
    if (!part) {
        pt_error_set(pt_flow_error(flow), PT_E_MEMORY, "out of memory");
        return PT_NOT_NOW;
    }
    self->io.errand.request = (pt_request){PT_PART, s->key, s->parts, start, size, part, .part = (int)number + 1};
    for (int rank = 0, sender = 0; rank < s->engine->team.size; rank++) {
        pt_extent share = share_of(s, number, rank);
        if (!share.size) continue;
        uint8_t *place = part + (share.offset - start);
        self->sizes[sender] = share.size;
        if (rank == own)
            memcpy(place, s->bytes + (share.offset - s->starts[own]), (size_t)share.size);
        else
            pt_job_receive(&self->job, rank, pt_job_tag(&self->job, rank, false), place, &self->sizes[sender++]);
    }
    return PT_ADMITTED;
}

static pt_admission admit_sender(const pt_stream *s, pt_flow *flow, pt_extent share, int leader) {
    pt_job *job = pt_flow_admit(flow, job_size(s, 0, 1), NULL);
    if (!job) return PT_NOT_NOW;
    const uint8_t *bytes = s->bytes + (share.offset - s->starts[s->engine->team.rank]);
    pt_job_send(job, leader, pt_job_tag(job, leader, true), bytes, share.size);
    return PT_ADMITTED;
}

pt_admission pt_stream_admit(pt_stream *s, pt_flow *flow) {
    int rank = s->engine->team.rank;
    while (s->next < s->end && !share_of(s, s->next, rank).size && (rank != 0 || !is_held(s, s->next))) s->next++;
    if (s->next == s->end) return PT_NO_MORE;
    int senders, leader = leader_of(s, s->next, &senders);
    pt_admission admission = leader == rank ? admit_leader(s, flow, s->next, senders)
                                            : admit_sender(s, flow, share_of(s, s->next, rank), leader);
    s->next += admission == PT_ADMITTED;
    return admission;
}

bool pt_stream_collect(pt_stream *s, pt_error *err) {
    const pt_store_ops *ops = s->store->ops;
    for (ticket *own = s->tickets.entries; own < (ticket *)s->tickets.entries + s->tickets.count; own++)
        pt_text_append(own->text, sizeof own->text, "%s", ops->upload_ticket(s->parts, (int)own->number));
    pt_list all = PT_LIST_OF(ticket, &s->uncounted);
    bool collected = pt_team_collect(&s->engine->team, &s->tickets, &all, err), ok = true;
    for (int64_t i = 0; collected && ok && i < all.count; i++) {
        const ticket *given = (const ticket *)all.entries + i;
        ok = ops->upload_adopt(s->whole, (int)given->number, given->text) || pt_fail_memory(err);
    }
    pt_list_free(&all);
    return collected && pt_team_follow(&s->engine->team, ok, err);
}

void pt_stream_settle(pt_stream *s, bool kept) {
    held_part *stale = kept ? &s->open_before : &s->open, *current = kept ? &s->open : &s->open_before;
    let_go(s, stale);
    *stale = *current;
    s->tickets.count = 0;
}

/* The format's source while it adds its metadata: the first part's head, and all from the open part on, in memory. */
typedef struct {
    pt_source source;
    uint8_t *head;      /* NULL where the first part is the open one */
    int64_t start, end; /* of the tail, and of the tiles in it */
    pt_list tail;
} image;

static bool patch_image(pt_source *source, pt_request *requests, int count, pt_error *err) {
    image *self = (image *)source;
    for (pt_request *request = requests; request < requests + count; request++) {
        if (request->kind == PT_SYNC) continue;
        bool patches = request->kind == PT_PATCH;
        int64_t end = request->size + (patches ? request->offset : 0), missing = end - self->start - self->tail.count;
        bool in_head = patches && end <= PT_HEAD_ROOM;
        if ((!patches && request->kind != PT_RESIZE) || (patches && !in_head && request->offset < self->end))
            return pt_fail(err, PT_E_UNSUPPORTED, "%s: what was uploaded cannot be read or changed",
                           source->store->name);
        if (missing > 0 && !pt_list_add(&self->tail, missing, err)) return false;
        if (!patches) continue;
        uint8_t *place = in_head && self->head ? self->head + request->offset
                                               : (uint8_t *)self->tail.entries + (request->offset - self->start);
        memcpy(place, request->data, (size_t)(request->moved = request->size));
    }
    return true;
}

static bool complete(pt_stream *s, const image *last, int64_t number, pt_error *err) {
    pt_request requests[] = {
        {PT_PART, s->key, s->whole, last->start, last->tail.count, last->tail.entries, .part = (int)number + 1},
        {PT_PART, s->key, s->whole, 0, part_size(s, 0), last->head, .part = 1}};
    if (number == 0 && !s->parts) requests->kind = PT_FINISH;
    return pt_run_requests(s->engine, s->store, requests, 1 + (number > 0), err) &&
           pt_run_requests(s->engine, s->store, &(pt_request){PT_FINISH, s->key, .upload = s->whole},
                           requests->kind == PT_PART, err);
}

bool pt_stream_finish(pt_stream *s, const pt_format *format, pt_catalog *catalog, pt_addition *addition,
                      pt_error *err) {
    int64_t number = part_at(s, addition->end), start = part_start(s, number);
    image last = {{s->store, PT_AUTO, patch_image, .leads = true, .run_alone = patch_image},
                  number ? s->first.bytes : NULL,
                  start,
                  addition->end,
                  PT_LIST_OF(uint8_t, &s->uncounted)};
    uint8_t *tail = pt_list_add(&last.tail, last.end - start, err);
    if (tail && s->open.bytes) memcpy(tail, s->open.bytes, (size_t)(last.end - start));
    bool ok = tail && (!format || format->add(catalog, &last.source, addition, err)) &&
              patch_image(&last.source, &(pt_request){PT_RESIZE, "", .size = addition->end}, 1, err) &&
              complete(s, &last, number, err);
    pt_list_free(&last.tail);
    return ok;
}
