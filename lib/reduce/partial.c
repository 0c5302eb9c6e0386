/* A partial result is, for each half, an array of counts and one or two arrays of slots. */
#include <math.h>
#include <strings.h>

#include "lib/reduce/reduction.h"

bool pt_statistic_named(const char *name, pt_statistic *statistic, pt_error *err) {
    static const char *const names[] = {"sum", "mean", "min", "max", "count", "var", "std"};
    for (*statistic = PT_SUM; *statistic <= PT_STD; ++*statistic)
        if (!strcasecmp(name, names[*statistic])) return true;
    return pt_fail(err, PT_E_ARGUMENT, "no reduction '%s'; there are sum, mean, min, max, count, var and std", name);
}

bool pt_reduction_prepare(pt_reduction *r, pt_error *err) {
    bool whole = pt_type_is_whole(r->type), is_complex = pt_reduction_halves(r) == 2;
    r->fold = PT_FOLD_SUM;
    r->result_type = PT_F64;
    if (r->statistic == PT_MIN || r->statistic == PT_MAX) {
        if (is_complex) return pt_fail(err, PT_E_ARGUMENT, "complex numbers have no min or max");
        bool least = (r->statistic == PT_MIN) != (r->packed && r->scale < 0);
        r->fold = whole ? (least ? PT_FOLD_WHOLE_MIN : PT_FOLD_WHOLE_MAX) : (least ? PT_FOLD_MIN : PT_FOLD_MAX);
        /* With markers or a mask, a cell may have no value, and that takes a NaN. */
        if (whole && !r->packed && !r->markers && !r->masked) r->result_type = r->type;
    } else if (r->statistic == PT_VAR || r->statistic == PT_STD) {
        r->fold = PT_FOLD_MOMENTS;
    } else if (r->statistic == PT_PRESENT) {
        r->result_type = PT_I64;
    } else if (is_complex) {
        r->result_type = PT_C128;
    } else if (whole && r->statistic == PT_SUM) {
        r->fold = PT_FOLD_WHOLE_SUM;
        if (!r->packed) r->result_type = pt_type_kind(r->type) == 'u' ? PT_U64 : PT_I64;
    }
    return true;
}

static int64_t arrays_of(const pt_reduction *r) {
    return r->fold == PT_FOLD_MOMENTS || r->fold == PT_FOLD_WHOLE_SUM ? 3 : 2;
}

int64_t pt_partial_size(const pt_reduction *r, int64_t cells) {
    return pt_reduction_halves(r) * arrays_of(r) * cells * PT_SIZEOF(int64_t);
}

pt_tally pt_partial_tally(const pt_reduction *r, pt_partial partial, int half, int64_t at) {
    int64_t *count = (int64_t *)(void *)partial.bytes + half * arrays_of(r) * partial.cells + at;
    return (pt_tally){count, count + partial.cells, arrays_of(r) == 3 ? count + 2 * partial.cells : NULL};
}

void pt_partial_clear(const pt_reduction *r, pt_partial partial) {
    memset(partial.bytes, 0, (size_t)pt_partial_size(r, partial.cells));
    void *first = pt_partial_tally(r, partial, 0, 0).first;
    if (r->fold == PT_FOLD_MIN || r->fold == PT_FOLD_MAX)
        for (int64_t i = 0; i < partial.cells; i++)
            ((double *)first)[i] = r->fold == PT_FOLD_MIN ? INFINITY : -INFINITY;
    if (r->fold == PT_FOLD_WHOLE_MIN || r->fold == PT_FOLD_WHOLE_MAX)
        for (int64_t i = 0; i < partial.cells; i++)
            ((int64_t *)first)[i] = r->fold == PT_FOLD_WHOLE_MIN ? INT64_MAX : INT64_MIN;
}

void pt_partial_merge(const pt_kernels *kernels, const pt_reduction *r, pt_partial earlier, pt_partial later) {
    for (int half = 0; half < pt_reduction_halves(r); half++) {
        pt_tally into = pt_partial_tally(r, earlier, half, 0), from = pt_partial_tally(r, later, half, 0);
        kernels->merge(r->fold, &into, &from, earlier.cells);
    }
}

/* The exact sum, or the extreme. Extremes of uint64 are tallied with their top bit flipped, to compare as signed. */
static pt_int128 whole_value(const pt_reduction *r, pt_tally tally) {
    int64_t first = *(int64_t *)tally.first;
    if (r->fold == PT_FOLD_WHOLE_SUM) return first + *(int64_t *)tally.second * ((pt_int128)1 << 32);
    return r->type == PT_U64 ? (pt_int128)first - INT64_MIN : first;
}

static double real_value(const pt_reduction *r, pt_tally tally, int half) {
    double count = (double)*tally.count, scale = r->packed ? r->scale : 1, offset = r->packed && !half ? r->offset : 0;
    if (r->fold == PT_FOLD_MOMENTS)
        return *tally.count > r->ddof ? *(double *)tally.second / (count - (double)r->ddof) * scale * scale : NAN;
    double value = r->fold >= PT_FOLD_WHOLE_SUM ? (double)whole_value(r, tally) : *(double *)tally.first;
    if (r->statistic == PT_SUM) return r->divisor != 0 ? value / r->divisor : value * scale + count * offset;
    if (!*tally.count) return NAN;
    if (r->statistic == PT_MEAN) value /= count;
    return r->divisor != 0 ? value / r->divisor : r->packed ? value * scale + offset : value;
}

static bool finish_cell(const pt_reduction *r, pt_partial partial, int64_t at, uint8_t *cell, pt_error *err) {
    pt_tally tally = pt_partial_tally(r, partial, 0, at);
    size_t width = (size_t)pt_type_size(r->result_type);
    if (r->fold == PT_FOLD_WHOLE_SUM && *(int64_t *)tally.second == PT_HUGE)
        return pt_fail(err, PT_E_RANGE, "the sum overflows 64 bits; take the mean and the count");
    if (pt_type_is_whole(r->result_type)) {
        pt_int128 value = r->statistic == PT_PRESENT ? *tally.count : whole_value(r, tally);
        if (value < INT64_MIN || value > (r->result_type == PT_U64 ? UINT64_MAX : (uint64_t)INT64_MAX))
            return pt_fail(err, PT_E_RANGE, "the sum %.6g overflows %s; take the mean and the count", (double)value,
                           pt_type_name(r->result_type));
        memcpy(cell, &value, width);
        return true;
    }
    double value[2] = {real_value(r, tally, 0), 0};
    if (pt_reduction_halves(r) == 2) value[1] = real_value(r, pt_partial_tally(r, partial, 1, at), 1);
    if (r->fold == PT_FOLD_MOMENTS) value[0] = r->statistic == PT_STD ? sqrt(value[0] + value[1]) : value[0] + value[1];
    /* The sign of a NaN depends on the order of a processor's operands. */
    for (int half = 0; half < 2; half++) value[half] = isnan(value[half]) ? NAN : value[half];
    memcpy(cell, value, width);
    return true;
}

bool pt_partial_finish(const pt_reduction *r, pt_partial partial, uint8_t *result, pt_error *err) {
    for (int64_t i = 0; i < partial.cells; i++)
        if (!finish_cell(r, partial, i, result + i * pt_type_size(r->result_type), err)) return false;
    return true;
}
