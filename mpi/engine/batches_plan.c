/* Which arrays a table's rows need, which rows each rank gets, and which tiles it fetches for them. */
#include <stdlib.h>

#include "mpi/engine/batcher.h"
#include "mpi/engine/requests.h"

static int add_feed(pt_batches *b, const pt_array *array) {
    pt_feed *feed = &b->feeds[b->count];
    *feed = (pt_feed){*array->node, b->count < b->columns ? pt_array_field(array) : NULL, .growth = 1};
    b->items[b->count] = (pt_item){*array, .type = array->node->type};
    b->items[b->count].array.node = &feed->node;
    b->items[b->count].array.where = NULL;
    b->order[b->count] = b->count;
    return b->count++;
}

static bool select_alike(const pt_view *a, const pt_view *b) {
    size_t size = (size_t)a->ndim * sizeof(int64_t);
    return a->hidden == b->hidden && !memcmp(a->start, b->start, size) && !memcmp(a->step, b->step, size) &&
           !memcmp(a->length, b->length, size);
}

/* The feed of an operand, selected as its column is. */
static int find_operand(pt_batches *b, const pt_view *view, const pt_operand *operand) {
    pt_array own = operand->array;
    for (int d = 0; d < own.view.ndim; d++) {
        int axis = operand->axis[d];
        own.view.start[d] = view->start[axis];
        own.view.step[d] = view->step[axis];
        own.view.length[d] = view->length[axis];
        own.view.hidden |= (unsigned)pt_view_hides(view, axis) << d;
    }
    for (int i = 0; i < b->count; i++) {
        pt_array *known = &b->items[i].array;
        if (known->position != own.position || !select_alike(&known->view, &own.view)) continue;
        known->summaries = own.summaries;
        return i;
    }
    return add_feed(b, &own);
}

static void add_filter(pt_batches *b, const pt_array *column, int feed) {
    const pt_where *where = column->where;
    pt_filter *filter = &b->filters[b->filter_count++];
    *filter = (pt_filter){where->condition, where->count, {feed}};
    for (int k = 0; k < where->count; k++) {
        if (k > 0) filter->feeds[k] = find_operand(b, &column->view, &where->operands[k]);
        if (where->condition.formula.operands >> k & 1) b->feeds[filter->feeds[k]].compared = true;
    }
}

static int compare_positions(const void *first, const void *second, void *items) {
    const pt_item *all = items;
    int a = *(const int *)first, b = *(const int *)second;
    int order = pt_compare(all[a].array.position, all[b].array.position);
    return order ? order : pt_compare(a, b);
}

static bool name_column(const pt_array *column, pt_field *field, pt_error *err) {
    const pt_field *own = pt_array_field(column);
    const char *name = *column->node->path ? column->node->path : "value";
    return own ? pt_field_copy(field, own, err)
               : pt_field_init(field, pt_field_format_of(column->node->type), name, 0, 0, err);
}

static bool make_feeds(pt_batches *b, const pt_array *columns, pt_error *err) {
    size_t most = (size_t)b->columns, filters = 1;
    for (int i = 0; i < b->columns; i++) {
        most += columns[i].where ? (size_t)columns[i].where->count : 0;
        filters += columns[i].where != NULL;
    }
    b->feeds = calloc(most, sizeof *b->feeds);
    b->items = calloc(most, sizeof *b->items);
    b->order = calloc(most, sizeof *b->order);
    b->filters = calloc(filters, sizeof *b->filters);
    if (!b->feeds || !b->items || !b->order || !b->filters) return pt_fail_memory(err);
    if (!pt_field_init(&b->field, "+s", "", 0, b->columns, err)) return false;
    for (int i = 0; i < b->columns; i++)
        if (!name_column(&columns[i], b->field.children[add_feed(b, &columns[i])], err)) return false;
    for (int i = 0; i < b->columns; i++)
        if (columns[i].where) add_filter(b, &columns[i], i);
    qsort_r(b->order, (size_t)b->count, sizeof *b->order, compare_positions, b->items);
    pt_box all;
    pt_view_box(&columns->view, &all);
    b->rows = pt_box_cells(&all);
    return true;
}

