/* A leaf's pages in a row group. They are of version 2, which can leave a page that does not compress as it is. */
#include <isa-l/crc.h>

#include "drivers/format/parquet/write/internal.h"

enum { HEADER_ROOM = 64, PAGE_ROOM = HEADER_ROOM + 160 };
enum { DICTIONARY_PAGE = 2, DATA_PAGE = 3 };

typedef struct {
    pt_pqw_shredder shredder;
    const pt_group_plan *plan;
    pt_pqw_source source;
    pt_coder *coder;
    uint8_t *at, *end;
    pt_chunk_note *note;
    pt_pqw_facts facts;
    pt_pqw_squeezer values;
    enum { PLAIN, GATHERING, INDEXED } mode;
    int64_t plain_size; /* of the values that were gathered */
    uint64_t bits;      /* booleans that fill no word yet */
    int bit_count;
    pt_pqw_runs indices;
    uint8_t converted[PT_PQW_BATCH * PT_PQW_WIDEST_CONVERTED], packed[2 * PT_PQW_BATCH + 64];
    pt_pqw_dictionary dictionary;
    _Alignas(16) uint8_t stages[];
} encoder;

int64_t pt_pqw_scratch_size(void) {
    return PT_SIZEOF(encoder) + pt_pqw_stages_size;
}

/* By steps that double and then halve, since views are measured cell by cell. */
static int64_t cut(int64_t (*bits_of)(const void *of, int64_t first, int64_t end), const void *of, int64_t first,
                   int64_t end, int64_t bytes) {
    int64_t at = first, left = 8 * bytes;
    bool grows = true;
    for (int64_t step = 1; step > 0 && at < end; step = grows ? 2 * step : step / 2) {
        int64_t next = pt_min(end, at + step), bits = bits_of(of, at, next);
        grows = grows && bits <= left;
        if (bits > left) continue;
        left -= bits;
        at = next;
    }
    return pt_max(at, first + 1);
}

static int64_t leaf_bits(const void *source, int64_t first, int64_t end) {
    return pt_pqw_measure(source, first, end).bits;
}

typedef struct {
    const pt_group_plan *plan;
    pt_row_run rows;
} group;

static int64_t group_bits(const void *of, int64_t first, int64_t end) {
    const group *g = of;
    int64_t bits = 0;
    for (int64_t leaf = 0; leaf < g->plan->leaves.count; leaf++) {
        pt_pqw_source source;
        pt_pqw_source_init(&source, g->plan, leaf, g->rows);
        bits += leaf_bits(&source, first, end);
    }
    return bits;
}

int64_t pt_pqw_cut(const pt_group_plan *plan, pt_row_run rows, int64_t bytes) {
    return cut(group_bits, &(group){plan, rows}, rows.first, rows.end, bytes);
}

/* Any two neighbouring pages hold more than one can. */
int64_t pt_pqw_chunk_bound(const pt_group_plan *plan, int64_t leaf, pt_row_run rows) {
    pt_pqw_source source;
    pt_pqw_source_init(&source, plan, leaf, rows);
    pt_pqw_size size = pt_pqw_measure(&source, rows.first, rows.end);
    int64_t bytes = size.bits / 8;
    return bytes + 24 * (size.levels / PT_PQW_BATCH) + PAGE_ROOM * (2 * bytes / PT_PQW_PAGE + 2);
}

static void flush_indices(encoder *e) {
    pt_pqw_squeeze(&e->values, e->packed, pt_pqw_runs_flush(&e->indices, e->packed) - e->packed);
}

static bool take_word(encoder *e, pt_bytes word) {
    int64_t known = e->dictionary.count, number = pt_pqw_dictionary_find(&e->dictionary, word);
    if (e->mode == GATHERING) {
        e->plain_size += word.size + (e->dictionary.width ? 0 : 4);
        if (number == known && !e->dictionary.width) pt_pqw_bound_bytes(&e->facts.bounds, word);
        return number >= 0;
    }
    e->indices.values[e->indices.count++] = (uint16_t)number;
    if (e->indices.count == PT_PQW_BATCH) flush_indices(e);
    return true;
}

