/* A table's metadata, where a kernel has changed the types of its columns. */
#include <string.h>

#include "rewriter.h"

static bool retype_for_pandas(const rewriter *self, json_object *column) {
    const char *name = json_object_get_string(member_of(column, "field_name"));
    bool splits = !strcmp(self->kernel.verb, "split");
    for (int64_t i = 0; name && i < self->schema.n_children; i++) {
        const struct ArrowSchema *old = self->schema.children[i];
        if (strcmp(old->name, name) != 0 || !is_searched(self->call, old)) continue;
        const char *type = !splits ? "int64" : *old->format == 'U' ? "list[unicode]" : "list[bytes]";
        return !json_object_object_add(column, "pandas_type", json_object_new_string(type)) &&
               !json_object_object_add(column, "numpy_type", json_object_new_string(splits ? "object" : "int64")) &&
               !json_object_object_add(column, "metadata", NULL);
    }
    return true;
}

/* Its key has the index, and each column's type in a text of JSON. */
static bool correct_pandas(const rewriter *self, const opened *source, const opened *target) {
    invocation *call = self->call;
    const char *text =
        json_object_get_string(member_of(member_of(member_of(source->groups, ""), "attributes"), "pandas"));
    json_object *frame = text ? json_tokener_parse(text) : NULL, *columns = member_of(frame, "columns");
    bool ok = true, is_list = json_object_is_type(columns, json_type_array);
    for (size_t i = 0; ok && is_list && i < json_object_array_length(columns); i++)
        ok = retype_for_pandas(self, json_object_array_get_idx(columns, i));
    ok = (all_ranks(call, ok) || fail(call, "out of memory")) &&
         (!is_list ||
          check(call, pantile_attribute_set_text(target->dataset, NULL, "pandas", json_object_to_json_string(frame))));
    json_object_put(frame);
    return ok;
}

/* Some keys describe the columns' types, and their readers believe them. */
bool keep_metadata(const rewriter *self, const opened *source, const opened *target) {
    static const char *const typed[] = {"org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema",
                                        "iceberg.schema", "huggingface"};
    invocation *call = self->call;
    if (is_bare(source) || !holds_groups(target)) return true;
    bool ok = copy_attributes(call, source, target, "");
    if (self->kernel.replacement) return ok;
    for (int i = 0; ok && i < COUNT(typed); i++)
        ok = check(call, pantile_attribute_set_json(target->dataset, NULL, typed[i], NULL));
    return ok && correct_pandas(self, source, target);
}
