#include "lib/strings/sweep.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/base/text.h"
#include "lib/run/trace.h"

#define CUT (128 * PT_KIB) /* a part, its matches and its output stay in a core's own cache */
#define SPIN_SECONDS 50e-6
#define HUGE_PAGE (2 * PT_MIB)

enum { ROW_WEIGHT = 8 }; /* the bytes that a row's end counts for, so that empty rows are shared out too */
enum { NAP_MICROSECONDS = 1000, MOST_GROWTH = 16 };

typedef struct {
    const pt_sweep *sweep;
    const pt_stages *stages;
    void *job;
    int64_t parts;
    _Atomic int64_t next, turn;
    atomic_bool failed;
    pthread_mutex_t lock;
    pthread_cond_t turned;

    pthread_rwlock_t moving; /* held by those who write output, and by one alone to move it */
    pt_column *target;
    uint8_t *output;
    int64_t size, capacity;
    pt_error *err;
} pass;

typedef struct {
    pt_work work;
    pass *pass;
    int number;
} lane;

static int64_t weight_before(const pt_string_rows *rows, int64_t row) {
    return pt_row_start(rows, row) - pt_row_start(rows, 0) + ROW_WEIGHT * row;
}

static int64_t count_parts(const pt_sweep *sweep) {
    return pt_divide_up(weight_before(sweep->rows, sweep->rows->count), sweep->cut);
}

pt_sweep pt_sweep_plan(const pt_crew *crew, const pt_string_rows *rows, int64_t least_cut) {
    pt_sweep sweep = {crew, rows, .cut = pt_max(crew->cut ? crew->cut : CUT, least_cut)};
    sweep.cut = pt_clamp(weight_before(rows, rows->count), 1, sweep.cut);
    sweep.lanes = (int)pt_clamp(count_parts(&sweep), 1, crew->threads);
    return sweep;
}

int64_t pt_sweep_part_rows(const pt_sweep *sweep) {
    return sweep->cut / ROW_WEIGHT + 2;
}

bool pt_sweep_afford(pt_sweep *sweep, int64_t shared, int64_t per_lane, pt_error *err) {
    pt_pool *pool = sweep->crew->pool;
    if (shared + per_lane > pt_pool_room(pool))
        return pt_fail(err, PT_E_MEMORY,
                       "the memory budget is too small to search these strings; the least that works is memory=%s",
                       pt_phrase_size(pool->used + shared + per_lane).text);
    sweep->lanes = (int)pt_min(sweep->lanes, (pt_pool_room(pool) - shared) / per_lane);
    sweep->charged = shared + per_lane * sweep->lanes;
    pt_pool_charge(pool, sweep->charged);
    return true;
}

void pt_sweep_end(pt_sweep *sweep) {
    pt_pool_charge(sweep->crew->pool, -sweep->charged);
    sweep->charged = 0;
}

/* The row and the byte at a weight, which is not before the row `low`. */
static int64_t locate(const pt_string_rows *rows, int64_t weight, int64_t low, int64_t *byte) {
    for (int64_t high = rows->count; low < high;) {
        int64_t middle = high - (high - low) / 2;
        if (weight_before(rows, middle) <= weight)
            low = middle;
        else
            high = middle - 1;
    }
    *byte = pt_min(pt_row_start(rows, low) + weight - weight_before(rows, low),
                   pt_row_start(rows, pt_min(low + 1, rows->count)));
    return low;
}

static pt_part part_at(const pt_sweep *sweep, int64_t index, int number) {
    pt_part part = {.lane = number};
    part.first_row = locate(sweep->rows, index * sweep->cut, 0, &part.from);
    part.open_row = locate(sweep->rows, (index + 1) * sweep->cut, part.first_row, &part.to);
    part.end_row = pt_min(part.open_row + 1, sweep->rows->count);
    return part;
}

