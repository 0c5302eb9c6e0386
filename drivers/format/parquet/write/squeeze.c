/* A page of one stage is compressed in one call. A longer one is streamed, or joined from its stages' blocks. */
#include <isa-l/igzip_lib.h>
#include <strings.h>
#include <zstd.h>
#if PT_HAVE_LZ4
#include <lz4.h>
#endif
#if PT_HAVE_SNAPPY
#include <snappy-c.h>
#endif

#include "drivers/format/parquet/write/internal.h"

struct pt_pqw_stages {
    uint8_t input[PT_PQW_PAGE], output[PT_PQW_PAGE + PT_PQW_PAGE / 4];
    struct isal_zstream deflater;
    _Alignas(16) uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

const int64_t pt_pqw_stages_size = sizeof(struct pt_pqw_stages);

static pt_codec step_of(int codec, int level) {
    return (pt_codec){codec == PT_PQW_ZSTD ? PT_CODEC_ZSTD : PT_CODEC_GZIP, .level = level};
}

bool pt_pqw_choose_codec(pt_group_plan *plan, const char *option, pt_coder_needs *needs, pt_error *err) {
    static const struct {
        const char *name;
        int codec, most;
    } known[] = {{"zstd", PT_PQW_ZSTD, 22},
                 {"gzip", PT_PQW_GZIP, 9},
                 {"snappy", PT_PQW_SNAPPY, 0},
                 {"lz4", PT_PQW_LZ4, 0},
                 {"none", PT_PQW_NONE, 0}};
    if (!*option) option = "zstd";
    size_t length = strcspn(option, ":");
    for (int i = 0; i < PT_COUNT(known); i++) {
        if (length != strlen(known[i].name) || strncasecmp(option, known[i].name, length) != 0) continue;
        const char *rest = option + length + (option[length] != 0);
        int64_t level = 1;
        if (option[length] && (!pt_text_integer(&rest, &level) || *rest || level < 1 || level > known[i].most)) break;
        plan->codec = known[i].codec;
        plan->level = (int)level;
        pt_codec step = step_of(plan->codec, plan->level);
        needs->encode_library = pt_step_library_memory(&step, PT_PQW_PAGE, true, false) + 2 * PT_PQW_PAGE;
        return pt_pq_check_codec(plan->codec, err);
    }
    return pt_fail(err, PT_E_ARGUMENT, "codec=%s: a Parquet file takes zstd[:1-22], gzip[:1-9], snappy, lz4 or none",
                   option);
}

static bool has_room(pt_pqw_squeezer *s, int64_t size) {
    s->overflowed = s->overflowed || size > s->end - s->at;
    return !s->overflowed;
}

static void put(pt_pqw_squeezer *s, const void *bytes, int64_t size) {
    if (has_room(s, size)) s->at = mempcpy(s->at, bytes, (size_t)size);
}

#if PT_HAVE_SNAPPY || PT_HAVE_LZ4
/* Opens a gap before the last bytes of the output. */
static uint8_t *insert(pt_pqw_squeezer *s, int64_t before, int64_t size) {
    if (!has_room(s, size)) return NULL;
    uint8_t *gap = s->at - before;
    memmove(gap + size, gap, (size_t)before);
    s->at += size;
    return gap;
}
#endif

static bool code_zstd(pt_pqw_squeezer *s, bool first, bool last) {
    pt_codec step = step_of(s->codec, s->level);
    pt_output whole = {s->stages->output, sizeof s->stages->output};
    if (first && last) {
        if (!pt_zstd_encode(s->coder, &step, (pt_bytes){s->stages->input, s->staged}, &whole, s->err)) return false;
        put(s, whole.bytes, whole.size);
        return true;
    }
    if (first && !pt_zstd_begin(s->coder, &step, false, s->err)) return false;
    /* The context stays as small as for one stage. */
    if (first) ZSTD_CCtx_setParameter(s->coder->zstd_encoder, ZSTD_c_windowLog, pt_pqw_bits_for(PT_PQW_PAGE - 1));
    ZSTD_inBuffer in = {s->stages->input, (size_t)s->staged, 0};
    for (size_t left = 1; (in.pos < in.size || (last && left)) && !s->overflowed;) {
        ZSTD_outBuffer out = {whole.bytes, (size_t)whole.size, 0};
        left = ZSTD_compressStream2(s->coder->zstd_encoder, &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(left)) return pt_fail(s->err, PT_E_MEMORY, "zstd failed: %s", ZSTD_getErrorName(left));
        put(s, whole.bytes, (int64_t)out.pos);
    }
    return true;
}

/* libdeflate, which has the levels, cannot stream. */
static bool code_gzip(pt_pqw_squeezer *s, bool first, bool last) {
    struct pt_pqw_stages *stages = s->stages;
    if (first && last) {
        pt_codec step = step_of(s->codec, s->level);
        pt_output whole = {stages->output, sizeof stages->output};
        if (!pt_step_encode(s->coder, &step, (pt_bytes){stages->input, s->staged}, &whole, s->err)) return false;
        put(s, whole.bytes, whole.size);
        return true;
    }
    struct isal_zstream *stream = &stages->deflater;
    if (first) {
        isal_deflate_init(stream);
        stream->level = 1;
        stream->level_buf = stages->tables;
        stream->level_buf_size = sizeof stages->tables;
        stream->gzip_flag = IGZIP_GZIP;
    }
    stream->next_in = stages->input;
    stream->avail_in = (uint32_t)s->staged;
    stream->end_of_stream = last;
    while (stream->avail_in || (last && stream->internal_state.state != ZSTATE_END)) {
        stream->next_out = stages->output;
        stream->avail_out = sizeof stages->output;
        if (isal_deflate(stream) != COMP_OK) return pt_fail(s->err, PT_E_MEMORY, "deflate failed");
        put(s, stages->output, stream->next_out - stages->output);
    }
    return true;
}

#if PT_HAVE_SNAPPY
/* A block is its decoded size, and then elements that only look back. */
static void code_snappy(pt_pqw_squeezer *s, bool last) {
    size_t size = sizeof s->stages->output;
    snappy_compress((const char *)s->stages->input, (size_t)s->staged, (char *)s->stages->output, &size);
    uint8_t total[10];
    int64_t skipped = pt_pqw_varint(total, (uint64_t)s->staged) - total;
    put(s, s->stages->output + skipped, (int64_t)size - skipped);
    int64_t length = pt_pqw_varint(total, (uint64_t)s->size) - total;
    uint8_t *head = last ? insert(s, s->at - s->start, length) : NULL;
    if (head) memcpy(head, total, (size_t)length);
}
#endif

#if PT_HAVE_LZ4
static int64_t take_length(const uint8_t **at, int nibble) {
    int64_t length = nibble;
    for (int more = nibble == 15 ? 255 : 0; more == 255; length += more) more = *(*at)++;
    return length;
}

static void close_literals(pt_pqw_squeezer *s, int match_nibble) {
    int64_t count = s->literals, more = count < 15 ? 0 : (count - 15) / 255 + 1;
    uint8_t *token = insert(s, count, 1 + more);
    s->literals = 0;
    if (!token) return;
    *token = (uint8_t)(pt_min(count, 15) << 4 | match_nibble);
    memset(token + 1, 255, (size_t)more);
    if (more) token[more] = (uint8_t)((count - 15) % 255);
}

/* A block ends in literals without a match, which join those that the next one starts with. */
static void code_lz4(pt_pqw_squeezer *s, bool last) {
    const uint8_t *at = s->stages->output, *copied = NULL;
    const uint8_t *end = at + LZ4_compress_default((const char *)s->stages->input, (char *)s->stages->output,
                                                   (int)s->staged, sizeof s->stages->output);
    while (at < end) {
        const uint8_t *token = at++;
        int64_t count = take_length(&at, *token >> 4);
        bool ends = at + count == end;
        if (copied && ends) put(s, copied, token - copied);
        if (!copied || ends) {
            put(s, at, count);
            s->literals += count;
        }
        if (ends) break;
        if (!copied) {
            close_literals(s, *token & 15);
            copied = at + count;
        }
        at += count + 2;
        take_length(&at, *token & 15);
    }
    if (last) close_literals(s, 0);
}
#endif

static void code_stage(pt_pqw_squeezer *s, bool last) {
    bool first = s->size == s->staged;
    switch (s->overflowed || s->failed ? PT_PQW_NONE : s->codec) {
    case PT_PQW_ZSTD: s->failed = !code_zstd(s, first, last); break;
    case PT_PQW_GZIP: s->failed = !code_gzip(s, first, last); break;
#if PT_HAVE_SNAPPY
    case PT_PQW_SNAPPY: code_snappy(s, last); break;
#endif
#if PT_HAVE_LZ4
    case PT_PQW_LZ4: code_lz4(s, last); break;
#endif
    default: break;
    }
    s->staged = 0;
}

void pt_pqw_squeeze(pt_pqw_squeezer *s, const void *bytes, int64_t size) {
    if (s->codec == PT_PQW_NONE) {
        put(s, bytes, size);
        s->size += size;
        return;
    }
    for (int64_t done = 0, some; done < size; done += some) {
        if (s->staged == PT_PQW_PAGE) code_stage(s, false);
        some = pt_min(size - done, PT_PQW_PAGE - s->staged);
        memcpy(s->stages->input + s->staged, (const uint8_t *)bytes + done, (size_t)some);
        s->staged += some;
        s->size += some;
    }
}

void pt_pqw_squeeze_end(pt_pqw_squeezer *s) {
    code_stage(s, true);
}
