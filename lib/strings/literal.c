/* Split, count and replace by a literal needle. Of a part's rows only the first, its head, depends on earlier parts. */
#include <inttypes.h>
#include <stdlib.h>

#include "lib/strings/kernels.h"
#include "lib/strings/search.h"

enum { VIEW = 16, INLINED = 12 };

/* What lies before a cut. */
typedef struct {
    int64_t matches, bytes, rows; /* of rows that are not null; the last counts those that have ended */
    int64_t taken, start;         /* in the open row: its matches, and where its next piece starts */
} tally;

typedef struct {
    _Alignas(64) uint32_t *found; /* occurrences, counted from the part's start */
    uint32_t *chosen;             /* those that are matches: the head's, and from `others` on the other rows' */
    uint32_t *counts;             /* of each row's matches */
    int64_t others;
    tally own, before;
} lane;

typedef struct {
    pt_strings_call call;
    pt_needle needle;
    lane *lanes;
    tally total;
} job;

/* Takes a row's matches from left to right, from `next` on, and moves the cursor past the row. */
static inline uint32_t choose(const job *self, const pt_part *part, int64_t row, int64_t next, const uint32_t **cursor,
                              uint32_t *chosen) {
    const pt_string_rows *rows = self->call.rows;
    int64_t size = self->needle.span.size, end = pt_min(pt_row_start(rows, row + 1) - part->from, INT32_MAX);
    int64_t limit = pt_column_is_null(rows->column, row) ? 0 : self->call.task->limit, count = 0;
    const uint32_t *at = *cursor;
    for (; *at <= end - pt_max(size, 1) && count < limit; at++) {
        if (*at < next) continue;
        chosen[count++] = *at;
        next = *at + size;
    }
    while (*at < end) at++;
    if (!size && row < part->open_row && count < limit) chosen[count++] = (uint32_t)end;
    *cursor = at;
    return (uint32_t)count;
}

static void search(void *argument, const pt_part *part) {
    const job *self = argument;
    const pt_string_rows *rows = self->call.rows;
    lane *mine = &self->lanes[part->lane];
    pt_string text = {rows->bytes + part->from, pt_row_start(rows, part->end_row) - part->from};
    pt_needle_find(&self->needle, text, part->to - part->from, mine->found);
    const uint32_t *cursor = mine->found;
    tally own = {.bytes = part->to - part->from, .rows = part->open_row - part->first_row};
    for (int64_t row = part->first_row; row < part->end_row; row++) {
        own.matches += mine->counts[row - part->first_row] =
            choose(self, part, row, 0, &cursor, mine->chosen + own.matches);
        if (!pt_column_is_null(rows->column, row)) continue;
        own.bytes -= pt_min(pt_row_start(rows, row + 1), part->to) - pt_max(pt_row_start(rows, row), part->from);
        own.rows -= row < part->open_row;
    }
    mine->own = own;
    mine->others = mine->counts[0];
}

/* Where the output of the part that starts at `from` starts, in pieces or bytes. A match belongs to the part that it
 * starts in. */
static int64_t output_before(const job *self, const tally *before, int64_t from) {
    const pt_strings_task *task = self->call.task;
    if (task->verb == PT_STRINGS_SPLIT) return before->matches + before->rows;
    return before->bytes + before->matches * (task->replacement.size - task->needle.size) +
           pt_max(0, before->start - from);
}

/* Only a head's first piece can be longer than a part. */
static bool check_piece(const job *self, const pt_part *part, const lane *mine, pt_error *err) {
    int64_t end = mine->counts[0] ? part->from + mine->chosen[0]
                                  : pt_min(part->to, pt_row_start(self->call.rows, part->first_row + 1));
    return end - mine->before.start <= INT32_MAX || pt_column_is_null(self->call.rows->column, part->first_row) ||
           pt_fail(err, PT_E_LIMIT, "row %" PRId64 ": a piece has 2 GiB or more",
                   self->call.task->first_row + part->first_row);
}

static bool join(void *argument, const pt_part *part, int64_t *size, pt_error *err) {
    job *self = argument;
    lane *mine = &self->lanes[part->lane];
    tally *total = &self->total;
    mine->before = *total;
    const uint32_t *cursor = mine->found;
    /* An earlier match reaches into the first one here. Starting later never gives more matches. */
    if (mine->counts[0] && part->from + mine->chosen[0] < total->start)
        mine->counts[0] = choose(self, part, part->first_row, total->start - part->from, &cursor, mine->chosen);
    mine->counts[0] = (uint32_t)pt_min(mine->counts[0], self->call.task->limit - total->taken);

    total->matches += mine->own.matches - mine->others + mine->counts[0];
    total->bytes += mine->own.bytes;
    total->rows += mine->own.rows;
    int64_t open = part->open_row - part->first_row, taken = part->open_row < part->end_row ? mine->counts[open] : 0;
    if (open) total->taken = 0, total->start = pt_row_start(self->call.rows, part->open_row);
    total->taken += taken;
    if (taken)
        total->start = part->from + mine->chosen[(open ? mine->own.matches : taken) - 1] + self->needle.span.size;

    pt_strings_verb verb = self->call.task->verb;
    if (verb != PT_STRINGS_COUNT) *size = output_before(self, total, part->to) * (verb == PT_STRINGS_SPLIT ? VIEW : 1);
    return verb != PT_STRINGS_SPLIT || check_piece(self, part, mine, err);
}

