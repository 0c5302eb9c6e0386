/* Fill values and attributes, which must spell numbers that JSON lacks. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/zarr/internal.h"

#define FILL_ATTRIBUTE "_FillValue"

enum {
    BASE64_DOUBLE = 12,
    DEEPEST_ATTRIBUTE = 100 /* leaves the parser room for the consolidated metadata around it */
};

static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static bool is_pair(json_object *value) {
    return json_object_is_type(value, json_type_array) && json_object_array_length(value) == 2;
}

/* Spells a cell with `spell`, a complex one as a pair. */
static json_object *spell_parts(const pt_value *value, pt_type type, json_object *(*spell)(const uint8_t *, pt_type)) {
    pt_type part = pt_type_part(type);
    if (part == type) return spell(value->bytes, type);
    json_object *pair = json_object_new_array();
    if (pt_json_push(pair, spell(value->bytes, part)) &&
        pt_json_push(pair, spell(value->bytes + pt_type_size(part), part)))
        return pair;
    json_object_put(pair);
    return NULL;
}

/* The other way; false where `read` does not know the spelling. */
static bool read_parts(json_object *stored, pt_type type, pt_value *value,
                       bool (*read)(json_object *, pt_type, uint8_t *)) {
    pt_type part = pt_type_part(type);
    *value = (pt_value){0};
    if (part == type || !is_pair(stored)) return read(stored, part, value->bytes);
    return read(json_object_array_get_idx(stored, 0), part, value->bytes) &&
           read(json_object_array_get_idx(stored, 1), part, value->bytes + pt_type_size(part));
}

static bool read_plain(json_object *stored, pt_type type, uint8_t *cell) {
    pt_value value;
    pt_error ignored;
    if (!pt_json_to_value(stored, type, &value, &ignored)) return false;
    memcpy(cell, value.bytes, (size_t)pt_type_size(type));
    return true;
}

static bool read_fill_part(json_object *stored, pt_type type, uint8_t *cell) {
    const char *text = pt_json_string(stored);
    size_t size = (size_t)pt_type_size(type);
    if (!text || pt_type_is_whole(type) || strncmp(text, "0x", 2) != 0) return read_plain(stored, type, cell);
    if (strspn(text + 2, "0123456789abcdefABCDEF") != 2 * size || text[2 + 2 * size]) return false;
    uint64_t bits = strtoull(text, NULL, 16);
    memcpy(cell, &bits, size);
    return true;
}

bool pt_zarr_read_fill(pt_node *array, json_object *document, pt_error *err) {
    json_object *stored;
    if (!json_object_object_get_ex(document, "fill_value", &stored))
        return pt_zarr_malformed(document, "fill_value", "present", err);
    if (!stored || read_parts(stored, array->type, &array->fill, read_fill_part)) return true;
    pt_phrase wanted;
    snprintf(wanted.text, sizeof wanted.text, "a value of type %s", pt_type_name(array->type));
    return pt_zarr_malformed(document, "fill_value", wanted.text, err);
}

static json_object *spell_fill_part(const uint8_t *cell, pt_type type) {
    double real;
    pt_widen_real(&real, cell, type, 0, 1);
    if (isfinite(real)) return pt_json_from_value(cell, type);
    uint64_t bits = 0, usual_nan = type == PT_F16 ? 0x7e00 : type == PT_F32 ? 0x7fc00000 : 0x7ff8000000000000;
    memcpy(&bits, cell, (size_t)pt_type_size(type));
    if (isinf(real) || bits == usual_nan) return pt_json_spell_special(real);
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, bits); /* a NaN's first digit is never 0 */
    return json_object_new_string(text);
}

json_object *pt_zarr_fill_json(const pt_node *array) {
    return spell_parts(&array->fill, array->type, spell_fill_part);
}

/* xarray spells the _FillValue of every floating-point type as the base64 of a little-endian double. */
static json_object *spell_base64(const uint8_t *cell, pt_type type) {
    double real;
    pt_widen_real(&real, cell, type, 0, 1);
    uint64_t bits = __builtin_bswap64(pt_load64(&real));
    char text[BASE64_DOUBLE + 1] = {[BASE64_DOUBLE - 1] = '='};
    for (int i = 0; i < BASE64_DOUBLE - 1; i++, bits <<= 6) text[i] = base64[bits >> 58];
    return json_object_new_string(text);
}

