/* Copying into a table. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"

bool is_parquet(const opened *data) {
    const char *format = json_object_get_string(member_of(data->description, "format"));
    return format && !strncmp(format, "parquet", strlen("parquet"));
}

static bool check_column(invocation *call, const opened *target, const char *name, pantile_array *array) {
    int32_t ndim = pantile_array_ndim(array);
    return ndim == 1 || fail(call, "'%s' has %d dimensions, but a column of %s has one; choose with --var or --select",
                             *name ? name : "value", ndim, target->name);
}

/* Parquet has no place for them but its metadata, where no reader applies them. */
static bool keep_attributes(invocation *call, const opened *target, const char *name, json_object *node) {
    json_object *attributes = member_of(node, "attributes");
    if (!attributes || !json_object_object_length(attributes)) return true;
    if (member_of(attributes, "scale_factor") || member_of(attributes, "add_offset"))
        warn(call, "'%s' is packed, and its column holds the stored values", name);
    char key[OPTION_TEXT];
    snprintf(key, sizeof key, "attributes:%s", *name ? name : "value");
    return check(call, pantile_attribute_set_json(target->dataset, NULL, key, json_object_to_json_string(attributes)));
}

static bool add_column(invocation *call, const opened *source, const opened *target, const char *name,
                       pantile_array **column) {
    if (!find_array(call, source, name, flag_value(call, "select"), column)) return false;
    name = pantile_array_name(*column);
    bool is_row = pantile_array_ndim(*column) == 0 && ndim_of(node_of(source, *column)) == 1;
    return (is_row || check_column(call, target, name, *column)) && apply_condition(call, column) &&
           (is_parquet(source) || keep_attributes(call, target, name, node_of(source, *column)));
}

static bool find_columns(invocation *call, const opened *source, const opened *target, pantile_array **columns,
                         int32_t *count) {
    if (flag_value(call, "var") && !flag_value_at(call, "var", 1))
        return add_column(call, source, target, flag_value(call, "var"), &columns[(*count)++]);
    json_object_iter node;
    json_object_object_foreachC(source->arrays, node) {
        if (!(member_of(node.val, "unreadable") ? leave_out(call, node.key, node.val, true)
                                                : add_column(call, source, target, node.key, &columns[(*count)++])))
            return false;
    }
    return *count || fail(call, "%s has no arrays to make columns of", source->name);
}

bool copy_table(invocation *call, const opened *source, const opened *target) {
    char options[OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    int32_t count = 0;
    pantile_array **columns =
        (pantile_array **)calloc((size_t)json_object_object_length(source->arrays) + 1, sizeof(void *));
    bool ok = (all_ranks(call, columns) || fail(call, "out of memory")) && columns &&
              (is_parquet(source) || is_bare(source) || copy_attributes(call, source, target, "")) &&
              find_columns(call, source, target, columns, &count) &&
              check(call, pantile_table_copy(count, columns, target->dataset, options));
    free((void *)columns);
    return ok;
}
