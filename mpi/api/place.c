/* Takes the place for a dataset that is written. A file system builds a new one aside and swaps. A bucket cannot
 * rename, so there the old one is removed, as late as possible and its metadata first. */
#include <stdlib.h>
#include <time.h>

#include "drivers/format/removal.h"
#include "mpi/api/archive.h"
#include "mpi/engine/requests.h"

enum { MOST_CLEARING_RANKS = 32 };

static bool overlap(pt_store *own, pt_store *other) {
    return pt_path_is_inside(own->location, other->location, strlen(other->location)) ||
           pt_path_is_inside(other->location, own->location, strlen(own->location)) ||
           (own->ops->leases && own->ops->leases(own, other));
}

static bool check_apart(const pantile_dataset *dataset, pt_error *err) {
    pt_store *own = dataset->store;
    const pantile_dataset *other;
    LIST_FOREACH(other, &dataset->context->datasets, link) {
        pt_store *open = other->store;
        if (other != dataset && other->format && other->format->file && !other->writable) {
            if (!pt_check_spares_archive(dataset, other, err)) return false;
            continue;
        }
        if (other == dataset || !overlap(own, open)) continue;
        return pt_fail(err, PT_E_ARGUMENT, "cannot overwrite %s, since it overlaps %s, which is open", own->name,
                       open->name);
    }
    return true;
}

/* What makes a folder a group, in the one format whose groups are folders. */
static const char *group_document(void) {
    int index = 0;
    while (!pt_format_at(index)->has_groups || !pt_format_at(index)->document_names) index++;
    return *pt_format_at(index)->document_names;
}

/* On rank 0. The folder above may be none of this user's business, so a failure to look there is none. An overwrite
 * only wants to know that a dataset is there, which a look beside the claim tells unless another writer came between.
 */
static bool claim_and_look_around(pantile_dataset *dataset, pt_error *err) {
    pt_store *store = dataset->store;
    uint8_t byte;
    pt_request looks[] = {{PT_GET, group_document(), .size = 1, .data = &byte, .in_parent = true},
                          {PT_GET, group_document(), .size = PT_MIB}};
    int first = store->is_top, end = dataset->early ? 2 : 1;
    bool ok =
        pt_run_requests_beside(&dataset->context->engine, store, looks + first, end - first, store->ops->claim, err);
    dataset->in_group = looks[0].found;
    if (ok && dataset->early && looks[1].status == PT_OK && looks[1].found && !store->contested)
        *dataset->early = looks[1];
    else
        free(looks[1].data);
    return ok && ((looks[0].status != PT_E_MEMORY && looks[1].status != PT_E_MEMORY) || pt_fail_memory(err));
}

bool pt_dataset_await_lease(pantile_dataset *dataset, pt_error *err) {
    double end = pt_now() + (double)dataset->options.deadline;
    while (!dataset->store->ops->claim(dataset->store, err)) {
        if (err->status != PT_E_CONFLICT || pt_now() > end) return false;
        nanosleep(&(struct timespec){0, 20000000}, NULL);
    }
    return true;
}

bool pt_dataset_claim(pantile_dataset *dataset, bool overwrites, bool waits, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_store *store = dataset->store;
    if (!store->ops->claim)
        return pt_fail(err, PT_E_ACCESS, "%s can only be read; for a bucket, use its s3:// or gs:// name", store->name);
    bool ok = engine->team.rank != 0 || ((!overwrites || check_apart(dataset, err)) &&
                                         (waits ? pt_dataset_await_lease : claim_and_look_around)(dataset, err));
    if (!pt_team_follow(&engine->team, ok, err)) return false;
    pt_team_broadcast(&engine->team, &store->unfinished, sizeof store->unfinished);
    pt_team_broadcast(&engine->team, &dataset->in_group, sizeof dataset->in_group);
    return pt_brief_store(engine, store, err) && (!store->ops->publish || pt_dataset_clear_aside(dataset, err));
}

bool pt_dataset_is_occupied(pantile_dataset *dataset, bool *occupied, pt_error *err) {
    const pt_team *team = &dataset->context->engine.team;
    *occupied = false;
    if (!pt_team_follow(team, team->rank != 0 || dataset->store->ops->occupied(dataset->store, occupied, err), err))
        return false;
    pt_team_broadcast(team, occupied, sizeof *occupied);
    return true;
}

bool pt_dataset_check_root(const pantile_dataset *dataset, pt_error *err) {
    if (!dataset->in_group || dataset->format->one_object) return true;
    return pt_fail(err, PT_E_ARGUMENT,
                   "%s lies inside another dataset, whose lock and metadata a writer must not pass by; open that one, "
                   "and name the array",
                   dataset->store->name);
}

