/* Generic tiles, which hold all that is not cells. Pantile's have no filter, since most are a few bytes. */
#include <stdlib.h>

#include "drivers/format/tiledb/filter/filters.h"

enum { TEXT = 4, NO_PIPELINE_SIZE = 8, FRAMING = 20 };
enum { VERSION = 12 }; /* the oldest of an array that Pantile writes to; they have not changed since */

static bool decode(const pt_tdb_coding *coding, pt_bytes stored, pt_buffer *content, pt_error *err) {
    pt_coder_needs needs = {0};
    pt_tdb_need(&needs, coding, false);
    pt_coder coder = {&pt_portable_kernels, .decode_scratch = malloc((size_t)needs.decode + 1)};
    pt_cells cells;
    bool ok = coder.decode_scratch ? pt_tdb_decode(&coder, coding, stored, &cells, err) : pt_fail_memory(err);
    if (ok) pt_buffer_put(content, cells.data, coding->size);
    free(coder.decode_scratch);
    pt_coder_clear(&coder);
    return ok && (!content->failed || pt_fail_memory(err));
}

bool pt_tdb_generic_parse(pt_tdb_cursor *cursor, int64_t most, pt_buffer *content, pt_error *err) {
    pt_tdb_pipeline pipeline;
    uint32_t version = (uint32_t)pt_tdb_field(cursor, 4);
    uint64_t stored_size = pt_tdb_field(cursor, 8), size = pt_tdb_field(cursor, 8);
    pt_tdb_take(cursor, 1 + 8); /* its datatype and the size of a cell, which are always those of text */
    uint64_t encryption = pt_tdb_field(cursor, 1), pipeline_size = pt_tdb_field(cursor, 4);
    const uint8_t *filters = pt_tdb_take(cursor, pipeline_size), *stored = pt_tdb_take(cursor, stored_size);
    if (cursor->overrun) return pt_fail(err, PT_E_DAMAGED, "it is cut short");
    if (encryption) return pt_fail(err, PT_E_UNSUPPORTED, "it is encrypted, which is not supported");
    if (size > (uint64_t)most)
        return pt_fail(err, PT_E_DAMAGED, "it claims to hold more than %s", pt_phrase_size(most).text);
    pt_tdb_cursor listed = pt_tdb_cursor_of((pt_bytes){filters, (int64_t)pipeline_size});
    if (!pt_tdb_pipeline_parse(&listed, version, &pipeline, err) || !pt_tdb_pipeline_check(&pipeline, false, err))
        return false;
    /* Several filters could multiply the scratch that a few stored bytes ask for. */
    if (pipeline.count > 1 || (pipeline.count && pt_tdb_filter_family(pipeline.filters->type) != PT_TDB_COMPRESSES))
        return pt_fail(err, PT_E_DAMAGED, "it has the filters %s, where TileDB uses one compressor",
                       pt_tdb_pipeline_describe(&pipeline).text);
    pt_tdb_coding coding = {&pipeline, version, TEXT, PT_U8, (int64_t)size, 1};
    return decode(&coding, (pt_bytes){stored, (int64_t)stored_size}, content, err);
}

void pt_tdb_generic_put(pt_buffer *buffer, pt_bytes content) {
    uint64_t size = (uint64_t)content.size;
    const struct {
        uint64_t value;
        int size;
    } fields[] = {{VERSION, 4},
                  {FRAMING + size, 8},
                  {size, 8},
                  {TEXT, 1},
                  {1, 8},
                  {0, 1},
                  {NO_PIPELINE_SIZE, 4},
                  {PT_TDB_CHUNK, 4},
                  {0, 4},
                  {1, 8},
                  {size, 4},
                  {size, 4},
                  {0, 4}};
    for (int i = 0; i < PT_COUNT(fields); i++) pt_tdb_put_field(buffer, fields[i].value, fields[i].size);
    pt_buffer_put(buffer, content.bytes, content.size);
}
