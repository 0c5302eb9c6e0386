/* A stream has its last symbol first. */
#include "lib/codec/entropy_streams.h"

#include "lib/codec/framing.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,bmi2")))

enum { VECTOR = 64, WORD = 8, BATCH = 512 /* symbols */, BATCH_ROOM = BATCH * PT_LONGEST_LITERAL / 8 + 2 * WORD };

/* The codes are joined apart from the stream, so that neighbouring runs do not wait for each other. */
PT_WIDE static inline void put_run(pt_bit_writer *out, const pt_literal_codes *codes, const uint8_t *end, int count) {
    uint64_t bits = 0, length = 0;
    for (int i = 1; i <= count; i++) {
        bits |= codes->bits[end[-i]] << length;
        length += codes->lengths[end[-i]];
    }
    pt_put_bits(out, bits, length);
}

PT_WIDE static uint8_t *put_stream(uint8_t *at, const uint8_t *limit, const pt_literal_codes *codes, pt_bytes symbols) {
    enum { RUN = 5, RUNS = 4 };
    pt_bit_writer out = {.at = at};
    for (const uint8_t *end = symbols.bytes + symbols.size; end > symbols.bytes;) {
        if (limit - out.at < BATCH_ROOM) return NULL;
        int64_t left = end - symbols.bytes;
        for (int64_t turns = pt_min(left, BATCH) / RUN / RUNS; turns > 0; turns--)
            for (int i = 0; i < RUNS; i++, end -= RUN) put_run(&out, codes, end, RUN);
        for (; left <= BATCH && end > symbols.bytes; end--) put_run(&out, codes, end, 1);
    }
    return pt_end_bits(&out);
}

WIDE static inline __m512i look_up(const uint8_t table[PT_BYTE_VALUES], __m512i bytes) {
    const __m512i *parts = (const void *)table;
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), _mm512_permutex2var_epi8(parts[0], bytes, parts[1]),
                                  _mm512_permutex2var_epi8(parts[2], bytes, parts[3]));
}

/* Joins each four of 32 entries into one run of bits. */
WIDE static inline void join_codes(__m512i entries, uint64_t runs[WORD], uint64_t lengths[WORD]) {
    __m512i codes = _mm512_and_si512(entries, _mm512_set1_epi16((1 << PT_LENGTH_SHIFT) - 1));
    __m512i bits = _mm512_srli_epi16(entries, PT_LENGTH_SHIFT), half = _mm512_set1_epi32(UINT16_MAX);
    codes = _mm512_or_si512(_mm512_and_si512(codes, half),
                            _mm512_sllv_epi32(_mm512_srli_epi32(codes, 16), _mm512_and_si512(bits, half)));
    __m512i pairs = _mm512_madd_epi16(bits, _mm512_set1_epi16(1));
    half = _mm512_set1_epi64(UINT32_MAX);
    codes = _mm512_or_si512(_mm512_and_si512(codes, half),
                            _mm512_sllv_epi64(_mm512_srli_epi64(codes, 32), _mm512_and_si512(pairs, half)));
    _mm512_storeu_si512(runs, codes);
    _mm512_storeu_si512(lengths, _mm512_sad_epu8(bits, _mm512_setzero_si512()));
}

WIDE static uint8_t *put_wide_stream(uint8_t *at, const uint8_t *limit, const pt_literal_codes *code,
                                     pt_bytes symbols) {
    enum { RUNS = VECTOR / 4 }; /* of a vector */
    uint8_t order[VECTOR];      /* backwards, once the halves of each 16 have been unpacked */
    for (int i = 0; i < VECTOR; i++) order[i] = (uint8_t)(VECTOR - 1 - (i / 16 * 8 + i % 8 + i % 16 / 8 * 32));
    pt_bit_writer out = {.at = at};
    for (int64_t left = symbols.size; left > 0;) {
        if (limit - out.at < BATCH_ROOM) return NULL;
        uint64_t runs[BATCH / VECTOR * RUNS], lengths[BATCH / VECTOR * RUNS];
        int count = 0;
        for (; count < PT_COUNT(runs) && left > 0; count += RUNS, left -= VECTOR) {
            /* Before the stream's start there are entries of no bits. */
            int some = (int)pt_min(left, VECTOR);
            __m512i bytes = _mm512_maskz_loadu_epi8(~0ULL >> (VECTOR - some), symbols.bytes + left - some);
            __m512i places = _mm512_sub_epi8(_mm512_loadu_si512(order), _mm512_set1_epi8((char)(VECTOR - some)));
            __mmask64 present = ~_mm512_movepi8_mask(places);
            bytes = _mm512_permutexvar_epi8(places, bytes);
            __m512i low = _mm512_maskz_mov_epi8(present, look_up(code->low, bytes));
            __m512i high = _mm512_maskz_mov_epi8(present, look_up(code->high, bytes));
            join_codes(_mm512_unpacklo_epi8(low, high), runs + count, lengths + count);
            join_codes(_mm512_unpackhi_epi8(low, high), runs + count + WORD, lengths + count + WORD);
        }
#pragma GCC unroll 8
        for (int i = 0; i < count; i++) pt_put_bits(&out, runs[i], lengths[i]);
    }
    return pt_end_bits(&out);
}

pt_stream_writer pt_stream_writer_for(const pt_kernels *kernels) {
    return !strcmp(kernels->name, "avx512") && __builtin_cpu_supports("avx512vbmi") ? put_wide_stream : put_stream;
}
#endif
