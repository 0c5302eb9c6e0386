/* What can be said of a box without its cells. */
#include <math.h>

#include "lib/condition/decode.h"

/* What a side of a comparison may be. */
typedef struct {
    bool present, missing;
    pt_number least, most;
} range;

static pt_number decode_wide(const pt_meaning *meaning, pt_wide stored) {
    char kind = pt_type_kind(meaning->stored.type);
    if (kind == 'f') return pt_decode_real(meaning, stored.real);
    return pt_decode_whole(meaning, kind == 'i' ? (pt_int128)stored.whole : (pt_int128)stored.natural);
}

static range range_of(const pt_meaning *meaning, const pt_summary *summary) {
    range anything = {true, true, {.real = -INFINITY}, {.real = INFINITY}};
    if (summary->kind == PT_SUMMARY_NONE) return anything;
    range known = {summary->present > 0, summary->nans > 0 || summary->marked > 0, .least = anything.least};
    if (!known.present) return known;
    pt_number a = decode_wide(meaning, summary->least), b = decode_wide(meaning, summary->most);
    unsigned order = pt_number_order(a, b);
    known.least = order == PT_GREATER ? b : a;
    known.most = order == PT_GREATER ? a : b;
    return order == PT_UNORDERED ? anything : known;
}

static unsigned possible_orders(const range *left, const range *right) {
    unsigned orders = left->missing || right->missing ? PT_UNORDERED : 0;
    if (!left->present || !right->present) return orders;
    unsigned lowest = pt_number_order(left->least, right->most), highest = pt_number_order(left->most, right->least);
    return orders | lowest | highest | (lowest == PT_LESS && highest == PT_GREATER ? PT_EQUAL : 0);
}

void pt_condition_judge(const pt_condition *condition, const pt_summary *summaries, pt_knowledge *known) {
    for (int i = 0; i < condition->count; i++) {
        const pt_comparison *c = &condition->comparisons[i];
        range left = range_of(&condition->meanings[c->left], &summaries[c->left]);
        range right = c->right == PT_LITERAL ? (range){true, false, c->literal, c->literal}
                                             : range_of(&condition->meanings[c->right], &summaries[c->right]);
        unsigned orders = possible_orders(&left, &right);
        if (c->left == c->right) orders &= PT_EQUAL | PT_UNORDERED;
        known->holds |= (uint64_t) !(orders & ~c->accepts) << i;
        known->fails |= (uint64_t) !(orders & c->accepts) << i;
    }
}

void pt_condition_narrow(const pt_condition *condition, pt_knowledge known, pt_formula *rest) {
    /* A stack of the parts so far, with where their steps start. */
    pt_verdict verdicts[PT_MAX_COMPARISONS] = {PT_UNDECIDED};
    int starts[PT_MAX_COMPARISONS] = {0}, depth = 0;
    const pt_formula *whole = &condition->formula;
    rest->count = 0;
    for (const int8_t *step = whole->steps; step < whole->steps + whole->count; step++) {
        if (*step >= 0) {
            int top = depth++;
            starts[top] = rest->count;
            verdicts[top] = known.fails >> *step & 1 ? PT_NEVER : known.holds >> *step & 1 ? PT_ALWAYS : PT_UNDECIDED;
            if (verdicts[top] == PT_UNDECIDED) rest->steps[rest->count++] = *step;
            continue;
        }
        int top = --depth - 1;
        pt_verdict left = verdicts[top], right = verdicts[top + 1], decisive = *step == PT_AND ? PT_NEVER : PT_ALWAYS;
        if (left == decisive || right == decisive) {
            verdicts[top] = decisive;
            rest->count = starts[top];
        } else if (left != PT_UNDECIDED) {
            verdicts[top] = right;
        } else if (right == PT_UNDECIDED) {
            rest->steps[rest->count++] = *step;
        }
    }
    rest->verdict = *verdicts;
    rest->operands = 0;
    for (const int8_t *step = rest->steps; step < rest->steps + rest->count; step++) {
        if (*step < 0) continue;
        const pt_comparison *c = &condition->comparisons[*step];
        rest->operands |= 1U << c->left | (c->right == PT_LITERAL ? 0 : 1U << c->right);
    }
}
