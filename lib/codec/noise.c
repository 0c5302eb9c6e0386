/* The terms are those of RFC 8878. A run is its first byte as a literal, and a match at the first repeat offset, 1. */
#include "lib/codec/noise.h"

#include <zstd.h>

#include "lib/codec/framing.h"

/* Among 256 random bytes there are 162 different ones, give or take 5. */
bool pt_looks_like_noise(pt_bytes bytes) {
    enum { WINDOWS = 8, WINDOW = 256, LEAST_DIFFERENT = 156 };
    int different = 0;
    for (int64_t window = 0; window < WINDOWS; window++) {
        uint8_t seen[256] = {0};
        const uint8_t *sample = bytes.bytes + window * (bytes.size - WINDOW) / (WINDOWS - 1);
        for (int i = 0; i < WINDOW; i++) seen[sample[i]] = 1;
        for (int i = 0; i < 256; i++) different += seen[i];
    }
    return different >= WINDOWS * LEAST_DIFFERENT;
}

enum { SHORTEST_PLANE = 32 << 10, SHORTEST_RUN = 8, FEWEST_JUDGED = 2048 };
enum { BLOCK = 127 << 10 /* with its headers it stays below the limit */, MOST_RUNS = 4096 };
enum { BLOCK_HEADER = 3, SECTION_HEADER = 3, SHORTEST_MATCH = 3, DIRECT = 128 };

/* The predefined code of literal lengths, or of match lengths less three. */
typedef struct {
    pt_fse_code fse;
    uint32_t base[PT_FSE_STATES];
    uint8_t extra_bits[PT_FSE_STATES], symbol_of[DIRECT];
    int first_power; /* the symbol of DIRECT, from which on each takes a power of two */
} length_code;

static void build(length_code *code, const pt_sequence_field *field) {
    pt_fse_build(&code->fse, field->predefined_shares, field->symbols);
    for (uint32_t symbol = 0; symbol < (uint32_t)field->symbols; symbol++) {
        uint32_t length = code->base[symbol] = pt_least_length(field, symbol);
        code->extra_bits[symbol] = (uint8_t)pt_extra_bits(field, symbol);
        if (length < DIRECT) memset(code->symbol_of + length, (int)symbol, (size_t)1 << code->extra_bits[symbol]);
        if (length == DIRECT) code->first_power = (int)symbol;
    }
}

enum { MATCH, LITERALS, LENGTHS }; /* in the order in which their states are written */

static inline int symbol_of(const length_code *code, uint32_t length) {
    return length < DIRECT ? code->symbol_of[length]
                           : code->first_power + __builtin_clz(DIRECT) - __builtin_clz(length);
}

typedef struct {
    uint32_t lengths[MOST_RUNS][LENGTHS];
    int count;
} sequences;

static uint8_t *put_sequences(uint8_t *at, const length_code codes[LENGTHS], const sequences *runs) {
    enum { ONE_OFFSET = 1 << 4 }; /* the mode RLE, beside two predefined ones */
    if (runs->count >= 128) *at++ = (uint8_t)(128 + (runs->count >> 8));
    *at++ = (uint8_t)runs->count;
    if (!runs->count) return at;
    pt_bit_writer out = {.at = mempcpy(at, (uint8_t[]){ONE_OFFSET, 0}, 2)};
    unsigned states[LENGTHS] = {0};
    for (int i = runs->count - 1; i >= 0; i--) {
        int symbols[LENGTHS];
        for (int k = 0; k < LENGTHS; k++) {
            symbols[k] = symbol_of(&codes[k], runs->lengths[i][k]);
            states[k] = i == runs->count - 1 ? pt_fse_last(&codes[k].fse, symbols[k])
                                             : pt_fse_put(&out, &codes[k].fse, symbols[k], states[k]);
        }
        for (int k = LENGTHS - 1; k >= 0; k--)
            pt_put_bits(&out, runs->lengths[i][k] - codes[k].base[symbols[k]], codes[k].extra_bits[symbols[k]]);
    }
    pt_put_bits(&out, states[MATCH] | states[LITERALS] << PT_FSE_ACCURACY, 2 * (uint64_t)PT_FSE_ACCURACY);
    return pt_end_bits(&out);
}

typedef uint32_t words __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t halves __attribute__((vector_size(16)));

/* The first place in steps of four where five bytes are the same, which each run has; or else `end`. */
static const uint8_t *find_steady(const uint8_t *at, const uint8_t *end) {
    for (; end - at > PT_SIZEOF(words); at += sizeof(words)) {
        halves same = (halves)(*(const words *)at == *(const words *)(at + 1));
        if (same[0]) return at + __builtin_ctzll(same[0]) / 8;
        if (same[1]) return at + 8 + __builtin_ctzll(same[1]) / 8;
    }
    return end;
}

