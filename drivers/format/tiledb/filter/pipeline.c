/* Pipelines in schemas, in options and in messages. */
#include <strings.h>

#include "drivers/format/tiledb/filter/filters.h"

static const struct {
    const char *name;
    pt_tdb_family family;
    uint8_t compressor; /* its second number, for those that have a level */
} known[] = {
    [PT_TDB_GZIP] = {"gzip", PT_TDB_COMPRESSES, 1},
    [PT_TDB_ZSTD] = {"zstd", PT_TDB_COMPRESSES, 2},
    [PT_TDB_LZ4] = {"lz4", PT_TDB_COMPRESSES, 3},
    [PT_TDB_RLE] = {"rle", PT_TDB_COMPRESSES, 4},
    [PT_TDB_BZIP2] = {"bzip2", PT_TDB_REFUSED, 5},
    [PT_TDB_DOUBLE_DELTA] = {"double delta", PT_TDB_COMPRESSES, 6},
    [PT_TDB_BIT_WIDTH] = {"bit-width reduction", PT_TDB_WINDOWS, 0},
    [PT_TDB_BIT_SHUFFLE] = {"bit shuffle", PT_TDB_REORDERS, 0},
    [PT_TDB_BYTE_SHUFFLE] = {"byte shuffle", PT_TDB_REORDERS, 0},
    [PT_TDB_POSITIVE_DELTA] = {"positive delta", PT_TDB_WINDOWS, 0},
    [PT_TDB_ENCRYPTION] = {"encryption", PT_TDB_REFUSED, 0},
    [PT_TDB_MD5] = {"md5", PT_TDB_CHECKS, 0},
    [PT_TDB_SHA256] = {"sha256", PT_TDB_CHECKS, 0},
    [PT_TDB_DICTIONARY] = {"dictionary", PT_TDB_REFUSED, 7},
    [PT_TDB_FLOAT_SCALE] = {"float scale", PT_TDB_REFUSED, 0},
    [PT_TDB_XOR] = {"xor", PT_TDB_REORDERS, 0},
    [PT_TDB_WEBP] = {"webp", PT_TDB_REFUSED, 0},
    [PT_TDB_DELTA] = {"delta", PT_TDB_COMPRESSES, 8},
};

static bool is_known(uint8_t type) {
    return type < PT_COUNT(known) && known[type].name;
}

pt_tdb_family pt_tdb_filter_family(uint8_t type) {
    return is_known(type) ? known[type].family : PT_TDB_REFUSED;
}

const char *pt_tdb_filter_name(uint8_t type) {
    return is_known(type) ? known[type].name : "unknown";
}

static bool reinterprets(uint8_t type, uint32_t version) {
    return (type == PT_TDB_DELTA && version >= 19) || (type == PT_TDB_DOUBLE_DELTA && version >= 20);
}

bool pt_tdb_pipeline_parse(pt_tdb_cursor *cursor, uint32_t version, pt_tdb_pipeline *pipeline, pt_error *err) {
    *pipeline = (pt_tdb_pipeline){.chunk_size = (uint32_t)pt_tdb_field(cursor, 4)};
    for (uint64_t left = pt_tdb_field(cursor, 4); left && !cursor->overrun; left--) {
        pt_tdb_filter filter = {(uint8_t)pt_tdb_field(cursor, 1), .reinterpreted = PT_TDB_SAME_DATATYPE};
        uint64_t size = pt_tdb_field(cursor, 4);
        const uint8_t *bytes = pt_tdb_take(cursor, size);
        if (!bytes || filter.type == PT_TDB_NO_FILTER) continue;
        pt_tdb_cursor options = pt_tdb_cursor_of((pt_bytes){bytes, (int64_t)size});
        if (pt_tdb_filter_family(filter.type) == PT_TDB_WINDOWS) filter.window = (uint32_t)pt_tdb_field(&options, 4);
        if (pt_tdb_filter_family(filter.type) == PT_TDB_COMPRESSES)
            filter.level = (int32_t)(uint32_t)(pt_tdb_field(&options, 5) >> 8);
        if (reinterprets(filter.type, version)) filter.reinterpreted = (uint8_t)pt_tdb_field(&options, 1);
        cursor->overrun = options.overrun;
        if (pipeline->count < PT_TDB_MAX_FILTERS)
            pipeline->filters[pipeline->count++] = filter;
        else
            pipeline->filters[PT_TDB_MAX_FILTERS - 1].type = PT_TDB_TOO_MANY;
    }
    return !cursor->overrun || pt_fail(err, PT_E_DAMAGED, "a list of filters is cut short");
}

