/* An array's list of fragments, and their files. */
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"

void pt_tdb_file_clear(pt_tdb_file *file) {
    free(file->offsets);
    free(file->validity);
    free(file->summaries);
    *file = (pt_tdb_file){file->stored, .count = file->count};
}

void pt_tdb_fragment_free(pt_tdb_fragment *fragment) {
    if (!fragment) return;
    for (int i = 0; i < fragment->file_count; i++) pt_tdb_file_clear(&fragment->files[i]);
    free(fragment->files);
    free((void *)fragment->footer.bytes);
    free(fragment);
}

pt_tdb_fragment *pt_tdb_add_draft(pt_catalog *catalog, const pt_tdb_name *name, const pt_box *cells, pt_error *err) {
    pt_tdb_array *array = catalog->native;
    pt_tdb_fragment **all = realloc(array->fragments, ((size_t)array->count + 1) * sizeof(pt_tdb_fragment *));
    pt_tdb_fragment *draft = all ? malloc(sizeof *draft) : NULL;
    if (all) array->fragments = all;
    if (!draft) {
        pt_error_set(err, PT_E_MEMORY, "out of memory");
        return NULL;
    }
    *draft = (pt_tdb_fragment){*name, array->schema, *cells, .is_draft = true, .is_own = true, .look = array->looks};
    pt_tdb_stack_free(array);
    return all[array->count++] = draft;
}

void pt_tdb_drop(pt_catalog *catalog, pt_tdb_fragment *fragment) {
    pt_tdb_array *array = catalog->native;
    int kept = 0;
    for (int i = 0; i < array->count; i++)
        if (array->fragments[i] != fragment) array->fragments[kept++] = array->fragments[i];
    array->count = kept;
    pt_tdb_fragment_free(fragment);
    pt_tdb_stack_free(array);
}

static bool lies_above(const pt_tdb_fragment *a, const pt_tdb_fragment *b) {
    return !b->is_draft && (a->is_draft || pt_tdb_name_compare(a, b) > 0);
}

void pt_tdb_restack(pt_catalog *catalog) {
    pt_tdb_array *array = catalog->native;
    /* Few are out of place, and drafts keep their order. */
    for (int i = 0; i < array->count; i++) {
        pt_tdb_fragment *fragment = array->fragments[i];
        int place = i;
        for (; place && lies_above(array->fragments[place - 1], fragment); place--)
            array->fragments[place] = array->fragments[place - 1];
        array->fragments[place] = fragment;
        for (int k = 0; fragment->is_draft && k < fragment->file_count; k++)
            fragment->files[k].shared = fragment->files[k].summaries_shared = false;
    }
    pt_tdb_stack_free(array);
}

int pt_tdb_attribute_in(const pt_tdb_fragment *fragment, const pt_node *array) {
    const pt_tdb_native *native = array->native;
    const pt_tdb_schema *latest = native->array->schema;
    return fragment->schema == latest ? native->attribute
                                      : pt_tdb_position_in(fragment->schema, &latest->attributes[native->attribute]);
}

pt_tdb_file *pt_tdb_file_of(pt_tdb_fragment *fragment, const pt_node *array) {
    int attribute = pt_tdb_attribute_in(fragment, array), count = fragment->schema->attribute_count;
    if (attribute < 0) return NULL;
    /* All at once, so that files move only when the schema gains an attribute. */
    if (count > fragment->file_count) {
        pt_tdb_file *files = realloc(fragment->files, (size_t)count * sizeof *files);
        if (!files) return NULL;
        fragment->files = files;
        while (fragment->file_count < count)
            files[fragment->file_count++] = (pt_tdb_file){.stored = !fragment->is_draft};
    }
    pt_tdb_file *file = &fragment->files[attribute];
    file->count = pt_times(pt_tdb_fragment_tiles(fragment), pt_tdb_slices(&array->grid));
    return file;
}

void pt_tdb_file_key(const pt_tdb_fragment *fragment, const pt_node *array, char *key) {
    pt_tdb_fragment_key(&fragment->name, array ? pt_tdb_attribute_in(fragment, array) : -1, array ? ".tdb" : "", key);
}