/* A turn mostly comes within microseconds, which is less than it takes to fall asleep. */
static void await_turn(pass *self, int64_t index) {
    for (double until = pt_now() + SPIN_SECONDS; self->turn != index && pt_now() < until;) continue;
    if (self->turn == index) return;
    pthread_mutex_lock(&self->lock);
    while (self->turn != index) pthread_cond_wait(&self->turned, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

static void end_turn(pass *self) {
    pthread_mutex_lock(&self->lock);
    self->turn++;
    pthread_cond_broadcast(&self->turned);
    pthread_mutex_unlock(&self->lock);
}

static bool resize(pass *self, int64_t capacity) {
    pthread_rwlock_wrlock(&self->moving);
    uint8_t *output = pt_column_resize(self->target, (int)self->target->n_buffers - 1, capacity);
    if (output) self->output = output, self->capacity = capacity;
    pthread_rwlock_unlock(&self->moving);
    return output || pt_fail_memory(self->err);
}

/* Guesses the whole output from that of the first parts. Pages that stay untouched cost nothing. */
static bool make_room(pass *self, int64_t done) {
    if (!self->target || (self->output && self->size <= self->capacity)) return true;
    int64_t guess = pt_times(self->size / done + 1, self->parts) / 8 * 9;
    guess = pt_clamp(guess, self->size + self->size / 2, pt_times(self->size, MOST_GROWTH));
    return resize(self, guess < HUGE_PAGE / 2 ? guess : pt_round_up(guess, HUGE_PAGE) - PT_KIB);
}

/* Threads that meet in a fresh huge page would each clear one. So the first to enter a page faults in the next. */
static void fault_ahead(const pass *self, int64_t before, int64_t after) {
#ifdef MADV_POPULATE_WRITE
    int64_t next = (after / HUGE_PAGE + 1) * HUGE_PAGE;
    if (self->sweep->lanes > 1 && before / HUGE_PAGE != after / HUGE_PAGE && next + HUGE_PAGE / 2 < self->capacity)
        madvise(self->output + next, 1, MADV_POPULATE_WRITE);
#else
    (void)self, (void)before, (void)after;
#endif
}

static void run_part(pass *self, int64_t index, int number) {
    const pt_stages *stages = self->stages;
    pt_part part = part_at(self->sweep, index, number);
    if (stages->search) stages->search(self->job, &part);
    await_turn(self, index);
    int64_t before = self->size;
    bool ok = !self->failed && stages->join(self->job, &part, &self->size, self->err) && make_room(self, index + 1);
    int64_t after = self->size;
    if (!ok) self->failed = true;
    end_turn(self);
    if (!ok || !stages->emit) return;
    pthread_rwlock_rdlock(&self->moving);
    stages->emit(self->job, &part, self->output);
    fault_ahead(self, before, after);
    pthread_rwlock_unlock(&self->moving);
}

static void run_lane(pt_work *work, int thread) {
    const lane *own = (const lane *)work;
    pass *self = own->pass;
    double start = pt_now();
    for (int64_t index; !self->failed && (index = self->next++) < self->parts;) run_part(self, index, own->number);
    pt_trace_since(self->sweep->crew->trace, PT_EVENT_STAGE, thread, "search", start);
}

static void run_lanes(pass *self, lane *lanes) {
    const pt_crew *crew = self->sweep->crew;
    pt_inbox inbox;
    pt_inbox_init(&inbox);
    for (int i = 1; i < self->sweep->lanes; i++) {
        lanes[i] = (lane){{run_lane, crew->threads, .inbox = &inbox}, self, i};
        pt_workers_push(crew->workers, &lanes[i].work);
    }
    lanes[0] = (lane){.pass = self};
    run_lane(&lanes[0].work, 0);
    for (int running = self->sweep->lanes - 1; running > 0;) {
        int64_t nap = pt_workers_help(crew->workers) ? 0 : NAP_MICROSECONDS;
        for (const pt_work *ended = pt_inbox_take(&inbox, nap); ended; ended = ended->next) running--;
    }
    pt_inbox_destroy(&inbox);
}

bool pt_sweep_run(const pt_sweep *sweep, const pt_stages *stages, void *job, pt_column *target, pt_error *err) {
    lane *lanes = calloc((size_t)sweep->lanes, sizeof *lanes);
    if (!lanes) return pt_fail_memory(err);
    pass self = {sweep, stages, job, count_parts(sweep), .target = target, .err = err};
    pthread_mutex_init(&self.lock, NULL);
    pthread_cond_init(&self.turned, NULL);
    pthread_rwlock_init(&self.moving, NULL);
    run_lanes(&self, lanes);
    bool ok = !self.failed && (!target || resize(&self, self.size));
    pthread_rwlock_destroy(&self.moving);
    pthread_cond_destroy(&self.turned);
    pthread_mutex_destroy(&self.lock);
    free(lanes);
    return ok;
}