void pt_tdb_pipeline_put(pt_buffer *buffer, const pt_tdb_pipeline *pipeline, uint32_t version) {
    pt_tdb_put_field(buffer, pipeline->chunk_size, 4);
    pt_tdb_put_field(buffer, (uint64_t)pipeline->count, 4);
    for (const pt_tdb_filter *filter = pipeline->filters; filter < pipeline->filters + pipeline->count; filter++) {
        pt_tdb_family family = pt_tdb_filter_family(filter->type);
        uint64_t options = filter->window;
        int size = family == PT_TDB_WINDOWS ? 4 : 0;
        if (family == PT_TDB_COMPRESSES) {
            options = known[filter->type].compressor | (uint64_t)(uint32_t)filter->level << 8 |
                      (uint64_t)filter->reinterpreted << 40;
            size = 5 + reinterprets(filter->type, version);
        }
        pt_tdb_put_field(buffer, filter->type, 1);
        pt_tdb_put_field(buffer, (uint64_t)size, 4);
        pt_tdb_put_field(buffer, options, size);
    }
}

static void add(pt_tdb_pipeline *pipeline, uint8_t type, int64_t level) {
    pipeline->filters[pipeline->count++] = (pt_tdb_filter){type, PT_TDB_SAME_DATATYPE, (int32_t)level, 0};
}

static bool add_compressor(pt_tdb_pipeline *pipeline, const char *text, pt_error *err) {
    size_t length = strcspn(text, ":");
    for (int type = PT_TDB_GZIP; type <= PT_TDB_LZ4; type++) {
        if (length != strlen(known[type].name) || strncasecmp(text, known[type].name, length) != 0) continue;
        int least = type != PT_TDB_GZIP, most = type == PT_TDB_ZSTD ? 22 : 9;
        int64_t level = 1;
        text += length;
        if (*text++ && (!pt_text_integer(&text, &level) || *text || level < least || level > most))
            return pt_fail(err, PT_E_ARGUMENT, "the level must be a whole number from %d to %d", least, most);
        add(pipeline, (uint8_t)type, level);
        return true;
    }
    return pt_fail(err, PT_E_ARGUMENT, "a TileDB array takes zstd, lz4, gzip or none");
}

bool pt_tdb_pipeline_choose(pt_tdb_pipeline *pipeline, pt_type type, const pt_options *options, pt_error *err) {
    *pipeline = (pt_tdb_pipeline){.chunk_size = PT_TDB_CHUNK};
    bool compresses = strcasecmp(options->codec, "none") != 0;
    if (options->shuffle == PT_SHUFFLE_BIT) add(pipeline, PT_TDB_BIT_SHUFFLE, 0);
    if (options->shuffle == PT_SHUFFLE_BYTE || (options->shuffle == PT_AUTO && compresses && pt_type_size(type) > 1))
        add(pipeline, PT_TDB_BYTE_SHUFFLE, 0);
    if (compresses && !add_compressor(pipeline, *options->codec ? options->codec : "zstd", err))
        return pt_fail_in(err, "codec=%s", options->codec);
    if (options->checksum > 0) add(pipeline, PT_TDB_SHA256, 0);
    return pt_tdb_pipeline_check(pipeline, true, err);
}

bool pt_tdb_pipeline_check(const pt_tdb_pipeline *pipeline, bool encoding, pt_error *err) {
    for (int i = 0; i < pipeline->count; i++) {
        uint8_t type = pipeline->filters[i].type;
        pt_tdb_family family = pt_tdb_filter_family(type);
        const char *name = pt_tdb_filter_name(type);
        if (type == PT_TDB_TOO_MANY)
            return pt_fail(err, PT_E_LIMIT, "more filters than the limit of %d", PT_TDB_MAX_FILTERS);
        if (!is_known(type)) return pt_fail(err, PT_E_UNSUPPORTED, "the filter of number %d is not supported", type);
        if (family == PT_TDB_REFUSED) return pt_fail(err, PT_E_UNSUPPORTED, "the filter '%s' is not supported", name);
        if (encoding && family == PT_TDB_WINDOWS)
            return pt_fail(err, PT_E_UNSUPPORTED, "the filter '%s' can be read but not written", name);
        if (!PT_HAVE_CRYPTO && family == PT_TDB_CHECKS)
            return pt_fail(err, PT_E_UNSUPPORTED, "the filter '%s' needs libcrypto, which this build lacks", name);
        pt_codec codec = {.kind = type == PT_TDB_GZIP ? PT_CODEC_GZIP : PT_CODEC_LZ4};
        if ((type == PT_TDB_GZIP || type == PT_TDB_LZ4) && !pt_chain_add(&(pt_chain){0}, codec, err)) return false;
    }
    return true;
}

pt_phrase pt_tdb_pipeline_describe(const pt_tdb_pipeline *pipeline) {
    pt_phrase phrase = {""};
    for (int i = 0; i < pipeline->count; i++) {
        const pt_tdb_filter *filter = &pipeline->filters[i];
        pt_text_append(phrase.text, sizeof phrase.text, "%s%s", i ? " + " : "", pt_tdb_filter_name(filter->type));
        if ((filter->type == PT_TDB_GZIP || filter->type == PT_TDB_ZSTD) && filter->level >= 0)
            pt_text_append(phrase.text, sizeof phrase.text, ":%d", filter->level);
    }
    return pipeline->count ? phrase : (pt_phrase){"none"};
}
