#include "drivers/store/posix/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/store/store.h"
#include "lib/base/limits.h"
#include "lib/base/numbers.h"

pt_status pt_fs_status(int cause) {
    switch (cause) {
    case EACCES:
    case EPERM:
    case EROFS: return PT_E_ACCESS;
    case ENOMEM: return PT_E_MEMORY;
    case PT_FS_VOID:
    case PT_FS_UNLOCKED:
    case PT_FS_CHANGED: return PT_E_CONFLICT;
    case PT_FS_BAD_KEY: return PT_E_ARGUMENT;
    case PT_FS_FINISHED: return PT_E_STATE;
    default: return PT_E_IO;
    }
}

const char *pt_fs_words(int cause) {
    switch (cause) {
    case PT_FS_DANGLING: return "a symbolic link on its path leads nowhere";
    case PT_FS_SPECIAL: return "it is not a regular file";
    case PT_FS_CHANGED: return "it was changed or removed while it was being read";
    case PT_FS_BAD_KEY: return "its name leads out of the dataset";
    case PT_FS_FINISHED: return "its upload is already finished";
    case PT_FS_VOID: return PT_VOID_PERMIT;
    case PT_FS_UNLOCKED:
        return "the ticket is void: its writer has gone, or its lock does not reach this node and it needs lock=none";
    default: return strerror(cause);
    }
}

/* Turns a path into that of its folder, and returns the new length. */
static size_t climb(char *path) {
    char *slash = strrchr(path, '/');
    slash += slash == path;
    *slash = '\0';
    return (size_t)(slash - path);
}

static char *copy_path(char *copy, const char *path) {
    return memcpy(copy, path, strlen(path) + 1);
}

/* A link to an unmounted disk also gives ENOENT, and must not read as an array of fill values. */
int pt_fs_unless_absent(const char *path, int cause) {
    if (cause != ENOENT) return cause == ENOTDIR ? 0 : cause;
    char nearest[PATH_MAX];
    struct stat status;
    copy_path(nearest, path);
    while (lstat(nearest, &status) != 0) {
        if (errno != ENOENT) return errno == ENOTDIR ? 0 : errno;
        if (climb(nearest) == 1) return 0;
    }
    if (!S_ISLNK(status.st_mode) || stat(nearest, &status) == 0) return 0;
    return errno == ENOENT ? PT_FS_DANGLING : errno;
}

int pt_fs_open(const char *path, int flags, int *fd) {
    for (int hurry = O_NONBLOCK;;) {
        *fd = open(path, flags | hurry | O_CLOEXEC | O_NOCTTY, 0666);
        if (*fd >= 0) return 0;
        if (errno == EWOULDBLOCK && hurry)
            hurry = 0; /* a regular file that a file server has lent to a client, which is worth the wait */
        else if (errno != EINTR)
            return errno == ENXIO ? PT_FS_SPECIAL : errno;
    }
}

int pt_fs_create(const char *path, int flags, int *fd, size_t *made) {
    int cause = pt_fs_open(path, flags | O_CREAT, fd);
    /* More than once, because a rank that gives up an upload removes the empty folders that it made. */
    for (int attempt = 0; cause == ENOENT && attempt < 64; attempt++) {
        cause = pt_fs_make_folders(path, made);
        if (!cause) cause = pt_fs_open(path, flags | O_CREAT, fd);
    }
    return cause == ENOENT && pt_fs_unless_absent(path, cause) == PT_FS_DANGLING ? PT_FS_DANGLING : cause;
}

int pt_fs_close(int *fd) {
    int cause = *fd < 0 || close(*fd) == 0 || errno == EINTR ? 0 : errno;
    *fd = -1;
    return cause;
}

int pt_fs_read(int fd, uint8_t *data, int64_t size, int64_t offset) {
    for (int64_t done = 0; done < size;) {
        ssize_t moved = pread(fd, data + done, (size_t)pt_min(size - done, PT_GIB), offset + done);
        if (moved == 0) return PT_FS_CHANGED;
        if (moved < 0 && errno != EINTR) return errno;
        done += pt_max(moved, 0);
    }
    return 0;
}

