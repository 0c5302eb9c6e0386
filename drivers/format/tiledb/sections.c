/* Loading the tables of a fragment's file. The rank that leads fetches them, and gives them to the others. */
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"

enum { WORD = 8, FILES_AT_ONCE = 256, GENERIC_HEADER = 4096, SLICES = PT_TDB_SECTIONS, TABLES };

#define TILES_AT_ONCE ((int64_t)1 << 18)
#define SHORT_GAP (32 * PT_KIB)

/* A file's tables: its sections, and then that of its slices. */
typedef struct {
    pt_tdb_fragment *fragment;
    pt_fragment_file *file;
    int attribute;
    const pt_request *gets[TABLES]; /* NULL for one that is not fetched */
    pt_extent extents[TABLES];
} tables;

typedef struct {
    const pt_node *array;
    pt_source *source;
    bool summaries;
    pt_tdb_gets gets;
    int asked;
} loading;

static bool blame(const loading *self, const pt_tdb_fragment *fragment, pt_error *err) {
    char key[PT_TDB_KEY_SIZE];
    pt_tdb_fragment_key(&fragment->head.name, pt_tdb_attribute_in(fragment, self->array), ".tdb", key);
    return pt_store_blame(self->source->store, key, err);
}

/* Another job may have committed what the node's grid and decoder were not made for. */
static bool check_suits(const pt_node *array, const tables *of, pt_error *err) {
    const pt_tdb_fragment *fragment = of->fragment;
    const pt_tdb_attribute *attribute = &fragment->schema->attributes[of->attribute];
    if (of->file->count > PT_MOST_FILE_TILES)
        return pt_fail(err, PT_E_LIMIT, "it has more tiles than the limit of 2^26");
    if (!pt_tdb_pipeline_check(&attribute->filters, false, err)) return false;
    pt_decoder needed = pt_tdb_decoder_for(array, fragment->schema, false);
    const pt_decoder *given = &array->decoder;
    if (needed.bound <= given->bound && needed.needs.decode <= given->needs.decode &&
        needed.needs.decode_library <= given->needs.decode_library &&
        (pt_tdb_slices(&array->grid) == 1 || pt_tdb_has_slices(fragment) ||
         pt_tdb_plain_chunk(fragment, of->attribute)))
        return true;
    return pt_fail(err, PT_E_CONFLICT,
                   "another job has stored it in another way since the array was opened; open the array again");
}

static int64_t most_content(const tables *of, int table) {
    return (table == SLICES ? of->file->count : pt_tdb_fragment_tiles(of->fragment)) * PT_MAX_CELL + WORD + WORD;
}

/* Sections that are close share a request. */
static void ask_for(loading *self, tables *of, int table) {
    int64_t most = most_content(of, table) * 5 / 4 + GENERIC_HEADER;
    pt_extent extent = table == SLICES ? (pt_extent){0, most}
                                       : pt_tdb_section_extent(of->fragment, (pt_tdb_section)table, of->attribute);
    if (extent.size == PT_ABSENT) return;
    of->extents[table] = extent =
        (pt_extent){pt_min(extent.offset, PT_MAX_ARRAY_BYTES), pt_clamp(extent.size, 1, most)};
    char *key = self->gets.keys[self->asked];
    pt_tdb_fragment_key(&of->fragment->head.name, table == SLICES ? of->attribute : -1,
                        table == SLICES ? ".slices" : PT_TDB_FRAGMENT_METADATA, key);
    pt_request *get = self->asked ? &self->gets.at[self->asked - 1] : NULL;
    int64_t gap = get && !strcmp(get->key, key) ? extent.offset - get->offset - get->size : -1;
    if (gap < 0 || gap > SHORT_GAP) {
        get = &self->gets.at[self->asked++];
        *get = (pt_request){PT_GET, key, .offset = extent.offset};
    }
    get->size = extent.offset + extent.size - get->offset;
    of->gets[table] = get;
}

