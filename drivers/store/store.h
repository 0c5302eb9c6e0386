/* A store moves bytes. It knows no format, and has no threads and no MPI calls of its own. */
#ifndef PT_STORE_H
#define PT_STORE_H

#include <stdatomic.h>

#include "lib/base/options.h"

typedef struct pt_store pt_store;

/* An object on its way in. Readers see nothing of it before PT_FINISH, and then all of it. */
typedef struct pt_upload pt_upload;

typedef enum {
    /* Up to `size` bytes from `offset` (PT_SUFFIX: the last ones) into `data`; fewer where the object ends.
     * With `data` NULL, the whole object in memory from malloc, followed by a zero byte, and PT_E_LIMIT, before
     * any allocation, where it is longer than `size`. An absent key, or one that names a folder, is no failure. */
    PT_GET,
    /* The names under the folder `key`, relative to it and sorted, each ending in a zero byte, in memory from
     * malloc. PT_LIST gives objects and folders (with a final '/') one level down; PT_LIST_ALL gives the objects
     * at every depth. An absent folder is empty. Uploads and the store's own bookkeeping are never listed.
     * `version` is set to 1 where the names are those of one moment, as in a bucket's single page. */
    PT_LIST,
    PT_LIST_ALL,
    /* Removes an object for good. An absent one is no failure. */
    PT_REMOVE,
    /* `size` bytes at `offset` of `upload`. Parts may be in flight together. Where the store has a `part_size`, each
     * has its `part` number, and one without bytes only begins the upload. */
    PT_PART,
    /* As PT_PART, and then makes sure that the parts are safely stored, so that a PT_FINISH without bytes needs
     * no more space. No other part is in flight. */
    PT_SEAL,
    /* As PT_SEAL, and then puts the object in place of any other, atomically and for good. */
    PT_FINISH,
    /* Without a `part_size`, for an object that many ranks share, created where it is absent: `size` bytes at `offset`,
       in place; */
    PT_PATCH,
    /* a new length of `size`, with zeros where it grows; */
    PT_RESIZE,
    /* and this rank's patches and resizes made durable and visible to other nodes. */
    PT_SYNC,
    /* Where there is `complete`: opens connections for later requests until the lane has had `size`, and sends nothing.
     * `offset` others are being opened before them. It cannot fail. */
    PT_CONNECT
} pt_request_kind;

enum { PT_SUFFIX = -1 };
enum { PT_MOST_PARTS = 10000, PT_TICKET_SIZE = 1280, PT_PART_TICKET_SIZE = 80, PT_BRIEFING_SIZE = 12288 };
enum { PT_ID_SIZE = 33 };
#define PT_LEAST_PART (5 * PT_MIB) /* but for an object's last */

typedef struct pt_request {
    pt_request_kind kind;
    const char *key; /* relative to the store's root; "" is the root itself, as for a single file */
    pt_upload *upload;
    int64_t offset, size;
    uint8_t *data;
    /* PT_GET: 0 or the version to insist on, with PT_E_CONFLICT for any other or none. The store sets it, never 0. */
    uint64_t version;
    int part;                     /* from 1, in the order of their bytes; PT_LIST: 1 for only the first page */
    bool in_parent;               /* PT_GET: the key is relative to the folder that holds the root */
    bool follows_links;           /* PT_LIST_ALL: into linked folders too, but into none twice */
    const atomic_bool *abandoned; /* NULL, or set once nobody wants the outcome any more */

    int64_t range_size; /* PT_GET: 0, or about the least that is worth a connection of its own */

    /* Set by the store. */
    atomic_int_fast64_t arrived; /* of a get with `data`, the first bytes that can be used while it is in flight */
    bool found;
    bool through_link, past_link; /* PT_LIST_ALL: the key leads through a link; a linked folder was left out */
    int64_t moved;                /* bytes read or written */
    int64_t object_size;
    int64_t modified; /* PT_GET: in milliseconds since 1970, or below 1 where the store does not tell */
    pt_status status;
    char cause[400]; /* without the key, which the caller adds */

    /* For whoever queues the request. */
    pt_store *store;
    struct pt_request *next;
    void *owner;
} pt_request;

typedef struct pt_network pt_network;

/* What is taken of a rank's budget of requests. */
typedef struct {
    atomic_int_fast64_t turns; /* by requests in flight */
    atomic_int networks;       /* each of which keeps one for its leases and tokens */
} pt_request_budget;

/* What all the stores of an engine share. It outlives them. */
typedef struct {
    int lanes;        /* requests come on lanes 0 to lanes - 1 */
    int64_t requests; /* the most that may be in flight */
    bool leads;       /* this rank briefs the others */
    /* Counted by the stores that have `complete`, for which one request may be several on the wire. */
    atomic_int_fast64_t exchanges, retries;
    pt_network *network;
    pt_request_budget *budget;
} pt_store_commons;

