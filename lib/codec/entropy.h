/* Most byte planes of numbers have no repeats, so all that zstd gains on them comes from its Huffman code. A code
 * that is made from a sample spares libzstd's count of every byte. */
#ifndef PT_ENTROPY_H
#define PT_ENTROPY_H

#include "lib/codec/steps.h"

/* As pt_zstd_encode, for one byte plane. */
PT_MUST_USE bool pt_plane_encode(pt_coder *coder, const pt_codec *codec, pt_bytes plane, pt_output *out, pt_error *err);

#endif
