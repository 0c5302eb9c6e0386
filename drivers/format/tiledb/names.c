/* Timestamped names, and the keys that are made of them. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/tiledb/internal.h"

/* Moves past up to `most` digits. Times in the far future stop at PT_HUGE. */
static bool take_number(const char **at, size_t most, int64_t *value) {
    size_t digits = strspn(*at, "0123456789");
    *value = 0;
    for (size_t i = 0; i < digits; i++) *value = pt_plus(pt_times(*value, 10), *(*at)++ - '0');
    return digits >= 1 && digits <= most;
}

bool pt_tdb_name_parse(pt_tdb_name *name, const char *text, size_t length) {
    *name = (pt_tdb_name){0};
    if (length >= sizeof name->text) return false;
    memcpy(name->text, text, length);
    const char *at = name->text + 2;
    if (strncmp(name->text, "__", 2) != 0 || !take_number(&at, 20, &name->first) || *at++ != '_' ||
        !take_number(&at, 20, &name->last) || *at++ != '_')
        return false;
    size_t id = strspn(at, "0123456789abcdefABCDEF");
    int64_t version = 0;
    at += id;
    if (*at == '_' && !(at++, take_number(&at, 9, &version))) return false;
    name->version = (uint32_t)version;
    return id > 0 && at == name->text + length && name->first <= name->last;
}

int pt_tdb_name_compare(const void *a, const void *b) {
    const pt_tdb_name *x = a, *y = b;
    if (x->first != y->first) return pt_compare(x->first, y->first);
    return x->last != y->last ? pt_compare(x->last, y->last) : strcmp(x->text, y->text);
}

bool pt_tdb_name_has_id(const pt_tdb_name *name, const char *start) {
    const char *id = name->text;
    for (int i = 0; id && i < 4; i++) id = (id = strchr(id, '_')) ? id + 1 : NULL;
    return id && !strncmp(id, start, strlen(start));
}

static const struct {
    const char *folder, *suffix, *root_suffix;
} places[] = {
    [PT_TDB_SCHEMA] = {"__schema", "", NULL},          [PT_TDB_MARKER] = {"__commits", ".wrt", ".ok"},
    [PT_TDB_COMMITS] = {"__commits", ".con", ".con"},  [PT_TDB_IGNORED] = {"__commits", ".ign", ".ign"},
    [PT_TDB_REPLACED] = {"__commits", ".vac", ".vac"}, [PT_TDB_FOOTERS] = {"__fragment_meta", ".meta", ".meta"},
    [PT_TDB_METADATA] = {"__meta", "", NULL},          [PT_TDB_METADATA_REPLACED] = {"__meta", ".vac", NULL},
};

bool pt_tdb_object_parse(pt_tdb_object *object, const char *folder, const char *entry) {
    size_t length = strcspn(entry, ".");
    for (int kind = 0; kind < PT_COUNT(places); kind++) {
        const char *suffix = *folder ? places[kind].suffix : places[kind].root_suffix;
        if (!suffix || (*folder && strcmp(folder, places[kind].folder) != 0) || strcmp(entry + length, suffix) != 0)
            continue;
        *object = (pt_tdb_object){.kind = (pt_tdb_kind)kind, .in_root = !*folder};
        return pt_tdb_name_parse(&object->name, entry, length);
    }
    return false;
}

void pt_tdb_object_key(const pt_tdb_object *object, char *key) {
    if (object->in_root)
        snprintf(key, PT_TDB_KEY_SIZE, "%s%s", object->name.text, places[object->kind].root_suffix);
    else
        snprintf(key, PT_TDB_KEY_SIZE, "%s/%s%s", places[object->kind].folder, object->name.text,
                 places[object->kind].suffix);
}

void pt_tdb_marker_key(const pt_tdb_name *fragment, char *key) {
    pt_tdb_object_key(&(pt_tdb_object){*fragment, PT_TDB_MARKER, .in_root = fragment->version < PT_TDB_FOLDERS_VERSION},
                      key);
}

void pt_tdb_fragment_key(const pt_tdb_name *fragment, int attribute, const char *ending, char *key) {
    snprintf(key, PT_TDB_KEY_SIZE, "%s%s/", fragment->version < PT_TDB_FOLDERS_VERSION ? "" : "__fragments/",
             fragment->text);
    if (attribute >= 0) pt_text_append(key, PT_TDB_KEY_SIZE, "a%d", attribute);
    pt_text_append(key, PT_TDB_KEY_SIZE, "%s", ending);
}
