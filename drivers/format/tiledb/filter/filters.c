#include "drivers/format/tiledb/filter/filters.h"

#if PT_HAVE_LZ4
#include <lz4.h>
#endif
#if PT_HAVE_CRYPTO
#include <openssl/evp.h>
#endif

#include "drivers/format/tiledb/model.h"
#include "lib/codec/shuffled.h"

enum { FIELD = 4, LENGTH = 8, LONGEST_DIGEST = 32 };

typedef struct {
    int width;
    bool is_signed, is_whole, is_time;
} value_shape;

static value_shape values_of(uint8_t datatype) {
    enum { INT64 = 1, BLOB = 40 /* the first of the types of bytes */ };
    pt_type type = pt_tdb_type(datatype);
    if (!type) return (value_shape){1, .is_whole = datatype >= BLOB};
    return (value_shape){pt_type_size(type), pt_type_kind(type) == 'i', pt_type_is_whole(type),
                         type == PT_I64 && datatype != INT64};
}

static bool does_nothing(uint8_t type, value_shape values, uint32_t version) {
    return pt_tdb_filter_family(type) == PT_TDB_WINDOWS &&
           (!values.is_whole || (values.is_time && version < 20) || (type == PT_TDB_BIT_WIDTH && values.width == 1));
}

/* LZ4 stays within zstd's bound too. */
static pt_codec codec_of(const pt_tdb_filter *filter) {
    enum { FASTEST = -7, USUAL = 3, BEST = 22 };
    if (filter->type == PT_TDB_GZIP) return (pt_codec){PT_CODEC_ZLIB, .level = filter->level};
    return (pt_codec){PT_CODEC_ZSTD, .level = filter->level < FASTEST ? USUAL : (int)pt_min(filter->level, BEST)};
}

/* Each earlier filter may have added a part of metadata. */
static void bound_next(const pt_tdb_stage *stage, int64_t parts, pt_tdb_stage *next) {
    pt_codec codec = codec_of(&stage->filter);
    int64_t all = stage->metadata + stage->data, window = pt_max(1, stage->filter.window / (uint32_t)stage->width);
    *next = (pt_tdb_stage){.metadata = stage->metadata + FIELD + FIELD, .data = stage->data};
    switch (pt_tdb_filter_family(stage->filter.type)) {
    case PT_TDB_COMPRESSES:
        next->metadata = (1 + parts) * 2 * FIELD;
        next->data = stage->filter.type == PT_TDB_RLE ? all + 2 * (all / stage->cell) : pt_codec_bound(&codec, all);
        next->data += parts * 64;
        break;
    case PT_TDB_WINDOWS:
        next->metadata += (stage->data / stage->width / window + 2) * (stage->width + 1 + FIELD);
        break;
    case PT_TDB_CHECKS: next->metadata += parts * (LENGTH + LONGEST_DIGEST); break;
    default: next->metadata += FIELD;
    }
}

int pt_tdb_stages(const pt_tdb_coding *coding, int64_t size, pt_tdb_stage *stages) {
    value_shape values = values_of(coding->datatype);
    int count = 0;
    stages[0] = (pt_tdb_stage){.data = size};
    for (int i = 0; i < coding->pipeline->count; i++) {
        pt_tdb_filter filter = coding->pipeline->filters[i];
        if ((filter.type == PT_TDB_DELTA || filter.type == PT_TDB_DOUBLE_DELTA) &&
            filter.reinterpreted != PT_TDB_SAME_DATATYPE)
            values = values_of(filter.reinterpreted);
        if (does_nothing(filter.type, values, coding->version)) continue;
        pt_tdb_stage *stage = &stages[count++];
        *stage = (pt_tdb_stage){filter,          values.width, pt_type_size(coding->type), values.is_signed, false,
                                stage->metadata, stage->data};
        stage->of_planes = count == 2 && stages->filter.type == PT_TDB_BYTE_SHUFFLE && stages->width == stages->cell;
        bound_next(stage, count, stage + 1);
        if (filter.type == PT_TDB_XOR) values = (value_shape){values.width, true, true, false};
    }
    return count;
}

