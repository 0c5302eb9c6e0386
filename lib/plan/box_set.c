/* The tree is implicit: node n covers a range of `order`, and its halves are nodes 2n + 1 and 2n + 2. */
#include "lib/plan/box_set.h"

enum { LEAF_BOXES = 8, DEEPEST = 64 };

typedef struct {
    int64_t node, first, end;
} branch;

void pt_box_set_init(pt_box_set *set, int ndim, pt_pool *pool) {
    int64_t corners = 2 * PT_SIZEOF(int64_t) * ndim;
    *set = (pt_box_set){.ndim = ndim};
    set->records = (pt_list){.pool = pool, .entry_size = PT_BOX_CORNERS * PT_SIZEOF(int64_t) + corners};
    set->order = PT_LIST_OF(int64_t, pool);
    set->bounds = (pt_list){.pool = pool, .entry_size = pt_max(1, corners)};
}

void pt_box_set_free(pt_box_set *set) {
    pt_list_free(&set->records);
    pt_list_free(&set->order);
    pt_list_free(&set->bounds);
}

bool pt_box_set_add(pt_box_set *set, int rank, int64_t origin, const pt_box *box, pt_error *err) {
    if (!pt_box_cells(box)) return true;
    int64_t *record = pt_list_add(&set->records, 1, err);
    if (!record) return false;
    record[PT_BOX_RANK] = rank;
    record[PT_BOX_ORIGIN] = origin;
    memcpy(record + PT_BOX_CORNERS, box->low, (size_t)set->ndim * sizeof *record);
    memcpy(record + PT_BOX_CORNERS + set->ndim, box->high, (size_t)set->ndim * sizeof *record);
    return true;
}

static const int64_t *corners_of(const pt_box_set *set, int64_t index) {
    return pt_box_set_record(set, index) + PT_BOX_CORNERS;
}

static int64_t *bounds_of(const pt_box_set *set, int64_t node) {
    return (int64_t *)set->bounds.entries + node * 2 * set->ndim;
}

static void to_box(int ndim, const int64_t *corners, pt_box *box) {
    box->ndim = ndim;
    memcpy(box->low, corners, (size_t)ndim * sizeof *corners);
    memcpy(box->high, corners + ndim, (size_t)ndim * sizeof *corners);
}

void pt_box_set_get(const pt_box_set *set, int64_t index, pt_box *box) {
    to_box(set->ndim, corners_of(set, index), box);
}