void pt_zarr_from_base64(const char *text, uint8_t *bytes, int64_t room) {
    uint32_t bits = 0;
    for (int held = 0; room && *text && strchr(base64, *text); text++) {
        bits = (bits & 0xff) << 6 | (uint32_t)(strchr(base64, *text) - base64);
        if ((held += 6) < 8) continue;
        *bytes++ = (uint8_t)(bits >> (held -= 8));
        room--;
    }
}

static bool read_base64(json_object *stored, pt_type type, uint8_t *cell) {
    const char *text = pt_json_string(stored);
    if (!text || strspn(text, base64) != BASE64_DOUBLE - 1 || strcmp(text + BASE64_DOUBLE - 1, "=") != 0) return false;
    uint8_t real[sizeof(double)];
    pt_zarr_from_base64(text, real, sizeof real);
    pt_error ignored;
    return pt_convert(cell, type, real, PT_F64, 1, &ignored);
}

static bool has_fractions(const pt_node *node) {
    return node->type != PT_NO_TYPE && !pt_type_is_whole(node->type);
}

json_object *pt_zarr_as_numbers(json_object *stored) {
    uint8_t cell[sizeof(double)];
    if (pt_json_string(stored) && read_plain(stored, PT_F64, cell)) return pt_json_from_value(cell, PT_F64);
    if (!json_object_is_type(stored, json_type_array)) return json_object_get(stored);
    json_object *list = json_object_new_array();
    for (size_t i = 0; list && i < json_object_array_length(stored); i++) {
        json_object *item = json_object_array_get_idx(stored, i);
        if (item ? pt_json_push(list, pt_zarr_as_numbers(item)) : json_object_array_add(list, NULL) == 0) continue;
        json_object_put(list);
        list = NULL;
    }
    return list;
}

bool pt_zarr_read_attributes(pt_node *node, json_object *stored, pt_error *err) {
    /* The CF conventions make these numbers, so here "NaN" cannot be meant as text. */
    static const char *const numeric[] = {FILL_ATTRIBUTE, "missing_value", "valid_min",
                                          "valid_max",    "valid_range",   "actual_range"};
    if (!stored) return true;
    if (!json_object_is_type(stored, json_type_object))
        return pt_fail(err, PT_E_DAMAGED, "the attributes are not a JSON object");
    json_object *attributes = pt_json_share_members(stored);
    if (!attributes) return pt_fail_memory(err);
    json_object_put(node->attributes);
    node->attributes = attributes;

    for (int i = 0; node->type != PT_NO_TYPE && i < PT_COUNT(numeric); i++) {
        json_object *value = pt_json_member(stored, numeric[i]);
        if (value && !pt_json_put(attributes, numeric[i], pt_zarr_as_numbers(value))) return pt_fail_memory(err);
    }
    pt_value fill;
    pt_type wide = pt_type_kind(node->type) == 'c' ? PT_C128 : PT_F64;
    if (!has_fractions(node) || !read_parts(pt_json_member(stored, FILL_ATTRIBUTE), wide, &fill, read_base64))
        return true;
    return pt_json_put(attributes, FILL_ATTRIBUTE, pt_json_from_value(fill.bytes, wide)) || pt_fail_memory(err);
}

static bool is_deeper_than(json_object *value, int levels) {
    if (levels < 0) return true;
    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            if (is_deeper_than(json_object_array_get_idx(value, i), levels - 1)) return true;
    } else if (json_object_is_type(value, json_type_object)) {
        json_object_iter member;
        json_object_object_foreachC(value, member) {
            if (is_deeper_than(member.val, levels - 1)) return true;
        }
    }
    return false;
}

