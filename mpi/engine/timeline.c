#include "mpi/engine/timeline.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define HEAD "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,\"tid\":1,\"name\":\"pantile\",\"args\":{}}"
#define TAIL "\n]}\n"

enum {
    PIECE = 65536,    /* of text: all that rank 0 holds of another rank's events */
    ROUND_TRIPS = 8,  /* for one reading of rank 0's clock */
    LEAST_PERIOD = 5, /* seconds between instalments that nothing else calls for */
    PERIOD_PER_COST = 100
};

/* What to add to this rank's clock, at one time, to get rank 0's. */
typedef struct {
    double time, offset;
} reading;

struct pt_timeline {
    pt_team team; /* its own, so that its messages meet no others and are not counted */
    pt_trace *trace;
    FILE *out;
    int file, cause;     /* on rank 0: the descriptor, and the first errno */
    int64_t end;         /* of the events in the file */
    reading readings[3]; /* the latest first; clocks drift apart, so times between two are interpolated */
    double origin, due;
    char name[PT_OPTION_TEXT];
    char piece[PIECE];
};

static void send_to(const pt_timeline *t, int rank, const void *bytes, size_t size) {
    MPI_Request request;
    MPI_Issend(bytes, (int)size, MPI_BYTE, rank, 0, t->team.comm, &request);
    pt_team_wait(&request);
}

static size_t receive_from(const pt_timeline *t, int rank, void *bytes, size_t room) {
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(bytes, (int)room, MPI_BYTE, rank, 0, t->team.comm, &request);
    int done = 0, turns = 0, size = 0;
    for (MPI_Test(&request, &done, &status); !done; MPI_Test(&request, &done, &status)) pt_pause(&turns);
    MPI_Get_count(&status, MPI_BYTE, &size);
    return (size_t)size;
}

static void write_at(pt_timeline *t, int64_t offset, const char *text, size_t size) {
    for (size_t done = 0; !t->cause && done < size;) {
        ssize_t written = pwrite(t->file, text + done, size - done, offset + (int64_t)done);
        if (written < 0 && errno != EINTR) t->cause = errno;
        if (written > 0) done += (size_t)written;
    }
}

static ssize_t pass_on(void *timeline, const char *text, size_t size) {
    pt_timeline *t = timeline;
    if (t->team.rank == 0) {
        write_at(t, t->end, text, size);
        t->end += (int64_t)size;
    }
    for (size_t done = 0; t->team.rank != 0 && done < size; done += PIECE)
        send_to(t, 0, text + done, (size_t)pt_min(PIECE, (int64_t)(size - done)));
    return (ssize_t)size;
}

static void tell_clock(const pt_timeline *t, int rank) {
    send_to(t, rank, NULL, 0); /* its turn: MPI would keep what ranks send unasked */
    for (int i = 0; i < ROUND_TRIPS; i++) {
        receive_from(t, rank, NULL, 0);
        send_to(t, rank, &(double){pt_now()}, sizeof(double));
    }
}

/* Each answer was read between the question and its arrival. An offset that all of them allow is kept, so ranks that
 * share a clock are exact. */
static void read_clock(pt_timeline *t) {
    double least = -INFINITY, most = INFINITY, offset = t->readings->offset;
    if (t->team.rank != 0) receive_from(t, 0, NULL, 0);
    for (int i = 0; t->team.rank != 0 && i < ROUND_TRIPS; i++) {
        double asked = pt_now(), theirs = 0;
        send_to(t, 0, NULL, 0);
        receive_from(t, 0, &theirs, sizeof theirs);
        least = fmax(least, theirs - pt_now());
        most = fmin(most, theirs - asked);
    }
    memmove(t->readings + 1, t->readings, sizeof t->readings - sizeof(reading));
    *t->readings = (reading){pt_now(), offset >= least && offset <= most ? offset : (least + most) / 2};
}

static int64_t nanoseconds(const void *timeline, double time) {
    const pt_timeline *t = timeline;
    const reading *later = t->readings + (time < t->readings[1].time), *earlier = later + 1;
    double part = time <= earlier->time ? 0 : (time - earlier->time) / (later->time - earlier->time);
    double offset = earlier->offset + part * (later->offset - earlier->offset);
    return pt_max(0, (int64_t)(1e9 * (time + (offset - t->origin))));
}

static pt_trace_printer printer_of(const pt_timeline *t) {
    return (pt_trace_printer){t->out, t->team.rank, t->team.size, nanoseconds, t};
}

/* Each rank has read the clock, and then printed. Rank 0 gives the others their turns for both. */
static bool end_instalment(pt_timeline *t, pt_error *err) {
    fflush(t->out);
    if (t->team.rank != 0) send_to(t, 0, NULL, 0);
    for (int rank = 1; t->team.rank == 0 && rank < t->team.size; rank++) {
        tell_clock(t, rank);
        for (size_t size; (size = receive_from(t, rank, t->piece, PIECE));) pass_on(t, t->piece, size);
    }
    if (t->team.rank == 0) write_at(t, t->end, TAIL, strlen(TAIL));
    bool ok = !t->cause || pt_fail(err, PT_E_IO, "cannot write the trace to %s: %s", t->name, strerror(t->cause));
    return pt_team_follow(&t->team, ok, err); /* so no rank aborts the job before the file is whole */
}

