/* Frames and blocks. A batch of blocks has its sequences read first, which tells where each block goes. All their
 * literals are then decoded into those places, and spread out to make room for the matches. */
#include <stdlib.h>
#include <zstd.h>

#include "lib/codec/unzstd/parts.h"

enum { RAW, RUN, CODED, TREELESS }; /* kinds of blocks, and of literals */
enum { MOST_BLOCKS = 32, MOST_MATCHES = 4096 };

/* In coded literals, as the time that libzstd saves on a sequence and a table. */
enum { MATCH_COST = 32, TABLE_COST = 2048 };

typedef struct {
    int kind; /* of its literals, which are all that a raw block or a run has */
    bool is_last, single;
    pt_bytes literals; /* as they are stored */
    int64_t count;     /* of those */
    pt_bytes sequences;
    int matches;
} block;

typedef struct {
    uint8_t *bytes;
    int64_t before, literals, matched; /* bytes: of its frame, and of its own */
    const pt_match *matches;
    int count;
} pending;

struct pt_unzstd {
    pt_stream_decoder streams;
    pt_match_history history;
    pt_bytes tree; /* the frame's latest */
    pt_literals coded[MOST_BLOCKS];
    pending blocks[MOST_BLOCKS];
    pt_match matches[MOST_MATCHES];
    int coded_count, block_count, match_count;
};

const int64_t pt_unzstd_size = sizeof(struct pt_unzstd);

struct pt_unzstd *pt_unzstd_new(const pt_kernels *kernels) {
    struct pt_unzstd *decoder = aligned_alloc(_Alignof(struct pt_unzstd), sizeof *decoder);
    if (decoder) pt_stream_decoder_init(&decoder->streams, kernels);
    return decoder;
}

static bool take(pt_bytes *from, int64_t size, pt_bytes *taken) {
    if (size > from->size) return false;
    *taken = (pt_bytes){from->bytes, size};
    *from = (pt_bytes){from->bytes + size, from->size - size};
    return true;
}

static bool take_number(pt_bytes *from, int size, int64_t *number) {
    pt_bytes bytes;
    if (!take(from, size, &bytes)) return false;
    *number = 0;
    memcpy(number, bytes.bytes, (size_t)size);
    return true;
}

/* `*size` is -1 where the frame does not state it. */
static bool take_header(pt_bytes *frame, int64_t *size, int64_t *window) {
    enum { SINGLE_SEGMENT = 0x20, OTHER_FLAGS = 0x1F, MOST_EXPONENT = 21 };
    int64_t magic, flags, stated;
    if (!take_number(frame, 4, &magic) || magic != ZSTD_MAGICNUMBER || !take_number(frame, 1, &flags) ||
        flags & OTHER_FLAGS)
        return false;
    bool single = flags & SINGLE_SEGMENT;
    int width = flags >> 6 ? 1 << (flags >> 6) : single;
    if (!take_number(frame, !single, &stated) || stated >> 3 > MOST_EXPONENT || !take_number(frame, width, size) ||
        *size < 0)
        return false;
    *size = width ? *size + (width == 2 ? 256 : 0) : -1;
    *window = single ? *size : (8 + (stated & 7)) << (7 + (stated >> 3));
    return true;
}

static bool take_literals(pt_bytes *content, block *b) {
    if (!content->size) return false;
    int format = *content->bytes >> 2 & 3;
    int64_t head;
    b->kind = *content->bytes & 3;
    b->single = !format;
    if (b->kind < CODED) {
        if (!take_number(content, format % 2 ? 2 + format / 2 : 1, &head)) return false;
        b->count = head >> (3 + format % 2);
        return take(content, b->kind == RUN ? 1 : b->count, &b->literals);
    }
    int size = (int)pt_max(3, format + 2), bits = 4 * size - 2;
    if (!take_number(content, size, &head)) return false;
    b->count = head >> 4 & ((1 << bits) - 1);
    return take(content, head >> (4 + bits), &b->literals) && b->literals.size > 0;
}

static bool take_block(pt_bytes *frame, int64_t window, block *b) {
    enum { TWO_BYTES = 128 };
    int64_t head, count, low = 0;
    if (!take_number(frame, 3, &head) || head >> 3 > pt_min(window, PT_ZSTD_BLOCK)) return false;
    *b = (block){(int)(head >> 1 & 3), head & 1, .count = head >> 3};
    if (b->kind < CODED) return take(frame, b->kind == RUN ? 1 : b->count, &b->literals);
    if (b->kind != CODED || !take(frame, b->count, &b->sequences) || !take_literals(&b->sequences, b) ||
        !take_number(&b->sequences, 1, &count) || !take_number(&b->sequences, count >= TWO_BYTES, &low))
        return false;
    /* A count in three bytes reads as too many. */
    b->matches = (int)(count < TWO_BYTES ? count : (count - TWO_BYTES) << 8 | low);
    return b->matches <= MOST_MATCHES && (b->matches || !b->sequences.size);
}

