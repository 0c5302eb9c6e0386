#include "cli.h"

static double over_ranks(const invocation *call, double value, MPI_Op operation) {
    if (call->ranks > 1) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, operation, call->comm);
    return value;
}

bool all_ranks(const invocation *call, bool ok) {
    return over_ranks(call, ok, MPI_MIN) > 0;
}

bool check_each_rank(invocation *call, pantile_status status) {
    int first = (int)over_ranks(call, status == PANTILE_OK ? call->ranks : call->rank, MPI_MIN);
    if (first == call->ranks || call->ranks == 1) return check(call, status);
    struct {
        pantile_status status;
        char text[1024];
    } failure = {status, ""};
    snprintf(failure.text, sizeof failure.text, "%s", pantile_message());
    MPI_Bcast(&failure, sizeof failure, MPI_BYTE, first, call->comm);
    return check(call, pantile_refuse(NULL, failure.status, failure.text));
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