static bool take_bytes(pt_pqw_shredder *shredder, int64_t first, int64_t end) {
    encoder *e = (encoder *)shredder;
    const pt_pqw_step *step = &e->source.path[e->source.leaf->depth - 1];
    for (pt_bytes value; first < end; first++) {
        value.bytes = pt_column_cell(step->form, step->column, first, &value.size);
        if (e->mode != PLAIN) {
            if (!take_word(e, value)) return false;
            continue;
        }
        pt_pqw_bound_bytes(&e->facts.bounds, value);
        pt_pqw_squeeze(&e->values, &(uint32_t){(uint32_t)value.size}, 4);
        pt_pqw_squeeze(&e->values, value.bytes, value.size);
    }
    return true;
}

static bool take_fixed(pt_pqw_shredder *shredder, int64_t first, int64_t end) {
    encoder *e = (encoder *)shredder;
    int64_t width = e->source.element->width;
    for (int64_t count; first < end; first += count) {
        count = pt_min(end - first, PT_PQW_BATCH);
        const uint8_t *values = pt_pqw_convert(&e->source, first, count, e->converted, shredder->err);
        if (!values) return false;
        if (e->mode != GATHERING) pt_pqw_bound_values(&e->facts.bounds, e->source.element, values, count);
        if (e->mode == PLAIN) pt_pqw_squeeze(&e->values, values, count * width);
        for (int64_t i = 0; e->mode != PLAIN && i < count; i++)
            if (!take_word(e, (pt_bytes){values + i * width, width})) return false;
    }
    return true;
}

static void flush_bits(encoder *e) {
    if (e->bits) pt_pqw_bound_bytes(&e->facts.bounds, (pt_bytes){&(uint8_t){1}, 1});
    if (__builtin_popcountll(e->bits) < e->bit_count)
        pt_pqw_bound_bytes(&e->facts.bounds, (pt_bytes){&(uint8_t){0}, 1});
    pt_pqw_squeeze(&e->values, &e->bits, pt_divide_up(e->bit_count, 8));
    e->bits = 0;
    e->bit_count = 0;
}

static bool take_bits(pt_pqw_shredder *shredder, int64_t first, int64_t end) {
    encoder *e = (encoder *)shredder;
    const pt_column *column = e->source.path[e->source.leaf->depth - 1].column;
    for (; first < end; first++) {
        e->bits |= (uint64_t)pt_column_bit(column, 1, first) << e->bit_count++;
        if (e->bit_count == 64) flush_bits(e);
    }
    return true;
}

/* It pays where it and its indices take at most two thirds of the plain values. A value that cannot be stored fails
 * again in its page. */
static void try_dictionary(encoder *e, pt_row_run rows) {
    pt_pqw_dictionary *dictionary = &e->dictionary;
    e->mode = GATHERING;
    e->plain_size = 0;
    e->shredder.repeated.at = e->shredder.defined.at = NULL;
    pt_pqw_dictionary_init(dictionary, e->source.element->width,
                           pt_pqw_measure(&e->source, rows.first, rows.end).values * 2 / 3);
    bool whole = pt_pqw_shred(&e->shredder, &e->source, rows.first, rows.end);
    e->indices.bits = pt_pqw_bits_for(pt_max(1, dictionary->count - 1));
    int64_t size = dictionary->size + pt_pqw_runs_bound(e->indices.bits, e->shredder.values);
    e->mode = whole && 3 * size <= 2 * e->plain_size ? INDEXED : PLAIN;
}

static bool refuse_room(const encoder *e) {
    return pt_fail(e->shredder.err, PT_E_MEMORY,
                   "a row does not fit the memory budget, even compressed; raise 'memory'");
}

