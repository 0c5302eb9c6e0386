/* A guest's permit is a folder, ROOT/.guests.pantile-tmp/valid/PERMIT, which only the lease's holder makes. Whatever a
 * guest stores is renamed out of it, and whatever it removes is renamed into it. So once the folder is gone, no guest
 * can change anything, however long it has stood still since it last looked. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "drivers/store/posix/driver.h"

enum { MOST_CLEARINGS = 16 };

static int guest_path(char *path, const char *root, const char *part, const char *permit) {
    int length = snprintf(path, PATH_MAX, "%s/.guests.pantile-tmp%s%s", root, part, permit);
    return length < PATH_MAX ? 0 : ENAMETOOLONG;
}

int pt_posix_guest_name(const pt_posix_store *store, char *path) {
    char folder[PATH_MAX], name[PT_ID_SIZE];
    pt_random_id(name); /* a task may run twice at once */
    int cause = guest_path(folder, store->root, "/valid/", store->base.permit);
    return cause ? cause : pt_fs_join(path, folder, name);
}

bool pt_posix_admit_guests(pt_store *base, char permit[PT_ID_SIZE], pt_error *err) {
    pt_posix_store *store = (pt_posix_store *)base;
    char folder[PATH_MAX];
    size_t made = 0;
    pt_random_id(permit);
    int cause = guest_path(folder, store->root, "/valid/", permit);
    if (!cause) cause = pt_fs_make_folders(folder, &made);
    if (!cause && mkdir(folder, 0777) != 0) cause = errno;
    return pt_posix_check(store, cause, "make a ticket for", err);
}

static int dismiss(const char *root) {
    char all[PATH_MAX], valid[PATH_MAX], spent[PATH_MAX];
    struct stat status;
    if (guest_path(all, root, "", "") || guest_path(valid, root, "/valid", "") ||
        guest_path(spent, root, "/spent", "") || lstat(all, &status) != 0)
        return 0;
    /* Under another name it gets no new files while it is being emptied, but for those that are under way. */
    int cause = S_ISDIR(status.st_mode) && rename(valid, spent) != 0 ? errno : ENOTEMPTY;
    for (int attempt = 0; cause && attempt < MOST_CLEARINGS; attempt++) cause = pt_posix_clear(all);
    return cause;
}

bool pt_posix_dismiss_guests(pt_store *base, bool waits, pt_error *err) {
    (void)waits;
    pt_posix_store *store = (pt_posix_store *)base;
    return pt_posix_check(store, dismiss(store->root), "end the tickets of", err);
}

bool pt_posix_recover_guests(pt_posix_store *store, pt_error *err) {
    int cause = dismiss(store->base.location);
    return pt_posix_check(store, cause ? cause : dismiss(store->aside), "end the tickets of", err);
}

int pt_posix_permit_cause(const pt_posix_store *store) {
    char folder[PATH_MAX];
    struct stat status;
    int cause = guest_path(folder, store->root, "/valid/", store->base.permit);
    if (!cause && lstat(folder, &status) != 0) cause = errno;
    if (cause) return cause == ENOENT || cause == ENOTDIR || cause == ESTALE ? PT_FS_VOID : cause;
    return store->lock ? pt_posix_check_held(store) : 0;
}

bool pt_posix_check_permit(pt_store *base, pt_error *err) {
    int cause = pt_posix_permit_cause((pt_posix_store *)base);
    return !cause || pt_fail(err, pt_fs_status(cause), "%s", pt_fs_words(cause));
}
