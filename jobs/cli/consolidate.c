#include "cli.h"

bool run_consolidate(invocation *call) {
    opened data;
    bool ok = open_dataset(call, call->operands[0], PANTILE_UPDATE, &data) && repack_arrays(call, &data);
    return close_dataset(call, &data, false, ok);
}
