/* What the files of the remote stores share. */
#ifndef PT_REMOTE_DRIVER_H
#define PT_REMOTE_DRIVER_H

#include "drivers/store/credentials/sign.h"
#include "drivers/store/remote/call.h"
#include "lib/base/numbers.h"
#include "lib/base/text.h"

enum { PT_LEASE_ID = PT_ID_SIZE, PT_NAME_SIZE = 2 * PT_MAX_KEY + 64 };

#define PT_LEASE_SUFFIX ".pantile-lock"

/* What rank 0 finds out for all. */
typedef struct {
    pt_site site;
    pt_credential credential;
    int64_t refresh_at; /* in seconds since 1970, or 0 */
    bool has_credential, reached;
    char lease_id[PT_LEASE_ID]; /* "" without a lease */
    double lease_left;          /* seconds */
} pt_briefing;

typedef struct {
    pt_store base;
    pt_store_commons *commons;
    pt_options options;
    bool is_bucket;
    pt_cloud cloud;
    char bucket[256];
    char prefix[PT_URL_SIZE / 2]; /* a bucket's key of the root; of a web server, its URL up to any query */
    char query[PT_URL_SIZE / 4];  /* of a web server's URL, with its '?' */
    atomic_bool reached, ignores_ranges;

    /* The token lock guards these two. */
    pt_briefing known;
    int64_t credentials_obtained;

    /* The control lock guards these. */
    bool holds_lease, lease_lost, lease_says_unfinished;
    char lease_id[PT_LEASE_ID], lease_version[PT_TAG_SIZE];
    _Atomic double lease_until; /* by pt_now; 0 without a lease */
    _Atomic double permit_seen; /* when a guest last found its permit good */
} pt_remote;

/* A call about one of a store's objects, or about its bucket. */
typedef struct {
    pt_call call;
    pt_remote *store;
    char name[PT_NAME_SIZE]; /* in the bucket */
    bool names_bucket;
    bool needs_lease;
    int root_length;   /* 0, or for a web server: `name` follows so much of the root's URL, with no slash */
    const char *query; /* NULL, or as pt_signed_request has it */
    pt_header extra[2];

    int64_t credentials_used;
    bool refreshed, redirected;
    char code[64]; /* of the service's error */
} pt_object_call;

/* object.c */

/* `request` may be NULL. A key that is too long makes the call fail when it starts. */
void pt_object_init(pt_object_call *object, pt_remote *store, const pt_call_kind *kind, const char *method,
                    const char *key, const pt_request *request);
PT_MUST_USE bool pt_object_address(pt_call *call, char url[PT_URL_SIZE], pt_error *err);
PT_MUST_USE bool pt_object_watch(pt_call *call, pt_error *err);
/* Whether the reply is an error, which a status of 200 does not rule out. Sets `code`. */
bool pt_object_is_refused(pt_object_call *object);
/* After that: whether it says that there is no such object, and nothing worse. */
bool pt_object_is_absent(const pt_object_call *object);
/* After that, for `judge`: fails the call, or has it tried again. */
bool pt_object_judge_refusal(pt_object_call *object);
/* A `judge` for calls that only need to succeed; for a DELETE, also on what is gone already. */
bool pt_object_judge(pt_call *call);
/* Gives a request the call's outcome. */
void pt_object_report(const pt_object_call *object, pt_request *request);
/* Runs a call on the control lane, whose lock the caller holds. */
PT_MUST_USE bool pt_object_wait(pt_object_call *object, pt_error *err);

/* identity.c. Each takes the token lock. */

/* Copies what is known, with a credential that is still good. `serial` tells credentials apart. */
PT_MUST_USE bool pt_remote_identity(pt_remote *store, bool early, pt_briefing *known, int64_t *serial, pt_error *err);
/* After a server refused that credential. */
void pt_remote_distrust(pt_remote *store, int64_t serial);
/* False for a name that is no region. */
bool pt_remote_move(pt_remote *store, const char *region);

/* lease.c */
bool pt_remote_claim(pt_store *base, pt_error *err);
bool pt_remote_note_unfinished(pt_store *base, pt_error *err);
/* Any thread. Renews the lease where half of it has gone, and fails where it is lost. */
PT_MUST_USE bool pt_remote_keep_lease(pt_remote *store, pt_error *err);
/* The same on its holder, which also has it say that its dataset is finished, where that is news. */
PT_MUST_USE bool pt_remote_note_finished(pt_remote *store, pt_error *err);
bool pt_remote_leases(pt_store *base, pt_store *other);
void pt_remote_release(pt_remote *store);
bool pt_remote_admit_guests(pt_store *base, char permit[PT_ID_SIZE], pt_error *err);
bool pt_remote_dismiss_guests(pt_store *base, bool waits, pt_error *err);
bool pt_remote_check_permit(pt_store *base, pt_error *err);

/* get.c, list.c and upload.c: each starts a request, which ends in pt_lane_finish. False when out of memory. */
PT_MUST_USE bool pt_remote_get(pt_remote *store, pt_lane *lane, pt_request *request);
PT_MUST_USE bool pt_remote_list(pt_remote *store, pt_lane *lane, pt_request *request);
PT_MUST_USE bool pt_remote_change(pt_remote *store, pt_lane *lane, pt_request *request);
/* connect.c: the same, for a request that cannot fail. */
void pt_remote_connect(pt_remote *store, pt_lane *lane, pt_request *request);

bool pt_remote_occupied(pt_store *base, bool *occupied, pt_error *err);
pt_upload *pt_remote_upload_new(pt_store *base, const char *key);
void pt_remote_upload_free(pt_upload *upload);
const char *pt_remote_upload_ticket(pt_upload *upload, int part);
bool pt_remote_upload_adopt(pt_upload *upload, int part, const char *ticket);

#endif
