/* Rank 0 turns a name into the keys of files, and all ranks open a store at the folder that holds them. */
#include "mpi/api/archive.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "mpi/engine/requests.h"

#define LONGEST_LIST (4 * PT_MIB)

typedef struct {
    pantile_dataset *dataset;
    pt_engine *engine;
    pt_list names; /* of bytes, on rank 0; each name ends in a zero byte */
    char root[PATH_MAX];
    int first; /* of the formats of many files, the first to try */
} finder;

static bool add_name(finder *f, const char *folder, int folder_length, const char *name, pt_error *err) {
    int64_t size = folder_length + (int64_t)strlen(name) + 1;
    if (size > PT_MAX_KEY)
        return pt_fail(err, PT_E_LIMIT, "the name '%.60s...' is longer than the limit of %d bytes", name, PT_MAX_KEY);
    char *entry = pt_list_add(&f->names, size, err);
    if (entry) snprintf(entry, (size_t)size, "%.*s%s", folder_length, folder, name);
    return entry;
}

/* The length of "s3://bucket/" and the like, or 0 for a path. */
static size_t site_length(const char *name) {
    size_t scheme = strcspn(name, ":/");
    if (!scheme || strncmp(name + scheme, "://", 3) != 0) return 0;
    return scheme + 3 + strcspn(name + scheme + 3, "/") + 1;
}

static bool is_web(const char *name) {
    return site_length(name) && !strncasecmp(name, "http", 4);
}

static bool move_store(finder *f, pt_error *err) {
    pantile_dataset *dataset = f->dataset;
    pt_store *store = NULL;
    pt_refresh_store(f->engine, dataset->store);
    bool ok = pt_store_open(*f->root ? f->root : ".", &dataset->options, &f->engine->stores, &store, err);
    if (ok) pt_store_close(&dataset->store);
    if (ok) dataset->store = store;
    dataset->overview = NULL;
    if (!pt_team_agree(&f->engine->team, ok, err) || !pt_brief_store(f->engine, store, err)) return false;
    pt_connect_ahead(f->engine, store, true);
    return true;
}

static pt_own_source source_of(const finder *f) {
    pt_own_source own = pt_source_alone(f->engine, f->dataset->store);
    own.overview = f->dataset->overview;
    return own;
}

static bool run(finder *f, pt_request *request, pt_error *err) {
    pt_own_source own = source_of(f);
    return own.source.run(&own.source, request, 1, err) && pt_request_check(f->dataset->store, request, err);
}

static const char *next_name(const pt_list *names, const char *name) {
    return pt_next_name(names->entries, names->count, name);
}

static bool any_has_suffix(const pt_format *format, const void *names, int64_t size) {
    for (const char *name = NULL; (name = pt_next_name(names, size, name));)
        if (pt_format_has_suffix(format, name)) return true;
    return false;
}

/* False where no name has the suffix of a format of many files. */
static bool choose_by_suffix(finder *f) {
    for (f->first = 0; pt_format_of_files(f->first); f->first++)
        if (any_has_suffix(pt_format_of_files(f->first), f->names.entries, f->names.count)) return true;
    f->first = 0;
    return false;
}

/* Whether a path matches from one of its parts on, with no hidden folder before that. */
static bool matches_below(const char *pattern, const char *path) {
    for (; fnmatch(pattern, path, FNM_PATHNAME | FNM_PERIOD); path = strchr(path, '/') + 1)
        if (*path == '.' || !strchr(path, '/')) return false;
    return true;
}

/* Adds the files under `folder`, which is "" or ends in a slash, that match. Hidden ones have to be asked for. */
static bool expand(finder *f, const char *folder, const char *pattern, pt_error *err) {
    char part[PT_MAX_KEY], inner[PT_MAX_KEY];
    const char *rest = strchrnul(pattern, '/');
    snprintf(part, sizeof part, "%.*s", (int)(rest - pattern), pattern);
    rest += strspn(rest, "/");
    snprintf(inner, sizeof inner, "%.*s", (int)pt_max(0, (int64_t)strlen(folder) - 1), folder);
    bool any_depth = !strcmp(part, "**");
    pt_request listing = {any_depth ? PT_LIST_ALL : PT_LIST, .key = inner, .follows_links = any_depth};
    bool ok = run(f, &listing, err);
    for (int64_t at = 0, length; ok && at < listing.moved; at += length + 1) {
        char *name = (char *)listing.data + at;
        length = (int64_t)strlen(name);
        bool descends = length && name[length - 1] == '/';
        if (descends) name[length - 1] = '\0';
        bool matches = any_depth
                           ? !descends && matches_below(*rest ? rest : "*", name)
                           : descends == (*rest != '\0') && (!fnmatch(part, name, FNM_PERIOD) || !strcmp(part, name));
        if (!*name || !matches) continue;
        if (!descends)
            ok = add_name(f, folder, (int)strlen(folder), name, err);
        else if (snprintf(inner, sizeof inner, "%s%s/", folder, name) < (int)sizeof inner)
            ok = expand(f, inner, rest, err);
        else
            ok = pt_fail(err, PT_E_LIMIT, "the folder '%.60s...' has too long a name", inner);
    }
    free(listing.data);
    return ok;
}

