#include "lib/reduce/summary.h"

#include <math.h>

#include "lib/cells/runs.h"
#include "lib/kernel/ranging.h"

enum {
    GLANCED = 8 * PT_STRIP, /* cells at once: a glance that fails is wasted, and each ends with work across its lanes */
    SURVEYED = 512          /* spans at once */
};

_Static_assert((int)PT_STRIP <= PT_MOST_RANGED && 2 * PT_MAX_MARKERS <= PT_MOST_MARKED_KEYS, "the kernels' limits");

typedef struct {
    const pt_kernels *kernels;
    pt_ranging ranging;
    const pt_cells *cells;
    pt_keying keying;
    pt_range all;
    bool is_one_run;
    pt_span reached; /* by present cells, in surveys */
    pt_strip_buffer loaded;
} scan;

static int64_t key_of(const scan *s, const void *cell) {
    int64_t bits;
    pt_type type = s->cells->type;
    pt_widen_whole(&bits, cell, type == PT_BOOL ? type : pt_type_of('i', s->keying.width), 1);
    return bits ^ s->keying.bias ^ (bits < 0 ? s->keying.flip : 0);
}

static int64_t key_of_real(const scan *s, double value) {
    float single = (float)value;
    return key_of(s, s->keying.width == 4 ? (const void *)&single : &value);
}

static pt_wide value_of(const scan *s, int64_t key) {
    int64_t bits = key ^ s->keying.bias ^ (key < 0 ? s->keying.flip : 0);
    pt_wide value;
    if (pt_type_is_whole(s->cells->type))
        pt_widen_whole(&value.whole, &bits, s->cells->type, 1);
    else
        pt_widen_real(&value.real, &bits, s->cells->type, 0, 1);
    return value;
}

static void choose_keys(scan *s, const pt_summary_recipe *recipe) {
    pt_type type = s->cells->type;
    pt_keying *keying = &s->keying;
    int64_t top = INT64_MAX >> (64 - 8 * pt_type_size(type));
    bool real = !pt_type_is_whole(type);
    *keying = (pt_keying){pt_type_size(type), .bias = pt_type_kind(type) == 'u' ? ~top : 0, .flip = real ? top : 0};
    keying->highest = top >> pt_mantissa_bits(type) << pt_mantissa_bits(type);
    keying->lowest = ~keying->highest;
    for (int m = 0; m < recipe->markers; m++) {
        int64_t key = keying->marker[keying->markers++] = key_of(s, recipe->marker[m].bytes);
        if (real && (key == 0 || key == -1)) keying->marker[keying->markers++] = ~key; /* the other zero */
    }
}

static void add_range(scan *s, pt_range range, int64_t count) {
    s->all.nans += range.nans;
    s->all.marked += range.marked;
    if (range.nans + range.marked == count) return;
    s->all.least = pt_min(s->all.least, range.least);
    s->all.most = pt_max(s->all.most, range.most);
}

static void add_strip(scan *s, const uint8_t *cells, int64_t count) {
    if (s->cells->type == PT_BOOL) {
        for (int64_t i = 0; i < count; i++) s->loaded.bytes[i] = cells[i] != 0;
        cells = s->loaded.bytes;
    }
    add_range(s, s->ranging.range(&s->keying, cells, count), count);
}

static void add_strips(scan *s, int64_t at, int64_t stride, int64_t count) {
    for (int64_t done = 0; done < count; done += PT_STRIP) {
        int64_t some = pt_min(PT_STRIP, count - done);
        add_strip(s, pt_cells_load(s->kernels, s->cells, at + done * stride, stride, some, &s->loaded), some);
    }
}

/* False where the cells may hold a marker, or where their least is a zero whose sign is in doubt. */
static bool add_glance(scan *s, int64_t at, int64_t count) {
    int64_t block = s->cells->block_cells;
    int width = s->keying.width;
    pt_glance glance = s->ranging.glance(s->cells->planes + at / block * width, at % block, count, width);
    pt_range range = {key_of_real(s, glance.least), key_of_real(s, glance.most), .nans = glance.nans};
    if ((glance.least == 0 && glance.signs) || !pt_keys_are_present(&s->keying, range.least, range.most)) return false;
    add_range(s, range, count);
    return true;
}

static void add_glances(scan *s, int64_t at, int64_t end) {
    for (int64_t some; at < end; at += some) {
        some = pt_min(GLANCED, end - at);
        int64_t glanced = some - some % PT_GLANCE_STEP;
        if (glanced && !add_glance(s, at, glanced)) glanced = 0;
        add_strips(s, at + glanced, 1, some - glanced);
    }
}

