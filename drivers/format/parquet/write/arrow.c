/* Arrow's own schema, a FlatBuffer in base64. Only there do readers find time zones, durations and fields' metadata.
 * The numbers are those of Arrow's Schema.fbs and Message.fbs. */
#include <stdlib.h>

#include "drivers/format/json.h"
#include "drivers/format/parquet/write/internal.h"
#include "lib/table/intake.h"

enum { NOTHING = 1, INTEGER, FLOAT, BINARY, TEXT, BOOLEAN, DECIMAL, DATE, TIME, TIMESTAMP };
enum { LIST = 12, STRUCT, FIXED_BINARY = 15, FIXED_LIST, MAP, DURATION };
enum { ABSENT = -1 };

bool pt_pqw_put_arrow_message(pt_group_plan *plan, pt_bytes message, pt_error *err) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    int64_t size = 4 * pt_divide_up(message.size, 3);
    char *text = malloc((size_t)size);
    for (int64_t i = 0; text && i < size; i++) {
        int64_t byte = 6 * i / 8;
        int pair = byte >= message.size
                       ? -1
                       : message.bytes[byte] << 8 | (byte + 1 < message.size ? message.bytes[byte + 1] : 0);
        text[i] = (char)(pair < 0 ? '=' : digits[pair >> (10 - 6 * i % 8) & 63]);
    }
    bool ok = text && pt_json_put(plan->metadata, PT_PQW_ARROW_KEY, json_object_new_string_len(text, (int)size));
    free(text);
    return ok || pt_fail_memory(err);
}

/* It is written front to back, and every member of a table takes four bytes. */

static void put32(pt_pqw_emitter *e, int64_t value) {
    pt_pqw_emit_raw(e, &(uint32_t){(uint32_t)value}, 4);
}

static void link_here(const pt_pqw_emitter *e, int64_t link) {
    if (e->bytes) pt_store32(e->bytes + link, (uint32_t)(e->size - link));
}

/* These two give the place of the first member. */
static int64_t put_table(pt_pqw_emitter *e, int64_t link, const int64_t *members, int count) {
    uint16_t places[10] = {(uint16_t)(4 + 2 * count), (uint16_t)(4 + 4 * count)};
    for (int i = 0; i < count; i++) places[2 + i] = (uint16_t)(members[i] == ABSENT ? 0 : 4 + 4 * i);
    int64_t size = pt_round_up(*places, 4);
    pt_pqw_emit_raw(e, places, size);
    link_here(e, link);
    put32(e, size);
    for (int i = 0; i < count; i++) put32(e, members[i]);
    return e->size - 4 * (int64_t)count;
}

static int64_t put_vector(pt_pqw_emitter *e, int64_t link, int64_t count) {
    link_here(e, link);
    for (int64_t i = 0; i <= count; i++) put32(e, count);
    return e->size - 4 * count;
}

static void put_text(pt_pqw_emitter *e, int64_t link, const char *text, int64_t size) {
    link_here(e, link);
    put32(e, size);
    pt_pqw_emit_raw(e, text, size);
    pt_pqw_emit_raw(e, "\0\0\0", 4 - size % 4);
}

typedef struct {
    int kind, count;
    int64_t members[3];
} arrow_type;

/* As it is stored, since some readers take its word for that. But an extension insists on its lists' size. */
static arrow_type type_of(const pt_field *field, bool in_extension) {
    const char *format = field->format;
    int64_t width = pt_field_form(field).width;
    if (*format == 't') {
        int64_t unit = format[2] == 's' ? 0 : format[2] == 'm' ? 1 : format[2] == 'u' ? 2 : 3;
        if (format[1] == 'd') return (arrow_type){DATE, 1, {0}};
        if (format[1] == 'D') return (arrow_type){DURATION, 1, {unit}};
        if (format[1] == 't') return (arrow_type){TIME, 2, {pt_max(1, unit), 8 * width}};
        return (arrow_type){TIMESTAMP, 2, {pt_max(1, unit), format[3] && format[4] ? 0 : ABSENT}};
    }
    if (*format == 'd') {
        int64_t precision = strtol(format + 2, NULL, 10), scale = strtol(strchr(format, ',') + 1, NULL, 10);
        return (arrow_type){DECIMAL, 3, {precision, scale, precision > 38 ? 256 : 128}};
    }
    if (in_extension && !strncmp(format, "+w", 2)) return (arrow_type){FIXED_LIST, 1, {width}};
    if (*format == '+') return (arrow_type){.kind = format[1] == 's' ? STRUCT : format[1] == 'm' ? MAP : LIST};
    if (*format == 'w') return (arrow_type){FIXED_BINARY, 1, {width}};
    if (strchr("efg", *format)) return (arrow_type){FLOAT, 1, {width / 4}};
    if (strchr("cCsSiIlL", *format)) return (arrow_type){INTEGER, 2, {8 * width, *format >= 'a'}};
    return (arrow_type){.kind = *format == 'n'          ? NOTHING
                                : *format == 'b'        ? BOOLEAN
                                : strpbrk(format, "uU") ? TEXT
                                                        : BINARY};
}

