/* One file of an archive, through its own format. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/archive/internal.h"
#include "drivers/format/hdf5/hdf5.h"
#include "drivers/format/netcdf3/netcdf3.h"

enum { TILES_AT_ONCE = 256 };

#define BYTES_AT_ONCE (8 * PT_MIB)
#define MOST_READ PT_GIB

/* To its format, a member is the root of a store. Both formats only get ranges, into memory of their own. */
typedef struct {
    pt_source source;
    pt_source *parent;
    const pt_member *member;
    pt_store store;
} member_source;

static bool is_in_head(const pt_request *head, const pt_request *get) {
    return head && get->offset >= 0 && get->offset <= head->moved &&
           (get->size <= head->moved - get->offset || head->moved == head->object_size);
}

static bool run_alone(pt_source *source, pt_request *requests, int count, pt_error *err) {
    const member_source *self = (const member_source *)source;
    const pt_request *head = self->member->head;
    bool known = true;
    for (int i = 0; i < count; i++) known = known && !*requests[i].key && is_in_head(head, &requests[i]);
    for (pt_request *get = requests; known && get < requests + count; get++) {
        get->found = true;
        get->version = head->version;
        get->object_size = head->object_size;
        get->moved = pt_min(get->size, head->moved - get->offset);
        memcpy(get->data, head->data + get->offset, (size_t)get->moved);
    }
    if (known) return true;
    for (int i = 0; i < count; i++) requests[i].key = self->member->key;
    bool ok = self->parent->run_alone(self->parent, requests, count, err);
    for (int i = 0; i < count; i++) requests[i].key = "";
    return ok;
}

static bool share(pt_source *source, uint8_t **bytes, int64_t *size, pt_error *err) {
    pt_source *parent = ((member_source *)source)->parent;
    return parent->share(parent, bytes, size, err);
}

static bool share_in_place(pt_source *source, void *place, int64_t size, pt_error *err) {
    uint8_t *bytes = place;
    if (!source->share(source, &bytes, &size, err)) return false;
    if (source->leads) return true;
    memcpy(place, bytes, (size_t)size);
    free(bytes);
    return true;
}

static bool run(pt_source *source, pt_request *requests, int count, pt_error *err) {
    if (source->leads && !run_alone(source, requests, count, err)) return false;
    for (pt_request *get = requests; get < requests + count; get++) {
        int64_t facts[] = {get->found, get->moved, get->object_size, (int64_t)get->version};
        if (!share_in_place(source, facts, sizeof facts, err) || !share_in_place(source, get->data, facts[1], err))
            return false;
        get->found = facts[0];
        get->moved = facts[1];
        get->object_size = facts[2];
        get->version = (uint64_t)facts[3];
    }
    return true;
}

/* libhdf5 takes most of a megabyte for each open file, so only the last few stay open. */
static void wake(pt_member *member) {
    if (member->awake) return;
    pt_member **place = &member->archive->awake[member->archive->wakings++ % PT_MEMBERS_AWAKE];
    if (*place && (*place)->format == &pt_netcdf4_format) pt_hdf5_rest(&(*place)->catalog);
    if (*place) (*place)->awake = false;
    *place = member;
    member->awake = true;
}

static pt_source *source_of(member_source *self, const pt_member *member, pt_source *parent) {
    *self = (member_source){
        {&self->store, parent->at, run, parent->leads, run_alone, share}, parent, member, *parent->store};
    self->store.name = member->name;
    return &self->source;
}

static bool open_file(pt_member *member, pt_source *source, bool *recognised, pt_error *err) {
    const pt_request *head = member->head;
    if (source->leads && !pt_request_check(source->store, head, err)) return false;
    if (source->leads && !head->found) return pt_fail(err, PT_E_NOT_FOUND, "there is no file %s", member->name);
    bool classic = source->leads && head->moved > 3 && !memcmp(head->data, "CDF", 3);
    if (!share_in_place(source, &classic, sizeof classic, err)) return false;
    member->format = classic ? &pt_netcdf3_format : &pt_netcdf4_format;
    member_source own;
    return member->format->open(&member->catalog, source_of(&own, member, source), PT_OPEN_TO_READ, recognised, err);
}

