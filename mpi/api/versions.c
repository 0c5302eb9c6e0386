/* Committing a versioned array. Its fragments must hold all attributes and must not overlap, so drafts that fall short
 * of that are copied, with what the array shows around them. Such a copy carries cells that its job did not write, and
 * is made again where another job has committed those cells meanwhile. */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "mpi/api/drafts.h"
#include "mpi/engine/requests.h"

/* A fragment of the commit. */
typedef struct {
    pt_box cells;
    pt_fragment_head *draft;    /* NULL, or the only one in it, which may become the fragment */
    pt_fragment_head *fragment; /* NULL until it is begun */
    bool carries;
} part;

typedef struct {
    pantile_dataset *dataset;
    pt_versions *versions;
    const pt_drafting *drafting;
    const pt_team *team;
    pt_list parts;
    pt_list carried;   /* of pt_fragment_file *: those that drafts have gained */
    pt_box shape;      /* that all arrays get */
    pt_buffer entries; /* of array metadata, on rank 0 */
} committer;

static pt_draft *draft_at(const committer *c, int64_t index) {
    return (pt_draft *)c->versions->drafts.entries + index;
}

static part *part_at(const committer *c, int64_t index) {
    return (part *)c->parts.entries + index;
}

/* Adds a part, which swallows those that it meets. */
static bool add_part(committer *c, part added, pt_error *err) {
    for (int64_t i = 0; i < c->parts.count; i++) {
        const part *met = part_at(c, i);
        if (!pt_box_meets(&added.cells, &met->cells)) continue;
        pt_box_widen(&added.cells, &met->cells);
        added.draft = NULL;
        *part_at(c, i) = *part_at(c, --c->parts.count);
        i = -1;
    }
    part *room = pt_list_add(&c->parts, 1, err);
    if (room) *room = added;
    return room != NULL;
}

/* An axis that grows is as long as the fragments reach, so a resize needs one in the last cell. */
static bool reach_the_end(committer *c, pt_error *err) {
    pt_box reach = pt_versions_reach(c->dataset), corner = reach;
    bool falls_short = false;
    for (int d = 0; d < reach.ndim; d++) {
        bool grows = c->dataset->catalog.nodes[1]->unlimited >> d & 1;
        falls_short = falls_short || (grows && reach.high[d] < c->shape.high[d]);
        corner.high[d] = grows ? c->shape.high[d] : 1;
        corner.low[d] = corner.high[d] - 1;
    }
    return !falls_short || !pt_box_cells(&c->shape) || add_part(c, (part){.cells = corner}, err);
}

static bool plan_parts(committer *c, pt_error *err) {
    const pt_catalog *catalog = &c->dataset->catalog;
    for (int i = 1; i < catalog->count; i++) {
        pt_box own;
        pt_box_whole(&own, catalog->nodes[i]->grid.ndim, catalog->nodes[i]->grid.shape);
        pt_box_widen(&c->shape, &own);
    }
    for (int64_t i = 0; i < c->versions->drafts.count; i++) {
        pt_fragment_head *draft = draft_at(c, i)->fragment;
        if (!add_part(c, (part){draft->cells, .draft = draft}, err)) return false;
    }
    return reach_the_end(c, err);
}

/* Notes the files that a part's draft lacks. With `gains`, the draft is about to get them. */
static bool note_lacking(committer *c, part *p, bool gains, pt_error *err) {
    const pt_catalog *catalog = &c->dataset->catalog;
    p->carries = !p->draft;
    for (int i = 1; p->draft && i < catalog->count; i++) {
        pt_fragment_file *file = c->drafting->file(p->draft, catalog->nodes[i]);
        if (!file) return pt_fail_memory(err);
        p->carries = p->carries || !file->stored;
        if (file->stored || !gains) continue;
        pt_fragment_file **room = pt_list_add(&c->carried, 1, err);
        if (!room) return false;
        *room = file;
    }
    for (int64_t i = 0; i < c->versions->drafts.count; i++)
        p->carries = p->carries || (draft_at(c, i)->fragment == p->draft && draft_at(c, i)->has_holes);
    return true;
}

static bool complete_parts(committer *c, pt_error *err) {
    int64_t stamp = c->versions->stamp;
    for (part *p = part_at(c, 0); p < part_at(c, c->parts.count); p++) {
        bool serves = p->draft && p->draft->name.first == stamp;
        if (!pt_team_agree(c->team, note_lacking(c, p, serves, err), err)) return false;
        if (serves) p->fragment = p->draft;
        if ((!serves && !pt_fragment_begin(c->dataset, stamp, stamp, &p->cells, &p->fragment, err)) ||
            !pt_fragment_complete(c->dataset, p->fragment, err))
            return false;
    }
    return true;
}

