/* copy --append: pairs the arrays up, finds the dimension of steps, checks everything, and only then writes. */
#include "append.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int64_t steps_of(const pair *both) {
    bool is_one = pantile_array_ndim(both->from) < pantile_array_ndim(both->to);
    return is_one ? 1 : pantile_array_length(both->from, both->axis);
}

static bool creates(const appending *job) {
    return json_object_object_length(job->target->arrays) == 0;
}

/* An array that the target lacks keeps a NULL there. */
static bool add_member(appending *job, const char *path, pantile_array *model) {
    pair *both = &job->pairs[job->count++];
    *both = (pair){.path = path};
    return find_member(job->call, job->source, path, model, &both->from) &&
           apply_member_condition(job->call, job->source, true, &both->from) &&
           (!member_of(job->target->arrays, path) || find_array(job->call, job->target, path, NULL, &both->to));
}

static bool pair_groups(appending *job) {
    invocation *call = job->call;
    pantile_array *model = NULL;
    if (flag_value(call, "select") && !find_model(call, job->source, &model)) return false;
    if (!check_group_condition(call, job->source)) return false;
    json_object *const kinds[] = {job->source->groups, job->source->arrays};
    for (int i = 0; i < COUNT(kinds); i++) {
        json_object_iter node;
        json_object_object_foreachC(kinds[i], node) {
            if (member_of(node.val, "unreadable") ? !leave_out(call, node.key, node.val, true)
                                                  : i > 0 && !add_member(job, node.key, model))
                return false;
        }
    }
    return true;
}

/* --var is for whichever of the two has named arrays. Between groups, the coordinates that both have come along. */
static bool pair_arrays(appending *job) {
    invocation *call = job->call;
    const opened *source = job->source, *target = job->target;
    const char *name = flag_value(call, "var");
    bool into_group = !creates(job) && !is_bare(target);
    pair *first = &job->pairs[job->count++];
    if (!find_array(call, source, is_bare(source) && into_group ? NULL : name, flag_value(call, "select"),
                    &first->from) ||
        !apply_condition(call, &first->from) ||
        (!creates(job) && !find_array(call, target, into_group ? name : NULL, NULL, &first->to)))
        return false;
    if (!into_group) return true;
    first->path = pantile_array_name(first->to);
    json_object_iter node;
    json_object_object_foreachC(source->arrays, node) {
        bool comes_along = strcmp(node.key, first->path) != 0 && are_neighbours(node.key, first->path) &&
                           member_of(target->arrays, node.key) && !member_of(node.val, "unreadable") &&
                           is_coordinate(source, node.key);
        if (comes_along && !add_member(job, node.key, first->from)) return false;
    }
    return true;
}

/* The dimension that an array of the target has beyond its source's, where names tell which that is. */
static const char *extra_dimension(const pair *both) {
    int32_t ndim = pantile_array_ndim(both->from);
    if (!both->to || pantile_array_ndim(both->to) != ndim + 1) return NULL;
    for (int32_t d = 0; d < ndim; d++) {
        const char *given = pantile_array_dimension_name(both->from, d),
                   *kept = pantile_array_dimension_name(both->to, d);
        if (!given || !kept) return NULL;
        if (strcmp(given, kept) != 0) return kept;
    }
    return pantile_array_dimension_name(both->to, ndim);
}

static bool take_number(appending *job, json_object *node, int64_t number) {
    if (job->whole)
        return wrong_call(job->call, "for a group, --axis takes the name of a dimension; --var picks one array");
    int32_t ndim = ndim_of(node) ? ndim_of(node) : 1;
    if (number < -ndim || number >= ndim) return wrong_call(job->call, "there is no axis %" PRId64, number);
    job->unnamed_axis = (int32_t)(number < 0 ? number + ndim : number);
    job->dimension = dimension_at(node, job->unnamed_axis);
    return true;
}

static bool has_records(const opened *data) {
    json_object_iter node;
    json_object_object_foreachC(data->arrays, node) {
        for (int32_t d = 0; d < ndim_of(node.val); d++)
            if (holds_records(data, node.key, node.val, d)) return true;
    }
    return false;
}

