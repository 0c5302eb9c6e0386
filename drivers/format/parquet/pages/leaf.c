/* Physical values become the cells of the leaf's type, with gaps for its nulls. */
#include "drivers/format/parquet/pages/internal.h"
#include "lib/base/utf8.h"

bool pt_pq_target_of(const pt_pq_leaf *leaf, pt_type type, pt_pq_target *target, pt_error *err) {
    const pt_field *field = leaf->path[leaf->depth - 1].field;
    char kind = field->format[0];
    pt_pq_physical physical = leaf->physical;
    pt_form form = pt_field_form(field);
    int64_t width = type ? pt_type_size(type) : form.kind == PT_FORM_FIXED ? form.width : 0;
    bool real = type ? !pt_type_is_whole(type) : strchr("efg", kind) != NULL;
    bool of_bytes = physical == PT_PQ_BYTE_ARRAY || physical == PT_PQ_FIXED_BYTES;
    bool whole = physical == PT_PQ_BOOLEAN || physical == PT_PQ_INT32 || physical == PT_PQ_INT64;
    bool ok = width > 0;
    *target = (pt_pq_target){PT_PQ_TO_SAME, width, .is_unsigned = strchr("bCSIL", kind) != NULL};
    if (kind == 'n') {
        target->conversion = PT_PQ_TO_NOTHING;
        ok = true;
    } else if (kind == 'b' && !type) {
        target->conversion = PT_PQ_TO_BITS;
        ok = physical == PT_PQ_BOOLEAN;
    } else if (kind == 'U' || kind == 'Z') {
        target->conversion = kind == 'U' ? PT_PQ_TO_TEXT : PT_PQ_TO_BINARY;
        ok = physical == PT_PQ_BYTE_ARRAY && !type;
    } else if (kind == 'd' && of_bytes) {
        target->conversion = PT_PQ_TO_DECIMAL;
        ok &= !real;
    } else if (physical == PT_PQ_INT96) {
        target->conversion = PT_PQ_TO_TIME;
        ok = width == 8 && !real;
    } else if (whole) {
        target->conversion = width == pt_pq_value_width(leaf) ? PT_PQ_TO_SAME : PT_PQ_TO_INTEGER;
        ok &= !real && width <= 32;
    } else {
        ok &= width == pt_pq_value_width(leaf) && physical != PT_PQ_BYTE_ARRAY;
    }
    return (ok && pt_pq_value_width(leaf) > 0) ||
           pt_fail(err, PT_E_UNSUPPORTED, "its physical type %d cannot be read as '%s'", physical,
                   type ? pt_type_name(type) : field->format);
}

static inline void resize_each(uint8_t *restrict to, int64_t width, const uint8_t *restrict from, int64_t from_width,
                               bool is_unsigned, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t value = from_width == 1   ? from[i]
                        : from_width == 8 ? (int64_t)pt_load64(from + 8 * i)
                        : is_unsigned     ? (int64_t)pt_load32(from + 4 * i)
                                          : (int32_t)pt_load32(from + 4 * i);
        int64_t words[4] = {value, value >> 63, value >> 63, value >> 63};
        memcpy(to + i * width, words, (size_t)width);
    }
}

static void resize_integers(uint8_t *to, const pt_pq_target *target, const uint8_t *from, int64_t from_width,
                            int64_t count) {
    switch (target->width) {
    case 1: resize_each(to, 1, from, from_width, target->is_unsigned, count); break;
    case 2: resize_each(to, 2, from, from_width, target->is_unsigned, count); break;
    case 8: resize_each(to, 8, from, from_width, target->is_unsigned, count); break;
    case 16: resize_each(to, 16, from, from_width, target->is_unsigned, count); break;
    default: resize_each(to, target->width, from, from_width, target->is_unsigned, count);
    }
}

/* Nanoseconds of the day, and then the Julian day. Years beyond 1677 to 2262 wrap, as they do in Arrow. */
static void convert_times(uint8_t *to, const uint8_t *from, int64_t count) {
    const uint64_t day = 86400 * UINT64_C(1000000000), epoch = 2440588;
    for (int64_t i = 0; i < count; i++, from += 12)
        pt_store64(to + 8 * i, (pt_load32(from + 8) - epoch) * day + pt_load64(from));
}

static bool convert_decimal(uint8_t *to, int64_t width, pt_bytes from) {
    if (!from.size) return false;
    int64_t kept = pt_min(from.size, width);
    uint8_t sign = from.bytes[from.size - kept] >> 7 ? 255 : 0;
    for (int64_t i = 0; i < from.size - kept; i++)
        if (from.bytes[i] != sign) return false;
    for (int64_t i = 0; i < width; i += 8) pt_store64(to + i, sign ? UINT64_MAX : 0);
    int64_t i = 0;
    for (; i + 8 <= kept; i += 8) pt_store64(to + i, __builtin_bswap64(pt_load64(from.bytes + from.size - 8 - i)));
    for (; i < kept; i++) to[i] = from.bytes[from.size - 1 - i];
    return true;
}

