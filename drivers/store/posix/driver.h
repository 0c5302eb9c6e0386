/* What the files of the file-system store share. */
#ifndef PT_POSIX_DRIVER_H
#define PT_POSIX_DRIVER_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "drivers/store/posix/system.h"
#include "drivers/store/store.h"

enum { PT_POSIX_LANE_FILES = 8, PT_POSIX_EPOCHS = 64 };

/* A file that is open for reading, as it was when it was opened. */
typedef struct {
    char *key; /* NULL for a free slot */
    int fd;
    int64_t size, modified;
    uint64_t version, epoch;
} pt_posix_file;

typedef struct {
    pt_posix_file files[PT_POSIX_LANE_FILES]; /* the last used comes first */
} pt_posix_lane;

typedef struct pt_posix_shared pt_posix_shared;

typedef struct {
    pt_store base;
    bool sync, lock;
    const char *root; /* that keys refer to: base.location or `aside` */
    char aside[PATH_MAX];

    int lane_count;
    pt_posix_lane *lanes;
    /* A write advances the epoch of its key's hash, which tells all lanes to open that file anew. */
    atomic_uint_fast64_t epochs[PT_POSIX_EPOCHS];

    pthread_mutex_t shared_mutex;
    pt_posix_shared *shared; /* the files that are open for patches */

    int lease; /* the locked file, or -1 */
    int guard; /* the root, where that is a file that is being written, or -1 */
    pid_t holder;
    char lease_path[PATH_MAX];
} pt_posix_store;

/* Functions that return int give a cause, as in system.h. */

/* get.c */
int pt_posix_get(pt_posix_store *store, pt_posix_lane *lane, pt_request *request);
void pt_posix_outdate(pt_posix_store *store, const char *key);
void pt_posix_close_lane(pt_posix_lane *lane);

/* list.c */
int pt_posix_list(const pt_posix_store *store, pt_request *request);

/* upload.c */
pt_upload *pt_posix_upload_new(pt_store *base, const char *key);
void pt_posix_upload_free(pt_upload *upload);
int pt_posix_upload(pt_request *request);
int pt_posix_remove(pt_posix_store *store, const char *key);

/* shared.c */
int pt_posix_change_shared(pt_posix_store *store, pt_request *request);
void pt_posix_retire_shared(pt_posix_store *store, const char *key);
void pt_posix_close_shared(pt_posix_store *store);

/* guard.c. Keeps other programs from writing to a root that is a file, until the lease goes. */
bool pt_posix_guard(pt_posix_store *store, pt_error *err);

/* lease.c */
bool pt_posix_claim(pt_store *base, pt_error *err);
void pt_posix_release(pt_posix_store *store);
/* PT_FS_UNLOCKED where nobody holds it. */
int pt_posix_check_held(const pt_posix_store *store);

/* guests.c */
bool pt_posix_admit_guests(pt_store *base, char permit[PT_ID_SIZE], pt_error *err);
bool pt_posix_dismiss_guests(pt_store *base, bool waits, pt_error *err);
bool pt_posix_check_permit(pt_store *base, pt_error *err);
/* Dismisses those of an earlier writer. */
PT_MUST_USE bool pt_posix_recover_guests(pt_posix_store *store, pt_error *err);
/* These two are a guest's: why it may not store, and a new name in its permit's folder. */
int pt_posix_permit_cause(const pt_posix_store *store);
int pt_posix_guest_name(const pt_posix_store *store, char *path);

/* aside.c */
/* Removes a file, or a folder with all that is in it. */
int pt_posix_clear(const char *path);
bool pt_posix_occupied(pt_store *base, bool *occupied, pt_error *err);
bool pt_posix_publish(pt_store *base, bool replace, pt_error *err);
bool pt_posix_clear_aside(pt_store *base, int part, int parts, pt_error *err);
/* Tidies up after a publish that was cut short. */
PT_MUST_USE bool pt_posix_recover(pt_posix_store *store, pt_error *err);

/* posix.c */
void pt_posix_forget(pt_store *base);
/* Makes the name `path` durable, unless `sync=off`. */
int pt_posix_settle(const pt_posix_store *store, const char *path, size_t made);
/* True for no cause, and otherwise fails with "cannot VERB NAME: CAUSE". */
PT_MUST_USE bool pt_posix_check(const pt_posix_store *store, int cause, const char *verb, pt_error *err);

#endif