static const uint8_t *end_of_run(const uint8_t *at, const uint8_t *end) {
    for (uint64_t same = *at * (UINT64_MAX / 255); end - at >= 8; at += 8)
        if (pt_load64(at) != same) return at + __builtin_ctzll(pt_load64(at) ^ same) / 8;
    return at;
}

/* Copies the literals, and returns where in the plane the block ends. */
static const uint8_t *find_runs(const uint8_t *from, const uint8_t *end, pt_output *literals, sequences *runs) {
    uint8_t *to = literals->bytes;
    runs->count = 0;
    for (const uint8_t *at = from, *first; runs->count < MOST_RUNS && (first = find_steady(at, end)) < end;) {
        at = end_of_run(first, end);
        while (first > from && first[-1] == *first) first--;
        if (at - first < SHORTEST_RUN) continue;
        to = mempcpy(to, from, (size_t)(first + 1 - from));
        runs->lengths[runs->count][LITERALS] = (uint32_t)(first + 1 - from);
        runs->lengths[runs->count++][MATCH] = (uint32_t)(at - first - 1 - SHORTEST_MATCH);
        from = at;
    }
    if (runs->count == MOST_RUNS) end = from;
    literals->size = (uint8_t *)mempcpy(to, from, (size_t)(end - from)) - literals->bytes;
    return end;
}

/* Returns the end of the blocks, which are at most a few bytes each longer than the plane, or NULL. */
static uint8_t *put_blocks(uint8_t *at, pt_bytes plane, bool last, int64_t *all_literals) {
    enum { COMPRESSED = 2 << 1, LONG_RAW = 3 << 2 };
    length_code codes[LENGTHS];
    sequences runs;
    build(&codes[LITERALS], &pt_sequence_fields[PT_LITERAL_LENGTH]);
    build(&codes[MATCH], &pt_sequence_fields[PT_MATCH_LENGTH]);
    for (const uint8_t *from = plane.bytes, *end = from + plane.size; from < end;) {
        pt_output literals = {at + BLOCK_HEADER + SECTION_HEADER, 0};
        from = find_runs(from, from + pt_min(BLOCK, end - from), &literals, &runs);
        if (literals.size >= FEWEST_JUDGED && !pt_looks_like_noise((pt_bytes){literals.bytes, literals.size}))
            return NULL;
        uint8_t *next = put_sequences(literals.bytes + literals.size, codes, &runs);
        uint64_t headers = (last && from == end) | COMPRESSED | (uint64_t)(next - at - BLOCK_HEADER) << 3 |
                           (LONG_RAW | (uint64_t)literals.size << 4) << 8 * BLOCK_HEADER;
        memcpy(at, &headers, BLOCK_HEADER + SECTION_HEADER);
        *all_literals += literals.size;
        at = next;
    }
    return at;
}

/* Spares most planes the copy of a block. */
static bool may_be_noise(pt_bytes plane) {
    enum { PLACES = 16, GLANCE = 32, LEAST_DIFFERENT = 30 };
    for (int64_t place = 0; place < PLACES; place++) {
        uint8_t seen[256] = {0};
        int different = 0;
        const uint8_t *sample = plane.bytes + place * (plane.size / PLACES - GLANCE - 1);
        for (int i = 0; i < GLANCE; i++) different += !seen[sample[i]]++;
        if (different >= LEAST_DIFFERENT) return true;
    }
    return false;
}

/* Whether libzstd's matches alone bring the bytes into `room`: a level below 1 leaves literals as they are. */
static bool has_repeats(const pt_coder *coder, pt_bytes bytes, pt_output room) {
    ZSTD_CCtx_reset(coder->zstd_encoder, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(coder->zstd_encoder, ZSTD_c_compressionLevel, -1);
    return !ZSTD_isError(ZSTD_compress2(coder->zstd_encoder, room.bytes, (size_t)pt_min(room.size, bytes.size),
                                        bytes.bytes, (size_t)bytes.size));
}

bool pt_encode_runs(pt_coder *coder, const pt_codec *codec, pt_bytes plane, bool last, pt_output *out, pt_error *err) {
    bool may = codec->level == 1 && plane.size >= SHORTEST_PLANE && out->size >= 2 * plane.size && may_be_noise(plane);
    int64_t literals = 0;
    uint8_t *end = may ? put_blocks(out->bytes, plane, last, &literals) : NULL;
    pt_bytes blocks = {out->bytes, end ? end - out->bytes : 0};
    out->size = 0;
    /* Where runs are most of it, or little, libzstd is quick too and codes them better. */
    if (!end || literals < plane.size / 4 || blocks.size > plane.size - plane.size / 32) return true;
    if (!pt_zstd_begin(coder, codec, true, err)) return false;
    if (!has_repeats(coder, blocks, (pt_output){end, literals - literals / 64})) out->size = blocks.size;
    return true;
}
