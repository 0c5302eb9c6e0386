/* The stated limits. docs/formats.md lists them for users. */
#ifndef PT_LIMITS_H
#define PT_LIMITS_H

#include <stdint.h>

#define PT_CACHE_LINE 64
#define PT_KIB ((int64_t)1 << 10)
#define PT_MIB ((int64_t)1 << 20)
#define PT_GIB ((int64_t)1 << 30)

#define PT_MAX_DIMS 16
#define PT_MAX_ARRAY_BYTES ((int64_t)1 << 61) /* padded to whole groups of tiles */
#define PT_MAX_TILE_BYTES PT_GIB              /* so that any coded tile fits one MPI message */
#define PT_MAX_GROUP_TILES ((int64_t)1 << 22)
#define PT_MAX_DOCUMENT_BYTES (64 * PT_MIB)
#define PT_MAX_NODES 100000
#define PT_MAX_PATH 600 /* of a node inside a dataset; its keys then stay within PT_MAX_KEY */
#define PT_MAX_KEY 1024

#endif
