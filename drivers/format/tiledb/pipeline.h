/* TileDB's filter pipelines, and tiles as runs of filtered chunks. */
#ifndef PT_TILEDB_PIPELINE_H
#define PT_TILEDB_PIPELINE_H

#include "drivers/format/tiledb/bytes.h"

enum { PT_TDB_MAX_FILTERS = 8, PT_TDB_CHUNK = 65536 /* TileDB's chunks, whatever a schema says */ };

typedef struct {
    uint8_t type, reinterpreted; /* TileDB's numbers of a filter and of a datatype */
    int32_t level;
    uint32_t window;
} pt_tdb_filter;

typedef struct {
    uint32_t chunk_size;
    int count;
    pt_tdb_filter filters[PT_TDB_MAX_FILTERS];
} pt_tdb_pipeline;

/* Takes filters that it cannot run too, so that they do not hide other attributes. */
PT_MUST_USE bool pt_tdb_pipeline_parse(pt_tdb_cursor *cursor, uint32_t version, pt_tdb_pipeline *pipeline,
                                       pt_error *err);
void pt_tdb_pipeline_put(pt_buffer *buffer, const pt_tdb_pipeline *pipeline, uint32_t version);
/* From the options `codec`, `shuffle` and `checksum`. */
PT_MUST_USE bool pt_tdb_pipeline_choose(pt_tdb_pipeline *pipeline, pt_type type, const pt_options *options,
                                        pt_error *err);
/* Refuses, by name, a filter that this build cannot undo, or with `encoding` apply. */
PT_MUST_USE bool pt_tdb_pipeline_check(const pt_tdb_pipeline *pipeline, bool encoding, pt_error *err);
pt_phrase pt_tdb_pipeline_describe(const pt_tdb_pipeline *pipeline);

/* A tile, or a slice of one: `size` bytes of cells in whole chunks. Pantile writes it as one chunk. */
typedef struct {
    const pt_tdb_pipeline *pipeline;
    uint32_t version; /* of the format */
    uint8_t datatype; /* TileDB's number */
    pt_type type;     /* a complex cell is two values of the datatype */
    int64_t size;
    int64_t slices; /* of the tile, for the one that starts with its count of chunks; 0 for the others */
} pt_tdb_coding;

/* The most that it takes as stored. */
int64_t pt_tdb_bound(const pt_tdb_coding *coding);
void pt_tdb_need(pt_coder_needs *needs, const pt_tdb_coding *coding, bool encoding);

/* As pt_coder_decode, pt_coder_begin and pt_coder_finish. */
PT_MUST_USE bool pt_tdb_decode(pt_coder *coder, const pt_tdb_coding *coding, pt_bytes stored, pt_cells *cells,
                               pt_error *err);
void pt_tdb_begin(pt_coder *coder, const pt_tdb_coding *coding, uint8_t *stored, pt_cells *cells);
PT_MUST_USE bool pt_tdb_finish(pt_coder *coder, const pt_tdb_coding *coding, uint8_t *stored, int64_t *size,
                               pt_error *err);

/* A generic tile describes its own filters. This moves the cursor past one, and adds its content, of at most `most`
 * bytes, to `content`. It refuses an encrypted one by name. */
PT_MUST_USE bool pt_tdb_generic_parse(pt_tdb_cursor *cursor, int64_t most, pt_buffer *content, pt_error *err);
void pt_tdb_generic_put(pt_buffer *buffer, pt_bytes content);

#endif
