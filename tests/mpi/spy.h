/* Shows a scenario the system calls with which the library changes files, on any thread, before they are made. */
#ifndef TEST_SPY_H
#define TEST_SPY_H

#include <stdint.h>

typedef enum { SPY_OPEN, SPY_WRITE, SPY_SYNC, SPY_RENAME, SPY_UNLINK, SPY_TRUNCATE, SPY_CALLS } spy_call;

typedef struct {
    spy_call call;
    const char *path;     /* "" for a call on an open file; of a rename, the target */
    int64_t offset, size; /* of a write */
} spied;

/* NULL, or a function that gives 0 to let the call go on, and otherwise the errno with which it fails. */
extern int (*_Atomic spy)(spied what);

#endif
