/* A copy keeps its source's field ids, annotations and metadata. */
#include <stdlib.h>

#include "drivers/format/json.h"
#include "drivers/format/parquet/table.h"
#include "drivers/format/parquet/write/internal.h"

enum { CONVERTED_TYPE = 6, FIELD_ID = 9, INTERVAL = 21 };

static pt_pq_records elements_of(const pt_pq_spelled_column *column) {
    return (pt_pq_records){{column->elements.bytes, column->elements.bytes + column->elements.size, false},
                           column->element_count};
}

/* Lists that are spelled in one of the old ways have not. */
static bool has_same_tree(const pt_pqw_element *own, int64_t count, const pt_pq_spelled_column *column) {
    pt_pq_records list = elements_of(column);
    bool same = count == list.left;
    for (pt_pq_record element; same && pt_pq_next(&list, &element); own++)
        same = pt_pq_number(&element, PT_PQ_REPETITION, 0) == own->repetition &&
               pt_pq_number(&element, PT_PQ_CHILD_COUNT, 0) == own->children;
    return same;
}

static bool inherit_element(pt_pqw_element *own, const pt_pq_record *element, pt_error *err) {
    own->id = pt_pq_number(element, FIELD_ID, -1);
    int64_t physical = own->children ? -1 : pt_pq_number(element, PT_PQ_TYPE, -1);
    if (own->logical == PT_PQW_DECIMAL && physical >= 0 && physical != PT_PQ_BYTE_ARRAY) {
        own->physical = (pt_pq_physical)physical;
        own->width = physical == PT_PQ_INT32 ? 4 : physical == PT_PQ_INT64 ? 8 : pt_pq_number(element, PT_PQ_WIDTH, 0);
    }
    if (physical != own->physical || !pt_pq_spells(pt_pq_bytes(element, PT_PQ_NAME), own->name)) return true;
    own->unordered = pt_pq_logical_kind(element) > PT_PQW_HALF || pt_pq_number(element, CONVERTED_TYPE, 0) == INTERVAL;
    uint8_t *copy = malloc((size_t)element->bytes.size);
    if (!copy) return pt_fail_memory(err);
    own->spelling = (pt_bytes){memcpy(copy, element->bytes.bytes, (size_t)element->bytes.size), element->bytes.size};
    return true;
}

static bool inherit_elements(pt_group_plan *plan, const pt_node *const *models, pt_error *err) {
    pt_pqw_element *own = (pt_pqw_element *)plan->elements.entries + 1, *end = own + plan->elements.count - 1;
    for (int64_t count; own < end; own += count) {
        for (count = 1; own + count < end && own[count].parent > 0;) count++;
        const pt_pq_spelled_column *column = ((const pt_pq_array *)(*models++)->native)->origin;
        pt_pq_records list = elements_of(column);
        pt_pq_record element;
        if (!has_same_tree(own, count, column)) continue;
        for (int64_t i = 0; pt_pq_next(&list, &element); i++)
            if (!inherit_element(own + i, &element, err)) return false;
    }
    return true;
}

static bool inherit_pairs(pt_group_plan *plan, const pt_pq_record *footer, pt_error *err) {
    pt_pq_records pairs = pt_pq_list(footer, PT_PQ_KEY_VALUES);
    bool ok = true;
    for (pt_pq_record pair; ok && pt_pq_next(&pairs, &pair);)
        ok = pt_pqw_keep_pair(plan, pt_pq_bytes(&pair, 1), pt_pq_bytes(&pair, 2), err);
    return ok;
}

/* The fields of Arrow's own schema are a vector of distances, which can be cut down in place. */
static bool inherit_arrow_schema(pt_group_plan *plan, const pt_pq_record *footer, const pt_node *const *models,
                                 pt_error *err) {
    int64_t count = plan->schema.n_children;
    pt_pq_hint root;
    if (!pt_pq_hints_open(footer, ((const pt_pq_array *)models[0]->native)->table->array_count, &root, err))
        return false;
    uint8_t *copy = malloc((size_t)root.buffer.size + 1);
    bool whole = copy && root.children;
    if (whole)
        pt_store32((uint8_t *)memcpy(copy, root.buffer.bytes, (size_t)root.buffer.size) + root.children,
                   (uint32_t)count);
    for (int64_t i = 0, at = root.children + 4; whole && i < count; i++, at += 4) {
        const pt_pq_array *model = models[i]->native;
        int64_t field = pt_pq_hint_child(root, model->position).table;
        whole = !model->outgrew_first && field > at && field < root.buffer.size - 4;
        if (whole) pt_store32(copy + at, (uint32_t)(field - at));
    }
    bool ok =
        copy ? !whole || pt_pqw_put_arrow_message(plan, (pt_bytes){copy, root.buffer.size}, err) : pt_fail_memory(err);
    free((void *)root.buffer.bytes);
    free(copy);
    return ok;
}

bool pt_pqw_inherit(pt_group_plan *plan, const pt_node *const *models, pt_error *err) {
    pt_bytes pairs = ((const pt_pq_array *)models[0]->native)->table->key_values;
    pt_pq_record footer = {.at[PT_PQ_KEY_VALUES] = {pairs.size ? PT_THRIFT_LIST : 0, .bytes = pairs}};
    return inherit_elements(plan, models, err) && inherit_pairs(plan, &footer, err) &&
           inherit_arrow_schema(plan, &footer, models, err);
}
