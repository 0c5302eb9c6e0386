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

/* Gives a buffer of a column from pt_column_init this size, keeping its bytes. It is aligned to 64 bytes, and 64 more
 * may be touched after its end. NULL when out of memory. */
void *pt_column_resize(pt_column *column, int buffer, int64_t size);

/* The bytes that some of its rows take. */
int64_t pt_column_bytes(const pt_field *field, const pt_column *column, int64_t first, int64_t end);

#endif
