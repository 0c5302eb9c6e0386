/* Chunks of strings as Arrow's columns. The codec vlen-utf8 has the number of strings, and then each after its length.
 */
#include <inttypes.h>
#include <stdlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for the bound of several frames */
#include <zstd.h>

#include "drivers/format/zarr/internal.h"
#include "lib/base/utf8.h"
#include "lib/codec/steps.h"

enum { LENGTH_SIZE = 4, CHECKSUM_SIZE = 4, OFFSETS = 1, BYTES = 2 };

static bool is_deflate(const pt_codec *codec) {
    return codec->kind == PT_CODEC_GZIP || codec->kind == PT_CODEC_ZLIB;
}

/* What the stored bytes say, or else the most that the codec can make of them. */
static int64_t decoded_bound(const pt_codec *codec, pt_bytes in) {
    if (codec->kind == PT_CODEC_BLOSC) return in.size < 8 ? 0 : pt_load32(in.bytes + 4);
    if (codec->kind == PT_CODEC_LZ4) return in.size < 4 ? 0 : pt_load32(in.bytes);
    if (codec->kind != PT_CODEC_ZSTD)
        return in.size * (is_deflate(codec) ? 1032 : codec->kind == PT_CODEC_DELTA ? 8 : 1);
    unsigned long long bound = ZSTD_decompressBound(in.bytes, (size_t)in.size);
    return bound > (unsigned long long)PT_HUGE ? 0 : (int64_t)bound;
}

static bool refuse_size(int64_t most, pt_error *err) {
    return pt_fail(err, PT_E_MEMORY, "it is damaged, or its text takes more than %s", pt_phrase_size(most).text);
}

static bool undo_step(pt_coder *coder, const pt_codec *codec, int64_t most, pt_bytes *data, pt_column *holder,
                      pt_error *err) {
    int64_t bound = decoded_bound(codec, *data);
    most = pt_min(most, pt_codec_bound(codec, PT_MAX_TILE_BYTES));
    if (bound > most && !is_deflate(codec)) return refuse_size(most, err);
    pt_column fresh;
    if (!pt_column_init(&fresh, 0, 3, 0, err)) return false;
    pt_output out = {pt_column_resize(&fresh, BYTES, pt_min(bound, most)), pt_min(bound, most)};
    bool ok = out.bytes ? pt_step_decode(coder, codec, *data, &out, err) || (bound > most && refuse_size(most, err))
                        : pt_fail_memory(err);
    pt_column_release(holder);
    *holder = fresh;
    *data = (pt_bytes){out.bytes, out.size};
    return ok;
}

/* The coder's own loop needs the decoded size, which strings do not tell. */
bool pt_zarr_undo_chain(const pt_node *array, pt_coder *coder, int64_t most, pt_bytes *data, pt_column *holder,
                        pt_error *err) {
    const pt_chain *chain = &array->chain;
    if (!pt_column_init(holder, 0, 3, 0, err)) return false;
    for (const pt_codec *codec = chain->steps + chain->count; codec-- > chain->steps;) {
        if (codec->kind != PT_CODEC_CRC32C) {
            if (!undo_step(coder, codec, most - (holder->buffers[BYTES] ? data->size : 0), data, holder, err))
                return false;
            continue;
        }
        data->size -= CHECKSUM_SIZE;
        if (data->size < 0 || pt_crc32c(data->bytes, data->size) != pt_load32(data->bytes + data->size))
            return pt_fail(err, PT_E_DAMAGED, "its crc32c checksum does not match");
    }
    return true;
}

bool pt_zarr_refuse_chunk(pt_error *err) {
    return pt_fail(err, PT_E_DAMAGED, "it does not hold one text for each of its cells");
}

/* These two never write past what they have read, so `to` may be where the chunk lies. */
static bool unpack_lengths(pt_bytes chunk, int64_t count, int64_t *offsets, uint8_t *to, pt_error *err) {
    int64_t at = LENGTH_SIZE;
    if (chunk.size < at || pt_load32(chunk.bytes) != count) return pt_zarr_refuse_chunk(err);
    for (int64_t i = 0; i < count; i++) {
        int64_t size = chunk.size - at < LENGTH_SIZE ? PT_HUGE : pt_load32(chunk.bytes + at);
        at += LENGTH_SIZE + size;
        if (at > chunk.size) return pt_zarr_refuse_chunk(err);
        memmove(to + offsets[i], chunk.bytes + at - size, (size_t)size);
        offsets[i + 1] = offsets[i] + size;
    }
    return at == chunk.size || pt_zarr_refuse_chunk(err);
}

