/* The rank that leads fetches the ends of many files at once, and shares their footers. */
#include <inttypes.h>
#include <stdlib.h>

#include "drivers/format/parquet/table.h"

enum { TRAILER = 8, LEAST_FILE = 12, FILES_AT_ONCE = 512, FEW_FILES = 8 };
#define BYTES_AT_ONCE (32 * PT_MIB)
#define LONGEST_FOOTER (256 * PT_MIB)

const char *pt_pq_file_key(const pt_catalog *catalog, int index) {
    const pt_pq_table *table = catalog->native;
    return table && index < table->file_count ? table->files[index].key : NULL;
}

static bool ends_in(const pt_request *end, const char *magic) {
    return end->moved >= LEAST_FILE && !memcmp(end->data + end->moved - 4, magic, 4);
}

static bool is_parquet(const pt_request *end) {
    return ends_in(end, "PAR1") || ends_in(end, "PARE");
}

static int64_t footer_size(const pt_request *end) {
    return pt_load32(end->data + end->moved - TRAILER);
}

static bool check_end(const pt_request *end, pt_error *err) {
    if (!end->found) return pt_fail(err, PT_E_NOT_FOUND, "there is no such file");
    if (ends_in(end, "PARE"))
        return pt_fail(err, PT_E_UNSUPPORTED, "it is encrypted, and encrypted Parquet files are not supported");
    if (!is_parquet(end))
        return pt_fail(err, PT_E_DAMAGED, "it does not end in 'PAR1', so it is cut short or is no Parquet file");
    if (footer_size(end) > end->object_size - LEAST_FILE)
        return pt_fail(err, PT_E_DAMAGED, "its %" PRId64 " bytes are too few for a footer of %" PRId64,
                       end->object_size, footer_size(end));
    return footer_size(end) <= LONGEST_FOOTER ||
           pt_fail(err, PT_E_LIMIT, "its footer is longer than the limit of %s", pt_phrase_size(LONGEST_FOOTER).text);
}

/* Those that did not bring their whole footer ask again, together as far as memory allows. Returns how many are whole.
 */
static int complete(pt_source *source, pt_request *ends, int count, pt_error *err) {
    pt_request *again = calloc((size_t)count, sizeof *again);
    int whole = 0, asked = 0;
    bool ok = again || pt_fail_memory(err);
    for (int64_t bytes = 0; ok && whole < count && bytes < BYTES_AT_ONCE; whole++) {
        pt_request *end = &ends[whole];
        int64_t size = footer_size(end) + TRAILER;
        if (size <= end->moved) continue;
        free(end->data);
        *end = (pt_request){PT_GET,
                            end->key,
                            .offset = end->object_size - size,
                            .size = size,
                            .data = malloc((size_t)size),
                            .version = end->version};
        again[asked++] = *end;
        bytes += size;
        ok = end->data || pt_fail_memory(err);
    }
    ok = ok && source->run_alone(source, again, asked, err);
    for (int i = 0, k = 0; ok && k < asked; i++) {
        if (ends[i].data != again[k].data) continue;
        ends[i] = again[k++];
        ok = (ends[i].moved == ends[i].size && footer_size(&ends[i]) + TRAILER == ends[i].size) ||
             pt_fail(err, PT_E_CONFLICT, "%s/%s changed while it was read", source->store->name, ends[i].key);
    }
    free(again);
    return ok ? whole : 0;
}

/* A file travels as its version, the end of its data, its key and its footer. No bytes end the table. */
static bool share_file(pt_pq_table *table, pt_source *source, const pt_request *end, bool *more, pt_error *err) {
    enum { FACTS = 16 };
    int64_t size = 0;
    uint8_t *bytes = NULL;
    if (end) {
        int64_t footer = footer_size(end), key = (int64_t)strlen(end->key) + 1;
        bytes = malloc((size_t)(size = FACTS + key + footer));
        if (!bytes) return pt_fail_memory(err);
        pt_store64(bytes, end->version);
        pt_store64(bytes + 8, (uint64_t)(end->object_size - TRAILER - footer));
        memcpy(bytes + FACTS, end->key, (size_t)key);
        memcpy(bytes + FACTS + key, end->data + end->moved - TRAILER - footer, (size_t)footer);
    }
    bool ok = source->share(source, &bytes, &size, err);
    *more = ok && bytes && size;
    if (*more) {
        const char *key = (const char *)bytes + FACTS;
        int64_t before = FACTS + (int64_t)strlen(key) + 1;
        pt_pq_tail tail = {key, pt_load64(bytes), (int64_t)pt_load64(bytes + 8), {bytes + before, size - before}};
        ok = pt_pq_table_add(table, &tail, err) || pt_store_blame(source->store, key, err);
    }
    free(bytes);
    return ok;
}

static bool share_files(pt_pq_table *table, pt_source *source, pt_request *ends, int count, pt_error *err) {
    bool more;
    for (int i = 0; i < count; i++)
        if (!check_end(&ends[i], err)) return pt_store_blame(source->store, ends[i].key, err);
    for (int done = 0, whole = 0; done < count; done++, whole--) {
        if (!whole) whole = complete(source, ends + done, count - done, err);
        if (!whole || !share_file(table, source, &ends[done], &more, err)) return false;
        free(ends[done].data);
        ends[done].data = NULL;
    }
    return true;
}

