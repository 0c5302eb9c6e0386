/* The layouts that simulation codes bring. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/mpi/support.h"

static void write_rows(pantile_context *io, const char *uri, const int64_t rows[4]) {
    const int64_t shape[] = {300, 100};
    pt_box box = {2, .high = {0, 100}};
    for (int r = 0; r <= rank; r++) box.high[0] = (box.low[0] = box.high[0]) + rows[r];
    test_block own = block_of(io, &box);
    block_set(&own, shape, 0);
    pantile_dataset *dataset = open_dataset(io, uri, PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_F32, 2, shape, "tile=64,64"), *sums;
    MUST(pantile_write(array, own.layout, PANTILE_F64, own.cells));
    MUST(pantile_commit(dataset));
    block_check(&own, array, shape, 0);

    test_block result = block_of(io, &(pt_box){1, {box.low[0]}, {box.high[0]}});
    MUST(pantile_reduce(array, "sum", "axis=1", &sums));
    MUST(pantile_read(sums, result.layout, PANTILE_F64, result.cells));
    for (int64_t row = box.low[0]; row < box.high[0]; row++) {
        double sum = 0;
        for (int64_t i = 0; i < 100; i++) sum += value_at(100 * row + i);
        EXPECT(result.cells[row - box.low[0]] == sum);
    }
    block_free(&result);
    block_free(&own);
}

static void ranks_without_cells(void) {
    pantile_context *io = start(NULL);
    write_rows(io, "last_empty.zarr", (int64_t[]){100, 100, 100, 0});
    write_rows(io, "first_empty.zarr", (int64_t[]){0, 100, 100, 100});
    write_rows(io, "all_empty.zarr", (int64_t[]){0, 0, 0, 0});
    MUST(pantile_finalize(&io));
}

static void several_boxes_a_rank(void) {
    const int64_t shape[] = {64, 64, 192}, starts[] = {0, 0, 0, 0, 0, 128, 0, 0, 64},
                  counts[] = {64, 64, 64, 64, 64, 64};
    int64_t boxes = rank == 0 ? 2 : rank == 1;
    const int64_t *own = rank == 1 ? starts + 6 : starts;
    pantile_context *io = start(NULL);
    test_block cubes[2] = {0};
    void *cells[2] = {NULL, NULL};
    for (int64_t i = 0; i < boxes; i++) {
        cubes[i].box = (pt_box){3, {0, 0, own[3 * i + 2]}, {64, 64, own[3 * i + 2] + 64}};
        cells[i] = cubes[i].cells = allocate(pt_box_cells(&cubes[i].box), sizeof(double));
        block_set(&cubes[i], shape, 0);
    }
    pantile_layout *layout;
    MUST(pantile_layout_boxes(io, 3, boxes, own, counts, NULL, NULL, &layout));
    pantile_dataset *dataset = open_dataset(io, "cubes.zarr", PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_F64, 3, shape, NULL);
    MUST(pantile_write_boxes(array, layout, PANTILE_F64, (const void *const *)cells));
    MUST(pantile_commit(dataset));
    for (int64_t i = 0; i < boxes; i++) cubes[i].cells[0] = -1;
    MUST(pantile_read_boxes(array, layout, PANTILE_F64, cells));
    for (int64_t i = 0; i < boxes; i++) {
        EXPECT(cubes[i].cells[0] == value_at(own[3 * i + 2]));
        free(cells[i]);
    }
    MUST(pantile_finalize(&io));
}

static void casts(void) {
    enum { EACH = 1000 };
    const int64_t shape[] = {(int64_t)EACH * ranks};
    int64_t whole[EACH];
    double real[EACH];
    for (int i = 0; i < EACH; i++) real[i] = (double)(whole[i] = (int64_t)value_at(rank * EACH + i) - 500000) / 7;
    pantile_context *io = start(NULL);
    test_block own = slab_of(io, 1, shape, 0);
    pantile_dataset *dataset = open_dataset(io, "casts.zarr", PANTILE_CREATE);
    pantile_array *narrow = define(dataset, "whole", PANTILE_I32, 1, shape, "tile=300");
    MUST(pantile_write(narrow, own.layout, PANTILE_I64, whole));
    MUST(pantile_write(define(dataset, "real", PANTILE_F32, 1, shape, NULL), own.layout, PANTILE_F64, real));
    MUST(pantile_commit(dataset));

    if (rank == 1) whole[500] = (int64_t)1 << 31;
    FAILS(pantile_write(narrow, own.layout, PANTILE_I64, whole), PANTILE_E_RANGE,
          "the value 2147483648 is out of range for int32");
    MUST(pantile_rollback(dataset));
    FAILS(pantile_read(narrow, own.layout, PANTILE_I8, whole), PANTILE_E_RANGE, "out of range for int8");
    FAILS(pantile_write(narrow, own.layout, PANTILE_C64, real), PANTILE_E_ARGUMENT, "imaginary");
    block_free(&own);
    MUST(pantile_finalize(&io));
}

static void past_two_gigabytes(void) {
    const int64_t length = ((int64_t)1 << 31) + 12345, own = rank == 0 ? length : 0;
    pantile_context *io = start(NULL);
    uint8_t *cells = allocate(own, 1);
    for (int64_t i = 0; i < own; i += 4093) cells[i] = (uint8_t)(1 + i % 251);
    pantile_layout *layout;
    MUST(pantile_layout_box(io, 1, (int64_t[]){0}, &own, NULL, &layout));
    pantile_dataset *dataset = open_dataset(io, "large.zarr", PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_U8, 1, &length, NULL);
    MUST(pantile_write(array, layout, PANTILE_U8, cells));
    MUST(pantile_commit(dataset));
    for (int64_t i = 0; i < own; i += 4093) cells[i] = 0;
    MUST(pantile_read(array, layout, PANTILE_U8, cells));
    int64_t wrong = 0;
    for (int64_t i = 0; i < own; i += 4093) wrong += cells[i] != 1 + i % 251;
    EXPECT(wrong == 0);
    free(cells);
    MUST(pantile_finalize(&io));
}

static void huge_indices(void) {
    const int64_t length = (int64_t)1 << 33, first = ((int64_t)1 << (31 + rank)) - 50, count = 100;
    uint8_t cells[100], back[100];
    for (int i = 0; i < count; i++) cells[i] = (uint8_t)(1 + i + 100 * rank);
    pantile_context *io = start(NULL);
    pantile_layout *layout;
    MUST(pantile_layout_box(io, 1, &first, &count, NULL, &layout));
    pantile_dataset *dataset = open_dataset(io, "sparse.zarr", PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_U8, 1, &length, NULL);
    MUST(pantile_write(array, layout, PANTILE_U8, cells));
    MUST(pantile_commit(dataset));
    MUST(pantile_read(array, layout, PANTILE_U8, back));
    EXPECT(!memcmp(cells, back, sizeof back));
    MUST(pantile_finalize(&io));
}

static void tiles_dealt_in_turn(void) {
    const int64_t shape[] = {100, 100, 100}, tile_cells = 15625;
    int64_t starts[64][3], counts[64][3], boxes = 0;
    double *cells = allocate(64 * tile_cells, sizeof *cells);
    for (int64_t tile = rank; tile < 64; tile += ranks, boxes++) {
        test_block block = {.box = {.ndim = 3}, .cells = cells + boxes * tile_cells};
        for (int d = 0; d < 3; d++) {
            block.box.low[d] = starts[boxes][d] = 25 * (tile >> (4 - 2 * d) & 3);
            block.box.high[d] = block.box.low[d] + (counts[boxes][d] = 25);
        }
        block_set(&block, shape, 0);
    }
    pantile_context *io = start(NULL);
    pantile_layout *layout;
    MUST(pantile_layout_boxes(io, 3, boxes, starts[0], counts[0], NULL, NULL, &layout));
    pantile_dataset *dataset = open_dataset(io, "dealt.zarr", PANTILE_CREATE);
    MUST(pantile_write(define(dataset, NULL, PANTILE_F64, 3, shape, "tile=25,25,25 shard=50,50,50"), layout,
                       PANTILE_F64, cells));
    EXPECT(total(io, "objects_stored") == 8 && total(io, "bytes_fetched") == 0);
    EXPECT(pantile_counter(io, "tiles_encoded") == (double)boxes && total(io, "pieces_sent") == 0);
    MUST(pantile_commit(dataset));
    free(cells);
    MUST(pantile_finalize(&io));
}

/* Sets a (36, 36, 68) buffer with a halo of NaN, or counts its cells that are otherwise. */
static int64_t visit_padded(double *cells, const int64_t *first, bool sets) {
    pt_box padded = {3, {first[0] - 2, first[1] - 2, -2}, {first[0] + 34, first[1] + 34, 66}};
    int64_t at[3], wrong = 0;
    for (bool more = pt_box_first(&padded, at); more; more = pt_box_next(&padded, at), cells++) {
        bool inside = true;
        for (int d = 0; d < 3; d++) inside = inside && at[d] >= padded.low[d] + 2 && at[d] < padded.high[d] - 2;
        double value = inside ? value_at((at[0] * 64 + at[1]) * 64 + at[2]) : NAN;
        if (sets) *cells = value;
        wrong += inside ? *cells != value : !isnan(*cells);
    }
    return wrong;
}

