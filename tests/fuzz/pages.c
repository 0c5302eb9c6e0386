/* Parquet's pages. The first bytes choose a column, and whether the rest is whole pages or only the levels and values
 * of one. test_parquet_pages.c feeds this too. */
#include "tests/fuzz/pages.h"

#include <ctype.h>
#include <stdlib.h>

#include "drivers/format/parquet/thrift.h"
#include "lib/base/utf8.h"

void make_column(made_column *made, const char *nesting, const char *format, pt_pq_physical physical, int width) {
    pt_error err;
    pt_field *field = &made->column.field, *parent = NULL;
    pt_pq_leaf leaf = {physical, width, .path = made->paths[0]};
    for (; *nesting; nesting++, parent = field, field = field->children[0]) {
        bool is_list = toupper(*nesting) == 'L';
        fuzz_require(pt_field_init(field, is_list ? "+L" : "+s", "nest", 0, toupper(*nesting) == 'P' ? 2 : 1, &err));
        leaf.most_defined += isupper(*nesting) != 0;
        leaf.path[leaf.depth++] = (pt_pq_step){field, 0, leaf.most_defined, is_list ? ++leaf.most_repeated : 0};
        leaf.most_defined += is_list;
    }
    leaf.path[leaf.depth++] = (pt_pq_step){field, .defined = ++leaf.most_defined};
    made->column.leaves = made->leaves;
    made->column.leaf_count = parent ? (int)parent->n_children : 1;
    memcpy(made->paths[1], made->paths[0], sizeof made->paths[0]);
    for (int i = 0; i < made->column.leaf_count; i++) {
        field = parent ? parent->children[i] : field;
        fuzz_require(pt_field_init(field, format, "leaf", ARROW_FLAG_NULLABLE, 0, &err));
        leaf.path = made->paths[i];
        leaf.path[leaf.depth - 1] = (pt_pq_step){field, i, .defined = leaf.most_defined};
        made->leaves[i] = leaf;
    }
}

static void add_numbers(made_pages *pages, const int64_t *numbers, int count) {
    for (int i = 0; i < count; i++) {
        pages->bytes[pages->size++] = 1 << 4 | PT_THRIFT_I32;
        uint64_t rest = (uint64_t)numbers[i] << 1 ^ (uint64_t)(numbers[i] >> 63);
        for (; rest > 127; rest >>= 7) pages->bytes[pages->size++] = (uint8_t)(rest | 128);
        pages->bytes[pages->size++] = (uint8_t)rest;
    }
}

void add_page(made_pages *pages, pt_pq_page_kind kind, const int64_t *numbers, int count, pt_bytes body) {
    add_numbers(pages, (int64_t[]){kind, body.size, body.size}, 3);
    pages->bytes[pages->size++] = (uint8_t)((2 + kind) << 4 | PT_THRIFT_STRUCT);
    add_numbers(pages, numbers, count);
    memset(pages->bytes + pages->size, 0, 2);
    memcpy(pages->bytes + pages->size + 2, body.bytes, (size_t)body.size);
    pages->size += 2 + body.size;
}

/* Of an array, which it also checks. */
static uint64_t digest_of(const pt_field *field, const pt_column *column, int64_t length) {
    pt_form form = pt_field_form(field);
    fuzz_require(column->length == length && column->n_buffers == form.buffers);
    uint64_t digest = 0;
    int64_t nulls = form.buffers ? 0 : length;
    bool ragged = form.kind == PT_FORM_LIST || form.kind == PT_FORM_BYTES;
    for (int64_t row = 0, size; form.buffers && row < length; row++) {
        nulls += pt_column_is_null(column, row);
        digest = digest * 31 + (uint64_t)nulls;
        if (ragged) fuzz_require(pt_column_start(form, column, row) <= pt_column_start(form, column, row + 1));
        if (ragged) digest += (uint64_t)pt_column_start(form, column, row);
        if (form.kind == PT_FORM_BITS) digest += pt_column_bit(column, 1, row);
        if (form.kind != PT_FORM_BYTES && form.kind != PT_FORM_FIXED) continue;
        const uint8_t *cell = pt_column_cell(form, column, row, &size);
        fuzz_require(*field->format != 'U' || pt_is_utf8(cell, size));
        digest = pt_digest(digest, cell, (size_t)size);
    }
    fuzz_require(nulls == column->null_count && (!ragged || !pt_column_start(form, column, 0)));
    for (int64_t i = 0; i < field->n_children; i++)
        digest =
            digest * 31 + digest_of(field->children[i], column->children[i], pt_column_start(form, column, length));
    return digest;
}

