/* What the fuzz targets share. Each is run by libFuzzer, or in other builds by mutate.c; see tests/fuzz/run. */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include <stdlib.h>

#include "lib/codec/coder.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The inputs that were taken as sound, by which a test sees that it got past the first checks. */
extern int64_t fuzz_accepted;

static inline void fuzz_require(bool holds) {
    if (!holds) abort();
}

/* An input may have several parts, as tests/fuzz/seeds.py joins them. False after the last. */
bool fuzz_next_part(pt_bytes *rest, pt_bytes *part);
/* Takes a part's first line off it, without the line end. The text is valid until the next call. */
const char *fuzz_take_line(pt_bytes *part);

/* Makes the working folder an empty one of this process's own. */
void fuzz_clear_folder(void);
/* With the folders above it. A name that leads elsewhere, or that clashes with an earlier one, is left out. */
void fuzz_save(const char *path, pt_bytes content);

#endif
