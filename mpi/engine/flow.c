#include "mpi/engine/flow.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "mpi/engine/post.h"

#define USEFUL_MEMORY (48 * PT_MIB)  /* running further ahead of other ranks would only fault pages in */
#define ROOM_FOR_FIRST PT_MIB        /* what a flow leaves to the call that its requests wait for */
#define AHEAD_OF_THREAD (2 * PT_MIB) /* what one fetches or decodes while the calling thread is busy with a job */
#define NOTABLE_SECONDS 20e-6

enum {
    MOST_JOBS = 2048,
    MOST_MESSAGES = 256,
    POLL_MICROSECONDS = 20,
    SLOWEST_POLL_MICROSECONDS = 500,
    SLEEP_MICROSECONDS = 2000
};

typedef struct {
    pt_coder coder;
    pt_error error; /* its first */
} thread_state;

struct pt_flow {
    pt_engine *engine;
    pt_flow_needs needs;
    pt_admit admit;
    void *operation;
    pt_inbox inbox;
    pt_post *post; /* NULL where no rank talks to another */
    int64_t charged, spare;

    pt_job *oldest, *newest, *first_ready, *last_ready;
    int64_t jobs, held, lent, serial, horizon;
    int messages;
    int64_t computations, requests, request_bytes; /* queued or running */
    pt_job_request *moving;
    pt_job_request *withheld, **withheld_end; /* the end is NULL where requests start at once */
    bool all_admitted, stalled;
    double idle_since; /* or 0 */

    pt_error error;
    atomic_bool stopped; /* by that error, or by another rank's */

    int threads;
    thread_state thread[];
};

int64_t pt_job_cost(pt_job_size size) {
    return pt_pool_cost(size.size) + pt_pool_cost(size.buffer_size);
}

static int64_t scratch_size(const pt_coder_needs *coder) {
    return coder->decode + coder->encode;
}

static int64_t thread_charge(const pt_coder_needs *coder) {
    return PT_SIZEOF(thread_state) + coder->decode_library + coder->encode_library;
}

static bool talks(const pt_engine *engine, const pt_flow_needs *needs) {
    return needs->collective && engine->team.size > 1;
}

static int64_t flow_charge(const pt_engine *engine, const pt_flow_needs *needs) {
    return PT_SIZEOF(pt_flow) +
           (talks(engine, needs) ? pt_post_size(&engine->team, MOST_MESSAGES + needs->messages) : 0);
}

static int64_t thread_cost(const pt_coder_needs *coder) {
    return pt_pool_cost(scratch_size(coder)) + thread_charge(coder);
}

int64_t pt_flow_least(const pt_engine *engine, const pt_flow_needs *needs) {
    return pt_plus(flow_charge(engine, needs) + thread_cost(&needs->coder), needs->jobs);
}

int64_t pt_flow_read_ahead(const pt_engine *engine, const pt_flow_needs *needs) {
    return pt_max(needs->read_ahead, AHEAD_OF_THREAD * pt_max(engine->compute_threads, engine->io_threads));
}

pt_error *pt_flow_error(pt_flow *flow) {
    return &flow->error;
}

bool pt_flow_has_jobs(const pt_flow *flow) {
    return flow->jobs > 0;
}

bool pt_flow_has_requests(const pt_flow *flow) {
    return flow->requests > 0;
}

int64_t pt_flow_room(const pt_flow *flow) {
    return pt_pool_room(&flow->engine->pool);
}

int64_t pt_flow_spare(const pt_flow *flow) {
    return flow->spare;
}

static bool has_stopped(pt_flow *flow) {
    if (flow->error.status != PT_OK) flow->stopped = true;
    return flow->stopped;
}

void pt_job_hold(pt_job *job, int64_t times) {
    job->pending += times;
}

void pt_job_release(pt_job *job) {
    if (--job->pending > 0) return;
    pt_flow *flow = job->flow;
    job->next_ready = NULL;
    *(flow->first_ready ? &flow->last_ready->next_ready : &flow->first_ready) = job;
    flow->last_ready = job;
}

/* Keeps every tag in flight different: no job starts while one with messages is a whole round of tags older. */
static bool within_horizon(pt_flow *flow) {
    if (flow->serial < flow->horizon) return true;
    const pt_job *job = flow->oldest;
    while (job && !job->messages) job = job->later;
    flow->horizon = (job ? job->serial : flow->serial) + PT_TAGS / 2; /* a job may take two for one peer */
    return flow->serial < flow->horizon;
}

