#include "drivers/format/parquet/footer.h"

static pt_thrift reader_of(pt_bytes bytes) {
    return (pt_thrift){bytes.bytes, bytes.bytes + bytes.size, false};
}

static void take_record(pt_thrift *thrift, pt_pq_record *record) {
    *record = (pt_pq_record){.bytes = {thrift->at, 0}};
    for (pt_thrift_field field = {0}; pt_thrift_next(thrift, &field);) {
        pt_pq_value value = {field.type, .bytes = {thrift->at, 0}};
        if (field.type == PT_THRIFT_BINARY) {
            value.bytes = pt_thrift_binary(thrift, field.type);
        } else if (field.type >= PT_THRIFT_I8 && field.type <= PT_THRIFT_I64) {
            value.number = pt_thrift_integer(thrift, field.type);
        } else {
            pt_thrift_skip(thrift, field.type);
            value.number = field.type == PT_THRIFT_TRUE;
            value.bytes.size = thrift->at - value.bytes.bytes;
        }
        if (field.id > 0 && field.id < PT_COUNT(record->at)) record->at[field.id] = value;
    }
    record->bytes.size = thrift->at - record->bytes.bytes;
}

bool pt_pq_parse_footer(pt_bytes footer, pt_pq_record *record, pt_error *err) {
    pt_thrift thrift = reader_of(footer);
    take_record(&thrift, record);
    if (thrift.failed) return pt_fail(err, PT_E_DAMAGED, "its footer is not valid Thrift");
    if (record->at[PT_PQ_ENCRYPTION].type)
        return pt_fail(err, PT_E_UNSUPPORTED, "it is encrypted, and encrypted Parquet files are not supported");
    return (pt_pq_list(record, PT_PQ_SCHEMA).left && record->at[PT_PQ_ROW_GROUPS].type == PT_THRIFT_LIST) ||
           pt_fail(err, PT_E_DAMAGED, "its footer lacks the schema or the row groups");
}

int64_t pt_pq_number(const pt_pq_record *record, int id, int64_t absent) {
    const pt_pq_value *value = &record->at[id];
    return value->type && value->type <= PT_THRIFT_I64 ? value->number : absent;
}

pt_bytes pt_pq_bytes(const pt_pq_record *record, int id) {
    return record->at[id].type == PT_THRIFT_BINARY ? record->at[id].bytes : (pt_bytes){(const uint8_t *)"", 0};
}

void pt_pq_inner(const pt_pq_record *record, int id, pt_pq_record *inner) {
    pt_pq_records one = {.left = record->at[id].type == PT_THRIFT_STRUCT};
    if (one.left) one.thrift = reader_of(record->at[id].bytes);
    pt_pq_next(&one, inner);
}

int pt_pq_choice(const pt_pq_record *choices) {
    for (int id = 1; id < PT_COUNT(choices->at); id++)
        if (choices->at[id].type) return id;
    return 0;
}

pt_pq_records pt_pq_list(const pt_pq_record *record, int id) {
    if (record->at[id].type != PT_THRIFT_LIST) return (pt_pq_records){.left = 0};
    pt_thrift thrift = reader_of(record->at[id].bytes);
    int type;
    int64_t count = pt_thrift_list(&thrift, PT_THRIFT_LIST, &type);
    return (pt_pq_records){thrift, type == PT_THRIFT_STRUCT ? count : 0};
}

bool pt_pq_next(pt_pq_records *list, pt_pq_record *record) {
    if (!list->left) {
        *record = (pt_pq_record){0};
        return false;
    }
    list->left--;
    take_record(&list->thrift, record);
    return true;
}
