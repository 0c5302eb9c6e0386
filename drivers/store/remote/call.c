#include "drivers/store/remote/call.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "lib/base/numbers.h"
#include "lib/base/text.h"
#include "lib/run/workers.h"

#define FIRST_BACKOFF 0.05
#define LONGEST_BACKOFF 20.0
#define LONGEST_LINGER 5.0

enum {
    TRIES_FOR_A_STRANGER = 4, /* a server that never answered is more likely mistyped than down */
    RECHECK_MS = 5            /* for calls that wait on other lanes */
};

static void start_curl(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static bool open_lane(pt_lane *lane, pt_network *network, bool takes_turns) {
    *lane = (pt_lane){network, curl_multi_init(), .takes_turns = takes_turns};
    if (lane->multi) curl_multi_setopt(lane->multi, CURLMOPT_MAXCONNECTS, (long)network->commons->requests + 1);
    return lane->multi && getrandom(&lane->random, sizeof lane->random, 0) == sizeof lane->random;
}

bool pt_network_join(pt_store_commons *commons, pt_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    pt_network *network = commons->network;
    if (network) return ++network->stores;
    network = commons->network = calloc(1, sizeof *network + (size_t)commons->lanes * sizeof(pt_lane));
    if (!network) return pt_fail_memory(err);
    network->commons = commons;
    network->stores = 1;
    commons->budget->networks++;
    pthread_mutex_init(&network->control_lock, NULL);
    pthread_mutex_init(&network->token_lock, NULL);
    bool ok = open_lane(&network->control, network, false) && open_lane(&network->tokens, network, false);
    for (int i = 0; ok && i < commons->lanes; i++) ok = open_lane(&network->lanes[i], network, true);
    if (!ok) pt_network_leave(commons);
    return ok || pt_fail_memory(err);
}

void pt_network_leave(pt_store_commons *commons) {
    pt_network *network = commons->network;
    if (--network->stores > 0) return;
    curl_multi_cleanup(network->control.multi);
    curl_multi_cleanup(network->tokens.multi);
    for (int i = 0; i < commons->lanes; i++) curl_multi_cleanup(network->lanes[i].multi);
    pthread_mutex_destroy(&network->control_lock);
    pthread_mutex_destroy(&network->token_lock);
    free(network);
    commons->budget->networks--;
    commons->network = NULL;
}

#define NOTE_CAUSE(call, format)                                                                                       \
    va_list arguments;                                                                                                 \
    va_start(arguments, format);                                                                                       \
    vsnprintf((call)->cause, sizeof(call)->cause, format, arguments);                                                  \
    va_end(arguments)

bool pt_call_fail(pt_call *call, pt_status status, const char *format, ...) {
    NOTE_CAUSE(call, format);
    call->status = status;
    return true;
}

bool pt_call_again(pt_call *call, const char *format, ...) {
    NOTE_CAUSE(call, format);
    return false;
}

bool pt_status_passes(long status) {
    return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505 && status != 507);
}

void pt_call_progressed(pt_call *call) {
    call->give_up = pt_now() + (double)call->patience;
}

void pt_call_start(pt_lane *lane, pt_call *call) {
    call->lane = lane;
    call->status = PT_OK;
    call->tries = 0;
    call->cancelled = false;
    call->not_before = 0;
    call->next = NULL;
    *(lane->first ? &lane->last->next : &lane->first) = call;
    lane->last = call;
}

void pt_call_cancel(pt_call *call) {
    call->cancelled = true;
}

void pt_lane_finish(pt_lane *lane, pt_request *request) {
    request->next = lane->ended;
    lane->ended = request;
}

static bool takes_turn(const pt_call *call) {
    return call->lane->takes_turns && !call->only_connects;
}

static void give_turn(const pt_call *call) {
    call->lane->network->commons->budget->turns -= takes_turn(call);
}

static void stop_try(pt_call *call) {
    if (call->handle) give_turn(call);
    pt_attempt_end(call);
}

static bool take_turn(const pt_call *call) {
    const pt_store_commons *commons = call->lane->network->commons;
    pt_request_budget *budget = commons->budget;
    if (!takes_turn(call) || budget->turns++ < pt_max(1, commons->requests - budget->networks)) return true;
    give_turn(call);
    return false;
}

static void try_now(pt_call *call) {
    pt_error err;
    if (call->tries++ == 0) pt_call_progressed(call);
    bool began = pt_attempt_begin(call, &err);
    if (!call->handle) give_turn(call);
    if (!began) pt_call_fail(call, err.status, "%s", err.text);
    call->started = call->sent_at = pt_now();
    call->lane->network->commons->exchanges += began && !call->only_connects;
    call->lane->network->commons->retries += began && call->tries > 1;
}

