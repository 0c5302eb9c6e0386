#include "drivers/format/parquet/schema.h"

#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/json.h"

enum { REQUIRED, OPTIONAL, REPEATED };
enum { MOST_ELEMENTS = 4 * PT_MAX_NODES };

typedef struct {
    pt_pq_schema *schema;
    pt_pq_records elements;
    pt_pq_step path[PT_MAX_NESTING];
    pt_error *err;
} builder;

/* Where a field goes, and the levels of what holds it. */
typedef struct {
    pt_field *field;
    pt_pq_hint hint;
    int depth, child, defined, repeated;
} place;

static int64_t repetition_of(const pt_pq_record *element) {
    return pt_pq_number(element, PT_PQ_REPETITION, REQUIRED);
}

static int64_t children_of(const pt_pq_record *element) {
    return pt_pq_number(element, PT_PQ_CHILD_COUNT, 0);
}

static bool take(builder *b, pt_pq_record *element) {
    if (!pt_pq_next(&b->elements, element) || children_of(element) < 0 || children_of(element) > b->elements.left)
        return pt_fail(b->err, PT_E_DAMAGED, "its schema has fewer elements than its groups claim");
    pt_bytes name = pt_pq_bytes(element, PT_PQ_NAME);
    if (!pt_is_utf8(name.bytes, name.size)) return pt_fail(b->err, PT_E_DAMAGED, "a name in its schema is not UTF-8");
    return (repetition_of(element) >= REQUIRED && repetition_of(element) <= REPEATED) ||
           pt_fail(b->err, PT_E_DAMAGED, "its schema has a field that is neither required, optional nor repeated");
}

static bool enter(builder *b, place at, const pt_pq_record *element, const char *format, bool nullable,
                  int64_t children) {
    if (at.depth == PT_MAX_NESTING)
        return pt_fail(b->err, PT_E_LIMIT, "a column is nested deeper than the limit of %d", PT_MAX_NESTING);
    pt_bytes spelled = pt_pq_bytes(element, PT_PQ_NAME);
    char *name = strndup((const char *)spelled.bytes, (size_t)spelled.size);
    bool ok = name ? pt_field_init(at.field, format, name, nullable ? ARROW_FLAG_NULLABLE : 0, children, b->err)
                   : pt_fail_memory(b->err);
    free(name);
    bool repeats = format[0] == '+' && format[1] != 's';
    b->path[at.depth] = (pt_pq_step){at.field, at.child, at.defined, repeats ? at.repeated + 1 : 0};
    return ok;
}

static place inside(place at, int child, bool repeats) {
    return (place){
        at.field->children[child], pt_pq_hint_child(at.hint, child), at.depth + 1, child, at.defined + repeats,
        at.repeated + repeats};
}

static bool add_leaf(builder *b, place at, const pt_pq_record *element, bool nullable) {
    int64_t physical = pt_pq_number(element, PT_PQ_TYPE, -1), width = pt_pq_number(element, PT_PQ_WIDTH, 0);
    if (physical < 0) return pt_fail(b->err, PT_E_UNSUPPORTED, "its schema has a group without fields");
    if (physical > PT_PQ_FIXED_BYTES || (physical == PT_PQ_FIXED_BYTES && (width < 1 || width > PT_MAX_TILE_BYTES)))
        return pt_fail(b->err, PT_E_DAMAGED, "its schema has a field with an unknown type or an impossible length");
    pt_pq_leaf leaf = {(pt_pq_physical)physical, physical == PT_PQ_FIXED_BYTES ? (int)width : 0, at.defined,
                       at.repeated, .depth = at.depth + 1};
    if (!enter(b, at, element, pt_pq_leaf_format(element, &leaf, at.hint).text, nullable, 0)) return false;
    size_t size = (size_t)leaf.depth * sizeof *leaf.path;
    leaf.path = malloc(size);
    if (!leaf.path) return pt_fail_memory(b->err);
    memcpy(leaf.path, b->path, size);
    b->schema->leaves[b->schema->leaf_count++] = leaf;
    return true;
}

static bool add_field(builder *b, place at);

static bool add_struct(builder *b, place at, const pt_pq_record *element, bool nullable) {
    bool ok = enter(b, at, element, "+s", nullable, children_of(element));
    for (int i = 0; ok && i < children_of(element); i++) ok = add_field(b, inside(at, i, false));
    return ok;
}

static void peek(const builder *b, pt_pq_record *element) {
    pt_pq_records rest = b->elements;
    pt_pq_next(&rest, element);
}

/* By the rules for old files: whether a list's repeated field is its item, and not a mere wrapper around that. */
static bool is_item(const builder *b, const pt_pq_record *list, const pt_pq_record *repeated) {
    pt_pq_record only;
    peek(b, &only);
    pt_bytes outer = pt_pq_bytes(list, PT_PQ_NAME), name = pt_pq_bytes(repeated, PT_PQ_NAME);
    return children_of(repeated) != 1 || repetition_of(&only) == REPEATED || pt_pq_spells(name, "array") ||
           (name.size > outer.size && !memcmp(name.bytes, outer.bytes, (size_t)outer.size) &&
            pt_pq_spells((pt_bytes){name.bytes + outer.size, name.size - outer.size}, "_tuple"));
}

