/* Addresses and signs calls about objects, and reads the services' refusals. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "drivers/store/remote/driver.h"
#include "drivers/store/remote/xml.h"

static bool climbs(const char *key) {
    for (const char *dots = strstr(key, ".."); dots; dots = strstr(dots + 1, ".."))
        if ((dots == key || dots[-1] == '/') && (!dots[2] || dots[2] == '/')) return true;
    return false;
}

void pt_object_init(pt_object_call *object, pt_remote *store, const pt_call_kind *kind, const char *method,
                    const char *key, const pt_request *request) {
    *object = (pt_object_call){{kind, method, .patience = store->options.deadline, .ca_file = store->known.site.ca_file,
                                .follows = !store->is_bucket, .reached = &store->reached,
                                .abandoned = request ? request->abandoned : NULL},
                               .store = store};
    const char *root = store->is_bucket ? store->prefix : "", *slash = strrchr(root, '/');
    int length = request && request->in_parent ? (int)(slash ? slash - root : 0) : (int)strlen(root);
    pt_text_append(object->name, sizeof object->name, "%.*s%s%s", length, root, length && *key ? "/" : "", key);
}

typedef struct {
    char origin[600], path[PT_URL_SIZE / 2 + 1024];
    const char *host; /* in `origin` */
} place;

