/* What an array's attributes say about its stored values. */
#ifndef PT_MEANING_H
#define PT_MEANING_H

#include "drivers/format/catalog.h"
#include "lib/reduce/reduction.h"

/* Sets a reduction's type, markers and packing. */
PT_MUST_USE bool pt_conventions_apply(const pt_node *array, pt_reduction *reduction, pt_error *err);

/* Adds CF's attributes for the counts of one of Arrow's formats of dates, times and durations. False when out of
 * memory. */
PT_MUST_USE bool pt_conventions_describe_time(json_object *attributes, const char *format);

#endif
