#include "drivers/store/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "drivers/store/posix/driver.h"
#include "lib/base/text.h"

int pt_posix_settle(const pt_posix_store *store, const char *path, size_t made) {
    return store->sync ? pt_fs_sync_folders(path, made) : 0;
}

bool pt_posix_check(const pt_posix_store *store, int cause, const char *verb, pt_error *err) {
    if (!cause) return true;
    pt_error_set(err, pt_fs_status(cause), "%s", pt_fs_words(cause));
    return pt_fail_in(err, "cannot %s %s", verb, store->base.name);
}

void pt_posix_forget(pt_store *base) {
    pt_posix_store *store = (pt_posix_store *)base;
    for (int lane = 0; lane < store->lane_count; lane++) pt_posix_close_lane(&store->lanes[lane]);
    pt_posix_close_shared(store);
}

static void posix_close(pt_store *base) {
    pt_posix_store *store = (pt_posix_store *)base;
    pt_posix_forget(base);
    pt_posix_release(store);
    pthread_mutex_destroy(&store->shared_mutex);
    free(store->lanes);
    free(base->name);
    free(base->location);
    free(store);
}

static char *without_final_slashes(const char *uri) {
    size_t length = strlen(uri);
    while (length > 1 && uri[length - 1] == '/') length--;
    return strndup(uri, length);
}

static bool posix_open(const pt_store_ops *ops, const char *uri, const pt_options *options, pt_store_commons *commons,
                       pt_store **out, pt_error *err) {
    int lanes = commons->lanes;
    char location[PATH_MAX];
    if (!pt_fs_resolve(uri, location, err)) return pt_fail_in(err, "%s", uri);
    pt_posix_store *store = calloc(1, sizeof *store);
    if (!store) return pt_fail_memory(err);
    store->base = (pt_store){.ops = ops,
                             .name = without_final_slashes(uri),
                             .location = strdup(location),
                             .request_size = PT_MIB,
                             .write_behind = 8 * PT_MIB,
                             .read_ahead = 2 * PT_MIB};
    store->sync = options->sync != 0;
    store->lock = options->lock != PT_LOCK_NONE;
    store->root = store->base.location;
    store->lease = store->guard = -1;
    store->lanes = calloc((size_t)lanes, sizeof *store->lanes);
    store->lane_count = store->lanes ? lanes : 0;
    pthread_mutex_init(&store->shared_mutex, NULL);
    int cause = store->base.name && store->base.location && store->lanes ? 0 : ENOMEM;
    if (!cause) cause = pt_fs_sibling(store->aside, location, PT_FS_NEW);
    if (!cause) {
        *out = &store->base;
        return true;
    }
    posix_close(&store->base);
    if (cause == ENOMEM) return pt_fail_memory(err);
    pt_error_set(err, PT_E_ARGUMENT, "%s",
                 cause == EISDIR ? "the top of the file system cannot be a dataset" : pt_fs_words(cause));
    return pt_fail_in(err, "%s", uri);
}

static int serve(pt_posix_store *store, int lane, pt_request *request) {
    switch (request->kind) {
    case PT_GET: return pt_posix_get(store, &store->lanes[lane], request);
    case PT_LIST:
    case PT_LIST_ALL: return pt_posix_list(store, request);
    case PT_REMOVE: return pt_posix_remove(store, request->key);
    case PT_PART:
    case PT_SEAL:
    case PT_FINISH: return pt_posix_upload(request);
    case PT_PATCH:
    case PT_RESIZE:
    case PT_SYNC: return pt_posix_change_shared(store, request);
    case PT_CONNECT: return true;
    }
    return EINVAL;
}

/* It looks first, to notice a writer that was killed, and after a failure, to name the cause. */
static int serve_guest(pt_posix_store *store, int lane, pt_request *request) {
    int refusal = request->kind == PT_FINISH || request->kind == PT_REMOVE ? pt_posix_permit_cause(store) : 0;
    int cause = refusal ? 0 : serve(store, lane, request);
    if (cause && request->kind >= PT_REMOVE) refusal = pt_posix_permit_cause(store);
    return refusal ? refusal : cause;
}

static void posix_submit(pt_store *base, int lane, pt_request *request) {
    request->found = false;
    request->moved = request->object_size = 0;
    request->status = PT_OK;
    request->cause[0] = '\0';
    if (request->size < 0 || request->offset < (request->kind == PT_GET ? PT_SUFFIX : 0)) {
        pt_request_fail(request, PT_E_ARGUMENT, "the offset or size is negative");
        return;
    }
    int cause = (*base->permit ? serve_guest : serve)((pt_posix_store *)base, lane, request);
    if (cause) pt_request_fail(request, pt_fs_status(cause), "%s", pt_fs_words(cause));
}

static void posix_set_aside(pt_store *base, bool aside) {
    pt_posix_store *store = (pt_posix_store *)base;
    pt_posix_forget(base);
    store->root = aside ? store->aside : base->location;
}

static void posix_release(pt_store *base) {
    pt_posix_release((pt_posix_store *)base);
}

/* The time of birth tells a reused inode from its earlier life. */
static uint64_t posix_identity(pt_store *base) {
    struct statx status = {0};
    if (statx(AT_FDCWD, base->location, 0, STATX_INO | STATX_BTIME, &status) != 0) return 0;
    if (!(status.stx_mask & STATX_BTIME)) status.stx_btime = (struct statx_timestamp){0};
    uint64_t facts[] = {status.stx_ino, (uint64_t)status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
    return pt_digest(0, facts, sizeof facts);
}

const pt_store_ops pt_posix_ops = {
    .scheme = "file",
    .open = posix_open,
    .close = posix_close,
    .submit = posix_submit,
    .upload_new = pt_posix_upload_new,
    .upload_free = pt_posix_upload_free,
    .forget = pt_posix_forget,
    .identity = posix_identity,
    .claim = pt_posix_claim,
    .release = posix_release,
    .admit_guests = pt_posix_admit_guests,
    .dismiss_guests = pt_posix_dismiss_guests,
    .check_permit = pt_posix_check_permit,
    .occupied = pt_posix_occupied,
    .set_aside = posix_set_aside,
    .publish = pt_posix_publish,
    .clear_aside = pt_posix_clear_aside,
};
