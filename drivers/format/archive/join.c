/* The joined catalog: a node for each path that any member has. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/archive/internal.h"

static void free_joined(void *native) {
    pt_joined *joined = native;
    for (int d = 0; d < PT_MAX_DIMS; d++) free(joined->edges[d].at);
    free(joined);
}

static bool take_after(pt_node *node, const pt_node *model, pt_error *err) {
    json_object_put(node->attributes);
    node->attributes = pt_json_share_members(model->attributes);
    node->attribute_types = pt_json_share_members(model->attribute_types);
    node->type = model->type;
    node->unlimited = model->unlimited;
    pt_grid_init(&node->grid, model->grid.ndim, model->grid.shape);
    bool ok = node->attributes && node->attribute_types &&
              (!model->foreign_type || (node->foreign_type = strdup(model->foreign_type)));
    for (int d = 0; ok && d < model->grid.ndim; d++)
        ok = !model->dimension_names[d] || (node->dimension_names[d] = strdup(model->dimension_names[d]));
    return ok || pt_fail_memory(err);
}

static bool is_same_name(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}

static pt_phrase phrase_axes(const pt_node *array) {
    pt_phrase phrase = {"("};
    for (int d = 0; d < array->grid.ndim; d++) {
        const char *name = array->dimension_names[d];
        pt_text_append(phrase.text, sizeof phrase.text, "%s%s%s%" PRId64, d ? ", " : "", name ? name : "",
                       name ? ": " : "", array->grid.shape[d]);
    }
    pt_text_append(phrase.text, sizeof phrase.text, ")");
    return phrase;
}

static bool check_axes(const pt_joined *joined, const pt_part *part, pt_error *err) {
    const pt_node *a = joined->parts->node, *b = part->node;
    bool same = a->grid.ndim == b->grid.ndim;
    for (int d = 0; same && d < a->grid.ndim; d++)
        same = is_same_name(a->dimension_names[d], b->dimension_names[d]) &&
               (d == joined->axis || a->grid.shape[d] == b->grid.shape[d]);
    if (same) return true;
    pt_error_set(err, PT_E_MISMATCH, "the dimensions of '%s' differ: %s and %s", a->path, phrase_axes(a).text,
                 phrase_axes(b).text);
    return pt_blame_pair(joined->parts->member, part->member, err);
}

/* A failure here is the array's alone. */
static bool check_part(const pt_node *array, const pt_joined *joined, const pt_part *part, const pt_member *holder,
                       pt_error *err) {
    const pt_node *node = part->node;
    if (!node)
        return pt_fail(err, PT_E_MISMATCH, "'%s' is in %s, but not in %s", array->path, holder->name,
                       part->member->name);
    if (node->unreadable && !node->text_width) return *err = *node->unreadable, false;
    if (node->text_width != joined->parts->node->text_width) {
        pt_error_set(err, PT_E_MISMATCH, "'%s' is not the same kind of text in both", array->path);
        return pt_blame_pair(holder, part->member, err);
    }
    for (int d = 0; part->member->archive->dimension && d < node->grid.ndim; d++)
        if (is_same_name(node->dimension_names[d], part->member->archive->dimension) &&
            ((part == joined->parts && d != joined->axis) || node->grid.shape[d] != part->member->length))
            return pt_fail(err, PT_E_UNSUPPORTED, "%s/%s has the joined dimension twice, or another of its name",
                           part->member->name, array->path);
    return true;
}

static bool join_array(const pt_archive *archive, pt_node *array, const pt_member *holder, pt_error *err) {
    pt_joined *joined = calloc(1, sizeof *joined + (size_t)archive->joined * sizeof(pt_part));
    if (!joined) return pt_fail_memory(err);
    array->native = joined;
    array->free_native = free_joined;
    joined->count = archive->joined;
    joined->axis = -1;
    for (int d = 0; archive->dimension && d < array->grid.ndim; d++)
        if (is_same_name(array->dimension_names[d], archive->dimension)) joined->axis = d;
    int64_t length = 0;
    for (int i = 0; i < joined->count; i++) {
        pt_member *member = archive->members[i];
        joined->parts[i] = (pt_part){member, pt_catalog_find(&member->catalog, array->path), .start = length};
        length = pt_plus(length, member->length);
    }
    if (joined->axis >= 0) array->grid.shape[joined->axis] = length;
    for (const pt_part *part = joined->parts; part < joined->parts + joined->count; part++)
        if (!check_part(array, joined, part, holder, err)) return pt_node_refuse(&array->unreadable, err, err);
    for (const pt_part *part = joined->parts; part < joined->parts + joined->count; part++)
        if (!check_axes(joined, part, err)) return false;
    if (!pt_recipe_check_meanings(joined, err)) return false;
    const pt_node *first = pt_catalog_find(&holder->catalog, array->path);
    array->text_width = first->text_width;
    if (array->text_width) return pt_node_refuse(&array->unreadable, first->unreadable, err);
    return pt_recipe_reconcile(array, joined, err) && pt_joined_lay_out(array, err);
}

static bool add_node(pt_catalog *catalog, const pt_member *holder, const pt_node *model, pt_error *err) {
    const pt_archive *archive = catalog->native;
    pt_node *node = pt_catalog_add(catalog, model->path, model->is_array, err);
    if (!node || !take_after(node, model, err)) return false;
    for (int i = 0; i < archive->joined; i++) {
        const pt_node *other = pt_catalog_find(&archive->members[i]->catalog, node->path);
        if (other && other->is_array != node->is_array) {
            pt_error_set(err, PT_E_MISMATCH, "'%s' is a group in one and an array in the other", node->path);
            return pt_blame_pair(holder, archive->members[i], err);
        }
        if (other) pt_keep_common_attributes(node, other);
    }
    pt_error reason;
    pt_error_set(&reason, PT_E_UNSUPPORTED, "an archive of files can only be read");
    return pt_node_refuse(&node->unwritable, &reason, err) &&
           (!node->is_array || join_array(archive, node, holder, err));
}

bool pt_join(pt_catalog *catalog, pt_source *source, pt_error *err) {
    const pt_archive *archive = catalog->native;
    for (int i = 0; i < archive->joined; i++) {
        const pt_member *member = archive->members[i];
        for (int n = 0; n < member->catalog.count; n++) {
            const pt_node *model = member->catalog.nodes[n];
            if (!pt_catalog_find(catalog, model->path) && !add_node(catalog, member, model, err)) return false;
        }
    }
    return archive->joined == 1 ||
           (pt_order_check_others(catalog, source, err) && pt_compare_repeated(catalog, source, err));
}
