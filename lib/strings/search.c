/* Vectors sift the text by the needle's first, middle and last byte, and what passes is compared in full. Where that
 * would take more than linear time, Knuth, Morris and Pratt's search takes over. */
#include "lib/strings/search.h"

#include <stdlib.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define EACH_BYTE(byte) (0x0101010101010101U * (uint64_t)(byte))

enum { BLOCK = 64, PROBES = 3, SHORT_NEEDLE = 16, COMPARED_PER_BYTE = 16, READ_AHEAD = 4096 };

typedef struct {
    int64_t middle, last;
    uint8_t bytes[PROBES];
} probes;

static probes probes_of(pt_string span) {
    int64_t middle = span.size / 2, last = span.size - 1;
    return (probes){middle, last, {span.bytes[0], span.bytes[middle], span.bytes[last]}};
}

/* `test` gives a bit for each place in a block. */
INLINE int64_t sift_with(uint64_t (*test)(const uint8_t *, probes), const pt_needle *needle, const uint8_t *text,
                         int64_t blocks, uint32_t *found) {
    const probes wanted = probes_of(needle->span);
    const uint64_t top = (uint64_t)1 << 63;
    uint32_t *next = found;
    for (uint32_t at = 0; at < blocks * BLOCK; at += BLOCK) {
        __builtin_prefetch(text + at + READ_AHEAD, 0, 2);
        uint64_t bits = test(text + at, wanted);
        /* The first two take no branch, since none could be predicted. */
        for (int i = 0; i < 2; i++, bits &= bits - 1) {
            *next = at + (uint32_t)__builtin_ctzll(bits | top);
            next += bits != 0;
        }
        for (; bits; bits &= bits - 1) *next++ = at + (uint32_t)__builtin_ctzll(bits);
    }
    return next - found;
}

INLINE uint64_t test_words(const uint8_t *text, probes wanted) {
    uint64_t bits = 0;
    for (int at = 0; at < BLOCK; at += 8) {
        uint64_t differs = (pt_load64(text + at) ^ EACH_BYTE(wanted.bytes[0])) |
                           (pt_load64(text + at + wanted.middle) ^ EACH_BYTE(wanted.bytes[1])) |
                           (pt_load64(text + at + wanted.last) ^ EACH_BYTE(wanted.bytes[2]));
        uint64_t zeros = ~(((differs & EACH_BYTE(0x7F)) + EACH_BYTE(0x7F)) | differs) & EACH_BYTE(0x80);
        bits |= (zeros * 0x0002040810204081U >> 56) << at;
    }
    return bits;
}

static int64_t sift_portable(const pt_needle *needle, const uint8_t *text, int64_t blocks, uint32_t *found) {
    return sift_with(test_words, needle, text, blocks, found);
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2,bmi")))
#define AVX512 __attribute__((target("avx512bw,bmi")))

AVX2 INLINE __m256i equal32(const uint8_t *text, uint8_t byte) {
    return _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)text), _mm256_set1_epi8((char)byte));
}

AVX2 INLINE uint64_t test_avx2(const uint8_t *text, probes wanted) {
    uint64_t bits = 0;
    for (int at = 0; at < BLOCK; at += 32) {
        __m256i all = equal32(text + at, wanted.bytes[0]) & equal32(text + at + wanted.middle, wanted.bytes[1]) &
                      equal32(text + at + wanted.last, wanted.bytes[2]);
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(all) << at;
    }
    return bits;
}

AVX512 INLINE uint64_t equal64(uint64_t among, const uint8_t *text, uint8_t byte) {
    return _mm512_mask_cmpeq_epi8_mask(among, _mm512_loadu_si512(text), _mm512_set1_epi8((char)byte));
}

AVX512 INLINE uint64_t test_avx512(const uint8_t *text, probes wanted) {
    uint64_t bits = equal64(UINT64_MAX, text, wanted.bytes[0]);
    return equal64(equal64(bits, text + wanted.middle, wanted.bytes[1]), text + wanted.last, wanted.bytes[2]);
}

AVX2 static int64_t sift_avx2(const pt_needle *needle, const uint8_t *text, int64_t blocks, uint32_t *found) {
    return sift_with(test_avx2, needle, text, blocks, found);
}

