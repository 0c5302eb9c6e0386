/* Runs a whole job again and again, from pantile_init to pantile_finalize, with a fault at each of its calls in turn,
 * on each rank in turn. TEST_FAULT is "memory" or "store". TEST_URI has a %d, as each trial takes a new dataset.
 * A job either gives up at its failure or goes on. TEST_STRIDE takes only every so many calls, and those ways in turn.
 */
#ifndef TEST_TRIAL_H
#define TEST_TRIAL_H

#include "tests/mpi/support.h"

typedef struct {
    pantile_context *io;
    const char *uri;
} job;

typedef struct {
    const char *name;
    bool (*prepare)(job *self); /* or NULL, where the dataset starts absent */
    bool (*run)(job *self);
    /* Which state the dataset is in: below 0 for none that is allowed. */
    int (*inspect)(job *self);
    int before, after; /* and a failed job may leave any state between them */
    bool replaces;     /* in a bucket, an old dataset of many objects then goes first */
    bool only_reads;
} trial;

enum { ABSENT = 0 };

void try_every_fault(const trial *self);

/* For `inspect`, after a failed open. */
int state_without_dataset(pantile_status status);

/* Whether a collective call succeeded. All ranks must have one status and one message, which tells of the fault. */
bool together(pantile_status status);
/* Whether a local call succeeded on all ranks. */
bool alone(pantile_status status);

/* After a failure: whether the job is to go on, and then nothing more may fail. Not where a commit stands, or may. */
bool may_go_on(void);
/* The same, with a rollback. */
bool roll_back(pantile_dataset *dataset);

#endif