/* What waits for other ranks is no backlog, or this rank would idle with them. Nor do its computations hold up a job
 * that others may be waiting for. */
static bool has_backlog(const pt_flow *flow, int64_t busy, pt_job_size size) {
    /* Bytes that are fetched before a thread needs them leave the cache, and fault more pages in. */
    int64_t enough = flow->needs.coder.encode ? busy : 2 * (int64_t)flow->threads - 1;
    return (flow->computations > enough && !size.messages) ||
           (flow->request_bytes >= flow->needs.read_ahead && flow->requests >= flow->engine->io_threads);
}

static bool holds_enough(const pt_flow *flow) {
    return flow->held + flow->lent > USEFUL_MEMORY + 2 * flow->needs.read_ahead ||
           (flow->needs.gathers && flow->held > pt_min(USEFUL_MEMORY, flow->spare / 2));
}

static bool wants_job(pt_flow *flow, pt_job_size size) {
    int64_t busy = 2 * (int64_t)flow->threads + flow->engine->io_threads;
    bool ahead = flow->jobs > 2 * busy + 4 && holds_enough(flow);
    int64_t room = pt_flow_room(flow) - (flow->withheld_end ? ROOM_FOR_FIRST : 0);
    return !has_backlog(flow, busy, size) && !ahead && flow->jobs < MOST_JOBS && pt_job_cost(size) <= room &&
           flow->messages + size.messages <= MOST_MESSAGES + flow->needs.messages && within_horizon(flow);
}

void *pt_flow_admit(pt_flow *flow, pt_job_size size, pt_step first) {
    if (!flow->stalled && !wants_job(flow, size)) return NULL;
    flow->stalled = false;
    pt_pool *pool = &flow->engine->pool;
    pt_job *job = pt_pool_take(pool, size.size);
    uint8_t *buffer = job ? pt_pool_take(pool, size.buffer_size) : NULL;
    if (!buffer) {
        pt_pool_give(pool, job, size.size);
        pt_error_set(&flow->error, PT_E_MEMORY, "out of memory");
        return NULL;
    }
    memset(job, 0, (size_t)size.size);
    *job = (pt_job){.flow = flow,
                    .operation = flow->operation,
                    .next = first,
                    .buffer = buffer,
                    .size = size.size,
                    .buffer_size = size.buffer_size,
                    .serial = flow->serial++,
                    .pending = 1,
                    .messages = size.messages,
                    .earlier = flow->newest};
    *(flow->newest ? &flow->newest->later : &flow->oldest) = job;
    flow->newest = job;
    flow->jobs++;
    flow->held += size.buffer_size;
    flow->messages += size.messages;
    return job;
}

uint8_t *pt_job_take_buffer(pt_job *job) {
    uint8_t *buffer = job->buffer;
    job->flow->held -= job->buffer_size;
    job->buffer = NULL;
    job->buffer_size = 0;
    return buffer;
}

uint8_t *pt_job_borrow(pt_job *job, int64_t size) {
    pt_flow *flow = job->flow;
    int64_t cost = pt_pool_cost(size);
    if (cost > flow->spare / 4 || flow->lent + cost > flow->spare / 2 ||
        cost + flow->needs.jobs + ROOM_FOR_FIRST > pt_flow_room(flow))
        return NULL;
    uint8_t *buffer = pt_pool_take(&flow->engine->pool, size);
    if (buffer) flow->lent += cost;
    return buffer;
}

uint8_t *pt_job_borrow_buffer(pt_job *job) {
    job->flow->lent += pt_pool_cost(job->buffer_size);
    return pt_job_take_buffer(job);
}

void pt_job_repay(pt_job *job, uint8_t *buffer, int64_t size) {
    if (buffer) job->flow->lent -= pt_pool_cost(size);
    pt_pool_give(&job->flow->engine->pool, buffer, size);
}

static void end_job(pt_flow *flow, pt_job *job) {
    if (job->discard) job->discard(job);
    *(job->earlier ? &job->earlier->later : &flow->oldest) = job->later;
    *(job->later ? &job->later->earlier : &flow->newest) = job->earlier;
    flow->jobs--;
    flow->held -= job->buffer_size;
    flow->messages -= job->messages;
    pt_pool_give(&flow->engine->pool, job->buffer, job->buffer_size);
    pt_pool_give(&flow->engine->pool, job, job->size);
}

