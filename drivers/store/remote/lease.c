/* The writer's lease is an object beside the dataset, which lasts for some seconds from when it was last put. It is
 * only ever put on a condition, and no clock is compared with another's. Any of the writer's ranks may renew it.
 * A guest's permit is the lease's id. Guests only read the lease, so it runs out with its writer. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "drivers/store/remote/driver.h"
#include "lib/run/workers.h"

enum { MOST_ROUNDS = 8, RELEASE_PATIENCE = 5, LONGEST_LEASE = 86400 };
enum { PERMIT_SECONDS = 1 }; /* for which a guest trusts what it has seen */

typedef struct {
    bool found, unfinished;
    char id[PT_LEASE_ID], holder[96], version[PT_TAG_SIZE];
    int64_t seconds, age; /* the age may be one too high or too low */
} lease;

/* That the lease is absent, or that a condition was false, is an answer like any other. */
static bool judge(pt_call *call) {
    pt_object_call *object = (pt_object_call *)call;
    return !pt_object_is_refused(object) || pt_object_is_absent(object) || call->reply.status == 412 ||
           pt_object_judge_refusal(object);
}

static void init_call(pt_object_call *object, pt_remote *store, const char *method) {
    static const pt_call_kind kind = {pt_object_address, .judge = judge};
    pt_object_init(object, store, &kind, method, "", NULL);
    pt_text_append(object->name, sizeof object->name, PT_LEASE_SUFFIX);
}

static void copy_version(const pt_remote *store, const pt_reply *reply, char version[PT_TAG_SIZE]) {
    snprintf(version, PT_TAG_SIZE, "%s", store->cloud == PT_CLOUD_GOOGLE ? reply->generation : reply->etag);
}

static bool parse_lease(const char *text, lease *found) {
    int used = 0;
    if (sscanf(text, "pantile-lease %32s %*32s %n", found->id, &used) != 1 || !used) return false;
    int64_t unfinished;
    text += used;
    if (!pt_text_integer(&text, &found->seconds) || !pt_text_integer(&text, &unfinished)) return false;
    found->unfinished = unfinished;
    snprintf(found->holder, sizeof found->holder, "%.*s", (int)strcspn(text, "\n"), text);
    return found->seconds >= 0 && found->seconds <= LONGEST_LEASE;
}

static bool read_lease(pt_remote *store, lease *found, pt_error *err) {
    pt_object_call object;
    init_call(&object, store, "GET");
    const pt_reply *reply = &object.call.reply;
    bool ok = pt_object_wait(&object, err);
    *found = (lease){ok && reply->status == 200,
                     .age = reply->date < 0 || reply->modified < 0 ? -1 : pt_max(0, reply->date - reply->modified)};
    copy_version(store, reply, found->version);
    if (found->found && !(reply->text && parse_lease(reply->text, found) && *found->version))
        ok = pt_fail(err, PT_E_DAMAGED, "the object %s is no lease that Pantile knows", object.name);
    pt_call_clear(&object.call);
    return ok;
}

/* Puts this writer's lease in place of `version`, or with "" where there is none. `*won` tells whether that was so. */
static bool put_lease(pt_remote *store, const char *version, int64_t seconds, bool *won, pt_error *err) {
    char text[256], host[64] = "", nonce[PT_LEASE_ID];
    gethostname(host, sizeof host - 1);
    pt_random_id(nonce); /* an ETag follows the content, so each put has to differ */
    snprintf(text, sizeof text, "pantile-lease %s %s %" PRId64 " %d process %ld on %s\n", store->lease_id, nonce,
             seconds, store->lease_says_unfinished, (long)getpid(), host);
    pt_object_call object;
    init_call(&object, store, "PUT");
    object.call.body = (const uint8_t *)text;
    object.call.body_size = (int64_t)strlen(text);
    if (!seconds) object.call.patience = pt_min(object.call.patience, RELEASE_PATIENCE);
    /* Google ignores the standard conditions on a put. */
    if (store->cloud == PT_CLOUD_GOOGLE)
        object.extra[0] = (pt_header){"x-goog-if-generation-match", *version ? version : "0"};
    else
        object.extra[0] = *version ? (pt_header){"if-match", version} : (pt_header){"if-none-match", "*"};
    double start = pt_now();
    bool ok = pt_object_wait(&object, err);
    *won = ok && object.call.reply.status / 100 == 2;
    *store->lease_version = '\0';
    if (*won) copy_version(store, &object.call.reply, store->lease_version);
    if (*won) store->lease_until = start + (double)seconds;
    if (!ok && err->status == PT_E_UNSUPPORTED)
        pt_error_prefix(err, "the server has no conditional put; lock=none does without");
    pt_call_clear(&object.call);
    return ok;
}

