/* Works out a formula a strip of cells at a time, in loops that the compiler vectorises. */
#include <math.h>

#include "lib/condition/decode.h"

enum { STRIP = 1024, WIDEST = 8 };

#define FOR_WIDTH(width, loop)                                                                                         \
    switch (width) {                                                                                                   \
    case 1: loop(uint8_t, int8_t) break;                                                                               \
    case 2: loop(uint16_t, int16_t) break;                                                                             \
    case 4: loop(uint32_t, int32_t) break;                                                                             \
    default: loop(uint64_t, int64_t) break;                                                                            \
    }

#define IN_RANGE(word, signed_word)                                                                                    \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        word bits;                                                                                                     \
        memcpy(&bits, cells + i * PT_SIZEOF(word), sizeof bits);                                                       \
        word place = bits ^ ((word)((signed_word)bits >> (8 * sizeof bits - 1)) & (word)magnitude);                    \
        out[i] = ((word)(place - (word)first) <= (word)span) ^ outside;                                                \
    }

#define UNLESS_MARKED(word, signed_word)                                                                               \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        word bits;                                                                                                     \
        memcpy(&bits, cells + i * PT_SIZEOF(word), sizeof bits);                                                       \
        out[i] = (bits ^ (word)marker) & (word)telling ? out[i] : outside;                                             \
    }

/* On the stored bits, which need no unpacking. */
static void compare_with_literal(const pt_comparison *c, const pt_reduction *stored, const uint8_t *restrict cells,
                                 int64_t count, uint8_t *restrict out) {
    int width = pt_type_size(stored->type);
    uint8_t outside = (c->accepts & PT_UNORDERED) != 0;
    if (c->last < c->first) {
        memset(out, outside, (size_t)count);
        return;
    }
    uint64_t all = UINT64_MAX >> (64 - 8 * width), magnitude = pt_type_is_whole(stored->type) ? 0 : all >> 1;
    uint64_t first = (uint64_t)c->first, span = (uint64_t)(c->last - c->first);
    FOR_WIDTH(width, IN_RANGE)
    for (int m = 0; m < stored->markers; m++) {
        uint64_t marker = pt_load64(stored->marker[m].bytes) & all;
        uint64_t telling = magnitude && !(marker & magnitude) ? magnitude : all; /* a zero has either sign */
        FOR_WIDTH(width, UNLESS_MARKED)
    }
}

static pt_number exact_number(const pt_meaning *meaning, const uint8_t *cells, const double *reals, int64_t i) {
    if (!pt_meaning_is_wide(meaning) || isnan(reals[i])) return (pt_number){.real = reals[i]};
    uint64_t bits = pt_load64(cells + 8 * i);
    return (pt_number){meaning->decoded == PT_U64 ? (pt_int128)bits : (pt_int128)(int64_t)bits, reals[i], true};
}

#define EACH_PAIR(test)                                                                                                \
    for (int64_t i = 0; i < count; i++) out[i] = (left[i] test right[i]) ^ outside;                                    \
    break

static void compare_arrays(const pt_condition *condition, const pt_comparison *c, const uint8_t *const *cells,
                           int64_t count, uint8_t *restrict out) {
    const pt_meaning *a = &condition->meanings[c->left], *b = &condition->meanings[c->right];
    double left[STRIP], right[STRIP];
    pt_decode_reals(a, cells[c->left], count, left);
    pt_decode_reals(b, cells[c->right], count, right);
    uint8_t outside = (c->accepts & PT_UNORDERED) != 0;
    switch (outside ? c->accepts ^ PT_ANY_ORDER : c->accepts) {
    case PT_LESS: EACH_PAIR(<);
    case PT_LESS | PT_EQUAL: EACH_PAIR(<=);
    case PT_GREATER: EACH_PAIR(>);
    case PT_GREATER | PT_EQUAL: EACH_PAIR(>=);
    default: EACH_PAIR(==);
    }
    if (!pt_meaning_is_wide(a) && !pt_meaning_is_wide(b)) return;
    for (int64_t i = 0; i < count; i++) {
        if (left[i] != right[i] || fabs(left[i]) < 0x1p53) continue; /* rounding only makes false ties */
        unsigned order =
            pt_number_order(exact_number(a, cells[c->left], left, i), exact_number(b, cells[c->right], right, i));
        out[i] = (order & c->accepts) != 0;
    }
}

