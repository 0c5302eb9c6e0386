#include <inttypes.h>
#include <string.h>

#include "cli.h"

enum { LONGEST_VALUE = 100 };

static const char *text_of(json_object *node, const char *key) {
    return json_object_get_string(json_object_object_get(node, key));
}

void print_shape(const char *before, json_object *lengths, json_object *names) {
    printf("%s(", before);
    for (size_t d = 0; d < json_object_array_length(lengths); d++) {
        const char *name = names ? json_object_get_string(json_object_array_get_idx(names, d)) : NULL;
        fputs(d ? ", " : "", stdout);
        print_text(stdout, name ? name : "");
        printf("%s%" PRId64, name ? ": " : "", json_object_get_int64(json_object_array_get_idx(lengths, d)));
    }
    putchar(')');
}

static void print_attributes(json_object *node) {
    json_object_iter attribute;
    json_object_object_foreachC(json_object_object_get(node, "attributes"), attribute) {
        const char *value = json_object_to_json_string_ext(attribute.val, JSON_C_TO_STRING_NOSLASHESCAPE);
        int length = (int)strnlen(value, LONGEST_VALUE);
        while ((value[length] & 0xc0) == 0x80) length--; /* not inside a letter */
        fputs("    ", stdout);
        print_text(stdout, attribute.key);
        printf(" = %.*s%s\n", length, value, value[length] ? "..." : "");
    }
}

static void print_versions(json_object *node) {
    json_object *origin = member_of(node, "origin");
    for (size_t d = 0; d < json_object_array_length(origin); d++)
        printf("%s%s", d ? ", " : "\n  origin (", json_object_get_string(json_object_array_get_idx(origin, d)));
    printf("), %s fragment%s", text_of(node, "fragments"), strcmp(text_of(node, "fragments"), "1") ? "s" : "");
}

static void print_node(const char *path, json_object *node) {
    json_object *shape = json_object_object_get(node, "shape"), *shard = json_object_object_get(node, "shard");
    putchar('\n');
    print_text(stdout, *path ? path : shape ? "array" : "");
    fputs(shape ? "  " : "/", stdout);
    if (shape) {
        print_text(stdout, text_of(node, "type"));
        print_shape(" ", shape, json_object_object_get(node, "dimension_names"));
    }
    if (text_of(node, "unreadable")) {
        fputs("\n  cannot be read: ", stdout);
        print_text(stdout, text_of(node, "unreadable"));
    } else if (member_of(node, "tile")) {
        print_shape("\n  tiles ", json_object_object_get(node, "tile"), NULL);
        if (shard) print_shape(" in shards ", shard, NULL);
        if (member_of(node, "slice")) print_shape(" in slices ", member_of(node, "slice"), NULL);
        printf(", codec %s", text_of(node, "codec"));
        if (member_of(node, "fill")) printf(", fill %s", text_of(node, "fill"));
        if (member_of(node, "origin")) print_versions(node);
    }
    putchar('\n');
    print_attributes(node);
}

static void print_dataset(const opened *data) {
    int count = json_object_object_length(data->arrays);
    print_text(stdout, data->name);
    printf(": %s, %d array%s\n", text_of(data->description, "format"), count, count == 1 ? "" : "s");
    json_object_iter node;
    json_object_object_foreachC(data->groups, node) {
        if (*node.key || json_object_object_length(json_object_object_get(node.val, "attributes")))
            print_node(node.key, node.val);
    }
    json_object_object_foreachC(data->arrays, node) print_node(node.key, node.val);
}

bool run_info(invocation *call) {
    opened data;
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &data) && keep_named_arrays(call, &data);
    const char *name = flag_value_at(call, "var", 1) ? NULL : flag_value(call, "var");
    json_object *shown = ok && name ? json_object_object_get(data.arrays, name) : data.description;
    pantile_array *array;
    if (ok && !shown && (ok = find_array(call, &data, name, NULL, &array)))
        shown = json_object_object_get(data.arrays, pantile_array_name(array));
    if (ok && call->rank == 0) {
        if (flag_value(call, "json"))
            puts(json_object_to_json_string_ext(shown, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                           JSON_C_TO_STRING_NOSLASHESCAPE));
        else if (name)
            print_node(name, shown);
        else
            print_dataset(&data);
    }
    return close_dataset(call, &data, false, ok);
}
