#include "lib/cells/cells.h"

#include "lib/cells/runs.h"

enum { PREFETCH_RUNS = 4, PREFETCH_BYTES = 1024 };

void pt_region_packed(pt_region *region, pt_type type, void *data, const pt_box *box) {
    region->cells = (pt_cells){type, .data = data};
    region->offset = 0;
    int64_t stride = 1;
    for (int d = box->ndim - 1; d >= 0; d--) {
        region->stride[d] = stride;
        stride *= box->high[d] - box->low[d];
    }
}

#define MOVE_EACH(width)                                                                                               \
    for (int64_t i = 0; i < count; i++) memcpy(to + i * to_stride * (width), from + i * from_stride * (width), width); \
    break

static void move_spaced(uint8_t *to, int64_t to_stride, const uint8_t *from, int64_t from_stride, int64_t count,
                        int width) {
    switch (width) {
    case 1: MOVE_EACH(1);
    case 2: MOVE_EACH(2);
    case 4: MOVE_EACH(4);
    case 8: MOVE_EACH(8);
    default: MOVE_EACH(16);
    }
}

static void move_spaced_planes(uint8_t *const *planes, int64_t at, int64_t stride, uint8_t *plain, int64_t count,
                               int width, bool to_planes) {
    for (int byte = 0; byte < width; byte++) {
        if (to_planes)
            move_spaced(planes[byte] + at, stride, plain + byte, width, count, 1);
        else
            move_spaced(plain + byte, width, planes[byte] + at, stride, count, 1);
    }
}

/* Moves cells between adjacent ones and byte planes, a block at a time. */
static void move_planes(const pt_kernels *kernels, const pt_cells *cells, int64_t at, int64_t stride, uint8_t *plain,
                        int64_t count, bool to_planes) {
    int width = pt_type_size(cells->type);
    while (count > 0) {
        int64_t block = at < cells->block_cells ? 0 : at / cells->block_cells, inside = at - block * cells->block_cells;
        int64_t left = cells->block_cells - inside;
        int64_t some = pt_min(count, stride == 1 ? left : pt_divide_up(left, stride));
        uint8_t *const *planes = cells->planes + block * width;
        if (stride != 1)
            move_spaced_planes(planes, inside, stride, plain, some, width, to_planes);
        else if (to_planes)
            kernels->shuffle(planes, inside, plain, some, width);
        else
            kernels->unshuffle(plain, planes, inside, some, width);
        at += some * stride;
        plain += some * width;
        count -= some;
    }
}

static bool is_adjacent(const pt_cells *cells, int64_t stride) {
    return !cells->planes && !cells->constant && stride == 1;
}

static uint8_t *address_of(const pt_cells *cells, int64_t at) {
    return cells->data + at * pt_type_size(cells->type);
}

void pt_cells_gather(const pt_kernels *kernels, const pt_cells *cells, int64_t at, int64_t stride, int64_t count,
                     uint8_t *plain) {
    int width = pt_type_size(cells->type);
    if (cells->planes)
        move_planes(kernels, cells, at, stride, plain, count, false);
    else if (cells->constant)
        move_spaced(plain, 1, cells->data, 0, count, width);
    else if (stride == 1)
        memcpy(plain, cells->data + at * width, (size_t)(count * width));
    else
        move_spaced(plain, 1, cells->data + at * width, stride, count, width);
}

static void scatter(const pt_kernels *kernels, const pt_cells *cells, int64_t at, int64_t stride, int64_t count,
                    const uint8_t *plain) {
    int width = pt_type_size(cells->type);
    if (cells->planes)
        move_planes(kernels, cells, at, stride, (uint8_t *)plain, count, true);
    else if (stride == 1)
        memcpy(cells->data + at * width, plain, (size_t)(count * width));
    else
        move_spaced(cells->data + at * width, stride, plain, 1, count, width);
}

const uint8_t *pt_cells_load(const pt_kernels *kernels, const pt_cells *cells, int64_t at, int64_t stride,
                             int64_t count, pt_strip_buffer *buffer) {
    if (is_adjacent(cells, stride)) return address_of(cells, at);
    pt_cells_gather(kernels, cells, at, stride, count, buffer->bytes);
    return buffer->bytes;
}

typedef struct {
    const pt_cells *cells;
    int64_t at, stride;
} run_side;

