/* An array's list of fragments, and their files. */
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"

void pt_tdb_file_clear(pt_fragment_file *file) {
    free(file->offsets);
    free(file->validity);
    free(file->summaries);
    *file = (pt_fragment_file){file->stored, .count = file->count};
}

void pt_tdb_fragment_free(pt_tdb_fragment *fragment) {
    if (!fragment) return;
    for (int i = 0; i < fragment->file_count; i++) pt_tdb_file_clear(&fragment->files[i]);
    free(fragment->files);
    free((void *)fragment->footer.bytes);
    free(fragment);
}

static bool lies_above(const pt_tdb_fragment *a, const pt_tdb_fragment *b) {
    return !b->head.is_draft && (a->head.is_draft || pt_tdb_name_compare(a, b) > 0);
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
        for (int k = 0; fragment->head.is_draft && k < fragment->file_count; k++)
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

pt_fragment_file *pt_tdb_file_of(pt_tdb_fragment *fragment, const pt_node *array) {
    int attribute = pt_tdb_attribute_in(fragment, array), count = fragment->schema->attribute_count;
    if (attribute < 0) return NULL;
    /* All at once, so that files move only when the schema gains an attribute. */
    if (count > fragment->file_count) {
        pt_fragment_file *files = realloc(fragment->files, (size_t)count * sizeof *files);
        if (!files) return NULL;
        fragment->files = files;
        while (fragment->file_count < count)
            files[fragment->file_count++] = (pt_fragment_file){.stored = !fragment->head.is_draft};
    }
    pt_fragment_file *file = &fragment->files[attribute];
    file->count = pt_times(pt_tdb_fragment_tiles(fragment), pt_tdb_slices(&array->grid));
    return file;
}