static void begin_values(encoder *e, int codec, uint8_t *at, uint8_t *end) {
    e->values = (pt_pqw_squeezer){e->coder, codec, e->plan->level,         at,
                                  at,       end,   .err = e->shredder.err, .stages = (struct pt_pqw_stages *)e->stages};
}

/* Leaves the struct of the page's kind to the caller. Its bytes are at HEADER_ROOM. */
static pt_pqw_emitter begin_header(const encoder *e, int kind, int64_t decoded_size, int64_t size) {
    pt_pqw_emitter header = {.bytes = e->at};
    pt_pqw_emit_integer(&header, 1, PT_THRIFT_I32, kind);
    pt_pqw_emit_integer(&header, 2, PT_THRIFT_I32, decoded_size);
    pt_pqw_emit_integer(&header, 3, PT_THRIFT_I32, size);
    if (e->plan->checksums)
        pt_pqw_emit_integer(&header, 4, PT_THRIFT_I32,
                            (int32_t)crc32_gzip_refl(0, e->at + HEADER_ROOM, (uint64_t)size));
    pt_pqw_open(&header, kind == DATA_PAGE ? 8 : 7);
    return header;
}

static void end_page(encoder *e, pt_pqw_emitter *header, int64_t decoded_size, int64_t size) {
    pt_pqw_close(header);
    pt_pqw_close(header);
    memmove(e->at + header->size, e->at + HEADER_ROOM, (size_t)size);
    e->at += header->size + size;
    e->facts.decoded_size += header->size + decoded_size;
}

static bool put_dictionary(encoder *e) {
    if (e->end - e->at < HEADER_ROOM) return refuse_room(e);
    begin_values(e, e->plan->codec, e->at + HEADER_ROOM, e->end);
    pt_pqw_squeeze(&e->values, e->dictionary.bytes, e->dictionary.size);
    pt_pqw_squeeze_end(&e->values);
    if (e->values.failed) return false;
    if (e->values.overflowed) return refuse_room(e);
    int64_t size = e->values.at - e->values.start;
    if (e->plan->codec && size >= e->dictionary.size) e->note->raw += e->dictionary.size;
    pt_pqw_emitter header = begin_header(e, DICTIONARY_PAGE, e->dictionary.size, size);
    pt_pqw_emit_integer(&header, 1, PT_THRIFT_I32, e->dictionary.count);
    pt_pqw_emit_integer(&header, 2, PT_THRIFT_I32, PT_PQW_PLAIN);
    end_page(e, &header, e->dictionary.size, size);
    e->facts.dictionary_size = header.size + size;
    return true;
}

/* Where the parts of a page are made, before they move together. */
typedef struct {
    int64_t first, end;
    uint8_t *repeated, *defined, *values;
} page;

static bool fill_page(encoder *e, const page *p, int codec) {
    e->shredder.repeated.at = e->shredder.repeated.runs.bits ? p->repeated : NULL;
    e->shredder.defined.at = e->shredder.defined.runs.bits ? p->defined : NULL;
    begin_values(e, codec, p->values, e->end);
    if (e->mode == INDEXED) pt_pqw_squeeze(&e->values, &(uint8_t){(uint8_t)e->indices.bits}, 1);
    if (!pt_pqw_shred(&e->shredder, &e->source, p->first, p->end)) return false;
    if (e->indices.count) flush_indices(e);
    if (e->bit_count) flush_bits(e);
    pt_pqw_squeeze_end(&e->values);
    return !e->values.failed;
}

