#include "mpi/engine/team.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "lib/base/limits.h"
#include "lib/base/text.h"
#include "lib/run/workers.h"

enum { EAGER_TURNS = 64, LONGEST_PAUSE_NS = 500000, COUNTS_IN_FLIGHT = 64 };

void pt_team_join(pt_team *team, MPI_Comm comm) {
    *team = (pt_team){MPI_COMM_NULL, .size = 1};
    if (comm == MPI_COMM_NULL) return;
    MPI_Comm_dup(comm, &team->comm);
    /* Ranks cannot agree on a failure of MPI itself, and going on after one could store wrong data. */
    MPI_Comm_set_errhandler(team->comm, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(team->comm, &team->rank);
    MPI_Comm_size(team->comm, &team->size);
}

void pt_team_leave(pt_team *team) {
    if (team->comm != MPI_COMM_NULL) MPI_Comm_free(&team->comm);
    free(team->neighbours);
    team->neighbours = NULL;
}

bool pt_team_meet_neighbours(pt_team *team, int *sums, int count, pt_error *err) {
    if (team->size == 1) return true;
    MPI_Comm node;
    MPI_Comm_split_type(team->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &team->neighbour_count);
    team->neighbours = malloc((size_t)team->neighbour_count * sizeof *team->neighbours);
    bool ok = pt_team_agree(team, team->neighbours || pt_fail_memory(err), err);
    if (ok) MPI_Allgather(&team->rank, 1, MPI_INT, team->neighbours, 1, MPI_INT, node);
    if (ok) MPI_Allreduce(MPI_IN_PLACE, sums, count, MPI_INT, MPI_SUM, node);
    MPI_Comm_free(&node);
    return ok;
}

static int compare_ranks(const void *a, const void *b) {
    return pt_compare(*(const int *)a, *(const int *)b);
}

bool pt_team_is_neighbour(const pt_team *team, int rank) {
    return team->size == 1 ||
           bsearch(&rank, team->neighbours, (size_t)team->neighbour_count, sizeof rank, compare_ranks);
}

void pt_pause(int *turns) {
    *turns += *turns < INT_MAX;
    if (*turns <= EAGER_TURNS)
        sched_yield();
    else
        nanosleep(&(struct timespec){0, pt_min(LONGEST_PAUSE_NS, 2000 * (int64_t)(*turns - EAGER_TURNS))}, NULL);
}

static void wait_with(const pt_pastime *pastime, MPI_Request *request) {
    int done = 0, turns = 0;
    for (MPI_Test(request, &done, MPI_STATUS_IGNORE); !done; MPI_Test(request, &done, MPI_STATUS_IGNORE))
        if (!pt_pass_time(pastime)) pt_pause(&turns);
}

void pt_team_wait(MPI_Request *request) {
    wait_with(&(pt_pastime){0}, request);
}

static void complete(const pt_team *team, MPI_Request *request) {
    pt_team_count(team);
    double start = team->trace ? pt_now() : 0;
    wait_with(&team->pastime, request);
    pt_trace_since(team->trace, PT_EVENT_WAIT, PT_THREAD_CALLER, "wait for ranks", start);
}

static void reduce_all(const pt_team *team, int64_t *values, int count, MPI_Op operation) {
    if (team->size == 1) return;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, operation, team->comm, &request);
    complete(team, &request);
}

void pt_team_max(const pt_team *team, int64_t *values, int count) {
    reduce_all(team, values, count, MPI_MAX);
}

void pt_team_merge(const pt_team *team, int64_t *words, int count) {
    reduce_all(team, words, count, MPI_BOR);
}

int64_t pt_team_min(const pt_team *team, int64_t value) {
    value = ~value;
    pt_team_max(team, &value, 1);
    return ~value;
}

