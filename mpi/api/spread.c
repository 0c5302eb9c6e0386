/* A rank's place among the rows is known only once the ranks before it have brought all theirs. So in each round ranks
 * take batches up to a part of their budget, and those up to the first that has more write them. */
#include "mpi/api/spread.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "drivers/format/dtype.h"
#include "drivers/format/json.h"
#include "drivers/format/meaning.h"
#include "lib/base/utf8.h"
#include "lib/table/print.h"
#include "mpi/engine/batches.h"

#define DIMENSION_KEY "pantile:dimension"

enum { SHORTEST_STRING = 64 }; /* that tiles are sized for, since later rows may be longer than the first */

typedef struct {
    pantile_dataset *dataset;
    pt_engine *engine;
    const pt_field *schema;
    pt_list batches;       /* of pt_column */
    int64_t written, rows; /* of the first batch; that are left in all */
    int64_t bytes, most_bytes;
    bool ended;
    pt_list pieces; /* of pt_column: the round's rows of one column */
} spreader;

static const char *name_of(const pt_field *field) {
    return field->name ? field->name : "";
}

static bool is_string(const pt_field *field) {
    return !strcmp(field->format, "u") || !strcmp(field->format, "U") || !strcmp(field->format, "vu");
}

static pt_node *node_of(const pantile_dataset *dataset, const pt_field *field) {
    int position = pt_dataset_position(dataset, name_of(field));
    return position < 0 ? NULL : dataset->catalog.nodes[position];
}

/* ---- Arrays ---- */

static bool check_units(const pt_node *array, const pt_field *field, pt_error *err) {
    json_object *own = json_object_new_object();
    bool ok = (own && pt_conventions_describe_time(own, field->format)) || pt_fail_memory(err);
    json_object *units = pt_json_member(own, "units");
    ok = ok && (json_object_equal(units, pt_json_member(array->attributes, "units")) ||
                pt_fail(err, PT_E_ARGUMENT, "its array's units are not '%s'", json_object_get_string(units)));
    json_object_put(own);
    return ok;
}

static bool check_column(const pt_field *field, const pt_format *format, const pt_node *array, pt_error *err) {
    pt_type type = pt_field_number_type(field);
    if (!is_string(field) && (!type || *field->format == 'd'))
        return pt_fail(err, PT_E_UNSUPPORTED, "an array cannot hold the type %s; Parquet can",
                       pt_field_describe(field).text);
    if (*name_of(field) == '/') return pt_fail(err, PT_E_ARGUMENT, "its name cannot start with a slash");
    if (!array) return true;
    if (!array->is_array || array->grid.ndim != 1)
        return pt_fail(err, PT_E_EXISTS, "its name is that of a group, or of an array that is no column");
    if (type != array->type || (type ? array->unreadable != NULL : array->text_width != PT_ANY_WIDTH))
        return pt_fail(err, PT_E_ARGUMENT, "it has the type %s, and its array %s", pt_field_describe(field).text,
                       pt_cell_name(array).text);
    if (!type && !pt_takes_strings(format, array))
        return pt_fail(err, PT_E_UNSUPPORTED, "its array has strings of a fixed width, which can only be read");
    if (array->texts.size)
        return pt_fail(err, PT_E_STATE, "its array was copied whole; open the dataset again to add to it");
    return *field->format != 't' || check_units(array, field, err);
}

bool pt_spread_check(const pantile_dataset *dataset, const pt_field *schema, pt_error *err) {
    int64_t first_rows = 0;
    for (int64_t i = 0; i < schema->n_children; i++) {
        const pt_field *field = schema->children[i];
        const pt_node *array = node_of(dataset, field);
        if (!check_column(field, dataset->format, array, err))
            return pt_fail_in(err, "%s: column '%s'", dataset->store->name, name_of(field));
        int64_t rows = array ? *array->grid.shape : 0;
        if (i == 0) first_rows = rows;
        if (rows != first_rows)
            return pt_fail(err, PT_E_ARGUMENT, "%s: '%s' has %" PRId64 " rows so far, and '%s' has %" PRId64,
                           dataset->store->name, name_of(field), rows, name_of(*schema->children), first_rows);
    }
    return true;
}

