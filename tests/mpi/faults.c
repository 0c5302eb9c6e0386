#include "tests/mpi/faults.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#if PT_HAVE_REMOTE
#include <curl/curl.h>
#endif

#include "lib/base/error.h"

static atomic_long calls_left[FAULT_KINDS]; /* up to and with the one that fails */
static atomic_bool has_come;
static void *stack[24];
static int depth;

void fault_arm(fault_kind kind, long calls_before) {
    has_come = false;
    calls_left[kind] = calls_before + 1;
}

bool fault_disarm(void) {
    for (int kind = 0; kind < FAULT_KINDS; kind++) calls_left[kind] = 0;
    return has_come;
}

void fault_show(void) {
    if (has_come) backtrace_symbols_fd(stack, depth, STDERR_FILENO);
}

static bool fails(fault_kind kind) {
    if (calls_left[kind]-- != 1) return false;
    depth = backtrace(stack, PT_COUNT(stack));
    has_come = true;
    errno = kind == FAULT_MEMORY ? ENOMEM : EIO;
    return true;
}

/* The linker gives these names. NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
#define WRAP(kind, type, name, failure, parameters, ...)                                                               \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters {                                                                                    \
        return fails(kind) ? failure : __real_##name(__VA_ARGS__);                                                     \
    }

WRAP(FAULT_MEMORY, void *, malloc, NULL, (size_t size), size)
WRAP(FAULT_MEMORY, void *, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(FAULT_MEMORY, void *, realloc, NULL, (void *old, size_t size), old, size)
WRAP(FAULT_MEMORY, void *, aligned_alloc, NULL, (size_t alignment, size_t size), alignment, size)
WRAP(FAULT_MEMORY, char *, strdup, NULL, (const char *text), text)
WRAP(FAULT_MEMORY, char *, strndup, NULL, (const char *text, size_t most), text, most)
WRAP(FAULT_MEMORY, FILE *, open_memstream, NULL, (char **text, size_t *size), text, size)
WRAP(FAULT_MEMORY, void *, mmap64, MAP_FAILED, (void *at, size_t size, int rights, int flags, int file, off_t offset),
     at, size, rights, flags, file, offset)
WRAP(FAULT_MEMORY, void *, mremap, MAP_FAILED, (void *old, size_t old_size, size_t size, int flags, void *at), old,
     old_size, size, flags, at)

int __wrap_asprintf(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = fails(FAULT_MEMORY) ? -1 : vasprintf(text, format, arguments);
    va_end(arguments);
    return size;
}

WRAP(FAULT_STORE, int, open64, -1, (const char *path, int flags, mode_t mode), path, flags, mode)
WRAP(FAULT_STORE, int, openat64, -1, (int at, const char *path, int flags, mode_t mode), at, path, flags, mode)
WRAP(FAULT_STORE, ssize_t, pread64, -1, (int file, void *bytes, size_t size, off_t at), file, bytes, size, at)
WRAP(FAULT_STORE, ssize_t, pwrite64, -1, (int file, const void *bytes, size_t size, off_t at), file, bytes, size, at)
WRAP(FAULT_STORE, int, ftruncate64, -1, (int file, off_t size), file, size)
WRAP(FAULT_STORE, int, flock, -1, (int file, int operation), file, operation)
WRAP(FAULT_STORE, int, fstat64, -1, (int file, struct stat *status), file, status)
WRAP(FAULT_STORE, int, stat64, -1, (const char *path, struct stat *status), path, status)
WRAP(FAULT_STORE, int, lstat64, -1, (const char *path, struct stat *status), path, status)
WRAP(FAULT_STORE, int, fstatat64, -1, (int at, const char *path, struct stat *status, int flags), at, path, status,
     flags)
WRAP(FAULT_STORE, struct dirent *, readdir64, NULL, (DIR * folder), folder)
WRAP(FAULT_STORE, int, mkdir, -1, (const char *path, mode_t mode), path, mode)
WRAP(FAULT_STORE, int, rmdir, -1, (const char *path), path)
WRAP(FAULT_STORE, int, unlink, -1, (const char *path), path)
WRAP(FAULT_STORE, int, unlinkat, -1, (int at, const char *path, int flags), at, path, flags)
WRAP(FAULT_STORE, int, rename, -1, (const char *from, const char *to), from, to)
WRAP(FAULT_STORE, int, renameat2, -1, (int from_at, const char *from, int to_at, const char *to, unsigned flags),
     from_at, from, to_at, to, flags)

/* No power is cut here, so the disk need not be waited for. */
int __wrap_fsync(int file) {
    (void)file;
    return fails(FAULT_STORE) ? -1 : 0;
}

#if PT_HAVE_REMOTE
CURLMcode __real_curl_multi_add_handle(CURLM *lane, CURL *request);

CURLMcode __wrap_curl_multi_add_handle(CURLM *lane, CURL *request) {
    if (fails(FAULT_STORE)) curl_easy_setopt(request, CURLOPT_URL, getenv("TEST_REFUSING_URL"));
    return __real_curl_multi_add_handle(lane, request);
}
#endif
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
