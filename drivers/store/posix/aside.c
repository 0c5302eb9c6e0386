/* The place aside, where a new dataset is built, and the swap that makes it the root. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "drivers/store/posix/driver.h"
#include "lib/base/text.h"

/* ENOENT where nothing has this name, not even a dangling link. */
static int look_up(const char *path, struct stat *status) {
    if (lstat(path, status) == 0) return 0;
    return errno == ENOTDIR ? ENOENT : errno;
}

/* EEXIST where anything but an empty folder is there. */
static int check_vacant(const char *path) {
    struct stat status;
    int cause = look_up(path, &status);
    if (cause) return pt_fs_unless_absent(path, cause);
    if (!S_ISDIR(status.st_mode)) return EEXIST;
    DIR *folder;
    cause = pt_fs_open_folder(AT_FDCWD, path, O_NOFOLLOW, &folder);
    if (cause) return cause;
    struct dirent *entry;
    cause = pt_fs_next_entry(folder, &entry);
    if (!cause && entry) cause = EEXIST;
    closedir(folder);
    return cause;
}

bool pt_posix_occupied(pt_store *base, bool *occupied, pt_error *err) {
    int cause = check_vacant(base->location);
    *occupied = cause == EEXIST;
    return *occupied || pt_posix_check((pt_posix_store *)base, cause, "look at", err);
}

static int move(const char *from, const char *to) {
    return rename(from, to) == 0 ? 0 : errno;
}

/* ENOTSUP where the file system lacks the flag, as NFS and Lustre do. */
static int move_with(const char *from, const char *to, unsigned flag) {
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, flag) == 0) return 0;
    return errno == EINVAL || errno == ENOSYS ? ENOTSUP : errno;
}

/* EEXIST where `to` is occupied. */
static int move_in(const char *from, const char *to) {
    int cause = check_vacant(to);
    if (cause) return cause;
    cause = rmdir(to) == 0 || errno == ENOENT ? move_with(from, to, RENAME_NOREPLACE) : errno;
    if (cause == ENOTSUP) cause = move(from, to);
    return cause == ENOTEMPTY ? EEXIST : cause;
}

/* The root waits under a third name, by which pt_posix_recover knows a swap that was cut. */
static int swap_in_steps(const char *aside, const char *root) {
    char old[PATH_MAX];
    int cause = pt_fs_sibling(old, root, PT_FS_OLD);
    if (!cause) cause = move(root, old);
    if (cause) return cause;
    cause = move(aside, root);
    if (!cause) {
        cause = move(old, aside);
        if (!cause || move(root, aside) != 0) return cause;
    }
    move(old, root);
    return cause;
}

static int swap(const char *aside, const char *root) {
    int cause = move_with(aside, root, RENAME_EXCHANGE);
    return cause == ENOTSUP ? swap_in_steps(aside, root) : cause;
}

bool pt_posix_publish(pt_store *base, bool replace, pt_error *err) {
    pt_posix_store *store = (pt_posix_store *)base;
    const char *root = base->location;
    pt_posix_forget(base);
    struct stat status;
    int cause = look_up(store->aside, &status);
    if (!cause) cause = move_in(store->aside, root);
    bool occupied = cause == EEXIST;
    if (occupied && !replace) return pt_fail(err, PT_E_EXISTS, "%s already exists", base->name);
    if (occupied) cause = swap(store->aside, root);
    if (!cause) {
        cause = pt_posix_settle(store, root, 0);
        /* After a failure the caller clears the place aside, so the old dataset must not be there. */
        if (cause && occupied) swap(store->aside, root);
        if (cause && !occupied) move(root, store->aside);
    }
    if (!cause) pt_posix_guard(store, &(pt_error){0}); /* the commit stands, whoever was faster */
    return pt_posix_check(store, cause, occupied ? "replace" : "create", err);
}

