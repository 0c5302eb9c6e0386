/* A regular expression with its replacement, and what a thread needs to apply them as Python's re.sub does. */
#ifndef PT_STRINGS_PATTERN_H
#define PT_STRINGS_PATTERN_H

#include "lib/base/buffer.h"
#include "lib/strings/strings.h"

typedef struct pt_pattern pt_pattern;
typedef struct pt_matcher pt_matcher;

/* A row up to this size is matched without counting its steps, which is faster. */
enum { PT_SHORT_ROW = 1024 };

PT_MUST_USE bool pt_pattern_compile(const pt_strings_task *task, bool is_text, pt_pattern **pattern, pt_error *err);
void pt_pattern_free(pt_pattern **pattern);
/* Whether a search may start anywhere between two matches, and find the same next one. */
bool pt_pattern_may_cut(const pt_pattern *pattern);
/* The steps that so many bytes may take, beside the match limit. */
int64_t pt_pattern_steps(const pt_pattern *pattern, int64_t bytes);

/* NULL when out of memory. */
pt_matcher *pt_matcher_new(const pt_pattern *pattern, int64_t stack_size);
void pt_matcher_free(pt_matcher **matcher);

/* How far a row has been dealt with. */
typedef struct {
    int64_t at, taken, steps;
} pt_progress;

typedef struct {
    pt_string row;
    bool goes_on; /* `row` is only its start, and it is a failure to need more */
    int64_t stop; /* matches start before this; one past the row's size allows one at its end */
    int64_t most_steps;
} pt_stretch;

/* Adds a stretch's replaced text to `output`. Returns 0, or a failure for pt_pattern_explain. */
int pt_matcher_substitute(pt_matcher *matcher, const pt_stretch *stretch, pt_progress *progress, pt_buffer *output);
/* Always false. */
bool pt_pattern_explain(const pt_pattern *pattern, int failure, int64_t row, pt_error *err);

#endif
