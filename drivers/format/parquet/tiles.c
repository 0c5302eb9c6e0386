/* A tile is a column's part of a row group: one range of a file, with a chunk for each leaf. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/parquet/table.h"
#include "drivers/format/parquet/write/write.h"

pt_pq_tile pt_pq_tile_of(const pt_node *array, int64_t tile) {
    const pt_pq_array *own = array->native;
    const pt_pq_table *table = own->table;
    const pt_pq_file *file = &table->files[table->groups[tile].file];
    int64_t rows = table->edges.at[tile + 1] - table->edges.at[tile];
    if (own->partition) return (pt_pq_tile){file, &own->origin->column, &own->partition->chunks[tile], rows};
    const pt_pq_schema *schema = &file->layout->schema;
    const pt_pq_column *column = &schema->columns[file->layout->order[own->position]].column;
    return (pt_pq_tile){file, column, table->groups[tile].chunks + (column->leaves - schema->leaves), rows};
}

static pt_extent extent_of(pt_pq_tile tile) {
    int64_t start = PT_HUGE, end = 0;
    for (const pt_pq_stored_chunk *chunk = tile.chunks; chunk < tile.chunks + tile.column->leaf_count; chunk++) {
        start = pt_min(start, chunk->extent.offset);
        end = pt_max(end, chunk->extent.offset + chunk->extent.size);
    }
    return (pt_extent){start, end - start};
}

static pt_pq_chunk fetched(const pt_pq_stored_chunk *chunk, const uint8_t *pages) {
    return (pt_pq_chunk){{pages, chunk->extent.size}, chunk->codec, chunk->values, chunk->decoded_size};
}

static bool decode_cells(const pt_node *array, const int64_t *tile, pt_bytes stored, unsigned variant, pt_coder *coder,
                         pt_cells *cells, pt_error *err) {
    (void)variant;
    *cells = pt_cells_constant(array->type, &array->fill);
    if (stored.size == PT_ABSENT) return true;
    pt_pq_tile found = pt_pq_tile_of(array, *tile);
    if (((const pt_pq_array *)array->native)->partition) {
        if (!found.chunks->statistics.nulls) cells->data = (uint8_t *)&found.chunks->statistics.least;
        return true;
    }
    pt_pq_chunk chunk = fetched(found.chunks, stored.bytes);
    return pt_pq_decode_cells(coder, found.column, &chunk, found.rows, array->type, &array->fill, cells, err) ||
           pt_fail_in(err, "column '%.200s'", array->path);
}

static bool decode_stored(const pt_pq_array *own, pt_pq_tile tile, pt_bytes stored, int64_t most, pt_coder *coder,
                          pt_column *column, pt_error *err) {
    pt_pq_chunk *chunks = malloc((size_t)tile.column->leaf_count * sizeof *chunks);
    if (!chunks) return pt_fail_memory(err);
    int64_t start = extent_of(tile).offset;
    for (int i = 0; i < tile.column->leaf_count; i++)
        chunks[i] = fetched(&tile.chunks[i], stored.bytes + (tile.chunks[i].extent.offset - start));
    bool ok = pt_pq_decode_column(coder, tile.column, chunks, tile.rows, most, column, err);
    free(chunks);
    if (ok) most -= pt_column_bytes(&tile.column->field, column, 0, tile.rows);
    return ok && pt_pq_type_nulls(&own->origin->column.field, &tile.column->field, &most, column, err);
}

static bool repeat_partition(const pt_pq_array *own, pt_pq_tile tile, int64_t most, pt_column *column, pt_error *err) {
    const char *text = own->partition->texts[tile.file - own->table->files];
    const pt_pq_statistics *known = &tile.chunks->statistics;
    pt_bytes value = {(const uint8_t *)&known->least, sizeof known->least};
    if (text && !known->bounds) value = (pt_bytes){(const uint8_t *)text, (int64_t)strlen(text)};
    return pt_pq_repeat(&tile.column->field, text ? &value : NULL, tile.rows, &most, column, err);
}

static bool decode_column(const pt_node *array, int64_t tile, pt_bytes stored, int64_t most, pt_coder *coder,
                          pt_column *column, pt_error *err) {
    const pt_pq_array *own = array->native;
    pt_pq_tile found = pt_pq_tile_of(array, tile);
    if (own->partition ? repeat_partition(own, found, most, column, err)
                       : decode_stored(own, found, stored, most, coder, column, err))
        return true;
    pt_column_release(column);
    return pt_fail_in(err, "column '%.200s'", array->path);
}

bool pt_pq_set_decoder(pt_node *array, pt_error *err) {
    static const char *const codecs[] = {"none", "snappy", "gzip", "lzo", "brotli", "lz4", "zstd", "lz4_raw"};
    pt_decoder *decoder = &array->decoder;
    *decoder = (pt_decoder){decode_cells, .name = "none"};
    const pt_pq_table *table = ((const pt_pq_array *)array->native)->table;
    unsigned used = 0;
    for (int64_t i = 0; i < table->edges.tiles; i++) {
        pt_pq_tile tile = pt_pq_tile_of(array, i);
        decoder->bound = pt_max(decoder->bound, extent_of(tile).size);
        for (const pt_pq_stored_chunk *chunk = tile.chunks; chunk < tile.chunks + tile.column->leaf_count; chunk++) {
            if (!pt_pq_check_codec(chunk->codec, err)) return false;
            used |= 1U << chunk->codec;
            pt_pq_need(&decoder->needs, tile.column, tile.rows, chunk->decoded_size);
        }
    }
    if (used) *decoder->name = '\0';
    for (int i = 0; i < PT_COUNT(codecs); i++)
        if (used >> i & 1)
            pt_text_append(decoder->name, sizeof decoder->name, "%s%s", *decoder->name ? " or " : "", codecs[i]);
    return true;
}

static void key_of(const pt_node *array, const int64_t *group, char *key) {
    snprintf(key, PT_MAX_KEY, "%s", pt_pq_tile_of(array, *group).file->key);
}

static bool locate(const pt_node *array, const int64_t *tile, const uint8_t *index, int64_t object_size,
                   pt_extent *extent, pt_error *err) {
    (void)index, (void)object_size, (void)err;
    *extent = extent_of(pt_pq_tile_of(array, *tile));
    return true;
}

static const pt_field *field_of(const pt_node *array) {
    const pt_pq_array *own = array->native;
    return own && !own->refused ? &own->origin->column.field : NULL;
}

static int64_t decoded_size(const pt_node *array, int64_t tile) {
    pt_pq_tile found = pt_pq_tile_of(array, tile);
    int64_t size = 0;
    for (int i = 0; i < found.column->leaf_count; i++) {
        const pt_pq_leaf *leaf = &found.column->leaves[i];
        const pt_pq_stored_chunk *chunk = &found.chunks[i];
        const pt_field *field = leaf->path[leaf->depth - 1].field;
        pt_type type = pt_field_number_type(field);
        int64_t width = *field->format == 'd' ? 16 : type ? pt_type_size(type) : leaf->width ? leaf->width : 8;
        size = pt_plus(size, pt_times(chunk->values, width));
        if (leaf->physical == PT_PQ_BYTE_ARRAY)
            size = pt_plus(size, chunk->text_size ? chunk->text_size : chunk->decoded_size);
        size = pt_plus(size, 8 * found.rows * leaf->most_repeated);
    }
    return size;
}

static pt_tile_home home_of(const pt_node *array, int64_t tile) {
    const pt_pq_file *file = pt_pq_tile_of(array, tile).file;
    return (pt_tile_home){file, file->version};
}

static const pt_columns columns = {.field = field_of,
                                   .decoded_size = decoded_size,
                                   .decode = decode_column,
                                   .home = home_of,
                                   .summary = pt_pq_summary,
                                   .grouping = &pt_pq_grouping};

static const char *const suffixes[] = {".parq", ".pq", ".pqt", ".geoparquet", NULL};

const pt_format pt_parquet_format = {.name = "parquet",
                                     .suffix = ".parquet",
                                     .other_suffixes = suffixes,
                                     .open = pt_pq_open,
                                     .open_files = pt_pq_open_files,
                                     .file = pt_pq_file_key,
                                     .claim_folder = pt_pq_claim_folder,
                                     .key = key_of,
                                     .locate = locate,
                                     .columns = &columns,
                                     .define = pt_pq_define,
                                     .has_groups = true,
                                     .needs_names = true,
                                     .one_object = true};