static void halos(void) {
    static const char *const codecs[] = {"",
                                         "codec=none",
                                         "codec=gzip",
                                         "codec=lz4",
                                         "shuffle=none",
                                         "shuffle=bit",
                                         "codec=blosc:zlib:3",
                                         "endian=big order=2,0,1"};
    const int64_t shape[] = {64, 64, 64}, first[] = {32 * (int64_t)(rank / 2), 32 * (int64_t)(rank % 2), 0},
                  size = (int64_t)36 * 36 * 68;
    double *cells = allocate(size, sizeof *cells);
    pantile_context *io = start(NULL);
    pantile_layout *layout;
    MUST(pantile_layout_box(io, 3, first, (int64_t[]){32, 32, 64}, (int64_t[]){2, 2, 2, 2, 2, 2}, &layout));
    pantile_dataset *dataset = open_dataset(io, "halos.zarr", PANTILE_CREATE);
    for (int i = 0; i < PT_COUNT(codecs); i++) {
        pantile_array *array = define(dataset, (char[]){'v', (char)('0' + i), '\0'}, PANTILE_F64, 3, shape, codecs[i]);
        visit_padded(cells, first, true);
        MUST(pantile_write(array, layout, PANTILE_F64, cells));
        for (int64_t at = 0; at < size; at++) cells[at] = NAN;
        MUST(pantile_read(array, layout, PANTILE_F64, cells));
        EXPECT(visit_padded(cells, first, false) == 0);
    }
    MUST(pantile_commit(dataset));
    free(cells);
    MUST(pantile_finalize(&io));
}

