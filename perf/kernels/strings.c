/* Counting, splitting and replacing in rows of words, on one thread. */
#include "lib/strings/strings.h"

#include "measure.h"

enum { ROWS = 64, WORDS = 100, ROOM = 16 * ROWS * WORDS };

#define LONG_NEEDLE "the wind over the northern sea has turned to the west since noon"
#define REPLACEMENT "ocean"

static _Alignas(4096) char text[ROOM];
static int64_t starts[ROWS + 1];

static pt_string span_of(const char *words) {
    return (pt_string){(const uint8_t *)words, (int64_t)strlen(words)};
}

static bool cell_is(const pt_field *field, const pt_column *column, int64_t row, const char *first, const char *end) {
    int64_t size;
    const uint8_t *cell = pt_column_cell(pt_field_form(field), column, row, &size);
    return size == end - first && !memcmp(cell, first, (size_t)size);
}

static bool row_is_right(pt_strings_verb verb, const char *needle, const pt_field *field, const pt_column *result,
                         int64_t row) {
    static char replaced[ROOM];
    const int64_t *numbers = result->buffers[1];
    const char *at = text + starts[row], *end = text + starts[row + 1];
    char *out = replaced;
    int64_t count = 0;
    for (;; count++) {
        const char *found = memmem(at, (size_t)(end - at), needle, strlen(needle)), *stop = found ? found : end;
        if (verb == PT_STRINGS_SPLIT &&
            !cell_is(field->children[0], result->children[0], numbers[row] + count, at, stop))
            return false;
        out = mempcpy(out, at, (size_t)(stop - at));
        if (!found) break;
        out = stpcpy(out, REPLACEMENT);
        at = found + strlen(needle);
    }
    if (verb == PT_STRINGS_COUNT) return numbers[row] == count;
    if (verb == PT_STRINGS_SPLIT) return numbers[row + 1] - numbers[row] == count + 1;
    return cell_is(field, result, row, replaced, out);
}

static void forget(pt_column *column) {
    column->release = NULL;
}

/* `pattern` matches just what `needle` does. Results stay, so that no later one finds itself in a used buffer. */
static void search(const char *name, pt_strings_verb verb, const char *pattern, const char *needle) {
    pt_pool pool = {.limit = PT_GIB};
    pt_crew crew = {.threads = 1, .pool = &pool, .kernel = kernels_index};
    pt_strings_task task = {verb, span_of(pattern), span_of(REPLACEMENT), .limit = PT_HUGE, .regex_steps = 1000000};
    pt_field field = {"U", .name = "text"}, result_field;
    pt_column column = {ROWS, .n_buffers = 3, .buffers = (const void *[]){NULL, starts, text}, .release = forget},
              result;
    start_counting("%s", name);
    bool right = pt_strings_run(&crew, &task, &field, &column, &result_field, &result, &error);
    stop_counting();
    for (int row = 0; right && row < ROWS; row++) right = row_is_right(verb, needle, &result_field, &result, row);
    verdict(right);
}

void run_family(void) {
    const char *const words[] = {"the",  "wind",     "over", "sea", "north", "cloud",
                                 "rain", "pressure", "névé", "of",  "ice"};
    char *end = text;
    for (int row = 0; row < ROWS; row++) {
        for (int i = 0; i < WORDS; i++)
            end = stpcpy(stpcpy(end, draw(500) ? words[draw(PT_COUNT(words))] : LONG_NEEDLE), " ");
        starts[row + 1] = end - text;
    }
    search("count a letter", PT_STRINGS_COUNT, "e", "e");
    search("count a word", PT_STRINGS_COUNT, "pressure", "pressure");
    search("count a sentence", PT_STRINGS_COUNT, LONG_NEEDLE, LONG_NEEDLE);
    search("split at blanks", PT_STRINGS_SPLIT, " ", " ");
    search("replace a word", PT_STRINGS_REPLACE, "sea", "sea");
    if (!stepping) search("replace a regular expression", PT_STRINGS_SUBSTITUTE, "\\bse+a", "sea");
}
