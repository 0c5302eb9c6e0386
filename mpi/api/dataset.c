/* Opening and closing datasets. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/columns.h"
#include "drivers/format/json.h"
#include "drivers/format/summaries.h"
#include "mpi/api/archive.h"
#include "mpi/api/conventions.h"
#include "mpi/api/tickets.h"
#include "mpi/api/versions.h"
#include "mpi/engine/grouper.h"
#include "mpi/engine/requests.h"

bool pt_dataset_track_nodes(pantile_dataset *dataset, pt_error *err) {
    int known = dataset->state_capacity, capacity = 2 * dataset->catalog.count;
    if (dataset->catalog.count <= known) return true;
    pt_node_state *states = realloc(dataset->states, (size_t)capacity * sizeof *states);
    if (!states) return pt_fail_memory(err);
    memset(states + known, 0, (size_t)(capacity - known) * sizeof *states);
    dataset->states = states;
    dataset->state_capacity = capacity;
    return true;
}

int pt_dataset_position(const pantile_dataset *dataset, const char *name) {
    name = name && dataset->format->has_groups ? name + strspn(name, "/") : "";
    json_object *position = pt_json_member(dataset->catalog.positions, name);
    return position ? json_object_get_int(position) : -1;
}

bool pt_dataset_check_writable(const pantile_dataset *dataset, int position, pt_error *err) {
    if (!dataset->writable) return pt_fail(err, PT_E_ACCESS, "%s is open for reading only", dataset->store->name);
    if (dataset->is_guest) return pt_guest_refuse(dataset, err);
    if (dataset->undecided)
        return pt_fail(err, PT_E_STATE, "%s: its last commit may or may not stand; open it again to see",
                       dataset->store->name);
    if (dataset->context->in_batch) return pt_fail(err, PT_E_STATE, "a batch is open; call pantile_batch_end first");
    const pt_error *refusal = position >= 0 ? dataset->catalog.nodes[position]->unwritable : NULL;
    if (refusal) *err = *refusal;
    return !refusal;
}

static bool prepare_objects(void *dataset, pt_error *err) {
    return pt_background_drain(dataset, err) && pt_dataset_make_room(dataset, err);
}

pt_summary_recipe pt_dataset_summaries(const pantile_dataset *dataset, const pt_node *array) {
    pt_reduction meaning = {0};
    pt_error unknown;
    if (!array->type || !pt_conventions_apply(array, &meaning, &unknown)) return (pt_summary_recipe){0};
    pt_summary_recipe recipe = {dataset->options.summaries, .markers = meaning.markers};
    memcpy(recipe.marker, meaning.marker, sizeof recipe.marker);
    if (!dataset->format->layering && !pt_format_is_table(dataset->format))
        recipe.wanted = pt_summary_block_size(dataset->format, array, &recipe) > 0;
    return recipe;
}

/* A versioned array's other readers rely on summaries, which have sums and know no markers. */
static pt_summary_recipe written_summaries(const pantile_dataset *dataset, const pt_node *array) {
    return dataset->format->layering ? (pt_summary_recipe){true, .sums = true} : pt_dataset_summaries(dataset, array);
}

pt_array pt_dataset_array(pantile_dataset *dataset, int position) {
    pt_array array = {dataset->store,
                      dataset->format,
                      dataset->catalog.nodes[position],
                      .exchange = (int)dataset->options.exchange,
                      .parted = dataset->parted,
                      .packing = dataset->packing,
                      .preparation = {prepare_objects, dataset, dataset->needs_room && !dataset->background},
                      .align = dataset->options.align,
                      .position = position};
    if (dataset->writable) array.rounding = pt_conventions_rounding(array.node);
    if (dataset->writable) array.summaries = written_summaries(dataset, array.node);
    if (!dataset->writable && !dataset->format->layering) array.sighting = &dataset->states[position].sighting;
    pt_view_whole(&array.view, &array.node->grid);
    return array;
}

static bool refuse_stranger(pantile_dataset *dataset, pt_error *err) {
    const char *name = dataset->store->name;
    bool occupied;
    if (!pt_dataset_is_occupied(dataset, &occupied, err)) return false;
    if (!occupied || dataset->store->unfinished) return pt_fail(err, PT_E_NOT_FOUND, "there is no dataset at %s", name);
    pt_error_set(err, PT_E_UNSUPPORTED, "%s is not a dataset in a format that this build reads:", name);
    for (int i = 0; pt_format_at(i); i++)
        pt_text_append(err->text, sizeof err->text, "%s %s", i ? "," : "", pt_format_at(i)->name);
    return false;
}

