/* The header does not state its length, so it is fetched in growing pieces while it is parsed. */
#include "drivers/format/netcdf3/header.h"

#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/json.h"

enum { FIRST_READ = 32768, GROWTH = 16 };
enum { DIMENSIONS = 10, VARIABLES, ATTRIBUTES }; /* the tags of lists */
enum { WORD = 4, LAST_CLASSIC_TYPE = 6 };
enum { LONGEST_NAME = 256, MOST_AXES = 1024 }; /* as in libnetcdf */
enum { MOST_VALUES = 1 << 21 };                /* attributes and their numbers, each of which is an allocation */

/* By the file's codes, with netCDF's default fill values. Text has no type. */
static const struct {
    pt_type type;
    union {
        int64_t whole;
        float single;
        double real;
    } fill;
} types[] = {[1] = {PT_I8, {-127}},
             {PT_NO_TYPE, {0}},
             {PT_I16, {-32767}},
             {PT_I32, {-2147483647}},
             {PT_F32, {.single = 0x1.ep122F}},
             {PT_F64, {.real = 0x1.ep122}},
             {PT_U8, {-1}},
             {PT_U16, {-1}},
             {PT_U32, {-1}},
             {PT_I64, {INT64_MIN + 2}},
             {PT_U64, {-2}}};

typedef struct {
    char *name;
    int64_t length; /* 0 for that of records */
} dimension;

typedef struct {
    pt_source *source;
    pt_error *err;
    bool blamed; /* the error names the file already */
    uint8_t *bytes;
    int64_t at, fetched, file_size;
    uint64_t file_version;
    int version, count_size;
    dimension *dimensions;
    int64_t dimension_count, values;
} parser;

#define damaged(p, ...)                                                                                                \
    (pt_error_set((p)->err, PT_E_DAMAGED, __VA_ARGS__), pt_fail_in((p)->err, "the header is damaged"))

static bool fetch(parser *p, int64_t end) {
    uint8_t *bytes = realloc(p->bytes, (size_t)end);
    if (!bytes) return pt_fail_memory(p->err);
    p->bytes = bytes;
    pt_request request = {PT_GET,
                          "",
                          .offset = p->fetched,
                          .size = end - p->fetched,
                          .data = bytes + p->fetched,
                          .version = p->file_version};
    p->blamed =
        !p->source->run(p->source, &request, 1, p->err) || !pt_request_check(p->source->store, &request, p->err);
    if (p->blamed) return false;
    p->fetched += request.found ? request.moved : 0;
    p->file_size = p->fetched < end ? p->fetched : request.object_size;
    p->file_version = request.version;
    return true;
}

static bool check_room(parser *p, int64_t size) {
    if (size > p->file_size - p->at)
        return pt_fail(p->err, PT_E_DAMAGED,
                       "the file is truncated or damaged: it has %" PRId64 " bytes, and its header needs more",
                       p->file_size);
    return size <= PT_MAX_DOCUMENT_BYTES - p->at ||
           pt_fail(p->err, PT_E_LIMIT, "the header is longer than the limit of %s",
                   pt_phrase_size(PT_MAX_DOCUMENT_BYTES).text);
}

/* The next bytes, until the next call, or NULL. Steps past their padding too. */
static const uint8_t *take(parser *p, int64_t size) {
    size = pt_round_up(size, WORD);
    while (size > p->fetched - p->at) {
        int64_t most = pt_min(p->file_size, PT_MAX_DOCUMENT_BYTES);
        if (!check_room(p, size) || !fetch(p, pt_clamp(GROWTH * p->fetched, p->at + size, most))) return NULL;
    }
    p->at += size;
    return p->bytes + p->at - size;
}

static uint64_t big_endian(const uint8_t *bytes, int size) {
    uint64_t bits = 0;
    for (int i = 0; i < size; i++) bits = bits << 8 | bytes[i];
    return bits;
}

/* Stops at PT_HUGE. */
static bool take_number(parser *p, int size, int64_t *number) {
    const uint8_t *bytes = take(p, size);
    if (!bytes) return false;
    uint64_t bits = big_endian(bytes, size);
    *number = bits < PT_HUGE ? (int64_t)bits : PT_HUGE;
    return true;
}

static bool take_count(parser *p, int64_t *count) {
    return take_number(p, p->count_size, count);
}

static bool take_list(parser *p, int expected, int64_t *count) {
    static const char *const names[] = {"dimensions", "variables", "attributes"};
    int64_t tag;
    if (!take_number(p, WORD, &tag) || !take_count(p, count)) return false;
    if (tag != expected && (tag || *count))
        return damaged(p, "there is no list of %s before byte %" PRId64, names[expected - DIMENSIONS], p->at);
    return check_room(p, pt_times(*count, 3 * PT_SIZEOF(int32_t)));
}

static bool take_type(parser *p, int64_t *code) {
    if (!take_number(p, WORD, code)) return false;
    return (*code >= 1 && *code <= (p->version == 5 ? PT_COUNT(types) - 1 : LAST_CLASSIC_TYPE)) ||
           damaged(p, "CDF-%d has no type %" PRId64, p->version, *code);
}