/* Leaves the drafts as they were written. */
static void undo_parts(committer *c) {
    for (part *p = part_at(c, 0); p < part_at(c, c->parts.count); p++) {
        if (p->fragment && p->fragment != p->draft) pt_fragment_discard(c->dataset, p->fragment);
        p->fragment = NULL;
    }
    for (int64_t i = 0; i < c->carried.count; i++) {
        pt_fragment_file *file = ((pt_fragment_file **)c->carried.entries)[i];
        free(file->offsets);
        free(file->summaries);
        *file = (pt_fragment_file){0};
    }
    c->carried.count = 0;
    c->drafting->restack(&c->dataset->catalog);
}

/* Whether a box reaches past the shape of the last commit. */
static bool is_gained(const committer *c, const pt_box *cells) {
    const pantile_dataset *dataset = c->dataset;
    if (dataset->committed_nodes < 2) return false;
    const pt_node_state *state = &dataset->states[1];
    const int64_t *shape = state->changed ? state->committed_shape : dataset->catalog.nodes[1]->grid.shape;
    for (int d = 0; d < cells->ndim; d++)
        if (cells->high[d] > shape[d]) return true;
    return false;
}

/* Refuses what no later stamp can put right. */
static bool check_drafts(const committer *c, const pt_fragment_head *rival, pt_error *err) {
    for (int64_t i = 0; i < c->versions->drafts.count; i++) {
        const pt_draft *draft = draft_at(c, i);
        pt_box shared = draft->fragment->cells;
        if (!pt_box_clip(&shared, &rival->cells)) continue;
        const char *what = is_gained(c, &shared) ? "has added the same steps"
                           : draft->has_holes && rival->look > draft->look
                               ? "has written or consolidated among the holes of a write"
                               : NULL;
        if (what)
            return pt_fail(err, PT_E_CONFLICT, "%s: another job %s, at %" PRId64 "; roll back, and write again",
                           c->dataset->store->name, what, rival->name.last);
    }
    return true;
}

static bool lacks_an_attribute(const committer *c, pt_fragment_head *rival) {
    for (int i = 1; i < c->dataset->catalog.count; i++)
        if (!c->drafting->file(rival, c->dataset->catalog.nodes[i])) return true;
    return false;
}

/* On rank 0. A later write wins over ours, but not with cells that it only carried or consolidated, nor with
 * the fill value of an attribute that it did not know. */
static bool judge_rival(const committer *c, pt_fragment_head *rival, bool *outdated, pt_error *err) {
    if (!check_drafts(c, rival, err)) return false;
    for (const part *p = part_at(c, 0); !*outdated && p < part_at(c, c->parts.count); p++) {
        if (rival->look <= c->versions->look || !pt_box_meets(&p->cells, &rival->cells)) continue;
        bool later = rival->name.last >= c->versions->stamp;
        *outdated = p->carries || (later && (rival->name.first < pt_max(rival->name.last, c->versions->stamp + 1) ||
                                             lacks_an_attribute(c, rival)));
        if (later && !*outdated && !pt_fragment_has_mark(c->dataset, rival, outdated, err)) return false;
    }
    return true;
}

/* Most of the work needs no lease. With it, what a look finds holds until the commit. */
static bool complete_beside_rivals(committer *c, pt_error *err) {
    bool outdated = !complete_parts(c, err), ok = true;
    /* A vacuum may have taken away fragments that were to be carried. */
    if (outdated && (err->status != PT_E_NOT_FOUND || c->dataset->aside)) return false;
    if (!pt_versions_claim(c->dataset, err) || !pt_versions_look(c->dataset, err)) return false;
    pt_fragment_head *rival;
    for (int i = 0; ok && c->team->rank == 0 && (rival = c->drafting->fragment(&c->dataset->catalog, i)); i++)
        ok = rival->is_draft || judge_rival(c, rival, &outdated, err);
    if (!pt_team_follow(c->team, ok, err)) return false;
    pt_team_broadcast(c->team, &outdated, sizeof outdated);
    if (outdated) {
        undo_parts(c);
        pt_versions_stamp(c->dataset);
        return complete_parts(c, err);
    }
    for (int64_t i = 0; ok && i < c->parts.count; i++)
        ok = pt_fragment_check_intact(c->dataset, part_at(c, i)->fragment, err);
    return ok;
}

static bool add_commit(const committer *c, pt_documents *documents, pt_error *err) {
    if (!c->parts.count) return true;
    pt_fragment_head **fragments = calloc((size_t)c->parts.count, sizeof(pt_fragment_head *));
    for (int64_t i = 0; fragments && i < c->parts.count; i++) fragments[i] = part_at(c, i)->fragment;
    bool ok =
        fragments ? c->drafting->commit_document(fragments, (int)c->parts.count, documents, err) : pt_fail_memory(err);
    free(fragments);
    return ok;
}

static bool add_attributes(committer *c, pt_documents *documents, pt_error *err) {
    const pantile_dataset *dataset = c->dataset;
    pt_buffer *entries = &c->entries;
    pt_buffer_put(entries, c->versions->owed.bytes, c->versions->owed.size);
    bool ok = !entries->failed || pt_fail_memory(err);
    for (int i = 0; ok && i < dataset->catalog.count; i++)
        if (i >= dataset->committed_nodes || dataset->states[i].changed)
            ok = c->drafting->put_changes(entries, dataset->catalog.nodes[i], dataset->states[i].committed_attributes,
                                          err);
    return ok && (!entries->size || c->drafting->changes_document(entries, c->versions->stamp, documents, err));
}

