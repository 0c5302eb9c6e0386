/* Replace by a regular expression. A part that starts inside a long row guesses where the matches before it end, by
 * searching from a little earlier, and looks only a part's length ahead. In its turn it finds out whether that was
 * enough, and otherwise searches again. A short row belongs to the part that finishes it. */
#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/utf8.h"
#include "lib/strings/kernels.h"
#include "lib/strings/pattern.h"
#include "lib/strings/search.h"

#if PT_HAVE_PCRE2
#define LEAST_STACK (256 * PT_KIB)
#define MOST_STACK PT_GIB

enum { LEAD_IN = 256, NO_GUESS = -1, NO_ROW = -1 };

typedef struct {
    _Alignas(64) pt_matcher *matcher;
    pt_buffer head, others; /* of its first row, and of the rest */
    int64_t *ends;          /* of each row, in `others` */
    int64_t entry;          /* where the head's output starts in its row, or NO_GUESS */
    pt_progress of_head, of_last;
    int failure;
    int64_t failed_row, before;
} lane;

typedef struct {
    pt_strings_call call;
    pt_pattern *pattern;
    int64_t cut, longest_whole;
    lane *lanes;
    pt_progress open; /* in the row that the last part left open */
} job;

static pt_string row_at(const pt_string_rows *rows, int64_t row) {
    int64_t start = pt_row_start(rows, row);
    return (pt_string){rows->bytes + start, pt_row_start(rows, row + 1) - start};
}

/* Moves a place in a row to a character's start. */
static int64_t snap(const pt_string_rows *rows, pt_string text, int64_t at) {
    at = pt_clamp(at, 0, text.size);
    for (int i = 0; i < 3 && rows->is_text && at > 0 && at < text.size && pt_utf8_continues(text.bytes[at]); i++) at++;
    return at;
}

static int64_t place_in(const pt_string_rows *rows, int64_t row, int64_t byte) {
    return snap(rows, row_at(rows, row), byte - pt_row_start(rows, row));
}

/* PCRE2 trusts its text, and may read any of a row, so this is a pass of its own. */
static void find_invalid(void *argument, const pt_part *part) {
    const job *self = argument;
    const pt_string_rows *rows = self->call.rows;
    int64_t *failed = &self->lanes[part->lane].failed_row;
    *failed = NO_ROW;
    for (int64_t row = part->first_row; row < part->end_row && *failed == NO_ROW; row++) {
        int64_t from = place_in(rows, row, part->from), to = place_in(rows, row, part->to);
        pt_string text = {row_at(rows, row).bytes + from, to - from};
        if (!pt_column_is_null(rows->column, row) && !pt_is_utf8(text.bytes, text.size)) *failed = row;
    }
}

static bool refuse_invalid(void *argument, const pt_part *part, int64_t *size, pt_error *err) {
    (void)size;
    const job *self = argument;
    int64_t row = self->lanes[part->lane].failed_row;
    return row == NO_ROW ||
           pt_fail(err, PT_E_DAMAGED, "row %" PRId64 " is not UTF-8", self->call.task->first_row + row);
}

static pt_stretch stretch_of(const job *self, const pt_part *part, int64_t row) {
    const pt_string_rows *rows = self->call.rows;
    pt_string text = row_at(rows, row);
    int64_t stop = pt_column_is_null(rows->column, row) ? 0
                   : row < part->open_row               ? text.size + 1
                   : text.size > self->longest_whole    ? place_in(rows, row, part->to)
                                                        : 0;
    return (pt_stretch){text, false, stop, self->call.task->regex_steps + pt_pattern_steps(self->pattern, text.size)};
}

/* A guess costs at most a bounded number of steps, whatever lies beyond it. */
static void guess_head(const job *self, lane *mine, pt_stretch stretch, int64_t from) {
    const pt_string_rows *rows = self->call.rows;
    int64_t sight = snap(rows, stretch.row, stretch.stop + self->cut);
    pt_progress lead = {.at = snap(rows, stretch.row, from - pt_min(LEAD_IN, self->cut))};
    stretch.goes_on = sight < stretch.row.size;
    stretch.row.size = sight;
    stretch.most_steps = pt_pattern_steps(self->pattern, pt_max(sight - lead.at, PT_SHORT_ROW));
    pt_stretch lead_in = stretch;
    lead_in.stop = from;
    mine->entry = NO_GUESS;
    if (pt_matcher_substitute(mine->matcher, &lead_in, &lead, &mine->head)) return;
    mine->head.size = 0;
    mine->of_head.at = lead.at;
    if (!pt_matcher_substitute(mine->matcher, &stretch, &mine->of_head, &mine->head)) mine->entry = lead.at;
}

