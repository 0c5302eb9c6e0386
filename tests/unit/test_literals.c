#include <stdlib.h>
#include <zstd.h>

#include "lib/codec/literals.h"
#include "tests/harness.h"

enum { MOST = 65536 };

static uint64_t seed = 1;
static uint8_t plain[MOST], given[MOST], remade[MOST];

/* From a few symbols to all, some so rare that they get the longest codes. */
static int64_t add_frame(uint8_t *end, int64_t size) {
    int64_t symbols = test_between(&seed, 0, 1) ? 256 : test_between(&seed, 12, 200), skew = test_between(&seed, 1, 3);
    for (int64_t i = 0; i < size; i++) {
        int64_t symbol = symbols - 1;
        for (int64_t left = skew; left >= 0; left--) symbol = test_between(&seed, 0, symbol) / 2 + symbol / 2;
        plain[i] = (uint8_t)(i % 3 ? symbol : test_between(&seed, 0, symbol));
    }
    return (int64_t)ZSTD_compress(end, ZSTD_compressBound(MOST), plain, (size_t)size, 1);
}

/* Returns how many were replaced. */
static int unpack_and_compare(const uint8_t *all, const int64_t *starts, int count) {
    uint8_t *exact = memcpy(malloc((size_t)starts[count]), all, (size_t)starts[count]);
    uint8_t *scratch = malloc((size_t)count * PT_LITERAL_ROOM);
    pt_bytes frames[PT_LITERAL_FRAMES];
    for (int i = 0; i < count; i++) frames[i] = (pt_bytes){exact + starts[i], starts[i + 1] - starts[i]};
    pt_unpack_literals(pt_kernels_at(0), frames, count, scratch);
    int replaced = 0;
    for (int i = 0; i < count; i++) {
        if (frames[i].bytes == exact + starts[i]) continue;
        size_t size = ZSTD_decompress(given, MOST, all + starts[i], (size_t)(starts[i + 1] - starts[i]));
        size_t made = ZSTD_decompress(remade, MOST, frames[i].bytes, (size_t)frames[i].size);
        CU_ASSERT(ZSTD_isError(size) || (made == size && !memcmp(given, remade, size)));
        replaced++;
    }
    free(exact);
    free(scratch);
    return replaced;
}

static void frames_keep_their_content_whatever_the_damage(void) {
    uint8_t *all = malloc(PT_LITERAL_FRAMES * ZSTD_compressBound(MOST));
    int frames = 0, replaced = 0;
    for (int round = 0; round < 24; round++) {
        int count = (int)test_between(&seed, PT_LITERAL_FRAMES - 2, PT_LITERAL_FRAMES), most = round % 8 ? 5000 : MOST;
        int64_t starts[PT_LITERAL_FRAMES + 1] = {0};
        for (int i = 0; i < count; i++)
            starts[i + 1] = starts[i] + add_frame(all + starts[i], test_between(&seed, most * 3 / 4, most));
        frames += count;
        replaced += unpack_and_compare(all, starts, count);
        for (int change = 0; change < (most < MOST ? 100 : 5); change++) {
            int64_t frame = test_between(&seed, 0, count - 1);
            int64_t at = test_between(&seed, starts[frame], change % 4 ? starts[frame] + 80 : starts[frame + 1] - 1);
            uint8_t kept = all[at];
            all[at] ^= (uint8_t)test_between(&seed, 1, 255);
            unpack_and_compare(all, starts, count);
            all[at] = kept;
        }
    }
    CU_ASSERT(pt_literals_run(pt_kernels_at(0)) ? replaced > frames * 3 / 4 : !replaced);
    free(all);
}

int main(int argc, char **argv) {
    const test_case cases[] = {TEST(frames_keep_their_content_whatever_the_damage)};
    return test_main(argc, argv, cases, PT_COUNT(cases));
}
