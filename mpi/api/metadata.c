/* Reading a dataset's metadata, at the open and again, to see whether it is still the same. */
#include <inttypes.h>
#include <stdlib.h>

#include "mpi/api/archive.h"
#include "mpi/engine/requests.h"
#include "mpi/engine/tape.h"

typedef struct {
    pt_open_purpose purpose;
    int64_t at;
    const pt_format **format;
    pt_catalog *catalog;
    pt_overview *overview; /* or NULL */
    pt_request *early;
} opening;

static bool try_formats(void *owner, pt_source *source, pt_error *err) {
    const opening *self = owner;
    const pt_format **format = self->format;
    bool recognised = false;
    source->at = self->at;
    ((pt_own_source *)source)->overview = self->overview;
    ((pt_own_source *)source)->early = self->early;
    /* The suffix is only a guess, but each wrong one costs requests. */
    const pt_format *guess = *format = pt_format_for("", source->store->name, err);
    if (guess && !guess->open(self->catalog, source, self->purpose, &recognised, err)) return false;
    for (int i = 0; !guess && !recognised && (*format = pt_format_at(i)); i++)
        if ((*format)->open_bare && !(*format)->open_bare(self->catalog, source, self->purpose, &recognised, err))
            return false;
    for (int i = 0; !recognised && (*format = pt_format_at(i)); i++)
        if (*format != guess && !(*format)->open(self->catalog, source, self->purpose, &recognised, err)) return false;
    return true;
}

bool pt_read_catalog(const pantile_dataset *dataset, pt_open_purpose purpose, const pt_format **format,
                     pt_catalog *catalog, pt_error *err) {
    opening self = {purpose, dataset->options.at, format, catalog, dataset->overview, dataset->early};
    *format = NULL;
    return pt_read_on_all(&dataset->context->engine, dataset->store, try_formats, &self, err);
}

typedef struct {
    const pt_format *format;
    const pt_files *files;
    pt_catalog *catalog;
} joining;

static bool open_files(void *owner, pt_source *source, pt_error *err) {
    const joining *self = owner;
    return self->format->open_files(self->catalog, source, self->files, err);
}

bool pt_read_files(pantile_dataset *dataset, const pt_format *format, const pt_files *files, pt_error *err) {
    joining self = {format, files, &dataset->catalog};
    bool ok = pt_read_on_all(&dataset->context->engine, dataset->store, open_files, &self, err);
    dataset->format = dataset->catalog.count ? format : NULL;
    if (!dataset->format) pt_catalog_free(&dataset->catalog);
    return ok;
}

static bool is_stored_alike(const pt_node *a, const pt_node *b) {
    if (!b || !b->is_array || (b->unreadable && !a->unreadable) || a->type != b->type ||
        a->text_width != b->text_width || a->grid.ndim != b->grid.ndim || a->index_size != b->index_size)
        return false;
    for (int d = 0; d < a->grid.ndim; d++)
        if (a->grid.tile[d] != b->grid.tile[d] || a->grid.group[d] != b->grid.group[d] ||
            a->grid.order[d] != b->grid.order[d])
            return false;
    return !strcmp(pt_chain_describe(&a->chain).text, pt_chain_describe(&b->chain).text);
}

static bool has_same_keys(const pt_format *format, const pt_node *a, const pt_node *b) {
    char keys[2][PT_MAX_KEY];
    format->key(a, (int64_t[PT_MAX_DIMS]){0}, keys[0]);
    format->key(b, (int64_t[PT_MAX_DIMS]){0}, keys[1]);
    return !strcmp(keys[0], keys[1]);
}

