/* A tile is a count of chunks, and for each its plain size, the sizes of its data and metadata, and those two.
 * Pantile writes one chunk for each tile or slice, which compresses better and faster, and reads any. */
#include <inttypes.h>

#include "drivers/format/tiledb/filter/filters.h"

enum { COUNT_SIZE = 8, AT_DATA_SIZE = 4, AT_METADATA_SIZE = 8, HEADER = 12, SMALLEST_CHUNK = 4096 };
enum { CHUNKS_AHEAD = 32 };

typedef struct {
    pt_tdb_stage stages[PT_TDB_MAX_FILTERS + 1];
    int count;
    bool shuffled;                   /* the first stage is left to whoever takes or gives the cells */
    int moves;                       /* the other stages, but for checksums */
    int64_t table, buffer, metadata; /* sizes of the parts of scratch */
} layout;

static bool is_of(const pt_tdb_stage *stage, pt_tdb_family family) {
    return pt_tdb_filter_family(stage->filter.type) == family;
}

static void lay_out(layout *plan, const pt_tdb_coding *coding) {
    *plan = (layout){.buffer = coding->size};
    const pt_tdb_stage *first = plan->stages;
    plan->count = pt_tdb_stages(coding, coding->size, plan->stages);
    plan->shuffled = plan->count && first->filter.type == PT_TDB_BYTE_SHUFFLE && first->width == first->cell;
    for (const pt_tdb_stage *stage = first + plan->shuffled; stage < first + plan->count; stage++) {
        plan->moves += !is_of(stage, PT_TDB_CHECKS);
        plan->buffer = pt_max(plan->buffer, stage->data);
        plan->metadata = pt_max(plan->metadata, stage->metadata);
    }
    if (plan->shuffled) plan->table = pt_divide_up(coding->size, SMALLEST_CHUNK) * first->cell * PT_SIZEOF(uint8_t *);
    plan->table = pt_round_up(plan->table, 64);
    plan->buffer = pt_round_up(plan->buffer, 64);
    plan->metadata = pt_round_up(plan->metadata, 64);
}

static int64_t chunk_bound(const pt_tdb_coding *coding, int64_t size) {
    pt_tdb_stage stages[PT_TDB_MAX_FILTERS + 1];
    const pt_tdb_stage *end = &stages[pt_tdb_stages(coding, size, stages)];
    return HEADER + end->metadata + end->data;
}

int64_t pt_tdb_bound(const pt_tdb_coding *coding) {
    int64_t chunk = pt_clamp(coding->pipeline->chunk_size, SMALLEST_CHUNK, PT_TDB_CHUNK), rest = coding->size % chunk;
    int64_t chunked = coding->size / chunk * chunk_bound(coding, chunk) + chunk_bound(coding, rest);
    return COUNT_SIZE + pt_max(chunked, chunk_bound(coding, coding->size));
}

/* Scratch for decoding is the table of planes, two buffers for metadata, the cells, and up to two
 * buffers between which a chunk's stages alternate. Encoding has the table and those two. */
void pt_tdb_need(pt_coder_needs *needs, const pt_tdb_coding *coding, bool encoding) {
    layout plan;
    lay_out(&plan, coding);
    int64_t allocated = 0, *library = encoding ? &needs->encode_library : &needs->decode_library;
    for (int i = 0; i < plan.count; i++) allocated += pt_tdb_stage_library_memory(&plan.stages[i], encoding);
    *library = pt_max(*library, allocated);
    if (encoding)
        needs->encode = pt_max(needs->encode, plan.table + pt_min(2, plan.moves) * plan.buffer);
    else
        needs->decode = pt_max(needs->decode, plan.table + 2 * plan.metadata +
                                                  pt_clamp(plan.moves + plan.shuffled, 1, 3) * plan.buffer);
}

/* Returns its plain size. */
static int64_t take_chunk(pt_tdb_cursor *cursor, pt_tdb_chunk *chunk) {
    int64_t size = (int64_t)pt_tdb_field(cursor, 4);
    chunk->data.size = (int64_t)pt_tdb_field(cursor, 4);
    chunk->metadata.size = (int64_t)pt_tdb_field(cursor, 4);
    chunk->metadata.bytes = pt_tdb_take(cursor, (uint64_t)chunk->metadata.size);
    chunk->data.bytes = pt_tdb_take(cursor, (uint64_t)chunk->data.size);
    return size;
}

