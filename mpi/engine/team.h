/* The ranks of a context, and their small collectives. These sleep where MPI would spin, and a team of one makes no
 * MPI call at all. */
#ifndef PT_TEAM_H
#define PT_TEAM_H

#include <mpi.h>

#include "lib/run/pool.h"
#include "lib/run/trace.h"

/* Work for a rank that waits. A call does a little of it, and tells whether there was any. */
typedef struct {
    bool (*run)(void *owner); /* or NULL */
    void *owner;
} pt_pastime;

static inline bool pt_pass_time(const pt_pastime *pastime) {
    return pastime->run && pastime->run(pastime->owner);
}

typedef struct {
    MPI_Comm comm;
    int rank, size;
    double *collectives; /* NULL, or where they are counted */
    pt_trace *trace;     /* or NULL */
    int *neighbours;     /* the ranks of this one's node, ascending; NULL in a team of one */
    int neighbour_count;
    pt_pastime pastime;
} pt_team;

/* For the team's own messages. MPI allows up to 32767. */
enum { PT_TEAM_TAG = 32760 };

static inline void pt_team_count(const pt_team *team) {
    if (team->collectives) ++*team->collectives;
}

/* Duplicates `comm`, unless it is MPI_COMM_NULL. */
void pt_team_join(pt_team *team, MPI_Comm comm);
void pt_team_leave(pt_team *team);

/* Collective. Finds the ranks that share this one's node, and adds up `sums` among them. */
PT_MUST_USE bool pt_team_meet_neighbours(pt_team *team, int *sums, int count, pt_error *err);
bool pt_team_is_neighbour(const pt_team *team, int rank);

/* For a loop that polls MPI: gives the core away, for longer as `*turns` grows from 0. */
void pt_pause(int *turns);
void pt_team_wait(MPI_Request *request);

/* True where all ranks are `ok`. Otherwise all get the error of the lowest failing rank, which it names unless every
 * rank failed. */
PT_MUST_USE bool pt_team_agree(const pt_team *team, bool ok, pt_error *err);

/* Where rank 0 has acted for all: gives all its outcome, without naming it. */
PT_MUST_USE bool pt_team_follow(const pt_team *team, bool ok, pt_error *err);

void pt_team_max(const pt_team *team, int64_t *values, int count);
/* Each bit is set where it is on any rank. */
void pt_team_merge(const pt_team *team, int64_t *words, int count);
int64_t pt_team_min(const pt_team *team, int64_t value);

/* From rank 0. */
void pt_team_broadcast(const pt_team *team, void *bytes, int64_t size);

typedef struct {
    const char *name;
    uint64_t digest;
} pt_argument;

enum { PT_MAX_ARGUMENTS = 30 };

/* Opens a public call, in one reduction of one size for all calls, so that ranks which make different calls learn of
 * it. That is PT_E_MISMATCH with `*in_step` false. Then it agrees on `ok`, and then it fails on the first argument that
 * is not the same on all ranks. */
PT_MUST_USE bool pt_team_match(const pt_team *team, const char *call, bool ok, const pt_argument *arguments, int count,
                               bool *in_step, pt_error *err);

/* Gives every rank the entries of all, in the order of ranks, in the empty list `all`. */
PT_MUST_USE bool pt_team_gather(const pt_team *team, const pt_list *own, pt_list *all, pt_error *err);

/* The same for rank 0 alone; `all` stays empty on the others. */
PT_MUST_USE bool pt_team_collect(const pt_team *team, const pt_list *own, pt_list *all, pt_error *err);

/* `values` has `count` numbers for each rank, of which this rank has set its own. */
void pt_team_share(const pt_team *team, int64_t *values, int count);

/* Entries that each rank sends to, or receives from, each other. */
typedef struct {
    int *count, *first;
} pt_route;

/* From the counts of `out`, sets the rest of both. Returns the number of entries coming in. Only ranks that have
 * entries for each other talk. */
int64_t pt_team_route(const pt_team *team, pt_route out, pt_route in);
/* The two buffers have different addresses, even when empty. */
void pt_team_swap(const pt_team *team, int64_t entry_size, const void *sent, pt_route out, void *received, pt_route in);

#endif
