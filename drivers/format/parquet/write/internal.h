/* What the parts of the encoder share. Numbers of types, codecs and encodings are Parquet's. */
#ifndef PT_PARQUET_WRITE_INTERNAL_H
#define PT_PARQUET_WRITE_INTERNAL_H

#include "drivers/format/parquet/model.h"
#include "drivers/format/parquet/thrift.h"
#include "drivers/format/parquet/write/write.h"
#include "lib/base/numbers.h"
#include "lib/run/pool.h"

#define PT_PQW_PAGE PT_MIB /* uncompressed; only a single row makes a larger one */

enum { PT_PQW_BATCH = 4096, PT_PQW_LONGEST_BOUND = 64, PT_PQW_WIDEST_CONVERTED = 32 };
enum { PT_PQW_NONE, PT_PQW_SNAPPY, PT_PQW_GZIP, PT_PQW_ZSTD = 6, PT_PQW_LZ4 };
enum { PT_PQW_PLAIN, PT_PQW_RLE = 3, PT_PQW_DICTIONARY = 8 };
enum { PT_PQW_REQUIRED, PT_PQW_OPTIONAL, PT_PQW_REPEATED };

typedef enum {
    PT_PQW_UNMARKED,
    PT_PQW_STRING,
    PT_PQW_MAP,
    PT_PQW_LIST,
    PT_PQW_DECIMAL = 5,
    PT_PQW_DATE,
    PT_PQW_TIME,
    PT_PQW_TIMESTAMP,
    PT_PQW_INTEGER = 10,
    PT_PQW_ALWAYS_NULL,
    PT_PQW_JSON,
    PT_PQW_UUID = 14,
    PT_PQW_HALF
} pt_pqw_logical;

/* A node of the footer's schema, which lists them depth first. */
typedef struct {
    const char *name;
    int64_t parent, children, id; /* the id is -1 for none */
    int repetition;
    pt_pq_physical physical;
    int64_t width; /* of a stored value, or 0 for booleans and byte arrays */
    pt_pqw_logical logical;
    int precision, scale, bits, unit; /* the unit is 1 for milliseconds, and so on */
    bool is_unsigned, is_utc;
    int64_t factor, divisor; /* 0, or what turns Arrow's unit into that */
    pt_bytes spelling;       /* none, or from malloc: the element as the file that is copied has it */
    bool unordered;
} pt_pqw_element;

typedef struct {
    int64_t element;
    int depth, most_defined, most_repeated;
    struct {
        int64_t child;
        bool optional;
    } path[PT_MAX_NESTING + 1];
} pt_pqw_leaf;

struct pt_group_plan {
    pt_field schema; /* holds the names */
    pt_pool uncounted;
    pt_list elements, leaves;
    pt_list kept; /* of char *, from malloc: the metadata of the schema's fields */
    json_object *metadata;
    int codec, level;
    bool checksums;
};

static inline const pt_pqw_element *pt_pqw_element_at(const pt_group_plan *plan, int64_t index) {
    return (const pt_pqw_element *)plan->elements.entries + index;
}

static inline const pt_pqw_leaf *pt_pqw_leaf_at(const pt_group_plan *plan, int64_t index) {
    return (const pt_pqw_leaf *)plan->leaves.entries + index;
}

static inline int pt_pqw_bits_for(int64_t most) {
    return most ? 64 - __builtin_clzll((uint64_t)most) : 0;
}

/* schema.c: fills in the schema, elements, leaves and metadata. */
PT_MUST_USE bool pt_pqw_plan_schema(pt_group_plan *plan, const pt_field *schema, pt_error *err);
PT_MUST_USE bool pt_pqw_keep_pair(pt_group_plan *plan, pt_bytes key, pt_bytes value, pt_error *err);

/* inherit.c: takes over from the columns that are copied what their Arrow types do not tell. */
PT_MUST_USE bool pt_pqw_inherit(pt_group_plan *plan, const pt_node *const *models, pt_error *err);

/* arrow.c: the key ARROW:schema of the metadata. */

#define PT_PQW_ARROW_KEY "ARROW:schema"

PT_MUST_USE bool pt_pqw_put_arrow_message(pt_group_plan *plan, pt_bytes message, pt_error *err);
/* Where there is none, and a column has a time zone, a duration or metadata. */
PT_MUST_USE bool pt_pqw_add_arrow_schema(pt_group_plan *plan, pt_error *err);

/* emit.c: Thrift's compact protocol. Without `bytes` it only counts. An id of 0 is for an item of a list. */

typedef struct {
    uint8_t *bytes;
    int64_t size;
    int depth, last[8];
} pt_pqw_emitter;

uint8_t *pt_pqw_varint(uint8_t *at, uint64_t value);
void pt_pqw_emit_raw(pt_pqw_emitter *e, const void *bytes, int64_t size);
void pt_pqw_emit_bool(pt_pqw_emitter *e, int id, bool value);
void pt_pqw_emit_integer(pt_pqw_emitter *e, int id, int type, int64_t value);
void pt_pqw_emit_binary(pt_pqw_emitter *e, int id, const void *bytes, int64_t size);
void pt_pqw_emit_list(pt_pqw_emitter *e, int id, int type, int64_t count);
void pt_pqw_open(pt_pqw_emitter *e, int id);
void pt_pqw_close(pt_pqw_emitter *e);

/* runs.c: the hybrid of runs and packed bits, a batch at a time. */

typedef struct {
    int bits, count;
    uint16_t values[PT_PQW_BATCH];
} pt_pqw_runs;

