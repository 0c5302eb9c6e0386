/* Members that store one quantity in different ways: types, packing and units of time. */
#include <math.h>

#include "drivers/format/archive/internal.h"
#include "drivers/format/hdf5/hdf5.h"

static const char *const packing_keys[] = {"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned"};

static bool has_same(const pt_node *a, const pt_node *b, const char *key) {
    json_object *mine = pt_json_member(a->attributes, key), *theirs = pt_json_member(b->attributes, key);
    return mine && theirs ? pt_json_same(mine, theirs) : mine == theirs;
}

void pt_keep_common_attributes(pt_node *node, const pt_node *other) {
    json_object_object_foreach(node->attributes, key, value) {
        (void)value;
        if (!has_same(node, other, key)) json_object_object_del(node->attributes, key);
    }
}

/* Bounds may leave their units and calendar to their coordinate. */
static const char *inherited(const pt_part *part, const char *key) {
    const char *path = part->node->path, *leaf = pt_leaf_name(path), *own = pt_text_attribute(part->node, key);
    const pt_catalog *catalog = &part->member->catalog;
    for (int i = 0; !own && i < catalog->count; i++) {
        const pt_node *node = catalog->nodes[i];
        const char *bounds = pt_text_attribute(node, "bounds");
        if (!bounds) bounds = pt_text_attribute(node, "climatology");
        if (bounds && !strcmp(pt_leaf_name(bounds), leaf) && !strncmp(node->path, path, (size_t)(leaf - path)) &&
            pt_leaf_name(node->path) - node->path == leaf - path)
            own = pt_text_attribute(node, key);
    }
    return own;
}

static bool check_meaning(const pt_joined *joined, const char *key, pt_error *err) {
    const pt_part *model = NULL;
    for (const pt_part *part = joined->parts; part < joined->parts + joined->count; part++) {
        if (!pt_json_member(part->node->attributes, key)) continue;
        if (!model) model = part;
        if (has_same(part->node, model->node, key)) continue;
        pt_error_set(err, PT_E_MISMATCH, "the attribute %s of '%s' differs", key, part->node->path);
        return pt_blame_pair(model->member, part->member, err);
    }
    return true;
}

static uint64_t labels_of(const pt_part *part) {
    return part->member->format == &pt_netcdf4_format ? pt_hdf5_labels(part->node) : 0;
}

bool pt_recipe_check_meanings(const pt_joined *joined, pt_error *err) {
    static const char *const keys[] = {"flag_values",   "flag_masks", "flag_meanings", "positive",
                                       "month_lengths", "leap_year",  "leap_month",    "_Encoding"};
    for (int i = 0; i < PT_COUNT(keys); i++)
        if (!check_meaning(joined, keys[i], err)) return false;
    const pt_part *model = NULL;
    for (const pt_part *part = joined->parts; part < joined->parts + joined->count; part++) {
        if (!labels_of(part)) continue;
        if (!model) model = part;
        if (labels_of(part) == labels_of(model)) continue;
        pt_error_set(err, PT_E_MISMATCH, "the enum of '%s' differs", part->node->path);
        return pt_blame_pair(model->member, part->member, err);
    }
    return true;
}

static bool relate_units(pt_part *part, const pt_part *model, pt_error *err) {
    const char *path = part->node->path, *from = inherited(part, "units"), *to = inherited(model, "units");
    bool is_time = pt_time_has_origin(from) && pt_time_has_origin(to);
    const char *calendar = is_time ? inherited(part, "calendar") : NULL;
    const char *wanted = is_time ? inherited(model, "calendar") : NULL;
    pt_time_scale own = {from, calendar}, models = {to, wanted};
    if (!pt_time_same_calendar(own, models))
        return pt_fail(err, PT_E_MISMATCH, "the calendars of '%s' differ: '%.40s' and '%.40s'", path,
                       wanted ? wanted : "standard", calendar ? calendar : "standard");
    if (from && to ? pt_units_same(from, to) : !from && !to && has_same(part->node, model->node, "units")) return true;
    if (is_time && pt_time_relate(own, models, &part->recipe, err)) return true;
    if (!is_time) pt_error_set(err, PT_E_MISMATCH, "only units of time since a date are converted");
    return pt_fail_in(err, "the units of '%s' differ, '%.80s' and '%.80s'", path, to ? to : "", from ? from : "");
}

static bool is_narrow(pt_type type) {
    return type == PT_F32 || pt_type_size(type) <= 2;
}