int pt_fs_write(int fd, const uint8_t *data, int64_t size, int64_t offset) {
    if (offset > INT64_MAX - size) return EFBIG;
    for (int64_t done = 0; done < size;) {
        ssize_t moved = pwrite(fd, data + done, (size_t)pt_min(size - done, PT_GIB), offset + done);
        if (moved == 0) return ENOSPC;
        if (moved < 0 && errno != EINTR) return errno;
        done += pt_max(moved, 0);
    }
    return 0;
}

int pt_fs_sync(int fd) {
    while (fsync(fd) != 0)
        if (errno != EINTR) return errno;
    return 0;
}

/* Goes by whole MiB, so that small writes cost no call each and no half-filled page is stored twice. */
void pt_fs_start_sync(int fd, int64_t size, int64_t offset) {
    int64_t start = offset / PT_MIB * PT_MIB, end = (offset + size) / PT_MIB * PT_MIB;
    if (end > start) sync_file_range(fd, start, end - start, SYNC_FILE_RANGE_WRITE); /* the sync reports failures */
}

/* Starts at the bottom, since the upper folders are nearly always there. Other ranks make the same ones. */
int pt_fs_make_folders(const char *path, size_t *made) {
    char folder[PATH_MAX];
    size_t whole = climb(copy_path(folder, path)), length = whole;
    for (bool upward = true;;) {
        if (mkdir(folder, 0777) == 0) {
            if (!*made || length < *made) *made = length;
        } else if (errno == ENOENT && upward && length > 1) {
            length = climb(folder);
            continue;
        } else if (errno != EEXIST) {
            return errno;
        }
        if (length == whole) return 0;
        upward = false;
        length += 1 + strcspn(path + length + 1, "/");
        memcpy(folder, path, length);
        folder[length] = '\0';
    }
}

void pt_fs_unmake_folders(const char *path, size_t made) {
    char folder[PATH_MAX];
    copy_path(folder, path);
    while (made && climb(folder) >= made)
        if (rmdir(folder) != 0) return;
}

static int sync_folder(const char *path) {
    int fd, cause = pt_fs_open(path, O_RDONLY | O_DIRECTORY, &fd);
    /* There is no way to sync a folder that may be written but not read, nor any folder on some file systems. */
    if (cause) return cause == EACCES ? 0 : cause;
    cause = pt_fs_sync(fd);
    pt_fs_close(&fd);
    return cause == EINVAL || cause == ENOTSUP ? 0 : cause;
}

int pt_fs_sync_folders(const char *path, size_t made) {
    char folder[PATH_MAX];
    copy_path(folder, path);
    for (;;) {
        size_t length = climb(folder);
        int cause = sync_folder(folder);
        if (cause == ENOENT && made) cause = 0; /* unmade since */
        if (cause || !made || length < made) return cause;
    }
}

int pt_fs_open_folder(int parent, const char *name, int flags, DIR **folder) {
    int fd;
    do fd = openat(parent, name, flags | O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (fd < 0 && errno == EINTR);
    *folder = fd < 0 ? NULL : fdopendir(fd);
    if (*folder) return 0;
    int cause = errno;
    pt_fs_close(&fd);
    return cause;
}

int pt_fs_next_entry(DIR *folder, struct dirent **entry) {
    for (;;) {
        errno = 0;
        struct dirent *next = *entry = readdir(folder);
        if (!next) return errno;
        if (!strcmp(next->d_name, ".") || !strcmp(next->d_name, "..")) continue;
        if (next->d_type != DT_UNKNOWN) return 0;
        struct stat status;
        if (fstatat(dirfd(folder), next->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            next->d_type = (unsigned char)IFTODT(status.st_mode);
            return 0;
        }
        if (errno != ENOENT) return errno;
    }
}
