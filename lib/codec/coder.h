/* Runs codec chains. Each thread has a coder, which keeps its scratch and its libraries' contexts between tiles. */
#ifndef PT_CODER_H
#define PT_CODER_H

#include "lib/cells/cells.h"
#include "lib/codec/chain.h"

/* Memory of one coder, as the most that any of its chains needs. */
typedef struct {
    int64_t decode, encode;                 /* scratch */
    int64_t decode_library, encode_library; /* what the codec libraries allocate themselves */
} pt_coder_needs;

void pt_coder_need_decode(pt_coder_needs *needs, const pt_chain *chain, pt_type type, int64_t size);
void pt_coder_need_encode(pt_coder_needs *needs, const pt_chain *chain, pt_type type, int64_t size);

typedef struct {
    const pt_kernels *kernels;
    uint8_t *decode_scratch, *encode_scratch;
    struct ZSTD_DCtx_s *zstd_decoder;
    struct ZSTD_CCtx_s *zstd_encoder;
    struct pt_unzstd *fast_zstd_decoder;
    struct libdeflate_decompressor *inflater;
    struct pt_inflater *fast_inflater;
    struct libdeflate_compressor *deflater;
    int deflate_level;
    struct pt_fast_deflater *fast_deflater;
} pt_coder;

/* Frees the contexts. The scratch is the caller's. */
void pt_coder_clear(pt_coder *coder);

typedef struct {
    const uint8_t *bytes;
    int64_t size;
} pt_bytes;

/* Decodes a tile of `count` cells. They stay valid while `stored` does, until this coder decodes again. */
PT_MUST_USE bool pt_coder_decode(pt_coder *coder, const pt_chain *chain, pt_type type, int64_t count, pt_bytes stored,
                                 pt_cells *cells, pt_error *err);

/* Encoding has two steps, between which the caller puts the tile's cells where `cells` says. `stored` has room for
 * pt_chain_bound bytes. */
void pt_coder_begin(pt_coder *coder, const pt_chain *chain, pt_type type, int64_t count, uint8_t *stored,
                    pt_cells *cells);
PT_MUST_USE bool pt_coder_finish(pt_coder *coder, const pt_chain *chain, pt_type type, int64_t count, uint8_t *stored,
                                 int64_t *size, pt_error *err);

#endif
