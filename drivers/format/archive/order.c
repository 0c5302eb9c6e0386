/* The coordinate along which members are joined, and their order by it. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "drivers/format/archive/internal.h"

#define NEVER_WRITTEN 9e36 /* netCDF's default fill value is just above */

static bool find_record_dimension(const pt_member *member, const char **name, pt_error *err) {
    *name = NULL;
    for (int i = 0; i < member->catalog.count; i++) {
        const pt_node *node = member->catalog.nodes[i];
        for (int d = 0; d < node->grid.ndim; d++) {
            const char *own = node->dimension_names[d];
            if (!(node->unlimited >> d & 1) || !own) continue;
            if (*name && strcmp(*name, own) != 0)
                return pt_fail(err, PT_E_MISMATCH,
                               "%s has the record dimensions '%s' and '%s'; choose one with concat (--concat NAME)",
                               member->name, *name, own);
            *name = own;
        }
    }
    return *name || pt_fail(err, PT_E_MISMATCH,
                            "%s has no record dimension; name the coordinate to join along with concat (--concat NAME)",
                            member->name);
}

static bool is_coordinate(const pt_node *node) {
    return node && node->grid.ndim == 1 && node->dimension_names[0] && !node->unreadable &&
           pt_type_kind(node->type) != 'c';
}

static bool choose_coordinate(pt_archive *archive, const char *name, pt_error *err) {
    const pt_member *member = archive->members[0];
    if (!*name && !find_record_dimension(member, &name, err)) return false;
    const pt_node *node = pt_catalog_find(&member->catalog, name + strspn(name, "/"));
    for (int i = 0; !node && i < member->catalog.count; i++)
        if (!strcmp(pt_leaf_name(member->catalog.nodes[i]->path), name)) node = member->catalog.nodes[i];
    if (!node || !is_coordinate(node))
        return pt_fail(err, PT_E_MISMATCH,
                       "%s has no coordinate '%s', of numbers along one named dimension, to put the files in order; "
                       "concat (--concat NAME) names another",
                       member->name, name);
    archive->coordinate = node->path;
    archive->dimension = node->dimension_names[0];
    return true;
}

static bool measure_values(const pt_part *part, const uint8_t *cells, pt_error *err) {
    pt_member *member = part->member;
    const pt_recipe *recipe = &part->recipe;
    pt_type type = part->node->type;
    for (int64_t i = 0; i < member->length; i++) {
        const uint8_t *cell = cells + i * pt_type_size(type);
        long double value = pt_recipe_value(recipe, cell);
        double stored;
        pt_widen_real(&stored, cell, type, 0, 1);
        if (!isfinite(value) || fabs(stored) > NEVER_WRITTEN)
            return pt_fail(err, PT_E_MISMATCH, "%s cannot be joined: its coordinate '%s' has a missing value",
                           member->name, part->node->path);
        if (i && (value == member->last || (i > 1 && (value > member->last) != (member->last > member->first))))
            return pt_fail(err, PT_E_MISMATCH, "%s cannot be joined: its coordinate '%s' is not strictly monotonic",
                           member->name, part->node->path);
        if (!i) member->first = value;
        member->last = value;
        if (pt_type_is_whole(type)) continue;
        long double error = fabs(stored) * (type == PT_F64 ? DBL_EPSILON : FLT_EPSILON / 2);
        member->blur = fmaxl(member->blur, error * (long double)recipe->unit / (long double)recipe->new_unit);
    }
    return true;
}

bool pt_order_measure(pt_archive *archive, pt_source *source, const char *concat, pt_error *err) {
    if (archive->count == 1 && !choose_coordinate(archive, concat, err)) return false;
    pt_member *first = archive->members[0], *member = archive->members[archive->count - 1];
    pt_part model = {first, .node = pt_catalog_find(&first->catalog, archive->coordinate)};
    pt_part part = {member, .node = pt_catalog_find(&member->catalog, archive->coordinate)};
    if (!part.node || !is_coordinate(part.node)) {
        pt_error_set(err, PT_E_MISMATCH, "the second has no coordinate '%s'", archive->coordinate);
        return pt_blame_pair(first, member, err);
    }
    member->length = part.node->grid.shape[0];
    if (!source->leads) return true;
    pt_texts cells = {0};
    bool ok = pt_recipe_unpack(&part, &model, err) && pt_part_read(&part, source, &cells, err) &&
              measure_values(&part, cells.bytes, err);
    free(cells.bytes);
    return ok;
}

typedef struct {
    long double low, high; /* negated where the coordinate falls */
    int place;
    const pt_member *member;
} span;

