/* Thrift, and Parquet's footers, about which all is asked where they parse. */
#include <stdlib.h>

#include "drivers/format/parquet/table.h"
#include "tests/fuzz/target.h"

enum { FUZZ_DATA_END = 1 << 24 };

static void read_as_thrift(const uint8_t *bytes, size_t size) {
    for (int type = 0; type < 16; type++) {
        pt_thrift thrift = {bytes, bytes + size, false};
        pt_thrift_skip(&thrift, type);
        if (thrift.at < bytes || thrift.at > thrift.end) abort();
    }
}

static void ask_about(const pt_node *array) {
    const pt_format *format = &pt_parquet_format;
    if (!format->columns->field(array)) return;
    for (int64_t tile = 0; array->grid.edges && tile < array->grid.edges->tiles; tile++) {
        pt_extent extent;
        pt_error err;
        if (!format->locate(array, &tile, NULL, 0, &extent, &err) || extent.offset < 4 || extent.size < 1 ||
            extent.offset + extent.size > FUZZ_DATA_END || format->columns->decoded_size(array, tile) < 0 ||
            (array->type && format->columns->summary(array, tile, &(pt_summary_recipe){0}).present < 0))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static char name[] = "table";
    read_as_thrift(bytes, size);
    pt_catalog catalog = {0};
    pt_error err = {0};
    pt_pq_table *table = pt_pq_table_new(&catalog, 2, &err);
    pt_pq_tail tail = {"k=1/file", 1, FUZZ_DATA_END, {bytes, (int64_t)size}};
    bool ok = table != NULL;
    for (int file = 0; ok && file < 2; file++) ok = pt_pq_table_add(table, &tail, &err);
    ok = ok && pt_pq_add_nodes(&catalog, &(pt_store){.name = name}, &err);
    if (!ok && !*err.text) abort();
    for (int i = 1; ok && i < catalog.count; i++) ask_about(catalog.nodes[i]);
    fuzz_accepted += ok;
    pt_catalog_free(&catalog);
    return 0;
}
