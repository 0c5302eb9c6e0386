/* Fragments' footers, from consolidated fragment metadata or from the ends of their own. */
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"

enum { WITH_STATISTICS = 11, WITH_TIMESTAMPS = 14, WITH_DELETES = 15 };
enum { WORD = 8, FILE_KINDS = 3, FOOTERS_AT_ONCE = 1024, MOST_BUNDLES = 16 };

#define LONGEST_FOOTER (16 * PT_MIB)

typedef struct {
    pt_tdb_array *array;
    pt_tdb_folder *folder;
    pt_source *source;
    pt_tdb_fragment *const *fragments;
    int64_t count;
} reading;

/* Each table has a slot for each attribute, one that is not used any more, and one for each dimension. */
static int64_t slots_of(const pt_tdb_schema *schema) {
    return schema->attribute_count + 1 + schema->ndim;
}

/* After the sizes of files come the offset of the R-tree and those of the sections. */
static int64_t words_of(const pt_tdb_fragment *fragment) {
    int sections = fragment->head.name.version >= WITH_STATISTICS ? PT_TDB_SECTIONS : PT_TDB_MINIMA;
    return (FILE_KINDS + sections) * slots_of(fragment->schema) + 1;
}

static int64_t word_at(const pt_tdb_fragment *fragment, int64_t index) {
    uint64_t word = pt_load64(fragment->footer.bytes + fragment->sizes_at + index * WORD);
    return word < (uint64_t)PT_HUGE ? (int64_t)word : PT_HUGE;
}

int64_t pt_tdb_file_size(const pt_tdb_fragment *fragment, int attribute, bool validity) {
    return word_at(fragment, (validity ? 2 * slots_of(fragment->schema) : 0) + attribute);
}

pt_extent pt_tdb_section_extent(const pt_tdb_fragment *fragment, pt_tdb_section section, int attribute) {
    int64_t index = (FILE_KINDS + (int)section) * slots_of(fragment->schema) + 1 + attribute;
    if (index + 1 >= words_of(fragment)) return (pt_extent){0, PT_ABSENT};
    return (pt_extent){word_at(fragment, index), pt_max(0, word_at(fragment, index + 1) - word_at(fragment, index))};
}

static bool damaged(const char *what, pt_error *err) {
    return pt_fail(err, PT_E_DAMAGED, "a fragment's footer is damaged: %s", what);
}

/* Consolidation may leave a box that reaches past the domain, to the end of its last tile. */
static bool take_box(pt_tdb_cursor *cursor, pt_tdb_fragment *fragment, pt_error *err) {
    const pt_tdb_schema *schema = fragment->schema;
    fragment->head.cells = (pt_box){.ndim = schema->ndim};
    if (pt_tdb_field(cursor, 1)) return true;
    for (int d = 0; d < schema->ndim; d++) {
        const pt_tdb_dimension *dimension = &schema->dimensions[d];
        uint64_t low = pt_tdb_coordinate(cursor, schema->datatype) - dimension->low;
        uint64_t high = pt_tdb_coordinate(cursor, schema->datatype) - dimension->low;
        if (dimension->length == PT_HUGE && low <= high && high >= (uint64_t)PT_MAX_ARRAY_BYTES)
            return pt_fail(err, PT_E_LIMIT, "a fragment lies more than 2^61 cells from the start of the domain");
        if (low > high || low >= (uint64_t)dimension->length ||
            high >= (uint64_t)pt_round_up(dimension->length, dimension->extent))
            return damaged("its box is outside the domain", err);
        fragment->head.cells.low[d] = (int64_t)low;
        fragment->head.cells.high[d] = pt_min((int64_t)high + 1, dimension->length);
    }
    return true;
}

static bool take_schema(const reading *self, pt_tdb_cursor *cursor, pt_tdb_fragment *fragment, pt_error *err) {
    static const char old[] = "__array_schema.tdb";
    uint64_t length = pt_tdb_field(cursor, WORD);
    const char *text = (const char *)pt_tdb_take(cursor, length);
    pt_tdb_name name;
    if (text && length == strlen(old) && !memcmp(text, old, length))
        return pt_fail(err, PT_E_UNSUPPORTED, "a fragment has a schema from before TileDB's format 10");
    if (!text || !pt_tdb_name_parse(&name, text, length)) return damaged("it names no schema", err);
    fragment->schema = pt_tdb_schema_named(self->array, self->folder, self->source, &name, err);
    return fragment->schema != NULL;
}

