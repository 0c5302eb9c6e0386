/* Layouts of indices. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/mpi/support.h"

#define UNTOUCHED (-7.0)

/* A rank's part of a mesh, with a buffer of doubles. */
typedef struct {
    int ndim, first_axis, axes;
    int64_t shape[PT_MAX_DIMS];
    int64_t count, *indices;
    pantile_layout *layout;
    double *cells;
} part;

static int64_t mesh_size(const part *p) {
    return pt_product(p->axes, p->shape + p->first_axis);
}

static int64_t inner_cells(const part *p) {
    return pt_product(p->ndim - p->first_axis - p->axes, p->shape + p->first_axis + p->axes);
}

static int64_t buffer_cells(const part *p) {
    return pt_product(p->first_axis, p->shape) * p->count * inner_cells(p);
}

/* The row-major position in the array of one of the buffer's cells, or -1. */
static int64_t position_of(const part *p, int64_t cell) {
    int64_t inner = inner_cells(p), index = p->indices[cell / inner % p->count];
    return index < 0 ? -1 : (cell / inner / p->count * mesh_size(p) + index) * inner + cell % inner;
}

static void make_layout(part *p, pantile_context *io, const char *options) {
    MUST(pantile_layout_indices(io, p->ndim, p->shape, p->first_axis, p->axes, p->count, p->indices, options,
                                &p->layout));
    if (!p->cells && p->count) p->cells = allocate(buffer_cells(p), sizeof *p->cells);
}

static void shuffle(int64_t *values, int64_t count, uint64_t *state) {
    for (int64_t i = count - 1; i > 0; i--) {
        int64_t other = test_between(state, 0, i), value = values[i];
        values[i] = values[other];
        values[other] = value;
    }
}

/* Deals the indices at random and in any order, but none of the multiples of `holes`, unless that is 0. */
static void deal(part *p, int64_t holes) {
    uint64_t state = 1;
    p->indices = allocate(mesh_size(p), sizeof *p->indices);
    for (int64_t index = 0; index < mesh_size(p); index++)
        if (test_between(&state, 0, ranks - 1) == rank && (!holes || index % holes)) p->indices[p->count++] = index;
    shuffle(p->indices, p->count, &state);
}

static void set_cells(const part *p, int64_t offset) {
    for (int64_t i = 0; i < buffer_cells(p); i++)
        p->cells[i] = position_of(p, i) < 0 ? NAN : value_at(offset + position_of(p, i));
}

static void read_cells(const part *p, pantile_array *array) {
    for (int64_t i = 0; i < buffer_cells(p); i++) p->cells[i] = UNTOUCHED;
    MUST(pantile_read(array, p->layout, PANTILE_F64, p->cells));
}

static void check_cells(const part *p, pantile_array *array, int64_t offset) {
    read_cells(p, array);
    for (int64_t i = 0; i < buffer_cells(p); i++)
        if (p->cells[i] != (position_of(p, i) < 0 ? UNTOUCHED : value_at(offset + position_of(p, i)))) EXPECT(false);
}

static void free_part(part *p) {
    pantile_layout_free(&p->layout);
    free(p->indices);
    free(p->cells);
}

/* Two steps in the dataset that TEST_URI names, of a field on all cells and of one on some. */
static void cells_dealt_at_random(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset;
    MUST(pantile_open(io, getenv("TEST_URI"), PANTILE_UPDATE_OR_CREATE, getenv("TEST_OPTIONS"), &dataset));
    part parts[2] = {{2, 1, 1, .shape = {20, 10007}}, {2, 1, 1, .shape = {20, 10007}}};
    pantile_array *arrays[2];
    for (int i = 0; i < 2; i++) {
        deal(&parts[i], 5 * i);
        make_layout(&parts[i], io, NULL);
        if (pantile_find(dataset, i ? "sea" : "air", &arrays[i]) != PANTILE_OK)
            arrays[i] = define(dataset, i ? "sea" : "air", PANTILE_F32, 3, (int64_t[]){0, 20, 10007}, NULL);
    }
    for (int step = 0; step < 2; step++) {
        MUST(pantile_batch_begin(io));
        for (int i = 0; i < 2; i++) {
            set_cells(&parts[i], pantile_array_length(arrays[i], 0) * 20 * 10007);
            MUST(pantile_append(arrays[i], parts[i].layout, PANTILE_F64, parts[i].cells));
        }
        MUST(pantile_batch_end(io));
        MUST(pantile_commit(dataset));
    }
    for (int i = 0; i < 2; i++) {
        pantile_array *first;
        MUST(pantile_select(arrays[i], "0", &first));
        check_cells(&parts[i], first, 0);
        free_part(&parts[i]);
    }
    MUST(pantile_finalize(&io));
}

