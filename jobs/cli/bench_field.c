/* A field that compresses as a model's output does: waves of many lengths in all directions, and noise in the last
 * bits. Wavelengths are in cells, so that a larger field compresses no better. */
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum { WAVES = 8, RUN = 256 };

static const double MEAN = 280, LONGEST_WAVE = 1500, LONGEST_HEIGHT = 60, SHORTENING = 2.1, FLATTENING = 2.4,
                    NOISE = 0.02, MOST_BYTES = 0x1p60;

/* Phases are fractions of 2^32, which wrap by themselves and are exact at any index. */
typedef struct {
    double height;
    uint32_t steps[PANTILE_MAX_DIMS];
} wave;

static bool parse_shape(const char *text, slab *own) {
    own->array_bytes = pantile_type_size(own->type);
    for (char *end; own->ndim < PANTILE_MAX_DIMS; text = end + 1) {
        int64_t length = own->shape[own->ndim++] = strtoll(text, &end, 10);
        own->array_bytes *= (double)length;
        if (length < 1 || own->array_bytes > MOST_BYTES) return false;
        if (*end != ',') return !*end;
    }
    return false;
}

bool describe_field(invocation *call, slab *own) {
    const char *type = flag_value(call, "type"), *shape = flag_value(call, "shape");
    if (type && strcmp(type, "float32") != 0 && strcmp(type, "float64") != 0)
        return wrong_call(call, "--type is float32 or float64");
    *own = (slab){.type = type && !strcmp(type, "float64") ? PANTILE_F64 : PANTILE_F32};
    return (shape && parse_shape(shape, own)) ||
           wrong_call(call, "bench write needs a --shape such as 512,512,512: up to %d lengths from 1, and up to 1 EiB",
                      PANTILE_MAX_DIMS);
}

/* From -1 to 1, with no pattern in `seed`. */
static double scatter(uint64_t seed) {
    for (int round = 0; round < 2; round++) seed = (seed + 1 + (seed >> 29)) * 0x9e3779b97f4a7c15U, seed ^= seed >> 32;
    return (int32_t)(uint32_t)seed * 0x1p-31;
}

static void choose_waves(wave waves[WAVES]) {
    double length = LONGEST_WAVE, height = LONGEST_HEIGHT;
    for (int w = 0; w < WAVES; w++, length /= SHORTENING, height /= FLATTENING) {
        waves[w].height = height;
        for (int d = 0; d < PANTILE_MAX_DIMS; d++)
            waves[w].steps[d] = (uint32_t)(int32_t)(0x1p32 / length * scatter((uint32_t)(w * PANTILE_MAX_DIMS + d)));
    }
}

/* The cells from `at` on along the last axis. Two parabolas stand in for a sine. */
static void generate_run(const slab *own, const wave waves[WAVES], const int64_t *at, double values[RUN], int count) {
    uint64_t first = 0;
    for (int32_t d = 0; d < own->ndim; d++) first = first * (uint64_t)own->shape[d] + (uint64_t)at[d];
    for (int i = 0; i < count; i++) values[i] = MEAN + NOISE * scatter(first + (uint64_t)i);
    for (const wave *next = waves; next < waves + WAVES; next++) {
        uint32_t phase = 0, step = next->steps[own->ndim - 1];
        for (int32_t d = 0; d < own->ndim; d++) phase += next->steps[d] * (uint32_t)at[d];
        for (int i = 0; i < count; i++, phase += step) {
            double x = (int32_t)phase * 0x1p-31;
            values[i] += next->height * x * (1 - __builtin_fabs(x));
        }
    }
}

void generate_field(const slab *own) {
    wave waves[WAVES];
    choose_waves(waves);
    int64_t cells = 1;
    for (int32_t d = 0; d < own->ndim; d++) cells *= own->count[d];
    for (int64_t done = 0; done < cells;) {
        int64_t at[PANTILE_MAX_DIMS] = {0}, rest = done, row = own->count[own->ndim - 1], left = row - done % row;
        for (int32_t d = own->ndim - 1; d >= 0; rest /= own->count[d--]) at[d] = own->start[d] + rest % own->count[d];
        double values[RUN];
        int count = left < RUN ? (int)left : RUN;
        generate_run(own, waves, at, values, count);
        if (own->type == PANTILE_F64)
            memcpy((double *)own->cells + done, values, (size_t)count * sizeof *values);
        else
            for (int i = 0; i < count; i++) ((float *)own->cells)[done + i] = (float)values[i];
        done += count;
    }
}
