/* Columns from Hive's `key=value` folders. */
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "drivers/format/json.h"
#include "drivers/format/parquet/table.h"

enum { MOST_PARTITIONS = 32 };

static const char digits[] = "0123456789";

static bool read_integer(const char *text, pt_wide *number) {
    const char *first = text + (*text == '-');
    return !first[strspn(first, digits)] && pt_text_integer(&text, &number->whole);
}

/* As programs print them. An identifier such as 12e3, or one of too many digits, is none. */
static bool read_real(const char *text, pt_wide *number) {
    enum { EXACT_DIGITS = 15 };
    bool is_whole = strlen(text) <= EXACT_DIGITS && read_integer(text, number);
    bool is_real = !text[strspn(text, "0123456789.eE+-")] && *text && strpbrk(text + (*text == '-'), ".+-");
    char *end = NULL;
    locale_t plain = is_whole || is_real ? newlocale(LC_ALL_MASK, "C", (locale_t)0) : (locale_t)0;
    if (!plain) return false;
    number->real = strtod_l(text, &end, plain) + 0.0; /* which drops the sign of zero */
    freelocale(plain);
    return !*end && isfinite(number->real);
}

static bool read_date(const char *text, pt_wide *number) {
    struct tm given = {0};
    const char *end = strlen(text) == strlen("1970-01-01") ? strptime(text, "%Y-%m-%d", &given) : NULL;
    struct tm settled = given;
    number->whole = timegm(&settled) / 86400;
    return end && !*end && settled.tm_mday == given.tm_mday;
}

static bool read_text(const char *text, pt_wide *number) {
    (void)number;
    return pt_is_utf8(text, (int64_t)strlen(text));
}

/* A column has the first that all its values are. */
static const struct {
    const char *format;
    pt_pq_physical physical;
    bool (*read)(const char *text, pt_wide *number);
} kinds[] = {{"l", PT_PQ_INT64, read_integer},
             {"g", PT_PQ_DOUBLE, read_real},
             {"tdD", PT_PQ_INT32, read_date},
             {"U", PT_PQ_BYTE_ARRAY, read_text},
             {"Z", PT_PQ_BYTE_ARRAY, NULL}};

static bool is_of_kind(char *const *texts, int count, int kind) {
    pt_wide number;
    for (int i = 0; kinds[kind].read && i < count; i++)
        if (texts[i] && !kinds[kind].read(texts[i], &number)) return false;
    return true;
}

/* The engine fetches every tile that it decodes. So this one is the last byte of its row group, which comes along with
 * the last stored column. */
static pt_pq_stored_chunk chunk_of(const pt_pq_table *table, int64_t tile, const char *text, int kind) {
    const pt_pq_group *group = &table->groups[tile];
    pt_extent last = group->chunks[table->files[group->file].layout->schema.leaf_count - 1].extent;
    int64_t rows = table->edges.at[tile + 1] - table->edges.at[tile];
    pt_pq_stored_chunk chunk = {{last.offset + last.size - 1, 1}, rows, .statistics.nulls = text ? 0 : (int32_t)rows};
    pt_pq_statistics *known = &chunk.statistics;
    if (text && kinds[kind].physical == PT_PQ_BYTE_ARRAY)
        chunk.text_size = rows * (int64_t)strlen(text);
    else if (text && kinds[kind].read(text, &known->least))
        known->bounds = PT_SUMMARY_EXACT;
    known->most = known->least;
    return chunk;
}

static bool describe(const pt_pq_table *table, pt_pq_partition *partition, const char *name, pt_error *err) {
    char *const *texts = partition->texts;
    int kind = 0;
    while (!is_of_kind(texts, table->file_count, kind)) kind++;
    pt_pq_column *column = &partition->origin.column;
    partition->step = (pt_pq_step){&column->field, .defined = 1};
    partition->leaf = (pt_pq_leaf){kinds[kind].physical, .most_defined = 1, .depth = 1, .path = &partition->step};
    *column = (pt_pq_column){.leaf_count = 1, .leaves = &partition->leaf};
    partition->origin.elements.bytes = (const uint8_t *)"";
    partition->chunks = malloc(((size_t)table->edges.tiles + 1) * sizeof *partition->chunks);
    if (!partition->chunks) return pt_fail_memory(err);
    for (int64_t i = 0; i < table->edges.tiles; i++)
        partition->chunks[i] = chunk_of(table, i, texts[table->groups[i].file], kind);
    return pt_field_init(&column->field, kinds[kind].format, name, ARROW_FLAG_NULLABLE, 0, err);
}

/* A key that the files have as a column too, as those of Polars do, is left to them. */
static bool add_value(pt_pq_table *table, int file, const char *name, const char *text, pt_error *err) {
    json_object *known = pt_json_member(table->positions, name);
    int index = known ? json_object_get_int(known) - table->array_count : table->partition_count;
    if (index < 0 || !pt_is_utf8(name, (int64_t)strlen(name))) return true;
    if (index == MOST_PARTITIONS)
        return pt_fail(err, PT_E_LIMIT, "its folders have more keys than the limit of %d", MOST_PARTITIONS);
    pt_pq_partition *partition = &table->partitions[index];
    if (!partition->texts) {
        partition->texts = calloc((size_t)table->file_count, sizeof *partition->texts);
        if (!partition->texts) return pt_fail_memory(err);
        table->partition_count++;
        if (!pt_json_put(table->positions, name, json_object_new_int(table->array_count + index)))
            return pt_fail_memory(err);
    }
    bool is_null = !strcmp(text, "__HIVE_DEFAULT_PARTITION__");
    free(partition->texts[file]);
    partition->texts[file] = is_null ? NULL : strdup(text);
    return is_null || partition->texts[file] || pt_fail_memory(err);
}

static bool add_values(pt_pq_table *table, int file, pt_error *err) {
    char path[PT_MAX_KEY] = "";
    pt_text_append(path, sizeof path, "%s", table->files[file].key);
    for (char *name = path, *end; (end = strchr(name, '/')); name = end + 1) {
        *end = '\0';
        char *text = strchr(name, '=');
        if (!text || text == name) continue;
        *text++ = '\0';
        pt_text_unescape(name, name);
        pt_text_unescape(text, text);
        if (!add_value(table, file, name, text, err)) return false;
    }
    return true;
}

bool pt_pq_add_partitions(pt_pq_table *table, pt_error *err) {
    pt_pq_array *arrays = realloc(table->arrays, ((size_t)table->array_count + MOST_PARTITIONS) * sizeof *arrays);
    if (arrays) table->arrays = arrays;
    table->partitions = calloc(MOST_PARTITIONS, sizeof *table->partitions);
    if (!arrays || !table->partitions) return pt_fail_memory(err);
    for (int file = 0; file < table->file_count; file++)
        if (!add_values(table, file, err)) return false;
    json_object_iter named;
    json_object_object_foreachC(table->positions, named) {
        int position = json_object_get_int(named.val);
        pt_pq_partition *partition = &table->partitions[pt_max(0, position - table->array_count)];
        if (position < table->array_count || !partition->texts) continue;
        arrays[position] = (pt_pq_array){table, position, &partition->origin, .partition = partition};
        if (!describe(table, partition, named.key, err)) return false;
    }
    return true;
}

void pt_pq_partitions_free(pt_pq_table *table) {
    for (int i = 0; i < table->partition_count; i++) {
        pt_pq_partition *partition = &table->partitions[i];
        for (int file = 0; file < table->file_count; file++) free(partition->texts[file]);
        free((void *)partition->texts);
        free(partition->chunks);
        pt_field_release(&partition->origin.column.field);
    }
    free(table->partitions);
}
