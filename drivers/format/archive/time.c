/* CF's units of time, such as "hours since 1800-1-1 00:00:0.0", in its calendars. All sums are in nanoseconds. */
#include <ctype.h>
#include <strings.h>

#include "drivers/format/archive/internal.h"

#define SECOND ((int64_t)1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

enum { MONTH = -1, YEAR = -2 }; /* have no one length */

typedef enum { MIXED, GREGORIAN, JULIAN, NO_LEAP, ALL_LEAP, DAYS_360, UNKNOWN } calendar_kind;

static calendar_kind calendar_named(const char *name) {
    static const char *const names[UNKNOWN][2] = {{"standard", "gregorian"}, {"proleptic_gregorian"}, {"julian"},
                                                  {"noleap", "365_day"},     {"all_leap", "366_day"}, {"360_day"}};
    if (!name) return MIXED;
    calendar_kind kind = MIXED;
    while (kind < UNKNOWN && strcasecmp(name, names[kind][0]) != 0 &&
           (!names[kind][1] || strcasecmp(name, names[kind][1]) != 0))
        kind++;
    return kind;
}

bool pt_time_has_origin(const char *units) {
    return units && strcasestr(units, " since ");
}

/* Or 0. */
static int64_t unit_named(const char *word, size_t length) {
    static const struct {
        const char *name;
        int64_t size;
    } units[] = {{"nanosecond", 1},
                 {"ns", 1},
                 {"microsecond", 1000},
                 {"microsec", 1000},
                 {"us", 1000},
                 {"millisecond", 1000000},
                 {"millisec", 1000000},
                 {"msec", 1000000},
                 {"ms", 1000000},
                 {"second", SECOND},
                 {"sec", SECOND},
                 {"s", SECOND},
                 {"minute", MINUTE},
                 {"min", MINUTE},
                 {"hour", HOUR},
                 {"hr", HOUR},
                 {"h", HOUR},
                 {"day", DAY},
                 {"d", DAY},
                 {"week", 7 * DAY},
                 {"month", MONTH},
                 {"year", YEAR},
                 {"yr", YEAR}};
    for (int i = 0; i < PT_COUNT(units); i++) {
        size_t own = strlen(units[i].name);
        bool plural = length == own + 1 && tolower((unsigned char)word[own]) == 's';
        if ((length == own || plural) && !strncasecmp(word, units[i].name, own)) return units[i].size;
    }
    return 0;
}

static int64_t leap_years_before(calendar_kind kind, int64_t year) {
    year += 400000000 - 1; /* whole cycles, so that division rounds down */
    return kind == NO_LEAP    ? 0
           : kind == ALL_LEAP ? year
           : kind == JULIAN   ? year / 4
                              : year / 4 - year / 100 + year / 400;
}

/* From a start that is the calendar's own. Month 13 is the next year's first. */
static int64_t days_before(calendar_kind kind, int64_t year, int64_t month) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (kind == DAYS_360) return 360 * year + 30 * (month - 1);
    return 365 * year + before[month - 1] + leap_years_before(kind, year + (month > 2));
}

static bool number_day(calendar_kind kind, int64_t year, int64_t month, int64_t day, int64_t *number) {
    if (month < 1 || month > 12 || day < 1 || (kind != GREGORIAN && kind <= JULIAN && year == 0)) return false;
    year += year < 0 && (kind == MIXED || kind == JULIAN);
    *number = day;
    if (kind == MIXED) {
        int64_t date = year * 10000 + month * 100 + day;
        if (date > 15821004 && date < 15821015) return false;
        kind = date < 15821015 ? JULIAN : GREGORIAN;
        if (kind == JULIAN) *number += days_before(GREGORIAN, 1582, 10) + 15 - (days_before(JULIAN, 1582, 10) + 5);
    }
    *number += days_before(kind, year, month);
    return day <= days_before(kind, year, month + 1) - days_before(kind, year, month);
}

static bool take(const char **text, const char *word) {
    bool there = !strncasecmp(*text, word, strlen(word));
    if (there) *text += strlen(word);
    return there;
}

/* Up to `most` digits, or -1 where there are none. */
static int64_t take_number(const char **text, int most) {
    int64_t number = isdigit((unsigned char)**text) ? 0 : -1;
    while (most-- && isdigit((unsigned char)**text)) number = 10 * number + *(*text)++ - '0';
    return number;
}

