/* Writes packed tiles in rounds. In each, ranks encode tiles into a parcel and sum up their sizes, and the parcels
 * leave while later ones fill. */
#ifndef PT_PACKER_H
#define PT_PACKER_H

#include "mpi/engine/sink.h"

/* What it needs beside the flow. */
int64_t pt_pack_least(const pt_engine *engine, const pt_array *array);

/* The tiles of a hand in a file with a sequence, where that much memory is left beyond the least. */
int64_t pt_pack_hand(const pt_array *array, int64_t spare);

/* Collective. In place of pt_schedule_run, for items of one packing. A failure leaves that as it was. */
PT_MUST_USE bool pt_pack(pt_schedule *schedule, const pt_flow_needs *needs, pt_admit admit, pt_error *err);

/* On a tile's leader. It keeps the sink's job pending for as long as it needs the bytes. */
void pt_packer_take(pt_packer *packer, pt_sink *sink);

#endif
