#include <inttypes.h>
#include <string.h>

#include "cli.h"

/* What an object holds: a shard, or else a tile. */
static json_object *object_shape(json_object *node) {
    return member_of(node, member_of(node, "shard") ? "shard" : "tile");
}

static int64_t count_objects(json_object *node) {
    int64_t count = 1;
    for (int32_t d = 0; d < ndim_of(node); d++) {
        int64_t length = number_at(object_shape(node), d);
        count *= (number_at(member_of(node, "shape"), d) + length - 1) / length;
    }
    return count;
}

/* Whether the flags are for this one of a group's arrays. */
static bool is_meant(const invocation *call, json_object *node) {
    const char *steps = flag_value(call, "steps-per-shard");
    int64_t wanted;
    if (!steps || !parse_integer(steps, &wanted) || wanted < 1) return suits(call, "shard", ndim_of(node));
    int64_t held = number_at(object_shape(node), 0);
    return held < wanted && held < number_at(member_of(node, "shape"), 0);
}

/* Asking for the shards that an array has still removes what a killed run left. */
static void ask_for_same(json_object *node, char options[OPTION_TEXT]) {
    char *end = stpcpy(options, "shard=");
    for (int32_t d = 0; d < ndim_of(node); d++)
        end += sprintf(end, "%s%" PRId64, d ? "," : "", number_at(object_shape(node), d));
}

static void print_packing(json_object *node) {
    int64_t count = count_objects(node);
    printf("%" PRId64 " %s%s", count, member_of(node, "shard") ? "shard" : "tile", count == 1 ? "" : "s");
    print_shape(" of ", object_shape(node), NULL);
}

static bool repack_one(invocation *call, const opened *data, const char *name) {
    char options[OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    pantile_array *array;
    return find_array(call, data, name, NULL, &array) && check(call, pantile_repack(array, options));
}

/* An array that cannot be repacked does not hold up its neighbours. */
static bool repack_all(invocation *call, const opened *data) {
    bool any_suits = !flag_value(call, "shard");
    json_object_iter node;
    json_object_object_foreachC(data->arrays, node) any_suits = any_suits || suits(call, "shard", ndim_of(node.val));
    if (!any_suits) return wrong_call(call, "no array has as many dimensions as --shard %s", flag_value(call, "shard"));
    int refused = 0, tried = 0;
    json_object_object_foreachC(data->arrays, node) {
        if (ndim_of(node.val) == 0) continue;
        pantile_array *array;
        pantile_status status = pantile_find(data->dataset, node.key, &array);
        char options[OPTION_TEXT];
        collect_options(call, "define", NULL, options);
        if (status == PANTILE_OK && !is_meant(call, node.val)) ask_for_same(node.val, options);
        if (status == PANTILE_OK) status = pantile_repack(array, options);
        tried++;
        refused += status == PANTILE_E_UNSUPPORTED;
        if (status == PANTILE_E_UNSUPPORTED)
            warn(call, "left out '%s': %s", node.key, pantile_message());
        else if (!check(call, status))
            return false;
    }
    return !refused || refused < tried || fail(call, "%s has no array that can be repacked", data->name);
}

/* Also after a failure, since each array is committed on its own. */
static bool report(invocation *call, const opened *before, bool ok) {
    opened after = {.dataset = before->dataset};
    if (!describe_dataset(call, &after)) return false;
    bool any = false;
    json_object_iter node;
    json_object_object_foreachC(before->arrays, node) {
        json_object *repacked = member_of(after.arrays, node.key);
        if (call->rank != 0 || json_object_equal(member_of(node.val, "shard"), member_of(repacked, "shard"))) continue;
        any = true;
        print_text(stdout, *node.key ? node.key : before->name);
        fputs(": repacked ", stdout);
        print_packing(node.val);
        fputs(" into ", stdout);
        print_packing(repacked);
        putchar('\n');
    }
    if (call->rank == 0 && ok && !any) {
        print_text(stdout, before->name);
        puts(": nothing to repack");
    }
    json_object_put(after.description);
    return ok;
}

bool repack_arrays(invocation *call, const opened *data) {
    if (flag_value(call, "shard") && flag_value(call, "steps-per-shard"))
        return wrong_call(call, "give --shard or --steps-per-shard, not both");
    const char *name = flag_value(call, "var");
    return report(call, data, name || is_bare(data) ? repack_one(call, data, name) : repack_all(call, data));
}
