/* The flow of pieces and batches. Metadata only hints at the size of a ragged tile, so its decoder gets a bound. A
 * piece that passes that starves: it waits until the caller wants its batch, and tries again with all that is free. */
#include <stdlib.h>

#include "mpi/engine/batcher.h"

#define MOST_KEPT (128 * PT_MIB)
#define LEAST_SCRATCH (256 * PT_KIB)
#define USUAL_SCRATCH (8 * PT_MIB)

static void recharge(pt_batches *b, int64_t *charge, int64_t bytes) {
    pt_pool_charge(&b->engine->pool, bytes - *charge);
    b->held += bytes - *charge;
    *charge = bytes;
}

static void keep_buffers(pt_batches *b, int64_t bytes) {
    pt_pool_charge(&b->engine->pool, bytes - b->kept);
    pt_column_keep(bytes - b->kept);
    b->kept = bytes;
}

static int64_t room_of(const pt_batches *b) {
    return pt_max(0, pt_pool_room(&b->engine->pool));
}

static void discard_piece(pt_job *job) {
    pt_piece *piece = (pt_piece *)job;
    pt_column_release(&piece->rows);
    pt_column_release(&piece->cells);
    recharge(job->operation, &piece->charge, 0);
}

static bool decode(pt_job *job, pt_coder *coder, pt_error *err) {
    pt_piece *piece = (pt_piece *)job;
    const pt_batches *b = job->operation;
    if (pt_piece_decode(b, piece, coder, err)) return true;
    if (err->status != PT_E_MEMORY || !b->feeds[piece->feed].field) return false;
    if (piece->retried) return pt_fail_in(err, "memory=%s is too little", pt_phrase_size(b->engine->pool.limit).text);
    pt_column_release(&piece->rows);
    pt_column_release(&piece->cells);
    piece->starved = true;
    return true;
}

static bool start_piece(pt_job *job, pt_error *err);

static bool end_piece(pt_job *job, pt_error *err) {
    (void)err;
    pt_piece *piece = (pt_piece *)job;
    pt_batches *b = job->operation;
    b->decoding--;
    recharge(b, &piece->charge, pt_piece_bytes(b, piece));
    pt_job_hold(job, 1);
    if (piece->starved) {
        b->starved++;
        job->next = start_piece;
        return true;
    }
    pt_feed *feed = &b->feeds[piece->feed];
    double growth = (double)piece->charge / (double)(1 + piece->estimate);
    feed->growth = growth > 1 ? growth : 1;
    pt_engine_count(b->engine, piece->claim.stored.size == PT_ABSENT ? PT_STAT_TILES_SKIPPED : PT_STAT_TILES_DECODED,
                    1);
    pt_claim_release(&piece->claim);
    piece->decoded = true;
    for (pt_batch *batch = b->oldest; batch; batch = batch->later)
        if (batch->pieces[piece->feed] == piece) pt_job_release(&batch->job);
    if (!piece->users) pt_job_release(job);
    return true;
}

static bool start_piece(pt_job *job, pt_error *err) {
    (void)err;
    pt_piece *piece = (pt_piece *)job;
    pt_batches *b = job->operation;
    int64_t share = room_of(b) / (piece->retried ? 1 : 2);
    if (b->feeds[piece->feed].field)
        recharge(b, &piece->charge,
                 piece->charge + (piece->retried ? share : pt_min(share, pt_plus(piece->charge, USUAL_SCRATCH))));
    b->decoding++;
    pt_job_compute(job, decode, PT_STAT_DECODE_SECONDS);
    job->next = end_piece;
    return true;
}

/* A decoded piece is held once for all its users. */
static void let_go(pt_piece **piece) {
    if (*piece && !--(*piece)->users && (*piece)->decoded) pt_job_release(&(*piece)->job);
    *piece = NULL;
}

static void discard_batch(pt_job *job) {
    pt_column_release(&((pt_batch *)job)->rows);
    recharge(job->operation, &((pt_batch *)job)->charge, 0);
}

