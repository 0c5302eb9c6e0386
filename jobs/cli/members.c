/* Copying a group: which of its arrays are taken, how a selection cuts them, and which flags apply to each. */
#include <string.h>

#include "cli.h"

static const char *const choosy_flags[CHOOSY_FLAGS] = {"tile", "shard", "order", "keep-bits"};

enum { KEEP_BITS = CHOOSY_FLAGS - 1 };

bool suits(const invocation *call, const char *name, int32_t ndim) {
    int32_t count = 0; /* stays so for a word such as "none" */
    for (const char *at = flag_value(call, name); at && *(at += strcspn(at, "0123456789"));
         at += strspn(at, "0123456789"))
        count++;
    return count == 0 || count == ndim;
}

bool may_be_rounded(const opened *data, const pantile_array *array) {
    pantile_type type = pantile_array_type(array);
    return type >= PANTILE_F16 && type <= PANTILE_F64 && !is_coordinate(data, pantile_array_name(array));
}

const char *unsuited_flags(const invocation *call, int32_t ndim, bool rounds, member_flags *flags) {
    char *end = stpcpy(flags->except, "");
    for (int i = 0; i < CHOOSY_FLAGS; i++) {
        bool applies = i == KEEP_BITS ? rounds : suits(call, choosy_flags[i], ndim);
        flags->used[i] = flags->used[i] || applies;
        if (!applies) end = stpcpy(stpcpy(end, choosy_flags[i]), " ");
    }
    return flags->except;
}

bool check_flags_used(invocation *call, const member_flags *flags) {
    for (int i = 0; i < CHOOSY_FLAGS; i++) {
        const char *value = flag_value(call, choosy_flags[i]);
        if (flags->used[i] || !value) continue;
        if (i == KEEP_BITS)
            return wrong_call(call, "--keep-bits is for floating-point data variables, and there is none");
        return wrong_call(call, "no array has as many dimensions as --%s %s", choosy_flags[i], value);
    }
    return true;
}

bool leave_out(invocation *call, const char *path, json_object *node, bool warns) {
    const char *cause = json_object_get_string(member_of(node, "unreadable"));
    char ragged[OPTION_TEXT];
    snprintf(ragged, sizeof ragged, "the column '%s' holds %s, which the target cannot hold", path,
             cause ? "" : json_object_get_string(member_of(node, "type")));
    if (!cause) cause = ragged;
    if (!flag_value(call, "skip-unsupported")) return fail(call, "%s; --skip-unsupported leaves it out", cause);
    if (warns) warn(call, "left out '%s': %s", path, cause);
    return true;
}

static bool have_same(json_object *a, json_object *b, const char *key) {
    return json_object_equal(member_of(a, key), member_of(b, key));
}

bool find_model(invocation *call, const opened *data, pantile_array **model) {
    const char *name = NULL;
    json_object *widest = NULL;
    json_object_iter node;
    json_object_object_foreachC(data->arrays, node) {
        if (member_of(node.val, "unreadable") || is_coordinate(data, node.key)) continue;
        if (!member_of(node.val, "tile")) continue; /* text, whose last axis may count characters */
        if (!widest || ndim_of(node.val) > ndim_of(widest)) {
            widest = node.val;
            name = dimension_at(widest, 0) ? node.key : NULL;
        } else if (ndim_of(node.val) == ndim_of(widest) &&
                   !(have_same(node.val, widest, "dimension_names") && have_same(node.val, widest, "shape"))) {
            name = NULL;
        }
    }
    return find_array(call, data, name, flag_value(call, "select"), model);
}

bool find_member(invocation *call, const opened *data, const char *path, pantile_array *model, pantile_array **array) {
    *array = model;
    if (model && !strcmp(path, pantile_array_name(model))) return true;
    return find_array(call, data, path, NULL, array) &&
           (!model || check(call, pantile_select_like(*array, model, array)));
}

const char *lone_name(const opened *target, const pantile_array *array) {
    const char *format = json_object_get_string(member_of(target->description, "format"));
    const char *name = base_name(pantile_array_name(array));
    return *name && has_word("netcdf4 hdf5 tiledb", format) ? name : NULL;
}

bool holds_records(const opened *data, const char *path, json_object *node, int32_t axis) {
    (void)path;
    json_object *unlimited = member_of(node, "unlimited");
    if (axis < 0 || !dimension_at(node, axis) || !unlimited ||
        !json_object_get_boolean(json_object_array_get_idx(unlimited, (size_t)axis)))
        return false;
    json_object_iter other;
    json_object_object_foreachC(data->arrays, other) {
        const char *counted = json_object_get_string(attribute_of(other.val, "sample_dimension"));
        if (counted && !strcmp(counted, dimension_at(node, axis))) return false;
    }
    return true;
}

void tell_of_rounding(invocation *call, const opened *target, const pantile_array *array) {
    json_object *bits = attribute_of(node_of(target, array), KEPT_BITS);
    const char *path = pantile_array_name(array);
    if (bits && !flag_value(call, "keep-bits"))
        warn(call, "'%s' keeps only %s mantissa bits of what is written, by its attribute " KEPT_BITS,
             *path ? path : target->name, json_object_get_string(bits));
}
