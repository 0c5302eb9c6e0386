/* Paths and careful system calls. A function that returns int gives 0 or the cause of its failure: an errno value
 * or one of those below. Paths are absolute, and their buffers hold PATH_MAX bytes. */
#ifndef PT_POSIX_SYSTEM_H
#define PT_POSIX_SYSTEM_H

#include <dirent.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

enum {
    PT_FS_DANGLING = -1,
    PT_FS_SPECIAL = -2,
    PT_FS_CHANGED = -3,
    PT_FS_BAD_KEY = -4,
    PT_FS_FINISHED = -5,
    PT_FS_VOID = -6,
    PT_FS_UNLOCKED = -7
};

pt_status pt_fs_status(int cause);
const char *pt_fs_words(int cause);

/* The canonical path of a plain path or a file:// URI, which need not exist. */
PT_MUST_USE bool pt_fs_resolve(const char *uri, char *path, pt_error *err);

/* ROOT/KEY, or the root for "". A key cannot climb out of the root. */
PT_MUST_USE int pt_fs_join(char *path, const char *root, const char *key);

/* The store's own files stand beside the file or folder that they serve, as ".NAME.pantile-ROLE". */
typedef enum { PT_FS_UPLOAD, PT_FS_LOCK, PT_FS_NEW, PT_FS_OLD, PT_FS_ROLES } pt_fs_role;

PT_MUST_USE int pt_fs_sibling(char *sibling, const char *path, pt_fs_role role);
bool pt_fs_is_sibling(const char *name);

/* After a call on `path` failed with `cause`: 0 where that only means that nothing is there. */
PT_MUST_USE int pt_fs_unless_absent(const char *path, int cause);

/* Never waits for the other end of a pipe. `*fd` is -1 after a failure. */
PT_MUST_USE int pt_fs_open(const char *path, int flags, int *fd);

/* As pt_fs_open with O_CREAT, making folders as needed. For `made`, see pt_fs_make_folders. */
PT_MUST_USE int pt_fs_create(const char *path, int flags, int *fd, size_t *made);

/* Takes -1, and leaves it in `*fd`. Network file systems report failed writes here. */
int pt_fs_close(int *fd);

/* All of the bytes. A file that ends early is PT_FS_CHANGED. */
PT_MUST_USE int pt_fs_read(int fd, uint8_t *data, int64_t size, int64_t offset);
PT_MUST_USE int pt_fs_write(int fd, const uint8_t *data, int64_t size, int64_t offset);
PT_MUST_USE int pt_fs_sync(int fd);

/* After a write: sets the disk to work on it, so that the sync to come has little left to wait for. */
void pt_fs_start_sync(int fd, int64_t size, int64_t offset);

/* Makes the missing folders above `path`. `*made`, which starts as 0, becomes the length of the highest new one. */
PT_MUST_USE int pt_fs_make_folders(const char *path, size_t *made);

/* Removes those folders again, as far as they are empty. */
void pt_fs_unmake_folders(const char *path, size_t made);

/* Makes the name `path` durable, and the names of the folders that were made for it. */
int pt_fs_sync_folders(const char *path, size_t made);

/* Opens `name`, relative to the open folder `parent` or to AT_FDCWD. */
PT_MUST_USE int pt_fs_open_folder(int parent, const char *name, int flags, DIR **folder);

/* The next entry but "." and "..", or NULL at the end. Its d_type is never DT_UNKNOWN. */
PT_MUST_USE int pt_fs_next_entry(DIR *folder, struct dirent **entry);

#endif
