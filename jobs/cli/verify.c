#include <string.h>

#include "cli.h"

bool visit_tiles(invocation *call, pantile_array *array, const char *options, double *count) {
    pantile_tiles *tiles;
    if (!check(call, pantile_tiles_open(array, pantile_array_type(array), options, &tiles))) return false;
    const void *cells;
    for (*count = 0; pantile_tiles_next(tiles, &cells, NULL, NULL) == PANTILE_OK && cells;) ++*count;
    bool ok = check(call, pantile_tiles_close(&tiles));
    *count = sum_over_ranks(call, *count);
    return ok;
}

static bool verify_cells(invocation *call, opened *data, pantile_array *array) {
    const char *lines = "", *path = pantile_array_name(array);
    double count = 0;
    if (is_column(data, array) ? !visit_rows(call, data, array, NULL, &count)
                               : !check(call, pantile_read_text(array, &lines)))
        return false;
    if (call->rank != 0) return true;
    for (; *lines; lines++) count += *lines == '\n';
    print_text(stdout, *path ? path : data->name);
    printf(": ok, %.0f %s%s\n", count, is_text(array) ? "string" : "row", count == 1 ? "" : "s");
    return true;
}

static bool verify_array(invocation *call, opened *data, const char *name) {
    pantile_array *array;
    double skipped = -pantile_counter(call->context, "tiles_skipped"), stored;
    if (!find_array(call, data, name, flag_value(call, "select"), &array)) return false;
    if (is_text(array) || is_column(data, array)) return verify_cells(call, data, array);
    if (!visit_tiles(call, array, "stored_only=on verify=on", &stored)) return false;
    skipped = sum_over_ranks(call, skipped + pantile_counter(call->context, "tiles_skipped"));
    if (call->rank != 0) return true;
    const char *path = pantile_array_name(array);
    const char *codec =
        json_object_get_string(json_object_object_get(json_object_object_get(data->arrays, path), "codec"));
    print_text(stdout, *path ? path : data->name);
    printf(": ok, %.0f tile%s", stored, stored == 1 ? "" : "s");
    if (skipped > 0) printf(", and %.0f not stored, which read as the fill value", skipped);
    bool checked = strstr(codec, "crc32c") || strstr(codec, "fletcher32");
    puts(checked ? "" : " (without checksums, so some damage would not show)");
    return true;
}

bool run_verify(invocation *call) {
    opened data;
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &data);
    if (ok) check_consolidated(call, call->operands[0], &data);
    if (ok && (flag_value(call, "var") || flag_value(call, "select"))) {
        ok = verify_array(call, &data, flag_value(call, "var"));
    } else if (ok) {
        json_object_iter node;
        json_object_object_foreachC(data.groups, node) {
            json_object *cause = json_object_object_get(node.val, "unreadable");
            if (cause) ok = fail(call, "%s", json_object_get_string(cause));
        }
        json_object_object_foreachC(data.arrays, node) ok = verify_array(call, &data, node.key) && ok;
    }
    return close_dataset(call, &data, false, ok);
}
