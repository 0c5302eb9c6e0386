#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { LONGEST_OPTION = 255 };

bool has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words && length ? strstr(words, word) : NULL; at; at = strstr(at + 1, word))
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
    return false;
}

bool parse_integer(const char *text, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return end > text && !*end && !errno;
}

const char *flag_value_at(const invocation *call, const char *name, int index) {
    for (int i = 0; i < call->flag_count; i++)
        if (!strcmp(call->flags[i].name, name) && index-- == 0) return call->flags[i].value;
    return NULL;
}

const char *flag_value(const invocation *call, const char *name) {
    return flag_value_at(call, name, 0);
}

void collect_options(const invocation *call, const char *library_call, const char *except, char text[OPTION_TEXT]) {
    *text = '\0';
    for (const flag *given = call->flags; given < call->flags + call->flag_count; given++) {
        flag_kind kind;
        if (!find_flag(given->name, &kind) || !kind.library_call || strcmp(kind.library_call, library_call) != 0 ||
            has_word(except, given->name))
            continue;
        size_t used = strlen(text);
        char quote = strchr(given->value, '"') ? '\'' : '"';
        snprintf(text + used, OPTION_TEXT - used, "%s=%c%s%c ", given->name, quote, kind.values ? given->value : "on",
                 quote);
    }
}

static bool takes(const invocation *call, const char *name) {
    return has_word(common_flags, name) || has_word(call->command->flags, name);
}

/* How many letters two words share at their starts and ends. */
static size_t likeness(const char *a, const char *b) {
    size_t a_length = strlen(a), b_length = strlen(b), shorter = a_length < b_length ? a_length : b_length, front = 0,
           back = 0;
    while (front < shorter && a[front] == b[front]) front++;
    while (front + back < shorter && a[a_length - 1 - back] == b[b_length - 1 - back]) back++;
    return front + back;
}

static bool refuse_flag(invocation *call, const char *name) {
    char candidate[32], nearest[32] = "help";
    for (int i = 0; flag_name_at(i, candidate); i++)
        if (takes(call, candidate) && likeness(candidate, name) > likeness(nearest, name))
            memcpy(nearest, candidate, sizeof nearest);
    if (2 * likeness(nearest, name) < strlen(name))
        return wrong_call(call, "%s has no flag --%s", call->command->name, name);
    return wrong_call(call, "%s has no flag --%s; the nearest is --%s", call->command->name, name, nearest);
}

static bool is_flag(const char *word) {
    return !strncmp(word, "--", 2);
}

/* Takes --name, --name=value or --name value, and moves `*words` to the last word used. */
static bool take_flag(invocation *call, char ***words) {
    char *name = **words + 2, *equals = strchr(name, '=');
    const char *value = equals ? equals + 1 : NULL;
    if (equals) *equals = '\0';
    for (char *mark = strchr(name, '_'); mark; mark = strchr(mark, '_')) *mark = '-';
    flag_kind kind;
    if (!takes(call, name) || !find_flag(name, &kind)) return refuse_flag(call, name);
    bool repeats = !strcmp(name, "var") &&
                   (has_word("info dump reduce copy", call->command->name) || call->command->run == run_strings);
    if (flag_value(call, name) && !repeats) return wrong_call(call, "--%s is given twice", name);
    if (call->flag_count == MAX_FLAGS) return wrong_call(call, "more flags than the limit of %d", MAX_FLAGS);
    if (!kind.values && value) return wrong_call(call, "--%s takes no value", name);
    bool is_any_text = kind.values && !strcmp(kind.values, "TEXT");
    if (kind.values && !value && (*words)[1] && (is_any_text || !is_flag((*words)[1]))) value = *++*words;
    if (kind.values && !value && !strcmp(name, "stats")) value = "-";
    if (kind.values && (!value || (!*value && !is_any_text)))
        return wrong_call(call, "--%s needs a value: %s", name, kind.values);
    if (kind.library_call && value && (strlen(value) > LONGEST_OPTION || (strchr(value, '"') && strchr(value, '\''))))
        return wrong_call(call, "the value of --%s is too long, or has both kinds of quotes", name);
    call->flags[call->flag_count++] = (flag){name, value ? value : ""};
    return true;
}

