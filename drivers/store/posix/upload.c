/* Replacing and removing whole files. An upload fills a hidden file beside its target, and renames it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "drivers/store/posix/driver.h"
#include "lib/base/text.h"

struct pt_upload {
    pt_posix_store *store;
    char *key, *path, *hidden; /* in `text` */

    pthread_mutex_t mutex; /* for the rest, while parts are in flight */
    int fd;                /* -1 before the first part and after a seal, since thousands may wait to be finished */
    bool started;          /* the hidden file exists */
    size_t made;           /* see pt_fs_make_folders */
    /* The first failure stands: a lost part leaves a hole, and a second fsync succeeds without the lost pages. */
    int failure;

    char text[];
};

static int hide_at_root(const pt_posix_store *store, const char *key, char *hidden) {
    char name[17], path[PATH_MAX];
    snprintf(name, sizeof name, "%016" PRIx64, pt_digest_text(0, key));
    int cause = pt_fs_join(path, store->root, name);
    return cause ? cause : pt_fs_sibling(hidden, path, PT_FS_UPLOAD);
}

pt_upload *pt_posix_upload_new(pt_store *base, const char *key) {
    pt_posix_store *store = (pt_posix_store *)base;
    char path[PATH_MAX], hidden[PATH_MAX];
    int cause = pt_fs_join(path, store->root, key);
    if (!cause)
        cause = *base->permit ? pt_posix_guest_name(store, hidden)
                : base->tidy  ? hide_at_root(store, key, hidden)
                              : pt_fs_sibling(hidden, path, PT_FS_UPLOAD);
    if (cause) *path = *hidden = '\0';
    pt_upload *upload = calloc(1, sizeof *upload + strlen(key) + strlen(path) + strlen(hidden) + 3);
    if (!upload) return NULL;
    upload->store = store;
    upload->key = upload->text;
    upload->path = stpcpy(upload->key, key) + 1;
    upload->hidden = stpcpy(upload->path, path) + 1;
    memcpy(upload->hidden, hidden, strlen(hidden) + 1);
    pthread_mutex_init(&upload->mutex, NULL);
    upload->fd = -1;
    upload->failure = cause;
    return upload;
}

void pt_posix_upload_free(pt_upload *upload) {
    if (!upload) return;
    pt_fs_close(&upload->fd);
    if (upload->started) unlink(upload->hidden);
    if (upload->made) {
        const char *below = *upload->store->base.permit ? upload->path : upload->hidden;
        pt_fs_unmake_folders(below, upload->made);
        /* Other uploads may have moved into these folders, and rely on their maker to sync them. */
        pt_posix_settle(upload->store, below, upload->made);
    }
    pthread_mutex_destroy(&upload->mutex);
    free(upload);
}

static int open_hidden(pt_upload *upload) {
    if (upload->started) return pt_fs_open(upload->hidden, O_WRONLY | O_NOFOLLOW, &upload->fd);
    int cause = *upload->store->base.permit
                    ? pt_fs_open(upload->hidden, O_WRONLY | O_EXCL | O_CREAT, &upload->fd)
                    : pt_fs_create(upload->hidden, O_WRONLY | O_EXCL, &upload->fd, &upload->made);
    /* A killed job's leftover is removed, not truncated: it may be another user's, or be linked into a backup. */
    if (cause == EEXIST)
        cause = unlink(upload->hidden) != 0
                    ? errno
                    : pt_fs_create(upload->hidden, O_WRONLY | O_EXCL, &upload->fd, &upload->made);
    upload->started = !cause;
    return cause;
}

static int write_part(pt_upload *upload, const pt_request *request) {
    pthread_mutex_lock(&upload->mutex);
    if (!upload->failure && upload->fd < 0 && (request->size || !upload->started))
        upload->failure = open_hidden(upload);
    int cause = upload->failure, fd = upload->fd;
    pthread_mutex_unlock(&upload->mutex);
    if (!cause) cause = pt_fs_write(fd, request->data, request->size, request->offset);
    if (!cause && request->kind == PT_PART && upload->store->sync) pt_fs_start_sync(fd, request->size, request->offset);
    return cause;
}

static int seal(pt_upload *upload) {
    int cause = upload->fd >= 0 && upload->store->sync ? pt_fs_sync(upload->fd) : 0;
    return cause ? cause : pt_fs_close(&upload->fd);
}

static void note_replaced(pt_posix_store *store, const char *key) {
    pt_posix_outdate(store, key);
    pt_posix_retire_shared(store, key);
}

static int finish(pt_upload *upload) {
    bool is_guest = *upload->store->base.permit;
    int cause = upload->store->base.tidy || is_guest ? pt_fs_make_folders(upload->path, &upload->made) : 0;
    if (cause || rename(upload->hidden, upload->path) != 0) return cause ? cause : errno;
    /* Another guest may have made the folders, and died before it synced them. */
    size_t made = is_guest ? strlen(upload->store->root) + 1 : upload->made;
    upload->started = false;
    upload->made = 0;
    upload->failure = PT_FS_FINISHED;
    note_replaced(upload->store, upload->key);
    return pt_posix_settle(upload->store, upload->path, made);
}

int pt_posix_upload(pt_request *request) {
    pt_upload *upload = request->upload;
    int cause = write_part(upload, request);
    if (!cause && request->kind != PT_PART) cause = seal(upload);
    if (!cause && request->kind == PT_FINISH) cause = finish(upload);
    if (!cause) {
        request->moved = request->size;
        return 0;
    }
    pthread_mutex_lock(&upload->mutex);
    if (!upload->failure) upload->failure = cause;
    pthread_mutex_unlock(&upload->mutex);
    return cause;
}

static int remove_as_guest(const pt_posix_store *store, const char *path) {
    char grave[PATH_MAX];
    int cause = pt_posix_guest_name(store, grave);
    if (cause) return cause;
    if (rename(path, grave) == 0) return unlink(grave) == 0 || errno == EISDIR ? 0 : errno;
    cause = errno;
    int refusal = pt_posix_permit_cause(store);
    return refusal ? refusal : cause;
}

int pt_posix_remove(pt_posix_store *store, const char *key) {
    char path[PATH_MAX];
    int cause = pt_fs_join(path, store->root, key);
    if (cause) return cause;
    cause = *store->base.permit ? remove_as_guest(store, path) : unlink(path) == 0 ? 0 : errno;
    note_replaced(store, key);
    if (cause == EISDIR) rmdir(path); /* a folder is no object, but an empty one can go */
    if (cause) return cause == EISDIR ? 0 : pt_fs_unless_absent(path, cause);
    return pt_posix_settle(store, path, 0);
}