static bool ends_at_planes(const pt_tdb_stage *stage, const pt_codec *codec, int64_t size) {
    return stage->of_planes && pt_shuffled_suit(codec, size / stage->cell);
}

int64_t pt_tdb_stage_library_memory(const pt_tdb_stage *stage, bool encoding) {
    pt_codec codec = codec_of(&stage->filter);
    if (stage->filter.type != PT_TDB_GZIP && stage->filter.type != PT_TDB_ZSTD) return 0;
    int64_t plain = pt_step_library_memory(&codec, stage->data, encoding, false);
    if (!encoding || !ends_at_planes(stage, &codec, stage->data)) return plain;
    return pt_shuffled_library_memory(&codec, stage->data) + (codec.kind == PT_CODEC_ZLIB ? plain : 0);
}

static bool damaged(const pt_tdb_stage *stage, pt_error *err) {
    return pt_fail(err, PT_E_DAMAGED, "its %s data is damaged", pt_tdb_filter_name(stage->filter.type));
}

static bool reorder(pt_coder *coder, const pt_tdb_stage *stage, pt_bytes in, uint8_t *out, bool undo, pt_error *err) {
    pt_codec shuffle = {PT_CODEC_SHUFFLE, .width = stage->width};
    if (stage->filter.type == PT_TDB_BYTE_SHUFFLE)
        return (undo ? pt_step_decode : pt_step_encode)(coder, &shuffle, in, &(pt_output){out, in.size}, err);
    if (stage->filter.type == PT_TDB_BIT_SHUFFLE)
        pt_tdb_shuffle_bits(coder->kernels, stage->width, in, out, undo);
    else if (in.size % stage->width)
        return damaged(stage, err);
    else
        pt_tdb_xor(stage->width, in, out, undo);
    return true;
}

static int digest_size(const pt_tdb_stage *stage) {
    return stage->filter.type == PT_TDB_MD5 ? 16 : LONGEST_DIGEST;
}

static bool digest(const pt_tdb_stage *stage, pt_bytes in, uint8_t *sum, pt_error *err) {
#if PT_HAVE_CRYPTO
    if (EVP_Digest(in.bytes, (size_t)in.size, sum, NULL, stage->filter.type == PT_TDB_MD5 ? EVP_md5() : EVP_sha256(),
                   NULL))
        return true;
#else
    (void)in, (void)sum;
#endif
    return pt_fail(err, PT_E_UNSUPPORTED, "libcrypto does not compute %s", pt_tdb_filter_name(stage->filter.type));
}

static bool expand(pt_coder *coder, const pt_tdb_stage *stage, pt_bytes in, pt_output out, pt_error *err) {
    pt_codec codec = codec_of(&stage->filter);
    pt_output made = out;
    bool ok;
    switch (stage->filter.type) {
    case PT_TDB_RLE: ok = pt_tdb_undo_runs(stage->cell, in, out); break;
    case PT_TDB_DELTA: ok = pt_tdb_undo_deltas(stage->width, in, out); break;
    case PT_TDB_DOUBLE_DELTA: ok = pt_tdb_undo_double_deltas(stage->width, in, out); break;
#if PT_HAVE_LZ4
    case PT_TDB_LZ4:
        ok = LZ4_decompress_safe((const char *)in.bytes, (char *)out.bytes, (int)in.size, (int)out.size) == out.size;
        break;
#endif
    default:
        if (!pt_step_decode(coder, &codec, in, &made, err)) return false;
        ok = made.size == out.size;
    }
    return ok || damaged(stage, err);
}