/* On 8 ranks, as boxes and as indices. Nobody has the block of rank 5. */
static void one_block_unowned(void) {
    const int64_t rows[] = {0, 20, 47, 80, 102}, columns[] = {0, 61, 102};
    pt_box box = {2, {rows[rank / 2], columns[rank % 2]}, {rows[rank / 2 + 1], columns[rank % 2 + 1]}};
    if (rank == 5) box.high[0] = box.low[0];
    part p = {2, 0, 2, {102, 102}, .indices = allocate(pt_box_cells(&box), sizeof(int64_t))};
    int64_t at[PT_MAX_DIMS];
    for (bool more = pt_box_first(&box, at); more; more = pt_box_next(&box, at))
        p.indices[p.count++] = at[0] * 102 + at[1];
    pantile_context *io = start(NULL);
    test_block block = block_of(io, &box);
    make_layout(&p, io, NULL);
    set_cells(&p, 0);
    pantile_dataset *dataset = open_dataset(io, "ocean.zarr", PANTILE_CREATE);
    MUST(pantile_write(define(dataset, "boxes", PANTILE_F64, 2, p.shape, NULL), block.layout, PANTILE_F64, p.cells));
    MUST(pantile_write(define(dataset, "indices", PANTILE_F64, 2, p.shape, NULL), p.layout, PANTILE_F64, p.cells));
    MUST(pantile_commit(dataset));
    block_free(&block);
    free_part(&p);
    MUST(pantile_finalize(&io));
}

/* ---- Random cases, against a model of the array that every rank keeps ---- */

enum { FILL = 9, LONGEST = 40 };

typedef struct {
    uint64_t state;
    part p;
    int *writer; /* for each index, the lowest rank that holds it, or -1 */
    bool appends, one_step;
    int ndim; /* the array's */
    int64_t shape[PT_MAX_DIMS], start[PT_MAX_DIMS], step[PT_MAX_DIMS];
    pantile_type type;
    char options[256], selection[256];
    double *model;
} trial;

static int64_t pick(trial *t, int64_t least, int64_t most) {
    return test_between(&t->state, least, most);
}

#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

static void choose_shapes(trial *t) {
    part *p = &t->p;
    p->ndim = (int)pick(t, 1, 4);
    p->first_axis = (int)pick(t, 0, p->ndim - 1);
    p->axes = (int)pick(t, 1, p->ndim - p->first_axis);
    for (int d = 0; d < p->ndim; d++) p->shape[d] = pick(t, 1, 5);
    p->shape[p->first_axis + pick(t, 0, p->axes - 1)] = 1;
    int64_t *longest = &p->shape[p->first_axis + pick(t, 0, p->axes - 1)];
    *longest = pick(t, 1, pick(t, 0, 1) ? LONGEST : 30000 / pt_product(p->ndim, p->shape));
    t->appends = pick(t, 0, 2) == 0;
    t->one_step = t->appends && pick(t, 0, 1);
    t->ndim = p->ndim + t->one_step;
    int64_t tile[PT_MAX_DIMS] = {0};
    for (int d = 0; d < t->ndim; d++) {
        int64_t length = t->one_step && d == 0 ? 1 : p->shape[d - t->one_step];
        t->step[d] = t->appends || pick(t, 0, 3) ? 1 : pick(t, 2, 3);
        t->start[d] = (t->appends && d > 0) || pick(t, 0, 1) ? 0 : pick(t, 0, length);
        t->shape[d] = t->start[d] + length * t->step[d];
        tile[d] = pick(t, 1 + t->shape[d] / (length > LONGEST ? 24 : 3), t->shape[d] + 1);
        APPEND(t->options, "%s%d", d ? "," : "tile=", (int)tile[d]);
        APPEND(t->selection, "%s%d", d ? "," : "", (int)t->start[d]);
        if (d > 0 || !t->one_step) APPEND(t->selection, "::%d", (int)t->step[d]);
    }
    for (int d = 0; d < t->ndim; d++) APPEND(t->options, "%s%d", d ? "," : " shard=", (int)(tile[d] * pick(t, 1, 3)));
    APPEND(t->options, " fill=%d", FILL);
    t->type = (pantile_type[]){PANTILE_U8, PANTILE_I16, PANTILE_F32, PANTILE_F64}[pick(t, 0, 3)];
}