/* Collective. The longest of the ranks' means. */
static int64_t string_size(const spreader *s, int64_t index) {
    int64_t bytes = 0;
    const pt_column *batches = s->batches.entries;
    for (int64_t i = 0; i < s->batches.count; i++)
        bytes += pt_column_bytes(s->schema->children[index], batches[i].children[index], batches[i].offset,
                                 batches[i].offset + batches[i].length);
    int64_t size = pt_max(SHORTEST_STRING, bytes / pt_max(1, s->rows));
    pt_team_max(&s->engine->team, &size, 1);
    return size;
}

/* Nulls of times become the least integer, which is NumPy's NaT, and those of other integers what `fill` says. */
static bool define_column(const spreader *s, int64_t index, const char *dimension, pt_options options, pt_error *err) {
    const pt_field *field = s->schema->children[index];
    pt_type type = pt_field_number_type(field);
    bool is_time = *field->format == 't', marks = is_time && field->flags & ARROW_FLAG_NULLABLE;
    pt_value least = {0};
    if (marks) least.bytes[pt_type_size(type) - 1] = 128;
    if (is_time || type == PT_BOOL || !pt_type_is_whole(type)) *options.fill = 0;
    if (pt_type_is_whole(type)) options.keep_bits = PT_AUTO;
    pt_column_design design = {name_of(field), dimension, type, type ? 0 : string_size(s, index),
                               marks ? &least : NULL};
    if (!pt_define_column(s->dataset, &design, &options, err)) return false;
    pt_node *array = node_of(s->dataset, field);
    bool ok = (!is_time || pt_conventions_describe_time(array->attributes, field->format)) &&
              ((!marks && !*options.fill) ||
               pt_json_put(array->attributes, "_FillValue", pt_json_from_value(array->fill.bytes, type)));
    return pt_team_agree(&s->engine->team, ok || pt_fail_memory(err), err);
}

/* The pairs that are text. */
static bool keep_metadata(const spreader *s, pt_error *err) {
    pt_pairs pairs = pt_field_pairs(s->schema);
    for (pt_bytes key, value; pt_pairs_next(&pairs, &key, &value);) {
        if (!pt_is_utf8(key.bytes, key.size) || !pt_is_utf8(value.bytes, value.size)) continue;
        char *name = strndup((const char *)key.bytes, (size_t)key.size);
        bool ok = name && (!strcmp(name, DIMENSION_KEY) || !strcmp(name, "ARROW:schema") ||
                           pt_json_put(s->dataset->catalog.nodes[0]->attributes, name,
                                       json_object_new_string_len((const char *)value.bytes, (int)value.size)));
        free(name);
        if (!ok) return pt_fail_memory(err);
    }
    return true;
}

static bool define_columns(const spreader *s, const pt_options *options, pt_error *err) {
    pt_bytes given = pt_field_metadata(s->schema, DIMENSION_KEY);
    char *dimension = given.size ? strndup((const char *)given.bytes, (size_t)given.size) : strdup("row");
    int before = s->dataset->catalog.count;
    bool ok = pt_team_agree(&s->engine->team, dimension || pt_fail_memory(err), err);
    for (int64_t i = 0; ok && i < s->schema->n_children; i++)
        ok = node_of(s->dataset, s->schema->children[i]) || define_column(s, i, dimension, *options, err);
    free(dimension);
    if (!ok || s->dataset->catalog.count == before) return ok;
    /* Ranks have to agree on whether the root has changed, whatever their metadata. */
    return pt_team_agree(&s->engine->team, pt_dataset_will_change(s->dataset, 0, err) && keep_metadata(s, err), err);
}

/* ---- Rounds ---- */

static int64_t batch_bytes(const spreader *s, const pt_column *batch) {
    return pt_column_bytes(s->schema, batch, 0, batch->length);
}

/* Two at least, so that a rank with one large batch knows that it has no more. */
static bool take_batches(spreader *s, pt_batch_supplier next, void *from, pt_error *err) {
    while (!s->ended && (s->batches.count < 2 || s->bytes < s->most_bytes)) {
        pt_column *batch = pt_list_add(&s->batches, 1, err);
        if (!batch || !next(from, batch, err)) return false;
        s->ended = !batch->release;
        if (s->ended || !batch->length) {
            pt_column_release(batch);
            s->batches.count--;
            continue;
        }
        s->rows += batch->length;
        s->bytes += batch_bytes(s, batch);
    }
    return true;
}