/* Undoes `count` parts into `out`, which says how much they were. */
static bool undo_parts(pt_coder *coder, const pt_tdb_stage *stage, uint64_t count, pt_tdb_cursor *metadata,
                       pt_tdb_cursor *data, pt_bytes undone, pt_output *out, pt_error *err) {
    pt_tdb_family family = pt_tdb_filter_family(stage->filter.type);
    pt_output rest = *out;
    for (uint64_t i = 0; i < count; i++) {
        if (family == PT_TDB_WINDOWS) {
            if (!pt_tdb_undo_window(stage, metadata, data, &rest)) return damaged(stage, err);
            continue;
        }
        int64_t size = (int64_t)pt_tdb_field(metadata, FIELD);
        pt_bytes in = {.size = family == PT_TDB_COMPRESSES ? (int64_t)pt_tdb_field(metadata, FIELD) : size};
        in.bytes = pt_tdb_take(data, (uint64_t)in.size);
        if (metadata->overrun || data->overrun || size > rest.size) return damaged(stage, err);
        bool is_there = in.bytes == undone.bytes && in.size == undone.size;
        if (size && !is_there &&
            !(family == PT_TDB_COMPRESSES ? expand(coder, stage, in, (pt_output){rest.bytes, size}, err)
                                          : reorder(coder, stage, in, rest.bytes, true, err)))
            return false;
        rest = (pt_output){rest.bytes + size, rest.size - size};
    }
    out->size -= rest.size;
    return true;
}

static bool check_parts(const pt_tdb_stage *stage, uint64_t count, pt_tdb_cursor *sums, pt_tdb_cursor parts,
                        pt_error *err) {
    for (uint64_t i = 0; i < count; i++) {
        uint8_t sum[LONGEST_DIGEST];
        uint64_t size = pt_tdb_field(sums, LENGTH);
        const uint8_t *part = pt_tdb_take(&parts, size), *stored = pt_tdb_take(sums, (uint64_t)digest_size(stage));
        if (!part || !stored) return damaged(stage, err);
        if (!digest(stage, (pt_bytes){part, (int64_t)size}, sum, err)) return false;
        if (memcmp(sum, stored, (size_t)digest_size(stage)) != 0)
            return pt_fail(err, PT_E_DAMAGED, "its %s checksum does not match", pt_tdb_filter_name(stage->filter.type));
    }
    return !parts.left || damaged(stage, err);
}

bool pt_tdb_undo(pt_coder *coder, const pt_tdb_stage *stage, pt_tdb_chunk *chunk, uint8_t *metadata, uint8_t *data,
                 pt_error *err) {
    pt_tdb_family family = pt_tdb_filter_family(stage->filter.type);
    pt_tdb_cursor own = pt_tdb_cursor_of(chunk->metadata), in = pt_tdb_cursor_of(chunk->data);
    bool takes_metadata = family == PT_TDB_COMPRESSES || family == PT_TDB_CHECKS;
    uint64_t first = takes_metadata || stage->filter.type == PT_TDB_BIT_WIDTH ? pt_tdb_field(&own, FIELD) : 0;
    uint64_t parts = pt_tdb_field(&own, FIELD);
    pt_output earlier = {metadata, stage->metadata}, out = {data, stage->data};
    if (family == PT_TDB_CHECKS) {
        pt_tdb_cursor sums = own;
        pt_tdb_take(&own, (first + parts) * (uint64_t)(LENGTH + digest_size(stage)));
        if (!check_parts(stage, first, &sums, own, err) || !check_parts(stage, parts, &sums, in, err)) return false;
    } else {
        if ((takes_metadata && !undo_parts(coder, stage, first, &own, &in, (pt_bytes){0}, &earlier, err)) ||
            !undo_parts(coder, stage, parts, &own, &in, chunk->undone, &out, err))
            return false;
        chunk->data = (pt_bytes){out.bytes, out.size};
        chunk->undone = (pt_bytes){0};
    }
    chunk->metadata = family == PT_TDB_COMPRESSES ? (pt_bytes){metadata, earlier.size} : (pt_bytes){own.at, own.left};
    return !own.overrun || damaged(stage, err);
}

static bool has_whole_values(const pt_tdb_stage *stage, pt_bytes in, pt_error *err) {
    uint8_t type = stage->filter.type;
    bool computes = type == PT_TDB_DELTA || type == PT_TDB_DOUBLE_DELTA || type == PT_TDB_XOR;
    if (in.size % (type == PT_TDB_RLE ? stage->cell : computes ? stage->width : 1) == 0) return true;
    return pt_fail(err, PT_E_UNSUPPORTED, "the filter '%s' needs whole values, which the one before it does not give",
                   pt_tdb_filter_name(type));
}