static bool assemble(pt_job *job, pt_coder *coder, pt_error *err) {
    (void)coder;
    return pt_batch_assemble(job->operation, (pt_batch *)job, err);
}

static bool offer(pt_job *job, pt_error *err) {
    (void)err;
    pt_batch *batch = (pt_batch *)job;
    pt_batches *b = job->operation;
    for (int i = 0; i < b->count; i++) {
        pt_piece *piece = batch->pieces[i];
        if (piece && piece->users == 1) recharge(b, &piece->charge, 0);
        let_go(&batch->pieces[i]);
    }
    if (batch->rows.release)
        recharge(b, &batch->charge, pt_column_bytes(&b->field, &batch->rows, 0, batch->rows.length));
    batch->ready = true;
    pt_job_hold(job, 1);
    return true;
}

static bool start_batch(pt_job *job, pt_error *err) {
    pt_batch *batch = (pt_batch *)job;
    pt_batches *b = job->operation;
    int64_t rows = batch->span.end - batch->span.first, copied = 0;
    for (int i = 0; i < b->columns; i++) {
        const pt_piece *piece = batch->pieces[i];
        if (batch->span.sifted || rows < piece->rows.length)
            copied += 1 + (int64_t)((double)piece->charge * (double)rows / (double)piece->rows.length);
    }
    recharge(b, &batch->charge, copied);
    job->next = offer;
    if (!copied) return pt_batch_assemble(b, batch, err);
    pt_job_compute(job, assemble, PT_STAT_PACK_SECONDS);
    return true;
}

static pt_job_size batch_size(const pt_batches *b, const pt_row_span *span) {
    return (pt_job_size){PT_SIZEOF(pt_batch) + b->count * PT_SIZEOF(void *),
                         .buffer_size = span->sifted ? 2 * (span->end - span->first) : 0};
}

static bool admit_piece(pt_batches *b, pt_flow *flow, int index) {
    pt_feed *feed = &b->feeds[index];
    const pt_spot *spot = (const pt_spot *)b->spots.entries + b->fetcher.claimed;
    int64_t estimate = pt_feed_estimate(b, index, spot->extent.size);
    double grown = (double)estimate * feed->growth;
    int64_t charge = grown < (double)room_of(b) ? (int64_t)grown : room_of(b);
    if (b->oldest && b->held + b->fetched + charge > b->most_held) return false;
    pt_piece *piece = pt_fetcher_reach(&b->fetcher, flow, 1)
                          ? pt_flow_admit(flow, (pt_job_size){.size = sizeof *piece}, start_piece)
                          : NULL;
    if (!piece) return false;
    piece->job.discard = discard_piece;
    piece->feed = index;
    piece->at = feed->at;
    piece->estimate = estimate;
    piece->users = 1;
    recharge(b, &piece->charge, pt_min(charge, room_of(b)));
    pt_fetcher_claim(&b->fetcher, &piece->job, &piece->claim);
    feed->piece = piece;
    return true;
}

static bool admit_batch(pt_batches *b, pt_flow *flow, const pt_row_span *span) {
    pt_batch *batch = pt_flow_admit(flow, batch_size(b, span), start_batch);
    if (!batch) return false;
    batch->job.discard = discard_batch;
    batch->span = *span;
    for (int i = 0; i < b->count; i++) {
        if (!pt_span_needs(b, span, i)) continue;
        pt_piece *piece = batch->pieces[i] = b->feeds[i].piece;
        if (piece->at.first == span->first) batch->fetched += pt_max(64 * PT_KIB, piece->claim.spot->extent.size);
        piece->users++;
        pt_job_hold(&batch->job, !piece->decoded);
        if (piece->at.end == span->end) let_go(&b->feeds[i].piece);
    }
    *(b->oldest ? &b->newest->later : &b->oldest) = batch;
    b->newest = batch;
    b->open_batches++;
    b->fetched += batch->fetched;
    return true;
}

