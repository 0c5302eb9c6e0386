/* A seeded property test. All ranks draw the same random arrays and operations, and keep a model of the array that
 * every result must match. Each seed leaves its dataset and its model, for an independent reader to compare. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/base/type.h"
#include "tests/mpi/support.h"

enum { MOST_DIMS = 4, MOST_BOXES = 24, OPERATIONS = 10, UNTOUCHED = 111, MOST_CELLS = 1 << 18 };

typedef struct {
    int ndim;
    int64_t shape[MOST_DIMS];
    double cells[MOST_CELLS];
} model;

/* Part of the model: where each of its cells lies there. */
typedef struct {
    pantile_array *array;
    pt_box box;
    int64_t offset, stride[MOST_DIMS];
} selection;

typedef struct {
    int count, owner[MOST_BOXES];
    pt_box box[MOST_BOXES];
    int64_t halo[2 * MOST_DIMS], cells; /* of this rank's buffer */
    pantile_layout *layout;
} spread;

static uint64_t state;
static model now, before;
static char uri[64];
static bool is_npy, is_tiledb;
static double fill;
static pantile_context *io;
static pantile_dataset *dataset;

static int64_t draw(int64_t least, int64_t most) {
    return test_between(&state, least, most);
}

#define PICK(...) ((const char *[]){__VA_ARGS__})[draw(0, PT_COUNT(((const char *[]){__VA_ARGS__})) - 1)]

static pantile_type draw_type(void) {
    return (pantile_type)draw(PANTILE_I8, PANTILE_F64);
}

/* Budgets differ between ranks. */
static void open_session(const char *memory) {
    uint64_t own = test_random(&state) + (uint64_t)rank;
    char options[256];
    snprintf(options, sizeof options, "compute_threads=%d io_threads=%d simd=%d exchange=%s sync=off %s",
             (int)test_between(&own, 1, 3), (int)test_between(&own, 0, 2), (int)test_between(&own, 0, 1),
             PICK("auto", "compressed", "decoded"), memory);
    pt_text_append(options, sizeof options, " writers_per_node=%s background_threads=%d",
                   PICK("auto", "auto", "1", "2"), (int)test_between(&own, 1, 2));
    pt_text_append(options, sizeof options, " align=%s", PICK("1", "1000", "64KiB"));
    io = start(options);
    MUST(pantile_open(io, uri, PANTILE_UPDATE_OR_CREATE, PICK("", "background=on"), &dataset));
}

static void draw_storage(int ndim, const int64_t *shape, char *options, size_t size) {
    char tile[64] = "", shard[64] = "", order[64] = "";
    for (int d = 0, first = (int)draw(0, 3); d < ndim; d++) {
        int64_t length = draw(1 + shape[d] / 8, shape[d] + 2);
        pt_text_append(tile, sizeof tile, "%" PRId64 ",", length);
        pt_text_append(shard, sizeof shard, "%" PRId64 ",", length * draw(1, 4));
        pt_text_append(order, sizeof order, "%d,", (d + first) % ndim);
    }
    *options = '\0';
    if (ndim)
        pt_text_append(options, size, "tile=%s shard=%s order=%s ", tile, PICK(shard, shard, "none", "auto"),
                       PICK("auto", "auto", order));
    pt_text_append(options, size, "%s checksum=%s endian=%s",
                   PICK("", "", "codec=none", "codec=gzip", "codec=lz4", "codec=zstd:3 shuffle=none", "shuffle=bit"),
                   PICK("on", "off"), PICK("little", "little", "little", "big"));
}

static void draw_tiledb_storage(int ndim, const int64_t *shape, char *options, size_t size) {
    char tile[64] = "", reversed[64] = "";
    for (int d = 0; d < ndim; d++) {
        pt_text_append(tile, sizeof tile, "%" PRId64 ",", draw(1 + shape[d] / 8, pt_max(1, shape[d])));
        pt_text_append(reversed, sizeof reversed, "%d,", ndim - 1 - d);
    }
    *options = '\0';
    pt_text_append(options, size, "tile=%s order=%s %s", tile, PICK("auto", "auto", reversed),
                   PICK("", "", "codec=none", "codec=gzip", "codec=zstd:3 shuffle=none"));
}

static pantile_array *the_array(void) {
    return find(dataset, is_tiledb ? "v" : NULL);
}

