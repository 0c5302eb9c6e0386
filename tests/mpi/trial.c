#include "tests/mpi/trial.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "mpi/engine/team.h"
#include "tests/mpi/faults.h"

enum { SECONDS_OF_A_HANG = 60 };

static pt_team team; /* whose collectives sleep, where MPI's would spin */
static fault_kind kind;
static bool is_armed, has_failed, goes_on;
static char place[400];
static int complaints;

/* Goes on, so that one run shows all that is wrong. */
static void require(bool holds, const char *what) {
    int64_t fails = !holds;
    pt_team_max(&team, &fails, 1);
    if (!fails) return;
    complaints++;
    if (!holds)
        fprintf(stderr, "%s: rank %d: not so that %s; last message: %s\n", place, rank, what, pantile_message());
    fault_show();
}

static void show_end(int signal) {
    ssize_t written = write(STDERR_FILENO, place, strlen(place));
    (void)written;
    fault_show();
    raise(signal);
}

static bool tells_of_the_fault(pantile_status status) {
    if (!is_armed) return false;
    if (has_failed) return true; /* what follows may tell of uncommitted changes instead */
    if (kind == FAULT_MEMORY) return status == PANTILE_E_MEMORY;
    return (status == PANTILE_E_IO && strstr(pantile_message(), "Input/output error")) ||
           (status == PANTILE_E_ACCESS && strstr(pantile_message(), "AccessDenied"));
}

bool together(pantile_status status) {
    int64_t digest = status ? (int64_t)pt_digest_text((uint64_t)status, pantile_message()) : 0;
    int64_t bits[] = {digest, ~digest};
    pt_team_merge(&team, bits, PT_COUNT(bits));
    if (bits[0] & bits[1]) fault_show();
    expect(!(bits[0] & bits[1]), place, __FILE__, __LINE__);
    if (status) require(tells_of_the_fault(status), "the error tells of the fault");
    has_failed = has_failed || status;
    return !status;
}

bool alone(pantile_status status) {
    if (!pt_team_min(&team, !status)) {
        require(!status || tells_of_the_fault(status), "the error tells of the fault");
        has_failed = true;
    }
    return !has_failed;
}

bool may_go_on(void) {
    bool is_in_doubt = strstr(pantile_message(), "commit stands") || strstr(pantile_message(), "may or may not stand");
    if (!goes_on || !is_armed || !pt_team_min(&team, !is_in_doubt)) return false;
    is_armed = has_failed = false;
    return true;
}

bool roll_back(pantile_dataset *dataset) {
    return may_go_on() && together(pantile_rollback(dataset));
}

/* A bucket may hold the remains of one. */
int state_without_dataset(pantile_status status) {
    bool has_remains = strstr(pantile_message(), "://") && strstr(pantile_message(), "is not a dataset");
    return status == PANTILE_E_NOT_FOUND || has_remains ? ABSENT : -1;
}

static bool run_job(bool (*run)(job *), const char *uri, const char *options) {
    job self = {.uri = uri};
    has_failed = false;
    bool ok = together(pantile_init(MPI_COMM_WORLD, options, &self.io)) && run(&self);
    return together(pantile_finalize(&self.io)) && ok;
}

static int state_of(const trial *self, const char *uri) {
    job inspector = {start("io_threads=0"), uri};
    has_failed = false;
    int state = self->inspect(&inspector);
    MUST(pantile_finalize(&inspector.io));
    return state;
}

/* But for sockets, which MPI may open at any time. */
static int open_files(void) {
    glob_t found;
    int count = 0;
    EXPECT(glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char target[8] = "";
        count += readlink(found.gl_pathv[i], target, sizeof target - 1) > 0 && strcmp(target, "socket:") != 0;
    }
    globfree(&found);
    return count;
}

/* Whether the job got as far as the fault. */
static bool try_fault(const trial *self, const char *uri, int failing_rank, long calls_before) {
    snprintf(place, sizeof place, "%s of %s, %s a fault at call %ld of rank %d", self->name, uri,
             goes_on ? "going on after" : "with", calls_before, failing_rank);
    alarm(SECONDS_OF_A_HANG);
    int files = open_files();
    fault_arm(kind, rank == failing_rank ? calls_before : -1);
    is_armed = true;
    bool succeeded = run_job(self->run, uri, NULL);
    is_armed = false;
    int64_t has_come = fault_disarm();
    pt_team_max(&team, &has_come, 1);
    require(open_files() == files, "all files are closed");
    require(succeeded || has_come, "only the fault fails the job");

    bool is_folder_in_bucket = strstr(uri, "://") && (strstr(uri, ".zarr") || strstr(uri, ".tiledb"));
    int state = state_of(self, uri), least = self->replaces && is_folder_in_bucket ? ABSENT : self->before;
    require(state >= (succeeded ? self->after : least) && state <= self->after, "the dataset is whole");
    if (state <= self->before && !succeeded && !self->only_reads)
        require(run_job(self->run, uri, NULL) && state_of(self, uri) == self->after, "a rerun succeeds");
    alarm(0);
    return has_come;
}

void try_every_fault(const trial *self) {
    static int datasets;
    const char *pattern = getenv("TEST_URI"), *fault = getenv("TEST_FAULT"), *stride = getenv("TEST_STRIDE");
    if (!pattern || !fault) abort();
    kind = strcmp(fault, "memory") ? FAULT_STORE : FAULT_MEMORY;
    pt_team_join(&team, MPI_COMM_WORLD);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = show_end, .sa_flags = (int)SA_RESETHAND}, NULL);
    char uri[200] = "";
    long faults = 0, step = stride ? strtol(stride, NULL, 10) : 1;
    for (int failing_rank = 0; failing_rank < ranks; failing_rank++) {
        for (long calls_before = 0;; calls_before += step > 1 ? step : goes_on, faults++) {
            goes_on = faults % 2;
            if (!self->only_reads || !*uri) {
                snprintf(uri, sizeof uri, pattern, datasets++);
                EXPECT(!self->prepare || run_job(self->prepare, uri, "io_threads=0"));
            }
            if (!try_fault(self, uri, failing_rank, calls_before)) break;
        }
    }
    if (rank == 0) printf("\ntried %ld faults in %s of %s\n", faults, self->name, uri);
    pt_team_leave(&team);
    CU_ASSERT(faults > 0 && complaints == 0);
}
