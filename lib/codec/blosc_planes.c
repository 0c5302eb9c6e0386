/* A frame is a header, the start of each block, and the blocks. A block is one stream, or one for each plane. A stream
 * is its stored size and its bytes, and is raw where that size is the decoded one. */
#include "lib/codec/blosc_planes.h"

#include "lib/codec/entropy.h"
#include "lib/codec/framing.h"
#include "lib/codec/noise.h"
#include "lib/codec/shuffled.h"

enum { AT_VERSION, AT_CODEC_VERSION, AT_FLAGS, AT_WIDTH, AT_SIZE, AT_BLOCK_SIZE = 8, AT_FRAME_SIZE = 12, HEADER = 16 };
enum { SHUFFLED = 1, UNSPLIT = 0x10, ZSTD_FORMAT = 4 << 5, VERSION = 2, CODEC_VERSION = 1, WORD = 4 };
enum {
    SHORTEST_SPLIT_PLANE = 128, /* Blosc's own rule */
    SMALLEST_BLOCK = 4096,      /* bounds the table of planes */
    MOST_TOGETHER = 8
};

typedef struct {
    int64_t size, block_size, blocks;
    int width;
    bool split;
} frame_shape;

static frame_shape shape_of(int64_t size, int64_t block_size, int width, bool split) {
    return (frame_shape){size, block_size, pt_divide_up(size, block_size), width,
                         split && block_size / width >= SHORTEST_SPLIT_PLANE};
}

static int64_t block_bytes(const frame_shape *shape, int64_t block) {
    return pt_min(shape->block_size, shape->size - block * shape->block_size);
}

/* A shorter last block is never split. */
static int block_streams(const frame_shape *shape, int64_t block) {
    return shape->split && block_bytes(shape, block) == shape->block_size ? shape->width : 1;
}

/* Enters the planes of one stream in the table, and returns the next free entry. */
static uint8_t **enter_planes(uint8_t **table, const uint8_t *stream, int64_t size, int planes) {
    for (int i = 0; i < planes; i++) *table++ = (uint8_t *)stream + i * (size / planes);
    return table;
}

bool pt_planes_suit(const pt_codec *codec, pt_type type) {
    return codec->kind == PT_CODEC_BLOSC && !strcmp(codec->compressor, "zstd") && codec->shuffle == PT_SHUFFLE_BYTE &&
           codec->width == pt_type_size(type) && codec->level > 0;
}

int64_t pt_planes_table_size(int64_t size, pt_type type) {
    return pt_round_up(pt_divide_up(size, SMALLEST_BLOCK) * pt_type_size(type) * PT_SIZEOF(uint8_t *), 64);
}

bool pt_planes_recognise(pt_bytes frame, pt_type type, int64_t size) {
    if (frame.size < HEADER) return false;
    const uint8_t *header = frame.bytes;
    int64_t block_size = pt_load32(header + AT_BLOCK_SIZE);
    return header[AT_VERSION] == VERSION && header[AT_CODEC_VERSION] == CODEC_VERSION &&
           (header[AT_FLAGS] & ~UNSPLIT) == (ZSTD_FORMAT | SHUFFLED) && header[AT_WIDTH] == pt_type_size(type) &&
           pt_load32(header + AT_SIZE) == size && pt_load32(header + AT_FRAME_SIZE) == frame.size &&
           block_size >= pt_min(size, SMALLEST_BLOCK) && block_size <= size && block_size % pt_type_size(type) == 0 &&
           frame.size >= HEADER + WORD * pt_divide_up(size, block_size);
}

/* Streams that wait to be decoded side by side. */
typedef struct {
    pt_bytes streams[MOST_TOGETHER];
    pt_output outs[MOST_TOGETHER];
    int count;
} batch;

static bool decode_alone(pt_coder *coder, pt_bytes stream, pt_output room, pt_error *err) {
    pt_output decoded = room;
    return pt_zstd_decode(coder, stream, &decoded, err) &&
           (decoded.size == room.size || pt_fail(err, PT_E_DAMAGED, "a stream of its blosc frame is too short"));
}

static bool decode_batch(pt_coder *coder, batch *waiting, pt_error *err) {
    pt_output made[MOST_TOGETHER];
    int count = waiting->count;
    bool done = false;
    waiting->count = 0;
    memcpy(made, waiting->outs, (size_t)count * sizeof *made);
    if (count && !pt_zstd_decode_suited(coder, waiting->streams, made, count, &done, err)) return false;
    for (int i = 0; i < count; i++)
        if ((!done || made[i].size != waiting->outs[i].size) &&
            !decode_alone(coder, waiting->streams[i], waiting->outs[i], err))
            return false;
    return true;
}

static bool decode_stream(pt_coder *coder, batch *waiting, pt_bytes stream, pt_output room, pt_error *err) {
    if (!pt_zstd_suits(coder, stream, room.size)) return decode_alone(coder, stream, room, err);
    waiting->streams[waiting->count] = stream;
    waiting->outs[waiting->count++] = room;
    return waiting->count < MOST_TOGETHER || decode_batch(coder, waiting, err);
}

