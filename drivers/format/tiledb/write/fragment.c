/* A fragment's metadata: sections that are each a generic tile, and a footer that says where they are. Most kinds
 * have one section for each field: the attributes, a place that only old formats use, and the dimensions. */
#include <math.h>
#include <stdio.h>

#include "drivers/format/tiledb/write/write.h"

enum { WORD = 8, FANOUT = 10 };

typedef enum { OFFSETS, VAR_OFFSETS, VAR_SIZES, VALIDITY_OFFSETS, MINS, MAXES, SUMS, NULL_COUNTS, KINDS } section_kind;

typedef struct {
    const pt_tdb_fragment *fragment;
    int64_t tiles; /* TileDB's */
    int attributes, fields;
    pt_buffer file, section, places;
} writer;

static void end_section(writer *w) {
    pt_tdb_put_field(&w->places, (uint64_t)w->file.size, WORD);
    pt_tdb_put_tile(&w->file, &w->section);
    w->section.size = 0;
}

/* TileDB keeps none for cells of several values, such as complex ones. */
static pt_type summarised_type(const writer *w, int field) {
    pt_type type = field < w->attributes ? w->fragment->schema->attributes[field].type : PT_NO_TYPE;
    return type && pt_type_kind(type) != 'c' ? type : PT_NO_TYPE;
}

static pt_summary merged(pt_type type, const pt_summary *parts, int64_t count) {
    pt_summary all = {.kind = PT_SUMMARY_EXACT};
    for (int64_t i = 0; i < count; i++) pt_summary_merge(type, &all, &parts[i]);
    return all;
}

/* TileDB's aggregates compare tiles' extremes, where a NaN would win or lose by its turn. So a tile of nothing but NaN
 * gets the extremes that never win. */
static void put_statistic(pt_buffer *section, section_kind kind, pt_type type, const pt_summary *summary) {
    pt_wide value = kind == MINS ? summary->least : kind == MAXES ? summary->most : summary->sum;
    if (!pt_type_is_whole(type) && (kind == SUMS ? summary->nans : !summary->present))
        value.real = kind == SUMS ? NAN : kind == MINS ? INFINITY : -INFINITY;
    if (kind != SUMS && type == PT_F32)
        pt_buffer_put(section, &(float){(float)value.real}, sizeof(float));
    else
        pt_tdb_put_field(section, value.natural, kind == SUMS ? WORD : pt_type_size(type));
}

/* A section starts with its count of values; or for extremes with their bytes, and those of variable-sized ones. */
static void put_section(writer *w, section_kind kind, int field) {
    pt_type type = summarised_type(w, field);
    bool extremes = kind == MINS || kind == MAXES;
    int64_t count = (kind == OFFSETS ? field < w->attributes : type && (extremes || kind == SUMS)) ? w->tiles : 0;
    pt_tdb_put_field(&w->section, (uint64_t)(count && extremes ? count * pt_type_size(type) : count), WORD);
    if (extremes) pt_tdb_put_field(&w->section, 0, WORD);
    for (int64_t tile = 0; tile < count; tile++) {
        const pt_fragment_file *file = &w->fragment->files[field];
        int64_t slices = file->count / w->tiles;
        if (kind == OFFSETS) {
            pt_tdb_put_field(&w->section, (uint64_t)file->offsets[tile * slices], WORD);
        } else {
            pt_summary summary = merged(type, file->summaries + tile * slices, slices);
            put_statistic(&w->section, kind, type, &summary);
        }
    }
    end_section(w);
}

/* For each field the two extremes, each after its size, the sum, and the count of nulls. */
static void put_totals(writer *w) {
    for (int field = 0; field < w->fields; field++) {
        pt_type type = summarised_type(w, field);
        if (!type) {
            pt_buffer_put(&w->section, NULL, PT_SIZEOF(uint64_t[4]));
            continue;
        }
        pt_summary all = merged(type, w->fragment->files[field].summaries, w->fragment->files[field].count);
        for (section_kind kind = MINS; kind <= SUMS; kind++) {
            if (kind != SUMS) pt_tdb_put_field(&w->section, (uint64_t)pt_type_size(type), WORD);
            put_statistic(&w->section, kind, type, &all);
        }
        pt_tdb_put_field(&w->section, 0, WORD);
    }
    end_section(w);
}