/* Checks the framing, and gives the size of all chunks but a shorter last one; or 0 where they differ. */
static bool survey(pt_tdb_cursor cursor, const pt_tdb_coding *coding, uint64_t count, int64_t *usual, pt_error *err) {
    int64_t done = 0;
    uint64_t found = 0;
    for (pt_tdb_chunk chunk; cursor.left && !cursor.overrun && done <= coding->size; found++) {
        int64_t size = take_chunk(&cursor, &chunk);
        if (!found) *usual = size;
        if (size != pt_min(*usual, coding->size - done) || !size) *usual = 0;
        done += size;
    }
    if (cursor.overrun) return pt_fail(err, PT_E_DAMAGED, "one of its chunks reaches past its end");
    if (done != coding->size)
        return pt_fail(err, PT_E_DAMAGED, "its chunks hold %" PRId64 " bytes where its cells take %" PRId64, done,
                       coding->size);
    return coding->slices != 1 || found == count || pt_fail(err, PT_E_DAMAGED, "its count of chunks is wrong");
}

static bool damaged_chunk(pt_error *err) {
    return pt_fail(err, PT_E_DAMAGED, "one of its chunks does not have the size that it states");
}

/* Undoes all stages but a first shuffle. The last that moves the data puts it at `target`. */
static bool undo_chunk(pt_coder *coder, const layout *plan, pt_tdb_chunk *chunk, pt_output target, pt_error *err) {
    uint8_t *metadata = coder->decode_scratch + plan->table, *buffers = metadata + 2 * plan->metadata + plan->buffer;
    for (int i = plan->count - 1, moved = 0, expanded = 0; i >= plan->shuffled; i--) {
        pt_tdb_stage stage = plan->stages[i];
        uint8_t *data = buffers + moved % 2 * plan->buffer;
        if (!is_of(&stage, PT_TDB_CHECKS) && ++moved == plan->moves) data = target.bytes, stage.data = target.size;
        expanded += is_of(&stage, PT_TDB_COMPRESSES);
        if (!pt_tdb_undo(coder, &stage, chunk, metadata + expanded % 2 * plan->metadata, data, err)) return false;
    }
    if (chunk->data.size != target.size) return damaged_chunk(err);
    pt_tdb_cursor rest = pt_tdb_cursor_of(chunk->metadata);
    return !plan->shuffled || (pt_tdb_field(&rest, 4) == 1 && pt_tdb_field(&rest, 4) == (uint64_t)target.size) ||
           damaged_chunk(err);
}

/* The frame of a chunk's cells ends it. It has no bytes where there is not just one. */
static pt_bytes frame_of(const pt_tdb_chunk *chunk) {
    pt_tdb_cursor fields = pt_tdb_cursor_of(chunk->metadata);
    uint64_t earlier = pt_tdb_field(&fields, 4), parts = pt_tdb_field(&fields, 4);
    pt_tdb_take(&fields, 8 * earlier + 4);
    int64_t size = (int64_t)pt_tdb_field(&fields, 4);
    if (parts != 1 || fields.overrun || size > chunk->data.size) return (pt_bytes){0};
    return (pt_bytes){chunk->data.bytes + chunk->data.size - size, size};
}

/* Where zstd alone moves the data, decodes the next chunks' frames together, and lists those that are done. */
static bool decode_ahead(pt_coder *coder, pt_tdb_cursor cursor, uint8_t *target, pt_bytes *undone, pt_error *err) {
    pt_bytes frames[CHUNKS_AHEAD];
    pt_output outs[CHUNKS_AHEAD];
    int64_t sizes[CHUNKS_AHEAD];
    int count = 0, turns[CHUNKS_AHEAD];
    for (int turn = 0; turn < CHUNKS_AHEAD && cursor.left; target += sizes[turn++]) {
        pt_tdb_chunk chunk;
        sizes[turn] = take_chunk(&cursor, &chunk);
        frames[count] = frame_of(&chunk);
        outs[count] = (pt_output){target, sizes[turn]};
        turns[count] = turn;
        count += pt_zstd_suits(coder, frames[count], sizes[turn]);
    }
    bool done = false;
    if (count && !pt_zstd_decode_suited(coder, frames, outs, count, &done, err)) return false;
    memset(undone, 0, sizeof(pt_bytes[CHUNKS_AHEAD]));
    for (int i = 0; done && i < count; i++)
        if (outs[i].size == sizes[turns[i]]) undone[turns[i]] = frames[i];
    return true;
}