static bool has_no_missing(const scan *s, pt_span span) {
    int64_t unit = (int64_t)1 << (8 * s->keying.width - 16);
    return pt_keys_are_present(&s->keying, span.least * unit, span.most * unit + (unit - 1));
}

/* The top two bytes rule out most spans: those that have no missing cell, and are passed by others at both ends. */
static void add_floats(scan *s, int64_t at, int64_t count) {
    pt_span spans[SURVEYED];
    int64_t block = s->cells->block_cells, surveyed = count / PT_SURVEY_STEP, unread = at;
    uint8_t *const *after = s->cells->planes + (at / block + 1) * s->keying.width;
    s->ranging.survey(after[-2] + at % block, after[-1] + at % block, spans, surveyed);
    for (int64_t i = 0; i < surveyed; i++) {
        if (!has_no_missing(s, spans[i])) {
            spans[i].least = INT16_MIN;
            continue;
        }
        s->reached.least = (int16_t)pt_min(s->reached.least, spans[i].least);
        s->reached.most = (int16_t)pt_max(s->reached.most, spans[i].most);
    }
    for (int64_t i = 0; i < surveyed; i++) {
        if (spans[i].least <= s->reached.least || spans[i].most >= s->reached.most) continue;
        add_glances(s, unread, at + i * PT_SURVEY_STEP);
        unread = at + (i + 1) * PT_SURVEY_STEP;
    }
    add_glances(s, unread, at + count);
}

static void add_run(scan *s, int64_t at, pt_axis run) {
    const pt_cells *cells = s->cells;
    bool glances =
        s->ranging.glance && cells->planes && run.stride[0] == 1 && (cells->type == PT_F32 || cells->type == PT_F64);
    if (!glances) add_strips(s, at, run.stride[0], run.length);
    for (int64_t end = at + run.length, some; glances && at < end; at += some) {
        some =
            pt_min(pt_min((int64_t)SURVEYED * PT_SURVEY_STEP, end - at), cells->block_cells - at % cells->block_cells);
        add_floats(s, at, some);
    }
}

/* Several short runs, as of a tile at the array's edge, share a strip. */
static void add_short_runs(scan *s, pt_walk *walk, pt_axis run) {
    for (bool more = true; more;) {
        int64_t count = 0;
        for (; more && count + run.length <= PT_STRIP; count += run.length, more = pt_walk_next(walk))
            pt_cells_gather(s->kernels, s->cells, walk->at[0], run.stride[0], run.length,
                            s->loaded.bytes + count * s->keying.width);
        add_strip(s, s->loaded.bytes, count);
    }
}

static void add_box(scan *s, const pt_region *tile, const pt_box *box) {
    pt_walk walk = {.at = {tile->offset, 0}};
    for (int d = 0; d < box->ndim && !tile->cells.constant; d++)
        pt_walk_add(&walk, box->high[d] - box->low[d], tile->stride[d], 0);
    pt_axis run = pt_walk_take_run(&walk);
    s->is_one_run = run.stride[0] == 1 && run.length == pt_box_cells(box);
    if (run.length <= PT_STRIP / 2) add_short_runs(s, &walk, run);
    for (bool more = run.length > PT_STRIP / 2; more; more = pt_walk_next(&walk)) add_run(s, walk.at[0], run);
}

static pt_wide clamp_sum(pt_type type, pt_int128 sum) {
    if (pt_type_kind(type) != 'i') return (pt_wide){.natural = sum > UINT64_MAX ? UINT64_MAX : (uint64_t)sum};
    return (pt_wide){.whole = sum > INT64_MAX ? INT64_MAX : sum < INT64_MIN ? INT64_MIN : (int64_t)sum};
}

static pt_wide sum_of(const pt_kernels *kernels, const pt_summary_recipe *recipe, const pt_region *tile,
                      const pt_box *box) {
    pt_type type = tile->cells.type;
    pt_reduction reduction = {PT_SUM, .type = type, .markers = recipe->markers,
                              .fold = pt_type_is_whole(type) ? PT_FOLD_WHOLE_SUM : PT_FOLD_SUM};
    memcpy(reduction.marker, recipe->marker, sizeof reduction.marker);
    pt_wide slots[3];
    pt_partial partial = {(uint8_t *)slots, 1};
    pt_partial_clear(&reduction, partial);
    pt_partial_add(kernels, &reduction, partial, tile, box, NULL, ~0U);
    return pt_type_is_whole(type) ? clamp_sum(type, slots[1].whole + slots[2].whole * ((pt_int128)1 << 32)) : slots[1];
}