bool pt_dataset_freeze(pantile_dataset *dataset, pt_error *err) {
    if (!dataset->format->one_object || !dataset->format->suffix || !dataset->store->part_size) return true;
    pt_error reason;
    pt_error_set(&reason, PT_E_UNSUPPORTED, "%s: in a bucket, a %s file cannot be changed once it is stored; Zarr can",
                 dataset->store->name, dataset->format->suffix);
    return pt_node_refuse(&dataset->catalog.nodes[0]->unwritable, &reason, err);
}

static bool start_packing(pantile_dataset *dataset, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    if (!dataset->writable || !dataset->format->add) return true;
    if (dataset->store->part_size && !dataset->aside)
        return pt_fail(err, PT_E_UNSUPPORTED, "%s: in a bucket, this format cannot be appended to or updated; Zarr can",
                       dataset->store->name);
    dataset->packing = pt_packing_new(engine, dataset->store, &dataset->catalog);
    return pt_team_agree(&engine->team, dataset->packing || pt_fail_memory(err), err);
}

static bool may_be_many_files(const pantile_dataset *dataset) {
    pt_error unknown;
    const pt_format *guess = pt_format_for("", dataset->store->name, &unknown);
    return !dataset->writable && (!guess || guess->open_files);
}

static bool find_format(pantile_dataset *dataset, const char *uri, pt_open_purpose purpose, pt_error *err) {
    const pt_store *store = dataset->store;
    pt_overview overview = {0};
    if (store->ops->complete && store->ops->claim && may_be_many_files(dataset)) dataset->overview = &overview;
    bool ok = (pt_names_many(uri) || pt_read_catalog(dataset, purpose, &dataset->format, &dataset->catalog, err)) &&
              (dataset->format || dataset->writable || pt_open_archive(dataset, uri, err));
    dataset->overview = NULL;
    free(overview.names);
    return ok;
}

static bool open_existing(pantile_dataset *dataset, const char *uri, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_store *store = dataset->store;
    if (dataset->writable && !pt_dataset_find_mark(dataset, err)) return false;
    bool trusts = !dataset->writable && dataset->options.consolidated;
    pt_open_purpose purpose = trusts ? PT_OPEN_TO_READ : dataset->marked ? PT_OPEN_AFTER_KILL : PT_OPEN_TO_WRITE;
    if (engine->team.rank == 0 && store->ops->identity) dataset->identity = store->ops->identity(store);
    dataset->checked = pt_now();
    if (!find_format(dataset, uri, purpose, err)) return false;
    store = dataset->store;
    if (!dataset->format) return refuse_stranger(dataset, err);
    if (dataset->options.at != PT_AUTO && !dataset->format->layering)
        return pt_fail(err, PT_E_UNSUPPORTED, "%s keeps no history to read 'at' a time; a TileDB array does",
                       store->name);
    bool is_final = !dataset->format->suffix || pt_grouping_of(dataset->format);
    if (dataset->writable && is_final && !pt_dataset_check_writable(dataset, 0, err)) return false;
    store->unfinished = false;
    store->tidy = dataset->format->layering;
    if (dataset->writable && dataset->format->layering) pt_versions_release(dataset);
    dataset->committed_nodes = dataset->catalog.count;
    if (!pt_team_agree(&engine->team, pt_dataset_track_nodes(dataset, err) && pt_dataset_freeze(dataset, err), err))
        return false;
    /* A commit that a kill cut short is finished now. */
    return !dataset->writable ||
           (pt_dataset_check_root(dataset, err) && start_packing(dataset, err) && pt_dataset_commit(dataset, err));
}

static bool recognise(pantile_dataset *dataset, const pt_format **format, pt_error *err) {
    pt_catalog catalog = {0};
    bool ok = pt_read_catalog(dataset, PT_OPEN_TO_RECOGNISE, format, &catalog, err);
    pt_catalog_free(&catalog);
    return ok;
}

