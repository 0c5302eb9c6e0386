/* The numbers of fields are those of parquet.thrift. */
#include <stdlib.h>

#include "drivers/format/parquet/write/internal.h"

static void emit32(pt_pqw_emitter *e, int id, int64_t value) {
    pt_pqw_emit_integer(e, id, PT_THRIFT_I32, value);
}

static void emit64(pt_pqw_emitter *e, int id, int64_t value) {
    pt_pqw_emit_integer(e, id, PT_THRIFT_I64, value);
}

static void emit_text(pt_pqw_emitter *e, int id, const char *text) {
    pt_pqw_emit_binary(e, id, text, (int64_t)strlen(text));
}

static void emit_choice(pt_pqw_emitter *e, int id, int choice) {
    pt_pqw_open(e, id);
    pt_pqw_open(e, choice);
    pt_pqw_close(e);
    pt_pqw_close(e);
}

/* What older readers go by, or -1. */
static int converted_type(const pt_pqw_element *element) {
    switch (element->logical) {
    case PT_PQW_STRING: return 0;
    case PT_PQW_MAP:
    case PT_PQW_LIST: return element->logical == PT_PQW_MAP ? 1 : 3;
    case PT_PQW_DECIMAL:
    case PT_PQW_DATE: return (int)element->logical;
    case PT_PQW_TIME: return element->unit < 3 ? 6 + element->unit : -1;
    case PT_PQW_TIMESTAMP: return element->unit < 3 ? 8 + element->unit : -1;
    case PT_PQW_INTEGER: return (element->is_unsigned ? 11 : 15) + pt_pqw_bits_for(element->bits / 16);
    case PT_PQW_JSON: return 19;
    default: return -1;
    }
}

static void emit_logical_type(pt_pqw_emitter *e, const pt_pqw_element *element) {
    pt_pqw_open(e, 10);
    pt_pqw_open(e, (int)element->logical);
    if (element->logical == PT_PQW_DECIMAL) {
        emit32(e, 1, element->scale);
        emit32(e, 2, element->precision);
    } else if (element->logical == PT_PQW_INTEGER) {
        pt_pqw_emit_integer(e, 1, PT_THRIFT_I8, element->bits);
        pt_pqw_emit_bool(e, 2, !element->is_unsigned);
    } else if (element->unit) {
        pt_pqw_emit_bool(e, 1, element->is_utc);
        emit_choice(e, 2, element->unit);
    }
    pt_pqw_close(e);
    pt_pqw_close(e);
}

static void emit_element(pt_pqw_emitter *e, const pt_pqw_element *element) {
    if (element->spelling.size) {
        pt_pqw_emit_raw(e, element->spelling.bytes, element->spelling.size);
        return;
    }
    pt_pqw_open(e, 0);
    if (!element->children) emit32(e, 1, element->physical);
    if (element->physical == PT_PQ_FIXED_BYTES) emit32(e, 2, element->width);
    emit32(e, 3, element->repetition);
    emit_text(e, 4, element->name);
    if (element->children) emit32(e, 5, element->children);
    if (converted_type(element) >= 0) emit32(e, 6, converted_type(element));
    if (element->precision) {
        emit32(e, 7, element->scale);
        emit32(e, 8, element->precision);
    }
    if (element->id >= 0) emit32(e, 9, element->id);
    if (element->logical) emit_logical_type(e, element);
    pt_pqw_close(e);
}

static void emit_path(pt_pqw_emitter *e, const pt_group_plan *plan, int64_t index, int64_t below) {
    const pt_pqw_element *element = pt_pqw_element_at(plan, index);
    if (element->parent > 0)
        emit_path(e, plan, element->parent, below + 1);
    else
        pt_pqw_emit_list(e, 3, PT_THRIFT_BINARY, below + 1);
    emit_text(e, 0, element->name);
}

static void emit_statistics(pt_pqw_emitter *e, const pt_pqw_facts *facts) {
    const pt_pqw_bounds *bounds = &facts->bounds;
    pt_pqw_open(e, 12);
    emit64(e, 3, facts->nulls);
    if (bounds->known) {
        pt_pqw_emit_binary(e, 5, bounds->high.bytes, bounds->high.size);
        pt_pqw_emit_binary(e, 6, bounds->low.bytes, bounds->low.size);
        pt_pqw_emit_bool(e, 7, !bounds->high.is_cut);
        pt_pqw_emit_bool(e, 8, !bounds->low.is_cut);
    }
    if (bounds->nans >= 0) emit64(e, 9, bounds->nans);
    pt_pqw_close(e);
}