static bool find_place(const pt_object_call *object, const pt_site *site, place *at) {
    const pt_remote *store = object->store;
    /* A dot in a bucket's name would not match the cloud's certificate. */
    bool in_host = !*site->endpoint && store->cloud == PT_CLOUD_AWS &&
                   !store->bucket[strspn(store->bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")];
    *at = (place){.origin = ""};
    if (*site->endpoint) {
        const char *path = strchrnul(strstr(site->endpoint, "://") + 3, '/');
        pt_text_append(at->origin, sizeof at->origin, "%.*s", (int)(path - site->endpoint), site->endpoint);
        pt_text_append(at->path, sizeof at->path, "%s", path);
    } else if (store->cloud == PT_CLOUD_GOOGLE) {
        pt_text_append(at->origin, sizeof at->origin, "https://storage.googleapis.com");
    } else {
        pt_text_append(at->origin, sizeof at->origin, "https://%s%ss3.%s.amazonaws.com%s", in_host ? store->bucket : "",
                       in_host ? "." : "", site->region, strncmp(site->region, "cn-", 3) ? "" : ".cn");
    }
    at->host = strstr(at->origin, "://") + 3;
    if (!in_host) pt_text_append(at->path, sizeof at->path, "/%s", store->bucket);
    if (in_host || !object->names_bucket) pt_text_append(at->path, sizeof at->path, "/");
    return object->names_bucket || pt_append_encoded(at->path, sizeof at->path, object->name, "/");
}

/* Only headers that no proxy has a reason to change are signed. Google's front end rewrites Accept-Encoding. */
static bool sign(pt_object_call *object, const pt_briefing *known, const place *at, pt_error *err) {
    bool google = object->store->cloud == PT_CLOUD_GOOGLE;
    char timestamp[20], authorization[PT_AUTHORIZATION_SIZE];
    time_t now = time(NULL);
    struct tm parts;
    strftime(timestamp, sizeof timestamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    pt_header headers[PT_MOST_SIGNED_HEADERS] = {
        {"host", at->host},
        {google ? "x-goog-date" : "x-amz-date", timestamp},
        {google ? "x-goog-content-sha256" : "x-amz-content-sha256", "UNSIGNED-PAYLOAD"}};
    int count = 3;
    if (*known->credential.token && !google)
        headers[count++] = (pt_header){"x-amz-security-token", known->credential.token};
    for (int i = 0; i < count; i++)
        if (!pt_call_header(&object->call, headers[i].name, headers[i].value, err)) return false;
    for (int i = 0; i < PT_COUNT(object->extra); i++)
        if (object->extra[i].name && strcmp(object->extra[i].name, "range") != 0) headers[count++] = object->extra[i];
    pt_signed_request request = {
        object->call.method, at->path,          object->query ? object->query : "", headers, count, "UNSIGNED-PAYLOAD",
        timestamp,           known->site.region};
    return pt_sign(object->store->cloud, &known->credential, &request, authorization, err) &&
           pt_call_header(&object->call, "authorization", authorization, err);
}

static bool too_long(pt_error *err) {
    return pt_fail(err, PT_E_LIMIT, "its key is longer than the limit of %d bytes", PT_MAX_KEY);
}

static bool address_in_bucket(pt_object_call *object, char url[PT_URL_SIZE], pt_error *err) {
    pt_briefing known;
    place at;
    if (!pt_object_watch(&object->call, err) ||
        !pt_remote_identity(object->store, false, &known, &object->credentials_used, err))
        return false;
    if (strlen(object->name) > PT_MAX_KEY || !find_place(object, &known.site, &at)) return too_long(err);
    pt_text_append(url, PT_URL_SIZE, "%s%s%s%s", at.origin, at.path, object->query ? "?" : "",
                   object->query ? object->query : "");
    if (strlen(url) == PT_URL_SIZE - 1) return too_long(err);
    if (known.credential.kind == PT_KEYS) return sign(object, &known, &at, err);
    char bearer[sizeof known.credential.token + 8];
    snprintf(bearer, sizeof bearer, "Bearer %s", known.credential.token);
    return known.credential.kind == PT_ANONYMOUS || pt_call_header(&object->call, "authorization", bearer, err);
}

bool pt_object_address(pt_call *call, char url[PT_URL_SIZE], pt_error *err) {
    pt_object_call *object = (pt_object_call *)call;
    const pt_remote *store = object->store;
    if (climbs(object->name)) return pt_fail(err, PT_E_ARGUMENT, "a key cannot have '..' as a part");
    for (int i = 0; i < PT_COUNT(object->extra); i++)
        if (object->extra[i].name && !pt_call_header(call, object->extra[i].name, object->extra[i].value, err))
            return false;
    if (store->is_bucket) return address_in_bucket(object, url, err);
    if (object->root_length)
        pt_text_append(url, PT_URL_SIZE, "%.*s", object->root_length, store->prefix);
    else
        pt_text_append(url, PT_URL_SIZE, "%s%s", store->prefix, *object->name ? "/" : "");
    if (!pt_append_encoded(url, PT_URL_SIZE - sizeof store->query, object->name, "/")) return too_long(err);
    pt_text_append(url, PT_URL_SIZE, "%s", store->query);
    return true;
}

bool pt_object_watch(pt_call *call, pt_error *err) {
    pt_object_call *object = (pt_object_call *)call;
    return !object->needs_lease || pt_remote_keep_lease(object->store, err);
}

bool pt_object_is_refused(pt_object_call *object) {
    const pt_reply *reply = &object->call.reply;
    *object->code = '\0';
    if (object->store->is_bucket) pt_xml_field(reply, "Error", "Code", object->code, sizeof object->code);
    return reply->status / 100 != 2 || *object->code;
}

bool pt_object_is_absent(const pt_object_call *object) {
    return object->call.reply.status == 404 && (!object->store->is_bucket || !strcmp(object->code, "NoSuchKey"));
}

static bool has_code(const pt_object_call *object, const char *const *codes) {
    while (*codes && strcmp(*codes, object->code) != 0) codes++;
    return *codes;
}

/* Only the region is taken from a redirect. Its address is never followed, so no credential can be led elsewhere. */
static bool follow_region(pt_object_call *object) {
    pt_reply *reply = &object->call.reply;
    bool moved = reply->status == 301 || reply->status == 302 || reply->status == 307 || reply->status == 400;
    if (!moved || object->redirected || !object->store->is_bucket || object->store->cloud != PT_CLOUD_AWS) return false;
    if (!*reply->region) pt_xml_field(reply, "Error", "Region", reply->region, sizeof reply->region);
    return object->redirected = pt_remote_move(object->store, reply->region);
}

/* A server may quote what it was sent. */
static void read_message(pt_object_call *object, char *message, size_t capacity) {
    char full[4096];
    pt_briefing known;
    pt_error ignored;
    int64_t serial;
    pt_xml_field(&object->call.reply, "Error", "Message", full, sizeof full);
    const pt_credential *credential = &known.credential;
    bool safe = *full && pt_remote_identity(object->store, false, &known, &serial, &ignored) &&
                serial == object->credentials_used && !(*credential->secret && strstr(full, credential->secret)) &&
                !(*credential->token && strstr(full, credential->token));
    *message = '\0';
    if (safe) pt_text_append(message, capacity, ": %s", full);
}

bool pt_object_judge_refusal(pt_object_call *object) {
    static const char *const passing[] = {"SlowDown",
                                          "RequestTimeout",
                                          "BadDigest",
                                          "InternalError",
                                          "IncompleteBody",
                                          "ServiceUnavailable",
                                          "OperationAborted",
                                          "ConditionalRequestConflict",
                                          NULL};
    static const char *const stale[] = {"ExpiredToken", "TokenRefreshRequired", "InvalidToken", NULL};
    pt_call *call = &object->call;
    long status = call->reply.status;
    char message[160];
    read_message(object, message, sizeof message);
    pt_call_again(call, "HTTP %ld%s%s%s", status, *object->code ? " " : "", object->code, message);
    if (pt_status_passes(status) || has_code(object, passing) || follow_region(object)) return false;
    bool is_stale = status == 401 || has_code(object, stale);
    if (is_stale && object->store->is_bucket && !object->refreshed) {
        object->refreshed = true;
        pt_remote_distrust(object->store, object->credentials_used);
        return false;
    }
    call->status = is_stale || status == 403 ? PT_E_ACCESS
                   : status == 404           ? PT_E_NOT_FOUND
                   : status == 501           ? PT_E_UNSUPPORTED
                                             : PT_E_IO;
    return true;
}

bool pt_object_judge(pt_call *call) {
    pt_object_call *object = (pt_object_call *)call;
    if (!pt_object_is_refused(object)) return true;
    bool gone = pt_object_is_absent(object) || !strcmp(object->code, "NoSuchUpload");
    return (gone && !strcmp(call->method, "DELETE")) || pt_object_judge_refusal(object);
}

void pt_object_report(const pt_object_call *object, pt_request *request) {
    if (object->call.status && !request->status)
        pt_request_fail(request, object->call.status, "%s", object->call.cause);
}

bool pt_object_wait(pt_object_call *object, pt_error *err) {
    pt_call_wait(&object->store->commons->network->control, &object->call);
    return !object->call.status || pt_fail(err, object->call.status, "%s", object->call.cause);
}
