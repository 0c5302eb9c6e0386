#include "drivers/format/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/limits.h"
#include "lib/base/numbers.h"

enum { DEEPEST = 128 };

/* The length of the string or other word that `text` starts with; a mark or a blank is a word of one byte. */
static int64_t word_length(const char *text, int64_t size) {
    int64_t length = 0;
    if (*text == '"') {
        for (length = 1; length < size && text[length] != '"'; length++) length += text[length] == '\\';
        return pt_min(length + 1, size);
    }
    while (length < size && !strchr("{}[]:,\" \t\r\n", text[length])) length++;
    return pt_max(length, 1);
}

static bool is_huge_integer(const char *word, int64_t length) {
    const char *most = *word == '-' ? "-9223372036854775808" : "18446744073709551615";
    if (length < 20) return false;
    for (int64_t i = *word == '-'; i < length; i++)
        if (word[i] < '0' || word[i] > '9') return false;
    return length > 20 || memcmp(word, most, 20) > 0;
}

/* JavaScript spells 1e20, a common fill value, in digits, and json-c would clamp that to 64 bits. So such integers
 * get a fraction. The copy ends in a zero byte, which tells json-c that a final number is complete. */
static char *widen_integers(const char *text, int64_t *size) {
    char *copy = malloc((size_t)(*size + *size / 10 + 1));
    if (!copy) return NULL;
    int64_t used = 0;
    for (int64_t at = 0, length; at < *size; at += length) {
        length = word_length(text + at, *size - at);
        memcpy(copy + used, text + at, (size_t)length);
        used += length;
        if (is_huge_integer(text + at, length)) {
            copy[used++] = '.';
            copy[used++] = '0';
        }
    }
    copy[used] = '\0';
    *size = used;
    return copy;
}

static bool tokenise(json_tokener *tokener, const char *text, int64_t size, json_object **value, pt_error *err) {
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *value = json_tokener_parse_ex(tokener, text, (int)size + 1);
    enum json_tokener_error cause = json_tokener_get_error(tokener);
    int64_t end = pt_min((int64_t)json_tokener_get_parse_end(tokener), size);
    if (cause == json_tokener_success && end == size) return true;
    json_object_put(*value);
    *value = NULL;
    if (end == size) return pt_fail(err, PT_E_DAMAGED, "invalid JSON: the text ends too early");
    return pt_fail(err, PT_E_DAMAGED, "invalid JSON at byte %" PRId64 ": %s", end,
                   cause == json_tokener_success ? "unexpected character" : json_tokener_error_desc(cause));
}

bool pt_json_parse(const char *text, int64_t size, json_object **value, pt_error *err) {
    *value = NULL;
    if (size > PT_MAX_DOCUMENT_BYTES)
        return pt_fail(err, PT_E_LIMIT, "the JSON text is longer than the limit of %" PRId64 " MiB",
                       PT_MAX_DOCUMENT_BYTES / PT_MIB);
    if (size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3)) {
        text += 3;
        size -= 3;
    }
    if (!pt_is_utf8(text, size)) return pt_fail(err, PT_E_DAMAGED, "invalid JSON: the text is not UTF-8");
    char *copy = widen_integers(text, &size);
    json_tokener *tokener = json_tokener_new_ex(DEEPEST);
    bool ok = copy && tokener ? tokenise(tokener, copy, size, value, err) : pt_fail_memory(err);
    if (tokener) json_tokener_free(tokener);
    free(copy);
    return ok;
}

const char *pt_json_text(json_object *value, bool pretty) {
    int layout = pretty ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : JSON_C_TO_STRING_PLAIN;
    return json_object_to_json_string_ext(value, layout | JSON_C_TO_STRING_NOSLASHESCAPE);
}

static bool refuse_value(json_object *number, pt_status status, pt_type type, pt_error *err) {
    const char *text = pt_json_text(number, false);
    return pt_fail(err, status, "%.80s is no value of type %s", text ? text : "this", pt_type_name(type));
}

static bool to_real(json_object *number, double *real) {
    const char *word = pt_json_string(number);
    *real = json_object_get_double(number);
    if (!word) return json_object_is_type(number, json_type_double) || json_object_is_type(number, json_type_boolean);
    *real = *word == 'N' ? NAN : *word == '-' ? -INFINITY : INFINITY;
    return !strcmp(word, "NaN") || !strcmp(word, "Infinity") || !strcmp(word, "-Infinity");
}

static bool to_cell(json_object *number, pt_type type, void *cell, pt_error *err) {
    if (json_object_is_type(number, json_type_int)) {
        int64_t whole = json_object_get_int64(number);
        uint64_t large = json_object_get_uint64(number);
        if (type == PT_BOOL && whole != 0 && whole != 1) return refuse_value(number, PT_E_RANGE, type, err);
        return whole < 0 ? pt_convert(cell, type, &whole, PT_I64, 1, err)
                         : pt_convert(cell, type, &large, PT_U64, 1, err);
    }
    double real;
    if (!to_real(number, &real)) return refuse_value(number, PT_E_ARGUMENT, type, err);
    if (pt_type_is_whole(type) && (real != floor(real) || (type == PT_BOOL && real != 0 && real != 1)))
        return refuse_value(number, PT_E_RANGE, type, err);
    return pt_convert(cell, type, &real, PT_F64, 1, err);
}

