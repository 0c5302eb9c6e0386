/* Whole datasets, of any format that Pantile parses itself. Each part is a file, after a line with its path. */
#include "drivers/store/store.h"
#include "tests/fuzz/reader.h"

/* A text file may list files anywhere, on servers too. The linker gives these names.
 * NOLINTBEGIN(bugprone-reserved-identifier) */
bool __real_pt_store_open(const char *uri, const pt_options *options, pt_store_commons *commons, pt_store **store,
                          pt_error *err);

bool __wrap_pt_store_open(const char *uri, const pt_options *options, pt_store_commons *commons, pt_store **store,
                          pt_error *err) {
    if (strcmp(uri, "data") != 0) return pt_fail(err, PT_E_ACCESS, "only the input's own files are read");
    return __real_pt_store_open(uri, options, commons, store, err);
}
/* NOLINTEND(bugprone-reserved-identifier) */

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (memmem(bytes, size, "\211HDF", 4)) return 0; /* that would be libhdf5's parser */
    fuzz_clear_folder();
    for (pt_bytes rest = {bytes, (int64_t)size}, part; fuzz_next_part(&rest, &part);) {
        const char *path = fuzz_take_line(&part);
        fuzz_save(path, part);
    }
    pantile_context *io = fuzz_start();
    fuzz_accepted += fuzz_read(io, "data", NULL);
    fuzz_succeeds(pantile_finalize(&io));
    return 0;
}
