/* Blosc frames of zstd over shuffled bytes, coded without c-blosc. That reuses zstd's contexts, compresses each byte
 * plane on its own, and leaves the planes that do not compress where they lie. */
#ifndef PT_BLOSC_PLANES_H
#define PT_BLOSC_PLANES_H

#include "lib/codec/steps.h"

/* Whether a step writes such frames for this type. */
bool pt_planes_suit(const pt_codec *codec, pt_type type);

/* Room for the table of planes of a tile of `size` bytes. */
int64_t pt_planes_table_size(int64_t size, pt_type type);

/* Whether a frame is one of these, for exactly this tile. c-blosc decodes, or refuses, the others. */
bool pt_planes_recognise(pt_bytes frame, pt_type type, int64_t size);

/* `cells` comes with its type and room for the table; `scratch` has the tile's size. */
PT_MUST_USE bool pt_planes_decode(pt_coder *coder, pt_bytes frame, uint8_t *scratch, pt_cells *cells, pt_error *err);

/* Points the planes of `cells` into the frame, as if none would compress; then compresses them in place, with a
 * `scratch` of the tile's size. */
void pt_planes_begin(uint8_t *frame, int64_t size, pt_cells *cells);
PT_MUST_USE bool pt_planes_finish(pt_coder *coder, const pt_codec *codec, int64_t size, uint8_t *scratch,
                                  pt_output *frame, pt_error *err);

#endif
