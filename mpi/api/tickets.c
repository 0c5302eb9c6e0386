/* A ticket is JSON: where the dataset is, the store's permit, and the array as its format describes it. So a guest
 * reads no metadata, of which a new dataset has none yet. */
#include "mpi/api/tickets.h"

#include <limits.h>

#include "drivers/format/json.h"
#include "mpi/engine/requests.h"

enum { EDITION = 1 };

/* A guest has its own working folder, and JSON holds only UTF-8. */
static json_object *address_of(const pt_store *store) {
    if (*store->location != '/') return json_object_new_string(store->name);
    char uri[3 * PATH_MAX + 8] = "file://";
    for (const uint8_t *at = (const uint8_t *)store->location; *at; at++)
        pt_text_append(uri, sizeof uri, *at == '%' || *at > 127 ? "%%%02X" : "%c", *at);
    return json_object_new_string(uri);
}

static bool write_ticket(const pantile_dataset *dataset, const pt_node *array, const char **text, pt_error *err) {
    const pt_options *own = &dataset->options;
    pt_phrase options = {""}; /* those that decide what the commit promises */
    pt_text_append(options.text, sizeof options.text, "lock=%s sync=%s summaries=%s",
                   own->lock == PT_LOCK_NONE ? "none" : "auto", own->sync ? "on" : "off",
                   own->summaries ? "on" : "off");
    json_object *ticket = json_object_new_object(), *description = NULL;
    bool ok = dataset->format->export_array(array, &description, err);
    bool whole = ok && pt_json_put(ticket, "pantile_ticket", json_object_new_int(EDITION)) &&
                 pt_json_put(ticket, "uri", address_of(dataset->store)) &&
                 pt_json_put(ticket, "aside", json_object_new_boolean(dataset->aside)) &&
                 pt_json_put(ticket, "permit", json_object_new_string(dataset->permit)) &&
                 pt_json_put(ticket, "options", json_object_new_string(options.text)) &&
                 pt_json_put(ticket, "format", json_object_new_string(dataset->format->name)) &&
                 pt_json_put(ticket, "path", json_object_new_string(array->path)) &&
                 pt_json_put(ticket, "array", json_object_get(description));
    ok = ok && pt_hand_out(dataset->context, whole ? pt_json_text(ticket, false) : NULL, text, err);
    json_object_put(description);
    json_object_put(ticket);
    return ok;
}

static const char *text_of(json_object *ticket, const char *key) {
    const char *text = pt_json_string(pt_json_member(ticket, key));
    return text ? text : "";
}

static bool take_ticket(pantile_dataset *dataset, json_object *ticket, pt_error *err) {
    const char *permit = text_of(ticket, "permit");
    if (json_object_get_int(pt_json_member(ticket, "pantile_ticket")) != EDITION)
        return pt_fail(err, PT_E_ARGUMENT, "it is not from this version of pantile_ticket");
    dataset->options.background = false;
    dataset->format = pt_format_for(text_of(ticket, "format"), "", err);
    if (!dataset->format || !pt_options_parse(&dataset->options, text_of(ticket, "options"), PT_FOR_OPEN, err) ||
        !pt_store_open(text_of(ticket, "uri"), &dataset->options, &dataset->context->engine.stores, &dataset->store,
                       err))
        return false;
    pt_store *store = dataset->store;
    bool needs_permit = !store->part_size || dataset->options.lock != PT_LOCK_NONE;
    if (!dataset->format->import_array || !store->ops->check_permit ||
        strlen(permit) != (needs_permit ? PT_ID_SIZE - 1 : 0) || permit[strspn(permit, "0123456789abcdef")])
        return pt_fail(err, PT_E_ARGUMENT, "it is damaged");
    pt_text_append(store->permit, sizeof store->permit, "%s", permit);
    if (store->ops->set_aside) store->ops->set_aside(store, json_object_get_boolean(pt_json_member(ticket, "aside")));
    return dataset->format->import_array(&dataset->catalog, text_of(ticket, "path"), pt_json_member(ticket, "array"),
                                         err);
}

bool pt_ticket_read(pantile_dataset *dataset, const char *text, pt_error *err) {
    json_object *ticket = NULL;
    dataset->is_guest = true;
    bool ok = pt_json_parse(text, (int64_t)strlen(text), &ticket, err) && take_ticket(dataset, ticket, err) &&
              pt_dataset_track_nodes(dataset, err);
    json_object_put(ticket);
    dataset->committed_nodes = dataset->catalog.count;
    if (!ok && err->status == PT_E_DAMAGED) err->status = PT_E_ARGUMENT;
    return ok || pt_fail_in(err, "cannot use the ticket");
}

bool pt_guest_check_permit(pantile_dataset *dataset, pt_error *err) {
    const pt_team *team = &dataset->context->engine.team;
    pt_store *store = dataset->store;
    if (!*store->permit) return true;
    bool ok =
        team->rank != 0 || store->ops->check_permit(store, err) || pt_fail_in(err, "cannot write %s", store->name);
    return pt_team_follow(team, ok, err);
}

