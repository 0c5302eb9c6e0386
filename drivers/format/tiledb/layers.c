/* Which fragments show where. */
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"
#include "lib/plan/box_set.h"

enum { MOST_PIECES = 256 };

struct pt_tdb_stack {
    pt_pool uncounted;
    pt_box_set boxes; /* a box's origin is its fragment's position */
    pt_list found, shown;
    int count;
    pt_box pieces[MOST_PIECES + 2 * PT_MAX_DIMS]; /* of a box, which the fragments so far do not cover */
};

void pt_tdb_stack_free(pt_tdb_array *array) {
    struct pt_tdb_stack *stack = array->stack;
    if (!stack) return;
    pt_box_set_free(&stack->boxes);
    pt_list_free(&stack->found);
    pt_list_free(&stack->shown);
    free(stack);
    array->stack = NULL;
}

static bool build_stack(pt_tdb_array *array, pt_error *err) {
    struct pt_tdb_stack *stack = array->stack = malloc(sizeof *stack);
    if (!stack) return pt_fail_memory(err);
    stack->uncounted = (pt_pool){.limit = PT_HUGE};
    stack->found = PT_LIST_OF(int64_t, &stack->uncounted);
    stack->shown = PT_LIST_OF(pt_tdb_shown, &stack->uncounted);
    pt_box_set_init(&stack->boxes, array->schema->ndim, &stack->uncounted);
    bool ok = true;
    for (int i = 0; ok && i < array->count; i++)
        ok =
            array->fragments[i]->left_out || pt_box_set_add(&stack->boxes, 0, i, &array->fragments[i]->head.cells, err);
    if (ok && pt_box_set_index(&stack->boxes, err)) return true;
    pt_tdb_stack_free(array);
    return false;
}

/* Takes a box out of the pieces, and returns the cells that they had in it. */
static int64_t cover(struct pt_tdb_stack *stack, const pt_box *box, bool *rough) {
    int64_t cells = 0;
    for (int i = stack->count - 1; i >= 0; i--) {
        pt_box common = stack->pieces[i], *rest = stack->pieces + stack->count;
        if (!pt_box_clip(&common, box)) continue;
        cells = pt_plus(cells, pt_box_cells(&common));
        int count = pt_box_subtract(&stack->pieces[i], box, rest);
        if (stack->count + count - 1 > MOST_PIECES) {
            *rough = true;
            continue;
        }
        stack->count += count - 1;
        stack->pieces[i] = stack->pieces[stack->count];
    }
    return cells;
}

static bool has_cells_of(const pt_tdb_fragment *fragment, const pt_node *array) {
    if (!fragment->head.is_draft) return true;
    int attribute = pt_tdb_attribute_in(fragment, array);
    return attribute >= 0 && attribute < fragment->file_count && fragment->files[attribute].stored;
}

bool pt_tdb_find_shown(const pt_node *array, const pt_box *cells, pt_tdb_showing *showing, pt_error *err) {
    pt_tdb_array *all = pt_tdb_array_of(array);
    *showing = (pt_tdb_showing){0};
    if (!pt_box_cells(cells)) return true;
    if (!all->stack && !build_stack(all, err)) return false;
    struct pt_tdb_stack *stack = all->stack;
    if (!pt_box_set_find(&stack->boxes, cells, &stack->found, err)) return false;
    stack->pieces[0] = *cells;
    stack->count = 1;
    stack->shown.count = 0;
    for (int64_t i = stack->found.count - 1; i >= 0 && stack->count; i--) {
        int position = (int)pt_box_set_record(&stack->boxes, ((int64_t *)stack->found.entries)[i])[PT_BOX_ORIGIN];
        const pt_tdb_fragment *fragment = all->fragments[position];
        int64_t covered = has_cells_of(fragment, array) ? cover(stack, &fragment->head.cells, &showing->rough) : 0;
        if (!covered) continue;
        pt_tdb_shown *shown = pt_list_add(&stack->shown, 1, err);
        if (!shown) return false;
        *shown = (pt_tdb_shown){position, covered};
    }
    for (int i = 0; i < stack->count; i++)
        showing->uncovered = pt_plus(showing->uncovered, pt_box_cells(&stack->pieces[i]));
    showing->at = stack->shown.entries;
    showing->count = stack->shown.count;
    return true;
}