static bool open_or_create(pantile_dataset *dataset, pantile_mode mode, pt_error *err) {
    pt_store *store = dataset->store;
    const pt_format *old = NULL;
    bool occupied = true;
    if (((mode == PANTILE_OVERWRITE || store->unfinished) && !recognise(dataset, &old, err)) ||
        (!old && !pt_dataset_is_occupied(dataset, &occupied, err)))
        return false;
    store->unfinished = store->unfinished && occupied && !old;
    if (occupied && !store->unfinished) {
        if (mode == PANTILE_UPDATE_OR_CREATE) return open_existing(dataset, store->name, err);
        if (mode == PANTILE_CREATE) return pt_fail(err, PT_E_EXISTS, "%s already exists", store->name);
        if (!old)
            return pt_fail(err, PT_E_EXISTS, "%s exists and is not a dataset, so it is not overwritten", store->name);
    }
    dataset->format = pt_format_for(dataset->options.format, store->name, err);
    if (!dataset->format || !pt_dataset_check_root(dataset, err)) return false;
    store->tidy = dataset->format->layering;
    dataset->aside = true;
    dataset->replaces = occupied;
    dataset->replaces_object = old && old->one_object;
    dataset->needs_room = !store->ops->publish;
    if (store->ops->publish) store->ops->set_aside(store, true);
    return start_packing(dataset, err);
}

/* Writers of a versioned array hold the lease only to create it or to commit, so it is worth waiting for. Its name may
 * not tell that it is one. */
static bool claim(pantile_dataset *dataset, pantile_mode mode, pt_error *err) {
    pt_error unknown;
    bool overwrites = mode == PANTILE_OVERWRITE;
    const pt_format *format = pt_format_for(dataset->options.format, dataset->store->name, &unknown);
    if (format && format->layering) return pt_dataset_claim(dataset, overwrites, true, err);
    if (pt_dataset_claim(dataset, overwrites, false, err)) return true;
    return err->status == PT_E_CONFLICT && !format && recognise(dataset, &format, &unknown) && format &&
           format->layering && pt_dataset_claim(dataset, overwrites, true, err);
}

static bool is_of_documents(const pantile_dataset *dataset) {
    pt_error unknown;
    const pt_format *format = pt_format_for(dataset->options.format, dataset->store->name, &unknown);
    return format && format->document_names;
}

static bool open_dataset(pantile_dataset *dataset, const char *uri, pantile_mode mode, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_store *store = dataset->store;
    if (mode == PANTILE_GUEST)
        return pt_brief_store(&dataset->context->engine, store, err) && pt_guest_check_permit(dataset, err);
    bool only_creates = mode == PANTILE_CREATE || mode == PANTILE_OVERWRITE;
    if ((only_creates && !pt_format_for(dataset->options.format, store->name, err)) ||
        !pt_brief_store(engine, store, err))
        return false;
    pt_connect_ahead(engine, store, may_be_many_files(dataset));
    pt_request early = {0};
    if (mode == PANTILE_OVERWRITE && store->ops->complete && is_of_documents(dataset)) dataset->early = &early;
    bool ok = (!dataset->writable || claim(dataset, mode, err)) &&
              (mode == PANTILE_READ || mode == PANTILE_UPDATE ? open_existing(dataset, uri, err)
                                                              : open_or_create(dataset, mode, err));
    dataset->early = NULL;
    free(early.data);
    pt_lanes_settle(engine->lanes);
    return ok;
}

/* True where an open batch still had one of its arrays. */
static bool free_dataset(pantile_dataset *dataset) {
    bool in_use = false;
    pt_background_free(dataset);
    for (pantile_array *array = LIST_FIRST(&dataset->arrays), *next; array; array = next) {
        next = LIST_NEXT(array, link);
        in_use = pt_array_free(array) || in_use;
    }
    for (int i = 0; i < dataset->state_capacity; i++) json_object_put(dataset->states[i].committed_attributes);
    free(dataset->states);
    json_object_put(dataset->phony_names);
    pt_parted_free(&dataset->parted);
    pt_packing_free(&dataset->packing);
    pt_grouper_free(&dataset->grouper);
    pt_versions_free(dataset);
    pt_catalog_free(&dataset->catalog);
    pt_store_close(&dataset->store);
    LIST_REMOVE(dataset, link);
    free(dataset);
    return in_use;
}