bool pt_member_open(pt_archive *archive, pt_source *source, const char *key, const pt_request *head, bool sifts,
                    pt_member **member, pt_error *err) {
    const char *folder = source->store->name;
    pt_member *opened = calloc(1, sizeof *opened);
    if (!opened || asprintf(&opened->name, "%s/%s", strcmp(folder, "/") ? folder : "", key) < 0) {
        free(opened);
        return pt_fail_memory(err);
    }
    opened->archive = archive;
    opened->key = strchr(opened->name, '\0') - strlen(key);
    opened->head = head;
    bool recognised = false, ok = open_file(opened, source, &recognised, err);
    if (ok && recognised) {
        wake(*member = archive->members[archive->count++] = opened);
        return true;
    }
    ok = ok && (sifts || pt_fail(err, PT_E_UNSUPPORTED, "%s is not a NetCDF or HDF5 file, so it cannot be joined",
                                 opened->name));
    pt_catalog_free(&opened->catalog);
    free(opened->name);
    free(opened);
    return ok;
}

/* Another file under the same name may be packed in another way. In a bucket each get of a tile checks this. */
static bool check_unchanged(const pt_part *part, pt_source *own, pt_error *err) {
    uint8_t byte;
    pt_request probe = {PT_GET, "", .size = 1, .data = &byte};
    if (own->store->part_size) return true;
    if (!run_alone(own, &probe, 1, err) || !pt_request_check(own->store, &probe, err)) return false;
    return (probe.found && probe.version == part->node->version) ||
           pt_fail(err, PT_E_CONFLICT, "%s was changed or removed after it was opened; open it again",
                   part->member->name);
}

bool pt_part_find(const pt_part *part, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                  pt_error *err) {
    const pt_format *format = part->member->format;
    const pt_node *array = part->node;
    member_source own;
    source = source_of(&own, part->member, source);
    wake(part->member);
    bool ok = check_unchanged(part, source, err) &&
              (!array->searched || format->find(array, source, tiles, found, count, err));
    for (int i = 0; ok && i < count; i++) {
        found[i].version = array->version;
        if (array->searched) continue;
        int64_t tile[PT_MAX_DIMS];
        pt_grid_numbered_tile(&array->grid, tiles[i], tile);
        found[i].variant = 0;
        ok = format->locate(array, tile, NULL, 0, &found[i].extent, err);
    }
    return ok;
}

static bool decode_chain(const pt_node *array, const int64_t *tile, pt_bytes stored, unsigned variant, pt_coder *coder,
                         pt_cells *cells, pt_error *err) {
    *cells = pt_cells_constant(array->type, &array->fill);
    if (stored.size == PT_ABSENT) return true;
    pt_chain applied = pt_chain_without(&array->chain, variant);
    int64_t count = pt_grid_tile_layout(&array->grid, tile, NULL);
    return pt_coder_decode(coder, &applied, array->type, count, stored, cells, err);
}

pt_decoder pt_member_decoder(const pt_node *array) {
    if (array->decoder.decode) return array->decoder;
    int64_t size = pt_grid_tile_layout(&array->grid, (int64_t[PT_MAX_DIMS]){0}, NULL) * pt_type_size(array->type);
    pt_decoder decoder = {decode_chain, .bound = pt_chain_bound(&array->chain, size)};
    pt_coder_need_decode(&decoder.needs, &array->chain, array->type, size);
    return decoder;
}

typedef struct {
    const pt_part *part;
    pt_source *source;
    pt_decoder decoder;
    pt_coder coder;
    uint8_t *stored;
    pt_region whole;
    int64_t tiles[TILES_AT_ONCE];
    pt_found found[TILES_AT_ONCE];
    pt_request gets[TILES_AT_ONCE];
} reader;

static bool place_tile(reader *r, int i, pt_bytes stored, pt_error *err) {
    const pt_node *array = r->part->node;
    int64_t tile[PT_MAX_DIMS];
    pt_box tiles, box;
    pt_region source = {0}, target = r->whole;
    pt_grid_numbered_tile(&array->grid, r->tiles[i], tile);
    pt_grid_tile_layout(&array->grid, tile, source.stride);
    pt_box_unit(&tiles, array->grid.ndim, tile);
    pt_grid_cells(&array->grid, &tiles, &box);
    for (int d = 0; d < box.ndim; d++) target.offset += box.low[d] * target.stride[d];
    return (r->decoder.decode(array, tile, stored, r->found[i].variant, &r->coder, &source.cells, err) &&
            pt_region_copy(r->coder.kernels, &target, &source, &box, err)) ||
           pt_fail_in(err, "%s/%s", r->part->member->name, array->path);
}