/* The other ranks' side of all that, and the end for all. */
static bool finish(pt_catalog *catalog, pt_source *source, pt_error *err) {
    pt_pq_table *table = catalog->native;
    for (bool more = true; more;)
        if (!share_file(table, source, NULL, &more, err)) return false;
    if (table->file_count) return pt_pq_add_nodes(catalog, source->store, err);
    pt_catalog_free(catalog);
    return true;
}

static int64_t first_guess(const pt_store *store, int64_t files) {
    return !store->ops->complete ? 16 * PT_KIB : files <= FEW_FILES ? 64 * PT_KIB : 32 * PT_KIB;
}

bool pt_pq_open(pt_catalog *catalog, pt_source *source, pt_open_purpose purpose, bool *recognised, pt_error *err) {
    int64_t size = first_guess(source->store, 1);
    pt_request end = {PT_GET, "", .offset = PT_SUFFIX, .size = size, .data = malloc((size_t)size)};
    bool ok = end.data ? source->store->is_top || source->run(source, &end, 1, err) : pt_fail_memory(err);
    *recognised = ok && is_parquet(&end);
    if (ok && !*recognised && end.found && pt_format_has_suffix(&pt_parquet_format, source->store->name)) {
        uint8_t start[4] = {0};
        ok = source->run(source, &(pt_request){PT_GET, "", .size = sizeof start, .data = start}, 1, err);
        *recognised = ok && !memcmp(start, "PAR", 3); /* and cut short */
    }
    if (*recognised && purpose != PT_OPEN_TO_RECOGNISE) {
        pt_pq_table *table = pt_pq_table_new(catalog, 1, err);
        ok = table && (!source->leads || share_files(table, source, &end, 1, err)) && finish(catalog, source, err);
    }
    free(end.data);
    return ok;
}

static bool is_stranger(const pt_request *end) {
    return end->found && !is_parquet(end) && !pt_format_has_suffix(&pt_parquet_format, end->key);
}

/* Only its start tells a file that is cut short from a stranger. That takes the place of the first bytes fetched. */
static bool fetch_starts(pt_source *source, const pt_request *ends, int count, pt_error *err) {
    pt_request *starts = calloc((size_t)count, sizeof *starts);
    int asked = 0;
    for (const pt_request *end = ends; starts && end < ends + count; end++)
        if (is_stranger(end) && end->moved < end->object_size)
            starts[asked++] = (pt_request){PT_GET, end->key, .size = 4, .data = end->data};
    bool ok = starts ? source->run_alone(source, starts, asked, err) : pt_fail_memory(err);
    free(starts);
    return ok;
}

/* Writers leave files of no bytes for tasks without rows. Otherwise a name or start that says Parquet has to be true.
 */
static bool belongs(const pt_request *end, bool sifts) {
    if (end->found && !end->object_size) return false;
    return !sifts || !is_stranger(end) || (end->moved >= 4 && !memcmp(end->data, "PAR1", 4));
}

static bool fetch_all(pt_pq_table *table, pt_source *source, const char **keys, int64_t count, bool sifts,
                      pt_error *err) {
    pt_request *ends = calloc(FILES_AT_ONCE, sizeof *ends);
    bool ok = ends || pt_fail_memory(err);
    for (int64_t done = 0, size = first_guess(source->store, count), batch; ok && done < count; done += batch) {
        batch = pt_min(count - done, pt_clamp(BYTES_AT_ONCE / size, 1, FILES_AT_ONCE));
        for (int i = 0; i < batch; i++) {
            ends[i] =
                (pt_request){PT_GET, keys[done + i], .offset = PT_SUFFIX, .size = size, .data = malloc((size_t)size)};
            ok = ok && (ends[i].data || pt_fail_memory(err));
        }
        ok = ok && source->run_alone(source, ends, (int)batch, err) &&
             (!sifts || fetch_starts(source, ends, (int)batch, err));
        int kept = 0;
        for (int i = 0; i < batch; i++) {
            if (ok && is_parquet(&ends[i])) size = pt_max(size, pt_min(footer_size(&ends[i]) / 4 * 5, PT_MIB));
            if (ok && belongs(&ends[i], sifts))
                ends[kept++] = ends[i];
            else
                free(ends[i].data);
        }
        ok = ok && share_files(table, source, ends, kept, err);
        for (int i = 0; i < kept; i++) free(ends[i].data);
    }
    free(ends);
    return ok;
}

static int compare_keys(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static bool lead(pt_pq_table *table, pt_source *source, const char *key, int64_t count, bool sifts, pt_error *err) {
    const char **keys = malloc(((size_t)count + 1) * sizeof *keys);
    if (!keys) return pt_fail_memory(err);
    int64_t kept = 0;
    for (; count--; key += strlen(key) + 1)
        if (!sifts || !pt_pq_is_bookkeeping(key)) keys[kept++] = key;
    if (sifts) qsort(keys, (size_t)kept, sizeof *keys, compare_keys);
    bool ok = fetch_all(table, source, keys, kept, sifts, err);
    free(keys);
    return ok;
}

bool pt_pq_open_files(pt_catalog *catalog, pt_source *source, const pt_files *files, pt_error *err) {
    int64_t count = 0, shared = sizeof count;
    for (int64_t i = 0; source->leads && i < files->size; i++) count += !files->keys[i];
    uint8_t *bytes = (uint8_t *)&count;
    if (!source->share(source, &bytes, &shared, err)) return false;
    count = (int64_t)pt_load64(bytes);
    if (!source->leads) free(bytes);
    pt_pq_table *table = pt_pq_table_new(catalog, count, err);
    return table && (!source->leads || lead(table, source, files->keys, count, files->sifts, err)) &&
           finish(catalog, source, err);
}
