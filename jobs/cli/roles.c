/* What the arrays and dimensions of a dataset are for, as far as its description and the CF conventions tell. */
#include <string.h>

#include "cli.h"

json_object *member_of(json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

json_object *node_of(const opened *data, const pantile_array *array) {
    return member_of(data->arrays, pantile_array_name(array));
}

json_object *attribute_of(json_object *node, const char *key) {
    return member_of(member_of(node, "attributes"), key);
}

static const char *text_attribute(json_object *node, const char *key) {
    const char *text = json_object_get_string(attribute_of(node, key));
    return text ? text : "";
}

int32_t ndim_of(json_object *node) {
    return (int32_t)json_object_array_length(member_of(node, "shape"));
}

int64_t number_at(json_object *list, int32_t axis) {
    return json_object_get_int64(json_object_array_get_idx(list, (size_t)axis));
}

const char *dimension_at(json_object *node, int32_t axis) {
    return json_object_get_string(json_object_array_get_idx(member_of(node, "dimension_names"), (size_t)axis));
}

int32_t axis_named(json_object *node, const char *dimension) {
    for (int32_t d = 0; dimension && d < ndim_of(node); d++)
        if (dimension_at(node, d) && !strcmp(dimension_at(node, d), dimension)) return d;
    return -1;
}

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool are_neighbours(const char *a, const char *b) {
    return base_name(a) - a == base_name(b) - b && !strncmp(a, b, (size_t)(base_name(a) - a));
}

bool lies_in(const char *path, const char *group) {
    size_t length = strlen(group);
    return !length || (!strncmp(path, group, length) && (!path[length] || path[length] == '/'));
}

bool is_coordinate(const opened *data, const char *path) {
    static const char *const references[] = {"coordinates", "bounds", "climatology", "grid_mapping"};
    if (axis_named(member_of(data->arrays, path), base_name(path)) >= 0) return true;
    json_object *const kinds[] = {data->arrays, data->groups};
    for (int k = 0; k < COUNT(kinds); k++) {
        json_object_iter node;
        json_object_object_foreachC(kinds[k], node) {
            for (int i = 0; i < COUNT(references); i++)
                if (has_word(text_attribute(node.val, references[i]), base_name(path))) return true;
        }
    }
    return false;
}

bool is_counted_along(const opened *data, const char *rows, const char *dimension) {
    json_object_iter node;
    json_object_object_foreachC(data->arrays, node) {
        if (rows && !strcmp(text_attribute(node.val, "sample_dimension"), rows) && axis_named(node.val, dimension) == 0)
            return true;
    }
    return false;
}

/* Each of these rules says whether an array puts its axis forward as the one of steps; -1 is a scalar itself. */
typedef bool (*rule)(const opened *data, const char *path, json_object *node, int32_t axis);

static bool is_time(const char *name, json_object *coordinate) {
    return has_word("time Time TIME t step steps", name) || !strcmp(text_attribute(coordinate, "axis"), "T") ||
           strstr(text_attribute(coordinate, "units"), " since ");
}

static bool names_time(const opened *data, const char *path, json_object *node, int32_t axis) {
    (void)data;
    return axis >= 0 &&
           is_time(dimension_at(node, axis), strcmp(base_name(path), dimension_at(node, axis)) ? NULL : node);
}

static bool is_moment(const opened *data, const char *path, json_object *node, int32_t axis) {
    (void)data;
    return axis < 0 && *path && is_time(base_name(path), node);
}

static bool always_leads(const opened *data, const char *path, json_object *node, int32_t axis) {
    if (axis != 0 || is_coordinate(data, path)) return false;
    const char *name = dimension_at(node, 0);
    if (has_word("x y z X Y Z lat lon latitude longitude lev level depth height", name)) return false;
    json_object_iter other;
    json_object_object_foreachC(data->arrays, other) {
        if (axis_named(other.val, name) > 0 || !strcmp(text_attribute(other.val, "sample_dimension"), name))
            return false;
    }
    return true;
}

/* The first two names that a rule finds. */
static void apply_rule(rule puts_forward, const opened *data, const char *group, const char *found[2]) {
    json_object_iter node;
    json_object_object_foreachC(data->arrays, node) {
        for (int32_t d = ndim_of(node.val) ? 0 : -1; lies_in(node.key, group) && d < ndim_of(node.val); d++) {
            const char *name = d < 0 ? base_name(node.key) : dimension_at(node.val, d);
            if (name && !found[1] && !(found[0] && !strcmp(found[0], name)) &&
                puts_forward(data, node.key, node.val, d))
                found[found[0] != NULL] = name;
        }
    }
}

bool infer_dimension(invocation *call, const opened *data, const char *group, const char **dimension) {
    static const rule rules[] = {names_time, is_moment, holds_records, always_leads};
    const char *found[2] = {NULL, NULL};
    for (int i = 0; !found[0] && i < COUNT(rules); i++) apply_rule(rules[i], data, group, found);
    *dimension = found[0];
    if (found[1])
        return wrong_call(call, "%s: both '%s' and '%s' may be the dimension of steps; name one with --axis",
                          data->name, found[0], found[1]);
    return found[0] ||
           wrong_call(call, "%s: no dimension stands out as that of steps; name one with --axis", data->name);
}
