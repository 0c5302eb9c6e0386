/* Tables that callers bring: checking them, and sending small ones to other ranks. */
#ifndef PT_INTAKE_H
#define PT_INTAKE_H

#include "lib/codec/coder.h"
#include "lib/run/pool.h"
#include "lib/table/rows.h"

/* Takes a struct of columns with different names, of types that Pantile has, or dictionaries of flat ones. */
PT_MUST_USE bool pt_table_check_schema(const pt_field *schema, pt_error *err);
/* Takes an array of that schema whose buffers, lengths and offsets fit together, and none of whose rows is null. */
PT_MUST_USE bool pt_table_check_rows(const pt_field *schema, const pt_column *rows, pt_error *err);

/* The same for one column, which has `needed` rows at least. */
PT_MUST_USE bool pt_column_check(const pt_field *field, const pt_column *column, int64_t needed, pt_error *err);

/* Of a row into its column's dictionary. */
int64_t pt_column_index(const pt_field *field, const pt_column *column, int64_t row);

/* Some rows of a column, which it does not own. */
pt_column pt_column_slice(const pt_column *column, int64_t first, int64_t count);

/* The keys and values of a field's metadata. */
typedef struct {
    const char *at;
    int64_t left;
} pt_pairs;

pt_pairs pt_field_pairs(const pt_field *field);
bool pt_pairs_next(pt_pairs *pairs, pt_bytes *key, pt_bytes *value);
/* Empty where it has no such key. */
pt_bytes pt_field_metadata(const pt_field *field, const char *key);

/* Gives the next of a rank's checked batches, or a released one after the last. */
typedef bool (*pt_batch_supplier)(void *from, pt_column *batch, pt_error *err);

/* A copy of a checked type, with 64-bit offsets wherever Arrow has them, and no views. */
PT_MUST_USE bool pt_field_widen(pt_field *wide, const pt_field *field, pt_error *err);
/* The same for types whose wide copies have the same names, formats and leave to be null. */
uint64_t pt_field_digest(const pt_field *field);

/* Adds rows to a list of int64_t. */
PT_MUST_USE bool pt_parcel_pack(pt_list *words, const pt_field *field, const pt_column *column, pt_error *err);
/* Moves past one such parcel, in which the buffers of its column stay. Release that after a failure too. */
PT_MUST_USE bool pt_parcel_open(const int64_t **at, const pt_field *wide, pt_column *column, pt_error *err);
/* Adds the rows of any number of such parcels to a builder of the wide type. */
PT_MUST_USE bool pt_parcels_unpack(const pt_list *words, const pt_field *wide, pt_builder *builder, pt_error *err);

#endif
