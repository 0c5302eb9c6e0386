/* The commands that run a string kernel over a table. */
#include <string.h>

#include "rewriter.h"

enum { VIEW_BYTES = 16, SLICES_IN_BUDGET = 8 };

bool choose_kernel(invocation *call, kernel *chosen) {
    const char *delimiter = flag_value(call, "delimiter"), *pattern = flag_value(call, "pattern");
    *chosen = (kernel){strchr(call->command->name, ' ') + 1, delimiter ? delimiter : pattern,
                       flag_value(call, "replacement"), ""};
    collect_options(call, "strings", NULL, chosen->options);
    if (delimiter && pattern) return wrong_call(call, "--delimiter and --pattern are the same; give one");
    if (!chosen->pattern)
        return wrong_call(call, "%s needs --%s", call->command->name,
                          strcmp(chosen->verb, "split") ? "pattern" : "delimiter");
    return chosen->replacement || strcmp(chosen->verb, "replace") != 0 ||
           wrong_call(call, "strings replace needs --replacement, which may be ''");
}

static bool open_stream(rewriter *self, opened *source) {
    invocation *call = self->call;
    pantile_array *only = NULL;
    return (!flag_value(call, "var") || flag_value_at(call, "var", 1) || find_selection(call, source, &only)) &&
           open_rows(call, source, only, "rows=even", &self->source);
}

/* The bytes of result that one of a string can make. A regular expression's groups are taken to be used once. */
static double most_growth(const invocation *call, const kernel *chosen) {
    double pattern = flag_value(call, "regex") || !*chosen->pattern ? 1 : (double)strlen(chosen->pattern);
    double added = chosen->replacement             ? (double)strlen(chosen->replacement)
                   : strcmp(chosen->verb, "split") ? 0
                                                   : VIEW_BYTES;
    return 1 + added / pattern;
}

bool run_strings(invocation *call) {
    rewriter self = {.call = call};
    if (!choose_kernel(call, &self.kernel)) return false;
    self.slice_bytes =
        (int64_t)(pantile_counter(call->context, "memory") / SLICES_IN_BUDGET / most_growth(call, &self.kernel));
    char options[OPTION_TEXT];
    collect_options(call, "define", NULL, options);
    struct ArrowArrayStream stream = stream_of(&self);
    opened source, target = {0};
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &source) && open_stream(&self, &source) &&
              find_result_types(&self, &source) && create_target(call, call->operands[1], &target) &&
              keep_metadata(&self, &source, &target) &&
              check(call, pantile_table_append_stream(target.dataset, &stream, options)) &&
              check(call, pantile_table_check(source.dataset));
    double nulls = ok ? sum_over_ranks(call, pantile_counter(call->context, "nulls_emptied")) : 0;
    if (nulls > 0) warn(call, "%.0f nulls became empty strings", nulls);
    stream.release(&stream);
    ok = close_dataset(call, &target, true, ok);
    return close_dataset(call, &source, false, ok);
}