int64_t pt_box_set_first_of(const pt_box_set *set, int rank) {
    int64_t low = 0, high = set->records.count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (pt_box_set_rank(set, middle) < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool pt_box_set_bounds(const pt_box_set *set, pt_box *bounds) {
    if (set->records.count) to_box(set->ndim, bounds_of(set, 0), bounds);
    return set->records.count > 0;
}

bool pt_box_set_bounds_of(const pt_box_set *set, int rank, pt_box *bounds) {
    int64_t first = pt_box_set_first_of(set, rank), end = pt_box_set_first_of(set, rank + 1);
    if (first < end) pt_box_set_get(set, first, bounds);
    for (int64_t index = first + 1; index < end; index++) {
        const int64_t *corners = corners_of(set, index);
        for (int d = 0; d < set->ndim; d++) {
            bounds->low[d] = pt_min(bounds->low[d], corners[d]);
            bounds->high[d] = pt_max(bounds->high[d], corners[set->ndim + d]);
        }
    }
    return first < end;
}

/* Sets a node's bounds, and returns the axis along which its boxes are the most widely strewn. */
static int measure(const pt_box_set *set, branch part) {
    const int64_t *order = set->order.entries;
    int64_t *bounds = bounds_of(set, part.node);
    int ndim = set->ndim, widest = 0;
    double widest_spread = 0;
    for (int d = 0; d < ndim; d++) {
        int64_t low = PT_HUGE, high = 0;
        double lengths = 0;
        for (int64_t i = part.first; i < part.end; i++) {
            const int64_t *corners = corners_of(set, order[i]);
            low = pt_min(low, corners[d]);
            high = pt_max(high, corners[ndim + d]);
            lengths += (double)(corners[ndim + d] - corners[d]);
        }
        bounds[d] = low;
        bounds[ndim + d] = high;
        if ((double)(high - low) / lengths <= widest_spread) continue;
        widest_spread = (double)(high - low) / lengths;
        widest = d;
    }
    return widest;
}

/* Ties go by index, so boxes that ranks gave in order stay so, and are found in order. */
static bool is_before(const pt_box_set *set, int axis, int64_t a, int64_t b) {
    int64_t first = corners_of(set, a)[axis], second = corners_of(set, b)[axis];
    return first != second ? first < second : a < b;
}

/* Moves the half of a node's boxes that come first along `axis` to its front, by quickselect. The first guess at their
 * border ends the search where they are in order. The others are scattered, so that no regular layout is slow. */
static void halve(const pt_box_set *set, branch part, int axis) {
    int64_t *order = set->order.entries, middle = (part.first + part.end) / 2;
    int64_t low = part.first, high = part.end - 1, guess = middle;
    while (low < high) {
        int64_t pivot = order[guess], i = low, j = high;
        while (i <= j) {
            while (is_before(set, axis, order[i], pivot)) i++;
            while (is_before(set, axis, pivot, order[j])) j--;
            if (i > j) break;
            int64_t moved = order[i];
            order[i++] = order[j];
            order[j--] = moved;
        }
        if (j < middle) low = i;
        if (middle < i) high = j;
        guess = low + (int64_t)(((uint64_t)guess + 1) * 0x9e3779b97f4a7c15U >> 1) % pt_max(1, high - low + 1);
    }
}

static int push_halves(branch *stack, int depth, branch part) {
    int64_t middle = (part.first + part.end) / 2;
    stack[depth] = (branch){2 * part.node + 2, middle, part.end};
    stack[depth + 1] = (branch){2 * part.node + 1, part.first, middle};
    return depth + 2;
}

/* Where all boxes are the same, a tree could rule none out. */
static void survey(pt_box_set *set) {
    bool alike = true;
    set->cells = 0;
    for (int64_t index = 0; index < set->records.count; index++) {
        const int64_t *corners = corners_of(set, index);
        int64_t cells = 1;
        for (int d = 0; d < set->ndim; d++) cells = pt_times(cells, corners[set->ndim + d] - corners[d]);
        set->cells = pt_plus(set->cells, cells);
        alike = alike && !memcmp(corners, corners_of(set, 0), 2 * (size_t)set->ndim * sizeof *corners);
    }
    set->leaf_boxes = alike ? set->records.count : LEAF_BOXES;
}

bool pt_box_set_index(pt_box_set *set, pt_error *err) {
    survey(set);
    int64_t count = set->records.count, nodes = 1;
    for (int64_t boxes = count; boxes > set->leaf_boxes; boxes = pt_divide_up(boxes, 2)) nodes = 2 * nodes + 1;
    int64_t *order = pt_list_add(&set->order, count, err);
    if (!order || !pt_list_add(&set->bounds, nodes, err)) return false;
    for (int64_t i = 0; i < count; i++) order[i] = i;
    branch stack[DEEPEST] = {{0, 0, count}};
    for (int depth = count > 0; depth > 0;) {
        branch part = stack[--depth];
        int axis = measure(set, part);
        if (part.end - part.first <= set->leaf_boxes) continue;
        halve(set, part, axis);
        depth = push_halves(stack, depth, part);
    }
    return true;
}

static bool meets(const int64_t *corners, const pt_box *region) {
    for (int d = 0; d < region->ndim; d++)
        if (corners[d] >= region->high[d] || corners[region->ndim + d] <= region->low[d]) return false;
    return true;
}

static int compare_indexes(const void *a, const void *b) {
    return pt_compare(*(const int64_t *)a, *(const int64_t *)b);
}

bool pt_box_set_find(const pt_box_set *set, const pt_box *region, pt_list *found, pt_error *err) {
    const int64_t *order = set->order.entries;
    branch stack[DEEPEST];
    stack[0] = (branch){0, 0, set->records.count};
    found->count = 0;
    bool ascends = true;
    for (int depth = set->records.count > 0; depth > 0;) {
        branch part = stack[--depth];
        if (!meets(bounds_of(set, part.node), region)) continue;
        if (part.end - part.first > set->leaf_boxes) {
            depth = push_halves(stack, depth, part);
            continue;
        }
        for (int64_t i = part.first; i < part.end; i++) {
            if (!meets(corners_of(set, order[i]), region)) continue;
            int64_t *entry = pt_list_add(found, 1, err);
            if (!entry) return false;
            *entry = order[i];
            ascends = ascends && (found->count == 1 || entry[-1] < *entry);
        }
    }
    if (!ascends) pt_list_sort(found, compare_indexes);
    return true;
}

/* Takes `hole` out of each box of a list. */
static bool cut_out(pt_list *boxes, const pt_box *hole, pt_error *err) {
    for (int64_t i = boxes->count - 1; i >= 0; i--) {
        pt_box *all = boxes->entries, rest[2 * PT_MAX_DIMS + 1];
        int count = pt_box_subtract(&all[i], hole, rest);
        all[i] = all[--boxes->count];
        pt_box *added = pt_list_add(boxes, count, err);
        if (!added) return false;
        memcpy(added, rest, (size_t)count * sizeof *rest);
    }
    return true;
}

bool pt_box_set_own_cells(const pt_box_set *set, int rank, pt_box_set *own, int64_t clash[2], pt_error *err) {
    pt_list found = PT_LIST_OF(int64_t, set->records.pool), left = PT_LIST_OF(pt_box, set->records.pool);
    bool ok = true;
    int64_t end = pt_box_set_first_of(set, rank + 1);
    for (int64_t index = pt_box_set_first_of(set, rank); ok && index < end; index++) {
        left.count = 0;
        pt_box *whole = pt_list_add(&left, 1, err), hole;
        if (whole) pt_box_set_get(set, index, whole);
        ok = whole && pt_box_set_find(set, whole, &found, err);
        for (const int64_t *other = found.entries; ok && *other < index && left.count; other++) {
            clash[0] = *other;
            clash[1] = index;
            pt_box_set_get(set, *other, &hole);
            ok = cut_out(&left, &hole, err);
        }
        for (int64_t i = 0; ok && i < left.count; i++)
            ok = pt_box_set_add(own, rank, pt_box_set_record(set, index)[PT_BOX_ORIGIN], (pt_box *)left.entries + i,
                                err);
    }
    pt_list_free(&found);
    pt_list_free(&left);
    return ok;
}