static void ask(loading *self, tables *of) {
    const pt_tdb_fragment *fragment = of->fragment;
    bool nullable = fragment->schema->attributes[of->attribute].nullable;
    bool has_table = pt_tdb_slices(&self->array->grid) > 1 && pt_tdb_has_slices(fragment);
    if (fragment->is_own) return;
    if (!of->file->offsets && (has_table || !pt_tdb_plain_chunk(fragment, of->attribute)))
        ask_for(self, of, has_table ? SLICES : PT_TDB_OFFSETS);
    if (!of->file->offsets && nullable) ask_for(self, of, PT_TDB_VALIDITY_OFFSETS);
    if (!self->summaries || pt_type_kind(self->array->type) == 'c') return;
    for (int table = PT_TDB_MINIMA; table <= (nullable ? PT_TDB_NULL_COUNTS : PT_TDB_SUMS); table++)
        ask_for(self, of, table);
}

static bool unpack(const loading *self, const tables *of, int table, pt_buffer *content, pt_error *err) {
    const pt_request *get = of->gets[table];
    if (!get) return true;
    int64_t start = pt_min(of->extents[table].offset - get->offset, get->moved);
    pt_tdb_cursor cursor = {get->data + start, .left = pt_min(of->extents[table].size, get->moved - start)};
    if (!get->found)
        pt_error_set(err, PT_E_CONFLICT, "it is missing; the array may have been vacuumed since it was opened");
    return (get->found && pt_tdb_generic_parse(&cursor, most_content(of, table), content, err)) ||
           pt_store_blame(self->source->store, get->key, err);
}

/* A section has their count and not the file's end; a table of slices has it the other way round. */
static bool take_offsets(const tables *of, const pt_buffer *content, bool counted, bool validity, int64_t **offsets,
                         pt_error *err) {
    int64_t count = of->file->count, end = pt_tdb_file_size(of->fragment, of->attribute, validity);
    if (content->size != (count + 1) * WORD || (counted && pt_load64(content->bytes) != (uint64_t)count))
        return pt_fail(err, PT_E_DAMAGED, "its fragment's metadata do not have an offset for each of its tiles");
    int64_t *at = *offsets = malloc((size_t)content->size);
    if (!at) return pt_fail_memory(err);
    memcpy(at, content->bytes + (counted ? WORD : 0), (size_t)(count * WORD));
    at[count] = end;
    for (int64_t i = 0; i < count; i++)
        if (at[i] < 0 || at[i] >= at[i + 1] || end == PT_HUGE)
            return pt_fail(err, PT_E_DAMAGED, "the offsets of its tiles are out of order, or past its end");
    return true;
}

static bool compute_offsets(const pt_node *array, const tables *of, pt_error *err) {
    int64_t chunk = pt_tdb_plain_chunk(of->fragment, of->attribute), slices = pt_tdb_slices(&array->grid);
    int64_t size = pt_tdb_tile_size(of->fragment->schema, array->type);
    int64_t *at = of->file->offsets = malloc(((size_t)of->file->count + 1) * sizeof *at);
    if (!at) return pt_fail_memory(err);
    for (int64_t i = 0; i <= of->file->count; i++)
        at[i] =
            i / slices * pt_tdb_plain_offset(chunk, size) + pt_tdb_plain_offset(chunk, i % slices * (size / slices));
    return true;
}

static bool take_tables(const loading *self, const tables *of, const pt_buffer *contents, pt_error *err) {
    pt_fragment_file *file = of->file;
    if (of->fragment->is_own) return file->offsets || pt_fail(err, PT_E_STATE, "it has not been stored");
    int table = of->gets[SLICES] ? SLICES : PT_TDB_OFFSETS;
    return (of->gets[table] ? take_offsets(of, &contents[table], table != SLICES, false, &file->offsets, err)
                            : file->offsets || compute_offsets(self->array, of, err)) &&
           (!of->gets[PT_TDB_VALIDITY_OFFSETS] ||
            take_offsets(of, &contents[PT_TDB_VALIDITY_OFFSETS], true, true, &file->validity, err)) &&
           (!of->gets[PT_TDB_MINIMA] || pt_tdb_read_summaries(self->array, of->fragment, contents, file, err));
}