AVX512 static int64_t sift_avx512(const pt_needle *needle, const uint8_t *text, int64_t blocks, uint32_t *found) {
    return sift_with(test_avx512, needle, text, blocks, found);
}
#endif

int64_t pt_needle_cost(int64_t size) {
    return size > SHORT_NEEDLE ? (size + 1) * PT_SIZEOF(int32_t) : 0;
}

/* How much of the needle is matched after one more byte. */
static int32_t advance(const pt_needle *needle, int32_t matched, uint8_t byte) {
    while (matched >= 0 && needle->span.bytes[matched] != byte) matched = needle->borders[matched];
    return matched + 1;
}

bool pt_needle_init(pt_needle *needle, pt_string span, bool is_text, int kernel, pt_error *err) {
    *needle = (pt_needle){span, is_text, NULL, sift_portable};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && kernel-- == 0) needle->sift = sift_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && kernel == 0) needle->sift = sift_avx2;
#else
    (void)kernel;
#endif
    if (span.size <= SHORT_NEEDLE) return true;
    int32_t *borders = needle->borders = malloc((size_t)pt_needle_cost(span.size));
    if (!borders) return pt_fail_memory(err);
    borders[0] = -1;
    for (int64_t i = 0; i < span.size; i++) borders[i + 1] = advance(needle, borders[i], span.bytes[i]);
    return true;
}

void pt_needle_free(pt_needle *needle) {
    free(needle->borders);
    needle->borders = NULL;
}

static int64_t find_by_borders(const pt_needle *needle, const uint8_t *text, int64_t starts, uint32_t *found) {
    int64_t size = needle->span.size, count = 0;
    int32_t matched = 0;
    for (int64_t at = 0; at < starts + size - 1; at++) {
        matched = advance(needle, matched, text[at]);
        if (matched < size) continue;
        found[count++] = (uint32_t)(at + 1 - size);
        matched = needle->borders[matched];
    }
    return count;
}

/* For 4 to SHORT_NEEDLE bytes. */
static bool starts_alike(const uint8_t *a, const uint8_t *b, int64_t size) {
    if (size < 8) return pt_load32(a) == pt_load32(b) && pt_load32(a + size - 4) == pt_load32(b + size - 4);
    return pt_load64(a) == pt_load64(b) && pt_load64(a + size - 8) == pt_load64(b + size - 8);
}

static int64_t confirm(const pt_needle *needle, const uint8_t *text, int64_t starts, uint32_t *found, int64_t count) {
    pt_string span = needle->span;
    int64_t kept = 0, allowance = COMPARED_PER_BYTE * (starts + span.size);
    for (int64_t i = 0; i < count; i++) {
        bool occurs = starts_alike(text + found[i], span.bytes, pt_min(span.size, SHORT_NEEDLE));
        if (occurs && span.size > SHORT_NEEDLE) {
            if ((allowance -= span.size) < 0) return find_by_borders(needle, text, starts, found);
            occurs = !memcmp(text + found[i], span.bytes, (size_t)span.size);
        }
        found[kept] = found[i];
        kept += occurs;
    }
    return kept;
}

static int64_t find_all(const pt_needle *needle, const uint8_t *text, int64_t starts, uint32_t *found) {
    int64_t count = needle->sift(needle, text, starts / BLOCK, found);
    for (int64_t at = starts - starts % BLOCK; at < starts; at++)
        if (text[at] == *needle->span.bytes && !memcmp(text + at, needle->span.bytes, (size_t)needle->span.size))
            found[count++] = (uint32_t)at;
    return needle->span.size > PROBES ? confirm(needle, text, starts, found, count) : count;
}

void pt_needle_find(const pt_needle *needle, pt_string text, int64_t starts, uint32_t *found) {
    starts = pt_min(starts, text.size - needle->span.size + 1);
    int64_t count = starts > 0 && needle->span.size ? find_all(needle, text.bytes, starts, found) : 0;
    for (int64_t at = 0; !needle->span.size && at < starts; at++) {
        found[count] = (uint32_t)at;
        count += !needle->is_text || !pt_utf8_continues(text.bytes[at]);
    }
    found[count] = UINT32_MAX;
}
