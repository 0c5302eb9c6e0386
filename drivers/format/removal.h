/* Removes many objects, side by side. */
#ifndef PT_REMOVAL_H
#define PT_REMOVAL_H

#include "drivers/format/format.h"
#include "lib/base/buffer.h"

static inline void pt_list_key(pt_buffer *keys, const char *key) {
    pt_buffer_put(keys, key, (int64_t)strlen(key) + 1);
}

/* On this rank alone: removes share `part` of `parts` of the keys, and empties the buffer. */
PT_MUST_USE bool pt_remove_keys(pt_source *source, pt_buffer *keys, int part, int parts, pt_error *err);

#endif