static void put_footer(writer *w) {
    const pt_tdb_fragment *fragment = w->fragment;
    const pt_tdb_schema *schema = fragment->schema;
    pt_buffer *file = &w->file;
    int64_t start = file->size, tile_cells = 1;
    uint32_t version = fragment->head.name.version;
    pt_tdb_put_field(file, version, 4);
    pt_tdb_put_text(file, schema->name.text, WORD);
    pt_tdb_put_field(file, true, 1);  /* dense */
    pt_tdb_put_field(file, false, 1); /* empty */
    for (int d = 0; d < schema->ndim; d++) {
        int size = pt_tdb_datatype_size(schema->datatype);
        pt_tdb_put_field(file, schema->dimensions[d].low + (uint64_t)fragment->head.cells.low[d], size);
        pt_tdb_put_field(file, schema->dimensions[d].low + (uint64_t)fragment->head.cells.high[d] - 1, size);
        tile_cells *= schema->dimensions[d].extent;
    }
    pt_tdb_put_field(file, 0, WORD); /* sparse tiles */
    pt_tdb_put_field(file, (uint64_t)tile_cells, WORD);
    pt_buffer_put(file, NULL, (version >= 14) + (version >= 15)); /* cells have no times of writing or deletion */
    for (int i = 0; i < w->attributes; i++)
        pt_tdb_put_field(file, (uint64_t)fragment->files[i].offsets[fragment->files[i].count], WORD);
    pt_buffer_put(file, NULL, (3 * (int64_t)w->fields - w->attributes) * WORD); /* the sizes of files that it has not */
    pt_buffer_put(file, w->places.bytes, w->places.size);
    pt_tdb_put_field(file, (uint64_t)(file->size - start), WORD);
    file->failed |= w->places.failed;
}

static bool add_slices(const writer *w, int attribute, const char *folder, pt_documents *documents, pt_error *err) {
    const pt_fragment_file *file = &w->fragment->files[attribute];
    if (attribute >= w->fragment->file_count || !file->stored || !file->offsets || file->count % w->tiles ||
        (summarised_type(w, attribute) && !file->summaries))
        return pt_fail(err, PT_E_STATE, "a fragment lacks the attribute '%s'",
                       w->fragment->schema->attributes[attribute].name);
    char key[PT_MAX_KEY] = "";
    pt_text_append(key, sizeof key, "%sa%d.slices", folder, attribute);
    pt_buffer offsets = {(uint8_t *)file->offsets, .size = (file->count + 1) * WORD};
    return file->count == w->tiles || pt_tdb_add_tile(documents, key, &offsets, err);
}

bool pt_tdb_fragment_documents(const pt_fragment_head *draft, pt_documents *documents, pt_error *err) {
    const pt_tdb_fragment *fragment = (const pt_tdb_fragment *)draft;
    const pt_tdb_schema *schema = fragment->schema;
    writer w = {fragment, 1, schema->attribute_count, .fields = schema->attribute_count + 1 + schema->ndim};
    for (int d = 0; d < schema->ndim; d++) {
        int64_t extent = schema->dimensions[d].extent;
        w.tiles *= pt_divide_up(fragment->head.cells.high[d], extent) - fragment->head.cells.low[d] / extent;
    }
    char key[PT_MAX_KEY];
    pt_tdb_fragment_key(&draft->name, -1, "", key);
    for (int i = 0; i < w.attributes; i++)
        if (!add_slices(&w, i, key, documents, err)) return false;

    pt_tdb_put_field(&w.section, FANOUT, WORD); /* of an R-tree with no levels */
    end_section(&w);
    for (section_kind kind = OFFSETS; kind < KINDS; kind++)
        for (int field = 0; field < w.fields; field++) put_section(&w, kind, field);
    put_totals(&w);
    if (fragment->head.name.version >= 16) {
        pt_tdb_put_field(&w.section, 0, WORD); /* conditions that have been applied */
        end_section(&w);
    }
    put_footer(&w);
    free(w.section.bytes);
    free(w.places.bytes);
    pt_text_append(key, sizeof key, PT_TDB_FRAGMENT_METADATA);
    return pt_tdb_add_document(documents, key, &w.file, err);
}