/* With holes, long gaps, repeats and halos, each or not. */
static void choose_indices(trial *t) {
    part *p = &t->p;
    int64_t size = mesh_size(p), holders = pick(t, 1, ranks), stretch = pick(t, 0, 1) ? size : pick(t, 1024, 3000);
    int64_t holes = pick(t, 0, 1), repeats = pick(t, 0, 1), halos = pick(t, 0, 1), skipped = pick(t, 0, 3) == 0;
    p->indices = allocate(6 * size, sizeof *p->indices);
    t->writer = allocate(size, sizeof *t->writer);
    for (int64_t index = 0; index < size; index++) {
        t->writer[index] = -1;
        if (index / stretch % 2 != skipped || (holes && pick(t, 0, 3) == 0)) continue;
        for (int64_t copies = repeats ? pick(t, 1, 3) : 1; copies > 0; copies--) {
            int holder = (int)pick(t, ranks - holders, ranks - 1);
            bool halo = halos && pick(t, 0, 4) == 0;
            if (t->writer[index] < 0 || holder < t->writer[index]) t->writer[index] = holder;
            if (holder == rank) p->indices[p->count++] = index;
            if (holder == rank && halo) p->indices[p->count++] = -1 - index;
        }
    }
    shuffle(p->indices, p->count, &(uint64_t){t->state});
}

static double *model_cell(const trial *t, int64_t position) {
    int64_t at = t->one_step ? t->start[0] * pt_product(t->ndim - 1, t->shape + 1) : 0;
    for (int64_t d = t->ndim - 1, stride = 1; d >= t->one_step; stride *= t->shape[d--]) {
        at += (t->start[d] + position % t->p.shape[d - t->one_step] * t->step[d]) * stride;
        position /= t->p.shape[d - t->one_step];
    }
    return &t->model[at];
}

static double small_value(int64_t position) {
    return (double)((int64_t)value_at(position) % 251);
}

/* Only the first place of the lowest rank has the right value, and the others have one that cannot be cast. */
static void fill_buffer_and_model(const trial *t) {
    const part *p = &t->p;
    int64_t size = mesh_size(p), inner = inner_cells(p), *first = allocate(size, sizeof *first);
    for (int64_t place = p->count - 1; place >= 0; place--)
        if (p->indices[place] >= 0) first[p->indices[place]] = place;
    for (int64_t i = 0; i < buffer_cells(p); i++) {
        int64_t place = i / inner % p->count, index = p->indices[place];
        bool counts = index >= 0 && t->writer[index] == rank && first[index] == place;
        p->cells[i] = counts ? small_value(position_of(p, i) + 1) : NAN;
    }
    for (int64_t position = 0; position < pt_product(p->ndim, p->shape); position++)
        if (t->writer[position / inner % size] >= 0) *model_cell(t, position) = small_value(position + 1);
    free(first);
}

static void create_array(trial *t, const char *uri) {
    int64_t shape[PT_MAX_DIMS], cells = pt_product(t->ndim, t->shape);
    memcpy(shape, t->shape, sizeof shape);
    if (t->appends) shape[0] = t->start[0];
    t->model = allocate(cells, sizeof *t->model);
    for (int64_t i = 0; i < cells; i++) t->model[i] = i < pt_product(t->ndim, shape) ? small_value(i) : FILL;
    pantile_context *io = start("sync=off");
    pantile_dataset *dataset = open_dataset(io, uri, PANTILE_CREATE);
    MUST(pantile_write(define(dataset, NULL, t->type, t->ndim, shape, t->options), NULL, PANTILE_F64, t->model));
    MUST(pantile_commit(dataset));
    MUST(pantile_finalize(&io));
}

static pantile_status write_and_read(trial *t, pantile_context *io, const char *uri, bool writes) {
    part *p = &t->p;
    pantile_status status = pantile_layout_indices(io, p->ndim, p->shape, p->first_axis, p->axes, p->count, p->indices,
                                                   "overlap=lowest_rank", &p->layout);
    if (status) return status;
    pantile_dataset *dataset = open_dataset(io, uri, writes ? PANTILE_UPDATE : PANTILE_READ);
    pantile_array *array = find(dataset, NULL);
    if (!writes || !t->appends) MUST(pantile_select(array, t->selection, &array));
    if (!writes) return pantile_read(array, p->layout, PANTILE_F64, p->cells);
    status = (t->appends ? pantile_append : pantile_write)(array, p->layout, PANTILE_F64, p->cells);
    return status ? status : pantile_commit(dataset);
}