/* Cuts off what editors and spreadsheets put around a name. */
static char *trim(char *line) {
    static const char around[] = " \t\"',;";
    line += strspn(line, around);
    for (char *end = strchr(line, '\0'); end > line && strchr(around, end[-1]);) *--end = '\0';
    return line;
}

/* Relative names in a list file start at its folder, the first `base` bytes of `list`. */
static bool add_lines(finder *f, char *text, const char *list, int base, pt_error *err) {
    char *state;
    for (char *line = strtok_r(text, "\r\n", &state); line; line = strtok_r(NULL, "\r\n", &state)) {
        if (*list) line = trim(line);
        if (!*line || (*list && *line == '#')) continue;
        while (!strncmp(line, "./", 2)) line += 1 + strspn(line + 1, "/");
        int prefix = site_length(line) ? 0 : *line == '/' ? (int)pt_max(0, (int64_t)site_length(list) - 1) : base;
        if (!strncasecmp(line, "file:///", 8)) line += strlen("file://");
        if (!add_name(f, list, prefix, line, err)) return false;
    }
    return true;
}

/* A text file is a list where a line of it names a NetCDF, HDF5 or Parquet file. */
static bool read_list_file(finder *f, const char *uri, bool *exists, pt_error *err) {
    pt_request get = {PT_GET, "", .size = LONGEST_LIST, .data = calloc(LONGEST_LIST + 1, 1)};
    char *text = (char *)get.data;
    bool ok = get.data ? f->dataset->store->is_top || run(f, &get, err) : pt_fail_memory(err), is_list = false;
    *exists = get.found;
    if (ok && get.found && get.moved == get.object_size && (int64_t)strlen(text) == get.moved) {
        if (!strncmp(text, "\xef\xbb\xbf", 3)) text += 3;
        const char *slash = memrchr(uri, '/', is_web(uri) ? strcspn(uri, "?#") : strlen(uri));
        ok = add_lines(f, text, uri, slash ? (int)(slash + 1 - uri) : 0, err);
        is_list = choose_by_suffix(f);
        ok = ok || (!is_list && err->status == PT_E_LIMIT);
    }
    if (!is_list) f->names.count = 0;
    free(get.data);
    return ok;
}

/* Paths from here and from the top have no folder in common until all are from the top. */
static bool anchor_paths(finder *f, pt_error *err) {
    pt_list given = f->names;
    const char *first = given.entries;
    bool mixed = false;
    for (const char *name = NULL; (name = next_name(&given, name));) mixed = mixed || (*name == '/') != (*first == '/');
    char here[PATH_MAX + 1];
    if (!mixed) return true;
    if (!getcwd(here, PATH_MAX)) return pt_fail(err, PT_E_IO, "cannot tell the current folder");
    pt_text_append(here, sizeof here, "/");
    f->names = PT_LIST_OF(char, given.pool);
    bool ok = true;
    for (const char *name = NULL; ok && (name = next_name(&given, name));)
        ok = add_name(f, here, *name == '/' || site_length(name) ? 0 : (int)strlen(here), name, err);
    pt_list_free(&given);
    return ok;
}

/* A store encodes its keys itself. Returns the end of the copy. */
static char *copy_key(char *to, const char *from, bool unescapes) {
    size_t size = strlen(from) + 1;
    return unescapes ? pt_text_unescape(to, from) : (char *)memmove(to, from, size) + size;
}

/* Finds the root, and leaves the names relative to it. */
static bool find_root(finder *f, pt_error *err) {
    if (!f->names.count) return pt_fail(err, PT_E_ARGUMENT, "the list of files is empty");
    if (!anchor_paths(f, err)) return false;
    char *first = f->names.entries, *end = first + f->names.count, *kept = first;
    size_t shared = strlen(first);
    for (const char *name = NULL; (name = next_name(&f->names, name));) {
        size_t same = 0;
        while (same < shared && name[same] == first[same]) same++;
        while (same && first[same - 1] != '/') same--;
        shared = same;
        /* The names are not shown, since a URL may hold a secret. */
        if (shared < site_length(name) || shared < site_length(first))
            return pt_fail(err, PT_E_UNSUPPORTED, "files that are joined must be on one file system, bucket or server");
        if (is_web(name) && strchr(name, '?'))
            return pt_fail(err, PT_E_UNSUPPORTED, "the URLs of files that are joined cannot have queries");
    }
    snprintf(f->root, sizeof f->root, "%.*s", (int)shared, first);
    for (char *name = first, *next; name < end; name = next) {
        next = name + strlen(name) + 1;
        kept = copy_key(kept, name + shared, is_web(f->root));
    }
    f->names.count = kept - first;
    return true;
}