/* Gives its uncompressed size. */
static int64_t emit_chunk(pt_pqw_emitter *e, const pt_group_plan *plan, int64_t leaf, const pt_chunk_note *note) {
    pt_pqw_facts facts;
    memcpy(&facts, note->native, sizeof facts);
    int64_t element = pt_pqw_leaf_at(plan, leaf)->element;
    pt_pqw_open(e, 0);
    emit64(e, 2, 0);
    pt_pqw_open(e, 3);
    emit32(e, 1, pt_pqw_element_at(plan, element)->physical);
    pt_pqw_emit_list(e, 2, PT_THRIFT_I32, facts.dictionary_size ? 3 : 2);
    emit32(e, 0, PT_PQW_PLAIN);
    emit32(e, 0, PT_PQW_RLE);
    if (facts.dictionary_size) emit32(e, 0, PT_PQW_DICTIONARY);
    emit_path(e, plan, element, 0);
    emit32(e, 4, plan->codec);
    emit64(e, 5, facts.levels);
    emit64(e, 6, facts.decoded_size);
    emit64(e, 7, note->extent.size);
    emit64(e, 9, note->extent.offset + facts.dictionary_size);
    if (facts.dictionary_size) emit64(e, 11, note->extent.offset);
    emit_statistics(e, &facts);
    pt_pqw_close(e);
    pt_pqw_close(e);
    return facts.decoded_size;
}

static void emit_group(pt_pqw_emitter *e, const pt_group_plan *plan, const pt_chunk_note *notes) {
    int64_t decoded_size = 0, size = 0;
    pt_pqw_open(e, 0);
    pt_pqw_emit_list(e, 1, PT_THRIFT_STRUCT, plan->leaves.count);
    for (int64_t leaf = 0; leaf < plan->leaves.count; leaf++) {
        decoded_size += emit_chunk(e, plan, leaf, &notes[leaf]);
        size += notes[leaf].extent.size;
    }
    emit64(e, 2, decoded_size);
    emit64(e, 3, notes->rows);
    emit64(e, 5, notes->extent.offset);
    emit64(e, 6, size);
    pt_pqw_close(e);
}

pt_bytes pt_pqw_text_of(json_object *value) {
    if (json_object_is_type(value, json_type_string))
        return (pt_bytes){(const uint8_t *)json_object_get_string(value), json_object_get_string_len(value)};
    size_t size = 0;
    const char *text = json_object_to_json_string_length(value, JSON_C_TO_STRING_NOSLASHESCAPE, &size);
    return (pt_bytes){(const uint8_t *)text, (int64_t)size};
}

static void emit_metadata(pt_pqw_emitter *e, json_object *metadata) {
    if (!json_object_object_length(metadata)) return;
    pt_pqw_emit_list(e, 5, PT_THRIFT_STRUCT, json_object_object_length(metadata));
    json_object_iter pair;
    json_object_object_foreachC(metadata, pair) {
        pt_pqw_open(e, 0);
        emit_text(e, 1, pair.key);
        pt_bytes value = pt_pqw_text_of(pair.val);
        pt_pqw_emit_binary(e, 2, value.bytes, value.size);
        pt_pqw_close(e);
    }
}

static int64_t emit_file(uint8_t *bytes, const pt_group_plan *plan, const pt_chunk_note *notes, int64_t count) {
    pt_pqw_emitter *e = &(pt_pqw_emitter){.bytes = bytes};
    int64_t leaves = plan->leaves.count, rows = 0;
    emit32(e, 1, 2);
    pt_pqw_emit_list(e, 2, PT_THRIFT_STRUCT, plan->elements.count);
    for (int64_t i = 0; i < plan->elements.count; i++) emit_element(e, pt_pqw_element_at(plan, i));
    for (int64_t i = 0; i < count; i += leaves) rows += notes[i].rows;
    emit64(e, 3, rows);
    pt_pqw_emit_list(e, 4, PT_THRIFT_STRUCT, count / leaves);
    for (int64_t i = 0; i < count; i += leaves) emit_group(e, plan, notes + i);
    emit_metadata(e, plan->metadata);
    emit_text(e, 6, "pantile");
    pt_pqw_emit_list(e, 7, PT_THRIFT_STRUCT, leaves);
    for (int64_t i = 0; i < leaves; i++) emit_choice(e, 0, 1); /* bounds are in the order of the type */
    pt_pqw_close(e);
    return e->size;
}

bool pt_pqw_footer(pt_group_plan *plan, const pt_chunk_note *notes, int64_t count, json_object *attributes,
                   pt_output *footer, pt_error *err) {
    json_object_iter pair;
    json_object_object_foreachC(attributes, pair) {
        if (json_object_object_add(plan->metadata, pair.key, json_object_get(pair.val)) != 0)
            return pt_fail_memory(err);
    }
    if (!pt_pqw_add_arrow_schema(plan, err)) return false;
    int64_t size = emit_file(NULL, plan, notes, count);
    if (size > INT32_MAX) return pt_fail(err, PT_E_LIMIT, "the footer is past Parquet's limit of 2GiB");
    *footer = (pt_output){malloc((size_t)size + 8), size + 8};
    if (!footer->bytes) return pt_fail_memory(err);
    emit_file(footer->bytes, plan, notes, count);
    pt_store32(footer->bytes + size, (uint32_t)size);
    memcpy(footer->bytes + size + 4, pt_pq_grouping.head.bytes, 4);
    return true;
}
