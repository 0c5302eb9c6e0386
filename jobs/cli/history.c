#include <inttypes.h>

#include "cli.h"

enum { MOST_REGIONS = 4 };

/* As --select takes it. */
static void print_region(json_object *region) {
    json_object *start = member_of(region, "start"), *count = member_of(region, "count");
    for (int32_t d = 0; d < (int32_t)json_object_array_length(start); d++)
        printf("%s%" PRId64 ":%" PRId64, d ? "," : " ", number_at(start, d), number_at(start, d) + number_at(count, d));
}

static void print_commit(json_object *commit) {
    int64_t time = json_object_get_int64(member_of(commit, "time")),
            first = json_object_get_int64(member_of(commit, "first"));
    json_object *regions = member_of(commit, "regions");
    size_t count = json_object_array_length(regions);
    printf("%" PRId64 "  %s  %s", time, json_object_get_string(member_of(commit, "utc")), count ? "cells" : "");
    for (size_t i = 0; i < count && i < MOST_REGIONS; i++) print_region(json_object_array_get_idx(regions, i));
    if (count > MOST_REGIONS) printf(" and %zu more", count - MOST_REGIONS);
    static const char *const parts[] = {"attributes", "schema"};
    for (int i = 0; i < COUNT(parts); i++)
        if (json_object_get_boolean(member_of(commit, parts[i]))) printf("%s%s", count++ ? "; " : "", parts[i]);
    if (first < time) printf("; consolidated from %" PRId64, first);
    putchar('\n');
}

static bool print_history(invocation *call, const char *text) {
    if (flag_value(call, "json")) {
        puts(text);
        return true;
    }
    json_object *history = json_tokener_parse(text), *commits = member_of(history, "commits");
    for (size_t i = 0; commits && i < json_object_array_length(commits); i++)
        print_commit(json_object_array_get_idx(commits, i));
    json_object_put(history);
    return commits != NULL;
}

bool run_history(invocation *call) {
    opened data;
    const char *text;
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &data) &&
              check(call, pantile_history(data.dataset, &text)) &&
              (all_ranks(call, call->rank != 0 || print_history(call, text)) || fail(call, "out of memory"));
    return close_dataset(call, &data, false, ok);
}