static void drop_rows(spreader *s, int64_t rows) {
    pt_column *batches = s->batches.entries;
    int64_t gone = 0;
    s->rows -= rows;
    for (s->written += rows; gone < s->batches.count && s->written >= batches[gone].length; gone++) {
        s->written -= batches[gone].length;
        s->bytes -= batch_bytes(s, &batches[gone]);
        pt_column_release(&batches[gone]);
    }
    s->batches.count -= gone;
    if (gone) memmove(batches, batches + gone, (size_t)s->batches.count * sizeof *batches);
}

static bool cut_pieces(spreader *s, int64_t index, int64_t rows, pt_error *err) {
    s->pieces.count = 0;
    const pt_column *batch = s->batches.entries;
    for (int64_t first = s->written; rows > 0; batch++, first = 0) {
        pt_column *piece = pt_list_add(&s->pieces, 1, err);
        if (!piece) return false;
        *piece = pt_column_slice(batch->children[index], batch->offset + first, pt_min(rows, batch->length - first));
        rows -= piece->length;
    }
    return true;
}

/* The bytes of each row of a column that have to be copied before they are an array's cells. */
static int64_t copied_size(const spreader *s, int64_t index) {
    pt_type type = pt_field_number_type(s->schema->children[index]);
    if (!type || !s->batches.count) return 0;
    const pt_column *column = ((const pt_column *)s->batches.entries)->children[index];
    return type == PT_BOOL || s->batches.count > 1 || (column->null_count && column->buffers[0]) ? pt_type_size(type)
                                                                                                 : 0;
}

static bool find_null(const pantile_dataset *dataset, const pt_node *array, pt_value *null, pt_error *err) {
    if (!pt_type_is_whole(array->type)) return pt_convert(null->bytes, array->type, &(double){NAN}, PT_F64, 1, err);
    pt_summary_recipe meaning = pt_dataset_summaries(dataset, array);
    *null = *meaning.marker;
    if (meaning.markers) return true;
    pt_error_set(err, PT_E_ARGUMENT, "it has nulls, which an array of %s",
                 array->type == PT_BOOL
                     ? "booleans cannot hold"
                     : "integers holds only as its _FillValue; the option 'fill' sets that of a new one");
    return pt_store_blame(dataset->store, array->path, err);
}

static bool copy_cells(const spreader *s, const pt_node *array, uint8_t *cells, pt_error *err) {
    int64_t width = pt_type_size(array->type);
    pt_value null;
    bool knows_null = false;
    const pt_column *pieces = s->pieces.entries;
    for (const pt_column *piece = pieces; piece < pieces + s->pieces.count; cells += width * piece++->length) {
        for (int64_t row = 0; array->type == PT_BOOL && row < piece->length; row++)
            cells[row] = pt_column_bit(piece, 1, row);
        if (array->type != PT_BOOL)
            memcpy(cells, (const uint8_t *)piece->buffers[1] + width * piece->offset, (size_t)(width * piece->length));
        for (int64_t row = 0; piece->null_count && row < piece->length; row++) {
            if (!pt_column_is_null(piece, row)) continue;
            if (!knows_null && !(knows_null = find_null(s->dataset, array, &null, err))) return false;
            memcpy(cells + row * width, null.bytes, (size_t)width);
        }
    }
    return true;
}

static bool find_target(const spreader *s, int64_t index, pantile_array **handle, pt_error *err) {
    int position = pt_dataset_position(s->dataset, name_of(s->schema->children[index]));
    pt_array array = pt_dataset_array(s->dataset, position);
    *handle = pt_array_handle(s->dataset, position);
    return *handle ? pt_check_target(*handle, &array, err) : pt_fail_memory(err);
}

/* Takes what it has to copy from `room`. */
static bool plan_numbers(spreader *s, int64_t index, pt_transfer *transfer, uint8_t **room, pt_error *err) {
    if (!find_target(s, index, &transfer->array, err) || !cut_pieces(s, index, transfer->rows, err)) return false;
    const pt_node *array = s->dataset->catalog.nodes[transfer->array->position];
    const pt_column *piece = s->pieces.entries;
    transfer->type = (pantile_type)array->type;
    if (!transfer->rows) return true;
    int64_t copied = transfer->rows * copied_size(s, index);
    transfer->data = copied ? *room : (uint8_t *)piece->buffers[1] + pt_type_size(array->type) * piece->offset;
    if (copied) *room += pt_round_up(copied, 8);
    return !copied || copy_cells(s, array, transfer->data, err);
}

