/* Ragged cells are Arrow arrays, and their types Arrow schemas. Those that Pantile makes own their parts, need no
 * context, and can be released on any thread. Release one that is half made, too. */
#ifndef PT_COLUMN_H
#define PT_COLUMN_H

#include "lib/base/limits.h"
#include "lib/base/type.h"
#include "lib/table/abi.h"

typedef struct ArrowSchema pt_field;
typedef struct ArrowArray pt_column;

enum { PT_MAX_NESTING = 32 };

/* These two start with zeroed children, for the caller to make. */
PT_MUST_USE bool pt_field_init(pt_field *field, const char *format, const char *name, int64_t flags, int64_t children,
                               pt_error *err);
PT_MUST_USE bool pt_column_init(pt_column *column, int64_t length, int buffers, int64_t children, pt_error *err);

/* They do nothing for one that is zeroed or released. */
void pt_field_release(pt_field *field);
void pt_column_release(pt_column *column);

PT_MUST_USE bool pt_field_copy(pt_field *copy, const pt_field *field, pt_error *err);
/* Whether names and types are the same at every depth. */
bool pt_field_equal(const pt_field *a, const pt_field *b);
/* The type of its cells as plain numbers, such as int32 for a date; or PT_NO_TYPE. */
pt_type pt_field_number_type(const pt_field *field);
/* The format of such numbers; NULL for complex ones, which Arrow lacks. */
const char *pt_field_format_of(pt_type type);

/* Gives a buffer of a column from pt_column_init this size, keeping its bytes. It is aligned to 64 bytes, and 64 more
 * may be touched after its end. NULL when out of memory. */
void *pt_column_resize(pt_column *column, int buffer, int64_t size);

/* Lets the process keep so many more bytes of released buffers, whose pages need not fault again; negative to take
 * that back. So a new buffer may hold anything. */
void pt_column_keep(int64_t bytes);

/* How the cells of a type lie in buffers, after the first, which has a bit for each that is not null. */
typedef enum {
    PT_FORM_OTHER, /* unions, dictionaries and run ends, which Pantile does not take */
    PT_FORM_NULL,  /* no buffers at all */
    PT_FORM_BITS,
    PT_FORM_FIXED,      /* `width` bytes each */
    PT_FORM_BYTES,      /* offsets of `width` bytes, and bytes */
    PT_FORM_VIEWS,      /* of strings or binary */
    PT_FORM_LIST,       /* offsets of `width` bytes into the child; maps too */
    PT_FORM_FIXED_LIST, /* `width` items each */
    PT_FORM_STRUCT
} pt_form_kind;

typedef struct {
    pt_form_kind kind;
    int buffers;
    int64_t width;
} pt_form;

pt_form pt_field_form(const pt_field *field);

/* In all that follows, rows count from the column's `offset` on. */
static inline bool pt_column_bit(const pt_column *column, int buffer, int64_t row) {
    row += column->offset;
    return ((const uint8_t *)column->buffers[buffer])[row >> 3] >> (row & 7) & 1;
}

/* Not for PT_FORM_NULL. */
static inline bool pt_column_is_null(const pt_column *column, int64_t row) {
    return column->null_count && column->buffers[0] && !pt_column_bit(column, 0, row);
}

/* Where a row starts among its bytes, or among the rows of its children. */
static inline int64_t pt_column_start(pt_form form, const pt_column *column, int64_t row) {
    row += column->offset;
    if (form.kind == PT_FORM_STRUCT) return row;
    if (form.kind == PT_FORM_FIXED || form.kind == PT_FORM_FIXED_LIST) return row * form.width;
    return form.width == 8 ? ((const int64_t *)column->buffers[1])[row] : ((const int32_t *)column->buffers[1])[row];
}

/* A cell of the forms FIXED, BYTES and VIEWS. */
const uint8_t *pt_column_cell(pt_form form, const pt_column *column, int64_t row, int64_t *size);

/* The bytes that some of its rows take. */
int64_t pt_column_bytes(const pt_field *field, const pt_column *column, int64_t first, int64_t end);

#endif
