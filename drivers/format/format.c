#include "drivers/format/format.h"

#include <stdlib.h>
#include <strings.h>

#include "drivers/format/archive/archive.h"
#include "drivers/format/hdf5/hdf5.h"
#include "drivers/format/netcdf3/netcdf3.h"
#include "drivers/format/npy/npy.h"
#include "drivers/format/parquet/parquet.h"
#include "drivers/format/tiledb/tiledb.h"
#include "drivers/format/zarr/zarr.h"

/* Recognising a TileDB array takes a listing, which the others are spared. */
static const pt_format *const formats[] = {&pt_zarr_format,    &pt_npy_format,     &pt_netcdf3_format,
                                           &pt_netcdf4_format, &pt_parquet_format, &pt_tiledb_format,
                                           &pt_hdf5_format};

const pt_format *pt_format_at(int index) {
    /* The last opens the same files as NetCDF-4. */
    return index >= 0 && index < PT_COUNT(formats) - 1 ? formats[index] : NULL;
}

const pt_format *pt_format_of_files(int index) {
    return index == 0 ? &pt_archive_format : index == 1 ? &pt_parquet_format : NULL;
}

static bool ends_in(const char *name, size_t end, const char *suffix) {
    return suffix && end >= strlen(suffix) && !strncasecmp(name + end - strlen(suffix), suffix, strlen(suffix));
}

static bool has_suffix(const pt_format *format, const char *name, size_t end) {
    for (const char *const *other = format->other_suffixes; other && *other; other++)
        if (ends_in(name, end, *other)) return true;
    return ends_in(name, end, format->suffix);
}

bool pt_format_has_suffix(const pt_format *format, const char *name) {
    return has_suffix(format, name, strlen(name));
}

const pt_format *pt_format_for(const char *name, const char *uri, pt_error *err) {
    pt_phrase known = {""};
    size_t end = strlen(uri);
    while (end > 0 && uri[end - 1] == '/') end--;
    for (int i = 0; i < PT_COUNT(formats); i++) {
        const pt_format *format = formats[i];
        if (!format->suffix) continue;
        bool meant = *name ? !strcasecmp(name, format->name) : has_suffix(format, uri, end);
        if (meant && format->lacks) {
            pt_error_set(err, PT_E_UNSUPPORTED, "the format '%s' needs %s, which this build lacks", format->name,
                         format->lacks);
            return NULL;
        }
        if (meant) return format;
        if (format->lacks) continue;
        pt_text_append(known.text, sizeof known.text, "%s%s", i ? ", " : "", *name ? format->name : format->suffix);
    }
    if (*name)
        pt_error_set(err, PT_E_UNSUPPORTED, "this build has no format '%s'; it has %s", name, known.text);
    else
        pt_error_set(err, PT_E_ARGUMENT,
                     "cannot tell the format of %.500s: end its name in one of %s, or give the option 'format'", uri,
                     known.text);
    return NULL;
}

bool pt_documents_add(pt_documents *documents, const char *key, const void *bytes, int64_t size, pt_error *err) {
    if (documents->count == documents->capacity) {
        int capacity = 2 * documents->capacity + 4;
        pt_document *at = realloc(documents->at, (size_t)capacity * sizeof *at);
        if (!at) return pt_fail_memory(err);
        documents->at = at;
        documents->capacity = capacity;
    }
    pt_document document = {strdup(key), malloc((size_t)size + 1), .size = size};
    if (!document.key || !document.bytes) {
        free(document.key);
        free(document.bytes);
        return pt_fail_memory(err);
    }
    if (size) memcpy(document.bytes, bytes, (size_t)size);
    document.bytes[size] = '\0';
    documents->at[documents->count++] = document;
    return true;
}

void pt_documents_free(pt_documents *documents) {
    for (int i = 0; i < documents->count; i++) {
        free(documents->at[i].key);
        free(documents->at[i].bytes);
    }
    free(documents->at);
    *documents = (pt_documents){0};
}
