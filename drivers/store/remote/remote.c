#include "drivers/store/remote/remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "drivers/store/remote/driver.h"
#include "lib/run/workers.h"

static void close_remote(pt_store *base) {
    pt_remote *store = (pt_remote *)base;
    pt_remote_release(store);
    pt_network_leave(store->commons);
    free(base->name);
    free(base->location);
    free(store);
}

static int without_final_slashes(const char *text, size_t length) {
    while (length > 0 && text[length - 1] == '/') length--;
    return (int)length;
}

static bool locate_bucket(pt_remote *store) {
    char *location;
    const pt_store *base = &store->base;
    if (asprintf(&location, "%s://%s|%s%s%s", base->ops->scheme, store->known.site.endpoint, store->bucket,
                 *store->prefix ? "/" : "", store->prefix) < 0)
        return false;
    free(store->base.location);
    store->base.location = location;
    return true;
}

/* Keys are taken as they are typed, as the clouds' own commands take them. */
static bool parse_bucket(pt_remote *store, const char *uri, pt_error *err) {
    const char *bucket = strstr(uri, "://") + 3, *key = strchrnul(bucket, '/');
    size_t length = (size_t)(key - bucket);
    if (!length || length >= sizeof store->bucket ||
        strspn(bucket, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") != length)
        return pt_fail(
            err, PT_E_ARGUMENT,
            "a bucket's name has only letters, digits, dots, dashes and underscores, as in %s://runs/heat.zarr",
            store->base.ops->scheme);
    key += strspn(key, "/");
    if (strlen(key) > PT_MAX_KEY)
        return pt_fail(err, PT_E_LIMIT, "the key is longer than the limit of %d bytes", PT_MAX_KEY);
    snprintf(store->bucket, sizeof store->bucket, "%.*s", (int)length, bucket);
    snprintf(store->prefix, sizeof store->prefix, "%.*s", without_final_slashes(key, strlen(key)), key);
    store->base.is_top = !*store->prefix;
    store->base.name = strndup(uri, (size_t)without_final_slashes(uri, strlen(uri)));
    return (!store->commons->leads || pt_site_find(store->cloud, &store->options, &store->known.site, err)) &&
           ((store->base.name && locate_bucket(store)) || pt_fail_memory(err));
}

/* A password or a query may be a secret, so neither is part of the name. */
static bool parse_url(pt_remote *store, const char *uri, pt_error *err) {
    static const char as_typed[] = "%/:@!$&'()*+,;=[]?";
    const char *host = strstr(uri, "://") + 3, *end = uri + strcspn(uri, "?#");
    const char *at = memrchr(host, '@', strcspn(host, "/?#")), *shown = at ? at + 1 : host;
    char *path = strndup(uri, (size_t)without_final_slashes(uri, (size_t)(end - uri))),
         *query = strndup(end, strcspn(end, "#"));
    bool fits = path && query && pt_append_encoded(store->prefix, sizeof store->prefix, path, as_typed) &&
                pt_append_encoded(store->query, sizeof store->query, query, as_typed);
    free(path);
    free(query);
    if (!fits || *shown == '/' || shown == end)
        return pt_fail(err, PT_E_ARGUMENT, "the URL is too long, or names no host");
    if (asprintf(&store->base.name, "%.*s%.*s", (int)(host - uri), uri,
                 without_final_slashes(shown, (size_t)(end - shown)), shown) < 0)
        store->base.name = NULL;
    store->base.location = store->base.name ? strdup(store->base.name) : NULL;
    const char *const ca_files[] = {store->options.ca_file, getenv("CURL_CA_BUNDLE"), getenv("SSL_CERT_FILE")};
    for (int i = PT_COUNT(ca_files) - 1; i >= 0; i--)
        if (ca_files[i] && *ca_files[i])
            snprintf(store->known.site.ca_file, sizeof store->known.site.ca_file, "%s", ca_files[i]);
    return store->base.location || pt_fail_memory(err);
}

static bool open_remote(const pt_store_ops *ops, const char *uri, const pt_options *options, pt_store_commons *commons,
                        pt_store **out, pt_error *err) {
    pt_remote *store = calloc(1, sizeof *store);
    if (!store || !pt_network_join(commons, err)) {
        free(store);
        return pt_fail_memory(err);
    }
    /* A request costs about what 4 MiB take on its connection, and a link is full with some tens of long ones. */
    store->base = (pt_store){ops,
                             .request_size = 4 * PT_MIB,
                             .merge_gap = 4 * PT_MIB,
                             .write_behind = 128 * PT_MIB,
                             .read_ahead = 256 * PT_MIB,
                             .part_size = 8 * PT_MIB,
                             .request_memory = PT_CONNECTION_MEMORY};
    store->commons = commons;
    store->options = *options;
    store->is_bucket = ops->claim != NULL;
    store->cloud = ops == &pt_gcs_ops ? PT_CLOUD_GOOGLE : PT_CLOUD_AWS;
    bool ok = (store->is_bucket ? parse_bucket : parse_url)(store, uri, err);
    if (!ok) close_remote(&store->base);
    *out = ok ? &store->base : NULL;
    return ok;
}

static void submit(pt_store *base, int number, pt_request *request) {
    pt_remote *store = (pt_remote *)base;
    pt_lane *lane = &store->commons->network->lanes[number];
    pt_request_kind kind = request->kind;
    request->found = false;
    request->moved = request->object_size = 0;
    request->status = PT_OK;
    if (kind == PT_CONNECT) {
        pt_remote_connect(store, lane, request);
        return;
    }
    if (kind >= PT_PATCH || (kind != PT_GET && !store->is_bucket))
        pt_request_fail(request, PT_E_UNSUPPORTED, "%s",
                        store->is_bucket
                            ? "an object in a bucket cannot be changed in place"
                            : "a web server has no listings, so a group on one needs consolidated metadata");
    else if ((kind == PT_GET     ? pt_remote_get
              : kind < PT_REMOVE ? pt_remote_list
                                 : pt_remote_change)(store, lane, request))
        return;
    else
        pt_request_fail(request, PT_E_MEMORY, "out of memory");
    pt_lane_finish(lane, request);
}

static pt_request *complete(pt_store *base, int number, int wait_ms, int wake) {
    pt_lane *lane = &((pt_remote *)base)->commons->network->lanes[number];
    if (!lane->ended) pt_lane_turn(lane, wait_ms, wake);
    pt_request *request = lane->ended;
    if (request) lane->ended = request->next;
    return request;
}

static void forget(pt_store *base) {
    (void)base;
}

_Static_assert(sizeof(pt_briefing) <= PT_BRIEFING_SIZE, "a briefing fits its place");

static bool brief(pt_store *base, void *briefing, pt_error *err) {
    pt_remote *store = (pt_remote *)base;
    pt_briefing *known = briefing;
    int64_t serial;
    if (!pt_remote_identity(store, true, known, &serial, err)) return pt_store_blame(base, "", err);
    pt_error lost; /* only a write has to fail on that, and it will */
    bool kept = *base->permit ? pt_remote_keep_lease(store, &lost) : pt_remote_note_finished(store, &lost);
    known->reached = store->reached;
    known->lease_left = kept ? store->lease_until - pt_now() : 0;
    snprintf(known->lease_id, sizeof known->lease_id, "%s", store->holds_lease ? store->lease_id : "");
    return true;
}

static bool be_briefed(pt_store *base, const void *briefing, double seconds_ago, pt_error *err) {
    pt_remote *store = (pt_remote *)base;
    const pt_briefing *known = briefing;
    store->known = *known;
    store->credentials_obtained++;
    store->reached = store->reached || known->reached;
    memcpy(store->lease_id, known->lease_id, sizeof store->lease_id);
    /* A tenth is kept back for the time that the briefing took to come. */
    store->lease_until =
        *known->lease_id ? pt_now() - seconds_ago + known->lease_left - 0.1 * (double)store->options.lease : 0;
    store->lease_lost = store->lease_lost && *known->lease_id;
    return !store->is_bucket || locate_bucket(store) || pt_fail_memory(err);
}

static void release(pt_store *base) {
    pt_remote *store = (pt_remote *)base;
    int64_t deadline = store->options.deadline;
    pt_remote_release(store);
    store->options.deadline = deadline;
    store->holds_lease = store->lease_lost = false;
    store->lease_until = 0;
}

#define READING                                                                                                        \
    .open = open_remote, .close = close_remote, .submit = submit, .complete = complete, .forget = forget,              \
    .brief = brief, .be_briefed = be_briefed, .occupied = pt_remote_occupied
#define WRITING                                                                                                        \
    .upload_new = pt_remote_upload_new, .upload_free = pt_remote_upload_free,                                          \
    .upload_ticket = pt_remote_upload_ticket, .upload_adopt = pt_remote_upload_adopt, .claim = pt_remote_claim,        \
    .release = release, .note_unfinished = pt_remote_note_unfinished, .admit_guests = pt_remote_admit_guests,          \
    .dismiss_guests = pt_remote_dismiss_guests, .check_permit = pt_remote_check_permit, .leases = pt_remote_leases

const pt_store_ops pt_s3_ops = {"s3", READING, WRITING};
const pt_store_ops pt_gcs_ops = {"gs", READING, WRITING};
const pt_store_ops pt_http_ops = {"http", READING};
const pt_store_ops pt_https_ops = {"https", READING};