static selection draw_selection(void) {
    selection s = {the_array(), .offset = 0};
    char text[128] = "";
    bool whole = draw(0, 2) == 0;
    for (int d = 0; d < now.ndim; d++) {
        int64_t length = now.shape[d], stride = pt_product(now.ndim - d - 1, now.shape + d + 1);
        int64_t first = whole ? 0 : draw(0, length / 2), end = whole ? length : draw(pt_min(length, first + 1), length);
        int64_t step = whole || draw(0, 2) ? 1 : draw(2, 7);
        s.offset += first * stride;
        if (!whole && first < length && draw(0, 5) == 0) {
            pt_text_append(text, sizeof text, "%" PRId64 ",", first - draw(0, 1) * length);
            continue;
        }
        pt_text_append(text, sizeof text, "%" PRId64 ":%" PRId64 ":%" PRId64 ",", first, end, step);
        s.stride[s.box.ndim] = stride * step;
        s.box.high[s.box.ndim++] = pt_divide_up(end - first, step);
    }
    if (!whole) MUST(pantile_select(s.array, text, &s.array));
    return s;
}

static double *cell_of(const selection *s, const int64_t *at) {
    int64_t position = s->offset;
    for (int d = 0; d < s->box.ndim; d++) position += at[d] * s->stride[d];
    return &now.cells[position];
}

/* Splits a box at random and deals the parts, with holes where `partial`, and widened where they may `overlap`. */
static void draw_boxes(spread *s, const pt_box *whole, bool partial, bool overlap) {
    *s = (spread){.count = 1, .box = {*whole}};
    for (int64_t cuts = whole->ndim ? draw(0, MOST_BOXES - 1) : 0; cuts > 0; cuts--) {
        pt_box *old = &s->box[draw(0, s->count - 1)], *added = &s->box[s->count++];
        int64_t d = draw(0, whole->ndim - 1);
        *added = *old;
        old->high[d] = added->low[d] = draw(old->low[d], old->high[d]);
    }
    for (int i = 0; i < s->count; i++) {
        s->owner[i] = partial && draw(0, 4) == 0 ? -1 : (int)draw(0, ranks - 1);
        for (int d = 0; overlap && d < whole->ndim; d++) {
            s->box[i].low[d] = pt_max(0, s->box[i].low[d] - draw(0, 9));
            s->box[i].high[d] = pt_min(whole->high[d], s->box[i].high[d] + draw(0, 9));
        }
    }
    for (int i = 0, with_halo = (int)draw(0, 1); i < 2 * whole->ndim; i++) s->halo[i] = with_halo * draw(0, 2);
}

static pt_box with_halo(const spread *s, int i) {
    pt_box padded = s->box[i];
    for (int64_t d = 0; d < padded.ndim; d++) {
        padded.low[d] -= s->halo[2 * d];
        padded.high[d] += s->halo[2 * d + 1];
    }
    return padded;
}

static void make_layout(spread *s, const char *options) {
    int64_t starts[MOST_BOXES * MOST_DIMS], counts[MOST_BOXES * MOST_DIMS], own = 0, ndim = s->box->ndim;
    for (int i = 0; i < s->count; i++) {
        if (s->owner[i] != rank) continue;
        pt_box padded = with_halo(s, i);
        s->cells += pt_box_cells(&padded);
        memcpy(starts + own * ndim, s->box[i].low, (size_t)ndim * sizeof *starts);
        pt_box_extent(&s->box[i], counts + own++ * ndim);
    }
    MUST(pantile_layout_boxes(io, (int32_t)ndim, own, starts, counts, s->halo, options, &s->layout));
}

/* The values that a rank's buffer has where each box is filled from `source`, and its halo is untouched. */
static double *buffer_from(const spread *s, double (*source)(const void *, int box, const int64_t *at),
                           const void *context) {
    double *buffer = allocate(s->cells, sizeof *buffer), *cell = buffer;
    for (int i = 0; i < s->count; i++) {
        pt_box padded = with_halo(s, i), point;
        int64_t at[PT_MAX_DIMS];
        for (bool more = s->owner[i] == rank && pt_box_first(&padded, at); more; more = pt_box_next(&padded, at)) {
            point = padded;
            for (int d = 0; d < padded.ndim; d++) point.high[d] = (point.low[d] = at[d]) + 1;
            *cell++ = pt_box_contains(&s->box[i], &point) ? source(context, i, at) : UNTOUCHED;
        }
    }
    return buffer;
}

