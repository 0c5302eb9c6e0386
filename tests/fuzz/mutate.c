/* In place of libFuzzer: `fuzz_TARGET ROUNDS SEED...` runs the target on each file, and on seeded damage to them. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/fuzz/target.h"
#include "tests/harness.h"

enum { LONGEST = 1 << 20, MOST_SEEDS = 512 };

static void damage(uint8_t *bytes, int64_t size, uint64_t *state) {
    static const char *const extremes[] = {"\xff\xff\xff\x7f", "\xff\xff\xff\xff\xff\xff\xff\xff", "\x7f\xff\xff\xff",
                                           "999999999999"};
    int64_t at = test_between(state, 0, size - 1), way = test_between(state, 0, 7);
    const char *extreme = extremes[test_between(state, 0, PT_COUNT(extremes) - 1)];
    while (way == 0 && *extreme && at < size) bytes[at++] = (uint8_t)*extreme++;
    if (way > 0) bytes[at] ^= (uint8_t)(way % 2 ? test_between(state, 1, 255) : 1 << test_between(state, 0, 7));
}

/* In memory of just its size, so that a read past it is seen. */
static void run_damaged(pt_bytes seed, uint64_t *state) {
    int64_t size = test_between(state, 0, 15) ? seed.size : test_between(state, 1, seed.size);
    uint8_t *bytes = malloc((size_t)size);
    if (!bytes) abort();
    memcpy(bytes, seed.bytes, (size_t)size);
    for (int64_t left = test_between(state, 1, 3); left > 0; left--) damage(bytes, size, state);
    LLVMFuzzerTestOneInput(bytes, (size_t)size);
    free(bytes);
}

int main(int argc, char **argv) {
    static pt_bytes seeds[MOST_SEEDS];
    static uint8_t content[LONGEST];
    int count = argc - 2;
    if (count < 1 || count > MOST_SEEDS) return EXIT_FAILURE;
    for (int i = 0; i < count; i++) {
        FILE *file = fopen(argv[2 + i], "rb");
        if (!file) return EXIT_FAILURE;
        size_t size = fread(content, 1, sizeof content, file);
        uint8_t *bytes = fclose(file) == 0 && size ? malloc(size) : NULL;
        if (!bytes) return EXIT_FAILURE;
        seeds[i] = (pt_bytes){memcpy(bytes, content, size), (int64_t)size};
    }
    for (int i = 0; i < count; i++) LLVMFuzzerTestOneInput(seeds[i].bytes, (size_t)seeds[i].size);
    int64_t sound_seeds = fuzz_accepted, rounds = strtol(argv[1], NULL, 10);
    uint64_t state = 11;
    for (int64_t round = 0; round < rounds; round++) run_damaged(seeds[round % count], &state);
    printf("accepted %" PRId64 " seeds and %" PRId64 " damaged inputs\n", sound_seeds, fuzz_accepted - sound_seeds);
    return EXIT_SUCCESS;
}
