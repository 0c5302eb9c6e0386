/* What is kept of a table's footers. */
#ifndef PT_PARQUET_TABLE_H
#define PT_PARQUET_TABLE_H

#include "drivers/format/parquet/parquet.h"
#include "drivers/format/parquet/schema.h"
#include "lib/reduce/summary.h"

/* What a chunk's statistics say, as far as that can be trusted. */
typedef struct {
    pt_wide least, most;
    int32_t nulls, nans; /* or -1 */
    pt_summary_kind bounds;
} pt_pq_statistics;

/* A leaf in a row group. */
typedef struct {
    pt_extent extent;
    int64_t values, decoded_size, text_size; /* the last is that of its byte arrays as plain values, or 0 */
    int codec;
    pt_pq_statistics statistics;
} pt_pq_stored_chunk;

/* A schema that some of the files have. */
typedef struct pt_pq_layout {
    pt_pq_schema schema;
    int *order; /* for each of the table's columns, its position there */
    struct pt_pq_layout *earlier;
} pt_pq_layout;

typedef struct {
    char *key;
    uint64_t version;
    const pt_pq_layout *layout;
} pt_pq_file;

/* A row group with rows. */
typedef struct {
    int file;
    pt_pq_stored_chunk *chunks; /* for each leaf of the file's schema */
} pt_pq_group;

/* A column that `key=value` folders give. It is described as if it were stored. */
typedef struct {
    pt_pq_spelled_column origin;
    pt_pq_leaf leaf;
    pt_pq_step step;
    char **texts;               /* for each file; NULL for null */
    pt_pq_stored_chunk *chunks; /* for each group; a number is its statistics' least */
} pt_pq_partition;

/* The `native` of an array. */
typedef struct {
    const struct pt_pq_table *table;
    int position;
    const pt_pq_spelled_column *origin; /* that of a file whose field can hold the rows of all */
    bool outgrew_first;                 /* that is not the first file's */
    const pt_pq_partition *partition;   /* or NULL */
    bool refused;                       /* in any form */
    bool marks;                         /* its fill value stands for nulls */
} pt_pq_array;

/* The `native` of the catalog. */
typedef struct pt_pq_table {
    pt_pq_file *files;
    pt_pq_group *groups;
    pt_pq_array *arrays; /* the stored columns, which `array_count` counts, and then those of the partitions */
    pt_pq_partition *partitions;
    int file_count, array_count, partition_count;
    int64_t capacity; /* of the groups and edges */
    pt_edges edges;   /* of the groups, which it counts */
    pt_pq_layout *last_layout;
    json_object *positions; /* from a column's name */
    pt_bytes key_values;    /* of the first file: its list of KeyValue in Thrift, with the list's header; or none */
    char flavour[40];
} pt_pq_table;

/* What is known of a file before its footer is parsed. */
typedef struct {
    const char *key;
    uint64_t version;
    int64_t data_end;
    pt_bytes footer;
} pt_pq_tail;

/* table.c */

/* Gives an empty catalog a table for up to so many files. */
pt_pq_table *pt_pq_table_new(pt_catalog *catalog, int64_t files, pt_error *err);
PT_MUST_USE bool pt_pq_table_add(pt_pq_table *table, const pt_pq_tail *tail, pt_error *err);

/* statistics.c */

/* The type of a column's values as numbers, or PT_NO_TYPE. */
pt_type pt_pq_number_type(const pt_field *field);

/* `order` is the number of the leaf's ColumnOrder, or 0. */
pt_pq_statistics pt_pq_read_statistics(const pt_pq_record *statistics, const pt_pq_leaf *leaf, int order, int64_t rows);

/* Sets the type and fill value of an array of numbers, and whether that marks nulls. */
void pt_pq_choose_fill(pt_node *array);
pt_summary pt_pq_summary(const pt_node *array, int64_t tile, const pt_summary_recipe *recipe);

/* partitions.c: once the table has all files. */

PT_MUST_USE bool pt_pq_add_partitions(pt_pq_table *table, pt_error *err);
void pt_pq_partitions_free(pt_pq_table *table);

/* constants.c: they take their bytes from `room`, or fail with PT_E_MEMORY. Release the column after a failure too. */

/* Rows of one number or text, or with NULL of nulls. */
PT_MUST_USE bool pt_pq_repeat(const pt_field *field, const pt_bytes *value, int64_t rows, int64_t *room,
                              pt_column *column, pt_error *err);
/* Gives the parts of a file's column that have the null type the types of a field that covers it. */
PT_MUST_USE bool pt_pq_type_nulls(const pt_field *field, const pt_field *stored, int64_t *room, pt_column *column,
                                  pt_error *err);

/* nodes.c: fills the catalog, once its table has all files. */
PT_MUST_USE bool pt_pq_add_nodes(pt_catalog *catalog, const pt_store *store, pt_error *err);

/* tiles.c */

typedef struct {
    const pt_pq_file *file;
    const pt_pq_column *column;
    const pt_pq_stored_chunk *chunks;
    int64_t rows;
} pt_pq_tile;

pt_pq_tile pt_pq_tile_of(const pt_node *array, int64_t tile);
/* Gives an array its decoder, or refuses it. */
PT_MUST_USE bool pt_pq_set_decoder(pt_node *array, pt_error *err);

/* open.c */
PT_MUST_USE bool pt_pq_open(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised,
                            pt_error *err);
PT_MUST_USE bool pt_pq_open_files(pt_catalog *catalog, pt_source *source, const pt_files *files, pt_error *err);
const char *pt_pq_file_key(const pt_catalog *catalog, int index);

/* folder.c */
PT_MUST_USE bool pt_pq_claim_folder(pt_source *source, pt_request *listing, bool *claims, pt_error *err);
bool pt_pq_is_bookkeeping(const char *key);

#endif
