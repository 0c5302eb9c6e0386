/* From logical and converted types to Arrow's. */
#include <stdio.h>

#include "drivers/format/json.h"
#include "drivers/format/parquet/schema.h"

enum { CONVERTED = 6, SCALE, PRECISION, LOGICAL = 10 };
enum { STRING = 1, DECIMAL = 5, DATE, TIME, TIMESTAMP, INTEGER = 10, NOTHING, JSON, FLOAT16 = 15 };
enum { MILLIS = 1, MICROS, NANOS };

typedef struct {
    int kind;
    int64_t size; /* a unit, bits, or a precision */
    int64_t flag; /* it is in UTC, it is signed, or a scale */
} annotation;

static annotation annotation_of(const pt_pq_record *element) {
    static const annotation converted[] = {
        {STRING, 0, 0},    {PT_PQ_IS_MAP, 0, 0},   {PT_PQ_IS_MAP, 0, 0},   {PT_PQ_IS_LIST, 0, 0},
        {0, 0, 0},         {DECIMAL, 0, 0},        {DATE, 0, 0},           {TIME, MILLIS, 1},
        {TIME, MICROS, 1}, {TIMESTAMP, MILLIS, 1}, {TIMESTAMP, MICROS, 1}, {INTEGER, 8, 0},
        {INTEGER, 16, 0},  {INTEGER, 32, 0},       {INTEGER, 64, 0},       {INTEGER, 8, 1},
        {INTEGER, 16, 1},  {INTEGER, 32, 1},       {INTEGER, 64, 1},       {JSON, 0, 0}};
    pt_pq_record logical, details, unit;
    pt_pq_inner(element, LOGICAL, &logical);
    int kind = pt_pq_choice(&logical);
    if (!kind) {
        int64_t old = pt_pq_number(element, CONVERTED, -1);
        if (old < 0 || old >= PT_COUNT(converted)) return (annotation){0};
        if (converted[old].kind != DECIMAL) return converted[old];
        return (annotation){DECIMAL, pt_pq_number(element, PRECISION, 0), pt_pq_number(element, SCALE, 0)};
    }
    pt_pq_inner(&logical, kind, &details);
    int64_t first = pt_pq_number(&details, 1, 0), second = pt_pq_number(&details, 2, 0);
    if (kind == INTEGER) return (annotation){kind, first, second};
    pt_pq_inner(&details, 2, &unit);
    return (annotation){kind, kind == DECIMAL ? second : pt_pq_choice(&unit), first};
}

int pt_pq_logical_kind(const pt_pq_record *element) {
    return annotation_of(element).kind;
}

static const char *int32_format(annotation note) {
    if (note.kind == DATE) return "tdD";
    if (note.kind == TIME && note.size == MILLIS) return "ttm";
    if (note.kind != INTEGER) return "i";
    if (note.size == 8) return note.flag ? "c" : "C";
    if (note.size == 16) return note.flag ? "s" : "S";
    return note.flag ? "i" : "I";
}

static void int64_format(annotation note, pt_pq_hint hint, char *text, size_t room) {
    bool timed = note.size >= MILLIS && note.size <= NANOS;
    char unit = " mun"[timed ? note.size : 0], duration = pt_pq_hint_duration(hint);
    pt_bytes zone = pt_pq_hint_zone(hint);
    if (!zone.size || zone.size > 100 || !pt_is_utf8(zone.bytes, zone.size))
        zone = (pt_bytes){(const uint8_t *)"UTC", 3};
    if (note.kind == TIMESTAMP && timed)
        snprintf(text, room, "ts%c:%.*s", unit, note.flag ? (int)zone.size : 0, (const char *)zone.bytes);
    else if (note.kind == TIME && timed && note.size != MILLIS)
        snprintf(text, room, "tt%c", unit);
    else if (duration)
        snprintf(text, room, "tD%c", duration);
    else
        snprintf(text, room, "%s", note.kind == INTEGER && !note.flag ? "L" : "l");
}

