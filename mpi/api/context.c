#include <stdlib.h>

#include "mpi/api/handles.h"
#include "mpi/engine/timeline.h"

_Static_assert((int)PANTILE_E_STATE == PT_E_STATE && (int)PANTILE_C128 == PT_C128 && PANTILE_MAX_DIMS == PT_MAX_DIMS,
               "the public constants are the library's own");
_Static_assert(PANTILE_VERSION_MAJOR == PT_MAJOR && PANTILE_VERSION_MINOR == PT_MINOR,
               "the header has the build's version");

static _Thread_local pt_error last_failure;
static _Thread_local bool last_failed;

const char *pantile_message(void) {
    return last_failure.text;
}

const char *pantile_version(void) {
    return PT_VERSION;
}

pantile_status pt_conclude(bool ok, const pt_error *err) {
    last_failed = !ok;
    if (ok) return PANTILE_OK;
    last_failure = *err;
    return (pantile_status)err->status;
}

pantile_status pt_missing(const char *what) {
    pt_error_set(&last_failure, PT_E_ARGUMENT, "the %s is NULL", what);
    last_failed = true;
    return PANTILE_E_ARGUMENT;
}

void pt_call_begin(pt_traced_call *call, pantile_context *context, const char *name) {
    call->context = NULL;
    if (!context || !context->timeline) return;
    pt_trace_wake(context->engine.trace);
    *call = (pt_traced_call){context, name, pt_now(), .outer = context->call};
    context->call = call;
    last_failed = false;
}

/* A program may abort as soon as a call has failed, so the file is brought up to date first. */
void pt_call_end(pt_traced_call *call) {
    pantile_context *context = call->context;
    if (!context) return;
    context->call = call->outer;
    pt_event event = {PT_EVENT_CALL, PT_THREAD_CALLER, call->name, call->start, .end = pt_now()};
    pt_trace_add(context->engine.trace, event, NULL, last_failed ? last_failure.text : NULL);
    if (call->settled) pt_timeline_update(context->timeline, last_failed);
}

static bool is_type(pantile_type type) {
    return type > PT_NO_TYPE && type < PT_TYPE_END;
}

bool pt_check_type(pantile_type type, pt_error *err) {
    return is_type(type) || pt_fail(err, PT_E_ARGUMENT, "%d is no pantile_type", type);
}

int32_t pantile_type_size(pantile_type type) {
    return is_type(type) ? pt_type_size((pt_type)type) : 0;
}

const char *pantile_type_name(pantile_type type) {
    if (type == PANTILE_TEXT) return "text";
    if (type == PANTILE_RAGGED) return "ragged";
    return pt_type_name(is_type(type) ? (pt_type)type : PT_NO_TYPE);
}

bool pt_hand_out(pantile_context *context, const char *text, const char **out, pt_error *err) {
    char *copy = text ? strdup(text) : NULL;
    if (!copy) return pt_fail_memory(err);
    free(context->text);
    *out = context->text = copy;
    return true;
}

static uint64_t digest_option(const pt_option *option, const pt_options *options) {
    const void *value = (const char *)options + option->offset;
    if (option->kind == PT_OPTION_WORDS) return pt_digest_text(0, value);
    int64_t numbers = 1 + (option->kind == PT_OPTION_LIST ? pt_max(0, ((const pt_option_list *)value)->count) : 0);
    return pt_digest(0, value, (size_t)numbers * sizeof numbers);
}

bool pt_settle(pantile_context *context, const char *call, bool ok, const pt_argument *arguments, int count,
               const pt_options *options, pt_option_scope scope, pt_error *err) {
    ok = pt_check_refusal(context, err) && ok;
    if (context->call) context->call->settled = true;
    pt_argument all[PT_MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) all[i] = arguments[i];
    const pt_option *option;
    for (int i = 0; options && (option = pt_option_at(i)); i++) {
        if (!(option->scopes & scope)) continue;
        pt_argument own = {option->key, digest_option(option, options)};
        if (count == PT_MAX_ARGUMENTS) own = (pt_argument){"an option", pt_digest(all[--count].digest, &own.digest, 8)};
        all[count++] = own;
    }
    return pt_team_match(&context->engine.team, call, ok, all, count, &context->in_step, err);
}

