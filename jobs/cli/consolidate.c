/* consolidate and vacuum. */
#include <string.h>

#include "cli.h"

static bool refuse_flags(invocation *call, const char *names, const char *format) {
    for (const flag *given = call->flags; given < call->flags + call->flag_count; given++)
        if (has_word(names, given->name)) return wrong_call(call, "--%s is for %s arrays", given->name, format);
    return true;
}

static bool keep_up(invocation *call, const opened *data,
                    pantile_status (*work)(pantile_dataset *, const char *, const char **), const char *idle) {
    char options[2 * OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    collect_options(call, "vacuum", NULL, options + strlen(options));
    const char *report;
    if (!check(call, work(data->dataset, options, &report))) return false;
    if (call->rank != 0) return true;
    if (!*report) print_text(stdout, data->name);
    fputs(*report ? report : idle, stdout);
    return true;
}

static bool consolidate(invocation *call, const opened *data) {
    if (!has_word(json_object_get_string(member_of(data->description, "format")), "tiledb"))
        return refuse_flags(call, "mode codec shuffle checksum", "TileDB") && repack_arrays(call, data);
    return refuse_flags(call, "var shard steps-per-shard", "Zarr") &&
           keep_up(call, data, pantile_consolidate, ": nothing to consolidate\n");
}

bool run_consolidate(invocation *call) {
    opened data;
    bool ok = open_dataset(call, call->operands[0], PANTILE_UPDATE, &data) && consolidate(call, &data);
    return close_dataset(call, &data, false, ok);
}

bool run_vacuum(invocation *call) {
    opened data;
    bool ok = open_dataset(call, call->operands[0], PANTILE_UPDATE, &data) &&
              keep_up(call, &data, pantile_vacuum, ": nothing to remove\n");
    return close_dataset(call, &data, false, ok);
}
