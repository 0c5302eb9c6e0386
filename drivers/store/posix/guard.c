/* libhdf5 knows nothing of the lease, but takes a flock on a file: a shared one to read, and an exclusive one to write.
 * So a shared one keeps its writers out, and lets its readers in. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "drivers/store/posix/driver.h"

bool pt_posix_guard(pt_posix_store *store, pt_error *err) {
    const char *root = store->base.location;
    struct stat status;
    pt_fs_close(&store->guard);
    if (!store->lock || stat(root, &status) != 0 || !S_ISREG(status.st_mode)) return true;
    /* Where the file cannot be opened or locked at all, libhdf5 cannot do so either. */
    if (pt_fs_open(root, O_RDONLY, &store->guard) || flock(store->guard, LOCK_SH | LOCK_NB) == 0 ||
        errno != EWOULDBLOCK)
        return true;
    return pt_fail(err, PT_E_CONFLICT, "cannot write %s: another program has it open for writing", store->base.name);
}
