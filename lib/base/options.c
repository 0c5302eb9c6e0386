#include "lib/base/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "lib/base/numbers.h"
#include "lib/base/text.h"

#define BLANKS " \t\r\n"

/* The position of `word` among the words between bars, or -1. */
static int64_t find_choice(const char *choices, const char *word) {
    for (int64_t index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && !strncasecmp(choices, word, length)) return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

/* Digits are read by hand because strtod follows the program's locale. Returns what follows, without blanks. */
static const char *take_decimal(const char *text, double *value) {
    double place = 1;
    for (*value = 0; isdigit((unsigned char)*text); text++) *value = *value * 10 + (*text - '0');
    if (*text == '.')
        for (text++; isdigit((unsigned char)*text); text++) *value += (*text - '0') * (place /= 10);
    return text + strspn(text, BLANKS);
}

/* 1G, 1GB and 1GiB are the same. */
static bool parse_size(const char *text, int64_t *size) {
    double value;
    if (!isdigit((unsigned char)*text)) return false;
    int64_t unit = find_choice("||b|k|kb|kib|m|mb|mib|g|gb|gib|t|tb|tib", take_decimal(text, &value));
    if (unit < 0) return false;
    value *= (double)((int64_t)1 << (10 * (unit / 3)));
    *size = value < (double)PT_HUGE ? (int64_t)value : PT_HUGE;
    return true;
}

/* Such as 90s, 1.5h, 1h30m or "7 days". Only 0 needs no unit, and M is refused, since it may mean months. */
static bool parse_duration(const char *text, int64_t *milliseconds) {
    static const struct {
        const char *names;
        double seconds;
    } units[] = {{"ms", 1e-3},
                 {"s|sec|secs|second|seconds", 1},
                 {"m|min|mins|minute|minutes", 60},
                 {"h|hr|hrs|hour|hours", 3600},
                 {"d|day|days", 86400},
                 {"w|week|weeks", 604800}};
    double total = 0;
    if (!strcmp(text, "0")) text = "0s";
    do {
        double value;
        char word[16] = "";
        if (!isdigit((unsigned char)*text)) return false;
        text = take_decimal(text, &value);
        size_t length = strcspn(text, "0123456789" BLANKS);
        pt_text_append(word, sizeof word, "%.*s", (int)length, text);
        int unit = 0;
        while (unit < PT_COUNT(units) && find_choice(units[unit].names, word) < 0) unit++;
        if (unit == PT_COUNT(units) || !strcmp(word, "M")) return false;
        total += 1000 * value * units[unit].seconds;
        text += length + strspn(text + length, BLANKS);
    } while (*text);
    *milliseconds = total < (double)PT_HUGE ? (int64_t)(total + 0.5) : PT_HUGE;
    return true;
}

/* Takes 16,94,192 and also (16, 94, 192), [16,94,192] and 16x94x192. */
static bool parse_list(const pt_option *option, const char *text, pt_option_list *list) {
    *list = (pt_option_list){.count = PT_NONE};
    if (!strcasecmp(text, "none")) return strstr(option->values, "none") != NULL;
    list->count = 0;
    text += *text == '(' || *text == '[';
    while (*text && strcmp(text, ")") != 0 && strcmp(text, "]") != 0) {
        int64_t value;
        if (list->count == PT_MAX_DIMS || !pt_text_integer(&text, &value)) return false;
        if (value < option->least || value > option->most) return false;
        list->at[list->count++] = value;
        text += *text == ',' || *text == 'x';
    }
    return true;
}

static bool parse_value(const pt_option *option, const char *text, void *field) {
    int64_t *number = field;
    if (!strcasecmp(text, "auto") && !strcmp(option->initial, "auto")) {
        *number = pt_max(PT_AUTO, find_choice(option->values, "auto"));
        return true;
    }
    switch (option->kind) {
    case PT_OPTION_COUNT:
        return pt_text_integer(&text, number) && !*text && *number >= option->least && *number <= option->most;
    case PT_OPTION_SIZE: return parse_size(text, number) && *number >= option->least && *number <= option->most;
    case PT_OPTION_DURATION: return parse_duration(text, number);
    case PT_OPTION_CHOICE: *number = find_choice(option->values, text); return *number >= 0;
    case PT_OPTION_SWITCH: *number = find_choice("off|on|false|true|no|yes|0|1", text) % 2; return *number >= 0;
    case PT_OPTION_LIST: return parse_list(option, text, field);
    default: return strncpy(field, text, PT_OPTION_TEXT) != NULL;
    }
}

static bool set_option(pt_options *options, const pt_option *option, const char *value, pt_error *err) {
    if (strlen(value) >= PT_OPTION_TEXT)
        return pt_fail(err, PT_E_ARGUMENT, "the value of %s is longer than %d bytes", option->key, PT_OPTION_TEXT - 1);
    if (parse_value(option, value, (char *)options + option->offset)) return true;
    pt_error_set(err, PT_E_ARGUMENT, "%s=%s is not valid: expected ", option->key, value);
    char *text = err->text;
    if (option->kind == PT_OPTION_COUNT)
        pt_text_append(text, sizeof err->text, "a whole number from %" PRId64 " to %" PRId64, option->least,
                       option->most);
    else if (option->kind == PT_OPTION_LIST)
        pt_text_append(text, sizeof err->text, "%s with up to %d numbers, each at least %" PRId64, option->values,
                       PT_MAX_DIMS, option->least);
    else
        pt_text_append(text, sizeof err->text, "%s",
                       option->kind == PT_OPTION_SIZE       ? "a size such as 256MiB"
                       : option->kind == PT_OPTION_DURATION ? "a duration such as 90s, 30m, 12h or 7d"
                                                            : option->values);
    return false;
}

static const pt_option *find_option(const char *key, pt_option_scope scope, pt_error *err) {
    const pt_option *nearest = pt_option_at(0), *option;
    for (int i = 1; (option = pt_option_at(i)); i++)
        if (pt_text_distance(key, option->key) < pt_text_distance(key, nearest->key)) nearest = option;
    if (strcmp(nearest->key, key) != 0) {
        pt_error_set(err, PT_E_ARGUMENT, "unknown option '%s'; the nearest is '%s'", key, nearest->key);
        return NULL;
    }
    if (nearest->scopes & scope) return nearest;
    unsigned usual = nearest->scopes % PT_FOR_REPACK; /* the later calls only borrow the options of these */
    const char *owner = pt_option_calls(1 << (31 - __builtin_clz(usual ? usual : nearest->scopes)));
    const char *caller = pt_option_calls(scope);
    pt_error_set(err, PT_E_ARGUMENT, "the option '%s' belongs to pantile_%.*s, not to pantile_%.*s", key,
                 (int)strcspn(owner, ","), owner, (int)strcspn(caller, ","), caller);
    return NULL;
}

/* Cuts the next value out of the text at `*cursor`. */
static char *take_value(char **cursor) {
    char *value = *cursor, *end;
    if (*value == '"' || *value == '\'') {
        end = strchr(value + 1, *value);
        if (!end) return NULL;
        value++;
    } else {
        end = value + strcspn(value, BLANKS);
    }
    *cursor = end + (*end != '\0');
    *end = '\0';
    return value;
}

static bool parse_pairs(pt_options *options, char *cursor, pt_option_scope scope, pt_error *err) {
    while (*(cursor += strspn(cursor, BLANKS))) {
        char *key = cursor;
        size_t length = strcspn(key, "=" BLANKS);
        cursor += length + strspn(key + length, BLANKS);
        bool has_value = *cursor == '=';
        key[length] = '\0';
        for (char *dash = strchr(key, '-'); dash; dash = strchr(dash, '-')) *dash = '_';
        const pt_option *option = find_option(key, scope, err);
        if (!option) return false;
        if (!has_value)
            return pt_fail(err, PT_E_ARGUMENT, "the option '%s' needs a value: %s=%s", key, key, option->values);
        cursor += 1 + strspn(cursor + 1, BLANKS);
        const char *value = take_value(&cursor);
        if (!value) return pt_fail(err, PT_E_ARGUMENT, "the value of '%s' has no closing quote", key);
        if (!set_option(options, option, value, err)) return false;
    }
    return true;
}

bool pt_options_parse(pt_options *options, const char *text, pt_option_scope scope, pt_error *err) {
    if (!text) return true;
    char *copy = strdup(text);
    bool ok = copy ? parse_pairs(options, copy, scope, err) : pt_fail_memory(err);
    free(copy);
    return ok;
}

void pt_options_default(pt_options *options) {
    memset(options, 0, sizeof *options);
    const pt_option *option;
    for (int i = 0; (option = pt_option_at(i)); i++)
        parse_value(option, option->initial, (char *)options + option->offset);
}

bool pt_options_from_environment(pt_options *options, pt_error *err) {
    const pt_option *option;
    for (int i = 0; (option = pt_option_at(i)); i++) {
        char name[64];
        snprintf(name, sizeof name, "PANTILE_%s", option->key);
        for (char *letter = name; *letter; letter++)
            if (*letter >= 'a') *letter = (char)(*letter - 'a' + 'A');
        const char *value = option->scopes & PT_FOR_INIT ? getenv(name) : NULL;
        if (value && *value && !set_option(options, option, value, err)) return pt_fail_in(err, "%s", name);
    }
    return true;
}
