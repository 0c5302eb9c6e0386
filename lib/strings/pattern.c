/* PCRE2's match limit starts anew at each place where a match is tried, so it lets a long row take quadratic time.
 * Such a row is therefore matched with a callout before each item of the pattern, which counts the steps of all tries.
 */
#include "lib/strings/pattern.h"

#if PT_HAVE_PCRE2
#define PCRE2_CODE_UNIT_WIDTH 8
#include <inttypes.h>
#include <pcre2.h>
#include <stdlib.h>

#include "lib/strings/template.h"

enum { BYTES_PER_STEP = 8, STEPS_PER_BYTE = 16, LEAST_STACK = 32768 };

struct pt_pattern {
    const pt_strings_task *task;
    pcre2_code *plain, *counted;
    pt_template template;
};

struct pt_matcher {
    const pt_pattern *pattern;
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    int64_t position, steps, most_steps;
};

static bool compile(pt_string text, uint32_t options, pcre2_code **code, pt_error *err) {
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    if (!context) return pt_fail_memory(err);
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    int cause;
    PCRE2_SIZE at;
    options |= PCRE2_ALT_CIRCUMFLEX | PCRE2_NEVER_BACKSLASH_C | PCRE2_USE_OFFSET_LIMIT;
    *code = pcre2_compile(text.bytes, (size_t)text.size, options, &cause, &at, context);
    pcre2_compile_context_free(context);
    if (*code) {
        /* Where the system forbids that, PCRE2 interprets. */
        pcre2_jit_compile(*code, PCRE2_JIT_COMPLETE | (options & PCRE2_AUTO_CALLOUT ? PCRE2_JIT_PARTIAL_HARD : 0));
        return true;
    }
    PCRE2_UCHAR words[128];
    pcre2_get_error_message(cause, words, sizeof words);
    return pt_fail_at("pattern", text, (int64_t)at, (const char *)words, err);
}

static int group_named(const void *code, const char *name) {
    return pcre2_substring_number_from_name(code, (PCRE2_SPTR)name);
}

bool pt_pattern_compile(const pt_strings_task *task, bool is_text, pt_pattern **pattern, pt_error *err) {
    pt_pattern *self = *pattern = calloc(1, sizeof *self);
    if (!self) return pt_fail_memory(err);
    self->task = task;
    uint32_t options = is_text ? PCRE2_UTF | PCRE2_UCP : PCRE2_NEVER_UTF, count;
    if (!compile(task->needle, options, &self->plain, err) ||
        !compile(task->needle, options | PCRE2_AUTO_CALLOUT, &self->counted, err))
        return false;
    pcre2_pattern_info(self->plain, PCRE2_INFO_CAPTURECOUNT, &count);
    pt_groups groups = {(int)count, group_named, self->plain};
    return pt_template_parse(task->replacement, is_text, &groups, &self->template, err);
}

void pt_pattern_free(pt_pattern **pattern) {
    if (!*pattern) return;
    pcre2_code_free((*pattern)->plain);
    pcre2_code_free((*pattern)->counted);
    pt_template_free(&(*pattern)->template);
    free(*pattern);
    *pattern = NULL;
}

bool pt_pattern_may_cut(const pt_pattern *pattern) {
    static const char *const marks[] = {"(*", "\\G", "\\K"};
    pt_string text = pattern->task->needle;
    for (int i = 0; i < PT_COUNT(marks); i++)
        if (memmem(text.bytes, (size_t)text.size, marks[i], 2)) return false;
    return true;
}

int64_t pt_pattern_steps(const pt_pattern *pattern, int64_t bytes) {
    return pt_times(STEPS_PER_BYTE + pattern->task->needle.size, bytes);
}

/* A repeat passes any number of bytes between two callouts. */
static int count_step(pcre2_callout_block *block, void *argument) {
    pt_matcher *self = argument;
    self->steps += 1 + llabs((int64_t)block->current_position - self->position) / BYTES_PER_STEP;
    self->position = (int64_t)block->current_position;
    return self->steps > self->most_steps ? PCRE2_ERROR_MATCHLIMIT : 0;
}

pt_matcher *pt_matcher_new(const pt_pattern *pattern, int64_t stack_size) {
    pt_matcher *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->pattern = pattern;
    self->data = pcre2_match_data_create_from_pattern(pattern->plain, NULL);
    self->context = pcre2_match_context_create(NULL);
    self->stack = pcre2_jit_stack_create(LEAST_STACK, (size_t)stack_size, NULL); /* NULL without JIT */
    if (!self->data || !self->context) {
        pt_matcher_free(&self);
        return NULL;
    }
    pcre2_jit_stack_assign(self->context, NULL, self->stack);
    pcre2_set_heap_limit(self->context, (uint32_t)(stack_size / PT_KIB));
    pcre2_set_match_limit(self->context, (uint32_t)pattern->task->regex_steps);
    pcre2_set_callout(self->context, count_step, self);
    return self;
}

