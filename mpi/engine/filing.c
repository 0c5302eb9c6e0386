#include "mpi/engine/filing.h"

#include <stdlib.h>

#include "mpi/engine/operations.h"
#include "mpi/engine/packer.h"
#include "mpi/engine/packing.h"
#include "mpi/engine/stream.h"

typedef struct {
    pt_engine *engine;
    pt_node node; /* on the sequence's grid */
    pt_filing filing;
    pt_packing packing;
} filer;

/* Points `array` at the file. */
static bool begin(filer *f, pt_engine *engine, pt_array *array, const pt_file *file, pt_error *err) {
    *f = (filer){engine, *array->node, .packing = {array->store, file->key, &f->filing, .uncounted.limit = PT_HUGE}};
    pt_sequence_init(&f->filing.sequence, &f->node.grid, &file->cells, file->by_column);
    f->node.grid = f->filing.sequence.grid;
    array->node = &f->node;
    array->packing = &f->packing;
    array->summaries = (pt_summary_recipe){.wanted = true, .sums = true};
    bool ok = !array->store->part_size || (f->packing.stream = pt_stream_new(engine, array->store, file->key));
    if (ok && engine->team.rank == 0) {
        f->filing.offsets = calloc((size_t)f->filing.sequence.count + 1, sizeof *f->filing.offsets);
        f->filing.summaries = calloc((size_t)f->filing.sequence.count + 1, sizeof *f->filing.summaries);
        ok = f->filing.offsets && f->filing.summaries;
    }
    return pt_team_agree(&engine->team, ok || pt_fail_memory(err), err);
}

static bool end(filer *f, bool ok, pt_file *file, pt_error *err) {
    const pt_team *team = &f->engine->team;
    pt_stream *stream = f->packing.stream;
    pt_addition all = {.end = f->packing.end};
    if (ok && stream)
        ok = pt_team_follow(team, team->rank != 0 || pt_stream_finish(stream, NULL, NULL, &all, err), err);
    pt_stream_free(stream);
    file->count = f->filing.sequence.count;
    file->offsets = ok ? f->filing.offsets : NULL;
    file->summaries = ok ? f->filing.summaries : NULL;
    if (ok) return true;
    free(f->filing.offsets);
    free(f->filing.summaries);
    return false;
}

static bool deal_all(filer *f, const pt_array *array, pt_error *err) {
    pt_engine *engine = f->engine;
    int64_t count = f->filing.sequence.count, spare;
    int64_t tasks = pt_times(2 * pt_divide_up(count, engine->writers.count), PT_TASK_COST);
    if (!pt_engine_afford(engine, pt_plus(pt_write_least(engine, array, engine->team.size), tasks), &spare, err))
        return false;
    f->filing.deal = pt_deal_of(0, count, engine->writers.count, pt_pack_hand(array, spare));
    return true;
}

bool pt_file_write(pt_engine *engine, const pt_item *item, pt_file *file, pt_error *err) {
    filer f;
    pt_item own = *item;
    bool ok =
        begin(&f, engine, &own.array, file, err) && deal_all(&f, &own.array, err) && pt_write(engine, &own, 1, err);
    return end(&f, ok, file, err);
}

bool pt_file_copy(pt_engine *engine, const pt_array *source, const pt_array *target, pt_file *file, pt_error *err) {
    filer f;
    pt_array own = *target;
    bool ok = begin(&f, engine, &own, file, err) && pt_copy(engine, source, &own, err);
    return end(&f, ok, file, err);
}

/* The tiles of a pass that reads no tile of the source more often than the plan's would. */
static int64_t count_wanted(const pt_passes *plan, const pt_copy_side *source, const pt_sequence *sequence) {
    const pt_view *view = &plan->target.view;
    int64_t wanted = plan->rank_tiles * plan->ranks, cells[PT_MAX_DIMS];
    int slowest = sequence->by_column ? view->ndim - 1 : 0;
    if (pt_view_hides(view, slowest)) return wanted;
    pt_side_tile(source, cells);
    int64_t length = cells[slowest ? view->ndim - __builtin_popcount(view->hidden) - 1 : 0];
    if (length <= sequence->grid.tile[slowest]) return wanted;
    int64_t rows = (sequence->groups.high[slowest] - sequence->groups.low[slowest]) * sequence->grid.group[slowest];
    return pt_max(wanted, plan->span[slowest] * (sequence->count / rows));
}

void pt_file_plan_passes(pt_passes *plan, const pt_copy_side *source, const pt_array *target, int ranks, int64_t most,
                         int64_t enough, int64_t spare) {
    pt_filing *filing = pt_filing_of(target);
    pt_grid ungrouped = filing->sequence.grid;
    for (int d = 0; d < ungrouped.ndim; d++) ungrouped.group[d] = 1;
    pt_passes_plan(plan, source, &(pt_copy_side){&ungrouped, target->view}, ranks, most, enough);
    plan->target.grid = &filing->sequence.grid;
    int64_t tiles = pt_min(most, pt_divide_up(count_wanted(plan, source, &filing->sequence), ranks));
    int64_t rounds = pt_divide_up(tiles, pt_pack_hand(target, spare));
    filing->hand = tiles / rounds;
    plan->rank_tiles = filing->hand * rounds;
    plan->passes = (pt_box){1, .high = {pt_divide_up(filing->sequence.count, plan->rank_tiles * ranks)}};
}

bool pt_file_start_pass(const pt_passes *plan, int64_t pass, const pt_array *target, pt_engine *engine,
                        pt_layout *layout, pt_error *err) {
    pt_filing *filing = pt_filing_of(target);
    const pt_sequence *sequence = &filing->sequence;
    int64_t first = pass * plan->rank_tiles * plan->ranks;
    int64_t end = pt_min(sequence->count, first + plan->rank_tiles * plan->ranks);
    filing->deal = pt_deal_of(first, end, engine->writers.count, filing->hand);
    pt_deal read = pt_deal_of(first, end, plan->ranks, filing->hand);
    for (int64_t hand = engine->team.rank; hand < read.rounds * read.players; hand += read.players) {
        pt_box tiles, cells;
        end = pt_hand_start(&read, hand + 1);
        for (first = pt_hand_start(&read, hand); first < end; first += pt_box_cells(&tiles)) {
            pt_sequence_run(sequence, first, end, &tiles);
            if (pt_view_cells(&target->view, &sequence->grid, &tiles, &cells) &&
                !pt_layout_add(layout, engine, &cells, NULL, err))
                return false;
        }
    }
    return true;
}
