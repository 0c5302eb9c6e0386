/* Prints an array of any size, a slab at a time. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "cli.h"

enum { SLAB_BYTES = 8 << 20 };

typedef struct {
    pantile_type stored, wide;
    slab_walk part;
    int64_t printed;
} printer;

/* The fewest digits that read back as the same number. */
static void print_real(double value, bool single, const char *sign) {
    char text[48] = "nan";
    for (int digits = single ? 6 : 15; digits <= 17 && !isnan(value); digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value) break;
    }
    printf("%s%s", *text == '-' ? "" : sign, text);
}

static void print_cell(const printer *p, const void *cells, int64_t i) {
    bool single = p->stored == PANTILE_F16 || p->stored == PANTILE_F32 || p->stored == PANTILE_C64;
    if (p->wide == PANTILE_I64) printf("%" PRId64, ((const int64_t *)cells)[i]);
    if (p->wide == PANTILE_U64) printf("%" PRIu64, ((const uint64_t *)cells)[i]);
    if (p->wide == PANTILE_F64) print_real(((const double *)cells)[i], single, "");
    if (p->wide == PANTILE_C128) {
        print_real(((const double *)cells)[2 * i], single, "");
        print_real(((const double *)cells)[2 * i + 1], single, "+");
        putchar('j');
    }
}

void print_number(pantile_type stored, const void *cell) {
    print_cell(&(printer){stored, .wide = widest_of(stored)}, cell, 0);
}

static void print_slab(printer *p, const void *cells) {
    const slab_walk *part = &p->part;
    int64_t row = part->ndim ? part->shape[part->ndim - 1] : 1;
    for (int64_t i = 0; i < part->cells; i++) {
        if (part->ndim > 2 && p->printed && p->printed % (row * part->shape[part->ndim - 2]) == 0) putchar('\n');
        print_cell(p, cells, i);
        putchar(++p->printed % row ? ' ' : '\n');
    }
}

static bool print_strings(invocation *call, pantile_array *array) {
    const char *lines;
    if (!check(call, pantile_read_text(array, &lines))) return false;
    fputs(lines, stdout);
    return true;
}

bool print_array(invocation *call, pantile_array *array) {
    if (is_text(array)) return print_strings(call, array);
    printer p = {pantile_array_type(array), widest_of(pantile_array_type(array)), .printed = 0};
    slab_walk *part = &p.part;
    if (!first_slab(part, array, SLAB_BYTES / pantile_type_size(p.wide))) return true;
    bool prints = call->rank == 0;
    void *cells = prints ? malloc(SLAB_BYTES) : NULL;
    bool ok = all_ranks(call, cells || !prints) || fail(call, "out of memory");
    for (bool more = true; ok && more; more = next_slab(part) && all_ranks(call, !ferror(stdout))) {
        pantile_layout *layout = NULL;
        ok = check(call, pantile_layout_boxes(call->context, part->ndim, prints, part->start, part->count, NULL, NULL,
                                              &layout)) &&
             check(call, pantile_read(array, layout, p.wide, cells));
        pantile_layout_free(&layout);
        if (ok && cells) print_slab(&p, cells);
    }
    free(cells);
    return ok;
}

static bool means_rows(const invocation *call, const opened *data, const pantile_array *array) {
    return !array || is_column(data, array) ||
           (member_of(data->description, "table") && !flag_value(call, "raw") && !flag_value(call, "fill"));
}

bool run_dump(invocation *call) {
    opened data;
    pantile_array *array = NULL;
    bool ok = open_dataset(call, call->operands[0], PANTILE_READ, &data) &&
              (means_table(call, &data) || find_selection(call, &data, &array)) &&
              (means_rows(call, &data, array) ? print_rows(call, &data, array) : print_array(call, array));
    return close_dataset(call, &data, false, ok);
}
