#include "lib/base/utf8.h"

#include "lib/base/numbers.h"

bool pt_is_utf8(const void *text, int64_t size) {
    const uint8_t *bytes = text;
    for (int64_t at = 0; at < size;) {
        if (size - at >= 8 && !(pt_load64(bytes + at) & 0x8080808080808080U)) {
            at += 8;
            continue;
        }
        uint32_t code = bytes[at++];
        if (code < 0x80) continue;
        int more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : 1;
        if (code < 0xc2 || code > 0xf4 || size - at < more) return false;
        code &= 0x3fU >> more;
        for (int i = 0; i < more; i++) {
            if (!pt_utf8_continues(bytes[at])) return false;
            code = code << 6 | (bytes[at++] & 0x3f);
        }
        if (code < (more == 3 ? 0x10000 : more == 2 ? 0x800 : 0) || code > 0x10ffff || code >> 11 == 0x1b) return false;
    }
    return true;
}

bool pt_are_utf8(const uint8_t *bytes, const int64_t *offsets, int64_t count) {
    bool split = false;
    for (int64_t i = 0; i < count; i++) split |= offsets[i] < offsets[count] && pt_utf8_continues(bytes[offsets[i]]);
    return !split && pt_is_utf8(bytes + offsets[0], offsets[count] - offsets[0]);
}
