/* Tells whether a search for matches would be worth its time, in a fraction of that time. */
#ifndef PT_REPEATS_H
#define PT_REPEATS_H

#include "lib/codec/steps.h"

/* Whether about a hundredth of the bytes, or more, repeat earlier ones. An estimate, for 64 KiB and more.
 * Only where pt_own_coders_run. */
bool pt_seems_to_repeat(const pt_kernels *kernels, pt_bytes bytes);

#endif
