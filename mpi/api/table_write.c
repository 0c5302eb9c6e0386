/* Writing tables. */
#include <errno.h>
#include <stdlib.h>

#include "lib/table/lookup.h"
#include "mpi/api/spread.h"
#include "mpi/engine/grouper.h"

#define MOST_LOOKED_UP (32 * PT_MIB)

/* One of the calls that add rows. */
typedef struct {
    const char *name;
    pantile_dataset *dataset;
    const char *text;
    const pt_node *const *models;
    pt_lookup rows;
    pt_options options;
} call;

static bool check_later_call(const call *c, pt_error *err) {
    const pantile_dataset *dataset = c->dataset;
    const char *name = dataset->store->name;
    if (pt_field_digest(&c->rows.schema) != dataset->columns_digest)
        return pt_fail(err, PT_E_ARGUMENT, "%s: the columns' names, types or flags are not those of the first call",
                       name);
    return !c->text || !*c->text || pt_digest_text(0, c->text) == dataset->options_digest ||
           pt_fail(err, PT_E_ARGUMENT, "%s: the options are not those of the first call, which hold for the file",
                   name);
}

static bool holds_tables(const pt_format *format) {
    return pt_grouping_of(format) || pt_format_spreads(format);
}

static bool check_call(call *c, pt_error *err) {
    const pantile_dataset *dataset = c->dataset;
    const char *name = dataset->store->name;
    if (!pt_dataset_check_writable(dataset, dataset->catalog.count ? 0 : -1, err)) return false;
    if (!holds_tables(dataset->format))
        return pt_fail(err, PT_E_UNSUPPORTED, "%s: the format %s holds no table; Parquet and Zarr do", name,
                       dataset->format->name);
    if (dataset->write_failed)
        return pt_fail(err, PT_E_STATE, "%s: a write has failed, so no rows can follow before a rollback", name);
    if (!pt_options_parse(&c->options, c->text, PT_FOR_DEFINE, err) || !pt_table_check_schema(c->rows.given, err) ||
        !pt_lookup_init(&c->rows, err))
        return false;
    if (pt_format_spreads(dataset->format)) return pt_spread_check(dataset, &c->rows.schema, err);
    return !dataset->grouper || check_later_call(c, err);
}

/* Collective. The first call defines the columns. */
static bool add_groups(call *c, pt_error *err) {
    pantile_dataset *dataset = c->dataset;
    pt_engine *engine = &dataset->context->engine;
    if (!dataset->grouper) {
        dataset->columns_digest = pt_field_digest(&c->rows.schema);
        dataset->options_digest = pt_digest_text(0, c->text);
        pt_table_design design = {&c->rows.schema, &c->options, c->models};
        bool ok =
            pt_grouper_new(engine, dataset->store, pt_grouping_of(dataset->format), &design, &dataset->grouper, err);
        if (!pt_team_agree(&engine->team, ok, err)) return false;
    }
    return pt_grouper_append(dataset->grouper, &c->rows.schema, pt_lookup_next, &c->rows, err);
}

/* Collective. */
static bool add_rows(call *c, bool ok, pt_error *err) {
    pantile_dataset *dataset = c->dataset;
    c->options = dataset->options;
    c->rows.most_bytes = pt_min(MOST_LOOKED_UP, dataset->context->engine.pool.limit / 8);
    ok = ok && check_call(c, err);
    pt_argument arguments[] = {{"dataset", (uint64_t)dataset->serial},
                               {"schema", ok ? pt_field_digest(&c->rows.schema) : 0}};
    ok = pt_settle(dataset->context, c->name, ok, arguments, PT_COUNT(arguments), &c->options, PT_FOR_DEFINE, err) &&
         ok &&
         (pt_format_spreads(dataset->format)
              ? pt_spread(dataset, &c->rows.schema, &c->options, pt_lookup_next, &c->rows, err)
              : add_groups(c, err));
    pt_lookup_free(&c->rows);
    return ok;
}

/* Rows may be missing after a failure, so all since the last commit are given up. */
static pantile_status end(pantile_dataset *dataset, bool ok, const pt_error *err) {
    pt_pool_shrink_cache(&dataset->context->engine.pool, PT_IDLE_CACHE);
    bool is_open = pt_grouping_of(dataset->format) ? dataset->aside : dataset->writable;
    if (!ok && dataset->context->in_step && is_open && holds_tables(dataset->format)) {
        pt_grouper_free(&dataset->grouper);
        dataset->write_failed = true;
    }
    return pt_conclude(ok, err);
}

typedef struct {
    const pt_field *schema;
    const pt_column *rows; /* NULL once they are given */
} loan;