static int compare_spans(const void *first, const void *second) {
    const span *a = first, *b = second;
    if (!a->member->length != !b->member->length) return a->member->length ? -1 : 1;
    return a->low != b->low ? (a->low > b->low) - (a->low < b->low) : pt_compare(a->place, b->place);
}

static bool sort_spans(const pt_archive *archive, span *spans, pt_error *err) {
    const pt_member *guide = NULL;
    for (int i = 0; i < archive->count; i++) {
        const pt_member *member = archive->members[i];
        if (member->length < 2) continue;
        if (!guide) guide = member;
        if ((guide->last > guide->first) == (member->last > member->first)) continue;
        pt_error_set(err, PT_E_MISMATCH, "the coordinate '%s' rises in one and falls in the other",
                     archive->coordinate);
        return pt_blame_pair(guide, member, err);
    }
    int sign = guide && guide->last < guide->first ? -1 : 1;
    for (int i = 0; i < archive->count; i++)
        spans[i] = (span){sign * archive->members[i]->first, sign * archive->members[i]->last, i, archive->members[i]};
    qsort(spans, (size_t)archive->count, sizeof *spans, compare_spans);
    for (const span *s = spans + 1; s < spans + archive->count && s->member->length; s++) {
        if (s->low - s[-1].high > fmaxl(s->member->blur, s[-1].member->blur)) continue;
        pt_error_set(err, PT_E_MISMATCH, "their values of '%s' overlap or repeat", archive->coordinate);
        return pt_blame_pair(s[-1].member, s->member, err);
    }
    return true;
}

bool pt_order_members(pt_archive *archive, pt_source *source, pt_error *err) {
    size_t count = (size_t)archive->count;
    int64_t size = (int64_t)(count * sizeof(int));
    span *spans = calloc(count, sizeof *spans);
    pt_member **ordered = calloc(count, sizeof(pt_member *));
    int *own = calloc(count, sizeof *own);
    bool ok = (spans && ordered && own) || pt_fail_memory(err);
    ok = ok && (!source->leads || sort_spans(archive, spans, err));
    for (size_t i = 0; ok && i < count; i++) own[i] = spans[i].place;
    uint8_t *places = (uint8_t *)own;
    ok = ok && source->share(source, &places, &size, err);
    for (size_t i = 0; ok && i < count; i++) {
        ordered[i] = archive->members[pt_load32(places + i * sizeof(int))];
        if (ordered[i]->length) archive->joined = (int)i + 1;
    }
    if (ok) memcpy(archive->members, ordered, count * sizeof(pt_member *));
    if (places != (uint8_t *)own) free(places);
    free(own);
    free(ordered);
    free(spans);
    return ok;
}

/* `known` counts the values so far, of which `last` is the latest and `rises` tells the direction. */
typedef struct {
    int64_t known;
    long double last;
    bool rises;
} trend;

static bool follows(trend *t, long double value) {
    if (t->known == 1) t->rises = value > t->last;
    bool ordered = !t->known++ || (t->rises ? value > t->last : value < t->last);
    t->last = value;
    return ordered;
}

static bool check_order(const pt_joined *joined, pt_source *source, pt_error *err) {
    trend t = {0};
    bool ok = true;
    for (const pt_part *own = joined->parts; ok && own < joined->parts + joined->count; own++) {
        pt_part part = *own;
        pt_texts cells = {0};
        ok = pt_recipe_unpack(&part, joined->parts, err) && pt_part_read(&part, source, &cells, err);
        for (int64_t at = 0; ok && at < cells.size; at += pt_type_size(part.node->type))
            ok = follows(&t, pt_recipe_value(&part.recipe, cells.bytes + at)) ||
                 pt_fail(err, PT_E_MISMATCH,
                         "%s cannot be joined: its values of '%s' are missing, repeat or are out of the order of '%s'",
                         part.member->name, part.node->path, part.member->archive->coordinate);
        free(cells.bytes);
    }
    return ok;
}

bool pt_order_check_others(const pt_catalog *catalog, pt_source *source, pt_error *err) {
    const pt_archive *archive = catalog->native;
    /* Where another variable orders the files, the dimension's own may well start anew in each. */
    if (!source->leads || strcmp(pt_leaf_name(archive->coordinate), archive->dimension) != 0) return true;
    for (int i = 0; i < catalog->count; i++) {
        const pt_node *node = catalog->nodes[i];
        bool is_other = is_coordinate(node) && ((const pt_joined *)node->native)->axis == 0 &&
                        !strcmp(pt_leaf_name(node->path), archive->dimension) &&
                        strcmp(node->path, archive->coordinate) != 0;
        if (is_other && !check_order(node->native, source, err)) return false;
    }
    return true;
}