void pt_condition_observe(const pt_condition *condition, int operand, const uint8_t *cells, int64_t count,
                          pt_knowledge *known) {
    const pt_reduction *stored = &condition->meanings[operand].stored;
    for (int i = 0; i < condition->count; i++) {
        const pt_comparison *c = &condition->comparisons[i];
        if (c->left != operand || c->right != PT_LITERAL) continue;
        bool held = false, failed = false;
        for (int64_t done = 0; done < count && !(held && failed); done += STRIP) {
            uint8_t out[STRIP];
            int64_t some = pt_min(STRIP, count - done);
            compare_with_literal(c, stored, cells + done * pt_type_size(stored->type), some, out);
            held = held || memchr(out, 1, (size_t)some);
            failed = failed || memchr(out, 0, (size_t)some);
        }
        known->holds |= (uint64_t)!failed << i;
        known->fails |= (uint64_t)!held << i;
    }
}

static void join(int step, uint8_t *restrict into, const uint8_t *restrict other, int64_t count) {
    if (step == PT_AND)
        for (int64_t i = 0; i < count; i++) into[i] &= other[i];
    else
        for (int64_t i = 0; i < count; i++) into[i] |= other[i];
}

/* The result is the stack's first strip. */
static void run_steps(const pt_condition *condition, const pt_formula *formula, const uint8_t *const *cells,
                      int64_t count, uint8_t (*stack)[STRIP]) {
    for (const int8_t *step = formula->steps; step < formula->steps + formula->count; step++) {
        if (*step < 0) {
            stack--;
            join(*step, stack[-1], stack[0], count);
            continue;
        }
        const pt_comparison *c = &condition->comparisons[*step];
        if (c->right == PT_LITERAL)
            compare_with_literal(c, &condition->meanings[c->left].stored, cells[c->left], count, *stack++);
        else
            compare_arrays(condition, c, cells, count, *stack++);
    }
}

/* A walk over a box in the order of the mask, for all operands at once. Its first axis is the fastest. */
typedef struct {
    int64_t length, stride[PT_MAX_OPERANDS];
} axis;

typedef struct {
    int ndim;
    axis axes[PT_MAX_DIMS];
    int64_t cells;
} walk;

static bool continues(const axis *inner, const axis *outer) {
    for (int k = 0; k < PT_MAX_OPERANDS; k++)
        if (outer->stride[k] != inner->stride[k] * inner->length) return false;
    return true;
}

static void plan_walk(walk *w, const pt_region *operands, unsigned used, const pt_box *box) {
    *w = (walk){.axes = {{1, {1}}}, .cells = pt_box_cells(box)};
    int count = 0;
    for (int d = 0; d < box->ndim; d++) {
        axis next = {box->high[d] - box->low[d], {0}};
        if (next.length == 1) continue;
        for (int k = 0; k < PT_MAX_OPERANDS; k++) next.stride[k] = used >> k & 1 ? operands[k].stride[d] : 0;
        int place = count++;
        for (; place > 0 && w->axes[place - 1].stride[0] > next.stride[0]; place--) w->axes[place] = w->axes[place - 1];
        w->axes[place] = next;
    }
    w->ndim = 1;
    for (int d = 1; d < count; d++) {
        if (continues(&w->axes[w->ndim - 1], &w->axes[d]))
            w->axes[w->ndim - 1].length *= w->axes[d].length;
        else
            w->axes[w->ndim++] = w->axes[d];
    }
}

/* A place in a walk, on one side. */
typedef struct {
    int side;
    int64_t at, index[PT_MAX_DIMS];
} cursor;

/* Moves over at most `most` cells of a row, and returns their number. */
static int64_t advance(const walk *w, cursor *c, int64_t most) {
    int64_t some = pt_min(most, w->axes->length - c->index[0]), move = some;
    for (int d = 0; d < w->ndim; d++, move = 1) {
        const axis *along = &w->axes[d];
        c->at += move * along->stride[c->side];
        if ((c->index[d] += move) < along->length) break;
        c->at -= along->length * along->stride[c->side];
        c->index[d] = 0;
    }
    return some;
}