static bool take_clock(const char **text, int64_t *time) {
    int64_t hour = take_number(text, 2), minute = take(text, ":") ? take_number(text, 2) : 0;
    int64_t second = take(text, ":") ? take_number(text, 2) : 0;
    *time = hour * HOUR + minute * MINUTE + second * SECOND;
    if (take(text, "."))
        for (int64_t place = SECOND / 10; isdigit((unsigned char)**text); place /= 10)
            *time += place * take_number(text, 1);
    return hour >= 0 && minute >= 0 && minute < 60 && second >= 0 && second < 60 && *time <= DAY;
}

static bool take_zone(const char **text, int64_t *time) {
    *text += strspn(*text, " ");
    if (take(text, "Z") || take(text, "UTC") || take(text, "GMT")) *text += strspn(*text, " ");
    if (!**text) return true;
    int sign = **text == '-' ? -1 : 1;
    *text += **text == '-' || **text == '+';
    int64_t hours = take_number(text, strspn(*text, "0123456789") == 3 ? 1 : 2);
    *text += **text == ':';
    int64_t minutes = pt_max(0, take_number(text, 2));
    *time -= sign * (hours * HOUR + minutes * MINUTE);
    return hours >= 0 && hours < 24 && minutes < 60;
}

static bool parse_origin(const char *text, calendar_kind kind, pt_int128 *origin) {
    text += strspn(text, " ");
    int sign = take(&text, "-") ? -1 : 1;
    int64_t year = take_number(&text, 7), month = take(&text, "-") ? take_number(&text, 2) : 1;
    int64_t day = take(&text, "-") ? take_number(&text, 2) : 1, number, time = 0;
    text += strspn(text, " Tt_");
    if (year < 0 || !number_day(kind, sign * year, month, day, &number) ||
        (isdigit((unsigned char)*text) && !take_clock(&text, &time)) || !take_zone(&text, &time))
        return false;
    *origin = (pt_int128)number * DAY + time;
    return !text[strspn(text, " ")];
}

static bool parse(const char *units, const char *calendar, int64_t *unit, pt_int128 *origin, pt_error *err) {
    const char *word = units + strspn(units, " "), *since = word + strcspn(word, " ");
    *unit = unit_named(word, (size_t)(since - word));
    since += strspn(since, " ");
    if (calendar_named(calendar) == UNKNOWN)
        return pt_fail(err, PT_E_UNSUPPORTED, "the calendar '%.40s' is not known", calendar);
    return (*unit && take(&since, "since") && parse_origin(since, calendar_named(calendar), origin)) ||
           pt_fail(err, PT_E_UNSUPPORTED, "'%.80s' is no unit of time since a date of the calendar '%s'", units,
                   calendar ? calendar : "standard");
}

/* From October 1582 on, two calendars are one. */
static bool is_gregorian(pt_time_scale scale) {
    int64_t unit;
    pt_int128 origin;
    pt_error ignored;
    return calendar_named(scale.calendar) <= GREGORIAN &&
           parse(scale.units, scale.calendar, &unit, &origin, &ignored) &&
           origin >= (pt_int128)(days_before(GREGORIAN, 1582, 10) + 15) * DAY;
}

bool pt_time_same_calendar(pt_time_scale a, pt_time_scale b) {
    calendar_kind kind = calendar_named(a.calendar);
    if (kind != calendar_named(b.calendar)) return is_gregorian(a) && is_gregorian(b);
    return kind != UNKNOWN || !strcasecmp(a.calendar, b.calendar);
}

bool pt_time_relate(pt_time_scale from, pt_time_scale to, pt_recipe *recipe, pt_error *err) {
    int64_t unit, new_unit;
    pt_int128 origin, new_origin;
    if (!parse(from.units, from.calendar, &unit, &origin, err) ||
        !parse(to.units, to.calendar, &new_unit, &new_origin, err))
        return false;
    if (unit == new_unit && origin == new_origin) return true;
    if (unit < 0 || new_unit < 0) return pt_fail(err, PT_E_MISMATCH, "months and years have no one length");
    /* In lowest terms, so that a `new_unit` of 1 tells that whole numbers stay whole. */
    pt_int128 shift = origin - new_origin, divisor = unit, terms[] = {new_unit, shift < 0 ? -shift : shift};
    for (int i = 0; i < PT_COUNT(terms); i++) {
        while (terms[i]) {
            pt_int128 rest = divisor % terms[i];
            divisor = terms[i];
            terms[i] = rest;
        }
    }
    recipe->unit = unit / divisor;
    recipe->shift = shift / divisor;
    recipe->new_unit = new_unit / divisor;
    return true;
}
