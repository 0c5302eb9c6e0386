/* One file of an archive, through its own format. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/archive/internal.h"
#include "drivers/format/decode.h"
#include "drivers/format/hdf5/hdf5.h"
#include "drivers/format/netcdf3/netcdf3.h"

#define MOST_READ PT_GIB

/* To its format, a member is the root of a store. Both formats only get ranges, into memory of their own. */
typedef struct {
    pt_source source;
    pt_source *parent;
    pt_member *member;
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

static pt_source *source_of(member_source *self, pt_member *member, pt_source *parent) {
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
static bool check_unchanged(const pt_node *array, pt_source *own, pt_error *err) {
    uint8_t byte;
    pt_request probe = {PT_GET, "", .size = 1, .data = &byte};
    if (own->store->part_size) return true;
    if (!run_alone(own, &probe, 1, err) || !pt_request_check(own->store, &probe, err)) return false;
    return (probe.found && probe.version == array->version) ||
           pt_fail(err, PT_E_CONFLICT, "%s was changed or removed after it was opened; open it again",
                   own->store->name);
}

static bool find(const pt_node *array, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                 pt_error *err) {
    pt_member *member = ((member_source *)source)->member;
    const pt_format *format = member->format;
    wake(member);
    bool ok = check_unchanged(array, source, err) &&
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

bool pt_part_find(const pt_part *part, pt_source *source, const int64_t *tiles, pt_found *found, int count,
                  pt_error *err) {
    member_source own;
    return find(part->node, source_of(&own, part->member, source), tiles, found, count, err);
}

bool pt_part_read(const pt_part *part, pt_source *source, pt_texts *cells, pt_error *err) {
    const pt_node *array = part->node;
    member_source own;
    source = source_of(&own, part->member, source);
    *cells = (pt_texts){0};
    if (array->text_width) {
        wake(part->member);
        return check_unchanged(array, source, err) && part->member->format->read_texts(array, source, cells, err);
    }
    int64_t size = pt_product(array->grid.ndim, array->grid.shape) * pt_type_size(array->type);
    if (size > MOST_READ)
        return pt_fail(err, PT_E_LIMIT, "%s/%s is too large to compare with other files: the limit is 1 GiB",
                       part->member->name, array->path);
    *cells = (pt_texts){malloc((size_t)size + 1), size};
    return cells->bytes ? pt_node_read(array, source, find, cells->bytes, err) : pt_fail_memory(err);
}