static bool compress(pt_coder *coder, const pt_tdb_stage *stage, pt_bytes in, pt_output *out, pt_error *err) {
    pt_codec codec = codec_of(&stage->filter);
    if (!has_whole_values(stage, in, err)) return false;
    switch (stage->filter.type) {
    case PT_TDB_RLE: out->size = pt_tdb_make_runs(stage->cell, in, out->bytes); break;
    case PT_TDB_DELTA: out->size = pt_tdb_make_deltas(stage->width, in, out->bytes); break;
    case PT_TDB_DOUBLE_DELTA:
        out->size = pt_tdb_make_double_deltas(stage->width, stage->is_signed, in, out->bytes);
        break;
#if PT_HAVE_LZ4
    case PT_TDB_LZ4:
        out->size = LZ4_compress_default((const char *)in.bytes, (char *)out->bytes, (int)in.size, (int)out->size);
        return out->size || pt_fail(err, PT_E_IO, "lz4 could not encode it");
#endif
    default:
        if (!ends_at_planes(stage, &codec, in.size)) return pt_step_encode(coder, &codec, in, out, err);
        int64_t plane = in.size / stage->cell;
        return pt_shuffled_encode(coder, &codec, (pt_planes){in.bytes, stage->cell, plane, plane}, out, err);
    }
    return true;
}

int64_t pt_tdb_notes_after(const pt_tdb_stage *stage, int64_t before) {
    int64_t parts = 1 + (before > 0);
    switch (pt_tdb_filter_family(stage->filter.type)) {
    case PT_TDB_COMPRESSES: return (1 + parts) * 2 * FIELD;
    case PT_TDB_CHECKS: return before + FIELD + FIELD + parts * (LENGTH + digest_size(stage));
    default: return before + FIELD + FIELD;
    }
}

static uint8_t *put_field(uint8_t *at, int64_t value, int size) {
    return mempcpy(at, &value, (size_t)size);
}

/* Bits are only shuffled in a part of a multiple of 8 bytes, so the rest is a part of its own. */
bool pt_tdb_apply(pt_coder *coder, const pt_tdb_stage *stage, pt_tdb_notes *notes, pt_bytes *data, uint8_t *out,
                  pt_error *err) {
    pt_tdb_family family = pt_tdb_filter_family(stage->filter.type);
    pt_bytes parts[] = {pt_tdb_notes_bytes(notes), *data};
    uint8_t own[sizeof notes->room / PT_TDB_MAX_FILTERS], *at = own;
    if (family == PT_TDB_REORDERS) {
        int64_t rest = stage->filter.type == PT_TDB_BIT_SHUFFLE ? data->size % 8 : data->size;
        parts[0] = (pt_bytes){data->bytes, data->size - rest};
        parts[1] = (pt_bytes){data->bytes + parts[0].size, rest};
        at = put_field(at, (parts[0].size > 0) + (rest > 0), FIELD);
    } else {
        at = put_field(put_field(at, notes->size > 0, FIELD), 1, FIELD);
    }
    int64_t made = 0;
    for (const pt_bytes *part = parts; part < parts + PT_COUNT(parts); part++) {
        if (!part->size) continue;
        at = put_field(at, part->size, family == PT_TDB_CHECKS ? LENGTH : FIELD);
        if (family == PT_TDB_CHECKS) {
            if (!digest(stage, *part, at, err)) return false;
            at += digest_size(stage);
        } else if (out) {
            pt_output done = {out + made, family == PT_TDB_COMPRESSES ? stage[1].data - made : part->size};
            if (!(family == PT_TDB_COMPRESSES
                      ? compress(coder, stage, *part, &done, err)
                      : has_whole_values(stage, *part, err) && reorder(coder, stage, *part, done.bytes, false, err)))
                return false;
            if (family == PT_TDB_COMPRESSES) at = put_field(at, done.size, FIELD);
            made += done.size;
        }
    }
    notes->size = (family == PT_TDB_COMPRESSES ? 0 : notes->size) + (at - own);
    memcpy((uint8_t *)pt_tdb_notes_bytes(notes).bytes, own, (size_t)(at - own));
    if (out) *data = (pt_bytes){out, made};
    return true;
}