/* One batch more than keeps the threads busy. Large tiles beyond that would only fault more buffers in. */
static bool is_far_ahead(const pt_batches *b) {
    bool is_busy = (b->open_batches - 1) * b->columns >= b->engine->compute_threads;
    return b->oldest && (b->starved || b->held + b->fetched > b->most_held || (is_busy && b->fetched >= b->read_ahead));
}

static pt_admission admit(pt_flow *flow, void *operation) {
    pt_batches *b = operation;
    if (b->next_span == b->spans.count) {
        for (int i = 0; i < b->count; i++) let_go(&b->feeds[i].piece);
        return PT_NO_MORE;
    }
    const pt_row_span *span = (const pt_row_span *)b->spans.entries + b->next_span;
    if (b->next_feed == 0 && is_far_ahead(b)) return PT_NOT_NOW;
    for (; b->next_feed < b->count; b->next_feed++) {
        int index = b->order[b->next_feed];
        if (pt_feed_seek(b, index, span->first)) let_go(&b->feeds[index].piece);
        if (!b->feeds[index].piece && pt_span_needs(b, span, index))
            return admit_piece(b, flow, index) ? PT_ADMITTED : PT_NOT_NOW;
    }
    if (!admit_batch(b, flow, span)) return PT_NOT_NOW;
    b->next_feed = 0;
    pt_engine_progress(b->engine, ++b->next_span, b->spans.count);
    return PT_ADMITTED;
}

/* The largest tile of each feed, a copy where a span is not just one tile of each, and room for a decoder to work. */
static void find_needs(pt_batches *b, pt_flow_needs *needs) {
    int64_t fetch = 0, job = 0, scratch = 0;
    bool copies = b->spots.count != b->spans.count * b->columns;
    for (int64_t i = 0; i < b->spans.count; i++) {
        const pt_row_span *span = (const pt_row_span *)b->spans.entries + i;
        job = pt_max(job, pt_job_cost(batch_size(b, span)));
        copies = copies || span->sifted;
    }
    for (const pt_feed *feed = b->feeds; feed < b->feeds + b->count; feed++) {
        if (feed->field) scratch = pt_max(scratch, pt_plus(feed->largest, LEAST_SCRATCH));
        fetch = pt_max(fetch, pt_fetch_needs(&b->items[feed - b->feeds].array, needs));
        needs->jobs = pt_plus(needs->jobs, pt_plus(pt_times(1 + copies, feed->largest), PT_SIZEOF(pt_piece)));
    }
    needs->jobs = b->spans.count ? pt_plus(pt_plus(needs->jobs, scratch), fetch + job) : 0;
}

static bool start_flow(pt_batches *b, pt_error *err) {
    pt_engine *engine = b->engine;
    pt_flow_needs needs = {0};
    find_needs(b, &needs);
    if (!pt_engine_afford(engine, pt_flow_least(engine, &needs), NULL, err) ||
        !pt_team_agree(&engine->team, pt_flow_open(engine, &needs, admit, b, &b->flow, err), err))
        return false;
    b->read_ahead = pt_flow_read_ahead(b->engine, &needs);
    b->to_keep = pt_min(pt_flow_spare(b->flow) / 8, MOST_KEPT);
    /* The rest is for tiles that turn out larger, and for what the caller does with the batches. */
    b->most_held = (room_of(b) - b->to_keep) / 3;
    recharge(b, &b->reserved, pt_min(needs.jobs, room_of(b)));
    return true;
}

void pt_batches_close(pt_batches **handle) {
    pt_batches *b = *handle;
    if (!b) return;
    pt_error reported;
    if (b->flow && !pt_flow_close(&b->flow, &reported)) b->flow = NULL;
    keep_buffers(b, 0);
    recharge(b, &b->reserved, 0);
    pt_list_free(&b->spans);
    pt_list_free(&b->spots);
    pt_field_release(&b->field);
    free(b->feeds);
    free(b->items);
    free(b->order);
    free(b->filters);
    free(b);
    *handle = NULL;
}

