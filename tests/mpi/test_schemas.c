/* Changes the TileDB array that tests/test_tiledb_schemas.py has made and will check. */
#include "tests/mpi/support.h"

static void later_attribute(void) {
    const int64_t length = 20, other = 21, fewer = 19;
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = open_dataset(io, "a.tiledb", PANTILE_UPDATE);
    pantile_array *array;
    FAILS(pantile_define(dataset, "b", PANTILE_F64, 1, &length, NULL, "tile=5", &array), PANTILE_E_UNSUPPORTED,
          "one tile, here (8)");
    FAILS(pantile_define(dataset, "b", PANTILE_F64, 1, &length, NULL, "codec=blosc", &array), PANTILE_E_ARGUMENT,
          "zstd, lz4, gzip or none");
    FAILS(pantile_define(dataset, "__b", PANTILE_F64, 1, &length, NULL, NULL, &array), PANTILE_E_ARGUMENT, "'__'");
    MUST(pantile_define(dataset, "b", PANTILE_F64, 1, &length, NULL, NULL, &array));
    FAILS(pantile_resize(array, &other), PANTILE_E_UNSUPPORTED, "cannot become 21");
    FAILS(pantile_resize(array, &fewer), PANTILE_E_UNSUPPORTED, "cannot shrink");
    test_block block = slab_of(io, 1, &length, 0);
    block_set(&block, &length, 0);
    MUST(pantile_write(array, block.layout, PANTILE_F64, block.cells));
    FAILS(pantile_attribute_set_json(dataset, "", "__tiledb_attr.a.x", "1"), PANTILE_E_ARGUMENT, "stands for another");
    MUST(pantile_attribute_set_json(dataset, "", "changed", "{}"));
    MUST(pantile_attribute_set_json(dataset, "", "table", "5"));
    MUST(pantile_attribute_set_json(dataset, "", "gone", NULL));
    MUST(pantile_commit(dataset));
    block_free(&block);
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(later_attribute)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
