#include "lib/table/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "lib/base/numbers.h"
#include "lib/base/utf8.h"

/* The unit of a time, timestamp or duration, as its digits after the point. */
static int unit_digits(const char *format) {
    return format[2] == 'm' ? 3 : format[2] == 'u' ? 6 : format[2] == 'n' ? 9 : 0;
}

static const char *unit_name(const char *format) {
    static const char *const names[] = {"s", "ms", "us", "ns"};
    return names[unit_digits(format) / 3];
}

static const char *zone_of(const char *format) {
    return strchr(format, ':') ? strchr(format, ':') + 1 : "";
}

static int decimal_scale(const char *format) {
    return strchr(format, ',') ? (int)pt_clamp(strtol(strchr(format, ',') + 1, NULL, 10), -999, 999) : 0;
}

#define SAY(...) pt_text_append(phrase->text, sizeof phrase->text, __VA_ARGS__)

static void describe_leaf(pt_phrase *phrase, const pt_field *field) {
    const char *format = field->format;
    pt_form form = pt_field_form(field);
    if (form.kind == PT_FORM_OTHER)
        SAY("%s'%s'", field->dictionary ? "dictionary by " : "", format);
    else if (form.kind == PT_FORM_BYTES || form.kind == PT_FORM_VIEWS)
        SAY("%s", strpbrk(format, "uU") ? "string" : "binary");
    else if (*format == 'w')
        SAY("binary[%" PRId64 "]", form.width);
    else if (*format == 'd')
        SAY("decimal(%ld, %d)", strtol(format + 2, NULL, 10), decimal_scale(format));
    else if (*format != 't')
        SAY("%s", *format == 'n' ? "null" : pt_type_name(pt_field_number_type(field)));
    else if (format[1] == 'd' || format[1] == 'i')
        SAY("%s", format[1] == 'd' ? "date" : "interval");
    else
        SAY("%s[%s%s%s]",
            format[1] == 's'   ? "timestamp"
            : format[1] == 't' ? "time"
                               : "duration",
            unit_name(format), *zone_of(format) ? ", " : "", zone_of(format));
}

static void describe(pt_phrase *phrase, const pt_field *field) {
    pt_form_kind kind = pt_field_form(field).kind;
    if (kind < PT_FORM_LIST) {
        describe_leaf(phrase, field);
        return;
    }
    bool is_map = field->format[1] == 'm' && field->n_children == 1;
    SAY("%s<", is_map ? "map" : kind == PT_FORM_STRUCT ? "struct" : "list");
    if (is_map) field = field->children[0];
    for (int64_t i = 0; i < field->n_children && strlen(phrase->text) + 1 < sizeof phrase->text; i++) {
        const pt_field *child = field->children[i];
        SAY("%s", i ? ", " : "");
        if (kind == PT_FORM_STRUCT) SAY("%s: ", child->name ? child->name : "");
        describe(phrase, child);
    }
    SAY(">");
}

pt_phrase pt_field_describe(const pt_field *field) {
    pt_phrase phrase = {""};
    describe(&phrase, field);
    size_t end = sizeof phrase.text - 4;
    if (strlen(phrase.text) + 1 < sizeof phrase.text) return phrase;
    while (pt_utf8_continues(phrase.text[end])) end--;
    memcpy(phrase.text + end, "...", 4);
    return phrase;
}

bool pt_field_check(const pt_field *field, pt_error *err) {
    pt_form form = pt_field_form(field);
    if (form.kind == PT_FORM_OTHER || (*field->format == 'd' && (form.width < 4 || form.width > 32)))
        return pt_fail(err, PT_E_UNSUPPORTED, "the Arrow type %s is not supported", pt_field_describe(field).text);
    for (int64_t i = 0; i < field->n_children; i++)
        if (!pt_field_check(field->children[i], err)) return false;
    return true;
}

void pt_print_string(FILE *out, const uint8_t *bytes, int64_t size) {
    bool is_utf8 = pt_is_utf8(bytes, size);
    fputc('"', out);
    for (const uint8_t *byte = bytes; byte < bytes + size; byte++) {
        if (*byte == '"' || *byte == '\\') fputc('\\', out);
        if (*byte < ' ' || *byte == 0x7f || (*byte > 0x7f && !is_utf8))
            fprintf(out, "\\u%04x", *byte);
        else
            fputc_unlocked(*byte, out);
    }
    fputc('"', out);
}

