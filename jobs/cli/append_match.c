/* copy --append to a target that exists. Nothing here writes. */
#include <inttypes.h>
#include <string.h>

#include "append.h"

static const char *label_of(const appending *job, const pair *both) {
    return both->path ? both->path : job->target->name;
}

static bool is_rows(const appending *job, json_object *node) {
    return is_counted_along(job->target, dimension_at(node, 0), job->dimension);
}

static bool grows(const appending *job, json_object *node) {
    return axis_named(node, job->dimension) >= 0 || is_rows(job, node);
}

static bool check_shape(const appending *job, const pair *both) {
    const char *label = label_of(job, both);
    int32_t ndim = pantile_array_ndim(both->to), given = pantile_array_ndim(both->from);
    bool is_one = both->axis >= 0 && given == ndim - 1;
    if (given != ndim && !is_one)
        return fail(job->call, "%s: SRC has %d dimensions, and DST has %d", label, given, ndim);
    for (int32_t own = 0; own < given; own++) {
        int32_t d = own + (is_one && own >= both->axis);
        const char *name = pantile_array_dimension_name(both->from, own),
                   *kept = pantile_array_dimension_name(both->to, d);
        if (name && kept && strcmp(name, kept) != 0)
            return fail(job->call, "%s: SRC has the dimension '%s' where DST has '%s'", label, name, kept);
        int64_t length = pantile_array_length(both->from, own), wanted = pantile_array_length(both->to, d);
        if (d != both->axis && length != wanted)
            return fail(job->call,
                        "%s: axis %d%s%s has the length %" PRId64 " in SRC and %" PRId64
                        " in DST, and is not that of steps, which --axis names",
                        label, d, kept ? " or " : "", kept ? kept : "", length, wanted);
    }
    return true;
}

static bool check_cells(const appending *job, const pair *both) {
    const char *label = label_of(job, both);
    json_object *from = node_of(job->source, both->from), *to = node_of(job->target, both->to);
    pantile_type given = pantile_array_type(both->from), kept = pantile_array_type(both->to);
    if (given == PANTILE_RAGGED)
        return fail(job->call,
                    "%s: --append takes no strings, lists or structs; a program's pantile_table_append adds strings",
                    label);
    if (given != kept && (is_text(both->from) || is_text(both->to)))
        return fail(job->call, "%s: only one of SRC and DST holds text", label);
    /* The sign of a cell that stands for an unsigned one would spread. */
    if (given != kept && (!is_lossless(given, kept) || attribute_of(from, "_Unsigned")))
        return fail(job->call, "%s: DST is %s, which cannot hold every %s of SRC", label, pantile_type_name(kept),
                    pantile_type_name(given));
    /* A format without attributes says nothing of units. */
    return !holds_groups(job->target) || check_meaning(job->call, label, from, to, holds_groups(job->source));
}

/* Neighbours that differ in their steps would pair values with the wrong times. */
static bool check_in_step(const appending *job, const pair *both) {
    for (const pair *other = both; both->path && other-- > job->pairs;) {
        if (other->axis < 0 || other->is_rows || !are_neighbours(other->path, both->path)) continue;
        int64_t given[] = {steps_of(other), steps_of(both)},
                kept[] = {pantile_array_length(other->to, other->axis), pantile_array_length(both->to, both->axis)};
        const int64_t *steps = given[0] != given[1] ? given : kept;
        return steps[0] == steps[1] ||
               fail(job->call, "in %s, '%s' has %" PRId64 " steps and '%s' has %" PRId64,
                    steps == given ? "SRC" : "DST", other->path, steps[0], both->path, steps[1]);
    }
    return true;
}

static bool match_pair(const appending *job, pair *both) {
    both->axis = -1;
    if (!both->to) {
        if (grows(job, node_of(job->source, both->from)))
            return fail(job->call, "'%s' grows with '%s', but only SRC has it", both->path, job->dimension);
        warn(job->call, "left out '%s', which DST does not have", both->path);
        return true;
    }
    json_object *node = node_of(job->target, both->to);
    both->axis = job->dimension ? axis_named(node, job->dimension) : ndim_of(node) ? job->unnamed_axis : -1;
    both->is_rows = both->axis < 0 && is_rows(job, node);
    if (both->is_rows) both->axis = 0;
    return check_shape(job, both) && check_cells(job, both) &&
           (both->axis < 0 || both->is_rows || check_in_step(job, both));
}

static bool is_paired(const appending *job, const char *path) {
    for (int i = 0; i < job->count; i++)
        if (job->pairs[i].to && !strcmp(pantile_array_name(job->pairs[i].to), path)) return true;
    return false;
}

static bool check_none_left_behind(const appending *job) {
    json_object_iter node;
    json_object_object_foreachC(job->target->arrays, node) {
        bool concerned = job->whole || are_neighbours(node.key, pantile_array_name(job->pairs->to));
        if (concerned && grows(job, node.val) && !is_paired(job, node.key))
            return fail(job->call, "'%s' of DST grows with '%s', but would get no steps from SRC", node.key,
                        job->dimension);
    }
    return true;
}

static bool check_has_dimension(const appending *job) {
    json_object_iter node;
    json_object_object_foreachC(job->target->arrays, node) {
        bool concerned = job->whole || node.val == node_of(job->target, job->pairs->to);
        if (concerned && (job->dimension ? axis_named(node.val, job->dimension) >= 0 : ndim_of(node.val) > 0))
            return true;
    }
    return job->dimension ? wrong_call(job->call, "DST has no dimension '%s' to append along", job->dimension)
                          : fail(job->call, "DST is a scalar, and cannot be appended to");
}

bool match_target(appending *job) {
    if (!job->dimension) job->count = 1; /* without a name, no coordinate can be told to run along it */
    if (!check_has_dimension(job) || !check_none_left_behind(job)) return false;
    pair *end = job->pairs + job->count;
    for (pair *both = job->pairs; both < end; both++)
        if (!match_pair(job, both)) return false;
    for (pair *both = job->pairs; both < end; both++) {
        bool same = true;
        if (both->to && both->axis < 0 && !compare_values(job->call, both->from, both->to, &same)) return false;
        if (!same)
            return fail(job->call, "%s: it does not run along '%s', and its values differ between SRC and DST",
                        both->path, job->dimension);
    }
    return true;
}
