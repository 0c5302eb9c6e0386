/* The table of a format that keeps versions: stored tiles of several writes lie over each other in one tile. */
#ifndef PT_LAYERING_H
#define PT_LAYERING_H

#include <time.h>

#include "drivers/format/format.h"
#include "lib/reduce/summary.h"
#include "lib/run/pool.h"

typedef struct {
    pt_extent extent; /* its size is PT_ABSENT for a layer without bytes */
    unsigned variant; /* below PT_FLAT: tells the format which object has it, and how it is coded */
    bool whole;       /* the array's decoder makes all of the tile's cells from it */
} pt_layer;

typedef struct pt_drafting pt_drafting;
typedef struct pt_keeping pt_keeping;

struct pt_layering {
    const pt_drafting *drafting;
    const pt_keeping *keeping;

    /* Learns where the stored tiles in a box of tiles are, and with `summaries` what they hold. As with `open`, the
     * rank that leads asks the store, and then the others make the same call. */
    bool (*load)(const pt_node *array, pt_source *source, const pt_box *tiles, bool summaries, pt_error *err);
    /* After that has failed on any rank: makes the ranks' knowledge the same again. */
    void (*forget)(const pt_node *array);

    /* The next three come from the calling thread, for tiles that are loaded. */

    /* Adds the pt_layer of each stored tile that shows in a tile, the lowest first. */
    bool (*list)(const pt_node *array, const int64_t *tile, pt_list *layers, pt_error *err);
    /* Of the tile's cells inside the shape, for a caller who takes the recipe's markers as missing. */
    pt_summary (*summary)(const pt_node *array, const int64_t *tile, const pt_summary_recipe *recipe);
    void (*key)(const pt_node *array, unsigned variant, char *key);

    /* As `open`, on each rank: adds the commits up to the time `at` to a JSON list, as docs/history.md has them. */
    bool (*history)(pt_source *source, int64_t at, json_object *commits, pt_error *err);

    /* The rest come from any thread. */

    /* Puts what a layer shows into the tile's plain `cells`, which start as the fill value. */
    bool (*lay)(const pt_node *array, const int64_t *tile, unsigned variant, pt_bytes stored, pt_coder *coder,
                uint8_t *cells, pt_error *err);

    /* As pt_coder_begin and pt_coder_finish, within the bound and the needs of the array's decoder. A group is what the
     * format calls a tile, and its tiles' bytes will follow each other in the order of their cells. */
    void (*begin)(const pt_node *array, const int64_t *tile, pt_coder *coder, uint8_t *stored, pt_cells *cells);
    bool (*finish)(const pt_node *array, const int64_t *tile, pt_coder *coder, uint8_t *stored, int64_t *size,
                   pt_error *err);
};

/* The clock of stamps: milliseconds since 1970. */
static inline int64_t pt_epoch_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#endif