static bool take_footer(const reading *self, pt_bytes footer, pt_tdb_fragment *fragment, pt_error *err) {
    pt_tdb_cursor cursor = pt_tdb_cursor_of(footer);
    uint32_t version = fragment->head.name.version;
    if (pt_tdb_field(&cursor, 4) != version) return damaged("its format is not that of its name", err);
    if (!take_schema(self, &cursor, fragment, err)) return false;
    if (!pt_tdb_field(&cursor, 1))
        return pt_fail(err, PT_E_UNSUPPORTED, "a fragment is sparse, and Pantile reads only dense ones");
    if (!take_box(&cursor, fragment, err)) return false;
    pt_tdb_take(&cursor, WORD + WORD); /* counts of sparse tiles and cells */
    if (pt_tdb_field(&cursor, (version >= WITH_TIMESTAMPS) + (version >= WITH_DELETES)))
        return damaged("it has columns that only sparse arrays have", err);
    fragment->sizes_at = footer.size - cursor.left;
    if (!pt_tdb_take(&cursor, (uint64_t)(words_of(fragment) * WORD))) return damaged("it is cut short", err);
    uint8_t *copy = malloc((size_t)footer.size);
    if (!copy) return pt_fail_memory(err);
    fragment->footer = (pt_bytes){memcpy(copy, footer.bytes, (size_t)footer.size), footer.size};
    return true;
}

static int compare_with_fragment(const void *name, const void *fragment) {
    return pt_tdb_name_compare(name, *(pt_tdb_fragment *const *)fragment);
}

/* A count, each fragment's name and the offset of its footer, and the footers in that order. */
static bool take_bundled(const reading *self, pt_bytes content, pt_error *err) {
    pt_tdb_cursor cursor = pt_tdb_cursor_of(content);
    for (uint64_t left = pt_tdb_field(&cursor, 4); left && !cursor.overrun; left--) {
        uint64_t length = pt_tdb_field(&cursor, WORD);
        const char *text = (const char *)pt_tdb_take(&cursor, length);
        uint64_t start = pt_tdb_field(&cursor, WORD), end = (uint64_t)content.size;
        pt_tdb_cursor next = cursor;
        if (left > 1) pt_tdb_take(&next, pt_tdb_field(&next, WORD)), end = pt_tdb_field(&next, WORD);
        cursor.overrun = next.overrun || start >= end || end > (uint64_t)content.size;
        pt_tdb_name name;
        if (cursor.overrun || !pt_tdb_name_parse(&name, text, length)) continue;
        pt_tdb_fragment *const *found =
            bsearch(&name, self->fragments, (size_t)self->count, sizeof(pt_tdb_fragment *), compare_with_fragment);
        pt_bytes footer = {content.bytes + start, (int64_t)(end - start)};
        /* TileDB ends each with its length. */
        if (footer.size > WORD && pt_load64(footer.bytes + footer.size - WORD) == (uint64_t)(footer.size - WORD))
            footer.size -= WORD;
        if (found && !(*found)->footer.bytes && !take_footer(self, footer, *found, err)) return false;
    }
    return !cursor.overrun || pt_fail(err, PT_E_DAMAGED, "its table of fragments is damaged");
}

static bool take_bundle(const pt_tdb_object *object, pt_bytes bytes, void *user, pt_error *err) {
    (void)object;
    pt_tdb_cursor file = pt_tdb_cursor_of(bytes);
    pt_buffer content = {0};
    bool ok = pt_tdb_generic_parse(&file, 4 * PT_MAX_DOCUMENT_BYTES, &content, err) &&
              take_bundled(user, (pt_bytes){content.bytes, content.size}, err);
    free(content.bytes);
    return ok;
}

static int64_t count_missing(const reading *self, const pt_tdb_name *span) {
    int64_t missing = 0;
    for (int64_t i = 0; i < self->count; i++) {
        const pt_tdb_fragment *fragment = self->fragments[i];
        missing += !fragment->footer.bytes && fragment->head.name.first >= span->first &&
                   fragment->head.name.last <= span->last;
    }
    return missing;
}