/* A tight budget is the least that the layout, an append's sweep and the transfer ask for. Returns the passes. */
static double within_budget(trial *t, const char *uri, bool writes) {
    char options[128];
    int64_t extra = (int64_t[]){0, pick(t, 0, 60000), PT_GIB}[pick(t, 0, 2)], least = 32 * PT_KIB;
    for (int refusals = 0;; refusals++) {
        snprintf(options, sizeof options, "sync=off memory=%" PRId64, least + extra);
        pantile_context *io = start(options);
        pantile_status status = write_and_read(t, io, uri, writes);
        double passes = pantile_counter(io, "passes");
        if (status) {
            char *unit;
            EXPECT(status == PANTILE_E_MEMORY && refusals < 2 + (writes && t->appends));
            least = strtoll(strchr(least_budget(), '=') + 1, &unit, 10) * (*unit == 'M' ? PT_MIB : PT_KIB);
        }
        EXPECT(status || pantile_counter(io, "peak_memory") <= (double)(least + extra));
        pantile_finalize(&io);
        if (!status) return passes;
    }
}

static void save_model(const trial *t, int64_t seed) {
    char name[32];
    snprintf(name, sizeof name, "seed%d.model", (int)seed);
    FILE *file = fopen(name, "wb");
    size_t cells = (size_t)pt_product(t->ndim, t->shape);
    EXPECT(file && fwrite(t->model, sizeof *t->model, cells, file) == cells && !fclose(file));
}

static void random_meshes(void) {
    const char *seeds = getenv("TEST_SEEDS");
    char *rest, uri[32];
    int64_t first = strtoll(seeds ? seeds : "", &rest, 10), end = strtoll(rest, NULL, 10), in_passes = 0;
    for (int64_t seed = first; seed < end; seed++) {
        trial t = {.state = (uint64_t)seed};
        part *p = &t.p;
        choose_shapes(&t);
        choose_indices(&t);
        if (rank == 0) fprintf(stderr, "seed %d: %s [%s]\n", (int)seed, t.options, t.selection);
        snprintf(uri, sizeof uri, "seed%d.zarr", (int)seed);
        create_array(&t, uri);
        p->cells = p->count ? allocate(buffer_cells(p), sizeof *p->cells) : NULL;
        fill_buffer_and_model(&t);
        in_passes += within_budget(&t, uri, true) > 1;
        for (int64_t i = 0; i < buffer_cells(p); i++) p->cells[i] = UNTOUCHED;
        within_budget(&t, uri, false);
        for (int64_t i = 0; i < buffer_cells(p); i++)
            if (p->cells[i] != (position_of(p, i) < 0 ? UNTOUCHED : *model_cell(&t, position_of(p, i)))) EXPECT(false);
        if (rank == 0) save_model(&t, seed);
        p->layout = NULL;
        free_part(p);
        free(t.writer);
        free(t.model);
    }
    EXPECT(in_passes > 0);
}

/* ---- Costs and limits ---- */

/* Each router's block is larger than its budget, and its borders lie inside shards. */
static void passes_write_each_shard_once(void) {
    part p = {2, 1, 1, .shape = {8, 200003}};
    pantile_context *io = start("sync=off memory=6MiB");
    deal(&p, 0);
    make_layout(&p, io, NULL);
    set_cells(&p, 0);
    pantile_dataset *dataset;
    MUST(pantile_open(io, "a.zarr", PANTILE_CREATE, getenv("TEST_OPTIONS"), &dataset));
    pantile_array *array = define(dataset, NULL, PANTILE_F64, 2, p.shape, "tile=4,1000 shard=8,7000");
    MUST(pantile_write(array, p.layout, PANTILE_F64, p.cells));
    MUST(pantile_wait(dataset));
    EXPECT(pantile_counter(io, "passes") > 1 && pantile_counter(io, "passes") < 6);
    EXPECT(total(io, "objects_stored") == 29 && total(io, "tiles_decoded") == 0);
    MUST(pantile_commit(dataset));
    check_cells(&p, array, 0);
    EXPECT(pantile_counter(io, "peak_memory") <= 6 * PT_MIB);
    free_part(&p);
    MUST(pantile_finalize(&io));
}

