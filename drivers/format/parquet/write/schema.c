/* Arrow's types as Parquet's. */
#include <stdlib.h>

#include "drivers/format/json.h"
#include "drivers/format/parquet/write/internal.h"
#include "lib/table/intake.h"
#include "lib/table/print.h"

static bool is(pt_bytes text, const char *word) {
    return text.size == (int64_t)strlen(word) && !memcmp(text.bytes, word, (size_t)text.size);
}

bool pt_pqw_keep_pair(pt_group_plan *plan, pt_bytes key, pt_bytes value, pt_error *err) {
    if (is(key, PT_PQW_ARROW_KEY)) return true; /* it may be of other columns */
    char *name = strndup(key.size ? (const char *)key.bytes : "", (size_t)key.size);
    const char *text = value.size ? (const char *)value.bytes : "";
    bool ok = name && pt_json_put(plan->metadata, name, json_object_new_string_len(text, (int)value.size));
    free(name);
    return ok || pt_fail_memory(err);
}

static bool keep_metadata(pt_group_plan *plan, const pt_field *schema, pt_error *err) {
    bool ok = (plan->metadata = json_object_new_object()) || pt_fail_memory(err);
    pt_pairs pairs = pt_field_pairs(schema);
    for (pt_bytes key, value; ok && pt_pairs_next(&pairs, &key, &value);) ok = pt_pqw_keep_pair(plan, key, value, err);
    return ok;
}

static bool keep_field_metadata(pt_group_plan *plan, const pt_field *given, pt_field *kept, pt_error *err) {
    pt_pairs pairs = pt_field_pairs(given);
    if (pairs.left <= 0) return true;
    for (pt_bytes key, value; pt_pairs_next(&pairs, &key, &value);) continue;
    size_t size = (size_t)(pairs.at - given->metadata);
    char **copy = (char **)pt_list_add(&plan->kept, 1, err);
    if (!copy || !(*copy = malloc(size))) return pt_fail_memory(err);
    kept->metadata = memcpy(*copy, given->metadata, size);
    return true;
}

static int64_t id_of(const pt_field *field) {
    pt_bytes text = pt_field_metadata(field, "PARQUET:field_id");
    int64_t id = text.size ? 0 : -1;
    for (int64_t i = 0; i < text.size && id >= 0; i++)
        id = text.bytes[i] >= '0' && text.bytes[i] <= '9' && i < 10 ? 10 * id + text.bytes[i] - '0' : -1;
    return id > INT32_MAX ? -1 : id;
}

static bool describe_decimal(pt_pqw_element *e, const char *format, int64_t width) {
    char *rest;
    long precision = strtol(format + 2, &rest, 10), scale = *rest == ',' ? strtol(rest + 1, NULL, 10) : -1;
    if (precision < 1 || precision > 76 || scale < 0 || scale > precision || width < 4 || width > 32) return false;
    e->logical = PT_PQW_DECIMAL;
    e->precision = (int)precision;
    e->scale = (int)scale;
    e->physical = precision <= 9 ? PT_PQ_INT32 : precision <= 18 ? PT_PQ_INT64 : PT_PQ_FIXED_BYTES;
    /* A digit is 3.3220 bits, and the sign is one more. */
    e->width = precision <= 9 ? 4 : precision <= 18 ? 8 : pt_divide_up(precision * 33220 / 10000 + 2, 8);
    return true;
}

/* Parquet has no seconds, and no durations, which are stored as their counts. */
static bool describe_time(pt_pqw_element *e, const char *format) {
    if (!strcmp(format, "tdD") || !strcmp(format, "tdm")) {
        e->logical = PT_PQW_DATE;
        e->physical = PT_PQ_INT32;
        e->width = 4;
        e->divisor = format[2] == 'm' ? 86400000 : 0;
        return true;
    }
    const char *units = "smun", *unit = format[1] && format[2] ? strchr(units, format[2]) : NULL;
    if (!unit || format[1] == 'D') return unit != NULL;
    e->logical = format[1] == 't' ? PT_PQW_TIME : PT_PQW_TIMESTAMP;
    e->unit = (int)pt_max(1, unit - units);
    e->factor = *unit == 's' ? 1000 : 0;
    e->is_utc = format[1] == 's' && format[3] && format[4];
    return format[1] == 't' || format[1] == 's';
}

static void describe_number(pt_pqw_element *e, char letter, int64_t width) {
    bool is_integer = !strchr("efg", letter);
    if (letter == 'e') e->logical = PT_PQW_HALF;
    if (!is_integer) e->physical = letter == 'e' ? PT_PQ_FIXED_BYTES : letter == 'f' ? PT_PQ_FLOAT : PT_PQ_DOUBLE;
    if (!is_integer || letter == 'i' || letter == 'l') return;
    e->logical = PT_PQW_INTEGER;
    e->bits = (int)(8 * width);
    e->is_unsigned = letter < 'a';
    e->width = pt_max(4, width);
}