typedef struct pt_store_ops {
    const char *scheme;

    /* Does no I/O beyond resolving the name. The root need not exist. */
    bool (*open)(const struct pt_store_ops *ops, const char *uri, const pt_options *options, pt_store_commons *commons,
                 pt_store **store, pt_error *err);
    /* Also gives up the lease. */
    void (*close)(pt_store *store);

    /* One thread at a time uses a lane, and lanes run side by side. `submit` starts a request. `complete` waits up
     * to `wait_ms`, or until the descriptor `wake` can be read, for a request to end, and returns it or NULL. That may
     * be any store's on this lane. A store whose calls block has no `complete`: its requests have ended when `submit`
     * returns. */
    void (*submit)(pt_store *store, int lane, pt_request *request);
    pt_request *(*complete)(pt_store *store, int lane, int wait_ms, int wake);

    /* The calls below come from the calling thread. */

    /* Does no I/O; NULL when out of memory, which may be freed too. Freeing an unfinished upload leaves nothing. */
    pt_upload *(*upload_new)(pt_store *store, const char *key);
    void (*upload_free)(pt_upload *upload);

    /* The rest come while no request is in flight; only `claim`, `leases` and `note_unfinished` may meet gets, listings
     * and parts. */

    /* Drops open files and the like, so that later requests see what other ranks have stored. */
    void (*forget)(pt_store *store);

    /* With a `part_size`, ranks share an upload by its tickets: part 0's names the upload once it has begun, and a
     * stored part's is needed to finish it. "" where there is none. Adopting fails when out of memory. No part is
     * in flight. */
    const char *(*upload_ticket)(pt_upload *upload, int part);
    bool (*upload_adopt)(pt_upload *upload, int part, const char *ticket);

    /* Before each operation, the rank that leads brings credentials and the lease up to date, and writes up to
     * PT_BRIEFING_SIZE bytes for the others. NULL where there is nothing to tell. */
    bool (*brief)(pt_store *store, void *briefing, pt_error *err);
    bool (*be_briefed)(pt_store *store, const void *briefing, double seconds_ago, pt_error *err);

    /* Changes when the root is replaced or taken away. NULL where the store cannot tell. */
    uint64_t (*identity)(pt_store *store);

    /* On the rank that leads: takes the writer's lease on the root, or fails with PT_E_CONFLICT. NULL for a store that
     * cannot be written. */
    bool (*claim)(pt_store *store, pt_error *err);
    /* Gives it up before the close. The other ranks hear of that at the next briefing. */
    void (*release)(pt_store *store);
    /* On the lease's holder: whether another store shows that lease, and so is at or below the root under another
     * name. NULL where `location` tells. */
    bool (*leases)(pt_store *store, pt_store *other);

    /* On the lease's holder: lets guests store objects under its lease, in the root or the place aside, whichever
     * keys refer to. `permit` is left empty where guests have nothing to check. */
    bool (*admit_guests)(pt_store *store, char permit[PT_ID_SIZE], pt_error *err);
    /* Makes that permit void. With `waits` it outlasts what guests may have under way, as their objects are about to be
     * removed. The other ranks need a briefing then. */
    bool (*dismiss_guests)(pt_store *store, bool waits, pt_error *err);
    /* On a guest with a permit: fails with PT_E_CONFLICT where that is void. Its requests check for themselves too. */
    bool (*check_permit)(pt_store *store, pt_error *err);

    /* Whether anything but an empty folder is at the root. */
    bool (*occupied)(pt_store *store, bool *occupied, pt_error *err);

    /* A store that cannot rename builds a new dataset in place, after this has set `unfinished`. */
    bool (*note_unfinished)(pt_store *store, pt_error *err);

    /* Any other builds it aside, and it takes the root's place when it is first committed. */

    /* On every rank: whether keys refer to the place aside. No I/O. */
    void (*set_aside)(pt_store *store, bool aside);
    /* On the lease's holder: what was built aside becomes the root, for good. With `replace`, what was at the root
     * is then aside; without, an occupied root is PT_E_EXISTS. A failure loses neither. */
    bool (*publish)(pt_store *store, bool replace, pt_error *err);
    /* Removes share `part` of `parts` of the objects aside; ranks do their shares side by side. With one part,
     * nothing at all is left. Links are removed, never followed. */
    bool (*clear_aside)(pt_store *store, int part, int parts, pt_error *err);
} pt_store_ops;

/* A driver's own struct starts with this. */
struct pt_store {
    const pt_store_ops *ops;
    char *name;           /* for messages: the URI as the user gave it, without a final slash */
    char *location;       /* the same for any two spellings of a place, and a '/'-prefix of all that is inside it */
    int64_t request_size; /* neighbouring ranges are worth merging up to this */
    int64_t merge_gap;    /* also with this many unwanted bytes between them */
    int64_t write_behind, read_ahead; /* bytes worth having in flight */
    int64_t part_size;                /* 0 where parts can have any size; otherwise a good one */
    int64_t request_memory;           /* that the store allocates for each `request_size` in flight */
    /* Whatever is at the root may be the remains of a dataset that was never committed. The lease carries this from
     * one holder to the next, until one clears it before closing. */
    bool unfinished;
    bool contested;          /* the claim found an earlier writer's lease */
    bool in_doubt;           /* on the rank that tried: a failed change to the root object may have been made */
    bool tidy;               /* other readers trip over stray names in its folders, so uploads wait at its root */
    bool is_top;             /* the root is a whole bucket, so it has no parent */
    char permit[PT_ID_SIZE]; /* "", or that of a guest, which never claims the lease */
};

/* Picks the driver by the URI's scheme, and refuses others by name. A plain path is a file. */
PT_MUST_USE bool pt_store_open(const char *uri, const pt_options *options, pt_store_commons *commons, pt_store **store,
                               pt_error *err);
void pt_store_close(pt_store **store);

/* "get" for PT_GET, and so on. */
const char *pt_request_name(pt_request_kind kind);

#define PT_VOID_PERMIT "the ticket is void: its writer has committed, rolled back, gone or lost its lease"

/* For drivers. The id is 32 random hex digits. */
void pt_random_id(char id[PT_ID_SIZE]);
void pt_request_fail(pt_request *request, pt_status status, const char *format, ...) PT_PRINTF(3, 4);

/* Turns a failed request into "cannot read NAME/KEY: CAUSE". */
PT_MUST_USE bool pt_request_check(const pt_store *store, const pt_request *request, pt_error *err);

/* Puts "NAME/KEY: " before an error's text, and returns false. */
bool pt_store_blame(const pt_store *store, const char *key, pt_error *err);

#endif
