/* The types of columns. */
#include <stdlib.h>

#include "lib/base/numbers.h"
#include "lib/table/column.h"

static void release_field(pt_field *field) {
    for (int64_t i = 0; i < field->n_children; i++) pt_field_release(field->children[i]);
    free(field->private_data);
    field->release = NULL;
}

bool pt_field_init(pt_field *field, const char *format, const char *name, int64_t flags, int64_t children,
                   pt_error *err) {
    if (!name) name = "";
    size_t links = (size_t)children * (sizeof(pt_field) + sizeof(void *)), format_size = strlen(format) + 1;
    char *block = calloc(1, links + format_size + strlen(name) + 1);
    *field = (pt_field){0};
    if (!block) return pt_fail_memory(err);
    pt_field *child = (pt_field *)block;
    *field = (pt_field){memcpy(block + links, format, format_size),
                        memcpy(block + links + format_size, name, strlen(name) + 1),
                        .flags = flags,
                        .n_children = children,
                        .children = (pt_field **)(child + children),
                        .release = release_field,
                        .private_data = block};
    for (int64_t i = 0; i < children; i++) field->children[i] = child + i;
    return true;
}

void pt_field_release(pt_field *field) {
    if (field->release) field->release(field);
}

bool pt_field_copy(pt_field *copy, const pt_field *field, pt_error *err) {
    bool ok = pt_field_init(copy, field->format, field->name, field->flags, field->n_children, err);
    for (int64_t i = 0; ok && i < field->n_children; i++)
        ok = pt_field_copy(copy->children[i], field->children[i], err);
    if (!ok) pt_field_release(copy);
    return ok;
}

bool pt_field_equal(const pt_field *a, const pt_field *b) {
    bool same = !strcmp(a->format, b->format) && !strcmp(a->name ? a->name : "", b->name ? b->name : "") &&
                a->n_children == b->n_children;
    for (int64_t i = 0; same && i < a->n_children; i++) same = pt_field_equal(a->children[i], b->children[i]);
    return same;
}

static const char *const formats[PT_TYPE_END] = {NULL, "b", "c", "s", "i", "l", "C", "S", "I", "L", "e", "f", "g"};

const char *pt_field_format_of(pt_type type) {
    return formats[type];
}

/* "d:precision,scale" or "d:precision,scale,bits" */
static int64_t decimal_width(const char *format) {
    const char *last = strrchr(format, ',');
    return last == strchr(format, ',') ? 16 : strtol(last + 1, NULL, 10) / 8;
}

pt_type pt_field_number_type(const pt_field *field) {
    const char *format = field->format;
    if (field->dictionary || !format[0]) return PT_NO_TYPE;
    for (pt_type type = PT_BOOL; formats[type]; type++)
        if (format[0] == formats[type][0]) return type;
    if (format[0] == 'd') return decimal_width(format) == 4 ? PT_I32 : decimal_width(format) == 8 ? PT_I64 : PT_NO_TYPE;
    if (format[0] != 't' || format[1] == 'i') return PT_NO_TYPE;
    return !strcmp(format, "tdD") || !strcmp(format, "tts") || !strcmp(format, "ttm") ? PT_I32 : PT_I64;
}

pt_form pt_field_form(const pt_field *field) {
    static const struct {
        const char *format;
        pt_form form;
    } known[] = {
        {"n", {PT_FORM_NULL, 0, 0}},    {"b", {PT_FORM_BITS, 2, 0}},    {"u", {PT_FORM_BYTES, 3, 4}},
        {"U", {PT_FORM_BYTES, 3, 8}},   {"z", {PT_FORM_BYTES, 3, 4}},   {"Z", {PT_FORM_BYTES, 3, 8}},
        {"+l", {PT_FORM_LIST, 2, 4}},   {"+L", {PT_FORM_LIST, 2, 8}},   {"+m", {PT_FORM_LIST, 2, 4}},
        {"+s", {PT_FORM_STRUCT, 1, 0}}, {"vu", {PT_FORM_VIEWS, 3, 16}}, {"vz", {PT_FORM_VIEWS, 3, 16}},
        {"tiM", {PT_FORM_FIXED, 2, 4}}, {"tiD", {PT_FORM_FIXED, 2, 8}}, {"tin", {PT_FORM_FIXED, 2, 16}},
    };
    const char *format = field->format;
    if (field->dictionary) return (pt_form){PT_FORM_OTHER, 0, 0};
    for (int i = 0; i < PT_COUNT(known); i++)
        if (format[0] == known[i].format[0] && !strcmp(format, known[i].format)) return known[i].form;
    if (!strncmp(format, "d:", 2)) return (pt_form){PT_FORM_FIXED, 2, decimal_width(format)};
    if (!strncmp(format, "w:", 2)) return (pt_form){PT_FORM_FIXED, 2, strtol(format + 2, NULL, 10)};
    if (!strncmp(format, "+w:", 3)) return (pt_form){PT_FORM_FIXED_LIST, 1, strtol(format + 3, NULL, 10)};
    pt_type type = pt_field_number_type(field);
    return type ? (pt_form){PT_FORM_FIXED, 2, pt_type_size(type)} : (pt_form){PT_FORM_OTHER, 0, 0};
}
