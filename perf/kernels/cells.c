/* Shuffles, byte swaps, casts and a transposition. */
#include "lib/cells/cells.h"

#include "measure.h"

enum { CELLS = 4096, SIDE = 32, AREA = SIDE * SIDE, WIDEST = 8 };

static _Alignas(4096) uint8_t from[CELLS * WIDEST], to[CELLS * WIDEST];

static void point_at_planes(uint8_t **planes, uint8_t *bytes, int width) {
    for (int byte = 0; byte < width; byte++) planes[byte] = bytes + byte * CELLS;
}

static bool is_shuffled(const uint8_t *planes, const uint8_t *cells, int width) {
    bool right = true;
    for (int i = 0; i < CELLS * width; i++) right &= cells[i] == planes[i % width * CELLS + i / width];
    return right;
}

static void move_bytes(int width) {
    uint8_t *planes[WIDEST];
    point_at_planes(planes, memset(to, 0, sizeof to), width);
    start_counting("shuffle %d bytes", width);
    kernels->shuffle(planes, 0, from, CELLS, width);
    stop_counting();
    verdict(is_shuffled(to, from, width));

    point_at_planes(planes, from, width);
    start_counting("unshuffle %d bytes", width);
    kernels->unshuffle(to, planes, 0, CELLS, width);
    stop_counting();
    verdict(is_shuffled(from, to, width));

    start_counting("swap %d bytes", width);
    kernels->swap(to, from, CELLS, width);
    stop_counting();
    bool right = true;
    for (int i = 0; i < CELLS * width; i++) right &= to[i] == from[i ^ (width - 1)];
    verdict(right);
}

static void copy(pt_type target_type, pt_type source_type, bool transposed) {
    static const pt_box box = {2, .high = {SIDE, SIDE}};
    static double values[AREA], got[AREA];
    for (int i = 0; i < AREA; i++) values[i] = (double)(1 + draw(200));
    require(pt_convert(from, source_type, values, PT_F64, AREA, &error));
    pt_region target, source;
    pt_region_packed(&target, target_type, memset(to, 0, sizeof to), &box);
    pt_region_packed(&source, source_type, from, &box);
    if (transposed) source.stride[0] = 1, source.stride[1] = SIDE;
    start_counting("%s %s to %s", transposed ? "transpose" : "cast", pt_type_name(source_type),
                   pt_type_name(target_type));
    bool right = pt_region_copy(kernels, &target, &source, &box, &error);
    stop_counting();
    pt_widen_real(got, to, target_type, 0, AREA);
    for (int i = 0; i < AREA; i++) right &= got[i] == values[transposed ? i % SIDE * SIDE + i / SIDE : i];
    verdict(right);
}

void run_family(void) {
    for (int i = 0; i < CELLS * WIDEST; i++) from[i] = (uint8_t)draw(256);
    for (int width = 2; width <= WIDEST; width *= 2) move_bytes(width);
    const pt_type casts[][2] = {{PT_F64, PT_F32}, {PT_F32, PT_F64}, {PT_I16, PT_F32},
                                {PT_F32, PT_I32}, {PT_I64, PT_I32}, {PT_F16, PT_F32}};
    for (int i = 0; i < PT_COUNT(casts); i++) copy(casts[i][1], casts[i][0], false);
    copy(PT_F32, PT_F32, true);
}