static void run_computation(pt_work *work, int thread) {
    pt_job *job = (pt_job *)work;
    thread_state *state = &job->flow->thread[thread];
    pt_error error;
    job->failed_thread = -1;
    if (job->flow->stopped || job->computation(job, &state->coder, &error)) return;
    if (state->error.status == PT_OK) state->error = error;
    job->failed_thread = thread;
}

void pt_job_compute(pt_job *job, pt_computation computation, pt_stat stage) {
    pt_flow *flow = job->flow;
    job->computation = computation;
    job->stage = stage;
    job->work = (pt_work){run_computation, flow->threads, .inbox = &flow->inbox};
    job->pending++;
    flow->computations++;
    pt_workers_push(flow->engine->compute, &job->work);
}

static void computation_ended(pt_flow *flow, pt_job *job) {
    flow->computations--;
    pt_engine_time_work(flow->engine, job->stage, &job->work);
    if (job->failed_thread >= 0 && !has_stopped(flow)) flow->error = flow->thread[job->failed_thread].error;
    pt_job_release(job);
}

/* A small request is as much of a backlog as a small tile. */
static int64_t request_weight(const pt_request *request) {
    return request->data ? pt_max(request->size, 64 * PT_KIB) : 64 * PT_KIB;
}

void pt_job_submit(pt_job *job, pt_job_request *io, pt_store *store) {
    pt_flow *flow = job->flow;
    pt_request *request = &io->errand.request;
    io->errand.work = (pt_work){.inbox = &flow->inbox};
    io->job = job;
    request->store = store;
    request->abandoned = &flow->stopped;
    job->pending++;
    flow->requests++;
    flow->request_bytes += io->weight = request_weight(request);
    if (io->moved) {
        io->next_moving = flow->moving;
        flow->moving = io;
    }
    /* Nobody sees a part before its object is finished. The call that others wait for needs one of the budget too. */
    if (!flow->withheld_end || (request->kind == PT_PART && flow->engine->stores.requests > 1)) {
        pt_lanes_push(flow->engine->lanes, &io->errand);
        return;
    }
    io->next_withheld = NULL;
    *flow->withheld_end = io;
    flow->withheld_end = &io->next_withheld;
}

static void request_ended(pt_flow *flow, pt_job_request *io) {
    const pt_request *request = &io->errand.request;
    pt_engine *engine = flow->engine;
    pt_job_request **link = &flow->moving;
    while (io->moved && *link != io) link = &(*link)->next_moving;
    if (io->moved) *link = io->next_moving;
    flow->requests--;
    flow->request_bytes -= io->weight;
    bool reads = request->kind < PT_REMOVE;
    pt_engine_time_request(engine, reads ? PT_STAT_FETCH_SECONDS : PT_STAT_STORE_SECONDS, &io->errand);
    pt_engine_count(engine, PT_STAT_REQUESTS, !request->store->ops->complete);
    pt_engine_count(engine, reads ? PT_STAT_BYTES_FETCHED : PT_STAT_BYTES_STORED, request->moved);
    pt_engine_count(engine, PT_STAT_OBJECTS_STORED, request->kind == PT_FINISH && request->status == PT_OK);
    if (has_stopped(flow) || !(io->may_fail || pt_request_check(request->store, request, &flow->error))) return;
    if (io->ended) io->ended(io);
    pt_job_release(io->job);
}

int pt_job_tag(pt_job *job, int peer, bool sending) {
    return pt_post_next_tag(job->flow->post, peer, sending);
}

void pt_job_send(pt_job *job, int peer, int tag, const void *bytes, int64_t size) {
    job->pending++;
    pt_engine_count(job->flow->engine, PT_STAT_MESSAGES, 1);
    pt_engine_count(job->flow->engine, PT_STAT_BYTES_SENT, size);
    pt_post_send(job->flow->post, peer, tag, bytes, size, job);
}

void pt_job_receive(pt_job *job, int peer, int tag, void *bytes, int64_t *size) {
    job->pending++;
    pt_post_receive(job->flow->post, peer, tag, bytes, size, job);
}

static void message_ended(void *job) {
    pt_job_release(job);
}

static bool collect(pt_flow *flow, int64_t microseconds) {
    pt_work *first = pt_inbox_take(&flow->inbox, microseconds);
    for (pt_work *work = first, *next; work; work = next) {
        next = work->next; /* a request that has ended may be used again at once */
        if (work->run == run_computation)
            computation_ended(flow, (pt_job *)work);
        else
            request_ended(flow, (pt_job_request *)work);
    }
    return first != NULL;
}

