#include "mpi/engine/requests.h"

#include "mpi/engine/flow.h"

typedef struct {
    pt_store *store;
    pt_request *next, *end;
    bool may_fail;
} request_list;

typedef struct {
    pt_job job;
    pt_job_request io;
    pt_request *original;
} request_job;

static void hand_back(pt_job *job) {
    request_job *self = (request_job *)job;
    *self->original = self->io.errand.request;
    self->original->abandoned = NULL;
}

static pt_admission admit(pt_flow *flow, void *operation) {
    request_list *list = operation;
    if (list->next == list->end) return PT_NO_MORE;
    request_job *self = pt_flow_admit(flow, (pt_job_size){.size = sizeof *self}, NULL);
    if (!self) return PT_NOT_NOW;
    self->original = list->next++;
    self->io.errand.request = *self->original;
    self->io.may_fail = list->may_fail;
    self->job.discard = hand_back;
    pt_job_submit(&self->job, &self->io, list->store);
    return PT_ADMITTED;
}

static pt_flow_needs needs_of(const pt_store *store) {
    return (pt_flow_needs){.jobs = sizeof(request_job), .read_ahead = store->read_ahead};
}

bool pt_run_requests(pt_engine *engine, pt_store *store, pt_request *requests, int64_t count, pt_error *err) {
    pt_flow_needs needs = needs_of(store);
    return count == 0 ||
           pt_flow_run(engine, &needs, admit, &(request_list){store, requests, .end = requests + count}, err);
}

bool pt_run_requests_beside(pt_engine *engine, pt_store *store, pt_request *requests, int64_t count,
                            bool (*call)(pt_store *, pt_error *), pt_error *err) {
    pt_flow_needs needs = needs_of(store);
    request_list list = {store, requests, requests + count, true};
    pt_flow *flow;
    if (!pt_flow_open(engine, &needs, admit, &list, &flow, err)) return false;
    if (engine->stores.requests > 1) pt_flow_turn(flow, false); /* the call needs one of the budget too */
    /* It blocks this thread, so a write that is waiting goes first. */
    while (call && pt_pass_time(&engine->team.pastime) && pt_flow_has_jobs(flow)) pt_flow_turn(flow, false);
    bool ok = !call || call(store, err);
    while (ok && pt_flow_turn(flow, true)) continue;
    pt_error lack;
    return pt_flow_close(&flow, &lack) ? ok : pt_fail_memory(err);
}

bool pt_begin_shared_upload(pt_engine *engine, pt_store *store, const char *key, pt_upload *whole, pt_upload *parts,
                            pt_error *err) {
    const pt_team *team = &engine->team;
    pt_request request = {PT_PART, key, .upload = whole};
    if (!pt_team_follow(team, pt_run_requests(engine, store, &request, team->rank == 0, err), err)) return false;
    char ticket[PT_TICKET_SIZE] = "";
    pt_text_append(ticket, sizeof ticket, "%s", store->ops->upload_ticket(whole, 0));
    pt_team_broadcast(team, ticket, sizeof ticket);
    bool ok = (team->rank == 0 && parts == whole) || (parts && store->ops->upload_adopt(parts, 0, ticket));
    return pt_team_agree(team, ok || pt_fail_memory(err), err);
}

void pt_connect_ahead(pt_engine *engine, pt_store *store, bool many_files) {
    int64_t sharing = many_files && engine->team.rank == 0 ? 1 : engine->team.size;
    /* One of the budget is kept for leases and tokens. */
    if (store->ops->complete && store->ops->claim)
        pt_lanes_connect(engine->lanes, store, pt_divide_up(engine->stores.requests - 1, sharing));
}

void pt_refresh_store(pt_engine *engine, pt_store *store) {
    pt_lanes_settle(engine->lanes); /* an open iterator may be fetching */
    store->ops->forget(store);
}

bool pt_brief_from(const pt_kept_briefing *kept, pt_store *store, pt_error *err) {
    return !store->ops->brief || store->ops->be_briefed(store, kept->bytes, pt_now() - kept->time, err);
}

bool pt_brief_store_keeping(pt_engine *engine, pt_store *store, pt_kept_briefing *kept, pt_error *err) {
    const pt_team *team = &engine->team;
    pt_refresh_store(engine, store);
    if (!store->ops->brief || engine->is_worker) return true;
    *kept = (pt_kept_briefing){0};
    double start = pt_now();
    bool ok = team->rank != 0 || store->ops->brief(store, kept->bytes, err);
    if (team->rank == 0) pt_engine_trace(engine, "credentials and lease", start);
    if (!pt_team_follow(team, ok, err)) return false;
    pt_team_broadcast(team, kept->bytes, sizeof kept->bytes);
    kept->time = pt_now();
    return pt_team_agree(team, team->rank == 0 || pt_brief_from(kept, store, err), err);
}

bool pt_brief_store(pt_engine *engine, pt_store *store, pt_error *err) {
    pt_kept_briefing kept;
    return pt_brief_store_keeping(engine, store, &kept, err);
}