/* One with no axis left has one cell for all rows. */
bool pt_feed_seek(pt_batches *b, int index, int64_t row) {
    pt_feed *feed = &b->feeds[index];
    const pt_view *view = &b->items[index].array.view;
    if (row >= feed->at.first && row < feed->at.end) return false;
    pt_box box, picks;
    int64_t tile[PT_MAX_DIMS];
    pt_view_box(view, &box);
    box.high[0] = (box.low[0] = row) + 1;
    pt_view_picks(view, &feed->node.grid, &box, &picks);
    pt_view_tile(view, &feed->node.grid, picks.low, tile);
    pt_view_tile_cells(view, &feed->node.grid, tile, &box);
    feed->at = (pt_stretch){pt_grid_tile_number(&feed->node.grid, tile), box.ndim ? box.low[0] : 0,
                            box.ndim ? box.high[0] : b->rows};
    return true;
}

static void rewind_feeds(pt_batches *b) {
    for (int i = 0; i < b->count; i++) b->feeds[i].at = (pt_stretch){0};
}

int64_t pt_feed_estimate(const pt_batches *b, int index, int64_t stored_size) {
    enum { USUAL_RATIO = 4, USUAL_ROW = 16 };
    const pt_feed *feed = &b->feeds[index];
    const pt_array *array = &b->items[index].array;
    int64_t rows = array->view.hidden + 1 == 1U << array->view.ndim ? 1 : feed->at.end - feed->at.first;
    int64_t cells = feed->compared || !feed->field ? rows * pt_type_size(feed->node.type) : 0;
    if (!feed->field) return cells;
    int64_t told = array->format->columns->decoded_size(&feed->node, feed->at.tile);
    if (told < 0) told = USUAL_RATIO * pt_max(0, stored_size) + USUAL_ROW * feed->node.grid.tile[0];
    return pt_plus(cells, told);
}

/* Moves to the span that starts at a row, and gives its end and its share of the tiles' bytes. */
static int64_t weigh_span(pt_batches *b, int64_t first, double *weight) {
    int64_t end = b->rows;
    *weight = 0;
    for (int i = 0; i < b->count; i++) {
        const pt_stretch *at = &b->feeds[i].at;
        pt_feed_seek(b, i, first);
        end = pt_min(end, at->end);
        *weight += (double)(1 + pt_feed_estimate(b, i, 0)) / (double)(at->end - at->first);
    }
    *weight *= (double)(end - first);
    return end;
}

/* The row at which a run starts: the cut, or the multiple of `unit`, that is nearest to its share of the bytes. */
static int64_t find_start(pt_batches *b, double total, int run, int runs, int64_t unit) {
    if (run == 0 || run == runs) return run ? b->rows : 0;
    double left = total * run / runs, weight;
    for (int64_t first = 0, end; first < b->rows; first = end, left -= weight) {
        end = weigh_span(b, first, &weight);
        if (left >= weight) continue;
        if (!unit) return 2 * left < weight ? first : end;
        int64_t row = first + (int64_t)(left / weight * (double)(end - first));
        return pt_min(b->rows, (row + unit / 2) / unit * unit);
    }
    return b->rows;
}

/* The span that a rank's share of bytes starts in, and the part of it that lies before. A sliver is not worth decoding
 * the span twice. */
static double find_share(pt_batches *b, double total, int rank, int64_t *first, int64_t *end) {
    double share = total / b->engine->team.size, left = share * rank, sliver = share / 16, weight;
    for (*first = 0; rank < b->engine->team.size && *first < b->rows; *first = *end, left -= weight) {
        *end = weigh_span(b, *first, &weight);
        if (left >= weight - sliver && left > sliver) continue;
        if (left > sliver) return left / weight;
        *end = *first;
        return 0;
    }
    *first = *end = b->rows;
    return 0;
}

