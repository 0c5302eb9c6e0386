/* A replacement as Python's re.sub reads it: text with escapes, and groups such as \1 and \g<name>. */
#ifndef PT_STRINGS_TEMPLATE_H
#define PT_STRINGS_TEMPLATE_H

#include "lib/strings/strings.h"

typedef struct {
    pt_string text;
    int group; /* that follows the text, or -1 */
} pt_template_item;

typedef struct {
    pt_template_item *items;
    int64_t count;
    uint8_t *bytes;
} pt_template;

typedef struct {
    int count;
    int (*named)(const void *pattern, const char *name); /* negative where there is none */
    const void *pattern;
} pt_groups;

/* Free it on failure too. */
PT_MUST_USE bool pt_template_parse(pt_string text, bool is_text, const pt_groups *groups, pt_template *template,
                                   pt_error *err);
void pt_template_free(pt_template *template);

/* Always false: quotes a malformed pattern or replacement, with a mark before the byte `at`. */
bool pt_fail_at(const char *noun, pt_string text, int64_t at, const char *cause, pt_error *err);

#endif
