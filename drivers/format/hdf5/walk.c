/* The links of a file as a tree of nodes. Whatever is wrong with one object is kept in its node. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/hdf5/reader.h"

enum { MOST_REPEATS = 1000, MARK_ROOM = 8, LEAST_ROOM = 24 };

static const char not_a_coordinate[] = "_nc4_non_coord_";

typedef struct {
    pt_catalog *catalog;
    pt_source *source;
    pt_hdf5_scales scales;
    json_object *groups; /* by address: whether the walk is inside it */
    int repeats;         /* of groups that several links lead to */
    bool ordered;        /* the root keeps its links in the order of their creation, as netCDF's does */
} walker;

/* A link. */
typedef struct {
    const pt_node *parent;
    hid_t group;
    const char *name, *whole_name; /* in that group, and from the root */
    H5L_type_t kind;
} entry;

/* Keeps the failure in `err` in the node, unless it is the store's or the machine's. */
static bool refuse(const walker *w, pt_node *node, pt_error *err) {
    if (err->status != PT_E_DAMAGED && err->status != PT_E_UNSUPPORTED && err->status != PT_E_LIMIT) return false;
    pt_error reason = *err;
    pt_store_blame(w->source->store, node->path, &reason);
    return pt_node_refuse(&node->unreadable, &reason, err) && pt_node_refuse(&node->unwritable, &reason, err);
}

static pt_node *add_node(walker *w, const entry *e, bool is_array, pt_error *err) {
    const char *name = e->name;
    size_t skipped = sizeof not_a_coordinate - 1;
    if (is_array && !strncmp(name, not_a_coordinate, skipped) && name[skipped] && name[skipped] != '.') name += skipped;
    char path[PT_MAX_PATH + 1];
    size_t start = (size_t)snprintf(path, sizeof path, "%s%s", e->parent->path, *e->parent->path ? "/" : "");
    bool fits = pt_hdf5_spell_name(name, path + start, sizeof path - start);
    if (!fits || pt_catalog_find(w->catalog, path)) {
        pt_hdf5_spell_name(name, path + start, sizeof path - start - MARK_ROOM);
        pt_text_append(path, sizeof path, "~%d", w->catalog->count);
    }
    pt_node *node = pt_catalog_add(w->catalog, path, is_array, err);
    if (!node || (fits && (is_array || strlen(path) + LEAST_ROOM <= PT_MAX_PATH))) return node;
    pt_error_set(err, PT_E_LIMIT, "the names are longer than the limit of %d bytes", PT_MAX_PATH);
    return refuse(w, node, err) ? node : NULL;
}

/* For a link that leads to nothing usable, as `err` says. */
static bool add_stranger(walker *w, const entry *e, const char *kind, pt_error *err) {
    pt_error reason = *err;
    pt_node *node = add_node(w, e, true, err);
    if (!node) return false;
    node->foreign_type = strdup(kind);
    *err = reason;
    return node->foreign_type ? refuse(w, node, err) : pt_fail_memory(err);
}

static bool add_dataset(walker *w, const entry *e, hid_t dataset, hobj_ref_t address, pt_error *err) {
    pt_node *node = add_node(w, e, true, err);
    if (!node || !pt_hdf5_array_new(node, w->catalog->native, e->whole_name, err)) return false;
    json_object *hidden = json_object_new_object();
    hid_t creation = H5Dget_create_plist(dataset);
    char name[PT_MAX_KEY];
    pt_hdf5_spell_name(e->name, name, sizeof name);
    bool ok = hidden || pt_fail_memory(err), only_dimension = false;
    bool sound =
        ok && pt_hdf5_check(err) && pt_hdf5_read_attributes(w->catalog->native, node, dataset, creation, hidden, err);
    ok = ok && (sound || refuse(w, node, err));
    bool refused = node->unreadable;
    ok = ok && (pt_hdf5_describe(node, dataset, creation, err) || refuse(w, node, err)) &&
         pt_hdf5_note_scale(&w->scales, node, name, address, hidden, &only_dimension, err);
    if (refused) node->text_width = 0;
    if (only_dimension || pt_json_member(hidden, "_Netcdf4Dimid") || (w->ordered && pt_json_member(hidden, "CLASS")))
        ((pt_hdf5_file *)w->catalog->native)->netcdf = true;
    if (only_dimension) pt_catalog_truncate(w->catalog, w->catalog->count - 1);
    json_object_put(hidden);
    pt_hdf5_drop(creation);
    return ok;
}

