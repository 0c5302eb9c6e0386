#include "drivers/format/removal.h"

#include <stdlib.h>

enum { REMOVALS_AT_ONCE = 1024 };

bool pt_remove_keys(pt_source *source, pt_buffer *keys, int part, int parts, pt_error *err) {
    pt_request *batch = malloc(REMOVALS_AT_ONCE * sizeof *batch);
    bool ok = (batch && !keys->failed) || pt_fail_memory(err);
    int count = 0;
    int64_t seen = 0;
    for (const char *key = NULL; ok && (key = pt_next_name(keys->bytes, keys->size, key));) {
        if (seen++ % parts != part) continue;
        batch[count++] = (pt_request){PT_REMOVE, .key = key};
        if (count == REMOVALS_AT_ONCE) ok = source->run_alone(source, batch, count, err);
        count %= REMOVALS_AT_ONCE;
    }
    ok = ok && source->run_alone(source, batch, count, err);
    free(batch);
    free(keys->bytes);
    *keys = (pt_buffer){0};
    return ok;
}
