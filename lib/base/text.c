#include "lib/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <isa-l/crc64.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/limits.h"
#include "lib/base/numbers.h"

void pt_text_append(char *text, size_t capacity, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}

pt_phrase pt_phrase_shape(int ndim, const int64_t *shape) {
    pt_phrase phrase = {"("};
    for (int d = 0; d < ndim; d++)
        pt_text_append(phrase.text, sizeof phrase.text, "%s%" PRId64, d ? ", " : "", shape[d]);
    pt_text_append(phrase.text, sizeof phrase.text, ")");
    return phrase;
}

pt_phrase pt_phrase_size(int64_t bytes) {
    pt_phrase phrase;
    bool large = bytes >= 64 * PT_MIB || bytes % PT_MIB == 0;
    snprintf(phrase.text, sizeof phrase.text, "%" PRId64 "%s", pt_divide_up(bytes, large ? PT_MIB : PT_KIB),
             large ? "MiB" : "KiB");
    return phrase;
}

int pt_text_distance(const char *a, const char *b) {
    enum { LONGEST = 63 };
    int64_t row[LONGEST + 1];
    size_t length = strnlen(b, LONGEST);
    for (size_t j = 0; j <= length; j++) row[j] = (int64_t)j;
    for (size_t i = 0; a[i] && i < LONGEST; i++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            int64_t replaced = diagonal + (a[i] != b[j - 1]);
            diagonal = row[j];
            row[j] = pt_min(replaced, pt_min(row[j], row[j - 1]) + 1);
        }
    }
    return (int)row[length];
}

bool pt_text_integer(const char **cursor, int64_t *value) {
    char *end;
    errno = 0;
    long long parsed = strtoll(*cursor, &end, 10);
    if (end == *cursor || errno) return false;
    *value = parsed;
    *cursor = end + strspn(end, " \t");
    return true;
}

char *pt_text_unescape(char *to, const char *from) {
    do {
        bool escaped = *from == '%' && strspn(from + 1, "0123456789abcdefABCDEF") >= 2 && strncmp(from, "%00", 3) != 0;
        *to = (char)(escaped ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16) : *from);
        from += escaped ? 3 : 1;
    } while (*to++);
    return to;
}

int pt_path_join(char *path, size_t capacity, const char *folder, const char *name) {
    return snprintf(path, capacity, "%s%s%s", folder, *folder && *name && strcmp(folder, "/") != 0 ? "/" : "", name);
}

bool pt_path_is_inside(const char *path, const char *folder, size_t length) {
    return !length || (!strncmp(path, folder, length) && (path[length] == '/' || !path[length]));
}

uint64_t pt_digest(uint64_t digest, const void *bytes, size_t size) {
    return size ? crc64_ecma_refl(digest, bytes, size) : digest;
}

uint64_t pt_digest_text(uint64_t digest, const char *text) {
    return pt_digest(digest, text ? text : "", text ? strlen(text) + 1 : 1);
}
