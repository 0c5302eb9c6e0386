/* TileDB's numbers for the types of values. */
#include <stdio.h>

#include "drivers/format/tiledb/internal.h"

enum { FIRST_DATETIME = 18, LAST_TIME = 39 };

static const struct {
    pt_type type;
    int size;
    const char *name;
} datatypes[] = {
    {PT_I32, 4, "int32"},
    {PT_I64, 8, "int64"},
    {PT_F32, 4, "float32"},
    {PT_F64, 8, "float64"},
    {PT_NO_TYPE, 1, "char"},
    {PT_I8, 1, "int8"},
    {PT_U8, 1, "uint8"},
    {PT_I16, 2, "int16"},
    {PT_U16, 2, "uint16"},
    {PT_U32, 4, "uint32"},
    {PT_U64, 8, "uint64"},
    {PT_NO_TYPE, 1, "ASCII"},
    {PT_NO_TYPE, 1, "UTF-8"},
    {PT_NO_TYPE, 2, "UTF-16"},
    {PT_NO_TYPE, 4, "UTF-32"},
    {PT_NO_TYPE, 2, "UCS-2"},
    {PT_NO_TYPE, 4, "UCS-4"},
    {PT_NO_TYPE, 1, "any"},
    [LAST_TIME + 1] = {PT_NO_TYPE, 1, "blob"},
    {PT_BOOL, 1, "bool"},
    {PT_NO_TYPE, 1, "WKB"},
    {PT_NO_TYPE, 1, "WKT"},
};

static bool is_time(uint8_t datatype) {
    return datatype >= FIRST_DATETIME && datatype <= LAST_TIME;
}

pt_type pt_tdb_type(uint8_t datatype) {
    return is_time(datatype) ? PT_I64 : datatype < PT_COUNT(datatypes) ? datatypes[datatype].type : PT_NO_TYPE;
}

uint8_t pt_tdb_datatype_of(pt_type type) {
    uint8_t datatype = 0;
    while (datatype < PT_COUNT(datatypes) && datatypes[datatype].type != type) datatype++;
    return datatype;
}

int pt_tdb_datatype_size(uint8_t datatype) {
    return is_time(datatype) ? 8 : datatype < PT_COUNT(datatypes) ? datatypes[datatype].size : 0;
}

pt_phrase pt_tdb_datatype_name(uint8_t datatype) {
    pt_phrase name;
    if (datatype < PT_COUNT(datatypes))
        snprintf(name.text, sizeof name.text, "%s", is_time(datatype) ? "time" : datatypes[datatype].name);
    else
        snprintf(name.text, sizeof name.text, "datatype %d", datatype);
    return name;
}

const char *pt_tdb_time_unit(uint8_t datatype) {
    enum { DAY = FIRST_DATETIME + 3 };
    static const char *const units[] = {"days since 1970-01-01",         "hours since 1970-01-01",
                                        "minutes since 1970-01-01",      "seconds since 1970-01-01",
                                        "milliseconds since 1970-01-01", "microseconds since 1970-01-01",
                                        "nanoseconds since 1970-01-01"};
    return datatype >= DAY && datatype < DAY + PT_COUNT(units) ? units[datatype - DAY] : NULL;
}

uint64_t pt_tdb_coordinate(pt_tdb_cursor *cursor, uint8_t datatype) {
    pt_type type = pt_tdb_type(datatype);
    uint64_t bits = pt_tdb_field(cursor, pt_type_size(type));
    int64_t wide;
    pt_widen_whole(&wide, &bits, type, 1);
    return (uint64_t)wide;
}