static bool load(const pt_node *array, pt_source *source, const pt_box *tiles, bool summaries, pt_error *err) {
    pt_box cells;
    pt_tdb_showing showing;
    pt_grid_cells(&array->grid, tiles, &cells);
    if (!pt_tdb_find_shown(array, &cells, &showing, err)) return false;
    pt_tdb_fragment **wanted = malloc(((size_t)showing.count + 1) * sizeof(pt_tdb_fragment *));
    bool ok = wanted || pt_fail_memory(err);
    int64_t count = 0;
    for (int64_t i = 0; ok && i < showing.count; i++) {
        pt_tdb_fragment *fragment = pt_tdb_array_of(array)->fragments[showing.at[i].fragment];
        if (pt_tdb_attribute_in(fragment, array) < 0) continue;
        const pt_fragment_file *file = pt_tdb_file_of(fragment, array);
        ok = file || pt_fail_memory(err);
        if (ok && !(summaries ? file->summaries_shared : file->shared)) wanted[count++] = fragment;
    }
    ok = ok && pt_tdb_load_files(array, source, wanted, count, summaries, err);
    free(wanted);
    return ok;
}

static void forget(const pt_node *array) {
    const pt_tdb_array *all = pt_tdb_array_of(array);
    for (int i = 0; i < all->count; i++) {
        pt_tdb_fragment *fragment = all->fragments[i];
        int attribute = pt_tdb_attribute_in(fragment, array);
        if (attribute < 0 || attribute >= fragment->file_count) continue;
        pt_fragment_file *file = &fragment->files[attribute];
        file->shared = file->summaries_shared = false;
        if (!fragment->is_own) pt_tdb_file_clear(file);
    }
}

static bool add_layer(pt_list *layers, const int64_t *offsets, unsigned variant, bool whole, pt_error *err) {
    pt_layer *layer = pt_list_add(layers, 1, err);
    if (layer)
        *layer = (pt_layer){{offsets ? offsets[0] : 0, offsets ? offsets[1] - offsets[0] : PT_ABSENT}, variant, whole};
    return layer != NULL;
}

static bool list(const pt_node *array, const int64_t *tile, pt_list *layers, pt_error *err) {
    const pt_grid *grid = &array->grid;
    pt_box cells, shape;
    pt_tdb_showing showing;
    pt_tdb_tile_box(grid, tile, &cells);
    pt_box_whole(&shape, grid->ndim, grid->shape);
    if (!pt_box_clip(&cells, &shape)) return true;
    bool ok = pt_tdb_find_shown(array, &cells, &showing, err);
    for (int64_t i = showing.count - 1, first = layers->count; ok && i >= 0; i--) {
        const pt_tdb_fragment *fragment = pt_tdb_array_of(array)->fragments[showing.at[i].fragment];
        unsigned variant = 2 * (unsigned)showing.at[i].fragment;
        int attribute = pt_tdb_attribute_in(fragment, array);
        if (attribute < 0) {
            ok = layers->count == first || add_layer(layers, NULL, variant, false, err);
        } else if (attribute < fragment->file_count && fragment->files[attribute].shared) {
            const pt_fragment_file *file = &fragment->files[attribute];
            int64_t position = pt_tdb_tile_position(fragment, grid, tile);
            ok = add_layer(layers, file->offsets + position, variant,
                           !file->validity && pt_box_contains(&fragment->head.cells, &cells), err) &&
                 (!file->validity || add_layer(layers, file->validity + position, variant + 1, false, err));
        } else if (!showing.rough) { /* or else `load` found it hidden */
            ok = pt_fail(err, PT_E_STATE, "the tiles of the fragment %s are not loaded", fragment->head.name.text);
        }
    }
    return ok;
}

static void key_of(const pt_node *array, unsigned variant, char *key) {
    const pt_tdb_fragment *fragment = pt_tdb_array_of(array)->fragments[variant / 2];
    pt_tdb_fragment_key(&fragment->head.name, pt_tdb_attribute_in(fragment, array),
                        variant % 2 ? "_validity.tdb" : ".tdb", key);
}

const pt_layering pt_tdb_layering = {
    .drafting = &pt_tdb_drafting,
    .keeping = &pt_tdb_keeping,
    .load = load,
    .forget = forget,
    .list = list,
    .summary = pt_tdb_summary,
    .key = key_of,
    .history = pt_tdb_history,
    .lay = pt_tdb_lay,
    .begin = pt_tdb_begin_tile,
    .finish = pt_tdb_finish_tile,
};
