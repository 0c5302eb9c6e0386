#include "tests/fuzz/reader.h"

#include "mpi/api/handles.h"

enum { MOST_ARRAYS = 8, WIDE_AXES = 4, WIDTH = 3, CORNER_CELLS = 81 };

pantile_context *fuzz_start(void) {
    pantile_context *io;
    fuzz_require(pantile_init(MPI_COMM_NULL, "io_threads=0 compute_threads=1 memory=32MiB requests=4 sync=off", &io) ==
                 PANTILE_OK);
    return io;
}

bool fuzz_succeeds(pantile_status status) {
    fuzz_require(!status || *pantile_message());
    return !status;
}

static bool read_column(pantile_context *io, pantile_array *column) {
    struct ArrowSchema schema;
    struct ArrowArray rows;
    const char *lines;
    if (!fuzz_succeeds(pantile_table_read(1, &column, NULL, &schema, &rows))) return false;
    bool ok = fuzz_succeeds(pantile_table_json(io, &schema, &rows, 0, rows.length, &lines));
    rows.release(&rows);
    schema.release(&schema);
    return ok;
}

static bool read_corner(pantile_context *io, pantile_array *array, bool is_last) {
    char selection[200] = "";
    for (int d = 0; d < pantile_array_ndim(array); d++)
        pt_text_append(selection, sizeof selection, is_last ? "%s-%d:" : "%s:%d", d ? "," : "",
                       d < WIDE_AXES ? WIDTH : 1);
    pantile_array *corner = array, *largest;
    if (*selection && !fuzz_succeeds(pantile_select(array, selection, &corner))) return false;
    pantile_type type = pantile_array_type(corner);
    const char *lines;
    if (type == PANTILE_RAGGED) return read_column(io, corner);
    if (type == PANTILE_TEXT) return fuzz_succeeds(pantile_read_text(corner, &lines));
    double cells[2 * CORNER_CELLS];
    return fuzz_succeeds(pantile_read(corner, NULL, type, cells)) &&
           fuzz_succeeds(pantile_reduce(corner, "max", NULL, &largest)) &&
           fuzz_succeeds(pantile_read(largest, NULL, PANTILE_F64, cells));
}

bool fuzz_read(pantile_context *io, const char *uri, const char *options) {
    pantile_dataset *dataset;
    const char *text;
    if (!fuzz_succeeds(pantile_open(io, uri, PANTILE_READ, options, &dataset))) return false;
    bool ok = fuzz_succeeds(pantile_describe(dataset, &text));
    if (dataset->format->layering) ok &= fuzz_succeeds(pantile_history(dataset, &text));
    for (int i = 0; i < pt_min(dataset->catalog.count, MOST_ARRAYS); i++) {
        const pt_node *node = dataset->catalog.nodes[i];
        pantile_array *array;
        if (!node->is_array) continue;
        ok &= fuzz_succeeds(pantile_find(dataset, node->path, &array)) && read_corner(io, array, false) &&
              read_corner(io, array, true);
    }
    return ok;
}
