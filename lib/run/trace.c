#include "lib/run/trace.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/numbers.h"
#include "lib/run/workers.h"
#include "lib/table/print.h"

#define NAP_GAP 30e-6 /* a look at the inbox and the messages takes less */

enum { CALLS_SHARE = 16 }; /* that part of the buffer is kept for calls, so that the outline outlasts the details */

/* Its two texts follow it. */
typedef struct {
    pt_event event;
    int object_size, error_size;
} record;

typedef struct {
    int64_t count;
    double start, end;
} loss;

struct pt_trace {
    pthread_mutex_t lock;
    int64_t capacity, used, dropped;
    loss lost;
    record *naps[2]; /* of the calling and of the background thread, while that is its last event */

    int64_t cut, flights; /* only the thread that prints looks at these */
    loss cut_loss;
    _Alignas(record) char records[];
};

pt_trace *pt_trace_new(int64_t memory) {
    pt_trace *trace = malloc(sizeof *trace + (size_t)memory);
    if (!trace) return NULL;
    *trace = (pt_trace){.capacity = memory};
    pthread_mutex_init(&trace->lock, NULL);
    return trace;
}

void pt_trace_free(pt_trace *trace) {
    if (trace) pthread_mutex_destroy(&trace->lock);
    free(trace);
}

static int64_t size_of(const record *entry) {
    return pt_round_up(PT_SIZEOF(record) + entry->object_size + entry->error_size, _Alignof(record));
}

static void drop(pt_trace *trace, const pt_event *event) {
    loss *lost = &trace->lost;
    if (!lost->count || event->start < lost->start) lost->start = event->start;
    if (!lost->count || event->end > lost->end) lost->end = event->end;
    lost->count++;
    trace->dropped++;
}

static record *append(pt_trace *trace, record entry, const char *object, const char *error) {
    int64_t kept = entry.event.kind == PT_EVENT_CALL ? 0 : trace->capacity / CALLS_SHARE;
    if (trace->used + size_of(&entry) > trace->capacity - kept) {
        drop(trace, &entry.event);
        return NULL;
    }
    record *place = (record *)(trace->records + trace->used);
    *place = entry;
    memcpy(mempcpy(place + 1, object, (size_t)entry.object_size), error, (size_t)entry.error_size);
    trace->used += size_of(place);
    return place;
}

void pt_trace_add(pt_trace *trace, pt_event event, const char *object, const char *error) {
    object = object ? object : "";
    error = error ? error : "";
    bool naps = event.kind == PT_EVENT_NAP;
    pthread_mutex_lock(&trace->lock);
    record **nap = &trace->naps[event.thread >= PT_THREAD_BACKGROUND];
    if (naps && *nap && (*nap)->event.name == event.name && event.start - (*nap)->event.end < NAP_GAP) {
        (*nap)->event.end = event.end;
    } else {
        record *added = append(trace, (record){event, (int)strlen(object), (int)strlen(error)}, object, error);
        if (event.thread == PT_THREAD_CALLER || event.thread == PT_THREAD_BACKGROUND) *nap = naps ? added : NULL;
    }
    pthread_mutex_unlock(&trace->lock);
}

void pt_trace_since(pt_trace *trace, pt_event_kind kind, int thread, const char *name, double start) {
    if (trace) pt_trace_add(trace, (pt_event){kind, thread, name, start, .end = pt_now()}, NULL, NULL);
}

void pt_trace_wake(pt_trace *trace) {
    pthread_mutex_lock(&trace->lock);
    trace->naps[0] = NULL;
    pthread_mutex_unlock(&trace->lock);
}

bool pt_trace_is_half_full(pt_trace *trace) {
    pthread_mutex_lock(&trace->lock);
    bool half_full = trace->used >= trace->capacity / 2;
    pthread_mutex_unlock(&trace->lock);
    return half_full;
}

int64_t pt_trace_dropped(pt_trace *trace) {
    pthread_mutex_lock(&trace->lock);
    int64_t dropped = trace->dropped;
    pthread_mutex_unlock(&trace->lock);
    return dropped;
}

void pt_trace_cut(pt_trace *trace) {
    pthread_mutex_lock(&trace->lock);
    trace->cut = trace->used;
    trace->cut_loss = trace->lost;
    trace->lost.count = 0;
    trace->naps[0] = trace->naps[1] = NULL;
    pthread_mutex_unlock(&trace->lock);
}

/* Process 0 would be the kernel's idle task, and a process's main thread has that process's number. */
static void begin(const pt_trace_printer *p, char phase, int thread, const char *name) {
    fprintf(p->out, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"name\":\"%s\"", phase, p->rank + 1,
            thread ? p->ranks + thread : p->rank + 1, name);
}

