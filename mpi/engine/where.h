/* A condition on an array's cells, with the other arrays that it compares. */
#ifndef PT_WHERE_H
#define PT_WHERE_H

#include "lib/condition/condition.h"
#include "mpi/engine/item.h"

typedef struct {
    pt_array array;        /* whole */
    int axis[PT_MAX_DIMS]; /* for each of its axes, the one of the conditioned array that it runs along */
} pt_operand;

struct pt_where {
    pt_condition condition;
    pt_value blank; /* what a read gives for cells that fail */
    int count;      /* of operands, of which the first is the array itself and is left empty */
    pt_operand operands[PT_MAX_OPERANDS];
    uint64_t digest; /* of its text and options */
};

#endif
