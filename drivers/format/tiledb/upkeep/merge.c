/* Consolidating fragments. Each run of them is copied into a draft, and all are committed before any .vac is stored:
 * TileDB believes a .vac whether its fragment is there or not, and until it is stored the parts only cover their copy.
 *
 * TileDB decodes all fragments with the filters of the schema that holds at the time it reads. So to switch filters,
 * the copies end no earlier than the new schema's stamp, and take the place of all fragments that have others. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"
#include "drivers/format/tiledb/upkeep/keeper.h"
#include "drivers/format/tiledb/upkeep/runs.h"

static pt_fragment_run *runs_of(const pt_tdb_plan *plan, int64_t *count) {
    *count = plan->runs.size / PT_SIZEOF(pt_fragment_run);
    return (pt_fragment_run *)plan->runs.bytes;
}

/* The time of the last commit, or just after that of the schema. */
int64_t pt_tdb_recoding_stamp(const pt_keeper *keeper) {
    const pt_tdb_array *array = keeper->array;
    int64_t stamp = array->schema->name.last + 1;
    for (int i = 0; i < array->count; i++) stamp = pt_max(stamp, array->fragments[i]->head.name.last);
    return stamp;
}

static bool has_other_filters(const pt_tdb_array *array, const pt_fragment_run *run) {
    for (int i = run->start; i < run->end; i++)
        if (!pt_tdb_codes_alike(array->fragments[i]->schema, array->schema)) return true;
    return false;
}

/* A copy lacks attributes that the array has dropped, so it must not show at the times that had them. */
static bool has_other_attributes(const pt_tdb_array *array, const pt_fragment_run *run) {
    for (int i = run->start; i < run->end; i++) {
        const pt_tdb_schema *schema = array->fragments[i]->schema;
        for (int k = 0; schema != array->schema && k < schema->attribute_count; k++)
            if (pt_tdb_position_in(array->schema, &schema->attributes[k]) < 0) return true;
    }
    return false;
}

bool pt_tdb_plan_runs(pt_keeper *keeper, int64_t open_write, pt_fragment_run **runs, int64_t *count, pt_error *err) {
    const pt_tdb_array *array = keeper->array;
    int present =
        array->schema_is_new ? array->count : pt_tdb_count_before(array->fragments, array->count, keeper->now + 1);
    int below = pt_tdb_count_before(array->fragments, present, open_write);
    pt_tdb_plan *plan = &keeper->plan;
    *plan = (pt_tdb_plan){.look = array->looks,
                          .reach = array->schema_is_new ? PT_HUGE - 1 : -1,
                          .open_write = open_write,
                          .held_back = present - below};
    for (int i = 0; i < below; i++) pt_buffer_put(&plan->names, &array->fragments[i]->head.name, sizeof(pt_tdb_name));
    for (pt_fragment_run run = {0}; run.end < below;) {
        if (!pt_tdb_longest_run(array->fragments, below, run.end, &run, err)) return false;
        bool switches = has_other_filters(array, &run);
        if (run.end - run.start == 1 && !switches) continue;
        plan->reach = pt_max(plan->reach, run.last);
        if (switches || has_other_attributes(array, &run)) run.last = pt_max(run.last, array->schema->name.last);
        pt_buffer_put(&plan->runs, &run, sizeof run);
    }
    *runs = runs_of(plan, count);
    return (!plan->names.failed && !plan->runs.failed) || pt_fail_memory(err);
}

void pt_tdb_show_only(const pt_keeper *keeper, const pt_fragment_run *run) {
    for (int i = 0; i < keeper->array->count; i++) {
        pt_tdb_fragment *fragment = keeper->array->fragments[i];
        fragment->left_out = run && &fragment->head != run->draft && (i < run->start || i >= run->end);
    }
    pt_tdb_restack(keeper->catalog);
}

bool pt_tdb_is_disturbed(const pt_keeper *keeper, int64_t open_write) {
    const pt_tdb_array *array = keeper->array;
    const pt_tdb_plan *plan = &keeper->plan;
    int64_t missing = plan->names.size / PT_SIZEOF(pt_tdb_name);
    bool disturbed = open_write <= plan->reach;
    for (int i = 0; i < array->count && !array->fragments[i]->head.is_draft; i++) {
        const pt_fragment_head *fragment = &array->fragments[i]->head;
        missing -= pt_tdb_is_among(&plan->names, &fragment->name);
        disturbed |= fragment->look > plan->look && fragment->name.first <= plan->reach;
    }
    return missing || disturbed;
}

/* They stay the plan's. */
static pt_buffer parts_of(const pt_tdb_plan *plan, const pt_fragment_run *run) {
    return (pt_buffer){plan->names.bytes + run->start * PT_SIZEOF(pt_tdb_name),
                       .size = (run->end - run->start) * PT_SIZEOF(pt_tdb_name)};
}

bool pt_tdb_commit_runs(const pt_keeper *keeper, pt_error *err) {
    int64_t count;
    const pt_fragment_run *runs = runs_of(&keeper->plan, &count);
    pt_buffer copies = {0};
    for (int64_t i = 0; i < count; i++) pt_buffer_put(&copies, &runs[i].draft->name, sizeof(pt_tdb_name));
    bool ok = count == 1 ? pt_tdb_store_object(keeper, PT_TDB_MARKER, &runs->draft->name, &(pt_buffer){0}, err)
                         : !count || pt_tdb_store_list(keeper, PT_TDB_COMMITS, NULL, &copies, err);
    for (int64_t i = 0; ok && i < count; i++) {
        pt_buffer parts = parts_of(&keeper->plan, &runs[i]);
        ok = pt_tdb_store_list(keeper, PT_TDB_REPLACED, &runs[i].draft->name, &parts, err);
    }
    free(copies.bytes);
    return ok;
}

void pt_tdb_report_runs(pt_keeper *keeper, const char *codec) {
    const pt_tdb_plan *plan = &keeper->plan;
    int64_t count;
    const pt_fragment_run *runs = runs_of(plan, &count);
    int parts = 0, merged = 0, rewritten = 0;
    for (int64_t i = 0; i < count; i++) {
        int length = runs[i].end - runs[i].start;
        parts += length > 1 ? length : 0;
        ++*(length > 1 ? &merged : &rewritten);
    }
    if (keeper->array->schema_is_new) pt_tdb_say(keeper, "schema: the codec is now %s", codec);
    if (merged) pt_tdb_say(keeper, "fragments: merged %d into %d", parts, merged);
    if (rewritten) pt_tdb_say(keeper, "fragments: rewrote %d", rewritten);
    if (plan->held_back)
        pt_tdb_say(keeper, "fragments: %d left as they are, since the write stamped %" PRId64 " is not committed",
                   plan->held_back, plan->open_write);
}
