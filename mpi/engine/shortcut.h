/* Tiles whose part of a min, a max or a count is known from their summaries, so that they need not be fetched. */
#ifndef PT_SHORTCUT_H
#define PT_SHORTCUT_H

#include "mpi/engine/locate.h"

/* Whether summaries can answer for any tile of a reduction. */
bool pt_shortcut_may_apply(const pt_array *array);

/* Gives an extent of PT_ABSENT to the located tiles that they answer for. */
void pt_shortcut_skip(const pt_item *items, pt_list *spots);

/* Adds such a tile to the tallies of its column, with the bits that its cells would give. False for any other tile. */
bool pt_shortcut_add(const pt_kernels *kernels, const pt_array *array, const pt_spot *spot, pt_partial partial);

#endif
