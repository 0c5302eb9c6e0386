/* Where tiles are: the keys of chunks, and the indexes of shards. */
#include <inttypes.h>
#include <stdio.h>

#include "drivers/format/zarr/internal.h"

enum { ENTRY = 16, CHECKSUM = 4 };

pt_zarr_path pt_zarr_join(const char *folder, const char *name) {
    pt_zarr_path path;
    pt_path_join(path.text, sizeof path.text, folder, name);
    return path;
}

pt_zarr_path pt_zarr_parent(const char *path) {
    pt_zarr_path parent;
    const char *slash = strrchr(path, '/');
    snprintf(parent.text, sizeof parent.text, "%.*s", slash ? (int)(slash - path) : 0, path);
    return parent;
}

/* What a key has before its first number. */
static const char *key_start(const pt_node *array) {
    const pt_zarr_node *zarr = array->native;
    return zarr->prefixed ? "c" : array->grid.ndim ? "" : "0";
}

void pt_zarr_key(const pt_node *array, const int64_t *group, char *key) {
    const pt_zarr_node *zarr = array->native;
    int used = snprintf(key, PT_MAX_KEY, "%s%s%s", array->path, *array->path ? "/" : "", key_start(array));
    for (int d = 0; d < array->grid.ndim; d++) {
        if (d > 0 || zarr->prefixed) key[used++] = zarr->separator;
        used += snprintf(key + used, (size_t)(PT_MAX_KEY - used), "%" PRId64, group[d]);
    }
}

bool pt_zarr_parse_key(const pt_node *array, const char *key, int64_t *group) {
    const pt_zarr_node *zarr = array->native;
    const char *start = key_start(array);
    if (*start && *key++ != *start) return false;
    for (int d = 0; d < array->grid.ndim; d++) {
        if ((d > 0 || zarr->prefixed) && *key++ != zarr->separator) return false;
        size_t digits = strspn(key, "0123456789");
        if (digits == 0 || (digits > 1 && *key == '0')) return false;
        for (group[d] = 0; digits > 0; digits--) group[d] = pt_plus(pt_times(group[d], 10), *key++ - '0');
        if (pt_times(group[d], array->grid.group[d] * array->grid.tile[d]) >= PT_MAX_ARRAY_BYTES) return false;
    }
    return !*key;
}

static int64_t entries_size(const pt_node *array) {
    return pt_times(ENTRY, pt_product(array->grid.ndim, array->grid.group));
}

int64_t pt_zarr_index_size(const pt_node *array) {
    const pt_zarr_node *zarr = array->native;
    return entries_size(array) + (zarr->index_checksum ? CHECKSUM : 0);
}

int64_t pt_zarr_index_place(const pt_node *array, const int64_t *tile) {
    const pt_zarr_node *zarr = array->native;
    int64_t position = 0;
    for (int i = 0; i < array->grid.ndim; i++) {
        int d = zarr->index_order[i];
        position = position * array->grid.group[d] + tile[d] % array->grid.group[d];
    }
    return position;
}

/* To or from the index's byte order. */
static uint64_t reorder(const pt_node *array, uint64_t number) {
    const pt_zarr_node *zarr = array->native;
    return zarr->index_big ? __builtin_bswap64(number) : number;
}

bool pt_zarr_check_index(const pt_node *array, const uint8_t *index, pt_error *err) {
    const pt_zarr_node *zarr = array->native;
    int64_t size = entries_size(array);
    if (!zarr->index_checksum || pt_crc32c(index, size) == pt_load32(index + size)) return true;
    return pt_fail(err, PT_E_DAMAGED,
                   "the shard's index fails its CRC-32C checksum; the shard is damaged or truncated");
}

bool pt_zarr_locate(const pt_node *array, const int64_t *tile, const uint8_t *index, int64_t object_size,
                    pt_extent *extent, pt_error *err) {
    *extent = (pt_extent){0, array->index_size ? PT_ABSENT : PT_WHOLE_OBJECT};
    if (!index) return true;
    const uint8_t *entry = index + ENTRY * pt_zarr_index_place(array, tile);
    uint64_t offset = reorder(array, pt_load64(entry)), size = reorder(array, pt_load64(entry + 8));
    if (offset == UINT64_MAX && size == UINT64_MAX) return true;

    uint64_t start = array->index_first ? (uint64_t)array->index_size : 0;
    uint64_t end = start + (uint64_t)pt_max(0, object_size - array->index_size);
    if (size == 0 || offset < start || offset > end || size > end - offset)
        return pt_fail(err, PT_E_DAMAGED,
                       "the shard's index gives tile %s %" PRIu64 " bytes at %" PRIu64
                       ", but the tiles lie between bytes %" PRIu64 " and %" PRIu64,
                       pt_phrase_shape(array->grid.ndim, tile).text, size, offset, start, end);
    *extent = (pt_extent){(int64_t)offset, (int64_t)size};
    return true;
}

void pt_zarr_index_clear(const pt_node *array, uint8_t *index) {
    if (array->index_size) memset(index, 0xff, (size_t)array->index_size);
}

void pt_zarr_index_put(const pt_node *array, uint8_t *index, const int64_t *tile, pt_extent extent) {
    if (!array->index_size) return;
    uint8_t *entry = index + ENTRY * pt_zarr_index_place(array, tile);
    bool absent = extent.size == PT_ABSENT;
    pt_store64(entry, absent ? UINT64_MAX : reorder(array, (uint64_t)extent.offset));
    pt_store64(entry + 8, absent ? UINT64_MAX : reorder(array, (uint64_t)extent.size));
}

void pt_zarr_index_seal(const pt_node *array, uint8_t *index) {
    const pt_zarr_node *zarr = array->native;
    int64_t size = entries_size(array);
    if (zarr->index_checksum) pt_store32(index + size, pt_crc32c(index, size));
}