bool pt_tdb_decode(pt_coder *coder, const pt_tdb_coding *coding, pt_bytes stored, pt_cells *cells, pt_error *err) {
    layout plan;
    lay_out(&plan, coding);
    pt_tdb_cursor cursor = pt_tdb_cursor_of(stored);
    uint64_t count = coding->slices ? pt_tdb_field(&cursor, COUNT_SIZE) : 0;
    int64_t usual = 0, width = pt_type_size(coding->type);
    if (!survey(cursor, coding, count, &usual, err)) return false;
    if (plan.shuffled && (usual % width || usual < pt_min(SMALLEST_CHUNK, coding->size))) {
        plan.shuffled = false; /* such chunks cannot be the blocks of pt_cells */
        plan.moves++;
    }
    uint8_t *all = coder->decode_scratch + plan.table + 2 * plan.metadata, **table = (void *)coder->decode_scratch;
    *cells = plan.shuffled ? (pt_cells){coding->type, .planes = table, .block_cells = usual / width}
                           : (pt_cells){coding->type, .data = all};
    bool is_zstd = plan.moves == 1 && plan.stages[plan.count - 1].filter.type == PT_TDB_ZSTD;
    pt_bytes undone[CHUNKS_AHEAD] = {{0}};
    int turn = 0;
    for (pt_output target = {all, 0}; cursor.left; target.bytes += target.size, turn = (turn + 1) % CHUNKS_AHEAD) {
        if (is_zstd && !turn && !decode_ahead(coder, cursor, target.bytes, undone, err)) return false;
        pt_tdb_chunk chunk = {.undone = undone[turn]};
        target.size = take_chunk(&cursor, &chunk);
        if (!undo_chunk(coder, &plan, &chunk, target, err)) return false;
        if (plan.shuffled)
            for (int byte = 0; byte < width; byte++)
                *table++ = (uint8_t *)chunk.data.bytes + byte * target.size / width;
        else if (target.size == coding->size)
            cells->data = (uint8_t *)chunk.data.bytes;
        else if (!plan.moves)
            memcpy(target.bytes, chunk.data.bytes, (size_t)target.size);
    }
    return true;
}

/* Where the bytes are after this many moves. The last goes where the chunk's metadata will most likely end. */
static uint8_t *encode_buffer(const pt_coder *coder, const layout *plan, const pt_tdb_coding *coding, int moved,
                              uint8_t *stored) {
    if (moved < plan->moves) return coder->encode_scratch + plan->table + moved % 2 * plan->buffer;
    int64_t metadata = 0;
    for (int i = 0; i < plan->count; i++) metadata = pt_tdb_notes_after(&plan->stages[i], metadata);
    return stored + (coding->slices ? COUNT_SIZE : 0) + HEADER + metadata;
}

void pt_tdb_begin(pt_coder *coder, const pt_tdb_coding *coding, uint8_t *stored, pt_cells *cells) {
    layout plan;
    lay_out(&plan, coding);
    uint8_t *bytes = encode_buffer(coder, &plan, coding, 0, stored);
    *cells = (pt_cells){coding->type, .data = bytes};
    if (!plan.shuffled) return;
    int width = pt_type_size(coding->type);
    *cells = (pt_cells){coding->type, .planes = (void *)coder->encode_scratch, .block_cells = coding->size / width};
    for (int byte = 0; byte < width; byte++) cells->planes[byte] = bytes + byte * cells->block_cells;
}

bool pt_tdb_finish(pt_coder *coder, const pt_tdb_coding *coding, uint8_t *stored, int64_t *size, pt_error *err) {
    layout plan;
    lay_out(&plan, coding);
    pt_tdb_notes notes = {0};
    pt_bytes data = {encode_buffer(coder, &plan, coding, 0, stored), coding->size};
    for (int i = 0, moved = 0; i < plan.count; i++) {
        bool moves = i >= plan.shuffled && !is_of(&plan.stages[i], PT_TDB_CHECKS);
        uint8_t *out = moves ? encode_buffer(coder, &plan, coding, ++moved, stored) : NULL;
        if (!pt_tdb_apply(coder, &plan.stages[i], &notes, &data, out, err)) return false;
    }
    uint8_t *header = coding->slices ? mempcpy(stored, &coding->slices, COUNT_SIZE) : stored;
    uint8_t *place = header + HEADER + notes.size;
    if (place != data.bytes) memmove(place, data.bytes, (size_t)data.size);
    pt_store32(header, (uint32_t)coding->size);
    pt_store32(header + AT_DATA_SIZE, (uint32_t)data.size);
    pt_store32(header + AT_METADATA_SIZE, (uint32_t)notes.size);
    memcpy(header + HEADER, pt_tdb_notes_bytes(&notes).bytes, (size_t)notes.size);
    *size = place + data.size - stored;
    return true;
}