/* As on a staggered grid, where neighbours both hold the face between them. */
static void overlapping_writes(void) {
    const int64_t length = 10 * (int64_t)ranks + 1, first = 10 * (int64_t)rank, count = 11;
    int32_t cells[11], all[128];
    for (int i = 0; i < count; i++) cells[i] = rank;
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "faces.zarr", PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_I32, 1, &length, "tile=4 fill=-1");
    MUST(pantile_commit(dataset));
    pantile_layout *layout;
    MUST(pantile_layout_box(io, 1, &first, &count, NULL, &layout));
    FAILS(pantile_write(array, layout, PANTILE_I32, cells), PANTILE_E_ARGUMENT,
          "boxes of ranks 0 and 1 overlap at cell (10)");
    EXPECT(reduced(array, "max", NULL) == -1);
    MUST(pantile_rollback(dataset));
    MUST(pantile_layout_boxes(io, 1, 1, &first, &count, NULL, "overlap=lowest_rank", &layout));
    MUST(pantile_write(array, layout, PANTILE_I32, cells));
    MUST(pantile_read(array, NULL, PANTILE_I32, all));
    for (int i = 1; i < length; i++) EXPECT(all[i] == (i - 1) / 10);
    MUST(pantile_finalize(&io));
}

static void replicated_work_is_shared(void) {
    const int64_t shape[] = {256, 256};
    pantile_context *io = start(NULL);
    test_block all = block_of(io, &(pt_box){2, .high = {256, 256}});
    block_set(&all, shape, 0);
    pantile_dataset *dataset = open_dataset(io, "replicated.zarr", PANTILE_CREATE);
    MUST(pantile_write(define(dataset, NULL, PANTILE_F64, 2, shape, "tile=32,32"), NULL, PANTILE_F64, all.cells));
    EXPECT(pantile_counter(io, "tiles_encoded") * ranks == 64 && total(io, "pieces_sent") == 0);
    MUST(pantile_commit(dataset));
    block_free(&all);
    MUST(pantile_finalize(&io));
}

/* More messages between two ranks than there are tags. */
static void very_many_split_tiles(void) {
    const int64_t shape[] = {100000, 2};
    pantile_context *io = start("exchange=decoded");
    test_block own = slab_of(io, 2, shape, 1);
    block_set(&own, shape, 0);
    pantile_dataset *dataset = open_dataset(io, "many.zarr", PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_F32, 2, shape, "tile=1,2 shard=50000,2 codec=none");
    MUST(pantile_write(array, own.layout, PANTILE_F64, own.cells));
    MUST(pantile_commit(dataset));
    block_check(&own, array, shape, 0);
    EXPECT(pantile_counter(io, "messages") > 64000);
    block_free(&own);
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(ranks_without_cells),
                               TEST(several_boxes_a_rank),
                               TEST(casts),
                               TEST(past_two_gigabytes),
                               TEST(huge_indices),
                               TEST(tiles_dealt_in_turn),
                               TEST(halos),
                               TEST(overlapping_writes),
                               TEST(replicated_work_is_shared),
                               TEST(very_many_split_tiles)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
