#include <stdlib.h>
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
    return pantile_attribute_get_text(source->dataset, own, "coordinates", &listed) == PANTILE_OK &&
           has_word(listed, name);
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
        if (pantile_find(target->dataset, base_name(node.key), &coordinate) == PANTILE_OK) continue;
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

typedef struct {
    pantile_array *array;
    union {
        double real[2];
        int64_t whole;
    } value;
} outcome;

/* Of a table's columns: those of numbers, but points in time have no sum. */
static bool is_reduced(invocation *call, const char *name, json_object *node) {
    if (flag_value(call, "var")) return true;
    const char *cause = json_object_get_string(member_of(node, "unreadable"));
    if (cause) warn(call, "left out '%s': %s", name, cause);
    return member_of(node, "fill") && (strcmp(call->operands[0], "sum") != 0 || !attribute_of(node, "calendar"));
}

/* Single numbers are read in one batch, and so in one pass over a table. */
static bool print_results(invocation *call, outcome *results, int count) {
    if (!check(call, pantile_batch_begin(call->context))) return false;
    for (outcome *result = results; result < results + count; result++)
        if (!pantile_array_ndim(result->array))
            pantile_read(result->array, NULL, widest_of(pantile_array_type(result->array)), &result->value);
    bool ok = check(call, pantile_batch_end(call->context));
    for (const outcome *result = results; ok && result < results + count; result++) {
        bool single = !pantile_array_ndim(result->array);
        if (call->rank == 0) {
            print_text(stdout, pantile_array_name(result->array));
            fputs(single ? " " : ":", stdout);
            if (single) print_number(pantile_array_type(result->array), &result->value);
            putchar('\n');
        }
        ok = single || print_array(call, result->array);
    }
    return ok;
}

static bool store_results(invocation *call, const opened *source, const outcome *results, int count) {
    opened target;
    bool ok = create_target(call, flag_value(call, "output"), &target) &&
              (holds_groups(&target) || wrong_call(call, "%s holds one array, so it takes one --var", target.name));
    for (int i = 0; ok && i < count; i++)
        ok = copy_array(call, results[i].array, &target, base_name(pantile_array_name(results[i].array)), NULL);
    for (int i = 0; ok && i < count; i++) ok = copy_coordinates(call, source, results[i].array, &target);
    return close_dataset(call, &target, true, ok);
}

static bool reduce_several(invocation *call, opened *source, const char *options) {
    opened whole = *source;
    json_object_get(whole.arrays);
    bool ok = keep_named_arrays(call, source);
    outcome *results = calloc((size_t)json_object_object_length(source->arrays) + 1, sizeof *results);
    ok = ok && (all_ranks(call, results) || fail(call, "out of memory")) && results;
    int count = 0;
    json_object_iter node;
    json_object_object_foreachC(source->arrays, node) {
        pantile_array *array;
        if (ok && is_reduced(call, node.key, node.val))
            ok = find_array(call, source, node.key, flag_value(call, "select"), &array) &&
                 apply_condition(call, &array) &&
                 check(call, pantile_reduce(array, call->operands[0], options, &results[count++].array));
    }
    ok = ok && (count || fail(call, "%s has no column of numbers", source->name)) &&
         (flag_value(call, "output") ? store_results(call, &whole, results, count)
                                     : print_results(call, results, count));
    json_object_put(whole.arrays);
    free(results);
    return ok;
}

static bool reduce_one(invocation *call, const opened *source, const char *options) {
    pantile_array *array, *result;
    return find_selection(call, source, &array) &&
           check(call, pantile_reduce(array, call->operands[0], options, &result)) &&
           (flag_value(call, "output") ? store_result(call, source, result) : print_array(call, result));
}

bool run_reduce(invocation *call) {
    char options[OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    bool stores = flag_value(call, "output");
    if (*options && !stores)
        return wrong_call(call, "flags such as --tile and --codec describe an --output, and there is none");
    collect_options(call, "reduce", NULL, options);
    opened source;
    bool ok = open_dataset(call, call->operands[1], PANTILE_READ, &source);
    bool several = flag_value(call, "var") ? flag_value_at(call, "var", 1) != NULL
                                           : member_of(source.description, "table") != NULL;
    ok = ok && (several ? reduce_several(call, &source, options) : reduce_one(call, &source, options));
    return close_dataset(call, &source, false, ok);
}
