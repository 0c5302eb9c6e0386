/* Whole datasets, of any format that Pantile parses itself. Each part is a file, after a line with its path. */
#include "tests/fuzz/reader.h"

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
