/* Text for messages, options and paths. */
#ifndef PT_TEXT_H
#define PT_TEXT_H

#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

/* Returned by value, for use inside one printf call. */
typedef struct {
    char text[384];
} pt_phrase;

/* Adds to the string in `text`, cutting what does not fit. */
void pt_text_append(char *text, size_t capacity, const char *format, ...) PT_PRINTF(3, 4);

/* "(4, 94, 192)" */
pt_phrase pt_phrase_shape(int ndim, const int64_t *shape);

/* "12MiB", rounded up, in a form that the `memory` option takes. */
pt_phrase pt_phrase_size(int64_t bytes);

/* The number of single-letter edits between two short words. */
int pt_text_distance(const char *a, const char *b);

/* Reads a decimal integer with optional blanks around it, and moves the cursor past them. */
PT_MUST_USE bool pt_text_integer(const char **cursor, int64_t *value);

/* Copies text with its %XX decoded, in place if wanted. Returns what follows the copy's zero byte. */
char *pt_text_unescape(char *to, const char *from);

/* A name in a folder, cut to fit. Either may be "". Returns the length that it has uncut. */
int pt_path_join(char *path, size_t capacity, const char *folder, const char *name);

/* Whether a path is the folder of the first `length` bytes of `folder`, or lies below it. All lie in that of none. */
bool pt_path_is_inside(const char *path, const char *folder, size_t length);

/* Continues a digest (start from 0) by which ranks compare their arguments. NULL text is allowed. */
uint64_t pt_digest(uint64_t digest, const void *bytes, size_t size);
uint64_t pt_digest_text(uint64_t digest, const char *text);

#endif
