/* Conditions, which are also run where they parse. test_condition.c feeds this too. */
#include <stdlib.h>

#include "lib/condition/condition.h"
#include "tests/fuzz/target.h"

enum { FUZZ_CELLS = 3 };

/* A name's first byte tells its operand, and with that its type. One that starts with '_' is unknown. */
static bool name_any(void *user, const char *name, bool quoted, int *operand, pt_error *err) {
    static const pt_type types[PT_MAX_OPERANDS] = {PT_F32, PT_F64, PT_F16, PT_BOOL, PT_I8,
                                                   PT_U16, PT_I32, PT_I64, PT_U64};
    *operand = ((uint8_t)*name + quoted) % PT_MAX_OPERANDS;
    ((pt_condition *)user)->meanings[*operand] = (pt_meaning){{.type = types[*operand]}, types[*operand]};
    return *name != '_' || pt_fail(err, PT_E_NOT_FOUND, "no such array");
}

/* Whatever the cells show of single comparisons, the rest of the formula has to give the same mask. */
static bool narrows_truly(const pt_condition *condition) {
    uint64_t cells[FUZZ_CELLS] = {0x3c003f8000000001, UINT64_MAX, 0};
    pt_region operands[PT_MAX_OPERANDS];
    pt_knowledge known = {0};
    const pt_box box = {1, .high = {FUZZ_CELLS}};
    for (int k = 0; k < PT_MAX_OPERANDS; k++) {
        pt_region_packed(&operands[k], condition->meanings[k].stored.type, cells, &box);
        pt_condition_observe(condition, k, (const uint8_t *)cells, FUZZ_CELLS, &known);
    }
    pt_condition_judge(condition, (pt_summary[PT_MAX_OPERANDS]){0}, &known);
    pt_formula rest;
    pt_condition_narrow(condition, known, &rest);
    uint8_t whole[FUZZ_CELLS], narrowed[FUZZ_CELLS];
    memset(narrowed, rest.verdict == PT_ALWAYS, sizeof narrowed);
    pt_condition_evaluate(&pt_portable_kernels, condition, &condition->formula, operands, &box, whole);
    if (rest.verdict == PT_UNDECIDED)
        pt_condition_evaluate(&pt_portable_kernels, condition, &rest, operands, &box, narrowed);
    return !memcmp(whole, narrowed, sizeof whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *text = strndup((const char *)bytes, size);
    pt_condition condition = {0};
    pt_error err;
    if (!text) abort();
    if (pt_condition_parse(&condition, text, (pt_namer){name_any, &condition}, &err)) {
        fuzz_accepted++;
        pt_condition_bind(&condition);
        if (condition.formula.count != 2 * condition.count - 1 || !narrows_truly(&condition)) abort();
    } else if (strchr(err.text, '\n') || (size <= PT_MAX_CONDITION && !strstr(err.text, "[here]"))) {
        abort();
    }
    free(text);
    return 0;
}
