/* Splitting, counting and replacing in a column of strings or binary, with the results of Python's str and re. */
#ifndef PT_STRINGS_H
#define PT_STRINGS_H

#include "lib/run/pool.h"
#include "lib/run/workers.h"
#include "lib/table/column.h"

#define PT_MAX_NEEDLE_BYTES (256 * PT_MIB) /* and of a pattern or a replacement */

typedef struct {
    const uint8_t *bytes;
    int64_t size;
} pt_string;

/* Who does the work. */
typedef struct {
    pt_workers *workers;
    int threads;            /* the calling one included */
    pt_pool *pool;          /* pays for scratch memory, but not for results */
    int kernel;             /* 0 is the fastest that this processor runs; the portable one is last, and all beyond it */
    int64_t cut;            /* bytes that a thread takes at a time; 0 selects the default */
    struct pt_trace *trace; /* or NULL */
} pt_crew;

typedef enum { PT_STRINGS_SPLIT, PT_STRINGS_COUNT, PT_STRINGS_REPLACE, PT_STRINGS_SUBSTITUTE } pt_strings_verb;

typedef struct {
    pt_strings_verb verb;
    pt_string needle, replacement; /* to substitute, a regular expression and a template */
    int64_t limit;                 /* of matches in a row, or PT_HUGE */
    int64_t regex_steps;
    int64_t first_row; /* what messages call the first row */
} pt_strings_task;

/* A split's pieces are views into `strings`, so one that succeeds takes that over. A failure leaves no result. */
PT_MUST_USE bool pt_strings_run(const pt_crew *crew, const pt_strings_task *task, const pt_field *field,
                                pt_column *strings, pt_field *result_field, pt_column *result, pt_error *err);

#endif
