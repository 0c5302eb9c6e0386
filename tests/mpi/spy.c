#include "tests/mpi/spy.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/types.h>

int (*_Atomic spy)(spied what);

static bool goes_on(spied what) {
    int (*watcher)(spied) = spy;
    int cause = watcher ? watcher(what) : 0;
    if (cause) errno = cause;
    return !cause;
}

/* The linker gives these names. NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_open64(const char *path, int flags, ...);
ssize_t __real_pwrite64(int file, const void *bytes, size_t size, off_t offset);
int __real_fsync(int file);
int __real_ftruncate64(int file, off_t size);
int __real_rename(const char *from, const char *to);
int __real_unlink(const char *path);

int __wrap_open64(const char *path, int flags, mode_t mode) {
    return goes_on((spied){SPY_OPEN, .path = path}) ? __real_open64(path, flags, mode) : -1;
}

ssize_t __wrap_pwrite64(int file, const void *bytes, size_t size, off_t offset) {
    return goes_on((spied){SPY_WRITE, "", offset, (int64_t)size}) ? __real_pwrite64(file, bytes, size, offset) : -1;
}

int __wrap_fsync(int file) {
    return goes_on((spied){SPY_SYNC, .path = ""}) ? __real_fsync(file) : -1;
}

int __wrap_ftruncate64(int file, off_t size) {
    return goes_on((spied){SPY_TRUNCATE, .path = ""}) ? __real_ftruncate64(file, size) : -1;
}

int __wrap_rename(const char *from, const char *to) {
    return goes_on((spied){SPY_RENAME, .path = to}) ? __real_rename(from, to) : -1;
}

int __wrap_unlink(const char *path) {
    return goes_on((spied){SPY_UNLINK, .path = path}) ? __real_unlink(path) : -1;
}
/* NOLINTEND(bugprone-reserved-identifier) */
