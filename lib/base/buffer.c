#include "lib/base/buffer.h"

#include <stdlib.h>

#include "lib/base/numbers.h"

void pt_buffer_put(pt_buffer *buffer, const void *bytes, int64_t size) {
    if (buffer->failed || !size) return;
    if (buffer->size + size > buffer->capacity) {
        int64_t capacity = pt_max(2 * buffer->capacity, buffer->size + size + 256);
        uint8_t *grown = realloc(buffer->bytes, (size_t)capacity);
        buffer->failed = !grown;
        if (!grown) return;
        buffer->bytes = grown;
        buffer->capacity = capacity;
    }
    uint8_t *end = buffer->bytes + buffer->size;
    bytes ? memcpy(end, bytes, (size_t)size) : memset(end, 0, (size_t)size);
    buffer->size += size;
}

const char *pt_next_name(const void *names, int64_t size, const char *name) {
    name = name ? name + strlen(name) + 1 : names;
    return size && name < (const char *)names + size ? name : NULL;
}