static void deal_rows(pt_batches *b, pt_dealing dealing) {
    const pt_team *team = &b->engine->team;
    const pt_writers *writers = &b->engine->writers;
    int runs = dealing.rows == PT_ROWS_ALL || dealing.rows == PT_ROWS_ROOT ? 1
               : dealing.unit                                              ? writers->count
                                                                           : team->size;
    int run = dealing.rows == PT_ROWS_ALL ? 0 : dealing.unit ? pt_writer_turn(writers, team->rank) : team->rank;
    if (run < 0 || run >= runs) return;
    double total = 0, weight;
    for (int64_t row = 0; runs > 1 && row < b->rows; total += weight) row = weigh_span(b, row, &weight);
    if (dealing.rows == PT_ROWS_EVEN && runs > 1) {
        int64_t unused;
        b->first_cut = find_share(b, total, run, &b->first, &unused);
        b->last_cut = find_share(b, total, run + 1, &unused, &b->end);
        return;
    }
    b->first = find_start(b, total, run, runs, dealing.unit);
    b->end = find_start(b, total, run + 1, runs, dealing.unit);
}

static bool list_spans(pt_batches *b, pt_error *err) {
    rewind_feeds(b);
    for (int64_t first = b->first, end = b->end; first < b->end; first = end, end = b->end) {
        for (const int *i = b->order; i < b->order + b->count; i++) {
            bool moved = pt_feed_seek(b, *i, first);
            end = pt_min(end, b->feeds[*i].at.end);
            pt_spot *spot = moved ? pt_list_add(&b->spots, 1, err) : NULL;
            if (moved && !spot) return false;
            if (spot) *spot = (pt_spot){.item = *i, .tile = b->feeds[*i].at.tile};
        }
        pt_row_span *span = pt_list_add(&b->spans, 1, err);
        if (!span) return false;
        *span = (pt_row_span){first, end, false};
    }
    return true;
}

/* A summary leaves out marked cells, which a raw comparison takes as numbers. */
static pt_summary usable_summary(const pt_batches *b, int feed, const pt_reduction *stored) {
    const pt_array *array = &b->items[feed].array;
    const pt_summary *summary = &((const pt_spot *)b->spots.entries)[b->feeds[feed].spot].summary;
    bool fits = array->summaries.wanted && stored->type == array->node->type &&
                (stored->markers ? pt_summary_has_markers(&array->summaries, stored) : !summary->marked);
    return fits ? *summary : (pt_summary){.kind = PT_SUMMARY_NONE};
}

static pt_verdict judge_span(const pt_batches *b) {
    pt_verdict verdict = PT_ALWAYS;
    for (const pt_filter *filter = b->filters; filter < b->filters + b->filter_count; filter++) {
        pt_summary summaries[PT_MAX_OPERANDS];
        pt_knowledge known = {0};
        pt_formula rest;
        for (int k = 0; k < filter->count; k++)
            summaries[k] = usable_summary(b, filter->feeds[k], &filter->condition.meanings[k].stored);
        pt_condition_judge(&filter->condition, summaries, &known);
        pt_condition_narrow(&filter->condition, known, &rest);
        if (rest.verdict == PT_NEVER) return PT_NEVER;
        if (rest.verdict == PT_UNDECIDED) verdict = PT_UNDECIDED;
    }
    return verdict;
}

/* Drops the spans that summaries rule out, and lists the tiles that the others need in the order of that need. */
static bool skip_spans(pt_batches *b, pt_list *needed, pt_error *err) {
    enum { LISTED = -1 };
    pt_row_span *spans = b->spans.entries;
    pt_spot *spots = b->spots.entries;
    int64_t kept = 0, seen = 0;
    rewind_feeds(b);
    for (int64_t s = 0; s < b->spans.count; s++) {
        for (const int *i = b->order; i < b->order + b->count; i++)
            if (pt_feed_seek(b, *i, spans[s].first)) b->feeds[*i].spot = seen++;
        pt_verdict verdict = judge_span(b);
        if (verdict == PT_NEVER) continue;
        pt_row_span *span = &spans[kept++];
        *span = (pt_row_span){spans[s].first, spans[s].end, verdict == PT_UNDECIDED};
        for (const int *i = b->order; i < b->order + b->count; i++) {
            pt_spot *spot = &spots[b->feeds[*i].spot];
            if (spot->item == LISTED || !pt_span_needs(b, span, *i)) continue;
            pt_spot *copy = pt_list_add(needed, 1, err);
            if (!copy) return false;
            *copy = *spot;
            spot->item = LISTED;
        }
    }
    b->spans.count = kept;
    pt_engine_count(b->engine, PT_STAT_TILES_SKIPPED, seen - needed->count);
    return true;
}

