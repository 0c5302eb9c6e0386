/* Feeds parquet_footer.c the footers of the files that are named, with seeded damage. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/numbers.h"
#include "tests/harness.h"

enum { LONGEST = 1 << 20, BYTES_PER_FILE = 200000 };

extern int64_t accepted_footers;
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static int64_t mutate(const uint8_t *footer, int64_t size, uint64_t *state) {
    int64_t rounds = 10 + BYTES_PER_FILE / size;
    for (int64_t round = 0; round < rounds; round++) {
        int64_t kept = round % 16 == 15 ? test_between(state, 1, size) : size;
        uint8_t *bytes = malloc((size_t)kept);
        if (!bytes) abort();
        memcpy(bytes, footer, (size_t)kept);
        for (int64_t left = test_between(state, 1, 3); left > 0; left--)
            bytes[test_between(state, 0, kept - 1)] ^=
                (uint8_t)(round % 2 ? test_between(state, 1, 255) : 2 << round % 7);
        LLVMFuzzerTestOneInput(bytes, (size_t)kept);
        free(bytes);
    }
    return rounds;
}

int main(int argc, char **argv) {
    static uint8_t end[LONGEST];
    uint64_t state = 11;
    int64_t rounds = 0;
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file) return 1;
        bool placed = !fseek(file, -LONGEST, SEEK_END) || !fseek(file, 0, SEEK_SET);
        int64_t got = placed ? (int64_t)fread(end, 1, sizeof end, file) : 0,
                size = got < 8 ? 0 : pt_load32(end + got - 8);
        if (fclose(file) || !size || size > got - 8) return 1;
        rounds += mutate(end + got - 8 - size, size, &state);
    }
    printf("%" PRId64 " of %" PRId64 " opened\n", accepted_footers, rounds);
    return !accepted_footers || accepted_footers == rounds;
}
