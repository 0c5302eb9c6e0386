/* Reading: a tile's owner fetches it and hands it on, as stored or in decoded pieces, and each rank places its cells.
 * Under a condition the owner always decodes it, and its masked cells take the place of the stored ones. */
#include "lib/plan/fan.h"
#include "mpi/engine/operations.h"
#include "mpi/engine/sieve.h"
#include "mpi/engine/sifted.h"

enum {
    CROWD = 4, /* pieces may add up to this many tiles; past that, all ranks get the tile as stored */
    /* docs/scale.md has the measurements behind these two. */
    DECODED_PER_SENT = 16, /* bytes that a rank decodes while its share of a node's link moves one */
    NEARLY_EMPTY = 64      /* a tile that shrinks so many times decodes about as fast as it is copied */
};

typedef struct {
    pt_tile_job base;
    pt_bytes received;
    int64_t variant_size;
    int64_t masked_size; /* of what the owner sends to ranks that get no piece */
} read_job;

static int64_t tile_cells(const pt_array *array) {
    return pt_array_tile_size(array) / pt_type_size(array->node->type);
}

/* Whether a share may come as a piece. Both sides know this from the plan. */
static bool may_be_piece(const pt_array *array, const pt_task *task, int64_t cells) {
    if (array->exchange == PT_EXCHANGE_DECODED) return cells <= tile_cells(array);
    return array->exchange == PT_EXCHANGE_AUTO && cells < tile_cells(array) &&
           task->other_cells <= CROWD * tile_cells(array);
}

/* The owner's choice once it knows the stored size. The partner would decode all of the tile, which pays where that
 * spares the network enough bytes, and within a node hardly ever. A stored tile is only sent where it is smaller than
 * the piece, so the size of the message tells which came. */
static bool prefers_stored(const pt_team *team, const pt_array *array, const pt_partner *partner, int64_t stored_size) {
    int64_t tile = pt_array_tile_size(array);
    if (array->exchange != PT_EXCHANGE_AUTO) return false;
    if (!pt_team_is_neighbour(team, partner->share.rank)) return partner->size - stored_size > tile / DECODED_PER_SENT;
    return 2 * partner->size >= tile && stored_size < tile / NEARLY_EMPTY;
}

static int64_t buffer_size(const pt_array *array, const pt_task *task, int rank) {
    int64_t cell = pt_type_size(array->node->type);
    int64_t masked = array->where && task->other_cells ? pt_array_tile_size(array) : 0;
    if (task->owner == rank) return masked + (may_be_piece(array, task, 1) ? pt_times(task->other_cells, cell) : 0);
    return may_be_piece(array, task, task->own_cells) ? task->own_cells * cell
           : masked                                   ? masked
                                                      : pt_array_tile_bound(array);
}

static bool place_shares(const pt_tile_job *job, const pt_placing *placing, pt_error *err) {
    for (const pt_partner *partner = job->partners; partner < job->partners + job->partner_count; partner++)
        if (partner->piece && !pt_place_share(placing, &partner->share, partner->piece, PT_IN_PIECE, PT_IN_TILE, err))
            return false;
    return pt_place_share(placing, &job->own, NULL, PT_IN_MEMORY, PT_IN_TILE, err);
}

static bool decode_and_place(pt_tile_job *job, pt_bytes stored, pt_coder *coder, pt_error *err) {
    pt_placing placing = pt_tile_job_placing(job, coder);
    return pt_array_decode(&job->item->array, job->tile, stored, job->claim.variant, coder, &placing.cells, err) &&
           place_shares(job, &placing, err);
}

static bool place_fetched(pt_job *job, pt_coder *coder, pt_error *err) {
    pt_tile_job *self = (pt_tile_job *)job;
    return decode_and_place(self, self->claim.stored, coder, err);
}

static bool send_pieces(pt_job *job, pt_error *err) {
    (void)err;
    pt_tile_job *self = (pt_tile_job *)job;
    pt_claim_release(&self->claim);
    for (const pt_partner *partner = self->partners; partner < self->partners + self->partner_count; partner++)
        if (partner->piece) pt_job_send(job, partner->share.rank, partner->tag, partner->piece, partner->size);
    return true;
}

static void send_variant(pt_tile_job *self, const pt_partner *partner) {
    if (pt_schedule_varies(self->job.operation, self->task))
        pt_job_send(&self->job, partner->share.rank, partner->variant_tag, &self->claim.variant,
                    sizeof self->claim.variant);
}

