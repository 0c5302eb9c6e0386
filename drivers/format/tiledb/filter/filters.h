/* Single filters. Each turns a chunk's metadata and data into others, and puts its own metadata first. */
#ifndef PT_TILEDB_FILTERS_H
#define PT_TILEDB_FILTERS_H

#include "drivers/format/tiledb/pipeline.h"
#include "lib/codec/steps.h"

enum {
    PT_TDB_NO_FILTER,
    PT_TDB_GZIP,
    PT_TDB_ZSTD,
    PT_TDB_LZ4,
    PT_TDB_RLE,
    PT_TDB_BZIP2,
    PT_TDB_DOUBLE_DELTA,
    PT_TDB_BIT_WIDTH,
    PT_TDB_BIT_SHUFFLE,
    PT_TDB_BYTE_SHUFFLE,
    PT_TDB_POSITIVE_DELTA,
    PT_TDB_ENCRYPTION,
    PT_TDB_MD5,
    PT_TDB_SHA256,
    PT_TDB_DICTIONARY,
    PT_TDB_FLOAT_SCALE,
    PT_TDB_XOR,
    PT_TDB_WEBP = 18,
    PT_TDB_DELTA,
    PT_TDB_TOO_MANY = 255 /* stands for those past PT_TDB_MAX_FILTERS */
};

enum { PT_TDB_SAME_DATATYPE = 17 };

typedef enum {
    PT_TDB_REFUSED,
    PT_TDB_COMPRESSES, /* metadata and data, part by part */
    PT_TDB_REORDERS,   /* the data, part by part */
    PT_TDB_WINDOWS,    /* the data, with metadata for each window */
    PT_TDB_CHECKS
} pt_tdb_family;

pt_tdb_family pt_tdb_filter_family(uint8_t type);
const char *pt_tdb_filter_name(uint8_t type);

/* A filter at its place in a pipeline. */
typedef struct {
    pt_tdb_filter filter;
    int width, cell; /* of the values that it sees, and of the tile's cells */
    bool is_signed;
    bool of_planes;         /* it follows a byte shuffle of whole cells */
    int64_t metadata, data; /* the most bytes that enter it */
} pt_tdb_stage;

/* For a chunk of `size` bytes, without filters that do nothing. One more stage says what leaves the last. */
int pt_tdb_stages(const pt_tdb_coding *coding, int64_t size, pt_tdb_stage *stages);
int64_t pt_tdb_stage_library_memory(const pt_tdb_stage *stage, bool encoding);

typedef struct {
    pt_bytes metadata, data;
    pt_bytes undone; /* or no bytes: the last stage's one part of data, whose result is in its place already */
} pt_tdb_chunk;

/* `metadata` and `data` have the room that the stage names. Only a compressor uses the first, and a checksum neither.
 */
PT_MUST_USE bool pt_tdb_undo(pt_coder *coder, const pt_tdb_stage *stage, pt_tdb_chunk *chunk, uint8_t *metadata,
                             uint8_t *data, pt_error *err);

/* The metadata of filters that Pantile applies. They grow towards the front. */
typedef struct {
    uint8_t room[PT_TDB_MAX_FILTERS * 96];
    int64_t size;
} pt_tdb_notes;

static inline pt_bytes pt_tdb_notes_bytes(const pt_tdb_notes *notes) {
    return (pt_bytes){notes->room + sizeof notes->room - notes->size, notes->size};
}

/* Their size after a stage, where its data is a multiple of 8 bytes. */
int64_t pt_tdb_notes_after(const pt_tdb_stage *stage, int64_t before);
/* `out` has the room that the next stage names. It is NULL for a checksum, and for a byte shuffle that is done. */
PT_MUST_USE bool pt_tdb_apply(pt_coder *coder, const pt_tdb_stage *stage, pt_tdb_notes *notes, pt_bytes *data,
                              uint8_t *out, pt_error *err);

/* In values.c, for one part. Those that undo fill all of `out`, or return false. */

void pt_tdb_shuffle_bits(const pt_kernels *kernels, int width, pt_bytes in, uint8_t *out, bool undo);
void pt_tdb_xor(int width, pt_bytes in, uint8_t *out, bool undo);
bool pt_tdb_undo_runs(int width, pt_bytes in, pt_output out);
bool pt_tdb_undo_deltas(int width, pt_bytes in, pt_output out);
bool pt_tdb_undo_double_deltas(int width, pt_bytes in, pt_output out);
/* Takes one window's metadata and data, and moves `out` past it. */
bool pt_tdb_undo_window(const pt_tdb_stage *stage, pt_tdb_cursor *metadata, pt_tdb_cursor *data, pt_output *out);

/* These take whole values, and return the size that they make. */
int64_t pt_tdb_make_runs(int width, pt_bytes in, uint8_t *out);
int64_t pt_tdb_make_deltas(int width, pt_bytes in, uint8_t *out);
int64_t pt_tdb_make_double_deltas(int width, bool is_signed, pt_bytes in, uint8_t *out);

#endif
