/* A small zstd frame of numbers is nearly all Huffman-coded literals, in four streams. AVX-512 decodes the streams of
 * eight frames side by side, and libzstd does the rest. */
#ifndef PT_LITERALS_H
#define PT_LITERALS_H

#include "lib/codec/coder.h"

/* The room for each is such that no two start in the same sets of the cache. */
enum { PT_LITERAL_FRAMES = 8, PT_LITERAL_ROOM = 65 * 1024 + 512 };

/* Whether the next call does anything on this processor. */
bool pt_literals_run(const pt_kernels *kernels);

/* Replaces frames with ones in `scratch` that have the same content and plain literals. It leaves those that do not
 * suit it or are damaged, and all where that would gain nothing. They lie in one buffer, in this order. */
void pt_unpack_literals(const pt_kernels *kernels, pt_bytes *frames, int count, uint8_t *scratch);

#endif