bool pt_posix_recover(pt_posix_store *store, pt_error *err) {
    const char *root = store->base.location;
    char old[PATH_MAX];
    struct stat status;
    int cause = pt_fs_sibling(old, root, PT_FS_OLD);
    if (!cause) cause = look_up(old, &status);
    if (cause == ENOENT) return true;
    /* Cut after the first step, the old dataset goes back; after the second, it goes aside. */
    if (!cause) cause = move_in(old, root);
    if (cause == EEXIST) cause = move_in(old, store->aside);
    if (cause == EEXIST) {
        pt_error_set(err, PT_E_CONFLICT,
                     "it was made anew after an overwrite was cut short; move or remove the earlier dataset, %s", old);
        return pt_fail_in(err, "cannot write %s", store->base.name);
    }
    if (!cause) cause = pt_posix_settle(store, root, 0);
    return pt_posix_check(store, cause, "recover", err);
}

/* A file's share follows from a digest of its path, which holds still while other ranks remove theirs. */
typedef struct {
    uint64_t part, parts;
    int64_t removed;
} share;

static int clear_entry(share *mine, int parent, const char *name, bool is_folder, uint64_t digest);

static int clear_inside(share *mine, int parent, const char *name, uint64_t digest) {
    DIR *folder;
    int cause = pt_fs_open_folder(parent, name, O_NOFOLLOW, &folder);
    if (cause) return cause;
    struct dirent *entry;
    do {
        cause = pt_fs_next_entry(folder, &entry);
        if (!cause && entry)
            cause = clear_entry(mine, dirfd(folder), entry->d_name, entry->d_type == DT_DIR,
                                pt_digest_text(digest, entry->d_name));
    } while (!cause && entry);
    closedir(folder);
    return cause;
}

static int remove_entry(share *mine, int parent, const char *name, int flags) {
    if (unlinkat(parent, name, flags) != 0) return errno;
    mine->removed++;
    return 0;
}

static int clear_folder(share *mine, int parent, const char *name, uint64_t digest) {
    /* Some network file systems skip entries of a folder that shrinks while it is read. */
    for (;;) {
        int64_t before = mine->removed;
        int cause = clear_inside(mine, parent, name, digest);
        if (cause || mine->parts > 1) return cause;
        cause = remove_entry(mine, parent, name, AT_REMOVEDIR);
        if (cause != ENOTEMPTY || mine->removed == before) return cause;
    }
}

static int clear_entry(share *mine, int parent, const char *name, bool is_folder, uint64_t digest) {
    int cause = 0;
    if (is_folder)
        cause = clear_folder(mine, parent, name, digest);
    else if (digest % mine->parts == mine->part)
        cause = remove_entry(mine, parent, name, 0);
    return cause == ENOENT ? 0 : cause;
}

static int clear_path(share *mine, const char *path) {
    struct stat status;
    int cause = look_up(path, &status);
    if (cause) return cause == ENOENT ? 0 : cause;
    return clear_entry(mine, AT_FDCWD, path, S_ISDIR(status.st_mode), 0);
}

int pt_posix_clear(const char *path) {
    return clear_path(&(share){.parts = 1}, path);
}

bool pt_posix_clear_aside(pt_store *base, int part, int parts, pt_error *err) {
    pt_posix_store *store = (pt_posix_store *)base;
    pt_posix_forget(base);
    share mine = {.part = (uint64_t)part, .parts = (uint64_t)parts};
    /* The upload of a single file stands beside the place aside. */
    char upload[PATH_MAX];
    int cause = pt_fs_sibling(upload, store->aside, PT_FS_UPLOAD);
    if (!cause && part == 0) cause = clear_path(&mine, upload);
    if (!cause) cause = clear_path(&mine, store->aside);
    if (!cause) return true;
    pt_error_set(err, pt_fs_status(cause), "%s", pt_fs_words(cause));
    return pt_fail_in(err, "cannot remove %s", store->aside);
}
