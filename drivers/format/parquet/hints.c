#include "drivers/format/parquet/hints.h"

#include <stdlib.h>

enum { MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1, FIELD_KIND = 2, FIELD_TYPE, FIELD_CHILDREN = 5 };
enum { TIMESTAMP = 10, DURATION = 18 };

static int64_t load(pt_bytes buffer, int64_t at, int size) {
    uint32_t value = 0;
    if (at > 0 && at <= buffer.size - size) memcpy(&value, buffer.bytes + at, (size_t)size);
    return (int32_t)value;
}

static int64_t follow(pt_bytes buffer, int64_t at) {
    int64_t distance = load(buffer, at, 4);
    return distance > 0 ? at + distance : 0;
}

static int64_t member(pt_bytes buffer, int64_t table, int64_t id) {
    int64_t places = table - load(buffer, table, 4), entry = 4 + 2 * id;
    int64_t distance = entry < load(buffer, places, 2) ? load(buffer, places + entry, 2) : 0;
    return distance ? table + distance : 0;
}

static int64_t decode_base64(pt_bytes text, uint8_t *bytes) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    int64_t size = 0;
    uint32_t bits = 0;
    const char *digit;
    for (int64_t i = 0; i < text.size && text.bytes[i] && (digit = strchr(digits, text.bytes[i])); i++) {
        bits = bits << 6 | (uint32_t)(digit - digits);
        if (i % 4) bytes[size++] = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    return size;
}

bool pt_pq_hints_open(const pt_pq_record *footer, int64_t columns, pt_pq_hint *root, pt_error *err) {
    pt_pq_record pair;
    pt_pq_records pairs = pt_pq_list(footer, PT_PQ_KEY_VALUES);
    while (pt_pq_next(&pairs, &pair) && !pt_pq_spells(pt_pq_bytes(&pair, 1), "ARROW:schema")) continue;
    pt_bytes text = pt_pq_bytes(&pair, 2);
    uint8_t *bytes = calloc((size_t)text.size + 4, 1);
    if (!bytes) return pt_fail_memory(err);
    pt_bytes buffer = {bytes, decode_base64(text, bytes)};
    int64_t message = follow(buffer, pt_load32(bytes) == UINT32_MAX ? 8 : 4);
    int64_t schema = follow(buffer, member(buffer, message, MESSAGE_HEADER));
    int64_t fields = follow(buffer, member(buffer, schema, SCHEMA_FIELDS));
    /* Some tools drop columns and keep the key. */
    *root = (pt_pq_hint){buffer, 0, load(buffer, fields, 4) == columns ? fields : 0};
    return true;
}

pt_pq_hint pt_pq_hint_child(pt_pq_hint parent, int64_t child) {
    pt_bytes buffer = parent.buffer;
    int64_t table = child < load(buffer, parent.children, 4) ? follow(buffer, parent.children + 4 + 4 * child) : 0;
    return (pt_pq_hint){buffer, table, follow(buffer, member(buffer, table, FIELD_CHILDREN))};
}

static int64_t type_if(pt_pq_hint hint, int kind) {
    if (load(hint.buffer, member(hint.buffer, hint.table, FIELD_KIND), 1) != kind) return 0;
    return follow(hint.buffer, member(hint.buffer, hint.table, FIELD_TYPE));
}

pt_bytes pt_pq_hint_zone(pt_pq_hint hint) {
    int64_t zone = follow(hint.buffer, member(hint.buffer, type_if(hint, TIMESTAMP), 1));
    int64_t size = load(hint.buffer, zone, 4);
    if (size <= 0 || size > hint.buffer.size - zone - 4) return (pt_bytes){NULL, 0};
    return (pt_bytes){hint.buffer.bytes + zone + 4, size};
}

char pt_pq_hint_duration(pt_pq_hint hint) {
    int64_t type = type_if(hint, DURATION), place = member(hint.buffer, type, 0);
    int64_t unit = place ? load(hint.buffer, place, 2) : 1;
    return "smun"[type && unit < 4 ? unit : 4];
}
