/* Arrow's cells of a fixed width, as Parquet stores them. */
#include "drivers/format/parquet/write/internal.h"

/* Parquet's decimals are as short as their precision allows, and big-endian unless they are integers. */
static bool convert_decimal(const pt_pqw_element *element, const uint8_t *cell, int64_t width, uint8_t *to) {
    int64_t stored = element->width;
    uint8_t sign = cell[pt_min(width, stored) - 1] & 128 ? 255 : 0;
    for (int64_t i = stored; i < width; i++)
        if (cell[i] != sign) return false;
    for (int64_t i = 0; i < stored; i++)
        to[element->physical == PT_PQ_FIXED_BYTES ? stored - 1 - i : i] = i < width ? cell[i] : sign;
    return true;
}

static bool convert_integer(const pt_pqw_element *element, const uint8_t *cell, int64_t width, uint8_t *to) {
    int64_t value = width == 8 ? (int64_t)pt_load64(cell) : width == 4 ? (int32_t)pt_load32(cell) : cell[0];
    if (width == 2) value |= cell[1] << 8;
    if (width < 4 && !element->is_unsigned) value -= value >> (8 * width - 1) << 8 * width;
    if (element->factor && __builtin_mul_overflow(value, element->factor, &value)) return false;
    if (element->divisor && value % element->divisor) return false;
    if (element->divisor) value /= element->divisor;
    element->width == 8 ? pt_store64(to, (uint64_t)value) : pt_store32(to, (uint32_t)value);
    return element->width == 8 || value == (int32_t)value;
}

const uint8_t *pt_pqw_convert(const pt_pqw_source *source, int64_t first, int64_t count, uint8_t *room, pt_error *err) {
    const pt_pqw_step *step = &source->path[source->leaf->depth - 1];
    const pt_pqw_element *element = source->element;
    const uint8_t *cells = (const uint8_t *)step->column->buffers[1] + pt_column_start(step->form, step->column, first);
    int64_t width = step->form.width;
    bool is_decimal = element->logical == PT_PQW_DECIMAL;
    if (width == element->width && !element->factor && !(is_decimal && element->physical == PT_PQ_FIXED_BYTES))
        return cells;
    for (int64_t i = 0; i < count; i++) {
        const uint8_t *cell = cells + i * width;
        uint8_t *to = room + i * element->width;
        if (is_decimal ? convert_decimal(element, cell, width, to) : convert_integer(element, cell, width, to))
            continue;
        pt_error_set(err, PT_E_RANGE, "%s",
                     is_decimal         ? "a decimal has more digits than its precision"
                     : element->divisor ? "a date is not a whole number of days that fits 32 bits"
                                        : "a time in seconds does not fit in Parquet's milliseconds");
        return NULL;
    }
    return room;
}
