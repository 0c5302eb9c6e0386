/* A program of one rank that uses libhdf5 itself, beside Pantile. */
#include <hdf5.h>
#include <stdio.h>

#include "tests/mpi/support.h"

enum { CHUNK = 600, MOST_ROWS = 900 };

/* Writes ones to rows from `first` to `end` of "u" in a.h5, which row 0 creates. */
static void write_rows(hsize_t first, hsize_t end, hsize_t columns, unsigned options) {
    static int ones[MOST_ROWS * CHUNK];
    for (int i = 0; i < PT_COUNT(ones); i++) ones[i] = 1;
    hsize_t shape[] = {end, columns}, count[] = {end - first, columns};
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE), held = H5Screate_simple(2, count, NULL);
    hid_t space = H5Screate_simple(2, shape, (hsize_t[]){H5S_UNLIMITED, H5S_UNLIMITED});
    H5Pset_chunk(creation, 2, (hsize_t[]){1, CHUNK});
    if (options) {
        H5Pset_chunk_opts(creation, options);
        H5Pset_deflate(creation, 1);
    }
    hid_t file =
        first ? H5Fopen("a.h5", H5F_ACC_RDWR, H5P_DEFAULT) : H5Fcreate("a.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    hid_t u = first ? H5Dopen2(file, "u", H5P_DEFAULT)
                    : H5Dcreate2(file, "u", H5T_STD_I32BE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Dset_extent(u, shape);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){first, 0}, NULL, count, NULL);
    EXPECT(H5Dwrite(u, H5T_NATIVE_INT, held, space, H5P_DEFAULT, ones) >= 0);
    H5Dclose(u);
    H5Sclose(space);
    H5Sclose(held);
    H5Pclose(creation);
    EXPECT(H5Fclose(file) >= 0);
}

static herr_t count_failure(hid_t stack, void *count) {
    (void)stack;
    ++*(int *)count;
    return 0;
}

static void own_handler(void) {
    int failures = 0;
    H5Eset_auto2(H5E_DEFAULT, count_failure, &failures);
    write_rows(0, 3, CHUNK, 0);
    FILE *cut = fopen("cut.h5", "w");
    EXPECT(cut && fprintf(cut, "\211HDF\r\n\032\n%200s", "") > 0 && !fclose(cut));
    pantile_context *io = start(NULL);
    pantile_dataset *dataset = NULL;
    FAILS(pantile_open(io, "cut.h5", PANTILE_READ, NULL, &dataset), PANTILE_E_DAMAGED, "cut.h5");
    dataset = open_dataset(io, "a.h5", PANTILE_READ);
    EXPECT(reduced(find(dataset, "u"), "sum", NULL) == 3 * CHUNK && failures == 0);
    MUST(pantile_finalize(&io));
    EXPECT(H5Fget_obj_count((hid_t)H5F_OBJ_ALL, H5F_OBJ_ALL) == 0);
    EXPECT(H5Fopen("absent.h5", H5F_ACC_RDONLY, H5P_DEFAULT) < 0 && failures == 1);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

static void shut_down(void) {
    write_rows(0, 3, CHUNK, 0);
    pantile_context *io = start(NULL);
    pantile_array *u = find(open_dataset(io, "a.h5", PANTILE_READ), "u");
    H5close();
    EXPECT(reduced(u, "sum", NULL) == 3 * CHUNK);
    H5close();
    MUST(pantile_finalize(&io));
}

/* The appends split nodes of the index, some of which the reader has seen by then. */
static void growing_file(void) {
    pantile_context *io = start(NULL);
    write_rows(0, 120, CHUNK, 0);
    pantile_array *u = find(open_dataset(io, "a.h5", PANTILE_READ), "u"), *first;
    MUST(pantile_select(u, "0", &first));
    EXPECT(reduced(first, "sum", NULL) == CHUNK);
    write_rows(120, MOST_ROWS, CHUNK, 0);
    EXPECT(reduced(u, "sum", NULL) == 120 * CHUNK);
    MUST(pantile_finalize(&io));
}

static void raw_edges(void) {
    write_rows(0, 3, CHUNK + 7, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS);
    pantile_context *io = start(NULL);
    EXPECT(reduced(find(open_dataset(io, "a.h5", PANTILE_READ), "u"), "sum", NULL) == 3 * (CHUNK + 7));
    MUST(pantile_finalize(&io));
}

static bool opens(unsigned flags) {
    hid_t file = H5Fopen("a.h5", flags, H5P_DEFAULT);
    return file >= 0 && H5Fclose(file) >= 0;
}

static void one_writer(void) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    write_rows(0, 3, CHUNK, 0);
    pantile_context *io = start(NULL);
    pantile_dataset *dataset;
    hid_t file = H5Fopen("a.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    FAILS(pantile_open(io, "a.h5", PANTILE_UPDATE, NULL, &dataset), PANTILE_E_CONFLICT, "another program");
    EXPECT(H5Fclose(file) >= 0);
    for (int creates = 0; creates < 2; creates++) {
        dataset = open_dataset(io, "a.h5", creates ? PANTILE_OVERWRITE : PANTILE_UPDATE);
        MUST(pantile_attribute_set_text(dataset, NULL, "title", "run"));
        MUST(pantile_commit(dataset));
        EXPECT(!opens(H5F_ACC_RDWR) && opens(H5F_ACC_RDONLY));
        MUST(pantile_close(&dataset));
        EXPECT(opens(H5F_ACC_RDWR));
    }
    MUST(pantile_finalize(&io));
}

/* Of the archive in the folder "run", which has ones in "u". */
static void changed_member(void) {
    pantile_context *io = start(NULL);
    pantile_array *u = find(open_dataset(io, "run", PANTILE_READ), "u"), *first;
    MUST(pantile_select(u, "0,0,0", &first));
    EXPECT(reduced(u, "max", NULL) == 1);
    EXPECT(rename("new.nc", "run/b.nc") == 0);
    const int64_t shape[] = {pantile_array_length(u, 0), pantile_array_length(u, 1), pantile_array_length(u, 2)};
    test_block all = slab_of(io, 3, shape, 0);
    FAILS(pantile_read(u, all.layout, PANTILE_F64, all.cells), PANTILE_E_CONFLICT, "run/b.nc was changed or removed");
    EXPECT(reduced(first, "max", NULL) == 1);
    block_free(&all);
    MUST(pantile_finalize(&io));
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(own_handler), TEST(shut_down),  TEST(growing_file),
                               TEST(raw_edges),   TEST(one_writer), TEST(changed_member)};
    return run_scenarios(argc, argv, MPI_THREAD_FUNNELED, cases, PT_COUNT(cases));
}
