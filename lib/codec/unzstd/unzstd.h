/* A zstd decoder for AVX2, and for the frames that numbers give: Huffman-coded literals with few matches between them.
 * It runs the streams of two blocks side by side, where libzstd waits on the four of one. */
#ifndef PT_UNZSTD_H
#define PT_UNZSTD_H

#include "lib/codec/steps.h"

enum { PT_UNZSTD_LEAST = 4096 }; /* bytes of a frame that repay its tables */

/* The memory that it works in, for `free`, and its size. */
struct pt_unzstd *pt_unzstd_new(const pt_kernels *kernels);
extern const int64_t pt_unzstd_size;

/* Whether the bytes are one frame of that kind, with no dictionary and no checksum. Only headers are looked at. */
bool pt_unzstd_suits(pt_bytes frame);

/* Decodes frames that suit it, and gives their sizes. It declines all of them where one is damaged or does not fit, and
 * leaves the verdict to libzstd. All of their room may be written to. */
PT_MUST_USE bool pt_unzstd(struct pt_unzstd *decoder, const pt_bytes *frames, pt_output *outs, int count);

#endif
