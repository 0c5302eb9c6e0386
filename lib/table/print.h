/* Types and rows as text. */
#ifndef PT_PRINT_H
#define PT_PRINT_H

#include <stdio.h>

#include "lib/base/text.h"
#include "lib/table/column.h"

/* For people: "list<struct<x: float32, at: timestamp[ms, UTC]>>". A long one is cut. */
pt_phrase pt_field_describe(const pt_field *field);

/* Refuses PT_FORM_OTHER, at any depth. */
PT_MUST_USE bool pt_field_check(const pt_field *field, pt_error *err);

/* One row of a checked type as JSON, with NaN and Infinity as Python spells them. Dates and times are ISO 8601's,
 * decimals are exact numbers, and binary is hexadecimal. */
void pt_print_row(FILE *out, const pt_field *field, const pt_column *column, int64_t row);

/* In JSON's quotes. Bytes that are not UTF-8 are taken for Latin-1. */
void pt_print_string(FILE *out, const uint8_t *bytes, int64_t size);

#endif