static const uint8_t *load(const pt_kernels *kernels, const walk *w, cursor *c, const pt_cells *cells, int64_t count,
                           uint8_t *buffer) {
    int64_t width = pt_type_size(cells->type), stride = w->axes->stride[c->side];
    for (int64_t done = 0, some; done < count; done += some) {
        int64_t at = c->at;
        some = advance(w, c, count - done);
        if (some == count && stride == 1 && !cells->planes && !cells->constant) return cells->data + at * width;
        pt_cells_gather(kernels, cells, at, some > 1 ? stride : 1, some, buffer + done * width);
    }
    return buffer;
}

static void store(const walk *w, cursor *c, const uint8_t *results, int64_t count, uint8_t *mask) {
    int64_t stride = w->axes->stride[0];
    for (int64_t done = 0, some; done < count; done += some) {
        uint8_t *row = mask + c->at;
        some = advance(w, c, count - done);
        if (stride == 1)
            memcpy(row, results + done, (size_t)some);
        else
            for (int64_t i = 0; i < some; i++) row[i * stride] = results[done + i];
    }
}

void pt_condition_evaluate(const pt_kernels *kernels, const pt_condition *condition, const pt_formula *formula,
                           const pt_region *operands, const pt_box *box, uint8_t *mask) {
    _Alignas(64) uint8_t buffers[PT_MAX_OPERANDS][STRIP * WIDEST], stack[PT_MAX_COMPARISONS][STRIP];
    walk w;
    plan_walk(&w, operands, formula->operands | 1, box);
    cursor cursors[PT_MAX_OPERANDS], target = {0, operands->offset, {0}};
    for (int k = 0; k < PT_MAX_OPERANDS; k++)
        if (formula->operands >> k & 1) cursors[k] = (cursor){k, operands[k].offset, {0}};
    for (int64_t done = 0; done < w.cells; done += STRIP) {
        int64_t count = pt_min(STRIP, w.cells - done);
        const uint8_t *cells[PT_MAX_OPERANDS] = {0};
        for (int k = 0; k < PT_MAX_OPERANDS; k++)
            if (formula->operands >> k & 1)
                cells[k] = load(kernels, &w, &cursors[k], &operands[k].cells, count, buffers[k]);
        run_steps(condition, formula, cells, count, stack);
        store(&w, &target, stack[0], count, mask);
    }
}

#define BLANK_OUT(word, signed_word)                                                                                   \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        word bits;                                                                                                     \
        memcpy(&bits, cells + i * PT_SIZEOF(word), sizeof bits);                                                       \
        bits ^= (bits ^ (word)other) & (word)((word)mask[i] - 1U);                                                     \
        memcpy(cells + i * PT_SIZEOF(word), &bits, sizeof bits);                                                       \
    }

static void blank_out(uint8_t *restrict cells, const uint8_t *restrict mask, int64_t count, int width,
                      const pt_value *blank) {
    uint64_t other = pt_load64(blank->bytes);
    if (width <= WIDEST) FOR_WIDTH(width, BLANK_OUT)
    for (int64_t i = 0; width > WIDEST && i < count; i++)
        if (!mask[i]) memcpy(cells + i * width, blank->bytes, (size_t)width);
}

/* Cells between the box's rows come along, which is cheaper than walking round them. */
void pt_mask_apply(const pt_kernels *kernels, const pt_region *tile, const pt_box *box, const uint8_t *mask,
                   const pt_value *blank, uint8_t *plain) {
    int width = pt_type_size(tile->cells.type);
    int64_t end = tile->offset + 1;
    for (int d = 0; d < box->ndim; d++) end += (box->high[d] - box->low[d] - 1) * tile->stride[d];
    for (int64_t at = tile->offset; at < end; at += PT_STRIP) {
        int64_t count = pt_min(PT_STRIP, end - at);
        pt_cells_gather(kernels, &tile->cells, at, 1, count, plain + at * width);
        blank_out(plain + at * width, mask + at, count, width, blank);
    }
}