bool pt_batches_open(pt_engine *engine, const pt_array *columns, int count, pt_dealing dealing, pt_batches **out,
                     pt_error *err) {
    pt_batches *b = *out = malloc(sizeof *b);
    if (b)
        *b = (pt_batches){engine, .columns = count, .spans = PT_LIST_OF(pt_row_span, &engine->pool),
                          .spots = PT_LIST_OF(pt_spot, &engine->pool)};
    bool ok =
        pt_team_agree(&engine->team, b || pt_fail_memory(err), err) && b && pt_batches_plan(b, columns, dealing, err);
    if (ok) b->fetcher = (pt_fetcher){engine, b->items, .spots = &b->spots};
    if (ok && start_flow(b, err)) return true;
    pt_batches_close(out);
    return false;
}

pt_field *pt_batches_field(pt_batches *b) {
    return &b->field;
}

int64_t pt_batches_first_row(const pt_batches *b) {
    return b->first;
}

/* Once nothing else is being decoded, so that the most memory is free. */
static void feed_the_starved(pt_batches *b) {
    for (int i = 0; b->starved && !b->decoding && b->oldest && i < b->count; i++) {
        pt_piece *piece = b->oldest->pieces[i];
        if (!piece || !piece->starved) continue;
        piece->starved = false;
        piece->retried = true;
        if (b->kept < MOST_KEPT) keep_buffers(b, 0);
        b->starved--;
        pt_job_release(&piece->job);
        return;
    }
}

/* The first row whose middle lies beyond this part of a batch's bytes. */
static int64_t row_at_cut(const pt_batches *b, const pt_column *rows, double cut) {
    double before = cut * (double)pt_column_bytes(&b->field, rows, 0, rows->length);
    int64_t low = 0;
    for (int64_t high = rows->length; low < high;) {
        int64_t row = low + (high - low) / 2;
        if ((double)(pt_column_bytes(&b->field, rows, 0, row) + pt_column_bytes(&b->field, rows, 0, row + 1)) <
            2 * before)
            low = row + 1;
        else
            high = row;
    }
    return low;
}

/* Ranks that share a span have all decoded it, so they find the same cuts. */
static void keep_own_rows(pt_batches *b, const pt_row_span *span, pt_column *rows) {
    int64_t first = b->first_cut > 0 && span->first == b->first ? row_at_cut(b, rows, b->first_cut) : 0;
    int64_t end = b->last_cut > 0 && span->end == b->end ? row_at_cut(b, rows, b->last_cut) : rows->length;
    b->position = span->first + (span->sifted ? 0 : first);
    if (end - first == rows->length) return;
    rows->length = end - first;
    for (int i = 0; i < b->columns; i++) {
        pt_column *column = rows->children[i];
        column->offset += first;
        column->length = rows->length;
        if (column->null_count) column->null_count = -1;
    }
    if (!rows->length) pt_column_release(rows);
}

int64_t pt_batches_position(const pt_batches *b) {
    return b->position;
}

static void hand_out(pt_batches *b, pt_column *rows) {
    pt_batch *batch = b->oldest;
    *rows = batch->rows;
    batch->rows.release = NULL;
    if (rows->release) keep_own_rows(b, &batch->span, rows);
    b->oldest = batch->later;
    b->open_batches--;
    b->fetched -= batch->fetched;
    pt_job_release(&batch->job);
}

bool pt_batches_next(pt_batches *b, pt_column *rows, pt_error *err) {
    *rows = (pt_column){0};
    recharge(b, &b->reserved, 0);
    if (b->to_keep) keep_buffers(b, pt_min(b->to_keep, room_of(b) / 8));
    b->to_keep = 0;
    for (bool wait = false; pt_flow_turn(b->flow, wait);) {
        if (rows->release) return true; /* the turn has started what the freed memory allows */
        wait = !b->oldest || !b->oldest->ready;
        if (wait)
            feed_the_starved(b);
        else
            hand_out(b, rows);
    }
    const pt_error *failure = pt_flow_error(b->flow);
    if (failure->status != PT_OK) *err = *failure;
    return rows->release || failure->status == PT_OK;
}
