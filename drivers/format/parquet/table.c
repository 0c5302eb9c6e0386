/* Adds one footer after another to a table. */
#include "drivers/format/parquet/table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/json.h"

enum { FILE_ROWS = 3, GROUP_CHUNKS = 1, GROUP_ROWS = 3 };
enum { CHUNK_FILE = 1, CHUNK_DETAILS = 3, CHUNK_ENCRYPTION = 8 };
enum { PHYSICAL = 1, CODEC = 4, VALUES, DECODED_SIZE, STORED_SIZE, DATA = 9, DICTIONARY = 11, STATISTICS, SIZES = 16 };
enum { MAGIC_SIZE = 4 };

static void free_layout(pt_pq_layout *layout) {
    pt_pq_schema_free(&layout->schema);
    free(layout->order);
    free(layout);
}

static void free_table(void *native) {
    pt_pq_table *table = native;
    pt_pq_partitions_free(table);
    for (int i = 0; i < table->file_count; i++) free(table->files[i].key);
    for (int64_t i = 0; i < table->edges.tiles; i++) free(table->groups[i].chunks);
    for (pt_pq_layout *layout = table->last_layout, *earlier; layout; layout = earlier) {
        earlier = layout->earlier;
        free_layout(layout);
    }
    json_object_put(table->positions);
    free((void *)table->key_values.bytes);
    free(table->edges.at);
    free(table->arrays);
    free(table->groups);
    free(table->files);
    free(table);
}

pt_pq_table *pt_pq_table_new(pt_catalog *catalog, int64_t files, pt_error *err) {
    pt_pq_table *table = catalog->native = calloc(1, sizeof *table);
    if (table) {
        catalog->free_native = free_table;
        table->files = calloc((size_t)files + 1, sizeof *table->files);
        table->edges.at = calloc(1, sizeof *table->edges.at);
        table->positions = json_object_new_object();
    }
    if (table && table->files && table->edges.at && table->positions) return table;
    pt_error_set(err, PT_E_MEMORY, "out of memory");
    return NULL;
}

static bool take_first(pt_pq_table *table, const pt_pq_schema *schema, const pt_pq_record *footer, pt_error *err) {
    table->arrays = calloc((size_t)schema->column_count + 1, sizeof *table->arrays);
    if (!table->arrays) return pt_fail_memory(err);
    for (int i = 0; i < schema->column_count; i++) {
        table->arrays[table->array_count++] = (pt_pq_array){table, i, .origin = &schema->columns[i]};
        if (!pt_json_put(table->positions, schema->columns[i].column.field.name, json_object_new_int(i)))
            return pt_fail_memory(err);
    }
    if (!pt_pq_list(footer, PT_PQ_KEY_VALUES).left) return true;
    pt_bytes pairs = footer->at[PT_PQ_KEY_VALUES].bytes;
    uint8_t *copy = malloc((size_t)pairs.size);
    if (copy) table->key_values = (pt_bytes){memcpy(copy, pairs.bytes, (size_t)pairs.size), pairs.size};
    return copy || pt_fail_memory(err);
}

/* Finds the table's column for one of a file's, by its name. */
static bool match_column(pt_pq_table *table, pt_pq_layout *layout, int position, pt_error *err) {
    const pt_pq_spelled_column *own = &layout->schema.columns[position];
    const pt_field *field = &own->column.field;
    json_object *named = pt_json_member(table->positions, field->name);
    bool in_place =
        position < table->array_count && !strcmp(field->name, table->arrays[position].origin->column.field.name);
    int found = in_place ? position : named ? json_object_get_int(named) : -1;
    if (found < 0 || layout->order[found] >= 0)
        return pt_fail(err, PT_E_MISMATCH, "it has a column '%.200s', which %.200s lacks", field->name,
                       table->files->key);
    layout->order[found] = position;
    const pt_field *known = &table->arrays[found].origin->column.field;
    if (pt_pq_field_covers(known, field)) return true;
    if (!pt_pq_field_covers(field, known))
        return pt_fail(err, PT_E_MISMATCH, "its column '%.100s' is %s, and that of %.100s is %s", field->name,
                       pt_pq_type_name(field).text, table->files->key, pt_pq_type_name(known).text);
    table->arrays[found].origin = own;
    table->arrays[found].outgrew_first = true;
    return true;
}

