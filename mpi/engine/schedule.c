#include "mpi/engine/schedule.h"

#include "lib/plan/fan.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/packing.h"
#include "mpi/engine/stripes.h"

static pt_plan_item plan_item(const pt_schedule *schedule, int number) {
    const pt_item *item = &schedule->items[number];
    const pt_layout *layout = item->layout;
    const pt_node *node = item->array.node;
    if (schedule->purpose == PT_TO_READ)
        return (pt_plan_item){&node->grid, &item->array.view, &layout->all, .salt = number};
    bool replicated = layout->overlaps && layout->overlap == PT_OVERLAP_REPLICATED;
    bool stages = schedule->purpose == PT_TO_STAGE, led = !stages && pt_array_has_leaders(&item->array);
    const pt_filing *filing = pt_filing_of(&item->array);
    return (pt_plan_item){&node->grid,
                          &item->array.view,
                          pt_layout_distinct(layout),
                          replicated ? &layout->all : NULL,
                          led,
                          item->array.position,
                          &schedule->engine->writers,
                          .leaders_own = stages || (!led && item->array.format->shared_size),
                          pt_stripes_of(&item->array),
                          filing ? &filing->sequence : NULL,
                          filing ? filing->deal : (pt_deal){0}};
}

bool pt_schedule_fetches(const pt_schedule *schedule, const pt_task *task) {
    if (task->owner != schedule->engine->team.rank || schedule->items[task->item].array.parted) return false;
    bool keeps_cells = task->kind == PT_TASK_PARTIAL || task->kind == PT_TASK_UNTOUCHED;
    return schedule->purpose == PT_TO_READ || (schedule->purpose == PT_TO_WRITE && keeps_cells);
}

static bool plan(pt_schedule *schedule, pt_error *err) {
    for (int i = 0; i < schedule->count; i++) {
        pt_plan_item item = plan_item(schedule, i);
        if (!pt_plan(&item, i, schedule->engine->team.rank, &schedule->found, &schedule->tasks, err)) return false;
    }
    for (int64_t i = 0; i < schedule->tasks.count; i++) {
        const pt_task *task = (const pt_task *)schedule->tasks.entries + i;
        if (!pt_schedule_fetches(schedule, task)) continue;
        pt_spot *spot = pt_list_add(&schedule->spots, 1, err);
        if (!spot) return false;
        *spot = (pt_spot){.item = task->item, .tile = task->tile};
    }
    return true;
}

/* Where the list of tasks would be long, the budget is checked before it is made. */
static bool afford_tasks(const pt_schedule *schedule, pt_error *err) {
    pt_engine *engine = schedule->engine;
    int64_t tasks = 0, work = 0;
    if (engine->is_worker) return true;
    for (const pt_item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        const pt_box_set *set = &item->layout->all;
        int64_t end = pt_box_set_first_of(set, engine->team.rank + 1);
        for (int64_t i = pt_box_set_first_of(set, engine->team.rank); i < end; i++) {
            pt_box cells, picks;
            pt_box_set_get(set, i, &cells);
            pt_view_picks(&item->array.view, &item->array.node->grid, &cells, &picks);
            tasks = pt_plus(tasks, pt_box_cells(&picks));
        }
        if (schedule->purpose == PT_TO_STAGE) continue;
        work = pt_max(work, (schedule->purpose == PT_TO_WRITE ? pt_write_least : pt_read_least)(engine, &item->array,
                                                                                                engine->team.size));
    }
    int64_t size = pt_times(tasks, PT_TASK_COST);
    return pt_engine_afford(engine, size > PT_SHORT_LIST ? pt_plus(size, work) : -1, NULL, err);
}

bool pt_schedule_plan(pt_schedule *schedule, pt_engine *engine, const pt_item *items, int count, pt_purpose purpose,
                      pt_error *err) {
    pt_pool *pool = &engine->pool;
    *schedule = (pt_schedule){engine,
                              items,
                              count,
                              purpose,
                              PT_LIST_OF(pt_task, pool),
                              PT_LIST_OF(pt_spot, pool),
                              PT_LIST_OF(int64_t, pool),
                              .fetcher = {engine, items, .spots = &schedule->spots}};
    if (!afford_tasks(schedule, err)) return false;
    double start = pt_now();
    bool ok = plan(schedule, err);
    schedule->end = schedule->tasks.count;
    pt_engine_time(engine, PT_STAT_PLAN_SECONDS, start);
    return pt_team_agree(&engine->team, ok, err);
}

static void look_for_variants(pt_schedule *schedule) {
    int64_t may_vary = 0, varies = 0;
    for (int i = 0; i < schedule->count; i++) may_vary |= pt_array_varies(&schedule->items[i].array);
    if (!may_vary || schedule->purpose != PT_TO_READ) return;
    for (int64_t i = 0; i < schedule->spots.count; i++) varies |= ((const pt_spot *)schedule->spots.entries)[i].variant;
    pt_team_max(&schedule->engine->team, &varies, 1);
    schedule->varies = varies;
}