static bool lend_rows(void *from, pt_column *batch, pt_error *err) {
    loan *self = from;
    const pt_column *rows = self->rows;
    self->rows = NULL;
    bool ok = !rows || pt_table_check_rows(self->schema, rows, err);
    *batch = rows && ok ? pt_column_slice(rows, 0, rows->length) : (pt_column){0};
    return ok;
}

pantile_status pantile_table_append(pantile_dataset *dataset, const struct ArrowSchema *schema,
                                    const struct ArrowArray *rows, const char *options) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    call c = {"table_append", dataset, options, .rows = {schema, lend_rows, .from = &(loan){schema, rows}}};
    return end(dataset, add_rows(&c, true, &err), &err);
}

typedef struct {
    pantile_context *context;
    struct ArrowArrayStream *stream;
    pt_field schema;
} supply;

/* One of Pantile's own has left its error with the context. */
static bool check_stream(const supply *from, int code, pt_error *err) {
    if (code == 0) return true;
    const char *cause = from->stream->get_last_error(from->stream);
    return pt_check_refusal(from->context, err) &&
           pt_fail(err, code == ENOMEM ? PT_E_MEMORY : PT_E_IO, "the stream of rows failed: %.900s",
                   cause ? cause : strerror(code));
}

static bool next_batch(void *from, pt_column *batch, pt_error *err) {
    supply *self = from;
    if (check_stream(self, self->stream->get_next(self->stream, batch), err))
        return !batch->release || pt_table_check_rows(&self->schema, batch, err);
    *batch = (pt_column){0};
    return false;
}

static bool write_stream(call c, struct ArrowArrayStream *stream, bool ok, pt_error *err) {
    supply from = {c.dataset->context, stream, {0}};
    c.rows = (pt_lookup){&from.schema, next_batch, .from = &from};
    ok = ok && ((stream && stream->release) || pt_fail(err, PT_E_ARGUMENT, "the stream is NULL or released")) &&
         check_stream(&from, stream->get_schema(stream, &from.schema), err);
    ok = add_rows(&c, ok, err);
    pt_field_release(&from.schema);
    return ok;
}

pantile_status pantile_table_append_stream(pantile_dataset *dataset, struct ArrowArrayStream *stream,
                                           const char *options) {
    if (!dataset) return pt_missing("dataset");
    PT_TRACE_CALL(dataset->context);
    pt_error err;
    return end(dataset, write_stream((call){"table_append_stream", dataset, .text = options}, stream, true, &err),
               &err);
}

static bool fail_as(pantile_status status, pt_error *err) {
    return status == PANTILE_OK || pt_fail(err, (pt_status)status, "%s", pantile_message());
}

pantile_status pantile_table_copy(int32_t count, pantile_array *const *columns, pantile_dataset *target,
                                  const char *options) {
    if (!target || count < 1 || !columns || !*columns) return pt_missing(target ? "first column" : "target");
    PT_TRACE_CALL(target->context);
    pt_error err;
    pantile_dataset *source = columns[0]->dataset;
    if (source->context != target->context)
        return pt_conclude(pt_fail(&err, PT_E_ARGUMENT, "the columns and the target are of different contexts"), &err);
    struct ArrowArrayStream stream;
    if (!fail_as(pantile_table_stream(count, columns, NULL, &stream), &err)) return end(target, false, &err);
    const pt_node **models = (const pt_node **)calloc((size_t)count, sizeof(void *));
    for (int32_t i = 0; models && i < count; i++) models[i] = source->catalog.nodes[columns[i]->position];
    call c = {"table_copy", target, .text = options, .models = source->format == target->format ? models : NULL};
    bool ok = write_stream(c, &stream, models || pt_fail_memory(&err), &err);
    free((void *)models);
    stream.release(&stream);
    return end(target, ok && fail_as(pantile_table_check(source), &err), &err);
}

bool pt_table_commit(pantile_dataset *dataset, pt_outcome *outcome, pt_error *err) {
    const char *name = dataset->store->name;
    pt_node *root = dataset->catalog.nodes[0];
    if (!dataset->grouper)
        return pt_fail(err, PT_E_STATE, "%s has no columns yet; pantile_table_append defines them", name);
    outcome->stands = pt_grouper_finish(dataset->grouper, root->attributes, dataset->replaces, err);
    dataset->write_failed = !outcome->stands;
    pt_grouper_free(&dataset->grouper);
    pt_error reason;
    pt_error_set(&reason, PT_E_UNSUPPORTED, "%s: a %s file cannot be changed after its commit", name,
                 dataset->format->suffix);
    return outcome->stands &&
           pt_team_agree(&dataset->context->engine.team, pt_node_refuse(&root->unwritable, &reason, err), err);
}