/* xarray cannot open a dataset in which an array's _FillValue is anything but a number. */
static bool spell_fill_attribute(const pt_node *array, json_object *value, json_object **spelled, pt_error *err) {
    pt_value fill;
    bool whole = pt_type_is_whole(array->type);
    if (whole && json_object_is_type(value, json_type_int))
        *spelled = json_object_get(value); /* one that no cell can equal masks nothing, and does no harm */
    else if (pt_json_to_value(value, array->type, &fill, err))
        *spelled = whole ? pt_json_from_value(fill.bytes, array->type) : spell_parts(&fill, array->type, spell_base64);
    else
        return false;
    return true;
}

static bool is_nan(json_object *value) {
    return json_object_is_type(value, json_type_double) && isnan(json_object_get_double(value));
}

/* xarray shows "NaN" as text, so a number from a format with typed attributes stays bare, as xarray writes it, where
 * xarray reads it and TensorStore does not: in a group's document, and in the consolidated copy of an array's. Only as
 * the sole marker of missing cells does it make no difference. */
static bool stays_bare(const pt_node *node, bool is_copy, const char *name, json_object *value) {
    if (node->is_array && !is_copy) return false;
    json_object *fill = pt_json_member(node->attributes, FILL_ATTRIBUTE);
    if (!strcmp(name, "missing_value") && has_fractions(node) && is_nan(value) && (!fill || is_nan(fill))) return false;
    return pt_json_member(node->attribute_types, name);
}

/* xarray fails on the _FillValue of text, and does not count least_significant_digit among netCDF's attributes. */
bool pt_zarr_hides(const pt_node *node, const char *key) {
    if (!node->is_array || !*node->path) return false;
    if (!strcmp(key, FILL_ATTRIBUTE)) return node->text_width;
    return !strcmp(key, "least_significant_digit") && pt_json_member(node->attribute_types, key);
}

bool pt_zarr_fills_as_missing(const pt_node *node) {
    return node->text_width == PT_ANY_WIDTH && *node->path && pt_json_member(node->attributes, FILL_ATTRIBUTE) &&
           !pt_json_member(node->attributes, "missing_value");
}

static bool put_attribute(json_object *attributes, const pt_node *node, bool is_copy, const char *name,
                          json_object *value, pt_error *err) {
    json_object *spelled = NULL;
    if (node->type != PT_NO_TYPE && !strcmp(name, FILL_ATTRIBUTE))
        return spell_fill_attribute(node, value, &spelled, err) &&
               (pt_json_put(attributes, name, spelled) || pt_fail_memory(err));
    if (!value) return true;
    if (is_deeper_than(value, DEEPEST_ATTRIBUTE))
        return pt_fail(err, PT_E_LIMIT, "it is nested deeper than the limit of %d levels", DEEPEST_ATTRIBUTE);
    if (stays_bare(node, is_copy, name, value)) return true;
    /* TensorStore refuses a document with a bare NaN or Infinity anywhere in it. */
    return (pt_json_strict_copy(value, &spelled) && pt_json_put(attributes, name, spelled)) || pt_fail_memory(err);
}

bool pt_zarr_write_attributes(const pt_node *node, bool is_copy, json_object *document, pt_error *err) {
    json_object *stored = pt_json_member(document, "attributes"), *attributes = pt_json_share_members(node->attributes);
    if (!attributes) return pt_fail_memory(err);
    json_object_iter member;
    json_object_object_foreachC(node->attributes, member) {
        if (pt_zarr_hides(node, member.key)) {
            json_object_object_del(attributes, member.key);
            continue;
        }
        /* What another tool wrote keeps its spelling until it changes. */
        json_object *before;
        bool is_typed = pt_json_member(node->attribute_types, member.key);
        if (!is_typed && json_object_object_get_ex(stored, member.key, &before) && pt_json_same(before, member.val))
            continue;
        if (!put_attribute(attributes, node, is_copy, member.key, member.val, err)) {
            json_object_put(attributes);
            return pt_fail_in(err, "the attribute '%s'", member.key);
        }
    }
    bool ok =
        !pt_zarr_fills_as_missing(node) ||
        pt_json_put(attributes, "missing_value", json_object_get(pt_json_member(node->attributes, FILL_ATTRIBUTE)));
    return (pt_json_put(document, "attributes", attributes) && ok) || pt_fail_memory(err);
}
