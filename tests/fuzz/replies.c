/* What buckets and web servers answer. The first part names a job, and each other is the start of a request's line,
 * and then the reply as it is on the wire.
 *
 * Whatever a reply redirects to, libcurl is made to connect to a socket in the working folder. That is served whenever
 * it waits, and the clock moves only then, so back-offs and leases take no time. */
#include <curl/curl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "tests/fuzz/reader.h"

enum { MOST_REPLIES = 64, MOST_CLIENTS = 16 };

static const struct sockaddr_un address = {AF_UNIX, "socket"};
static pt_bytes replies[MOST_REPLIES];
static int reply_count, listener, client_count;
static double now = 1000;
static struct {
    int socket;
    size_t size;
    char request[1 << 16];
} clients[MOST_CLIENTS];

/* Each is used once. */
static pt_bytes reply_to(const char *request) {
    static const char refusal[] = "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n";
    for (int i = 0; i < reply_count; i++) {
        pt_bytes reply = replies[i];
        const char *start = fuzz_take_line(&reply);
        if (!*start || strncmp(request, start, strlen(start)) != 0) continue;
        replies[i].size = 0;
        return reply;
    }
    return (pt_bytes){(const uint8_t *)refusal, sizeof refusal - 1};
}

static bool is_complete(const char *request, size_t size) {
    const char *end = strstr(request, "\r\n\r\n"), *length = strcasestr(request, "content-length:");
    return end && (!length || request + size - (end + 4) >= strtol(strchr(length, ':') + 1, NULL, 10));
}

/* Whether anything happened. */
static bool serve(void) {
    int accepted = client_count < MOST_CLIENTS ? accept4(listener, NULL, NULL, SOCK_NONBLOCK) : -1;
    bool moved = accepted >= 0;
    if (moved) clients[client_count].socket = accepted, clients[client_count++].size = 0;
    for (int i = 0; i < client_count; i++) {
        char *request = clients[i].request;
        ssize_t got = read(clients[i].socket, request + clients[i].size, sizeof clients->request - 1 - clients[i].size);
        if (got < 0) continue;
        moved = true;
        request[clients[i].size += (size_t)got] = '\0';
        if (got && !is_complete(request, clients[i].size)) continue;
        pt_bytes reply = got ? reply_to(request) : (pt_bytes){0};
        if (got) send(clients[i].socket, reply.bytes, (size_t)reply.size, MSG_NOSIGNAL);
        close(clients[i].socket);
        clients[i--] = clients[--client_count];
    }
    return moved;
}

/* The linker gives these names. NOLINTBEGIN(bugprone-reserved-identifier) */
CURLMcode __real_curl_multi_add_handle(CURLM *lane, CURL *request);

CURLMcode __wrap_curl_multi_add_handle(CURLM *lane, CURL *request) {
    fuzz_require(curl_easy_setopt(request, CURLOPT_UNIX_SOCKET_PATH, address.sun_path) == CURLE_OK);
    return __real_curl_multi_add_handle(lane, request);
}

CURLMcode __wrap_curl_multi_wait(CURLM *lane, struct curl_waitfd *extra, unsigned count, int wait_ms, int *ready) {
    (void)lane, (void)extra, (void)count;
    *ready = serve();
    now += *ready ? 1e-4 : 1e-3 * wait_ms;
    return CURLM_OK;
}

double __wrap_pt_now(void) {
    return now += 1e-6;
}

int __wrap_nanosleep(const struct timespec *span, struct timespec *left) {
    (void)left;
    now += (double)span->tv_sec + 1e-9 * (double)span->tv_nsec;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char options[] = "credentials=anonymous endpoint=http://127.0.0.1 deadline=2 lease=3";

static bool overwrite(pantile_context *io, const char *uri) {
    pantile_dataset *dataset;
    pantile_array *array;
    return fuzz_succeeds(pantile_open(io, uri, PANTILE_OVERWRITE, options, &dataset)) &&
           fuzz_succeeds(pantile_define(dataset, NULL, PANTILE_F64, 1, (int64_t[]){2}, NULL, NULL, &array)) &&
           fuzz_succeeds(pantile_write(array, NULL, PANTILE_F64, (double[]){1, 2})) &&
           fuzz_succeeds(pantile_commit(dataset));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    pt_bytes rest = {bytes, (int64_t)size}, first;
    if (!fuzz_next_part(&rest, &first)) return 0;
    const char *job = fuzz_take_line(&first);
    bool writes = strstr(job, "overwrite");
    char uri[64];
    snprintf(uri, sizeof uri, "%s/a%s",
             strstr(job, "http") ? "http://127.0.0.1/bucket"
             : strstr(job, "gs") ? "gs://bucket"
                                 : "s3://bucket",
             strstr(job, ".npy")    ? ".npy"
             : strstr(job, ".zarr") ? ".zarr"
                                    : "");
    for (reply_count = 0; reply_count < MOST_REPLIES && fuzz_next_part(&rest, &replies[reply_count]);) reply_count++;
    fuzz_clear_folder();
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    fuzz_require(bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 128) == 0);
    pantile_context *io = fuzz_start();
    fuzz_accepted += writes ? overwrite(io, uri) : fuzz_read(io, uri, options);
    fuzz_succeeds(pantile_finalize(&io));
    while (client_count) close(clients[--client_count].socket);
    close(listener);
    return 0;
}
