/* How a commit ended, whichever way its format stores it. */
#ifndef PT_OUTCOME_H
#define PT_OUTCOME_H

#include <stdbool.h>

typedef struct {
    bool stands;    /* the commit point was passed */
    bool undecided; /* nobody knows whether it was */
    bool marked;    /* the dataset has PT_COMMIT_MARK */
} pt_outcome;

#endif
