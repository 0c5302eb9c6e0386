/* The low byte planes of floating-point cells are noise. A tile's padding, or a mask such as land, leaves runs of one
 * byte in it, after each of which libzstd searches the noise anew. Coding just the runs takes a fraction of that. */
#ifndef PT_NOISE_H
#define PT_NOISE_H

#include "lib/codec/steps.h"

/* Going by a sample, of at least 256 bytes. */
bool pt_looks_like_noise(pt_bytes bytes);

/* Writes zstd's blocks for a plane of noise with runs, and gives their size; or gives 0 for any other plane, and where
 * `out` has no room for two. The blocks leave a decoder's state as it starts, and may be the `last` of their frame. */
PT_MUST_USE bool pt_encode_runs(pt_coder *coder, const pt_codec *codec, pt_bytes plane, bool last, pt_output *out,
                                pt_error *err);

#endif