static bool apply_summaries(pt_batches *b, pt_error *err) {
    if (!b->filter_count) return true;
    pt_list needed = PT_LIST_OF(pt_spot, &b->engine->pool);
    bool ok = skip_spans(b, &needed, err);
    pt_list_free(&b->spots);
    b->spots = needed;
    return ok;
}

enum { AT_ONCE = 64 };

typedef struct {
    int count;
    pt_spot *spots[AT_ONCE];
    pt_request requests[AT_ONCE];
    char keys[AT_ONCE][PT_MAX_KEY];
    uint8_t bytes[AT_ONCE];
} survey;

static bool run_survey(pt_batches *b, survey *s, pt_error *err) {
    bool ok = pt_run_requests(b->engine, b->items->array.store, s->requests, s->count, err);
    for (int i = 0; ok && i < s->count; i++) {
        pt_spot *spot = s->spots[i];
        spot->extent.size = s->requests[i].found ? s->requests[i].object_size : PT_ABSENT;
        spot->version = s->requests[i].version;
        ok = pt_check_spot(&b->items[spot->item].array, spot, err);
    }
    s->count = 0;
    return ok;
}

/* Nothing bounds a ragged tile that is a whole object, so a get of one byte asks for its size. */
static bool measure_objects(pt_batches *b, pt_error *err) {
    survey *s = calloc(1, sizeof *s);
    bool ok = s || pt_fail_memory(err);
    for (int64_t i = 0; ok && i < b->spots.count; i++) {
        pt_spot *spot = (pt_spot *)b->spots.entries + i;
        if (spot->extent.size != PT_WHOLE_OBJECT || !b->feeds[spot->item].field) continue;
        pt_array_key(&b->items[spot->item].array, &spot->tile, s->keys[s->count]);
        s->requests[s->count] = (pt_request){PT_GET, s->keys[s->count], .size = 1, .data = s->bytes + s->count};
        s->spots[s->count++] = spot;
        ok = s->count < AT_ONCE || run_survey(b, s, err);
    }
    ok = ok && (!s->count || run_survey(b, s, err));
    free(s);
    return ok;
}

/* The fetcher goes by a bound, which for a ragged array is only known now. */
static void measure_feeds(pt_batches *b) {
    for (int i = 0; i < b->count; i++)
        if (b->feeds[i].field) b->feeds[i].node.decoder.bound = 1;
    for (int64_t s = 0; s < b->spots.count; s++) {
        const pt_spot *spot = (const pt_spot *)b->spots.entries + s;
        pt_feed *feed = &b->feeds[spot->item];
        int64_t tile[PT_MAX_DIMS];
        pt_box box;
        pt_grid_numbered_tile(&feed->node.grid, spot->tile, tile);
        pt_view_tile_cells(&b->items[spot->item].array.view, &feed->node.grid, tile, &box);
        feed->at = (pt_stretch){spot->tile, 0, pt_box_cells(&box)};
        feed->largest = pt_max(feed->largest, pt_feed_estimate(b, (int)spot->item, spot->extent.size));
        if (feed->field) feed->node.decoder.bound = pt_max(feed->node.decoder.bound, spot->extent.size);
    }
}

bool pt_batches_plan(pt_batches *b, const pt_array *columns, pt_dealing dealing, pt_error *err) {
    const pt_team *team = &b->engine->team;
    bool ok = make_feeds(b, columns, err);
    if (ok) deal_rows(b, dealing);
    ok = pt_team_agree(team, ok && list_spans(b, err), err) &&
         pt_locate(b->engine, b->items, b->count, &b->spots, NULL, -1, err) &&
         pt_team_agree(team, apply_summaries(b, err) && measure_objects(b, err), err);
    if (ok) measure_feeds(b);
    rewind_feeds(b);
    return ok;
}