/* For an element whose repetition has been dealt with. A map without values is a list of keys. */
static bool add_type(builder *b, place at, const pt_pq_record *element, bool nullable) {
    if (!children_of(element)) return add_leaf(b, at, element, nullable);
    pt_pq_record repeated;
    peek(b, &repeated);
    int kind = children_of(element) == 1 && repetition_of(&repeated) == REPEATED ? pt_pq_logical_kind(element) : 0;
    if (kind != PT_PQ_IS_MAP && kind != PT_PQ_IS_LIST) return add_struct(b, at, element, nullable);
    bool is_map = kind == PT_PQ_IS_MAP && children_of(&repeated) == 2;
    if (!take(b, &repeated) || !enter(b, at, element, is_map ? "+m" : "+L", nullable, 1)) return false;
    at = inside(at, 0, true);
    if (is_map) return add_struct(b, at, &repeated, false);
    return is_item(b, element, &repeated) ? add_type(b, at, &repeated, false) : add_field(b, at);
}

static bool add_field(builder *b, place at) {
    pt_pq_record element;
    if (!take(b, &element)) return false;
    if (repetition_of(&element) == REPEATED)
        return enter(b, at, &element, "+L", false, 1) && add_type(b, inside(at, 0, true), &element, false);
    at.defined += repetition_of(&element) == OPTIONAL;
    return add_type(b, at, &element, repetition_of(&element) == OPTIONAL);
}

static bool add_columns(builder *b, int64_t count, pt_pq_hint hints) {
    pt_pq_schema *schema = b->schema;
    schema->columns = calloc((size_t)count + 1, sizeof *schema->columns);
    schema->leaves = calloc((size_t)b->elements.left + 1, sizeof *schema->leaves);
    if (!schema->columns || !schema->leaves) return pt_fail_memory(b->err);
    while (schema->column_count < count) {
        pt_pq_hint hint = pt_pq_hint_child(hints, schema->column_count);
        pt_pq_spelled_column *own = &schema->columns[schema->column_count++];
        pt_pq_records before = b->elements;
        own->column.leaves = schema->leaves + schema->leaf_count;
        if (!add_field(b, (place){&own->column.field, .hint = hint})) return false;
        own->column.leaf_count = (int)(schema->leaves + schema->leaf_count - own->column.leaves);
        own->elements = (pt_bytes){before.thrift.at, b->elements.thrift.at - before.thrift.at};
        own->element_count = (int)(before.left - b->elements.left);
    }
    return !b->elements.left || pt_fail(b->err, PT_E_DAMAGED, "its schema has more elements than its groups claim");
}

bool pt_pq_schema_build(const pt_pq_record *footer, pt_pq_schema *schema, pt_error *err) {
    *schema = (pt_pq_schema){0};
    builder b = {schema, pt_pq_list(footer, PT_PQ_SCHEMA), .err = err};
    if (b.elements.left > MOST_ELEMENTS)
        return pt_fail(err, PT_E_LIMIT, "its schema has more elements than the limit of %d", MOST_ELEMENTS);
    int64_t size = b.elements.thrift.end - b.elements.thrift.at;
    uint8_t *copy = malloc((size_t)size);
    if (!copy) return pt_fail_memory(err);
    schema->elements = (pt_bytes){memcpy(copy, b.elements.thrift.at, (size_t)size), size};
    b.elements.thrift = (pt_thrift){copy, copy + size, false};
    pt_pq_record root;
    pt_pq_hint hints;
    if (!take(&b, &root) || !pt_pq_hints_open(footer, children_of(&root), &hints, err)) return false;
    bool ok = add_columns(&b, children_of(&root), hints);
    free((void *)hints.buffer.bytes);
    return ok;
}

void pt_pq_schema_free(pt_pq_schema *schema) {
    for (int i = 0; i < schema->column_count; i++) pt_field_release(&schema->columns[i].column.field);
    for (int i = 0; i < schema->leaf_count; i++) free(schema->leaves[i].path);
    free(schema->columns);
    free(schema->leaves);
    free((void *)schema->elements.bytes);
    *schema = (pt_pq_schema){0};
}

/* Writers differ in what they call the items of lists and the entries of maps. */
static bool covers(const pt_field *a, const pt_field *b, bool names_matter) {
    if (*b->format == 'n' && a->flags & ARROW_FLAG_NULLABLE) return true;
    if (strcmp(a->format, b->format) != 0 || a->n_children != b->n_children || b->flags & ~a->flags) return false;
    for (int64_t i = 0; i < a->n_children; i++) {
        if (a->format[1] == 's' && names_matter && strcmp(a->children[i]->name, b->children[i]->name) != 0)
            return false;
        if (!covers(a->children[i], b->children[i], a->format[1] != 'm')) return false;
    }
    return true;
}

bool pt_pq_field_covers(const pt_field *a, const pt_field *b) {
    return covers(a, b, true);
}
