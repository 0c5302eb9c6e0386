/* The writer's lease is a lock on a file beside the root, where a swap of the root leaves it alone. The kernel drops
 * the lock of a killed process, whose file the next writer then takes over. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/store/posix/driver.h"

/* A lock on the open file, unlike one of the process, also keeps two stores of one process apart. */
static int lock_file(int fd) {
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    while (fcntl(fd, F_OFD_SETLK, &whole) != 0) {
        if (errno == EACCES) return EAGAIN;
        if (errno == ENOSYS || errno == ENOTSUP || errno == EINVAL) return ENOLCK;
        if (errno != EINTR) return errno;
    }
    return 0;
}

/* ENOENT where `path` no longer names the open file. */
static int check_named(int fd, const char *path) {
    struct stat held, named;
    if (fstat(fd, &held) != 0 || lstat(path, &named) != 0) return errno;
    return held.st_dev == named.st_dev && held.st_ino == named.st_ino ? 0 : ENOENT;
}

static int try_lease(const char *path, int *fd, size_t *made) {
    int cause = pt_fs_create(path, O_RDWR | O_EXCL, fd, made);
    bool leftover = cause == EEXIST;
    if (leftover) cause = pt_fs_open(path, O_RDWR | O_NOFOLLOW, fd);
    if (!cause) cause = lock_file(*fd);
    if (cause == ENOLCK && !leftover) unlink(path);
    /* The last holder may have removed the file since it was opened, and then its lock keeps nobody out. */
    return cause ? cause : check_named(*fd, path);
}

/* Only for the message that a rival gets, so a full disk is no obstacle. */
static void sign(int fd) {
    char host[64] = "";
    if (gethostname(host, sizeof host - 1) == 0 && ftruncate(fd, 0) == 0)
        dprintf(fd, "process %ld on %s\n", (long)getpid(), host);
}

static bool refuse(const pt_posix_store *store, int fd, int cause, pt_error *err) {
    if (cause == EAGAIN) {
        char holder[100] = "";
        if (read(fd, holder, sizeof holder - 1) > 0) holder[strcspn(holder, "\n")] = '\0';
        pt_error_set(err, PT_E_CONFLICT, "another writer has it open (%s)", *holder ? holder : "just starting");
    } else if (cause == ENOLCK) {
        pt_error_set(err, PT_E_UNSUPPORTED,
                     "its file system has no locks; if no other job writes to it, use the option lock=none");
    } else {
        pt_error_set(err, pt_fs_status(cause), "%s, for the lock file %s", pt_fs_words(cause), store->lease_path);
    }
    return pt_fail_in(err, "cannot write %s", store->base.name);
}

static bool take_lease(pt_posix_store *store, pt_error *err) {
    if (!pt_posix_check(store, pt_fs_sibling(store->lease_path, store->base.location, PT_FS_LOCK), "lock", err))
        return false;
    size_t made = 0;
    int fd = -1, cause = ENOENT;
    for (int attempt = 0; attempt < 100 && (cause == ENOENT || cause == ESTALE); attempt++) {
        pt_fs_close(&fd);
        cause = try_lease(store->lease_path, &fd, &made);
    }
    if (cause) {
        refuse(store, fd, cause, err);
        pt_fs_close(&fd);
        return false;
    }
    store->lease = fd;
    store->holder = getpid();
    sign(fd);
    /* A power cut is a kill too, so the file must outlast one. */
    return pt_posix_check(store, pt_posix_settle(store, store->lease_path, made), "lock", err);
}

bool pt_posix_claim(pt_store *base, pt_error *err) {
    pt_posix_store *store = (pt_posix_store *)base;
    if (store->lease >= 0) return true;
    if ((!store->lock || take_lease(store, err)) && pt_posix_recover(store, err) &&
        pt_posix_recover_guests(store, err) && pt_posix_guard(store, err))
        return true;
    pt_posix_release(store);
    return false;
}

void pt_posix_release(pt_posix_store *store) {
    /* The name goes while the lock is held. A forked child leaves it to its parent. */
    if (store->lease >= 0 && store->holder == getpid() && !check_named(store->lease, store->lease_path))
        unlink(store->lease_path);
    pt_fs_close(&store->guard);
    pt_fs_close(&store->lease);
}

int pt_posix_check_held(const pt_posix_store *store) {
    char path[PATH_MAX];
    struct flock whole = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    int fd = -1, cause = pt_fs_sibling(path, store->base.location, PT_FS_LOCK);
    if (!cause) cause = pt_fs_open(path, O_RDONLY | O_NOFOLLOW, &fd);
    if (!cause && fcntl(fd, F_OFD_GETLK, &whole) != 0) cause = errno;
    pt_fs_close(&fd);
    return cause == ENOENT || (!cause && whole.l_type == F_UNLCK) ? PT_FS_UNLOCKED : cause;
}