/* As CF has it, packed values take the type of their factors. */
static bool unpacks_to_single(const pt_node *node) {
    for (int i = 0; i < 2; i++) {
        const char *type = pt_json_string(pt_json_member(node->attribute_types, packing_keys[i]));
        if (pt_json_member(node->attributes, packing_keys[i]) && !(type && !strcmp(type, "float32"))) return false;
    }
    return is_narrow(node->type);
}

static bool moves_time(const pt_recipe *recipe) {
    return recipe->unit != recipe->new_unit || recipe->shift;
}

static bool relate(pt_part *part, const pt_part *model, pt_error *err) {
    part->recipe = (pt_recipe){.single = unpacks_to_single(part->node), .unit = 1, .new_unit = 1};
    return relate_units(part, model, err) || pt_blame_pair(model->member, part->member, err);
}

static bool learn_packing(pt_part *part, pt_error *err) {
    pt_reduction *packing = &part->recipe.packing;
    if (!pt_conventions_apply(part->node, packing, err))
        return pt_fail_in(err, "%s/%s", part->member->name, part->node->path);
    part->recipe.converts =
        packing->markers || packing->packed || packing->type != part->node->type || moves_time(&part->recipe);
    return true;
}

bool pt_recipe_unpack(pt_part *part, const pt_part *model, pt_error *err) {
    return relate(part, model, err) && learn_packing(part, err);
}

/* The least type that holds the values of both, or else double precision. */
static pt_type promote(pt_type a, pt_type b) {
    if (a == b) return a;
    if (pt_type_kind(a) == 'c' || pt_type_kind(b) == 'c') return PT_C128;
    if (!pt_type_is_whole(a) || !pt_type_is_whole(b)) return is_narrow(a) && is_narrow(b) ? PT_F32 : PT_F64;
    bool signs[] = {pt_type_kind(a) == 'i', pt_type_kind(b) == 'i'}, is_signed = signs[0] || signs[1];
    int size = (int)pt_max(pt_type_size(a) << (is_signed && !signs[0]), pt_type_size(b) << (is_signed && !signs[1]));
    return size > 8 ? PT_F64 : pt_type_of(is_signed ? 'i' : 'u', size);
}

static bool keeps_stored_values(const pt_joined *joined) {
    const pt_node *first = joined->parts->node;
    for (const pt_part *part = joined->parts; part < joined->parts + joined->count; part++) {
        if (moves_time(&part->recipe)) return false;
        for (int i = 0; i < PT_COUNT(packing_keys); i++)
            if (!has_same(first, part->node, packing_keys[i]) ||
                (first->type != part->node->type && pt_json_member(first->attributes, packing_keys[i])))
                return false;
    }
    return true;
}

static bool restate(pt_node *array, bool marked, pt_error *err) {
    static const char *const ranges[] = {"valid_min", "valid_max", "valid_range", "actual_range"};
    for (int i = 0; i < PT_COUNT(packing_keys); i++) json_object_object_del(array->attributes, packing_keys[i]);
    for (int i = 0; i < PT_COUNT(ranges); i++) json_object_object_del(array->attributes, ranges[i]);
    array->fill = (pt_value){0};
    if (array->type == PT_I64)
        pt_store64(array->fill.bytes, (uint64_t)INT64_MIN);
    else if (!pt_convert(array->fill.bytes, array->type, &(double){NAN}, PT_F64, 1, err))
        return false;
    if (array->attribute_types) json_object_object_del(array->attribute_types, "_FillValue");
    return !marked ||
           pt_json_put(array->attributes, "_FillValue", pt_json_from_value(array->fill.bytes, array->type)) ||
           pt_fail_memory(err);
}

static bool unpack_all(pt_node *array, pt_joined *joined, pt_error *err) {
    bool single = true, whole = true, moves = false, marked = false;
    for (pt_part *part = joined->parts; part < joined->parts + joined->count; part++) {
        const pt_recipe *recipe = &part->recipe;
        if (!learn_packing(part, err)) return false;
        if (pt_type_kind(part->node->type) == 'c') {
            pt_error_set(err, PT_E_UNSUPPORTED, "'%s' is complex, and packed in different ways", array->path);
            return pt_blame_pair(joined->parts->member, joined->parts[pt_max(1, part - joined->parts)].member, err);
        }
        single = single && recipe->single;
        whole = whole && pt_type_is_whole(part->node->type) && !recipe->packing.packed && recipe->new_unit == 1;
        moves = moves || moves_time(recipe);
        marked = marked || recipe->packing.markers;
    }
    array->type = moves && whole ? PT_I64 : single && !moves ? PT_F32 : PT_F64;
    return restate(array, marked, err);
}