static void emit_counts(void *argument, const pt_part *part, uint8_t *output) {
    (void)output;
    const job *self = argument;
    const lane *mine = &self->lanes[part->lane];
    for (int64_t i = 0; i < part->open_row - part->first_row; i++)
        self->call.numbers[part->first_row + i] = mine->counts[i] + (i ? 0 : mine->before.taken);
}

/* A short piece lies in its view, and a long one's view has its first bytes and its place in `text`. */
static inline uint8_t *put_view(uint8_t *view, pt_string text, int64_t start, int64_t end) {
    uint64_t size = (uint64_t)(end - start), head, rest;
    if (size > INLINED) {
        head = pt_load32(text.bytes + start);
        rest = (uint64_t)start / PT_VIEW_WINDOW | (uint64_t)start % PT_VIEW_WINDOW << 32;
    } else {
        uint8_t last[INLINED] = {0};
        const uint8_t *bytes =
            start + INLINED <= text.size ? text.bytes + start : memcpy(last, text.bytes + start, size);
        head = pt_load32(bytes) & (size < 4 ? ((uint64_t)1 << 8 * size) - 1 : UINT32_MAX);
        rest = size > 4 ? pt_load64(bytes + 4) & UINT64_MAX >> 8 * (INLINED - size) : 0;
    }
    pt_store64(view, size | head << 32);
    pt_store64(view + 8, rest);
    return view + VIEW;
}

static void emit_views(void *argument, const pt_part *part, uint8_t *output) {
    const job *self = argument;
    const lane *mine = &self->lanes[part->lane];
    const pt_string_rows rows = *self->call.rows;
    const int64_t base = pt_row_start(&rows, 0), from = part->from - base, size = self->needle.span.size;
    const pt_string text = {rows.bytes + base, pt_row_start(&rows, rows.count) - base};
    uint8_t *view = output + VIEW * output_before(self, &mine->before, part->from);
    const uint32_t *match = mine->chosen;
    for (int64_t row = part->first_row, start = mine->before.start - base; row < part->end_row; row++) {
        for (const uint32_t *last = match + mine->counts[row - part->first_row]; match < last; match++) {
            int64_t end = from + *match;
            view = put_view(view, text, start, end);
            start = end + size;
        }
        if (row == part->open_row) break;
        if (row == part->first_row) match = mine->chosen + mine->others;
        int64_t end = pt_row_start(&rows, row + 1) - base;
        if (!pt_column_is_null(rows.column, row)) view = put_view(view, text, start, end);
        self->call.numbers[row] = (view - output) / VIEW;
        start = end;
    }
}

static void emit_replaced(void *argument, const pt_part *part, uint8_t *output) {
    const job *self = argument;
    const lane *mine = &self->lanes[part->lane];
    const pt_string_rows *rows = self->call.rows;
    const pt_string replacement = self->call.task->replacement;
    uint8_t *out = output + output_before(self, &mine->before, part->from);
    const uint32_t *match = mine->chosen;
    for (int64_t row = part->first_row, at = pt_max(part->from, mine->before.start); row < part->end_row; row++) {
        for (const uint32_t *last = match + mine->counts[row - part->first_row]; match < last; match++) {
            out = mempcpy(out, rows->bytes + at, (size_t)(part->from + *match - at));
            out = mempcpy(out, replacement.bytes, (size_t)replacement.size);
            at = part->from + *match + self->needle.span.size;
        }
        if (row == part->first_row) match = mine->chosen + mine->others;
        int64_t end = pt_min(pt_row_start(rows, row + 1), part->to);
        if (at < end && !pt_column_is_null(rows->column, row)) out = mempcpy(out, rows->bytes + at, (size_t)(end - at));
        if (row < part->open_row) self->call.numbers[row] = out - output;
        at = end;
    }
}

static bool run(job *self, const pt_sweep *sweep, int64_t list, int64_t per_lane, pt_error *err) {
    static const pt_stages stages[] = {[PT_STRINGS_SPLIT] = {search, join, emit_views},
                                       [PT_STRINGS_COUNT] = {search, join, emit_counts},
                                       [PT_STRINGS_REPLACE] = {search, join, emit_replaced}};
    uint32_t *lists = malloc((size_t)(sweep->lanes * per_lane) * sizeof *lists);
    self->lanes = aligned_alloc(_Alignof(lane), (size_t)sweep->lanes * sizeof(lane));
    bool ok = (lists && self->lanes) || pt_fail_memory(err);
    for (int i = 0; ok && i < sweep->lanes; i++) {
        uint32_t *own = lists + i * per_lane;
        self->lanes[i] = (lane){.found = own, .chosen = own + list, .counts = own + 2 * list};
    }
    ok = ok && pt_sweep_run(sweep, &stages[self->call.task->verb], self, self->call.target, err);
    free(self->lanes);
    free(lists);
    return ok;
}

bool pt_strings_literal(const pt_strings_call *call, pt_error *err) {
    pt_string needle = call->task->needle;
    /* A search reads a needle's length beyond its part, which must not be most of its work. */
    pt_sweep sweep = pt_sweep_plan(call->crew, call->rows, needle.size);
    int64_t list = sweep.cut + PT_SEARCH_SLACK, per_lane = 2 * list + pt_sweep_part_rows(&sweep);
    job self = {*call, .total.start = pt_row_start(call->rows, 0)};
    bool ok = pt_sweep_afford(&sweep, pt_needle_cost(needle.size), per_lane * PT_SIZEOF(uint32_t), err) &&
              pt_needle_init(&self.needle, needle, call->rows->is_text, call->crew->kernel, err) &&
              run(&self, &sweep, list, per_lane, err);
    pt_needle_free(&self.needle);
    pt_sweep_end(&sweep);
    return ok;
}
