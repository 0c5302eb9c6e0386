/* What pt_strings_run hands its kernels. */
#ifndef PT_STRINGS_KERNELS_H
#define PT_STRINGS_KERNELS_H

#include "lib/strings/sweep.h"

/* A view's offset has 31 bits, so a split's bytes are shown through windows that start this far apart. */
#define PT_VIEW_WINDOW PT_GIB

typedef struct {
    const pt_crew *crew;
    const pt_strings_task *task;
    const pt_string_rows *rows;
    int64_t *numbers;  /* for each row: its count, or where its bytes or pieces end */
    pt_column *target; /* whose last buffer gets those; NULL for counts */
} pt_strings_call;

PT_MUST_USE bool pt_strings_literal(const pt_strings_call *call, pt_error *err);
PT_MUST_USE bool pt_strings_regex(const pt_strings_call *call, pt_error *err);

#endif
