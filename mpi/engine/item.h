/* An operation is a list of items: cells of a stored array on one side, and the caller's memory on the other. */
#ifndef PT_ITEM_H
#define PT_ITEM_H

#include "drivers/format/format.h"
#include "lib/codec/coder.h"
#include "lib/plan/plan.h"
#include "lib/reduce/summary.h"
#include "mpi/engine/layout.h"

typedef struct pt_parted pt_parted;
typedef struct pt_packing pt_packing;
typedef struct pt_where pt_where;
typedef struct pt_sieve pt_sieve;

/* Collective: what has to happen before an array's objects are first touched. It is put off until an operation has
 * passed its checks, since it may delete the dataset that is being replaced. */
typedef struct {
    bool (*run)(void *owner, pt_error *err); /* or NULL */
    void *owner;
    bool is_slow; /* it has round trips to make, during which a write may encode */
} pt_preparation;

/* What a rank's reads of an array have met, by which a reader can tell that a writer took tiles away. */
typedef struct {
    bool absent;
    int64_t reach[PT_MAX_DIMS]; /* the end of the selected cells in the furthest tile */
} pt_sighting;

/* A selection of a stored array, or a reduction of one. */
typedef struct {
    pt_store *store;
    const pt_format *format;
    const pt_node *node;
    pt_view view;
    int exchange;                  /* a PT_EXCHANGE_ value */
    const pt_reduction *reduction; /* or NULL */
    unsigned reduced;              /* a bit for each of the array's axes that it runs over */
    pt_parted *parted;             /* NULL, or the upload that takes its tiles */
    pt_preparation preparation;
    pt_packing *packing; /* NULL, or what packs its tiles into its dataset's one object */
    int64_t align;
    pt_rounding rounding;        /* of the cells that are written */
    int position;                /* among its dataset's nodes */
    pt_sighting *sighting;       /* or NULL */
    pt_summary_recipe summaries; /* where they are wanted, a write makes them, and locating finds them */
    const pt_where *where;       /* NULL, or what its cells have to meet to be read or reduced */
    pt_sieve *sieve;             /* NULL until an operation applies that */
} pt_array;

static inline bool pt_array_has_leaders(const pt_array *array) {
    return array->node->index_size > 0 || array->parted;
}

/* Whether its tiles may have variants. */
static inline bool pt_array_varies(const pt_array *array) {
    return array->node->searched || array->format->layering;
}

/* Whether a tile of nothing but the fill value is stored as an absent one. */
static inline bool pt_array_omits_fill(const pt_array *array) {
    return !array->format->one_object && !array->format->layering;
}

static inline bool pt_array_prepare(const pt_array *array, pt_error *err) {
    return !array->preparation.run || array->preparation.run(array->preparation.owner, err);
}

/* The cells and the type that a caller sees. */
void pt_array_view(const pt_array *array, pt_view *view);
pt_type pt_array_type(const pt_array *array);

/* Of a whole tile: its bytes, and the most that it takes as stored. */
int64_t pt_array_tile_size(const pt_array *array);
int64_t pt_array_tile_bound(const pt_array *array);

/* The key of the object that holds a tile, of less than PT_MAX_KEY bytes. */
void pt_array_key(const pt_array *array, const int64_t *tile, char *key);

/* The same for one of its layers, in a format that has those. */
void pt_array_variant_key(const pt_array *array, const int64_t *tile, unsigned variant, char *key);

/* These put the names of the object and the tile before an error, and return false. */
bool pt_array_blame_variant(const pt_array *array, const int64_t *tile, unsigned variant, pt_error *err);
bool pt_array_blame(const pt_array *array, const int64_t *tile, pt_error *err);

/* Decodes a tile, or gives the fill value for one whose size is PT_ABSENT. */
PT_MUST_USE bool pt_array_decode(const pt_array *array, const int64_t *tile, pt_bytes stored, unsigned variant,
                                 pt_coder *coder, pt_cells *cells, pt_error *err);

/* As pt_coder_need_encode, pt_coder_begin and pt_coder_finish, in the way of the array's format. */
void pt_array_need_encode(const pt_array *array, pt_coder_needs *needs);
void pt_array_encode_begin(const pt_array *array, const int64_t *tile, pt_coder *coder, uint8_t *stored,
                           pt_cells *cells);
PT_MUST_USE bool pt_array_encode_finish(const pt_array *array, const int64_t *tile, pt_coder *coder, uint8_t *stored,
                                        int64_t *size, pt_error *err);

/* A box of the view's cells in one of the array's tiles. */
void pt_array_region(const pt_array *array, const int64_t *tile, const pt_cells *cells, const pt_box *box,
                     pt_region *region);

typedef struct {
    pt_array array;
    pt_layout *layout;
    pt_type type;
    void *data;            /* this rank's boxes one after another, */
    void *const *box_data; /* or each apart, */
    bool constant;         /* or one value for all */
    bool appended;         /* the array has just gained these cells */
    bool carries;          /* some were read from the array, to be written back */
} pt_item;

/* Where the cells `box` of one of this rank's boxes in `set` lie. */
void pt_item_region(const pt_item *item, const pt_box_set *set, int64_t index, const pt_box *box, pt_region *region);

/* The caller's own bytes of a share, where they lie just as a piece would hold them; otherwise NULL. */
const uint8_t *pt_item_piece(const pt_item *item, const pt_parts *parts, const pt_share *share);

/* Copies a share of a tile between any two of the caller's memory, the tile, and a piece that holds the share's parts
 * packed one after another in the stored type. */
typedef enum { PT_IN_MEMORY, PT_IN_TILE, PT_IN_PIECE } pt_side;

typedef struct {
    const pt_item *item;
    const pt_parts *parts;
    const int64_t *tile;
    pt_cells cells; /* the tile's */
    const pt_kernels *kernels;
} pt_placing;

PT_MUST_USE bool pt_place_share(const pt_placing *placing, const pt_share *share, uint8_t *piece, pt_side to,
                                pt_side from, pt_error *err);

#endif
