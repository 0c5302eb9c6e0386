#include "lib/condition/decode.h"

#include <math.h>

static unsigned order_of(bool less, bool equal) {
    return less ? PT_LESS : equal ? PT_EQUAL : PT_GREATER;
}

unsigned pt_number_order(pt_number a, pt_number b) {
    if (isnan(a.real) || isnan(b.real)) return PT_UNORDERED;
    /* Rounding keeps the order. Where it makes a tie with a whole number, the real one is whole too. */
    if (a.real != b.real || (!a.is_whole && !b.is_whole)) return order_of(a.real < b.real, a.real == b.real);
    pt_int128 left = a.is_whole ? a.whole : (pt_int128)a.real, right = b.is_whole ? b.whole : (pt_int128)b.real;
    return order_of(left < right, left == right);
}

static void unpack(const pt_meaning *meaning, double *reals, int64_t count) {
    if (!meaning->stored.packed) return;
    double scale = meaning->stored.scale, offset = meaning->stored.offset, divisor = meaning->stored.divisor;
    if (divisor != 0)
        for (int64_t i = 0; i < count; i++) reals[i] /= divisor;
    else if (meaning->decoded == PT_F32)
        for (int64_t i = 0; i < count; i++) reals[i] = (float)reals[i] * (float)scale + (float)offset;
    else
        for (int64_t i = 0; i < count; i++) reals[i] = reals[i] * scale + offset;
}

void pt_decode_reals(const pt_meaning *meaning, const uint8_t *cells, int64_t count, double *reals) {
    const pt_reduction *stored = &meaning->stored;
    pt_widen_real(reals, cells, stored->type, 0, count);
    for (const pt_value *marker = stored->marker; marker < stored->marker + stored->markers; marker++) {
        double real;
        pt_widen_real(&real, marker->bytes, stored->type, 0, 1);
        if (stored->type == PT_I64 || stored->type == PT_U64)
            for (int64_t i = 0; i < count; i++)
                reals[i] = pt_load64(cells + 8 * i) == pt_load64(marker) ? NAN : reals[i];
        else
            for (int64_t i = 0; i < count; i++) reals[i] = reals[i] == real ? NAN : reals[i];
    }
    unpack(meaning, reals, count);
}

pt_number pt_decode_real(const pt_meaning *meaning, double stored) {
    unpack(meaning, &stored, 1);
    return (pt_number){.real = stored};
}

pt_number pt_decode_whole(const pt_meaning *meaning, pt_int128 stored) {
    if (pt_type_is_whole(meaning->decoded)) return (pt_number){stored, (double)stored, true};
    return pt_decode_real(meaning, (double)stored);
}

/* Places number a type's values in ascending order. A float's is its bits, with those of a negative one turned round,
 * which puts NaN beyond both infinities. */
static pt_number number_at(const pt_meaning *meaning, pt_int128 place) {
    pt_type type = meaning->stored.type;
    if (pt_type_is_whole(type)) return pt_decode_whole(meaning, place);
    uint64_t bits = (uint64_t)place ^ (place < 0 ? UINT64_MAX >> (65 - 8 * pt_type_size(type)) : 0);
    double real;
    pt_widen_real(&real, &bits, type, 0, 1);
    return pt_decode_real(meaning, real);
}

static void find_all_places(const pt_meaning *meaning, pt_int128 *first, pt_int128 *last) {
    pt_type type = meaning->stored.type;
    char kind = pt_type_kind(type);
    int bits = 8 * pt_type_size(type) - (kind == 'i' || kind == 'f');
    *last = ((pt_int128)1 << bits) - 1;
    if (kind == 'f') {
        *last -= ((pt_int128)1 << pt_mantissa_bits(type)) - 1;
        if (isnan(number_at(meaning, *last).real)) --*last; /* infinity, scaled by 0 */
    }
    *first = kind == 'i' || kind == 'f' ? -1 - *last : 0;
}

/* The first place from `low` whose number does not stand to the literal in one of `orders`. */
static pt_int128 pass_over(const pt_meaning *meaning, pt_number literal, unsigned orders, pt_int128 low,
                           pt_int128 end) {
    while (low < end) {
        pt_int128 middle = low + (end - low) / 2;
        if (pt_number_order(number_at(meaning, middle), literal) & orders)
            low = middle + 1;
        else
            end = middle;
    }
    return low;
}

/* As in NumPy 2, a literal takes the type of the floats that it meets. */
static pt_number literal_for(pt_type type, pt_number literal) {
    if (pt_type_is_whole(type)) return literal;
    pt_value narrow;
    pt_error never;
    if (pt_convert(narrow.bytes, type, &literal.real, PT_F64, 1, &never))
        pt_widen_real(&literal.real, narrow.bytes, type, 0, 1);
    return (pt_number){.real = literal.real};
}

void pt_condition_bind(pt_condition *condition) {
    for (pt_comparison *c = condition->comparisons; c < condition->comparisons + condition->count; c++) {
        if (c->right != PT_LITERAL) continue;
        const pt_meaning *meaning = &condition->meanings[c->left];
        c->literal = literal_for(meaning->decoded, c->literal);
        unsigned inside = c->accepts & PT_UNORDERED ? c->accepts ^ PT_ANY_ORDER : c->accepts;
        unsigned lowest = meaning->stored.packed && meaning->stored.scale < 0 ? PT_GREATER : PT_LESS;
        unsigned before = inside & lowest ? 0 : (lowest | PT_EQUAL) & ~inside;
        find_all_places(meaning, &c->first, &c->last);
        c->first = pass_over(meaning, c->literal, before, c->first, c->last + 1);
        c->last = pass_over(meaning, c->literal, inside, c->first, c->last + 1) - 1;
    }
}