static void broadcast_from(const pt_team *team, int root, void *bytes, int64_t size) {
    for (int64_t done = 0; team->size > 1 && done < size; done += PT_GIB) {
        MPI_Request request;
        MPI_Ibcast((char *)bytes + done, (int)pt_min(PT_GIB, size - done), MPI_BYTE, root, team->comm, &request);
        complete(team, &request);
    }
}

void pt_team_broadcast(const pt_team *team, void *bytes, int64_t size) {
    broadcast_from(team, 0, bytes, size);
}

bool pt_team_agree(const pt_team *team, bool ok, pt_error *err) {
    int64_t votes[2] = {ok ? 0 : team->size - team->rank, ok};
    pt_team_max(team, votes, PT_COUNT(votes));
    if (!votes[0]) return true;
    int first = team->size - (int)votes[0];
    broadcast_from(team, first, err, sizeof *err);
    return votes[1] && pt_fail_in(err, "rank %d", first);
}

bool pt_team_follow(const pt_team *team, bool ok, pt_error *err) {
    pt_team_broadcast(team, &ok, sizeof ok);
    if (!ok) pt_team_broadcast(team, err, sizeof *err);
    return ok;
}

bool pt_team_match(const pt_team *team, const char *call, bool ok, const pt_argument *arguments, int count,
                   bool *in_step, pt_error *err) {
    enum { CALL = PT_MAX_ARGUMENTS, FAILED, DIGESTS };
    int64_t bits[DIGESTS][2] = {[CALL] = {(int64_t)pt_digest_text(0, call)}, [FAILED] = {!ok}};
    for (int i = 0; i < count; i++) bits[i][0] = (int64_t)arguments[i].digest;
    for (int i = 0; i < DIGESTS; i++) bits[i][1] = ~bits[i][0];
    pt_team_merge(team, bits[0], 2 * DIGESTS);
    *in_step = !(bits[CALL][0] & bits[CALL][1]);
    if (!*in_step) return pt_fail(err, PT_E_MISMATCH, "the ranks are not making the same collective call");
    if (bits[FAILED][0]) return pt_team_agree(team, ok, err);
    for (int i = 0; i < count; i++)
        if (bits[i][0] & bits[i][1])
            return pt_fail(err, PT_E_MISMATCH, "'%s' is not the same on all ranks", arguments[i].name);
    return true;
}

static int64_t set_firsts(const pt_team *team, pt_route route) {
    int64_t total = 0;
    for (int rank = 0; rank < team->size; total += route.count[rank++]) route.first[rank] = (int)total;
    return total;
}

