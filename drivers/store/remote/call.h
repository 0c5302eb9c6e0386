/* A call is one HTTP request, with all its tries. Lanes run many at once, each on libcurl's multi interface. */
#ifndef PT_CALL_H
#define PT_CALL_H

#include <curl/curl.h>
#include <pthread.h>

#include "drivers/store/store.h"

/* Whether a lane parses the trusted certificates once, and not for each connection. */
#define PT_CURL_KEEPS_AUTHORITIES (LIBCURL_VERSION_NUM >= 0x075700)

typedef struct pt_call pt_call;
typedef struct pt_lane pt_lane;

enum { PT_URL_SIZE = 8192, PT_TAG_SIZE = 128, PT_CONNECTION_MEMORY = 320 << 10 };

typedef struct {
    long status;                  /* 0 where none came, or the body was cut */
    int64_t length, first, total; /* from Content-Length and Content-Range, or -1 */
    int64_t date, modified;       /* in seconds, or -1 */
    char etag[PT_TAG_SIZE], generation[32], region[64], upload_mark[40];
    char *text; /* the body, where `take` did not get it; it ends in a zero byte */
    int64_t size;
    bool is_too_long;
} pt_reply;

/* What differs between the kinds of call. Only `address` and `judge` are needed. */
typedef struct {
    /* Before each try: writes the URL, and adds headers. */
    bool (*address)(pt_call *call, char url[PT_URL_SIZE], pt_error *err);
    /* Whether it must not start yet. */
    bool (*waits)(pt_call *call);
    /* Between steps of a running try: false ends the call with that error. */
    bool (*watch)(pt_call *call, pt_error *err);
    /* The body of a success. False ends the try early, which is no failure. */
    bool (*take)(pt_call *call, const uint8_t *bytes, int64_t size);
    /* After a try with a status: true where the call is over, well or through pt_call_fail, and false to try again. */
    bool (*judge)(pt_call *call);
    /* Once, when the call has left its lane. It may free the call, or start it anew. */
    void (*ended)(pt_call *call);
} pt_call_kind;

struct pt_call {
    const pt_call_kind *kind;
    const char *method;
    const uint8_t *body;
    int64_t body_size;
    int64_t patience;             /* seconds without progress before it gives up */
    const char *ca_file;          /* NULL or "" for the system's */
    bool follows, direct;         /* redirects; and never a proxy */
    bool only_connects;           /* it leaves a new connection, sends nothing and is tried once */
    atomic_bool *reached;         /* NULL, or whether this server has ever answered */
    const atomic_bool *abandoned; /* or NULL */

    pt_reply reply;
    pt_status status;
    char cause[256];

    /* The lane's own. */
    pt_lane *lane;
    CURL *handle;
    struct curl_slist *headers;
    int64_t sent;
    int tries;
    bool on_wire, cut, cancelled;
    double not_before, give_up, started, sent_at;
    pt_call *next;
};

struct pt_lane {
    pt_network *network;
    CURLM *multi;
    bool takes_turns; /* for the budget of requests; the control lanes share one that is kept for them */
    pt_call *first, *last;
    pt_request *ended;
    uint64_t random;
    int64_t connections;  /* that it has opened so far */
    double usual_seconds; /* of a get of a usual size */
};

/* All remote stores of a rank share their connections and their budget. */
struct pt_network {
    pt_store_commons *commons;
    int stores;
    /* Lanes on which any thread makes a call and waits. One for leases may need the other, for tokens. */
    pthread_mutex_t control_lock, token_lock;
    pt_lane control, tokens, lanes[];
};

PT_MUST_USE bool pt_network_join(pt_store_commons *commons, pt_error *err);
void pt_network_leave(pt_store_commons *commons);

void pt_call_start(pt_lane *lane, pt_call *call);
/* Starts a call, and drives its lane until that is empty. */
void pt_call_wait(pt_lane *lane, pt_call *call);
/* Ends it at the lane's next step, without an error. */
void pt_call_cancel(pt_call *call);
/* Frees the reply. */
void pt_call_clear(pt_call *call);

/* For `address`. */
PT_MUST_USE bool pt_call_header(pt_call *call, const char *name, const char *value, pt_error *err);
/* For `take`: moves the deadline on. */
void pt_call_progressed(pt_call *call);
/* For `judge`. The first is always true and the second, which notes why, always false. */
bool pt_call_fail(pt_call *call, pt_status status, const char *format, ...) PT_PRINTF(3, 4);
bool pt_call_again(pt_call *call, const char *format, ...) PT_PRINTF(2, 3);

/* Statuses that say nothing about the request itself. */
bool pt_status_passes(long status);

/* Starts, moves and ends calls, and waits up to `wait_ms` for a socket or for `wake`, unless that is -1. */
void pt_lane_turn(pt_lane *lane, int wait_ms, int wake);
/* Hands a request back through `complete`. */
void pt_lane_finish(pt_lane *lane, pt_request *request);

/* attempt.c: one try of a call, on a libcurl handle. */
PT_MUST_USE bool pt_attempt_begin(pt_call *call, pt_error *err);
void pt_attempt_end(pt_call *call);

#endif
