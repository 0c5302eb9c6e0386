/* A rank's recent events, in a buffer of fixed size, and their text in the Trace Event Format that Perfetto reads. */
#ifndef PT_TRACE_H
#define PT_TRACE_H

#include <stdint.h>
#include <stdio.h>

#include "lib/base/error.h"

typedef struct pt_trace pt_trace;

/* The first thread of each kind. Compute threads follow the calling one. */
enum { PT_THREAD_CALLER = 0, PT_THREAD_IO = 10000, PT_THREAD_BACKGROUND = 20000 };

typedef enum {
    PT_EVENT_CALL,
    PT_EVENT_STAGE,
    PT_EVENT_WAIT,
    PT_EVENT_NAP, /* a short wait; those that follow each other become one */
    PT_EVENT_REQUEST,
    PT_EVENT_FLIGHT /* a request that does not hold up its thread, and so may overlap others */
} pt_event_kind;

typedef struct {
    pt_event_kind kind;
    int thread;
    const char *name;  /* lasts for ever */
    double start, end; /* by pt_now */
    int64_t bytes;     /* of a request */
} pt_event;

/* NULL when out of memory. */
pt_trace *pt_trace_new(int64_t memory);
void pt_trace_free(pt_trace *trace);

/* From any thread. The texts are copied, and may be NULL. An event for which there is no room is only counted. */
void pt_trace_add(pt_trace *trace, pt_event event, const char *object, const char *error);

/* An event that ends now. Does nothing where `trace` is NULL. */
void pt_trace_since(pt_trace *trace, pt_event_kind kind, int thread, const char *name, double start);

/* No later nap joins an earlier one. */
void pt_trace_wake(pt_trace *trace);

bool pt_trace_is_half_full(pt_trace *trace);
int64_t pt_trace_dropped(pt_trace *trace);

/* Where and how one rank's events are printed. Each starts with a comma. */
typedef struct {
    FILE *out;
    int rank, ranks;
    int64_t (*nanoseconds)(const void *clock, double time); /* on the timeline of all ranks */
    const void *clock;
} pt_trace_printer;

void pt_trace_name_rank(const pt_trace_printer *printer, const char *host);
void pt_trace_name_thread(const pt_trace_printer *printer, int thread);

/* The first picks the events so far, and the second prints and forgets those. Other threads may add more meanwhile. */
void pt_trace_cut(pt_trace *trace);
void pt_trace_print(pt_trace *trace, const pt_trace_printer *printer);

#endif