static bool convert(pt_pq_work *work, const pt_pq_values *values, const pt_pq_target *target, uint8_t *to,
                    const uint8_t *from, int64_t count) {
    if (target->conversion == PT_PQ_TO_INTEGER) resize_integers(to, target, from, values->width, count);
    if (target->conversion == PT_PQ_TO_TIME) convert_times(to, from, count);
    for (int64_t i = 0; target->conversion == PT_PQ_TO_DECIMAL && i < count; i++) {
        pt_bytes value = values->physical == PT_PQ_BYTE_ARRAY ? ((const pt_bytes *)from)[i]
                                                              : (pt_bytes){from + i * values->width, values->width};
        if (!convert_decimal(to + i * target->width, target->width, value))
            return pt_pq_damaged(work, "it has a decimal that is empty, or too large for its precision");
    }
    return true;
}

bool pt_pq_check_text(pt_pq_work *work, const pt_bytes *texts, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!pt_is_utf8(texts[i].bytes, texts[i].size))
            return pt_pq_damaged(work, "it has a string that is not valid UTF-8");
    return true;
}

/* Texts are valid where they are so end to end, and none starts inside a character. */
static bool check_joined_text(pt_pq_work *work, const uint8_t *bytes, const int64_t *offsets, int64_t count) {
    return pt_are_utf8(bytes, offsets, count) || pt_pq_damaged(work, "it has a string that is not valid UTF-8");
}

/* Short values are copied as 32 bytes, where that many can be read. */
static bool add_arrays(pt_pq_work *work, const pt_pq_values *values, bool is_text, const pt_pq_slots *slots,
                       const pt_bytes *views, pt_pq_builder *array) {
    int64_t end = array->items, at = array->items;
    const uint8_t *readable = slots->present ? views->bytes : NULL;
    for (int64_t i = 0; i < slots->present; i++) {
        end += views[i].size;
        readable = (uintptr_t)views[i].bytes > (uintptr_t)readable ? views[i].bytes : readable;
    }
    if (!pt_pq_buffer_fit(work, &array->bytes, end, PT_HUGE) ||
        !pt_pq_buffer_fit(work, &array->cells, 8 * (array->length + slots->count + 1),
                          pt_times(8, array->most_length + 1)))
        return false;
    int64_t *offsets = (int64_t *)array->cells.bytes + array->length;
    uint8_t *bytes = array->bytes.bytes;
    bool full = slots->present == slots->count;
    for (int64_t i = 0, count = slots->count; i < count; i++) {
        offsets[i] = at;
        if (!full && !(slots->valid[i >> 6] >> (i & 63) & 1)) continue;
        pt_bytes view = *views++;
        if (view.size <= 32 && readable - view.bytes >= 32)
            memcpy(bytes + at, view.bytes, 32);
        else
            memcpy(bytes + at, view.bytes, (size_t)view.size);
        at += view.size;
    }
    offsets[slots->count] = array->items = end;
    return !is_text || values->encoding == PT_PQ_PAGE_DICTIONARY ||
           check_joined_text(work, bytes, offsets, slots->count);
}

static bool add_booleans(pt_pq_work *work, const pt_pq_slots *slots, uint8_t *booleans, pt_pq_builder *array) {
    uint64_t bits[PT_PQ_WORDS];
    if (slots->present < slots->count) work->loops->spread(booleans, slots->valid, slots->count, slots->present, 1, 0);
    work->loops->at_least(bits, booleans, pt_divide_up(slots->count, 64), 1);
    return pt_pq_add_bits(work, array, &array->cells, array->length, bits, slots->count);
}

bool pt_pq_add_values(pt_pq_work *work, pt_pq_values *values, const pt_pq_target *target, const pt_pq_slots *slots,
                      pt_pq_scratch *staged, pt_pq_builder *array) {
    pt_pq_conversion conversion = target->conversion;
    int64_t width = target->width, present = conversion == PT_PQ_TO_NOTHING ? 0 : slots->present;
    if (conversion != PT_PQ_TO_SAME && (!pt_pq_scratch_fit(work, staged, slots->count * values->width) ||
                                        !pt_pq_values_next(work, values, staged->bytes, present)))
        return false;
    if (conversion == PT_PQ_TO_BITS) return add_booleans(work, slots, staged->bytes, array);
    if (conversion == PT_PQ_TO_BINARY || conversion == PT_PQ_TO_TEXT)
        return add_arrays(work, values, conversion == PT_PQ_TO_TEXT, slots, (const pt_bytes *)staged->bytes, array);
    if (!width) return true;
    if (!pt_pq_buffer_fit(work, &array->cells, pt_times(array->length + slots->count, width),
                          pt_times(array->most_length, width)))
        return false;
    uint8_t *to = array->cells.bytes + array->length * width;
    if (conversion == PT_PQ_TO_NOTHING) {
        for (int64_t i = 0; i < slots->count; i++) memcpy(to + i * width, &target->null, (size_t)width);
        return true;
    }
    if (!(conversion == PT_PQ_TO_SAME ? pt_pq_values_next(work, values, to, present)
                                      : convert(work, values, target, to, staged->bytes, present)))
        return false;
    if (present < slots->count) work->loops->spread(to, slots->valid, slots->count, present, width, target->null);
    return true;
}