void pt_trace_name_rank(const pt_trace_printer *p, const char *host) {
    pt_phrase name = {""};
    pt_text_append(name.text, sizeof name.text, "rank %0*d on %s", snprintf(NULL, 0, "%d", p->ranks - 1), p->rank,
                   host);
    begin(p, 'M', PT_THREAD_CALLER, "process_name");
    fputs(",\"args\":{\"name\":", p->out);
    pt_print_string(p->out, (const uint8_t *)name.text, (int64_t)strlen(name.text));
    fputs("}}", p->out);
}

void pt_trace_name_thread(const pt_trace_printer *p, int thread) {
    begin(p, 'M', thread, "thread_name");
    fputs(",\"args\":{\"name\":\"", p->out);
    if (thread == PT_THREAD_CALLER)
        fputs("caller", p->out);
    else if (thread < PT_THREAD_IO)
        fprintf(p->out, "compute %d", thread);
    else if (thread < PT_THREAD_BACKGROUND)
        fprintf(p->out, "I/O %d", thread - PT_THREAD_IO + 1);
    else
        fprintf(p->out, "background %d", thread - PT_THREAD_BACKGROUND + 1);
    fputs("\"}}", p->out);
}

/* In microseconds, and from integers, since the program may have a locale. */
static void print_time(const pt_trace_printer *p, const char *key, int64_t nanoseconds) {
    fprintf(p->out, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

/* Leaves the event open for its arguments. One with an `id` has a row of its own, and is a pair of entries. */
static void print_span(const pt_trace_printer *p, const pt_event *event, const char *category, int64_t id) {
    int64_t start = p->nanoseconds(p->clock, event->start), end = pt_max(start, p->nanoseconds(p->clock, event->end));
    if (id) {
        begin(p, 'b', event->thread, event->name);
        print_time(p, "ts", start);
        fprintf(p->out, ",\"cat\":\"%s\",\"id2\":{\"local\":\"%" PRId64 "\"}}", category, id);
        begin(p, 'e', event->thread, event->name);
        print_time(p, "ts", pt_max(end, start + 1));
        fprintf(p->out, ",\"id2\":{\"local\":\"%" PRId64 "\"}", id);
    } else {
        begin(p, 'X', event->thread, event->name);
        print_time(p, "ts", start);
        print_time(p, "dur", end - start);
    }
    fprintf(p->out, ",\"cat\":\"%s\"", category);
}

static void print_record(pt_trace *trace, const pt_trace_printer *p, const record *entry) {
    static const char *const categories[] = {
        [PT_EVENT_CALL] = "call", [PT_EVENT_STAGE] = "stage",     [PT_EVENT_WAIT] = "wait",
        [PT_EVENT_NAP] = "wait",  [PT_EVENT_REQUEST] = "request", [PT_EVENT_FLIGHT] = "request"};
    const pt_event *event = &entry->event;
    const uint8_t *texts = (const uint8_t *)(entry + 1);
    print_span(p, event, categories[event->kind], event->kind == PT_EVENT_FLIGHT ? ++trace->flights : 0);
    if (entry->object_size) {
        fprintf(p->out, ",\"args\":{\"bytes\":%" PRId64 ",\"object\":", event->bytes);
        pt_print_string(p->out, texts, entry->object_size);
    }
    if (entry->error_size) {
        fputs(entry->object_size ? ",\"error\":" : ",\"args\":{\"error\":", p->out);
        pt_print_string(p->out, texts + entry->object_size, entry->error_size);
    }
    fputs(entry->object_size || entry->error_size ? "}}" : "}", p->out);
}

void pt_trace_print(pt_trace *trace, const pt_trace_printer *p) {
    for (int64_t at = 0; at < trace->cut; at += size_of((const record *)(trace->records + at)))
        print_record(trace, p, (const record *)(trace->records + at));
    const loss *lost = &trace->cut_loss;
    if (lost->count) {
        pt_event gap = {.name = "events dropped: raise trace_memory", .start = lost->start, .end = lost->end};
        print_span(p, &gap, "trace", ++trace->flights);
        fprintf(p->out, ",\"args\":{\"events\":%" PRId64 "}}", lost->count);
    }
    pthread_mutex_lock(&trace->lock);
    trace->used -= trace->cut;
    memmove(trace->records, trace->records + trace->cut, (size_t)trace->used);
    trace->naps[0] = trace->naps[1] = NULL;
    pthread_mutex_unlock(&trace->lock);
}