static void seal_page(encoder *e, const page *p) {
    const pt_pqw_shredder *s = &e->shredder;
    int64_t repeated = s->repeated.at ? s->repeated.at - p->repeated : 0;
    int64_t defined = s->defined.at ? s->defined.at - p->defined : 0;
    int64_t levels = repeated + defined, values = e->values.at - p->values;
    memmove(p->repeated + repeated, p->defined, (size_t)defined);
    memmove(p->repeated + levels, p->values, (size_t)values);
    pt_pqw_emitter header = begin_header(e, DATA_PAGE, levels + e->values.size, levels + values);
    int64_t fields[] = {s->levels,         s->levels - s->values,
                        p->end - p->first, e->mode == INDEXED ? PT_PQW_DICTIONARY : PT_PQW_PLAIN,
                        defined,           repeated};
    for (int i = 0; i < PT_COUNT(fields); i++) pt_pqw_emit_integer(&header, i + 1, PT_THRIFT_I32, fields[i]);
    pt_pqw_emit_bool(&header, 7, e->values.codec != PT_PQW_NONE);
    end_page(e, &header, levels + e->values.size, levels + values);
    e->facts.levels += s->levels;
    e->facts.nulls += s->levels - s->values;
}

static bool put_page(encoder *e, int64_t first, int64_t end) {
    pt_pqw_size size = pt_pqw_measure(&e->source, first, end);
    int64_t repeated = pt_pqw_runs_bound(e->shredder.repeated.runs.bits, size.levels);
    int64_t defined = pt_pqw_runs_bound(e->shredder.defined.runs.bits, size.levels);
    if (size.levels > INT32_MAX || repeated + defined + size.value_bits / 8 >= INT32_MAX)
        return pt_fail(e->shredder.err, PT_E_LIMIT, "a row is past Parquet's limit of 2GiB for a page");
    if (HEADER_ROOM + repeated + defined > e->end - e->at) return refuse_room(e);
    uint8_t *body = e->at + HEADER_ROOM;
    page p = {first, end, body, body + repeated, body + repeated + defined};
    int64_t nans = e->facts.bounds.nans;
    if (!fill_page(e, &p, e->plan->codec)) return false;
    if (e->plan->codec && (e->values.overflowed || e->values.at - p.values >= e->values.size)) {
        e->facts.bounds.nans = nans;
        e->note->raw += e->values.size;
        if (!fill_page(e, &p, PT_PQW_NONE)) return false;
    }
    if (e->values.overflowed) return refuse_room(e);
    seal_page(e, &p);
    return true;
}

bool pt_pqw_encode(const pt_group_plan *plan, int64_t leaf, pt_row_run rows, pt_coder *coder, pt_output room,
                   pt_chunk_note *note, pt_error *err) {
    encoder *e = memset(coder->encode_scratch, 0, offsetof(encoder, converted));
    *note = (pt_chunk_note){.rows = rows.end - rows.first};
    e->plan = plan;
    e->coder = coder;
    e->note = note;
    e->at = room.bytes;
    e->end = room.bytes + room.size;
    pt_pqw_source_init(&e->source, plan, leaf, rows);
    const pt_pqw_element *element = e->source.element;
    e->shredder.err = err;
    e->shredder.take = element->width ? take_fixed : element->physical == PT_PQ_BOOLEAN ? take_bits : take_bytes;
    e->shredder.repeated.runs.bits = pt_pqw_bits_for(e->source.leaf->most_repeated);
    e->shredder.defined.runs.bits = pt_pqw_bits_for(e->source.leaf->most_defined);
    if (element->physical != PT_PQ_BOOLEAN) try_dictionary(e, rows);
    bool ok = e->mode == PLAIN || put_dictionary(e);
    for (int64_t first = rows.first, end; ok && first < rows.end; first = end) {
        end = cut(leaf_bits, &e->source, first, rows.end, PT_PQW_PAGE);
        ok = put_page(e, first, end);
    }
    pt_pqw_bounds_finish(&e->facts.bounds, element);
    memcpy(note->native, &e->facts, sizeof e->facts);
    note->extent.size = e->at - room.bytes;
    return ok || pt_fail_in(err, "column '%s'", rows.field->children[e->source.leaf->path[0].child]->name);
}