static void *cast(const double *values, int64_t count, pantile_type type) {
    void *cells = allocate(count, pantile_type_size(type));
    EXPECT(pt_convert(cells, (pt_type)type, values, PT_F64, count, &test_error));
    return cells;
}

typedef struct {
    pt_box whole;
    int64_t salt, per_box, kind;
} pattern;

static double written_value(const void *context, int box, const int64_t *at) {
    const pattern *p = context;
    int64_t position = pt_box_position(&p->whole, at);
    /* Some writes leave whole tiles at the fill value, and some compress well. */
    if (p->kind == 0 && !isnan(fill)) return fill;
    return (double)((int64_t)value_at((p->kind == 1 ? position / 64 : position) + p->salt + box * p->per_box) % 100);
}

static pantile_status write_to(const selection *target, bool appends) {
    const char *overlap = PICK("overlap=error", "overlap=error", "overlap=lowest_rank", "overlap=replicated");
    pattern p = {target->box, draw(0, 999), !strstr(overlap, "replicated"), draw(0, 5)};
    spread s;
    draw_boxes(&s, &target->box, !appends || target->box.ndim < now.ndim, !strstr(overlap, "error"));
    make_layout(&s, overlap);
    pantile_type type = draw_type();
    double *values = buffer_from(&s, written_value, &p);
    void *cells = cast(values, s.cells, type);
    pantile_status status =
        (appends ? pantile_append : pantile_write)(target->array, s.layout, type, s.cells ? cells : NULL);
    free(cells);
    free(values);
    pantile_layout_free(&s.layout);
    for (int writer = ranks - 1; writer >= 0; writer--) {
        for (int i = s.count - 1; i >= 0; i--) {
            int64_t at[PT_MAX_DIMS];
            for (bool more = s.owner[i] == writer && pt_box_first(&s.box[i], at); more;
                 more = pt_box_next(&s.box[i], at))
                *cell_of(target, at) = written_value(&p, i, at);
        }
    }
    return status;
}

static pantile_status try_write(void) {
    pantile_status status = PANTILE_OK;
    for (int64_t writes = is_tiledb ? draw(1, 3) : 1; !status && writes > 0; writes--) {
        selection target = draw_selection();
        status = write_to(&target, false);
    }
    return status ? status : pantile_commit(dataset);
}

static void resize_model(const int64_t *shape) {
    static model old;
    old = now;
    memcpy(now.shape, shape, sizeof now.shape);
    pt_box was, is, point;
    pt_box_whole(&was, now.ndim, old.shape);
    pt_box_whole(&is, now.ndim, shape);
    EXPECT(pt_box_cells(&is) <= MOST_CELLS);
    int64_t at[PT_MAX_DIMS];
    point.ndim = now.ndim;
    for (bool more = pt_box_first(&is, at); more; more = pt_box_next(&is, at)) {
        for (int d = 0; d < now.ndim; d++) point.high[d] = (point.low[d] = at[d]) + 1;
        now.cells[pt_box_position(&is, at)] =
            pt_box_contains(&was, &point) ? old.cells[pt_box_position(&was, at)] : fill;
    }
}

static pantile_status try_append(void) {
    int64_t row = pt_product(now.ndim - 1, now.shape + 1), shape[MOST_DIMS];
    if (!now.ndim || !row) return try_write();
    bool one_step = draw(0, 1);
    selection target = {the_array(), .offset = now.shape[0] * row};
    memcpy(shape, now.shape, sizeof shape);
    int64_t steps = one_step ? 1 : draw(1, 4);
    for (int d = one_step; d < now.ndim; d++) {
        target.stride[target.box.ndim] = pt_product(now.ndim - d - 1, shape + d + 1);
        target.box.high[target.box.ndim++] = d ? shape[d] : steps;
    }
    shape[0] += steps;
    resize_model(shape);
    pantile_status status = write_to(&target, true);
    return status ? status : pantile_commit(dataset);
}

