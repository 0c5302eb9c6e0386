#include <string.h>

#include "cli.h"

static bool copy_member(invocation *call, const opened *source, const opened *target, const char *name,
                        pantile_array *model, member_flags *flags) {
    pantile_array *array;
    if (!find_member(call, source, name, model, &array) || !apply_member_condition(call, source, target, &array))
        return false;
    if (is_text(array) && !is_column(source, array)) return !target || copy_array(call, array, target, name, NULL);
    bool rounds = flag_value(call, "keep-bits") && may_be_rounded(source, array);
    const char *except = unsuited_flags(call, pantile_array_ndim(array), rounds, flags);
    return !target || copy_array(call, array, target, name, except);
}

static bool can_hold(const opened *target, json_object *node) {
    return !member_of(node, "ragged") ||
           (has_word(json_object_get_string(member_of(target->description, "format")), "zarr") &&
            !strcmp(json_object_get_string(member_of(node, "type")), "string"));
}

/* Unless it `copies` it only checks, so that a long copy does not fail at its last array. */
static bool copy_members(invocation *call, const opened *source, const opened *into, bool copies,
                         pantile_array *model) {
    const opened *target = copies ? into : NULL;
    member_flags flags = {0};
    json_object *const kinds[] = {source->groups, source->arrays};
    for (int i = 0; i < COUNT(kinds); i++) {
        json_object_iter node;
        json_object_object_foreachC(kinds[i], node) {
            bool ok = member_of(node.val, "unreadable") || !can_hold(into, node.val)
                          ? leave_out(call, node.key, node.val, target)
                      : kinds[i] == source->groups ? !target || copy_attributes(call, source, target, node.key)
                                                   : copy_member(call, source, target, node.key, model, &flags);
            if (!ok) return false;
        }
    }
    return check_flags_used(call, &flags);
}

static bool copy_new(invocation *call, opened *source, opened *target) {
    check_consolidated(call, call->operands[0], source);
    if (!keep_named_arrays(call, source)) return false;
    if (!create_target(call, call->operands[1], target)) return false;
    if (is_parquet(target)) return copy_table(call, source, target);
    if (is_parquet(source) && flag_value(call, "where") && !flag_value(call, "fill"))
        warn(call, "rows that fail --where stay, with fill values for their numbers; a copy to Parquet drops them");
    pantile_array *array = NULL;
    /* A .npy file has no fill value, so there --fill is only for the cells that fail. */
    const char *except = flag_value(call, "where") && !holds_groups(target) ? "fill" : NULL;
    bool several = flag_value_at(call, "var", 1);
    if (several && !holds_groups(target))
        return wrong_call(call, "%s holds one array, so it takes one --var", target->name);
    if ((flag_value(call, "var") && !several) || is_bare(source) || !holds_groups(target))
        return find_selection(call, source, &array) &&
               copy_array(call, array, target, lone_name(target, array), except);
    return (!flag_value(call, "select") || find_model(call, source, &array)) && check_group_condition(call, source) &&
           copy_members(call, source, target, false, array) && copy_members(call, source, target, true, array);
}

static bool update(invocation *call, const opened *source, opened *target) {
    char options[OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    if (*options || flag_value(call, "overwrite") || flag_value(call, "format"))
        return wrong_call(
            call, "--update keeps DST as it is laid out, so it takes neither --overwrite nor flags such as --tile");
    if (!open_dataset(call, call->operands[1], PANTILE_UPDATE, target)) return false;
    /* --var is for whichever of the two has named arrays. */
    const char *name = flag_value(call, "var");
    pantile_array *from, *to;
    bool ok = find_array(call, source, is_bare(source) && !is_bare(target) ? NULL : name, NULL, &from) &&
              apply_condition(call, &from) &&
              find_array(call, target, is_bare(target) ? NULL : name, flag_value(call, "select"), &to) &&
              check_meaning(call, target->name, node_of(source, from), node_of(target, to), false);
    if (ok) tell_of_rounding(call, target, to);
    return ok && check(call, pantile_copy(from, to));
}

bool run_copy(invocation *call) {
    bool appends = flag_value(call, "append"), updates = flag_value(call, "update");
    if (appends && (updates || flag_value(call, "overwrite")))
        return wrong_call(call, "--append goes with neither --overwrite nor --update");
    if (!appends && (flag_value(call, "axis") || flag_value(call, "steps-per-shard")))
        return wrong_call(call, "--axis and --steps-per-shard are for --append");
    if ((appends || updates) && flag_value_at(call, "var", 1))
        return wrong_call(call, "--append and --update take one --var");
    opened source, target = {0};
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &source) &&
              (appends || updates ? (appends ? append_steps : update)(call, &source, &target)
                                  : copy_new(call, &source, &target));
    ok = close_dataset(call, &target, true, ok);
    return close_dataset(call, &source, false, ok);
}
