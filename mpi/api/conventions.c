#include "mpi/api/conventions.h"

#include <stdio.h>

#include "drivers/format/json.h"

bool pt_conventions_keep_bits(pt_node *array, int64_t bits, pt_error *err) {
    int mantissa = pt_mantissa_bits(array->type);
    if (!mantissa)
        return pt_fail(err, PT_E_ARGUMENT, "keep_bits is for floating-point cells, not %s", pt_type_name(array->type));
    json_object_object_del(array->attributes, PT_KEPT_BITS);
    return bits >= mantissa || pt_json_put(array->attributes, PT_KEPT_BITS, json_object_new_int64(bits)) ||
           pt_fail_memory(err);
}

_Static_assert(PT_MOST_SPARED == PT_MAX_MARKERS + 1, "the markers and the fill value are spared");

pt_rounding pt_conventions_rounding(const pt_node *array) {
    json_object *kept = pt_json_member(array->attributes, PT_KEPT_BITS);
    int64_t bits = json_object_is_type(kept, json_type_int) ? json_object_get_int64(kept) : -1;
    int mantissa = pt_mantissa_bits(array->type);
    pt_reduction meaning = {0};
    pt_error unknown;
    if (bits < 0 || bits >= mantissa || !pt_conventions_apply(array, &meaning, &unknown)) return (pt_rounding){0};
    pt_rounding rounding = {mantissa - (int)bits, meaning.markers + 1, {array->fill}};
    memcpy(rounding.spared + 1, meaning.marker, sizeof meaning.marker);
    return rounding;
}

bool pt_conventions_of_result(json_object *attributes, const pt_reduction *reduction, bool raw) {
    static const char *const of_stored_values[] = {"_FillValue",   "missing_value", "scale_factor", "add_offset",
                                                   "_Unsigned",    "valid_min",     "valid_max",    "valid_range",
                                                   "actual_range", PT_KEPT_BITS,    "parquet_type"};
    bool was_packed = pt_json_member(attributes, "scale_factor") || pt_json_member(attributes, "add_offset");
    for (int i = 0; i < PT_COUNT(of_stored_values); i++) json_object_object_del(attributes, of_stored_values[i]);
    const char *units = pt_json_string(pt_json_member(attributes, "units"));
    if (!units) return true;
    /* Only a point in time has a reference time, and a raw result is not in the units at all. */
    bool is_point = reduction->statistic == PT_MEAN || reduction->statistic == PT_MIN || reduction->statistic == PT_MAX;
    if (reduction->statistic == PT_PRESENT || (raw && was_packed) || (!is_point && strstr(units, " since "))) {
        json_object_object_del(attributes, "units");
        return true;
    }
    if (reduction->statistic != PT_VAR) return true;
    char squared[256];
    snprintf(squared, sizeof squared, "(%.250s)^2", units);
    return pt_json_put(attributes, "units", json_object_new_string(squared));
}