/* Takes them by how many of the missing footers their spans promise, while that saves requests. */
static bool read_bundles(reading *self, pt_error *err) {
    int64_t count;
    const pt_tdb_object *bundles = pt_tdb_objects_of(self->folder, PT_TDB_FOOTERS, &count), *taken[MOST_BUNDLES];
    for (int turn = 0; turn < MOST_BUNDLES; turn++) {
        int64_t most = 2;
        taken[turn] = NULL;
        for (int64_t i = 0; i < count; i++) {
            int64_t missing = count_missing(self, &bundles[i].name);
            for (int k = 0; k < turn; k++) missing *= taken[k] != &bundles[i];
            if (missing >= most) most = missing, taken[turn] = &bundles[i];
        }
        if (!taken[turn]) break;
        if (!pt_tdb_folder_get(self->folder, self->source, &taken[turn], 1, take_bundle, self, err)) return false;
    }
    return true;
}

/* Where the footer is longer than what was got, this leaves the size that it needs in the request. */
static bool take_end(const reading *self, pt_request *get, pt_tdb_fragment *fragment, pt_error *err) {
    if (!get->found) return pt_tdb_gone(self->folder, self->source, get->key, err);
    uint64_t length = get->moved < WORD ? UINT64_MAX : pt_load64(get->data + get->moved - WORD);
    bool fits = get->moved >= WORD && length <= (uint64_t)pt_min(LONGEST_FOOTER, get->object_size - WORD);
    if (fits && (int64_t)length + WORD > get->size) return get->size = (int64_t)length + WORD, true;
    return (fits && (int64_t)length + WORD <= get->moved
                ? take_footer(self, (pt_bytes){get->data + get->moved - WORD - length, (int64_t)length}, fragment, err)
                : damaged("its length is wrong, so the file may be cut short", err)) ||
           pt_store_blame(self->source->store, get->key, err);
}

/* Gets the ends of some of the files from `*next` on. Only a longer footer than the latest schema's takes a second. */
static bool read_ends(const reading *self, pt_tdb_gets *gets, int64_t *next, int64_t *size, pt_error *err) {
    pt_tdb_fragment *asked[FOOTERS_AT_ONCE];
    int count = 0;
    int64_t first = *next, most = pt_clamp(LONGEST_FOOTER / *size, 1, gets->capacity), got = *size;
    for (; *next < self->count && count < most; ++*next) {
        if (self->fragments[*next]->footer.bytes) continue;
        asked[count] = self->fragments[*next];
        pt_tdb_fragment_key(&asked[count]->head.name, -1, PT_TDB_FRAGMENT_METADATA, gets->keys[count]);
        gets->at[count] = (pt_request){PT_GET, gets->keys[count], .offset = PT_SUFFIX, got, malloc((size_t)got)};
        if (!gets->at[count++].data) return pt_fail_memory(err);
    }
    bool ok = !count || self->source->run(self->source, gets->at, count, err);
    for (int i = 0; ok && i < count; i++) {
        ok = take_end(self, &gets->at[i], asked[i], err);
        *size = pt_max(*size, gets->at[i].size);
    }
    if (*size > got) *next = first;
    pt_tdb_gets_clear(gets);
    return ok;
}

bool pt_tdb_read_footers(pt_tdb_array *array, pt_tdb_folder *folder, pt_source *source,
                         pt_tdb_fragment *const *fragments, int64_t count, pt_error *err) {
    enum { FIXED_PART = 1024 };
    reading self = {array, folder, source, fragments, count};
    for (int64_t i = 0; i < count; i++)
        if (!pt_tdb_check_version(fragments[i]->head.name.version, err))
            return pt_store_blame(source->store, fragments[i]->head.name.text, err);
    pt_tdb_gets gets;
    bool ok = pt_tdb_gets_init(&gets, pt_min(count, FOOTERS_AT_ONCE), err) && read_bundles(&self, err);
    int64_t size = FIXED_PART + slots_of(array->schema) * (FILE_KINDS + PT_TDB_SECTIONS) * WORD;
    for (int64_t next = 0; ok && next < count;) ok = read_ends(&self, &gets, &next, &size, err);
    pt_tdb_gets_free(&gets);
    return ok;
}