static pantile_status try_resize(void) {
    int64_t shape[MOST_DIMS] = {0};
    for (int d = 0; d < now.ndim; d++)
        shape[d] = ((is_npy || is_tiledb) && d) || draw(0, 1) ? now.shape[d]
                                                              : pt_max(0, now.shape[d] + draw(is_tiledb ? 0 : -4, 2));
    MUST(pantile_resize(the_array(), shape));
    if (draw(0, 3) == 0) return pantile_rollback(dataset);
    resize_model(shape);
    return pantile_commit(dataset);
}

static double model_value(const void *context, int box, const int64_t *at) {
    (void)box;
    return *cell_of(context, at);
}

static bool is_close(double a, double b) {
    return a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= 1e-9 * (1 + fabs(b));
}

/* Reads an array into a random layout. `exact` says that the values fit any type. */
static pantile_status read_and_compare(pantile_array *array, const pt_box *box,
                                       double (*source)(const void *, int, const int64_t *), const void *context,
                                       bool exact) {
    spread s;
    draw_boxes(&s, box, true, draw(0, 1));
    make_layout(&s, NULL);
    pantile_type type = exact && !isnan(fill) ? draw_type() : PANTILE_F64;
    double *expected = buffer_from(&s, source, context), *got = allocate(s.cells, sizeof *got);
    for (int64_t i = 0; i < s.cells; i++) got[i] = UNTOUCHED;
    void *cells = cast(got, s.cells, type);
    pantile_status status = pantile_read(array, s.layout, type, s.cells ? cells : NULL);
    pt_widen_real(got, cells, (pt_type)type, 0, s.cells);
    int64_t wrong = 0;
    for (int64_t i = 0; i < s.cells; i++)
        wrong += pt_load64(&got[i]) != pt_load64(&expected[i]) && !(isnan(got[i]) && isnan(expected[i]));
    EXPECT(status || wrong == 0);
    free(cells);
    free(got);
    free(expected);
    pantile_layout_free(&s.layout);
    return status;
}

static pantile_status try_read(void) {
    selection source = draw_selection();
    return read_and_compare(source.array, &source.box, model_value, &source, true);
}