static bool keep_visible_files(finder *f, const pt_request *listing, pt_error *err) {
    for (const char *name = NULL; (name = pt_next_name(listing->data, listing->moved, name));) {
        size_t length = strlen(name);
        if (!length || *name == '.' || name[length - 1] == '/') continue;
        char *entry = pt_list_add(&f->names, (int64_t)length + 1, err);
        if (!entry) return false;
        memcpy(entry, name, length + 1);
    }
    return true;
}

static bool list_folder(finder *f, pt_error *err) {
    pt_own_source own = source_of(f);
    pt_request listing = {PT_LIST, .key = ""};
    const pt_format *format;
    bool ok = run(f, &listing, err), claimed = false;
    for (int i = 0; ok && (format = pt_format_of_files(i)); i++) {
        bool claims = !claimed;
        if (format->claim_folder)
            ok = format->claim_folder(&own.source, &listing, &claims, err);
        else
            claims = claims && any_has_suffix(format, listing.data, listing.moved);
        if (claims) f->first = i;
        claimed = claimed || claims;
    }
    ok = ok && keep_visible_files(f, &listing, err);
    free(listing.data);
    return ok;
}

typedef enum { NO_ARCHIVE, FOLDER, PATTERN, LIST } naming;

static bool classify(finder *f, const char *uri, naming *kind, pt_error *err) {
    pt_store *store = f->dataset->store;
    bool exists = false;
    *kind = LIST;
    if (pt_names_many(uri)) {
        char *text = strdup(uri);
        bool ok = text ? add_lines(f, text, "", 0, err) && find_root(f, err) : pt_fail_memory(err);
        free(text);
        return ok;
    }
    if (!read_list_file(f, uri, &exists, err)) return false;
    if (f->names.count) return find_root(f, err);
    *kind = NO_ARCHIVE;
    if (exists || is_web(uri) || store->unfinished) return true;
    if (!list_folder(f, err)) return false;
    size_t plain = strcspn(uri, "*?[");
    *kind = f->names.count ? FOLDER : uri[plain] ? PATTERN : NO_ARCHIVE;
    while (plain && uri[plain - 1] != '/') plain--;
    snprintf(f->root, sizeof f->root, "%.*s", (int)plain, uri);
    return true;
}

static bool find_and_open(finder *f, const char *uri, pt_error *err) {
    const pt_team *team = &f->engine->team;
    bool leads = team->rank == 0;
    naming kind = NO_ARCHIVE;
    if (!pt_team_follow(team, !leads || classify(f, uri, &kind, err), err)) return false;
    pt_team_broadcast(team, &kind, sizeof kind);
    if (kind == NO_ARCHIVE) return true;
    pt_team_broadcast(team, f->root, sizeof f->root);
    if (kind != FOLDER && !move_store(f, err)) return false;
    if (kind == PATTERN && !pt_team_follow(team, !leads || expand(f, "", uri + strlen(f->root), err), err))
        return false;
    pt_files files = {f->names.entries, f->names.count, kind != LIST, f->dataset->options.concat};
    if (kind != FOLDER) choose_by_suffix(f);
    pt_team_broadcast(team, &f->first, sizeof f->first);
    /* Files need not have a suffix, and Hive's do not. */
    for (int i = f->first; !f->dataset->format && pt_format_of_files(i); i++)
        if (!pt_read_files(f->dataset, pt_format_of_files(i), &files, err)) return false;
    return f->dataset->format || kind == FOLDER ||
           pt_fail(err, PT_E_NOT_FOUND, "there is no dataset at %s, and no NetCDF, HDF5 or Parquet file matches it",
                   uri);
}

bool pt_open_archive(pantile_dataset *dataset, const char *uri, pt_error *err) {
    pt_pool uncounted = {.limit = PT_HUGE};
    finder f = {dataset, &dataset->context->engine, .names = PT_LIST_OF(char, &uncounted)};
    bool ok = find_and_open(&f, uri, err);
    pt_list_free(&f.names);
    return ok;
}

bool pt_check_spares_archive(const pantile_dataset *target, const pantile_dataset *archive, pt_error *err) {
    const char *place = target->store->location, *key;
    for (int i = 0; (key = archive->format->file(&archive->catalog, i)); i++) {
        char name[PATH_MAX];
        pt_path_join(name, sizeof name, archive->store->name, key);
        pt_store *file = NULL;
        if (!pt_store_open(name, &archive->options, &archive->context->engine.stores, &file, err)) return false;
        bool overlaps = pt_path_is_inside(file->location, place, strlen(place));
        pt_store_close(&file);
        if (overlaps)
            return pt_fail(err, PT_E_ARGUMENT, "cannot overwrite %s, since it overlaps %s, which is open",
                           target->store->name, name);
    }
    return true;
}
