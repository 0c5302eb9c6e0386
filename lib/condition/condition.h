/* Conditions on cells: comparisons of arrays and numbers, joined by and, or and not. */
#ifndef PT_CONDITION_H
#define PT_CONDITION_H

#include "lib/reduce/summary.h"

enum {
    PT_MAX_CONDITION = 4096, /* bytes of text */
    PT_MAX_COMPARISONS = 64,
    PT_MAX_PARENTHESES = 32,
    PT_MAX_OPERANDS = 9 /* arrays: the first is `value`, whether it is compared or not */
};

/* How two numbers stand to each other. A comparison is the set of those that it accepts, so `not` is its complement. */
enum { PT_LESS = 1, PT_EQUAL = 2, PT_GREATER = 4, PT_UNORDERED = 8, PT_ANY_ORDER = 15 };

typedef struct {
    pt_int128 whole;
    double real;
    bool is_whole; /* then `real` is only the nearest */
} pt_number;

/* What an operand's stored cells stand for. */
typedef struct {
    pt_reduction stored; /* its type, markers and packing */
    pt_type decoded;     /* the type in which NumPy would compare it */
} pt_meaning;

enum { PT_LITERAL = -1 };

typedef struct {
    int left, right; /* operands; the right one may be PT_LITERAL */
    unsigned accepts;
    pt_number literal;
    /* Unpacking keeps the order of cells, so a comparison with a literal holds for one range of stored values, or for
     * all outside it. These are places in that order, set by pt_condition_bind. */
    pt_int128 first, last;
} pt_comparison;

typedef enum { PT_UNDECIDED, PT_NEVER, PT_ALWAYS } pt_verdict;

enum { PT_AND = -1, PT_OR = -2 };

/* The numbers of comparisons, and what joins them, in postfix order. A decided one has no steps. */
typedef struct {
    pt_verdict verdict;
    unsigned operands; /* a bit for each that it looks at */
    int count;
    int8_t steps[2 * PT_MAX_COMPARISONS];
} pt_formula;

typedef struct {
    int count;
    pt_comparison comparisons[PT_MAX_COMPARISONS];
    pt_formula formula;
    pt_meaning meanings[PT_MAX_OPERANDS];
} pt_condition;

/* Tells which operand a name stands for, and sets its meaning. */
typedef struct {
    bool (*find)(void *user, const char *name, bool quoted, int *operand, pt_error *err);
    void *user;
} pt_namer;

/* Adds to a condition, which starts zeroed, as with `and`. After a failure it is of no use. */
PT_MUST_USE bool pt_condition_parse(pt_condition *condition, const char *text, pt_namer namer, pt_error *err);

/* Readies a parsed condition for the calls below. */
void pt_condition_bind(pt_condition *condition);

/* A bit for each comparison that is known to hold, or to fail, for all cells of a box. */
typedef struct {
    uint64_t holds, fails;
} pt_knowledge;

/* Adds what follows from a summary for each operand, whose markers are those of its meaning. */
void pt_condition_judge(const pt_condition *condition, const pt_summary *summaries, pt_knowledge *known);

/* Adds what an operand's cells show of its comparisons with literals. */
void pt_condition_observe(const pt_condition *condition, int operand, const uint8_t *cells, int64_t count,
                          pt_knowledge *known);

/* What is left to ask of the cells. */
void pt_condition_narrow(const pt_condition *condition, pt_knowledge known, pt_formula *rest);

/* Sets a byte to 1 or 0 for each cell of a box, in a mask that lies like the first of `operands`. A stride of 0
 * broadcasts one of the others. Only the cells that the undecided formula names are looked at. */
void pt_condition_evaluate(const pt_kernels *kernels, const pt_condition *condition, const pt_formula *formula,
                           const pt_region *operands, const pt_box *box, uint8_t *mask);

/* Copies a box of a tile to the same place in `plain`, with `blank` where the mask is 0. */
void pt_mask_apply(const pt_kernels *kernels, const pt_region *tile, const pt_box *box, const uint8_t *mask,
                   const pt_value *blank, uint8_t *plain);

#endif