bool pt_schedule_locate(pt_schedule *schedule, int64_t later, pt_error *err) {
    pt_engine *engine = schedule->engine;
    const pt_writers *homes = schedule->purpose == PT_TO_READ ? NULL : &engine->writers;
    if (!pt_locate(engine, schedule->items, schedule->count, &schedule->spots, homes, later, err)) return false;
    look_for_variants(schedule);
    return true;
}

bool pt_schedule_run(pt_schedule *schedule, const pt_flow_needs *needs, pt_admit admit, pt_error *err) {
    pt_engine *engine = schedule->engine;
    return pt_schedule_locate(schedule, pt_flow_least(engine, needs), err) &&
           pt_flow_run(engine, needs, admit, schedule, err);
}

void pt_schedule_free(pt_schedule *schedule) {
    pt_list_free(&schedule->tasks);
    pt_list_free(&schedule->spots);
    pt_list_free(&schedule->found);
}

const pt_task *pt_schedule_peek(const pt_schedule *schedule) {
    return schedule->next < schedule->end ? (const pt_task *)schedule->tasks.entries + schedule->next : NULL;
}

pt_job_size pt_tile_job_size(const pt_task *task, int rank, int64_t size, int64_t buffer_size) {
    int partners = task->owner == rank && task->other_cells ? task->parts - (task->own_cells > 0) : 0;
    if (task->kind == PT_TASK_FANNED) partners = PT_FAN_WIDTH;
    /* To or from the owner, and to or from the leader. */
    int others = (task->owner != rank) + (task->owner != task->leader);
    return (pt_job_size){size + task->parts * PT_SIZEOF(int64_t) + partners * PT_SIZEOF(pt_partner), buffer_size,
                         partners + others};
}

static void add_partner(const pt_schedule *schedule, pt_tile_job *job, pt_share share) {
    pt_partner *partner = &job->partners[job->partner_count++];
    *partner = (pt_partner){share, pt_job_tag(&job->job, share.rank, schedule->purpose == PT_TO_READ),
                            .size = share.cells * pt_type_size(job->item->array.node->type)};
    if (pt_schedule_varies(schedule, job->task)) partner->variant_tag = pt_job_tag(&job->job, share.rank, true);
}

static void list_partners(const pt_schedule *schedule, pt_tile_job *job) {
    for (pt_share share = {0}; pt_parts_next_share(&job->parts, &share);)
        if (share.rank != job->task->owner) add_partner(schedule, job, share);
}

/* The tile's ranks are its members in their order, from the owner on and round again. */
static void join_fan(const pt_schedule *schedule, pt_tile_job *job) {
    int64_t members = 0, before_owner = 0, before_own = 0;
    for (pt_share share = {0}; pt_parts_next_share(&job->parts, &share); members++) {
        before_owner += share.rank < job->task->owner;
        before_own += share.rank < job->own.rank;
    }
    int64_t member = members - before_owner;
    pt_fan fan = pt_fan_of((member + before_own) % pt_max(1, members), members);
    for (pt_share share = {0}; pt_parts_next_share(&job->parts, &share); member++) {
        if (member == members) member = 0;
        if (member == fan.source) job->source = share.rank;
        if (member >= fan.first && member < fan.end) add_partner(schedule, job, share);
    }
}

void *pt_schedule_admit(pt_schedule *schedule, pt_flow *flow, int64_t size, int64_t buffer_size, pt_step first) {
    const pt_task *task = pt_schedule_peek(schedule);
    int rank = schedule->engine->team.rank;
    bool fetches = pt_schedule_fetches(schedule, task);
    if (fetches && !pt_fetcher_reach(&schedule->fetcher, flow, 1)) return NULL;
    pt_job_size needed = pt_tile_job_size(task, rank, size, buffer_size);
    needed.messages *= 1 + pt_schedule_varies(schedule, task);
    pt_tile_job *job = pt_flow_admit(flow, needed, first);
    if (!job) return NULL;
    job->task = task;
    job->item = &schedule->items[task->item];
    pt_plan_item item = plan_item(schedule, task->item);
    pt_grid_numbered_tile(item.grid, task->tile, job->tile);
    if (!pt_plan_parts(&item, job->tile, &schedule->found, &job->parts, pt_flow_error(flow))) return NULL;

    int64_t *indexes = (void *)((char *)job + size);
    if (task->parts) job->parts.indexes = memcpy(indexes, job->parts.indexes, (size_t)task->parts * sizeof *indexes);
    job->partners = (void *)(indexes + task->parts);
    job->own = pt_parts_share_of(&job->parts, rank);
    job->source = task->owner;
    if (task->kind == PT_TASK_FANNED)
        join_fan(schedule, job);
    else if (task->owner == rank)
        list_partners(schedule, job);
    job->claim.stored.size = PT_ABSENT;
    if (fetches) pt_fetcher_claim(&schedule->fetcher, &job->job, &job->claim);
    pt_engine_progress(schedule->engine, ++schedule->next, schedule->tasks.count);
    return job;
}