/* The budgets differ, and the boxes have too many tiles to join a pass. */
static void large_batch_with_boxes(void) {
    enum { FIELDS = 6 };
    const int64_t length[] = {6000};
    part p = {2, 0, 1, .shape = {20011, 3}};
    pantile_context *io = start(rank == 1 ? "sync=off memory=2MiB" : "sync=off");
    deal(&p, 0);
    make_layout(&p, io, NULL);
    set_cells(&p, 0);
    test_block slab = slab_of(io, 1, length, 0);
    block_set(&slab, length, 0);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_CREATE);
    pantile_array *line = define(dataset, "line", PANTILE_F64, 1, length, "tile=2 shard=200"), *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        fields[i] = define(dataset, (char[]){(char)('a' + i), 0}, PANTILE_F64, 2, p.shape, "tile=500,3 shard=2000,3");
    MUST(pantile_batch_begin(io));
    for (int i = 0; i < FIELDS; i++) MUST(pantile_write(fields[i], p.layout, PANTILE_F64, p.cells));
    MUST(pantile_write(line, slab.layout, PANTILE_F64, slab.cells));
    MUST(pantile_batch_end(io));
    EXPECT(pantile_counter(io, "passes") > 1 && pantile_counter(io, "passes") < FIELDS);
    EXPECT(rank != 1 || pantile_counter(io, "peak_memory") <= 2 * PT_MIB);
    MUST(pantile_commit(dataset));
    block_free(&slab);
    free_part(&p);
    MUST(pantile_finalize(&io));
}

/* Parts of an upload are written once, and cannot be read. */
static void one_object_in_a_bucket(void) {
    part p = {2, 1, 1, .shape = {40, 60000}};
    pantile_context *io = start(NULL);
    deal(&p, 5);
    make_layout(&p, io, NULL);
    set_cells(&p, 0);
    pantile_dataset *dataset = open_dataset(io, getenv("TEST_URI"), PANTILE_CREATE);
    MUST(pantile_write(define(dataset, NULL, PANTILE_F64, 2, p.shape, NULL), p.layout, PANTILE_F64, p.cells));
    MUST(pantile_commit(dataset));
    free_part(&p);
    MUST(pantile_finalize(&io));
}

static void few_indices_of_a_huge_mesh(void) {
    enum { EACH = 30 };
    part p = {1, 0, 1, {(int64_t)1 << 40}, EACH, .indices = allocate(EACH, sizeof(int64_t))};
    for (int64_t i = 0; i < EACH; i++) p.indices[i] = ((i * ranks + rank) << 33) + i;
    pantile_context *io = start("sync=off memory=8MiB");
    make_layout(&p, io, NULL);
    set_cells(&p, 0);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_F32, 1, p.shape, "tile=1024 shard=4096");
    MUST(pantile_write(array, p.layout, PANTILE_F64, p.cells));
    MUST(pantile_commit(dataset));
    check_cells(&p, array, 0);
    EXPECT(total(io, "tiles_encoded") == EACH * ranks && total(io, "tiles_decoded") == EACH * ranks);
    EXPECT(total(io, "tiles_skipped") <= 2 && pantile_counter(io, "passes") == 2);
    free_part(&p);
    MUST(pantile_finalize(&io));
}

/* Rank 0 holds all, in reverse order. Most of its pages are never touched, and so take no memory. */
static void past_two_gigabytes(void) {
    enum { INDICES = 2100, ROW = 1 << 20, MARKED = 4093 * 16 };
    part p = {2, 0, 1, {INDICES, ROW}, rank ? 0 : INDICES, .indices = allocate(INDICES, sizeof(int64_t))};
    for (int64_t i = 0; i < p.count; i++) p.indices[i] = INDICES - 1 - i;
    uint8_t *cells = allocate(p.count, ROW);
    for (int64_t i = 0; i < p.count * ROW; i += MARKED) cells[i] = (uint8_t)(1 + i % 251);
    pantile_context *io = start("sync=off memory=256MiB");
    MUST(pantile_layout_indices(io, 2, p.shape, 0, 1, p.count, p.indices, NULL, &p.layout));
    pantile_dataset *dataset = open_dataset(io, "large.zarr", PANTILE_CREATE);
    MUST(pantile_write(define(dataset, NULL, PANTILE_U8, 2, p.shape, "tile=1,1048576 shard=32,1048576"), p.layout,
                       PANTILE_U8, cells));
    MUST(pantile_commit(dataset));
    EXPECT(pantile_counter(io, "peak_memory") <= 256 * PT_MIB);
    free(cells);
    free_part(&p);
    MUST(pantile_finalize(&io));
}