/* Collective. Notes what has become of all arrays, so that one look serves a whole batch of reads. */
static bool look_again(pantile_dataset *dataset, pt_error *err) {
    const pt_format *format;
    pt_catalog now = {0};
    bool ok = pt_read_catalog(dataset, dataset->options.consolidated ? PT_OPEN_TO_READ : PT_OPEN_TO_WRITE, &format,
                              &now, err);
    for (int i = 0; ok && i < dataset->catalog.count; i++) {
        const pt_node *opened = dataset->catalog.nodes[i], *current = pt_catalog_find(&now, opened->path);
        pt_node_state *state = &dataset->states[i];
        if (!opened->is_array) continue;
        state->sighting.absent = false;
        state->replaced = state->replaced || !format || format != dataset->format ||
                          !is_stored_alike(opened, current) || !has_same_keys(format, opened, current);
        for (int d = 0; !state->replaced && d < opened->grid.ndim; d++)
            state->lost[d] = pt_max(state->lost[d], opened->grid.shape[d] - current->grid.shape[d]);
    }
    if (ok) dataset->checked = pt_now();
    pt_catalog_free(&now);
    return ok;
}

/* Collective. Where one object holds all metadata and still has its version, an absent tile was never stored. That is
 * much cheaper to ask, for each of many arrays, than to look again. */
static bool clear_doubt(pantile_dataset *dataset, int position, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    bool one_object = dataset->format->one_object;
    uint64_t version = dataset->catalog.nodes[one_object ? position : 0]->version;
    if (!version) return look_again(dataset, err);
    uint8_t byte;
    pt_request probe = {PT_GET, one_object ? "" : *dataset->format->document_names, .size = 1, .data = &byte};
    pt_refresh_store(engine, dataset->store);
    if (!pt_team_follow(&engine->team, pt_run_requests(engine, dataset->store, &probe, engine->team.rank == 0, err),
                        err))
        return false;
    pt_team_broadcast(&engine->team, &probe.version, sizeof probe.version);
    dataset->states[position].sighting.absent = probe.version != version;
    return probe.version == version || look_again(dataset, err);
}

/* Tiles are fetched by name, so those of another dataset in the same place would be taken for this one's, and those
 * that a repacking or a rewind removed for the fill value. So the metadata is read again whenever a tile that a writer
 * could have removed was absent, and otherwise now and then, so that small reads stay cheap. */
bool pt_dataset_check_current(pantile_dataset *dataset, int position, pt_error *err) {
    enum { SAME, DOUBTED, UNKNOWN, REPLACED, TRUSTED_SECONDS = 10 };
    /* Archives and tables check each of their files as they use it, and layers are never changed or named again. */
    if (dataset->writable || dataset->format->open_files || dataset->format->layering) return true;
    const pt_team *team = &dataset->context->engine.team;
    pt_store *store = dataset->store;
    const pt_node *node = dataset->catalog.nodes[position];
    pt_node_state *state = &dataset->states[position];
    bool doubted = state->sighting.absent && !node->unwritable, due = pt_now() - dataset->checked >= TRUSTED_SECONDS;
    int64_t facts[1 + PT_MAX_DIMS] = {due ? UNKNOWN : doubted ? DOUBTED : SAME}, *verdict = facts, *reach = facts + 1;
    if (team->rank == 0 && store->ops->identity && store->ops->identity(store) != dataset->identity)
        *verdict = REPLACED;
    memcpy(reach, state->sighting.reach, sizeof state->sighting.reach);
    if (!pt_dataset_has_iterators(dataset)) memset(state->sighting.reach, 0, sizeof state->sighting.reach);
    pt_team_max(team, facts, 1 + node->grid.ndim);
    if (*verdict == DOUBTED && !clear_doubt(dataset, position, err)) return false;
    if (*verdict == UNKNOWN && !look_again(dataset, err)) return false;
    if (*verdict == REPLACED || state->replaced)
        return pt_fail(err, PT_E_CONFLICT,
                       "%s%s%s was replaced, repacked or removed after it was opened; open it again", store->name,
                       *node->path ? "/" : "", node->path);
    for (int d = 0; d < node->grid.ndim; d++) {
        if (reach[d] <= node->grid.shape[d] - state->lost[d]) continue;
        pt_error_set(err, PT_E_CONFLICT, "its axis %d was cut to %" PRId64 " after it was opened; open it again", d,
                     node->grid.shape[d] - state->lost[d]);
        return pt_store_blame(store, node->path, err);
    }
    return true;
}