static bool clear_aside(pantile_dataset *dataset, pt_error *err) {
    const pt_team *team = &dataset->context->engine.team;
    pt_store *store = dataset->store;
    pt_refresh_store(&dataset->context->engine, store);
    const pt_writers *writers = &dataset->context->engine.writers;
    int parts = (int)pt_min(writers->count, MOST_CLEARING_RANKS); /* each of them walks the whole tree */
    int part = pt_writer_turn(writers, team->rank);
    if (parts > 1 &&
        !pt_team_agree(team, part < 0 || part >= parts || store->ops->clear_aside(store, part, parts, err), err))
        return false;
    return pt_team_follow(team, team->rank != 0 || store->ops->clear_aside(store, 0, 1, err), err);
}

bool pt_dataset_clear_aside(pantile_dataset *dataset, pt_error *err) {
    double start = pt_now();
    bool ok = clear_aside(dataset, err);
    pt_engine_trace(&dataset->context->engine, "remove old data", start);
    return ok;
}

enum { ROOT_DOCUMENT, DOCUMENT, DATA };

static int kind_of(const char *key) {
    const char *slash = strrchr(key, '/');
    const pt_format *format;
    for (int i = 0; (format = pt_format_at(i)); i++) {
        for (const char *const *name = format->document_names; name && *name; name++)
            if (!strcmp(*name, slash ? slash + 1 : key)) return slash ? DOCUMENT : ROOT_DOCUMENT;
        if (format->root_folder && pt_path_is_inside(key, format->root_folder, strlen(format->root_folder)))
            return ROOT_DOCUMENT;
    }
    return DATA;
}

/* Removes this rank's share of the keys of one kind. It copies only those, since there may be millions. */
static bool remove_keys(pantile_dataset *dataset, const char *keys, int64_t size, int kind, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    pt_own_source own = pt_source_alone(engine, dataset->store);
    pt_buffer chosen = {0};
    int64_t seen = 0;
    for (const char *key = NULL; (key = pt_next_name(keys, size, key));)
        if (kind_of(key) == kind && seen++ % engine->team.size == engine->team.rank) pt_list_key(&chosen, key);
    bool ok = pt_remove_keys(&own.source, &chosen, 0, 1, err);
    return pt_team_agree(&engine->team, ok, err);
}

/* Marks the place as unfinished, unless it is so already, and removes what is in the folder. */
static bool clear_in_place(pantile_dataset *dataset, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    const pt_team *team = &engine->team;
    pt_store *store = dataset->store;
    pt_request listing = {PT_LIST_ALL, .key = ""};
    bool ok = team->rank != 0 || (pt_run_requests_beside(engine, store, &listing, 1,
                                                         store->unfinished ? NULL : store->ops->note_unfinished, err) &&
                                  pt_request_check(store, &listing, err));
    ok = pt_team_follow(team, ok, err);
    store->unfinished = store->unfinished || ok;
    int64_t size = listing.moved;
    pt_team_broadcast(team, &size, sizeof size);
    char *keys = team->rank == 0 ? (char *)listing.data : malloc((size_t)size + 1);
    ok = ok && pt_team_agree(team, keys || pt_fail_memory(err), err) && keys;
    if (ok) pt_team_broadcast(team, keys, size);
    for (int kind = ROOT_DOCUMENT; ok && kind <= DATA; kind++) ok = remove_keys(dataset, keys, size, kind, err);
    free(keys);
    return ok;
}

bool pt_dataset_make_room(pantile_dataset *dataset, pt_error *err) {
    const pt_team *team = &dataset->context->engine.team;
    pt_store *store = dataset->store;
    if (!dataset->needs_room) return true;
    bool one_object = dataset->format->one_object;
    /* A single object stays where a new one is about to replace it. */
    bool removes_object = dataset->replaces_object && !one_object, ok = true;
    if (dataset->replaces && !dataset->replaces_object) {
        /* Others may have been opened since, and only the lease can tell other names for this place. */
        ok = pt_team_follow(team, team->rank != 0 || check_apart(dataset, err), err) && clear_in_place(dataset, err);
    } else if (!one_object) {
        pt_request removal = {PT_REMOVE, .key = ""};
        ok = team->rank != 0 || (store->ops->note_unfinished(store, err) &&
                                 pt_run_requests(&dataset->context->engine, store, &removal, removes_object, err));
        store->unfinished = ok = pt_team_follow(team, ok, err);
    }
    dataset->needs_room = !ok;
    return ok;
}

bool pt_dataset_abandon(pantile_dataset *dataset, pt_error *err) {
    pt_store *store = dataset->store;
    bool in_place = !store->ops->publish && !dataset->needs_room;
    pt_parted_free(&dataset->parted);
    if (store->ops->publish && !pt_dataset_clear_aside(dataset, err)) return false;
    if (in_place && store->unfinished &&
        !(pt_brief_store(&dataset->context->engine, store, err) && clear_in_place(dataset, err)))
        return false;
    store->unfinished = store->unfinished && !in_place;
    bool old_is_gone = in_place && dataset->replaces && !dataset->format->one_object;
    return pt_fail(err, PT_E_STATE, "%s was closed before its first commit, so it was not %s%s", store->name,
                   dataset->replaces && !old_is_gone ? "replaced" : "created",
                   old_is_gone ? ", and the old one is gone" : "");
}
