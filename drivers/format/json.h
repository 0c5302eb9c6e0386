/* JSON, as Zarr documents and every format's attributes use it. */
#ifndef PT_JSON_H
#define PT_JSON_H

#include <json-c/json.h>

#include "lib/base/type.h"
#include "lib/base/utf8.h"

/* Takes NaN and Infinity, as Python writes them. JSON's null gives NULL. Malformed text is PT_E_DAMAGED. */
PT_MUST_USE bool pt_json_parse(const char *text, int64_t size, json_object **value, pt_error *err);

/* Owned by `value`; NULL when out of memory. */
const char *pt_json_text(json_object *value, bool pretty);

/* A number, a boolean, "NaN", "Infinity" or "-Infinity", or for a complex type also a pair of them. PT_E_RANGE
 * where an integer type cannot hold it exactly, and PT_E_ARGUMENT for anything else. */
PT_MUST_USE bool pt_json_to_value(json_object *number, pt_type type, pt_value *value, pt_error *err);

/* A number (bare NaN included), boolean or pair; NULL when out of memory. */
json_object *pt_json_from_value(const void *cell, pt_type type);

/* The string for a number that JSON lacks: "NaN", "Infinity" or "-Infinity". */
json_object *pt_json_spell_special(double real);

/* A deep copy with those strings for such numbers. `*copy` starts as NULL. False when out of memory. */
PT_MUST_USE bool pt_json_strict_copy(json_object *value, json_object **copy);

/* False for such a number, and for a list with one. */
bool pt_json_is_finite(json_object *value);

/* A list of integers. */
json_object *pt_json_from_shape(int ndim, const int64_t *shape);

/* The member of an object; NULL where it is absent or null, or `object` is no object. */
json_object *pt_json_member(json_object *object, const char *key);

/* NULL for anything but a string without zero bytes. */
const char *pt_json_string(json_object *value);

/* Equal, or spelled alike, so that a NaN is the same as a NaN. */
bool pt_json_same(json_object *a, json_object *b);

/* A new object that shares the members of `object`, which may be NULL; NULL when out of memory. */
json_object *pt_json_share_members(json_object *object);

/* Each takes over `value` or releases it, and is false where either is NULL: so a failed allocation anywhere in
 * a nested expression shows at its end. */
PT_MUST_USE bool pt_json_put(json_object *object, const char *key, json_object *value);
PT_MUST_USE bool pt_json_push(json_object *list, json_object *value);

/* A string, or for NULL JSON's null. */
PT_MUST_USE bool pt_json_put_text(json_object *object, const char *key, const char *text);

#endif
