/* copy --append to a target that is absent. Its arrays start without steps, so their tiles and shards do not depend on
 * how many the first source happens to have. */
#include <inttypes.h>
#include <string.h>

#include "append.h"

/* Each append rewrites the last shard, so small steps share one up to this size. Below the least cells the library
 * takes steps for rows of a table, and puts many in a tile. */
enum { SHARD_BYTES = 8 << 20, MOST_SHARD_STEPS = 4096, LEAST_STEP_CELLS = 256 };

typedef struct {
    int32_t ndim;
    int64_t shape[PANTILE_MAX_DIMS + 1];
    const char *names[PANTILE_MAX_DIMS + 1];
} outline;

static bool source_has_dimension(const appending *job) {
    for (int i = 0; i < job->count; i++)
        if (axis_named(node_of(job->source, job->pairs[i].from), job->dimension) >= 0) return true;
    return !job->dimension;
}

/* Where the source is one step along a new dimension: its data variables, and the time and its bounds. */
static bool belongs_to_step(const appending *job, const pair *both) {
    if (!both->path) return true;
    const char *name = base_name(both->path);
    const char *bounds = json_object_get_string(attribute_of(member_of(job->source->arrays, job->dimension), "bounds"));
    return !strcmp(name, job->dimension) || has_word(bounds, name) || !is_coordinate(job->source, both->path);
}

static bool picks_one_step(const char *selection) {
    return selection && strcspn(selection, ":.") >= strcspn(selection, ",");
}

/* The axis of steps in the source as it is selected, or -1. */
static int32_t selected_axis(const appending *job, const pantile_array *from) {
    if (!job->dimension) {
        bool is_one = job->unnamed_axis == 0 && picks_one_step(flag_value(job->call, "select"));
        return is_one || job->unnamed_axis >= pantile_array_ndim(from) ? -1 : job->unnamed_axis;
    }
    for (int32_t d = 0; d < pantile_array_ndim(from); d++)
        if (pantile_array_dimension_name(from, d) && !strcmp(pantile_array_dimension_name(from, d), job->dimension))
            return d;
    return -1;
}

/* Sets the pair's axis, and gives the target's shape. */
static outline outline_of(const appending *job, pair *both, bool is_new_dimension) {
    json_object *node = node_of(job->source, both->from);
    both->axis = selected_axis(job, both->from);
    both->is_rows = both->axis < 0 && is_counted_along(job->source, dimension_at(node, 0), job->dimension);
    if (both->is_rows) both->axis = 0;
    bool is_one =
        both->axis < 0 && !is_text(both->from) &&
        (is_new_dimension ? belongs_to_step(job, both) : !job->dimension || axis_named(node, job->dimension) >= 0);
    outline made = {.ndim = is_one, .names = {job->dimension}};
    for (int32_t d = 0; d < pantile_array_ndim(both->from); d++, made.ndim++) {
        made.shape[made.ndim] = d == both->axis ? 0 : pantile_array_length(both->from, d);
        made.names[made.ndim] = pantile_array_dimension_name(both->from, d);
    }
    if (is_one) both->axis = 0;
    return made;
}

/* The flags come after these, and win. */
static size_t put_defaults(const appending *job, const pair *both, const outline *made, char *options) {
    if (!holds_groups(job->target)) return 0;
    json_object *fill = member_of(node_of(job->source, both->from), "fill");
    int used = sprintf(options, "fill='%.200s' ", json_object_to_json_string_ext(fill, JSON_C_TO_STRING_PLAIN));
    int64_t cells = 1;
    for (int32_t d = 1; d < made->ndim; d++) cells *= made->shape[d];
    if (both->axis > 0 || both->is_rows || cells < LEAST_STEP_CELLS) return (size_t)used;
    int64_t steps = SHARD_BYTES / cells / pantile_type_size(pantile_array_type(both->from));
    if (steps > 1)
        used += sprintf(options + used, "steps_per_shard=%" PRId64 " ",
                        steps < MOST_SHARD_STEPS ? steps : MOST_SHARD_STEPS);
    return (size_t)used;
}

/* What its definition recorded wins over the source's. Only --keep-bits makes it round. */
static bool inherit_attributes(const appending *job, const pair *both) {
    invocation *call = job->call;
    pantile_dataset *target = job->target->dataset;
    const char *text = NULL;
    const char *path = pantile_array_name(both->to);
    char recorded[OPTION_TEXT];
    if (!check(call, pantile_attribute_get_json(target, path, NULL, &text))) return false;
    snprintf(recorded, sizeof recorded, "%s", text);
    return check(call, pantile_attribute_copy(job->source->dataset, pantile_array_name(both->from), target, path)) &&
           check(call, pantile_attribute_set_json(target, path, KEPT_BITS, NULL)) &&
           check(call, pantile_attribute_set_json(target, path, NULL, recorded));
}

static bool define_growing(const appending *job, pair *both, const outline *made, const char *except) {
    char options[2 * OPTION_TEXT];
    collect_options(job->call, "define", except, options + put_defaults(job, both, made, options));
    return check(job->call, pantile_define(job->target->dataset, both->path, pantile_array_type(both->from), made->ndim,
                                           made->shape, made->names, options, &both->to)) &&
           (!holds_groups(job->target) || inherit_attributes(job, both));
}

static bool copy_groups(const appending *job) {
    json_object_iter node;
    json_object_object_foreachC(job->source->groups, node) {
        if (!member_of(node.val, "unreadable") && !copy_attributes(job->call, job->source, job->target, node.key))
            return false;
    }
    return true;
}

bool lay_out_target(appending *job) {
    invocation *call = job->call;
    bool is_new_dimension = !source_has_dimension(job);
    if (is_new_dimension && !member_of(job->source->arrays, job->dimension))
        warn(call, "SRC has no dimension '%s', so it is one step along a new one", job->dimension);
    if (job->whole && !copy_groups(job)) return false;
    member_flags flags = {0};
    for (pair *both = job->pairs; both < job->pairs + job->count; both++) {
        outline made = outline_of(job, both, is_new_dimension);
        if (!both->path) both->path = lone_name(job->target, both->from);
        /* A static array stays exact, since later sources are compared with it. */
        bool rounds = job->whole && both->axis >= 0 && may_be_rounded(job->source, both->from);
        const char *except = job->whole ? unsuited_flags(call, made.ndim, rounds, &flags) : NULL;
        if (both->axis < 0 ? !copy_array(call, both->from, job->target, both->path, except)
                           : !define_growing(job, both, &made, except))
            return false;
    }
    return !job->whole || check_flags_used(call, &flags);
}