static bool hand_on(pt_job *job, pt_error *err) {
    (void)err;
    pt_tile_job *self = (pt_tile_job *)job;
    pt_engine *engine = ((pt_schedule *)job->operation)->engine;
    const pt_array *array = &self->item->array;
    pt_bytes stored = self->claim.stored;
    bool absent = stored.size == PT_ABSENT;
    uint8_t *piece = job->buffer;
    for (pt_partner *partner = self->partners; partner < self->partners + self->partner_count; partner++) {
        send_variant(self, partner);
        if (!absent && may_be_piece(array, self->task, partner->share.cells) &&
            !prefers_stored(&engine->team, array, partner, stored.size)) {
            partner->piece = piece;
            piece += partner->size;
        } else {
            pt_job_send(job, partner->share.rank, partner->tag, stored.bytes, absent ? 0 : stored.size);
        }
        pt_engine_count(engine, partner->piece ? PT_STAT_PIECES_SENT : PT_STAT_TILES_SENT, !absent);
    }
    pt_engine_count(engine, absent ? PT_STAT_TILES_SKIPPED : PT_STAT_TILES_DECODED, 1);
    pt_job_compute(job, place_fetched, PT_STAT_DECODE_SECONDS);
    job->next = send_pieces;
    return true;
}

static bool place_masked(pt_job *job, pt_coder *coder, pt_error *err) {
    read_job *self = (read_job *)job;
    const pt_array *array = &self->base.item->array;
    pt_placing placing = pt_tile_job_placing(&self->base, coder);
    pt_inquiry inquiry;
    pt_sieve_inquire(array->sieve, self->base.claim.spot, &inquiry);
    if (!pt_sieve_decode(array->sieve, &inquiry, &self->base.claim, coder, &placing.cells, err)) return false;
    if (self->masked_size)
        pt_cells_gather(coder->kernels, &placing.cells, 0, 1,
                        pt_grid_tile_layout(&array->node->grid, inquiry.tile, NULL), job->buffer);
    return place_shares(&self->base, &placing, err);
}

static bool send_masked(pt_job *job, pt_error *err) {
    const pt_tile_job *self = (pt_tile_job *)job;
    for (const pt_partner *partner = self->partners; partner < self->partners + self->partner_count; partner++)
        if (!partner->piece)
            pt_job_send(job, partner->share.rank, partner->tag, job->buffer, ((read_job *)job)->masked_size);
    return send_pieces(job, err);
}

/* A tile of which no cell passes is an empty message. */
static bool mask_and_hand_on(pt_job *job, pt_error *err) {
    (void)err;
    pt_tile_job *self = (pt_tile_job *)job;
    pt_engine *engine = ((pt_schedule *)job->operation)->engine;
    const pt_array *array = &self->item->array;
    bool passes = self->partner_count && pt_sieve_verdict(array->sieve, self->claim.spot) != PT_NEVER;
    int64_t used = pt_array_tile_size(array);
    for (pt_partner *partner = self->partners; passes && partner < self->partners + self->partner_count; partner++) {
        if (may_be_piece(array, self->task, partner->share.cells)) {
            partner->piece = job->buffer + used;
            used += partner->size;
        } else {
            ((read_job *)job)->masked_size = pt_array_tile_size(array);
        }
        pt_engine_count(engine, partner->piece ? PT_STAT_PIECES_SENT : PT_STAT_TILES_SENT, 1);
    }
    pt_engine_count(engine, self->claim.stored.size == PT_ABSENT ? PT_STAT_TILES_SKIPPED : PT_STAT_TILES_DECODED, 1);
    pt_job_compute(job, place_masked, PT_STAT_DECODE_SECONDS);
    job->next = send_masked;
    return true;
}

static bool is_piece(const read_job *self) {
    const pt_tile_job *base = &self->base;
    return may_be_piece(&base->item->array, base->task, base->own.cells) &&
           self->received.size == base->job.buffer_size;
}

static bool place_received(pt_job *job, pt_coder *coder, pt_error *err) {
    read_job *self = (read_job *)job;
    const pt_array *array = &self->base.item->array;
    pt_placing placing = pt_tile_job_placing(&self->base, coder);
    if (is_piece(self)) return pt_place_share(&placing, &self->base.own, job->buffer, PT_IN_MEMORY, PT_IN_PIECE, err);
    if (!array->where) return decode_and_place(&self->base, self->received, coder, err);
    placing.cells = self->received.size == PT_ABSENT ? pt_cells_constant(array->node->type, &array->where->blank)
                                                     : (pt_cells){array->node->type, .data = job->buffer};
    return place_shares(&self->base, &placing, err);
}

static bool take_in(pt_job *job, pt_error *err) {
    (void)err;
    read_job *self = (read_job *)job;
    pt_tile_job *base = &self->base;
    pt_engine *engine = ((pt_schedule *)job->operation)->engine;
    for (const pt_partner *partner = base->partners; partner < base->partners + base->partner_count; partner++) {
        send_variant(base, partner);
        pt_job_send(job, partner->share.rank, partner->tag, self->received.bytes, self->received.size);
        pt_engine_count(engine, PT_STAT_TILES_SENT, self->received.size > 0);
    }
    if (self->received.size == 0) self->received.size = PT_ABSENT;
    bool decodes = self->received.size != PT_ABSENT && !is_piece(self) && !base->item->array.where;
    pt_engine_count(engine, PT_STAT_TILES_DECODED, decodes);
    pt_job_compute(job, place_received, decodes ? PT_STAT_DECODE_SECONDS : PT_STAT_PACK_SECONDS);
    return true;
}