static bool describe_leaf(pt_pqw_element *e, const pt_field *field, pt_form form) {
    const char *format = field->format;
    pt_bytes extension = pt_field_metadata(field, "ARROW:extension:name");
    e->width = form.kind == PT_FORM_FIXED ? form.width : form.kind == PT_FORM_NULL ? 4 : 0;
    e->physical = e->width == 8 ? PT_PQ_INT64 : e->width ? PT_PQ_INT32 : PT_PQ_BYTE_ARRAY;
    switch (form.kind) {
    case PT_FORM_NULL: e->logical = PT_PQW_ALWAYS_NULL; return true;
    case PT_FORM_BITS: e->physical = PT_PQ_BOOLEAN; return true;
    case PT_FORM_BYTES:
    case PT_FORM_VIEWS:
        if (strpbrk(format, "uU")) e->logical = is(extension, "arrow.json") ? PT_PQW_JSON : PT_PQW_STRING;
        return true;
    case PT_FORM_FIXED: break;
    default: return false;
    }
    if (*format == 'd') return describe_decimal(e, format, form.width);
    if (*format == 't') return describe_time(e, format);
    if (*format != 'w') describe_number(e, *format, form.width);
    if (*format == 'w') e->physical = PT_PQ_FIXED_BYTES;
    if (*format == 'w' && form.width == 16 && is(extension, "arrow.uuid")) e->logical = PT_PQW_UUID;
    return form.width > 0 && form.width <= INT32_MAX;
}

static bool add_element(pt_group_plan *plan, pt_pqw_element element, pt_error *err) {
    pt_pqw_element *added = pt_list_add(&plan->elements, 1, err);
    if (added) *added = element;
    return added != NULL;
}

/* A field, as given and in the plan's copy. `leaf` has the way to it. */
typedef struct {
    const pt_field *given;
    pt_field *kept;
    pt_pqw_leaf leaf;
} place;

static bool add_field(pt_group_plan *plan, place at, int64_t parent, const char *name, bool is_key, pt_error *err);

static place descend(place at, int64_t child) {
    at.given = at.given->children[child];
    at.kept = at.kept->children[child];
    at.leaf.path[at.leaf.depth].child = child;
    at.leaf.path[at.leaf.depth++].optional = false;
    return at;
}

static bool add_members(pt_group_plan *plan, const place *at, bool of_map, pt_error *err) {
    int64_t parent = plan->elements.count - 1;
    for (int64_t i = 0; i < at->kept->n_children; i++) {
        const char *name = at->kept->children[i]->name;
        if (of_map && !*name) name = i ? "value" : "key";
        if (!add_field(plan, descend(*at, i), parent, name, of_map && i == 0, err))
            return parent ? false : pt_fail_in(err, "column '%s'", name);
    }
    return true;
}

static bool add_items(pt_group_plan *plan, const place *list, bool is_map, pt_error *err) {
    place at = descend(*list, 0);
    at.leaf.most_defined++;
    at.leaf.most_repeated++;
    int64_t own = plan->elements.count;
    pt_pqw_element repeated = {is_map ? "key_value" : "list", own - 1, 1 + is_map, -1, .repetition = PT_PQW_REPEATED};
    const char *name = *at.kept->name ? at.kept->name : "element";
    return add_element(plan, repeated, err) &&
           (is_map ? add_members(plan, &at, true, err) : add_field(plan, at, own, name, false, err));
}

static bool add_field(pt_group_plan *plan, place at, int64_t parent, const char *name, bool is_key, pt_error *err) {
    if (!keep_field_metadata(plan, at.given, at.kept, err)) return false;
    pt_form form = pt_field_form(at.given);
    bool optional = !is_key && (at.given->flags & ARROW_FLAG_NULLABLE || form.kind == PT_FORM_NULL);
    at.leaf.path[at.leaf.depth - 1].optional = optional;
    at.leaf.most_defined += optional;
    pt_pqw_element element = {name, parent, at.given->n_children, id_of(at.given), .repetition = optional};
    if (form.kind == PT_FORM_STRUCT && element.children)
        return add_element(plan, element, err) && add_members(plan, &at, false, err);
    if (form.kind == PT_FORM_LIST || form.kind == PT_FORM_FIXED_LIST) {
        element.logical = strcmp(at.given->format, "+m") ? PT_PQW_LIST : PT_PQW_MAP;
        return add_element(plan, element, err) && add_items(plan, &at, element.logical == PT_PQW_MAP, err);
    }
    if (!describe_leaf(&element, at.given, form))
        return pt_fail(err, PT_E_UNSUPPORTED, "Parquet cannot hold the type %s (Arrow's '%.60s')",
                       pt_field_describe(at.given).text, at.given->format);
    at.leaf.element = plan->elements.count;
    pt_pqw_leaf *leaf = pt_list_add(&plan->leaves, 1, err);
    if (leaf) *leaf = at.leaf;
    return leaf && add_element(plan, element, err);
}

bool pt_pqw_plan_schema(pt_group_plan *plan, const pt_field *schema, pt_error *err) {
    plan->uncounted.limit = PT_HUGE;
    plan->elements = PT_LIST_OF(pt_pqw_element, &plan->uncounted);
    plan->leaves = PT_LIST_OF(pt_pqw_leaf, &plan->uncounted);
    plan->kept = PT_LIST_OF(char *, &plan->uncounted);
    return pt_field_copy(&plan->schema, schema, err) && keep_metadata(plan, schema, err) &&
           add_element(plan, (pt_pqw_element){"schema", -1, schema->n_children, .id = -1}, err) &&
           add_members(plan, &(place){schema, .kept = &plan->schema}, false, err);
}
