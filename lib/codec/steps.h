/* The single steps of a chain, for the coder. */
#ifndef PT_STEPS_H
#define PT_STEPS_H

#include "lib/codec/coder.h"

/* Where a step puts its result: `size` is the room before, and the bytes written after. */
typedef struct {
    uint8_t *bytes;
    int64_t size;
} pt_output;

/* Whether Pantile's own coders of zstd and deflate go with these kernels, on this processor. */
bool pt_own_coders_run(const pt_kernels *kernels);
/* Whether they may also use AVX-512's instructions for bytes, VBMI and VBMI2. */
bool pt_widest_coders_run(const pt_kernels *kernels);

/* Any step but a checksum, which works in place. */
PT_MUST_USE bool pt_step_decode(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err);
PT_MUST_USE bool pt_step_encode(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err);

/* What a step's library allocates for `size` decoded bytes. `through_planes` is for Pantile's own Blosc frames. */
int64_t pt_step_library_memory(const pt_codec *codec, int64_t size, bool encoding, bool through_planes);

PT_MUST_USE bool pt_zstd_decode(pt_coder *coder, pt_bytes in, pt_output *out, pt_error *err);
/* Small frames decode faster together, where they suit Pantile's own decoder. Those that are not `done` are damaged or
 * too long, and pt_zstd_decode says how. */
bool pt_zstd_suits(const pt_coder *coder, pt_bytes frame, int64_t room);
PT_MUST_USE bool pt_zstd_decode_suited(pt_coder *coder, const pt_bytes *frames, pt_output *outs, int count, bool *done,
                                       pt_error *err);
/* Readies the coder's context for a new frame, with no other settings than these. */
PT_MUST_USE bool pt_zstd_begin(pt_coder *coder, const pt_codec *codec, bool of_planes, pt_error *err);
/* Gives a size of 0 where the result does not fit. */
PT_MUST_USE bool pt_zstd_encode(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err);

/* Deflate's blocks at the level of a zlib step, with no header and no checksum. */
PT_MUST_USE bool pt_deflate_blocks(pt_coder *coder, const pt_codec *codec, pt_bytes in, pt_output *out, pt_error *err);

#endif
