#include "lib/strings/template.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/strings/search.h"

enum { QUOTED = 40, LONGEST_NAME = 128, NO_GROUP = -1 };

typedef struct {
    pt_string text;
    int64_t at;
    bool is_text;
    const pt_groups *groups;
    uint8_t *out;
} parser;

bool pt_fail_at(const char *noun, pt_string text, int64_t at, const char *cause, pt_error *err) {
    int64_t from = pt_max(0, at - QUOTED), to = pt_min(text.size, at + QUOTED);
    while (from < at && pt_utf8_continues(text.bytes[from])) from++;
    while (to > at && to < text.size && pt_utf8_continues(text.bytes[to])) to--;
    return pt_fail(err, PT_E_ARGUMENT, "the %s is malformed at byte %" PRId64 ": %s: %s%.*s <-- HERE %.*s%s", noun, at,
                   cause, from ? "..." : "", (int)(at - from), (const char *)text.bytes + from, (int)(to - at),
                   (const char *)text.bytes + at, to < text.size ? "..." : "");
}

static bool refuse(const parser *self, const char *cause, pt_error *err) {
    return pt_fail_at("replacement", self->text, self->at, cause, err);
}

/* Takes up to `most` digits, and returns their number. */
static int take_digits(parser *self, int base, int most, int *value) {
    int count = 0;
    for (*value = 0; count < most && self->at < self->text.size; count++, self->at++) {
        int digit = self->text.bytes[self->at] - '0';
        if (digit < 0 || digit >= base) break;
        *value = *value * base + digit;
    }
    return count;
}

static bool check_group(const parser *self, int group, pt_error *err) {
    return (group >= 0 && group <= self->groups->count) || refuse(self, "the pattern has no such group", err);
}

/* After \g. */
static bool take_name(parser *self, int *group, pt_error *err) {
    const uint8_t *open = self->text.bytes + self->at, *close = memchr(open, '>', (size_t)(self->text.size - self->at));
    if (!close || *open != '<' || close == open + 1) return refuse(self, "\\g needs a <name> or a <number>", err);
    char name[LONGEST_NAME + 1] = "";
    memcpy(name, open + 1, (size_t)pt_min(close - open - 1, LONGEST_NAME));
    self->at++;
    if (take_digits(self, 10, 9, group) != close - open - 1) *group = self->groups->named(self->groups->pattern, name);
    self->at = close + 1 - self->text.bytes;
    return check_group(self, *group, err);
}

/* Three octal digits, or fewer that start with 0, are a character. Others number a group. */
static bool take_number(parser *self, int *group, pt_error *err) {
    int64_t start = self->at;
    int code;
    if (take_digits(self, 8, 3, &code) < 3 && self->text.bytes[start] != '0') {
        self->at = start;
        take_digits(self, 10, 2, group);
        return check_group(self, *group, err);
    }
    if (code > UINT8_MAX) return refuse(self, "an octal escape is at most \\377", err);
    bool takes_two = self->is_text && code >= 0x80;
    if (takes_two) *self->out++ = (uint8_t)(0xC0 | code >> 6);
    *self->out++ = (uint8_t)(takes_two ? 0x80 | (code & 0x3F) : code);
    return true;
}

/* After a backslash. */
static bool take_escape(parser *self, int *group, pt_error *err) {
    static const char letters[] = "abfnrtv\\", meanings[] = "\a\b\f\n\r\t\v\\";
    if (self->at == self->text.size) return refuse(self, "it ends in a backslash", err);
    uint8_t byte = self->text.bytes[self->at];
    if (byte >= '0' && byte <= '9') return take_number(self, group, err);
    self->at++;
    if (byte == 'g') return take_name(self, group, err);
    const char *known = memchr(letters, byte, sizeof letters - 1);
    if (!known && (byte | ' ') >= 'a' && (byte | ' ') <= 'z') return refuse(self, "there is no such escape", err);
    if (!known) *self->out++ = '\\';
    *self->out++ = known ? (uint8_t)meanings[known - letters] : byte;
    return true;
}

bool pt_template_parse(pt_string text, bool is_text, const pt_groups *groups, pt_template *template, pt_error *err) {
    size_t items = 1;
    for (int64_t i = 0; i < text.size; i++) items += text.bytes[i] == '\\';
    *template = (pt_template){calloc(items, sizeof(pt_template_item)), 0, malloc((size_t)text.size + 1)};
    if (!template->items || !template->bytes) return pt_fail_memory(err);
    parser self = {text, 0, is_text, groups, template->bytes};
    while (self.at < text.size) {
        pt_template_item *item = &template->items[template->count++];
        *item = (pt_template_item){{self.out, 0}, NO_GROUP};
        while (self.at < text.size && item->group == NO_GROUP) {
            uint8_t byte = text.bytes[self.at++];
            if (byte != '\\')
                *self.out++ = byte;
            else if (!take_escape(&self, &item->group, err))
                return false;
        }
        item->text.size = self.out - item->text.bytes;
    }
    return true;
}

void pt_template_free(pt_template *template) {
    free(template->items);
    free(template->bytes);
    *template = (pt_template){0};
}
