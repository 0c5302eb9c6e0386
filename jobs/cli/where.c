/* --where, on one array or on those of a group. */
#include "cli.h"

static pantile_status try_condition(const invocation *call, pantile_array **array) {
    char options[OPTION_TEXT];
    /* With --output, --fill is of the result. */
    const char *fill = flag_value(call, "output") ? NULL : flag_value(call, "fill");
    snprintf(options, sizeof options, "%s%s%s%s", flag_value(call, "raw") ? "raw=on " : "", fill ? "fill='" : "",
             fill ? fill : "", fill ? "'" : "");
    pantile_array *view;
    pantile_status status = pantile_where(*array, flag_value(call, "where"), options, &view);
    if (status == PANTILE_OK) *array = view;
    return status;
}

bool apply_condition(invocation *call, pantile_array **array) {
    return !flag_value(call, "where") || check(call, try_condition(call, array));
}

static bool takes_condition(const opened *data, const pantile_array *array) {
    return !is_text(array) && !is_column(data, array) && !is_coordinate(data, pantile_array_name(array));
}

bool check_group_condition(invocation *call, const opened *data) {
    if (!flag_value(call, "where")) return true;
    char cause[OPTION_TEXT] = "--where is for data variables of numbers, and there is none";
    json_object_iter node;
    json_object_object_foreachC(data->arrays, node) {
        pantile_array *array;
        if (pantile_find(data->dataset, node.key, &array) != PANTILE_OK || !takes_condition(data, array)) continue;
        pantile_status status = try_condition(call, &array);
        pantile_view_free(&array);
        if (status != PANTILE_E_NOT_FOUND) return check(call, status);
        snprintf(cause, sizeof cause, "%s", pantile_message());
    }
    return fail(call, "%s", cause);
}

bool apply_member_condition(invocation *call, const opened *data, bool warns, pantile_array **array) {
    if (!flag_value(call, "where") || !takes_condition(data, *array)) return true;
    pantile_status status = try_condition(call, array);
    if (status == PANTILE_E_NOT_FOUND && warns)
        warn(call, "'%s' keeps all its cells: %s", pantile_array_name(*array), pantile_message());
    return status == PANTILE_E_NOT_FOUND || check(call, status);
}