static bool unpack_utf32(pt_bytes chunk, int64_t count, int64_t *offsets, uint8_t *to, pt_error *err) {
    uint8_t *end = to;
    for (int64_t i = 0, width = chunk.size / count; i < count; offsets[++i] = end - to) {
        const uint8_t *cell = chunk.bytes + i * width, *last = cell + width;
        while (last > cell && !pt_load32(last - 4)) last -= 4;
        for (; cell < last; cell += 4) {
            uint32_t code = pt_load32(cell);
            if (!code || code > 0x10ffff || code >> 11 == 0x1b)
                return pt_fail(err, PT_E_UNSUPPORTED, "a string has the code %#" PRIx32 ", which is no character",
                               code);
            int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
            *end++ = (uint8_t)(more ? 0xff80U >> more | code >> 6 * more : code);
            while (more--) *end++ = (uint8_t)(0x80 | (code >> 6 * more & 0x3f));
        }
    }
    return true;
}

bool pt_zarr_decode_strings(const pt_node *array, pt_bytes stored, int64_t most, pt_coder *coder, pt_column *column,
                            pt_error *err) {
    int64_t count = pt_product(array->grid.ndim, array->grid.tile), index = (count + 1) * PT_SIZEOF(int64_t);
    int64_t width = ((const pt_zarr_node *)array->native)->text_size;
    if (!pt_zarr_undo_chain(array, coder, pt_max(0, most - index), &stored, column, err)) return false;
    if (width ? stored.size != count * width : stored.size < count * LENGTH_SIZE) return pt_zarr_refuse_chunk(err);
    if (stored.size + index > most) return refuse_size(most, err);
    int64_t *offsets = pt_column_resize(column, OFFSETS, index);
    uint8_t *bytes = (uint8_t *)column->buffers[BYTES];
    if (!offsets || (!bytes && !(bytes = pt_column_resize(column, BYTES, stored.size)))) return pt_fail_memory(err);
    *offsets = 0;
    column->length = count;
    return (width ? unpack_utf32 : unpack_lengths)(stored, count, offsets, bytes, err);
}

static const char *fill_of(const pt_node *array) {
    const pt_zarr_node *zarr = array->native;
    return zarr->text_fill ? zarr->text_fill : "";
}

static bool fill_strings(const char *fill, int64_t rows, int64_t most, pt_column *column, pt_error *err) {
    int64_t size = (int64_t)strlen(fill);
    if (pt_times(rows, size + PT_SIZEOF(int64_t)) > most) return refuse_size(most, err);
    if (!pt_column_init(column, rows, 3, 0, err)) return false;
    int64_t *offsets = pt_column_resize(column, OFFSETS, (rows + 1) * PT_SIZEOF(int64_t));
    uint8_t *bytes = pt_column_resize(column, BYTES, rows * size);
    if (!offsets || !bytes) return pt_fail_memory(err);
    for (int64_t i = 0; i <= rows; i++) offsets[i] = i * size;
    for (int64_t i = 0; i < rows; i++) memcpy(bytes + i * size, fill, (size_t)size);
    return true;
}

static bool decode_column(const pt_node *array, int64_t tile, pt_bytes stored, int64_t most, pt_coder *coder,
                          pt_column *column, pt_error *err) {
    int64_t rows = pt_min(*array->grid.tile, *array->grid.shape - tile * *array->grid.tile);
    if (stored.size == PT_ABSENT ? !fill_strings(fill_of(array), rows, most, column, err)
                                 : !pt_zarr_decode_strings(array, stored, most, coder, column, err))
        return false;
    column->length = rows;
    const int64_t *offsets = column->buffers[OFFSETS];
    const uint8_t *bytes = pt_column_resize(column, BYTES, offsets[rows]);
    if (!bytes) return pt_fail_memory(err);
    return pt_are_utf8(bytes, offsets, rows) || pt_fail(err, PT_E_DAMAGED, "it has a string that is not UTF-8");
}

