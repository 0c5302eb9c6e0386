/* Fails one of the library's allocations, or one of its calls to a store, on whichever thread makes it. */
#ifndef TEST_FAULTS_H
#define TEST_FAULTS_H

#include <stdbool.h>

/* A file system fails with EIO. A remote request goes to $TEST_REFUSING_URL instead of its server. */
typedef enum { FAULT_MEMORY, FAULT_STORE, FAULT_KINDS } fault_kind;

void fault_arm(fault_kind kind, long calls_before);
/* Whether the fault has come since it was armed. */
bool fault_disarm(void);
/* Prints the stack of the last fault. */
void fault_show(void);

#endif