static bool visit_group(walker *w, pt_node *node, hid_t group, const char *whole_name, const char *key, pt_error *err);

static bool add_group(walker *w, const entry *e, hid_t group, hobj_ref_t address, pt_error *err) {
    char key[24];
    snprintf(key, sizeof key, "%" PRIu64, (uint64_t)address);
    json_object *seen = pt_json_member(w->groups, key);
    if (json_object_get_boolean(seen)) return true; /* a cycle holds nothing new */
    pt_node *node = add_node(w, e, false, err);
    if (!node || node->unreadable) return node;
    if (seen && ++w->repeats > MOST_REPEATS) {
        pt_error_set(err, PT_E_LIMIT, "it is another name of a group, past the limit of %d such names", MOST_REPEATS);
        return refuse(w, node, err);
    }
    return visit_group(w, node, group, e->whole_name, key, err);
}

static bool visit_link(walker *w, const entry *e, pt_error *err) {
    if (e->kind != H5L_TYPE_HARD && e->kind != H5L_TYPE_SOFT) {
        const char *kind = e->kind == H5L_TYPE_EXTERNAL ? "external link" : "user-defined link";
        pt_error_set(err, PT_E_UNSUPPORTED, "%ss are not followed", kind);
        return add_stranger(w, e, kind, err);
    }
    hobj_ref_t address = 0;
    hid_t object = H5Oopen(e->group, e->name, H5P_DEFAULT);
    H5I_type_t kind = object >= 0 ? H5Iget_type(object) : H5I_BADID;
    if (object >= 0) H5Rcreate(&address, object, ".", H5R_OBJECT, -1);
    bool ok = true;
    if (!pt_hdf5_check(err)) {
        bool dangles = e->kind == H5L_TYPE_SOFT && err->status == PT_E_DAMAGED;
        if (dangles) pt_error_set(err, PT_E_UNSUPPORTED, "this soft link leads to nothing that the file can give");
        ok = add_stranger(w, e, dangles ? "soft link" : "unknown", err);
    } else if (kind == H5I_DATASET) {
        ok = add_dataset(w, e, object, address, err);
    } else if (kind == H5I_GROUP) {
        ok = add_group(w, e, object, address, err);
    }
    pt_hdf5_drop(object);
    return ok;
}

static herr_t list_link(hid_t group, const char *name, const H5L_info_t *info, void *links) {
    (void)group;
    pt_error err;
    return pt_json_put(links, name, json_object_new_int(info->type)) || pt_fail_memory(&err) ? 0 : pt_hdf5_note(&err);
}

/* Gives the group its attributes, and lists its links, as far as they can be read. */
static bool read_group(walker *w, pt_node *node, hid_t group, json_object *links, pt_error *err) {
    json_object *hidden = json_object_new_object();
    hid_t creation = H5Gget_create_plist(group);
    unsigned ordered = 0;
    H5Pget_link_creation_order(creation, &ordered);
    H5Literate(group, ordered ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, NULL, list_link, links);
    bool ok = pt_hdf5_check(err) && pt_hdf5_read_attributes(w->catalog->native, node, group, creation, hidden, err);
    if (!*node->path) {
        w->ordered = ordered;
        ((pt_hdf5_file *)w->catalog->native)->netcdf =
            pt_json_member(hidden, "_NCProperties") || pt_json_member(hidden, "_nc3_strict");
    }
    pt_hdf5_drop(creation);
    json_object_put(hidden);
    return ok || (*node->path && refuse(w, node, err));
}

