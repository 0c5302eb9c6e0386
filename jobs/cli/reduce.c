#include <string.h>

#include "cli.h"

/* A neighbour that is named after one of the result's dimensions, or in its attribute `coordinates`. */
static bool describes_result(const opened *source, pantile_array *result, const char *path) {
    const char *own = pantile_array_name(result), *name = base_name(path), *listed = NULL;
    if (!strcmp(path, own) || !are_neighbours(path, own)) return false;
    for (int32_t d = 0; d < pantile_array_ndim(result); d++) {
        const char *dimension = pantile_array_dimension_name(result, d);
        if (dimension && !strcmp(dimension, name)) return true;
    }
    return pantile_get_text(source->dataset, own, "coordinates", &listed) == PANTILE_OK && has_word(listed, name);
}

static bool copy_coordinates(invocation *call, const opened *source, pantile_array *result, const opened *target) {
    bool one_domain = has_word(json_object_get_string(member_of(target->description, "format")), "tiledb");
    json_object_iter node;
    json_object_object_foreachC(source->arrays, node) {
        if (!describes_result(source, result, node.key)) continue;
        if (one_domain) {
            warn(call, "left out the coordinate %s, since a TileDB array has one domain", node.key);
            continue;
        }
        pantile_array *coordinate;
        if (pantile_find(source->dataset, node.key, &coordinate) != PANTILE_OK) {
            warn(call, "left out the coordinate %s", pantile_message());
            continue;
        }
        pantile_status status = pantile_select_like(coordinate, result, &coordinate);
        if (status == PANTILE_E_NOT_FOUND) continue;
        if (!check(call, status) ||
            !copy_array(call, coordinate, target, base_name(node.key), "tile shard order fill keep-bits"))
            return false;
    }
    return true;
}

static bool store_result(invocation *call, const opened *source, pantile_array *result) {
    opened target;
    bool ok = create_target(call, flag_value(call, "output"), &target);
    if (ok && (is_bare(source) || !holds_groups(&target)))
        ok = copy_array(call, result, &target, NULL, NULL);
    else if (ok)
        ok = copy_array(call, result, &target, base_name(pantile_array_name(result)), NULL) &&
             copy_coordinates(call, source, result, &target);
    return close_dataset(call, &target, true, ok);
}

bool run_reduce(invocation *call) {
    char options[OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    bool stores = flag_value(call, "output");
    if (*options && !stores)
        return wrong_call(call, "flags such as --tile and --codec describe an --output, and there is none");
    collect_options(call, "reduce", NULL, options);
    opened source;
    pantile_array *array, *result;
    bool ok = open_dataset(call, call->operands[1], PANTILE_READ, &source) && find_selection(call, &source, &array) &&
              check(call, pantile_reduce(array, call->operands[0], options, &result)) &&
              (stores ? store_result(call, &source, result) : print_array(call, result));
    return close_dataset(call, &source, false, ok);
}
