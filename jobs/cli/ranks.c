#include "cli.h"

static double over_ranks(const invocation *call, double value, MPI_Op operation) {
    if (call->ranks > 1) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, operation, call->comm);
    return value;
}

bool all_ranks(const invocation *call, bool ok) {
    return over_ranks(call, ok, MPI_MIN) > 0;
}

bool check_each_rank(invocation *call, pantile_status status) {
    if (status != PANTILE_OK) pantile_refuse(call->context, status, pantile_message());
    return check(call, pantile_agree(call->context, "check_each_rank"));
}

double sum_over_ranks(const invocation *call, double value) {
    return over_ranks(call, value, MPI_SUM);
}

int64_t sum_before_rank(const invocation *call, int64_t value) {
    int64_t sum = value;
    if (call->ranks > 1) MPI_Scan(&value, &sum, 1, MPI_INT64_T, MPI_SUM, call->comm);
    return sum - value;
}

double most_over_ranks(const invocation *call, double value) {
    return over_ranks(call, value, MPI_MAX);
}
