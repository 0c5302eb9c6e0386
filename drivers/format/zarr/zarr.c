#include "drivers/format/zarr/zarr.h"

#include "drivers/format/zarr/internal.h"

/* A dataset that was converted in place has the documents of both versions, and the newer ones count. */
static bool open_zarr(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised,
                      pt_error *err) {
    return pt_zarr3_open(catalog, source, purpose, recognised, err) &&
           (*recognised || pt_zarr2_open(catalog, source, purpose, recognised, err));
}

static const char *const document_names[] = {PT_ZARR_DOCUMENT, ".zmetadata", ".zgroup", ".zarray", NULL};

const pt_format pt_zarr_format = {
    .name = "zarr",
    .suffix = ".zarr",
    .open = open_zarr,
    .key = pt_zarr_key,
    .check_index = pt_zarr_check_index,
    .locate = pt_zarr_locate,
    .columns = &pt_zarr_columns,
    .read_texts = pt_zarr_read_texts,
    .define = pt_zarr_define,
    .documents = pt_zarr_documents,
    .has_groups = true,
    .json_numbers = true,
    .document_names = document_names,
    .index_clear = pt_zarr_index_clear,
    .index_put = pt_zarr_index_put,
    .index_seal = pt_zarr_index_seal,
    .summary_blocks = &pt_zarr_summary_blocks,
    .parse_key = pt_zarr_parse_key,
    .repack = pt_zarr_repack,
    .is_stale_key = pt_zarr_is_stale_key,
    .export_array = pt_zarr_export_array,
    .import_array = pt_zarr_import_array,
};