static bool prepare(pantile_dataset *dataset, const char *uri, pantile_mode mode, const char *options, pt_error *err) {
    if (!uri) return pt_fail(err, PT_E_ARGUMENT, "the dataset's name is NULL");
    if (mode < PANTILE_READ || mode > PANTILE_GUEST) return pt_fail(err, PT_E_ARGUMENT, "%d is no pantile_mode", mode);
    dataset->writable = mode != PANTILE_READ;
    if (!pt_options_parse(&dataset->options, options, PT_FOR_OPEN, err)) return false;
    if (dataset->writable && dataset->options.at != PT_AUTO)
        return pt_fail(err, PT_E_ARGUMENT, "the option 'at' is for reading; the past cannot be written to");
    if (mode == PANTILE_GUEST) return pt_ticket_read(dataset, uri, err);
    if (dataset->writable && pt_names_many(uri)) return pt_fail(err, PT_E_ARGUMENT, "a list of files can only be read");
    /* A list's store takes the place of this one, once its files' folder is known. */
    return pt_store_open(pt_names_many(uri) ? "." : uri, &dataset->options, &dataset->context->engine.stores,
                         &dataset->store, err);
}

pantile_status pantile_open(pantile_context *context, const char *uri, pantile_mode mode, const char *options,
                            pantile_dataset **out) {
    if (!context) return pt_missing("context");
    PT_TRACE_CALL(context);
    pt_error err;
    int64_t serial = ++context->serials;
    pantile_dataset *dataset = calloc(1, sizeof *dataset);
    if (dataset) {
        *dataset = (pantile_dataset){context, serial, .options = context->options};
        LIST_INSERT_HEAD(&context->datasets, dataset, link);
    }
    bool ok = pt_check_place(out, "dataset", &err) &&
              (dataset ? prepare(dataset, uri, mode, options, &err) : pt_fail_memory(&err));
    pt_argument arguments[] = {{"uri", pt_digest_text(0, uri)}, {"mode", (uint64_t)mode}};
    ok = pt_settle(context, "open", ok, arguments, PT_COUNT(arguments), ok ? &dataset->options : NULL, PT_FOR_OPEN,
                   &err) &&
         ok && open_dataset(dataset, uri, mode, &err) && pt_background_open(dataset, uri, &err);
    if (!ok && dataset) free_dataset(dataset);
    if (out) *out = ok ? dataset : NULL;
    return pt_conclude(ok, &err);
}

static bool discard_changes(pantile_dataset *dataset, pt_error *err) {
    if (dataset->undecided) return pt_dataset_check_writable(dataset, -1, err);
    bool changed = pt_dataset_has_changes(dataset);
    if (!pt_guests_dismiss(dataset, true, err)) return false;
    if (dataset->aside) return pt_dataset_abandon(dataset, err);
    if (changed) pt_dataset_rollback(dataset);
    /* Where a commit failed after its commit point, this finishes it. */
    if (!pt_dataset_commit(dataset, err) ||
        (dataset->packing &&
         !pt_packing_close(&dataset->context->engine, dataset->packing, dataset->format, &dataset->catalog, err)))
        return false;
    return !changed ||
           pt_fail(err, PT_E_STATE, "%s was closed without a commit; what came after the last one was discarded",
                   dataset->store->name);
}

/* What failed in the background is the cause of any loss, so that is what the caller hears of. */
static bool finish(pantile_dataset *dataset, pt_error *err) {
    pt_error later;
    bool stored = pt_background_check(dataset, err) && pt_background_drain(dataset, err);
    pt_background_forgive(dataset);
    return discard_changes(dataset, stored ? err : &later) && stored;
}

pantile_status pantile_close(pantile_dataset **handle) {
    if (!handle || !*handle) return PANTILE_OK;
    pantile_dataset *dataset = *handle;
    *handle = NULL;
    pantile_context *context = dataset->context;
    PT_TRACE_CALL(context);
    pt_error err;
    pt_dataset_drop_iterators(dataset);
    bool writable = dataset->writable && !dataset->is_guest;
    bool agreed = !writable || pt_settle(context, "close", true, &(pt_argument){"dataset", (uint64_t)dataset->serial},
                                         1, NULL, 0, &err);
    bool ok = agreed && (!writable || finish(dataset, &err));
    if (free_dataset(dataset))
        ok = pt_fail(&err, PT_E_STATE, "a dataset was closed before pantile_batch_end, so the batch was dropped");
    /* Its lease is gone by now, so any rank may open it again at once. */
    if (writable && agreed) ok = pt_team_follow(&context->engine.team, ok, &err);
    return pt_conclude(ok, &err);
}
