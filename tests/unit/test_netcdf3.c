#include "drivers/format/netcdf3/netcdf3.h"
#include "tests/unit/memory_source.h"

enum { RECORDS = 3, FIXED = 12, RECORD = 12 + 8 };

static struct {
    uint8_t bytes[1024];
    int size, version;
} file;

static void put(uint64_t number, int size) {
    while (size--) file.bytes[file.size++] = (uint8_t)(number >> 8 * size);
}

static void put_count(uint64_t count) {
    put(count, file.version == 5 ? 8 : 4);
}

static void put_text(const char *text) {
    put_count(strlen(text));
    while (*text) put((uint8_t)*text++, 1);
    while (file.size % 4) put(0, 1);
}

static void put_list(uint64_t tag, uint64_t count) {
    put(count ? tag : 0, 4);
    put_count(count);
}

static void put_variable(const char *name, const char *axes, uint64_t type, uint64_t size, int begin) {
    put_text(name);
    put_count(strlen(axes));
    while (*axes) put_count((uint64_t)(*axes++ - '0'));
    put_list(12, 1);
    put_text("range");
    put(3, 4);
    put_count(2);
    put(0xffff0007, 4);
    put(type, 4);
    put_count(size);
    put((uint64_t)begin, file.version == 1 ? 4 : 8);
}

/* Up to the end of the first dimension, which is that of records. */
static void put_start(int version, uint64_t records, uint64_t dimensions) {
    file.version = version;
    file.size = 0;
    put(0x43444600U + (unsigned)version, 4);
    put_count(records);
    put_list(10, dimensions);
    put_text("t");
    put_count(0);
}

/* short x(x), and over the records short u(t, x) and char label(t, x), where x has 5 cells. */
static void put_header(int version, int begin) {
    put_start(version, RECORDS, 2);
    put_text("x");
    put_count(5);
    put_list(12, 1);
    put_text("title");
    put(2, 4);
    put_text("caf\xe9");
    put_list(11, 3);
    put_variable("x", "1", 3, 12, begin);
    put_variable("u/s", "01", 3, 12, begin + FIXED);
    put_variable("label", "01", 2, 8, begin + FIXED + 12);
}

/* Gives the size of the header. */
static int build(int version) {
    put_header(version, 0);
    int header = file.size;
    put_header(version, header);
    for (int i = 0; i < FIXED + RECORDS * RECORD; i++) put((uint64_t)i, 1);
    return header;
}

static bool open_first(int size, bool *recognised) {
    memory_clear();
    memory_put("", file.bytes, size);
    return memory_probe(&pt_netcdf3_format, PT_OPEN_TO_READ, recognised);
}

static bool read_texts(const pt_node *array, pt_texts *texts) {
    static char name[] = "data";
    pt_store store = {.name = name};
    pt_source source = {&store, .run = memory_run, .leads = true, .run_alone = memory_run};
    return pt_netcdf3_format.read_texts(array, &source, texts, &test_error);
}

static const int versions[] = {1, 2, 5};

static void header_and_text(void) {
    for (int i = 0; i < PT_COUNT(versions); i++) {
        bool recognised;
        build(versions[i]);
        CHECK_OK(open_first(file.size, &recognised));
        CU_ASSERT_EQUAL(memory.gets, 1);
        CU_ASSERT(json_is(node_at("")->attributes, "{'title':'caf\xef\xbf\xbd'}"));
        CU_ASSERT(json_is(node_at("x")->attributes, "{'range':[-1,7]}"));
        CU_ASSERT(json_is(node_at("x")->attribute_types, "{'range':'int16'}"));
        CU_ASSERT(!node_at("x")->unlimited && node_at("u_s")->unlimited == 1);
        const pt_node *label = node_at("label");
        CU_ASSERT(label->text_width == 1 && shape_is(2, label->grid.shape, "(3, 5)"));
        CHECK_FAILS(allows(label->unreadable), PT_E_UNSUPPORTED, "char");
        pt_texts texts;
        CHECK_OK(read_texts(label, &texts));
        CU_ASSERT_EQUAL(texts.size, 15);
        for (int at = 0; at < texts.size; at++) CU_ASSERT_EQUAL(texts.bytes[at], FIXED + 12 + at / 5 * RECORD + at % 5);
        free(texts.bytes);
        memory.objects.at->size -= 4;
        CHECK_FAILS(read_texts(label, &texts), PT_E_DAMAGED, "cut short");
    }
    memory_clear();
}