static bool copy_by_strips(const pt_kernels *kernels, run_side to, run_side from, int64_t count, pt_error *err) {
    pt_strip_buffer loaded, cast;
    for (int64_t done = 0; done < count; done += PT_STRIP) {
        int64_t some = pt_min(PT_STRIP, count - done);
        const uint8_t *cells =
            pt_cells_load(kernels, from.cells, from.at + done * from.stride, from.stride, some, &loaded);
        if (to.cells->type != from.cells->type) {
            if (!pt_convert(cast.bytes, to.cells->type, cells, from.cells->type, some, err)) return false;
            cells = cast.bytes;
        }
        if (to.cells->rounding) {
            uint8_t *rounded = cells == cast.bytes ? loaded.bytes : cast.bytes;
            pt_round(to.cells->rounding, to.cells->type, rounded, cells, some);
            cells = rounded;
        }
        scatter(kernels, to.cells, to.at + done * to.stride, to.stride, some, cells);
    }
    return true;
}

static bool copy_run(const pt_kernels *kernels, run_side to, run_side from, int64_t count, pt_error *err) {
    bool from_adjacent = is_adjacent(from.cells, from.stride);
    if (to.cells->type != from.cells->type || to.cells->rounding ||
        (!from_adjacent && !is_adjacent(to.cells, to.stride)))
        return copy_by_strips(kernels, to, from, count, err);
    if (from_adjacent)
        scatter(kernels, to.cells, to.at, to.stride, count, address_of(from.cells, from.at));
    else
        pt_cells_gather(kernels, from.cells, from.at, from.stride, count, address_of(to.cells, to.at));
    return true;
}

/* A tile's rows are short and far apart in the caller's array, which defeats the processor's own prefetcher. */
static void prefetch_run(run_side side, int64_t count) {
    if (!is_adjacent(side.cells, side.stride)) return;
    const uint8_t *cells = address_of(side.cells, side.at);
    int64_t bytes = pt_min(PREFETCH_BYTES, count * pt_type_size(side.cells->type));
    for (int64_t at = 0; at < bytes; at += PT_CACHE_LINE) __builtin_prefetch(cells + at);
    __builtin_prefetch(cells + bytes - 1);
}

bool pt_region_copy(const pt_kernels *kernels, const pt_region *target, const pt_region *source, const pt_box *box,
                    pt_error *err) {
    /* Runs follow the side in planes, where a gap between cells costs most. */
    int from = source->cells.planes ? 0 : 1, to = 1 - from;
    const pt_region *sides[2];
    sides[from] = source;
    sides[to] = target;
    pt_walk walk = {.at = {sides[0]->offset, sides[1]->offset}};
    for (int d = 0; d < box->ndim; d++)
        pt_walk_add(&walk, box->high[d] - box->low[d], sides[0]->stride[d], sides[1]->stride[d]);
    pt_axis run = pt_walk_take_run(&walk);

    pt_walk ahead = walk;
    for (int i = 0; i < PREFETCH_RUNS; i++) pt_walk_next(&ahead);
    do {
        prefetch_run((run_side){&sides[1]->cells, ahead.at[1], run.stride[1]}, run.length);
        pt_walk_next(&ahead);
        if (!copy_run(kernels, (run_side){&target->cells, walk.at[to], run.stride[to]},
                      (run_side){&source->cells, walk.at[from], run.stride[from]}, run.length, err))
            return false;
    } while (pt_walk_next(&walk));
    return true;
}

void pt_cells_fill(const pt_cells *cells, int64_t count, const pt_value *value) {
    int width = pt_type_size(cells->type);
    if (!cells->planes) {
        move_spaced(cells->data, 1, value->bytes, 0, count, width);
        return;
    }
    uint8_t *const *plane = cells->planes;
    for (int64_t done = 0; done < count; done += cells->block_cells)
        for (int byte = 0; byte < width; byte++)
            memset(*plane++, value->bytes[byte], (size_t)pt_min(cells->block_cells, count - done));
}

static bool repeats(const uint8_t *bytes, int64_t size, const uint8_t *pattern, int width) {
    return !memcmp(bytes, pattern, (size_t)width) && !memcmp(bytes, bytes + width, (size_t)(size - width));
}

bool pt_cells_all_equal(const pt_cells *cells, int64_t count, const pt_value *value) {
    int width = pt_type_size(cells->type);
    if (!cells->planes) return repeats(cells->data, count * width, value->bytes, width);
    uint8_t *const *plane = cells->planes;
    for (int64_t done = 0; done < count; done += cells->block_cells)
        for (int byte = 0; byte < width; byte++)
            if (!repeats(*plane++, pt_min(cells->block_cells, count - done), &value->bytes[byte], 1)) return false;
    return true;
}
