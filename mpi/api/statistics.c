#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/json.h"
#include "mpi/api/handles.h"

static const pt_stats *own_stats(pantile_context *context) {
    pt_engine_count_exchanges(&context->engine);
    context->engine.stats.of[PT_STAT_PEAK_MEMORY] = (double)context->engine.pool.peak;
    if (context->engine.trace)
        context->engine.stats.of[PT_STAT_EVENTS_DROPPED] = (double)pt_trace_dropped(context->engine.trace);
    return &context->engine.stats;
}

double pantile_counter(pantile_context *context, const char *name) {
    for (pt_stat stat = 0; context && name && stat < PT_STAT_END; stat++)
        if (!strcmp(name, pt_stat_name(stat))) return own_stats(context)->of[stat];
    return -1;
}

enum { TOTAL, LEAST, MOST, SUMMARIES };

typedef struct {
    double seconds;
    const pt_stats *ranks;
    int64_t count;
    pt_stats summary[SUMMARIES];
} report;

static void summarise(report *r) {
    r->summary[LEAST] = r->summary[MOST] = r->ranks[0];
    for (const pt_stats *rank = r->ranks; rank < r->ranks + r->count; rank++) {
        for (pt_stat stat = 0; stat < PT_STAT_END; stat++) {
            double value = rank->of[stat];
            r->summary[TOTAL].of[stat] += value;
            if (value < r->summary[LEAST].of[stat]) r->summary[LEAST].of[stat] = value;
            if (value > r->summary[MOST].of[stat]) r->summary[MOST].of[stat] = value;
        }
    }
}

static bool is_time(pt_stat stat) {
    return stat >= PT_STAT_PLAN_SECONDS;
}

static json_object *stats_json(const pt_stats *stats) {
    json_object *object = json_object_new_object();
    for (pt_stat stat = 0; stat < PT_STAT_END; stat++) {
        double value = stats->of[stat];
        if (pt_json_put(object, pt_stat_name(stat),
                        is_time(stat) ? json_object_new_double(value) : json_object_new_int64((int64_t)value)))
            continue;
        json_object_put(object);
        return NULL;
    }
    return object;
}

static bool hand_out_json(pantile_context *context, const report *r, const char **text, pt_error *err) {
    static const char *const names[SUMMARIES] = {"total", "min", "max"};
    json_object *root = json_object_new_object();
    bool ok = pt_json_put(root, "seconds", json_object_new_double(r->seconds)) &&
              pt_json_put(root, "kernels", json_object_new_string(context->engine.kernels->name)) &&
              pt_json_put(root, "summary", json_object_new_object()) &&
              pt_json_put(root, "ranks", json_object_new_array());
    for (int i = 0; ok && i < SUMMARIES; i++)
        ok = pt_json_put(pt_json_member(root, "summary"), names[i], stats_json(&r->summary[i]));
    for (int64_t i = 0; ok && i < r->count; i++)
        ok = pt_json_push(pt_json_member(root, "ranks"), stats_json(&r->ranks[i]));
    ok = pt_hand_out(context, ok ? pt_json_text(root, true) : NULL, text, err);
    json_object_put(root);
    return ok;
}

static void add_cell(char *text, size_t capacity, pt_stat stat, double value) {
    const char *name = pt_stat_name(stat);
    if (strstr(name, "bytes") || strstr(name, "memory"))
        pt_text_append(text, capacity, " %11.1f MiB", value / (double)PT_MIB);
    else
        pt_text_append(text, capacity, " %15.*f", is_time(stat) ? 3 : 0, value);
}

static bool hand_out_table(pantile_context *context, const report *r, const char **text, pt_error *err) {
    char table[(PT_STAT_END + 2) * 128] = "";
    pt_text_append(table, sizeof table, "%.3f s on %d rank%s, with the %s kernels\n%-16s %15s %15s %15s", r->seconds,
                   (int)r->count, r->count == 1 ? "" : "s", context->engine.kernels->name, "", "all ranks", "least",
                   "most");
    for (pt_stat stat = 0; stat < PT_STAT_END; stat++) {
        pt_text_append(table, sizeof table, "\n%-16s", pt_stat_name(stat));
        for (int i = 0; i < SUMMARIES; i++) add_cell(table, sizeof table, stat, r->summary[i].of[stat]);
    }
    return pt_hand_out(context, table, text, err);
}

static bool hand_out_report(pantile_context *context, bool as_json, const char **text, pt_error *err) {
    const pt_team *team = &context->engine.team;
    pt_pool uncounted = {.limit = PT_HUGE}; /* a report must not show up in itself */
    pt_list own = {.entry_size = sizeof(pt_stats), .count = 1, .entries = (void *)own_stats(context)};
    pt_list all = PT_LIST_OF(pt_stats, &uncounted);
    bool ok = pt_team_collect(team, &own, &all, err);
    if (ok) {
        report r = {pt_now() - context->started, all.entries, .count = all.count};
        if (team->rank == 0) summarise(&r);
        ok = pt_team_agree(team,
                           team->rank ? pt_hand_out(context, "", text, err)
                                      : (as_json ? hand_out_json : hand_out_table)(context, &r, text, err),
                           err);
    }
    pt_list_free(&all);
    return ok;
}

pantile_status pantile_statistics(pantile_context *context, const char *form, const char **text) {
    if (!context) return pt_missing("context");
    PT_TRACE_CALL(context);
    pt_error err;
    bool as_json = form && !strcmp(form, "json");
    bool ok = (text && (as_json || (form && !strcmp(form, "table")))) ||
              pt_fail(&err, PT_E_ARGUMENT, "statistics need the form \"json\" or \"table\", and a place for the text");
    return pt_conclude(pt_settle(context, "statistics", ok, NULL, 0, NULL, 0, &err) && ok &&
                           hand_out_report(context, as_json, text, &err),
                       &err);
}