static int cell_size(pt_type type) {
    return type == PT_NO_TYPE ? 1 : pt_type_size(type);
}

/* The bytes that belong to the first character, and whether they are all of it. */
static int measure_character(const uint8_t *bytes, int64_t size, bool *whole) {
    int wanted = *bytes < 0x80 ? 1 : *bytes < 0xe0 ? 2 : *bytes < 0xf0 ? 3 : 4, length = 1;
    char padded[] = {(char)*bytes, '\x80', '\x80', '\x80'};
    for (; length < wanted && length < size; length++) {
        padded[length] = (char)bytes[length];
        if (*bytes < 0xc0 || !pt_is_utf8(padded, wanted)) break;
    }
    *whole = length == wanted;
    return length;
}

/* From malloc, as netCDF4-python shows it: without zero bytes, and with U+FFFD for what is not UTF-8. */
static bool take_text(parser *p, int64_t size, char **text) {
    const uint8_t *bytes = take(p, size);
    if (!bytes) return false;
    char *end = *text = malloc((size_t)(3 * size + 1));
    if (!end) return pt_fail_memory(p->err);
    for (int64_t at = 0, length; at < size; at += length) {
        bool whole;
        length = measure_character(bytes + at, size - at, &whole);
        if (bytes[at]) end = whole ? mempcpy(end, bytes + at, (size_t)length) : stpcpy(end, "\xef\xbf\xbd");
    }
    *end = '\0';
    return true;
}

/* The caller frees the name, on failure too. */
static bool take_name(parser *p, char **name) {
    int64_t size;
    if (!take_count(p, &size)) return false;
    if (size > LONGEST_NAME) return damaged(p, "a name has %" PRId64 " bytes, and the limit is %d", size, LONGEST_NAME);
    return take_text(p, size, name) && (**name || damaged(p, "the name before byte %" PRId64 " is empty", p->at));
}

static bool take_dimensions(parser *p) {
    int64_t count, unlimited = 0;
    if (!take_list(p, DIMENSIONS, &count)) return false;
    if (count > PT_MAX_NODES) return pt_fail(p->err, PT_E_LIMIT, "more dimensions than the limit of %d", PT_MAX_NODES);
    p->dimensions = calloc((size_t)count + 1, sizeof(dimension));
    if (!p->dimensions) return pt_fail_memory(p->err);
    p->dimension_count = count;
    for (dimension *d = p->dimensions; d < p->dimensions + count; d++) {
        if (!take_name(p, &d->name) || !take_count(p, &d->length)) return false;
        if (!d->length && unlimited++) return damaged(p, "'%s' is a second unlimited dimension", d->name);
    }
    return true;
}

static json_object *number_at(const uint8_t *bytes, pt_type type) {
    uint64_t bits = big_endian(bytes, pt_type_size(type));
    return pt_json_from_value(&bits, type);
}

/* One number stands alone, and any other count is a list. */
static bool put_numbers(pt_node *node, const char *name, const uint8_t *bytes, pt_type type, int64_t count) {
    json_object *value = count == 1 ? number_at(bytes, type) : json_object_new_array();
    if (!node->attribute_types) node->attribute_types = json_object_new_object();
    bool ok =
        pt_json_put(node->attributes, name, value) && pt_json_put_text(node->attribute_types, name, pt_type_name(type));
    for (int64_t i = 0; ok && count > 1 && i < count; i++)
        ok = pt_json_push(value, number_at(bytes + i * pt_type_size(type), type));
    return ok;
}

static bool take_value(parser *p, pt_node *node, const char *name) {
    int64_t code, count;
    if (!take_type(p, &code) || !take_count(p, &count)) return false;
    pt_type type = types[code].type;
    if (!check_room(p, pt_times(count, cell_size(type)))) return false;
    p->values += 1 + (type == PT_NO_TYPE ? 0 : count);
    if (p->values > MOST_VALUES)
        return pt_fail(p->err, PT_E_LIMIT, "more attributes and numbers in them than the limit of %d", MOST_VALUES);
    if (type != PT_NO_TYPE) {
        const uint8_t *bytes = take(p, count * cell_size(type));
        return bytes && (put_numbers(node, name, bytes, type, count) || pt_fail_memory(p->err));
    }
    char *text;
    if (!take_text(p, count, &text)) return false;
    bool ok = pt_json_put_text(node->attributes, name, text);
    free(text);
    return ok || pt_fail_memory(p->err);
}

static bool take_attributes(parser *p, pt_node *node) {
    int64_t count = 0;
    bool ok = take_list(p, ATTRIBUTES, &count);
    for (int64_t i = 0; ok && i < count; i++) {
        char *name = NULL;
        ok = take_name(p, &name) && take_value(p, node, name);
        free(name);
    }
    return ok;
}

