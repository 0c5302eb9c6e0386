/* What a Parquet footer says, as the decoders of pages need it. Numbers of types, codecs and encodings are Parquet's.
 */
#ifndef PT_PARQUET_MODEL_H
#define PT_PARQUET_MODEL_H

#include "drivers/format/columns.h"

typedef enum {
    PT_PQ_BOOLEAN,
    PT_PQ_INT32,
    PT_PQ_INT64,
    PT_PQ_INT96,
    PT_PQ_FLOAT,
    PT_PQ_DOUBLE,
    PT_PQ_BYTE_ARRAY,
    PT_PQ_FIXED_BYTES
} pt_pq_physical;

/* One of the Arrow fields from a column's top to a leaf: a struct, a list or map, or the leaf's own. */
typedef struct {
    const pt_field *field;
    int child;      /* its position in the field before */
    int defined;    /* the least definition level at which it is not null; a list has items from one more on */
    int repetition; /* of a list or map: the level that continues it; otherwise 0 */
} pt_pq_step;

typedef struct {
    pt_pq_physical physical;
    int width; /* of PT_PQ_FIXED_BYTES */
    int most_defined, most_repeated;
    int depth;
    pt_pq_step *path;
} pt_pq_leaf;

/* A field at the top of the schema. */
typedef struct {
    pt_field field;
    int leaf_count;
    pt_pq_leaf *leaves;
} pt_pq_column;

/* A leaf's pages in a row group, as they were fetched. */
typedef struct {
    pt_bytes pages;
    int codec;
    int64_t values, decoded_size; /* as the footer claims: levels, and the bytes of all pages uncompressed */
} pt_pq_chunk;

/* pages/ */

/* Refuses, by name, a codec that this build cannot decode. */
PT_MUST_USE bool pt_pq_check_codec(int codec, pt_error *err);

/* Adds what the next two need, for chunks of at most so many rows and uncompressed bytes. */
void pt_pq_need(pt_coder_needs *needs, const pt_pq_column *column, int64_t rows, int64_t decoded_size);

/* As pt_coder_decode, for a column of numbers, with `null` in place of a null. Integers are narrowed or widened to the
 * type, as are the unscaled values of decimals. An INT96 gives nanoseconds since 1970. */
PT_MUST_USE bool pt_pq_decode_cells(pt_coder *coder, const pt_pq_column *column, const pt_pq_chunk *chunk, int64_t rows,
                                    pt_type type, const pt_value *null, pt_cells *cells, pt_error *err);

/* As the `decode` of pt_columns, from a chunk for each leaf. */
PT_MUST_USE bool pt_pq_decode_column(pt_coder *coder, const pt_pq_column *column, const pt_pq_chunk *chunks,
                                     int64_t rows, int64_t most, pt_column *out, pt_error *err);

#endif