static bool visit_group(walker *w, pt_node *node, hid_t group, const char *whole_name, const char *key, pt_error *err) {
    json_object *links = json_object_new_object();
    if (!links) return pt_fail_memory(err);
    bool ok = (pt_json_put(w->groups, key, json_object_new_boolean(true)) || pt_fail_memory(err)) &&
              read_group(w, node, group, links, err);
    json_object_object_foreach(links, name, kind) {
        char *whole = NULL;
        if (!ok) break;
        if (asprintf(&whole, "%s%s%s", whole_name, *whole_name ? "/" : "", name) < 0) whole = NULL;
        entry e = {node, group, name, whole, json_object_get_int(kind)};
        if (!whole)
            ok = pt_fail_memory(err);
        else if (!*name || !strcmp(name, ".") || strchr(name, '/'))
            ok = pt_fail(err, PT_E_DAMAGED, "it is damaged: a link has an impossible name");
        else
            ok = visit_link(w, &e, err);
        free(whole);
    }
    json_object_put(links);
    json_object_set_boolean(pt_json_member(w->groups, key), false);
    return ok;
}

/* Why Pantile cannot store chunks of an array that it can read, or NULL. */
static const char *obstacle_to_writing(const pt_node *array) {
    const pt_hdf5_array *native = array->native;
    bool is_cell = native->layout == PT_HDF5_CONTIGUOUS && !array->grid.ndim;
    if (native->layout != PT_HDF5_CHUNKED && !is_cell) return "it is not chunked";
    if (native->bytes) return "only libhdf5 has its filters or its type";
    if (native->raw_edges) return "its edge chunks are not filtered";
    return native->blanks ? "it is shorter than its dimension, and has no fill value" : NULL;
}

static bool note_obstacles(const walker *w, pt_error *err) {
    for (int i = 0; i < w->catalog->count; i++) {
        pt_node *array = w->catalog->nodes[i];
        if (array->text_width) { /* libhdf5 writes those itself */
            free(array->unwritable);
            array->unwritable = NULL;
        }
        if (!array->native || array->unwritable || array->text_width) continue;
        pt_error reason;
        const char *obstacle = obstacle_to_writing(array);
        if (obstacle) pt_error_set(&reason, PT_E_UNSUPPORTED, "it can be read but not written, since %s", obstacle);
        if (!obstacle && pt_chain_check_encodes(&array->chain, &reason)) {
            array->searched = true; /* a scalar too, since a commit may give it its place */
            continue;
        }
        pt_store_blame(w->source->store, array->path, &reason);
        if (!pt_node_refuse(&array->unwritable, &reason, err)) return false;
    }
    return true;
}

bool pt_hdf5_walk(pt_catalog *catalog, pt_source *source, pt_error *err) {
    walker w = {catalog,
                source,
                {json_object_new_object(), json_object_new_object(), json_object_new_object()},
                .groups = json_object_new_object()};
    json_object *tables[] = {w.scales.by_address, w.scales.by_id, w.scales.hidden, w.groups};
    hid_t root = H5Gopen2(((pt_hdf5_file *)catalog->native)->id, "/", H5P_DEFAULT);
    hobj_ref_t address = 0;
    H5Rcreate(&address, root, ".", H5R_OBJECT, -1);
    char key[24];
    snprintf(key, sizeof key, "%" PRIu64, (uint64_t)address);
    bool ok = pt_hdf5_check(err) && ((tables[0] && tables[1] && tables[2] && tables[3]) || pt_fail_memory(err));
    pt_node *node = ok ? pt_catalog_add(catalog, "", false, err) : NULL;
    ok = node && visit_group(&w, node, root, "", key, err) && pt_hdf5_name_axes(&w.scales, catalog, err) &&
         note_obstacles(&w, err);
    pt_hdf5_drop(root);
    for (int i = 0; i < PT_COUNT(tables); i++) json_object_put(tables[i]);
    return ok;
}
