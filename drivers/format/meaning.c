#include "drivers/format/meaning.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "drivers/format/json.h"

static bool is_nan(const pt_value *value, pt_type type) {
    double real;
    pt_widen_real(&real, value->bytes, type, 0, 1);
    return isnan(real);
}

/* A marker may be spelled in the stored type or in the one that _Unsigned gives. One that neither can hold marks no
 * cell. */
static bool add_marker(pt_reduction *reduction, pt_type stored, json_object *number, pt_error *err) {
    pt_value marker;
    if (!number) return true;
    if (!pt_json_to_value(number, stored, &marker, err) && !pt_json_to_value(number, reduction->type, &marker, err))
        return err->status == PT_E_RANGE;
    if (is_nan(&marker, reduction->type)) return true;
    for (int i = 0; i < reduction->markers; i++)
        if (!memcmp(&reduction->marker[i], &marker, (size_t)pt_type_size(stored))) return true;
    if (reduction->markers == PT_MAX_MARKERS)
        return pt_fail(err, PT_E_LIMIT, "more markers than the limit of %d", PT_MAX_MARKERS);
    reduction->marker[reduction->markers++] = marker;
    return true;
}

static bool add_markers(pt_reduction *reduction, const pt_node *array, const char *key, pt_error *err) {
    json_object *value = pt_json_member(array->attributes, key);
    bool is_list = json_object_is_type(value, json_type_array) && pt_type_kind(array->type) != 'c';
    for (size_t i = 0; i < (is_list ? json_object_array_length(value) : 1); i++)
        if (!add_marker(reduction, array->type, is_list ? json_object_array_get_idx(value, i) : value, err))
            return pt_fail_in(err, "the attribute %s", key);
    return true;
}

static bool read_factor(pt_reduction *reduction, const pt_node *array, const char *key, double *factor, pt_error *err) {
    json_object *value = pt_json_member(array->attributes, key);
    if (!value) return true;
    if (json_object_is_type(value, json_type_array) && json_object_array_length(value) == 1)
        value = json_object_array_get_idx(value, 0);
    pt_value number;
    if (!pt_json_to_value(value, PT_F64, &number, err)) return pt_fail_in(err, "the attribute %s", key);
    memcpy(factor, number.bytes, sizeof *factor);
    reduction->packed = true;
    return true;
}

static pt_type signedness_applied(const pt_node *array) {
    json_object *value = pt_json_member(array->attributes, "_Unsigned");
    char kind = pt_type_kind(array->type);
    if (!value || (kind != 'i' && kind != 'u')) return array->type;
    const char *word = json_object_get_string(value);
    if (word && !strcasecmp(word, "true")) kind = 'u';
    if (word && !strcasecmp(word, "false")) kind = 'i';
    return pt_type_of(kind, pt_type_size(array->type));
}

static double decimal_divisor(const pt_node *array, const pt_reduction *reduction) {
    const char *origin = pt_json_string(pt_json_member(array->attributes, "parquet_type"));
    if (!origin || strncmp(origin, "decimal(", strlen("decimal(")) != 0 || reduction->offset != 0) return 0;
    int64_t power = 1;
    for (int digits = 1; digits <= 18; digits++)
        if (reduction->scale == 1 / (double)(power *= 10)) return (double)power;
    return 0;
}

bool pt_conventions_apply(const pt_node *array, pt_reduction *reduction, pt_error *err) {
    reduction->type = signedness_applied(array);
    reduction->scale = 1;
    reduction->offset = 0;
    bool ok = add_markers(reduction, array, "_FillValue", err) && add_markers(reduction, array, "missing_value", err) &&
              read_factor(reduction, array, "scale_factor", &reduction->scale, err) &&
              read_factor(reduction, array, "add_offset", &reduction->offset, err);
    reduction->divisor = decimal_divisor(array, reduction);
    return ok;
}

bool pt_conventions_describe_time(json_object *attributes, const char *format) {
    char letter = format[2], units[60];
    const char *part = letter == 'm' ? "milli" : letter == 'u' ? "micro" : letter == 'n' ? "nano" : "";
    bool is_point = format[1] == 'd' || format[1] == 's';
    snprintf(units, sizeof units, "%s%s%s", part, letter == 'D' ? "days" : "seconds",
             is_point ? " since 1970-01-01" : "");
    return pt_json_put_text(attributes, "units", units) &&
           (!is_point || pt_json_put_text(attributes, "calendar", "proleptic_gregorian")) &&
           (format[1] != 's' || !format[3] || !format[4] || pt_json_put_text(attributes, "time_zone", format + 4));
}
