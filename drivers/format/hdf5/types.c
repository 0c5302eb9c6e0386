/* HDF5's types as Pantile's, by h5py's conventions. */
#include "drivers/format/hdf5/reader.h"

static hid_t standard(pt_type type, bool big) {
    hid_t made = H5Tcopy(type == PT_F64 ? H5T_IEEE_F64LE : type >= PT_F16 ? H5T_IEEE_F32LE : H5T_STD_I64LE);
    if (type == PT_F16) {
        H5Tset_fields(made, 15, 10, 5, 0, 10);
        H5Tset_ebias(made, 15);
    }
    H5Tset_size(made, (size_t)pt_type_size(type));
    if (pt_type_kind(type) == 'u') H5Tset_sign(made, H5T_SGN_NONE);
    if (big) H5Tset_order(made, H5T_ORDER_BE);
    return made;
}

static pt_type holder_of_real(hid_t type) {
    size_t size = H5Tget_size(type), bias = H5Tget_ebias(type), exponent = 0, mantissa = 0;
    H5Tget_fields(type, NULL, NULL, &exponent, NULL, &mantissa);
    if (size > PT_MAX_CELL || exponent > 11 || mantissa > 52) return PT_NO_TYPE;
    size_t top = ((size_t)1 << exponent) - 1; /* it stands for infinity */
    if (size <= 2 && mantissa <= 10 && bias <= 15 && top <= bias + 16) return PT_F16;
    return size <= 4 && mantissa <= 23 && bias <= 127 && top <= bias + 128 ? PT_F32 : PT_F64;
}

static pt_hdf5_cell classify_number(hid_t type) {
    H5T_class_t class = H5Tget_class(type);
    size_t size = H5Tget_size(type), precision = H5Tget_precision(type);
    bool big = H5Tget_order(type) == H5T_ORDER_BE;
    int whole_size = size <= 2 ? (int)size : size <= 4 ? 4 : 8;
    pt_hdf5_cell cell = {.swapped = big && size > 1};
    /* libhdf5 would convert a damaged type beyond its bytes. */
    if (size > PT_MAX_CELL || !precision || precision + (size_t)H5Tget_offset(type) > 8 * size) return cell;
    if (class == H5T_BITFIELD) {
        if (precision == 8 * size) cell.type = pt_type_of('u', (int)size);
        return cell;
    }
    if (class == H5T_FLOAT)
        cell.type = holder_of_real(type);
    else if (precision <= 64)
        cell.type = pt_type_of(H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', whole_size);
    if (!cell.type) return cell;
    hid_t usual = standard(cell.type, big);
    cell.odd = H5Tequal(type, usual) <= 0;
    pt_hdf5_drop(usual);
    return cell;
}

static bool is_member(hid_t type, unsigned index, const char *wanted) {
    char *name = H5Tget_member_name(type, index);
    bool is = name && !strcmp(name, wanted);
    H5free_memory(name);
    return is;
}

static pt_hdf5_cell classify_enum(hid_t type) {
    hid_t base = H5Tget_super(type);
    pt_hdf5_cell cell = H5Tget_class(base) == H5T_INTEGER ? classify_number(base) : (pt_hdf5_cell){0};
    pt_hdf5_drop(base);
    if (!cell.type || cell.odd || pt_type_size(cell.type) != 1 || H5Tget_nmembers(type) != 2) return cell;
    bool is_bool = true;
    for (unsigned i = 0; i < 2; i++) {
        pt_value value = {0};
        H5Tget_member_value(type, i, value.bytes);
        is_bool = is_bool && *value.bytes < 2 && is_member(type, i, *value.bytes ? "TRUE" : "FALSE");
    }
    if (is_bool) cell.type = PT_BOOL;
    return cell;
}

static pt_hdf5_cell classify_compound(hid_t type) {
    pt_hdf5_cell cell = {0};
    if (H5Tget_nmembers(type) != 2 || !is_member(type, 0, "r") || !is_member(type, 1, "i")) return cell;
    hid_t real = H5Tget_member_type(type, 0), imaginary = H5Tget_member_type(type, 1);
    size_t size = H5Tget_size(type), half = H5Tget_size(real);
    if (H5Tget_class(real) == H5T_FLOAT && H5Tequal(real, imaginary) > 0 && size == 2 * half &&
        H5Tget_member_offset(type, 0) == 0 && H5Tget_member_offset(type, 1) == half)
        cell = classify_number(real);
    cell.type = cell.type && !cell.odd ? pt_type_of('c', (int)size) : PT_NO_TYPE;
    pt_hdf5_drop(imaginary);
    pt_hdf5_drop(real);
    return cell;
}

pt_hdf5_cell pt_hdf5_classify(hid_t type) {
    H5T_class_t class = H5Tget_class(type);
    if (class == H5T_INTEGER || class == H5T_FLOAT || class == H5T_BITFIELD) return classify_number(type);
    if (class == H5T_ENUM) return classify_enum(type);
    return class == H5T_COMPOUND ? classify_compound(type) : (pt_hdf5_cell){0};
}

uint64_t pt_hdf5_digest_labels(hid_t type) {
    pt_hdf5_cell cell = pt_hdf5_classify(type);
    uint64_t sum = 0; /* which their order does not change */
    for (int i = 0;
         cell.type && H5Tget_class(type) == H5T_ENUM && H5Tget_size(type) <= PT_MAX_CELL && i < H5Tget_nmembers(type);
         i++) {
        pt_value value = {0};
        int64_t number;
        char *name = H5Tget_member_name(type, (unsigned)i);
        H5Tget_member_value(type, (unsigned)i, value.bytes);
        pt_hdf5_settle(cell, type, value.bytes, 1);
        pt_widen_whole(&number, value.bytes, cell.type, 1);
        sum += pt_digest_text(pt_digest(0, &number, sizeof number), name);
        H5free_memory(name);
    }
    return sum;
}

const char *pt_hdf5_type_name(hid_t type) {
    static const char *const names[] = {"wide integer", "wide float", "time", "string", "bitfield", "opaque",
                                        "compound",     "reference",  "enum", "vlen",   "array"};
    H5T_class_t class = H5Tget_class(type);
    return class >= 0 && class < PT_COUNT(names) ? names[class] : "unknown";
}

void pt_hdf5_settle(pt_hdf5_cell cell, hid_t type, uint8_t *bytes, int64_t count) {
    if (cell.odd) {
        hid_t from = H5Tget_class(type) == H5T_ENUM ? H5Tget_super(type) : H5Tcopy(type);
        hid_t to = standard(cell.type, false);
        H5Tconvert(from, to, (size_t)count, bytes, NULL, H5P_DEFAULT);
        pt_hdf5_drop(to);
        pt_hdf5_drop(from);
        return;
    }
    int width = pt_type_size(pt_type_part(cell.type));
    for (uint8_t *item = bytes; cell.swapped && item < bytes + count * pt_type_size(cell.type); item += width) {
        uint64_t bits = 0;
        memcpy(&bits, item, (size_t)width);
        bits = __builtin_bswap64(bits) >> (64 - 8 * width);
        memcpy(item, &bits, (size_t)width);
    }
}