bool pt_unzstd_suits(pt_bytes frame) {
    int64_t size, window, gain = 0;
    if (frame.size < PT_UNZSTD_LEAST || !take_header(&frame, &size, &window)) return false;
    for (block b = {0}; !b.is_last; gain += (b.kind >= CODED ? b.count - TABLE_COST : 0) - MATCH_COST * b.matches)
        if (!take_block(&frame, window, &b)) return false;
    return gain > 0 && !frame.size;
}

static void copy_match(uint8_t *to, int64_t offset, int64_t length) {
    if (offset == 1) memset(to, to[-1], (size_t)length);
    for (const uint8_t *from = to - offset, *end = to + length; offset > 1 && to < end;)
        to = mempcpy(to, from, (size_t)pt_min(to - from, end - to));
}

static bool fill_in(const pending *p) {
    int64_t end = p->literals, shift = p->matched, start = 0;
    for (int i = 0; i < p->count; i++) start += p->matches[i].literals;
    if (start > end) return false;
    for (const pt_match *match = p->matches + p->count; match > p->matches;) {
        memmove(p->bytes + start + shift, p->bytes + start, (size_t)(end - start));
        shift -= (--match)->length;
        end = start;
        start -= match->literals;
    }
    for (const pt_match *match = p->matches; match < p->matches + p->count; start += match++->length) {
        start += match->literals;
        if (!match->offset || match->offset > p->before + start) return false;
        copy_match(p->bytes + start, match->offset, match->length);
    }
    return true;
}

static int longer_first(const void *a, const void *b) {
    return pt_compare(((const pt_literals *)b)->streams.size, ((const pt_literals *)a)->streams.size);
}

static bool finish_batch(struct pt_unzstd *decoder) {
    /* A block that is left to run alone takes almost as long as two. */
    qsort(decoder->coded, (size_t)decoder->coded_count, sizeof *decoder->coded, longer_first);
    bool ok = pt_decode_literals(&decoder->streams, decoder->coded, decoder->coded_count);
    for (int i = 0; ok && i < decoder->block_count; i++) ok = fill_in(&decoder->blocks[i]);
    decoder->coded_count = decoder->block_count = decoder->match_count = 0;
    return ok;
}

static bool place_literals(struct pt_unzstd *decoder, const block *b, uint8_t *to) {
    pt_bytes streams = b->literals;
    if (b->kind == RAW) memcpy(to, streams.bytes, (size_t)b->count);
    if (b->kind == RUN) memset(to, *streams.bytes, (size_t)b->count);
    if (b->kind < CODED) return true;
    if (b->kind == CODED && !take(&streams, pt_tree_size(*streams.bytes), &decoder->tree)) return false;
    decoder->coded[decoder->coded_count++] = (pt_literals){decoder->tree, streams, b->single, {to, b->count}};
    return decoder->tree.size > 0;
}

static bool add_frame(struct pt_unzstd *decoder, pt_bytes frame, pt_output *out) {
    int64_t size, window, done = 0;
    if (!take_header(&frame, &size, &window)) return false;
    decoder->tree.size = 0;
    decoder->history.has_tables = false;
    memcpy(decoder->history.repeats, (uint32_t[]){1, 4, 8}, sizeof decoder->history.repeats);
    for (block b = {0}; !b.is_last;) {
        if (!take_block(&frame, window, &b)) return false;
        bool is_full = decoder->block_count == MOST_BLOCKS || decoder->match_count + b.matches > MOST_MATCHES;
        if (is_full && !finish_batch(decoder)) return false;
        pt_match *matches = decoder->matches + decoder->match_count;
        if (b.matches && !pt_read_matches(&decoder->history, b.sequences, matches, b.matches)) return false;
        pending p = {out->bytes + done, done, b.count, 0, matches, b.matches};
        for (int i = 0; i < b.matches; i++) p.matched += matches[i].length;
        if (p.literals + p.matched > pt_min(out->size - done, pt_min(window, PT_ZSTD_BLOCK)) ||
            !place_literals(decoder, &b, p.bytes))
            return false;
        decoder->blocks[decoder->block_count++] = p;
        decoder->match_count += b.matches;
        done += p.literals + p.matched;
    }
    out->size = done;
    return size < 0 || size == done;
}

bool pt_unzstd(struct pt_unzstd *decoder, const pt_bytes *frames, pt_output *outs, int count) {
    decoder->coded_count = decoder->block_count = decoder->match_count = 0;
    for (int i = 0; i < count; i++)
        if (!add_frame(decoder, frames[i], &outs[i])) return false;
    return finish_batch(decoder);
}
