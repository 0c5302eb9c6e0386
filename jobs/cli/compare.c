/* Whether the values of two arrays mean the same, and are the same. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { MOST_COMPARED_BYTES = 16 << 20 };

/* NaN is missing anyway, so as a marker it is as good as none. */
static json_object *stated(json_object *node, const char *key) {
    json_object *value = attribute_of(node, key);
    return value && strcmp(json_object_get_string(value), "NaN") != 0 ? value : NULL;
}

static bool is_same_attribute(json_object *a, json_object *b) {
    bool one_is_real = json_object_is_type(a, json_type_double) || json_object_is_type(b, json_type_double);
    bool one_is_whole = json_object_is_type(a, json_type_int) || json_object_is_type(b, json_type_int);
    return one_is_real && one_is_whole ? json_object_get_double(a) == json_object_get_double(b)
                                       : json_object_equal(a, b);
}

bool check_meaning(invocation *call, const char *label, json_object *from, json_object *to, bool strict) {
    static const char *const keys[] = {"scale_factor",  "add_offset", "_Unsigned", "_FillValue",
                                       "missing_value", "units",      "calendar"};
    enum { FIRST_MARKER = 3, FIRST_UNIT = 5 };
    for (int i = 0; i < (strict ? COUNT(keys) : FIRST_UNIT) && !flag_value(call, "raw"); i++) {
        json_object *given = stated(from, keys[i]), *kept = stated(to, keys[i]);
        if (is_same_attribute(given, kept) || (!strict && i >= FIRST_MARKER && !given)) continue;
        return fail(call,
                    "%s: SRC and DST differ in %s (%s and %s), so their stored values mean different things; --raw "
                    "copies them anyway",
                    label, keys[i], given ? json_object_to_json_string(given) : "none",
                    kept ? json_object_to_json_string(kept) : "none");
    }
    return true;
}

bool is_lossless(pantile_type from, pantile_type to) {
    enum { NATURAL, INTEGER, REAL, COMPLEX };
    static const struct {
        int kind, digits;
    } types[] = {[PANTILE_BOOL] = {NATURAL, 1}, [PANTILE_U8] = {NATURAL, 8},   [PANTILE_U16] = {NATURAL, 16},
                 [PANTILE_U32] = {NATURAL, 32}, [PANTILE_U64] = {NATURAL, 64}, [PANTILE_I8] = {INTEGER, 7},
                 [PANTILE_I16] = {INTEGER, 15}, [PANTILE_I32] = {INTEGER, 31}, [PANTILE_I64] = {INTEGER, 63},
                 [PANTILE_F16] = {REAL, 11},    [PANTILE_F32] = {REAL, 24},    [PANTILE_F64] = {REAL, 53},
                 [PANTILE_C64] = {COMPLEX, 24}, [PANTILE_C128] = {COMPLEX, 53}};
    return types[from].kind <= types[to].kind && types[from].digits <= types[to].digits;
}

static bool are_same_cells(pantile_type type, const void *a, const void *b, size_t size) {
    if (type < PANTILE_F16) return !memcmp(a, b, size);
    const double *left = a, *right = b;
    for (size_t i = 0; i < size / sizeof(double); i++)
        if (left[i] != right[i] && !(isnan(left[i]) && isnan(right[i]))) return false;
    return true;
}

/* The ranks take slabs in turn. */
static bool compare_slabs(invocation *call, pantile_array *const arrays[2], slab_walk *part, char *cells, bool *same) {
    pantile_type type = widest_of(pantile_array_type(arrays[1]));
    size_t room = (size_t)part->room * (size_t)pantile_type_size(type);
    bool ok = true;
    for (bool more = true; ok && more && *same;) {
        slab_walk own = {0};
        for (int rank = 0; more && rank < call->ranks; rank++, more = next_slab(part))
            if (rank == call->rank) own = *part;
        pantile_layout *layout = NULL;
        ok = check(call, pantile_layout_boxes(call->context, part->ndim, own.cells > 0, own.start, own.count, NULL,
                                              NULL, &layout)) &&
             check(call, pantile_read(arrays[0], layout, type, cells)) &&
             check(call, pantile_read(arrays[1], layout, type, cells + room));
        pantile_layout_free(&layout);
        size_t size = (size_t)own.cells * (size_t)pantile_type_size(type);
        *same = ok && all_ranks(call, are_same_cells(type, cells, cells + room, size));
    }
    return ok;
}

static bool compare_texts(invocation *call, pantile_array *from, pantile_array *to, bool *same) {
    const char *lines;
    if (!check(call, pantile_read_text(from, &lines))) return false;
    char *given = strdup(lines);
    bool ok = (all_ranks(call, given) || fail(call, "out of memory")) && check(call, pantile_read_text(to, &lines));
    *same = ok && all_ranks(call, given && !strcmp(given, lines));
    free(given);
    return ok;
}

bool compare_values(invocation *call, pantile_array *from, pantile_array *to, bool *same) {
    if (is_text(to)) return compare_texts(call, from, to, same);
    double budget = -most_over_ranks(call, -pantile_counter(call->context, "memory"));
    int64_t cell_size = pantile_type_size(widest_of(pantile_array_type(to)));
    int64_t room = 1 + (budget / 16 < MOST_COMPARED_BYTES ? (int64_t)budget / 16 : MOST_COMPARED_BYTES) / cell_size;
    slab_walk part;
    *same = true;
    if (!first_slab(&part, to, room)) return true;
    char *cells = malloc((size_t)(2 * room * cell_size));
    bool ok = (all_ranks(call, cells) || fail(call, "out of memory")) && cells &&
              compare_slabs(call, (pantile_array *[]){from, to}, &part, cells, same);
    free(cells);
    return ok;
}