static bool refuse_lost(const pt_remote *store, pt_error *err) {
    return pt_fail(err, PT_E_CONFLICT, "another writer has taken over the lease on %s, so nothing more is stored",
                   store->base.name);
}

static bool is_fresh(const pt_remote *store) {
    return store->lease_until - pt_now() > 0.5 * (double)store->options.lease;
}

/* With `marks`, it is put even where it is fresh, to say whether the dataset is unfinished. */
static bool renew(pt_remote *store, bool marks, pt_error *err) {
    for (int round = 0; round < MOST_ROUNDS && !store->lease_lost; round++) {
        if (!marks && is_fresh(store)) return true;
        lease found = {.found = true};
        memcpy(found.version, store->lease_version, sizeof found.version);
        /* One that has run out may have been taken and given up since, and MinIO lets any condition hold on no object.
         */
        if (!*found.version || store->lease_until < pt_now() + 1) {
            double start = pt_now();
            if (!read_lease(store, &found, err)) return false;
            store->lease_lost = !found.found || strcmp(found.id, store->lease_id) != 0;
            store->lease_says_unfinished = found.unfinished;
            if (!store->lease_lost && found.age >= 0)
                store->lease_until = start + (double)(found.seconds - found.age - 1);
            if (store->lease_lost || (!marks && is_fresh(store))) continue;
        }
        bool won;
        if (marks) store->lease_says_unfinished = store->base.unfinished;
        if (!put_lease(store, found.version, store->options.lease, &won, err)) return false;
        marks = marks && !won;
    }
    if (store->lease_lost) return refuse_lost(store, err);
    return pt_fail(err, PT_E_IO, "the server is too slow to keep a lease of %" PRId64 " s; raise the option lease",
                   store->options.lease);
}

static bool renew_locked(pt_remote *store, bool marks, pt_error *err) {
    if (store->lease_until == 0 || (!marks && is_fresh(store))) return true;
    pthread_mutex_lock(&store->commons->network->control_lock);
    bool ok = renew(store, marks, err);
    if (store->lease_lost) store->lease_until = -1;
    pthread_mutex_unlock(&store->commons->network->control_lock);
    return ok;
}

bool pt_remote_check_permit(pt_store *base, pt_error *err) {
    pt_remote *store = (pt_remote *)base;
    lease found;
    pthread_mutex_lock(&store->commons->network->control_lock);
    bool ok = read_lease(store, &found, err);
    pthread_mutex_unlock(&store->commons->network->control_lock);
    if (!ok) return false;
    if (!found.found || strcmp(found.id, base->permit) != 0 || !found.seconds || found.age > found.seconds)
        return pt_fail(err, PT_E_CONFLICT, PT_VOID_PERMIT);
    store->permit_seen = pt_now();
    return true;
}

bool pt_remote_keep_lease(pt_remote *store, pt_error *err) {
    if (!*store->base.permit) return renew_locked(store, false, err);
    return pt_now() < store->permit_seen + PERMIT_SECONDS || pt_remote_check_permit(&store->base, err);
}

bool pt_remote_admit_guests(pt_store *base, char permit[PT_ID_SIZE], pt_error *err) {
    pt_remote *store = (pt_remote *)base;
    if (store->holds_lease) memcpy(permit, store->lease_id, PT_ID_SIZE);
    return renew_locked(store, false, err);
}

static bool change_id(pt_remote *store, pt_error *err) {
    char old[PT_LEASE_ID], fresh[PT_LEASE_ID];
    memcpy(old, store->lease_id, sizeof old);
    pt_random_id(fresh);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        lease found;
        if (!read_lease(store, &found, err)) return false;
        /* It has the fresh one where a put was tried again after it had worked. */
        store->lease_lost = !found.found || (strcmp(found.id, old) != 0 && strcmp(found.id, fresh) != 0);
        if (store->lease_lost) return refuse_lost(store, err);
        bool won;
        store->lease_says_unfinished = found.unfinished;
        memcpy(store->lease_id, fresh, sizeof fresh);
        if (!put_lease(store, found.version, store->options.lease, &won, err)) break;
        if (won) return true;
        pt_error_set(err, PT_E_IO, "the lease on %s keeps changing", store->base.name);
    }
    memcpy(store->lease_id, old, sizeof old);
    return false;
}

bool pt_remote_dismiss_guests(pt_store *base, bool waits, pt_error *err) {
    pt_remote *store = (pt_remote *)base;
    if (!store->holds_lease) return true;
    pthread_mutex_lock(&store->commons->network->control_lock);
    bool ok = change_id(store, err);
    if (store->lease_lost) store->lease_until = -1;
    pthread_mutex_unlock(&store->commons->network->control_lock);
    if (ok && waits) nanosleep(&(struct timespec){PERMIT_SECONDS, 500000000}, NULL);
    return ok;
}

bool pt_remote_note_unfinished(pt_store *base, pt_error *err) {
    base->unfinished = true;
    return renew_locked((pt_remote *)base, true, err);
}

