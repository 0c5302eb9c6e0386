/* The string kernels, on a rank's compute threads. */
#include "lib/strings/strings.h"
#include "mpi/api/handles.h"

typedef struct {
    const pt_field *field;
    pt_column *strings;
    const char *options;
    pt_field *result_field;
    pt_column *result;
} operands;

static bool take_text(const char *text, int64_t size, const char *noun, pt_string *span, pt_error *err) {
    if (!text) return pt_fail(err, PT_E_ARGUMENT, "the %s is NULL", noun);
    *span = (pt_string){(const uint8_t *)text, size < 0 ? (int64_t)strlen(text) : size};
    return true;
}

/* Kernels mostly run between a stream and a writer, which fill whatever memory is free. So some is kept for the next.
 */
static void reserve_scratch(pantile_context *context) {
    pt_pool *pool = &context->engine.pool;
    int64_t wanted = pt_clamp(pool->limit / 16, 2 * PT_MIB, 8 * PT_MIB * context->engine.compute_threads);
    context->strings_reserve = pt_clamp(pt_pool_room(pool), 0, wanted);
    pt_pool_charge(pool, context->strings_reserve);
}

static pantile_status run(pantile_context *context, pt_strings_task task, operands given, bool ok, pt_error *err) {
    if (given.result_field && given.result_field != given.field) *given.result_field = (pt_field){0};
    if (given.result && given.result != given.strings) *given.result = (pt_column){0};
    if (!context) return pt_missing("context");
    PT_TRACE_CALL_AS(context, task.verb == PT_STRINGS_SPLIT   ? "pantile_strings_split"
                              : task.verb == PT_STRINGS_COUNT ? "pantile_strings_count"
                                                              : "pantile_strings_replace");
    if (!given.field || !given.field->release || !given.strings || !given.strings->release)
        return pt_missing("schema or the array");
    if (!given.result_field || !given.result) return pt_missing("place for the result");
    pt_options options = context->options;
    pt_option_scope scope = task.verb == PT_STRINGS_REPLACE ? PT_FOR_REPLACE : PT_FOR_SEARCH;
    if (!ok || !pt_options_parse(&options, given.options, scope, err)) return pt_conclude(false, err);
    if (given.result_field == given.field || given.result == given.strings)
        return pt_conclude(pt_fail(err, PT_E_ARGUMENT, "the result needs a place of its own"), err);
    if (options.regex) task.verb = PT_STRINGS_SUBSTITUTE;
    task.limit = options.max_matches == PT_AUTO ? PT_HUGE : options.max_matches;
    task.regex_steps = options.regex_steps;
    task.first_row = options.first_row;

    pt_engine *engine = &context->engine;
    pt_crew crew = {engine->compute, engine->compute_threads, &engine->pool, .kernel = options.simd ? 0 : INT32_MAX,
                    .trace = engine->trace};
    pt_pool_charge(&engine->pool, -context->strings_reserve);
    ok = pt_strings_run(&crew, &task, given.field, given.strings, given.result_field, given.result, err);
    reserve_scratch(context);
    return pt_conclude(ok, err);
}

pantile_status pantile_strings_split(pantile_context *context, const struct ArrowSchema *schema,
                                     struct ArrowArray *strings, const char *delimiter, int64_t size,
                                     const char *options, struct ArrowSchema *result_schema,
                                     struct ArrowArray *result) {
    pt_error err;
    pt_strings_task task = {.verb = PT_STRINGS_SPLIT};
    bool ok = take_text(delimiter, size, "delimiter", &task.needle, &err);
    return run(context, task, (operands){schema, strings, options, result_schema, result}, ok, &err);
}

pantile_status pantile_strings_count(pantile_context *context, const struct ArrowSchema *schema,
                                     const struct ArrowArray *strings, const char *pattern, int64_t size,
                                     const char *options, struct ArrowSchema *result_schema,
                                     struct ArrowArray *result) {
    pt_error err;
    pt_strings_task task = {.verb = PT_STRINGS_COUNT};
    bool ok = take_text(pattern, size, "pattern", &task.needle, &err);
    return run(context, task, (operands){schema, (pt_column *)strings, options, result_schema, result}, ok, &err);
}

pantile_status pantile_strings_replace(pantile_context *context, const struct ArrowSchema *schema,
                                       const struct ArrowArray *strings, const char *pattern, int64_t size,
                                       const char *replacement, int64_t replacement_size, const char *options,
                                       struct ArrowSchema *result_schema, struct ArrowArray *result) {
    pt_error err;
    pt_strings_task task = {.verb = PT_STRINGS_REPLACE};
    bool ok = take_text(pattern, size, "pattern", &task.needle, &err) &&
              take_text(replacement, replacement_size, "replacement", &task.replacement, &err);
    return run(context, task, (operands){schema, (pt_column *)strings, options, result_schema, result}, ok, &err);
}