static void run_steps(pt_flow *flow) {
    while (flow->first_ready && !has_stopped(flow)) {
        pt_job *job = flow->first_ready;
        flow->first_ready = job->next_ready;
        pt_step step = job->next;
        if (!step) {
            end_job(flow, job);
            continue;
        }
        job->next = NULL;
        job->pending = 1;
        if (step(job, &flow->error)) pt_job_release(job);
    }
}

/* A new job is held while its operation sets it up. */
static void admit_jobs(pt_flow *flow) {
    for (pt_admission last = PT_ADMITTED; last == PT_ADMITTED && !flow->all_admitted && !has_stopped(flow);) {
        int64_t serial = flow->serial;
        last = flow->admit(flow, flow->operation);
        flow->all_admitted = last == PT_NO_MORE;
        pt_job *job = flow->newest;
        while (job && job->earlier && job->earlier->serial >= serial) job = job->earlier;
        for (; job && job->serial >= serial; job = job->later) pt_job_release(job);
        run_steps(flow);
    }
}

/* Computes before it fetches, and stores before it computes, so that bytes are used while they are in the cache. */
static bool help(const pt_flow *flow) {
    const pt_engine *engine = flow->engine;
    bool writes = flow->needs.coder.encode > 0;
    return (writes && pt_lanes_help(engine->lanes)) || pt_workers_help(engine->compute) || pt_lanes_help(engine->lanes);
}

/* Where this thread drives remote requests, it sleeps on their sockets. */
static void sleep_on(pt_flow *flow, int64_t microseconds) {
    collect(flow, pt_lanes_poll(flow->engine->lanes, 1) ? 0 : microseconds);
}

static void idle(pt_flow *flow) {
    bool listens = flow->post && pt_post_is_busy(flow->post);
    /* The stated needs rule this out, and one job too many is better than a hang. */
    flow->stalled = !listens && !flow->computations && !flow->requests;
    bool codes = scratch_size(&flow->needs.coder) > 0; /* then the buffers are being used already */
    if (flow->stalled || pt_pass_time(&flow->engine->team.pastime) || (!codes && pt_pool_warm(&flow->engine->pool)))
        return;
    const char *cause = flow->computations ? "wait for threads"
                        : flow->requests   ? "wait for requests"
                                           : "wait for messages";
    double start = pt_now();
    if (flow->idle_since == 0) flow->idle_since = start;
    /* Polling takes a tenth of a core, so it slows down as the wait goes on. */
    int64_t poll =
        pt_clamp((int64_t)(1e6 * (start - flow->idle_since)) / 4, POLL_MICROSECONDS, SLOWEST_POLL_MICROSECONDS);
    sleep_on(flow, listens ? poll : SLEEP_MICROSECONDS);
    pt_engine_time_wait(flow->engine, PT_EVENT_NAP, cause, start);
}

/* MPI copies messages while it is asked about them. */
static void poll_post(pt_flow *flow) {
    double start = flow->engine->trace ? pt_now() : 0;
    if (!pt_post_poll(flow->post, message_ended)) flow->stopped = true;
    if (flow->engine->trace && pt_now() - start > NOTABLE_SECONDS) pt_engine_trace(flow->engine, "messages", start);
}

bool pt_flow_turn(pt_flow *flow, bool wait) {
    pt_lanes_poll(flow->engine->lanes, 0);
    collect(flow, 0);
    if (flow->post) poll_post(flow);
    for (pt_job_request *io = flow->moving; io; io = io->next_moving) io->moved(io);
    bool advanced = flow->first_ready != NULL;
    run_steps(flow);
    admit_jobs(flow);
    if (has_stopped(flow) || (flow->all_admitted && !flow->jobs)) return false;
    if (wait && !help(flow) && !advanced)
        idle(flow);
    else
        flow->idle_since = 0;
    return true;
}

static bool equip(pt_flow *flow, pt_error *err) {
    pt_engine *engine = flow->engine;
    const pt_coder_needs *needs = &flow->needs.coder;
    flow->charged = flow_charge(engine, &flow->needs) + flow->threads * thread_charge(needs);
    pt_pool_charge(&engine->pool, flow->charged);
    for (int i = 0; i < flow->threads; i++) {
        uint8_t *scratch = pt_pool_take(&engine->pool, scratch_size(needs));
        if (!scratch) return pt_fail_memory(err);
        flow->thread[i].coder = (pt_coder){engine->kernels, scratch, .encode_scratch = scratch + needs->decode};
    }
    if (!talks(engine, &flow->needs)) return true;
    flow->post = pt_post_new(&engine->team, MOST_MESSAGES + flow->needs.messages, engine->flows);
    return flow->post || pt_fail_memory(err);
}