bool decode_checked(const made_column *made, const pt_pq_chunk *chunks, int64_t rows, int64_t most, pt_column *out,
                    pt_error *err) {
    const pt_field *field = &made->column.field;
    pt_coder_needs needs = {0};
    for (int i = 0; i < made->column.leaf_count; i++) pt_pq_need(&needs, &made->column, rows, chunks[i].decoded_size);
    uint8_t *scratch = aligned_alloc(64, (size_t)pt_round_up(needs.decode, 64));
    pt_coder coder = {.decode_scratch = scratch};
    uint64_t expected = 0;
    bool ok = false;
    for (int i = 0; (coder.kernels = pt_kernels_at(i)); i++) {
        if (ok) pt_column_release(out);
        ok = pt_pq_decode_column(&coder, &made->column, chunks, rows, most, out, err);
        uint64_t digest = ok ? digest_of(field, out, rows) : pt_digest_text(0, err->text);
        fuzz_require(ok ? pt_column_bytes(field, out, 0, rows) <= most : !out->release);
        fuzz_require(!i || digest == expected);
        expected = digest;
        pt_cells cells;
        if (ok && strchr("bcil", *field->format))
            fuzz_require(
                pt_pq_decode_cells(&coder, &made->column, chunks, rows, PT_I64, &(pt_value){{1}}, &cells, err));
    }
    pt_coder_clear(&coder);
    free(scratch);
    return ok;
}

enum { NESTING, LEAF, FORM, CODING, COUNT, CUT = COUNT + 2, CHOICES = CUT + 3 };

/* The bytes are cut into a dictionary, two runs of levels, and values. */
static void wrap(made_pages *pages, const uint8_t *choices, int64_t count, pt_bytes rest) {
    int64_t sizes[3], encoding = choices[CODING] % 10, legacy = choices[CODING] >> 7;
    for (int i = 0; i < 3; i++) sizes[i] = pt_min(choices[CUT + i], rest.size / 3);
    if (encoding == PT_PQ_PAGE_DICTIONARY) {
        add_page(pages, PT_PQ_DICTIONARY_PAGE, (int64_t[]){sizes[2] / 12, 0}, 2, (pt_bytes){rest.bytes, sizes[2]});
        rest = (pt_bytes){rest.bytes + sizes[2], rest.size - sizes[2]};
    }
    if (choices[FORM] & 2)
        add_page(pages, PT_PQ_DATA_PAGE_2, (int64_t[]){count, 0, 0, encoding, sizes[0], sizes[1]}, 6, rest);
    else
        add_page(pages, PT_PQ_DATA_PAGE, (int64_t[]){count, encoding, 3 + legacy, 3 + legacy}, 4, rest);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const nestings[] = {"", "S", "L", "l", "LL", "LP", "lSLl", "SLSLp"};
    static const struct {
        const char *format;
        pt_pq_physical physical;
        int width;
    } leaves[] = {
        {"i", PT_PQ_INT32, 0},           {"l", PT_PQ_INT64, 0},           {"b", PT_PQ_BOOLEAN, 0},
        {"c", PT_PQ_INT32, 0},           {"U", PT_PQ_BYTE_ARRAY, 0},      {"Z", PT_PQ_BYTE_ARRAY, 0},
        {"n", PT_PQ_INT32, 0},           {"tsn:", PT_PQ_INT96, 0},        {"w:3", PT_PQ_FIXED_BYTES, 3},
        {"w:20", PT_PQ_FIXED_BYTES, 20}, {"d:9,2", PT_PQ_FIXED_BYTES, 5}, {"d:40,2,256", PT_PQ_BYTE_ARRAY, 0}};
    static made_pages pages;
    if (size < CHOICES || size > sizeof pages.bytes / 2) return 0;
    made_column made;
    int leaf = bytes[LEAF] % PT_COUNT(leaves);
    make_column(&made, nestings[bytes[NESTING] % PT_COUNT(nestings)], leaves[leaf].format, leaves[leaf].physical,
                leaves[leaf].width);
    int64_t count = (bytes[COUNT] | bytes[COUNT + 1] << 8) % (3 * PT_PQ_BATCH);
    pt_pq_chunk chunk = {{bytes + CHOICES, (int64_t)size - CHOICES}, bytes[CODING] % 8, count, bytes[CUT] * 16};
    uint8_t *exact = NULL; /* so that a read past the pages is seen */
    if (bytes[FORM] & 1) {
        pages.size = 0;
        wrap(&pages, bytes, count, chunk.pages);
        fuzz_require((exact = malloc((size_t)pages.size)));
        chunk.pages = (pt_bytes){memcpy(exact, pages.bytes, (size_t)pages.size), pages.size};
        chunk.codec = 0;
    }
    pt_pq_chunk chunks[] = {chunk, chunk};
    pt_column column;
    pt_error err;
    int64_t most = bytes[FORM] >> 5 == 7 ? 4 * PT_KIB : 4 * PT_MIB;
    bool ok = decode_checked(&made, chunks, count, most, &column, &err);
    /* The levels of lists say how many rows there are. */
    if (!ok && strstr(err.text, " rows where "))
        ok = decode_checked(&made, chunks, strtol(err.text + strlen("it has "), NULL, 10), most, &column, &err);
    fuzz_accepted += ok && count > 2;
    pt_column_release(&column);
    pt_field_release(&made.column.field);
    free(exact);
    return 0;
}
