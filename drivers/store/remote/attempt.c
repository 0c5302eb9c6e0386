#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "drivers/store/remote/call.h"
#include "lib/base/numbers.h"
#include "lib/base/text.h"
#include "lib/run/workers.h"

#define LONGEST_REPLY (16 * PT_MIB) /* a page of a listing, with the longest keys */

enum { RECEIVE_BUFFER = 192 << 10, MOST_REDIRECTS = 8, LONGEST_STALL = 30 };

void pt_call_clear(pt_call *call) {
    free(call->reply.text);
    call->reply = (pt_reply){.length = -1, .first = -1, .total = -1, .date = -1, .modified = -1};
}

bool pt_call_header(pt_call *call, const char *name, const char *value, pt_error *err) {
    char *line;
    if (asprintf(&line, "%s:%s%s", name, *value ? " " : "", value) < 0) return pt_fail_memory(err);
    struct curl_slist *headers = curl_slist_append(call->headers, line);
    free(line);
    if (headers) call->headers = headers;
    return headers || pt_fail_memory(err);
}

static int64_t count_in(const char *text) {
    int64_t count;
    return text && isdigit((unsigned char)*text) && pt_text_integer(&text, &count) && count < PT_HUGE ? count : -1;
}

static void keep_header(pt_reply *reply, const char *name, const char *value) {
    const struct {
        const char *name;
        char *field;
        size_t size;
    } texts[] = {{"etag", reply->etag, sizeof reply->etag},
                 {"x-goog-generation", reply->generation, sizeof reply->generation},
                 {"x-amz-bucket-region", reply->region, sizeof reply->region},
                 {"x-amz-meta-pantile-upload", reply->upload_mark, sizeof reply->upload_mark},
                 {"x-goog-meta-pantile-upload", reply->upload_mark, sizeof reply->upload_mark}};
    for (int i = 0; i < PT_COUNT(texts); i++)
        if (!strcasecmp(name, texts[i].name)) snprintf(texts[i].field, texts[i].size, "%s", value);
    if (!strcasecmp(name, "content-length")) reply->length = count_in(value);
    if (!strcasecmp(name, "date")) reply->date = curl_getdate(value, NULL);
    if (!strcasecmp(name, "last-modified")) reply->modified = curl_getdate(value, NULL);
    if (!strcasecmp(name, "content-range") && !strncasecmp(value, "bytes ", 6)) {
        const char *slash = strchr(value, '/');
        reply->first = count_in(value + 6);
        reply->total = count_in(slash ? slash + 1 : NULL);
    }
}

static size_t on_header(char *bytes, size_t size, size_t count, void *user) {
    pt_call *call = user;
    char line[512];
    snprintf(line, sizeof line, "%.*s", (int)(size * count), bytes);
    line[strcspn(line, "\r\n")] = '\0';
    char *colon = strchr(line, ':');
    if (!strncmp(line, "HTTP/", 5)) { /* also after a redirect, whose headers do not count */
        pt_call_clear(call);
        call->reply.status = (long)count_in(strchr(line, ' ') ? strchr(line, ' ') + 1 : NULL);
    } else if (colon) {
        *colon = '\0';
        keep_header(&call->reply, line, colon + 1 + strspn(colon + 1, " \t"));
    }
    return size * count;
}

static bool keep_text(pt_reply *reply, const char *bytes, int64_t size) {
    reply->is_too_long = reply->size + size > LONGEST_REPLY;
    char *text = reply->is_too_long ? NULL : realloc(reply->text, (size_t)(reply->size + size + 1));
    if (!text) return false;
    memcpy(text + reply->size, bytes, (size_t)size);
    reply->text = text;
    text[reply->size += size] = '\0';
    return true;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *user) {
    pt_call *call = user;
    size *= count;
    if (!call->kind->take || call->reply.status / 100 != 2)
        return keep_text(&call->reply, bytes, (int64_t)size) ? size : 0;
    call->cut = !call->kind->take(call, (const uint8_t *)bytes, (int64_t)size);
    return call->cut ? 0 : size;
}

static size_t on_send(char *room, size_t size, size_t count, void *user) {
    pt_call *call = user;
    int64_t some = pt_min((int64_t)(size * count), call->body_size - call->sent);
    if (some) memcpy(room, call->body + call->sent, (size_t)some);
    call->sent += some;
    call->sent_at = pt_now();
    return (size_t)some;
}

