/* The least and the greatest value of a chunk, in the order of its type. */
#include "drivers/format/parquet/write/internal.h"
#include "lib/base/utf8.h"

static bool is_float(const pt_pqw_element *element) {
    return element->physical == PT_PQ_FLOAT || element->physical == PT_PQ_DOUBLE || element->logical == PT_PQW_HALF;
}

/* Numbers are compared as unsigned keys: `flip` turns the sign bit, and `negative` the rest of a negative float. */
typedef struct {
    uint64_t sign, flip, negative, infinity;
} ordering;

static ordering ordering_of(const pt_pqw_element *element) {
    int64_t width = pt_max(1, element->width);
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    if (!is_float(element)) return (ordering){sign, element->is_unsigned ? 0 : sign, 0, UINT64_MAX};
    return (ordering){sign, sign, sign - 1, width == 2 ? 0x7C00 : width == 4 ? 0x7F800000 : UINT64_C(0x7FF) << 52};
}

static inline uint64_t key_of(ordering order, uint64_t bits) {
    return bits ^ order.flip ^ (bits & order.sign ? order.negative : 0);
}

static void set_number(pt_pqw_bound *bound, ordering order, uint64_t key, int64_t width) {
    pt_store64(bound->bytes, key ^ order.flip ^ (key & order.sign ? 0 : order.negative));
    bound->size = (int32_t)width;
}

static inline void bound_numbers(pt_pqw_bounds *bounds, ordering order, const uint8_t *values, int64_t count,
                                 int64_t width) {
    uint64_t low = bounds->known ? key_of(order, pt_load64(bounds->low.bytes)) : UINT64_MAX;
    uint64_t high = bounds->known ? key_of(order, pt_load64(bounds->high.bytes)) : 0;
    int64_t nans = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, values + i * width, (size_t)width);
        uint64_t key = key_of(order, bits);
        bool is_nan = (bits & order.negative) > order.infinity;
        nans += is_nan;
        low = !is_nan && key < low ? key : low;
        high = !is_nan && key > high ? key : high;
    }
    bounds->nans += nans;
    if (!(bounds->known = low <= high)) return;
    set_number(&bounds->low, order, low, width);
    set_number(&bounds->high, order, high, width);
}

/* `flip` is for the first byte. Values that are the same up to the cut count as equal. */
static int compare(pt_bytes value, const pt_pqw_bound *bound, uint8_t flip) {
    int64_t common = pt_min(value.size, bound->size);
    int order = common ? (*value.bytes ^ flip) - (*bound->bytes ^ flip) : 0;
    if (!order) order = memcmp(value.bytes, bound->bytes, (size_t)common);
    return order ? order : pt_compare(pt_min(value.size, PT_PQW_LONGEST_BOUND + 1), bound->size + bound->is_cut);
}

static void set_bytes(pt_pqw_bound *bound, pt_bytes value) {
    bound->size = (int32_t)pt_min(value.size, PT_PQW_LONGEST_BOUND);
    bound->is_cut = value.size > bound->size;
    memcpy(bound->bytes, value.bytes, (size_t)bound->size);
}

static void bound_bytes(pt_pqw_bounds *bounds, pt_bytes value, uint8_t flip) {
    if (!bounds->known || compare(value, &bounds->low, flip) < 0) set_bytes(&bounds->low, value);
    if (!bounds->known || compare(value, &bounds->high, flip) > 0) set_bytes(&bounds->high, value);
    bounds->known = true;
}

void pt_pqw_bound_bytes(pt_pqw_bounds *bounds, pt_bytes value) {
    bound_bytes(bounds, value, 0);
}

void pt_pqw_bound_values(pt_pqw_bounds *bounds, const pt_pqw_element *element, const uint8_t *values, int64_t count) {
    int64_t width = element->width;
    if (element->physical == PT_PQ_FIXED_BYTES && !is_float(element))
        for (int64_t i = 0; i < count; i++)
            bound_bytes(bounds, (pt_bytes){values + i * width, width}, element->logical == PT_PQW_DECIMAL ? 128 : 0);
    else if (width == 8)
        bound_numbers(bounds, ordering_of(element), values, count, 8);
    else if (width == 4)
        bound_numbers(bounds, ordering_of(element), values, count, 4);
    else
        bound_numbers(bounds, ordering_of(element), values, count, 2);
}

/* Readers take bounds of text for UTF-8, so a cut one loses its last character, which may be incomplete. */
static void drop_character(pt_pqw_bound *bound) {
    while (bound->size > 0 && pt_utf8_continues(bound->bytes[--bound->size])) continue;
}

/* To something above all that starts with it. False where there is none. */
static bool raise_bound(pt_pqw_bound *bound, bool is_text) {
    for (; bound->size > 0; is_text ? drop_character(bound) : (void)bound->size--) {
        uint8_t *last = &bound->bytes[bound->size - 1];
        if (is_text ? *last == 0x7F || *last >= 0xBF : *last == 0xFF) continue;
        ++*last;
        return true;
    }
    return false;
}

void pt_pqw_bounds_finish(pt_pqw_bounds *bounds, const pt_pqw_element *element) {
    if (is_float(element)) { /* a zero stands for both */
        uint64_t sign = ordering_of(element).sign;
        if (pt_load64(bounds->low.bytes) == 0) pt_store64(bounds->low.bytes, sign);
        if (pt_load64(bounds->high.bytes) == sign) pt_store64(bounds->high.bytes, 0);
    } else {
        bounds->nans = -1;
    }
    bool is_text = element->logical == PT_PQW_STRING || element->logical == PT_PQW_JSON;
    if (is_text && bounds->low.is_cut) drop_character(&bounds->low);
    if (is_text && bounds->high.is_cut) drop_character(&bounds->high);
    if (element->unordered || element->width > PT_PQW_LONGEST_BOUND ||
        (bounds->high.is_cut && !raise_bound(&bounds->high, is_text)))
        bounds->known = false;
}