/* Nulls, and the cells past the column's end, are the empty string, which is the fill value of what Pantile defines. */
static int64_t pack_lengths(const pt_column *column, int64_t count, uint8_t *to) {
    const int64_t *offsets = (const int64_t *)column->buffers[OFFSETS] + column->offset;
    int64_t at = LENGTH_SIZE;
    pt_store32(to, (uint32_t)count);
    for (int64_t i = 0; i < count; i++) {
        int64_t size = i < column->length && !pt_column_is_null(column, i) ? offsets[i + 1] - offsets[i] : 0;
        const uint8_t *string = size ? (const uint8_t *)column->buffers[BYTES] + offsets[i] : to;
        if (!pt_is_utf8(string, size)) return -1;
        pt_store32(to + at, (uint32_t)size);
        memcpy(to + at + LENGTH_SIZE, string, (size_t)size);
        at += LENGTH_SIZE + size;
    }
    return at;
}

bool pt_zarr_apply_chain(const pt_node *array, pt_coder *coder, pt_texts *data, pt_error *err) {
    for (const pt_codec *codec = array->chain.steps; codec < array->chain.steps + array->chain.count; codec++) {
        int64_t room = pt_codec_bound(codec, data->size);
        bool in_place = codec->kind == PT_CODEC_CRC32C, ok = true;
        pt_output out = {realloc(in_place ? data->bytes : NULL, (size_t)room), room};
        if (!out.bytes) return pt_fail_memory(err);
        if (in_place) {
            pt_store32(out.bytes + data->size, pt_crc32c(out.bytes, data->size));
        } else {
            ok = pt_step_encode(coder, codec, (pt_bytes){data->bytes, data->size}, &out, err);
            free(data->bytes);
        }
        *data = (pt_texts){out.bytes, out.size};
        if (!ok) return false;
    }
    return true;
}

bool pt_zarr_encode_strings(const pt_node *array, const pt_column *column, pt_coder *coder, pt_texts *stored,
                            pt_error *err) {
    const int64_t *offsets = (const int64_t *)column->buffers[OFFSETS] + column->offset;
    int64_t count = pt_product(array->grid.ndim, array->grid.tile);
    int64_t size = (count + 1) * LENGTH_SIZE + offsets[column->length] - *offsets;
    if (pt_chain_bound(&array->chain, size) > PT_MAX_TILE_BYTES)
        return pt_fail(err, PT_E_LIMIT, "its strings are past a tile's limit of %s; choose a smaller tile",
                       pt_phrase_size(PT_MAX_TILE_BYTES).text);
    if (!(stored->bytes = malloc((size_t)size))) return pt_fail_memory(err);
    stored->size = pack_lengths(column, count, stored->bytes);
    if (stored->size < 0)
        return pt_fail(err, PT_E_UNSUPPORTED, "'%s' has a string that is not UTF-8, as Zarr needs", array->path);
    return pt_zarr_apply_chain(array, coder, stored, err);
}

void pt_zarr_offer_column(pt_node *array) {
    pt_zarr_node *zarr = array->native;
    if (array->text_width != PT_ANY_WIDTH || array->grid.ndim != 1) return;
    zarr->field = (pt_field){.format = "U", .name = *array->path ? array->path : "value"};
    array->decoder.bound = PT_MAX_TILE_BYTES;
}

static const pt_field *field_of(const pt_node *array) {
    const pt_zarr_node *zarr = array->native;
    return array->text_width && zarr->field.format ? &zarr->field : NULL;
}

static bool encodes(const pt_node *array) {
    return field_of(array) && !((const pt_zarr_node *)array->native)->text_size;
}

static int64_t decoded_size(const pt_node *array, int64_t tile) {
    (void)array, (void)tile;
    return -1;
}

const pt_columns pt_zarr_columns = {.field = field_of,
                                    .decoded_size = decoded_size,
                                    .decode = decode_column,
                                    .encode = pt_zarr_encode_strings,
                                    .encodes = encodes};
