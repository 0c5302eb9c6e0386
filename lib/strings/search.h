/* Finds every place where a needle occurs, also where it overlaps itself, in linear time. */
#ifndef PT_STRINGS_SEARCH_H
#define PT_STRINGS_SEARCH_H

#include "lib/base/utf8.h"
#include "lib/strings/strings.h"

enum { PT_SEARCH_SLACK = 4 };

typedef struct pt_needle {
    pt_string span;
    bool is_text;     /* then an empty needle occurs before each character, and not each byte */
    int32_t *borders; /* NULL for a short needle; else for each of its prefixes, the longest that also ends it */
    int64_t (*sift)(const struct pt_needle *needle, const uint8_t *text, int64_t blocks, uint32_t *found);
} pt_needle;

/* The memory that a needle of this size takes. */
int64_t pt_needle_cost(int64_t size);
PT_MUST_USE bool pt_needle_init(pt_needle *needle, pt_string span, bool is_text, int kernel, pt_error *err);
void pt_needle_free(pt_needle *needle);

/* Lists the occurrences that lie in `text` and start before `starts`, and then UINT32_MAX. `found` has room for
 * `starts` + PT_SEARCH_SLACK. */
void pt_needle_find(const pt_needle *needle, pt_string text, int64_t starts, uint32_t *found);

#endif
