/* Parquet pages of list<list<int32>>, by the cardinality of their values and the length of their runs. */
#include <stdlib.h>

#include "measure.h"
#include "tests/fuzz/pages.h"

enum { VALUES = 8192, GROUP = 8, ALL_DEFINED = 5 };

static uint32_t values[VALUES], indices[VALUES], repeated[VALUES], defined[VALUES];
static uint8_t body[8 * VALUES];

static uint8_t *put_varint(uint8_t *out, int number) {
    for (; number > 127; number >>= 7) *out++ = (uint8_t)(number | 128);
    *out++ = (uint8_t)number;
    return out;
}

static int run_at(const uint32_t *numbers, int at) {
    int end = at;
    while (end < VALUES && numbers[end] == numbers[at]) end++;
    return end - at;
}

/* Parquet's hybrid of runs and packed groups, of which writers join up to 63. */
static uint8_t *put_hybrid(uint8_t *out, const uint32_t *numbers, int width) {
    for (int at = 0, count; at < VALUES; at += count) {
        if ((count = run_at(numbers, at)) >= GROUP) {
            out = mempcpy(put_varint(out, count << 1), &numbers[at], (size_t)pt_divide_up(width, 8));
            continue;
        }
        count = GROUP;
        while (count < 63 * GROUP && at + count < VALUES && run_at(numbers, at + count) < GROUP) count += GROUP;
        out = put_varint(out, count / GROUP << 1 | 1);
        memset(out, 0, (size_t)(count * width / 8));
        for (int bit = 0; bit < count * width && at + bit / width < VALUES; bit++)
            out[bit / 8] |= (uint8_t)((numbers[at + bit / width] >> bit % width & 1) << bit % 8);
        out += count * width / 8;
    }
    return out;
}

/* A cardinality of 0 is any value, with no dictionary. Returns the rows. */
static int64_t make_pages(made_pages *pages, int cardinality, int run) {
    uint32_t dictionary[VALUES];
    int64_t rows = 0;
    for (int i = 0; i < VALUES; i++) dictionary[i] = (uint32_t)draw(INT32_MAX);
    for (int i = 0; i < VALUES; i++) {
        indices[i] = i % run ? indices[i - 1] : (uint32_t)(cardinality ? draw(cardinality) : i);
        values[i] = dictionary[indices[i]];
        defined[i] = ALL_DEFINED;
        repeated[i] = !i ? 0 : draw(6) ? 2 : draw(6) != 0;
        rows += !repeated[i];
    }
    uint8_t *middle = put_hybrid(body, repeated, 2), *coded = put_hybrid(middle, defined, 3), *end;
    pages->size = 0;
    if (cardinality) {
        add_page(pages, PT_PQ_DICTIONARY_PAGE, (int64_t[]){cardinality, PT_PQ_PAGE_PLAIN}, 2,
                 (pt_bytes){(uint8_t *)dictionary, 4 * cardinality});
        *coded = (uint8_t)(32 - __builtin_clz((unsigned)cardinality - 1));
        end = put_hybrid(coded + 1, indices, *coded);
    } else {
        end = mempcpy(coded, values, sizeof values);
    }
    int encoding = cardinality ? PT_PQ_PAGE_DICTIONARY : PT_PQ_PAGE_PLAIN;
    add_page(pages, PT_PQ_DATA_PAGE_2, (int64_t[]){VALUES, 0, rows, encoding, coded - middle, middle - body}, 6,
             (pt_bytes){body, end - body});
    return rows;
}

static bool holds_the_lists(const pt_column *outer) {
    const pt_column *inner = outer->children[0], *leaf = inner->children[0];
    const int64_t *row_starts = outer->buffers[1], *list_starts = inner->buffers[1];
    int64_t rows = 0, lists = 0;
    for (int i = 0; i < VALUES; i++) {
        if (repeated[i] < 1 && row_starts[rows++] != lists) return false;
        if (repeated[i] < 2 && list_starts[lists++] != i) return false;
    }
    return row_starts[rows] == lists && list_starts[lists] == VALUES && !outer->null_count && !inner->null_count &&
           !leaf->null_count && !memcmp(leaf->buffers[1], values, sizeof values);
}

static void decode(const made_column *made, int cardinality, int run) {
    static made_pages pages;
    int64_t rows = make_pages(&pages, cardinality, run);
    pt_pq_chunk chunk = {{pages.bytes, pages.size}, 0, VALUES, pages.size};
    pt_coder_needs needs = {0};
    pt_pq_need(&needs, &made->column, rows, pages.size);
    pt_coder coder = {kernels, .decode_scratch = aligned_alloc(64, (size_t)pt_round_up(needs.decode, 64))};
    pt_column column;
    start_counting(cardinality ? "runs of %d, %d values" : "runs of %d, any values", run, cardinality);
    bool ok = pt_pq_decode_column(&coder, &made->column, &chunk, rows, PT_GIB, &column, &error);
    stop_counting();
    verdict(ok && holds_the_lists(&column));
    free(coder.decode_scratch); /* the column stays, so that no later one finds its result in a used buffer */
}

void run_family(void) {
    const int cardinalities[] = {0, 16, 1000}, runs[] = {1, 32};
    made_column made;
    make_column(&made, "LL", "i", PT_PQ_INT32, 0);
    for (int c = 0; c < PT_COUNT(cardinalities); c++)
        for (int r = 0; r < PT_COUNT(runs); r++) decode(&made, cardinalities[c], runs[r]);
    pt_field_release(&made.column.field);
}