static void owe_attributes(committer *c, bool owes) {
    free(c->versions->owed.bytes);
    c->versions->owed = owes ? c->entries : (pt_buffer){0};
    if (owes) c->entries = (pt_buffer){0};
}

/* On rank 0. A new array exists once it has a schema. In any other the first document that changes what is read is the
 * commit point, and the format has no way to tie the attributes to it. */
static bool publish(committer *c, pt_outcome *outcome, pt_error *err) {
    pantile_dataset *dataset = c->dataset;
    pt_engine *engine = &dataset->context->engine;
    bool is_new = dataset->aside;
    pt_documents all = {0};
    bool ok = !pt_versions_state(dataset).new_schema || c->drafting->schema_document(&dataset->catalog, &all, err);
    int schemas = all.count;
    ok = ok && add_commit(c, &all, err) && add_attributes(c, &all, err);
    int point = is_new || all.count == schemas ? 0 : schemas;
    pt_documents before =
        is_new ? (pt_documents){all.at + 1, .count = all.count - 1} : (pt_documents){all.at, .count = point};
    pt_documents after = {all.at + point + 1, .count = is_new ? 0 : all.count - point - 1};
    pt_publication publication = {{all.at + point, .count = 1},
                                  .swaps = is_new && dataset->store->ops->publish,
                                  .replaces = dataset->replaces,
                                  .outcome.stands = ok && !all.count};
    if (ok && all.count)
        ok = pt_store_documents(engine, dataset->store, &before, err) &&
             pt_publish(engine, dataset->store, &publication, err) &&
             pt_store_documents(engine, dataset->store, &after, err);
    *outcome = publication.outcome;
    pt_withdraw_documents(engine, dataset->store, &(pt_documents){all.at, .count = is_new ? all.count : point},
                          outcome);
    if (outcome->stands) owe_attributes(c, !ok);
    pt_documents_free(&all);
    return ok;
}

static void settle(committer *c) {
    pantile_dataset *dataset = c->dataset;
    for (int64_t i = 0; i < c->parts.count; i++)
        pt_fragment_settle(dataset, part_at(c, i)->fragment, part_at(c, i)->carries);
    for (int64_t i = 0; i < c->versions->drafts.count; i++)
        if (draft_at(c, i)->fragment->is_draft) pt_fragment_discard(dataset, draft_at(c, i)->fragment);
    c->drafting->note_commit(&dataset->catalog, c->versions->stamp);
    /* Readers take no notice of a stamp that is still to come. */
    int64_t early = pt_min(c->versions->stamp - pt_epoch_ms(), 999);
    if (early > 0) nanosleep(&(struct timespec){0, early * 1000000}, NULL);
    c->versions->drafts.count = c->versions->stamp = 0;
    pt_versions_take_shape(dataset, c->shape.high);
}

static bool name_schema(committer *c, pt_error *err) {
    pt_stamped_name *name = pt_versions_state(c->dataset).new_schema;
    if (!name) return true;
    bool ok = c->drafting->name_schema(c->versions->stamp, name, err);
    pt_team_broadcast(c->team, name, sizeof *name);
    return pt_team_agree(c->team, ok, err);
}

bool pt_versions_commit(pantile_dataset *dataset, pt_outcome *outcome, pt_error *err) {
    if (dataset->catalog.count < 2)
        return pt_fail(err, PT_E_STATE, "%s: a TileDB array needs at least one array defined", dataset->store->name);
    if (!pt_versions_begin(dataset, err)) return false;
    pt_versions *versions = dataset->versions;
    committer c = {dataset,
                   versions,
                   pt_drafting_of(dataset),
                   &dataset->context->engine.team,
                   PT_LIST_OF(part, &versions->uncounted),
                   PT_LIST_OF(pt_fragment_file *, &versions->uncounted),
                   .shape.ndim = dataset->catalog.nodes[1]->grid.ndim};
    bool ok = pt_team_agree(c.team, plan_parts(&c, err), err) && name_schema(&c, err) &&
              complete_beside_rivals(&c, err) &&
              pt_team_follow(c.team, c.team->rank != 0 || publish(&c, outcome, err), err);
    pt_team_broadcast(c.team, outcome, sizeof *outcome);
    if (outcome->stands && dataset->aside && dataset->store->ops->publish) {
        pt_refresh_store(&dataset->context->engine, dataset->store);
        dataset->store->ops->set_aside(dataset->store, false);
    }
    if (outcome->stands) settle(&c);
    if (!outcome->stands && !outcome->undecided) undo_parts(&c);
    pt_versions_release(dataset);
    pt_list_free(&c.parts);
    pt_list_free(&c.carried);
    free(c.entries.bytes);
    return ok;
}