static bool write_events(pt_timeline *t, pt_error *err) {
    double start = pt_now();
    pt_trace_cut(t->trace);
    read_clock(t);
    pt_trace_printer printer = printer_of(t);
    pt_trace_print(t->trace, &printer);
    bool ok = end_instalment(t, err);
    pt_trace_since(t->trace, PT_EVENT_STAGE, PT_THREAD_CALLER, "write the trace", start);
    t->due = pt_now() + fmax(LEAST_PERIOD, PERIOD_PER_COST * (pt_now() - start));
    return ok;
}

static bool write_names(pt_timeline *t, const pt_engine *engine, const pt_options *options, pt_error *err) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    read_clock(t);
    t->readings[2] = t->readings[1] = t->readings[0];
    pt_trace_printer printer = printer_of(t);
    if (t->team.rank == 0) fputs(HEAD, t->out);
    pt_trace_name_rank(&printer, host);
    for (int i = 0; i < engine->compute_threads; i++) pt_trace_name_thread(&printer, PT_THREAD_CALLER + i);
    for (int i = 0; i < engine->io_threads; i++) pt_trace_name_thread(&printer, PT_THREAD_IO + i);
    for (int i = 0; engine->has_background && i < options->background_threads; i++)
        pt_trace_name_thread(&printer, PT_THREAD_BACKGROUND + i);
    return end_instalment(t, err);
}

/* A slip on the command line must not cost a dataset, and two contexts that see one variable must not share a file. */
static bool create_file(pt_timeline *t, pt_error *err) {
    char head[sizeof HEAD] = "";
    t->file = open(t->name, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    ssize_t size = t->file < 0 ? -1 : pread(t->file, head, sizeof head - 1, 0);
    if (size > 0 && strcmp(head, HEAD) != 0)
        return pt_fail(err, PT_E_EXISTS, "cannot write the trace to %s: that file exists, and is no trace", t->name);
    if (size >= 0 && flock(t->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return pt_fail(err, PT_E_CONFLICT, "cannot write the trace to %s: another context is writing its own there",
                       t->name);
    return size == 0 || (size > 0 && ftruncate(t->file, 0) == 0) ||
           pt_fail(err, PT_E_IO, "cannot write the trace to %s: %s", t->name, strerror(errno));
}

static bool equip(pt_timeline *t, const pt_options *options, pt_error *err) {
    t->file = -1;
    memcpy(t->name, options->trace, sizeof t->name);
    t->trace = pt_trace_new(options->trace_memory);
    t->out = fopencookie(t, "w", (cookie_io_functions_t){.write = pass_on});
    return (t->trace && t->out) || pt_fail(err, PT_E_MEMORY, "out of memory for the trace; lower trace_memory");
}

static void free_timeline(pt_timeline *t) {
    if (!t) return;
    if (t->out) fclose(t->out);
    if (t->file >= 0) close(t->file);
    pt_trace_free(t->trace);
    pt_team_leave(&t->team);
    free(t);
}

bool pt_timeline_open(pt_engine *engine, const pt_options *options, double started, pt_timeline **out, pt_error *err) {
    pt_team team = engine->team;
    team.collectives = NULL;
    bool wanted = *options->trace;
    pt_team_broadcast(&team, &wanted, sizeof wanted); /* launchers do not pass variables on to other nodes */
    if (!wanted) return true;
    pt_timeline *t = calloc(1, sizeof *t);
    if (t) pt_team_join(&t->team, MPI_COMM_NULL);
    bool ok = pt_team_agree(&team, t ? equip(t, options, err) : pt_fail_memory(err), err) && t &&
              pt_team_follow(&team, team.rank != 0 || create_file(t, err), err);
    if (ok) pt_team_join(&t->team, team.comm);
    if (!ok || !write_names(t, engine, options, err)) {
        free_timeline(t);
        return false;
    }
    t->origin = 1e-6 * (double)pt_team_min(&t->team, (int64_t)floor(1e6 * (started + t->readings->offset)));
    t->due = pt_now() + LEAST_PERIOD;
    engine->trace = engine->team.trace = t->trace;
    *out = t;
    return true;
}

void pt_timeline_update(pt_timeline *t, bool urgent) {
    double start = pt_now();
    int64_t due = urgent || start >= t->due || pt_trace_is_half_full(t->trace);
    pt_team_max(&t->team, &due, 1);
    if (t->team.size > 1) pt_trace_since(t->trace, PT_EVENT_WAIT, PT_THREAD_CALLER, "wait for the trace", start);
    pt_error later;
    if (due) write_events(t, &later);
}

bool pt_timeline_close(pt_timeline **handle, pt_error *err) {
    pt_timeline *t = *handle;
    *handle = NULL;
    bool ok = !t || write_events(t, err);
    free_timeline(t);
    return ok;
}