static pantile_status try_tiles(void) {
    selection source = draw_selection();
    pantile_tiles *tiles;
    pantile_status status = pantile_tiles_open(source.array, PANTILE_F64, NULL, &tiles);
    if (status) return status;
    int64_t count[PT_MAX_DIMS], at[PT_MAX_DIMS], seen = 0, wrong = 0;
    pt_box box = source.box;
    for (const void *data; pantile_tiles_next(tiles, &data, box.low, count) == PANTILE_OK && data;) {
        for (int d = 0; d < box.ndim; d++) box.high[d] = box.low[d] + count[d];
        for (bool more = pt_box_first(&box, at); more; more = pt_box_next(&box, at), seen++)
            wrong += !is_close(((const double *)data)[pt_box_position(&box, at)], *cell_of(&source, at));
    }
    MPI_Allreduce(MPI_IN_PLACE, &seen, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    MUST(pantile_tiles_close(&tiles));
    EXPECT(wrong == 0 && seen == pt_box_cells(&source.box));
    return PANTILE_OK;
}

static double reduce_model(const selection *s, const pt_box *over, const char *statistic) {
    double count = 0, sum = 0, squares = 0, least = NAN, most = NAN;
    int64_t at[PT_MAX_DIMS];
    for (bool more = pt_box_first(over, at); more; more = pt_box_next(over, at)) {
        double value = *cell_of(s, at);
        if (isnan(value)) continue;
        count++;
        sum += value;
        squares += value * value;
        least = fmin(least, value);
        most = fmax(most, value);
    }
    double variance = (squares * count - sum * sum) / (count * count);
    const char *const names[] = {"sum", "mean", "min", "max", "count", "var"};
    const double results[] = {sum, sum / count, least, most, count, variance};
    for (int i = 0; i < PT_COUNT(names); i++)
        if (!strcmp(names[i], statistic)) return results[i];
    return sqrt(variance);
}

typedef struct {
    pt_box box;
    double *cells;
} dense;

static double dense_value(const void *context, int box, const int64_t *at) {
    (void)box;
    const dense *d = context;
    return d->cells[pt_box_position(&d->box, at)];
}

/* The same reduction by this rank alone, which gives the bits that the team must get. */
static dense reduce_alone(uint64_t selecting_state, const char *statistic, const char *axes) {
    pantile_context *alone;
    pantile_dataset *shared = dataset;
    uint64_t resumed = state;
    MUST(pantile_wait(dataset));
    MUST(pantile_init(MPI_COMM_NULL, "compute_threads=1 io_threads=0", &alone));
    dataset = open_dataset(alone, uri, PANTILE_READ);
    state = selecting_state;
    pantile_array *result;
    MUST(pantile_reduce(draw_selection().array, statistic, axes, &result));
    dense d = {.box = {.ndim = pantile_array_ndim(result)}};
    for (int axis = 0; axis < d.box.ndim; axis++) d.box.high[axis] = pantile_array_length(result, axis);
    d.cells = allocate(pt_box_cells(&d.box), sizeof *d.cells);
    MUST(pantile_read(result, NULL, PANTILE_F64, d.cells));
    MUST(pantile_finalize(&alone));
    dataset = shared;
    state = resumed;
    return d;
}

static pantile_status try_reduce(void) {
    uint64_t selecting_state = state;
    selection source = draw_selection();
    const char *statistic =
        pt_box_cells(&source.box) ? PICK("sum", "mean", "min", "max", "count", "var", "std") : PICK("sum", "mean");
    int64_t axes = source.box.ndim ? draw(1, (1 << source.box.ndim) - 1) : 0, at[PT_MAX_DIMS], wrong = 0;
    char options[64] = "axis=";
    for (int d = 0; d < source.box.ndim; d++)
        if (axes >> d & 1) pt_text_append(options, sizeof options, "%d,", d);
    dense alone = reduce_alone(selecting_state, statistic, options);
    for (bool more = pt_box_first(&alone.box, at); more; more = pt_box_next(&alone.box, at)) {
        pt_box over = source.box;
        for (int d = 0, kept = 0; d < over.ndim; d++)
            if (!(axes >> d & 1)) over.high[d] = (over.low[d] = at[kept++]) + 1;
        wrong += !is_close(dense_value(&alone, 0, at), reduce_model(&source, &over, statistic));
    }
    EXPECT(wrong == 0);
    pantile_array *result;
    MUST(pantile_reduce(source.array, statistic, options, &result));
    pantile_status status = read_and_compare(result, &alone.box, dense_value, &alone, false);
    free(alone.cells);
    return status;
}

static pantile_status try_copy(void) {
    selection source = draw_selection();
    char options[256] = "";
    bool to_npy = draw(0, 3) == 0;
    bool to_tiledb = is_tiledb && source.box.ndim && pt_box_cells(&source.box);
    if (!to_npy && draw(0, 3))
        (to_tiledb ? draw_tiledb_storage : draw_storage)(source.box.ndim, source.box.high, options, sizeof options);
    const char *name = to_npy ? "copy.npy" : to_tiledb ? "copy.tiledb" : "copy.zarr";
    pantile_dataset *target = open_dataset(io, name, PANTILE_OVERWRITE);
    pantile_array *copy;
    MUST(pantile_define_like(target, NULL, source.array, options, &copy));
    pantile_status status = pantile_copy(source.array, copy);
    if (status) return status;
    MUST(pantile_commit(target));
    MUST(pantile_close(&target));

    pantile_context *tight = io;
    io = start(NULL);
    MUST(read_and_compare(find(open_dataset(io, name, PANTILE_READ), NULL), &source.box, model_value, &source, true));
    MUST(pantile_finalize(&io));
    io = tight;
    return PANTILE_OK;
}

/* Starts with too little memory, and follows the advice of the error. An append may be told twice: it first sweeps.
 * In TileDB each write of a commit is told on its own, and so is what the commit copies. */
static void run_with_least_memory(pantile_status (*operation)(void)) {
    MUST(pantile_finalize(&io));
    char memory[64] = "memory=1";
    uint64_t first_state = state;
    before = now;
    for (int attempt = 0;; attempt++) {
        open_session(memory);
        pantile_status status = operation();
        if (status == PANTILE_OK) {
            EXPECT(attempt == 0 || pantile_counter(io, "peak_memory") <= pantile_counter(io, "memory"));
            break;
        }
        EXPECT(status == PANTILE_E_MEMORY && attempt < (is_tiledb ? 8 : operation == try_append ? 2 : 1));
        snprintf(memory, sizeof memory, "%s", least_budget());
        pantile_finalize(&io);
        state = first_state;
        now = before;
    }
    MUST(pantile_finalize(&io));
    open_session("");
}

static const int64_t longest[MOST_DIMS + 1] = {0, 20000, 200, 36, 12};

/* Its first axis grows, and it may have another attribute for the writes to carry. */
static void create_tiledb(int seed) {
    now.ndim = (int)draw(1, MOST_DIMS);
    memset(now.shape, 0, sizeof now.shape);
    int64_t shape[MOST_DIMS] = {0}, empty[MOST_DIMS] = {0};
    for (int d = 0; d < now.ndim; d++) shape[d] = draw(1, longest[now.ndim]);
    memcpy(empty + 1, shape + 1, sizeof shape - sizeof *shape);
    snprintf(uri, sizeof uri, "seed%d.tiledb", seed);
    pantile_type type =
        draw(0, 1) ? (pantile_type)draw(PANTILE_F32, PANTILE_F64) : (pantile_type)draw(PANTILE_I8, PANTILE_U64);
    char options[256];
    draw_tiledb_storage(now.ndim, shape, options, sizeof options);
    fill = type >= PANTILE_F32 && draw(0, 1) ? NAN : (double)draw(0, 3);
    pt_text_append(options, sizeof options, " fill=%g", fill);
    resize_model(shape);
    open_session("");
    MUST(pantile_resize(define(dataset, "v", type, now.ndim, empty, options), shape));
    if (draw(0, 1)) define(dataset, "other", PANTILE_I16, now.ndim, empty, "fill=7");
    MUST(try_write());
}

static void create(int seed) {
    now.ndim = draw(0, 9) ? (int)draw(1, MOST_DIMS) : 0;
    memset(now.shape, 0, sizeof now.shape);
    int64_t shape[MOST_DIMS] = {0};
    for (int d = 0; d < now.ndim; d++) shape[d] = draw(0, 19) ? draw(1, longest[now.ndim]) : 0;
    is_npy = draw(0, 5) == 0;
    snprintf(uri, sizeof uri, "seed%d.%s", seed, is_npy ? "npy" : "zarr");
    pantile_type type = draw(0, 1) ? (pantile_type)draw(PANTILE_F32, PANTILE_F64) : draw_type();
    char options[256] = "";
    if (!is_npy) draw_storage(now.ndim, shape, options, sizeof options);
    fill = is_npy ? 0 : type >= PANTILE_F16 && draw(0, 1) ? NAN : (double)draw(0, 3);
    pt_text_append(options, sizeof options, " fill=%g", fill);
    now.cells[0] = fill;
    resize_model(shape);
    open_session("");
    define(dataset, draw(0, 1) ? NULL : "group/v", type, now.ndim, shape, options);
    MUST(try_write());
}

static void save_model(int seed) {
    char name[64];
    snprintf(name, sizeof name, "seed%d.model", seed);
    FILE *file = fopen(name, "wb");
    size_t count = (size_t)pt_product(now.ndim, now.shape);
    EXPECT(file && fwrite(now.cells, sizeof *now.cells, count, file) == count && fclose(file) == 0);
}

static int from_environment(const char *name) {
    const char *text = getenv(name);
    EXPECT(text);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static void random_operations(void) {
    pantile_status (*const operations[])(void) = {try_resize, try_write,  try_append, try_read,
                                                  try_tiles,  try_reduce, try_copy};
    for (int seed = from_environment("FIRST_SEED"); seed < from_environment("END_SEED"); seed++) {
        if (rank == 0) fprintf(stderr, "seed %d\n", seed);
        state = (uint64_t)seed;
        (is_tiledb ? create_tiledb : create)(seed);
        for (int i = 0; i < OPERATIONS; i++) {
            pantile_status (*operation)(void) = operations[draw(0, PT_COUNT(operations) - 1)];
            if (operation != try_resize && draw(0, 2) == 0)
                run_with_least_memory(operation);
            else
                MUST(operation());
        }
        MUST(try_read());
        MUST(pantile_finalize(&io));
        if (rank == 0) save_model(seed);
    }
}

static void random_operations_on_tiledb(void) {
    is_tiledb = true;
    random_operations();
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(random_operations), TEST(random_operations_on_tiledb)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