/* ---- What else takes a layout ---- */

static void reductions_and_batches_of_reads(void) {
    enum { STEPS = 6, CELLS = 5003 };
    part p = {1, 0, 1, .shape = {CELLS}}, all = {2, 1, 1, .shape = {STEPS, CELLS}};
    pantile_context *io = start("sync=off");
    deal(&p, 7);
    deal(&all, 0);
    make_layout(&p, io, NULL);
    make_layout(&all, io, NULL);
    set_cells(&all, 0);
    pantile_dataset *dataset = open_dataset(io, "a.npy", PANTILE_CREATE);
    pantile_array *array = define(dataset, NULL, PANTILE_I32, 2, (int64_t[]){0, CELLS}, NULL), *sum, *row;
    MUST(pantile_append_boxes(array, all.layout, PANTILE_F64, (const void *[]){all.cells}));
    MUST(pantile_commit(dataset));
    MUST(pantile_reduce(array, "sum", "axis=0", &sum));
    MUST(pantile_select(array, "4", &row));
    float *floats = allocate(p.count, sizeof *floats), *whole = allocate(CELLS, sizeof *whole);
    int32_t *plain = allocate(p.count, sizeof *plain);
    MUST(pantile_batch_begin(io));
    MUST(pantile_read(sum, p.layout, PANTILE_F64, p.cells));
    MUST(pantile_read(row, p.layout, PANTILE_F32, floats));
    MUST(pantile_read(row, NULL, PANTILE_F32, whole));
    MUST(pantile_read_boxes(row, p.layout, PANTILE_I32, (void *[]){plain}));
    MUST(pantile_batch_end(io));
    for (int64_t i = 0; i < p.count; i++) {
        double expected = 0, fourth = value_at(4 * CELLS + p.indices[i]);
        for (int64_t step = 0; step < STEPS; step++) expected += value_at(step * CELLS + p.indices[i]);
        EXPECT(p.cells[i] == expected && floats[i] == fourth && plain[i] == fourth && whole[p.indices[i]] == fourth);
    }
    FAILS(pantile_read(row, p.layout, PANTILE_I8, plain), PANTILE_E_RANGE, "a.npy");
    free(plain);
    free(whole);
    free(floats);
    free_part(&p);
    free_part(&all);
    MUST(pantile_finalize(&io));
}

/* On 3 ranks. */
static void wrong_layouts(void) {
    pantile_context *io = start(NULL);
    pantile_layout *layout;
    const int64_t shape[] = {2, 6}, own[] = {rank, 3 + rank}, wide[] = {INT64_MAX, 6};
#define LAYOUT(...) pantile_layout_indices(io, __VA_ARGS__, NULL, &layout)
    FAILS(LAYOUT(2, shape, 1, 1, 2, (int64_t[]){rank, 4 + rank}), PANTILE_E_ARGUMENT,
          "rank 2: the index 6, at place 1 of the list, is past the end of a mesh of 6");
    FAILS(LAYOUT(2, shape, 1, 2, 2, own), PANTILE_E_ARGUMENT, "cannot number 2 axes from axis 1 of 2");
    FAILS(LAYOUT(2, shape, 0, 0, 2, own), PANTILE_E_ARGUMENT, "cannot number 0 axes");
    FAILS(LAYOUT(17, shape, 0, 1, 2, own), PANTILE_E_ARGUMENT, "0 to 16 dimensions");
    FAILS(LAYOUT(2, NULL, 1, 1, 2, own), PANTILE_E_ARGUMENT, "the shape is NULL");
    FAILS(LAYOUT(2, (int64_t[]){-2, 6}, 1, 1, 2, own), PANTILE_E_ARGUMENT, "the length -2");
    FAILS(LAYOUT(2, wide, 1, 1, 2, own), PANTILE_E_LIMIT, "more cells than any array");
    FAILS(LAYOUT(2, shape, 1, 1, rank - 1, own), PANTILE_E_ARGUMENT, "rank 0: a rank has 0 to 2147483647 indices");
    FAILS(LAYOUT(2, shape, 1, 1, (int64_t)1 << 31, own), PANTILE_E_LIMIT, "not 2147483648");
    FAILS(LAYOUT(2, shape, 1, 1, 2, rank == 1 ? NULL : own), PANTILE_E_ARGUMENT, "rank 1: the list of indices is NULL");
    FAILS(LAYOUT(2, (int64_t[]){2, 6 + rank}, 1, 1, 2, own), PANTILE_E_MISMATCH, "'shape'");
    FAILS(LAYOUT(2, shape, rank % 2, 1, 0, own), PANTILE_E_MISMATCH, "'first_axis'");
    FAILS(LAYOUT(2, shape, 0, 1 + rank % 2, 0, own), PANTILE_E_MISMATCH, "'axes'");
    FAILS(rank ? LAYOUT(2, shape, 1, 1, 2, own) : pantile_layout_box(io, 2, shape, shape, NULL, &layout),
          PANTILE_E_MISMATCH, "not making the same collective call");
    EXPECT(!layout);
    MUST(pantile_finalize(&io));
}

