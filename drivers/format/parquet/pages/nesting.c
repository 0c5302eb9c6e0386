/* From levels to offsets and validity, 64 levels at a time. A level is a slot of a field where it starts an item of the
 * list around it, or a row. So a list's items are the slots of its child. */
#include "drivers/format/parquet/pages/internal.h"

typedef struct {
    _Alignas(64) uint64_t words[PT_PQ_WORDS];
} mask;

static void set_first(uint64_t *words, int64_t count) {
    memset(words, 255, (size_t)(count / 64 * 8));
    if (count % 64) words[count / 64] = ((uint64_t)1 << count % 64) - 1;
}

bool pt_pq_add_bits(pt_pq_work *work, const pt_pq_builder *array, pt_pq_buffer *bitmap, int64_t at,
                    const uint64_t *bits, int64_t count) {
    if (!pt_pq_buffer_fit(work, bitmap, pt_divide_up(at + count, 8), pt_divide_up(array->most_length, 8))) return false;
    uint64_t *to = (uint64_t *)bitmap->bytes + at / 64;
    int used = (int)(at % 64);
    uint64_t carried = used ? *to : 0;
    for (int64_t w = 0; count > 0; w++, count -= 64) {
        uint64_t word = (bits ? bits[w] : UINT64_MAX) & UINT64_MAX >> (64 - pt_min(count, 64));
        *to++ = carried | word << used;
        carried = word >> 1 >> (63 - used);
    }
    *to = carried;
    return true;
}

/* There is no bitmap until the first null. */
static bool add_validity(pt_pq_work *work, pt_pq_builder *array, const pt_pq_slots *slots) {
    bool full = slots->present == slots->count;
    if (!array->optional || (full && !array->nulls)) return true;
    if (!array->nulls && !pt_pq_add_bits(work, array, &array->validity, 0, NULL, array->length)) return false;
    array->nulls += slots->count - slots->present;
    return pt_pq_add_bits(work, array, &array->validity, array->length, full ? NULL : slots->valid, slots->count);
}

/* A list can only go on from a level at which it has an item, to another. */
static bool goes_on_soundly(pt_pq_builder *list, const mask *inside, const mask *deeper, const mask *filled,
                            int64_t count) {
    uint64_t unsound = inside->words[0] & ~deeper->words[0] &
                       ~(filled->words[0] & (filled->words[0] << 1 | (uint64_t)list->has_items));
    for (int64_t w = 1; w < pt_divide_up(count, 64); w++)
        unsound |= inside->words[w] & ~deeper->words[w] &
                   ~(filled->words[w] & (filled->words[w] << 1 | filled->words[w - 1] >> 63));
    list->has_items = filled->words[(count - 1) / 64] >> (count - 1) % 64 & 1;
    return !unsound;
}

/* The bits past the batch are clear. Without levels, all others are set. */
static void mark(const pt_pq_loops *loops, mask *marks, const uint8_t *levels, int64_t count, int least) {
    if (levels)
        loops->at_least(marks->words, levels, pt_divide_up(count, 64), least);
    else
        set_first(marks->words, count);
    if (count % 64) marks->words[count / 64] &= ((uint64_t)1 << count % 64) - 1;
}

static bool nest_flat(pt_pq_work *work, const pt_pq_leaf *leaf, pt_pq_builder *arrays, int64_t count,
                      pt_pq_slots *slots) {
    slots->count = slots->present = count;
    for (int i = 0; i < leaf->depth; i++) {
        if (!add_validity(work, &arrays[i], slots)) return false;
        if (i < leaf->depth - 1) arrays[i].length += count;
    }
    return true;
}

bool pt_pq_nest(pt_pq_work *work, const pt_pq_leaf *leaf, pt_pq_builder *arrays, const uint8_t *repeated,
                const uint8_t *defined, int64_t count, pt_pq_slots *slots) {
    if (!repeated && !defined) return nest_flat(work, leaf, arrays, count, slots);
    const pt_pq_loops *loops = work->loops;
    int64_t words = pt_divide_up(count, 64);
    mask masks[4], filled, valid;
    mask *places = &masks[0], *items = &masks[1], *inside = &masks[2], *deeper = &masks[3];
    memset(inside, 0, sizeof *inside);
    if (repeated) mark(loops, inside, repeated, count, 1);
    mark(loops, &filled, NULL, count, 0);
    slots->count = loops->without(places->words, filled.words, inside->words, words);
    if (slots->count > arrays->most_length - arrays->length)
        return pt_pq_damaged(work, "it has more rows than its row group");
    for (int i = 0, known = 0; i < leaf->depth; i++) {
        const pt_pq_step *step = &leaf->path[i];
        pt_pq_builder *array = &arrays[i];
        if (step->defined > known) mark(loops, &filled, defined, count, known = step->defined);
        slots->present = loops->without(valid.words, filled.words, inside->words, words);
        if (slots->present < slots->count) loops->extract(slots->valid, valid.words, places->words, words);
        if (!add_validity(work, array, slots)) return false;
        if (i == leaf->depth - 1) break;
        array->length += slots->count;
        if (!step->repetition) continue;
        mark(loops, &filled, defined, count, known = step->defined + 1);
        mark(loops, deeper, repeated, count, step->repetition + 1);
        if (!goes_on_soundly(array, inside, deeper, &filled, count))
            return pt_pq_damaged(work, "its levels continue a list that has not begun");
        if (!pt_pq_buffer_fit(work, &array->cells, 8 * (array->length + 1), pt_times(8, array->most_length + 1)))
            return false;
        int64_t *offsets = (int64_t *)array->cells.bytes + array->length - slots->count;
        slots->count = loops->without(items->words, filled.words, deeper->words, words);
        loops->offsets(offsets, places->words, items->words, words, array->items);
        array->items += slots->count;
        mask *free_places = places, *free_inside = inside;
        places = items, items = free_places;
        inside = deeper, deeper = free_inside;
    }
    return true;
}
