/* Decoding an array's tiles on one rank. */
#ifndef PT_DECODE_H
#define PT_DECODE_H

#include "drivers/format/format.h"

/* By the array's decoder, or else by its chain. A tile whose size is PT_ABSENT has the fill value. */
PT_MUST_USE bool pt_node_decode(const pt_node *array, const int64_t *tile, pt_bytes stored, unsigned variant,
                                pt_coder *coder, pt_cells *cells, pt_error *err);

/* That, with its bound and its needs. */
pt_decoder pt_node_decoder(const pt_node *array);

/* As a format's `find`. */
typedef bool (*pt_find)(const pt_node *array, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                        pt_error *err);

/* For an array that counts as metadata, on the rank that leads: reads all its cells, in row-major order, from the
 * source's root object. */
PT_MUST_USE bool pt_node_read(const pt_node *array, pt_source *source, pt_find find, uint8_t *cells, pt_error *err);

#endif