bool pt_recipe_reconcile(pt_node *array, pt_joined *joined, pt_error *err) {
    static const char *const reconciled[] = {"units", "calendar"};
    const pt_node *first = joined->parts->node;
    for (pt_part *part = joined->parts; part < joined->parts + joined->count; part++) {
        if (!relate(part, joined->parts, err)) return false;
        array->type = promote(array->type, part->node->type);
    }
    for (int i = 0; i < PT_COUNT(reconciled); i++) {
        json_object *value = pt_json_member(first->attributes, reconciled[i]);
        if (value && !pt_json_put(array->attributes, reconciled[i], json_object_get(value))) return pt_fail_memory(err);
    }
    if (!keeps_stored_values(joined)) return unpack_all(array, joined, err);
    return pt_convert(array->fill.bytes, array->type, first->fill.bytes, first->type, 1, err);
}

static bool is_marked(const pt_reduction *packing, const uint8_t *cell, size_t size) {
    for (int i = 0; i < packing->markers; i++)
        if (!memcmp(cell, packing->marker[i].bytes, size)) return true;
    return false;
}

static double unpack(const pt_recipe *recipe, double stored) {
    const pt_reduction *packing = &recipe->packing;
    if (!packing->packed) return stored;
    if (!recipe->single) return stored * packing->scale + packing->offset;
    float scaled = (float)stored * (float)packing->scale;
    return scaled + (float)packing->offset;
}

static pt_int128 whole_value(pt_type type, const uint8_t *cell) {
    int64_t whole;
    pt_widen_whole(&whole, cell, type, 1);
    return type == PT_U64 ? (pt_int128)(uint64_t)whole : whole;
}

long double pt_recipe_value(const pt_recipe *recipe, const uint8_t *cell) {
    const pt_reduction *packing = &recipe->packing;
    if (is_marked(packing, cell, (size_t)pt_type_size(packing->type))) return NAN;
    if (pt_type_is_whole(packing->type) && !packing->packed)
        return (long double)(whole_value(packing->type, cell) * recipe->unit + recipe->shift) /
               (long double)recipe->new_unit;
    double real;
    pt_widen_real(&real, cell, packing->type, 0, 1);
    return (unpack(recipe, real) * (long double)recipe->unit + (long double)recipe->shift) /
           (long double)recipe->new_unit;
}

static bool move_whole_times(const pt_recipe *recipe, const uint8_t *stored, int64_t count, uint8_t *cells,
                             pt_error *err) {
    size_t size = (size_t)pt_type_size(recipe->packing.type);
    for (int64_t i = 0; i < count; i++, stored += size) {
        pt_int128 time = whole_value(recipe->packing.type, stored);
        /* The least number is how NumPy spells a missing time. */
        bool missing = time == INT64_MIN || is_marked(&recipe->packing, stored, size);
        time = missing ? INT64_MIN : time * recipe->unit + recipe->shift;
        if (time < INT64_MIN || time > INT64_MAX)
            return pt_fail(err, PT_E_RANGE, "a time does not fit in 64 bits in the units of the first file");
        pt_store64(cells + 8 * i, (uint64_t)time);
    }
    return true;
}

bool pt_recipe_apply(const pt_part *part, const uint8_t *stored, int64_t count, pt_type type, uint8_t *cells,
                     pt_error *err) {
    const pt_recipe *recipe = &part->recipe;
    if (!recipe->converts) return pt_convert(cells, type, stored, part->node->type, count, err);
    if (type == PT_I64) return move_whole_times(recipe, stored, count, cells, err);
    int64_t size = pt_type_size(part->node->type);
    bool moves = moves_time(recipe);
    double values[PT_STRIP];
    for (int64_t done = 0; done < count; done += PT_STRIP) {
        int64_t strip = pt_min(PT_STRIP, count - done);
        pt_widen_real(values, stored, recipe->packing.type, 0, strip);
        for (int64_t i = 0; i < strip; i++, stored += size)
            values[i] = moves                                               ? (double)pt_recipe_value(recipe, stored)
                        : is_marked(&recipe->packing, stored, (size_t)size) ? NAN
                                                                            : unpack(recipe, values[i]);
        if (!pt_convert(cells + done * pt_type_size(type), type, values, PT_F64, strip, err)) return false;
    }
    return true;
}
