/* The texts that users give to calls, a line each: a context's options, a new dataset's suffix, an array's options, a
 * selection, a reduction's options, and attributes as JSON. What is committed with them has to open. */
#include "tests/fuzz/reader.h"

/* These can name files and servers, so they are only parsed. */
static bool parses_for_a_context(const char *text) {
    pt_options options;
    pt_error err;
    pt_options_default(&options);
    return pt_options_parse(&options, text, PT_FOR_INIT, &err) || pt_options_parse(&options, text, PT_FOR_OPEN, &err);
}

static bool define_and_reduce(pantile_context *io, const char *uri, pt_bytes lines) {
    static const char *const names[] = {"time", "y", "x"};
    static double cells[4 * 5 * 6];
    const char *json;
    pantile_dataset *dataset;
    pantile_array *array, *view;
    fuzz_require(pantile_open(io, uri, PANTILE_CREATE, NULL, &dataset) == PANTILE_OK);
    return fuzz_succeeds(pantile_define(dataset, "u", PANTILE_F32, 3, (int64_t[]){4, 5, 6}, names,
                                        fuzz_take_line(&lines), &array)) &&
           fuzz_succeeds(pantile_select(array, fuzz_take_line(&lines), &view)) &&
           fuzz_succeeds(pantile_write(view, NULL, PANTILE_F64, cells)) &&
           fuzz_succeeds(pantile_reduce(view, "var", fuzz_take_line(&lines), &view)) &&
           fuzz_succeeds(pantile_read(view, NULL, PANTILE_F64, cells)) &&
           (!lines.size || (fuzz_succeeds(pantile_attribute_set_json(dataset, "u", NULL, fuzz_take_line(&lines))) &&
                            fuzz_succeeds(pantile_attribute_get_json(dataset, "u", NULL, &json)))) &&
           fuzz_succeeds(pantile_commit(dataset));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const uris[] = {"a.npy", "a.tiledb", "a.nc", "a.h5"};
    pt_bytes lines = {bytes, (int64_t)size};
    fuzz_clear_folder();
    pantile_context *io = fuzz_start();
    bool parses = parses_for_a_context(fuzz_take_line(&lines));
    const char *suffix = fuzz_take_line(&lines), *uri = "a.zarr";
    for (int i = 0; i < PT_COUNT(uris); i++) uri = strcmp(suffix, strchr(uris[i], '.')) ? uri : uris[i];
    bool committed = define_and_reduce(io, uri, lines);
    pantile_dataset *dataset;
    fuzz_require(!committed || pantile_open(io, uri, PANTILE_READ, NULL, &dataset) == PANTILE_OK);
    fuzz_accepted += parses && committed;
    fuzz_succeeds(pantile_finalize(&io));
    return 0;
}