static int64_t copied_row_size(const spreader *s) {
    int64_t size = 0;
    for (int64_t i = 0; i < s->schema->n_children; i++) size += copied_size(s, i);
    return size;
}

/* All columns of numbers in one operation. */
static bool append_numbers(spreader *s, int64_t rows, pt_error *err) {
    int64_t columns = s->schema->n_children, size = rows * copied_row_size(s) + 8 * columns;
    uint8_t *copies = pt_pool_take(&s->engine->pool, size), *room = copies;
    pt_list transfers = PT_LIST_OF(pt_transfer, &s->engine->pool);
    bool ok = copies || pt_fail_memory(err);
    for (int64_t i = 0; ok && i < columns; i++) {
        if (is_string(s->schema->children[i])) continue;
        pt_transfer *transfer = pt_list_add(&transfers, 1, err);
        if (transfer) *transfer = (pt_transfer){PT_DO_APPEND_ROWS, .rows = rows};
        ok = transfer && plan_numbers(s, i, transfer, &room, err);
    }
    ok = pt_team_agree(&s->engine->team, ok, err) &&
         (!transfers.count || pt_run_transfers(s->dataset->context, transfers.entries, (int)transfers.count, err));
    pt_list_free(&transfers);
    if (copies) pt_pool_give(&s->engine->pool, copies, size);
    return ok;
}

static bool append_strings(spreader *s, int64_t index, int64_t rows, int64_t all_rows, pt_error *err) {
    pantile_array *handle;
    if (!pt_team_agree(&s->engine->team, find_target(s, index, &handle, err) && cut_pieces(s, index, rows, err), err))
        return false;
    int64_t shape[PT_MAX_DIMS] = {pt_plus(*s->dataset->catalog.nodes[handle->position]->grid.shape, all_rows)};
    if (!pt_dataset_resize(s->dataset, handle->position, shape, true, err)) return false;
    pt_array array = pt_dataset_array(s->dataset, handle->position);
    return pt_append_strings(s->engine, &array, s->schema->children[index], s->pieces.entries, s->pieces.count, err);
}

/* `counts` has room for a number of each rank. */
static bool write_round(spreader *s, int64_t *counts, bool *is_last, pt_error *err) {
    const pt_team *team = &s->engine->team;
    int64_t copied = copied_row_size(s), room = pt_min(s->most_bytes, pt_pool_room(&s->engine->pool) / 2);
    int64_t rows = copied ? pt_clamp(room / copied, 1, s->rows) : s->rows, all_rows = 0;
    int64_t first_with_more = pt_team_min(team, s->ended && rows == s->rows ? team->size : team->rank);
    *is_last = first_with_more == team->size;
    counts[team->rank] = rows = team->rank <= first_with_more ? rows : 0;
    pt_team_share(team, counts, 1);
    for (int rank = 0; rank < team->size; rank++) all_rows = pt_plus(all_rows, counts[rank]);
    bool ok = !all_rows || append_numbers(s, rows, err);
    for (int64_t i = 0; ok && all_rows && i < s->schema->n_children; i++)
        ok = !is_string(s->schema->children[i]) || append_strings(s, i, rows, all_rows, err);
    drop_rows(s, rows);
    return ok;
}

bool pt_spread(pantile_dataset *dataset, const pt_field *schema, const pt_options *options, pt_batch_supplier next,
               void *from, pt_error *err) {
    pt_engine *engine = &dataset->context->engine;
    spreader s = {dataset,
                  engine,
                  schema,
                  PT_LIST_OF(pt_column, &engine->pool),
                  .most_bytes = engine->pool.limit / 4,
                  .pieces = PT_LIST_OF(pt_column, &engine->pool)};
    int64_t *counts = calloc((size_t)engine->team.size, sizeof *counts);
    bool ok = true;
    for (bool is_first = true, is_last = false; ok && !is_last; is_first = false)
        ok = pt_team_agree(&engine->team, counts ? take_batches(&s, next, from, err) : pt_fail_memory(err), err) &&
             counts && (!is_first || define_columns(&s, options, err)) && write_round(&s, counts, &is_last, err);
    for (int64_t i = 0; i < s.batches.count; i++) pt_column_release((pt_column *)s.batches.entries + i);
    pt_list_free(&s.batches);
    pt_list_free(&s.pieces);
    free(counts);
    return ok;
}
