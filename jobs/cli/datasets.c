/* Opening the datasets and arrays that a command names. */
#include <string.h>

#include "cli.h"

enum { JSON_DEPTH = 256 };

bool describe_dataset(invocation *call, opened *data) {
    const char *text = NULL;
    json_tokener *parser = json_tokener_new_ex(JSON_DEPTH);
    if (parser && pantile_describe(data->dataset, &text) == PANTILE_OK)
        data->description = json_tokener_parse_ex(parser, text, -1);
    if (parser) json_tokener_free(parser);
    if (!all_ranks(call, data->description)) return fail(call, "out of memory");
    data->name = json_object_get_string(json_object_object_get(data->description, "uri"));
    data->arrays = json_object_object_get(data->description, "arrays");
    data->groups = json_object_object_get(data->description, "groups");
    return true;
}

bool open_dataset(invocation *call, const char *uri, pantile_mode mode, opened *data) {
    char options[OPTION_TEXT];
    collect_options(call, "open", "format", options);
    const char *given = flag_value(call, "source-options");
    size_t used = strlen(options);
    snprintf(options + used, sizeof options - used, "%s", given ? given : "");
    *data = (opened){0};
    return check(call, pantile_open(call->context, uri, mode, mode == PANTILE_READ ? options : NULL, &data->dataset)) &&
           describe_dataset(call, data);
}

bool open_target(invocation *call, const char *uri, pantile_mode mode, opened *target) {
    char options[OPTION_TEXT];
    collect_options(call, "open", "at", options);
    *target = (opened){0};
    pantile_status status = pantile_open(call->context, uri, mode, options, &target->dataset);
    if (status == PANTILE_E_EXISTS && mode == PANTILE_CREATE)
        return fail(call, "%s; --overwrite replaces a dataset", pantile_message());
    return check(call, status) && describe_dataset(call, target);
}

bool create_target(invocation *call, const char *uri, opened *target) {
    return open_target(call, uri, flag_value(call, "overwrite") ? PANTILE_OVERWRITE : PANTILE_CREATE, target);
}

bool close_dataset(invocation *call, opened *data, bool commits, bool ok) {
    ok = ok && (!commits || check(call, pantile_commit(data->dataset)));
    pantile_status status = pantile_close(&data->dataset);
    json_object_put(data->description);
    *data = (opened){0};
    return ok && check(call, status);
}

void check_consolidated(invocation *call, const char *uri, const opened *data) {
    const char *format = json_object_get_string(member_of(data->description, "format"));
    if (is_bare(data) || flag_value(call, "consolidated") || !has_word(format, "zarr")) return;
    char options[OPTION_TEXT];
    const char *given = flag_value(call, "source-options");
    snprintf(options, sizeof options, "%s consolidated=off", given ? given : "");
    opened own = {0};
    /* A store without listings cannot tell. */
    if (pantile_open(call->context, uri, PANTILE_READ, options, &own.dataset) == PANTILE_OK &&
        describe_dataset(call, &own)) {
        json_object_iter node;
        json_object_object_foreachC(own.arrays, node) {
            json_object *listed = json_object_object_get(data->arrays, node.key);
            if (json_object_equal(node.val, listed) || (listed && json_object_object_get(node.val, "unreadable")))
                continue;
            warn(call,
                 "%s: the consolidated metadata of '%s' is not its own, as when another tool changed it; "
                 "--consolidated off goes by its own",
                 data->name, node.key);
        }
    }
    close_dataset(call, &own, false, false);
}

bool is_text(const pantile_array *array) {
    return pantile_array_type(array) == PANTILE_TEXT;
}

bool is_bare(const opened *data) {
    return json_object_object_get(data->arrays, "") != NULL;
}

bool holds_groups(const opened *data) {
    return json_object_get_boolean(json_object_object_get(data->description, "holds_groups"));
}

bool find_array(invocation *call, const opened *data, const char *name, const char *selection, pantile_array **array) {
    pantile_status status = pantile_find(data->dataset, name, array);
    if (status == PANTILE_E_ARGUMENT) return wrong_call(call, "%s with --var", pantile_message());
    return check(call, status) && (!selection || check(call, pantile_select(*array, selection, array)));
}

bool keep_named_arrays(invocation *call, opened *data) {
    if (!flag_value_at(call, "var", 1)) return true;
    json_object *named = json_object_new_object();
    bool found = true, kept = named;
    const char *name;
    for (int i = 0; found && (name = flag_value_at(call, "var", i)); i++) {
        pantile_array *array;
        if (!member_of(data->arrays, name) && (found = find_array(call, data, name, NULL, &array)))
            name = pantile_array_name(array);
        kept = kept && !json_object_object_add(named, name, json_object_get(member_of(data->arrays, name)));
    }
    kept = kept && !json_object_object_add(data->description, "arrays", named);
    if (kept) data->arrays = named;
    if (!kept) json_object_put(named);
    return found && (all_ranks(call, kept) || fail(call, "out of memory"));
}

bool find_selection(invocation *call, const opened *data, pantile_array **array) {
    return find_array(call, data, flag_value(call, "var"), flag_value(call, "select"), array) &&
           apply_condition(call, array);
}

bool copy_array(invocation *call, pantile_array *source, const opened *target, const char *name, const char *except) {
    char options[OPTION_TEXT];
    collect_options(call, "define", except, options);
    pantile_array *copy;
    double nulls = -pantile_counter(call->context, "nulls_emptied");
    if (!check(call, pantile_define_like(target->dataset, name, source, options, &copy)) ||
        !check(call, pantile_copy(source, copy)))
        return false;
    nulls = is_text(copy) ? sum_over_ranks(call, nulls + pantile_counter(call->context, "nulls_emptied")) : 0;
    if (nulls > 0) warn(call, "%.0f nulls of '%s' became empty strings", nulls, pantile_array_name(source));
    return true;
}

bool copy_attributes(invocation *call, const opened *source, const opened *target, const char *group) {
    return check(call, pantile_define_group(target->dataset, group)) &&
           check(call, pantile_attribute_copy(source->dataset, group, target->dataset, group));
}