static bool is_whole_groups(const pt_array *array, const pt_box *cells) {
    const pt_grid *grid = &array->node->grid;
    const pt_view *view = &array->view;
    for (int d = 0, axis = 0; d < grid->ndim; d++) {
        int64_t first = view->start[d], count = 1, size = grid->tile[d] * grid->group[d];
        if (!pt_view_hides(view, d)) {
            first += cells->low[axis] * view->step[d];
            count = cells->high[axis] - cells->low[axis];
            axis++;
        }
        if (count > 1 && view->step[d] > 1 && size > 1) return false;
        if (first % size || ((first + count) % size && first + count != grid->shape[d])) return false;
    }
    return true;
}

/* Either each box is whole groups, or together they fill a box that is. */
static bool has_whole_groups(const pt_item *item) {
    const pt_box_set *boxes = &item->layout->all;
    pt_box box;
    if (item->layout->routing) return false;
    if (pt_box_set_bounds(boxes, &box) && pt_box_cells(&box) == pt_layout_distinct_cells(item->layout))
        return is_whole_groups(&item->array, &box);
    for (int64_t i = 0; i < boxes->records.count; i++) {
        pt_box_set_get(boxes, i, &box);
        if (!is_whole_groups(&item->array, &box)) return false;
    }
    return true;
}

bool pt_guest_check_write(pantile_dataset *dataset, const pt_item *item, pt_error *err) {
    if (has_whole_groups(item)) return pt_guest_check_permit(dataset, err);
    pt_grid groups;
    pt_grid_of_groups(&item->array.node->grid, &groups);
    pt_error_set(err, PT_E_ARGUMENT, "a ticket allows only boxes of whole shards, whose shape is %s",
                 pt_phrase_shape(groups.ndim, groups.tile).text);
    return pt_store_blame(dataset->store, item->array.node->path, err);
}

static bool admit_guests(pantile_dataset *dataset, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_store *store = dataset->store;
    char permit[PT_ID_SIZE] = "";
    if (!pt_brief_store(engine, store, err) || !pt_dataset_make_room(dataset, err) ||
        !pt_team_follow(&engine->team, engine->team.rank != 0 || store->ops->admit_guests(store, permit, err), err))
        return false;
    pt_team_broadcast(&engine->team, permit, sizeof permit);
    memcpy(dataset->permit, permit, sizeof permit);
    return dataset->has_guests = true;
}

bool pt_dataset_keep_lease(pantile_dataset *dataset, pt_error *err) {
    if (!dataset->writable || dataset->background || !dataset->store->ops->brief) return true;
    /* Only a bucket's lease runs out, and there admitting guests again gives the same permit. */
    return dataset->has_guests ? admit_guests(dataset, err)
                               : pt_brief_store(&dataset->context->engine, dataset->store, err);
}

bool pt_guests_dismiss(pantile_dataset *dataset, bool discards, pt_error *err) {
    if (!dataset->has_guests) return true;
    pt_engine *engine = &dataset->context->engine;
    pt_store *store = dataset->store;
    pt_refresh_store(engine, store);
    if (!pt_team_follow(&engine->team, engine->team.rank != 0 || store->ops->dismiss_guests(store, discards, err), err))
        return false;
    dataset->has_guests = false;
    for (int i = 0; i < dataset->catalog.count; i++) dataset->states[i].ticketed = false;
    return pt_brief_store(engine, store, err);
}

static bool check_array(const pantile_array *handle, pt_array *array, pt_error *err) {
    const pantile_dataset *dataset = handle->dataset;
    const char *name = dataset->store->name;
    if (!pt_array_resolve(handle, array, err) || !pt_dataset_check_writable(dataset, -1, err)) return false;
    if (!dataset->format->export_array)
        return pt_fail(err, PT_E_UNSUPPORTED, "%s: only Zarr's shards can be written with a ticket", name);
    if (dataset->background) return pt_fail(err, PT_E_UNSUPPORTED, "%s: a ticket needs background=off", name);
    if (handle->is_view) return pt_fail(err, PT_E_ARGUMENT, "a ticket is for a whole array, not for a view");
    return pt_check_target(handle, array, err);
}

pantile_status pantile_ticket(pantile_array *handle, const char **ticket) {
    if (!handle) return pt_missing("array");
    PT_TRACE_CALL(handle->dataset->context);
    pantile_dataset *dataset = handle->dataset;
    pantile_context *context = dataset->context;
    pt_error err;
    pt_array array;
    bool ok = pt_check_place(ticket, "text", &err) && check_array(handle, &array, &err);
    ok = pt_settle(context, "ticket", ok, &(pt_argument){"array", pt_array_digest(handle)}, 1, NULL, 0, &err) && ok &&
         (dataset->has_guests || admit_guests(dataset, &err)) &&
         pt_team_agree(&context->engine.team, write_ticket(dataset, array.node, ticket, &err), &err);
    if (ok) dataset->states[handle->position].ticketed = true;
    return pt_conclude(ok, &err);
}