static const char *calls_of(const pt_option *option) {
    static _Thread_local char text[256];
    *text = '\0';
    for (unsigned scope = 1; scope <= option->scopes; scope *= 2)
        if (option->scopes & scope)
            pt_text_append(text, sizeof text, "%s%s", *text ? ", " : "", pt_option_calls(scope));
    return text;
}

const char *pantile_option(int32_t index, const char *part) {
    const pt_option *option = pt_option_at(index);
    if (!option || !part) return NULL;
    if (!strcmp(part, "key")) return option->key;
    if (!strcmp(part, "values")) return option->values;
    if (!strcmp(part, "default")) return option->initial;
    if (!strcmp(part, "help")) return option->help;
    return strcmp(part, "calls") ? NULL : calls_of(option);
}

void pantile_on_progress(pantile_context *context, void (*report)(void *user, double fraction), void *user) {
    if (!context) return;
    context->engine.on_progress = report;
    context->engine.progress_user = user;
}

static bool check_mpi(MPI_Comm comm, pt_error *err) {
    if (comm == MPI_COMM_NULL) return true;
    int started, ended, two_groups;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        return pt_fail(err, PT_E_STATE, "MPI is not running; call MPI_Init_thread first, or pass MPI_COMM_NULL");
    MPI_Comm_test_inter(comm, &two_groups);
    return !two_groups ||
           pt_fail(err, PT_E_ARGUMENT, "this is an intercommunicator; pass one of its groups, or merge them");
}

static bool set_up(pantile_context *context, const char *options, pt_error *err) {
    context->started = pt_now();
    context->batch = PT_LIST_OF(pt_transfer, &context->engine.pool);
    pt_options_default(&context->options);
    return pt_options_from_environment(&context->options, err) &&
           pt_options_parse(&context->options, options, PT_FOR_INIT, err);
}

pantile_status pantile_init(MPI_Comm comm, const char *options, pantile_context **out) {
    if (!out) return pt_missing("place for the context");
    *out = NULL;
    pt_error err;
    if (!check_mpi(comm, &err)) return pt_conclude(false, &err);
    pt_team team;
    pt_team_join(&team, comm);
    pantile_context *context = calloc(1, sizeof *context);
    if (!pt_team_agree(&team, context ? set_up(context, options, &err) : pt_fail_memory(&err), &err) || !context) {
        pt_team_leave(&team);
        free(context);
        return pt_conclude(false, &err);
    }
    context->engine.team = team;
    *out = context;
    if (pt_engine_start(&context->engine, &context->options, &err) &&
        pt_timeline_open(&context->engine, &context->options, context->started, &context->timeline, &err)) {
        pt_trace_since(context->engine.trace, PT_EVENT_CALL, PT_THREAD_CALLER, __func__, context->started);
        return PANTILE_OK;
    }
    pantile_finalize(out);
    return pt_conclude(false, &err);
}

pantile_status pantile_finalize(pantile_context **handle) {
    if (!handle || !*handle) return PANTILE_OK;
    pantile_context *context = *handle;
    *handle = NULL;
    double start = pt_now();
    pantile_status status = PANTILE_OK;
    for (pantile_dataset *dataset = LIST_FIRST(&context->datasets), *next; dataset; dataset = next) {
        next = LIST_NEXT(dataset, link);
        pantile_status closed = pantile_close(&dataset);
        if (closed) status = closed;
    }
    for (pantile_layout *layout = LIST_FIRST(&context->layouts), *next; layout; layout = next) {
        next = LIST_NEXT(layout, link);
        pantile_layout_free(&layout);
    }
    pt_list_free(&context->batch);
    pt_engine_stop(&context->engine);
    pt_trace_since(context->engine.trace, PT_EVENT_CALL, PT_THREAD_CALLER, __func__, start);
    pt_error err;
    if (!pt_check_refusal(context, &err)) status = pt_conclude(false, &err);
    if (!pt_timeline_close(&context->timeline, &err) && status == PANTILE_OK) status = pt_conclude(false, &err);
    free(context->text);
    free(context);
    return status;
}