void pt_matcher_free(pt_matcher **matcher) {
    if (!*matcher) return;
    pcre2_match_data_free((*matcher)->data);
    pcre2_match_context_free((*matcher)->context);
    pcre2_jit_stack_free((*matcher)->stack);
    free(*matcher);
    *matcher = NULL;
}

static bool append(pt_buffer *output, const uint8_t *bytes, int64_t size) {
    if (size > 0) pt_buffer_put(output, bytes, size);
    return !output->failed;
}

/* Groups from `groups` on, and those that are unset, are empty. */
static bool expand(const pt_template *template, const uint8_t *row, const PCRE2_SIZE *bounds, int groups,
                   pt_buffer *output) {
    for (const pt_template_item *item = template->items; item < template->items + template->count; item++) {
        if (!append(output, item->text.bytes, item->text.size)) return false;
        if (item->group < 0 || item->group >= groups) continue;
        const PCRE2_SIZE *group = bounds + 2 * item->group;
        if (group[0] != PCRE2_UNSET && !append(output, row + group[0], (int64_t)(group[1] - group[0]))) return false;
    }
    return true;
}

int pt_matcher_substitute(pt_matcher *self, const pt_stretch *stretch, pt_progress *progress, pt_buffer *output) {
    const pt_pattern *pattern = self->pattern;
    const pt_string row = stretch->row;
    const pcre2_code *code = row.size > PT_SHORT_ROW || stretch->goes_on ? pattern->counted : pattern->plain;
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(self->data);
    const uint32_t options = PCRE2_NO_UTF_CHECK | (stretch->goes_on ? PCRE2_PARTIAL_HARD : 0);
    const int64_t end = pt_min(stretch->stop, row.size);
    pcre2_set_offset_limit(self->context, (size_t)end);
    self->position = progress->at;
    self->steps = progress->steps;
    self->most_steps = stretch->most_steps;
    if (self->steps > self->most_steps) return PCRE2_ERROR_MATCHLIMIT;
    for (uint32_t again = 0; progress->at < stretch->stop && progress->taken < pattern->task->limit;) {
        int groups = pcre2_match(code, row.bytes, (size_t)row.size, (size_t)progress->at, options | again, self->data,
                                 self->context);
        if (groups == PCRE2_ERROR_NOMATCH || (groups > 0 && (int64_t)bounds[0] >= stretch->stop)) break;
        if (groups < 0) return groups;
        if (!append(output, row.bytes + progress->at, (int64_t)bounds[0] - progress->at) ||
            !expand(&pattern->template, row.bytes, bounds, groups, output))
            return PCRE2_ERROR_NOMEMORY;
        again = (int64_t)bounds[1] == pt_max((int64_t)bounds[0], progress->at) ? PCRE2_NOTEMPTY_ATSTART : 0;
        progress->at = (int64_t)bounds[1];
        progress->taken++;
    }
    if (!append(output, row.bytes + progress->at, end - progress->at)) return PCRE2_ERROR_NOMEMORY;
    progress->at = pt_max(progress->at, end);
    progress->steps = self->steps;
    return 0;
}

bool pt_pattern_explain(const pt_pattern *pattern, int failure, int64_t row, pt_error *err) {
    PCRE2_UCHAR words[128];
    pcre2_get_error_message(failure, words, sizeof words);
    if (failure == PCRE2_ERROR_MATCHLIMIT)
        pt_error_set(err, PT_E_LIMIT,
                     "the pattern passed its match limit of %" PRId64 " steps; simplify it, or raise regex_steps",
                     pattern->task->regex_steps);
    else if (failure == PCRE2_ERROR_JIT_STACKLIMIT || failure == PCRE2_ERROR_HEAPLIMIT)
        pt_error_set(err, PT_E_MEMORY,
                     "the pattern has too many places to go back to; make its repeats possessive, or raise memory");
    else
        pt_error_set(err, failure == PCRE2_ERROR_NOMEMORY ? PT_E_MEMORY : PT_E_LIMIT, "%s", (const char *)words);
    return pt_fail_in(err, "row %" PRId64, pattern->task->first_row + row);
}
#endif