int64_t pt_pqw_runs_bound(int bits, int64_t count);
/* Empties the batch, which is full unless it is the last. Gives the end of its bytes, and may touch 16 more. */
uint8_t *pt_pqw_runs_flush(pt_pqw_runs *runs, uint8_t *at);

/* shred.c: the levels and values of a leaf. */

typedef struct {
    const pt_column *column;
    pt_form form;
    bool optional;
} pt_pqw_step;

typedef struct {
    const pt_pqw_leaf *leaf;
    const pt_pqw_element *element;
    int64_t offset; /* of the rows' own array */
    pt_pqw_step path[PT_MAX_NESTING + 1];
} pt_pqw_source;

void pt_pqw_source_init(pt_pqw_source *source, const pt_group_plan *plan, int64_t leaf, pt_row_run rows);

/* Upper bounds, which add up over rows. */
typedef struct {
    int64_t levels, values, value_bits, bits;
} pt_pqw_size;

pt_pqw_size pt_pqw_measure(const pt_pqw_source *source, int64_t first, int64_t end);

typedef struct {
    pt_pqw_runs runs;
    uint8_t *at; /* NULL where they are not wanted */
} pt_pqw_levels;

typedef struct pt_pqw_shredder {
    /* Takes a run of the leaf's cells, none of which is null. False ends the walk. */
    bool (*take)(struct pt_pqw_shredder *shredder, int64_t first, int64_t end);
    pt_error *err;
    pt_pqw_levels repeated, defined;
    int64_t levels, values;

    /* Its own. */
    const pt_pqw_source *source;
    int64_t run_first, run_end;
    int next_repetition;
} pt_pqw_shredder;

PT_MUST_USE bool pt_pqw_shred(pt_pqw_shredder *shredder, const pt_pqw_source *source, int64_t first, int64_t end);

/* values.c */

/* Cells of a fixed width as they are stored: where they are, or in `room`, which takes a batch. NULL on failure. */
const uint8_t *pt_pqw_convert(const pt_pqw_source *source, int64_t first, int64_t count, uint8_t *room, pt_error *err);

/* bounds.c: statistics. */

typedef struct {
    uint8_t bytes[PT_PQW_LONGEST_BOUND];
    int32_t size;
    bool is_cut;
} pt_pqw_bound;

typedef struct {
    pt_pqw_bound low, high;
    int64_t nans;
    bool known;
} pt_pqw_bounds;

/* The values have the element's width. */
void pt_pqw_bound_values(pt_pqw_bounds *bounds, const pt_pqw_element *element, const uint8_t *values, int64_t count);
void pt_pqw_bound_bytes(pt_pqw_bounds *bounds, pt_bytes value);
/* Makes them what the footer states. */
void pt_pqw_bounds_finish(pt_pqw_bounds *bounds, const pt_pqw_element *element);

/* dictionary.c */

enum { PT_PQW_MOST_WORDS = 65535 };

typedef struct {
    int64_t count, most, size, width;
    uint32_t mask, starts[PT_PQW_MOST_WORDS + 1];
    uint16_t slots[4 * (PT_PQW_MOST_WORDS + 1)]; /* a word's number from 1, or 0 */
    uint8_t bytes[PT_PQW_PAGE];                  /* the words as its page has them */
} pt_pqw_dictionary;

void pt_pqw_dictionary_init(pt_pqw_dictionary *dictionary, int64_t width, int64_t most);
/* A word's number, which may be new; -1 where there is no room for it. */
int64_t pt_pqw_dictionary_find(pt_pqw_dictionary *dictionary, pt_bytes word);

/* squeeze.c: compresses a page of any size, a stage at a time. */

typedef struct {
    pt_coder *coder;
    int codec, level;
    uint8_t *start, *at, *end;
    int64_t staged, size; /* of the input */
    bool overflowed;      /* the rest is then only counted */
    bool failed;
    pt_error *err;
    int64_t literals; /* LZ4: bytes before `at` that wait for their token */
    struct pt_pqw_stages *stages;
} pt_pqw_squeezer;

extern const int64_t pt_pqw_stages_size;

PT_MUST_USE bool pt_pqw_choose_codec(pt_group_plan *plan, const char *option, pt_coder_needs *needs, pt_error *err);
void pt_pqw_squeeze(pt_pqw_squeezer *s, const void *bytes, int64_t size);
void pt_pqw_squeeze_end(pt_pqw_squeezer *s);

/* chunk.c: these are the table's. */

typedef struct {
    int64_t levels, nulls, decoded_size, dictionary_size;
    pt_pqw_bounds bounds;
} pt_pqw_facts;

_Static_assert(sizeof(pt_pqw_facts) <= sizeof((pt_chunk_note){0}.native), "a note holds the facts");

int64_t pt_pqw_scratch_size(void);

int64_t pt_pqw_cut(const pt_group_plan *plan, pt_row_run rows, int64_t bytes);
int64_t pt_pqw_chunk_bound(const pt_group_plan *plan, int64_t leaf, pt_row_run rows);
PT_MUST_USE bool pt_pqw_encode(const pt_group_plan *plan, int64_t leaf, pt_row_run rows, pt_coder *coder,
                               pt_output room, pt_chunk_note *note, pt_error *err);

/* footer.c */

/* A value of the metadata. What is not text is stored as JSON. */
pt_bytes pt_pqw_text_of(json_object *value);
PT_MUST_USE bool pt_pqw_footer(pt_group_plan *plan, const pt_chunk_note *notes, int64_t count, json_object *attributes,
                               pt_output *footer, pt_error *err);

#endif