static void free_flow(pt_flow *flow) {
    if (!flow) return;
    while (flow->oldest) end_job(flow, flow->oldest);
    for (int i = 0; i < flow->threads; i++) {
        pt_pool_give(&flow->engine->pool, flow->thread[i].coder.decode_scratch, scratch_size(&flow->needs.coder));
        pt_coder_clear(&flow->thread[i].coder);
    }
    pt_pool_charge(&flow->engine->pool, -flow->charged);
    pt_post_free(flow->post);
    pt_inbox_destroy(&flow->inbox);
    free(flow);
}

bool pt_flow_open(pt_engine *engine, const pt_flow_needs *needs, pt_admit admit, void *operation, pt_flow **out,
                  pt_error *err) {
    /* A thread is worth its scratch only with room for a job to work on. */
    int64_t spare = pt_max(0, pt_pool_room(&engine->pool) - pt_flow_least(engine, needs));
    int64_t helpers = pt_min(engine->compute_threads - 1, spare / 2 / thread_cost(&needs->coder));
    pt_flow *flow = calloc(1, sizeof *flow + (size_t)(1 + helpers) * sizeof(thread_state));
    engine->flows += needs->collective;
    if (flow) {
        flow->engine = engine;
        flow->needs = *needs;
        flow->needs.read_ahead = pt_flow_read_ahead(engine, needs);
        flow->admit = admit;
        flow->operation = operation;
        flow->threads = 1 + (int)helpers;
        flow->spare = spare - helpers * thread_cost(&needs->coder);
        pt_inbox_init(&flow->inbox);
    }
    bool ok = flow ? equip(flow, err) : pt_fail_memory(err);
    if (needs->collective) ok = pt_team_agree(&engine->team, ok, err) && ok;
    if (ok && flow->post) pt_post_open(flow->post);
    if (!ok) free_flow(flow);
    *out = ok ? flow : NULL;
    return ok;
}

bool pt_flow_close(pt_flow **handle, pt_error *err) {
    pt_flow *flow = *handle;
    pt_engine *engine = flow->engine;
    *handle = NULL;
    bool stopped = has_stopped(flow), collective = flow->needs.collective, ok = flow->error.status == PT_OK;
    if (!ok) *err = flow->error;
    flow->stopped = true;
    double start = pt_now();
    if (flow->post) pt_post_close(flow->post, stopped);
    while (flow->computations || flow->requests) sleep_on(flow, help(flow) ? 0 : SLEEP_MICROSECONDS);
    free_flow(flow);
    if (collective) ok = pt_team_agree(&engine->team, ok, err);
    pt_engine_time_wait(engine, PT_EVENT_WAIT, "wait for the end", start);
    return ok;
}

bool pt_flow_run(pt_engine *engine, const pt_flow_needs *needs, pt_admit admit, void *operation, pt_error *err) {
    pt_flow *flow;
    if (!pt_flow_open(engine, needs, admit, operation, &flow, err)) return false;
    while (pt_flow_turn(flow, true)) continue;
    return pt_flow_close(&flow, err);
}

static bool run_ahead(void *owner) {
    pt_flow *flow = owner;
    return pt_flow_turn(flow, false) && (pt_workers_help(flow->engine->compute) || pt_pool_warm(&flow->engine->pool));
}

/* After a failure none of them starts: the old dataset may still be in their place. */
static void release_requests(pt_flow *flow) {
    flow->withheld_end = NULL;
    for (pt_job_request *io = flow->withheld; io; io = io->next_withheld) {
        if (has_stopped(flow))
            flow->requests--;
        else
            pt_lanes_push(flow->engine->lanes, &io->errand);
    }
}

bool pt_flow_run_after(bool (*first)(void *owner, pt_error *err), void *owner, pt_engine *engine,
                       const pt_flow_needs *needs, pt_admit admit, void *operation, pt_error *err) {
    pt_flow *flow;
    if (!pt_flow_open(engine, needs, admit, operation, &flow, err)) return false;
    flow->withheld_end = &flow->withheld;
    pt_flow_turn(flow, false); /* so that other ranks can have their pieces, even if `first` blocks here */
    engine->team.pastime = (pt_pastime){run_ahead, flow};
    if (!first(owner, err)) flow->error = *err;
    engine->team.pastime = (pt_pastime){0};
    release_requests(flow);
    while (pt_flow_turn(flow, true)) continue;
    return pt_flow_close(&flow, err);
}