/* The fewest digits that read back as the same number. */
static void print_real(FILE *out, double value, bool single) {
    char text[48];
    for (int digits = single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (!isfinite(value) || (single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value)) break;
    }
    if (strchr(text, ',')) *strchr(text, ',') = '.'; /* the program may have a locale */
    fputs(isfinite(value) ? text : isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity", out);
}

/* From two's complement of up to 32 bytes. */
static void print_decimal(FILE *out, const uint8_t *cell, int64_t width, int scale) {
    uint8_t size[32];
    char digits[80];
    int count = 0;
    unsigned negative = cell[width - 1] >> 7, carry = negative;
    for (int64_t i = 0; i < width; i++, carry >>= 8) size[i] = (uint8_t)(carry += negative ? 255U - cell[i] : cell[i]);
    for (unsigned rest = 1; rest; digits[count++] = (char)('0' + carry)) {
        rest = carry = 0;
        for (int64_t i = width - 1; i >= 0; i--, carry %= 10)
            rest |= size[i] = (uint8_t)((carry = carry << 8 | size[i]) / 10);
    }
    if (negative) fputc('-', out);
    for (int i = (int)pt_max(count - 1, scale); i >= 0; i--) {
        fputc(i < count ? digits[i] : '0', out);
        if (i == scale && i) fputc('.', out);
    }
    if (scale < 0) fprintf(out, "e%d", -scale);
}

static int64_t divide_down(int64_t value, int64_t divisor, int64_t *rest) {
    *rest = value % divisor + (value % divisor < 0 ? divisor : 0);
    return value / divisor - (value % divisor < 0);
}

/* In eras of 400 years that start on the first of March, so that a leap day comes last. */
static void print_date(FILE *out, int64_t days) {
    int64_t day, era = divide_down(days + 719468, 146097, &day);
    int64_t year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= 365 * year + year / 4 - year / 100;
    int64_t month = (5 * day + 2) / 153;
    year += 400 * era + (month >= 10);
    fprintf(out, "%s%04" PRId64 "-%02d-%02d", year < 0 ? "-" : "", year < 0 ? -year : year, (int)((month + 2) % 12 + 1),
            (int)(day - (153 * month + 2) / 5 + 1));
}

static void print_moment(FILE *out, const char *format, int64_t value) {
    static const int64_t ticks[] = {1, 1000, 1000000, 1000000000};
    int digits = unit_digits(format);
    int64_t fraction, seconds = divide_down(value, ticks[digits / 3], &fraction);
    if (format[1] != 't') print_date(out, format[2] == 'D' ? value : divide_down(seconds, 86400, &seconds));
    if (format[1] == 'd') return;
    fprintf(out, "%s%02" PRId64 ":%02d:%02d", format[1] == 's' ? "T" : "", seconds / 3600, (int)(seconds / 60 % 60),
            (int)(seconds % 60));
    if (digits) fprintf(out, ".%0*" PRId64, digits, fraction);
    if (*zone_of(format)) fputc('Z', out);
}

static void print_number(FILE *out, const char *format, pt_type type, const uint8_t *cell) {
    int64_t whole;
    if (!pt_type_is_whole(type)) {
        double real;
        pt_widen_real(&real, cell, type, 0, 1);
        print_real(out, real, type != PT_F64);
        return;
    }
    pt_widen_whole(&whole, cell, type, 1);
    if (*format != 't') {
        fprintf(out, type == PT_U64 ? "%" PRIu64 : "%" PRId64, whole);
    } else if (format[1] == 'D') {
        fprintf(out, "\"%" PRId64 "%s\"", whole, unit_name(format));
    } else {
        fputc('"', out);
        print_moment(out, format, whole);
        fputc('"', out);
    }
}

static void print_cell(FILE *out, const pt_field *field, const uint8_t *cell, int64_t size) {
    const char *format = field->format;
    pt_type type = pt_field_number_type(field);
    if (*format == 'd') {
        print_decimal(out, cell, size, decimal_scale(format));
    } else if (type) {
        print_number(out, format, type, cell);
    } else if (strpbrk(format, "uU")) {
        pt_print_string(out, cell, size);
    } else {
        fputc('"', out);
        for (int64_t i = 0; i < size; i++) fprintf(out, "%02x", cell[i]);
        fputc('"', out);
    }
}

void pt_print_row(FILE *out, const pt_field *field, const pt_column *column, int64_t row) {
    pt_form form = pt_field_form(field);
    if (form.kind == PT_FORM_NULL || pt_column_is_null(column, row)) {
        fputs("null", out);
    } else if (form.kind == PT_FORM_BITS) {
        fputs(pt_column_bit(column, 1, row) ? "true" : "false", out);
    } else if (form.kind < PT_FORM_LIST) {
        int64_t size;
        const uint8_t *cell = pt_column_cell(form, column, row, &size);
        print_cell(out, field, cell, size);
    } else if (form.kind == PT_FORM_STRUCT) {
        fputc('{', out);
        for (int64_t i = 0; i < field->n_children; i++) {
            const char *name = field->children[i]->name ? field->children[i]->name : "";
            if (i) fputs(", ", out);
            pt_print_string(out, (const uint8_t *)name, (int64_t)strlen(name));
            fputs(": ", out);
            pt_print_row(out, field->children[i], column->children[i], column->offset + row);
        }
        fputc('}', out);
    } else {
        int64_t first = pt_column_start(form, column, row), end = pt_column_start(form, column, row + 1);
        fputc('[', out);
        for (int64_t item = first; item < end; item++) {
            if (item > first) fputs(", ", out);
            pt_print_row(out, field->children[0], column->children[0], item);
        }
        fputc(']', out);
    }
}
