/* A flow streams an operation's jobs through the rank's threads, requests and messages, within its memory budget.
 *
 * A job is a chain of steps on the calling thread. A step starts things, names the next step and returns; that one
 * runs when all of them have ended. A job takes all that it needs when it is admitted, so it never waits for memory. */
#ifndef PT_FLOW_H
#define PT_FLOW_H

#include "drivers/store/store.h"
#include "lib/codec/coder.h"
#include "mpi/engine/engine.h"

typedef struct pt_flow pt_flow;
typedef struct pt_job pt_job;

typedef bool (*pt_step)(pt_job *job, pt_error *err);
/* Runs on any compute thread. */
typedef bool (*pt_computation)(pt_job *job, pt_coder *coder, pt_error *err);

/* The struct of each kind of job starts with this. */
struct pt_job {
    pt_work work;
    pt_flow *flow;
    void *operation;
    pt_step next;                 /* cleared before each step; left so, the job ends once nothing is pending */
    void (*discard)(pt_job *job); /* NULL, or what to do when the job ends or its flow fails */
    uint8_t *buffer;

    /* The flow's own. */
    int64_t size, buffer_size, serial, pending;
    int messages, failed_thread;
    pt_computation computation;
    pt_stat stage;
    pt_job *earlier, *later, *next_ready;
};

/* A store request inside a job. */
typedef struct pt_job_request {
    pt_errand errand;
    pt_job *job;
    int64_t weight;                           /* as backlog */
    bool may_fail;                            /* and leave the flow running */
    void (*ended)(struct pt_job_request *io); /* NULL, or what to do as soon as it has succeeded */
    void (*moved)(struct pt_job_request *io); /* NULL, or what to do often while it is in flight */
    struct pt_job_request *next_moving, *next_withheld;
} pt_job_request;

/* The most that one job takes, of any in an operation. */
typedef struct {
    int64_t size; /* of its struct, and what follows it */
    int64_t buffer_size;
    int messages;
} pt_job_size;

int64_t pt_job_cost(pt_job_size size);

typedef struct {
    pt_coder_needs coder;
    int64_t jobs;       /* memory for the largest job, and for those that stay open meanwhile */
    int messages;       /* of the job that has most */
    int64_t read_ahead; /* bytes of requests worth having queued */
    bool gathers;       /* those bytes are copies, which keep no job's buffer */
    bool collective;
} pt_flow_needs;

/* The least memory in which such a flow runs. */
int64_t pt_flow_least(const pt_engine *engine, const pt_flow_needs *needs);

/* What it keeps queued with this rank's threads, so it may differ between ranks. */
int64_t pt_flow_read_ahead(const pt_engine *engine, const pt_flow_needs *needs);

typedef enum { PT_ADMITTED, PT_NOT_NOW, PT_NO_MORE } pt_admission;

/* Tries to start the operation's next job. After a failure it gives PT_NOT_NOW. */
typedef pt_admission (*pt_admit)(pt_flow *flow, void *operation);

/* Runs all jobs. A collective flow ends early, and with the same error, on all ranks when one fails. */
PT_MUST_USE bool pt_flow_run(pt_engine *engine, const pt_flow_needs *needs, pt_admit admit, void *operation,
                             pt_error *err);

/* The same for a collective flow whose changes have to follow the collective call `first`. While that waits, its
 * jobs get as far as they can with no other requests than parts. */
PT_MUST_USE bool pt_flow_run_after(bool (*first)(void *owner, pt_error *err), void *owner, pt_engine *engine,
                                   const pt_flow_needs *needs, pt_admit admit, void *operation, pt_error *err);

/* The same in parts, for a flow that its caller pulls on. */
PT_MUST_USE bool pt_flow_open(pt_engine *engine, const pt_flow_needs *needs, pt_admit admit, void *operation,
                              pt_flow **flow, pt_error *err);
/* Starts what can start. With `wait` it then works or sleeps a little. False once the flow has ended or failed. */
bool pt_flow_turn(pt_flow *flow, bool wait);
PT_MUST_USE bool pt_flow_close(pt_flow **flow, pt_error *err);

/* For pt_admit: a zeroed job, or NULL where it has to wait. Its first step runs once nothing is pending. */
void *pt_flow_admit(pt_flow *flow, pt_job_size size, pt_step first);

/* Where pt_admit puts a failure. Setting it stops the flow. */
pt_error *pt_flow_error(pt_flow *flow);

/* The memory that the flow had beyond the least, after its threads took theirs. */
int64_t pt_flow_spare(const pt_flow *flow);

/* What the budget has left now. */
int64_t pt_flow_room(const pt_flow *flow);

bool pt_flow_has_jobs(const pt_flow *flow);
bool pt_flow_has_requests(const pt_flow *flow);

/* For steps. A job has one computation at a time. A failed request fails the flow. */
void pt_job_compute(pt_job *job, pt_computation computation, pt_stat stage);
void pt_job_submit(pt_job *job, pt_job_request *io, pt_store *store);
void pt_job_send(pt_job *job, int peer, int tag, const void *bytes, int64_t size);
void pt_job_receive(pt_job *job, int peer, int tag, void *bytes, int64_t *size);

/* The tag of a job's message. Take it when the job is admitted, since that order is the same on both ranks. */
int pt_job_tag(pt_job *job, int peer, bool sending);

/* For waiting on other jobs. */
void pt_job_hold(pt_job *job, int64_t times);
void pt_job_release(pt_job *job);

/* Hands the job's buffer to the caller, who gives it back to the pool. */
uint8_t *pt_job_take_buffer(pt_job *job);

/* Memory that a job can do without, or NULL. It leaves room for the flow's largest job. */
uint8_t *pt_job_borrow(pt_job *job, int64_t size);
/* Makes such a loan of the job's own buffer, so that it can be repaid before the job ends. */
uint8_t *pt_job_borrow_buffer(pt_job *job);
void pt_job_repay(pt_job *job, uint8_t *buffer, int64_t size);

#endif