static void search(void *argument, const pt_part *part) {
    const job *self = argument;
    lane *mine = &self->lanes[part->lane];
    mine->head.size = mine->others.size = mine->ends[0] = mine->entry = 0;
    mine->of_head = (pt_progress){0};
    mine->failed_row = part->first_row;
    mine->failure = 0;
    pt_stretch stretch = stretch_of(self, part, part->first_row);
    int64_t from = place_in(self->call.rows, part->first_row, part->from);
    if (from > 0 && stretch.stop > 0 && stretch.row.size > self->longest_whole)
        guess_head(self, mine, stretch, from);
    else
        mine->failure = pt_matcher_substitute(mine->matcher, &stretch, &mine->of_head, &mine->head);
    for (int64_t row = part->first_row + 1; row < part->end_row && !mine->failure; row++) {
        stretch = stretch_of(self, part, row);
        mine->of_last = (pt_progress){0};
        mine->failure = pt_matcher_substitute(mine->matcher, &stretch, &mine->of_last, &mine->others);
        mine->failed_row = row;
        mine->ends[row - part->first_row] = mine->others.size;
    }
}

/* Brings `open` to the end of the head. */
static int join_head(job *self, const pt_part *part, lane *mine) {
    pt_stretch stretch = stretch_of(self, part, part->first_row);
    pt_progress *open = &self->open;
    pt_progress joined = {mine->of_head.at, open->taken + mine->of_head.taken, open->steps + mine->of_head.steps};
    if (mine->entry == open->at && joined.taken <= self->call.task->limit && joined.steps <= stretch.most_steps) {
        *open = joined;
        return 0;
    }
    mine->head.size = 0;
    return pt_matcher_substitute(mine->matcher, &stretch, open, &mine->head);
}

static bool join(void *argument, const pt_part *part, int64_t *size, pt_error *err) {
    job *self = argument;
    lane *mine = &self->lanes[part->lane];
    int failure = join_head(self, part, mine);
    if (failure) return pt_pattern_explain(self->pattern, failure, part->first_row, err);
    if (mine->failure) return pt_pattern_explain(self->pattern, mine->failure, mine->failed_row, err);
    if (part->open_row > part->first_row) self->open = mine->of_last;
    mine->before = *size;
    *size += mine->head.size + mine->others.size;
    return true;
}

static void emit(void *argument, const pt_part *part, uint8_t *output) {
    const job *self = argument;
    const lane *mine = &self->lanes[part->lane];
    int64_t middle = mine->before + mine->head.size;
    if (mine->head.size) memcpy(output + mine->before, mine->head.bytes, (size_t)mine->head.size);
    if (mine->others.size) memcpy(output + middle, mine->others.bytes, (size_t)mine->others.size);
    for (int64_t row = part->first_row; row < part->open_row; row++)
        self->call.numbers[row] = middle + mine->ends[row - part->first_row];
}

static bool run(job *self, const pt_sweep *sweep, int64_t stack, pt_error *err) {
    self->lanes = aligned_alloc(_Alignof(lane), (size_t)sweep->lanes * sizeof(lane));
    if (!self->lanes) return pt_fail_memory(err);
    bool ok = true;
    for (lane *each = self->lanes; each < self->lanes + sweep->lanes; each++) {
        *each = (lane){pt_matcher_new(self->pattern, stack),
                       .ends = calloc((size_t)pt_sweep_part_rows(sweep), sizeof(int64_t))};
        if (!each->matcher || !each->ends) ok = pt_fail_memory(err);
    }
    const pt_stages check = {find_invalid, refuse_invalid, NULL}, replace = {search, join, emit};
    ok = ok && (!self->call.rows->is_text || pt_sweep_run(sweep, &check, self, NULL, err)) &&
         pt_sweep_run(sweep, &replace, self, self->call.target, err);
    for (lane *each = self->lanes; each < self->lanes + sweep->lanes; each++) {
        pt_matcher_free(&each->matcher);
        free(each->head.bytes);
        free(each->others.bytes);
        free(each->ends);
    }
    free(self->lanes);
    return ok;
}

bool pt_strings_regex(const pt_strings_call *call, pt_error *err) {
    pt_sweep sweep = pt_sweep_plan(call->crew, call->rows, 1);
    job self = {*call, .cut = sweep.cut};
    int64_t stack = pt_clamp(pt_pool_room(call->crew->pool) / 8 / sweep.lanes, LEAST_STACK, MOST_STACK);
    int64_t lists = 2 * sweep.cut + pt_sweep_part_rows(&sweep) * PT_SIZEOF(int64_t);
    bool ok = pt_pattern_compile(call->task, call->rows->is_text, &self.pattern, err) &&
              pt_sweep_afford(&sweep, 0, stack + lists, err);
    if (ok) self.longest_whole = pt_pattern_may_cut(self.pattern) ? pt_min(PT_SHORT_ROW, sweep.cut) : PT_HUGE;
    ok = ok && run(&self, &sweep, stack, err);
    pt_pattern_free(&self.pattern);
    pt_sweep_end(&sweep);
    return ok;
}
#else
bool pt_strings_regex(const pt_strings_call *call, pt_error *err) {
    (void)call;
    return pt_fail(err, PT_E_UNSUPPORTED, "a regular expression needs libpcre2-8, which this build lacks");
}
#endif