static int count_words(const char *text) {
    int count = 1;
    for (; *text; text++) count += *text == ' ';
    return count;
}

/* Where the source is only read, an operand too many means that it is several files. */
static bool takes_many(const invocation *call) {
    const char *name = call->command->name;
    return has_word("info dump verify copy reduce", name) || !strcmp(name, "bench read") ||
           !strcmp(name, "bench reduce") || !strcmp(name, "bench split") || call->command->run == run_strings;
}

static bool add_source(invocation *call, const char *word) {
    const char **source = &call->operands[has_word(call->command->name, "reduce")];
    const char **last = &call->operands[call->operand_count - 1];
    char *joined;
    if (asprintf(&joined, "%s\n%s", *source, source == last ? word : *last) < 0) return fail(call, "out of memory");
    free(call->sources);
    *last = word;
    *source = call->sources = joined;
    return true;
}

static bool take_words(invocation *call, char **words) {
    int wanted = count_words(call->command->operands);
    for (bool flags_ended = false; *words; words++) {
        if (!flags_ended && !strcmp(*words, "--")) {
            flags_ended = true;
        } else if (!flags_ended && is_flag(*words)) {
            if (!take_flag(call, &words)) return false;
        } else if ((call->operand_count == wanted && !takes_many(call)) || (!flags_ended && **words == '-')) {
            return wrong_call(call, "unexpected '%s'; usage: pantile %s %s", *words, call->command->name,
                              call->command->operands);
        } else if (call->operand_count == wanted) {
            if (!add_source(call, *words)) return false;
        } else {
            call->operands[call->operand_count++] = *words;
        }
    }
    return call->operand_count == wanted ||
           wrong_call(call, "usage: pantile %s %s", call->command->name, call->command->operands);
}

/* Finds the command that the first words name, and moves past them. */
static const command *take_command(char ***words) {
    const command *candidate;
    for (int i = 0; **words && (candidate = command_at(i)); i++) {
        size_t length = strcspn(candidate->name, " ");
        const char *second = candidate->name[length] ? candidate->name + length + 1 : NULL;
        if (strlen(**words) != length || strncmp(**words, candidate->name, length) != 0) continue;
        if (second && (!(*words)[1] || strcmp((*words)[1], second) != 0)) continue;
        *words += second ? 2 : 1;
        return candidate;
    }
    return NULL;
}

bool parse_arguments(invocation *call, int argc, char **argv) {
    char **words = argv + 1;
    bool wants_help = argc > 1 && !strcmp(*words, "help");
    words += wants_help;
    for (char **word = words; *word && strcmp(*word, "--") != 0; word++)
        wants_help = wants_help || !strcmp(*word, "--help") || !strcmp(*word, "-h");
    call->command = take_command(&words);
    if (wants_help || argc < 2) {
        if (call->rank == 0 && call->command) print_help(call->command);
        if (call->rank == 0 && !call->command) print_overview(wants_help ? stdout : stderr);
        call->exit_status = wants_help ? 0 : EXIT_WRONG_CALL;
        return false;
    }
    if (call->command) return take_words(call, words);
    if (!strcmp(*words, "bench"))
        return wrong_call(call, "bench needs a workload: checkpoint, write, read, reduce or split");
    if (!strcmp(*words, "strings")) return wrong_call(call, "strings needs a kernel: split, count or replace");
    if (strcmp(*words, "--version") != 0) return wrong_call(call, "there is no command '%s'", *words);
    if (call->rank == 0) printf("pantile %s\n", pantile_version());
    return false;
}