/* Gives the cells of a slab. */
static bool take_axes(parser *p, pt_node *node, int64_t *cells) {
    int64_t count, id, shape[PT_MAX_DIMS];
    if (!take_count(p, &count)) return false;
    if (count > MOST_AXES) return damaged(p, "'%s' has %" PRId64 " dimensions", node->path, count);
    *cells = 1;
    for (int d = 0; d < count; d++) {
        if (!take_count(p, &id)) return false;
        if (id >= p->dimension_count) return damaged(p, "'%s' has a dimension that is not listed", node->path);
        const dimension *along = &p->dimensions[id];
        if (!along->length && d > 0) return damaged(p, "the unlimited dimension is not the first of '%s'", node->path);
        node->unlimited |= !along->length;
        *cells = pt_times(*cells, pt_max(1, along->length));
        if (count > PT_MAX_DIMS) continue;
        shape[d] = along->length;
        node->dimension_names[d] = strdup(along->name);
        if (!node->dimension_names[d]) return pt_fail_memory(p->err);
    }
    pt_grid_init(&node->grid, count > PT_MAX_DIMS ? 0 : (int)count, shape);
    if (count <= PT_MAX_DIMS) return true;
    pt_error reason;
    pt_error_set(&reason, PT_E_LIMIT, "its %" PRId64 " dimensions are past the limit of %d", count, PT_MAX_DIMS);
    pt_store_blame(p->source->store, node->path, &reason);
    return pt_node_refuse(&node->unreadable, &reason, p->err);
}

static void choose_fill(pt_node *node, int64_t code) {
    json_object *own = pt_json_member(node->attributes, "_FillValue");
    pt_error ignored;
    if (node->type == PT_NO_TYPE || (own && pt_json_to_value(own, node->type, &node->fill, &ignored))) return;
    memcpy(node->fill.bytes, &types[code].fill, (size_t)pt_type_size(node->type));
}

/* The stated size is redundant, and so tells of a damaged shape. It means nothing where it may have overflowed, and
 * SciPy leaves it unpadded, or zero. */
static bool check_stated_size(parser *p, const pt_node *node, int64_t stated, int64_t slab) {
    if (!stated || slab > INT32_MAX - WORD || pt_round_up(stated, WORD) == pt_round_up(slab, WORD)) return true;
    return damaged(p, "'%s' has %" PRId64 " bytes by its shape, and %" PRId64 " by its size", node->path, slab, stated);
}

static bool take_variable(parser *p, pt_node *node) {
    pt_cdf_variable *variable = node->native = calloc(1, sizeof *variable);
    if (!variable) return pt_fail_memory(p->err);
    node->free_native = free;
    int64_t cells, code, stated;
    if (!take_axes(p, node, &cells) || !take_attributes(p, node) || !take_type(p, &code) || !take_count(p, &stated) ||
        !take_number(p, p->version == 1 ? WORD : 2 * WORD, &variable->begin))
        return false;
    node->type = types[code].type;
    node->version = p->file_version;
    choose_fill(node, code);
    variable->cell_size = cell_size(node->type);
    variable->slab = pt_times(cells, variable->cell_size);
    return check_stated_size(p, node, stated, variable->slab);
}

/* Early libraries allowed a slash in a name, where it would now be taken for a group. */
static pt_node *add_variable(parser *p, pt_catalog *catalog, char *name) {
    for (char *slash = name; (slash = strchr(slash, '/'));) *slash = '_';
    if (pt_path_check(name, p->err) && !pt_catalog_find(catalog, name))
        return pt_catalog_add(catalog, name, true, p->err);
    (void)damaged(p, "the name '%s' is not allowed, or not unique", name);
    return NULL;
}

static bool take_contents(parser *p, pt_catalog *catalog) {
    int64_t count = 0;
    pt_node *node = pt_catalog_add(catalog, "", false, p->err);
    bool ok = node && take_dimensions(p) && take_attributes(p, node) && take_list(p, VARIABLES, &count);
    for (int64_t i = 0; ok && i < count; i++) {
        char *name = NULL;
        node = take_name(p, &name) ? add_variable(p, catalog, name) : NULL;
        ok = node && take_variable(p, node);
        free(name);
    }
    return ok;
}

static bool take_header(parser *p, pt_cdf_header *header, pt_catalog *catalog) {
    if (!fetch(p, FIRST_READ)) return false;
    p->version = p->fetched >= WORD && !memcmp(p->bytes, "CDF", 3) ? p->bytes[3] : 0;
    if (p->version == 1 || p->version == 2 || p->version == 5) header->version = p->version;
    if (!header->version || !catalog) return true;
    p->count_size = p->version == 5 ? 2 * WORD : WORD;
    p->at = WORD;
    if (!take_count(p, &header->records)) return false;
    if (!memcmp(p->bytes + WORD, &(uint64_t){UINT64_MAX}, (size_t)p->count_size)) header->records = PT_CDF_STREAMING;
    return take_contents(p, catalog);
}

bool pt_cdf_read_header(pt_cdf_header *header, pt_catalog *catalog, pt_source *source, pt_error *err) {
    parser p = {source, .err = err};
    *header = (pt_cdf_header){0};
    bool ok = take_header(&p, header, catalog);
    header->size = p.at;
    header->file_size = p.file_size;
    for (int64_t i = 0; i < p.dimension_count; i++) free(p.dimensions[i].name);
    free(p.dimensions);
    free(p.bytes);
    return ok || (!p.blamed && pt_store_blame(source->store, "", err));
}