static pt_admission admit(pt_flow *flow, void *operation) {
    pt_schedule *schedule = operation;
    const pt_task *task = pt_schedule_peek(schedule);
    if (!task) return PT_NO_MORE;
    int rank = schedule->engine->team.rank;
    const pt_array *array = &schedule->items[task->item].array;
    int64_t size = buffer_size(array, task, rank);
    pt_step first = task->owner != rank ? take_in : array->where ? mask_and_hand_on : hand_on;
    read_job *self = pt_schedule_admit(schedule, flow, sizeof *self, size, first);
    if (!self) return PT_NOT_NOW;
    if (task->owner != rank) {
        pt_job *job = &self->base.job;
        int source = self->base.source;
        self->received = (pt_bytes){job->buffer, size};
        pt_job_receive(job, source, pt_job_tag(job, source, false), job->buffer, &self->received.size);
        self->variant_size = sizeof self->base.claim.variant;
        if (pt_schedule_varies(schedule, task))
            pt_job_receive(job, source, pt_job_tag(job, source, false), &self->base.claim.variant, &self->variant_size);
    }
    return PT_ADMITTED;
}

static void add_needs(pt_flow_needs *needs, const pt_array *array, const pt_task *task, int rank, int64_t fetch_cost) {
    pt_job_size size = pt_tile_job_size(task, rank, sizeof(read_job), buffer_size(array, task, rank));
    needs->jobs = pt_max(needs->jobs, pt_job_cost(size) + (task->owner == rank ? fetch_cost : 0));
    needs->messages = (int)pt_max(needs->messages, (int64_t)size.messages * (1 + pt_array_varies(array)));
}

int64_t pt_read_least(const pt_engine *engine, const pt_array *array, int parts) {
    pt_flow_needs needs = {.collective = true};
    pt_task task = {.parts = parts, .other_cells = engine->team.size > 1 ? tile_cells(array) : 0};
    add_needs(&needs, array, &task, 0, pt_fetch_needs(array, &needs));
    pt_sieve_needs(array, true, &needs);
    return pt_plus(pt_max(pt_flow_least(engine, &needs), pt_locate_least(engine, array)),
                   pt_sieve_least(engine, array, 1));
}

static pt_flow_needs needs_of(const pt_schedule *schedule) {
    pt_flow_needs needs = {.collective = true};
    const pt_task *tasks = schedule->tasks.entries;
    int64_t fetch_cost = 0;
    for (int64_t i = 0; i < schedule->tasks.count; i++) {
        const pt_array *array = &schedule->items[tasks[i].item].array;
        if (i == 0 || tasks[i].item != tasks[i - 1].item) fetch_cost = pt_fetch_needs(array, &needs);
        add_needs(&needs, array, &tasks[i], schedule->engine->team.rank, fetch_cost);
    }
    return needs;
}

static void mark_fanned(const pt_schedule *schedule) {
    pt_task *tasks = schedule->tasks.entries;
    for (pt_task *task = tasks; task && task < tasks + schedule->tasks.count; task++)
        if (task->parts > PT_FAN_WIDTH + 1 && !may_be_piece(&schedule->items[task->item].array, task, 1))
            task->kind = PT_TASK_FANNED;
}

/* An array with a condition is alone. */
static bool read_together(pt_engine *engine, const pt_item *items, int count, pt_error *err) {
    pt_item sifted = *items;
    sifted.array.exchange = PT_EXCHANGE_AUTO;
    bool sifts = sifted.array.where;
    pt_schedule schedule;
    bool ok = pt_schedule_plan(&schedule, engine, sifts ? &sifted : items, count, PT_TO_READ, err);
    if (ok) {
        mark_fanned(&schedule);
        pt_flow_needs needs = needs_of(&schedule);
        pt_sieve_needs(&sifted.array, true, &needs);
        ok = sifts ? pt_run_sifted(&schedule, &sifted.array, &needs, admit, err)
                   : pt_schedule_run(&schedule, &needs, admit, err);
    }
    pt_schedule_free(&schedule);
    return ok;
}

bool pt_read(pt_engine *engine, const pt_item *items, int count, pt_error *err) {
    for (int first = 0, end = 1; first < count; first = end++) {
        while (end < count && !items[first].array.where && !items[end].array.where) end++;
        if (!read_together(engine, items + first, end - first, err)) return false;
    }
    return true;
}
