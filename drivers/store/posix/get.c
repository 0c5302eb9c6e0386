/* Reading. Each lane keeps its last few files open, so that a get from one of them is a single system call. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "drivers/store/posix/driver.h"
#include "lib/base/numbers.h"
#include "lib/base/text.h"

static atomic_uint_fast64_t *epoch_of(pt_posix_store *store, const char *key) {
    return &store->epochs[pt_digest_text(0, key) % PT_POSIX_EPOCHS];
}

void pt_posix_outdate(pt_posix_store *store, const char *key) {
    atomic_fetch_add(epoch_of(store, key), 1);
}

static void drop(pt_posix_file *file) {
    if (file->key) pt_fs_close(&file->fd);
    free(file->key);
    file->key = NULL;
}

void pt_posix_close_lane(pt_posix_lane *lane) {
    for (int i = 0; i < PT_POSIX_LANE_FILES; i++) drop(&lane->files[i]);
}

/* Leaves out the device, whose number differs between nodes. */
static uint64_t version_of(const struct stat *status) {
    int64_t facts[] = {(int64_t)status->st_ino, status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    uint64_t digest = pt_digest(0, facts, sizeof facts);
    return digest ? digest : 1;
}

/* Where the key is absent, `file->fd` is -1. */
static int open_file(const pt_posix_store *store, pt_posix_lane *lane, const pt_request *request, pt_posix_file *file) {
    char path[PATH_MAX], parent[PATH_MAX] = "";
    file->fd = -1;
    if (request->in_parent)
        pt_text_append(parent, sizeof parent, "%.*s", (int)(strrchr(store->root, '/') - store->root), store->root);
    int cause = pt_fs_join(path, request->in_parent ? parent : store->root, request->key);
    if (cause) return cause;
    cause = pt_fs_open(path, O_RDONLY, &file->fd);
    if (cause == EMFILE || cause == ENFILE) {
        pt_posix_close_lane(lane);
        cause = pt_fs_open(path, O_RDONLY, &file->fd);
    }
    if (cause) return pt_fs_unless_absent(path, cause);
    struct stat status;
    if (fstat(file->fd, &status) != 0) {
        cause = errno;
    } else if (S_ISREG(status.st_mode)) {
        file->size = status.st_size;
        file->modified = pt_times(pt_max(0, status.st_mtim.tv_sec), 1000) + status.st_mtim.tv_nsec / 1000000;
        file->version = version_of(&status);
        return 0;
    } else if (!S_ISDIR(status.st_mode)) {
        cause = PT_FS_SPECIAL;
    }
    pt_fs_close(&file->fd);
    return cause;
}

static int read_whole(const pt_posix_file *file, pt_request *request) {
    uint8_t *data = malloc((size_t)file->size + 1);
    int cause = data ? pt_fs_read(file->fd, data, file->size, 0) : ENOMEM;
    if (cause) {
        free(data);
        return cause;
    }
    data[file->size] = 0;
    request->data = data;
    request->moved = file->size;
    return 0;
}

static int read_range(const pt_posix_file *file, pt_request *request) {
    int64_t offset = request->offset == PT_SUFFIX ? pt_max(0, file->size - request->size) : request->offset;
    int64_t size = pt_clamp(file->size - offset, 0, request->size);
    int cause = pt_fs_read(file->fd, request->data, size, offset);
    if (!cause) request->moved = size;
    return cause;
}

static int read_file(const pt_posix_file *file, pt_request *request) {
    if (request->version && request->version != file->version) return PT_FS_CHANGED;
    int cause = 0;
    if (request->data)
        cause = read_range(file, request);
    else if (file->size <= request->size)
        cause = read_whole(file, request);
    else
        pt_request_fail(request, PT_E_LIMIT, "it has %" PRId64 " bytes, and the limit is %" PRId64, file->size,
                        request->size);
    if (cause) return cause;
    request->found = true;
    request->object_size = file->size;
    request->modified = file->modified;
    request->version = file->version;
    return 0;
}

static pt_posix_file *bring_to_front(pt_posix_lane *lane, int index) {
    pt_posix_file file = lane->files[index];
    memmove(lane->files + 1, lane->files, (size_t)index * sizeof file);
    lane->files[0] = file;
    return lane->files;
}

static pt_posix_file *find_open(pt_posix_lane *lane, const char *key) {
    for (int i = 0; i < PT_POSIX_LANE_FILES; i++)
        if (lane->files[i].key && !strcmp(lane->files[i].key, key)) return bring_to_front(lane, i);
    return NULL;
}

/* Takes a free slot, or else that of the file that has lain unused the longest. */
static void keep_open(pt_posix_lane *lane, pt_posix_file file) {
    int index = 0;
    while (index < PT_POSIX_LANE_FILES - 1 && lane->files[index].key) index++;
    drop(&lane->files[index]);
    *bring_to_front(lane, index) = file;
}

int pt_posix_get(pt_posix_store *store, pt_posix_lane *lane, pt_request *request) {
    /* Taken before the file is opened, so that a write in between counts as a later one. */
    pt_posix_file file = {.epoch = atomic_load(epoch_of(store, request->key))};
    /* A whole object is a document: it is read once, and must be the latest. */
    bool ranged = request->data && !request->in_parent;
    pt_posix_file *known = find_open(lane, request->key);
    if (known) {
        int cause = ranged && known->epoch == file.epoch ? read_file(known, request) : PT_FS_CHANGED;
        if (cause != PT_FS_CHANGED && cause != ESTALE) return cause;
        drop(known); /* it may be this lane that is behind, and not the request */
    }
    int cause = open_file(store, lane, request, &file);
    if (cause) return cause;
    if (file.fd < 0) return request->version ? PT_FS_CHANGED : 0;
    cause = read_file(&file, request);
    if (!cause && ranged) file.key = strdup(request->key);
    if (file.key)
        keep_open(lane, file);
    else
        pt_fs_close(&file.fd);
    return cause;
}