static bool read_tiles(reader *r, int64_t first, int count, pt_error *err) {
    const pt_part *part = r->part;
    for (int i = 0; i < count; i++) r->tiles[i] = first + i;
    if (!pt_part_find(part, r->source, r->tiles, r->found, count, err)) return false;
    int gets = 0;
    bool sound = true;
    for (int i = 0; i < count; i++) {
        pt_extent extent = r->found[i].extent;
        if (extent.size == PT_ABSENT) continue;
        sound = sound && extent.size > 0 && extent.size <= r->decoder.bound;
        r->gets[gets++] = (pt_request){PT_GET,
                                       "",
                                       .offset = extent.offset,
                                       .size = extent.size,
                                       .data = r->stored + i * r->decoder.bound,
                                       .version = r->found[i].version};
    }
    member_source own;
    if (sound && !run_alone(source_of(&own, part->member, r->source), r->gets, gets, err)) return false;
    for (int i = 0; sound && i < gets; i++) {
        if (!pt_request_check(&own.store, &r->gets[i], err)) return false;
        sound = r->gets[i].moved == r->gets[i].size;
    }
    if (!sound)
        return pt_fail(err, PT_E_DAMAGED, "%s/%s: it is damaged or cut short", part->member->name, part->node->path);
    for (int i = 0; i < count; i++)
        if (!place_tile(r, i, (pt_bytes){r->stored + i * r->decoder.bound, r->found[i].extent.size}, err)) return false;
    return true;
}

static bool read_numbers(const pt_part *part, pt_source *source, uint8_t *cells, pt_error *err) {
    const pt_grid *grid = &part->node->grid;
    reader *r = calloc(1, sizeof *r);
    if (!r) return pt_fail_memory(err);
    r->part = part;
    r->source = source;
    r->decoder = pt_member_decoder(part->node);
    int64_t tiles = 1;
    for (int d = 0; d < grid->ndim; d++) tiles *= pt_divide_up(grid->shape[d], grid->tile[d]);
    int64_t most = pt_clamp(BYTES_AT_ONCE / r->decoder.bound, 1, pt_min(tiles, TILES_AT_ONCE));
    r->stored = malloc((size_t)(most * r->decoder.bound));
    r->coder.kernels = &pt_portable_kernels;
    r->coder.decode_scratch = aligned_alloc(64, (size_t)pt_round_up(r->decoder.needs.decode + 1, 64));
    pt_box all;
    pt_box_whole(&all, grid->ndim, grid->shape);
    pt_region_packed(&r->whole, part->node->type, cells, &all);
    bool ok = (r->stored && r->coder.decode_scratch) || pt_fail_memory(err);
    for (int64_t first = 0; ok && first < tiles; first += most)
        ok = read_tiles(r, first, (int)pt_min(most, tiles - first), err);
    free(r->coder.decode_scratch);
    pt_coder_clear(&r->coder);
    free(r->stored);
    free(r);
    return ok;
}

bool pt_part_read(const pt_part *part, pt_source *source, pt_texts *cells, pt_error *err) {
    const pt_node *array = part->node;
    *cells = (pt_texts){0};
    if (array->text_width) {
        member_source own;
        wake(part->member);
        return check_unchanged(part, source_of(&own, part->member, source), err) &&
               part->member->format->read_texts(array, &own.source, cells, err);
    }
    int64_t size = pt_product(array->grid.ndim, array->grid.shape) * pt_type_size(array->type);
    if (size > MOST_READ)
        return pt_fail(err, PT_E_LIMIT, "%s/%s is too large to compare with other files: the limit is 1 GiB",
                       part->member->name, array->path);
    *cells = (pt_texts){malloc((size_t)size + 1), size};
    return cells->bytes ? !size || read_numbers(part, source, cells->bytes, err) : pt_fail_memory(err);
}