bool pt_json_to_value(json_object *number, pt_type type, pt_value *value, pt_error *err) {
    *value = (pt_value){0};
    pt_type part = pt_type_part(type);
    if (part == type || !json_object_is_type(number, json_type_array)) return to_cell(number, part, value->bytes, err);
    if (json_object_array_length(number) != 2) return refuse_value(number, PT_E_ARGUMENT, type, err);
    return to_cell(json_object_array_get_idx(number, 0), part, value->bytes, err) &&
           to_cell(json_object_array_get_idx(number, 1), part, value->bytes + pt_type_size(part), err);
}

/* json-c would write 0.1 with 17 digits. */
static json_object *from_real(const void *cell, pt_type type, int part) {
    double real;
    pt_widen_real(&real, cell, type, part, 1);
    if (!isfinite(real)) return json_object_new_double(real);
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if (strtod(text, NULL) == real) break;
    }
    char *comma = strchr(text, ','); /* the caller's locale may have one */
    if (comma) *comma = '.';
    if (!strpbrk(text, ".e")) memcpy(text + strlen(text), ".0", sizeof ".0");
    return json_object_new_double_s(real, text);
}

json_object *pt_json_from_value(const void *cell, pt_type type) {
    if (pt_type_is_whole(type)) {
        int64_t whole;
        pt_widen_whole(&whole, cell, type, 1);
        if (type == PT_BOOL) return json_object_new_boolean(whole != 0);
        return type == PT_U64 ? json_object_new_uint64((uint64_t)whole) : json_object_new_int64(whole);
    }
    if (pt_type_kind(type) != 'c') return from_real(cell, type, 0);
    json_object *pair = json_object_new_array();
    if (pt_json_push(pair, from_real(cell, type, 0)) && pt_json_push(pair, from_real(cell, type, 1))) return pair;
    json_object_put(pair);
    return NULL;
}

json_object *pt_json_spell_special(double real) {
    return json_object_new_string(isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
}

static int copy_as_valid_json(json_object *source, json_object *parent, const char *key, size_t index,
                              json_object **copy) {
    if (!json_object_is_type(source, json_type_double) || isfinite(json_object_get_double(source)))
        return json_c_shallow_copy_default(source, parent, key, index, copy);
    *copy = pt_json_spell_special(json_object_get_double(source));
    return *copy ? 2 : -1; /* with 2, json-c leaves the number's own spelling behind */
}

bool pt_json_strict_copy(json_object *value, json_object **copy) {
    return json_object_deep_copy(value, copy, copy_as_valid_json) == 0;
}

bool pt_json_is_finite(json_object *value) {
    for (size_t i = 0; json_object_is_type(value, json_type_array) && i < json_object_array_length(value); i++)
        if (!pt_json_is_finite(json_object_array_get_idx(value, i))) return false;
    return !json_object_is_type(value, json_type_double) || isfinite(json_object_get_double(value));
}

json_object *pt_json_from_shape(int ndim, const int64_t *shape) {
    json_object *list = json_object_new_array();
    for (int d = 0; d < ndim; d++)
        if (!pt_json_push(list, json_object_new_int64(shape[d]))) {
            json_object_put(list);
            return NULL;
        }
    return list;
}

json_object *pt_json_member(json_object *object, const char *key) {
    json_object *member;
    return json_object_object_get_ex(object, key, &member) ? member : NULL;
}

const char *pt_json_string(json_object *value) {
    if (!json_object_is_type(value, json_type_string)) return NULL;
    const char *text = json_object_get_string(value);
    return strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
}

bool pt_json_same(json_object *a, json_object *b) {
    if (json_object_equal(a, b)) return true;
    const char *a_text = pt_json_text(a, false), *b_text = pt_json_text(b, false);
    return a_text && b_text && !strcmp(a_text, b_text);
}

json_object *pt_json_share_members(json_object *object) {
    json_object *copy = json_object_new_object();
    if (!copy || !object) return copy;
    json_object_iter member;
    json_object_object_foreachC(object, member) {
        if (json_object_object_add(copy, member.key, member.val) != 0) {
            json_object_put(copy);
            return NULL;
        }
        json_object_get(member.val);
    }
    return copy;
}

bool pt_json_put(json_object *object, const char *key, json_object *value) {
    if (object && value && json_object_object_add(object, key, value) == 0) return true;
    json_object_put(value);
    return false;
}

bool pt_json_put_text(json_object *object, const char *key, const char *text) {
    if (text) return pt_json_put(object, key, json_object_new_string(text));
    return object && json_object_object_add(object, key, NULL) == 0;
}

bool pt_json_push(json_object *list, json_object *value) {
    if (list && value && json_object_array_add(list, value) == 0) return true;
    json_object_put(value);
    return false;
}