/* The commonest case is a whole tile of floats in one block, with none missing. */
static bool sum_at_once(const scan *s, const pt_region *tile, int64_t count, double *sum) {
    const pt_cells *cells = s->cells;
    if (!s->ranging.total || !cells->planes || (cells->type != PT_F32 && cells->type != PT_F64) || s->all.nans ||
        s->all.marked || !s->is_one_run || tile->offset + count > cells->block_cells)
        return false;
    int64_t rest = count % PT_GLANCE_STEP;
    *sum = s->ranging.total(cells->planes, tile->offset, count - rest, s->keying.width);
    if (rest)
        *sum += sum_of(s->kernels, &(pt_summary_recipe){0}, &(pt_region){*cells, tile->offset + count - rest, {1}},
                       &(pt_box){1, .high = {rest}})
                    .real;
    return true;
}

pt_summary pt_summarise(const pt_kernels *kernels, const pt_summary_recipe *recipe, const pt_region *tile,
                        const pt_box *box) {
    int64_t count = pt_box_cells(box);
    if (pt_type_kind(tile->cells.type) == 'c' || count > INT32_MAX) return (pt_summary){.kind = PT_SUMMARY_NONE};
    pt_summary summary = {.kind = PT_SUMMARY_EXACT};
    if (!count) return summary;
    scan s;
    s.kernels = kernels;
    s.ranging = pt_ranging_for(kernels);
    s.cells = &tile->cells;
    s.all = (pt_range){.least = INT64_MAX, .most = INT64_MIN};
    s.reached = (pt_span){INT16_MAX, INT16_MIN};
    choose_keys(&s, recipe);
    add_box(&s, tile, box);

    int64_t each = tile->cells.constant ? count : 1;
    summary.nans = (int32_t)(s.all.nans * each);
    summary.marked = (int32_t)(s.all.marked * each);
    summary.present = (int32_t)count - summary.nans - summary.marked;
    if (!summary.present) return summary;
    summary.least = value_of(&s, s.all.least);
    summary.most = value_of(&s, s.keying.flip && s.all.most == -1 ? 0 : s.all.most);
    if (recipe->sums && !sum_at_once(&s, tile, count, &summary.sum.real))
        summary.sum = sum_of(kernels, recipe, tile, box);
    return summary;
}

static bool is_before(pt_type type, pt_wide a, pt_wide b) {
    if (pt_type_kind(type) == 'i') return a.whole < b.whole;
    if (pt_type_is_whole(type)) return a.natural < b.natural;
    return a.real < b.real || (a.real == b.real && signbit(a.real) && !signbit(b.real));
}

static pt_wide add_sums(pt_type type, pt_wide a, pt_wide b) {
    if (!pt_type_is_whole(type)) return (pt_wide){.real = a.real + b.real};
    if (pt_type_kind(type) != 'i') return clamp_sum(type, (pt_int128)a.natural + b.natural);
    /* One that has stopped at an end stays there, since its true value is lost. */
    if (a.whole == INT64_MIN || a.whole == INT64_MAX) return a;
    return b.whole == INT64_MIN || b.whole == INT64_MAX ? b : clamp_sum(type, (pt_int128)a.whole + b.whole);
}

void pt_summary_merge(pt_type type, pt_summary *all, const pt_summary *part) {
    if (part->present) {
        if (!all->present || is_before(type, part->least, all->least)) all->least = part->least;
        if (!all->present || is_before(type, all->most, part->most)) all->most = part->most;
        all->sum = all->present ? add_sums(type, all->sum, part->sum) : part->sum;
    }
    all->present = (int32_t)pt_min(INT32_MAX, (int64_t)all->present + part->present);
    all->nans = (int32_t)pt_min(INT32_MAX, (int64_t)all->nans + part->nans);
    all->marked = (int32_t)pt_min(INT32_MAX, (int64_t)all->marked + part->marked);
}

bool pt_summary_has_markers(const pt_summary_recipe *recipe, const pt_reduction *reduction) {
    size_t width = (size_t)pt_type_size(reduction->type);
    bool same = reduction->markers == recipe->markers;
    for (int m = 0; same && m < reduction->markers; m++)
        same = !memcmp(&reduction->marker[m], &recipe->marker[m], width);
    return same;
}