static bool choose_dimension(appending *job) {
    const opened *data = creates(job) ? job->source : job->target;
    const pantile_array *single = job->whole ? NULL : creates(job) ? job->pairs->from : job->pairs->to;
    json_object *node = single ? node_of(data, single) : NULL;
    const char *given = job->dimension = flag_value(job->call, "axis");
    int64_t number;
    if (given) return !parse_integer(given, &number) || take_number(job, node, number);
    for (int i = 0; i < job->count; i++)
        if ((job->dimension = extra_dimension(&job->pairs[i]))) return true;
    if (node && !dimension_at(node, 0)) return take_number(job, node, 0);
    char group[OPTION_TEXT] = "";
    const char *path = pantile_array_name(single);
    if (base_name(path) > path) snprintf(group, sizeof group, "%.*s", (int)(base_name(path) - path - 1), path);
    /* A Zarr target may not know which of its dimensions is the source's of records. */
    if (!has_records(data) && has_records(job->source)) data = job->source;
    return infer_dimension(job->call, data, group, &job->dimension);
}

static bool would_grow(const appending *job, json_object *node) {
    return axis_named(node, job->dimension) >= 0 ||
           is_counted_along(job->source, dimension_at(node, 0), job->dimension);
}

/* Text is stored whole, so it cannot gain steps. */
static bool drop_growing_text(appending *job) {
    int kept = 0;
    for (int i = 0; i < job->count; i++) {
        const pair *both = &job->pairs[i];
        const char *path = pantile_array_name(both->from);
        bool is_main = !job->whole && i == 0;
        if (!is_text(both->from) || !(is_main || would_grow(job, node_of(job->source, both->from))))
            job->pairs[kept++] = *both;
        else if (is_main || !flag_value(job->call, "skip-unsupported"))
            return fail(job->call, "'%s' holds text, which cannot be appended%s", *path ? path : job->source->name,
                        is_main ? "" : "; --skip-unsupported leaves it out");
        else
            warn(job->call, "left out '%s': it holds text, which cannot be appended", path);
    }
    job->count = kept;
    return true;
}

/* Grows the target, and leaves the gained cells in its place. */
static bool make_room(invocation *call, pair *both) {
    int32_t ndim = pantile_array_ndim(both->to);
    int64_t shape[PANTILE_MAX_DIMS] = {0}, steps = steps_of(both);
    for (int32_t d = 0; d < ndim; d++) shape[d] = pantile_array_length(both->to, d);
    char gained[2 * PANTILE_MAX_DIMS + 32], *end = gained;
    for (int32_t d = 0; d < both->axis; d++) end = stpcpy(end, ":,");
    snprintf(end, 32, "%" PRId64 "%s", shape[both->axis], pantile_array_ndim(both->from) < ndim ? "" : ":");
    shape[both->axis] += steps;
    return check(call, pantile_resize(both->to, shape)) && check(call, pantile_select(both->to, gained, &both->to));
}

static bool add_steps(appending *job) {
    pair *end = job->pairs + job->count;
    for (pair *both = job->pairs; both < end; both++)
        if (both->axis >= 0 && !make_room(job->call, both)) return false;
    for (pair *both = job->pairs; both < end; both++)
        if (both->axis >= 0 && !creates(job)) tell_of_rounding(job->call, job->target, both->to);
    for (pair *both = job->pairs; both < end; both++)
        if (both->axis >= 0 && !check(job->call, pantile_copy(both->from, both->to))) return false;
    return true;
}

static bool check_rows_are_whole(const appending *job) {
    for (int i = 0; flag_value(job->call, "select") && i < job->count; i++)
        if (job->pairs[i].is_rows)
            return wrong_call(job->call, "--select cannot cut '%s', whose rows another array counts",
                              job->pairs[i].path);
    return true;
}

bool append_steps(invocation *call, const opened *source, opened *target) {
    check_consolidated(call, call->operands[0], source);
    if (!open_target(call, call->operands[1], PANTILE_UPDATE_OR_CREATE, target)) return false;
    appending job = {call, source, target,
                     .whole = !flag_value(call, "var") && !is_bare(source) && holds_groups(target) && !is_bare(target),
                     .pairs = calloc((size_t)json_object_object_length(source->arrays) + 1, sizeof(pair))};
    bool ok = (all_ranks(call, job.pairs) || fail(call, "out of memory")) && job.pairs &&
              (job.whole ? pair_groups : pair_arrays)(&job) && choose_dimension(&job) && drop_growing_text(&job) &&
              (creates(&job) ? lay_out_target : match_target)(&job) && check_rows_are_whole(&job) && add_steps(&job);
    free(job.pairs);
    return ok;
}
