/* Tables that callers bring: checking them, and sending small ones to other ranks. */
#ifndef PT_INTAKE_H
#define PT_INTAKE_H

#include "lib/run/pool.h"
#include "lib/table/rows.h"

/* Takes a struct of columns with different names, of types that Pantile has. */
PT_MUST_USE bool pt_table_check_schema(const pt_field *schema, pt_error *err);
/* Takes an array of that schema whose buffers, lengths and offsets fit together, and none of whose rows is null. */
PT_MUST_USE bool pt_table_check_rows(const pt_field *schema, const pt_column *rows, pt_error *err);

/* A copy of a checked type, with 64-bit offsets wherever Arrow has them, and no views. */
PT_MUST_USE bool pt_field_widen(pt_field *wide, const pt_field *field, pt_error *err);
/* The same for types whose wide copies have the same names, formats and leave to be null. */
uint64_t pt_field_digest(const pt_field *field);

/* Adds rows to a list of int64_t, */
PT_MUST_USE bool pt_parcel_pack(pt_list *words, const pt_field *field, const pt_column *column, pt_error *err);
/* and those of any number of such parcels to a builder of the wide type. */
PT_MUST_USE bool pt_parcels_unpack(const pt_list *words, const pt_field *wide, pt_builder *builder, pt_error *err);

#endif