static bool take(const loading *self, const tables *of, pt_error *err) {
    pt_buffer contents[TABLES] = {0};
    bool ok = true;
    for (int table = 0; ok && table < TABLES; table++) ok = unpack(self, of, table, &contents[table], err);
    ok = ok && (take_tables(self, of, contents, err) || blame(self, of->fragment, err));
    for (int table = 0; table < TABLES; table++) free(contents[table].bytes);
    return ok;
}

static bool fetch(loading *self, tables *files, int count, pt_error *err) {
    self->asked = 0;
    for (int i = 0; i < count; i++) {
        if (!check_suits(self->array, &files[i], err)) return blame(self, files[i].fragment, err);
        ask(self, &files[i]);
    }
    bool ok = true;
    for (pt_request *get = self->gets.at; ok && get < self->gets.at + self->asked; get++)
        ok = (get->data = malloc((size_t)get->size)) || pt_fail_memory(err);
    ok = ok && (!self->asked || self->source->run_alone(self->source, self->gets.at, self->asked, err));
    for (int i = 0; ok && i < count; i++) ok = take(self, &files[i], err);
    pt_tdb_gets_clear(&self->gets);
    return ok;
}

static void put_table(pt_buffer *message, const void *table, int64_t size) {
    pt_tdb_put_field(message, table ? (uint64_t)size : 0, WORD);
    pt_buffer_put(message, table, table ? size : 0);
}

/* Gives the table that takes the place of `old`. */
static void *take_table(pt_tdb_cursor *message, void *old, bool *ok) {
    uint64_t size = pt_tdb_field(message, WORD);
    const uint8_t *bytes = pt_tdb_take(message, size);
    void *table = size ? malloc(size) : NULL;
    free(old);
    *ok = *ok && (table || !size);
    return table ? memcpy(table, bytes, size) : NULL;
}

static bool share(const loading *self, const tables *files, int count, pt_error *err) {
    pt_source *source = self->source;
    pt_buffer message = {0};
    for (int i = 0; source->leads && i < count; i++) {
        const pt_fragment_file *file = files[i].file;
        if (!file->shared) put_table(&message, file->offsets, (file->count + 1) * WORD);
        if (!file->shared) put_table(&message, file->validity, (file->count + 1) * WORD);
        if (self->summaries) put_table(&message, file->summaries, file->count * PT_SIZEOF(pt_summary));
    }
    bool ok = (!message.failed || pt_fail_memory(err)) && source->share(source, &message.bytes, &message.size, err);
    pt_tdb_cursor cursor = {message.bytes, .left = message.size};
    for (int i = 0; ok && i < count; i++) {
        pt_fragment_file *file = files[i].file;
        if (!source->leads && !file->shared) file->offsets = take_table(&cursor, file->offsets, &ok);
        if (!source->leads && !file->shared) file->validity = take_table(&cursor, file->validity, &ok);
        if (!source->leads && self->summaries) file->summaries = take_table(&cursor, file->summaries, &ok);
        file->shared = true;
        file->summaries_shared |= self->summaries;
        ok = ok || pt_fail_memory(err);
    }
    free(message.bytes);
    return ok;
}

bool pt_tdb_load_files(const pt_node *array, pt_source *source, pt_tdb_fragment *const *fragments, int64_t count,
                       bool summaries, pt_error *err) {
    loading self = {array, source, .summaries = summaries};
    int64_t most = pt_min(count, FILES_AT_ONCE);
    tables *files = malloc(((size_t)most + 1) * sizeof *files);
    bool ok = (files || pt_fail_memory(err)) && pt_tdb_gets_init(&self.gets, most * TABLES, err);
    for (int64_t next = 0; ok && next < count;) {
        int some = 0;
        for (int64_t tiles = 0; next < count && some < most && tiles < TILES_AT_ONCE; next++) {
            int attribute = pt_tdb_attribute_in(fragments[next], array);
            files[some] = (tables){fragments[next], &fragments[next]->files[attribute], .attribute = attribute};
            tiles += files[some++].file->count;
        }
        ok = (!source->leads || fetch(&self, files, some, err)) && share(&self, files, some, err);
    }
    pt_tdb_gets_free(&self.gets);
    free(files);
    return ok;
}
