/* What a footer's minima, maxima and counts say about a tile, as far as they can be trusted. */
#include <math.h>
#include <stdlib.h>

#include "drivers/format/parquet/table.h"

enum { OLD_MOST = 1, OLD_LEAST, NULLS, MOST = 5, LEAST, MOST_IS_EXACT, LEAST_IS_EXACT, NANS };
enum { TYPE_ORDER = 1, TOTAL_ORDER };

pt_type pt_pq_number_type(const pt_field *field) {
    if (*field->format != 'd') return pt_field_number_type(field);
    long digits = strtol(field->format + 2, NULL, 10);
    return digits <= 9 ? PT_I32 : digits <= 18 ? PT_I64 : PT_NO_TYPE;
}

static pt_wide highest(pt_type type) {
    return (pt_wide){
        .natural = type == PT_BOOL ? 1 : UINT64_MAX >> (64 - 8 * pt_type_size(type) + (pt_type_kind(type) == 'i'))};
}

static pt_wide lowest(pt_type type) {
    return (pt_wide){.natural = pt_type_kind(type) == 'i' ? ~highest(type).natural : 0};
}

static bool read_decimal(pt_bytes bytes, pt_wide *bound) {
    pt_int128 value = bytes.size && bytes.bytes[0] >> 7 ? -1 : 0;
    for (int64_t i = 0; i < bytes.size && value == (int64_t)value; i++) value = value * 256 + bytes.bytes[i];
    bound->whole = (int64_t)value;
    return bytes.size && value == bound->whole;
}

static bool read_bound(pt_bytes bytes, const pt_pq_leaf *leaf, pt_type type, pt_wide *bound) {
    if (pt_type_kind(type) == 'f') {
        if (bytes.size != pt_type_size(type)) return false;
        pt_widen_real(&bound->real, bytes.bytes, type, 0, 1);
        return true;
    }
    if (leaf->physical >= PT_PQ_BYTE_ARRAY) {
        if (!read_decimal(bytes, bound)) return false;
    } else {
        int size = leaf->physical == PT_PQ_INT32 ? 4 : leaf->physical == PT_PQ_INT64 ? 8 : 1;
        if (bytes.size != size || leaf->physical == PT_PQ_INT96) return false;
        pt_widen_whole(&bound->whole, bytes.bytes, pt_type_of(pt_type_kind(type) == 'i' ? 'i' : 'u', size), 1);
    }
    return pt_wide_at_most(lowest(type), *bound, type) && pt_wide_at_most(*bound, highest(type), type);
}

static int32_t read_count(const pt_pq_record *statistics, int id, int64_t most) {
    int64_t count = pt_pq_number(statistics, id, -1);
    return count >= 0 && count <= most ? (int32_t)count : -1;
}

pt_pq_statistics pt_pq_read_statistics(const pt_pq_record *statistics, const pt_pq_leaf *leaf, int order,
                                       int64_t rows) {
    pt_type type = leaf->depth == 1 ? pt_pq_number_type(leaf->path->field) : PT_NO_TYPE;
    pt_pq_statistics known = {.nulls = leaf->most_defined ? read_count(statistics, NULLS, rows) : 0};
    if (*leaf->path->field->format == 'n') known.nulls = (int32_t)rows;
    if (!type) return known;
    bool real = pt_type_kind(type) == 'f';
    if (real) known.nans = read_count(statistics, NANS, rows - pt_max(0, known.nulls));
    bool recent = (order == TYPE_ORDER || (order == TOTAL_ORDER && real)) && statistics->at[LEAST].type;
    /* Old writers compared everything as signed, and lost the extremes of reals behind a NaN. */
    if (!recent && (leaf->physical > PT_PQ_INT64 || pt_type_kind(type) == 'u')) return known;
    if (!read_bound(pt_pq_bytes(statistics, recent ? LEAST : OLD_LEAST), leaf, type, &known.least) ||
        !read_bound(pt_pq_bytes(statistics, recent ? MOST : OLD_MOST), leaf, type, &known.most) ||
        !pt_wide_at_most(known.least, known.most, type))
        return known;
    bool exact = pt_pq_number(statistics, LEAST_IS_EXACT, 1) && pt_pq_number(statistics, MOST_IS_EXACT, 1);
    known.bounds = exact ? PT_SUMMARY_EXACT : PT_SUMMARY_BOUNDS;
    if (real && known.least.real == 0) known.least.real = -0.0;
    if (real && known.most.real == 0) known.most.real = 0.0;
    return known;
}

/* A null integer reads as an end of its type that no value is known to reach. The type is widened where both are
 * reached, or may be. */
void pt_pq_choose_fill(pt_node *array) {
    pt_pq_array *own = array->native;
    pt_type type = array->type = pt_pq_number_type(&own->origin->column.field);
    pt_error never;
    if (pt_type_kind(type) == 'f' && pt_convert(array->fill.bytes, type, &(double){NAN}, PT_F64, 1, &never)) return;
    bool is_signed = pt_type_kind(type) == 'i', low = !is_signed, high = false, unknown = false;
    for (int64_t i = 0; i < own->table->edges.tiles; i++) {
        pt_pq_tile tile = pt_pq_tile_of(array, i);
        const pt_pq_statistics *known = &tile.chunks->statistics;
        own->marks = own->marks || known->nulls;
        unknown = unknown || (!known->bounds && known->nulls != tile.rows);
        low = low || (known->bounds && known->least.natural == lowest(type).natural);
        high = high || (known->bounds && known->most.natural == highest(type).natural);
    }
    if (!own->marks) return;
    int size = pt_type_size(type);
    bool crowded = type == PT_BOOL || (low && high) || unknown, widens = crowded && size < 8;
    if (widens) type = array->type = type == PT_BOOL ? PT_I8 : pt_type_of(pt_type_kind(type), 2 * size);
    pt_wide fill = pt_type_kind(type) == 'i' && (widens || !low) ? lowest(type) : highest(type);
    if (crowded && !widens) fill.natural = highest(type).natural - 2; /* less likely than either end */
    memcpy(array->fill.bytes, &fill, (size_t)pt_type_size(type));
}

pt_summary pt_pq_summary(const pt_node *array, int64_t tile, const pt_summary_recipe *recipe) {
    pt_pq_tile found = pt_pq_tile_of(array, tile);
    const pt_pq_statistics *known = &found.chunks->statistics;
    bool real = pt_type_kind(array->type) == 'f', counted = known->nulls >= 0 && known->nans >= 0;
    int32_t missing = (int32_t)(pt_max(0, known->nulls) + pt_max(0, known->nans));
    pt_summary summary = {known->least, known->most, .present = (int32_t)found.rows - missing, .kind = known->bounds};
    *(real ? &summary.nans : &summary.marked) = counted || missing ? missing : 1;
    if (!summary.present) {
        summary.least = summary.most = (pt_wide){0};
        summary.kind = PT_SUMMARY_EXACT;
        return summary;
    }
    pt_wide fill = {0};
    if (!real) pt_widen_whole(&fill.whole, array->fill.bytes, array->type, 1);
    bool may_hide = ((const pt_pq_array *)array->native)->marks && pt_wide_at_most(known->least, fill, array->type) &&
                    pt_wide_at_most(fill, known->most, array->type);
    if (may_hide) summary.marked = (int32_t)pt_max(1, summary.marked);
    bool sign_in_doubt = recipe->checked && real && known->least.real == 0;
    if (!counted || may_hide || sign_in_doubt) summary.kind = (pt_summary_kind)pt_min(summary.kind, PT_SUMMARY_BOUNDS);
    return summary;
}