static bool match_columns(pt_pq_table *table, pt_pq_layout *layout, pt_error *err) {
    size_t size = ((size_t)table->array_count + 1) * sizeof *layout->order;
    layout->order = malloc(size);
    if (!layout->order) return pt_fail_memory(err);
    memset(layout->order, -1, size);
    for (int i = 0; i < layout->schema.column_count; i++)
        if (!match_column(table, layout, i, err)) return false;
    const pt_pq_schema *first = &(table->files->layout ? table->files->layout : layout)->schema;
    for (int i = 0; i < table->array_count; i++)
        if (layout->order[i] < 0)
            return pt_fail(err, PT_E_MISMATCH, "it lacks the column '%.200s', which %.200s has",
                           first->columns[i].column.field.name, table->files->key);
    return true;
}

static bool is_same(const pt_pq_schema *a, const pt_pq_schema *b) {
    bool same =
        a->elements.size == b->elements.size && !memcmp(a->elements.bytes, b->elements.bytes, (size_t)a->elements.size);
    for (int i = 0; same && i < a->column_count; i++)
        same = pt_pq_field_covers(&a->columns[i].column.field, &b->columns[i].column.field);
    return same;
}

/* Afterwards the table's last layout is the file's. */
static bool add_layout(pt_pq_table *table, const pt_pq_record *footer, pt_error *err) {
    pt_pq_layout *layout = calloc(1, sizeof *layout), *earlier = table->last_layout;
    if (!layout) return pt_fail_memory(err);
    bool ok = pt_pq_schema_build(footer, &layout->schema, err);
    if (!ok || (earlier && is_same(&earlier->schema, &layout->schema))) {
        free_layout(layout);
        return ok;
    }
    layout->earlier = earlier;
    table->last_layout = layout;
    return (earlier || take_first(table, &layout->schema, footer, err)) && match_columns(table, layout, err);
}

static bool read_chunk(const pt_pq_record *outer, const pt_pq_leaf *leaf, int order, int64_t rows, int64_t data_end,
                       pt_pq_stored_chunk *chunk, pt_error *err) {
    if (outer->at[CHUNK_ENCRYPTION].type)
        return pt_fail(err, PT_E_UNSUPPORTED, "it is encrypted, and encrypted Parquet files are not supported");
    if (pt_pq_bytes(outer, CHUNK_FILE).size)
        return pt_fail(err, PT_E_UNSUPPORTED, "it is stored in another file, which is not supported; name the folder");
    pt_pq_record details, inner;
    pt_pq_inner(outer, CHUNK_DETAILS, &details);
    int64_t start = pt_pq_number(&details, DATA, -1), dictionary = pt_pq_number(&details, DICTIONARY, 0);
    /* Writers put 0 for a kind of page that a chunk lacks. */
    if (dictionary > 0 && (dictionary < start || !start)) start = dictionary;
    int64_t codec = pt_pq_number(&details, CODEC, -1);
    pt_pq_inner(&details, SIZES, &inner);
    *chunk = (pt_pq_stored_chunk){{start, pt_pq_number(&details, STORED_SIZE, -1)},
                                  pt_pq_number(&details, VALUES, -1),
                                  pt_pq_number(&details, DECODED_SIZE, -1),
                                  pt_clamp(pt_pq_number(&inner, 1, 0), 0, PT_HUGE),
                                  .codec = (int)codec};
    if (pt_pq_number(&details, PHYSICAL, -1) != leaf->physical)
        return pt_fail(err, PT_E_DAMAGED, "its type is not that of the schema");
    if (start < MAGIC_SIZE || chunk->extent.size < 1 || chunk->extent.size > data_end - start)
        return pt_fail(err, PT_E_DAMAGED, "its %" PRId64 " bytes at %" PRId64 " are not inside the file",
                       chunk->extent.size, start);
    if (codec < 0 || codec > INT32_MAX || chunk->decoded_size < 0 || chunk->decoded_size >= PT_HUGE ||
        chunk->values < rows || chunk->values >= PT_HUGE || (chunk->values > rows && !leaf->most_repeated))
        return pt_fail(err, PT_E_DAMAGED, "its codec, size or number of values is impossible for %" PRId64 " rows",
                       rows);
    pt_pq_inner(&details, STATISTICS, &inner);
    chunk->statistics = pt_pq_read_statistics(&inner, leaf, order, rows);
    return true;
}

