#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

/* Starting MPI takes longer than most commands on a laptop, so it is only done under a launcher. */
static bool is_launched(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK",   "PMI_RANK",   "MV2_COMM_WORLD_SIZE",
                                            "SLURM_STEP_ID",        "PALS_RANKID", "ALPS_APP_PE"};
    const char *wish = getenv("PANTILE_MPI");
    if (wish && !strcmp(wish, "1")) return true;
    for (int i = 0; i < COUNT(variables); i++)
        if (getenv(variables[i])) return true;
    return false;
}

bool start_context(invocation *call) {
    char options[OPTION_TEXT];
    collect_options(call, "init", NULL, options);
    if (!check(call, pantile_finalize(&call->context)) ||
        !check(call, pantile_init(call->comm, options, &call->context)))
        return false;
    watch_progress(call);
    return true;
}

static void warn_of_crowding(invocation *call) {
    double threads = pantile_counter(call->context, "compute_threads"), cores = pantile_counter(call->context, "cores");
    double worst_threads = most_over_ranks(call, threads > cores ? threads : 0);
    double worst_cores = most_over_ranks(call, threads == worst_threads && threads > cores ? cores : 0);
    if (worst_threads > 0)
        warn(call,
             "%.0f compute threads share %.0f core%s; give each rank more with mpirun's --bind-to none or --map-by "
             "slot:PE=N, or lower --compute-threads",
             worst_threads, worst_cores, worst_cores > 1 ? "s" : "");
}

static char *with_seconds(const char *json, double seconds) {
    json_object *report = json_tokener_parse(json);
    if (report) json_object_object_add(report, "seconds", json_object_new_double(seconds));
    char *text = report
                     ? strdup(json_object_to_json_string_ext(report, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED))
                     : NULL;
    json_object_put(report);
    return text;
}

bool keep_statistics(invocation *call, double seconds) {
    const char *file = flag_value(call, "stats"), *text;
    if (!file) return true;
    bool as_json = strcmp(file, "-") != 0;
    if (!check(call, pantile_statistics(call->context, as_json ? "json" : "table", &text))) return false;
    free(call->statistics);
    call->statistics = as_json && call->rank == 0 ? with_seconds(text, seconds) : strdup(text);
    return all_ranks(call, call->statistics) || fail(call, "out of memory");
}

static void write_statistics(invocation *call) {
    const char *name = flag_value(call, "stats");
    if (!name || call->rank != 0) return;
    fflush(stdout);
    FILE *file = strcmp(name, "-") ? fopen(name, "w") : stderr;
    bool written = file && fprintf(file, "%s\n", call->statistics) > 0;
    if (file && file != stderr) written = fclose(file) == 0 && written;
    if (!written) fail(call, "cannot write the statistics to %s: %s", name, strerror(errno));
}

static void warn_of_dropped_events(invocation *call) {
    double dropped = sum_over_ranks(call, pantile_counter(call->context, "events_dropped"));
    if (dropped > 0) warn(call, "the trace lacks %.0f events, for which it had no room; raise --trace-memory", dropped);
}

static void run(invocation *call) {
    double start = now();
    if (!start_context(call)) return;
    warn_of_crowding(call);
    if (call->command->run(call) && (call->statistics || keep_statistics(call, most_over_ranks(call, now() - start))))
        write_statistics(call);
    warn_of_dropped_events(call);
    check(call, pantile_finalize(&call->context));
    free(call->statistics);
}

int main(int argc, char **argv) {
    invocation call = {.comm = MPI_COMM_NULL, .ranks = 1};
    if (is_launched()) {
        int level;
        MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
        call.comm = MPI_COMM_WORLD;
        MPI_Comm_rank(call.comm, &call.rank);
        MPI_Comm_size(call.comm, &call.ranks);
    }
    if (parse_arguments(&call, argc, argv)) run(&call);
    free(call.sources);
    if (fflush(stdout) != 0 || ferror(stdout)) fail(&call, "cannot write to standard output: %s", strerror(errno));
    if (call.comm != MPI_COMM_NULL) MPI_Finalize();
    return call.exit_status;
}