static void put_pair(pt_pqw_emitter *e, int64_t link, pt_bytes key, pt_bytes value) {
    int64_t members = put_table(e, link, (int64_t[]){0, 0}, 2);
    put_text(e, members, (const char *)key.bytes, key.size);
    put_text(e, members + 4, (const char *)value.bytes, value.size);
}

static void put_metadata(pt_pqw_emitter *e, int64_t link, const pt_field *field) {
    pt_pairs pairs = pt_field_pairs(field);
    link = put_vector(e, link, pairs.left);
    for (pt_bytes key, value; pt_pairs_next(&pairs, &key, &value); link += 4) put_pair(e, link, key, value);
}

/* `keys` counts down from a map to its key, neither of which can be null. */
static void put_fields(pt_pqw_emitter *e, int64_t link, const pt_field *parent, int keys, bool in_extension) {
    int64_t links = put_vector(e, link, parent->n_children);
    for (int64_t i = 0; i < parent->n_children; i++) {
        const pt_field *field = parent->children[i];
        bool extends = in_extension || pt_field_metadata(field, "ARROW:extension:name").size;
        arrow_type type = type_of(field, extends);
        bool nullable = (field->flags & ARROW_FLAG_NULLABLE || type.kind == NOTHING) && !(keys > 0 && i == 0);
        int64_t members = put_table(e, links + 4 * i,
                                    (int64_t[]){0, nullable, type.kind, 0, ABSENT, 0, field->metadata ? 0 : ABSENT}, 7);
        put_text(e, members, field->name, (int64_t)strlen(field->name));
        int64_t details = put_table(e, members + 12, type.members, type.count);
        if (type.kind == TIMESTAMP && !type.members[1])
            put_text(e, details + 4, field->format + 4, (int64_t)strlen(field->format + 4));
        put_fields(e, members + 20, field, type.kind == MAP ? 2 : keys - 1, extends);
        if (field->metadata) put_metadata(e, members + 24, field);
    }
}

static int64_t put_message(uint8_t *bytes, const pt_group_plan *plan, int64_t size) {
    enum { VERSION_5 = 4, SCHEMA = 1 };
    pt_pqw_emitter *e = &(pt_pqw_emitter){.bytes = bytes};
    put32(e, -1);
    put32(e, size - 8);
    put32(e, 0);
    int64_t message = put_table(e, 8, (int64_t[]){VERSION_5, SCHEMA, 0}, 3);
    int64_t schema = put_table(e, message + 8, (int64_t[]){ABSENT, 0, 0}, 3);
    put_fields(e, schema + 4, &plan->schema, 0, false);
    int64_t link = put_vector(e, schema + 8, json_object_object_length(plan->metadata));
    json_object_iter pair;
    json_object_object_foreachC(plan->metadata, pair) {
        put_pair(e, link, (pt_bytes){(const uint8_t *)pair.key, (int64_t)strlen(pair.key)}, pt_pqw_text_of(pair.val));
        link += 4;
    }
    if (e->size % 8) put32(e, 0);
    return e->size;
}

static bool says_more(const pt_field *field) {
    const char *format = field->format;
    bool more = field->metadata || !strncmp(format, "tD", 2) ||
                (!strncmp(format, "ts", 2) && format[3] && format[4] && strcmp(format + 4, "UTC") != 0);
    for (int64_t i = 0; !more && i < field->n_children; i++) more = says_more(field->children[i]);
    return more;
}

bool pt_pqw_add_arrow_schema(pt_group_plan *plan, pt_error *err) {
    if (!says_more(&plan->schema) || pt_json_member(plan->metadata, PT_PQW_ARROW_KEY)) return true;
    int64_t size = put_message(NULL, plan, 0);
    uint8_t *bytes = malloc((size_t)size);
    bool ok = bytes ? pt_pqw_put_arrow_message(plan, (pt_bytes){bytes, put_message(bytes, plan, size)}, err)
                    : pt_fail_memory(err);
    free(bytes);
    return ok;
}
