/* Each other file here is a program for one family of kernels. count.py builds it against two commits' sources. */
#ifndef PERF_MEASURE_H
#define PERF_MEASURE_H

#include "lib/base/numbers.h"
#include "lib/kernel/kernels.h"

extern const pt_kernels *kernels;
extern int kernels_index;
extern bool stepping; /* then an instruction takes ten microseconds */
extern pt_error error;

/* Runs twice, and only the second time counts, when symbols are bound and contexts are made. */
void run_family(void);

/* For each kernel: clear its output, start, run it, stop, and give the verdict on what it made. */
void start_counting(const char *name_format, ...) PT_PRINTF(1, 2);
void stop_counting(void);
void verdict(bool right);

/* Ends the program where preparing an input has failed. */
void require(bool ok);

/* From 0 to below the bound, and the same in each run. */
int64_t draw(int64_t bound);

#endif
