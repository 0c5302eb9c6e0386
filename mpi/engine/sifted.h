/* Runs a planned read of one array with a condition, in passes of as many tiles as its sieve takes. */
#ifndef PT_SIFTED_H
#define PT_SIFTED_H

#include "mpi/engine/schedule.h"

/* Collective: as pt_schedule_run. The array is that of the schedule's item, and has a sieve meanwhile. */
PT_MUST_USE bool pt_run_sifted(pt_schedule *schedule, pt_array *array, const pt_flow_needs *needs, pt_admit admit,
                               pt_error *err);

#endif