bool pt_planes_decode(pt_coder *coder, pt_bytes frame, uint8_t *scratch, pt_cells *cells, pt_error *err) {
    const uint8_t *header = frame.bytes;
    frame_shape shape = shape_of(pt_load32(header + AT_SIZE), pt_load32(header + AT_BLOCK_SIZE), header[AT_WIDTH],
                                 !(header[AT_FLAGS] & UNSPLIT));
    cells->block_cells = shape.block_size / shape.width;
    uint8_t **table = cells->planes;
    batch waiting = {.count = 0};
    for (int64_t block = 0; block < shape.blocks; block++) {
        int streams = block_streams(&shape, block);
        int64_t at = pt_load32(header + HEADER + WORD * block), size = block_bytes(&shape, block) / streams;
        for (int i = 0; i < streams; i++) {
            if (at + WORD > frame.size || pt_load32(frame.bytes + at) > frame.size - at - WORD)
                return pt_fail(err, PT_E_DAMAGED, "a stream of its blosc frame reaches past the frame's end");
            pt_bytes stream = {frame.bytes + at + WORD, pt_load32(frame.bytes + at)};
            at += WORD + stream.size;
            if (stream.size != size) {
                if (!decode_stream(coder, &waiting, stream, (pt_output){scratch, size}, err)) return false;
                stream.bytes = scratch;
                scratch += size;
            }
            table = enter_planes(table, stream.bytes, size, shape.width / streams);
        }
    }
    return decode_batch(coder, &waiting, err);
}

static frame_shape written_shape(int64_t size, int width) {
    return shape_of(size, pt_blosc_block_size(size, width), width, true);
}

void pt_planes_begin(uint8_t *frame, int64_t size, pt_cells *cells) {
    frame_shape shape = written_shape(size, pt_type_size(cells->type));
    cells->block_cells = shape.block_size / shape.width;
    uint8_t **table = cells->planes, *stream = frame + HEADER + WORD * shape.blocks;
    for (int64_t block = 0; block < shape.blocks; block++) {
        int streams = block_streams(&shape, block);
        int64_t stream_size = block_bytes(&shape, block) / streams;
        for (int i = 0; i < streams; i++, stream += WORD + stream_size)
            table = enter_planes(table, stream + WORD, stream_size, shape.width / streams);
    }
}

/* Its size is 0 where it is not worth decoding. */
static bool encode_stream(pt_coder *coder, const pt_codec *codec, pt_bytes plane, pt_output *stream, pt_error *err) {
    pt_output blocks = {stream->bytes + PT_FRAME_HEADER, stream->size - PT_FRAME_HEADER};
    if (!pt_encode_runs(coder, codec, plane, true, &blocks, err)) return false;
    if (blocks.size) pt_put_frame_header(stream->bytes, plane.size);
    stream->size = blocks.size ? PT_FRAME_HEADER + blocks.size : pt_worthwhile_size(plane.size);
    return blocks.size || pt_plane_encode(coder, codec, plane, stream, err);
}

/* A number's low bytes come first and are the ones that do not compress, so most raw planes need not move. */
bool pt_planes_finish(pt_coder *coder, const pt_codec *codec, int64_t size, uint8_t *scratch, pt_output *frame,
                      pt_error *err) {
    frame_shape shape = written_shape(size, codec->width);
    uint8_t *header = frame->bytes, *raw = header + HEADER + WORD * shape.blocks, *end = raw;
    for (int64_t block = 0; block < shape.blocks; block++) {
        pt_store32(header + HEADER + WORD * block, (uint32_t)(end - header));
        int streams = block_streams(&shape, block);
        int64_t raw_size = block_bytes(&shape, block) / streams;
        int noise;
        if (!pt_count_noise(coder, codec, (pt_planes){raw + WORD, streams, raw_size, WORD + raw_size}, scratch, &noise,
                            err))
            return false;
        for (int i = 0; i < streams; i++, raw += WORD + raw_size) {
            pt_output stream = {scratch, i < noise ? 0 : size};
            if (i >= noise && !encode_stream(coder, codec, (pt_bytes){raw + WORD, raw_size}, &stream, err))
                return false;
            if (!stream.size) stream = (pt_output){raw + WORD, raw_size};
            pt_store32(end, (uint32_t)stream.size);
            if (stream.bytes != end + WORD) memmove(end + WORD, stream.bytes, (size_t)stream.size);
            end += WORD + stream.size;
        }
    }
    frame->size = end - header;
    header[AT_VERSION] = VERSION;
    header[AT_CODEC_VERSION] = CODEC_VERSION;
    header[AT_FLAGS] = ZSTD_FORMAT | SHUFFLED | (shape.split ? 0 : UNSPLIT);
    header[AT_WIDTH] = (uint8_t)shape.width;
    pt_store32(header + AT_SIZE, (uint32_t)size);
    pt_store32(header + AT_BLOCK_SIZE, (uint32_t)shape.block_size);
    pt_store32(header + AT_FRAME_SIZE, (uint32_t)frame->size);
    return true;
}
