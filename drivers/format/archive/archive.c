/* Opening: each member in turn, then their order, then the joined catalog. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/format/archive/internal.h"

enum { HEADS_AT_ONCE = 16 };

const char *pt_archive_file(const pt_catalog *catalog, int index) {
    const pt_archive *archive = catalog->native;
    return index < archive->count ? archive->members[index]->key : NULL;
}

static void free_archive(void *native) {
    pt_archive *archive = native;
    for (int i = 0; i < archive->count; i++) {
        pt_catalog_free(&archive->members[i]->catalog);
        free(archive->members[i]->name);
        free(archive->members[i]);
    }
    free(archive->members);
    free(archive);
}

static bool open_member(pt_archive *archive, pt_source *source, const pt_files *files, const pt_request *head,
                        bool alone, pt_error *err) {
    pt_member *member = NULL;
    /* A download that failed must not pass for a year that was never there. */
    bool sifts = files->sifts && !pt_format_has_suffix(&pt_archive_format, head->key);
    bool ok = pt_member_open(archive, source, head->key, head, sifts, &member, err);
    if (!member) return ok;
    ok = ok && (alone || pt_order_measure(archive, source, files->concat, err));
    member->head = NULL;
    return ok;
}

/* The members' first bytes are fetched side by side, as many as either format asks for at first. */
static bool open_members(pt_archive *archive, pt_source *source, const pt_files *files, const char *key, int count,
                         pt_error *err) {
    int64_t size = source->store->ops->complete ? 512 * PT_KIB : 32 * PT_KIB;
    uint8_t *bytes = malloc(source->leads ? (size_t)(size * HEADS_AT_ONCE) : 1);
    bool ok = bytes || pt_fail_memory(err);
    for (int done = 0; ok && done < count; done += HEADS_AT_ONCE) {
        pt_request heads[HEADS_AT_ONCE];
        int batch = (int)pt_min(HEADS_AT_ONCE, count - done);
        for (int i = 0; i < batch; i++, key += strlen(key) + 1)
            heads[i] = (pt_request){PT_GET, key, .size = size, .data = source->leads ? bytes + i * size : NULL};
        ok = !source->leads || source->run_alone(source, heads, batch, err);
        for (int i = 0; ok && i < batch; i++) ok = open_member(archive, source, files, &heads[i], count == 1, err);
    }
    free(bytes);
    return ok;
}

static bool open_all(pt_catalog *catalog, pt_source *source, const pt_files *files, const char *keys, int64_t size,
                     pt_error *err) {
    int count = 0;
    for (int64_t i = 0; i < size; i++) count += !keys[i];
    pt_archive *archive = calloc(1, sizeof *archive);
    if (!archive) return pt_fail_memory(err);
    catalog->native = archive;
    catalog->free_native = free_archive;
    archive->members = calloc((size_t)count + 1, sizeof(pt_member *));
    if (!archive->members) return pt_fail_memory(err);
    if (!open_members(archive, source, files, keys, count, err)) return false;
    if (!archive->count) return true;
    archive->joined = 1;
    if ((archive->coordinate && !pt_order_members(archive, source, err)) || !pt_join(catalog, source, err))
        return false;
    snprintf(archive->flavour, sizeof archive->flavour, "archive of %d file%s%s%s", archive->count,
             archive->count == 1 ? "" : "s", archive->coordinate ? " along " : "",
             archive->coordinate ? archive->coordinate : "");
    catalog->flavour = archive->flavour;
    return true;
}

bool pt_archive_open(pt_catalog *catalog, pt_source *source, const pt_files *files, pt_error *err) {
    uint8_t *keys = (uint8_t *)files->keys;
    int64_t size = files->size;
    if (!source->share(source, &keys, &size, err)) return false;
    bool ok = open_all(catalog, source, files, (const char *)keys, size, err);
    if (!source->leads) free(keys);
    return ok;
}
