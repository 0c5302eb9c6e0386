/* Parquet columns and pages that are made by hand, for the fuzzer and for test_parquet_pages.c. */
#ifndef FUZZ_PAGES_H
#define FUZZ_PAGES_H

#include "drivers/format/parquet/pages/internal.h"
#include "tests/fuzz/target.h"

typedef struct {
    pt_pq_column column;
    pt_pq_leaf leaves[2];
    pt_pq_step paths[2][8];
} made_column;

/* `nesting` has a letter for each field above the leaf: L for a list, S for a struct, and last perhaps P for a struct
 * of two like leaves. Those in lower case are required. Release the column's field. */
void make_column(made_column *made, const char *nesting, const char *format, pt_pq_physical physical, int width);

typedef struct {
    uint8_t bytes[1 << 17];
    int64_t size;
} made_pages;

/* The struct for the page's kind has `numbers`, from its first field on. */
void add_page(made_pages *pages, pt_pq_page_kind kind, const int64_t *numbers, int count, pt_bytes body);

/* Decodes chunks with each set of kernels, and aborts where these differ or give an array that is not valid. */
bool decode_checked(const made_column *made, const pt_pq_chunk *chunks, int64_t rows, int64_t most, pt_column *out,
                    pt_error *err);

#endif
