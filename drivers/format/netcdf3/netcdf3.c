/* After the header come the fixed variables, each in one piece, and then the records, each of which has a slab of every
 * other variable. A tile is a run of a slab's bytes, or else several slabs with whatever lies between them. */
#include "drivers/format/netcdf3/netcdf3.h"

#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/decode.h"
#include "drivers/format/dtype.h"
#include "drivers/format/netcdf3/header.h"

enum { PADDING = 4 };

#define SHORT_GAP (16 * PT_KIB) /* costs less to read than a tile does to handle */
#define TILE_SPAN PT_MIB
#define MOST_TEXT (256 * PT_MIB)

/* The bytes of a tile: `count` runs, a record apart. */
typedef struct {
    pt_extent extent;
    int64_t count, size;
} tile_runs;

static bool has_gaps(const pt_node *array) {
    const pt_cdf_variable *variable = array->native;
    return array->unlimited && variable->stride > variable->slab;
}

static tile_runs runs_of(const pt_node *array, const int64_t *tile) {
    const pt_cdf_variable *variable = array->native;
    const pt_grid *grid = &array->grid;
    int64_t record = array->unlimited ? tile[0] * grid->tile[0] : 0, cell = 0;
    for (int d = array->unlimited ? 1 : 0; d < grid->ndim; d++) cell = cell * grid->shape[d] + tile[d] * grid->tile[d];
    int64_t count = has_gaps(array) ? pt_min(grid->tile[0], grid->shape[0] - record) : 1;
    int64_t size = pt_grid_tile_layout(grid, tile, NULL) / count * variable->cell_size;
    int64_t offset = variable->begin + record * variable->stride + cell * variable->cell_size;
    return (tile_runs){{offset, (count - 1) * variable->stride + size}, count, size};
}

static bool decode(const pt_node *array, const int64_t *tile, pt_bytes stored, unsigned variant, pt_coder *coder,
                   pt_cells *cells, pt_error *err) {
    (void)variant, (void)err;
    const pt_cdf_variable *variable = array->native;
    tile_runs runs = runs_of(array, tile);
    *cells = (pt_cells){array->type, .data = coder->decode_scratch};
    for (int64_t i = 0, count = runs.size / variable->cell_size; i < runs.count; i++)
        coder->kernels->swap(cells->data + i * runs.size, stored.bytes + i * variable->stride, count,
                             variable->cell_size);
    return true;
}

static bool choose_tiles(pt_node *array, pt_error *err) {
    const pt_cdf_variable *variable = array->native;
    pt_grid *grid = &array->grid;
    if (!pt_tiling_contiguous(grid, variable->cell_size, err)) return false;
    if (!has_gaps(array)) return true;
    bool spans = variable->stride - variable->slab <= SHORT_GAP;
    grid->tile[0] = spans ? pt_clamp(TILE_SPAN / variable->stride, 1, grid->tile[0]) : 1;
    /* The engine lets a request run on to the next of such tiles, where the store makes that worth it. */
    array->searched = true;
    if (grid->tile[0] == 1 || grid->shape[0] == 0) return true;
    tile_runs runs = runs_of(array, (int64_t[PT_MAX_DIMS]){0}); /* no tile is larger */
    array->decoder = (pt_decoder){decode, .bound = runs.extent.size, .needs.decode = runs.count * runs.size};
    return true;
}

static bool describe(pt_node *array, const pt_store *store, pt_error *err) {
    if (array->unreadable) return true;
    if (!choose_tiles(array, err)) return pt_store_blame(store, array->path, err);
    if (array->type != PT_NO_TYPE) return pt_dtype_add_swap(&array->chain, (pt_dtype){array->type, .big = true}, err);
    array->text_width = 1;
    array->foreign_type = strdup("char");
    if (!array->foreign_type) return pt_fail_memory(err);
    pt_error_set(err, PT_E_UNSUPPORTED, "it holds text (char), and not numbers");
    pt_store_blame(store, array->path, err);
    return pt_node_refuse(&array->unreadable, err, err);
}

/* Slabs are padded, unless a record has only one. A streaming file has as many records as are complete. */
static int64_t measure_records(pt_cdf_header *header, const pt_catalog *catalog) {
    const pt_cdf_variable *first = NULL, *last = NULL;
    int64_t stride = 0;
    for (int i = 1; i < catalog->count; i++) {
        if (!catalog->nodes[i]->unlimited) continue;
        last = catalog->nodes[i]->native;
        first = first ? first : last;
        stride = pt_plus(stride, pt_round_up(last->slab, PADDING));
    }
    if (last && first == last) stride = last->slab;
    if (header->records == PT_CDF_STREAMING) {
        int64_t spare = last ? header->file_size - pt_plus(last->begin, last->slab) : -1;
        header->records = spare < 0 ? 0 : 1 + spare / pt_max(1, stride);
    }
    return stride;
}