/* On 3 ranks. */
static void wrong_transfers(void) {
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "a.zarr", PANTILE_CREATE);
    const int64_t shape[] = {2, 6}, own[] = {rank, 3 + rank};
    pantile_array *array = define(dataset, NULL, PANTILE_U8, 2, shape, NULL);
    pantile_layout *layout;
    int cells[] = {rank, 3 + rank, 6 + rank, 9 + rank}, back[4];
    MUST(LAYOUT(2, shape, 1, 1, 2, own));
    MUST(pantile_write(array, layout, PANTILE_I32, cells));
    MUST(pantile_commit(dataset));
    FAILS(pantile_write(array, layout, PANTILE_I32, rank == 1 ? NULL : cells), PANTILE_E_ARGUMENT, "buffer is NULL");
    FAILS(pantile_append(array, layout, PANTILE_I32, (int[]){0, 0, 0, 254 + rank}), PANTILE_E_RANGE, "rank 2");
    MUST(pantile_rollback(dataset));

    MUST(LAYOUT(2, (int64_t[]){2, 7}, 1, 1, 2, own));
    FAILS(pantile_read(array, layout, PANTILE_I32, back), PANTILE_E_ARGUMENT, "shape (2, 7) where (2, 6) is needed");
    FAILS(pantile_append(array, layout, PANTILE_I32, cells), PANTILE_E_ARGUMENT, "shape (2, 7) where (2, 6) is needed");
    MUST(LAYOUT(1, shape + 1, 0, 1, 2, own));
    FAILS(pantile_write(array, layout, PANTILE_I32, cells), PANTILE_E_ARGUMENT, "1 dimensions where 2 are needed");

    MUST(LAYOUT(2, shape, 1, 1, 2, (int64_t[]){rank, rank ? 4 : 5}));
    FAILS(pantile_write(array, layout, PANTILE_I32, cells), PANTILE_E_ARGUMENT, "ranks 1 and 2 have the index 4");
    MUST(pantile_read(array, layout, PANTILE_I32, back));
    EXPECT(back[1] == (rank ? 4 : 5) && back[2] == 6 + rank);
    MUST(LAYOUT(2, shape, 1, 1, 2, (int64_t[]){rank, rank == 2 ? 2 : -1}));
    FAILS(pantile_append(array, layout, PANTILE_I32, cells), PANTILE_E_ARGUMENT,
          "two places of rank 2 have the index 2");
    MUST(pantile_rollback(dataset));

    MUST(pantile_layout_indices(io, 1, shape + 1, 0, 1, 2, (int64_t[]){4, 1}, "overlap=replicated", &layout));
    MUST(pantile_append(array, layout, PANTILE_I32, (int[]){40, 10}));
    MUST(LAYOUT(1, shape + 1, 0, 1, 0, NULL));
    MUST(pantile_append(array, layout, PANTILE_I32, NULL));
    MUST(pantile_commit(dataset));
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(cells_dealt_at_random),
                               TEST(one_block_unowned),
                               TEST(random_meshes),
                               TEST(passes_write_each_shard_once),
                               TEST(large_batch_with_boxes),
                               TEST(one_object_in_a_bucket),
                               TEST(few_indices_of_a_huge_mesh),
                               TEST(past_two_gigabytes),
                               TEST(reductions_and_batches_of_reads),
                               TEST(wrong_layouts),
                               TEST(wrong_transfers)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