bool pt_remote_note_finished(pt_remote *store, pt_error *err) {
    bool is_news = store->holds_lease && store->lease_says_unfinished && !store->base.unfinished;
    return renew_locked(store, is_news, err);
}

/* Whether this writer's lease is beside the first `length` bytes of another store's root. */
static bool shows_lease(const pt_remote *store, pt_remote *other, int length) {
    pt_object_call object;
    init_call(&object, other, "GET");
    snprintf(object.name, sizeof object.name, "%.*s" PT_LEASE_SUFFIX, other->is_bucket ? length : 0, other->prefix);
    object.root_length = length;
    object.call.patience = pt_min(object.call.patience, RELEASE_PATIENCE);
    pt_error ignored;
    pthread_mutex_lock(&store->commons->network->control_lock);
    bool shows =
        pt_object_wait(&object, &ignored) && object.call.reply.text && strstr(object.call.reply.text, store->lease_id);
    pthread_mutex_unlock(&store->commons->network->control_lock);
    pt_call_clear(&object.call);
    return shows;
}

bool pt_remote_leases(pt_store *base, pt_store *other_base) {
    pt_remote *store = (pt_remote *)base, *other = (pt_remote *)other_base;
    char encoded[PT_URL_SIZE] = "";
    if (!store->holds_lease || base->is_top || other_base->ops->open != base->ops->open ||
        !pt_append_encoded(encoded, sizeof encoded, store->prefix, "/:@!$&'()*+,;=[]"))
        return false;
    const char *key = other->is_bucket ? store->prefix : encoded;
    for (const char *at = strstr(other->prefix, key); at; at = strstr(at + 1, key)) {
        const char *end = at + strlen(key);
        if ((!*end || *end == '/') && shows_lease(store, other, (int)(end - other->prefix))) return true;
    }
    return false;
}

static bool refuse_held(const lease *found, pt_error *err) {
    return pt_fail(err, PT_E_CONFLICT, "another writer has it open: %s", found->holder);
}

/* Watches another's lease until it is gone or has run out. One that is renewed meanwhile has a live writer. */
static bool wait_out(pt_remote *store, lease *found, pt_error *err) {
    lease first = *found;
    double end = pt_now() + (double)(first.seconds - pt_max(0, first.age - 1));
    while (found->found && pt_now() < end) {
        nanosleep(&(struct timespec){0, 500000000}, NULL);
        if (!read_lease(store, found, err)) return false;
        if (found->found && strcmp(found->version, first.version) != 0)
            return !found->seconds || refuse_held(found, err);
    }
    return true;
}

static bool claim(pt_remote *store, pt_error *err) {
    lease found = {0};
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool won;
        store->lease_says_unfinished = found.unfinished;
        if (!put_lease(store, found.found ? found.version : "", store->options.lease, &won, err)) return false;
        if (won) return true;
        store->base.contested = true;
        if (!read_lease(store, &found, err)) return false;
        /* It is this writer's own where a put was tried again after it had worked. */
        if (found.found && strcmp(found.id, store->lease_id) != 0 && !wait_out(store, &found, err)) return false;
    }
    return refuse_held(&found, err);
}

bool pt_remote_claim(pt_store *base, pt_error *err) {
    pt_remote *store = (pt_remote *)base;
    if (store->options.lock == PT_LOCK_NONE) return true;
    pthread_mutex_lock(&store->commons->network->control_lock);
    pt_random_id(store->lease_id);
    store->holds_lease = claim(store, err);
    base->unfinished = store->holds_lease && store->lease_says_unfinished;
    pthread_mutex_unlock(&store->commons->network->control_lock);
    return store->holds_lease || pt_fail_in(err, "cannot write %s", base->name);
}

/* A lease that cannot be given up just runs out. One over an unfinished dataset stays, spent, to tell of that. */
void pt_remote_release(pt_remote *store) {
    if (!store->holds_lease) return;
    pt_error ignored;
    store->options.deadline = pt_min(store->options.deadline, RELEASE_PATIENCE);
    pthread_mutex_lock(&store->commons->network->control_lock);
    lease found;
    bool ours = renew(store, false, &ignored);
    if (ours && store->base.unfinished) {
        store->lease_says_unfinished = true;
        if (read_lease(store, &found, &ignored) && !strcmp(found.id, store->lease_id))
            put_lease(store, found.version, 0, &ours, &ignored);
    } else if (ours) {
        pt_object_call object;
        init_call(&object, store, "DELETE");
        object.call.patience =
            pt_min(object.call.patience, store->options.lease / 3); /* it must not hit a successor's */
        store->holds_lease = !pt_object_wait(&object, &ignored);
        pt_call_clear(&object.call);
    }
    pthread_mutex_unlock(&store->commons->network->control_lock);
}