static MPI_Datatype entry_type(int64_t size) {
    MPI_Datatype type;
    MPI_Type_contiguous((int)size, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

static bool gather_along(const pt_team *team, const pt_list *own, pt_route in, pt_list *all, pt_error *err) {
    MPI_Request request;
    in.count[team->rank] = (int)own->count;
    if (team->size > 1) {
        MPI_Iallgather(MPI_IN_PLACE, 1, MPI_INT, in.count, 1, MPI_INT, team->comm, &request);
        complete(team, &request);
    }
    int64_t total = set_firsts(team, in);
    if (total > INT_MAX) return pt_fail(err, PT_E_LIMIT, "the ranks have more than %d boxes in all", INT_MAX);
    if (!pt_team_agree(team, pt_list_add(all, total, err) != NULL, err)) return false;
    if (own->count)
        memcpy((char *)all->entries + in.first[team->rank] * own->entry_size, own->entries,
               (size_t)(own->count * own->entry_size));
    if (team->size == 1) return true;
    MPI_Datatype type = entry_type(own->entry_size);
    MPI_Iallgatherv(MPI_IN_PLACE, 0, type, all->entries, in.count, in.first, type, team->comm, &request);
    complete(team, &request);
    MPI_Type_free(&type);
    return true;
}

bool pt_team_gather(const pt_team *team, const pt_list *own, pt_list *all, pt_error *err) {
    int *numbers = malloc(2 * (size_t)team->size * sizeof *numbers);
    bool ok = pt_team_agree(team, numbers || pt_fail_memory(err), err) && numbers &&
              gather_along(team, own, (pt_route){numbers, numbers + team->size}, all, err);
    free(numbers);
    return ok;
}

void pt_team_share(const pt_team *team, int64_t *values, int count) {
    if (team->size == 1) return;
    MPI_Request request;
    MPI_Iallgather(MPI_IN_PLACE, count, MPI_INT64_T, values, count, MPI_INT64_T, team->comm, &request);
    complete(team, &request);
}

static bool take_count(const pt_team *team, int *counts) {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, PT_TEAM_TAG, team->comm, &found, &status);
    if (found)
        MPI_Recv(&counts[status.MPI_SOURCE], 1, MPI_INT, status.MPI_SOURCE, PT_TEAM_TAG, team->comm, MPI_STATUS_IGNORE);
    return found;
}

static bool has_ended(MPI_Request *request) {
    int done = 0;
    MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

/* An all-to-all would be a message for each pair of ranks. Here a rank takes in counts until all have seen their own
 * received, and so joined a barrier. A second one keeps the next route's counts from a rank that is still listening. */
static void tell_counts(const pt_team *team, const int *out, int *in) {
    MPI_Request sends[COUNTS_IN_FLIGHT], barrier = MPI_REQUEST_NULL;
    double start = team->trace ? pt_now() : 0;
    for (int turns = 0, told = 1, sending = 0;; pt_pause(&turns)) {
        for (; told < team->size && sending < COUNTS_IN_FLIGHT; told++) {
            int peer = (int)(((int64_t)team->rank + told) % team->size);
            if (out[peer]) MPI_Issend(&out[peer], 1, MPI_INT, peer, PT_TEAM_TAG, team->comm, &sends[sending++]);
        }
        while (take_count(team, in)) continue;
        while (sending && has_ended(&sends[sending - 1])) sending--;
        if (sending || told < team->size) continue;
        if (barrier == MPI_REQUEST_NULL) MPI_Ibarrier(team->comm, &barrier);
        if (has_ended(&barrier)) break;
    }
    pt_trace_since(team->trace, PT_EVENT_WAIT, PT_THREAD_CALLER, "wait for ranks", start);
    MPI_Ibarrier(team->comm, &barrier);
    complete(team, &barrier);
}

int64_t pt_team_route(const pt_team *team, pt_route out, pt_route in) {
    memset(in.count, 0, (size_t)team->size * sizeof *in.count);
    in.count[team->rank] = out.count[team->rank];
    if (team->size > 1) tell_counts(team, out.count, in.count);
    set_firsts(team, out);
    return set_firsts(team, in);
}

void pt_team_swap(const pt_team *team, int64_t entry_size, const void *sent, pt_route out, void *received,
                  pt_route in) {
    if (team->size == 1) {
        memcpy(received, sent, (size_t)(out.count[0] * entry_size));
        return;
    }
    MPI_Request request;
    MPI_Datatype type = entry_type(entry_size);
    MPI_Ialltoallv(sent, out.count, out.first, type, received, in.count, in.first, type, team->comm, &request);
    complete(team, &request);
    MPI_Type_free(&type);
}

bool pt_team_collect(const pt_team *team, const pt_list *own, pt_list *all, pt_error *err) {
    int64_t ranks = team->size;
    int *numbers = calloc(4 * (size_t)ranks, sizeof *numbers);
    bool ok = pt_team_agree(team, numbers || pt_fail_memory(err), err) && numbers;
    if (ok) {
        pt_route out = {numbers, numbers + ranks}, in = {numbers + 2 * ranks, numbers + 3 * ranks};
        out.count[0] = (int)own->count;
        ok = pt_team_agree(team, pt_list_add(all, pt_team_route(team, out, in), err) != NULL, err);
        if (ok && (ranks > 1 || own->count)) pt_team_swap(team, own->entry_size, own->entries, out, all->entries, in);
    }
    free(numbers);
    return ok;
}
