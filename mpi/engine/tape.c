#include "mpi/engine/tape.h"

#include <stdlib.h>

#include "mpi/engine/source.h"

typedef struct {
    pt_own_source own;
    pt_list record; /* of bytes: each answer, and then its data */
    int64_t replayed;
} tape;

typedef struct {
    int64_t found, moved, object_size;
    uint64_t version;
} answer;

static bool run_and_record(pt_source *source, pt_request *requests, int count, pt_error *err) {
    tape *self = (tape *)source;
    if (!source->run_alone(source, requests, count, err)) return false;
    for (const pt_request *request = requests; self->own.engine->team.size > 1 && request < requests + count;
         request++) {
        answer given = {request->found, request->moved, request->object_size, request->version};
        uint8_t *entry = pt_list_add(&self->record, PT_SIZEOF(answer) + given.moved, err);
        if (!entry) return false;
        memcpy(entry, &given, sizeof given);
        if (given.moved) memcpy(entry + sizeof given, request->data, (size_t)given.moved);
    }
    return true;
}

static bool replay(pt_source *source, pt_request *requests, int count, pt_error *err) {
    tape *self = (tape *)source;
    for (pt_request *request = requests; request < requests + count; request++) {
        const uint8_t *entry = (const uint8_t *)self->record.entries + self->replayed;
        answer given;
        memcpy(&given, entry, sizeof given);
        self->replayed += PT_SIZEOF(answer) + given.moved;
        request->found = given.found;
        request->moved = given.moved;
        request->object_size = given.object_size;
        request->version = given.version;
        if (!given.found && request->kind == PT_GET) continue;
        if (!request->data) request->data = calloc((size_t)given.moved + 1, 1);
        if (!request->data) return pt_fail_memory(err);
        memcpy(request->data, entry + sizeof given, (size_t)given.moved);
    }
    return true;
}

static bool share(pt_source *source, uint8_t **bytes, int64_t *size, pt_error *err) {
    tape *self = (tape *)source;
    if (source->leads) {
        if (self->own.engine->team.size == 1) return true;
        uint8_t *entry = pt_list_add(&self->record, PT_SIZEOF(*size) + *size, err);
        if (entry) memcpy(entry, size, sizeof *size);
        if (entry && *size) memcpy(entry + sizeof *size, *bytes, (size_t)*size);
        return entry != NULL;
    }
    const uint8_t *entry = (const uint8_t *)self->record.entries + self->replayed;
    memcpy(size, entry, sizeof *size);
    self->replayed += PT_SIZEOF(*size) + *size;
    *bytes = calloc((size_t)*size + 1, 1);
    if (*bytes) memcpy(*bytes, entry + sizeof *size, (size_t)*size);
    return *bytes || pt_fail_memory(err);
}

bool pt_read_on_all(pt_engine *engine, pt_store *store, pt_reading read, void *owner, pt_error *err) {
    const pt_team *team = &engine->team;
    bool first = team->rank == 0;
    pt_pool uncounted = {.limit = PT_HUGE}; /* metadata has limits of its own */
    tape self = {pt_source_alone(engine, store), .record = PT_LIST_OF(uint8_t, &uncounted)};
    self.own.source.run = first ? run_and_record : replay;
    self.own.source.leads = first;
    self.own.source.share = share;
    bool ok = pt_team_follow(team, !first || read(owner, &self.own.source, err), err);
    int64_t size = self.record.count;
    pt_team_broadcast(team, &size, sizeof size);
    ok = ok && pt_team_agree(team, first || pt_list_add(&self.record, size, err), err);
    if (ok) pt_team_broadcast(team, self.record.entries, size);
    ok = ok && pt_team_agree(team, first || read(owner, &self.own.source, err), err);
    pt_list_free(&self.record);
    return ok;
}