static bool is_decimal(annotation note, const pt_pq_leaf *leaf) {
    int most = leaf->physical == PT_PQ_INT32 ? 9 : leaf->physical == PT_PQ_INT64 ? 18 : 0;
    if (leaf->physical == PT_PQ_BYTE_ARRAY || (leaf->physical == PT_PQ_FIXED_BYTES && leaf->width <= 32)) most = 76;
    return note.kind == DECIMAL && note.size > 0 && note.size <= most && note.flag >= 0 && note.flag <= note.size;
}

pt_phrase pt_pq_leaf_format(const pt_pq_record *element, const pt_pq_leaf *leaf, pt_pq_hint hint) {
    static const char *const plain[] = {"b", "i", "l", "tsn:", "f", "g", "Z", "e"};
    annotation note = annotation_of(element);
    pt_phrase format;
    const char *fixed = plain[leaf->physical];
    if (leaf->physical == PT_PQ_INT32) fixed = int32_format(note);
    if (leaf->physical == PT_PQ_BYTE_ARRAY && (note.kind == STRING || note.kind == JSON)) fixed = "U";
    snprintf(format.text, sizeof format.text, "%s", note.kind == NOTHING ? "n" : fixed);
    if (note.kind == NOTHING) return format;
    if (is_decimal(note, leaf))
        snprintf(format.text, sizeof format.text, "d:%d,%d%s", (int)note.size, (int)note.flag,
                 note.size > 38 ? ",256" : "");
    else if (leaf->physical == PT_PQ_INT64)
        int64_format(note, hint, format.text, sizeof format.text);
    else if (leaf->physical == PT_PQ_FIXED_BYTES && (note.kind != FLOAT16 || leaf->width != 2))
        snprintf(format.text, sizeof format.text, "w:%d", leaf->width);
    return format;
}

static void name_time(const char *format, char *text, size_t room) {
    const char *unit = format[2] == 's' ? "s" : format[2] == 'm' ? "ms" : format[2] == 'u' ? "us" : "ns";
    const char *zone = format[1] == 's' ? format + 4 : "";
    if (format[1] == 'd')
        pt_text_append(text, room, "date");
    else
        pt_text_append(text, room, "%s[%s%s%s]",
                       format[1] == 's'   ? "timestamp"
                       : format[1] == 't' ? "time"
                                          : "duration",
                       unit, *zone ? ", " : "", zone);
}

static void name_type(const pt_field *field, char *text, size_t room) {
    const char *format = field->format;
    switch (*format) {
    case 't': name_time(format, text, room); return;
    case 'd': pt_text_append(text, room, "decimal(%s)", format + 2); return;
    case 'w': pt_text_append(text, room, "binary[%s]", format + 2); return;
    case 'n': pt_text_append(text, room, "null"); return;
    case 'U': pt_text_append(text, room, "string"); return;
    case 'Z': pt_text_append(text, room, "binary"); return;
    case '+': break;
    default: pt_text_append(text, room, "%s", pt_type_name(pt_field_number_type(field))); return;
    }
    pt_text_append(text, room, "%s<", format[1] == 's' ? "struct" : format[1] == 'm' ? "map" : "list");
    if (format[1] == 'm') field = field->children[0];
    for (int64_t i = 0; i < field->n_children; i++) {
        bool full = i && strlen(text) > room / 3;
        pt_text_append(text, room, "%s%s", i ? ", " : "", full ? "..." : "");
        if (full) break;
        const char *name = field->children[i]->name;
        if (format[1] == 's') pt_text_append(text, room, "%s: ", strlen(name) < 60 ? name : "...");
        name_type(field->children[i], text, room);
    }
    pt_text_append(text, room, ">");
}

pt_phrase pt_pq_type_name(const pt_field *field) {
    pt_phrase name = {""};
    name_type(field, name.text, sizeof name.text);
    return name;
}