/* Each kind of variable is stored in the order of the header. The last padding may be missing. */
static bool check_places(const pt_cdf_header *header, const pt_catalog *catalog, pt_error *err) {
    int64_t end = header->size, needed = 0, record_end = PT_HUGE;
    for (unsigned unlimited = 0; unlimited <= (header->records > 0); unlimited++) {
        for (int i = 1; i < catalog->count; i++) {
            const pt_cdf_variable *variable = catalog->nodes[i]->native;
            if (catalog->nodes[i]->unlimited != unlimited) continue;
            if (unlimited) record_end = pt_min(record_end, pt_plus(variable->begin, variable->stride));
            bool overlaps = variable->begin < end;
            end = pt_plus(variable->begin, variable->slab);
            if (overlaps || end > record_end)
                return pt_fail(err, PT_E_DAMAGED, "the header is damaged: '%s' overlaps another part of the file",
                               catalog->nodes[i]->path);
            needed = pt_plus(end, unlimited ? pt_times(header->records - 1, variable->stride) : 0);
        }
    }
    return needed <= header->file_size ||
           pt_fail(err, PT_E_DAMAGED,
                   "the file is truncated: it has %" PRId64 " bytes, and its variables need %" PRId64,
                   header->file_size, needed);
}

static bool open_file(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised,
                      pt_error *err) {
    pt_cdf_header header;
    bool ok = pt_cdf_read_header(&header, purpose == PT_OPEN_TO_RECOGNISE ? NULL : catalog, source, err);
    *recognised = header.version != 0;
    if (!ok || !*recognised || purpose == PT_OPEN_TO_RECOGNISE) return ok;
    catalog->flavour = header.version == 1   ? "netcdf 3, CDF-1"
                       : header.version == 2 ? "netcdf 3, CDF-2"
                                             : "netcdf 3, CDF-5";
    int64_t stride = measure_records(&header, catalog);
    for (int i = 1; i < catalog->count; i++) {
        pt_node *array = catalog->nodes[i];
        ((pt_cdf_variable *)array->native)->stride = stride;
        if (array->unlimited && array->grid.ndim) array->grid.shape[0] = header.records;
    }
    if (!check_places(&header, catalog, err)) return pt_store_blame(source->store, "", err);
    pt_error reason;
    pt_error_set(&reason, PT_E_UNSUPPORTED,
                 "classic NetCDF can be read but not written; `pantile copy` converts it to NetCDF-4 or Zarr");
    pt_store_blame(source->store, "", &reason);
    for (int i = 0; ok && i < catalog->count; i++)
        ok = pt_node_refuse(&catalog->nodes[i]->unwritable, &reason, err) &&
             (i == 0 || describe(catalog->nodes[i], source->store, err));
    return ok;
}

static void key_of(const pt_node *array, const int64_t *group, char *key) {
    (void)array, (void)group;
    *key = '\0';
}

static bool locate(const pt_node *array, const int64_t *tile, const uint8_t *index, int64_t object_size,
                   pt_extent *extent, pt_error *err) {
    (void)index, (void)object_size, (void)err;
    *extent = runs_of(array, tile).extent;
    return true;
}

static tile_runs numbered_runs(const pt_node *array, int64_t number) {
    int64_t tile[PT_MAX_DIMS];
    pt_grid_numbered_tile(&array->grid, number, tile);
    return runs_of(array, tile);
}

static bool find(const pt_node *array, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                 pt_error *err) {
    (void)source, (void)err;
    for (int i = 0; i < count; i++)
        found[i] = (pt_found){numbered_runs(array, tiles[i]).extent, .version = array->version};
    return true;
}

/* Only a bucket's gets insist on the version, since a file may have gained records since the open. */
static bool find_text(const pt_node *array, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                      pt_error *err) {
    bool ok = find(array, source, tiles, found, count, err);
    for (int i = 0; !source->store->part_size && i < count; i++) found[i].version = 0;
    return ok;
}

static bool read_texts(const pt_node *array, pt_source *source, pt_texts *texts, pt_error *err) {
    const pt_grid *grid = &array->grid;
    int64_t size = pt_product(grid->ndim, grid->shape);
    if (size > MOST_TEXT) {
        pt_error_set(err, PT_E_LIMIT, "its text is longer than the limit of %s", pt_phrase_size(MOST_TEXT).text);
        return pt_store_blame(source->store, array->path, err);
    }
    pt_node bytes = *array;
    bytes.type = PT_U8;
    *texts = (pt_texts){malloc((size_t)size + 1), size};
    if (texts->bytes ? pt_node_read(&bytes, source, find_text, texts->bytes, err) : pt_fail_memory(err)) return true;
    free(texts->bytes);
    *texts = (pt_texts){0};
    return false;
}

const pt_format pt_netcdf3_format = {
    .name = "netcdf3",
    .open = open_file,
    .key = key_of,
    .locate = locate,
    .find = find,
    .read_texts = read_texts,
    .has_groups = true,
    .one_object = true,
};