/* Full jitter, so that ranks which failed together do not come back together. */
static void back_off(pt_call *call) {
    uint64_t *random = &call->lane->random;
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    double longest = FIRST_BACKOFF * (double)(1 << pt_min(call->tries - 1, 20)), now = pt_now();
    double pause = (longest < LONGEST_BACKOFF ? longest : LONGEST_BACKOFF) * (double)(*random >> 11) * 0x1p-53;
    call->not_before = now + pause < call->give_up ? now + pause : call->give_up;
    if (now < call->give_up && (call->tries < TRIES_FOR_A_STRANGER || !call->reached || *call->reached)) return;
    call->status = PT_E_IO;
    pt_text_append(call->cause, sizeof call->cause, " (gave up after %d tries)", call->tries);
}

/* True where the call is over. */
static bool judge_transport(pt_call *call, CURLcode result) {
    const char *words = curl_easy_strerror(result);
    switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
        return pt_call_fail(call, PT_E_ACCESS,
                            "the server's TLS certificate cannot be verified; ca_file names a site's own CA");
    case CURLE_SSL_CACERT_BADFILE: return pt_call_fail(call, PT_E_ACCESS, "the file of CA certificates cannot be read");
    case CURLE_UNSUPPORTED_PROTOCOL:
        return pt_call_fail(call, PT_E_ACCESS,
                            "the server does not speak HTTP, or redirects to a less secure protocol");
    case CURLE_URL_MALFORMAT: return pt_call_fail(call, PT_E_ARGUMENT, "%s", words);
    case CURLE_TOO_MANY_REDIRECTS: return pt_call_fail(call, PT_E_IO, "%s", words);
    case CURLE_WRITE_ERROR:
        return call->reply.is_too_long ? pt_call_fail(call, PT_E_LIMIT, "the server's reply is too long")
                                       : pt_call_fail(call, PT_E_MEMORY, "out of memory");
    default: return pt_call_again(call, "%s", words);
    }
}

static void end_try(pt_call *call, CURLcode result) {
    stop_try(call);
    if (call->reply.status && call->reached) *call->reached = true;
    /* A server that refuses an upload may hang up before it has all of it. */
    bool answered =
        result == CURLE_OK || call->cut || call->only_connects || (result == CURLE_SEND_ERROR && call->reply.text);
    if (answered ? call->kind->judge(call) : judge_transport(call, result))
        call->cancelled = true;
    else
        back_off(call);
}

static bool is_over(pt_call *call) {
    pt_error err;
    if (call->status != PT_OK || call->cancelled) return true;
    /* A change that has been sent will happen anyway, and must do so before whatever cleans up after it. */
    bool is_due = call->handle && call->sent == call->body_size && strcmp(call->method, "GET") != 0 &&
                  !call->only_connects && pt_now() < call->sent_at + LONGEST_LINGER;
    if (call->abandoned && *call->abandoned && !is_due) return pt_call_fail(call, PT_E_IO, "abandoned");
    return call->handle && call->kind->watch && !call->kind->watch(call, &err) &&
           pt_call_fail(call, err.status, "%s", err.text);
}

/* Ends and starts what is due. Gives the milliseconds that the lane may sleep, up to `most`. */
static int tend_calls(pt_lane *lane, int most) {
    double now = pt_now();
    for (pt_call **link = &lane->first, *before = NULL; *link;) {
        pt_call *call = *link;
        if (is_over(call)) {
            stop_try(call);
            *link = call->next;
            if (lane->last == call) lane->last = before;
            if (call->kind->ended) call->kind->ended(call);
            most = 0;
            continue;
        }
        if (!call->handle && call->not_before > now) {
            most = (int)pt_min(most, 1 + (int64_t)(1000 * (call->not_before - now)));
        } else if (!call->handle) {
            bool starts = !(call->kind->waits && call->kind->waits(call)) && take_turn(call);
            if (starts) try_now(call);
            most = (int)pt_min(most, starts ? 0 : RECHECK_MS);
        }
        before = call;
        link = &call->next;
    }
    return most;
}

void pt_lane_turn(pt_lane *lane, int wait_ms, int wake) {
    int running, left;
    wait_ms = tend_calls(lane, wait_ms);
    struct curl_waitfd extra = {wake, CURL_WAIT_POLLIN, 0};
    double start = pt_now();
    if (wait_ms > 0) curl_multi_wait(lane->multi, &extra, wake >= 0, wait_ms, &left);
    curl_multi_perform(lane->multi, &running);
    /* With no socket to wait for, libcurl does not wait at all. */
    if (wait_ms > 0 && wake < 0 && !running && pt_now() - start < 1e-4) poll(NULL, 0, 1);
    for (CURLMsg *message; (message = curl_multi_info_read(lane->multi, &left));) {
        char *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        end_try((pt_call *)(void *)call, message->data.result);
    }
    tend_calls(lane, 0);
}

void pt_call_wait(pt_lane *lane, pt_call *call) {
    pt_call_start(lane, call);
    while (lane->first) pt_lane_turn(lane, 100, -1);
}