/* libcurl sends a request again by itself where a connection that it kept turns out to be dead. */
static int on_rewind(void *user, curl_off_t offset, int origin) {
    ((pt_call *)user)->sent = offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

#if LIBCURL_VERSION_NUM >= 0x075000
/* Counts those too, and redirects. */
static int on_request(void *user, char *peer, char *own, int peer_port, int own_port) {
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    pt_call *call = user;
    pt_store_commons *commons = call->lane->network->commons;
    commons->exchanges += call->on_wire;
    commons->retries += call->on_wire && !call->reply.status;
    call->on_wire = true;
    return CURL_PREREQFUNC_OK;
}
#endif

static bool set_method(pt_call *call, pt_error *err) {
    CURL *handle = call->handle;
    if (!strcmp(call->method, "HEAD")) curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    if (!strcmp(call->method, "GET") || !strcmp(call->method, "HEAD")) return true;
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, call->method);
    if (!strcmp(call->method, "DELETE")) return true;
    /* As an upload, even an empty POST has a length, which Google insists on, and no form's content type. */
    curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)call->body_size);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, on_send);
    curl_easy_setopt(handle, CURLOPT_READDATA, call);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, call);
    return pt_call_header(call, "Expect", "", err);
}

static void set_redirects(const pt_call *call, const char *url) {
    bool secure = !strncasecmp(url, "https:", 6);
    curl_easy_setopt(call->handle, CURLOPT_FOLLOWLOCATION, (long)call->follows);
    curl_easy_setopt(call->handle, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(call->handle, CURLOPT_REDIR_PROTOCOLS_STR, secure ? "https" : "http,https");
#else
    curl_easy_setopt(call->handle, CURLOPT_REDIR_PROTOCOLS, (long)(CURLPROTO_HTTPS | (secure ? 0 : CURLPROTO_HTTP)));
#endif
}

/* Beside a folder of certificates, libcurl parses the file of them anew for each connection, in about 40 ms. */
static void set_authorities(const pt_call *call) {
    const char *file = call->ca_file && *call->ca_file ? call->ca_file : NULL;
    if (file) curl_easy_setopt(call->handle, CURLOPT_CAINFO, file);
#if PT_CURL_KEEPS_AUTHORITIES
    if (!file) curl_easy_getinfo(call->handle, CURLINFO_CAINFO, &file);
#endif
    if (file) curl_easy_setopt(call->handle, CURLOPT_CAPATH, NULL);
}

/* libcurl never reuses a connection of CURLOPT_CONNECT_ONLY. It does keep one for which it cannot spell the request,
 * here for a date that no calendar has. */
static void stop_after_handshakes(CURL *handle) {
    curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMECONDITION, (long)CURL_TIMECOND_IFMODSINCE);
    curl_easy_setopt(handle, CURLOPT_TIMEVALUE, LONG_MAX);
}

bool pt_attempt_begin(pt_call *call, pt_error *err) {
    char url[PT_URL_SIZE] = "";
    pt_call_clear(call);
    call->sent = 0;
    call->cut = call->on_wire = false;
    if (!call->kind->address(call, url, err)) return false;
    CURL *handle = call->handle = curl_easy_init();
    if (!handle || curl_easy_setopt(handle, CURLOPT_URL, url) != CURLE_OK) return pt_fail_memory(err);
    if (!set_method(call, err)) return false;
    set_redirects(call, url);
    long stall = (long)pt_clamp(call->patience / 2, 1, LONGEST_STALL);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, call);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "pantile");
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    /* A store's speed is per connection, and HTTP/2 would put all requests on one. */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, stall);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, stall);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, call);
#if LIBCURL_VERSION_NUM >= 0x075000
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, on_request);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, call);
#endif
    if (call->only_connects) stop_after_handshakes(handle);
    if (call->direct) curl_easy_setopt(handle, CURLOPT_NOPROXY, "*");
    set_authorities(call);
    return curl_multi_add_handle(call->lane->multi, handle) == CURLM_OK || pt_fail_memory(err);
}

void pt_attempt_end(pt_call *call) {
    if (call->handle) {
        long opened = 0;
        curl_easy_getinfo(call->handle, CURLINFO_NUM_CONNECTS, &opened);
        call->lane->connections += opened;
        curl_multi_remove_handle(call->lane->multi, call->handle);
    }
    curl_easy_cleanup(call->handle);
    curl_slist_free_all(call->headers);
    call->handle = NULL;
    call->headers = NULL;
}
