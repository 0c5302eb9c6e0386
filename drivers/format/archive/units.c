/* Units that differ only in spelling, such as "m s-1" and "meters/second". Nothing is scaled, and nothing cancels,
 * since "kg kg-1" is not "mol mol-1". */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/archive/internal.h"

enum { MOST_FACTORS = 8, LONGEST_SYMBOL = 24 };

typedef struct {
    char symbol[LONGEST_SYMBOL];
    long power;
} factor;

/* A symbol, and names for it in any case, which may also end in "s". */
static const char *const synonyms[][7] = {
    {"K", "kelvin", "degK", "deg_K", "degree_K", "degrees_K"},
    {"degC", "celsius", "deg_C", "degree_C", "degrees_C", "degree_Celsius", "degrees_Celsius"},
    {"degrees_north", "degree_north", "degree_N", "degrees_N", "degreeN", "degreesN"},
    {"degrees_east", "degree_east", "degree_E", "degrees_E", "degreeE", "degreesE"},
    {"degree", "degree"},
    {"m", "meter", "metre"},
    {"km", "kilometer", "kilometre"},
    {"cm", "centimeter", "centimetre"},
    {"mm", "millimeter", "millimetre"},
    {"s", "second", "sec"},
    {"min", "minute"},
    {"h", "hour", "hr"},
    {"d", "day"},
    {"g", "gram"},
    {"kg", "kilogram"},
    {"mol", "mole"},
    {"Pa", "pascal"},
    {"hPa", "hectopascal", "millibar"},
    {"W", "watt"},
    {"J", "joule"},
    {"N", "newton"},
    {"%", "percent"},
};

static const char *symbol_for(const char *word) {
    if (!strcmp(word, "mbar")) return "hPa";
    for (int i = 0; i < PT_COUNT(synonyms); i++) {
        for (int k = 1; k < PT_COUNT(*synonyms) && synonyms[i][k]; k++) {
            size_t length = strlen(synonyms[i][k]);
            if (!strncasecmp(word, synonyms[i][k], length) && (!word[length] || !strcmp(word + length, "s")))
                return synonyms[i][0];
        }
    }
    return word;
}

static bool take_factor(const char **text, factor *f) {
    char word[LONGEST_SYMBOL], *end;
    int length = 0;
    while (isalpha((unsigned char)(*text)[length]) || (*text)[length] == '_' || (*text)[length] == '%') length++;
    if (!length || length >= LONGEST_SYMBOL) return false;
    snprintf(word, sizeof word, "%.*s", length, *text);
    snprintf(f->symbol, sizeof f->symbol, "%s", symbol_for(word));
    const char *mark = *text + length, *power = mark + (*mark == '^' ? 1 : !strncmp(mark, "**", 2) ? 2 : 0);
    bool has_power = isdigit((unsigned char)power[*power == '-']);
    f->power = has_power ? strtol(power, &end, 10) : 1;
    *text = has_power ? end : mark;
    return f->power > -10 && f->power < 10;
}

static int compare_factors(const void *first, const void *second) {
    const factor *a = first, *b = second;
    int order = strcmp(a->symbol, b->symbol);
    return order ? order : pt_compare(a->power, b->power);
}

/* False for anything but a plain product. People disagree on what "W/m2 K" means. */
static bool factorise(const char *text, factor factors[MOST_FACTORS]) {
    bool divides = false;
    text += strspn(text, " ");
    if (!strncmp(text, "1/", 2)) text++;
    for (factor *f = factors; *text; f++) {
        if (f == factors + MOST_FACTORS || (divides && *text != '/')) return false;
        divides = *text == '/';
        if (divides || (f > factors && strchr(".*", *text))) text += 1 + strspn(text + 1, " ");
        if (!take_factor(&text, f)) return false;
        if (divides) f->power = -f->power;
        text += strspn(text, " ");
    }
    qsort(factors, MOST_FACTORS, sizeof *factors, compare_factors);
    return true;
}

bool pt_units_same(const char *a, const char *b) {
    factor mine[MOST_FACTORS] = {0}, theirs[MOST_FACTORS] = {0};
    if (!strcmp(a, b)) return true;
    bool same = factorise(a, mine) && factorise(b, theirs);
    for (int i = 0; same && i < MOST_FACTORS; i++) same = !compare_factors(&mine[i], &theirs[i]);
    return same;
}