/* char label(t, x) among records that are too long to fetch for it. */
static void text_among_long_records(void) {
    enum { STEPS = 300, WIDTH = 3, FIELD = 20000, STRIDE = 4 + FIELD };
    for (int pass = 0; pass < 2; pass++) {
        int begin = file.size;
        put_start(2, STEPS, 3);
        put_text("x");
        put_count(WIDTH);
        put_text("y");
        put_count(FIELD);
        put_list(12, 0);
        put_list(11, 2);
        put_variable("label", "01", 2, 4, begin);
        put_variable("u", "02", 1, FIELD, begin + 4);
    }
    uint8_t *bytes = memcpy(calloc((size_t)file.size + (size_t)STEPS * STRIDE, 1), file.bytes, (size_t)file.size);
    for (int i = 0; i < STEPS * WIDTH; i++) bytes[file.size + i / WIDTH * STRIDE + i % WIDTH] = (uint8_t)(i % 251);
    memory_put("", bytes, file.size + STEPS * STRIDE);
    free(bytes);
    CHECK_OK(memory_open(&pt_netcdf3_format, PT_OPEN_TO_READ));
    pt_texts texts;
    CHECK_OK(read_texts(node_at("label"), &texts));
    CU_ASSERT(texts.size == (int64_t)STEPS * WIDTH && memory.gets == 1 + STEPS);
    for (int i = 0; i < texts.size; i++) CU_ASSERT_EQUAL(texts.bytes[i], i % 251);
    free(texts.bytes);
    node_at("label")->grid.shape[0] = 100 * PT_MIB;
    CHECK_FAILS(read_texts(node_at("label"), &texts), PT_E_LIMIT, "256MiB");
    memory_clear();
}

static void cut_at_every_byte(void) {
    for (int i = 0; i < PT_COUNT(versions); i++) {
        build(versions[i]);
        for (int size = 0; size <= file.size; size++) {
            bool recognised, lacks_only_padding = size >= file.size - 3;
            if (size < 4 || lacks_only_padding)
                CHECK_OK(open_first(size, &recognised));
            else
                CHECK_FAILS(open_first(size, &recognised), PT_E_DAMAGED, "data: the file is truncated");
            CU_ASSERT_EQUAL(recognised, size >= 4);
        }
    }
    memory_clear();
}

/* The last tile of each variable lies in the file. */
static void check_variables(void) {
    for (int i = 1; i < memory.catalog.count; i++) {
        const pt_node *array = memory.catalog.nodes[i];
        const pt_grid *grid = &array->grid;
        int64_t tile[PT_MAX_DIMS];
        pt_texts texts = {0};
        pt_extent extent;
        if (array->text_width) CHECK_OK(read_texts(array, &texts));
        free(texts.bytes);
        if (array->unreadable || !pt_product(grid->ndim, grid->shape)) continue;
        for (int d = 0; d < grid->ndim; d++) tile[d] = (grid->shape[d] - 1) / grid->tile[d];
        CHECK_OK(pt_netcdf3_format.locate(array, tile, NULL, 0, &extent, &test_error));
        CU_ASSERT(extent.offset > 0 && extent.size > 0 && extent.offset + extent.size <= file.size);
    }
}

static void changed_at_every_byte(void) {
    static const uint8_t changes[] = {1, 2, 4, 8, 16, 32, 64, 128, 255};
    for (int i = 0; i < PT_COUNT(versions); i++) {
        int header = build(versions[i]), refused = 0;
        for (int at = 0; at < header * PT_COUNT(changes); at++) {
            bool recognised;
            file.bytes[at % header] ^= changes[at / header];
            if (open_first(file.size, &recognised)) {
                check_variables();
            } else {
                CU_ASSERT(test_error.status == PT_E_DAMAGED && !strncmp(test_error.text, "data: ", 6));
                refused++;
            }
            file.bytes[at % header] ^= changes[at / header];
        }
        /* Most of the rest are names, values and padding. */
        CU_ASSERT(refused > header * PT_COUNT(changes) / 2);
    }
    memory_clear();
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(header_and_text), TEST(text_among_long_records), TEST(cut_at_every_byte),
                               TEST(changed_at_every_byte)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