static pt_pq_stored_chunk *new_group(pt_pq_table *table, int64_t rows, int leaves) {
    int64_t count = table->edges.tiles;
    if (count == table->capacity) {
        size_t capacity = 2 * (size_t)count + 8;
        pt_pq_group *groups = realloc(table->groups, capacity * sizeof *groups);
        if (groups) table->groups = groups;
        int64_t *edges = groups ? realloc(table->edges.at, (capacity + 1) * sizeof *edges) : NULL;
        if (!edges) return NULL;
        table->edges.at = edges;
        table->capacity = (int64_t)capacity;
    }
    table->edges.at[++table->edges.tiles] = table->edges.at[count] + rows;
    table->groups[count] = (pt_pq_group){table->file_count - 1, calloc((size_t)leaves, sizeof(pt_pq_stored_chunk))};
    return table->groups[count].chunks;
}

static bool add_group(pt_pq_table *table, const pt_pq_record *group, const int *orders, int64_t data_end,
                      pt_error *err) {
    const pt_pq_schema *schema = &table->last_layout->schema;
    int64_t rows = pt_pq_number(group, GROUP_ROWS, -1);
    pt_pq_records list = pt_pq_list(group, GROUP_CHUNKS);
    if (!rows || !schema->leaf_count) return true;
    if (rows < 0 || list.left != schema->leaf_count)
        return pt_fail(err, PT_E_DAMAGED, "it claims %" PRId64 " rows and %" PRId64 " of the schema's %d leaves", rows,
                       list.left, schema->leaf_count);
    if (rows > INT32_MAX) return pt_fail(err, PT_E_LIMIT, "it has more rows than the limit of 2^31 - 1");
    pt_pq_stored_chunk *chunks = new_group(table, rows, schema->leaf_count);
    if (!chunks) return pt_fail_memory(err);
    pt_pq_record chunk;
    for (int i = 0; pt_pq_next(&list, &chunk); i++)
        if (!read_chunk(&chunk, &schema->leaves[i], orders[i], rows, data_end, &chunks[i], err))
            return pt_fail_in(err, "column '%.200s'", schema->leaves[i].path->field->name);
    return true;
}

static bool add_groups(pt_pq_table *table, const pt_pq_record *footer, int64_t data_end, pt_error *err) {
    int leaves = table->last_layout->schema.leaf_count, *orders = calloc((size_t)leaves + 1, sizeof *orders);
    if (!orders) return pt_fail_memory(err);
    pt_pq_record record;
    pt_pq_records list = pt_pq_list(footer, PT_PQ_COLUMN_ORDERS);
    for (int i = 0; list.left == leaves - i && pt_pq_next(&list, &record); i++) orders[i] = pt_pq_choice(&record);
    list = pt_pq_list(footer, PT_PQ_ROW_GROUPS);
    bool ok = true;
    int64_t before = table->edges.at[table->edges.tiles];
    for (int i = 0; ok && pt_pq_next(&list, &record); i++)
        ok = add_group(table, &record, orders, data_end, err) || pt_fail_in(err, "row group %d", i);
    free(orders);
    /* Some writers claim too few. */
    int64_t rows = table->edges.at[table->edges.tiles] - before, claimed = pt_pq_number(footer, FILE_ROWS, 0);
    return ok && (rows >= claimed || !leaves ||
                  pt_fail(err, PT_E_DAMAGED, "its row groups have %" PRId64 " of its %" PRId64 " rows", rows, claimed));
}

bool pt_pq_table_add(pt_pq_table *table, const pt_pq_tail *tail, pt_error *err) {
    pt_pq_record footer;
    pt_pq_file *file = &table->files[table->file_count++];
    *file = (pt_pq_file){strdup(tail->key), .version = tail->version};
    if (!file->key) return pt_fail_memory(err);
    if (!pt_pq_parse_footer(tail->footer, &footer, err) || !add_layout(table, &footer, err)) return false;
    file->layout = table->last_layout;
    return add_groups(table, &footer, tail->data_end, err);
}
